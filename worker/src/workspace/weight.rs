//! Decides which of two sets of changes looks more like the work that was asked for.

use std::collections::BTreeMap;

use super::{by_products::is_well_known, file_name};

/// How the names of a project's notes begin, whatever their format.
const NOTE_NAMES: [&str; 5] = ["README", "CHANGE", "HISTORY", "NEWS", "TODO"];

/// A package manager rewrites these wherever it is run.
const LOCK_FILES: [&str; 5] = [".lock", "-lock.json", "-lock.yaml", "go.sum", ".lockb"];

/// How much a change looks like the work that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// Plans and notes are often written before the work begins elsewhere.
    Note,
    NewFile,
    Edit,
}

/// The changed paths of one place.
#[derive(Default)]
pub(super) struct Changes(pub BTreeMap<String, Weight>);

impl Changes {
    /// Reads pairs of a status and a path, and after an empty field the paths of untracked files.
    pub fn read(printed: &str) -> Self {
        let mut changes = Self::default();
        let mut fields = printed.split('\0');
        while let Some(status) = fields.next().filter(|status| !status.is_empty()) {
            let weight = if status == "A" {
                Weight::NewFile
            } else {
                Weight::Edit
            };
            changes.add(fields.next().unwrap_or_default(), weight);
        }
        for path in fields {
            changes.add(path, Weight::NewFile);
        }
        changes
    }

    fn add(&mut self, path: &str, weight: Weight) {
        // Making a worktree often begins with a line in `.gitignore`.
        if path.is_empty() || file_name(path) == ".gitignore" || is_well_known(path) {
            return;
        }
        let is_lock_file = LOCK_FILES.iter().any(|end| path.ends_with(end));
        let is_prose = [".md", ".rst", ".adoc"]
            .iter()
            .any(|end| path.ends_with(end))
            || NOTE_NAMES
                .iter()
                .any(|start| file_name(path).starts_with(start));
        let is_note = is_prose || path.starts_with(".claude/") || is_lock_file;
        // A failing test is often written before the work begins elsewhere.
        let weight = if is_test(path) {
            Weight::NewFile
        } else {
            weight
        };
        self.0
            .insert(path.to_owned(), if is_note { Weight::Note } else { weight });
    }

    pub fn weight(&self) -> Option<Weight> {
        self.0.values().copied().max()
    }

    /// Where both only add files, and not the same ones, neither is lost: the main tree keeps its own.
    pub fn outweighs(&self, main: &Self) -> bool {
        let Some(weight) = self.weight() else {
            return false;
        };
        if main.weight() != Some(weight) {
            return main.weight() < Some(weight);
        }
        let heaviest = self
            .0
            .iter()
            .filter(|(_, own)| **own == weight)
            .map(|(path, _)| path);
        let (tests, sources): (Vec<_>, Vec<_>) = heaviest.partition(|path| is_test(path));
        let telling = if sources.is_empty() { tests } else { sources };
        weight != Weight::Edit && !telling.iter().any(|path| main.0.contains_key(*path))
    }
}

fn is_test(path: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|word| ["test", "tests", "spec"].contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_tree_wins_unless_another_place_has_weightier_or_separate_work() {
        for (other, main, is_chosen) in [
            ("M a.js", "", true),
            ("M a.js", "M .gitignore A docs/plan.md A repro.js", true),
            ("A b.js A plan.md", "A repro.js A plan.md", true),
            ("M a.js", "M package-lock.json", true),
            ("M README.md", "A plan.md", true),
            ("M a.js M a.test.js", "M a.test.js M README.rst", true),
            ("A b.js M tests/a.js", "M tests/a.js", true),
            ("M tests/a.js", "M tests/a.js", false),
            ("", "", false),
            ("A node_modules/x/i.js", "", false),
            ("M a.js M b.js", "M a.js", false),
            ("M b.js", "M a.js", false),
            ("A b.js", "A b.js", false),
            ("A notes.md", "A b.js", false),
        ] {
            let other_changes = Changes::read(&other.replace(' ', "\0"));
            let main_changes = Changes::read(&main.replace(' ', "\0"));
            assert_eq!(
                other_changes.outweighs(&main_changes),
                is_chosen,
                "{other} | {main}"
            );
        }
    }
}
