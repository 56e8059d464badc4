//! JUnit XML, as pytest, Node, Jest and most build tools write it.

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
    let Some(document) = is_shallow(xml)
        .then(|| roxmltree::Document::parse(xml).ok())
        .flatten()
    else {
        return Vec::new();
    };
    let case = |node: roxmltree::Node| {
        let has = |tag| node.children().any(|child| child.has_tag_name(tag));
        let status = match (has("failure") || has("error"), has("skipped")) {
            (true, _) => Status::Failed,
            (false, true) => Status::Skipped,
            (false, false) => Status::Passed,
        };
        let parts =
            ["classname", "name"].map(|key| node.attribute(key).filter(|part| !part.is_empty()));
        (
            parts.into_iter().flatten().collect::<Vec<_>>().join("::"),
            status,
        )
    };
    document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
        .map(case)
        .collect()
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
        let mut quote = None;
        let closes = |c: char| {
            match (quote, c) {
                (None, '"' | '\'') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                _ => {}
            }
            quote.is_none() && c == '>'
        };
        let Some((inside, after)) = tag.split_once(closes) else {
            break;
        };
        match (inside.starts_with('/'), inside.ends_with('/')) {
            (true, _) => depth = depth.saturating_sub(1),
            (false, false) => depth += 1,
            (false, true) => {}
        }
        if depth > MAX_DEPTH {
            return false;
        }
        rest = after;
    }
    true
}
