//! An agent with its model, as a feature gives it work.

use std::path::PathBuf;

use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{ProviderAddress, check_ready, provider_address, resolve_models},
};
use skilltrial_domain::{AgentKind, AgentSpec, Digest, Limits, Problem, Provider, RunSpec, Task};

use crate::stored_batches::metas_of;

const GENERATOR_TIMEOUT_SEC: u64 = 1500;

#[derive(Clone)]
pub(crate) struct ConfiguredAgent {
    pub options: RunOptions,
    /// A run of its own, with the models and prices chosen.
    pub spec: RunSpec,
    address: Option<ProviderAddress>,
}

impl ConfiguredAgent {
    /// Refuses options that could not run such a task.
    pub fn new(options: &RunOptions, task: Task) -> Result<Self, Problem> {
        let options = options.for_side_run();
        let spec = resolve_models(&options, task)?;
        Ok(Self {
            address: provider_address(&spec, &options)?,
            spec,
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

    /// The generator of tasks that need none.
    pub fn absent(options: &RunOptions) -> Result<Self, Problem> {
        let mut options = options.clone();
        options.agent = AgentSpec {
            kind: AgentKind::Absent,
            ..AgentSpec::default()
        };
        options.provider = None;
        options.base_url = None;
        options.judge = Some("none".to_owned());
        Self::new_generator(options)
    }

    pub fn is_absent(&self) -> bool {
        self.spec.agent.kind == AgentKind::Absent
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

    /// The identity that names its work, the same whether a flag or a variable gives its address.
    ///
    /// `stored_runs` gives the runs of the work that is stored under an identity, if any is. The
    /// first release named work by the flag alone, so only its runs tell what a variable said.
    pub fn find_identity(&self, stored_runs: impl Fn(&Digest) -> Option<Vec<PathBuf>>) -> Digest {
        let Some(address) = &self.address else {
            return self.identity();
        };
        let with_address = self.identity_at(Some(&address.url));
        let without_address = self.identity_at(None);
        for identity in [
            self.identity(),
            with_address.clone(),
            without_address.clone(),
        ] {
            if let Some(runs) = stored_runs(&identity)
                && (identity != without_address || !ran_elsewhere(runs, address))
            {
                return identity;
            }
        }
        if address.is_usual {
            without_address
        } else {
            with_address
        }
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
        if self.is_absent() {
            return "no model".to_owned();
        }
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

/// Whether the runs show addresses, and this is none of them.
fn ran_elsewhere(runs: Vec<PathBuf>, address: &ProviderAddress) -> bool {
    let used: Vec<_> = metas_of(runs.into_iter())
        .filter_map(|meta| meta.base_url)
        .collect();
    !used.is_empty() && !used.contains(&address.public_url)
}

#[cfg(test)]
mod tests {
    use skilltrial_client::internal::write_json;
    use skilltrial_report::Meta;

    use super::*;

    fn agent_at(url: &str) -> ConfiguredAgent {
        let mut options = RunOptions::default();
        options.agent.kind = AgentKind::Builtin;
        options.judge = Some("none".to_owned());
        options.base_url = Some(url.to_owned());
        ConfiguredAgent::new(&options, Task::default()).unwrap()
    }

    /// The identity of an agent at `url`, where only `stored` has work, in the run `run`.
    fn identity_found(url: &str, stored: &Digest, run: &std::path::Path) -> Digest {
        agent_at(url).find_identity(|identity| (identity == stored).then(|| vec![run.to_owned()]))
    }

    #[test]
    fn work_that_the_first_release_stored_is_found_at_its_address_and_no_other() {
        let url = "http://127.0.0.1:1";
        let agent = agent_at(url);
        let run = tempfile::tempdir().unwrap();
        let mut meta = Meta::of(&agent.spec);
        meta.base_url = Some(url.to_owned());
        write_json(&run.path().join("meta.json"), &meta).unwrap();

        let by_variable = agent.identity_at(None);
        assert_eq!(identity_found(url, &by_variable, run.path()), by_variable);
        let other = "http://127.0.0.1:2";
        assert_ne!(identity_found(other, &by_variable, run.path()), by_variable);

        let with_slash = format!("{url}/");
        let by_flag = agent.identity_at(Some(&with_slash));
        assert_eq!(identity_found(&with_slash, &by_flag, run.path()), by_flag);
    }
}
