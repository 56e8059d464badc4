//! The commands that a cluster runs: `coordinator`, `worker` and `install-tools`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use skilltrial_client::{
    Client, CoordinatorOptions, Error, SandboxKind, WorkerOptions, internal::install_tools,
};
use skilltrial_domain::{AgentKind, Digest, Problem};

use crate::{
    exit::Exit,
    flags::{
        cluster::{KubernetesArgs, RemoteArgs, needs_coordinator},
        run::VariableArgs,
        values::{gibibytes, sandbox_kind},
    },
};

#[derive(Args)]
pub struct MetricsArgs {
    /// Serve /metrics and /healthz at this address, over HTTP and with no token
    #[arg(long, value_name = "IP:PORT")]
    pub metrics_listen: Option<SocketAddr>,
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
    /// The coordinator's TLS certificate chain, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long a worker may be silent before another takes its trials
    #[arg(long, value_name = "SECONDS", default_value_t = CoordinatorOptions::default().lease_ttl.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(3..=86_400))]
    lease_ttl: u64,
    /// Keep evidence in this S3-compatible bucket: s3://BUCKET/PREFIX or https://HOST/BUCKET/PREFIX.
    /// Its key is read from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    #[arg(long, value_name = "URL")]
    blob_store: Option<String>,
    /// Delete each run, with its evidence, this long after it has ended [default: never]
    #[arg(long, value_name = "DAYS", value_parser = value_parser!(u64).range(1..=36_500))]
    keep_runs: Option<u64>,
    #[command(flatten)]
    pub metrics: MetricsArgs,
}

impl Coordinator {
    pub async fn carry_out(self, client: &Client) -> Result<Exit, Error> {
        client.coordinate(&self.options()).await?;
        Ok(Exit::Done)
    }

    fn options(self) -> CoordinatorOptions {
        let mut options = CoordinatorOptions::default();
        options.listen = self.listen;
        options.data_dir = self.data_dir;
        options.tls = self.tls_cert.zip(self.tls_key);
        options.lease_ttl = Duration::from_secs(self.lease_ttl);
        options.blob_store = self.blob_store;
        options.retention = self.keep_runs.map(|days| Duration::from_hours(days * 24));
        options
    }
}

#[derive(Args)]
#[command(mut_arg("coordinator", |arg| arg.help("Its coordinator. The token is read from \
    SKILLTRIAL_WORKER_TOKEN, or else SKILLTRIAL_TOKEN")))]
#[command(
    after_help = "It offers each provider whose key is in its environment. The first \
    SIGTERM lets its trials finish, and a second stops them."
)]
pub struct Worker {
    /// How many trials run at once
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..=1024))]
    slots: u16,
    /// Where trials run
    #[arg(long, value_parser = sandbox_kind(), ignore_case = true, default_value = "docker")]
    sandbox: SandboxKind,
    /// The worker's name in results [default: the machine's name]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The container image for runs that do not name one [default: on Docker, built on first use]
    #[arg(long)]
    image: Option<String>,
    /// Offer these agents too, downloading any that is not on PATH; NAME@VERSION pins a release
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = AgentKind::parse)]
    agent: Vec<(AgentKind, Option<String>)>,
    /// An agent's executable or package folder. Repeat the flag for each agent. Agents on PATH are
    /// offered too
    #[arg(long, value_name = "PATH")]
    agent_bin: Vec<PathBuf>,
    /// The Anthropic-compatible endpoint that ANTHROPIC_API_KEY is for, without /v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Where the worker keeps its cache and undelivered results [default: in SKILLTRIAL_CACHE]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The size to which the worker trims its cache
    #[arg(long, value_name = "GIB", default_value = "10", value_parser = gibibytes)]
    cache_gb: u64,
    /// Give sandboxes the network that their run asks for, which may include your private network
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
    pub async fn carry_out(self, client: &Client) -> Result<Exit, Error> {
        client.work(&self.options()?).await?;
        Ok(Exit::Done)
    }

    fn options(self) -> Result<WorkerOptions, Problem> {
        let remote = self
            .remote
            .for_worker()
            .ok_or_else(|| needs_coordinator("a worker"))?;
        let mut options = WorkerOptions::from(remote);
        options.slots = self.slots.into();
        options.sandbox = self.sandbox;
        options.name = self.name;
        options.image = self.image;
        options.other_agent_bins = self.agent_bin;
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
pub struct InstallTools {
    folder: PathBuf,
    #[arg(long, value_parser = digest)]
    guest: Digest,
    #[arg(long)]
    agent: bool,
    #[arg(long, default_value = "claude-code")]
    agent_name: String,
    #[arg(long, value_parser = digest)]
    agent_hash: Option<Digest>,
}

impl InstallTools {
    pub fn carry_out(self) -> Result<Exit, Error> {
        install_tools(
            &self.folder,
            &self.guest,
            self.agent.then_some(&self.agent_name),
            self.agent_hash.as_ref(),
        )?;
        Ok(Exit::Done)
    }
}

fn digest(text: &str) -> Result<Digest, Problem> {
    text.to_owned().try_into()
}
