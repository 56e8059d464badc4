//! A worker as a process of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use skilltrial_bundle::digest_of;
use skilltrial_domain::{AgentKind, Problem};
use skilltrial_proto::{
    KEEPALIVE, Link, RECONNECT_PAUSE, check_coordinator, is_transient, v1::HeartbeatRequest,
};
use skilltrial_worker::{WorkerConfig, sandbox::KubernetesSettings};

use crate::{
    Client, Error,
    backends::{Connected, SandboxKind, connect},
    execute::embedded::host_name,
    image_names::default_image,
    ops::services::{host::allow_many_open_files, worker_folder::WorkerFolder},
    plan::images::get_image,
    request::{
        agents::{self, get_agent},
        provider,
        remote::Remote,
        secret_names::WORKER_TOKEN,
        variables,
    },
};

/// The settings of a worker. Its providers' keys come from the environment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// Its coordinator.
    pub coordinator: Remote,
    /// Its name in results. Unset: the machine's.
    pub name: Option<String>,
    /// How many jobs it runs at once.
    pub slots: usize,
    /// Where they run.
    pub sandbox: SandboxKind,
    /// For the Kubernetes sandbox.
    pub kubernetes: KubernetesSettings,
    /// The image of runs that name none. Unset: on Docker, the default sandbox.
    pub image: Option<String>,
    /// Agents to download unless they are on `PATH`, each with any version that it must have.
    pub agents: Vec<(AgentKind, Option<String>)>,
    /// An agent's executable or package folder. Those on `PATH` are offered too.
    pub agent_bin: Option<PathBuf>,
    /// The same for further agents.
    pub other_agent_bins: Vec<PathBuf>,
    /// The address that goes with its Anthropic key.
    pub base_url: Option<String>,
    /// Where it keeps its cache and undelivered results. Unset: in the user's cache folder.
    pub data_dir: Option<PathBuf>,
    /// The size to which it trims its cache.
    pub cache_bytes: u64,
    /// Whether a sandbox gets the network that its run asks for, private addresses included.
    pub allow_network: bool,
    /// The variables that tasks may have, if their run allows them too.
    pub allowed_variables: BTreeSet<String>,
}

impl From<Remote> for WorkerOptions {
    fn from(coordinator: Remote) -> Self {
        Self {
            coordinator,
            name: None,
            slots: 3,
            sandbox: SandboxKind::default(),
            kubernetes: KubernetesSettings::default(),
            image: None,
            agents: Vec::new(),
            agent_bin: None,
            other_agent_bins: Vec::new(),
            base_url: None,
            data_dir: None,
            cache_bytes: 10 << 30,
            allow_network: false,
            allowed_variables: Default::default(),
        }
    }
}

impl Client {
    /// Works for a coordinator until it is interrupted and has drained.
    pub async fn work(&self, options: &WorkerOptions) -> Result<(), Error> {
        allow_many_open_files();
        let link = options.coordinator.link()?;
        let (number, folder) =
            WorkerFolder::first_free(options.data_dir.as_deref(), &options.coordinator.url)?;
        let host = host_name();
        let name = options.name.clone().unwrap_or(if number == 1 {
            host.clone()
        } else {
            format!("{host}-{number}")
        });
        let mut config = match make_worker_config(self, name, options).await {
            Err(Error::Interrupted) => return Ok(()),
            config => config?,
        };
        // A copy of the folder on another machine must not claim this one's sandboxes.
        config.owner =
            digest_of(format!("{host} {}", folder.mark).as_bytes()).as_str()[..32].to_owned();
        config.outbox = Some(folder.outbox.clone());
        config.cache_bytes = Some(options.cache_bytes);
        config.drain = self.interrupted.clone();
        let Some(admitted) = self
            .interrupted
            .run_until_cancelled(wait_for_coordinator(&options.coordinator, &link))
            .await
        else {
            return Ok(());
        };
        admitted?;
        let platform = config.platform();
        tracing::info!(
            "worker {} has {} {} slots, agents {:?} and providers {:?}",
            config.name,
            config.slots,
            platform.sandbox,
            platform.agents.keys(),
            platform.providers.keys(),
        );
        skilltrial_worker::serve(
            config,
            link,
            folder.cache.clone(),
            self.interrupted_again.clone(),
        )
        .await;
        Ok(())
    }
}

async fn make_worker_config(
    client: &Client,
    name: String,
    options: &WorkerOptions,
) -> Result<WorkerConfig, Error> {
    let providers = provider::offered(options.base_url.as_deref())?;
    let mut programs = BTreeMap::new();
    for kind in AgentKind::programs() {
        let paths = options.agent_bin.iter().chain(&options.other_agent_bins);
        let named = paths
            .map(PathBuf::as_path)
            .find(|path| agents::kind_at(path) == kind);
        let asked = options.agents.iter().find(|(asked, _)| *asked == kind);
        if named.is_some() || asked.is_some() || agents::find(&kind, None, options.sandbox).is_ok()
        {
            let version = asked.and_then(|(_, version)| version.as_deref());
            programs.insert(
                kind.name().to_owned(),
                get_agent(client, &kind, named, version, options.sandbox).await?,
            );
        }
    }
    if programs.is_empty() {
        client.note(
            "this worker has no agent on PATH, so it offers none; --agent NAME downloads one",
        );
    }
    let Connected { backend, docker } =
        connect(client, options.sandbox, &options.kubernetes).await?;
    let mut config = WorkerConfig::new(name, options.slots, backend);
    config.variables = variables::allowed(&options.allowed_variables, &providers)?;
    config.providers = providers;
    config.grants_network = options.allow_network;
    config.agents = programs;
    config.default_image.clone_from(&options.image);
    if let Some(docker) = docker {
        let image = options.image.clone().unwrap_or_else(default_image);
        match get_image(client, &docker, &image).await {
            Ok(_) => config.default_image = Some(image),
            Err(Error::Input(problem)) if options.image.is_none() => {
                client.note(format!(
                    "{problem}; so this worker serves only runs that name their image"
                ));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(config)
}

/// A worker may start before its coordinator, but one with the wrong token should not linger.
async fn wait_for_coordinator(remote: &Remote, link: &Link) -> Result<(), Problem> {
    let mut last_complaint = String::new();
    loop {
        let complaint = match tokio::time::timeout(
            KEEPALIVE,
            link.jobs().heartbeat(HeartbeatRequest::default()),
        )
        .await
        {
            Ok(Ok(answer)) => {
                return check_coordinator(answer.get_ref().protocol)
                    .map_err(|status| remote.problem(&status, WORKER_TOKEN));
            }
            Ok(Err(status)) if !is_transient(&status) => {
                return Err(remote.problem(&status, WORKER_TOKEN));
            }
            Ok(Err(status)) => remote.problem(&status, WORKER_TOKEN).with_remedy(),
            Err(_) => format!("the coordinator at {} does not answer", remote.url),
        };
        if complaint != last_complaint {
            tracing::warn!("waiting, because {complaint}");
        }
        last_complaint = complaint;
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
