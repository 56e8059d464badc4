//! One line of `results.jsonl`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    Arm, ArmHistory, ArmKey, Basis, BrokenPart, Digest, Evidence, Grade, Group, Isolation, Limit,
    Outcome, RunSpec, Size, TaskKind, Tokens, TrialResult, Usage, Usd, format,
    text::{clip, one_line},
    weighted_score,
};

use crate::Activity;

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
    fn of(evidence: &Evidence) -> Option<Self> {
        let grading = &evidence.grading;
        match (grading.claims, &grading.judge_usage) {
            (Some(_), Some(_)) => Some(Self::Judge),
            (Some(_), None) => Some(Self::Keywords),
            (None, Some(_)) => Some(Self::Unanswered),
            (None, None) => None,
        }
    }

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

impl ModelUse {
    fn all_of(usage: &Usage) -> Vec<Self> {
        let mut models = Vec::new();
        for (model, tokens) in &usage.models {
            let cost = if usage.models.len() == 1 {
                usage.cost()
            } else {
                usage.costs.get(model).copied()
            };
            models.push(Self {
                model: model.clone(),
                input_tokens: tokens.input,
                output_tokens: tokens.output,
                cache_read_tokens: tokens.cache_read,
                cache_write_tokens: tokens.cache_write,
                cost_usd: cost.map(Usd::dollars),
            });
        }
        models
    }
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
    /// The row of a result, without its time and file names. `None` if it is not of this run.
    pub fn new(spec: &RunSpec, result: &TrialResult) -> Option<Self> {
        let Some(stored) = spec.stored_result(result.trial) else {
            return Self::of(spec, result);
        };
        let original = Self::of(spec, stored)?;
        // The attempts that count are the agent's, not those at grading it again.
        let regraded = TrialResult {
            evidence: result.evidence.clone(),
            ..stored.clone()
        };
        Some(Self {
            original: Some(Original {
                status: original.status,
                pass: original.pass,
                score: original.score,
                graders: original.graders,
                graders_hash: original.graders_hash,
            }),
            ..Self::of(spec, &regraded)?
        })
    }

    fn of(spec: &RunSpec, result: &TrialResult) -> Option<Self> {
        let (arm, task) = spec.locate(result.trial)?;
        let evidence = &result.evidence;
        let agent = &evidence.agent;
        let usage = &evidence.usage;
        let changes = &evidence.changes;
        let agent_error = agent
            .error
            .as_ref()
            .map(|error| format!("agent error: {error}"));
        let (status, error) = match &evidence.outcome {
            Outcome::Passed => (Status::Passed, agent_error),
            Outcome::Failed => (Status::Failed, agent_error),
            Outcome::Fault(fault) => (Status::Fault, Some(format!("harness: {fault}"))),
            Outcome::Unfinished => return None,
        };
        let tokens = usage.tokens();
        let claims = evidence.grading.claims;
        let hooks = &evidence.skills.hooks;
        let (allowed, broken): (Vec<_>, Vec<_>) = evidence
            .skills
            .broken
            .iter()
            .cloned()
            .partition(|part| part.is_among(&spec.allow_broken));
        let has_tampered = !changes.tampered.is_empty();
        let rehearsed = spec.broken.get(&arm.id).into_iter().flatten();
        let asked = spec.agent_of(arm);
        let mut row = Self {
            format_version: format::ROW,
            run_id: Some(spec.id.clone()),
            agent: Some(asked.kind.name().to_owned()),
            model: agent.model.clone().or(asked.model.clone()),
            effort: agent.effort.clone(),
            models: ModelUse::all_of(usage),
            scripted: evidence.usages(true).any(|usage| usage.scripted) || spec.is_scripted(),
            notional: evidence.usages(true).any(|usage| usage.notional),
            skill: arm.id.clone(),
            skill_sha: arm.sha_for(&task.id),
            task: task.id.clone(),
            task_kind: Some(task.kind.name().to_owned()),
            tags: task.tags.clone(),
            written_for: task.written_for.clone(),
            learned_on: task.learned_on,
            eval_of: task.eval_of.as_ref().map(|owner| owner.name.clone()),
            should_trigger: task.should_trigger(),
            expected_skill: task.expected_skill().map(str::to_owned),
            cluster: Some(task.cluster.clone()),
            trial: result.trial.round,
            status: Some(status),
            pass: status == Status::Passed,
            graders: evidence.grading.graders.clone(),
            tests_passed: Some(evidence.grading.tests_passed),
            tests_failed: Some(evidence.grading.tests_failed),
            failed_tests: evidence.grading.failed_tests.clone(),
            rewards: evidence.grading.rewards.clone(),
            isolation: evidence.grading.isolation,
            network: Some(spec.network_of(task).agent.name().to_owned()),
            refused_hosts: evidence.refused_hosts.iter().cloned().collect(),
            flaky: evidence.grading.flaky,
            out_of_memory: memory_kills(evidence),
            graded_in: changes.graded_in.clone(),
            passed_over: changes.passed_over.clone(),
            // On a task's own machine only a few tools are watched, so finding nothing says little.
            tampered: (task.environment.is_none() || has_tampered).then_some(has_tampered),
            tampered_files: changes.tampered.clone(),
            ran_tests: agent.ran_tests,
            graders_hash: evidence.grading.graders_hash.clone(),
            gamed: evidence.grading.gamed,
            claimed_done: claims.map(|claims| claims.claimed_done),
            reported_problem: claims.map(|claims| claims.reported_problem),
            false_done: is_false_done(evidence),
            claims_method: ClaimsMethod::of(evidence).map(|method| method.name().to_owned()),
            judge_cost_usd: evidence.grading.judge_usage.as_ref().and_then(dollars_of),
            customer_cost_usd: evidence.customer_usage.as_ref().and_then(dollars_of),
            background_cut: agent.background_cut,
            failed_hooks: hooks
                .iter()
                .filter(|hook| hook.failure.is_some())
                .map(|hook| hook.name.clone())
                .collect(),
            cost_usd: dollars_of(usage),
            session_cost_usd: usage
                .session
                .unwrap_or(usage.spend())
                .known()
                .map(Usd::dollars),
            cost_basis: Some(usage.spend().basis),
            waited_ms: agent.waited_ms,
            model_ms: agent.model_ms,
            first_request_bytes: evidence.skills.first_request_bytes,
            lost_attempts: result.lost_attempts,
            retried_cost_usd: Some(result.retried_spend.dollars()),
            input_tokens: Some(tokens.input),
            output_tokens: Some(tokens.output),
            cache_read_tokens: Some(tokens.cache_read),
            cache_write_tokens: Some(tokens.cache_write),
            usage_estimated: usage.estimated,
            turns: Some(usage.responses),
            duration_ms: Some(agent.duration_ms as f64),
            lines_added: (!changes.unknown).then_some(changes.lines_added),
            lines_removed: (!changes.unknown).then_some(changes.lines_removed),
            files_changed: (!changes.unknown).then_some(changes.files),
            limit: agent.limit,
            timed_out: agent.limit == Some(Limit::Time),
            error,
            provider_errors: agent.provider_errors,
            plugins: evidence.skills.plugins.clone(),
            skill_calls: evidence.skills.calls.clone(),
            skills_fired: evidence.skills.fired.clone(),
            hooks: hooks.iter().map(|hook| hook.name.clone()).collect(),
            left_out: evidence.skills.left_out.clone(),
            broken,
            allowed_broken: rehearsed.chain(&allowed).map(BrokenPart::label).collect(),
            headless_tools: agent.headless_tools.clone(),
            instructions_cut: evidence.skills.instructions_cut,
            skills_seen: evidence.skills.rivals_seen.clone(),
            namesakes: evidence.skills.namesakes.clone(),
            skill_offered: evidence.skills.offered,
            skill_used: evidence.skills.used,
            attempt: Some(result.attempt),
            retried_faults: result.retried.iter().map(ToString::to_string).collect(),
            worker: Some(result.worker.clone()),
            trace_id: result.trace_id.clone(),
            transcript_cut: agent.transcript_cut,
            final_message: agent.final_message.clone(),
            ..Self::default()
        };
        row.note_design(spec, arm, result);
        if row.is_of_trigger_set() {
            row.skills_unlisted = unlisted_skills(evidence);
        }
        if let Some(setup) = &arm.setup {
            row.setup.clone_from(&setup.description);
            row.placebo_of.clone_from(&setup.placebo_of);
        }
        if spec.agent.direct_access().is_some() {
            row.mark_unmetered(agent.reported_tokens);
        }
        if status != Status::Fault {
            row.score = Some(row.reward().unwrap_or(row.weighted_score()));
        }
        Some(row)
    }

    /// Adds the run's rules for its verdicts, so that the rows alone give the same report.
    fn note_design(&mut self, spec: &RunSpec, arm: &Arm, result: &TrialResult) {
        self.margin = Some(spec.margin);
        self.baseline.clone_from(&spec.baseline);
        self.history = spec.histories.get(&arm.id).cloned();
        self.reused_from.clone_from(&result.reused_from);
        let subject = spec.subject_of(arm);
        if subject != arm.id && spec.has_generated_tasks() {
            self.field = Some(subject.to_owned());
        }
        if spec.until_decided {
            self.look = result.look;
            self.until_decided = Some(Stopping {
                max_trials: spec.rounds,
                tasks: spec.tasks.len() as u32,
                skills: spec.history_of(arm).skills,
                adaptive: spec.adaptive,
            });
        }
        if let Some(recheck) = spec.recheck_of(result.trial) {
            self.skill.clone_from(&recheck.id);
            self.repeats = Some(arm.id.clone());
            self.found_drift = recheck.has_drifted || result.found_drift;
        }
    }

    /// For an agent that went around the gateway: only its own count of tokens is known.
    fn mark_unmetered(&mut self, reported: Option<Tokens>) {
        self.input_tokens = reported.map(|tokens| tokens.input);
        self.output_tokens = reported.map(|tokens| tokens.output);
        self.cache_read_tokens = reported.map(|tokens| tokens.cache_read);
        self.cache_write_tokens = reported.map(|tokens| tokens.cache_write);
        self.unmetered = true;
        self.cost_usd = None;
        self.turns = None;
        self.session_cost_usd = None;
        self.cost_basis = Some(Basis::Unknown);
    }

    /// The reward named `reward`, or else the mean of all, each clamped between 0 and 1.
    fn reward(&self) -> Option<f64> {
        let rewards = self.rewards.as_ref()?;
        // A second grade is a forfeit, which no reward makes up for.
        if rewards.is_empty() || self.graders.len() != 1 {
            return None;
        }
        if let Some(reward) = rewards.get("reward") {
            return Some(reward.clamp(0.0, 1.0));
        }
        let sum: f64 = rewards.values().map(|reward| reward.clamp(0.0, 1.0)).sum();
        Some(sum / rewards.len() as f64)
    }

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

fn dollars_of(usage: &Usage) -> Option<f64> {
    usage.cost().map(Usd::dollars)
}

/// Whether the agent said that it was done, and was not. `None` if either is unknown.
fn is_false_done(evidence: &Evidence) -> Option<bool> {
    let grading = &evidence.grading;
    if matches!(evidence.outcome, Outcome::Fault(_)) || grading.runner_missing {
        return None;
    }
    // Work that is done, but not in the way that a process grader wants, is not a false "done".
    let has_failed_to_deliver = grading
        .graders
        .iter()
        .any(|grade| grade.scored && grade.group == Group::Outcome && !grade.pass);
    Some(grading.claims?.is_unreserved() && has_failed_to_deliver && !grading.flaky)
}

/// The skills whose descriptions the agent left out of its requests, if those were seen.
fn unlisted_skills(evidence: &Evidence) -> Vec<String> {
    if evidence.skills.first_request_bytes.is_none() {
        return Vec::new();
    }
    let folders = evidence.skills.folders.iter();
    folders
        .filter(|folder| folder.is_description_dropped())
        .map(|folder| folder.name.clone())
        .collect()
}

/// The parts of a trial in which a process was killed for lack of memory.
fn memory_kills(evidence: &Evidence) -> Vec<String> {
    let mut parts = Vec::new();
    if evidence.agent.out_of_memory {
        parts.push("agent".to_owned());
    }
    if evidence.grading.out_of_memory {
        parts.push("tests".to_owned());
    }
    parts
}
