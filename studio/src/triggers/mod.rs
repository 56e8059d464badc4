//! Finds which skill of a library takes each prompt.

mod blocks;
mod findings;
mod library;
mod write;

pub use findings::{Collision, PromptResult, Route, SkillRouting, Triggers};
use library::Library;
use serde::Serialize;
use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{read_routed_prompts, write_json},
};
use skilltrial_domain::{AgentKind, Problem, text::listed};
use skilltrial_formats::RoutedPrompt;

use crate::{
    Studied, Studio,
    generate::is_idle,
    study::{Conclusion, Study, StudyInputs, StudyKind, StudyOptions, StudyPlan, Work},
};

/// The most prompts that are written for one skill.
pub const MAX_WRITTEN_PROMPTS: u32 = 20;

/// In the study's folder: every prompt that it ran, in a form that it reads again.
const PROMPTS_FILE: &str = "prompts.json";

/// How a library's triggers are measured. The run's `tasks_dir` is a file of prompts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TriggersOptions {
    /// The agent that writes prompts. Unset: the tested one, if it can ask the generator's model.
    pub generator_agent: Option<AgentKind>,
    /// How many prompts are written for each skill that has none.
    pub written: u32,
}

impl Default for TriggersOptions {
    fn default() -> Self {
        Self {
            generator_agent: None,
            written: 4,
        }
    }
}

/// All that is known before anything is spent.
struct Prepared<'a> {
    inputs: StudyInputs<'a>,
    library: Library,
    prompts: Vec<RoutedPrompt>,
    /// The skills that prompts are to be written for.
    to_write: Vec<String>,
    plan: StudyPlan,
}

impl Studio {
    /// Installs all of the one library of `options`, and gives the agent each prompt until it has chosen.
    pub async fn triggers(
        &self,
        options: &RunOptions,
        how: &TriggersOptions,
    ) -> Result<Studied<Triggers>, Error> {
        let (options, study_options) = settle(options, how);
        let prepared = prepare(&self.side_client, &options, &study_options, how.written)?;
        prepared
            .inputs
            .run(&prepared.plan, async |study| {
                measure(study, &prepared, how.written).await
            })
            .await
    }

    /// What [`Self::triggers`] would take. It needs no key.
    pub fn plan_triggers(
        &self,
        options: &RunOptions,
        how: &TriggersOptions,
    ) -> Result<StudyPlan, Problem> {
        let (options, study_options) = settle(options, how);
        Ok(prepare(&self.side_client, &options, &study_options, how.written)?.plan)
    }
}

fn settle(options: &RunOptions, how: &TriggersOptions) -> (RunOptions, StudyOptions) {
    let mut options = options.clone();
    options.judge = Some("none".to_owned());
    let study_options = StudyOptions {
        generator_agent: how.generator_agent.clone(),
        ..StudyOptions::default()
    };
    (options, study_options)
}

/// Whether a model may write prompts for the skills that have none.
pub(crate) fn can_write_prompts(options: &RunOptions) -> bool {
    let has_model = match &options.generator_model {
        Some(model) => !model.trim().eq_ignore_ascii_case("none"),
        None => !is_idle(options),
    };
    has_model && options.tasks_dir.is_none()
}

fn prepare<'a>(
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a StudyOptions,
    written: u32,
) -> Result<Prepared<'a>, Problem> {
    if !(1..=MAX_WRITTEN_PROMPTS).contains(&written) {
        let remedy = format!("ask for 1 to {MAX_WRITTEN_PROMPTS}");
        return Err(Problem::new(
            "the number of prompts to write is out of range",
            remedy,
        ));
    }
    let inputs = StudyInputs::read(client, StudyKind::Triggers, options, how, &())?;
    let library = Library::of(&inputs.subject.arm)?;
    let read = read_routed_prompts(client, options, &inputs.bundles)?;
    let (prompts, unknown) = library.resolve(read);
    if let (Some(file), Some(name)) = (&options.tasks_dir, unknown.first())
        && file.is_file()
    {
        return Err(library.unknown_skill(file, name));
    }
    if !unknown.is_empty() {
        let names = listed(unknown, 10);
        client.note(format!(
            "prompts for these skills are left out, since the library does not have them: {names}"
        ));
    }

    let mut to_write = Vec::new();
    if can_write_prompts(options) {
        to_write = library.without_prompts(&prompts);
    }
    if prompts.is_empty() && to_write.is_empty() {
        let cause = format!(
            "there are no prompts for the skills of `{}`",
            inputs.subject.arm.id
        );
        let remedy =
            "name a file of them with --prompts, or a model to write them with --generator-model";
        return Err(Problem::new(cause, remedy));
    }
    let work = Work {
        trigger_trials: prompts.len() + to_write.len() * written as usize,
        rewrites: to_write.len().div_ceil(write::SKILLS_A_SESSION) as u32,
        ..Work::default()
    };
    let plan = StudyPlan {
        sections: Vec::new(),
        ..inputs.plan(work, work)
    };
    Ok(Prepared {
        inputs,
        library,
        prompts,
        to_write,
        plan,
    })
}

async fn measure(
    study: &mut Study<'_>,
    prepared: &Prepared<'_>,
    count: u32,
) -> Result<Conclusion<Triggers>, Error> {
    let inputs = study.inputs;
    let written = write::prompts_for(study, &prepared.to_write, count).await?;
    let (prompts, _) = prepared
        .library
        .resolve([&prepared.prompts[..], &written].concat());
    save(&prompts, inputs)?;

    let tasks: Vec<_> = prompts
        .iter()
        .cloned()
        .map(RoutedPrompt::into_task)
        .collect();
    let arm = &inputs.subject.arm;
    let trials = study
        .compare("triggers", "giving each prompt", vec![arm.clone()], &tasks)
        .await?;
    let results = prompts
        .iter()
        .zip(&tasks)
        .map(|(prompt, task)| PromptResult::new(&task.id, prompt, written.contains(prompt)));
    let triggers = Triggers::of(
        &arm.id,
        &prepared.library,
        results.collect(),
        &trials.of(&arm.id),
    );
    Ok(Conclusion {
        headline: triggers.headline(),
        blocks: triggers.blocks(),
        findings: triggers,
    })
}

#[derive(Serialize)]
struct SavedPrompt<'a> {
    query: &'a str,
    expected_skill: Option<&'a str>,
    should_trigger: bool,
}

fn save(prompts: &[RoutedPrompt], inputs: &StudyInputs) -> Result<(), Problem> {
    let saved = prompts.iter().map(|prompt| SavedPrompt {
        query: &prompt.text,
        expected_skill: prompt.skill.as_deref(),
        should_trigger: prompt.should_trigger,
    });
    let path = inputs.folder.path.join(PROMPTS_FILE);
    // It may be the very file that the user has edited and named.
    if path.exists() && inputs.options.tasks_dir.is_some() {
        return Ok(());
    }
    write_json(&path, &Vec::from_iter(saved)).map_err(|error| Problem::unwritable(&path, error))
}
