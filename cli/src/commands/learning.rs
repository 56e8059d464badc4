//! The `learn` and `metrics` commands.

use std::path::PathBuf;

use clap::{Args, value_parser};
use skilltrial_client::{Client, Error};
use skilltrial_domain::AgentKind;
use skilltrial_studio::{LearnOn, LearnOptions, MAX_ROUNDS, Method, MetricsOptions, Studio};

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        run::{Judging, TaskArgs, WorkArgs, options},
        values::{percentage, unpinned_agent},
    },
    printer::{Output, Printer},
};

#[derive(Args)]
#[command(mut_arg("suite", |arg| arg.help("Built-in suites to learn from")))]
pub struct Learn {
    /// The learning methods: one-shot, self-feedback, teacher-feedback or skill-creator, separated
    /// by commas [default: one-shot]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| text.parse::<Method>().map_err(|problem| problem.remedy))]
    methods: Vec<Method>,
    /// A command that implements your own method. It is run by `sh -c` in the task's sandbox, with
    /// the details on stdin
    #[arg(long, value_name = "NAME=CMD", value_parser = named_command)]
    method_command: Vec<(String, String)>,
    /// A folder that your method's command can read at $SKILLTRIAL_SKILL_DIR
    #[arg(long, value_name = "DIR", requires = "method_command")]
    method_files: Option<PathBuf>,
    /// The number of rounds for methods that revise their skills [default: 2 for self-feedback, 3
    /// for teacher-feedback, 1 for a command]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_ROUNDS)))]
    rounds: Option<u32>,
    /// Learn one skill set for all tasks, from a share of them (such as 30%) or from these task ids
    /// [default: one set for each cluster, learned from its first instance]
    #[arg(long, value_name = "SHARE|IDS", value_parser = learn_on)]
    learn_on: Option<LearnOn>,
    /// The teacher's reference skills, a set for each task [default: skills/human_authored beside
    /// the tasks, or the tasks' own skills]
    #[arg(long, value_name = "DIR")]
    reference: Option<PathBuf>,
    /// The teacher's agent [default: the learner's agent, if it can use --generator-model]
    #[arg(long, value_name = "NAME", value_parser = unpinned_agent)]
    generator_agent: Option<AgentKind>,
    /// The output folder. If it already holds the same work, that work is resumed [default: in
    /// results/, named from the tasks and flags]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    work: WorkArgs,
}

#[derive(Args)]
#[command(mut_arg("judge", |arg| arg.help("The model that rates: `PROVIDER:MODEL`, `MODEL` (through Claude Code), `scripted:FILE`, or `none` for the free counts alone [default: anthropic:claude-sonnet-5-5]")))]
pub struct Metrics {
    /// The run's folder
    run: PathBuf,
    /// A folder with each task's key points [default: eval_keypoints beside the run's tasks]
    #[arg(long, value_name = "DIR")]
    key_points: Option<PathBuf>,
    /// For tasks with no key points, derive them from this arm's skills and passed trials
    #[arg(long, value_name = "ARM")]
    draw_from: Option<String>,
    /// Print the estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    judging: Judging,
}

fn named_command(text: &str) -> Result<(String, String), String> {
    let (name, script) = text.split_once('=').ok_or("write it as NAME=COMMAND")?;
    Ok((name.trim().to_owned(), script.to_owned()))
}

fn learn_on(text: &str) -> Result<LearnOn, String> {
    if text.trim().ends_with('%') {
        percentage(text.trim(), 1.0, 100.0).map(LearnOn::Share)
    } else {
        Ok(LearnOn::Tasks(text.split(',').map(str::to_owned).collect()))
    }
}

impl Learn {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let mut options = options(&[&self.tasks, &self.work]);
        options.out = self.out;
        let mut methods = self.methods;
        for (name, script) in self.method_command {
            methods.push(Method::Command {
                name,
                script,
                files: self.method_files.clone(),
            });
        }
        let mut how = LearnOptions::default();
        if !methods.is_empty() {
            how.methods = methods;
        }
        how.rounds = self.rounds;
        how.learn_on = self.learn_on.unwrap_or_default();
        how.references = self.reference;
        how.generator_agent = self.generator_agent;
        let studio = Studio::new(client);
        let printer = Printer::new(self.output, display);
        if self.dry_run {
            return Ok(printer.plan(&studio.plan_learning(&options, &how)?));
        }
        let learned = studio.learn(&options, &how).await?;
        printer.study(&learned);
        Ok(Exit::of_work(learned.findings.has_skills()))
    }
}

impl Metrics {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let options = options(&[&self.judging]);
        let mut how = MetricsOptions::default();
        how.key_points = self.key_points;
        how.draw_from = self.draw_from;
        let studio = Studio::new(client);
        let printer = Printer::new(self.output, display);
        if self.dry_run {
            return Ok(printer.plan(&studio.plan_metrics(&self.run, &options, &how)?));
        }
        let metrics = studio.metrics(&self.run, &options, &how).await?;
        printer.study(&metrics);
        let is_complete = !metrics.findings.incomplete && metrics.findings.unrated == 0;
        Ok(Exit::of_work(is_complete))
    }
}
