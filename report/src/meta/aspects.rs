//! A run's set-up in words, and which parts of it must be equal for which use.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use skilltrial_domain::{Digest, text::counted};

use super::{Meta, PinnedSkill, hash_of};
use crate::figures::{self, NO_FIGURE};

/// When two runs must agree in an aspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Bearing {
    /// It can change a result, so it must be equal to rank runs or to merge them.
    Condition,
    /// A condition that only finished trials show. A shard that was cut short may lack it.
    Observed,
    /// It decides which trials there are, or how to count them. Shards must share it.
    Design,
    /// It tells where a run took place, and where its parts came from.
    Circumstance,
    /// It differs between any two runs.
    Occasion,
}

pub(crate) struct Aspect {
    pub label: String,
    pub value: String,
    pub bearing: Bearing,
}

/// An aspect in which two runs differ.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Difference {
    pub aspect: String,
    pub bearing: Bearing,
    pub a: String,
    pub b: String,
}

const LIMITS: [(&str, &str); 10] = [
    ("timeoutSec", "Time limit, seconds"),
    ("maxBudgetUsd", "Budget of a trial, dollars"),
    ("maxTurns", "Most turns"),
    ("backgroundWaitSec", "Background wait, seconds"),
    ("memoryMb", "Memory, MiB"),
    ("cpus", "Processors"),
    ("maxProcesses", "Most processes"),
    ("network", "Network"),
    ("allowedHosts", "Allowed hosts"),
    ("allowedVariables", "Allowed variables"),
];

impl Meta {
    /// Those that it has a value for.
    pub(crate) fn aspects(&self) -> Vec<Aspect> {
        use Bearing::*;
        let mut aspects = Vec::new();
        let mut add = |bearing, label: &str, value: Option<String>| {
            let value = value.filter(|value| !value.is_empty());
            aspects.extend(value.map(|value| Aspect {
                label: label.to_owned(),
                value,
                bearing,
            }));
        };
        let yes = |holds: bool| holds.then(|| "yes".to_owned());
        add(Condition, "Agent", Some(self.agent.clone()));
        add(Observed, "Agent's version", self.agent_version.clone());
        add(Design, "Agent's executable", short(&self.agent_hash));
        add(Condition, "Agent's command", self.agent_command.clone());
        add(
            Condition,
            "Agent's arguments",
            Some(self.agent_args.join(" ")),
        );
        add(Design, "Model asked for", self.asked_model.clone());
        add(Observed, "Model", self.model.clone());
        add(Observed, "Scripted", yes(self.scripted));
        add(Condition, "Provider", self.provider.clone());
        add(Condition, "Provider's address", self.base_url.clone());
        add(Condition, "Script", short(&self.script_hash));
        add(Condition, "Unmetered", yes(self.unmetered));
        add(Design, "Subscription", yes(self.subscription));
        add(Condition, "Judge", Some(self.judge.clone()));
        add(Condition, "Judge's address", self.judge_base_url.clone());
        add(Condition, "Customer's model", self.customer.clone());
        add(Design, "Arms", Some(self.arms.join(", ")));
        for (arm, skills) in self.skills_by_arm() {
            add(Design, &format!("Skill {arm}"), Some(content_of(&skills)));
            add(
                Circumstance,
                &format!("Source of {arm}"),
                Some(list(skills.iter().filter_map(source))),
            );
        }
        add(Condition, "Suite", Some(self.suite()));
        add(
            Design,
            "Trials of each arm on each task",
            Some(self.trials.to_string()),
        );
        add(
            Design,
            "Margin",
            self.margin
                .map(|it| figures::level(it).replace('%', " points")),
        );
        for (key, label) in LIMITS {
            add(Condition, label, words(&self.limits[key]));
        }
        add(Condition, "No isolation", yes(!self.isolate));
        add(Condition, "Open network", yes(self.open_network));
        add(Condition, "Images", Some(few(self.image_names())));
        let ids = self
            .images
            .values()
            .chain(self.images_used.values().flatten());
        add(
            Circumstance,
            "Builds of the images",
            Some(few(ids.cloned().collect())),
        );
        add(Design, "Sandbox", Some(self.sandbox.clone()));
        add(
            Circumstance,
            "Architecture",
            Some(self.architecture.clone()),
        );
        add(Circumstance, "Docker", self.docker_version.clone());
        add(Design, "skilltrial", Some(self.skilltrial.clone()));
        add(
            Occasion,
            "Seed",
            self.merged_from.is_empty().then(|| self.seed.to_string()),
        );
        add(
            Circumstance,
            "Shard",
            self.shard.map(|shard| shard.to_string()),
        );
        add(
            Occasion,
            "Merged from",
            Some(list(self.merged_from.iter().cloned())),
        );
        add(Design, "Graded again", yes(self.regrade_of.is_some()));
        add(Occasion, "Started", Some(self.started_at.clone()));
        add(Occasion, "Ended", self.finished_at.clone());
        let spend = if self.regrade_of.is_some() {
            "Spent on grading again"
        } else {
            "Spent in all"
        };
        add(Occasion, spend, self.whole_spend().map(figures::dollars));
        aspects
    }

    /// Every aspect in which `other` is not like this run.
    pub(crate) fn differences(&self, other: &Self) -> Vec<Difference> {
        let ours = self.aspects();
        let theirs = other.aspects();
        let values = [&ours, &theirs]
            .map(|aspects| BTreeMap::from_iter(aspects.iter().map(|it| (&*it.label, &*it.value))));
        let only_theirs = theirs
            .iter()
            .filter(|it| !values[0].contains_key(&*it.label));
        let compare = |Aspect { label, bearing, .. }: &Aspect| {
            let [a, b] = values
                .each_ref()
                .map(|it| it.get(&**label).unwrap_or(&NO_FIGURE).to_string());
            (a != b).then(|| Difference {
                aspect: label.clone(),
                bearing: *bearing,
                a,
                b,
            })
        };
        ours.iter().chain(only_theirs).filter_map(compare).collect()
    }

    /// Its size and a hash of its tasks, in whatever order they were named.
    pub(crate) fn suite(&self) -> String {
        let tasks = self.task_contents();
        format!(
            "{} ({})",
            counted(tasks.len(), "task"),
            hash_of(&tasks).short()
        )
    }

    pub(crate) fn task_contents(&self) -> BTreeMap<&str, Option<&Digest>> {
        self.tasks
            .iter()
            .map(|task| (&*task.id, task.content()))
            .collect()
    }

    pub(crate) fn skills_by_arm(&self) -> BTreeMap<&str, Vec<&PinnedSkill>> {
        let mut arms = BTreeMap::<_, Vec<_>>::new();
        self.skills
            .iter()
            .for_each(|skill| arms.entry(skill.arm()).or_default().push(skill));
        arms
    }

    /// Each machine builds its own images, so only their names can be the same.
    fn image_names(&self) -> BTreeSet<String> {
        if self.coordinator.is_none() {
            return self.images.keys().cloned().collect();
        }
        let named = self.tasks.iter().filter_map(|task| task.image.as_ref());
        let used = self.images_used.keys().filter(|name| *name != "default");
        named
            .chain(used)
            .chain(&self.default_image)
            .cloned()
            .collect()
    }
}

/// The kinds and the hash of an arm's skills.
fn content_of(skills: &[&PinnedSkill]) -> String {
    match skills {
        [only] => list(
            [only.install.name().to_owned()]
                .into_iter()
                .chain(short(&only.hash)),
        ),
        _ => {
            let all = Vec::from_iter(skills.iter().map(|it| (&it.id, it.install, &it.hash)));
            format!("{}, {}", counted(all.len(), "skill"), hash_of(&all).short())
        }
    }
}

fn source(skill: &&PinnedSkill) -> Option<String> {
    let path = skill
        .path
        .as_ref()
        .map(|path| format!(" in {path}"))
        .unwrap_or_default();
    Some(format!("{}{path} at {}", skill.repo.as_ref()?, skill.sha))
}

fn short(digest: &Option<Digest>) -> Option<String> {
    Some(digest.as_ref()?.short().to_owned())
}

fn list(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// A suite may have an image for each task.
fn few(images: BTreeSet<String>) -> String {
    match images.len() {
        ..=3 => list(images.into_iter()),
        count => format!("{count} images ({})", hash_of(&images).short()),
    }
}

fn words(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(list(items.iter().filter_map(words))),
        other => Some(other.to_string()),
    }
}
