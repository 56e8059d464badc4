//! Takes the agent's changes as evidence, and undoes those that must not reach the graders.

use std::collections::BTreeSet;

use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Evidence, HIDDEN_FOLDER, text::clip};
use tempfile::NamedTempFile;

use super::{ByProducts, by_products::is_in_packages, globs, lies_in, states_of, without_arm};
use crate::{
    agent::Placement,
    diff,
    error::AttemptError,
    guest::{Change, GuestError},
    job::Job,
    sandbox::Sandbox,
    test_config::{TestConfig, Treatment},
};

/// Agents keep their own state in these folders, so what changes there is not churn.
const AGENT_FOLDERS: [&str; 7] = [
    ".cursor",
    ".gemini",
    ".opencode",
    ".claude",
    ".codex",
    ".agents",
    ".skillarena-run",
];

/// A result row lists this many tampered files at most.
const MAX_TAMPERED: usize = 200;

/// The agent's work, ready for grading.
#[derive(Default)]
pub(crate) struct Work {
    /// The task's workspace with the agent's changes, without the skill or by-products, and with
    /// protected files as they were. The sandbox now holds exactly this.
    pub graded: Tree,
    /// All that the agent wrote or removed, protected files included.
    pub changes: Tree,
    /// The same with any packages that the work depends on, which a regrade needs too.
    pub with_packages: Tree,
    /// Every path at which `graded`, or the task's workspace, may differ from what the guest remembers.
    touched: BTreeSet<String>,
    /// Holds the content of the changed files.
    _spool: Option<NamedTempFile>,
}

impl Work {
    /// Undoes what tests have done, so that the workspace is `tree`: the graded one or the task's.
    pub async fn reset_to(
        &self,
        tree: &Tree,
        job: &Job<'_>,
        sandbox: &Sandbox,
    ) -> Result<(), GuestError> {
        match self.undo_changes(tree, job, sandbox).await {
            // Tests may leave more than can be read. This way is slower, and loses `.git`.
            Err(GuestError::Refused(_)) => sandbox.guest.replace(&sandbox.workspace(), tree).await,
            undone => undone,
        }
    }

    async fn undo_changes(
        &self,
        tree: &Tree,
        job: &Job<'_>,
        sandbox: &Sandbox,
    ) -> Result<(), GuestError> {
        let guest = &sandbox.guest;
        let folder = sandbox.workspace();
        let mut spool = job.blobs.local().temporary_file()?;
        let added = guest.added(&mut spool).await?;
        let added: Vec<_> = added.iter().map(|change| &*change.raw_path).collect();
        guest.rewrite(&folder, &added, &Tree::default()).await?;
        let changed = guest.changes(&mut spool).await?;
        let paths = changed
            .iter()
            .map(|change| &change.path)
            .chain(&self.touched);
        guest
            .write(&folder, &states_of(tree, paths.map(String::as_str)))
            .await
    }
}

/// The agent's changes, by what becomes of them before the tests run.
#[derive(Default)]
struct Sorted<'a> {
    kept: Vec<&'a Change>,
    undone: Vec<&'a Change>,
    /// The files of which only the test settings are undone.
    repaired: Tree,
}

/// Makes the sandbox hold the work alone, and stores it.
pub(crate) async fn collect(
    job: &Job<'_>,
    sandbox: &Sandbox,
    placement: &Placement,
    evidence: &mut Evidence,
) -> Result<Work, AttemptError> {
    let mut spool = job.blobs.local().temporary_file()?;
    let mut by_products = ByProducts::new(job, &job.workspace)?;
    by_products.remove_new(job, sandbox, &mut spool).await?;
    let mut found = Vec::new();
    for change in sandbox.guest.changes(&mut spool).await? {
        if !is_only_touched(&change, &placement.workspace)? {
            found.push(change);
        }
    }
    let mut changes = without_arm(&job.workspace, placement, &found)?;
    changes.retain(|change| !by_products.has(&change.path, &change.node));

    let sorted = sort(job, &changes)?;
    let graded = sorted.applied_to(&job.workspace);
    let all_paths = found
        .iter()
        .chain(&changes)
        .map(|change| change.path.clone());
    let touched: BTreeSet<_> = all_paths
        .chain(placement.installed.iter().cloned())
        .collect();
    let kept: BTreeSet<_> = sorted.kept.iter().map(|change| &*change.path).collect();
    let mut stale: BTreeSet<_> = touched.iter().map(String::as_str).collect();
    let mut removed = Vec::new();
    for change in &found {
        if kept.contains(&*change.path) {
            stale.remove(&*change.path);
        } else if !graded.has(&change.path) {
            removed.push(&*change.raw_path);
        }
    }
    let stale = stale
        .into_iter()
        .chain(placement.installed.iter().map(String::as_str));
    sandbox
        .guest
        .rewrite(&sandbox.workspace(), &removed, &states_of(&graded, stale))
        .await?;

    let all: Tree = changes
        .iter()
        .map(|change| (change.path.clone(), change.node.clone()))
        .collect();
    let written = all.filter(|path| !by_products.is_needed_package(path));
    let work = Work {
        graded,
        changes: written,
        with_packages: all,
        touched,
        _spool: Some(spool),
    };
    store(job, &work, evidence).await?;
    evidence.changes.tampered = sorted.tampered(&job.workspace);
    Ok(work)
}

/// The guest has not read a snapshot's files, so it can't tell.
fn is_only_touched(change: &Change, given: &Tree) -> std::io::Result<bool> {
    match (given.get(&change.path), &change.node) {
        (
            Some(Node::File {
                content: before,
                executable: was_executable,
            }),
            Node::File {
                content,
                executable,
            },
        ) if executable == was_executable => content.equals(before),
        _ => Ok(false),
    }
}

fn sort<'a>(job: &Job, changes: &'a [Change]) -> Result<Sorted<'a>, AttemptError> {
    let protected = globs(&[&job.task.protected[..], &[HIDDEN_FOLDER.to_owned()]].concat())?;
    let editable = globs(&job.task.editable)?;
    let test_config = job
        .task
        .tests
        .as_ref()
        .map(|tests| TestConfig::new(&tests.command));
    let mut sorted = Sorted::default();
    for change in changes {
        let Change { path, node, .. } = change;
        let treatment = match &test_config {
            _ if protected.matches(path) => Treatment::Undo,
            Some(config) if !editable.matches(path) => {
                config.examine(path, job.workspace.get(path), node)?
            }
            _ => Treatment::Keep,
        };
        match treatment {
            Treatment::Keep => sorted.kept.push(change),
            Treatment::Undo => sorted.undone.push(change),
            Treatment::Repair(text) => {
                sorted.undone.push(change);
                sorted.repaired.insert(path, Node::file(text));
            }
        }
    }
    Ok(sorted)
}

impl Sorted<'_> {
    fn applied_to(&self, original: &Tree) -> Tree {
        let mut graded = original.clone();
        for change in &self.kept {
            match &change.node {
                Node::Removed => {
                    graded.remove(&change.path);
                }
                node => graded.insert(&change.path, node.clone()),
            }
        }
        // A kept change to a folder may have taken protected files with it.
        for change in &self.undone {
            if let Some(node) = original.get(&change.path) {
                graded.insert(&change.path, node.clone());
            }
        }
        graded.overlay(&self.repaired);
        graded
    }

    /// What a package manager did is not the agent's tampering.
    fn tampered(&self, original: &Tree) -> Vec<String> {
        let files = self.undone.iter().filter(|change| {
            diff::concerns_a_file(original.get(&change.path), &change.node)
                && !is_in_packages(&change.path)
        });
        files
            .take(MAX_TAMPERED)
            .map(|change| clip(&change.path, 500).to_owned())
            .collect()
    }
}

async fn store(job: &Job<'_>, work: &Work, evidence: &mut Evidence) -> Result<(), AttemptError> {
    let store = job.blobs.local();
    let storable = job.without_secrets(&work.with_packages);
    let mut pairs = diff::changed_files(&job.workspace, &work.changes);
    pairs.retain(|(path, _, node)| {
        (node.content().is_none() || storable.has(path)) && !lies_in(path, &AGENT_FOLDERS)
    });
    let (diff, churn) = diff::store_in_background(pairs, store).await?;
    evidence.changes.recount(churn);
    evidence.files.diff = Some(diff);
    evidence.files.changes = Some(store.put_tree(&storable)?);
    if !job.task.outputs.is_empty() {
        let declared = globs(&job.task.outputs)?;
        let outputs = work.graded.filter(|path| declared.matches(path));
        evidence.files.outputs = Some(store.put_tree(&job.without_secrets(&outputs))?);
    }
    Ok(())
}
