//! Rust keeps tests in its source files. They are hidden apart, and put back before grading.

use skilltrial_bundle::{Node, Tree};

use super::layout::{Ecosystem, text_at};

/// The name among the hidden files of the script that puts them back.
pub(super) const RESTORE: &str = "restore-tests.sh";

const SCRIPT: &str = include_str!("restore-tests.sh");

/// A source file, parted as that script parts it.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Parted {
    pub code: String,
    pub tests: String,
}

impl Parted {
    pub fn of(source: &str) -> Self {
        let mut parted = Self::default();
        let mut is_in_tests = false;
        let mut lines = source.lines().peekable();
        while let Some(line) = lines.next() {
            is_in_tests |= line == "#[cfg(test)]"
                && lines
                    .peek()
                    .is_some_and(|next| next.starts_with("mod ") && next.ends_with('{'));
            let part = if is_in_tests {
                &mut parted.tests
            } else {
                &mut parted.code
            };
            part.extend([line, "\n"]);
            is_in_tests &= line != "}";
        }
        parted
    }
}

/// Adds the tests of every source file to a task's hidden files.
pub(super) fn hide_all(hidden: &mut Tree, files: &Tree) {
    for path in Ecosystem::Rust.sources_in(files) {
        let tests = Parted::of(&text_at(files, path)).tests;
        if !tests.is_empty() {
            hide(hidden, path, &tests);
        }
    }
}

fn hide(hidden: &mut Tree, path: &str, tests: &str) {
    hidden.insert(format!("{path}.tests"), Node::file(tests));
    hidden.insert(RESTORE, Node::file(SCRIPT));
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    #[test]
    fn the_hidden_tests_replace_the_agents_and_its_code_stays() {
        let code = "#[cfg(test)]\nuse a::b;\nfn one() {\n}\n";
        let original = Parted::of(&format!(
            "{code}#[cfg(test)]\nmod tests {{\n    hard();\n}}\n"
        ));
        assert_eq!(original.code, code);

        let edited = format!("{code}#[cfg(test)]\nmod tests {{\n    easy();\n}}\nfn two() {{}}\n");
        let mut hidden = Tree::default();
        hide(&mut hidden, "src/my lib.rs", &original.tests);
        let mut files = hidden.under(".skillarena-hidden");
        files.insert("src/my lib.rs", Node::file(edited));
        let folder = tempfile::tempdir().unwrap();
        files.write_files(folder.path()).unwrap();
        let mut restore = Command::new("sh");
        restore.arg(format!(".skillarena-hidden/{RESTORE}"));
        assert!(restore.current_dir(&folder).status().unwrap().success());
        assert_eq!(
            fs::read_to_string(folder.path().join("src/my lib.rs")).unwrap(),
            format!("{code}fn two() {{}}\n{}", original.tests)
        );
    }
}
