//! The flags of the services, and of the commands that look after runs.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use skilltrial_client::{
    CoordinatorOptions, GcOptions, KubernetesSettings, Remote, ResumeOptions, SandboxKind,
    WorkerOptions,
};
use skilltrial_domain::{AgentKind, Digest, Problem};

use crate::{
    args::Output,
    run_args::{Cap, VariableArgs, agent, cap, number_in, sandbox_kind},
};

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct RemoteArgs {
    /// A running coordinator. Its token is read from SKILLTRIAL_TOKEN
    #[arg(
        long,
        value_name = "URL",
        env = "SKILLTRIAL_COORDINATOR",
        hide_env_values = true
    )]
    coordinator: Option<String>,
    /// The authority that signed its certificate, as PEM [default: the system's roots]
    #[arg(
        long,
        value_name = "FILE",
        env = "SKILLTRIAL_CA_CERT",
        hide_env_values = true
    )]
    ca_cert: Option<String>,
}

impl RemoteArgs {
    pub fn remote(&self) -> Option<Remote> {
        self.remote_by(Remote::new)
    }

    /// A variable that is set to nothing counts as unset.
    fn remote_by(&self, new: fn(&str) -> Remote) -> Option<Remote> {
        let given = |value: &Option<String>| value.clone().filter(|value| !value.trim().is_empty());
        let mut remote = new(&given(&self.coordinator)?);
        remote.ca_cert = given(&self.ca_cert).map(PathBuf::from);
        Some(remote)
    }
}

#[derive(Args)]
#[command(next_help_heading = "With --sandbox kubernetes")]
pub struct KubernetesArgs {
    /// The namespace of the pods [default: the kubeconfig's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// An image with this build of skilltrial and the agent, from which pods copy them
    #[arg(long, value_name = "IMAGE")]
    tools_image: Option<String>,
    /// The pods' RuntimeClass
    #[arg(long, value_name = "NAME")]
    runtime_class: Option<String>,
    /// A label that their nodes must have. It can be repeated, like the next two
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    node_selector: Vec<(String, String)>,
    /// A taint that they tolerate
    #[arg(long, value_name = "KEY")]
    tolerate: Vec<String>,
    /// A Secret with which their images are pulled
    #[arg(long, value_name = "NAME")]
    image_pull_secret: Vec<String>,
    /// What a pod may write, in MiB
    #[arg(long, value_name = "MIB", default_value_t = KubernetesSettings::default().disk_mb)]
    #[arg(value_parser = value_parser!(u32).range(16..))]
    disk_mb: u32,
    /// Go on even if no NetworkPolicy cuts the pods off
    #[arg(long)]
    allow_open_network: bool,
}

impl KubernetesArgs {
    pub fn settings(&self) -> KubernetesSettings {
        let mut settings = KubernetesSettings::default();
        settings.namespace.clone_from(&self.namespace);
        settings.tools_image.clone_from(&self.tools_image);
        settings.runtime_class.clone_from(&self.runtime_class);
        settings.node_selector = self.node_selector.iter().cloned().collect();
        settings.tolerations.clone_from(&self.tolerate);
        settings
            .image_pull_secrets
            .clone_from(&self.image_pull_secret);
        settings.disk_mb = self.disk_mb;
        settings.allow_open_network = self.allow_open_network;
        settings
    }
}

#[derive(Args)]
#[command(
    after_help = "SKILLTRIAL_TOKEN is the token of clients, and of workers unless \
    SKILLTRIAL_WORKER_TOKEN is set too. With neither, it listens only on loopback."
)]
pub struct Coordinator {
    /// The host and port to listen on
    #[arg(long, value_name = "ADDRESS", default_value_t = CoordinatorOptions::default().listen)]
    listen: String,
    /// Where runs are kept [default: ~/.local/share/skilltrial/coordinator]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Its certificate chain, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long a worker may be silent before another takes its trials
    #[arg(long, value_name = "SECONDS", default_value_t = CoordinatorOptions::default().lease_ttl.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(3..=86_400))]
    lease_ttl: u64,
    #[command(flatten)]
    pub metrics: MetricsArgs,
}

impl Coordinator {
    pub fn options(self) -> CoordinatorOptions {
        let mut options = CoordinatorOptions::default();
        options.listen = self.listen;
        options.data_dir = self.data_dir;
        options.tls = self.tls_cert.zip(self.tls_key);
        options.lease_ttl = Duration::from_secs(self.lease_ttl);
        options
    }
}

#[derive(Args)]
pub struct MetricsArgs {
    /// Serve /metrics and /healthz there, over HTTP and with no token
    #[arg(long, value_name = "IP:PORT")]
    pub metrics_listen: Option<SocketAddr>,
}

#[derive(Args)]
#[command(mut_arg("coordinator", |it| it.help("Its coordinator. The token is read from \
    SKILLTRIAL_WORKER_TOKEN, or else SKILLTRIAL_TOKEN")))]
#[command(
    after_help = "It offers each provider whose key is in its environment. The first \
    SIGTERM lets its trials finish, and a second stops them."
)]
pub struct Worker {
    /// Trials at once
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..=1024))]
    slots: u16,
    /// Where trials run
    #[arg(long, value_parser = sandbox_kind(), ignore_case = true, default_value = "docker")]
    sandbox: SandboxKind,
    /// Its name in results [default: the machine's]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The image of runs that name none [default: on Docker, built on first use]
    #[arg(long)]
    image: Option<String>,
    /// Offer these agents too, downloading any that is not on PATH; NAME@VERSION pins a release
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = agent)]
    agent: Vec<(AgentKind, Option<String>)>,
    /// An agent's executable or package folder; those on PATH are offered too
    #[arg(long, value_name = "PATH")]
    agent_bin: Option<PathBuf>,
    /// The Anthropic-compatible endpoint that ANTHROPIC_API_KEY is for, without /v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Where it keeps its cache and undelivered results [default: in SKILLTRIAL_CACHE]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The size to which it trims its cache
    #[arg(long, value_name = "GIB", default_value = "10", value_parser = gibibytes)]
    cache_gb: u64,
    /// Give sandboxes the network that their run asks for, which may be your private one
    #[arg(long)]
    allow_network: bool,
    #[command(flatten)]
    variables: VariableArgs,
    #[command(flatten)]
    pub metrics: MetricsArgs,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
}

impl Worker {
    pub fn options(self) -> Result<WorkerOptions, Problem> {
        let remote = self
            .remote
            .remote_by(Remote::for_worker)
            .ok_or_else(|| needs_coordinator("a worker"))?;
        let mut options = WorkerOptions::from(remote);
        options.slots = self.slots.into();
        options.sandbox = self.sandbox;
        options.name = self.name;
        options.image = self.image;
        options.agent_bin = self.agent_bin;
        options.agents = self.agent;
        options.base_url = self.base_url;
        options.data_dir = self.data_dir;
        options.cache_bytes = self.cache_gb;
        options.kubernetes = self.kubernetes.settings();
        options.allow_network = self.allow_network;
        options.allowed_variables = self.variables.names();
        Ok(options)
    }
}

#[derive(Args)]
pub struct Resume {
    /// A run folder, or with --coordinator a run's id
    pub run: PathBuf,
    /// A new cap on the whole run, with what it has spent already, or `none`
    #[arg(long, value_name = "DOLLARS", value_parser = cap)]
    max_run_usd: Option<Cap>,
    /// Start nothing, and only bring the folder up to date
    #[arg(long, conflicts_with_all = ["max_run_usd", "detach"])]
    collect: bool,
    /// Go on with the skills and tasks as the run stored them, though their files have changed
    #[arg(long)]
    as_stored: bool,
    /// On a cluster: return as soon as the run goes on
    #[arg(long)]
    pub detach: bool,
    /// The folder for a run that is fetched by its id [default: results/<run id>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Exit with 1 if a skill hurts
    #[arg(long)]
    pub fail_on_regression: bool,
    #[command(flatten)]
    pub live: crate::args::LiveArgs,
    #[command(flatten)]
    pub output: Output,
    /// Trials at once, for a local run [default: as before]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    concurrency: Option<u16>,
    #[command(flatten)]
    variables: VariableArgs,
    /// The agent's executable or package folder, if it has moved
    #[arg(long, value_name = "PATH")]
    agent_bin: Option<PathBuf>,
    /// Confirms the sandbox of a run that was started by another user or machine
    #[arg(long, value_parser = sandbox_kind(), ignore_case = true)]
    sandbox: Option<SandboxKind>,
    /// Confirms its provider's address
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Confirms its judge's address
    #[arg(long, value_name = "URL")]
    judge_base_url: Option<String>,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
}

impl Resume {
    pub fn options(&self) -> ResumeOptions {
        let mut options = ResumeOptions::default();
        options.max_spend = self.max_run_usd.and_then(|Cap(cap)| cap);
        options.uncapped = self.max_run_usd == Some(Cap(None));
        options.detach = self.detach;
        options.collect_only = self.collect;
        options.as_stored = self.as_stored;
        options.coordinator = self.remote.remote();
        options.kubernetes = self.kubernetes.settings();
        options.concurrency = self.concurrency.map(usize::from);
        options.sandbox = self.sandbox;
        options.allowed_variables = self.variables.names();
        options.out.clone_from(&self.out);
        options.agent_bin.clone_from(&self.agent_bin);
        options.base_url.clone_from(&self.base_url);
        options.judge_base_url.clone_from(&self.judge_base_url);
        options
    }
}

#[derive(Args)]
pub struct Status {
    /// A run's folder or id [default: every run of the coordinator, or in results/]
    pub run: Option<PathBuf>,
    /// Follow the run until it ends
    #[arg(long, requires = "run")]
    pub watch: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub remote: RemoteArgs,
}

#[derive(Args)]
pub struct Cancel {
    /// A run's folder or id
    pub run: PathBuf,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub remote: RemoteArgs,
}

#[derive(Args)]
pub struct Gc {
    /// Remove cached files and copies of agents that are older than this
    #[arg(long, value_name = "DAYS", default_value = "30", value_parser = days)]
    keep_days: Duration,
    /// The size to which each cache is trimmed
    #[arg(long, value_name = "GIB", default_value = "10", value_parser = gibibytes)]
    cache_gb: u64,
    /// Where to look for orphaned sandboxes
    #[arg(long, value_parser = sandbox_kind(), ignore_case = true, default_value = "docker")]
    sandbox: SandboxKind,
    /// The namespace, with --sandbox kubernetes [default: the kubeconfig's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Also delete the coordinator's runs that ended longer ago than this, with their results
    #[arg(long, value_name = "DAYS", value_parser = days)]
    runs_older_than: Option<Duration>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Gc {
    pub fn options(&self) -> Result<GcOptions, Problem> {
        let mut options = GcOptions::default();
        options.keep = self.keep_days;
        options.cache_bytes = self.cache_gb;
        options.sandbox = self.sandbox;
        options.coordinator = self.remote.remote();
        options.kubernetes.namespace.clone_from(&self.namespace);
        options.runs_older_than = self.runs_older_than;
        match options.runs_older_than.is_some() && options.coordinator.is_none() {
            true => Err(needs_coordinator("--runs-older-than")),
            false => Ok(options),
        }
    }
}

#[derive(Args)]
pub struct InstallTools {
    pub folder: PathBuf,
    #[arg(long, value_parser = digest)]
    pub guest: Digest,
    #[arg(long)]
    pub agent: bool,
    #[arg(long, default_value = "claude-code")]
    pub agent_name: String,
    #[arg(long, value_parser = digest)]
    pub agent_hash: Option<Digest>,
}

pub fn needs_coordinator(what: &str) -> Problem {
    Problem::new(
        format!("{what} needs a coordinator"),
        "give --coordinator URL, or set SKILLTRIAL_COORDINATOR",
    )
}

fn digest(text: &str) -> Result<Digest, Problem> {
    text.to_owned().try_into()
}

fn days(text: &str) -> Result<Duration, String> {
    number_in(text, 0.0, 36_500.0).map(|days| Duration::from_secs_f64(days * 86_400.0))
}

fn gibibytes(text: &str) -> Result<u64, String> {
    number_in(text, 0.0, 1e6).map(|size| (size * f64::from(1 << 30)) as u64)
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("give KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
