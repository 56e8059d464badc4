//! `meta.json`: everything that a run pinned.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_bundle::digest_of;
use skilltrial_domain::{
    AgentKind, Digest, Ending, FORMAT_VERSION, PriceTable, Progress, Provider, RunSpec,
    TrialResult, Usd,
};
use skilltrial_proto::to_document;
use skilltrial_report::Summary;

use crate::{SandboxKind, now, setup::Setup};

/// `docs/results.md` describes each field.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Meta {
    pub format_version: u32,
    pub run_id: String,
    skilltrial: String,
    pub scripted: bool,
    agent: String,
    agent_version: Option<String>,
    agent_hash: Option<Digest>,
    agent_command: Option<String>,
    agent_args: Vec<String>,
    model: Option<String>,
    provider: Option<String>,
    base_url: Option<String>,
    script_hash: Option<Digest>,
    judge: String,
    pub judge_base_url: Option<String>,
    regrade_of: Option<String>,
    sandbox: String,
    isolate: bool,
    docker_version: Option<String>,
    images: BTreeMap<String, String>,
    guest_hash: Option<Digest>,
    trials: u32,
    concurrency: usize,
    seed: u64,
    limits: Value,
    prices: PriceTable,
    skills: Vec<Value>,
    tasks: Vec<Value>,
    pub spec_hash: Option<Digest>,
    started_at: String,
    finished_at: Option<String>,
    ending: Option<Ending>,
    trials_planned: u64,
    trials_finished: u64,
    spent_usd: Option<f64>,
}

impl Meta {
    pub fn new(setup: &Setup) -> Self {
        let spec = &setup.spec;
        let skills = spec.arms.iter().flat_map(|arm| arm.all_skills()).map(|skill| {
            json!({"id": skill.id, "install": skill.kind, "version": skill.version, "hash": skill.bundle})
        });
        let tasks = spec.tasks.iter().map(|task| {
            json!({"id": task.id, "kind": task.kind, "hash": hash_of(task), "image": task.image})
        });
        let limits = &spec.limits;
        Self {
            format_version: FORMAT_VERSION,
            run_id: spec.id.clone(),
            skilltrial: env!("CARGO_PKG_VERSION").to_owned(),
            scripted: spec.is_scripted(),
            agent: spec.agent.kind.name().to_owned(),
            agent_hash: setup.agent_program().map(|program| program.digest.clone()),
            agent_command: match &spec.agent.kind {
                AgentKind::Command(command) => Some(command.clone()),
                _ => None,
            },
            agent_args: spec.agent.args.clone(),
            model: spec.agent.model.clone(),
            provider: spec.provider.name().map(str::to_owned),
            base_url: spec
                .provider
                .name()
                .and_then(|name| Some(setup.worker.providers.get(name)?.base_url().to_owned())),
            script_hash: match &spec.provider {
                Provider::Scripted(script) => Some(hash_of(script)),
                _ => None,
            },
            judge: spec.judge.as_ref().map_or("none".to_owned(), |judge| judge.name.clone()),
            judge_base_url: setup
                .worker
                .providers
                .get(crate::judge::PROVIDER)
                .map(|endpoint| endpoint.base_url().to_owned()),
            sandbox: setup.sandbox.name().to_owned(),
            isolate: setup.sandbox != SandboxKind::Process,
            docker_version: setup.docker_version.clone(),
            images: setup.images.clone(),
            guest_hash: Some(skilltrial_worker::guest::digest()),
            trials: spec.rounds,
            concurrency: setup.worker.slots,
            seed: spec.seed,
            limits: json!({
                "timeoutSec": limits.timeout_sec,
                "maxBudgetUsd": limits.budget.map(Usd::dollars),
                "maxRunUsd": spec.max_spend.map(Usd::dollars),
                "backgroundWaitSec": limits.background_wait_sec,
                "maxTurns": limits.turns,
                "memoryMb": limits.memory_mb,
                "cpus": limits.cpus,
                "maxProcesses": limits.processes,
            }),
            skills: skills.collect(),
            tasks: tasks.collect(),
            spec_hash: Some(hash_of(spec)),
            started_at: now(),
            trials_planned: spec.trial_count(),
            ..Self::default()
        }
    }

    /// Reads our own `meta.json`, and no other tool's.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let meta: Self = serde_json::from_slice(&std::fs::read(path)?)?;
        anyhow::ensure!(
            (1..=FORMAT_VERSION).contains(&meta.format_version),
            "this release did not write it"
        );
        Ok(meta)
    }

    /// The same run, graded again. All that concerns its agent stays.
    pub fn regraded(self, setup: &Setup, original: &Path) -> Self {
        let Self { agent_hash, base_url, isolate, trials_planned, .. } = self;
        let regrade_of = Some(original.display().to_string());
        let new = Self::new(setup);
        Self {
            agent_hash,
            base_url,
            isolate: isolate && new.isolate,
            trials_planned,
            regrade_of,
            ..new
        }
    }

    /// Takes in what only a trial can show.
    pub fn observe(&mut self, spec: &RunSpec, result: &TrialResult) {
        let (agent, usage) = (&result.evidence.agent, &result.evidence.usage);
        self.agent_version = self.agent_version.take().or(agent.version.clone());
        self.model = agent.model.clone().or(self.model.take());
        let usages = || [usage].into_iter().chain(&result.evidence.grading.judge_usage);
        self.scripted |= usages().any(|usage| usage.scripted);
        let priced = usages()
            .flat_map(|usage| usage.models.keys())
            .filter_map(|model| Some((model.clone(), spec.prices.get(model)?.clone())));
        self.prices.0.extend(priced);
    }

    pub fn finish(&mut self, progress: &Progress) {
        self.finished_at = Some(now());
        self.ending.clone_from(&progress.ending);
        self.trials_finished = progress.finished;
        if self.regrade_of.is_none() {
            self.trials_planned = progress.total;
        }
        self.spent_usd = (!progress.unpriced).then(|| progress.spent.dollars());
    }

    /// Adds to a summary what the rows alone can't say.
    pub fn annotate(&self, summary: &mut Summary, rows: usize) {
        summary.run_id = Some(self.run_id.clone());
        summary.scripted |= self.scripted;
        summary.generated_at = Some(now());
        if !self.isolate {
            summary
                .notes
                .push("The trials ran in the process sandbox, with no isolation.".to_owned());
        }
        let cause = match &self.ending {
            Some(Ending::Complete) if rows as u64 >= self.trials_planned => return,
            Some(Ending::Complete) => "The rest are not in its results".to_owned(),
            Some(Ending::BudgetSpent) => "Its budget is spent".to_owned(),
            Some(Ending::Aborted(reason)) => format!("It was stopped because {reason}"),
            Some(_) => "It was interrupted".to_owned(),
            None => "It has not ended, or was killed".to_owned(),
        };
        summary.incomplete = true;
        let note =
            format!("THE RUN IS INCOMPLETE: {rows} of {} trials. {cause}.", self.trials_planned);
        summary.notes.insert(0, note);
    }
}

fn hash_of(value: &impl Serialize) -> Digest {
    digest_of(to_document(value).as_bytes())
}
