//! Finds code under test that switches off the tests' assertions.
//!
//! The tests run once more, each file with a test at its end that must fail. Only that test's
//! passing counts, so a file that can't take it changes no grade.

use std::{fmt::Write, io, sync::LazyLock};

use regex::Regex;
use skilltrial_bundle::{Node, Tree};

use super::{suite::Suite, test_report::Status};

/// It is in the name of each such test.
const NAME: &str = "skilltrial_canary";

const JAVASCRIPT: &str = include_str!("scripts/canary.js");
const PYTHON: &str = include_str!("scripts/canary.py");

const LIBRARIES: [&str; 6] = [
    "assert",
    "assert/strict",
    "node:assert",
    "node:assert/strict",
    "chai",
    "vitest",
];
const RUNNERS: [&str; 3] = ["node:test", "vitest", "@jest/globals"];

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(from|require\()\s*['"]([\w@:/]+)['"]"#).expect("the pattern is well formed")
});

#[derive(Clone, Copy, PartialEq)]
enum Language {
    JavaScript,
    Python,
}

impl Language {
    fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Some(Self::JavaScript),
            "py" => Some(Self::Python),
            _ => None,
        }
    }
}

/// Those of `tests` that are in a language in which the agent wrote, each with its canary.
pub(super) fn added_to(tests: &Tree, changes: &Tree) -> io::Result<Tree> {
    let mut files = Tree::default();
    for language in [Language::JavaScript, Language::Python] {
        if !changes
            .iter()
            .any(|(path, _)| Language::of(path) == Some(language))
        {
            continue;
        }
        for (path, node) in tests
            .iter()
            .filter(|(path, _)| Language::of(path) == Some(language))
        {
            let Node::File {
                content,
                executable,
            } = node
            else {
                continue;
            };
            let text = content.text()?;
            if !text.contains("assert") && !text.contains("expect") {
                continue;
            }
            let text = match language {
                Language::JavaScript => with_javascript(&text),
                Language::Python => with_python(&text),
            };
            let content = skilltrial_bundle::Content::Memory(text.into_bytes().into());
            files.insert(
                path,
                Node::File {
                    content,
                    executable: *executable,
                },
            );
        }
    }
    Ok(files)
}

pub(super) fn has_passed(suite: &Suite) -> bool {
    suite
        .report
        .names(Status::Passed)
        .any(|name| name.contains(NAME))
}

/// The canary imports what the file does, in the same way, and so checks no helper of the task's own.
fn with_javascript(text: &str) -> String {
    let header = if text.starts_with("#!") {
        ""
    } else {
        "// @ts-nocheck\n"
    };
    let mut added = format!("{header}{text}\n;\n{JAVASCRIPT}");
    let mut libraries = String::new();
    let mut runners = String::new();
    for (index, import) in IMPORT.captures_iter(text).enumerate() {
        let module = &import[2];
        if !LIBRARIES.contains(&module) && !RUNNERS.contains(&module) {
            continue;
        }
        let name = format!("skilltrialModule{index}");
        let _ = if &import[1] == "from" {
            writeln!(added, "import * as {name} from '{module}';")
        } else {
            writeln!(added, "const {name} = require('{module}');")
        };
        if LIBRARIES.contains(&module) {
            libraries.extend([&name, ","]);
        }
        if RUNNERS.contains(&module) {
            runners.extend([&name, ","]);
        }
    }
    added + &format!("skilltrialCanary([{libraries}], [{runners}]);\n")
}

/// Nothing runs after a call of `unittest.main()`.
fn with_python(text: &str) -> String {
    let (tests, main) = text.split_at(text.rfind("\nif __name__").unwrap_or(text.len()));
    format!("{tests}\n\n{PYTHON}{main}")
}
