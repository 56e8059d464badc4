//! The commands that study one skill: `scenarios`, `audit`, `ablate` and `sharpen`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, builder::RangedI64ValueParser, value_parser};
use skilltrial_client::{Client, Error, RunOptions};
use skilltrial_domain::AgentKind;
use skilltrial_studio::{
    AblateOptions, AuditOptions, MAX_ITERATIONS, MAX_SCENARIOS, SharpenOptions, Studio,
    StudyOptions,
};

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        run::{Flags, SourceArgs, TaskArgs, WorkArgs, options},
        studio::RuleArgs,
        values::{margin, unpinned_agent},
    },
    printer::{Output, Printer},
};

/// What every study takes.
#[derive(Args)]
struct StudyArgs {
    /// The skill, in any form that `run` accepts
    skill: String,
    /// The file to split into sections, named by the end of its path [default: the only SKILL.md or
    /// CLAUDE.md]
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// The deepest heading level that begins a section [default: the deepest level that gives at
    /// most 12 sections]
    #[arg(long, value_name = "LEVEL", value_parser = value_parser!(u8).range(1..=6))]
    depth: Option<u8>,
    /// The agent that writes scenarios and rewrites [default: the tested agent, if it can use
    /// --generator-model]
    #[arg(long, value_name = "NAME", value_parser = unpinned_agent)]
    generator_agent: Option<AgentKind>,
    /// The study's folder. If it already holds the same study, that study is resumed [default: in
    /// results/, named from the skill and flags]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the sections and the estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sources: SourceArgs,
    #[command(flatten)]
    work: WorkArgs,
}

/// What a study takes that runs the skill.
#[derive(Args)]
#[command(mut_arg("suite", |arg| arg.help("Built-in suites, in place of scenarios that are written for the skill")))]
struct TestingArgs {
    #[command(flatten)]
    study: StudyArgs,
    #[command(flatten)]
    tasks: TaskArgs,
    /// How many trials each arm gets on each task
    #[arg(long, value_name = "N", default_value_t = RunOptions::default().trials)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    trials: u32,
    /// An effect within this many points of zero counts as none [default: 5]
    #[arg(long, value_name = "POINTS", value_parser = margin)]
    margin: Option<f64>,
}

#[derive(Args)]
struct CountArgs {
    /// How many scenarios are written
    #[arg(long, value_name = "N", default_value_t = StudyOptions::default().scenarios, value_parser = up_to(MAX_SCENARIOS))]
    scenarios: u32,
}

#[derive(Args)]
struct TriggerArgs {
    /// With --tasks-dir: a trigger set [default: any triggers.json in that folder]
    #[arg(long, value_name = "FILE")]
    triggers: Option<PathBuf>,
}

#[derive(Args)]
pub struct Scenarios {
    #[command(flatten)]
    count: CountArgs,
    #[command(flatten)]
    study: StudyArgs,
}

#[derive(Args)]
pub struct Audit {
    /// The maximum number of scenarios to write, for predictions, compliance and stress together
    #[arg(long, value_name = "N", default_value_t = StudyOptions::default().scenarios, value_parser = up_to(MAX_SCENARIOS))]
    max_scenarios: u32,
    /// The maximum number of compliance scenarios for one requirement
    #[arg(long, value_name = "N", default_value_t = AuditOptions::default().per_requirement, value_parser = up_to(MAX_SCENARIOS))]
    scenarios: u32,
    /// Run the scenarios even if the skill's text fails the first round
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    triggers: TriggerArgs,
    #[command(flatten)]
    testing: TestingArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Unit {
    /// Each section of one skill's text
    Section,
    /// Each skill, hook and MCP server of a plugin
    Skill,
}

#[derive(Args)]
pub struct Ablate {
    /// What is taken out, one at a time
    #[arg(long, value_enum, ignore_case = true, default_value = "section")]
    by: Unit,
    /// The sections or parts to take out, separated by commas; --dry-run lists them [default: each]
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    sections: Vec<String>,
    /// Stop a section's arm once it has a verdict or is unlikely to reach one. --trials is then the
    /// maximum
    #[arg(long)]
    until_decided: bool,
    #[command(flatten)]
    count: CountArgs,
    #[command(flatten)]
    testing: TestingArgs,
}

#[derive(Args)]
pub struct Sharpen {
    /// The maximum number of rewrites to try
    #[arg(long, value_name = "N", default_value_t = SharpenOptions::default().iterations, value_parser = up_to(MAX_ITERATIONS))]
    iterations: u32,
    /// Stop the held-out comparison once it has a verdict or is unlikely to reach one. --trials is
    /// then the maximum
    #[arg(long)]
    until_decided: bool,
    #[command(flatten)]
    count: CountArgs,
    #[command(flatten)]
    triggers: TriggerArgs,
    #[command(flatten)]
    testing: TestingArgs,
}

fn up_to(most: u32) -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(most))
}

impl StudyArgs {
    fn options(&self) -> RunOptions {
        let mut options = options(&[&self.sources, &self.work]);
        options.skills = vec![self.skill.clone()];
        options.out = self.out.clone();
        options
    }

    fn study_options(&self, scenarios: u32, triggers: Option<PathBuf>) -> StudyOptions {
        let mut how = StudyOptions::default();
        how.file = self.file.clone();
        how.depth = self.depth;
        how.generator_agent = self.generator_agent.clone();
        how.scenarios = scenarios;
        how.triggers = triggers;
        how
    }
}

impl TestingArgs {
    fn options(&self) -> RunOptions {
        let mut options = self.study.options();
        self.tasks.apply(&mut options);
        options.trials = self.trials;
        options.margin = self.margin.unwrap_or(options.margin);
        options
    }
}

impl Scenarios {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let studio = Studio::new(client);
        let args = &self.study;
        let options = args.options();
        let how = args.study_options(self.count.scenarios, None);
        let printer = Printer::new(args.output, display);
        if args.dry_run {
            return Ok(printer.plan(&studio.plan_scenarios(&options, &how)?));
        }
        Ok(printer.study(&studio.scenarios(&options, &how).await?))
    }
}

impl Audit {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let studio = Studio::new(client);
        let args = &self.testing.study;
        let options = self.testing.options();
        let mut how = AuditOptions::default();
        how.study = args.study_options(self.max_scenarios, self.triggers.triggers);
        how.per_requirement = self.scenarios;
        how.lint = self.rules.options();
        how.force = self.force;
        let printer = Printer::new(args.output, display);
        if args.dry_run {
            return Ok(printer.plan(&studio.plan_audit(&options, &how)?));
        }
        let audit = studio.audit(&options, &how).await?;
        printer.study(&audit);
        let has_verdict = audit.caveats.iter().all(|caveat| !caveat.voids);
        if !has_verdict {
            return Ok(Exit::Incomplete);
        }
        Ok(Exit::of_gate(
            audit.findings.overall_assessment.status.passes(),
        ))
    }
}

impl Ablate {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let studio = Studio::new(client);
        let args = &self.testing.study;
        let mut options = self.testing.options();
        options.until_decided = self.until_decided;
        let mut how = AblateOptions::default();
        how.study = args.study_options(self.count.scenarios, None);
        how.sections = self.sections;
        let printer = Printer::new(args.output, display);
        Ok(match self.by {
            Unit::Section if args.dry_run => printer.plan(&studio.plan_ablation(&options, &how)?),
            Unit::Section => printer.study(&studio.ablate(&options, &how).await?),
            Unit::Skill if args.dry_run => {
                printer.plan(&studio.plan_part_ablation(&options, &how)?)
            }
            Unit::Skill => printer.study(&studio.ablate_parts(&options, &how).await?),
        })
    }
}

impl Sharpen {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let studio = Studio::new(client);
        let args = &self.testing.study;
        let mut options = self.testing.options();
        options.until_decided = self.until_decided;
        let mut how = SharpenOptions::default();
        how.study = args.study_options(self.count.scenarios, self.triggers.triggers);
        how.iterations = self.iterations;
        let printer = Printer::new(args.output, display);
        if args.dry_run {
            return Ok(printer.plan(&studio.plan_sharpening(&options, &how)?));
        }
        Ok(printer.study(&studio.sharpen(&options, &how).await?))
    }
}
