//! `evals.json` in the dialects that authors write, and trigger sets.

mod assertion;
mod entry;
mod environment;
mod fields;
mod file;
mod inputs;
mod mechanical;
mod patterns;
mod prompts;
pub(crate) mod repository;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use assertion::Assertion;
use entry::{Grading, Request, is_among};
use environment::Environment;
use file::{Entry, EvalsFile};
use inputs::Inputs;
pub use prompts::{RoutedPrompt, read_prompts};
use skilltrial_bundle::digest_of;
use skilltrial_domain::{
    AgentSettings, Caveat, CaveatCode, Check, Grader, Group, Problem, Task, TaskKind,
    text::{clip, counted, listed, one_line, slug},
};

use crate::{graders::MAX_GRADERS, intake::Intake};

const MANUAL: &str = "docs/guides/evals.md";
const REMEDY: &str = "correct it; docs/guides/evals.md describes the file";

/// An agent that is going to use a skill does so early. The rest of its work would only cost.
const TRIGGER_TURNS: u32 = 4;

/// One eval as a task, or why it can't be one.
pub(crate) struct Eval {
    pub id: String,
    pub task: Result<Task, Problem>,
}

impl Eval {
    fn only_triggers(&self) -> bool {
        let task = self.task.as_ref();
        task.is_ok_and(|task| task.should_trigger().is_some())
    }
}

/// A file of only such evals as ask whether the skill is used is a trigger set.
pub(crate) fn read_file(path: &Path, intake: &mut Intake) -> Result<Vec<Eval>, Problem> {
    let evals = read_evals(&EvalsFile::alone(path)?, intake)?;
    let (triggers, others): (Vec<_>, Vec<_>) = evals.into_iter().partition(Eval::only_triggers);
    if others.is_empty() {
        return Ok(triggers);
    }
    leave_out_triggers(triggers.iter().map(|eval| &eval.id), intake);
    Ok(others)
}

fn leave_out_triggers<'a>(ids: impl Iterator<Item = &'a String>, intake: &mut Intake) {
    let ids = listed(ids, 20);
    if ids.is_empty() {
        return;
    }
    let message = format!(
        "These evals only ask whether the skill is used, and the baseline has no skill to use, \
         so they are left out: {ids}. `skilltrial triggers` runs them."
    );
    intake
        .caveats
        .push(Caveat::new(CaveatCode::TaskLeftOut, message));
}

fn read_evals(file: &EvalsFile, intake: &mut Intake) -> Result<Vec<Eval>, Problem> {
    let contents = file.read()?;
    let mut reader = EvalReader {
        file,
        own_names: file.skill_names(),
        environment: Environment::read(file, intake)?,
        ignored: contents.ignored.into_iter().collect(),
    };
    if contents.skipped > 0 {
        let evals = counted(contents.skipped, "eval");
        intake.note(&file.path, format!("its author has turned off {evals}"));
    }
    let mut evals = Vec::new();
    let mut taken = HashSet::new();
    for entry in contents.entries {
        let mut id = id_of(&entry);
        // Each list of a file may count from 1, and two long ids may begin alike.
        if !taken.insert(id.to_lowercase()) {
            id = format!("{id}-{}", entry.number);
            taken.insert(id.to_lowercase());
        }
        let task = reader.read(entry, &id, intake);
        evals.push(Eval { id, task });
    }
    if !reader.ignored.is_empty() {
        let keys = listed(reader.ignored.iter().map(|key| format!("`{key}`")), 10);
        intake.note(&file.path, format!("these keys are not used: {keys}"));
    }
    Ok(evals)
}

fn id_of(entry: &Entry) -> String {
    match (&entry.id, &entry.request) {
        (Some(id), _) => id.clone(),
        (None, Ok(request)) => id_of_prompt(&request.prompt),
        (None, Err(_)) => format!("eval-{}", entry.number),
    }
}

/// It follows from the text, so that adding a prompt renames no other.
fn id_of_prompt(prompt: &str) -> String {
    format!(
        "{}-{}",
        slug(clip(&prompt.to_lowercase(), 32)),
        &digest_of(prompt.as_bytes()).as_str()[..6]
    )
}

struct EvalReader<'a> {
    file: &'a EvalsFile,
    own_names: Vec<String>,
    environment: Environment,
    ignored: BTreeSet<String>,
}

impl EvalReader<'_> {
    fn read(&mut self, entry: Entry, id: &str, intake: &mut Intake) -> Result<Task, Problem> {
        let file = self.file;
        let wrong = |cause: String| Problem::at(&file.path, format!("in `{id}`, {cause}"), REMEDY);
        let request = entry.request.map_err(wrong)?;
        let mut grading = Grading::read(entry.rest, &|text| {
            file.find(text)
                .is_some_and(|real| real.is_file() && real.starts_with(file.folder()))
        })
        .map_err(wrong)?;
        self.ignored.extend(grading.ignored.drain(..));
        let inputs = Inputs::read(&request, file, intake).map_err(wrong)?;
        if grading.assertions.len() > MAX_GRADERS {
            return Err(wrong(format!(
                "there are more than {MAX_GRADERS} assertions"
            )));
        }

        for assertion in &grading.assertions {
            inputs
                .check_commands(&assertion.check, &request.prompt, file)
                .map_err(wrong)?;
        }

        let mut task = Task {
            id: id.to_owned(),
            title: one_line(clip(&request.prompt, 100)),
            kind: TaskKind::Case,
            cluster: id.to_owned(),
            messages: vec![inputs.added_to(&request.prompt)],
            ..Task::default()
        };
        let wanted = request.routing.wants(&self.own_names);
        if grading.assertions.is_empty()
            && inputs.files.is_empty()
            && inputs.scripts.is_empty()
            && let Some(wanted) = wanted
        {
            return Ok(as_trigger(task, trigger_grader(wanted)));
        }
        grading.assertions.extend(self.indicator(&request));
        if grading
            .assertions
            .iter()
            .all(|one| !one.is_scored() && !one.is_about_skill())
        {
            let cause =
                "there is nothing to grade by; give it `expectations` or an `expected_output`";
            return Err(wrong(cause.to_owned()));
        }
        task.messages.extend(grading.later_messages);
        task.tags = grading.tags;
        task.timeout_sec = grading.timeout_sec;
        task.pass_score = grading.pass_score;
        task.agent = grading.agent;
        task.outputs = vec!["**".to_owned()];
        let numbered = (1..).zip(grading.assertions);
        task.graders = numbered
            .map(|(number, one)| one.into_grader(number))
            .collect();
        self.environment.apply(&mut task, &inputs, file, intake)?;

        if task.graders.iter().all(|grader| !grader.scored) {
            let wanted = wanted.unwrap_or_else(|| {
                !task
                    .graders
                    .iter()
                    .any(|grader| self.keeps_out(&grader.check))
            });
            task.graders.insert(0, trigger_grader(wanted));
            task.kind = TaskKind::Trigger;
        }
        Ok(task)
    }

    /// Whether a check bans the eval's own skill, or asks for another.
    fn keeps_out(&self, check: &Check) -> bool {
        let Check::SkillOpened { name, wanted } = check else {
            return false;
        };
        let is_own = self.own_names.is_empty()
            || name
                .as_ref()
                .is_none_or(|name| is_among(name, &self.own_names));
        is_own != *wanted
    }

    /// Another skill that the eval expects may not be installed, so this asks only about its own.
    fn indicator(&self, request: &Request) -> Option<Assertion> {
        let wanted = request.routing.wants(&self.own_names)?;
        Some(
            match self.own_names.first().or(request.routing.expected.as_ref()) {
                Some(name) => Assertion::skill_use(name, wanted),
                None if wanted => Assertion::sentence("Uses the skill"),
                None => Assertion::sentence("Does not use the skill"),
            },
        )
    }
}

fn as_trigger(task: Task, grader: Grader) -> Task {
    Task {
        kind: TaskKind::Trigger,
        agent: AgentSettings {
            max_turns: Some(TRIGGER_TURNS),
            ..AgentSettings::default()
        },
        graders: vec![grader],
        ..task
    }
}

fn trigger_grader(should_trigger: bool) -> Grader {
    let name = if should_trigger {
        "triggers"
    } else {
        "stays-out"
    };
    Grader {
        name: name.to_owned(),
        group: Group::Process,
        check: Check::SkillUsed {
            wanted: should_trigger,
        },
        ..Grader::default()
    }
}
