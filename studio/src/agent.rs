//! An agent with its model, as a feature gives it work.

use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{check_ready, resolve_models},
};
use skilltrial_domain::{AgentKind, AgentSpec, Digest, Limits, Problem, Provider, RunSpec, Task};

const GENERATOR_TIMEOUT_SEC: u64 = 1500;

#[derive(Clone)]
pub(crate) struct ConfiguredAgent {
    pub options: RunOptions,
    /// A run of its own, with the models and prices chosen.
    pub spec: RunSpec,
}

impl ConfiguredAgent {
    /// Refuses options that could not run such a task.
    pub fn new(options: &RunOptions, task: Task) -> Result<Self, Problem> {
        let options = options.for_side_run();
        Ok(Self {
            spec: resolve_models(&options, task)?,
            options,
        })
    }

    /// The generator. The limits of a trial are not its own, but the run's cap is.
    pub fn new_generator(mut options: RunOptions) -> Result<Self, Problem> {
        options.limits = Limits {
            timeout_sec: GENERATOR_TIMEOUT_SEC,
            memory_mb: options.limits.memory_mb,
            cpus: options.limits.cpus,
            processes: options.limits.processes,
            ..Limits::default()
        };
        Self::new(&options, Task::default())
    }

    /// Which agent and model it is. Stored folders are named by this, so it must not change.
    pub fn identity(&self) -> Digest {
        self.identity_at(self.options.base_url.as_deref())
    }

    /// The same, were `--base-url` that.
    pub fn identity_at(&self, base_url: Option<&str>) -> Digest {
        let RunSpec {
            agent, provider, ..
        } = &self.spec;
        Digest::of_json(&(agent, provider, base_url))
    }

    /// Its judge with no agent, to grade tasks' workspaces as they are.
    pub fn only_judging(&self) -> Self {
        let mut idle = self.clone();
        idle.options.agent = AgentSpec {
            kind: AgentKind::Absent,
            ..AgentSpec::default()
        };
        idle.options.judge = self.spec.judge.as_ref().map(|judge| judge.name.clone());
        idle
    }

    /// Whether it could run a blank task, for free.
    pub async fn check_ready(&self, client: &Client) -> Result<(), Error> {
        let mut options = self.options.clone();
        options.tasks_dir = None;
        options.tasks.clear();
        options.tags.clear();
        check_ready(client, &options).await
    }

    pub fn is_scripted(&self) -> bool {
        matches!(self.spec.provider, Provider::Scripted(_))
    }

    pub fn name(&self) -> String {
        let agent = &self.spec.agent;
        let model = if self.is_scripted() {
            Some("the scripted model")
        } else {
            agent.model.as_deref()
        };
        format!(
            "{} on {}",
            agent.kind.name(),
            model.unwrap_or("its usual model")
        )
    }
}
