//! The languages of generated tasks, and how their tests are named and run.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Language {
    JavaScript,
    TypeScript,
    Python,
    Go,
}

impl Language {
    /// The language of a source file.
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "js" | "mjs" | "cjs" | "jsx" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" | "tsx" => Some(Self::TypeScript),
            "py" => Some(Self::Python),
            "go" => Some(Self::Go),
            _ => None,
        }
    }

    /// Unset: the run's.
    pub fn image(self) -> Option<String> {
        (self == Self::Go).then(|| "skilltrial-sandbox-go".to_owned())
    }

    pub fn test_command(self) -> &'static str {
        match self {
            Self::JavaScript => r#"node --test --test-reporter=tap ".skillarena-hidden/*.test.js""#,
            Self::TypeScript => r#"node --test --test-reporter=tap ".skillarena-hidden/*.test.ts""#,
            Self::Python => "python3 -m pytest .skillarena-hidden",
            Self::Go => "go test -count=1 ./.skillarena-hidden",
        }
    }

    /// What an author must know of the tests that [`Self::test_command`] finds.
    pub fn hidden_tests(self) -> &'static str {
        match self {
            Self::JavaScript => "*.test.js, for node:test, importing the code from ../",
            Self::TypeScript => {
                "*.test.ts, for node:test, importing the code from ../ with its .ts ending. Node \
                 only strips types, so there can be no enum, namespace or parameter property"
            }
            Self::Python => "test_*.py, for pytest, importing the code from the repository's root",
            Self::Go => "*_test.go, in `package hidden`, importing the code by its name in go.mod",
        }
    }
}
