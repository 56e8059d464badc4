//! The conditions that a run compares.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{AgentSpec, Digest, Provider, Skill, Usd};

/// The id of the arm with no skill, which is the baseline unless the user names another.
pub const BASELINE: &str = "none";

/// One condition of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Arm {
    /// Its name in results: [`BASELINE`], or its skills' ids, with a version where two arms share one.
    pub id: String,
    /// The skills of every task that `per_task` does not name.
    pub skills: Vec<Skill>,
    /// Skills by task id.
    pub per_task: BTreeMap<String, Vec<Skill>>,
    /// What it cost to learn those, where that is known.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub learning_cost: Option<Usd>,
    /// The rest of its set-up. Every arm of a run has one, unless they differ only in their skills.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub setup: Option<ArmSetup>,
}

impl Arm {
    /// The bare agent.
    pub fn baseline() -> Self {
        Self {
            id: BASELINE.to_owned(),
            ..Self::default()
        }
    }

    /// One skill on every task.
    pub fn of(skill: Skill) -> Self {
        Self {
            id: skill.id.clone(),
            skills: vec![skill],
            ..Self::default()
        }
    }

    /// What this arm installs for a task.
    pub fn skills_for(&self, task_id: &str) -> &[Skill] {
        self.per_task.get(task_id).unwrap_or(&self.skills)
    }

    /// The different commits of a task's skills, joined by `+`. The baseline has none.
    pub fn sha_for(&self, task_id: &str) -> Option<String> {
        let mut shas = Vec::new();
        for sha in self.skills_for(task_id).iter().map(Skill::sha) {
            if !shas.contains(&sha) {
                shas.push(sha);
            }
        }
        (!shas.is_empty()).then(|| shas.join("+"))
    }

    /// Every skill that it installs for any task.
    pub fn all_skills(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().chain(self.per_task.values().flatten())
    }

    /// Whether its trials would be the same as those of `other`.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let mut tasks = self.per_task.keys().chain(other.per_task.keys());
        let ours = self.setup.as_ref().map(ArmSetup::fingerprint);
        let theirs = other.setup.as_ref().map(ArmSetup::fingerprint);
        ours == theirs
            && are_alike(&self.skills, &other.skills)
            && tasks.all(|task| are_alike(self.skills_for(task), other.skills_for(task)))
    }
}

/// Whether they are the same files, in any order and under any names.
fn are_alike(ours: &[Skill], theirs: &[Skill]) -> bool {
    contents(ours) == contents(theirs)
}

fn contents(skills: &[Skill]) -> BTreeSet<(&str, Option<&Digest>, Option<&String>)> {
    skills
        .iter()
        .map(|skill| {
            (
                skill.kind.name(),
                skill.bundle.as_ref(),
                skill.plugin.as_ref(),
            )
        })
        .collect()
}

/// What an arm has besides its skills.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ArmSetup {
    /// Its agent, model and effort.
    pub agent: AgentSpec,
    /// Who answers that agent's model calls.
    pub provider: Provider,
    /// The MCP servers that `mcp` gives it. Their file is among its skills.
    pub servers: BTreeSet<String>,
    /// Text to add to the agent's system prompt.
    pub prompt: Option<String>,
    /// Tools, or rules for them, that the agent is denied.
    pub denied_tools: BTreeSet<String>,
    /// Globs of the task's files that the agent does not get. They are back for grading.
    pub without: BTreeSet<String>,
    /// For a placebo: the arm whose skills its text stands in for.
    pub placebo_of: Option<String>,
    /// All this and its skills in words, by the name of each [`ArmKey`] that has a value.
    pub description: BTreeMap<String, String>,
}

impl ArmSetup {
    /// The hash of all in it that can change a trial.
    pub fn fingerprint(&self) -> Digest {
        let Self {
            agent,
            provider,
            prompt,
            denied_tools,
            without,
            servers: _,
            placebo_of: _,
            description: _,
        } = self;
        Digest::of_json(&(agent, provider, prompt, denied_tools, without))
    }
}

/// A way in which arms can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArmKey {
    /// The agent.
    Agent,
    /// Who serves its model.
    Provider,
    /// The model.
    Model,
    /// How hard that reasons.
    Effort,
    /// The skills.
    Skills,
    /// A file of MCP servers.
    Mcp,
    /// A file that is added to the system prompt.
    Prompt,
    /// The tools that the agent is denied.
    DenyTools,
    /// The task's files that the agent does not get.
    Without,
}

impl ArmKey {
    /// In the order that reports show them.
    pub const ALL: [Self; 9] = [
        Self::Agent,
        Self::Provider,
        Self::Model,
        Self::Effort,
        Self::Skills,
        Self::Mcp,
        Self::Prompt,
        Self::DenyTools,
        Self::Without,
    ];

    /// The name used in flags and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Provider => "provider",
            Self::Model => "model",
            Self::Effort => "effort",
            Self::Skills => "skills",
            Self::Mcp => "mcp",
            Self::Prompt => "prompt",
            Self::DenyTools => "deny-tools",
            Self::Without => "without",
        }
    }

    /// Its name in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Agent => "Agent",
            Self::Provider => "Provider",
            Self::Model => "Model",
            Self::Effort => "Effort",
            Self::Skills => "Skills",
            Self::Mcp => "MCP servers",
            Self::Prompt => "Added prompt",
            Self::DenyTools => "Denied tools",
            Self::Without => "Files taken out",
        }
    }

    /// The word for having no value, which users may also give as one.
    pub fn word_for_unset(self) -> &'static str {
        match self {
            Self::Agent | Self::Provider | Self::Model | Self::Effort => "default",
            _ => "none",
        }
    }
}
