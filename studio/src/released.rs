//! Recognises the work that version 1 of the stored formats holds, so that it is not paid for again.

use std::path::{Path, PathBuf};

use skilltrial_bundle::entries_of;
use skilltrial_client::{RunOptions, StoredRun};
use skilltrial_domain::{
    AgentKind, Change, Digest, Field, Limits, NetworkCap, Problem, RunSpec, Task,
};

use crate::stored_batches::run_folders;

/// Version 1 of `study.json` has one hash of the inputs and a part of the set-up.
pub(crate) struct ReleasedKeys {
    /// Those that it could have for these options.
    pub keys: Vec<Digest>,
    sandbox: Option<&'static str>,
    network: NetworkCap,
}

impl ReleasedKeys {
    /// `key_under` gives the hash for some limits. The default network was then `task`.
    pub fn new(options: &RunOptions, key_under: impl Fn(&Limits) -> Digest) -> Self {
        let limits = &options.limits;
        let mut keys = vec![key_under(limits)];
        if limits.network == NetworkCap::Proxy {
            keys.push(key_under(&Limits {
                network: NetworkCap::Task,
                ..limits.clone()
            }));
        }
        let sandbox = match &options.cluster {
            Some(cluster) => cluster.sandbox,
            None => Some(options.sandbox),
        };
        Self {
            keys,
            sandbox: sandbox.map(|kind| kind.name()),
            network: limits.network,
        }
    }

    /// Holds the study's runs to what its key leaves open.
    pub fn check_runs(&self, study: &Path) -> Result<(), Problem> {
        for run in run_folders(study) {
            if let Some(change) = self.change_in(&run) {
                return Err(change.refusal("study").within(study));
            }
        }
        Ok(())
    }

    fn change_in(&self, folder: &Path) -> Option<Change> {
        let (run, spec) = open(folder)?;
        let before = run.meta()?.setup();
        let mut now = before.clone();
        if let Some(sandbox) = self.sandbox {
            now.sandbox = sandbox.to_owned();
        }
        if spec.tasks.iter().any(|task| !task.network.is_closed()) {
            now.limits.network = self.network;
        }
        let mut changes = before.diff(&now).into_iter();
        // A run that no worker ever took has no sandbox.
        changes.find(|change| change.field != Field::Sandbox || change.before.is_some())
    }
}

/// The batch in which the judge graded these tasks, behind a shell command that did nothing.
pub(crate) fn grading_batch(runs: &Path, judging: &RunSpec, tasks: &[Task]) -> Option<PathBuf> {
    let wanted: Vec<_> = tasks.iter().map(Task::as_read).collect();
    for batch in entries_of(runs) {
        let Some((_, spec)) = open(&batch.join("1")) else {
            continue;
        };
        let graded: Vec<_> = spec.tasks.iter().map(Task::as_read).collect();
        if spec.agent.kind == AgentKind::Command(":".to_owned())
            && spec.judge == judging.judge
            && graded == wanted
        {
            return Some(batch);
        }
    }
    None
}

fn open(folder: &Path) -> Option<(StoredRun, RunSpec)> {
    let run = StoredRun::open(folder).ok()?;
    let (spec, _) = run.stored_spec().ok()?;
    Some((run, spec))
}
