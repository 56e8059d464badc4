//! Makes tasks of a repository's commits: a change is undone, and its tests are hidden.

use std::collections::BTreeSet;

use serde_json::json;
use skilltrial_bundle::Tree;
use skilltrial_client::{
    Error,
    internal::{FileChange, History},
};
use skilltrial_domain::{HIDDEN_FOLDER, Problem, text::clip};

use super::{
    Stage,
    draft::{Draft, Form, TaskTexts},
    language::Language,
    stage_runner::{Candidate, StageRunner, id_of},
};

/// How far back commits are looked for.
pub(super) const DEPTH: u32 = 1000;

/// A commit that changes more code than this is not one request.
const MAX_SOURCE_LINES: u64 = 300;
const MAX_CHANGED_FILES: usize = 20;

/// For each task that is wanted, this many commits are validated at most.
const TRIES_A_TASK: usize = 8;

/// The paths of a commit that could be a task.
#[derive(Debug, PartialEq)]
struct Split<'a> {
    language: Language,
    /// The files that a runner is given.
    tests: Vec<&'a str>,
    /// Those, with their helpers and data.
    hidden: Vec<&'a str>,
    solution: Vec<&'a str>,
}

impl StageRunner<'_> {
    /// Up to `count` valid tasks with their prompts. No model is asked about a commit that is not valid.
    pub async fn tasks_from_history(
        &mut self,
        history: &History<'_>,
        count: usize,
        test_command: Option<&str>,
    ) -> Result<Vec<Candidate>, Error> {
        let mut commits = history.commits()?.into_iter();
        let mut valid = Vec::new();
        while valid.len() < count && self.records.len() < count * TRIES_A_TASK {
            let mut found = Vec::new();
            while valid.len() + found.len() < count
                && let Some((commit, parent)) = commits.next()
            {
                if let Some(draft) =
                    self.draft_of_commit(history, &commit, &parent, test_command)?
                {
                    let candidate = self.register(draft);
                    self.log(
                        &candidate,
                        Stage::Write,
                        format!("made from commit {commit}"),
                    );
                    found.push(candidate);
                }
            }
            if found.is_empty() {
                break;
            }
            valid.extend(self.validate(found).await?);
        }
        let mut work = Vec::new();
        for mut candidate in valid {
            let message = std::mem::take(&mut candidate.draft.texts).prompt;
            let material = json!({"commitMessage": message});
            let request = candidate.draft.writing_request(&["describe"], material);
            work.push((candidate, request));
        }
        self.write(Stage::Write, work).await
    }

    /// Until an author has written one, its prompt is the commit's message.
    fn draft_of_commit(
        &self,
        history: &History,
        commit: &str,
        parent: &str,
        test_command: Option<&str>,
    ) -> Result<Option<Draft>, Problem> {
        let changes = history.changes(parent, commit)?;
        let Some(mut split) = split(&changes) else {
            return Ok(None);
        };
        let after = history.files(commit, &self.runner.bundles)?;
        split.tests.retain(|path| after.content(path).is_some());
        // A solution is laid over the repository, and can remove nothing.
        let removes_files = split
            .solution
            .iter()
            .any(|path| after.content(path).is_none());
        if split.tests.is_empty() || removes_files {
            return Ok(None);
        }
        let hidden = after.filter(|path| split.hidden.contains(&path));
        let solution = after.filter(|path| split.solution.contains(&path));
        let mut files: Tree = history.files(parent, &self.runner.bundles)?.under("repo");
        files.overlay(&hidden.under("hidden"));
        files.overlay(&solution.under("solution"));
        let message = history.message(commit)?;
        let title = message.lines().next().unwrap_or_default().to_owned();
        // An image of the user's has the repository's packages.
        let image = if self.tested.options.image.is_some() {
            None
        } else {
            split.language.image()
        };
        Ok(Some(Draft {
            id: id_of(&format!("{} {title}", clip(commit, 7))),
            form: Form::History {
                test: split.command(test_command),
                image,
            },
            tags: vec!["generated"],
            texts: TaskTexts {
                title,
                prompt: format!("{commit}\n{}", clip(&message, 10_000)),
                ..TaskTexts::default()
            },
            files,
        }))
    }
}

fn split(changes: &[FileChange]) -> Option<Split<'_>> {
    let mut hidden = Vec::new();
    let mut solution = Vec::new();
    let mut source_lines = 0;
    for change in changes {
        let path = change.path.as_str();
        if is_for_tests(path) {
            hidden.push(path);
            continue;
        }
        solution.push(path);
        if Language::of(path).is_some() {
            source_lines += change.lines;
        }
    }
    if changes.len() > MAX_CHANGED_FILES || !(1..=MAX_SOURCE_LINES).contains(&source_lines) {
        return None;
    }
    let mut tests = hidden.clone();
    tests.retain(|path| is_a_test(path));
    let language = Language::of(tests.first()?)?;
    tests.retain(|path| Language::of(path) == Some(language));
    Some(Split {
        language,
        tests,
        hidden,
        solution,
    })
}

fn is_for_tests(path: &str) -> bool {
    const FOLDERS: [&str; 6] = ["test", "tests", "__tests__", "spec", "testdata", "testing"];
    is_named_as_test(path)
        || path
            .split('/')
            .rev()
            .skip(1)
            .any(|name| FOLDERS.contains(&name))
}

fn is_named_as_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    Language::of(path).is_some()
        && (["test", "tests"].contains(&stem)
            || stem.starts_with("test_")
            || ["_test", ".test", "-test", ".spec"]
                .iter()
                .any(|ending| stem.ends_with(ending)))
}

/// JavaScript's runners also take any file that lies straight in a folder of tests.
fn is_a_test(path: &str) -> bool {
    let is_script = matches!(
        Language::of(path),
        Some(Language::JavaScript | Language::TypeScript)
    );
    is_named_as_test(path)
        || (is_script
            && path
                .rsplit('/')
                .nth(1)
                .is_some_and(|folder| ["test", "tests", "__tests__"].contains(&folder)))
}

impl Split<'_> {
    fn command(&self, test_command: Option<&str>) -> String {
        let folders = self
            .tests
            .iter()
            .map(|path| path.rsplit_once('/').unwrap_or_default().0);
        let folders = shell_words(folders.collect());
        let files = shell_words(self.tests.iter().copied().collect());
        // In one pass, since a path may itself hold such a word.
        let pieces: Vec<_> = test_command
            .unwrap_or(self.language.runner())
            .split("{files}")
            .map(|piece| piece.replace("{folders}", &folders))
            .collect();
        let command = pieces.join(&files);
        format!("cp -Rf {HIDDEN_FOLDER}/. . && {command}")
    }
}

fn shell_words(paths: BTreeSet<&str>) -> String {
    let paths: Vec<_> = paths.into_iter().map(|path| format!("./{path}")).collect();
    shlex::try_join(paths.iter().map(String::as_str)).expect("no path has a NUL")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(paths: &[&str], lines: u64) -> Option<String> {
        let changes = Vec::from_iter(paths.iter().map(|path| FileChange {
            path: path.to_string(),
            lines,
        }));
        Some(
            split(&changes)?
                .command(None)
                .replace("cp -Rf .skillarena-hidden/. . && ", ""),
        )
    }

    #[test]
    fn a_commit_needs_a_test_and_a_small_change_to_code() {
        let python = [
            "README.md",
            "src/a.py",
            "tests/conftest.py",
            "tests/data/x.json",
            "tests/test_$(a).py",
        ];
        assert_eq!(
            command(&python, 9).unwrap(),
            "PYTHONPATH=src python3 -m pytest './tests/test_$(a).py'"
        );
        assert_eq!(
            command(&["a.go", "a_test.go", "b/c_test.go"], 9).unwrap(),
            "go test -count=1 ./ ./b"
        );
        assert!(
            command(&["index.js", "test/parse.js", "test/fixtures/a.js"], 9)
                .unwrap()
                .ends_with("=tap ./test/parse.js")
        );
        assert_eq!(command(&python, 301), None);
        assert_eq!(command(&["README.md", "tests/test_a.py"], 9), None);
        assert_eq!(command(&["latest.py", "contest/a.py"], 9), None);
    }
}
