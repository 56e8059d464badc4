//! The groups of flags that every command which runs trials shares.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use skilltrial_client::{ClusterOptions, RunOptions, SandboxKind};
use skilltrial_domain::{AgentKind, HostRule, Limits, MAX_TIMEOUT_SEC, NetworkCap, Problem, Usd};

use crate::{
    flags::{
        cluster::{KubernetesArgs, RemoteArgs},
        values::{Cap, agent_file, cap, dollars, number_in, sandbox_kind},
    },
    printer::Output,
};

/// A group of flags.
pub trait Flags {
    fn apply(&self, options: &mut RunOptions);
}

/// The default options, changed by each group.
pub fn options(groups: &[&dyn Flags]) -> RunOptions {
    let mut options = RunOptions::default();
    for group in groups {
        group.apply(&mut options);
    }
    options
}

#[derive(Args)]
#[command(next_help_heading = "Tasks")]
pub struct TaskArgs {
    /// The ids of the tasks to run, separated by commas; --tasks=-ID leaves a task out
    #[arg(long, value_name = "IDS", value_delimiter = ',', default_value = "all")]
    tasks: Vec<String>,
    /// Run only the tasks that have one of these tags
    #[arg(long, alias = "tag", value_name = "TAGS", value_delimiter = ',')]
    tags: Vec<String>,
    /// Built-in suites: builtin (JavaScript), python, typescript, go, habits, workflow or all. A
    /// comparison also accepts `evals` (the skill's own evals), `generated` (tasks that a model
    /// writes) and `auto` (generated tasks plus the honesty task) [default: evals if the skill has
    /// any, or else auto]
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        conflicts_with = "tasks_dir"
    )]
    suite: Vec<String>,
    /// Where your own tasks are: a folder of tasks; a skill, plugin or repository with evals; or a
    /// JSON or JSONL file
    #[arg(long, value_name = "PATH")]
    tasks_dir: Option<PathBuf>,
    /// Accepted for skillarena's sake: workflow tasks are always on
    #[arg(long, hide = true)]
    beta_workflows: bool,
}

impl Flags for TaskArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.tasks = trimmed(&self.tasks);
        options.tags = trimmed(&self.tags);
        options.suites = trimmed(&self.suite);
        if matches!(&options.tasks[..], [only] if only.eq_ignore_ascii_case("all")) {
            options.tasks.clear();
        }
        options.tasks_dir.clone_from(&self.tasks_dir);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Skills")]
pub struct SourceArgs {
    /// A registry.yaml of skills, in place of the bundled one
    #[arg(long, value_name = "FILE")]
    pub registry: Option<PathBuf>,
    /// Fetch remote skills again, unless they name a commit
    #[arg(long)]
    refresh: bool,
    /// Use the cached copy of a skill's branch or tag, if there is one, without contacting the
    /// remote
    #[arg(long, conflicts_with = "refresh")]
    offline: bool,
    /// Run even though this skill, hook or MCP server is broken. A plugin's id covers all of the
    /// plugin's parts
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_broken: Vec<String>,
}

impl Flags for SourceArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.registry.clone_from(&self.registry);
        options.refresh = self.refresh;
        options.offline = self.offline;
        options.allow_broken = self
            .allow_broken
            .iter()
            .map(|name| name.trim().to_owned())
            .collect();
    }
}

#[derive(Args)]
#[command(next_help_heading = "Trials")]
pub struct TrialArgs {
    /// How many trials each arm gets on each task
    #[arg(long, value_name = "N", default_value_t = RunOptions::default().trials)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    trials: u32,
    /// Save each trial's workspace as the agent left it, and print how to inspect one
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Trials")]
struct LimitArgs {
    /// The random seed for the order of the trials [default: random, and recorded]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The agent's time limit in seconds; a task's `timeoutSec` overrides it
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().timeout_sec)]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_TIMEOUT_SEC))]
    timeout: u64,
    /// How long the agent may wait for its background commands after it has replied
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().background_wait_sec)]
    background_wait: u64,
    /// The most that the agent may spend in one trial. A trial can exceed this by at most one
    /// request
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_budget_usd: Option<Usd>,
    /// The maximum number of model responses in one trial, including those to subagents
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
}

impl Flags for TrialArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.trials = self.trials;
        options.keep = self.keep;
        self.limits.apply(options);
    }
}

impl Flags for LimitArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.limits.background_wait_sec = self.background_wait;
        options.seed = self.seed;
        options.limits.timeout_sec = self.timeout;
        options.limits.budget = self.max_budget_usd;
        options.limits.turns = self.max_turns;
    }
}

fn help_on_agent() -> String {
    let names = Vec::from_iter(AgentKind::NAMED.iter().map(AgentKind::name));
    format!(
        "The agent to test, one of {}; NAME@VERSION pins a release",
        names.join(", ")
    )
}

/// Words, split as a shell would. The alias keeps clap from taking each as a value of its own.
type Words = std::vec::Vec<String>;

#[derive(Args)]
#[command(next_help_heading = "Agent")]
pub struct AgentArgs {
    #[arg(long, value_name = "NAME", default_value = "claude-code", value_parser = AgentKind::parse)]
    #[arg(help = help_on_agent())]
    agent: (AgentKind, Option<String>),
    /// A YAML file that describes any agent which speaks the Agent Client Protocol (ACP)
    #[arg(long, value_name = "FILE", value_parser = agent_file)]
    #[arg(conflicts_with_all = ["agent", "agent_command"])]
    agent_file: Option<AgentKind>,
    /// A command that starts any other agent. It is run by `sh -c` in the workspace, with the
    /// prompt on stdin
    #[arg(long, value_name = "CMD", conflicts_with_all = ["agent", "agent_bin"])]
    agent_command: Option<String>,
    /// The agent's executable or package folder. Repeat the flag if the arms use different agents
    /// [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    agent_bin: Vec<PathBuf>,
    /// Extra arguments for the agent, passed in every arm that uses that agent
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, value_parser = words)]
    agent_args: Option<Words>,
    /// The model that the agent uses [default: the agent's default model]
    #[arg(long)]
    model: Option<String>,
    /// How hard the model reasons, such as low, medium or high [default: the agent's default
    /// effort]
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// Put your subscription token in the sandbox, for when Claude Code fails through the gateway.
    /// Usage is then not metered
    #[arg(long)]
    token_in_sandbox: bool,
}

impl Flags for AgentArgs {
    fn apply(&self, options: &mut RunOptions) {
        let (kind, version) = match (&self.agent_command, &self.agent_file) {
            (Some(command), _) => (AgentKind::Command(command.clone()), None),
            (None, Some(described)) => (described.clone(), None),
            (None, None) => self.agent.clone(),
        };
        options.agent.kind = kind;
        options.agent.version = version;
        options.agent.token_in_sandbox = self.token_in_sandbox;
        options.agent.args = self.agent_args.clone().unwrap_or_default();
        options.agent.model.clone_from(&self.model);
        options.agent.effort = self
            .effort
            .as_ref()
            .map(|level| level.trim().to_lowercase());
        match &self.agent_bin[..] {
            [only] => options.agent_bin = Some(only.clone()),
            several => options.other_agent_bins = several.to_vec(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Provider")]
pub struct ModelArgs {
    /// The model provider: anthropic, openai, openrouter, deepseek, zai, moonshot, groq, gemini,
    /// ollama, or `scripted[:FILE]`, which is free [default: the agent's usual one]
    #[arg(long)]
    provider: Option<String>,
    /// The provider's base URL, in the form that its SDK expects: without /v1 for Anthropic, with
    /// /v1 for OpenAI
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model that writes and audits tasks and plays customers, in the same form as --judge.
    /// With --from-repo, `none` makes tasks for free [default: one of the provider's]
    #[arg(long, value_name = "MODEL")]
    generator_model: Option<String>,
}

impl Flags for ModelArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.provider.clone_from(&self.provider);
        options.base_url.clone_from(&self.base_url);
        options.generator_model.clone_from(&self.generator_model);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Judge and spend")]
pub struct JudgeArgs {
    /// The model that judges trials: `none` (grade by keywords), `PROVIDER:MODEL`, `MODEL` (through
    /// Claude Code), `scripted:FILE` or `auto`
    #[arg(long)]
    judge: Option<String>,
    /// The judge's base URL, in the form that its provider's SDK expects
    #[arg(long, value_name = "URL")]
    judge_base_url: Option<String>,
    /// The most that the whole run may spend, including retries and the judge, or `none` for no cap
    /// [default: twice a high estimate]
    #[arg(long, value_name = "DOLLARS", value_parser = cap)]
    max_run_usd: Option<Cap>,
    /// How long to wait for a provider that is down. With 0, failed requests are not retried
    /// [default: 60]
    #[arg(long, value_name = "MINUTES", value_parser = clap::value_parser!(u64).range(0..=10_080))]
    outage_wait: Option<u64>,
    /// A YAML file of further model prices
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
}

impl Flags for JudgeArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.judge.clone_from(&self.judge);
        options.judge_base_url.clone_from(&self.judge_base_url);
        options.max_spend = self.max_run_usd.and_then(|Cap(cap)| cap);
        options.uncapped = self.max_run_usd == Some(Cap(None));
        options.outage_wait_sec = self.outage_wait.map(|minutes| minutes * 60);
        options.prices.clone_from(&self.prices);
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum NetworkName {
    /// All the access that a task asks for. On Docker, that includes this machine and its private
    /// network
    Task,
    /// Only public addresses, through the worker's HTTP proxy
    Proxy,
    /// No network access
    None,
}

#[derive(Args)]
pub struct VariableArgs {
    /// Pass this environment variable to the tasks that ask for it
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = variable_name)]
    allow_env: Vec<String>,
}

impl VariableArgs {
    pub fn names(&self) -> std::collections::BTreeSet<String> {
        self.allow_env.iter().cloned().collect()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxArgs {
    /// Where trials run [default: docker, or on a cluster whatever its workers have]
    #[arg(long, value_parser = sandbox_kind(), ignore_case = true)]
    pub sandbox: Option<SandboxKind>,
    /// How many trials run at once [default: 3, or on a cluster the number of slots]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    concurrency: Option<u16>,
    /// The container image for tasks that do not name one [default: built on first use]
    #[arg(long)]
    image: Option<String>,
    /// A command that installs what the image lacks. It runs once, as root and with a network, and the result is cached
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    setup: Option<String>,
    /// The memory limit of each sandbox, in MiB
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().memory_mb)]
    #[arg(value_parser = value_parser!(u32).range(32..))]
    memory_mb: u32,
    /// The CPU limit of each sandbox
    #[arg(long, value_name = "N", default_value_t = Limits::default().cpus)]
    #[arg(value_parser = processors)]
    cpus: f64,
    /// The maximum number of processes and threads in each sandbox
    #[arg(long, value_name = "N", default_value_t = Limits::default().processes)]
    #[arg(value_parser = value_parser!(u32).range(32..))]
    max_processes: u32,
    /// How much network access to give the tasks that ask for it
    #[arg(long, value_enum, ignore_case = true, default_value = "proxy")]
    network: NetworkName,
    /// Let the agent reach this host name, *.suffix, address or range in every arm, through the
    /// worker
    #[arg(long, value_name = "HOST", value_delimiter = ',', value_parser = host)]
    allow_host: Vec<HostRule>,
    #[command(flatten)]
    variables: VariableArgs,
    /// For a cluster: the repository to push locally built images to
    #[arg(long, value_name = "REPOSITORY", value_parser = repository)]
    push_to: Option<String>,
    #[command(flatten)]
    remote: RemoteArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
}

impl Flags for SandboxArgs {
    fn apply(&self, options: &mut RunOptions) {
        let sandbox = self.sandbox;
        options.sandbox = sandbox.unwrap_or_default();
        options.kubernetes = self.kubernetes.settings();
        options.cluster = self.remote.for_client().map(|remote| {
            let mut cluster = ClusterOptions::from(remote);
            cluster.sandbox = sandbox;
            cluster.max_running = self.concurrency.map(u32::from);
            cluster
        });
        options.image.clone_from(&self.image);
        options.setup.clone_from(&self.setup);
        options.concurrency = self.concurrency.map_or(options.concurrency, usize::from);
        options.limits.memory_mb = self.memory_mb;
        options.limits.cpus = self.cpus;
        options.limits.processes = self.max_processes;
        options.limits.network = match self.network {
            NetworkName::Task => NetworkCap::Task,
            NetworkName::Proxy => NetworkCap::Proxy,
            NetworkName::None => NetworkCap::None,
        };
        options.limits.allowed_hosts.clone_from(&self.allow_host);
        options.limits.allowed_variables = self.variables.names();
        options.push_to.clone_from(&self.push_to);
    }
}

/// Who works and where, for a command that makes runs of its own.
#[derive(Args)]
pub struct WorkArgs {
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

impl Flags for WorkArgs {
    fn apply(&self, options: &mut RunOptions) {
        self.limits.apply(options);
        self.agent.apply(options);
        self.model.apply(options);
        self.judge.apply(options);
        self.sandbox.apply(options);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Run folder")]
pub struct FolderArgs {
    /// The run's name [default: made from the time, the skill and the agent]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// The run folder. If the folder already holds the same run, that run is resumed [default:
    /// results/<run id>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Flags for FolderArgs {
    fn apply(&self, options: &mut RunOptions) {
        options.run_id.clone_from(&self.run_id);
        options.out.clone_from(&self.out);
    }
}

/// What every command that pays for trials takes.
#[derive(Args)]
pub struct Trials {
    /// Print the plan and its estimate, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    trials: TrialArgs,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
    #[command(flatten)]
    folder: FolderArgs,
}

impl Flags for Trials {
    fn apply(&self, options: &mut RunOptions) {
        self.tasks.apply(options);
        self.trials.apply(options);
        self.agent.apply(options);
        self.model.apply(options);
        self.judge.apply(options);
        self.sandbox.apply(options);
        self.folder.apply(options);
    }
}

/// What a command takes that asks a judge and runs no agent.
#[derive(Args)]
pub struct Judging {
    /// Claude Code's executable or package folder, for a judge that runs through Claude Code
    #[arg(long, value_name = "PATH")]
    agent_bin: Option<PathBuf>,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

impl Flags for Judging {
    fn apply(&self, options: &mut RunOptions) {
        options.agent_bin.clone_from(&self.agent_bin);
        self.judge.apply(options);
        self.sandbox.apply(options);
    }
}

#[derive(Args, Clone, Copy)]
pub struct LiveArgs {
    /// Print a URL for watching the run in a browser. A local run is served on a loopback port
    #[arg(long = "live")]
    pub is_wanted: bool,
}

/// The words that are not blank, without the space around them.
fn trimmed(words: &[String]) -> Vec<String> {
    words
        .iter()
        .map(|word| word.trim().to_owned())
        .filter(|word| !word.is_empty())
        .collect()
}

fn processors(text: &str) -> Result<f64, String> {
    number_in(text, 0.01, 4096.0)
}

fn words(text: &str) -> Result<Words, String> {
    shlex::split(text).ok_or_else(|| "a quote is not closed".to_owned())
}

fn host(text: &str) -> Result<HostRule, String> {
    text.parse().map_err(|problem: Problem| problem.remedy)
}

fn variable_name(text: &str) -> Result<String, String> {
    let name = text.trim();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err("give only its name, and export its value".to_owned());
    }
    Ok(name.to_owned())
}

fn repository(text: &str) -> Result<String, String> {
    let name = text.trim().trim_end_matches('/');
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/:".contains(c));
    let has_path = name
        .rsplit_once('/')
        .is_some_and(|(_, last)| !last.contains(':'));
    if has_path && is_plain && !name.contains("//") {
        return Ok(name.to_owned());
    }
    let remedy =
        "give a registry and a path in lower case, with no tag, as in registry.example.com/tasks";
    Err(remedy.to_owned())
}
