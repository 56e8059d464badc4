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

impl Section {
    pub(crate) fn line_range(&self) -> String {
        let [first, last] = self.lines;
        format!("{first}–{last}")
    }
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
        let body = &text[head.len()..];
        let cuts = Cuts::find(body);
        if let Some(depth) = depth {
            return Self::cut(head, body, cuts.headings_down_to(depth));
        }
        let choices: Vec<_> = (1..=6)
            .map(|depth| Self::cut(head, body, cuts.headings_down_to(depth)))
            .filter(|choice| choice.sections().count() > 1)
            .collect();
        let fitting = choices
            .iter()
            .rfind(|choice| choice.sections().count() <= USUAL_SECTIONS);
        match fitting.or(choices.first()) {
            Some(choice) => choice.clone(),
            None => Self::cut(head, body, cuts.blocks),
        }
    }

    fn cut(head: &str, body: &str, mut cuts: Vec<Cut>) -> Self {
        if cuts.first().is_none_or(|first| first.start > 0) {
            cuts.insert(0, Cut::plain(0));
        }
        let ends = cuts.iter().skip(1).map(|cut| cut.start).chain([body.len()]);
        let mut line = head.lines().count() + 1;
        let mut taken = HashSet::from([DESCRIPTION.to_owned()]);
        let mut pieces = Vec::new();
        for (cut, end) in cuts.iter().zip(ends) {
            let text = &body[cut.start..end];
            let has_text = body[cut.heading_end.min(end)..end].contains(char::is_alphanumeric);
            pieces.push(Piece {
                section: has_text.then(|| section_of(text, line, &mut taken)),
                text: text.to_owned(),
            });
            line += text.matches('\n').count();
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
        let mut text = self.head.clone();
        for piece in &self.pieces {
            text.push_str(&piece.text);
        }
        text
    }

    /// The present text of a section, or of the [`DESCRIPTION`].
    pub fn text_of(&self, id: &str) -> Option<String> {
        match id {
            DESCRIPTION => Some(parse_skill_file(&self.head).ok()?.description),
            _ => Some(self.pieces[self.index_of(id)?].text.clone()),
        }
    }

    fn index_of(&self, id: &str) -> Option<usize> {
        self.pieces.iter().position(|piece| {
            piece
                .section
                .as_ref()
                .is_some_and(|section| section.id == id)
        })
    }

    pub fn without(&self, id: &str) -> Self {
        let mut document = self.clone();
        if let Some(index) = self.index_of(id) {
            document.pieces[index].text.clear();
        }
        document
    }

    /// The new text takes the file's own line ends, and the old one's blank lines after it.
    pub fn with(&self, id: &str, text: &str) -> Self {
        let mut document = self.clone();
        match self.index_of(id) {
            Some(index) => {
                let old = &self.pieces[index].text;
                let new = text.trim_end().trim_start_matches(['\r', '\n']);
                document.pieces[index].text =
                    self.with_own_line_ends(new) + &old[old.trim_end().len()..];
            }
            None => {
                let head = with_description(&self.head, text.trim());
                document.head = self.with_own_line_ends(&head);
            }
        }
        document
    }

    fn with_own_line_ends(&self, text: &str) -> String {
        let line_end = if self.text().contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        text.replace("\r\n", "\n").replace('\n', line_end)
    }
}

/// Where a body could be cut.
#[derive(Default)]
struct Cuts {
    /// At its top-level headings.
    headings: Vec<Cut>,
    /// At those, and at every top-level paragraph and list item.
    blocks: Vec<Cut>,
}

impl Cuts {
    fn find(body: &str) -> Self {
        let mut cuts = Self::default();
        let mut depth = 0;
        for (event, range) in Parser::new(body).into_offset_iter() {
            match (&event, depth) {
                (Event::Start(Tag::Heading { level, .. }), 0) => {
                    let cut = Cut {
                        start: line_start(body, range.start),
                        heading_end: range.end,
                        level: *level as u8,
                    };
                    cuts.headings.push(cut);
                    cuts.blocks.push(cut);
                }
                // Code belongs to the words that introduce it.
                (Event::Start(Tag::Paragraph), 0) | (Event::Start(Tag::Item), 1) => {
                    cuts.blocks.push(Cut::plain(line_start(body, range.start)));
                }
                _ => {}
            }
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        cuts.blocks.dedup_by_key(|cut| cut.start);
        cuts
    }

    fn headings_down_to(&self, depth: u8) -> Vec<Cut> {
        self.headings
            .iter()
            .copied()
            .filter(|cut| cut.level <= depth)
            .collect()
    }
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |end| end + 1)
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

fn section_of(text: &str, first_line: usize, taken: &mut HashSet<String>) -> Section {
    let title = text
        .lines()
        .find(|line| line.contains(char::is_alphanumeric))
        .unwrap_or_default()
        .trim_matches(|character: char| "#-*+> \t\r".contains(character));
    Section {
        id: unused_id(title, taken),
        title: one_line(clip(title, 60)),
        lines: [first_line, first_line + text.trim_end().lines().count() - 1],
        tokens: text.len().div_ceil(4),
    }
}

fn unused_id(title: &str, taken: &mut HashSet<String>) -> String {
    let words: Vec<_> = title
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let stem = words.join("-").to_lowercase();
    let stem = clip(&stem, 28).trim_end_matches('-');
    let mut id = stem.to_owned();
    // The count of sections so far is free at once, however many share a title.
    let mut number = taken.len();
    while taken.contains(&id) {
        id = format!("{stem}-{number}");
        number += 1;
    }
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
            .map(|section| format!("{} {:?}", section.id, section.lines))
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

    fn with_crlf(text: &str) -> String {
        text.replace('\n', "\r\n")
    }

    #[test]
    fn an_edit_touches_its_own_section_alone() {
        let document = Document::new(&with_crlf(SKILL), None);
        let without = SKILL.replace("### Steps\n\nAgain.\n\n", "");
        assert_eq!(document.without("steps-2").text(), with_crlf(&without));
        let rewritten = document
            .with("steps-2", "\n### Steps\n\nOnce.")
            .with(DESCRIPTION, "New: so.");
        let expected = SKILL
            .replace("Again", "Once")
            .replace("Use it.", "\"New: so.\"");
        assert_eq!(rewritten.text(), with_crlf(&expected));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_pieces_are_the_file(text in "((---|#|##|```|- |> |  |é|a b|===)*(\n|\r\n|\r)){0,12}") {
            let document = Document::new(&text, None);
            prop_assert_eq!(document.text(), text);
            let ids = HashSet::<_>::from_iter(document.sections().map(|section| &section.id));
            prop_assert_eq!(ids.len(), document.sections().count());
        }
    }
}
