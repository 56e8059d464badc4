//! `init`: from a folder with a skill in it to the command that tests it.

mod draft;
mod workflow;

use std::{fs, io::Write, path::Path};

use clap::Args;
use draft::Draft;
use serde::Serialize;
use skilltrial_client::{Client, Error, internal::PROJECT_FILE};
use skilltrial_domain::{Problem, format, text::one_line};
use skilltrial_report::{DryRun, Rehearsal, figures::dollars};
use skilltrial_studio::Studio;
use workflow::Workflow;

use crate::{
    defaults::GivenFlag,
    display::Display,
    exit::Exit,
    flags::{
        comparison::ArmArgs,
        run::{
            AgentArgs, JudgeArgs, ModelArgs, SandboxArgs, SourceArgs, TaskArgs, TrialArgs, options,
        },
        studio::GenerationArgs,
    },
    printer::{Output, Printer},
};

/// The flags that are `init`'s own, and no part of the run that it prepares.
const OWN_FLAGS: [&str; 2] = ["workflow", "json"];

#[derive(Args)]
#[command(after_help = "It costs nothing. A file that exists already is left as it is.")]
pub struct Init {
    /// The skill, as `run` takes it [default: what this folder holds]
    #[arg(value_name = "SKILL")]
    skills: Vec<String>,
    /// Also write a GitHub workflow that tests the skill on each pull request
    #[arg(long)]
    workflow: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sources: SourceArgs,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    trials: TrialArgs,
    #[command(flatten)]
    arms: ArmArgs,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    generation: GenerationArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

/// What `init` found and did.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    format_version: u32,
    /// The command to run next.
    command: String,
    /// What that would do.
    plan: DryRun,
    /// Unset if there is no skill to rehearse.
    rehearsal: Option<Rehearsal>,
}

impl Init {
    /// `given` are the flags of the command line and of the project's file.
    pub async fn carry_out(
        self,
        client: &Client,
        display: &Display,
        mut given: Vec<GivenFlag>,
    ) -> Result<Exit, Error> {
        given.retain(|flag| !OWN_FLAGS.contains(&flag.name.as_str()));
        let mut options = options(&[
            &self.sources,
            &self.tasks,
            &self.trials,
            &self.arms,
            &self.agent,
            &self.model,
            &self.judge,
            &self.sandbox,
        ]);
        options.skills = self.skills;
        let generation = self.generation.options(&options);
        let mut draft = Draft::new(options, generation, given)?;
        let mut plan = Studio::new(client).dry_run(&draft.options, &draft.generation)?;
        draft.choose_cap(&mut plan);
        let workflow = self.workflow.then(|| Workflow::of(&draft, &plan));
        let workflow = workflow.transpose()?;

        for line in draft.findings() {
            display.say(&one_line(&line));
        }
        write_new(PROJECT_FILE, &draft.project_text(), display)?;
        if let Some(workflow) = workflow
            && write_new(workflow::PATH, &workflow.text, display)?
        {
            for note in &workflow.notes {
                display.say(&one_line(note));
            }
        }

        let rehearsal = match draft.for_rehearsal() {
            Some(options) => Some(client.rehearse(&options).await?),
            None => None,
        };
        let outcome = Outcome {
            format_version: format::PRINTED,
            command: draft.command(),
            rehearsal,
            plan,
        };
        Printer::new(self.output, display).print(&outcome, || outcome.terminal());
        Ok(Exit::of_gate(outcome.is_ready()))
    }
}

impl Outcome {
    fn is_ready(&self) -> bool {
        self.rehearsal.as_ref().is_none_or(Rehearsal::succeeded)
            && self.plan.tasks.iter().all(|task| task.refusal.is_none())
    }

    fn terminal(&self) -> String {
        let mut text = String::new();
        if let Some(rehearsal) = &self.rehearsal {
            text += &format!("{}\nThat was the free rehearsal. ", rehearsal.terminal());
        }
        text += &format!("The real run would be:\n\n{}", self.plan.sentences());
        if let Some(cap) = self.plan.max_run_usd {
            text += &format!(
                "It would stop at {}; `max-run-usd` sets that cap.\n",
                dollars(cap)
            );
        }
        let next = if self.is_ready() {
            "To get a verdict, run:"
        } else {
            "Mend what is named above. Then, to get a verdict, run:"
        };
        format!("{text}\n{next}\n\n    {}\n", one_line(&self.command))
    }
}

/// Returns whether it was written, which it is not if there is one already.
fn write_new(name: &str, text: &str, display: &Display) -> Result<bool, Problem> {
    let path = Path::new(name);
    if path.symlink_metadata().is_ok() {
        display.say(&format!(
            "{name} exists already, and is left as it is. To have a new one, delete it first."
        ));
        return Ok(false);
    }
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::File::create_new(path))
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| Problem::unwritable(path, error))?;
    display.say(&format!("Wrote {name}."));
    Ok(true)
}
