//! Finds the commits that change a test and a little code.

use similar::TextDiff;
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_client::internal::{FileChange, History};
use skilltrial_domain::{Problem, text::clip};

use super::{
    change::{Change, Checkout, Origin},
    inline_tests::{self, Parted},
    layout::{Ecosystem, is_for_tests, is_manifest, text_at},
    test_files::{named_data, with_neighbours, with_support},
};
use crate::{files::contents, generate::stage_runner::id_of};

/// A commit that changes more code than this is not one request.
const MAX_SOURCE_LINES: u64 = 300;
const MAX_CHANGED_FILES: usize = 20;

/// The most of a commit's tests that a prompt quotes.
const MAX_DIFF_BYTES: usize = 16_000;

/// A repository's commits, from the newest.
pub(super) struct Commits<'a> {
    history: &'a History<'a>,
    ecosystem: Ecosystem,
    left: std::vec::IntoIter<(String, String)>,
}

/// The tests in one Rust source file, before a commit and after it.
struct InlineTests<'a> {
    path: &'a str,
    before: String,
    after: String,
}

impl<'a> Commits<'a> {
    pub fn new(history: &'a History<'a>, ecosystem: Ecosystem) -> Result<Self, Problem> {
        Ok(Self {
            left: history.commits()?.into_iter(),
            history,
            ecosystem,
        })
    }

    /// The next `count` that could be tasks, or as many as are left.
    pub fn take(&mut self, count: usize, bundles: &BlobStore) -> anyhow::Result<Vec<Change>> {
        let mut found = Vec::new();
        while found.len() < count
            && let Some((commit, parent)) = self.left.next()
        {
            found.extend(self.change_of(commit, &parent, bundles)?);
        }
        Ok(found)
    }

    fn change_of(
        &self,
        commit: String,
        parent: &str,
        bundles: &BlobStore,
    ) -> anyhow::Result<Option<Change>> {
        let ecosystem = self.ecosystem;
        let mut changes = self.history.changes(parent, &commit)?;
        // A solution is laid over the repository, and can remove nothing.
        if !is_small(ecosystem, &changes)
            || changes
                .iter()
                .any(|change| change.is_removal && !is_for_tests(&change.path))
        {
            return Ok(None);
        }
        changes.retain(|change| !change.is_removal);
        let paths: Vec<_> = changes.iter().map(|change| &*change.path).collect();
        let mut own_tests = paths.clone();
        own_tests.retain(|path| ecosystem.is_test(path));
        let inline = self.inline_tests(&paths, parent, &commit)?;
        if own_tests.is_empty() && inline.is_empty() {
            return Ok(None);
        }

        let after = self.history.files(&commit, bundles)?;
        let base = Checkout::new(&self.history.files(parent, bundles)?, bundles)?;
        let changed = after.filter(|path| paths.contains(&path) && after.content(path).is_some());
        let tests = with_neighbours(ecosystem, &after, &own_tests);
        let data = named_data(&after, &tests);
        let of_tests = changed.filter(|path| is_for_tests(path) || data.contains(&path));
        let mut hidden = with_support(ecosystem, &after, &tests);
        hidden.overlay(&of_tests);
        if ecosystem == Ecosystem::Rust {
            inline_tests::hide_all(&mut hidden, &after);
        }
        let message = self.history.message(&commit)?;
        let title = clip(message.lines().next().unwrap_or_default(), 200).to_owned();
        Ok(Some(Change {
            id: id_of(&format!("{} {title}", clip(&commit, 7))),
            origin: Origin::Commit {
                test_diff: test_diff(&base.files, &of_tests, &inline),
                id: commit,
                message,
            },
            to_fixture: Tree::default(),
            to_solved: changed.filter(is_for_solution),
            title,
            base,
            hidden,
            tests,
        }))
    }

    /// Those that the commit changes.
    fn inline_tests<'p>(
        &self,
        paths: &[&'p str],
        parent: &str,
        commit: &str,
    ) -> Result<Vec<InlineTests<'p>>, Problem> {
        let mut changed = Vec::new();
        for path in paths {
            if self.ecosystem != Ecosystem::Rust || !self.ecosystem.is_source(path) {
                continue;
            }
            let after = Parted::of(&self.history.text_at(commit, path)?).tests;
            if after.is_empty() {
                continue;
            }
            let before = Parted::of(&self.history.text_at(parent, path)?).tests;
            if before != after {
                changed.push(InlineTests {
                    path,
                    before,
                    after,
                });
            }
        }
        Ok(changed)
    }
}

/// No agent could guess the content of other files, so a commit whose tests need one is dropped.
fn is_for_solution(path: &str) -> bool {
    !is_for_tests(path) && (Ecosystem::of(path).is_some() || is_manifest(path))
}

fn is_small(ecosystem: Ecosystem, changes: &[FileChange]) -> bool {
    let sources = changes
        .iter()
        .filter(|change| ecosystem.is_source(&change.path));
    let lines: u64 = sources.map(|change| change.lines).sum();
    changes.len() <= MAX_CHANGED_FILES && (1..=MAX_SOURCE_LINES).contains(&lines)
}

fn test_diff(before: &Tree, changed: &Tree, inline: &[InlineTests]) -> Option<String> {
    let mut diff = String::new();
    for (path, content) in contents(changed) {
        let after = String::from_utf8(content.read().ok()?).ok()?;
        diff += &unified(path, &text_at(before, path), &after);
    }
    for tests in inline {
        diff += &unified(tests.path, &tests.before, &tests.after);
    }
    (diff.len() <= MAX_DIFF_BYTES && !diff.contains('\0')).then_some(diff)
}

fn unified(path: &str, before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    diff.unified_diff().header(path, path).to_string()
}
