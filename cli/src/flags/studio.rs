//! The flags of task generation, and of lint rules.

use std::path::PathBuf;

use clap::{Args, value_parser};
use skilltrial_domain::AgentKind;
use skilltrial_studio::{GenerateOptions, MAX_COUNT, lint::LintOptions};

use crate::flags::values::unpinned_agent;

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
