//! A leased trial, with everything that it needs at hand.

mod cache;
mod control;
mod depth;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub(crate) use cache::JobCache;
pub(crate) use control::AttemptControl;
pub(crate) use depth::Depth;
use secrecy::{ExposeSecret, SecretString};
use skilltrial_bundle::{Content, Tree};
use skilltrial_domain::{
    AgentKind, AgentSpec, ArmSetup, Evidence, Fault, FaultKind, Limits, MockServer, RunSpec,
    SKILLS_FOLDER_VARIABLE, Skill, Task, Variable, Variables, WORKSPACE_VARIABLE,
};
use skilltrial_proto::BlobTransfer;

use crate::{
    gateway::Upstream,
    machine::Session,
    sandbox::{Sandbox, SandboxSpec},
};

/// A shorter value is a setting, such as a region, and masking it would garble other text.
const SHORTEST_SECRET: usize = 16;

/// A skill of the trial's own arm, with its files.
#[derive(Clone)]
pub(crate) struct Installable {
    pub skill: Skill,
    pub files: Arc<Tree>,
}

#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub spec: Arc<RunSpec>,
    /// The arm's agent, model and effort.
    pub agent: AgentSpec,
    /// The name of its provider.
    pub provider: Option<String>,
    /// What else the arm has, unless the run's arms differ only in their skills.
    pub setup: Option<ArmSetup>,
    /// A question has a blank one.
    pub task: Task,
    pub grading: Depth,
    pub workspace: Arc<Tree>,
    pub scaffold: Arc<Tree>,
    pub hidden: Arc<Tree>,
    /// A workflow's tools and data.
    pub mock: Arc<Tree>,
    /// It enters no sandbox but the oracle's.
    pub solution: Arc<Tree>,
    pub skills: Vec<Installable>,
    /// Whether those were made for this very task and its image.
    pub has_skills_of_task: bool,
    /// The other arms' skills, which must not show up. Their files are not fetched.
    pub rivals: Vec<Skill>,
    pub sandbox: SandboxSpec,
    pub upstream: Upstream,
    pub judge_upstream: Upstream,
    pub customer_upstream: Upstream,
    pub model_client_sandbox: SandboxSpec,
    /// The worker's variables that the run allows.
    pub variables: BTreeMap<String, SecretString>,
    /// On a task's own machine: how commands run just now.
    pub session: Option<Session>,
    /// What points commands at the worker's proxy, in a phase that has one.
    pub proxy_env: Vec<(String, String)>,
    /// In a control: whether the verifier is guarded as if processes had been left running.
    pub assumes_other_processes: bool,
    /// The evidence to grade again, with its blobs at hand.
    pub stored: Option<Evidence>,
    pub blobs: &'a BlobTransfer,
    pub control: &'a AttemptControl,
}

impl Job<'_> {
    pub fn model(&self) -> Option<&str> {
        self.agent
            .model
            .as_deref()
            .or(self.task.agent.model.as_deref())
            .or(self.agent.usual_model())
    }

    /// Fetches again any of the task's files that the cache has lost or damaged since the job began.
    /// A tree reads from its file each time, and a trial may last an hour.
    pub async fn restore_files(&self) -> Result<(), Fault> {
        let task = &self.task;
        let mut bundles = vec![&task.workspace, &task.hidden, &task.solution];
        bundles.extend(self.own_skills().map(|skill| &skill.bundle));
        for bundle in bundles {
            let Some(digest) = bundle else { continue };
            self.blobs.download(digest).await.map_err(|status| {
                let cause = format!("the task's files were damaged: {}", status.message());
                Fault::new(FaultKind::Worker, cause)
            })?;
        }
        Ok(())
    }

    /// What the task and then the arm add to the agent's system prompt.
    pub fn system_prompt(&self) -> Option<String> {
        let of_arm = self
            .setup
            .as_ref()
            .and_then(|setup| setup.prompt.as_deref());
        let of_task = self.task.agent.system_prompt.as_deref();
        let texts: Vec<_> = of_task.into_iter().chain(of_arm).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// The tools, or rules for them, that the task or the arm denies the agent.
    pub fn denied_tools(&self) -> impl Iterator<Item = &String> {
        let of_arm = self.setup.iter().flat_map(|setup| &setup.denied_tools);
        self.task.agent.denied_tools.iter().chain(of_arm)
    }

    /// The arm's own MCP servers that the agent must have.
    pub fn required_servers(&self) -> impl Iterator<Item = &String> {
        let servers = self.setup.iter().flat_map(|setup| &setup.servers);
        servers.filter(|name| !self.is_allowed_to_break(name))
    }

    fn is_allowed_to_break(&self, server: &str) -> bool {
        let mut allowed = self.spec.allow_broken.iter();
        allowed.any(|name| name.eq_ignore_ascii_case(server))
    }

    /// The skills of the trial's own arm.
    pub fn own_skills(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().map(|own| &own.skill)
    }

    /// The task's mock servers that this arm has.
    pub fn mocks(&self) -> impl Iterator<Item = &MockServer> {
        self.task.mocks.iter().filter(|server| {
            server.plugin.is_none() || self.own_skills().any(|skill| skill.plugin == server.plugin)
        })
    }

    /// The limits that the gateway enforces. Claude Code counts its own turns, without its subagents'.
    pub fn gateway_limits(&self) -> Limits {
        let task_turns = match self.agent.kind {
            AgentKind::ClaudeCode => None,
            _ => self.task.agent.max_turns,
        };
        Limits {
            turns: self.spec.limits.turns.into_iter().chain(task_turns).min(),
            ..self.spec.limits.clone()
        }
    }

    /// The variables of the agent's commands.
    pub fn agent_env(&self, sandbox: &Sandbox) -> Vec<(String, String)> {
        let mut env = self.env(sandbox);
        env.extend(self.task.agent.env.clone());
        if self.grading == Depth::Nothing {
            env.push((SKILLS_FOLDER_VARIABLE.to_owned(), sandbox.skills()));
            env.push((WORKSPACE_VARIABLE.to_owned(), self.workdir(sandbox)));
            // With no network, each `npx` would otherwise keep trying for over a minute.
            env.push(("npm_config_fetch_retries".to_owned(), "0".to_owned()));
        }
        env
    }

    /// The variables of any command in the current phase.
    pub fn env(&self, sandbox: &Sandbox) -> Vec<(String, String)> {
        let own = match &self.session {
            Some(session) => session.env.clone(),
            None => sandbox.agent_env(),
        };
        [own, self.proxy_env.clone()].concat()
    }

    /// Where commands start.
    pub fn workdir(&self, sandbox: &Sandbox) -> String {
        match &self.session {
            Some(session) => session.workdir.clone(),
            None => sandbox.workspace(),
        }
    }

    /// The agent's home.
    pub fn home(&self, sandbox: &Sandbox) -> String {
        match &self.session {
            Some(session) => session.home.clone(),
            None => sandbox.home(),
        }
    }

    /// For an agent that goes around the gateway: the variable with its key.
    pub fn own_key(&self) -> Option<(String, String)> {
        let (name, value) = self
            .variables
            .get_key_value(self.agent.direct_access()?.0)?;
        Some((name.clone(), value.expose_secret().to_owned()))
    }

    /// A task's variables with their values. The client has refused a task that would lack one.
    pub fn expand(&self, variables: &Variables) -> Vec<(String, String)> {
        variables
            .iter()
            .filter_map(|(name, variable)| Some((name.clone(), self.value_of(variable)?)))
            .collect()
    }

    fn value_of(&self, variable: &Variable) -> Option<String> {
        match variable {
            Variable::Text(text) => Some(text.clone()),
            Variable::Host { name, default } => match self.variables.get(name) {
                Some(value) => Some(value.expose_secret().to_owned()),
                None => default.clone(),
            },
        }
    }

    /// The values of allowed variables that must stay out of evidence, both as JSON escapes them and
    /// as they are.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for value in self.variables.values() {
            let value = value.expose_secret();
            if value.len() >= SHORTEST_SECRET {
                let quoted = serde_json::Value::from(value).to_string();
                secrets.push(quoted[1..quoted.len() - 1].to_owned());
                secrets.push(value.to_owned());
            }
        }
        secrets
    }

    /// `tree` without each file that holds one of [`Self::secrets`].
    pub fn without_secrets(&self, tree: &Tree) -> Tree {
        let secrets = self.secrets();
        tree.filter(|path| {
            !tree
                .content(path)
                .is_some_and(|file| may_hold_any(file, &secrets))
        })
    }

    /// `text` without any of [`Self::secrets`].
    pub fn conceal(&self, text: String) -> String {
        self.secrets()
            .iter()
            .fold(text, |text, secret| text.replace(secret, "***"))
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(
            self.task
                .timeout_sec
                .unwrap_or(self.spec.limits.timeout_sec),
        )
    }
}

/// A file that can't be read counts as holding one.
fn may_hold_any(file: &Content, secrets: &[String]) -> bool {
    secrets
        .iter()
        .any(|secret| file.holds(secret.as_bytes()).unwrap_or(true))
}
