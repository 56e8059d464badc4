//! The workspace before the agent and after it.

use std::{collections::BTreeSet, time::Duration};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use skilltrial_bundle::{Globs, Node, Tree};
use skilltrial_domain::{ChangeRecord, Evidence, Fault, FaultKind, HIDDEN_FOLDER, text::clip};
use tempfile::NamedTempFile;

use crate::{
    agent::Placement,
    attempt::Setback,
    diff,
    guest::{Change, Command, GuestError},
    job::Job,
    sandbox::Sandbox,
    test_config::{TestConfig, Treatment},
};

/// Agents expect a repository. Its dates are fixed, so that a task always starts at one commit.
const FIRST_COMMIT: &str = "[ ! -e .git ] && command -v git >/dev/null || exit 0
    export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
    git -c init.defaultBranch=main init -q --template= . &&
    printf '[user]\\nname = agent\\nemail = agent@localhost\\n[gc]\\nauto = 0\\n' >>.git/config &&
    git add -A && exec git -c maintenance.auto=false commit -q --allow-empty -m 'Initial commit'";

/// For a repository that a scaffold or an image made: `git status` must look the same in every arm. The paths
/// that the skill installed are on its input.
const HIDE_SKILL: &str = r#"[ -d .git ] && command -v git >/dev/null || exit 0
    mkdir -p .git/info
    while IFS= read -r path; do
        [ -d "$path" ] || git update-index --skip-worktree -- "$path" 2>/dev/null ||
            printf '/%s\n' "$path" >>.git/info/exclude
    done"#;

const FIRST_COMMIT_LIMIT: Duration = Duration::from_secs(600);

/// Folders that tools fill as a side effect. Under a protected path they are removed, not reported.
const CACHES: [&str; 2] = ["__pycache__", ".pytest_cache"];

/// Other folders whose content is not the agent's writing, and so is not churn.
const NOT_AUTHORED: [&str; 10] = [
    ".venv",
    ".cursor",
    ".gemini",
    ".opencode",
    ".claude",
    ".codex",
    ".agents",
    ".skillarena-run",
    "node_modules",
    ".DS_Store",
];

/// A result row lists this many tampered files at most.
const MAX_TAMPERED: usize = 200;

/// The agent's work, ready for grading.
#[derive(Default)]
pub(crate) struct Work {
    /// The task's workspace with the agent's changes, without the skill, and with protected
    /// files as they were. The sandbox now holds exactly this.
    pub graded: Tree,
    /// All that the agent changed, protected files included.
    pub changes: Tree,
    /// Holds the content of the changed files.
    _spool: Option<NamedTempFile>,
}

/// Gives the sandbox its files and a fresh home, and proves that its shell works.
pub(crate) async fn prepare(
    job: &Job<'_>,
    sandbox: &Sandbox,
    placement: &Placement,
) -> Result<(), Setback> {
    let guest = &sandbox.guest;
    guest.write(&sandbox.temporary(), &Tree::default()).await?;
    guest.conceal(job.secrets());
    guest.replace(&sandbox.home(), &placement.home).await?;
    if job.task.scaffold.is_none() {
        guest.replace(&sandbox.workspace(), &placement.workspace).await?;
    } else if !placement.installed.is_empty() {
        let installed = placement.installed.iter().map(String::as_str);
        guest.write(&sandbox.workspace(), &states_of(&placement.workspace, installed)).await?;
        hide_from_git(job, sandbox, placement).await?;
    }
    if !placement.skills.is_empty() {
        guest.replace(&sandbox.skills(), &placement.skills).await?;
    }
    let commit =
        Command { env: sandbox.agent_env(), ..Command::shell(FIRST_COMMIT, &sandbox.workspace()) };
    let committed = guest.run(commit, FIRST_COMMIT_LIMIT).await?;
    if !committed.succeeded() {
        let reason = format!("the first commit failed: {}", clip(committed.stderr.trim(), 500));
        return Err(GuestError::Refused(reason).into());
    }
    Ok(guest.remember(&sandbox.workspace()).await?)
}

/// Runs [`HIDE_SKILL`].
pub(crate) async fn hide_from_git(
    job: &Job<'_>,
    sandbox: &Sandbox,
    placement: &Placement,
) -> Result<(), GuestError> {
    if placement.installed.is_empty() {
        return Ok(());
    }
    let input = (placement.installed.join("\n") + "\n").into();
    let hide = Command {
        env: job.env(sandbox),
        input,
        ..Command::shell(HIDE_SKILL, &job.workdir(sandbox))
    };
    sandbox.guest.run(hide, FIRST_COMMIT_LIMIT).await.map(drop)
}

/// Takes the agent's changes as evidence, and undoes those that must not reach the graders.
pub(crate) async fn collect(
    job: &Job<'_>,
    sandbox: &Sandbox,
    placement: &Placement,
    evidence: &mut Evidence,
) -> Result<Work, Setback> {
    let store = job.blobs.local();
    let mut spool = store.temporary_file()?;
    let changes = sandbox.guest.changes(&mut spool).await?;
    let protected = globs(&[&job.task.protected[..], &[HIDDEN_FOLDER.to_owned()]].concat())?;
    let editable = globs(&job.task.editable)?;
    let test_config = job.task.tests.as_ref().map(|tests| TestConfig::new(&tests.command));
    let (mut undone, mut kept, mut repaired) = (Vec::new(), Vec::new(), Tree::default());
    for change in &changes {
        let Change { path, node, .. } = change;
        let treatment = match test_config.as_ref().filter(|_| !editable.matches(path)) {
            _ if protected.matches(path) => Treatment::Undo,
            Some(config) => config.examine(path, placement.workspace.get(path), node)?,
            None => Treatment::Keep,
        };
        match treatment {
            Treatment::Keep => kept.push(change),
            Treatment::Undo => undone.push(change),
            Treatment::Repair(text) => {
                undone.push(change);
                repaired.insert(path, Node::file(text));
            }
        }
    }

    let mut graded = graded_tree(&job.workspace, &kept, &undone);
    graded.overlay(&repaired);
    let removed: Vec<_> = undone
        .iter()
        .filter(|change| !graded.has(&change.path))
        .map(|change| &*change.raw_path)
        .collect();
    let installed = placement.installed.iter().map(String::as_str);
    let restored = states_of(&graded, undone.iter().map(|change| &*change.path).chain(installed));
    sandbox.guest.rewrite(&sandbox.workspace(), &removed, &restored).await?;

    let is_file = |change: &&Change| {
        diff::concerns_a_file(placement.workspace.get(&change.path), &change.node)
    };
    let tampered =
        undone.into_iter().filter(is_file).filter(|change| !lies_in(&change.path, &CACHES));
    let tampered =
        tampered.take(MAX_TAMPERED).map(|change| clip(&change.path, 500).to_owned()).collect();
    let all: Tree =
        changes.iter().map(|change| (change.path.clone(), change.node.clone())).collect();
    let storable = job.without_secrets(&all);
    let ignored = ignore_rules(&job.workspace)?;
    let authored = changes.iter().filter(is_file).filter(|change| {
        (all.content(&change.path).is_none() || storable.has(&change.path))
            && !lies_in(&change.path, &CACHES)
            && !lies_in(&change.path, &NOT_AUTHORED)
            && (placement.workspace.has(&change.path) || !is_ignored(&ignored, &change.path))
    });
    let pairs = authored.map(|change| {
        (change.path.clone(), placement.workspace.get(&change.path).cloned(), change.node.clone())
    });
    let (diff, churn) = diff::store_in_background(pairs.collect(), store).await?;
    evidence.changes = ChangeRecord { tampered, ..churn };
    evidence.files.diff = Some(diff);

    evidence.files.changes = Some(store.put_tree(&storable)?);
    if !job.task.outputs.is_empty() {
        let declared = globs(&job.task.outputs)?;
        evidence.files.outputs = Some(
            store.put_tree(&job.without_secrets(&graded.filter(|path| declared.matches(path))))?,
        );
    }
    Ok(Work { graded, changes: all, _spool: Some(spool) })
}

fn graded_tree(original: &Tree, kept: &[&Change], undone: &[&Change]) -> Tree {
    let mut graded = original.clone();
    for change in kept {
        match &change.node {
            Node::Removed => drop(graded.remove(&change.path)),
            node => graded.insert(&change.path, node.clone()),
        }
    }
    // A kept change to a folder may have taken protected files with it.
    for change in undone {
        if let Some(node) = original.get(&change.path) {
            graded.insert(&change.path, node.clone());
        }
    }
    graded
}

/// The changes that give these paths the state that they have in `tree`.
pub(crate) fn states_of<'a>(tree: &Tree, paths: impl Iterator<Item = &'a str>) -> Tree {
    let absent = |path| if tree.has(path) { Node::Folder } else { Node::Removed };
    let in_order: BTreeSet<_> = paths.collect();
    in_order
        .into_iter()
        .map(|path| (path, tree.get(path).cloned().unwrap_or_else(|| absent(path))))
        .collect()
}

/// The task's own `.gitignore` files, each with its folder. The agent's edits to them don't count.
fn ignore_rules(workspace: &Tree) -> std::io::Result<Vec<(&str, Gitignore)>> {
    let mut rules = Vec::new();
    for (path, node) in workspace.iter() {
        let folder = path
            .strip_suffix(".gitignore")
            .filter(|folder| folder.is_empty() || folder.ends_with('/'));
        if let Some((folder, content)) = folder.zip(node.content()) {
            let mut builder = GitignoreBuilder::new(".");
            // As git does, pass over a line that is not a pattern.
            content.text()?.lines().for_each(|line| drop(builder.add_line(None, line)));
            rules.extend(builder.build().ok().map(|built| (folder, built)));
        }
    }
    Ok(rules)
}

fn is_ignored(rules: &[(&str, Gitignore)], path: &str) -> bool {
    let ignores = |(folder, rules): &(&str, Gitignore)| {
        Some(rules.matched_path_or_any_parents(path.strip_prefix(folder)?, false).is_ignore())
    };
    rules.iter().filter_map(ignores).any(|ignored| ignored)
}

fn lies_in(path: &str, folders: &[&str]) -> bool {
    path.split('/').any(|part| folders.contains(&part))
}

pub(crate) fn globs(patterns: &[String]) -> Result<Globs, Fault> {
    Globs::new(patterns).map_err(|error| Fault::new(FaultKind::Worker, error.to_string()))
}
