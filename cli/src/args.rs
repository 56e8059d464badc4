//! The list of commands, and the parsing of the command line.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};
use skilltrial_client::internal::Setting;
use skilltrial_domain::{Problem, text::nearest};

use crate::{
    commands::{
        grading::{Regrade, ScoreJudge},
        init::Init,
        learning::{Learn, Metrics},
        lint::Lint,
        manage::{Cancel, Gc, Resume, Status},
        reporting::{Comment, Compare, Leaderboard, Plan, Report, Show},
        run::{Demo, Rehearse, Run},
        services::{Coordinator, InstallTools, Worker},
        setup::{Completions, Doctor, List, Login},
        studies::{Ablate, Audit, Scenarios, Sharpen},
        tasks::{Calibrate, Generate, NewTask, Validate},
        triggers::Triggers,
    },
    defaults::{self, GivenFlag},
    help, skillarena,
};

/// Does this skill make this coding agent better, and what does it cost?
#[derive(Parser)]
#[command(
    name = "skilltrial",
    version,
    disable_version_flag = true,
    override_usage = "skilltrial <SKILL>... [OPTIONS]\n       skilltrial <COMMAND>",
    after_help = "To begin, run `skilltrial demo`, or `skilltrial init` in your skill's folder.\n\
        `skilltrial <COMMAND> --help` explains a command.",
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
    /// Set this folder up for a first run, and say what that would cost
    Init(Box<Init>),
    /// Compare skills with the bare agent (the default command)
    Run(Box<Run>),
    /// Finish an interrupted or detached run, and retry its faulted trials
    Resume(Box<Resume>),
    /// Show the progress of runs, and a coordinator's workers
    Status(Status),
    /// Stop a run. Its finished trials are kept, and it can be resumed
    Cancel(Cancel),
    /// Run the whole pipeline on a bundled example, with no key
    Demo(Demo),
    /// Show which parts of a skill load and how much context they add (free)
    Rehearse(Rehearse),
    /// Check that each task's fixture fails and its solution passes (free)
    Validate(Validate),
    /// Write fair, calibrated tasks for a skill or from a git history
    Generate(Box<Generate>),
    /// Check skills' text, for free and offline
    #[command(visible_alias = "diagnose")]
    Lint(Lint),
    /// Write scenarios that test whether an agent follows a skill
    Scenarios(Box<Scenarios>),
    /// Score a skill on text, scenarios, stress and triggers, vs. no skill
    Audit(Box<Audit>),
    /// Measure each skill section or plugin part by running without it
    Ablate(Box<Ablate>),
    /// Show which skill each prompt triggers, and which skills collide
    Triggers(Box<Triggers>),
    /// Rewrite weak sections in a copy of a skill; test on held-out tasks
    #[command(visible_alias = "battle")]
    Sharpen(Box<Sharpen>),
    /// Have an agent learn skills from tasks, by one or more methods
    Learn(Box<Learn>),
    /// Compute SkillLearnBench's metrics for a run, and write report.csv
    Metrics(Box<Metrics>),
    /// Create a small working task to use as a template
    NewTask(NewTask),
    /// Run the bare agent to find tasks that are too easy or too hard
    Calibrate(Box<Calibrate>),
    /// Estimate the trials and dollars needed to detect an effect
    Plan(Plan),
    /// Rebuild or export a report, import results, or merge a run's shards
    Report(Box<Report>),
    /// Compare two runs, and list the differences between their set-ups
    Compare(Compare),
    /// Build a static site that ranks the skills of many runs
    Leaderboard(Leaderboard),
    /// Post or update a pull request comment with a run's verdict
    Comment(Comment),
    /// Show one trial's grades, transcript and diff
    Show(Show),
    /// Grade a run's evidence again, without paying for the agent
    Regrade(Regrade),
    /// Score a judge on labelled final messages
    ScoreJudge(ScoreJudge),
    /// Start a server that stores runs and hands their trials to workers
    Coordinator(Coordinator),
    /// Run trials for a coordinator
    Worker(Box<Worker>),
    /// Remove orphaned sandboxes and old caches
    Gc(Gc),
    /// Save a provider's key or a subscription's token
    Login(Login),
    /// Check that a run has what it needs, and say how to fix any problem
    Doctor(Box<Doctor>),
    /// List the skills, tasks, agents and providers
    List(List),
    /// Print a shell's completion script
    Completions(Completions),
    /// What a sandbox's pod runs first
    #[command(hide = true)]
    InstallTools(InstallTools),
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
    /// Every flag of the command, whether it was typed or came from the file.
    pub flags: Vec<GivenFlag>,
}

/// Every command, with the flags that several of them get by rule.
pub fn grammar() -> clap::Command {
    let cli = Cli::command().mut_subcommands(|command| {
        help::with_common_flags_first(defaults::with_switch(skillarena::with_flags(command)))
    });
    help::with_grouped_commands(cli)
}

/// Parses the command line, or exits with 2. A line that names no command is a `run`.
pub fn parse() -> Invocation {
    let mut words = Vec::from_iter(std::env::args_os());
    let cli = grammar();

    if words.get(1).is_some_and(|first| !is_command(&cli, first)) {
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
        && let Some(meant) = mistyped_command(&cli, run)
    {
        let message = format!(
            "there is no such skill; did you mean `skilltrial {meant}`, with the command first?\n"
        );
        clap::Error::raw(ErrorKind::InvalidSubcommand, message).exit();
    }
    let (name, given) = matches.subcommand().expect("a command is required");
    let named = cli.find_subcommand(name).expect("it was parsed");
    Invocation {
        flags: defaults::given_flags(named, given, &settings),
        command,
        defaults: defaults.map(|defaults| Ok(defaults?.flags.join(" "))),
        settings,
        notes: skillarena::notes(given),
    }
}

fn is_command(cli: &clap::Command, word: &OsStr) -> bool {
    let built_in = ["help", "-h", "--help", "-v", "-V", "--version"];
    built_in.iter().any(|name| word == *name) || cli.find_subcommand(word).is_some()
}

/// The command that was probably meant, if a run's first skill looks like one.
fn mistyped_command<'a>(cli: &'a clap::Command, run: &Run) -> Option<&'a str> {
    let word = run.skills.first()?;
    if run.sources.registry.is_some() || word.contains('/') || Path::new(word).exists() {
        return None;
    }
    nearest(word, cli.get_subcommands().map(clap::Command::get_name))
}

#[cfg(test)]
mod tests {
    use skilltrial_client::internal::PROJECT_FLAGS;

    use super::*;

    #[test]
    fn run_has_every_flag_that_a_project_can_set_and_the_manual_lists_it() {
        let grammar = grammar();
        let run = grammar.find_subcommand("run").unwrap();
        let manual = include_str!("../../docs/reference/setup.md");
        for name in PROJECT_FLAGS {
            assert!(defaults::flag(run, name).is_some(), "{name}");
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
