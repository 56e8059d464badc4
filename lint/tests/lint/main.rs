//! The linter, through its public functions and real files.

mod files;
mod output;
mod rules;
mod safety;
mod scores;

use std::{fs, path::Path};

use skilltrial_lint::{LintOptions, LintReport, SkillLint, lint};
use tempfile::TempDir;

const FILE: &str = "skills/notes/SKILL.md";
const DESCRIPTION: &str = "Writes release notes. Use when the user asks for a changelog.";
/// Lines 5 to 9 of a good, short skill.
const BODY: &str = "# Release notes

List the commits since the last tag and group them by the part of the product that they touch.
Write one line for each change that a customer would notice, with breaking changes first.
Leave out refactoring, and link every entry to its pull request.
";

/// Files by path. Text that begins with `-> ` makes a link.
type Files = Vec<(String, String)>;

fn skill(front_matter: &str, body: &str) -> String {
    format!("---\n{front_matter}\n---\n{body}")
}

fn with_body(body: &str) -> String {
    skill(&format!("name: notes\ndescription: {DESCRIPTION}"), body)
}

/// The good skill with `more` from line 11 on.
fn with_more(more: &str) -> String {
    with_body(&format!("{BODY}\n{more}\n"))
}

fn write(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match text.as_ref().strip_prefix("-> ") {
            Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
            None => fs::write(path, text.as_ref()).unwrap(),
        }
    }
    folder
}

fn lint_path(path: &Path) -> LintReport {
    lint(&[path.to_owned()], &LintOptions::default()).unwrap()
}

fn lint_text(text: &str) -> SkillLint {
    lint_path(write(&[(FILE, text)]).path()).skills.remove(0)
}

fn found(skill: &SkillLint) -> Vec<(&'static str, u32)> {
    skill
        .findings
        .iter()
        .map(|finding| (finding.rule, finding.line))
        .collect()
}

/// `count` different words of prose, each fifth of them English.
fn words(count: usize) -> String {
    (0..count).map(word).collect()
}

fn word(number: usize) -> String {
    if number.is_multiple_of(5) {
        return "the ".to_owned();
    }
    format!(
        "{}a{}o{}u ",
        consonant(number),
        consonant(number / 15),
        consonant(number / 225)
    )
}

fn consonant(number: usize) -> char {
    char::from(b"bcdfgklmnprstvz"[number % 15])
}
