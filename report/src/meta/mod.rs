//! `meta.json`: everything that a run pinned.

mod aspects;
mod pins;
mod setup;
mod shards;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

pub(crate) use aspects::{Bearing, Difference, SUITE};
pub use pins::{PinnedLimits, PinnedSkill, PinnedTask};
use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, Caveat, DEFAULT_PIN, Digest, Ending, PROCESS_SANDBOX, Platform,
    PriceTable, Progress, Provider, RunSpec, Shard, TrialResult, Usd, format,
};

use crate::{GenerationCost, Summary, caveats, now, time_of};

/// `docs/reference/results.md` describes each field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(
    missing_docs,
    reason = "the manual has the one description of the format"
)]
#[non_exhaustive]
pub struct Meta {
    pub format_version: u32,
    pub run_id: String,
    pub skilltrial: String,
    pub scripted: bool,
    pub agent: String,
    pub agent_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_agent_version: Option<String>,
    pub agent_hash: Option<Digest>,
    pub agent_command: Option<String>,
    pub agent_args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other_agent_hashes: BTreeMap<String, Digest>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other_agent_versions: BTreeMap<String, String>,
    pub model: Option<String>,
    pub asked_model: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pinned_models: BTreeMap<String, String>,
    pub effort: Option<String>,
    pub provider: Option<String>,
    pub base_url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other_base_urls: BTreeMap<String, String>,
    pub subscription: bool,
    pub unmetered: bool,
    pub script_hash: Option<Digest>,
    pub judge: String,
    pub judge_base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge_script_hash: Option<Digest>,
    pub customer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub customer_script_hash: Option<Digest>,
    pub regrade_of: Option<String>,
    pub sandbox: String,
    pub isolate: bool,
    pub open_network: bool,
    pub architecture: String,
    pub coordinator: Option<String>,
    pub workers: BTreeSet<String>,
    pub worker_releases: BTreeSet<String>,
    pub docker_version: Option<String>,
    pub images: BTreeMap<String, String>,
    pub default_image: Option<String>,
    pub images_used: BTreeMap<String, BTreeSet<String>>,
    pub guest_hash: Option<Digest>,
    pub trials: u32,
    pub margin: Option<f64>,
    pub shard: Option<Shard>,
    pub merged_from: Vec<String>,
    pub concurrency: usize,
    pub seed: u64,
    pub limits: PinnedLimits,
    pub prices: PriceTable,
    pub arms: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arm_setups: BTreeMap<String, BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arm_setup_hashes: BTreeMap<String, Digest>,
    pub skills: Vec<PinnedSkill>,
    pub tasks: Vec<PinnedTask>,
    pub spec_hash: Option<Digest>,
    pub started_at: String,
    pub finished_at: Option<String>,
    pub ending: Option<Ending>,
    pub trials_planned: u64,
    pub trials_finished: u64,
    pub spent_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<GenerationCost>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<Caveat>,
    pub lost_attempts: u64,
    pub resumes: u32,
    pub growths: usize,
}

impl Meta {
    /// All that a spec tells before any worker has seen it.
    pub fn of(spec: &RunSpec) -> Self {
        // Every field is named, so that a new one does not compile until it is recorded.
        let AgentSpec {
            kind,
            model,
            effort,
            args,
            version,
            pins,
            // `unmetered` records it.
            token_in_sandbox: _,
        } = &spec.agent;
        let mut pinned_models = pins.clone();
        // Where it is used, it is the model asked for.
        pinned_models.remove(DEFAULT_PIN);
        Self {
            format_version: format::META,
            run_id: spec.id.clone(),
            skilltrial: env!("CARGO_PKG_VERSION").to_owned(),
            scripted: spec.is_scripted(),
            agent: kind.name().to_owned(),
            agent_command: match kind {
                AgentKind::Command(command) => Some(command.clone()),
                // With the hash, any edit of the file is a change of set-up.
                AgentKind::Acp(agent) => Some(format!(
                    "{} (agent file {})",
                    agent.command.join(" "),
                    Digest::of_json(agent).short()
                )),
                _ => None,
            },
            agent_args: args.clone(),
            model: model.clone(),
            pinned_models,
            asked_model: spec.agent.pinned_model().map(str::to_owned),
            effort: effort.clone(),
            unmetered: spec.is_unmetered(),
            provider: spec.provider.name().map(str::to_owned),
            script_hash: script_hash(&spec.provider),
            judge_script_hash: spec
                .judge
                .as_ref()
                .and_then(|judge| script_hash(&judge.provider)),
            customer_script_hash: spec
                .customer
                .as_ref()
                .and_then(|customer| script_hash(&customer.provider)),
            asked_agent_version: version.clone(),
            judge: spec
                .judge
                .as_ref()
                .map_or("none".to_owned(), |judge| judge.name.clone()),
            customer: spec.customer.as_ref().map(|customer| customer.name.clone()),
            trials: spec.rounds,
            margin: Some(spec.margin),
            shard: spec.shard,
            seed: spec.seed,
            limits: PinnedLimits::of(&spec.limits, spec.max_spend),
            arms: spec.arms.iter().map(|arm| arm.id.clone()).collect(),
            arm_setups: spec.arms.iter().filter_map(description_of).collect(),
            arm_setup_hashes: spec.arms.iter().filter_map(setup_hash_of).collect(),
            skills: spec.arms.iter().flat_map(PinnedSkill::all_of).collect(),
            tasks: spec.tasks.iter().map(PinnedTask::of).collect(),
            spec_hash: Some(Digest::of_json(spec)),
            caveats: spec.caveats.clone(),
            started_at: now(),
            trials_planned: spec.trial_count(),
            growths: spec.grown_from.len(),
            // Until a worker says otherwise.
            isolate: true,
            ..Self::default()
        }
    }

    /// Takes in what the run's trials run on. A regraded run keeps its agent's.
    pub fn note_platform(&mut self, spec: &RunSpec, platform: &Platform) {
        if !spec.is_regrade() {
            self.agent_hash = platform.agents.get(spec.agent.kind.name()).cloned();
            self.base_url = address_of(platform, &spec.provider);
            self.subscription = platform.subscription;
            self.note_other_arms(spec, platform);
        }
        self.judge_base_url = spec
            .judge
            .as_ref()
            .and_then(|judge| address_of(platform, &judge.provider));
        self.sandbox.clone_from(&platform.sandbox);
        self.architecture.clone_from(&platform.architecture);
        self.default_image.clone_from(&platform.default_image);
        self.isolate &= platform.sandbox != PROCESS_SANDBOX;
        self.open_network |= platform.open_network;
    }

    fn note_other_arms(&mut self, spec: &RunSpec, platform: &Platform) {
        for agent in spec.agents().filter(|agent| agent.kind != spec.agent.kind) {
            if let Some((name, hash)) = platform.agents.get_key_value(agent.kind.name()) {
                self.other_agent_hashes.insert(name.clone(), hash.clone());
            }
        }
        for provider in spec
            .agents_providers()
            .filter(|provider| **provider != spec.provider)
        {
            if let Some((name, url)) = provider.name().zip(address_of(platform, provider)) {
                self.other_base_urls.insert(name.to_owned(), url);
            }
        }
    }

    /// Reads our own `meta.json`, and no other tool's.
    pub fn read(path: &Path) -> io::Result<Self> {
        let meta: Self =
            serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
        if !(1..=format::META).contains(&meta.format_version) {
            return Err(io::Error::other("this release did not write it"));
        }
        Ok(meta)
    }

    /// The same run, graded again as `new` says. All that concerns its agent stays, and its date.
    #[must_use]
    pub fn regraded(mut self, mut new: Self, original: &Path) -> Self {
        // A stored task names its image by the id.
        new.images
            .retain(|name, _| self.images.values().all(|id| id != name));
        self.images.append(&mut new.images);
        Self {
            started_at: self.started_at,
            limits: self.limits,
            images: self.images,
            agent_hash: self.agent_hash,
            base_url: self.base_url,
            other_agent_hashes: self.other_agent_hashes,
            other_base_urls: self.other_base_urls,
            subscription: self.subscription,
            unmetered: self.unmetered,
            customer: self.customer,
            customer_script_hash: self.customer_script_hash,
            generation: self.generation.map(GenerationCost::paid_earlier),
            isolate: self.isolate && new.isolate,
            open_network: self.open_network || new.open_network,
            trials_planned: self.trials_planned,
            regrade_of: Some(original.display().to_string()),
            ..new
        }
    }

    /// The same run at the larger size of `new`. Its set-up stays, and all that it has seen.
    #[must_use]
    pub fn grown(mut self, new: Self) -> Self {
        self.other_agent_hashes.extend(new.other_agent_hashes);
        self.other_base_urls.extend(new.other_base_urls);
        self.images.extend(new.images);
        Self {
            trials: new.trials,
            arms: new.arms,
            arm_setups: new.arm_setups,
            arm_setup_hashes: new.arm_setup_hashes,
            skills: new.skills,
            tasks: new.tasks,
            spec_hash: new.spec_hash,
            caveats: new.caveats,
            trials_planned: new.trials_planned,
            growths: new.growths,
            finished_at: None,
            ending: None,
            ..self
        }
    }

    /// Takes in what only a trial can show.
    pub fn observe(&mut self, spec: &RunSpec, result: &TrialResult) {
        self.worker_releases.extend(result.evidence.release.clone());
        self.workers.insert(result.worker.clone());
        if let Some((_, task)) = spec.locate(result.trial)
            && let Some(id) = &result.evidence.image
        {
            let name = task
                .image
                .as_ref()
                .or(spec.image.as_ref())
                .map_or("default", String::as_str);
            if name != id {
                self.images_used
                    .entry(name.to_owned())
                    .or_default()
                    .insert(id.clone());
            }
        }
        self.observe_agent(spec, result);
        for usage in result.evidence.usages(true) {
            self.scripted |= usage.scripted;
            for model in usage.models.keys() {
                if let Some(price) = spec.prices.get(model) {
                    self.prices.0.insert(model.clone(), price.clone());
                }
            }
        }
    }

    /// Its own agent and model are the baseline's.
    fn observe_agent(&mut self, spec: &RunSpec, result: &TrialResult) {
        let seen = &result.evidence.agent;
        let asked = match spec.locate(result.trial) {
            Some((arm, _)) => spec.agent_of(arm),
            None => &spec.agent,
        };
        if asked.kind == spec.agent.kind {
            self.agent_version = self.agent_version.take().or(seen.version.clone());
        } else if let Some(version) = &seen.version {
            let name = asked.kind.name().to_owned();
            self.other_agent_versions.insert(name, version.clone());
        }
        if *asked == spec.agent {
            self.model = seen.model.clone().or(self.model.take());
        }
    }

    /// Takes in how the run stands.
    pub fn note_progress(&mut self, progress: &Progress) {
        self.finished_at = progress
            .ending
            .as_ref()
            .map(|_| progress.ended_ms.and_then(time_of).unwrap_or_else(now));
        if self.regrade_of.is_none()
            && let Some(submitted) = progress.started_ms.and_then(time_of)
        {
            self.started_at = submitted;
        }
        self.lost_attempts = progress.lost;
        self.limits.max_run_usd = progress.cap.map(Usd::dollars);
        self.ending.clone_from(&progress.ending);
        self.trials_finished = progress.finished;
        if self.regrade_of.is_none() && progress.total > 0 {
            self.trials_planned = progress.total;
        }
        let is_whole = !progress.unpriced && !progress.unmetered;
        self.spent_usd = is_whole.then(|| progress.spent.dollars());
    }

    /// What it spent. A run that was killed, or is going on, has recorded only a part.
    fn whole_spend(&self) -> Option<f64> {
        if self.ending.is_some() {
            self.spent_usd
        } else {
            None
        }
    }

    /// Whether so many rows are all that the run, or its shard, was to give.
    pub fn is_finished_with(&self, rows: usize) -> bool {
        self.ending == Some(Ending::Complete) && rows as u64 >= self.trials_planned
    }

    /// Adds to a summary what the rows alone can't say.
    pub fn annotate(&self, summary: &mut Summary, rows: usize) {
        summary.run_id = Some(self.run_id.clone());
        summary.scripted |= self.scripted;
        summary.generated_at = Some(now());
        summary.generation = self.generation;
        if !self.is_finished_with(rows) || self.shard.is_some_and(|shard| shard.count() > 1) {
            // A run that has grown by an arm has lost none of its other arms' trials.
            let planned = self.tasks.len().saturating_mul(self.trials as usize);
            summary.mark_incomplete_beyond((self.growths > 0).then_some(planned));
        }
        summary.add_caveats(caveats::of_missing_trials(self, rows));
        summary.add_caveats(caveats::of_set_up(self));
    }
}

fn description_of(arm: &Arm) -> Option<(String, BTreeMap<String, String>)> {
    Some((arm.id.clone(), arm.setup.as_ref()?.description.clone()))
}

fn setup_hash_of(arm: &Arm) -> Option<(String, Digest)> {
    Some((arm.id.clone(), arm.setup.as_ref()?.fingerprint()))
}

fn script_hash(provider: &Provider) -> Option<Digest> {
    match provider {
        Provider::Scripted(script) => Some(Digest::of_json(script)),
        Provider::None | Provider::Named(_) => None,
    }
}

fn address_of(platform: &Platform, provider: &Provider) -> Option<String> {
    platform.providers.get(provider.name()?).cloned()
}
