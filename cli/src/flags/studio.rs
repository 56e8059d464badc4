//! The flags of task generation, and of lint rules.

use std::path::PathBuf;

use clap::{Args, value_parser};
use skilltrial_client::RunOptions;
use skilltrial_domain::AgentKind;
use skilltrial_studio::{GenerateOptions, MAX_FREE_COUNT, lint::LintOptions};

use crate::flags::values::unpinned_agent;

/// More tasks buy more power than more trials do.
pub const FREE_COUNT: u32 = 20;

#[derive(Args)]
#[command(next_help_heading = "Generated tasks")]
pub struct GenerationArgs {
    /// How many tasks to generate for each skill; some may be dropped [default: 6, or 20 if
    /// generating is free]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_FREE_COUNT)))]
    generate_count: Option<u32>,
    /// The agent that writes the tasks [default: the tested agent, if it can use --generator-model]
    #[arg(long, value_name = "NAME", value_parser = unpinned_agent)]
    generator_agent: Option<AgentKind>,
    /// Skip calibration, in which the bare agent tries the generated tasks first
    #[arg(long)]
    no_calibrate: bool,
    /// Generate the tasks again, even if they are cached
    #[arg(long)]
    refresh_generated: bool,
    /// Generate tasks from this git repository's commits and from planted bugs, instead of from a
    /// skill
    #[arg(long, value_name = "PATH")]
    from_repo: Option<PathBuf>,
    /// The command that runs the repository's tests; {files} or {folders} stands for one task's
    /// tests [default: detected from the repository]
    #[arg(long, value_name = "CMD", requires = "from_repo")]
    test_command: Option<String>,
}

impl GenerationArgs {
    pub fn options(&self, run: &RunOptions) -> GenerateOptions {
        let mut options = GenerateOptions::default();
        options.agent = self.generator_agent.clone();
        options.calibrate = !self.no_calibrate;
        options.refresh = self.refresh_generated;
        options.from_repo = self.from_repo.clone();
        options.test_command = self.test_command.clone();
        if options.is_free(run) {
            options.count = FREE_COUNT;
        }
        options.count = self.generate_count.unwrap_or(options.count);
        options
    }
}

#[derive(Args)]
pub struct RuleArgs {
    /// Rules to switch off, separated by commas; `skilltrial lint --rules` lists them
    #[arg(long, value_name = "RULES", value_delimiter = ',')]
    disable: Vec<String>,
}

impl RuleArgs {
    pub fn options(&self) -> LintOptions {
        LintOptions::disabling(&self.disable)
    }
}
