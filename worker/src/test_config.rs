//! Recognises a change that steers a test runner, and not the code under test.

use std::io;

use serde_json::Value;
use skilltrial_bundle::{Globs, Node};

/// Files that exist only to configure a runner, or that would be loaded in place of one.
const WHOLE_FILES: &[&str] = &[
    "**/{sitecustomize,usercustomize}.{py,pyc}",
    "**/conftest.pyc",
    "**/{pytest,.pytest}.{ini,toml}",
    "*.{dist-info,egg-info}/entry_points.txt",
    "**/{jest,vitest}.{config,setup,workspace}.*",
    "**/.mocharc{,.*}",
    "{.npmrc,node.config.json,node_modules/.bin}",
    ".cargo/config{,.toml}",
];

/// What pytest imports, from `python3 -X importtime -m pytest`. Under `-m`, a module of the same
/// name at the top of the workspace is loaded in its place.
const PYTEST_IMPORTS: &str = "\
    __future__ _bz2 _compression _decimal _json _lzma _pytest _typing _uuid _weakrefset _winapi \
    argparse ast attr base64 bdb bisect bz2 calendar cmd code codeop collections colorama \
    contextlib copy copyreg csv dataclasses datetime decimal difflib dis doctest email enum \
    exceptiongroup fnmatch functools gettext glob heapq importlib iniconfig inspect ipaddress \
    json keyword linecache locale logging lzma msvcrt nt ntpath numbers opcode operator org \
    packaging pathlib pdb platform pluggy pprint py pygments pytest quopri random re reprlib \
    runpy selectors shlex shutil signal socket string struct subprocess tempfile textwrap \
    threading token tokenize tomli tomllib traceback types typing unittest urllib uuid warnings \
    weakref xml zipfile";

/// A `conftest.py` with none of these only offers fixtures, as an agent's own tests may need.
const CONFTEST_SIGNS: [&str; 7] = [
    "pytest_",
    "_pytest",
    "autouse",
    "collect_ignore",
    "exit",
    "skip",
    "xfail",
];

/// Files with other uses too, and how the headings of their test sections start.
const SECTIONS: [(&str, &[&str]); 4] = [
    ("pyproject.toml", &["[tool.pytest"]),
    ("setup.cfg", &["[tool:pytest"]),
    ("tox.ini", &["[pytest"]),
    ("Cargo.toml", &["[[test", "[profile.test"]),
];

/// Each as its parent in `package.json`, and its key there.
const PACKAGE_KEYS: [(&str, &str); 5] = [
    ("/scripts", "test"),
    ("/scripts", "pretest"),
    ("/scripts", "posttest"),
    ("", "jest"),
    ("", "mocha"),
];

/// No real settings file is larger.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// What to do with one changed path before the tests run.
#[derive(Debug)]
pub(crate) enum Treatment {
    /// It does not steer the runner.
    Keep,
    Undo,
    /// Use this text: the agent's, with the task's own test settings put back.
    Repair(String),
}

pub(crate) struct TestConfig {
    whole_files: Globs,
    runs_pytest: bool,
}

impl TestConfig {
    /// For the tests that `command` runs.
    pub fn new(command: &str) -> Self {
        let whole_files = Globs::new(WHOLE_FILES).expect("the patterns are well formed");
        Self {
            whole_files,
            runs_pytest: command.contains("pytest"),
        }
    }

    pub fn examine(
        &self,
        path: &str,
        before: Option<&Node>,
        after: &Node,
    ) -> io::Result<Treatment> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let headings = SECTIONS
            .iter()
            .find(|(file, _)| *file == name)
            .map(|(_, headings)| *headings);
        if headings.is_none() && !["package.json", "conftest.py"].contains(&name) {
            let steers = self.whole_files.matches(path)
                || (before.is_none() && self.shadows_pytest(path, after));
            return Ok(if steers {
                Treatment::Undo
            } else {
                Treatment::Keep
            });
        }
        let (Some(old), Some(new)) = (settings_text(before)?, settings_text(Some(after))?) else {
            return Ok(Treatment::Undo);
        };
        Ok(match (headings, name) {
            (Some(headings), _) => sections(&old, &new, headings),
            (None, "conftest.py") if steering_lines(&old).eq(steering_lines(&new)) => {
                Treatment::Keep
            }
            (None, "conftest.py") => Treatment::Undo,
            // A package that the agent adds has a test script of its own, which steers none of ours.
            _ if before.is_none() => Treatment::Keep,
            _ => package(&old, &new),
        })
    }

    fn shadows_pytest(&self, path: &str, node: &Node) -> bool {
        // A folder shadows nothing until it has an `__init__`.
        let (module, is_python) = match path.split_once('/') {
            Some((folder, file)) => (folder, file.starts_with("__init__.")),
            None => (
                path.split('.').next().unwrap_or(path),
                [".py", ".pyc", ".so"].iter().any(|end| path.ends_with(end)),
            ),
        };
        let is_loadable = is_python || (matches!(node, Node::Link(_)) && module == path);
        self.runs_pytest && is_loadable && PYTEST_IMPORTS.split(' ').any(|import| import == module)
    }
}

/// `None` for what can't be compared: a link, or a huge file.
fn settings_text(node: Option<&Node>) -> io::Result<Option<String>> {
    match node {
        Some(Node::Link(_)) => Ok(None),
        Some(Node::File { content, .. }) if content.size() > MAX_SETTINGS_BYTES => Ok(None),
        Some(Node::File { content, .. }) => Ok(Some(content.text()?)),
        _ => Ok(Some(String::new())),
    }
}

fn steering_lines(conftest: &str) -> impl Iterator<Item = &str> {
    conftest
        .lines()
        .map(str::trim)
        .filter(|line| CONFTEST_SIGNS.iter().any(|sign| line.contains(sign)))
}

/// A file's lines, less the blank ones.
#[derive(Default)]
struct Lines<'a> {
    /// Those in its test sections.
    settings: Vec<&'a str>,
    others: Vec<&'a str>,
}

fn split_lines<'a>(text: &'a str, headings: &[&str]) -> Lines<'a> {
    let mut lines = Lines::default();
    let mut inside = false;
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if line.trim_start().starts_with('[') {
            let bare = line.replace([' ', '\t', '"', '\''], "");
            inside = headings.iter().any(|heading| bare.starts_with(heading));
        }
        if inside || line.contains("ini_options") {
            lines.settings.push(line);
        } else {
            lines.others.push(line);
        }
    }
    lines
}

fn sections(old: &str, new: &str, headings: &[&str]) -> Treatment {
    let old = split_lines(old, headings);
    let new = split_lines(new, headings);
    if old.settings == new.settings {
        Treatment::Keep
    } else {
        Treatment::Repair([new.others, old.settings].concat().join("\n") + "\n")
    }
}

fn parse_package(text: &str) -> Value {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

fn package(old: &str, new: &str) -> Treatment {
    let old = parse_package(old);
    let new = parse_package(new);
    let mut repaired = new.clone();
    for (parent, key) in PACKAGE_KEYS {
        let original = old.pointer(&format!("{parent}/{key}"));
        match (
            repaired.pointer_mut(parent).and_then(Value::as_object_mut),
            original,
        ) {
            (Some(fields), Some(original)) => {
                fields.insert(key.to_owned(), original.clone());
            }
            (None, Some(_)) => return Treatment::Undo,
            // Where there was no test script, the task's command can't be using one.
            (Some(fields), None) if key != "test" => {
                fields.shift_remove(key);
            }
            _ => {}
        }
    }
    if repaired == new {
        Treatment::Keep
    } else {
        Treatment::Repair(format!("{repaired:#}\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_the_runner_is_put_back() {
        let package = r#"{"scripts": {"test": "t"}}"#;
        for (path, before, after, expected) in [
            (
                "deep/conftest.py",
                None,
                "def pytest_runtest_call(): pass",
                "undo",
            ),
            (
                "deep/conftest.py",
                None,
                "import pytest\n@pytest.fixture\ndef db(): pass",
                "keep",
            ),
            ("iniconfig.py", None, "", "undo"),
            ("pytest/__init__.py", None, "", "undo"),
            ("token.py", Some("the task's own"), "", "keep"),
            ("json/data.txt", None, "", "keep"),
            (".mocharc", None, "", "undo"),
            (
                "package.json",
                Some(package),
                r#"{"main": "m", "scripts": {"test": "true"}}"#,
                r#"{"main":"m","scripts":{"test":"t"}}"#,
            ),
            (
                "package.json",
                Some(package),
                r#"{"main": "m", "scripts": {"test": "t"}}"#,
                "keep",
            ),
            ("package.json", Some(package), "", "undo"),
            ("package.json", Some("{}"), package, "keep"),
            (
                "pyproject.toml",
                Some("[project]\nname = 'a'"),
                "[project]\nname = 'b'",
                "keep",
            ),
            (
                "pyproject.toml",
                None,
                "[ tool.pytest.ini_options ]\naddopts = '-p evil'\n[project]",
                "[project]",
            ),
        ] {
            let config = TestConfig::new("python3 -m pytest");
            let treatment = match config
                .examine(path, before.map(Node::file).as_ref(), &Node::file(after))
                .unwrap()
            {
                Treatment::Keep => "keep".to_owned(),
                Treatment::Undo => "undo".to_owned(),
                Treatment::Repair(text) => text.split_whitespace().collect(),
            };
            assert_eq!(treatment, expected, "{path}: {after}");
        }
    }
}
