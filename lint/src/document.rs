//! One file, parsed once for all the rules.

use crate::{header::Header, markdown::Markdown, secrets};

pub(crate) struct Document {
    /// With Unix line endings, no byte order mark and no secrets, so that no rule can echo one.
    pub text: String,
    pub has_bom: bool,
    /// The offset and kind of each secret that was masked.
    pub secrets: Vec<(usize, &'static str)>,
    pub header: Header,
    pub markdown: Markdown,
    line_starts: Vec<usize>,
}

/// The estimate that rehearsals use too.
pub(crate) fn tokens(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

impl Document {
    pub fn parse(written: &str, is_skill: bool) -> Self {
        let text = written
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let (text, secrets) = secrets::mask(text);
        let header = Header::parse(&text, is_skill);
        let markdown = Markdown::parse(&text, header.end);
        let breaks = text
            .match_indices('\n')
            .map(|(at, _)| at + 1)
            .filter(|at| *at < text.len());
        let line_starts = [0].into_iter().chain(breaks).collect();
        let has_bom = written.starts_with('\u{feff}');
        Self {
            text,
            has_bom,
            secrets,
            header,
            markdown,
            line_starts,
        }
    }

    pub fn body(&self) -> &str {
        &self.text[self.header.end..]
    }

    /// The first line of the body that has text, for findings about all of it.
    pub fn body_line(&self) -> u32 {
        self.line_at(self.text.len() - self.body().trim_start().len())
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|start| *start <= offset) as u32
    }

    /// The text of a line, counted from 1. Empty if there is none.
    pub fn line(&self, line: u32) -> &str {
        let line = line as usize;
        &self.text[self.line_start(line.saturating_sub(1))..self.line_start(line)]
    }

    fn line_start(&self, index: usize) -> usize {
        self.line_starts
            .get(index)
            .copied()
            .unwrap_or(self.text.len())
    }

    /// The text on either side of `start..end` in its line, up to `reach` bytes each way.
    pub fn around(&self, start: usize, end: usize, reach: usize) -> (&str, &str) {
        let text = &self.text;
        let before = &text[text.floor_char_boundary(start.saturating_sub(reach))..start];
        let after = &text[end..text.floor_char_boundary(end + reach)];
        (
            before.rsplit('\n').next().unwrap_or(before),
            after.split('\n').next().unwrap_or(after),
        )
    }
}
