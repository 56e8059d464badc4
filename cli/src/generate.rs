//! The `generate` command, and the flags that it shares with a comparison.

use std::path::PathBuf;

use clap::{Args, value_parser};
use skilltrial_client::{Client, Error};
use skilltrial_domain::{AgentKind, format, text::one_line};
use skilltrial_studio::{GenerateOptions, MAX_COUNT, Studio};

use crate::{
    Exit,
    args::Output,
    commands::Printer,
    display::Display,
    run_args::{SourceArgs, WorkArgs, agent, options},
};

#[derive(Args)]
#[command(next_help_heading = "Generated tasks")]
pub struct GenerationArgs {
    /// How many tasks are begun for each skill; some may be dropped
    #[arg(long, value_name = "N", default_value_t = GenerateOptions::default().count)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_COUNT)))]
    generate_count: u32,
    /// The agent that writes them [default: the tested one, if it can ask --generator-model]
    #[arg(long, value_name = "NAME", value_parser = unpinned_agent)]
    generator_agent: Option<AgentKind>,
    /// Do not have the bare agent try them first
    #[arg(long)]
    no_calibrate: bool,
    /// Write them afresh, though the cache has them
    #[arg(long)]
    refresh_generated: bool,
    /// Make them of this git repository's commits, and not from a skill
    #[arg(long, value_name = "PATH")]
    from_repo: Option<PathBuf>,
    /// What runs that repository's tests, with {files} or {folders} for a commit's [default: pytest, node --test or go test]
    #[arg(long, value_name = "CMD", requires = "from_repo")]
    test_command: Option<String>,
}

impl GenerationArgs {
    pub fn options(&self) -> GenerateOptions {
        let mut options = GenerateOptions::default();
        options.count = self.generate_count;
        options.agent = self.generator_agent.clone();
        options.calibrate = !self.no_calibrate;
        options.refresh = self.refresh_generated;
        options.from_repo = self.from_repo.clone();
        options.test_command = self.test_command.clone();
        options
    }
}

pub fn unpinned_agent(text: &str) -> Result<AgentKind, String> {
    match agent(text)? {
        (kind, None) => Ok(kind),
        _ => Err("only --agent takes a version".to_owned()),
    }
}

#[derive(Args)]
pub struct Generate {
    /// The skill, as `run` takes it
    #[arg(required_unless_present = "from_repo")]
    skill: Option<String>,
    /// Copy the suite to this new folder, to edit and commit [default: it stays in the cache]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    generation: GenerationArgs,
    #[command(flatten)]
    sources: SourceArgs,
    #[command(flatten)]
    work: WorkArgs,
}

impl Generate {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let mut options = options(&[&self.sources, &self.work]);
        options.skills = Vec::from_iter(self.skill);
        options.out = self.out;
        let studio = Studio::new(client);
        let how = self.generation.options();
        if how.from_repo.is_some() && !options.skills.is_empty() {
            client.note("tasks from a repository's history do not depend on the skill");
        }
        let printer = Printer {
            output: self.output,
            display,
        };
        if self.dry_run {
            let plan = studio.plan_generation(&options, &how)?;
            let document = serde_json::json!({"formatVersion": format::PRINTED, "generation": Vec::from_iter(&plan)});
            let sentence = plan
                .as_ref()
                .map_or("The cache has the tasks.".to_owned(), |it| it.sentence());
            printer.print(&document, || one_line(&sentence) + "\nNothing was run.\n");
            return Ok(Exit::Done);
        }
        let generation = studio.generate(&options, &how).await?;
        printer.print(&generation, || generation.terminal());
        Ok(if generation.folder.is_some() {
            Exit::Done
        } else {
            Exit::Incomplete
        })
    }
}
