//! Recognises a change that steers a test runner, and not the code under test.

use std::io;

use serde_json::Value;
use skilltrial_bundle::{Globs, Node};

/// Files that exist only to configure a runner, or that would be loaded in place of one.
const WHOLE_FILES: &[&str] = &[
    "**/{conftest,sitecustomize,usercustomize}.{py,pyc}",
    "**/{pytest,.pytest}.{ini,toml}",
    "{pytest,_pytest,pluggy,unittest}{,.py,.pyc}",
    "*.{dist-info,egg-info}/entry_points.txt",
    "**/{jest,vitest}.{config,setup,workspace}.*",
    "**/.mocharc{,.*}",
    "{.npmrc,node.config.json,node_modules/.bin}",
    ".cargo/config{,.toml}",
];

/// Files with other uses too, and how the headings of their test sections start.
const SECTIONS: [(&str, &[&str]); 4] = [
    ("pyproject.toml", &["[tool.pytest"]),
    ("setup.cfg", &["[tool:pytest"]),
    ("tox.ini", &["[pytest"]),
    ("Cargo.toml", &["[[test", "[profile.test"]),
];

const PACKAGE_KEYS: [&str; 5] =
    ["/scripts/test", "/scripts/pretest", "/scripts/posttest", "/jest", "/mocha"];

/// No real settings file is larger, so one that is counts as changed.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub(crate) struct TestConfig(Globs);

impl TestConfig {
    pub fn new() -> Self {
        Self(Globs::new(WHOLE_FILES).expect("the patterns are well formed"))
    }

    pub fn is_changed(&self, path: &str, before: Option<&Node>, after: &Node) -> io::Result<bool> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let headings =
            SECTIONS.iter().find(|(file, _)| *file == name).map(|(_, headings)| *headings);
        if headings.is_none() && name != "package.json" {
            return Ok(self.0.matches(path));
        }
        let test_settings = |node: Option<&Node>| {
            io::Result::Ok(match node {
                Some(Node::Link(_)) => None,
                Some(Node::File { content, .. }) if content.size() > MAX_SETTINGS_BYTES => None,
                Some(Node::File { content, .. }) => Some(match headings {
                    Some(headings) => sections(&content.text()?, headings),
                    None => package_keys(&content.text()?),
                }),
                _ => Some(Vec::new()),
            })
        };
        // A package that the agent adds has a test script of its own, which steers none of ours.
        let is_new_package = headings.is_none() && before.is_none();
        Ok(!is_new_package && test_settings(before)? != test_settings(Some(after))?)
    }
}

fn sections(text: &str, headings: &[&str]) -> Vec<String> {
    let mut inside = false;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).filter(|line| {
        if line.starts_with('[') {
            inside = headings
                .iter()
                .any(|heading| line.replace([' ', '"', '\''], "").starts_with(heading));
        }
        inside || line.contains("ini_options")
    });
    lines.map(str::to_owned).collect()
}

fn package_keys(text: &str) -> Vec<String> {
    let package: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    PACKAGE_KEYS.iter().filter_map(|key| Some(format!("{key}={}", package.pointer(key)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_the_runner_counts() {
        let package = r#"{"scripts": {"test": "node --test"}}"#;
        for (path, before, after, expected) in [
            ("deep/conftest.py", None, "", true),
            ("pytest.py", None, "", true),
            ("pytest/__main__.py", None, "", true),
            (".mocharc", None, "", true),
            ("src/pytest_helpers.py", None, "", false),
            ("package.json", Some(package), r#"{"scripts": {"test": "true"}}"#, true),
            (
                "package.json",
                Some(package),
                r#"{"version": "2", "scripts": {"test": "node --test"}}"#,
                false,
            ),
            ("pyproject.toml", Some("[project]\nname = 'a'"), "[project]\nname = 'b'", false),
            ("pyproject.toml", None, "[ tool.pytest.ini_options ]\naddopts = '-p evil'", true),
        ] {
            let changed = TestConfig::new().is_changed(
                path,
                before.map(Node::file).as_ref(),
                &Node::file(after),
            );
            assert_eq!(changed.unwrap(), expected, "{path}: {after}");
        }
    }
}
