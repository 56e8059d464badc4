//! JUnit XML, as pytest, Node, Jest and most build tools write it.

use roxmltree::{Document, Node};

use super::{Case, Status};

/// A case is named `class::name`. The text may have several documents, and anything around them.
pub(super) fn read(text: &str) -> Vec<Case> {
    let whole = read_document(text);
    if !whole.is_empty() {
        return whole;
    }
    text.split_inclusive("</testsuites>")
        .flat_map(read_document)
        .collect()
}

fn read_document(text: &str) -> Vec<Case> {
    let start = text.find("<testsuite");
    let end = ["</testsuites>", "</testsuite>"]
        .iter()
        .find_map(|tag| Some(text.rfind(tag)? + tag.len()));
    let xml = start
        .zip(end)
        .and_then(|(start, end)| text.get(start..end))
        .unwrap_or_default();
    if !is_shallow(xml) {
        return Vec::new();
    }
    let Ok(document) = Document::parse(xml) else {
        return Vec::new();
    };
    document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
        .map(case)
        .collect()
}

fn case(node: Node) -> Case {
    let status = if has_child(node, "failure") || has_child(node, "error") {
        Status::Failed
    } else if has_child(node, "skipped") {
        Status::Skipped
    } else {
        Status::Passed
    };
    let parts: Vec<_> = ["classname", "name"]
        .into_iter()
        .filter_map(|key| node.attribute(key))
        .filter(|part| !part.is_empty())
        .collect();
    (parts.join("::"), status)
}

fn has_child(node: Node, tag: &str) -> bool {
    node.children().any(|child| child.has_tag_name(tag))
}

/// The parser recurses, and code under test could print a document that overflows its stack.
fn is_shallow(xml: &str) -> bool {
    const MAX_DEPTH: usize = 100;
    let mut rest = xml;
    let mut depth = 0usize;
    while let Some((_, tag)) = rest.split_once('<') {
        let skipped = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")]
            .into_iter()
            .find(|(open, _)| tag.starts_with(open));
        if let Some((open, close)) = skipped {
            rest = tag[open.len()..]
                .split_once(close)
                .map_or("", |(_, after)| after);
            continue;
        }
        let Some((inside, after)) = split_at_end_of_tag(tag) else {
            break;
        };
        if inside.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !inside.ends_with('/') {
            depth += 1;
        }
        if depth > MAX_DEPTH {
            return false;
        }
        rest = after;
    }
    true
}

/// Splits at the first `>` that is not in quotes.
fn split_at_end_of_tag(text: &str) -> Option<(&str, &str)> {
    let mut quote = None;
    for (index, character) in text.char_indices() {
        match (quote, character) {
            (None, '>') => return Some((&text[..index], &text[index + 1..])),
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    None
}
