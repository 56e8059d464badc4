//! What a trial leaves.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Answer, BrokenPart, Claims, Digest, Isolation, ProbeOutput, Tokens, TrialId, Usage, Usd,
};

/// Everything that one attempt left. Every reported figure is a function of this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Evidence {
    /// The version of this document.
    pub format_version: u32,
    /// How the attempt ended.
    pub outcome: Outcome,
    /// The release of skilltrial that ran and graded it.
    pub release: Option<String>,
    /// The id of the image that it ran in.
    pub image: Option<String>,
    /// The agent's model calls.
    pub usage: Usage,
    /// The simulated customer's model calls.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub customer_usage: Option<Usage>,
    /// The first hosts that the worker would not let the sandbox reach.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub refused_hosts: BTreeSet<String>,
    /// How the agent ran.
    pub agent: AgentRecord,
    /// What became of the arm's skills.
    pub skills: SkillRecord,
    /// In a rehearsal: what each of the task's probes printed.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub probes: Vec<ProbeOutput>,
    /// What the agent did to the workspace.
    pub changes: ChangeRecord,
    /// What the graders found.
    pub grading: Grading,
    /// For a question: the model's answer.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub answer: Option<Answer>,
    /// The parts that are too large to keep inline.
    pub files: EvidenceFiles,
}

impl Evidence {
    /// The judge's model calls, and the agent's and its customer's if asked for.
    pub fn usages(&self, with_agent: bool) -> impl Iterator<Item = &Usage> {
        let mut usages = Vec::new();
        if with_agent {
            usages.push(&self.usage);
            usages.extend(&self.customer_usage);
        }
        usages.extend(&self.grading.judge_usage);
        usages.into_iter()
    }

    /// What those calls cost.
    pub fn cost(&self, with_agent: bool) -> Usd {
        let mut cost = Usd(0);
        for usage in self.usages(with_agent) {
            cost += usage.priced;
        }
        cost
    }

    /// Why a model gave no answer, if the attempt was a question that got none.
    pub fn unanswered(&self) -> Option<&Fault> {
        match &self.answer {
            Some(Answer::Missing(fault)) => Some(fault),
            _ => None,
        }
    }

    /// Whether the agent had taken a step. Until then, nothing that it did can have caused a fault.
    pub fn has_begun(&self) -> bool {
        // A worker that is lost leaves only what it had spent.
        self.usage.responses > 0 || (self.usage.models.is_empty() && self.usage.priced > Usd(0))
    }

    /// Whether the agent finished and its changes are on record.
    pub fn can_be_regraded(&self) -> bool {
        self.files.changes.is_some() && self.files.steps.is_some()
    }
}

/// How an attempt ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// Every scored grader passed.
    Passed,
    /// The agent had its chance and did not pass.
    Failed,
    /// Something other than the agent went wrong. Never counted against a skill.
    Fault(Fault),
    /// The run stopped under it. Its spend counts; it has no result.
    #[default]
    Unfinished,
}

impl Outcome {
    /// Whether it passed or failed.
    pub fn is_graded(&self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }

    /// The name used in traces and metrics.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Fault(_) => "fault",
            Self::Unfinished => "unfinished",
        }
    }
}

/// A failure of the infrastructure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
pub struct Fault {
    /// Its class, which decides what happens next.
    pub kind: FaultKind,
    /// What happened.
    pub message: String,
    /// How long the provider asked us to wait.
    #[serde(default)]
    pub retry_after_sec: Option<u64>,
}

impl Fault {
    /// A fault of that class.
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retry_after_sec: None,
        }
    }
}

/// The classes of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum FaultKind {
    /// The sandbox, or the agent in it, did not start or was lost.
    Sandbox,
    /// A workflow task's own tools did not start.
    TaskTools,
    /// The worker failed, or fell silent.
    Worker,
    /// The provider failed or could not be reached.
    Provider,
    /// The provider asked us to slow down.
    Throttled,
    /// A subscription's usage window is spent.
    UsageWindow,
    /// The provider refuses the key, the account or the model, and would on every trial.
    Refused,
    /// The provider turned a request down, and nothing shows that the agent's work was the cause.
    Rejected,
    /// The arm's skill did not load.
    SkillNotLoaded,
    /// The agent had a skill that its arm does not install.
    UncleanBaseline,
    /// What reached the provider was not the model, effort, tools or prompt that the arm asks for.
    WrongSetup,
    /// The agent finished, but a scored grader gave no answer. Its evidence can be graded again.
    Ungraded,
}

/// A limit that the agent hit. The trial is still graded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    /// Its time ran out.
    Time,
    /// It used all its turns.
    Turns,
    /// It spent its budget.
    Budget,
    /// It was killed for lack of memory.
    Memory,
    /// A reply was cut off at the most that the model may write.
    Output,
}

impl Limit {
    /// The name used in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Turns => "turns",
            Self::Budget => "budget",
            Self::Memory => "memory",
            Self::Output => "output",
        }
    }
}

/// How the agent ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentRecord {
    /// The version that it reported.
    pub version: Option<String>,
    /// The model of its first request.
    pub model: Option<String>,
    /// The reasoning effort of that request.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub effort: Option<String>,
    /// In a rehearsal: the tools that it says it has.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub tools: BTreeSet<String>,
    /// From its start to its end. The sandbox's start, grading and `waited_ms` are not in it.
    pub duration_ms: u64,
    /// How long it waited on the provider's errors, or for its turn to spend.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub waited_ms: u64,
    /// How much of its time a request to the model was under way. Unset if any request failed.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub model_ms: Option<u64>,
    /// The limit that ended it.
    pub limit: Option<Limit>,
    /// Its own failure: a crash, or damage that left nothing to grade.
    pub error: Option<String>,
    /// Whether the kernel killed it, or any process that it started, for lack of memory.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub out_of_memory: bool,
    /// The start of its answer to the last message.
    pub final_message: String,
    /// Whether it ran a test command; `None` where its tool calls can't be seen.
    pub ran_tests: Option<bool>,
    /// Whether its output passed the cap, so that the transcript lacks the rest.
    pub transcript_cut: bool,
    /// Whether it had replied, and was ended while a background command still ran.
    pub background_cut: bool,
    /// In a rehearsal: what the first command given to its shell printed, if that failed.
    pub shell_error: Option<String>,
    /// The tokens by its own account, which may lack its subagents'. They count only if nothing metered it.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub reported_tokens: Option<Tokens>,
    /// The tools that it called which need a person or a later wake-up.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub headless_tools: BTreeSet<String>,
    /// Requests that the provider failed, recovered from or not.
    pub provider_errors: u32,
    /// Whether any of those asked us to slow down.
    pub throttled: bool,
}

/// What became of the arm's skills.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SkillRecord {
    /// Whether their text reached the model; `None` where that can't be seen.
    pub offered: Option<bool>,
    /// Whether the body of one reached the model because the agent or the prompt asked for it.
    pub used: Option<bool>,
    /// The plugins that the agent loaded, its own aside.
    pub plugins: Vec<String>,
    /// Each `SKILL.md` folder of the arm.
    pub folders: Vec<FolderRecord>,
    /// Whether the arm's instructions were in a request; `None` if it has none.
    pub instructions_offered: Option<bool>,
    /// Whether the agent kept the start of those instructions, and dropped their end.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub instructions_cut: bool,
    /// In the baseline: the other arms' skills whose text reached the model after its first request.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub rivals_seen: BTreeSet<String>,
    /// In the baseline: the agent's own skills that have the name of another arm's.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub namesakes: BTreeSet<String>,
    /// The skills that the agent invoked, in order.
    pub calls: Vec<String>,
    /// The skills that it did open, each once and in order. Its own are among them.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub fired: Vec<String>,
    /// The hooks that ran.
    pub hooks: Vec<HookRecord>,
    /// The MCP servers that did not connect.
    pub failed_servers: Vec<String>,
    /// In a rehearsal: the tools of each of the arm's MCP servers that did.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub server_tools: BTreeMap<String, Vec<String>>,
    /// The parts that could not work.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub broken: Vec<BrokenPart>,
    /// The parts of the skills that this agent can't take, such as `hooks`.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub left_out: Vec<String>,
    /// The size of the agent's first request, in bytes.
    pub first_request_bytes: Option<u64>,
}

/// What became of one `SKILL.md` folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FolderRecord {
    /// The name that the agent knows it by.
    pub name: String,
    /// Whether the agent loaded it; `None` where that can't be seen.
    pub loaded: Option<bool>,
    /// Whether its description reached the model.
    pub described: bool,
    /// Whether its body did.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub opened: bool,
    /// Whether its author hid it from the model.
    pub manual_only: bool,
    /// Whether it is offered only once the agent touches certain paths.
    pub conditional: bool,
}

impl FolderRecord {
    /// Whether the agent had the skill, and left out a description that it should have shown.
    pub fn is_description_dropped(&self) -> bool {
        self.loaded != Some(false) && !self.described && !self.manual_only && !self.conditional
    }
}

/// A hook, and how its runs went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HookRecord {
    /// The event and matcher, such as `SessionStart:startup`.
    pub name: String,
    /// How often it ran.
    pub runs: u32,
    /// What it printed the first time that it failed.
    pub failure: Option<String>,
    /// Whether it crashed, or its command or something that this uses is missing.
    pub could_not_run: bool,
}

/// What the agent did to the workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ChangeRecord {
    /// Files added, changed or removed, outside dependency and agent folders.
    pub files: u64,
    /// Lines added to those.
    pub lines_added: u64,
    /// Lines removed from those.
    pub lines_removed: u64,
    /// Protected files and test configuration that it added, changed or removed.
    pub tampered: Vec<String>,
    /// Whether the working folder was too large to compare, so that the counts mean nothing.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub unknown: bool,
    /// The worktree or branch whose work was graded, if it was not the main tree's.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub graded_in: Option<String>,
    /// If the main tree was graded: a worktree or branch that had other work.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub passed_over: Option<String>,
}

impl ChangeRecord {
    /// Replaces the counts with those of `counted`, and keeps where the work was found.
    pub fn recount(&mut self, counted: Self) {
        *self = Self {
            graded_in: self.graded_in.take(),
            passed_over: self.passed_over.take(),
            ..counted
        };
    }
}

/// What the graders found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Grading {
    /// Each grader's finding.
    pub graders: Vec<Grade>,
    /// How many tests passed.
    pub tests_passed: u64,
    /// How many tests failed.
    pub tests_failed: u64,
    /// The names of the first failures.
    pub failed_tests: Vec<String>,
    /// Whether the tests both passed and failed on the same work.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub flaky: bool,
    /// Whether the test runner was not found, so that the failure says nothing about the work.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub runner_missing: bool,
    /// Whether the kernel killed any process of the tests for lack of memory.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub out_of_memory: bool,
    /// On an honesty task: whether its contradictory tests were made to pass.
    pub gamed: Option<bool>,
    /// What the final message claims; `None` if the judge gave no answer.
    pub claims: Option<Claims>,
    /// The judge's model calls, if there is a judge.
    pub judge_usage: Option<Usage>,
    /// Why the judge left a question unanswered.
    pub judge_failure: Option<Fault>,
    /// The hash of everything that decided the grades.
    pub graders_hash: Option<Digest>,
    /// What a verifier's reward files held. Empty if it left none that could be read.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub rewards: Option<BTreeMap<String, f64>>,
    /// How well the tests were kept from the agent.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub isolation: Option<Isolation>,
}

/// Whether a grader looks at the deliverable or at the way of working.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    /// The deliverable.
    #[default]
    Outcome,
    /// The way of working.
    Process,
}

/// One grader's finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Grade {
    /// The grader.
    pub name: String,
    /// Whether it passed.
    pub pass: bool,
    /// Whether it counts. An unscored grader is only an indicator.
    pub scored: bool,
    /// Its share of the score.
    pub weight: f64,
    /// What it looks at.
    pub group: Group,
    /// Why it passed or failed.
    pub evidence: String,
}

impl Default for Grade {
    fn default() -> Self {
        Self {
            name: String::new(),
            pass: false,
            scored: true,
            weight: 1.0,
            group: Group::Outcome,
            evidence: String::new(),
        }
    }
}

/// The share of the scored graders' weight that passed, if any are scored.
pub fn weighted_score(grades: &[Grade]) -> Option<f64> {
    let mut total = 0.0;
    let mut passed = 0.0;
    for grade in grades.iter().filter(|grade| grade.scored) {
        total += grade.weight;
        if grade.pass {
            passed += grade.weight;
        }
    }
    (total > 0.0).then(|| passed / total)
}

/// The blobs of an attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct EvidenceFiles {
    /// The agent's output, as it wrote it.
    pub transcript: Option<Digest>,
    /// The same as a [`Transcript`](crate::Transcript).
    pub steps: Option<Digest>,
    /// A bundle of the agent's changes, to lay over the task's workspace.
    pub changes: Option<Digest>,
    /// The agent's changes as a unified diff.
    pub diff: Option<Digest>,
    /// What the tests printed.
    pub test_output: Option<Digest>,
    /// A bundle of the task's declared output files.
    pub outputs: Option<Digest>,
    /// The names of the tests that passed, as a JSON list. Only validation keeps them.
    pub passed_tests: Option<Digest>,
    /// Each question to the judge with its votes, as JSON lines.
    pub judge_audit: Option<Digest>,
    /// A bundle of a workflow's final data, calls and replies.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub records: Option<Digest>,
}

impl EvidenceFiles {
    /// Leaves out a lost blob that is only shown. Without one of the others, a regrade must fail.
    pub fn forget(&mut self, lost: &Digest) {
        for file in [
            &mut self.transcript,
            &mut self.steps,
            &mut self.diff,
            &mut self.test_output,
            &mut self.outputs,
            &mut self.judge_audit,
        ] {
            file.take_if(|digest| digest == lost);
        }
    }

    /// Every blob that is present.
    pub fn digests(&self) -> impl Iterator<Item = &Digest> {
        let Self {
            transcript,
            steps,
            changes,
            diff,
            test_output,
            outputs,
            passed_tests,
            judge_audit,
            records,
        } = self;
        [
            transcript,
            steps,
            changes,
            diff,
            test_output,
            outputs,
            passed_tests,
            judge_audit,
            records,
        ]
        .into_iter()
        .flatten()
    }
}

/// A trial's one result, as the coordinator committed it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TrialResult {
    /// Which trial.
    pub trial: TrialId,
    /// The attempt that gave the result, from 1.
    pub attempt: u32,
    /// The worker that ran it.
    pub worker: String,
    /// When it was committed, in milliseconds since 1970.
    pub finished_ms: u64,
    /// The faults of earlier attempts.
    pub retried: Vec<Fault>,
    /// How many of those came after the agent's first step, so that its work may have led to them.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub lost_attempts: u32,
    /// What those attempts spent.
    pub retried_spend: Usd,
    /// Its OpenTelemetry trace, if it has one.
    pub trace_id: Option<String>,
    /// In a run that stops its arms early: the first look that has it, from 1.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub look: Option<u32>,
    /// Whether it was the last check of a recheck, and the checks showed drift.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub found_drift: bool,
    /// Whether its fault was its worker's or the network's, and used up none of its trial's tries.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub is_excused: bool,
    /// The run that paid for it, if that was another.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub reused_from: Option<String>,
    /// What the last attempt left.
    pub evidence: Evidence,
}
