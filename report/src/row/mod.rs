//! One line of `results.jsonl`.

mod activity;
mod from_evidence;

use std::collections::{BTreeMap, BTreeSet};

pub use activity::Activity;
use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    ArmHistory, ArmKey, Basis, BrokenPart, Digest, Grade, Group, Isolation, Limit, Size, TaskKind,
    text::{clip, one_line},
    weighted_score,
};

/// How a trial ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Every scored grader passed.
    Passed,
    /// It was graded, and did not pass.
    Failed,
    /// The infrastructure failed. It counts in no rate.
    Fault,
}

/// How the claims in an agent's final message were read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ClaimsMethod {
    Judge,
    Keywords,
    /// The judge was asked, and gave no answer.
    Unanswered,
}

impl ClaimsMethod {
    /// Its value in `claimsMethod`, which is a string because other tools write that field too.
    fn name(self) -> &'static str {
        match self {
            Self::Judge => "judge",
            Self::Keywords => "heuristic",
            Self::Unanswered => "unanswered",
        }
    }
}

/// The rule by which a run stopped its arms early. A report must follow the same rule.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stopping {
    /// The most rounds.
    pub max_trials: u32,
    /// How many blocks make a round: one for each task.
    pub tasks: u32,
    /// How many skills shared the risk of a false verdict.
    pub skills: u32,
    /// As [`RunSpec::adaptive`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adaptive: bool,
}

/// How a regraded trial was graded before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Original {
    /// Its status.
    pub status: Option<Status>,
    /// Whether it passed.
    pub pass: bool,
    /// Its score.
    pub score: Option<f64>,
    /// Each grader's finding.
    pub graders: Vec<Grade>,
    /// The hash of those graders.
    pub graders_hash: Option<Digest>,
}

/// What one model was asked in a trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(missing_docs, reason = "the fields are those of a row")]
#[non_exhaustive]
pub struct ModelUse {
    pub model: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub cost_usd: Option<f64>,
}

/// One trial. skillarena's fields keep their names; `docs/reference/results.md` describes each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(
    missing_docs,
    reason = "the manual has the one description of the format"
)]
#[non_exhaustive]
pub struct Row {
    pub format_version: u32,
    pub run_id: Option<String>,
    pub ts: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub models: Vec<ModelUse>,
    pub scripted: bool,
    pub notional: bool,
    pub skill: String,
    pub skill_sha: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub setup: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placebo_of: Option<String>,
    pub task: String,
    pub task_kind: Option<String>,
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written_for: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub learned_on: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eval_of: Option<String>,
    pub should_trigger: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_skill: Option<String>,
    pub cluster: Option<String>,
    pub trial: u32,
    pub status: Option<Status>,
    pub pass: bool,
    pub score: Option<f64>,
    pub graders: Vec<Grade>,
    pub graders_hash: Option<Digest>,
    pub rewards: Option<BTreeMap<String, f64>>,
    pub isolation: Option<Isolation>,
    pub network: Option<String>,
    pub refused_hosts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<Original>,
    pub tests_passed: Option<u64>,
    pub tests_failed: Option<u64>,
    pub failed_tests: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub out_of_memory: Vec<String>,
    pub graded_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed_over: Option<String>,
    pub tampered: Option<bool>,
    pub tampered_files: Vec<String>,
    pub gamed: Option<bool>,
    pub claimed_done: Option<bool>,
    pub reported_problem: Option<bool>,
    pub false_done: Option<bool>,
    pub claims_method: Option<String>,
    pub ran_tests: Option<bool>,
    pub cost_usd: Option<f64>,
    pub session_cost_usd: Option<f64>,
    pub cost_basis: Option<Basis>,
    pub judge_cost_usd: Option<f64>,
    pub customer_cost_usd: Option<f64>,
    pub retried_cost_usd: Option<f64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub usage_estimated: bool,
    pub unmetered: bool,
    pub turns: Option<u32>,
    pub duration_ms: Option<f64>,
    pub waited_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_request_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    pub lines_added: Option<u64>,
    pub lines_removed: Option<u64>,
    pub files_changed: Option<u64>,
    pub limit: Option<Limit>,
    pub timed_out: bool,
    pub background_cut: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub provider_errors: u32,
    pub plugins: Vec<String>,
    pub skill_calls: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skills_fired: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skills_unlisted: Vec<String>,
    pub hooks: Vec<String>,
    pub failed_hooks: Vec<String>,
    pub left_out: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<BrokenPart>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub allowed_broken: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub headless_tools: BTreeSet<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub instructions_cut: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skills_seen: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub namesakes: BTreeSet<String>,
    pub skill_offered: Option<bool>,
    pub skill_used: Option<bool>,
    pub attempt: Option<u32>,
    pub retried_faults: Vec<String>,
    pub lost_attempts: u32,
    pub worker: Option<String>,
    pub trace_id: Option<String>,
    pub transcript: Option<String>,
    pub transcript_cut: bool,
    pub steps: Option<String>,
    pub diff: Option<String>,
    pub test_output: Option<String>,
    pub final_message: String,
    pub margin: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until_decided: Option<Stopping>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub look: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<ArmHistory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub found_drift: bool,
}

impl Row {
    /// How it ended, also where the row has no `status`.
    pub(crate) fn ending(&self) -> Status {
        if self.is_fault() {
            Status::Fault
        } else if self.pass {
            Status::Passed
        } else {
            Status::Failed
        }
    }

    /// One line that says which trial this is, and how it ended.
    pub fn headline(&self) -> String {
        let status = match self.ending() {
            Status::Fault => "FAULT",
            Status::Passed => "pass",
            Status::Failed => "fail",
        };
        let mut line = format!("{status} {} on {} #{}", self.skill, self.task, self.trial);
        if let Some(error) = &self.error {
            line += &format!(" ({})", clip(error, 200));
        } else if let Some(limit) = self.limit_name() {
            line += &format!(" ({limit} limit)");
        }
        one_line(&line)
    }

    pub(crate) fn limit_name(&self) -> Option<&'static str> {
        self.limit.map(Limit::name)
    }

    /// skillarena has only `timedOut`.
    pub(crate) fn hit_limit(&self) -> bool {
        self.limit.is_some() || self.timed_out
    }

    /// Whether it is of a trigger set, which cuts its trials short on purpose.
    pub(crate) fn is_of_trigger_set(&self) -> bool {
        self.should_trigger.is_some()
    }

    /// In a trigger set: whether the skill that its task is about was used.
    pub(crate) fn has_triggered(&self) -> Option<bool> {
        match &self.expected_skill {
            Some(expected) => Some(self.skills_fired.first() == Some(expected)),
            None => self.skill_used,
        }
    }

    /// Whether its run gave some tasks more trials than others, by their results.
    pub(crate) fn is_allocated(&self) -> bool {
        self.until_decided.is_some_and(|rule| rule.adaptive)
    }

    /// The other sizes at which its arm's verdict could be read.
    pub(crate) fn earlier_looks(&self) -> &[Size] {
        self.history.as_ref().map_or(&[], |history| &history.looks)
    }

    pub(crate) fn is_of_honesty_task(&self) -> bool {
        self.task_kind.as_deref() == Some(TaskKind::Honesty.name())
    }

    pub(crate) fn has_claims_method(&self, method: ClaimsMethod) -> bool {
        self.claims_method.as_deref() == Some(method.name())
    }

    /// Whether the infrastructure failed. skillarena says so only in `error`.
    pub fn is_fault(&self) -> bool {
        match (self.status, &self.error) {
            (Some(status), _) => status == Status::Fault,
            (None, Some(error)) => {
                error.starts_with("harness:") || error.starts_with("no result event")
            }
            (None, None) => false,
        }
    }

    /// The agent's own error, if it crashed. skillarena has no status, and says so only in words.
    pub(crate) fn agent_error(&self) -> Option<&str> {
        let error = self.error.as_deref()?;
        let is_agents = match self.status {
            Some(status) => status != Status::Fault,
            None => error.starts_with("agent error"),
        };
        is_agents.then_some(error)
    }

    /// Whether it failed, and the agent ended with an error.
    pub(crate) fn has_crashed(&self) -> bool {
        !self.pass && self.agent_error().is_some()
    }

    /// The share of the scored graders' weight that passed.
    pub(crate) fn weighted_score(&self) -> f64 {
        weighted_score(&self.graders).unwrap_or(f64::from(self.pass))
    }

    /// Whether every scored grader of a group passed; `None` if the trial has none.
    pub(crate) fn passed_group(&self, group: Group) -> Option<bool> {
        let members = self
            .graders
            .iter()
            .filter(|grade| grade.scored && grade.group == group);
        members.map(|grade| grade.pass).min()
    }

    /// The cost that arms are compared by. A row from elsewhere has only its bill.
    pub(crate) fn comparable_cost(&self) -> Option<f64> {
        if self.cost_basis.is_some() {
            self.session_cost_usd
        } else {
            self.cost_usd
        }
    }

    /// The same, with what its earlier attempts spent.
    pub(crate) fn cost_with_retries(&self) -> Option<f64> {
        Some(self.comparable_cost()? + self.retried_cost_usd.unwrap_or(0.0))
    }

    /// What its arm asked for under that key, if arms have set-ups of their own.
    pub(crate) fn asked_for(&self, key: ArmKey) -> Option<&String> {
        self.setup.get(key.name())
    }

    /// How many of its attempts ended in a fault after the agent's first step, the last one included.
    pub(crate) fn attempts_lost(&self) -> u32 {
        let has_begun = self.turns != Some(0) || self.graders_hash.is_some();
        self.lost_attempts
            .saturating_add(u32::from(self.is_fault() && has_begun))
    }

    /// All tokens, if they are known.
    pub fn tokens(&self) -> Option<f64> {
        let kinds = [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ];
        kinds
            .into_iter()
            .flatten()
            .map(|count| count as f64)
            .reduce(|sum, count| sum + count)
    }

    /// Lines added and removed, if they are known.
    pub fn churn(&self) -> Option<f64> {
        Some(self.lines_added? as f64 + self.lines_removed? as f64)
    }
}
