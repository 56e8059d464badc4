//! Path patterns, as task files write them.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::tree::folders_above;

/// Patterns over paths in a tree. `*` stays within a folder and `**` does not; both match
/// dotfiles. A pattern that matches a folder matches all that it holds.
#[derive(Clone, Debug)]
pub struct Globs(GlobSet);

impl Globs {
    /// Compiles the patterns. The error names the one that is malformed.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, globset::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern
                .as_ref()
                .trim()
                .trim_start_matches("./")
                .trim_matches('/');
            set.add(
                GlobBuilder::new(pattern)
                    .literal_separator(true)
                    .empty_alternates(true)
                    .build()?,
            );
        }
        set.build().map(Self)
    }

    /// The pattern that matches just `path`.
    pub fn escape(path: &str) -> String {
        globset::escape(path).replace('\\', "\\\\")
    }

    /// Whether a pattern matches `path` or a folder above it.
    pub fn matches(&self, path: &str) -> bool {
        folders_above(path)
            .chain([path])
            .any(|candidate| self.0.is_match(candidate))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_people_mean_them() {
        for (pattern, path, expected) in [
            ("test/**", "test/deep/.hidden", true),
            ("test/", "test/a.js", true),
            ("./package.json", "package.json", true),
            ("*.js", "src/a.js", false),
            ("**/*.test.js", "a.test.js", true),
            ("test", "tests/a.js", false),
        ] {
            assert_eq!(
                Globs::new(&[pattern]).unwrap().matches(path),
                expected,
                "{pattern}"
            );
        }
    }
}
