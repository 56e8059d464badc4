//! The commands and their own flags.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};

use skilltrial_client::{RunOptions, internal::Setting};
use skilltrial_domain::{Problem, Shard, text::nearest};

use crate::cluster_args::{Cancel, Coordinator, Gc, InstallTools, Resume, Status, Worker};
use crate::generate::{Generate, GenerationArgs};
use crate::learning::{Learn, Metrics};
use crate::lint::Lint;
use crate::reporting::{Comment, Compare, Leaderboard, Report};
use crate::run_args::{
    AgentArgs, Flags, FolderArgs, JudgeArgs, ModelArgs, SandboxArgs, SourceArgs, TaskArgs,
    TrialArgs, VerdictArgs, number_in, percentage,
};
use crate::setup::{Completions, Doctor, List, Login};
use crate::studies::{Ablate, Audit, Scenarios, Sharpen};
use crate::{defaults, skillarena};

/// Does this skill make this coding agent better, and what does it cost?
#[derive(Parser)]
#[command(
    name = "skilltrial",
    version,
    disable_version_flag = true,
    override_usage = "skilltrial <SKILL>... [OPTIONS]\n       skilltrial <COMMAND>",
    after_help = "Start with `skilltrial demo`. `skilltrial run --help` lists the options \
        of a comparison.",
    arg_required_else_help = true
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = clap::ArgAction::Version)]
    version: (),
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare skills with the bare agent (the default command)
    Run(Box<Run>),
    /// Finish a run that was interrupted or left on a cluster, and try its faults again
    Resume(Box<Resume>),
    /// Show how runs stand, and a coordinator's workers
    Status(Status),
    /// Stop a run. Its finished trials are kept, and it can be resumed
    Cancel(Cancel),
    /// Run the whole pipeline on a bundled example, with no key
    Demo(Demo),
    /// Show, for free, what of a skill loads and how much context it adds
    Rehearse(Rehearse),
    /// Check, for free, that each task's fixture fails and its solution passes
    Validate(Validate),
    /// Write a fair, calibrated suite for a skill, or from a repository's history
    Generate(Box<Generate>),
    /// Check skills' text, for free and offline
    #[command(visible_alias = "diagnose")]
    Lint(Lint),
    /// Write scenarios that test whether an agent follows a skill
    Scenarios(Box<Scenarios>),
    /// Score a skill on its text, scenarios, stress and triggers, beside the bare agent
    Audit(Box<Audit>),
    /// Find what each section of a skill is worth, by running the skill without it
    Ablate(Box<Ablate>),
    /// Rewrite a copy of a skill's weakest sections, and judge it on held-out scenarios
    #[command(visible_alias = "battle")]
    Sharpen(Box<Sharpen>),
    /// Have an agent learn skills from tasks, by one or more methods
    Learn(Box<Learn>),
    /// Score a run's skills and trajectories as SkillLearnBench does, and write report.csv
    Metrics(Box<Metrics>),
    /// Write a small working task to start your own from
    NewTask(NewTask),
    /// Measure the bare agent, to find the tasks that are too easy or too hard
    Calibrate(Box<Trials>),
    /// Say how many trials and dollars it takes to detect an effect
    Plan(Plan),
    /// Report again on a run or another tool's results, export it, or merge its shards
    Report(Box<Report>),
    /// Set two runs side by side, and name what differs between their set-ups
    Compare(Compare),
    /// Build a static site that ranks the skills of many runs
    Leaderboard(Leaderboard),
    /// Keep one comment on a pull request up to date with a run's verdict
    Comment(Comment),
    /// Show one trial's grades, transcript and diff
    Show(Show),
    /// Grade a run's evidence again, without paying for the agent
    Regrade(Regrade),
    /// Score a judge on labelled final messages
    ScoreJudge(ScoreJudge),
    /// Keep runs and hand their trials to workers
    Coordinator(Coordinator),
    /// Run trials for a coordinator
    Worker(Box<Worker>),
    /// Remove orphaned sandboxes and old caches
    Gc(Gc),
    /// Save a provider's key or a subscription's token
    Login(Login),
    /// Check that a run has what it needs, and say how to mend what it lacks
    Doctor(Box<Doctor>),
    /// List the skills, tasks, agents and providers
    List(List),
    /// Print a shell's completion script
    Completions(Completions),
    /// What a sandbox's pod runs first
    #[command(hide = true)]
    InstallTools(InstallTools),
}

#[derive(Args)]
pub struct Run {
    /// A path, a registry id, owner/repo@REF, a GitHub or git URL, NAME@builtin, or A+B for both
    /// in one arm [default: task-skills, those that the tasks come with, or else the whole registry]
    #[arg(value_name = "SKILL")]
    pub skills: Vec<String>,
    /// More skills, separated by commas
    #[arg(long = "skills", value_name = "SKILLS", value_delimiter = ',')]
    pub more_skills: Vec<String>,
    /// More arms: folders that have a skill set for each task, as `learn` writes them. `none` is always there
    #[arg(long, value_name = "DIR", num_args = 1..)]
    pub skill_path: Vec<PathBuf>,
    /// Stop an arm once its verdict is decided; --trials is then the most
    #[arg(long)]
    pub until_decided: bool,
    /// Run only this share of the trials, as in 1/4; `report` merges the shares
    #[arg(long, value_name = "I/N", conflicts_with_all = ["until_decided", "fail_on_regression"])]
    #[arg(value_parser = |text: &str| text.parse::<Shard>().map_err(|problem| problem.remedy))]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub live: LiveArgs,
    /// With --coordinator: return once the free checks have passed; `resume` fetches the results
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub sources: SourceArgs,
    #[command(flatten)]
    pub trials: Trials,
    #[command(flatten)]
    pub generation: GenerationArgs,
    #[command(flatten)]
    pub verdict: VerdictArgs,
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
    pub tasks: TaskArgs,
    #[command(flatten)]
    pub trials: TrialArgs,
    #[command(flatten)]
    pub agent: AgentArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub judge: JudgeArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
    #[command(flatten)]
    pub folder: FolderArgs,
}

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    pub live: LiveArgs,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub trials: TrialArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
    #[command(flatten)]
    pub folder: FolderArgs,
}

#[derive(Args)]
pub struct Rehearse {
    /// The skills, as `run` takes them
    #[arg(value_name = "SKILL", required = true)]
    pub skills: Vec<String>,
    #[command(flatten)]
    pub sources: SourceArgs,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub tasks: TaskArgs,
    #[command(flatten)]
    pub agent: AgentArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct Validate {
    /// How often each fixture and solution is graded
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    pub trials: u32,
    /// Also have a model check that each hidden test is specified where the agent can read it. This costs money
    #[arg(long)]
    pub audit: bool,
    /// Only read the tasks, and list them
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub tasks: TaskArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub judge: JudgeArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
pub struct NewTask {
    /// Its id, which is also its folder's name
    pub id: String,
    /// The folder of tasks. It also gets task.schema.json, for editors
    #[arg(long, value_name = "DIR", default_value = "tasks")]
    pub tasks_dir: PathBuf,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Plan {
    /// A past run to take pass rates and costs from [default: the newest real one in results/]
    pub run: Option<PathBuf>,
    /// The change in pass rate to detect; negative for a loss
    #[arg(
        long,
        value_name = "POINTS",
        default_value = "20",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = effect)]
    pub effect: f64,
    /// The wanted chance of detecting it
    #[arg(long, value_name = "PERCENT", default_value = "80")]
    #[arg(value_parser = |text: &str| percentage(text, 50.0, 99.9))]
    pub power: f64,
    /// How many skills will be compared with the baseline
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    pub skill_count: u32,
    /// How many tasks there will be [default: the past run's, or 6]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub task_count: Option<u32>,
    /// The bare agent's pass rate [default: the past run's, or 50]
    #[arg(long, value_name = "PERCENT", value_parser = |text: &str| whole_percentage(text, 0.0))]
    pub baseline_rate: Option<f64>,
    /// What one trial costs [default: the past run's]
    #[arg(long, value_name = "DOLLARS")]
    #[arg(value_parser = |text: &str| number_in(text.trim_start_matches('$'), 0.0, 1e6))]
    pub cost_per_trial: Option<f64>,
    #[command(flatten)]
    pub output: Output,
}

fn effect(text: &str) -> Result<f64, String> {
    whole_percentage(text, -100.0)
}

/// `0.2` could mean a fifth or a fifth of a point, so it is refused.
fn whole_percentage(text: &str, least: f64) -> Result<f64, String> {
    match percentage(text, least, 100.0)? {
        tiny if tiny != 0.0 && tiny.abs() < 0.01 => {
            Err("give it out of 100, such as 20, and not as a fraction".to_owned())
        }
        fraction => Ok(fraction),
    }
}

#[derive(Args)]
pub struct Show {
    /// A run folder
    pub run: PathBuf,
    /// The trial's arm: `none`, or a skill's id
    #[arg(long, value_name = "ID")]
    pub skill: Option<String>,
    /// Its task
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
    /// Its number, from 1
    #[arg(long, value_name = "N")]
    pub trial: Option<u32>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Regrade {
    /// A run folder. It is left as it is
    pub run: PathBuf,
    /// The same tasks with other graders or hidden tests [default: those that the run stored]
    #[arg(long, value_name = "DIR")]
    pub tasks_dir: Option<PathBuf>,
    /// The new run folder [default: <RUN>/regrades/<n>]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Exit with 1 if a skill hurts
    #[arg(long)]
    pub fail_on_regression: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
#[command(mut_arg("judge", |judge| judge.required(true)))]
pub struct ScoreJudge {
    /// Your own labelled messages [default: 140 bundled, model-labelled ones]
    #[arg(long, value_name = "FILE")]
    pub samples: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub judging: Judging,
}

/// What a command takes that asks a judge and runs no agent.
#[derive(Args)]
pub struct Judging {
    /// Claude Code's executable or package folder, for a judge that is asked through it
    #[arg(long, value_name = "PATH")]
    pub agent_bin: Option<PathBuf>,
    #[command(flatten)]
    pub judge: JudgeArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args, Clone, Copy)]
pub struct LiveArgs {
    /// Say where a browser can watch the run; a local one is then served on a loopback port
    #[arg(long = "live")]
    pub is_wanted: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Flags for Trials {
    fn apply(&self, options: &mut RunOptions) {
        let groups: [&dyn Flags; 7] = [
            &self.tasks,
            &self.trials,
            &self.agent,
            &self.model,
            &self.judge,
            &self.sandbox,
            &self.folder,
        ];
        groups.iter().for_each(|group| group.apply(options));
    }
}

impl Flags for Judging {
    fn apply(&self, options: &mut RunOptions) {
        options.agent_bin.clone_from(&self.agent_bin);
        self.judge.apply(options);
        self.sandbox.apply(options);
    }
}

/// What the user asked for.
pub struct Invocation {
    pub command: Command,
    /// The flags that `skilltrial.toml` gave, or `None` if it was not read.
    pub defaults: Option<Result<String, Problem>>,
    /// The lines of it that those come from.
    pub settings: Vec<Setting>,
    /// Why some of skillarena's flags do nothing.
    pub notes: Vec<String>,
}

/// Every command, with the flags that several of them get by rule.
pub fn grammar() -> clap::Command {
    Cli::command().mut_subcommands(|it| defaults::with_switch(skillarena::with_flags(it)))
}

/// Parses the command line, or exits with 2. A line that names no command is a `run`.
pub fn parse() -> Invocation {
    let mut words = Vec::from_iter(std::env::args_os());
    let cli = grammar();
    let is_command = |word: &OsString| {
        ["help", "-h", "--help", "-v", "-V", "--version"]
            .iter()
            .any(|own| word == own)
            || cli.find_subcommand(word).is_some()
    };
    if words.get(1).is_some_and(|first| !is_command(first)) {
        words.insert(1, "run".into());
    }
    let defaults = defaults::flags_for(&cli, &words).transpose();
    let mut settings = Vec::new();
    if let Some(Ok(defaults)) = &defaults {
        settings.clone_from(&defaults.settings);
        words.splice(2..2, defaults.flags.iter().map(OsString::from));
    }
    let matches = cli.clone().get_matches_from(words);
    let command = Cli::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.exit())
        .command;
    if let Command::Run(run) = &command
        && run.sources.registry.is_none()
    {
        let first = run
            .skills
            .first()
            .filter(|word| !word.contains('/') && !Path::new(word).exists());
        if let Some(meant) =
            first.and_then(|word| nearest(word, cli.get_subcommands().map(clap::Command::get_name)))
        {
            let message = format!(
                "there is no such skill; did you mean `skilltrial {meant}`, with the \
                 command first?\n"
            );
            clap::Error::raw(clap::error::ErrorKind::InvalidSubcommand, message).exit();
        }
    }
    let notes = matches
        .subcommand()
        .map_or(Vec::new(), |(_, given)| skillarena::notes(given));
    Invocation {
        command,
        defaults: defaults.map(|defaults| Ok(defaults?.flags.join(" "))),
        settings,
        notes,
    }
}
