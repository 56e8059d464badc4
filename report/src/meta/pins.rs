//! The skills, tasks and limits in `meta.json`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    Arm, Digest, HostRule, Limits, NetworkCap, SkillKind, Task, TaskKind, Usd,
};

/// One skill of one arm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PinnedSkill {
    /// Its arm's name, or its own where the arm has several.
    pub id: String,
    /// The repository that it was fetched from.
    pub repo: Option<String>,
    /// The branch, tag or commit that was asked for.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Its commit, `local` or `builtin`.
    pub sha: String,
    /// Its kind.
    pub install: SkillKind,
    /// The version that it gives itself.
    pub version: Option<String>,
    /// The hash of its files.
    pub hash: Option<Digest>,
    /// Its folder in the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Its arm, where that has another name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<String>,
}

impl PinnedSkill {
    pub(super) fn all_of(arm: &Arm) -> impl Iterator<Item = Self> {
        let is_alone = arm.skills.len() == 1;
        arm.all_skills().map(move |skill| {
            let origin = skill.origin.as_ref();
            Self {
                id: if is_alone { &arm.id } else { &skill.id }.clone(),
                repo: origin.map(|origin| origin.repo.clone()),
                reference: origin.map(|origin| origin.reference.clone()),
                sha: skill.sha().to_owned(),
                install: skill.kind,
                version: skill.version.clone(),
                hash: skill.bundle.clone(),
                path: origin.and_then(|origin| origin.path.clone()),
                arm: (!is_alone).then(|| arm.id.clone()),
            }
        })
    }

    pub(crate) fn arm(&self) -> &str {
        self.arm.as_ref().unwrap_or(&self.id)
    }
}

/// One task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct PinnedTask {
    /// Its name.
    pub id: String,
    /// Its kind.
    pub kind: TaskKind,
    /// The hash of the task as it ran, with its image's id.
    pub hash: Option<Digest>,
    /// The hash of what its files say, which is the same on every machine.
    pub content_hash: Option<Digest>,
    /// Its image.
    pub image: Option<String>,
}

impl PinnedTask {
    pub(super) fn of(task: &Task) -> Self {
        Self {
            id: task.id.clone(),
            kind: task.kind,
            hash: Some(Digest::of_json(task)),
            content_hash: Some(Digest::of_json(&Task {
                without: task.without.clone(),
                ..task.as_read()
            })),
            image: task.image.clone(),
        }
    }

    pub(crate) fn content(&self) -> Option<&Digest> {
        self.content_hash.as_ref().or(self.hash.as_ref())
    }
}

/// What a trial could use, under the names of the flags, and the run's cap.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PinnedLimits {
    timeout_sec: u64,
    max_budget_usd: Option<f64>,
    pub(super) max_run_usd: Option<f64>,
    background_wait_sec: u64,
    max_turns: Option<u32>,
    memory_mb: u32,
    cpus: f64,
    max_processes: u32,
    network: NetworkCap,
    allowed_hosts: Vec<HostRule>,
    allowed_variables: BTreeSet<String>,
}

impl Default for PinnedLimits {
    fn default() -> Self {
        Self::of(&Limits::default(), None)
    }
}

impl PinnedLimits {
    pub(super) fn of(limits: &Limits, cap: Option<Usd>) -> Self {
        Self {
            timeout_sec: limits.timeout_sec,
            max_budget_usd: limits.budget.map(Usd::dollars),
            max_run_usd: cap.map(Usd::dollars),
            background_wait_sec: limits.background_wait_sec,
            max_turns: limits.turns,
            memory_mb: limits.memory_mb,
            cpus: limits.cpus,
            max_processes: limits.processes,
            network: limits.network,
            allowed_hosts: limits.allowed_hosts.clone(),
            allowed_variables: limits.allowed_variables.clone(),
        }
    }

    pub(super) fn of_trial(&self) -> Limits {
        Limits {
            timeout_sec: self.timeout_sec,
            background_wait_sec: self.background_wait_sec,
            budget: self.max_budget_usd.map(Usd::from_dollars),
            turns: self.max_turns,
            memory_mb: self.memory_mb,
            cpus: self.cpus,
            processes: self.max_processes,
            network: self.network,
            allowed_hosts: self.allowed_hosts.clone(),
            allowed_variables: self.allowed_variables.clone(),
        }
    }
}
