//! The command `triggers`.

use std::path::PathBuf;

use clap::{Args, value_parser};
use skilltrial_client::{Client, Error, RunOptions};
use skilltrial_domain::AgentKind;
use skilltrial_studio::{MAX_WRITTEN_PROMPTS, Studio, TriggersOptions};

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        run::{SourceArgs, WorkArgs, options},
        values::unpinned_agent,
    },
    printer::{Output, Printer},
};

#[derive(Args)]
pub struct Triggers {
    /// The library: a plugin, or a folder or repository of skills, in any form that `run` accepts
    skill: String,
    /// A JSON list of prompts, each with a `query` and an `expected_skill` [default: the skills' own evals]
    #[arg(long, value_name = "FILE")]
    prompts: Option<PathBuf>,
    /// How many prompts a model writes for each skill that has none; `--generator-model none` writes none
    #[arg(long, value_name = "N", default_value_t = TriggersOptions::default().written, conflicts_with = "prompts")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_WRITTEN_PROMPTS)))]
    write: u32,
    /// Trials of each prompt
    #[arg(long, value_name = "N", default_value_t = RunOptions::default().trials)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    trials: u32,
    /// The agent that writes the prompts [default: the tested agent, if it can use
    /// --generator-model]
    #[arg(long, value_name = "NAME", value_parser = unpinned_agent)]
    generator_agent: Option<AgentKind>,
    /// The study's folder. If it already holds the same study, that study is resumed [default: in
    /// results/, named from the library and flags]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sources: SourceArgs,
    #[command(flatten)]
    work: WorkArgs,
}

impl Triggers {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let studio = Studio::new(client);
        let mut options = options(&[&self.sources, &self.work]);
        options.skills = vec![self.skill];
        options.tasks_dir = self.prompts;
        options.trials = self.trials;
        options.out = self.out;
        let mut how = TriggersOptions::default();
        how.generator_agent = self.generator_agent;
        how.written = self.write;
        let printer = Printer::new(self.output, display);
        if self.dry_run {
            return Ok(printer.plan(&studio.plan_triggers(&options, &how)?));
        }
        Ok(printer.study(&studio.triggers(&options, &how).await?))
    }
}
