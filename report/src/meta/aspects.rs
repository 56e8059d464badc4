//! All that a run pinned, in words: its set-up, its design and its circumstances.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::{Digest, Field, Use, images_in_words, text::counted};

use super::{Meta, PinnedSkill};
use crate::figures::{self, NO_FIGURE};

/// The label of the aspect that stands for all of a run's tasks.
pub(crate) const SUITE: &str = "Suite";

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

impl Bearing {
    fn of(field: &Field) -> Self {
        if field.is_observed() {
            Self::Observed
        } else if field.matters_for(Use::Rank) {
            Self::Condition
        } else {
            Self::Design
        }
    }
}

pub(crate) struct Aspect {
    pub label: String,
    pub value: String,
    pub bearing: Bearing,
}

/// The aspects that have a value.
#[derive(Default)]
struct Aspects(Vec<Aspect>);

impl Aspects {
    fn add(&mut self, bearing: Bearing, label: &str, value: impl Into<Option<String>>) {
        if let Some(value) = value.into()
            && !value.is_empty()
        {
            self.0.push(Aspect {
                label: label.to_owned(),
                value,
                bearing,
            });
        }
    }
}

/// An aspect in which two runs differ.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Difference {
    pub aspect: String,
    pub bearing: Bearing,
    pub a: String,
    pub b: String,
}

impl Meta {
    /// Those that it has a value for.
    pub(crate) fn aspects(&self) -> Vec<Aspect> {
        let mut aspects = Aspects::default();
        for (field, value) in self.setup().values() {
            aspects.add(Bearing::of(&field), &field.label(), value);
        }
        self.add_design(&mut aspects);
        self.add_circumstances(&mut aspects);
        aspects.0
    }

    /// Every aspect in which `other` is not like this run.
    pub(crate) fn differences(&self, other: &Self) -> Vec<Difference> {
        differences(&self.aspects(), &other.aspects())
    }

    /// The first difference in which trials there are, or in how they are counted.
    pub(super) fn difference_in_design(&self, other: &Self) -> Option<Difference> {
        let mut ours = Aspects::default();
        self.add_design(&mut ours);
        let mut theirs = Aspects::default();
        other.add_design(&mut theirs);
        differences(&ours.0, &theirs.0).into_iter().next()
    }

    fn add_design(&self, aspects: &mut Aspects) {
        aspects.add(Bearing::Design, "Arms", self.arms.join(", "));
        for (arm, setup) in &self.arm_setups {
            let settings: Vec<_> = setup
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            let mut words = settings.join(", ");
            // The words stay the same when an agent file, or an account's model, changes.
            if let Some(hash) = self.arm_setup_hashes.get(arm) {
                words += &format!(" ({})", hash.short());
            }
            aspects.add(Bearing::Design, &format!("Set-up of {arm}"), words);
        }
        for (arm, skills) in self.skills_by_arm() {
            aspects.add(
                Bearing::Design,
                &format!("Skill {arm}"),
                content_of(&skills),
            );
        }
        aspects.add(Bearing::Condition, SUITE, self.suite());
        aspects.add(
            Bearing::Design,
            "Trials of each arm on each task",
            self.trials.to_string(),
        );
        let margin = self
            .margin
            .map(|margin| figures::level(margin).replace('%', " points"));
        aspects.add(Bearing::Design, "Margin", margin);
        if self.regrade_of.is_some() {
            aspects.add(Bearing::Design, "Graded again", "yes".to_owned());
        }
    }

    fn add_circumstances(&self, aspects: &mut Aspects) {
        use Bearing::{Circumstance, Occasion};
        for (agent, version) in &self.other_agent_versions {
            aspects.add(
                Circumstance,
                &format!("Version of {agent}"),
                version.clone(),
            );
        }
        for (arm, skills) in self.skills_by_arm() {
            let sources: Vec<_> = skills.into_iter().filter_map(source).collect();
            aspects.add(
                Circumstance,
                &format!("Source of {arm}"),
                sources.join(", "),
            );
        }
        let ids = self
            .images
            .values()
            .chain(self.images_used.values().flatten());
        aspects.add(
            Circumstance,
            "Builds of the images",
            images_in_words(&ids.cloned().collect()),
        );
        aspects.add(Circumstance, "Architecture", self.architecture.clone());
        aspects.add(Circumstance, "Docker", self.docker_version.clone());
        aspects.add(
            Circumstance,
            "Shard",
            self.shard.map(|shard| shard.to_string()),
        );
        if self.merged_from.is_empty() {
            aspects.add(Occasion, "Seed", self.seed.to_string());
        }
        aspects.add(Occasion, "Merged from", self.merged_from.join(", "));
        aspects.add(Occasion, "Started", self.started_at.clone());
        aspects.add(Occasion, "Ended", self.finished_at.clone());
        let spend = if self.regrade_of.is_some() {
            "Spent on grading again"
        } else {
            "Spent in all"
        };
        aspects.add(Occasion, spend, self.whole_spend().map(figures::dollars));
    }

    /// Its size and a hash of its tasks, in whatever order they were named.
    pub(crate) fn suite(&self) -> String {
        let tasks = self.task_contents();
        format!(
            "{} ({})",
            counted(tasks.len(), "task"),
            Digest::of_json(&tasks).short()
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
        for skill in &self.skills {
            arms.entry(skill.arm()).or_default().push(skill);
        }
        arms
    }
}

/// The kinds and the hash of an arm's skills.
fn content_of(skills: &[&PinnedSkill]) -> String {
    if let [only] = skills {
        let kind = only.install.name();
        return match &only.hash {
            Some(hash) => format!("{kind}, {}", hash.short()),
            None => kind.to_owned(),
        };
    }
    let all: Vec<_> = skills
        .iter()
        .map(|skill| (&skill.id, skill.install, &skill.hash))
        .collect();
    format!(
        "{}, {}",
        counted(all.len(), "skill"),
        Digest::of_json(&all).short()
    )
}

fn source(skill: &PinnedSkill) -> Option<String> {
    let path = skill
        .path
        .as_ref()
        .map(|path| format!(" in {path}"))
        .unwrap_or_default();
    Some(format!("{}{path} at {}", skill.repo.as_ref()?, skill.sha))
}

fn differences(ours: &[Aspect], theirs: &[Aspect]) -> Vec<Difference> {
    let our_values = by_label(ours);
    let their_values = by_label(theirs);
    let only_theirs = theirs
        .iter()
        .filter(|aspect| !our_values.contains_key(&*aspect.label));
    let mut differences = Vec::new();
    for Aspect { label, bearing, .. } in ours.iter().chain(only_theirs) {
        let a = our_values.get(&**label).unwrap_or(&NO_FIGURE);
        let b = their_values.get(&**label).unwrap_or(&NO_FIGURE);
        if a != b {
            differences.push(Difference {
                aspect: label.clone(),
                bearing: *bearing,
                a: a.to_string(),
                b: b.to_string(),
            });
        }
    }
    differences
}

fn by_label(aspects: &[Aspect]) -> BTreeMap<&str, &str> {
    aspects
        .iter()
        .map(|aspect| (&*aspect.label, &*aspect.value))
        .collect()
}
