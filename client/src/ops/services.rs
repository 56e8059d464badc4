//! The coordinator and the worker as processes of their own.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use etcetera::BaseStrategy;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use secrecy::SecretString;
use skilltrial_bundle::{BlobStore, FolderLock, digest_of, private_folder};
use skilltrial_coordinator::{Access, Coordinator, Listener, Settings, Tls};
use skilltrial_domain::{AgentKind, Problem};
use skilltrial_proto::{
    KEEPALIVE, Link, RECONNECT_PAUSE, TOKEN_REMEDY, check_coordinator, is_transient,
    v1::HeartbeatRequest,
};
use skilltrial_worker::{WorkerConfig, sandbox::KubernetesSettings};

use crate::{
    Client, Error,
    backends::{Connected, SandboxKind, connect},
    files::write_atomically,
    image_names::default_image,
    plan::images::get_image,
    request::{
        agents::{self, get_agent},
        cache::cache_folder,
        credentials::variable,
        provider,
        remote::{CLIENT_TOKEN, Remote, WORKER_TOKEN},
    },
};

/// The settings of a coordinator. Its tokens come from the environment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CoordinatorOptions {
    /// A host and port.
    pub listen: String,
    /// Where it keeps runs. Unset: in the user's data folder.
    pub data_dir: Option<PathBuf>,
    /// The PEM files of its certificate chain and key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// How long a worker may be silent before another takes its trials.
    pub lease_ttl: Duration,
}

impl Default for CoordinatorOptions {
    fn default() -> Self {
        let lease_ttl = Settings::default().lease_ttl;
        Self {
            listen: "127.0.0.1:7420".to_owned(),
            data_dir: None,
            tls: None,
            lease_ttl,
        }
    }
}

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
    /// The address that goes with its Anthropic key.
    pub base_url: Option<String>,
    /// Where it keeps its cache and undelivered results. Unset: in the user's cache folder.
    pub data_dir: Option<PathBuf>,
    /// The size to which it trims its cache.
    pub cache_bytes: u64,
    /// Whether a sandbox gets the network that its run asks for, private addresses included.
    pub allow_network: bool,
    /// The variables that tasks may have, if their run allows them too.
    pub allowed_variables: std::collections::BTreeSet<String>,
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
            base_url: None,
            data_dir: None,
            cache_bytes: 10 << 30,
            allow_network: false,
            allowed_variables: Default::default(),
        }
    }
}

/// A numbered folder that one worker has to itself. A worker that restarts finds it again.
pub(crate) struct WorkerFolder {
    pub cache: BlobStore,
    pub outbox: PathBuf,
    /// Made up once, to mark the sandboxes of whoever holds the folder.
    mark: String,
    _lock: FolderLock,
}

impl WorkerFolder {
    /// Under which the workers of each coordinator have their folders, unless they are given others.
    pub fn usual_root() -> Option<PathBuf> {
        Some(cache_folder()?.join("workers"))
    }

    /// `None` while a worker holds it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        private_folder(path)?;
        let Some(lock) = FolderLock::try_take(&path.join("worker.lock"))? else {
            return Ok(None);
        };
        let mark_file = path.join("mark");
        if !mark_file.exists() {
            write_atomically(&mark_file, &format!("{:032x}", rand::random::<u128>()))?;
        }
        let cache = BlobStore::durable(&path.join("blobs"))?;
        let mark = fs::read_to_string(mark_file)?;
        Ok(Some(Self {
            cache,
            outbox: path.join("outbox"),
            mark,
            _lock: lock,
        }))
    }

    fn first_free(options: &WorkerOptions) -> Result<(u32, Self), Problem> {
        let usual = || {
            Some(Self::usual_root()?.join(digest_of(options.coordinator.url.as_bytes()).short()))
        };
        let root = options
            .data_dir
            .clone()
            .or_else(usual)
            .ok_or_else(no_home)?;
        let mut number = 1;
        loop {
            match Self::try_take(&root.join(number.to_string())) {
                Ok(Some(folder)) => return Ok((number, folder)),
                Ok(None) => number += 1,
                Err(error) => return Err(Problem::unwritable(&root, error)),
            }
        }
    }
}

impl Client {
    /// Serves clients and workers until it is interrupted.
    pub async fn coordinate(&self, options: &CoordinatorOptions) -> Result<(), Error> {
        allow_many_open_files();
        let mut settings = Settings::default();
        settings.access = access()?;
        settings.lease_ttl = options.lease_ttl;
        let tls = options.tls.clone().map(|(cert, key)| Tls { cert, key });
        let listener = Listener::bind(&options.listen, tls.as_ref(), &settings.access)?;
        if settings.access.is_open() {
            tracing::warn!("{CLIENT_TOKEN} is not set, so any user of this machine can run trials");
        }
        let usual = || {
            Some(
                etcetera::choose_base_strategy()
                    .ok()?
                    .data_dir()
                    .join("skilltrial/coordinator"),
            )
        };
        let data_dir = options
            .data_dir
            .clone()
            .or_else(usual)
            .ok_or_else(no_home)?;
        let coordinator = Coordinator::open_with(&data_dir, settings).map_err(|error| {
            Problem::new(format!("{error:#}"), "stop any other coordinator there, restore the folder with its blobs/ from a backup, or choose another --data-dir")
        })?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        tracing::info!(
            "listening on {scheme}://{}, with runs in {}",
            listener.address,
            data_dir.display()
        );
        let served = self
            .interrupted
            .run_until_cancelled(coordinator.serve(listener))
            .await;
        coordinator.close().await;
        Ok(served.unwrap_or(Ok(()))?)
    }

    /// Works for a coordinator until it is interrupted and has drained.
    pub async fn work(&self, options: &WorkerOptions) -> Result<(), Error> {
        allow_many_open_files();
        let link = options.coordinator.link()?;
        let (number, folder) = WorkerFolder::first_free(options)?;
        let host = crate::execute::embedded::host_name();
        let name = options.name.clone().unwrap_or(if number == 1 {
            host.clone()
        } else {
            format!("{host}-{number}")
        });
        let mut config = match equip_worker(self, name, options).await {
            Err(Error::Interrupted) => return Ok(()),
            equipped => equipped?,
        };
        // A copy of the folder on another machine must not claim this one's sandboxes.
        config.owner =
            digest_of(format!("{host} {}", folder.mark).as_bytes()).as_str()[..32].to_owned();
        config.outbox = Some(folder.outbox.clone());
        config.cache_bytes = Some(options.cache_bytes);
        config.drain = self.interrupted.clone();
        let Some(admitted) = self
            .interrupted
            .run_until_cancelled(be_admitted(&options.coordinator, &link))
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

async fn equip_worker(
    client: &Client,
    name: String,
    options: &WorkerOptions,
) -> Result<WorkerConfig, Error> {
    let providers = provider::offered(options.base_url.as_deref())?;
    let mut programs = BTreeMap::new();
    for kind in AgentKind::programs() {
        let named = options
            .agent_bin
            .as_deref()
            .filter(|path| agents::kind_at(path) == kind);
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
    config.variables = crate::request::variables::allowed(&options.allowed_variables, &providers)?;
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
async fn be_admitted(remote: &Remote, link: &Link) -> Result<(), Problem> {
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

fn access() -> Result<Access, Problem> {
    let is_unsendable = |name: &&str| {
        variable(name).is_some_and(|it| !it.bytes().all(|byte| (b' '..=b'~').contains(&byte)))
    };
    if let Some(name) = [CLIENT_TOKEN, WORKER_TOKEN].into_iter().find(is_unsendable) {
        return Err(Problem::new(
            format!("{name} has a character that nobody could send"),
            TOKEN_REMEDY,
        ));
    }
    let token = |name| variable(name).map(SecretString::from);
    match (token(CLIENT_TOKEN), token(WORKER_TOKEN)) {
        (Some(client), worker) => Ok(Access::by_tokens(&client, worker.as_ref())),
        (None, None) => Ok(Access::default()),
        (None, Some(_)) => Err(Problem::new(
            format!("{WORKER_TOKEN} is set, and {CLIENT_TOKEN} is not"),
            "set both, or clients would need no token",
        )),
    }
}

fn no_home() -> Problem {
    Problem::new(
        "this user has no home folder to keep data in",
        "name a folder with --data-dir",
    )
}

/// Each worker and each running trial holds a file open, and shells usually allow only 1,024.
fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
}
