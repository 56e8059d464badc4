//! A change to a repository that may make a task: a commit, or the undoing of a planted bug.

use std::{collections::BTreeSet, sync::Arc};

use skilltrial_bundle::{BlobStore, Node, Tree, climbs_out};
use skilltrial_domain::Digest;

use super::{
    inline_tests::Parted,
    layout::{Ecosystem, text_at},
};

/// A shorter line could be in any file.
const DISTINCTIVE_BYTES: usize = 16;

/// A repository's files at one commit.
#[derive(Clone)]
pub(super) struct Checkout {
    pub files: Arc<Tree>,
    pub digest: Digest,
}

impl Checkout {
    /// A task may have no link that leaves it, so those are left out.
    pub fn new(files: &Tree, bundles: &BlobStore) -> std::io::Result<Self> {
        let files = files.filter(|path| match files.get(path) {
            Some(Node::Link(target)) => !climbs_out(path, target.as_ref()),
            _ => true,
        });
        Ok(Self {
            digest: bundles.put_tree(&files)?,
            files: files.into(),
        })
    }
}

pub(super) enum Origin {
    Commit {
        id: String,
        message: String,
        /// What it does to the tests. Unset: that is too long to quote, or is not text.
        test_diff: Option<String>,
    },
    Bug {
        /// What was done, and where.
        description: String,
        /// Names the function that it is in.
        cluster: String,
    },
}

pub(super) struct Change {
    pub id: String,
    pub title: String,
    pub origin: Origin,
    /// Many changes share one, so that it is packed and sent once.
    pub base: Checkout,
    /// What is laid over `base` to give the agent's workspace.
    pub to_fixture: Tree,
    /// What is laid over `base` to give the solved one.
    pub to_solved: Tree,
    /// What replaces the agent's files for grading.
    pub hidden: Tree,
    /// The files that the runner is given.
    pub tests: Vec<String>,
}

impl Change {
    pub fn fixture(&self) -> Tree {
        let mut files = Tree::clone(&self.base.files);
        files.overlay(&self.to_fixture);
        files
    }

    /// What is laid over the agent's workspace to solve it.
    pub fn solution(&self) -> Tree {
        let mut files = self.base.files.filter(|path| self.to_fixture.has(path));
        files.overlay(&self.to_solved);
        files
    }

    /// Each source file that the solution changes.
    pub fn fixes(&self, ecosystem: Ecosystem) -> Vec<Fix> {
        let solution = self.solution();
        let mut fixes = Vec::new();
        for path in ecosystem.sources_in(&solution) {
            let source = if self.to_fixture.has(path) {
                &self.to_fixture
            } else {
                &*self.base.files
            };
            fixes.push(Fix {
                path: path.to_owned(),
                before: without_tests(ecosystem, text_at(source, path)),
                after: without_tests(ecosystem, text_at(&solution, path)),
            });
        }
        fixes
    }
}

fn without_tests(ecosystem: Ecosystem, source: String) -> String {
    if ecosystem == Ecosystem::Rust {
        return Parted::of(&source).code;
    }
    source
}

/// One source file, before its solution and after.
pub(super) struct Fix {
    pub path: String,
    before: String,
    after: String,
}

impl Fix {
    /// The distinctive lines that it adds.
    pub fn new_lines(&self) -> BTreeSet<&str> {
        let old: BTreeSet<_> = self.before.lines().map(str::trim).collect();
        let lines = self.after.lines().map(str::trim);
        lines
            .filter(|line| line.len() >= DISTINCTIVE_BYTES && !old.contains(line))
            .collect()
    }

    /// Lines that together are only in a copy of the solved file: its new ones, and if those are
    /// few, the ones nearest to the change.
    pub fn marks(&self) -> BTreeSet<&str> {
        const ENOUGH: usize = 3;
        let pairs = self.before.lines().zip(self.after.lines());
        let first_change = pairs.take_while(|(old, new)| old == new).count();
        let mut nearest: Vec<_> = self.after.lines().map(str::trim).enumerate().collect();
        nearest.sort_by_key(|(index, _)| index.abs_diff(first_change));
        let mut marks = self.new_lines();
        for (_, line) in nearest {
            if marks.len() < ENOUGH && line.len() >= DISTINCTIVE_BYTES {
                marks.insert(line);
            }
        }
        marks
    }
}
