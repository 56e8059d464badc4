//! Puts a worker together from what this machine has.

use std::{collections::BTreeMap, sync::Arc};

use skilltrial_domain::{Needs, Problem, RunSpec};
use skilltrial_worker::{
    Endpoint, WorkerConfig,
    sandbox::{Backend, Docker, Kubernetes, LocalProcess},
};

use crate::{
    Client, Error, KubernetesSettings, RunOptions, SandboxKind,
    agents::{describe, kind_at, kind_named, own_key},
    variables,
};

/// The worker of a run in this process.
pub(crate) struct LocalWorker {
    pub worker: WorkerConfig,
    /// Image ids by the names that the user gave.
    pub images: BTreeMap<String, String>,
    pub docker_version: Option<String>,
}

/// A backend, which is also given as itself if it is Docker.
type Connected = (Arc<dyn Backend>, Option<Arc<Docker>>);

impl Client {
    /// Makes the worker that can serve `spec`, and pins the spec's images where it can.
    pub(crate) async fn equip_here(
        &self,
        spec: &mut RunSpec,
        endpoints: BTreeMap<String, Endpoint>,
        options: &RunOptions,
    ) -> Result<LocalWorker, Error> {
        let needs = Needs::of(spec);
        let mut wanted = Vec::new();
        for name in needs.agents() {
            // The flags are the agent's, unless Claude Code only serves a judge for one that has no program.
            let kind = kind_named(name);
            let is_first = needs.agent() == Some(name);
            let named = options
                .agent_bin
                .as_deref()
                .filter(|path| is_first && (kind == spec.agent.kind || kind_at(path) == kind));
            let version = spec
                .agent
                .version
                .clone()
                .filter(|_| kind == spec.agent.kind);
            // A download is left until the quicker checks have passed.
            describe(&kind, named, version.as_deref(), options.sandbox)?;
            wanted.push((kind, named, version));
        }
        let (backend, docker): Connected = match !spec.purpose.only_asks() || !wanted.is_empty() {
            true => self.connect(options.sandbox, &options.kubernetes).await?,
            false => (
                Arc::new(LocalProcess::new().map_err(anyhow::Error::from)?),
                None,
            ),
        };
        spec.sandbox = Some(backend.name().to_owned());
        let mut worker = WorkerConfig::new("local", options.concurrency.max(1), backend);
        worker.variables = variables::allowed(&options.limits.allowed_variables, &endpoints)?;
        if let Some((key, _)) = spec.direct_access() {
            worker
                .variables
                .insert(key.to_owned(), own_key(key)?.into());
            self.note(format!("{key} goes into the sandbox, where skills and tasks can read it, and nothing is metered"));
        }
        worker.providers = endpoints;
        worker.grants_network = true;
        for (kind, named, version) in wanted {
            let program = self
                .get_agent(&kind, named, version.as_deref(), options.sandbox)
                .await?;
            worker.agents.insert(kind.name().to_owned(), program);
        }
        let mut local_worker = LocalWorker {
            worker,
            images: BTreeMap::new(),
            docker_version: None,
        };
        if let Some(docker) = docker {
            local_worker.images = self.pin_images(&docker, spec).await?;
            for (name, id) in local_worker
                .images
                .iter()
                .filter(|_| needs.agent().is_some())
            {
                if let Some(other) = docker.foreign_architecture(id).await? {
                    let cause = format!(
                        "the image {name} is for {other}, and the agent for {}",
                        std::env::consts::ARCH
                    );
                    return Err(Problem::new(cause, format!("run it on an {other} machine")).into());
                }
            }
            local_worker.docker_version = docker.version().map(str::to_owned);
        }
        Ok(local_worker)
    }

    /// Reaches a kind of sandbox, and says what it will not enforce.
    pub(crate) async fn connect(
        &self,
        kind: SandboxKind,
        settings: &KubernetesSettings,
    ) -> Result<Connected, Error> {
        match kind {
            SandboxKind::Docker => {
                let docker = Arc::new(Docker::connect().await?);
                for limit in docker.unenforced_limits() {
                    self.note(format!(
                        "this Docker engine cannot enforce the {limit} limit"
                    ));
                }
                Ok((docker.clone(), Some(docker)))
            }
            SandboxKind::Process => {
                LocalProcess::check_host()?;
                self.note("the process sandbox isolates nothing: the agent can reach your files and the network");
                Ok((
                    Arc::new(LocalProcess::new().map_err(anyhow::Error::from)?),
                    None,
                ))
            }
            SandboxKind::Kubernetes => {
                if settings.tools_image.is_none() {
                    let remedy =
                        "give --tools-image an image of this very build; images/service makes one";
                    return Err(
                        Problem::new("pods have nowhere to get the guest from", remedy).into(),
                    );
                }
                let mut cluster = Kubernetes::connect(settings.clone()).await?;
                self.note("checking that the cluster cuts sandboxes off from the network");
                let checked = cluster.check_network(&self.interrupted).await;
                if self.interrupted.is_cancelled() {
                    return Err(Error::Interrupted);
                }
                checked?;
                if cluster.has_open_network() {
                    self.note(
                        "it does not, so agents can reach whatever a pod can; results will say so",
                    );
                }
                self.note("a pod cannot have --max-processes; the kubelet's podPidsLimit applies");
                Ok((Arc::new(cluster), None))
            }
        }
    }
}
