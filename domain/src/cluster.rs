//! How a cluster stands.

use serde::{Deserialize, Serialize};

use crate::{Digest, Offer, Progress};

/// Why a run's trials are not being started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waiting {
    /// How many workers are connected, none of which can serve the run.
    pub workers: usize,
    /// What they lack.
    pub reason: String,
}

/// A coordinator's runs and workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterStatus {
    /// The version of this document.
    pub format_version: u32,
    /// The runs that are going on, and then the latest that have ended.
    pub runs: Vec<RunStatus>,
    /// The workers that are connected.
    pub workers: Vec<WorkerStatus>,
}

/// One run of a coordinator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunStatus {
    /// Its name.
    pub id: String,
    /// The digest of its [`RunSpec`](crate::RunSpec).
    pub spec: Option<Digest>,
    /// Set when its coordinator was not asked, so that `progress` is as it was last fetched.
    pub stale: bool,
    /// Where it stands.
    pub progress: Progress,
}

/// One worker of a coordinator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkerStatus {
    /// Its name.
    pub name: String,
    /// How many leases it holds.
    pub running: u32,
    /// Its last fault, while it faults where others do not.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub quarantine: Option<String>,
    /// What it advertises.
    #[serde(flatten)]
    pub offer: Offer,
}

/// What a clean-up removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Removed {
    /// Sandboxes that no worker owns.
    pub sandboxes: u64,
    /// Docker volumes that held a guest or an agent.
    pub volumes: u64,
    /// Runs on a coordinator.
    pub runs: u64,
    /// Cached and temporary files.
    pub files: u64,
    /// The size of those files.
    pub bytes: u64,
}

impl std::ops::AddAssign for Removed {
    fn add_assign(&mut self, other: Self) {
        self.sandboxes += other.sandboxes;
        self.volumes += other.volumes;
        self.runs += other.runs;
        self.files += other.files;
        self.bytes += other.bytes;
    }
}
