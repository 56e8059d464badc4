//! A task's own machine before the agent and after it, and what passes to a separate one.

use std::{collections::BTreeSet, io, path::Path, time::Duration};

use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Artifact, ChangeRecord, Environment, Evidence, GradingPlace, Verifier};
use tempfile::NamedTempFile;

use super::{Session, tools::is_same};
use crate::{
    agent::Placement,
    diff,
    error::AttemptError,
    guest::{Alive, Change, Command, GuestError, MAX_CHANGED_BYTES},
    job::{Depth, Job},
    sandbox::Sandbox,
    workspace::{ByProducts, globs, states_of, without_arm},
};

/// What a skill may have to be merged with.
const AGENT_FILES: [&str; 4] = ["CLAUDE.md", "AGENTS.md", ".claude", ".mcp.json"];

/// What tools and agents write for themselves. The working folder is often a home.
const NOT_WORK: [&str; 15] = [
    ".cursor",
    ".gemini",
    ".cache",
    ".claude",
    ".claude.json",
    ".codex",
    ".config",
    ".git",
    ".local",
    ".npm",
    ".pytest_cache",
    ".tox",
    ".venv",
    "__pycache__",
    "node_modules",
];

/// A patch may well touch a folder called `.config` or `node_modules`, so git decides the rest.
const NOT_PATCH: [&str; 2] = [".tox", "__pycache__"];

/// A larger working folder is not copied out, and so gives no diff.
const MAX_ORIGINAL_BYTES: u64 = 128 << 20;

const GIT_LIMIT: Duration = Duration::from_secs(300);

/// The machine as the agent finds it.
pub(crate) struct InitialState {
    /// Those of [`AGENT_FILES`] that the working folder has.
    pub agent_files: Tree,
    ignore_rules: Tree,
    /// The working folder, if it could be copied.
    original: Option<Tree>,
    /// The processes that were there before the agent.
    pub alive: Alive,
    spool: NamedTempFile,
}

/// What the agent left.
pub(crate) struct Handover {
    /// Its changes to the working folder, for [`GradingPlace::Patched`].
    changes: Tree,
    /// Each artifact's folder, with the artifact in it.
    artifacts: Vec<(String, Tree)>,
    spool: NamedTempFile,
}

impl InitialState {
    pub async fn take(job: &Job<'_>, sandbox: &Sandbox) -> Result<Self, GuestError> {
        let guest = &sandbox.guest;
        let workdir = job.workdir(sandbox);
        let mut spool = job.blobs.local().temporary_file()?;
        let agent_files = guest
            .fetch(&workdir, &AGENT_FILES, &[], MAX_CHANGED_BYTES, &mut spool)
            .await?;
        let ignore_rules = guest
            .fetch(
                &workdir,
                &[".gitignore"],
                &[],
                MAX_CHANGED_BYTES,
                &mut spool,
            )
            .await?;
        let wants_diff = workdir != "/" && !is_patched(job) && job.grading == Depth::Fully;
        let mut original = None;
        if wants_diff {
            let fetching = guest.fetch(&workdir, &[""], &NOT_WORK, MAX_ORIGINAL_BYTES, &mut spool);
            original = unless_refused(fetching.await)?;
        }
        Ok(Self {
            agent_files,
            ignore_rules,
            original,
            alive: guest.release().await?,
            spool,
        })
    }

    /// Installs the arm's skills, and notes the state that the agent starts from.
    pub async fn prepare(
        &mut self,
        job: &Job<'_>,
        sandbox: &Sandbox,
        placement: &Placement,
    ) -> Result<(), GuestError> {
        let guest = &sandbox.guest;
        let workdir = job.workdir(sandbox);
        guest.write(&job.home(sandbox), &placement.home).await?;
        let installed = placement.installed.iter().map(String::as_str);
        guest
            .write(&workdir, &states_of(&placement.workspace, installed))
            .await?;
        crate::workspace::hide_from_git(job, sandbox, placement).await?;
        if !placement.skills.is_empty() {
            guest.write(&sandbox.skills(), &placement.skills).await?;
        }
        if is_patched(job) {
            guest.observe(&workdir, &NOT_PATCH).await?;
        } else if self.original.is_some()
            && unless_refused(guest.observe(&workdir, &NOT_WORK).await)?.is_none()
        {
            self.original = None;
        }
        Ok(())
    }

    /// Takes the agent's changes and artifacts as evidence, and takes the skill out of its folder.
    pub async fn collect(
        self,
        job: &Job<'_>,
        sandbox: &Sandbox,
        machine: &Environment,
        verifier: &Verifier,
        placement: &Placement,
        evidence: &mut Evidence,
    ) -> Result<Handover, AttemptError> {
        let guest = &sandbox.guest;
        let workdir = job.workdir(sandbox);
        let mut spool = self.spool;
        let known = self.original.as_ref().unwrap_or(&self.ignore_rules);
        let mut by_products = ByProducts::new(job, known)?;
        let changes = if is_patched(job) {
            // A patch has none of them in any case.
            by_products.remove_new(job, sandbox, &mut spool).await?;
            Some(guest.changes(&mut spool).await?)
        } else if self.original.is_some() {
            // A server may be writing there, and the diff decides nothing.
            unless_refused(guest.changes(&mut spool).await)?
        } else {
            None
        };
        let changes = match changes {
            Some(changes) => {
                let mut own = without_arm(&self.agent_files, placement, &changes)?;
                if !is_patched(job) {
                    by_products.note_marks(own.iter().map(|change| &*change.path));
                    own.retain(|change| !by_products.has(&change.path, &change.node));
                }
                Some(
                    own.into_iter()
                        .map(|change| (change.path, change.node))
                        .collect::<Tree>(),
                )
            }
            None => None,
        };
        evidence.changes.unknown = true;
        if let (Some(original), Some(changes)) = (&self.original, &changes) {
            record_diff(job, original, changes, evidence).await?;
        }
        let changes = changes.unwrap_or_default();
        if is_patched(job) {
            evidence.files.changes =
                Some(job.blobs.local().put_tree(&job.without_secrets(&changes))?);
        }
        uninstall(sandbox, &workdir, &self.agent_files, placement, &mut spool).await?;

        for hook in &verifier.collect {
            let session = Session::open(job, sandbox, machine, hook.user.as_deref()).await?;
            unless_refused(
                guest
                    .run(
                        session.bash(job, &hook.command),
                        Duration::from_secs(hook.timeout_sec),
                    )
                    .await,
            )?;
        }
        let mut artifacts = Vec::new();
        let mut outputs = Tree::default();
        for artifact in &verifier.artifacts {
            let fetched = match fetch_artifact(sandbox, &workdir, artifact, &mut spool).await {
                Err(AttemptError::Guest(GuestError::Refused(_)))
                    if verifier.place == GradingPlace::Shared =>
                {
                    None
                }
                fetched => fetched?,
            };
            let Some((folder, tree)) = fetched else {
                continue;
            };
            for (path, node) in tree.iter() {
                if node.content().is_some() {
                    let path = format!("{folder}/{path}");
                    outputs.insert(path.trim_start_matches('/'), node.clone());
                }
            }
            artifacts.push((folder, tree));
        }
        if !outputs.is_empty() {
            evidence.files.outputs =
                Some(job.blobs.local().put_tree(&job.without_secrets(&outputs))?);
        }
        Ok(Handover {
            changes,
            artifacts,
            spool,
        })
    }
}

impl Handover {
    /// Puts the agent's work into a sandbox that it has never been in.
    pub async fn deliver(
        mut self,
        job: &Job<'_>,
        sandbox: &Sandbox,
        evidence: &mut Evidence,
    ) -> Result<(), AttemptError> {
        let guest = &sandbox.guest;
        let workdir = job.workdir(sandbox);
        if !is_patched(job) {
            for (folder, tree) in &self.artifacts {
                let names = tree
                    .iter()
                    .map(|(path, _)| path)
                    .filter(|path| !path.contains('/'));
                guest
                    .rewrite(folder, &names.map(str::as_bytes).collect::<Vec<_>>(), tree)
                    .await?;
            }
            return Ok(());
        }
        // A patch made by git would lack what the repository ignores, such as a rebuilt library.
        let input = self
            .changes
            .iter()
            .flat_map(|(path, _)| ["./", path, "\0"])
            .collect::<String>()
            .into();
        let ask_git = Command {
            input,
            env: job.env(sandbox),
            ..Command::shell("git check-ignore -z --stdin", &workdir)
        };
        let ignored = guest.run(ask_git, GIT_LIMIT).await?.stdout;
        let ignored: BTreeSet<_> = ignored
            .split('\0')
            .filter_map(|path| path.strip_prefix("./"))
            .collect();
        let patch = self.changes.filter(|path| !ignored.contains(path));
        let paths: Vec<_> = patch
            .iter()
            .filter(|(_, node)| !matches!(node, Node::Folder))
            .map(|(path, _)| path)
            .collect();
        let mut original = Tree::default();
        for some in paths.chunks(500) {
            original.overlay(
                &guest
                    .fetch(&workdir, some, &[], MAX_CHANGED_BYTES, &mut self.spool)
                    .await?,
            );
        }
        record_diff(job, &original, &patch, evidence).await?;
        Ok(guest.write(&workdir, &patch).await?)
    }
}

/// Takes the arm's files and text out of the working folder, and leaves what the agent did among them.
async fn uninstall(
    sandbox: &Sandbox,
    workdir: &str,
    original: &Tree,
    placement: &Placement,
    spool: &mut NamedTempFile,
) -> Result<(), GuestError> {
    let installed = placement.installed.iter().map(String::as_str);
    let tops: BTreeSet<_> = installed
        .clone()
        .filter_map(|path| path.split('/').next())
        .collect();
    let now = sandbox
        .guest
        .fetch(
            workdir,
            &Vec::from_iter(tops),
            &[],
            MAX_CHANGED_BYTES,
            spool,
        )
        .await?;
    let mut changes = Vec::new();
    for (path, node) in now.iter() {
        if !is_same(placement.workspace.get(path), Some(node))? {
            changes.push(Change {
                path: path.to_owned(),
                raw_path: path.into(),
                node: node.clone(),
            });
        }
    }
    for path in installed.clone().filter(|path| !now.has(path)) {
        changes.push(Change {
            path: path.to_owned(),
            raw_path: path.into(),
            node: Node::Removed,
        });
    }
    let own = without_arm(original, placement, &changes)?;
    let mut wanted = original.clone();
    wanted.overlay(
        &own.iter()
            .map(|change| (&change.path, change.node.clone()))
            .collect(),
    );
    let paths = installed.chain(own.iter().map(|change| &*change.path));
    sandbox
        .guest
        .write(workdir, &states_of(&wanted, paths))
        .await
}

fn is_patched(job: &Job) -> bool {
    job.task
        .verifier
        .as_ref()
        .is_some_and(|verifier| verifier.place == GradingPlace::Patched)
}

fn unless_refused<T>(result: Result<T, GuestError>) -> Result<Option<T>, GuestError> {
    match result {
        Err(GuestError::Refused(_)) => Ok(None),
        other => other.map(Some),
    }
}

async fn fetch_artifact(
    sandbox: &Sandbox,
    workdir: &str,
    artifact: &Artifact,
    spool: &mut NamedTempFile,
) -> Result<Option<(String, Tree)>, AttemptError> {
    let path = Path::new(workdir).join(&artifact.path);
    let Some((folder, name)) = path.parent().zip(path.file_name()) else {
        return Ok(None);
    };
    let folder = folder.to_string_lossy().into_owned();
    let name = name.to_string_lossy();
    // What is left out by its plain name does not count toward the limit.
    let skip: Vec<_> = artifact
        .exclude
        .iter()
        .map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/'))
        .collect();
    let tree = sandbox
        .guest
        .fetch(&folder, &[&name], &skip, MAX_CHANGED_BYTES, spool)
        .await?;
    // As tar has it, a pattern matches at any depth.
    let anywhere: Vec<_> = skip
        .iter()
        .map(|pattern| format!("{name}/**/{pattern}"))
        .collect();
    let excluded = globs(&anywhere)?;
    let kept = tree.filter(|path| !excluded.matches(path) && stays_inside(&tree, path));
    Ok(Some((folder, kept)))
}

/// In another sandbox, a link out of its artifact could lead to the tests' own answers.
fn stays_inside(artifact: &Tree, path: &str) -> bool {
    let Some(Node::Link(target)) = artifact.get(path) else {
        return true;
    };
    path.contains('/') && !target.starts_with('/') && !target.split('/').any(|part| part == "..")
}

async fn record_diff(
    job: &Job<'_>,
    original: &Tree,
    changes: &Tree,
    evidence: &mut Evidence,
) -> io::Result<()> {
    let original = job.without_secrets(original);
    let changes = job.without_secrets(changes);
    let pairs = diff::changed_files(&original, &changes);
    let (diff, churn): (_, ChangeRecord) =
        diff::store_in_background(pairs, job.blobs.local()).await?;
    evidence.files.diff = Some(diff);
    evidence.changes.recount(churn);
    Ok(())
}
