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
        let file = EvalsFile::alone(path)?;
        return prompts_in(&file, Listing::OfLibrary, intake)?
            .into_iter()
            .collect();
    }
    let mut prompts = Vec::new();
    for file in Repository::scan(path)?.files_with_prompts() {
        let found = prompts_in(&file, Listing::OfSkill, intake);
        for prompt in found.unwrap_or_else(|problem| vec![Err(problem)]) {
            match prompt {
                Ok(prompt) => prompts.push(prompt),
                Err(problem) => intake.notes.push(format!("left out: {}", problem.cause)),
            }
        }
    }
    Ok(prompts)
}

/// Whose prompts a file has, which decides what `should_trigger` is about beside `expected_skill`.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    OfSkill,
    OfLibrary,
}

fn prompts_in(
    file: &EvalsFile,
    listing: Listing,
    intake: &mut Intake,
) -> Result<Vec<Result<RoutedPrompt, Problem>>, Problem> {
    let own_names = file.skill_names();
    let mut prompts = Vec::new();
    for entry in file.read()?.entries {
        let request = match entry.request {
            Ok(request) => request,
            Err(cause) => {
                let cause = format!("in eval {}, {cause}", entry.number);
                prompts.push(Err(Problem::at(&file.path, cause, REMEDY)));
                continue;
            }
        };
        // A typed command leaves the agent no choice, and among alternatives no choice is wrong.
        if request.prompt.trim_start().starts_with('/') || request.routing.has_alternatives {
            continue;
        }
        let mut prompt = routed(&request, &own_names, listing);
        // The choice of a skill seldom rests on a file, so one that is missing costs no prompt.
        let earlier_notes = intake.notes.len();
        if let Ok(inputs) = Inputs::read(&request, file, intake)
            && !inputs.files.is_empty()
        {
            prompt.text = inputs.added_to(&prompt.text);
            prompt.workspace = Some(intake.pin(&inputs.files, &file.path)?);
        }
        intake.notes.truncate(earlier_notes);
        prompts.push(Ok(prompt));
    }
    Ok(prompts)
}

fn routed(request: &Request, own_names: &[String], listing: Listing) -> RoutedPrompt {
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
        && (listing == Listing::OfLibrary || routing.should_trigger.is_none())
    {
        prompt.skill = Some(expected.clone());
        prompt.should_trigger = routing.should_trigger.unwrap_or(true);
    }
    prompt
}
