//! What workers offer, and what runs need.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{AgentKind, Digest, Provider, Question, RunSpec};

/// The name of the sandbox that isolates nothing and has no images.
pub const PROCESS_SANDBOX: &str = "process";

/// All about a worker that could change a trial's result. A run keeps that of its first worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Platform {
    /// The kind of sandbox.
    pub sandbox: String,
    /// Whether its sandboxes were allowed a network, because none could be denied them.
    pub open_network: bool,
    /// The processor's architecture.
    pub architecture: String,
    /// The image of tasks that name none.
    pub default_image: Option<String>,
    /// The hash of each agent's executable, by the agent's name.
    pub agents: BTreeMap<String, Digest>,
    /// The address of each provider for which it has a key, by the provider's name.
    pub providers: BTreeMap<String, String>,
    /// Whether its key for Anthropic is a subscription's token.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub subscription: bool,
    /// Whether it gives a sandbox the network that its run asks for.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub grants_network: bool,
    /// The names of the variables that it lets tasks have.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub variables: BTreeSet<String>,
}

impl Platform {
    /// The first thing that sets `other` apart from this one.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let aspects = [
            ("kind of sandbox", self.sandbox != other.sandbox),
            ("network", self.open_network != other.open_network),
            ("architecture", self.architecture != other.architecture),
            ("default image", self.default_image != other.default_image),
            ("build of the agent", self.agents != other.agents),
            ("provider's address", self.providers != other.providers),
            ("kind of key", self.subscription != other.subscription),
        ];
        aspects
            .into_iter()
            .find_map(|(aspect, differs)| differs.then_some(aspect))
    }
}

/// What a worker advertises.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Offer {
    /// Its release of skilltrial.
    pub version: String,
    /// How many jobs it runs at once.
    pub slots: u32,
    /// Why it takes no job for now, as in "is draining".
    pub unavailable: Option<String>,
    /// What it runs them on.
    #[serde(flatten)]
    pub platform: Platform,
}

/// What a worker must have to serve a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Needs {
    sandbox: Option<String>,
    default_image: bool,
    named_image: bool,
    agent: Option<String>,
    agent_hash: Option<Digest>,
    /// Those of other arms, and Claude Code where it only serves the judge or the customer.
    #[serde(skip_serializing_if = "crate::is_default")]
    other_agents: BTreeSet<String>,
    #[serde(skip_serializing_if = "crate::is_default")]
    other_agent_hashes: BTreeMap<String, Digest>,
    providers: BTreeSet<String>,
    #[serde(skip_serializing_if = "crate::is_default")]
    network: bool,
    #[serde(skip_serializing_if = "crate::is_default")]
    variables: BTreeSet<String>,
    #[serde(skip_serializing_if = "crate::is_default")]
    own_machine: bool,
}

impl Needs {
    /// Those of `spec`.
    pub fn of(spec: &RunSpec) -> Self {
        if let Some(needs) = &spec.needs {
            return needs.clone();
        }
        let runs_agent = !spec.is_regrade() && !spec.only_asks();
        let judges_in_sandbox = spec.other_models().any(|model| model.through_cli);

        let mut programs = Vec::new();
        if runs_agent {
            let kinds = spec.agents().map(|agent| &agent.kind);
            let kinds = kinds.filter(|kind| kind.is_program());
            programs.extend(kinds.map(|kind| kind.descriptor().name));
        }
        if judges_in_sandbox {
            programs.push(AgentKind::ClaudeCode.descriptor().name);
        }
        let agent = programs.first().copied();
        programs.retain(|name| Some(*name) != agent);
        let starts_sandboxes = !spec.only_asks() || judges_in_sandbox;
        Self {
            sandbox: spec.sandbox.clone(),
            default_image: starts_sandboxes
                && spec.image.is_none()
                && (spec.only_asks() || spec.tasks.iter().any(|task| task.image.is_none())),
            named_image: spec.image.is_some() || spec.tasks.iter().any(|task| task.image.is_some()),
            agent: agent.map(str::to_owned),
            other_agents: programs.into_iter().map(str::to_owned).collect(),
            other_agent_hashes: spec.other_agent_hashes.clone(),
            agent_hash: spec.agent_hash.clone(),
            providers: named_providers(spec, runs_agent),
            network: spec
                .tasks
                .iter()
                .any(|task| !spec.network_of(task).is_closed()),
            variables: spec.variables(),
            own_machine: spec.tasks.iter().any(|task| task.environment.is_some()),
        }
    }

    /// The agent whose executable is needed, if any.
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// Every agent whose executable is needed.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.agent
            .iter()
            .chain(&self.other_agents)
            .map(String::as_str)
    }

    fn hash_of(&self, agent: &str) -> Option<&Digest> {
        match &self.agent_hash {
            Some(hash) if self.agent() == Some(agent) => Some(hash),
            _ => self.other_agent_hashes.get(agent),
        }
    }

    /// The part of `offered` that the run would use, or what it lacks, as in "has no key for x".
    pub fn take_from(&self, offered: &Platform) -> Result<Platform, String> {
        if let Some(wanted) = &self.sandbox
            && *wanted != offered.sandbox
        {
            return Err(format!("has the {} sandbox, not {wanted}", offered.sandbox));
        }
        let needs_images = self.own_machine || (self.named_image && self.sandbox.is_none());
        if needs_images && offered.sandbox == PROCESS_SANDBOX {
            return Err("has the process sandbox, which would ignore the run's image".to_owned());
        }
        if self.network && !offered.grants_network {
            return Err("was started without --allow-network".to_owned());
        }
        if let Some(name) = self.variables.difference(&offered.variables).next() {
            return Err(format!("was started without --allow-env {name}"));
        }
        let mut used = Platform {
            sandbox: offered.sandbox.clone(),
            open_network: offered.open_network,
            architecture: offered.architecture.clone(),
            subscription: offered.subscription && self.providers.contains("anthropic"),
            grants_network: self.network,
            variables: self.variables.clone(),
            ..Platform::default()
        };
        if self.default_image && offered.sandbox != PROCESS_SANDBOX {
            let lack = "has no default image, so the run or the worker needs --image";
            used.default_image = Some(offered.default_image.clone().ok_or(lack)?);
        }
        for agent in self.agents() {
            let digest = offered
                .agents
                .get(agent)
                .ok_or_else(|| format!("has no {agent}"))?;
            if self.hash_of(agent).is_some_and(|hash| hash != digest) {
                return Err(format!("has another build of {agent} than the run names"));
            }
            used.agents.insert(agent.to_owned(), digest.clone());
        }
        for name in &self.providers {
            let url = offered
                .providers
                .get(name)
                .ok_or_else(|| format!("has no key for {name}"))?;
            used.providers.insert(name.clone(), url.clone());
        }
        Ok(used)
    }
}

fn named_providers(spec: &RunSpec, runs_agent: bool) -> BTreeSet<String> {
    let mut providers: Vec<_> = spec.other_models().map(|model| &model.provider).collect();
    if runs_agent {
        providers.extend(spec.agents_providers());
    }
    for question in &spec.questions {
        match question {
            Question::Ready { provider, .. } => providers.push(provider),
            Question::Claims { .. } | Question::Fairness(_) => {}
        }
    }
    let mut names = BTreeSet::new();
    for provider in providers {
        if let Provider::Named(name) = provider {
            names.insert(name.clone());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Task;

    #[test]
    fn a_run_pins_only_what_it_uses() {
        let provider = Provider::Named("anthropic".into());
        let needs = Needs::of(&RunSpec {
            provider,
            tasks: vec![Task::default()],
            ..RunSpec::default()
        });
        let mut offered = Platform {
            sandbox: "docker".into(),
            ..Platform::default()
        };
        assert!(
            needs
                .take_from(&offered)
                .unwrap_err()
                .contains("no default image")
        );
        offered.default_image = Some("image".into());
        assert_eq!(needs.take_from(&offered).unwrap_err(), "has no claude-code");
        offered
            .agents
            .insert("claude-code".into(), Digest::from_hash(&[1; 32]));
        assert_eq!(
            needs.take_from(&offered).unwrap_err(),
            "has no key for anthropic"
        );
        offered
            .providers
            .insert("anthropic".into(), "https://a".into());
        let pinned = needs.take_from(&offered).unwrap();

        offered
            .providers
            .insert("openai".into(), "https://b".into());
        assert_eq!(pinned.difference(&needs.take_from(&offered).unwrap()), None);
        offered
            .agents
            .insert("claude-code".into(), Digest::from_hash(&[2; 32]));
        let upgraded = needs.take_from(&offered).unwrap();
        assert_eq!(pinned.difference(&upgraded), Some("build of the agent"));
    }
}
