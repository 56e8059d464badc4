//! Arms × suite × repeats, with everything pinned.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    AgentSpec, Arm, ArmHistory, BrokenPart, Caveat, Digest, HostRule, JobKind, Judge, Needs,
    Network, NetworkCap, Outcome, Platform, PriceTable, Problem, Question, Recheck, Script, Shard,
    Skill, Task, TrialResult, Usd, format,
};

/// The most trials that one run may hold.
pub const MAX_TRIALS_PER_RUN: u64 = 10_000_000;

/// The most characters in the name of a run or a worker.
pub const MAX_NAME_CHARACTERS: usize = 253;

/// The longest time limit, a week, in seconds.
pub const MAX_TIMEOUT_SEC: u64 = 7 * 24 * 3600;

/// The most rounds of a run that stops its arms early.
pub const MAX_LOOKS: u32 = 1000;

/// The usual [`RunSpec::outage_wait_sec`]: an hour.
const DEFAULT_OUTAGE_WAIT_SEC: u64 = 3600;

/// The usual [`RunSpec::margin`]: five points.
pub const DEFAULT_MARGIN: f64 = 0.05;

/// Everything that decides what a run measures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunSpec {
    /// The version of this document.
    pub format_version: u32,
    /// The run's name.
    pub id: String,
    /// What its trials are for.
    pub purpose: Purpose,
    /// The conditions, the baseline first. A run of trigger tasks has none.
    pub arms: Vec<Arm>,
    /// The baseline's id, if that is not `none`.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub baseline: Option<String>,
    /// The suite.
    pub tasks: Vec<Task>,
    /// Trials of each arm on each task.
    pub rounds: u32,
    /// Whether an arm stops once it is decided, so that `rounds` is only the most.
    pub until_decided: bool,
    /// With that: whether trials go to the tasks that tell most, and a hopeless arm is given up.
    /// The runs of the first release lack it, and have Pocock's boundary.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub adaptive: bool,
    /// The only share of its trials that it runs.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub shard: Option<Shard>,
    /// How near to zero, as a fraction, Δ must be for a skill to be called equivalent.
    pub margin: f64,
    /// Decides the order of trials.
    pub seed: u64,
    /// The agent. Where arms have their own, this and `provider` are the baseline's.
    pub agent: AgentSpec,
    /// Who answers the agent's model calls.
    pub provider: Provider,
    /// What models charge.
    pub prices: PriceTable,
    /// The image of tasks that name none.
    pub image: Option<String>,
    /// The kind of sandbox that its workers must have. Unset: any.
    pub sandbox: Option<String>,
    /// The hash of the agent's executable that its workers must have. Unset: any one.
    pub agent_hash: Option<Digest>,
    /// The same for the other agents that arms have, by name.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub other_agent_hashes: BTreeMap<String, Digest>,
    /// For a check: the needs of the run that it clears, so that it finds that run's workers.
    pub needs: Option<Needs>,
    /// What its checks ran on, and its trials must. Unset: its first worker decides.
    pub platform: Option<Platform>,
    /// The most trials at once. Unset: as many as there are slots.
    pub max_running: Option<u32>,
    /// What one trial may use.
    pub limits: Limits,
    /// The most that the whole run may spend, with retries and the judge.
    #[serde(rename = "maxSpendNanoUsd")]
    pub max_spend: Option<Usd>,
    /// Its cap if the user gave none. Unlike theirs, it refuses no model for lack of a price.
    #[serde(
        rename = "defaultCapNanoUsd",
        skip_serializing_if = "crate::is_default"
    )]
    pub default_cap: Option<Usd>,
    /// What the questions to its models cost, before the first trial.
    #[serde(
        rename = "spentBeforeNanoUsd",
        skip_serializing_if = "crate::is_default"
    )]
    pub spent_before: Usd,
    /// How long a request waits for a provider that is down, in seconds. Unset: an hour.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub outage_wait_sec: Option<u64>,
    /// The judge. Unset: final messages are read by keywords.
    pub judge: Option<Judge>,
    /// The model that plays the customers of workflow tasks.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub customer: Option<Judge>,
    /// The names of the skills, hooks and servers that may be broken.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub allow_broken: BTreeSet<String>,
    /// Those that the rehearsal found broken, by arm.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub broken: BTreeMap<String, Vec<BrokenPart>>,
    /// The doubts that were known before the first trial.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub caveats: Vec<Caveat>,
    /// For [`Purpose::Ask`]: its questions, which take the place of tasks.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub questions: Vec<Question>,
    /// For [`Purpose::Regrade`]: its only trials, in order.
    pub stored: Vec<TrialResult>,
    /// The digests of the specs that it had before it grew, oldest first.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub grown_from: Vec<Digest>,
    /// The results that it took from another run.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub reused: Vec<TrialResult>,
    /// By arm, in a run that grew or took results.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub histories: BTreeMap<String, ArmHistory>,
    /// One for each time that arms joined a baseline which had trials already.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub rechecks: Vec<Recheck>,
}

/// What a run's trials are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// They are graded.
    #[default]
    Measure,
    /// They only show what loads.
    Rehearse,
    /// They are graded on their files alone, to check the tasks themselves.
    Validate,
    /// No agent runs: stored changes are graded again.
    Regrade,
    /// No agent runs: models answer its questions. A coordinator's store may have the other names.
    #[serde(alias = "readClaims", alias = "audit")]
    Ask,
}

/// Who answers model calls. A run names a provider; only a worker knows its key and address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Provider {
    /// Nobody: the agent needs no model.
    #[default]
    None,
    /// The scripted model.
    Scripted(Script),
    /// A provider that the worker is set up for.
    Named(String),
}

impl Provider {
    /// The name used in flags and results.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::Scripted(_) => Some("scripted"),
            Self::Named(name) => Some(name),
        }
    }
}

/// What one trial may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Limits {
    /// The agent's time in seconds, for tasks that set none.
    pub timeout_sec: u64,
    /// How long an agent that has replied may wait for its background commands, in seconds.
    pub background_wait_sec: u64,
    /// The agent's spend.
    #[serde(rename = "budgetNanoUsd")]
    pub budget: Option<Usd>,
    /// Model responses, subagents' included.
    pub turns: Option<u32>,
    /// The sandbox's memory in MiB.
    pub memory_mb: u32,
    /// The sandbox's processors.
    pub cpus: f64,
    /// The sandbox's processes and threads.
    pub processes: u32,
    /// How much of the network that its task asks for it gets.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub network: NetworkCap,
    /// The hosts that its agent may reach besides.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub allowed_hosts: Vec<HostRule>,
    /// The names of the worker's variables that its task may have.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub allowed_variables: BTreeSet<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_sec: 900,
            background_wait_sec: 120,
            budget: None,
            turns: None,
            memory_mb: 4096,
            cpus: 2.0,
            processes: 1024,
            network: NetworkCap::default(),
            allowed_hosts: Vec::new(),
            allowed_variables: BTreeSet::new(),
        }
    }
}

/// One arm on one task, once.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct TrialId {
    /// Which repeat, from 1.
    pub round: u32,
    /// An index into [`RunSpec::tasks`].
    pub task: u32,
    /// An index into [`RunSpec::arms`].
    pub arm: u32,
}

impl RunSpec {
    /// How many trials the run holds.
    pub fn trial_count(&self) -> u64 {
        if self.is_regrade() {
            return self.stored.len() as u64;
        }
        self.block_count().saturating_mul(self.arms.len() as u64)
    }

    /// What a worker does for one of its trials. `None` if it has no such trial.
    pub fn job(&self, trial: TrialId) -> Option<JobKind<'_>> {
        match self.purpose {
            Purpose::Measure => self.locate(trial).map(|_| JobKind::Trial),
            Purpose::Rehearse => self.locate(trial).map(|_| JobKind::Rehearsal),
            Purpose::Validate => self.locate(trial).map(|_| JobKind::Validation),
            Purpose::Regrade => Some(JobKind::Regrade(&self.stored_result(trial)?.evidence)),
            Purpose::Ask => self.questions.get(trial.task as usize).map(JobKind::Ask),
        }
    }

    /// Whether its results matter only to the process that asked for them.
    pub fn is_check(&self) -> bool {
        !matches!(self.purpose, Purpose::Measure | Purpose::Regrade)
    }

    /// Whether its trials are those of [`Self::stored`], which an earlier run paid for.
    pub fn is_regrade(&self) -> bool {
        self.purpose == Purpose::Regrade
    }

    /// Whether it only puts questions to models.
    pub fn only_asks(&self) -> bool {
        self.purpose == Purpose::Ask
    }

    /// How many tasks, or questions, each round has.
    pub fn round_size(&self) -> usize {
        self.tasks.len() + self.questions.len()
    }

    /// The most that it may spend, by the user's cap or the default one.
    pub fn cap(&self) -> Option<Usd> {
        self.max_spend.or(self.default_cap)
    }

    /// How long a request waits for a provider that is down.
    pub fn outage_wait(&self) -> Duration {
        Duration::from_secs(self.outage_wait_sec.unwrap_or(DEFAULT_OUTAGE_WAIT_SEC))
    }

    /// How many trials each arm has.
    pub fn block_count(&self) -> u64 {
        let all = (self.round_size() as u64).saturating_mul(self.rounds.into());
        self.shard.map_or(all, |shard| shard.share_of(all))
    }

    /// Whether its arms have set-ups of their own, and not only skills.
    pub fn has_arm_setups(&self) -> bool {
        self.arms.iter().any(|arm| arm.setup.is_some())
    }

    /// The agent of an arm.
    pub fn agent_of<'a>(&'a self, arm: &'a Arm) -> &'a AgentSpec {
        arm.setup.as_ref().map_or(&self.agent, |setup| &setup.agent)
    }

    /// Who answers that agent. In a rehearsal it is never the arm's own, which would cost money.
    pub fn provider_of<'a>(&'a self, arm: &'a Arm) -> &'a Provider {
        match &arm.setup {
            Some(setup) if self.purpose != Purpose::Rehearse => &setup.provider,
            _ => &self.provider,
        }
    }

    /// The run's agent and each arm's. They may repeat.
    pub fn agents(&self) -> impl Iterator<Item = &AgentSpec> {
        let of_arms = self.arms.iter().map(|arm| self.agent_of(arm));
        [&self.agent].into_iter().chain(of_arms)
    }

    /// The providers of those agents.
    pub fn agents_providers(&self) -> impl Iterator<Item = &Provider> {
        let of_arms = self.arms.iter().map(|arm| self.provider_of(arm));
        [&self.provider].into_iter().chain(of_arms)
    }

    /// The judge and the customer's model.
    pub fn other_models(&self) -> impl Iterator<Item = &Judge> {
        self.judge.iter().chain(&self.customer)
    }

    /// The names of the worker's variables that its sandboxes may have.
    pub fn variables(&self) -> BTreeSet<String> {
        let key = self.direct_access().map(|(key, _)| key.to_owned());
        self.limits
            .allowed_variables
            .iter()
            .cloned()
            .chain(key)
            .collect()
    }

    /// As [`AgentSpec::direct_access`], if this run starts its agent with a real model. Every arm
    /// has the same.
    pub fn direct_access(&self) -> Option<(&'static str, &'static [&'static str])> {
        if self.purpose == Purpose::Measure {
            self.agent.direct_access()
        } else {
            None
        }
    }

    /// Whether its agent goes around the gateway, with a real key in the sandbox.
    pub fn is_unmetered(&self) -> bool {
        self.direct_access().is_some()
    }

    /// The image of a task's trials. Unset: the worker's default.
    pub fn image_of<'a>(&'a self, task: &'a Task) -> Option<&'a String> {
        task.image.as_ref().or(self.image.as_ref())
    }

    /// What a task's trials may reach.
    pub fn network_of(&self, task: &Task) -> Network {
        let mut allowed = self.limits.allowed_hosts.clone();
        if let Some((_, hosts)) = self.direct_access() {
            allowed.extend(hosts.iter().filter_map(|host| host.parse().ok()));
        }
        task.network.granted(self.limits.network, &allowed)
    }

    /// Whether any of its models is the scripted one.
    pub fn is_scripted(&self) -> bool {
        let mut providers = self
            .agents_providers()
            .chain(self.other_models().map(|model| &model.provider));
        providers.any(|provider| matches!(provider, Provider::Scripted(_)))
    }

    /// The arm and task of a trial, if it belongs to this run.
    pub fn locate(&self, trial: TrialId) -> Option<(&Arm, &Task)> {
        self.arm_of(trial).zip(self.tasks.get(trial.task as usize))
    }

    /// The stored result of a trial.
    pub fn stored_result(&self, trial: TrialId) -> Option<&TrialResult> {
        let index = self
            .stored
            .binary_search_by_key(&trial, |stored| stored.trial)
            .ok()?;
        self.stored.get(index)
    }

    /// The skills that other arms install for a task and `arm` does not.
    pub fn rivals<'a>(&'a self, arm: &Arm, task: &Task) -> Vec<&'a Skill> {
        let own = arm.skills_for(&task.id);
        let all = self
            .arms
            .iter()
            .flat_map(|other| other.skills_for(&task.id));
        all.filter(|skill| !own.contains(skill)).collect()
    }

    /// Every bundle that the run needs.
    pub fn bundles(&self) -> BTreeSet<&Digest> {
        let mut bundles = BTreeSet::new();
        for skill in self.arms.iter().flat_map(Arm::all_skills) {
            bundles.extend(&skill.bundle);
        }
        for task in &self.tasks {
            bundles.extend(&task.workspace);
            bundles.extend(&task.hidden);
            bundles.extend(&task.solution);
            if let Some(scaffold) = &task.scaffold {
                bundles.insert(&scaffold.files);
            }
            if let Some(workflow) = &task.workflow {
                bundles.insert(&workflow.mock);
            }
        }
        for stored in self.stored.iter().chain(&self.reused) {
            bundles.extend(stored.evidence.files.digests());
        }
        bundles
    }

    /// Refuses a run that could not be scheduled, or whose results could not be told apart.
    pub fn check(&self) -> Result<(), Problem> {
        if self.format_version > format::RUN_SPEC {
            let cause = format!("the run has format version {}", self.format_version);
            return Err(Problem::new(cause, "upgrade skilltrial"));
        }
        let blocks = (self.tasks.len() as u64).saturating_mul(self.rounds.into());
        if let Some(shard) = self.shard {
            if self.until_decided {
                let cause = "a shard can't see the others' results, so it can't stop an arm early";
                return Err(Problem::new(cause, "leave out --until-decided"));
            }
            if u64::from(shard.count()) > blocks {
                return Err(Problem::new(
                    format!("{} shards are more than tasks × trials", shard.count()),
                    format!("use at most {blocks}, or more --trials"),
                ));
            }
        }
        if !(1..=MAX_TRIALS_PER_RUN).contains(&self.trial_count()) {
            return Err(Problem::new(
                format!("the run has {} trials", self.trial_count()),
                format!("choose arms, tasks and --trials that make 1 to {MAX_TRIALS_PER_RUN}"),
            ));
        }
        if self.id.chars().count() > MAX_NAME_CHARACTERS {
            let remedy = format!("give --run-id at most {MAX_NAME_CHARACTERS} characters");
            return Err(Problem::new("the run's name is too long", remedy));
        }
        let timeouts = self.tasks.iter().filter_map(|task| task.timeout_sec);
        if timeouts
            .chain([self.limits.timeout_sec])
            .any(|seconds| !(1..=MAX_TIMEOUT_SEC).contains(&seconds))
        {
            let remedy = format!("give 1 to {MAX_TIMEOUT_SEC} seconds");
            return Err(Problem::new("a time limit is out of range", remedy));
        }
        if !self.stored_trials_fit() || !self.reused_trials_fit() {
            return Err(Problem::new(
                "the stored trials do not fit the run",
                "list each of its own once, in order",
            ));
        }
        if self.until_decided
            && (self.arms.len() < 2 || !self.has_baseline() || self.rounds > MAX_LOOKS)
        {
            let remedy =
                format!("give it a skill, tasks with a baseline, and at most {MAX_LOOKS} --trials");
            return Err(Problem::new("this run cannot use --until-decided", remedy));
        }
        if self.until_decided && self.tasks.iter().any(|task| task.learned_on) {
            let cause = "tasks that were learned on must not decide when an arm stops";
            return Err(Problem::new(
                cause,
                "leave them out with --tasks, or leave out --until-decided",
            ));
        }
        let access = self.agent.direct_access();
        if self.agents().any(|agent| agent.direct_access() != access) {
            return Err(Problem::new(
                "only some arms have an agent that goes around the gateway, so their sandboxes would \
                 differ and their costs could not be compared",
                "run that agent apart, and use `skilltrial compare`",
            ));
        }
        let arms = self.arms.iter().map(|arm| &arm.id);
        distinct(
            "arms",
            arms.chain(self.rechecks.iter().map(|recheck| &recheck.id)),
        )?;
        distinct("tasks", self.tasks.iter().map(|task| &task.id))
    }

    fn reused_trials_fit(&self) -> bool {
        let mut trials = self.reused.iter().map(|result| result.trial);
        let are_in_order = trials.clone().is_sorted_by(|a, b| a < b);
        let are_of_this_run = trials.all(|trial| {
            self.locate(trial).is_some()
                && trial.recheck().is_none()
                && (1..=self.rounds).contains(&trial.round)
        });
        let checks_fit = self.rechecks.iter().all(|recheck| {
            let mut counts = recheck.older.iter().chain(&recheck.checks);
            recheck.checks.len() <= self.tasks.len() && counts.all(|count| *count <= self.rounds)
        });
        are_in_order && are_of_this_run && checks_fit
    }

    fn stored_trials_fit(&self) -> bool {
        if !self.is_regrade() && !self.only_asks() {
            return self.stored.is_empty();
        }
        let are_in_order = self.stored.is_sorted_by(|a, b| a.trial < b.trial);
        let are_of_this_run = self
            .stored
            .iter()
            .all(|stored| self.locate(stored.trial).is_some());
        let has_unfinished = self
            .stored
            .iter()
            .any(|stored| stored.evidence.outcome == Outcome::Unfinished);
        are_in_order && are_of_this_run && !(self.is_regrade() && has_unfinished)
    }
}

/// Letter case aside, since ids become file names.
fn distinct<'a>(what: &str, mut ids: impl Iterator<Item = &'a String>) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    match ids.find(|id| !seen.insert(id.to_lowercase())) {
        Some(id) => Err(Problem::new(
            format!("two {what} are both called `{id}`"),
            "rename one's folder, so that their results can be told apart",
        )),
        None => Ok(()),
    }
}
