//! The two stages that make a study's tasks: the requirements, and then the scenarios.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::Error;
use skilltrial_domain::{
    AgentKind, RunSpec, format,
    text::{clip, counted},
};
use skilltrial_formats::{SCENARIOS_RECORD, TASK_SCHEMA};

use super::{
    Requirement, SLOTS_A_SESSION, ScenarioRecord, Scenarios, TRIGGERS, TRIGGERS_OF_A_KIND,
    aim::{Slot, Wanted},
    parts::{self, CheckType, Written},
};
use crate::{
    batches::{BatchRunner, SessionRequest},
    errors::permanent_failure,
    files::{json_file, write_new_folder},
    prompt::Prompt,
    skill_text::SkillText,
    study::{Section, Study, Suite},
    task_folder::{id_of, load},
};

const TRY_AFRESH: &str = "choose another --generator-model, or another --out to try afresh";

#[derive(Deserialize)]
struct Analysis {
    requirements: Vec<Requirement>,
    triggers: Vec<Trigger>,
}

/// As skill-creator has it.
#[derive(Serialize, Deserialize)]
struct Trigger {
    query: String,
    should_trigger: bool,
}

#[derive(Deserialize)]
struct Reply {
    scenarios: Vec<Written>,
}

struct TaskFiles {
    id: String,
    files: Tree,
}

impl Study<'_> {
    /// The user's tasks, or else those in its folder, which are written if they are not there.
    pub(crate) async fn suite(&mut self, wanted: &Wanted) -> Result<Suite, Error> {
        let inputs = self.inputs;
        if let Some(given) = &inputs.given {
            return Ok(given.clone());
        }
        let folder = inputs.scenarios_folder();
        if !folder.exists() {
            let files = self.write_suite(wanted).await?;
            write_new_folder(&files, &folder)?;
        }
        Ok(inputs.read_written()?)
    }

    async fn write_suite(&mut self, wanted: &Wanted) -> Result<Tree, Error> {
        let skill = SkillText::read(&self.inputs.subject.arm.skills, &self.inputs.bundles)
            .map_err(anyhow::Error::from)?;
        skill.note_overflow(&self.runner.client);
        let Analysis {
            requirements,
            triggers,
        } = self.analyse(&skill).await?;
        let slots = wanted.slots(&requirements);
        let tasks = self.write_tasks(&skill, &slots).await?;

        let mut files = Tree::default();
        let mut scenarios = Vec::new();
        for (slot, task) in slots.iter().zip(tasks) {
            let mut record = ScenarioRecord {
                tags: slot.tags(),
                tests: slot.tested_text().to_owned(),
                ..ScenarioRecord::default()
            };
            match task {
                Ok(task) => {
                    files.overlay(&task.files.under(&task.id));
                    record.id = Some(task.id);
                }
                Err(problem) => record.problem = Some(problem),
            }
            scenarios.push(record);
        }
        let problems: Vec<_> = scenarios
            .iter()
            .filter_map(|record| record.problem.as_ref())
            .collect();
        if let Some(problem) = problems.first() {
            if files.is_empty() {
                let cause = format!("no scenario was written: {problem}");
                return Err(permanent_failure(cause, TRY_AFRESH));
            }
            self.runner.client.note(format!(
                "{} of {} scenarios could not be written: {problem}",
                problems.len(),
                slots.len()
            ));
        }

        let mut record = json!(Scenarios {
            generator: self.runner.generator.name(),
            requirements,
            scenarios,
            triggers: triggers.len()
        });
        record["formatVersion"] = json!(format::FINDINGS);
        record["scripted"] = json!(self.runner.cost().scripted);
        files.insert(SCENARIOS_RECORD, json_file(&record));
        files.insert("task.schema.json", Node::file(TASK_SCHEMA));
        if !triggers.is_empty() {
            files.insert(TRIGGERS, json_file(&json!(triggers)));
        }
        Ok(files)
    }

    /// Has the generator list the skill's requirements, and write its trigger prompts.
    async fn analyse(&mut self, skill: &SkillText) -> Result<Analysis, Error> {
        let subject = &self.inputs.subject;
        let sections: Vec<_> = subject
            .document()
            .into_iter()
            .flat_map(|document| document.sections())
            .collect();
        let can_trigger = subject.can_trigger();
        let material = json!({
            "mainFile": subject.path().ok(),
            "sections": sections,
            "triggersWanted": if can_trigger { TRIGGERS_OF_A_KIND } else { 0 },
        });
        let request = request_on(skill, "requirements", "study/requirements", material)?;
        let title = "drawing requirements from the skill";
        let answer = self
            .runner
            .ask_one("requirements", title, request, |request| {
                read_analysis(request, skill, &sections, can_trigger)
            })
            .await?;
        answer.map_err(|problem| {
            permanent_failure(format!("the skill's analyst gave {problem}"), TRY_AFRESH)
        })
    }

    /// Each slot's task, or why it has none.
    async fn write_tasks(
        &mut self,
        skill: &SkillText,
        slots: &[Slot],
    ) -> Result<Vec<Result<TaskFiles, String>>, Error> {
        let mut reader = ReplyReader {
            skill,
            check_types: check_types(&self.inputs.tested.spec),
            usable: BTreeMap::new(),
        };
        let sessions: Vec<_> = slots.chunks(SLOTS_A_SESSION).collect();
        let mut requests = Vec::new();
        for slots in &sessions {
            let id = format!("scenarios-{}", slots[0].slot);
            let material = json!({"checkTypes": reader.check_types, "slots": slots});
            requests.push(request_on(skill, &id, "study/scenarios", material)?);
        }
        let title = format!("writing {}", counted(slots.len(), "scenario"));
        let answers = self
            .runner
            .ask("scenarios", &title, requests, |runner, index, request| {
                reader.read(runner, sessions[index], request)
            })
            .await?;

        let mut tasks = Vec::new();
        for (slots, answer) in sessions.into_iter().zip(answers) {
            let problem = answer.err().unwrap_or_default();
            for slot in slots {
                tasks.push(
                    reader
                        .usable
                        .remove(&slot.slot)
                        .ok_or_else(|| problem.clone()),
                );
            }
        }
        Ok(tasks)
    }
}

/// Reads the authors' replies.
struct ReplyReader<'a> {
    skill: &'a SkillText,
    check_types: Vec<CheckType>,
    /// By slot. One bad scenario must not cost the good ones of the same reply.
    usable: BTreeMap<usize, TaskFiles>,
}

impl ReplyReader<'_> {
    fn read(
        &mut self,
        runner: &BatchRunner,
        slots: &[Slot],
        request: &SessionRequest,
    ) -> Result<(), String> {
        let reply: Reply = request.read_reply()?;
        let mut problems = Vec::new();
        for slot in slots {
            match self.task_for(runner, slot, &reply) {
                Ok(task) => {
                    self.usable.insert(slot.slot, task);
                }
                Err(why) => problems.push(format!("slot {}: {why}", slot.slot)),
            }
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(problems.join("; "))
        }
    }

    fn task_for(
        &self,
        runner: &BatchRunner,
        slot: &Slot,
        reply: &Reply,
    ) -> Result<TaskFiles, String> {
        let written = reply
            .scenarios
            .iter()
            .find(|scenario| scenario.slot == slot.slot)
            .ok_or("it has no scenario")?;
        let (agent, graders) = written.separate(self.skill, &self.check_types)?;
        let id = id_of(&format!("s{:02}", slot.slot), &written.title);
        let files = parts::folder(&id, &written.title, &slot.tags(), agent, graders);
        load(runner, &id, &files)?;
        Ok(TaskFiles { id, files })
    }
}

/// The checks that can be graded in a run of that agent and judge.
fn check_types(tested: &RunSpec) -> Vec<CheckType> {
    let mut types = vec![CheckType::Reply, CheckType::File];
    if !matches!(tested.agent.kind, AgentKind::Command(_)) {
        types.push(CheckType::Command);
    }
    if tested.judge.is_some() {
        types.push(CheckType::Judged);
    }
    types
}

fn request_on(
    skill: &SkillText,
    id: &str,
    prompt: &'static str,
    mut material: Value,
) -> anyhow::Result<SessionRequest> {
    skill.add_to(&mut material)?;
    Ok(SessionRequest::new(
        id,
        Prompt::named(prompt, material),
        skill.workspace(),
    ))
}

fn read_analysis(
    request: &SessionRequest,
    skill: &SkillText,
    sections: &[&Section],
    can_trigger: bool,
) -> Result<Analysis, String> {
    let mut analysis: Analysis = request.read_reply()?;
    for requirement in &analysis.requirements {
        if let Some(id) = &requirement.section
            && sections.iter().all(|section| section.id != *id)
        {
            return Err(format!("`{}` is not among the `sections`", clip(id, 100)));
        }
    }
    if !can_trigger {
        analysis.triggers.clear();
    }
    check_triggers(&analysis.triggers, can_trigger, skill)?;
    Ok(analysis)
}

fn check_triggers(triggers: &[Trigger], are_wanted: bool, skill: &SkillText) -> Result<(), String> {
    let kinds: BTreeSet<_> = triggers
        .iter()
        .map(|trigger| trigger.should_trigger)
        .collect();
    if are_wanted && kinds.len() < 2 {
        return Err("it needs trigger prompts of both kinds".to_owned());
    }
    let queries: Vec<_> = triggers.iter().map(|trigger| &*trigger.query).collect();
    if BTreeSet::from_iter(&queries).len() < queries.len() {
        return Err("a trigger prompt is there twice".to_owned());
    }
    match skill
        .quoted_in(&queries)
        .map_err(|error| error.to_string())?
    {
        Some(query) => Err(format!("this quotes the skill: {}", clip(query, 200))),
        None => Ok(()),
    }
}
