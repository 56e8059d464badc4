//! A skill's Markdown file, as sections that can be taken out or rewritten.
//!
//! Invariant: its pieces, joined, are the file byte for byte.

use std::collections::HashSet;

use pulldown_cmark::{Event, Parser, Tag};
use serde::Serialize;
use skilltrial_domain::text::{clip, one_line};
use skilltrial_formats::front_matter::{head_of, parse_skill_file, with_description};

/// The id of the section that is only the front matter's description.
pub(crate) const DESCRIPTION: &str = "description";

/// Each is an arm of an ablation, and costs as much as the whole skill's.
const USUAL_SECTIONS: usize = 12;

/// A part of a skill's file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Section {
    /// Its name in flags and tags.
    pub id: String,
    /// Its heading, or its first words.
    pub title: String,
    /// Its first and last line.
    pub lines: [usize; 2],
    /// Its size, at four bytes a token.
    pub tokens: usize,
}

#[derive(Clone)]
pub(crate) struct Document {
    /// The front matter.
    head: String,
    pieces: Vec<Piece>,
}

#[derive(Clone)]
struct Piece {
    /// A heading with no text of its own is no section, and stays.
    section: Option<Section>,
    text: String,
}

/// Where a piece begins in the body, and where its heading ends.
#[derive(Clone, Copy)]
struct Cut {
    start: usize,
    heading_end: usize,
    level: u8,
}

impl Document {
    /// Cuts at headings down to `depth`. A text that those leave whole is cut at each paragraph
    /// and list item.
    pub fn new(text: &str, depth: Option<u8>) -> Self {
        let head = head_of(text);
        let (headings, blocks) = cuts_in(&text[head.len()..]);
        let at = |depth: u8| Self::cut(head, text, headings.iter().filter(|it| it.level <= depth));
        let count = |document: &Self| document.sections().count();
        if let Some(depth) = depth {
            return at(depth);
        }
        let choices = Vec::from_iter((1..=6).map(at).filter(|it| count(it) > 1));
        let fitting = choices
            .iter()
            .rfind(|it| count(it) <= USUAL_SECTIONS)
            .or(choices.first());
        fitting
            .cloned()
            .unwrap_or_else(|| Self::cut(head, text, blocks.iter()))
    }

    fn cut<'a>(head: &str, text: &str, cuts: impl Iterator<Item = &'a Cut>) -> Self {
        let body = &text[head.len()..];
        let mut cuts = Vec::from_iter(cuts.copied());
        if cuts.first().is_none_or(|first| first.start > 0) {
            cuts.insert(
                0,
                Cut {
                    start: 0,
                    heading_end: 0,
                    level: 0,
                },
            );
        }
        let ends = cuts.iter().skip(1).map(|cut| cut.start).chain([body.len()]);
        let mut line = head.lines().count() + 1;
        let mut taken = HashSet::from([DESCRIPTION.to_owned()]);
        let mut pieces = Vec::new();
        for (cut, end) in cuts.iter().zip(ends) {
            let text = &body[cut.start..end];
            let has_text = body[cut.heading_end.min(end)..end].contains(char::is_alphanumeric);
            let section = has_text.then(|| {
                let first = text.lines().find(|it| it.contains(char::is_alphanumeric));
                let title = first
                    .unwrap_or_default()
                    .trim_matches(|it: char| "#-*+> \t\r".contains(it));
                let id = unused_id(title, &mut taken);
                let lines = [line, line + text.trim_end().lines().count() - 1];
                Section {
                    id,
                    title: one_line(clip(title, 60)),
                    lines,
                    tokens: text.len().div_ceil(4),
                }
            });
            line += text.matches('\n').count();
            pieces.push(Piece {
                section,
                text: text.to_owned(),
            });
        }
        Self {
            head: head.to_owned(),
            pieces,
        }
    }

    /// Its sections, as they were in the file that was read. The description is not among them.
    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        self.pieces
            .iter()
            .filter_map(|piece| piece.section.as_ref())
    }

    pub fn text(&self) -> String {
        [&*self.head]
            .into_iter()
            .chain(self.pieces.iter().map(|piece| &*piece.text))
            .collect()
    }

    /// The present text of a section, or of the [`DESCRIPTION`].
    pub fn text_of(&self, id: &str) -> Option<String> {
        match id {
            DESCRIPTION => Some(parse_skill_file(&self.head).ok()?.description),
            _ => Some(self.pieces[self.place_of(id)?].text.clone()),
        }
    }

    fn place_of(&self, id: &str) -> Option<usize> {
        self.pieces
            .iter()
            .position(|it| it.section.as_ref().is_some_and(|own| own.id == id))
    }

    pub fn without(&self, id: &str) -> Self {
        let mut document = self.clone();
        self.place_of(id)
            .into_iter()
            .for_each(|place| document.pieces[place].text.clear());
        document
    }

    /// The new text takes the file's own line ends, and the old one's blank lines after it.
    pub fn with(&self, id: &str, text: &str) -> Self {
        let is_crlf = self.text().contains("\r\n");
        let as_saved = |text: &str| {
            text.replace("\r\n", "\n")
                .replace('\n', if is_crlf { "\r\n" } else { "\n" })
        };
        let mut document = self.clone();
        match self.place_of(id) {
            Some(place) => {
                let old = &self.pieces[place].text;
                let new = text.trim_end().trim_start_matches(['\r', '\n']);
                document.pieces[place].text = as_saved(new) + &old[old.trim_end().len()..];
            }
            None => document.head = as_saved(&with_description(&self.head, text.trim())),
        }
        document
    }
}

/// The top-level headings, and those with every other top-level block and list item.
fn cuts_in(body: &str) -> (Vec<Cut>, Vec<Cut>) {
    let (mut headings, mut blocks, mut depth) = (Vec::new(), Vec::<Cut>::new(), 0);
    for (event, range) in Parser::new(body).into_offset_iter() {
        let start = || body[..range.start].rfind('\n').map_or(0, |end| end + 1);
        match &event {
            Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                let cut = Cut {
                    start: start(),
                    heading_end: range.end,
                    level: *level as u8,
                };
                headings.push(cut);
                blocks.push(cut);
            }
            // Code belongs to the words that introduce it.
            Event::Start(Tag::Paragraph) if depth == 0 => blocks.push(Cut::plain(start())),
            Event::Start(Tag::Item) if depth == 1 => blocks.push(Cut::plain(start())),
            _ => {}
        }
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    blocks.dedup_by_key(|cut| cut.start);
    (headings, blocks)
}

impl Cut {
    fn plain(start: usize) -> Self {
        Self {
            start,
            heading_end: start,
            level: 0,
        }
    }
}

fn unused_id(title: &str, taken: &mut HashSet<String>) -> String {
    let words = title
        .split(|it: char| !it.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let stem = Vec::from_iter(words).join("-").to_lowercase();
    let stem = clip(&stem, 28).trim_end_matches('-');
    // The count of sections so far is free at once, however many share a title.
    let numbered = (taken.len()..).map(|number| format!("{stem}-{number}"));
    let id = [stem.to_owned()]
        .into_iter()
        .chain(numbered)
        .find(|id| !taken.contains(id));
    let id = id.expect("the numbers do not end");
    taken.insert(id.clone());
    id
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const SKILL: &str = "---\nname: a\ndescription: Use it.\n---\n# Title\n\n## Steps\n\nDo it.\n\n\
        ```sh\n# no heading\n```\n\n### Steps\n\nAgain.\n\nDescription\n-----------\nLast.\n";

    fn outline(text: &str, depth: Option<u8>) -> Vec<String> {
        let document = Document::new(text, depth);
        document
            .sections()
            .map(|it| format!("{} {:?}", it.id, it.lines))
            .collect()
    }

    #[test]
    fn sections_begin_at_real_headings_however_the_file_is_saved() {
        for text in [SKILL.to_owned(), SKILL.replace('\n', "\r\n")] {
            assert_eq!(
                outline(&text, None),
                [
                    "steps [7, 13]",
                    "steps-2 [15, 17]",
                    "description-3 [19, 21]"
                ]
            );
            assert_eq!(
                outline(&text, Some(2)),
                ["steps [7, 17]", "description-2 [19, 21]"]
            );
        }
    }

    #[test]
    fn a_file_with_no_headings_is_cut_at_its_items() {
        let text = "# Rules\n\n- Be brief.\n  - Very.\n- Test first.\n\nThanks.\n";
        assert_eq!(
            outline(text, None),
            ["be-brief [3, 4]", "test-first [5, 5]", "thanks [7, 7]"]
        );
    }

    #[test]
    fn an_edit_touches_its_own_section_alone() {
        let saved = |text: &str| text.replace('\n', "\r\n");
        let document = Document::new(&saved(SKILL), None);
        let without = SKILL.replace("### Steps\n\nAgain.\n\n", "");
        assert_eq!(document.without("steps-2").text(), saved(&without));
        let rewritten = document
            .with("steps-2", "\n### Steps\n\nOnce.")
            .with(DESCRIPTION, "New: so.");
        let expected = SKILL
            .replace("Again", "Once")
            .replace("Use it.", "\"New: so.\"");
        assert_eq!(rewritten.text(), saved(&expected));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_pieces_are_the_file(text in "((---|#|##|```|- |> |  |é|a b|===)*(\n|\r\n|\r)){0,12}") {
            let document = Document::new(&text, None);
            prop_assert_eq!(document.text(), text);
            let ids = HashSet::<_>::from_iter(document.sections().map(|it| &it.id));
            prop_assert_eq!(ids.len(), document.sections().count());
        }
    }
}
