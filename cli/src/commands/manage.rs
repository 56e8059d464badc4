//! The commands that look after runs: `resume`, `status`, `cancel` and `gc`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use skilltrial_client::{Client, Error, GcOptions, ResumeOptions, SandboxKind};
use skilltrial_domain::{Ending, Problem};
use skilltrial_studio::Studio;

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        cluster::{KubernetesArgs, RemoteArgs, needs_coordinator},
        comparison::GateArgs,
        run::{LiveArgs, VariableArgs},
        values::{Cap, cap, gibibytes, number_in, sandbox_kind},
    },
    printer::{Output, Printer},
};

#[derive(Args)]
pub struct Resume {
    /// A run folder, or with --coordinator a run's id
    run: PathBuf,
    /// Grow the run to this many trials of each arm on each task
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// A new spending cap for the whole run, counting what it has already spent, or `none`
    #[arg(long, value_name = "DOLLARS", value_parser = cap)]
    max_run_usd: Option<Cap>,
    /// Update the run folder with finished results, and start no trials
    #[arg(long, conflicts_with_all = ["trials", "max_run_usd", "detach"])]
    collect: bool,
    /// Continue with the run's stored copies of the skills and tasks, even though their files have
    /// changed
    #[arg(long)]
    as_stored: bool,
    /// On a cluster: return as soon as the run has resumed
    #[arg(long)]
    detach: bool,
    /// The folder for a run that is fetched by its id [default: results/<run id>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    output: Output,
    /// How many trials run at once, for a local run [default: as before]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    concurrency: Option<u16>,
    #[command(flatten)]
    variables: VariableArgs,
    /// The agent's executable or package folder, if it has moved
    #[arg(long, value_name = "PATH")]
    agent_bin: Vec<PathBuf>,
    /// Confirm the sandbox of a run that was started by another user or machine
    #[arg(long, value_parser = sandbox_kind(), ignore_case = true)]
    sandbox: Option<SandboxKind>,
    /// Confirm the provider's address for such a run
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Confirm the judge's address for such a run
    #[arg(long, value_name = "URL")]
    judge_base_url: Option<String>,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
    #[command(flatten)]
    gates: GateArgs,
}

impl Resume {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let client = client.with_live_view(self.live.is_wanted);
        let run = client.resume(&self.run, &self.options()).await?;
        Studio::new(&client).update_counts(&run).await;
        let printer = Printer::new(self.output, display);
        Ok(printer.run_or_receipt(&run, self.detach))
    }

    fn options(&self) -> ResumeOptions {
        let mut options = ResumeOptions::default();
        options.max_spend = self.max_run_usd.and_then(|Cap(cap)| cap);
        options.uncapped = self.max_run_usd == Some(Cap(None));
        options.trials = self.trials;
        options.detach = self.detach;
        options.collect_only = self.collect;
        options.as_stored = self.as_stored;
        options.coordinator = self.remote.for_client();
        options.kubernetes = self.kubernetes.settings();
        options.concurrency = self.concurrency.map(usize::from);
        options.sandbox = self.sandbox;
        options.allowed_variables = self.variables.names();
        options.out.clone_from(&self.out);
        let mut programs = self.agent_bin.iter().cloned();
        options.agent_bin = programs.next();
        options.other_agent_bins = programs.collect();
        options.gates = self.gates.gates();
        options.base_url.clone_from(&self.base_url);
        options.judge_base_url.clone_from(&self.judge_base_url);
        options
    }
}

#[derive(Args)]
pub struct Status {
    /// A run's folder or id [default: every run of the coordinator, or in results/]
    run: Option<PathBuf>,
    /// Follow the run until it ends
    #[arg(long, requires = "run")]
    watch: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Status {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let remote = self.remote.for_client();
        let status = match self.run.as_deref() {
            Some(run) if self.watch => client.watch(run, remote.as_ref()).await?,
            run => client.status(run, remote.as_ref()).await?,
        };
        Printer::new(self.output, display).status(&status, remote.is_some());
        if !self.watch {
            return Ok(Exit::Done);
        }
        let is_complete = status
            .runs
            .iter()
            .all(|run| run.progress.ending == Some(Ending::Complete));
        Ok(Exit::of_work(is_complete))
    }
}

#[derive(Args)]
pub struct Cancel {
    /// A run's folder or id
    run: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Cancel {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let remote = self.remote.for_client();
        let mut status = client.cancel(&self.run, remote.as_ref()).await?;
        status.workers.clear();
        Printer::new(self.output, display).status(&status, false);
        Ok(Exit::Done)
    }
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
    output: Output,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Gc {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let removed = client.gc(&self.options()?).await?;
        Printer::new(self.output, display).print(&removed, || skilltrial_report::removed(&removed));
        Ok(Exit::Done)
    }

    fn options(&self) -> Result<GcOptions, Problem> {
        let mut options = GcOptions::default();
        options.keep = self.keep_days;
        options.cache_bytes = self.cache_gb;
        options.sandbox = self.sandbox;
        options.coordinator = self.remote.for_client();
        options.kubernetes.namespace.clone_from(&self.namespace);
        options.runs_older_than = self.runs_older_than;
        if options.runs_older_than.is_some() && options.coordinator.is_none() {
            return Err(needs_coordinator("--runs-older-than"));
        }
        Ok(options)
    }
}

fn days(text: &str) -> Result<Duration, String> {
    number_in(text, 0.0, 36_500.0).map(|days| Duration::from_secs_f64(days * 86_400.0))
}
