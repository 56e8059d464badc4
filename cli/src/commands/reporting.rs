//! The commands that read finished runs: `report`, `show`, `compare`, `leaderboard`, `comment`
//! and `plan`.

use std::path::PathBuf;

use clap::{Args, value_parser};
use skilltrial_client::{
    Client, CommentAction, CommentOptions, Error, Event, Exports, LeaderboardOptions, StoredRun,
};
use skilltrial_domain::{Problem, text::one_line};
use skilltrial_report::{PlanOptions, terminal};

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        comparison::VerdictArgs,
        values::{number_in, percentage, whole_percentage},
    },
    printer::{Output, Printer},
};

#[derive(Args)]
pub struct Report {
    /// A run folder, whose reports are rewritten; a results.jsonl or aggregate-result.json; or
    /// the folders of a run's shards
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// A new folder in which to write a copy for publishing (without state/), or the merged shards
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    exports: ExportArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Other formats")]
struct ExportArgs {
    /// Write the whole report as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Append the Markdown report to a GitHub job summary, trimmed to fit
    #[arg(long, value_name = "FILE")]
    job_summary: Option<PathBuf>,
    /// The link to the full results, shown in the Markdown report and the job summary
    #[arg(long, value_name = "URL", value_parser = link)]
    link: Option<String>,
    /// Write a CSV file with a line for each trial, safe to open in a spreadsheet
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write the verdicts and trials as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a skill's verdict as an SVG badge
    #[arg(long, value_name = "FILE")]
    badge: Option<PathBuf>,
    /// The badge's skill, if the run has several
    #[arg(long, value_name = "ID", requires = "badge")]
    skill: Option<String>,
    /// Write each trial's trajectory in Harbor's ATIF format
    #[arg(long, value_name = "DIR")]
    atif: Option<PathBuf>,
}

impl ExportArgs {
    fn exports(self) -> Exports {
        let mut exports = Exports::default();
        exports.markdown = self.markdown;
        exports.job_summary = self.job_summary;
        exports.link = self.link;
        exports.csv = self.csv;
        exports.junit = self.junit;
        exports.atif = self.atif;
        exports.badge = self.badge;
        exports.skill = self.skill;
        exports
    }
}

impl Report {
    pub fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let run = match (&self.runs[..], &self.out) {
            (runs, Some(out)) => StoredRun::merge(runs, out)?,
            ([only], None) => StoredRun::open(only)?,
            (_, None) => {
                let remedy = "give --out a folder to merge shards into; `skilltrial compare` sets \
                    two whole runs side by side";
                return Err(Problem::new("several runs are named", remedy).into());
            }
        };
        let mut summary = self.verdict.summary_of(&run)?;
        summary.gates = self.verdict.gates.gates().check(&summary);
        let run_folder = self.runs.first().filter(|run| run.is_dir());
        if let Some(folder) = self.out.as_ref().or(run_folder) {
            match run.write_reports(&summary) {
                Ok(()) => display.say(&one_line(&format!(
                    "the report is {}",
                    folder.join("index.html").display()
                ))),
                Err(problem) if self.out.is_some() => return Err(problem.into()),
                Err(problem) => {
                    display.show(Event::Note(&format!(
                        "the folder's reports were not rewritten: {}",
                        problem.with_remedy()
                    )));
                }
            }
        }
        client.export(&run, &summary, &self.exports.exports())?;
        Printer::new(self.output, display).print(&summary, || terminal(&summary));
        // The process is about to end, and freeing a large run's rows takes a tenth of its time.
        std::mem::forget(run);
        Ok(Exit::of_verdict(summary.is_sound(), &summary.gates))
    }
}

#[derive(Args)]
pub struct Show {
    /// A run folder
    run: PathBuf,
    /// The trial's arm: `none`, or a skill's id
    #[arg(long, value_name = "ID")]
    skill: Option<String>,
    /// The trial's task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// The trial's number, counting from 1
    #[arg(long, value_name = "N")]
    trial: Option<u32>,
    #[command(flatten)]
    output: Output,
}

impl Show {
    pub fn carry_out(self, display: &Display) -> Result<Exit, Error> {
        let run = StoredRun::open(&self.run)?;
        let trial = run.trial(self.skill.as_deref(), self.task.as_deref(), self.trial)?;
        Printer::new(self.output, display).print(&trial, || trial.terminal());
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Compare {
    /// A run folder or a results file
    a: PathBuf,
    /// The run folder or results file to compare it with
    b: PathBuf,
    /// Also write the comparison as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Compare {
    pub fn carry_out(self, display: &Display) -> Result<Exit, Error> {
        let a = StoredRun::open(&self.a)?;
        let b = StoredRun::open(&self.b)?;
        let both = a.beside(&b);
        if let Some(path) = &self.markdown {
            StoredRun::write_about(&[&a, &b], path, &both.markdown())?;
        }
        Printer::new(self.output, display).print(&both, || both.terminal());
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Leaderboard {
    /// Run folders, or folders that hold them
    #[arg(value_name = "FOLDER", default_value = "results")]
    runs: Vec<PathBuf>,
    /// The site's folder. Runs that are already on the site are kept
    #[arg(long, value_name = "DIR", default_value_os_t = LeaderboardOptions::default().out)]
    out: PathBuf,
    /// The site's heading
    #[arg(long, default_value_t = LeaderboardOptions::default().title)]
    title: String,
    /// Mark the whole site as a sample, which allows runs on the scripted model
    #[arg(long)]
    sample: bool,
    #[command(flatten)]
    output: Output,
}

impl Leaderboard {
    pub fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let mut options = LeaderboardOptions::default();
        options.runs = self.runs;
        options.out = self.out;
        options.title = self.title;
        options.sample = self.sample;
        let board = client.leaderboard(&options)?;
        Printer::new(self.output, display).print(&board, || board.terminal());
        display.say(&one_line(&format!(
            "the site is {}",
            options.out.join("index.html").display()
        )));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
#[command(
    after_help = "The token is GITHUB_TOKEN or GH_TOKEN. A failure to post never changes the exit code."
)]
pub struct Comment {
    /// A run folder or a results file
    run: PathBuf,
    /// The arm of the changed skill [default: every skill but the base]
    #[arg(long, value_name = "ID")]
    skill: Option<String>,
    /// The arm of the skill's base version. The changed skill is compared with this arm as well as
    /// with no skill
    #[arg(long, value_name = "ID")]
    base: Option<String>,
    /// The repository [default: GITHUB_REPOSITORY]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// The pull request [default: that of the workflow's event]
    #[arg(long, value_name = "NUMBER", value_parser = value_parser!(u64).range(1..))]
    pr: Option<u64>,
    /// A key that identifies the comment. Each key gets a separate comment
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// The link to the full results, shown in the comment
    #[arg(long, value_name = "URL", value_parser = link)]
    link: Option<String>,
    /// Print the comment, and post nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    verdict: VerdictArgs,
}

impl Comment {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let run = StoredRun::open(&self.run)?;
        let summary = self.verdict.summary_of(&run)?;
        let mut options = CommentOptions::default();
        options.review.skill = self.skill;
        options.review.base = self.base;
        options.review.link = self.link;
        options.review.gates = self.verdict.gates.gates();
        options.repo = self.repo;
        options.pull_request = self.pr;
        options.key = self.key.unwrap_or_default();
        options.dry_run = self.dry_run;
        let comment = client.comment(&run, &summary, &options).await?;
        Printer::new(self.output, display).print(&comment, || match comment.action {
            CommentAction::DryRun | CommentAction::NotPosted => comment.review.body.clone(),
            _ => one_line(comment.url.as_deref().unwrap_or("posted")) + "\n",
        });
        Ok(Exit::of_verdict(summary.is_sound(), &comment.review.gates))
    }
}

#[derive(Args)]
pub struct Plan {
    /// A past run to take pass rates and costs from [default: the newest real one in results/]
    run: Option<PathBuf>,
    /// The change in pass rate to detect; negative for a loss
    #[arg(
        long,
        value_name = "POINTS",
        default_value = "20",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = effect)]
    effect: f64,
    /// The desired chance of detecting that change (statistical power)
    #[arg(long, value_name = "PERCENT", default_value = "80")]
    #[arg(value_parser = |text: &str| percentage(text, 50.0, 99.9))]
    power: f64,
    /// How many skills will be compared with the baseline
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    skill_count: u32,
    /// How many tasks there will be [default: the past run's, or 6]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    task_count: Option<u32>,
    /// The bare agent's pass rate [default: the past run's, or 50]
    #[arg(long, value_name = "PERCENT", value_parser = |text: &str| whole_percentage(text, 0.0))]
    baseline_rate: Option<f64>,
    /// What one trial costs [default: the past run's]
    #[arg(long, value_name = "DOLLARS")]
    #[arg(value_parser = |text: &str| number_in(text.trim_start_matches('$'), 0.0, 1e6))]
    cost_per_trial: Option<f64>,
    #[command(flatten)]
    output: Output,
}

impl Plan {
    pub fn carry_out(self, display: &Display) -> Result<Exit, Error> {
        let mut options = PlanOptions::default();
        options.effect = self.effect;
        options.power = self.power;
        options.skills = self.skill_count;
        options.tasks = self.task_count;
        options.baseline_rate = self.baseline_rate;
        options.cost_per_trial = self.cost_per_trial;
        let past_run = match &self.run {
            Some(run) => Some(StoredRun::open(run)?),
            None => StoredRun::latest(),
        };
        let plan = match past_run {
            Some(run) => run.plan(&options)?,
            None => skilltrial_report::Plan::new(&options, None)?,
        };
        Printer::new(self.output, display).print(&plan, || plan.terminal());
        Ok(Exit::Done)
    }
}

fn effect(text: &str) -> Result<f64, String> {
    whole_percentage(text, -100.0)
}

fn link(text: &str) -> Result<String, String> {
    let url = text.trim();
    let is_link = ["https://", "http://"]
        .iter()
        .any(|scheme| url.starts_with(scheme))
        && url.len() <= 2000;
    if !is_link {
        return Err("give an https:// address of at most 2,000 characters".to_owned());
    }
    Ok(url.to_owned())
}
