//! What a user asks of a run that is to go on.

use std::{collections::BTreeSet, path::PathBuf};

use skilltrial_domain::Usd;
use skilltrial_report::Gates;
use skilltrial_worker::sandbox::KubernetesSettings;

use crate::{backends::SandboxKind, request::remote::Remote};

/// How to go on with a run. Whatever is unset is as the run had it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResumeOptions {
    /// A new cap on all that the run spends, with what it has spent already.
    pub max_spend: Option<Usd>,
    /// More trials of each arm on each task than it has.
    pub trials: Option<u32>,
    /// Whether it goes on with no cap.
    pub uncapped: bool,
    /// Start nothing, and only bring the folder up to date.
    pub collect_only: bool,
    /// Go on with the skills and tasks as the folder holds them, though their sources have changed.
    pub as_stored: bool,
    /// The coordinator of a run on a cluster.
    pub coordinator: Option<Remote>,
    /// Whether to return as soon as that has taken the run up.
    pub detach: bool,
    /// The folder for a run that is fetched from it by name. Unset: `results/<run id>`.
    pub out: Option<PathBuf>,
    /// Trials at once.
    pub concurrency: Option<usize>,
    /// The run's sandbox, to confirm it.
    pub sandbox: Option<SandboxKind>,
    /// For the Kubernetes sandbox.
    pub kubernetes: KubernetesSettings,
    /// The agent's executable or package folder.
    pub agent_bin: Option<PathBuf>,
    /// The same for the other agents that its arms have.
    pub other_agent_bins: Vec<PathBuf>,
    /// What the run must pass.
    pub gates: Gates,
    /// The provider's address, to confirm it.
    pub base_url: Option<String>,
    /// The judge's address, to confirm it.
    pub judge_base_url: Option<String>,
    /// The variables that the run allowed its tasks, to confirm them.
    pub allowed_variables: BTreeSet<String>,
}
