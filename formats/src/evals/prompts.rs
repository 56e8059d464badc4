//! Prompts, each with the skill of a library that should take it or leave it.

use std::path::Path;

use skilltrial_domain::{
    Check, Digest, Grader, Problem, Task,
    text::{clip, one_line},
};

use super::{
    REMEDY, as_trigger,
    entry::{Request, is_among},
    file::EvalsFile,
    id_of_prompt,
    inputs::Inputs,
    repository::Repository,
    trigger_grader,
};
use crate::intake::Intake;

/// A prompt for `skilltrial triggers`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoutedPrompt {
    /// What the user types.
    pub text: String,
    /// The skill that it is about, as its author names it. Unset: the library as a whole.
    pub skill: Option<String>,
    /// Whether that should take it.
    pub should_trigger: bool,
    /// Whether only its place among that skill's evals says so.
    pub is_assumed: bool,
    /// Its input files.
    pub workspace: Option<Digest>,
}

impl RoutedPrompt {
    /// Its `skill` must be the name by which the agent knows that skill.
    pub fn into_task(self) -> Task {
        let mut grader = trigger_grader(self.should_trigger);
        let mut id = id_of_prompt(&self.text);
        if let Some(name) = self.skill {
            let sign = if self.should_trigger { "" } else { "not-" };
            id = format!("{sign}{name}/{id}");
            grader = Grader {
                check: Check::SkillChosen {
                    name,
                    wanted: self.should_trigger,
                },
                ..grader
            };
        }
        let task = Task {
            title: one_line(clip(&self.text, 100)),
            cluster: id.clone(),
            messages: vec![self.text],
            workspace: self.workspace,
            id,
            ..Task::default()
        };
        as_trigger(task, grader)
    }
}

/// The prompts in one file, or in the evals and trigger sets of all the skills in a folder.
pub fn read_prompts(path: &Path, intake: &mut Intake) -> Result<Vec<RoutedPrompt>, Problem> {
    if !path.is_dir() {
        return prompts_in(&EvalsFile::alone(path)?, intake);
    }
    let mut prompts = Vec::new();
    for file in Repository::scan(path)?.files_with_prompts() {
        match prompts_in(&file, intake) {
            Ok(found) => prompts.extend(found),
            Err(problem) => intake.notes.push(format!("left out: {}", problem.cause)),
        }
    }
    Ok(prompts)
}

fn prompts_in(file: &EvalsFile, intake: &mut Intake) -> Result<Vec<RoutedPrompt>, Problem> {
    let own_names = file.skill_names();
    let mut prompts = Vec::new();
    for entry in file.read()?.entries {
        let number = entry.number;
        let request = entry.request.map_err(|cause| {
            Problem::at(&file.path, format!("in eval {number}, {cause}"), REMEDY)
        })?;
        // A typed command leaves the agent no choice, and among alternatives no choice is wrong.
        if request.prompt.trim_start().starts_with('/') || request.routing.has_alternatives {
            continue;
        }
        let mut prompt = routed(&request, &own_names);
        // The choice of a skill seldom rests on a file, so one that is missing costs no prompt.
        let earlier_notes = intake.notes.len();
        if let Ok(inputs) = Inputs::read(&request, file, intake)
            && !inputs.files.is_empty()
        {
            prompt.text = inputs.added_to(&prompt.text);
            prompt.workspace = Some(intake.pin(&inputs.files, &file.path)?);
        }
        intake.notes.truncate(earlier_notes);
        prompts.push(prompt);
    }
    Ok(prompts)
}

fn routed(request: &Request, own_names: &[String]) -> RoutedPrompt {
    let routing = &request.routing;
    let wanted = routing.wants(own_names);
    let own = own_names.first().cloned();
    let mut prompt = RoutedPrompt {
        text: request.prompt.clone(),
        should_trigger: wanted.unwrap_or(true),
        is_assumed: wanted.is_none(),
        skill: own,
        workspace: None,
    };
    if let Some(expected) = &routing.expected
        && !is_among(expected, own_names)
    {
        prompt.skill = Some(expected.clone());
        // With no skill of its own, `should_trigger` can only be about the one that it names.
        prompt.should_trigger = !own_names.is_empty() || prompt.should_trigger;
    }
    prompt
}
