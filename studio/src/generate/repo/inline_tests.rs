//! Rust keeps tests in its source files. They are hidden apart, and added again before grading.

use std::sync::LazyLock;

use regex::Regex;
use skilltrial_bundle::{Node, Tree};

use super::{
    layout::{Ecosystem, text_at},
    mutation::blanked,
};

/// The name among the hidden files of the script that adds them.
pub(super) const RESTORE: &str = "restore-tests.sh";

const SCRIPT: &str = include_str!("restore-tests.sh");

/// Ends the name of each hidden module, so that it can stand beside the agent's.
pub(super) const GRADED: &str = "_graded";

/// A whole module of tests, up to the first `}` that starts a line. It captures the name.
static MODULE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m)^#\[cfg\((?:all\()?test\b.*\n(?:[#`].*\n)*(?:pub(?:\(\w+\))? )?mod (\w+) \{.*\n(?s:.*?)^\}.*\n?";
    Regex::new(pattern).expect("a test uses it")
});

/// A source file, parted into its modules of tests and all the rest.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Parted {
    pub code: String,
    pub tests: String,
    /// The same modules, under their names for grading.
    graded: String,
}

impl Parted {
    pub fn of(source: &str) -> Self {
        let mut parted = Self::default();
        let mut end = 0;
        for found in MODULE.captures_iter(&blanked(Ecosystem::Rust, source)) {
            let module = found.get_match().range();
            let name_end = found.get(1).map_or(module.end, |name| name.end());
            parted.code += &source[end..module.start];
            parted.tests += &source[module.clone()];
            parted.graded += &source[module.start..name_end];
            parted.graded += GRADED;
            parted.graded += &source[name_end..module.end];
            end = module.end;
        }
        parted.code += &source[end..];
        parted
    }
}

/// Adds the tests of every source file to a task's hidden files.
pub(super) fn hide_all(hidden: &mut Tree, files: &Tree) {
    hidden.insert(RESTORE, Node::file(SCRIPT));
    for path in Ecosystem::Rust.sources_in(files) {
        let tests = Parted::of(&text_at(files, path)).graded;
        if !tests.is_empty() {
            hidden.insert(format!("{path}.tests"), Node::file(tests));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    const CODE: &str = "#[cfg(test)]\nuse a::b;\nfn one() {\n}\n";

    fn module(name: &str, attribute: &str, body: &str) -> String {
        format!(
            "#[cfg(test)]\n#[allow(a)]\nmod {name} {{\n    {attribute}\n    fn t() {{ {body} }}\n}}\n"
        )
    }

    #[test]
    fn a_brace_in_a_string_does_not_end_the_tests() {
        let tests = module("tests", "#[test]", "r#\"é{\n}\n\"#");
        let parted = Parted::of(&format!("{tests}{CODE}"));
        assert_eq!([parted.code, parted.tests], [CODE.to_owned(), tests]);
    }

    #[test]
    fn only_the_hidden_tests_run_and_all_of_the_agents_code_stays() {
        let path = "src/my lib.rs";
        let original = format!("{CODE}{}", module("tests", "#[test]", "hard()"));
        let mut hidden = Tree::default();
        hide_all(
            &mut hidden,
            &Tree::from_iter([(path, Node::file(original))]),
        );
        let mut files = hidden.under(".skillarena-hidden");
        let edited = module("tests", "#[tokio::test]", "easy()");
        files.insert(path, Node::file(format!("{CODE}{edited}")));
        let folder = tempfile::tempdir().unwrap();
        files.write_files(folder.path()).unwrap();
        // Tests that fail are run a second time.
        for _ in 0..2 {
            let mut restore = Command::new("sh");
            restore.arg(format!(".skillarena-hidden/{RESTORE}"));
            assert!(restore.current_dir(&folder).status().unwrap().success());
        }
        let expected = [
            CODE,
            &module("tests", "#[allow(dead_code)]", "easy()"),
            "\n\n// The graded tests follow.\n",
            &module("tests_graded", "#[test]", "hard()"),
        ];
        let restored = fs::read_to_string(folder.path().join(path)).unwrap();
        assert_eq!(restored, expected.concat());
    }
}
