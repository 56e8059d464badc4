//! The commands that make and check tasks: `new-task`, `generate`, `validate` and `calibrate`.

use std::path::PathBuf;

use clap::{Args, value_parser};
use serde_json::json;
use skilltrial_client::{Client, Error, Planned, internal::new_task};
use skilltrial_domain::{format, text::one_line};
use skilltrial_studio::Studio;

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        run::{JudgeArgs, ModelArgs, SandboxArgs, SourceArgs, TaskArgs, Trials, WorkArgs, options},
        studio::GenerationArgs,
    },
    printer::{Output, Printer},
};

#[derive(Args)]
pub struct NewTask {
    /// The task's id, which is also the name of its folder
    id: String,
    /// The folder of tasks. A task.schema.json for editors is also written there
    #[arg(long, value_name = "DIR", default_value = "tasks")]
    tasks_dir: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl NewTask {
    pub fn carry_out(self, display: &Display) -> Result<Exit, Error> {
        let folder = new_task(&self.id, &self.tasks_dir)?.display().to_string();
        let receipt = json!({"formatVersion": format::PRINTED, "folder": folder});
        Printer::new(self.output, display).print(&receipt, || one_line(&folder) + "\n");
        display.say("edit it, and then check it with `skilltrial validate --tasks-dir`");
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Generate {
    /// The skill, in any form that `run` accepts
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
        let how = self.generation.options(&options);
        if how.from_repo.is_some() && !options.skills.is_empty() {
            client.note("tasks from a repository's history do not depend on the skill");
        }
        let printer = Printer::new(self.output, display);
        if self.dry_run {
            let plan = studio.plan_generation(&options, &how)?;
            let document = json!({"formatVersion": format::PRINTED, "generation": plan.as_slice()});
            let sentence = match &plan {
                Some(plan) => plan.sentence(),
                None => "The cache has the tasks.".to_owned(),
            };
            printer.print(&document, || one_line(&sentence) + "\nNothing was run.\n");
            return Ok(Exit::Done);
        }
        let generation = studio.generate(&options, &how).await?;
        printer.print(&generation, || generation.terminal());
        Ok(Exit::of_work(generation.folder.is_some()))
    }
}

#[derive(Args)]
pub struct Validate {
    /// How many times each fixture and solution is graded
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    trials: u32,
    /// Also have a model check that each hidden test requires only behaviour that the agent can
    /// read about. This costs money
    #[arg(long)]
    audit: bool,
    /// Only read the tasks, and list them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

impl Validate {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let mut options = options(&[&self.tasks, &self.model, &self.judge, &self.sandbox]);
        options.trials = self.trials;
        options.audit = self.audit;
        let printer = Printer::new(self.output, display);
        if self.dry_run {
            let plan = client.dry_run(&options, Planned::Validate)?;
            printer.print(&plan, || plan.terminal());
            return Ok(Exit::Done);
        }
        let validation = client.validate(&options).await?;
        printer.print(&validation, || validation.terminal());
        if !validation.succeeded() {
            return Ok(Exit::GateFailed);
        }
        Ok(Exit::of_work(validation.is_complete()))
    }
}

#[derive(Args)]
pub struct Calibrate {
    #[command(flatten)]
    trials: Trials,
}

impl Calibrate {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let options = options(&[&self.trials]);
        let printer = Printer::new(self.trials.output, display);
        if self.trials.dry_run {
            let plan = client.dry_run(&options, Planned::Calibrate)?;
            printer.print(&plan, || plan.terminal());
            return Ok(Exit::Done);
        }
        let (run, _) = client.calibrate(&options).await?;
        Ok(printer.run(&run))
    }
}
