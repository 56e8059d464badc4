//! Tells a repository's tests from its code, by their paths.

use serde::{Deserialize, Serialize};
use skilltrial_bundle::Tree;

use crate::files::contents;

const TEST_FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "spec", "testdata", "testing"];

/// What is in these is neither the project's own code nor its tests.
const ASIDES: [&str; 15] = [
    "_vendor",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "dist",
    "doc",
    "docs",
    "example",
    "examples",
    "fixtures",
    "fuzz",
    "node_modules",
    "third_party",
    "vendor",
];

/// A language with its tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::generate) enum Ecosystem {
    Python,
    Node,
    Go,
    Rust,
}

impl Ecosystem {
    /// That of a source file.
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Some(Self::Node),
            "py" => Some(Self::Python),
            "go" => Some(Self::Go),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }

    /// The one with the most tests. Any Rust file may have some.
    pub fn of_repository(files: &Tree) -> Option<Self> {
        let mut best = None;
        let mut most = 0;
        for ecosystem in [Self::Python, Self::Node, Self::Go, Self::Rust] {
            let mut count = ecosystem.tests_in(files).len();
            if ecosystem == Self::Rust && files.has("Cargo.toml") {
                count += ecosystem.sources_in(files).len();
            }
            if count > most {
                most = count;
                best = Some(ecosystem);
            }
        }
        best
    }

    /// The files that its runner can be given.
    pub fn tests_in(self, files: &Tree) -> Vec<&str> {
        let paths = contents(files).map(|(path, _)| path);
        paths.filter(|path| self.is_test(path)).collect()
    }

    pub fn sources_in(self, files: &Tree) -> Vec<&str> {
        let paths = contents(files).map(|(path, _)| path);
        paths.filter(|path| self.is_source(path)).collect()
    }

    pub fn is_source(self, path: &str) -> bool {
        Self::of(path) == Some(self)
            && !is_for_tests(path)
            && !is_aside(path)
            && !path.ends_with(".d.ts")
    }

    /// Node's and Rust's runners also take any file that lies straight in a folder of tests.
    pub fn is_test(self, path: &str) -> bool {
        let parent = path.rsplit('/').nth(1).unwrap_or_default();
        let is_in_place = ["test", "tests", "__tests__"].contains(&parent);
        let is_test = match self {
            Self::Python => is_named_as_test(path),
            Self::Go => path.ends_with("_test.go") && !path.contains("testdata/"),
            Self::Node | Self::Rust => is_named_as_test(path) || is_in_place,
        };
        is_test && Self::of(path) == Some(self) && !is_aside(path) && !path.ends_with("-d.ts")
    }
}

/// Whether it is a test, or a helper or data of one.
pub(super) fn is_for_tests(path: &str) -> bool {
    is_named_as_test(path)
        || file_name(path) == "conftest.py"
        || folders_of(path).any(|name| TEST_FOLDERS.contains(&name) || name == "__snapshots__")
}

/// Whether it says what the project is made of, so that a fix may have to change it.
pub(super) fn is_manifest(path: &str) -> bool {
    let names = [
        "Cargo.lock",
        "Cargo.toml",
        "go.mod",
        "go.sum",
        "package.json",
        "pyproject.toml",
    ];
    names.contains(&file_name(path))
}

fn is_aside(path: &str) -> bool {
    folders_of(path).any(|name| ASIDES.contains(&name) || name.starts_with('.'))
}

fn is_named_as_test(path: &str) -> bool {
    let stem = stem_of(path);
    Ecosystem::of(path).is_some()
        && (["test", "tests"].contains(&stem)
            || stem.starts_with("test_")
            || ["_test", "_tests", ".test", "-test", ".spec"]
                .iter()
                .any(|ending| stem.ends_with(ending)))
}

fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}

pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().0
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn stem_of(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// The text of a file, or nothing if there is none or it can't be read.
pub(super) fn text_at(files: &Tree, path: &str) -> String {
    let text = files.content(path).and_then(|content| content.text().ok());
    text.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_a_test_a_helper_or_code() {
        for (path, expected) in [
            ("tests/test_a.py", "test"),
            ("tests/conftest.py", "helper"),
            ("latest.py", "code"),
            ("contest/a.py", "code"),
            ("examples/a/test_a.py", "helper"),
            ("docs/conf.py", "other"),
            ("a/b_test.go", "test"),
            ("a/testdata/b_test.go", "helper"),
            ("test/parse.js", "test"),
            ("test/fixtures/a.js", "helper"),
            ("index.d.ts", "other"),
            ("tests/version.rs", "test"),
            ("tests/util/mod.rs", "helper"),
            ("src/lib.rs", "code"),
        ] {
            let ecosystem = Ecosystem::of(path).unwrap();
            let found = if ecosystem.is_test(path) {
                "test"
            } else if is_for_tests(path) {
                "helper"
            } else if ecosystem.is_source(path) {
                "code"
            } else {
                "other"
            };
            assert_eq!(found, expected, "{path}");
        }
    }
}
