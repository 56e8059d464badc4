//! The commands and their own flags.

use std::ffi::OsString;

use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::run_args::{AgentArgs, FolderArgs, ModelArgs, SandboxArgs, TaskArgs, TrialArgs};

/// Does this skill make this coding agent better, and what does it cost?
#[derive(Parser)]
#[command(
    name = "skilltrial",
    version,
    disable_version_flag = true,
    override_usage = "skilltrial <SKILL>... [OPTIONS]\n       skilltrial <COMMAND>",
    after_help = "Start with `skilltrial demo`. `skilltrial run --help` lists the options of a comparison.",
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
    /// Run the whole pipeline on a bundled example, with no key
    Demo(Demo),
    /// Show, for free, what of a skill loads and how much context it adds
    Rehearse(Rehearse),
}

#[derive(Args)]
pub struct Run {
    /// A plugin, a SKILL.md folder, a CLAUDE.md, a project set-up, or NAME@builtin
    #[arg(value_name = "SKILL")]
    pub skills: Vec<String>,
    /// More skills, separated by commas
    #[arg(long = "skills", value_name = "SKILLS", value_delimiter = ',')]
    pub more_skills: Vec<String>,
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
    pub sandbox: SandboxArgs,
    #[command(flatten)]
    pub folder: FolderArgs,
}

#[derive(Args)]
pub struct Demo {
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
    pub output: Output,
    #[command(flatten)]
    pub tasks: TaskArgs,
    #[command(flatten)]
    pub agent: AgentArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

/// Parses the command line, or exits with 2. A line that names no command is a `run`.
pub fn parse() -> Command {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let is_command = |word: &OsString| {
        ["help", "-h", "--help", "-v", "-V", "--version"].iter().any(|own| word == own)
            || Cli::command().find_subcommand(word).is_some()
    };
    if words.get(1).is_some_and(|first| !is_command(first)) {
        words.insert(1, "run".into());
    }
    Cli::parse_from(words).command
}
