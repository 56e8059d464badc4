//! Regular expressions that take linear time and are compiled when first needed.

use std::{ops::Range, sync::OnceLock};

use regex::bytes::{Regex, RegexBuilder};

/// A pattern that ignores letter case and, as `(?x)` does, its own white space.
///
/// Its classes are ASCII: a Unicode `\b` would send any text with a dash or emoji to a slow engine.
pub(crate) struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(self.source);
            builder
                .unicode(false)
                .case_insensitive(true)
                .multi_line(true)
                .ignore_whitespace(true);
            builder
                .build()
                .expect("the patterns are constants, and the tests use each one")
        })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    /// Every match, widened to whole characters.
    pub fn all<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let matches = self.regex().find_iter(text.as_bytes());
        matches.map(|at| text.floor_char_boundary(at.start())..text.ceil_char_boundary(at.end()))
    }

    pub fn first(&self, text: &str) -> Option<Range<usize>> {
        self.all(text).next()
    }

    pub fn count(&self, text: &str) -> usize {
        self.all(text).count()
    }
}
