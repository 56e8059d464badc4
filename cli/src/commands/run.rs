//! The commands that run skills: `run`, `demo` and `rehearse`.

use std::path::PathBuf;

use clap::Args;
use skilltrial_client::{Client, Error};
use skilltrial_domain::Shard;
use skilltrial_studio::Studio;

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        cluster::needs_coordinator,
        comparison::{ArmArgs, VerdictArgs},
        run::{
            AgentArgs, FolderArgs, LiveArgs, SandboxArgs, SourceArgs, TaskArgs, TrialArgs, Trials,
            options,
        },
        studio::GenerationArgs,
    },
    printer::{Output, Printer},
};

#[derive(Args)]
pub struct Run {
    /// The skills to test. Each is a path, a registry id, owner/repo@REF, a GitHub or git URL,
    /// NAME@builtin, or A+B for both in one arm [default: task-skills (the skills that come with
    /// the tasks), or else the whole registry]
    #[arg(value_name = "SKILL")]
    pub skills: Vec<String>,
    /// More skills, separated by commas
    #[arg(
        long = "skills",
        value_name = "SKILLS",
        value_delimiter = ',',
        help_heading = "Skills"
    )]
    more_skills: Vec<String>,
    /// Add an arm for each of these folders, which hold a skill set for each task as `learn` writes
    /// them. The arm `none` is always included
    #[arg(long, value_name = "DIR", num_args = 1.., help_heading = "Skills")]
    skill_path: Vec<PathBuf>,
    /// Stop an arm once it has a verdict or is unlikely to reach one, and give more trials to the
    /// most informative tasks. --trials is then the maximum
    #[arg(long)]
    until_decided: bool,
    /// Reuse trials from this earlier run, for the arms and tasks that have not changed
    #[arg(long, value_name = "RUN")]
    reuse: Option<PathBuf>,
    /// Run only this share of the trials, as in 1/4; `report` merges the shares
    #[arg(long, value_name = "I/N", help_heading = "Trials", conflicts_with_all = ["until_decided", "fail_on_regression", "min_pass_rate", "max_cost_ratio", "fail_on_broken_task"])]
    #[arg(value_parser = |text: &str| text.parse::<Shard>().map_err(|problem| problem.remedy))]
    shard: Option<Shard>,
    #[command(flatten)]
    live: LiveArgs,
    /// With --coordinator: return once the free checks have passed; `resume` fetches the results
    #[arg(long, help_heading = "Trials")]
    detach: bool,
    #[command(flatten)]
    arms: ArmArgs,
    #[command(flatten)]
    pub sources: SourceArgs,
    #[command(flatten)]
    trials: Trials,
    #[command(flatten)]
    generation: GenerationArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
}

impl Run {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let mut options = options(&[&self.sources, &self.trials, &self.arms, &self.verdict]);
        options.skills = [self.skills, self.more_skills].concat();
        options.until_decided = self.until_decided;
        options.reuse = self.reuse;
        options.shard = self.shard;
        options.skill_sets = self.skill_path;
        let studio = Studio::new(&client.with_live_view(self.live.is_wanted));
        let printer = Printer::new(self.trials.output, display);
        if self.trials.dry_run {
            let plan = studio.dry_run(&options, &self.generation.options(&options))?;
            printer.print(&plan, || plan.terminal());
            return Ok(Exit::Done);
        }
        if self.detach {
            let Some(cluster) = &mut options.cluster else {
                return Err(needs_coordinator("--detach").into());
            };
            cluster.detach = true;
        }
        let run = studio
            .run(&options, &self.generation.options(&options))
            .await?;
        Ok(printer.run_or_receipt(&run, self.detach))
    }
}

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: TrialArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
    #[command(flatten)]
    folder: FolderArgs,
}

impl Demo {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let options = options(&[&self.trials, &self.sandbox, &self.folder]);
        let client = client.with_live_view(self.live.is_wanted);
        let run = client
            .demo(&options, self.sandbox.sandbox.is_none())
            .await?;
        Ok(Printer::new(self.output, display).run(&run))
    }
}

#[derive(Args)]
pub struct Rehearse {
    /// The skills, as `run` takes them
    #[arg(value_name = "SKILL", required = true)]
    skills: Vec<String>,
    #[command(flatten)]
    sources: SourceArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

impl Rehearse {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let mut options = options(&[&self.sources, &self.tasks, &self.agent, &self.sandbox]);
        options.skills = self.skills;
        let rehearsal = client.rehearse(&options).await?;
        Printer::new(self.output, display).print(&rehearsal, || rehearsal.terminal());
        Ok(Exit::of_gate(rehearsal.succeeded()))
    }
}
