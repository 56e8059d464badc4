//! The two stages that make a study's tasks: the requirements, and then the scenarios.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::Error;
use skilltrial_domain::{
    AgentKind, Problem, format,
    text::{clip, counted},
};
use skilltrial_formats::{SCENARIOS_FOLDER, SCENARIOS_RECORD, TASK_SCHEMA};

use super::{
    Requirement, SLOTS_A_SESSION, ScenarioRecord, Scenarios, TRIGGERS, TRIGGERS_OF_A_KIND,
    aim::{Slot, Wanted},
    parts::{self, CheckType, Written},
};
use crate::{
    batches::{BatchRunner, SessionRequest},
    prompt::Prompt,
    skill_text::SkillText,
    stops::dead_end,
    study::{Study, Suite},
    task_folder::{appear, id_of, load},
};

const TRY_AFRESH: &str = "choose another --generator-model, or another --out to try afresh";

#[derive(Deserialize)]
struct Drawn {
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

/// A task's id and files.
type Folder = (String, Tree);

impl Study<'_> {
    /// The user's tasks, or else those in its folder, which are written if they are not there.
    pub(crate) async fn suite(&mut self, wanted: &Wanted) -> Result<Suite, Error> {
        let setting = self.setting;
        if let Some(given) = &setting.given {
            return Ok(given.clone());
        }
        let folder = setting.folder.join(SCENARIOS_FOLDER);
        if !folder.exists() {
            let files = self.write(wanted).await?;
            appear(&files, &folder).map_err(|error| Problem::unwritable(&folder, error))?;
        }
        Ok(setting.read_written()?)
    }

    async fn write(&mut self, wanted: &Wanted) -> Result<Tree, Error> {
        let skill = SkillText::read(&self.setting.subject.arm.skills, &self.setting.bundles);
        let skill = &skill.map_err(anyhow::Error::from)?;
        skill.note_overflow(self.runner.client);
        let Drawn {
            requirements,
            triggers,
        } = self.draw_requirements(skill).await?;
        let slots = wanted.slots(&requirements);
        let mut files = Tree::default();
        let mut scenarios = Vec::new();
        for (slot, written) in slots.iter().zip(self.fill(skill, &slots).await?) {
            written
                .iter()
                .for_each(|(id, folder)| files.overlay(&folder.under(id)));
            scenarios.push(ScenarioRecord {
                id: written.as_ref().ok().map(|(id, _)| id.clone()),
                tags: slot.tags(),
                tests: slot.tested_text().to_owned(),
                problem: written.err(),
            });
        }
        let problems = Vec::from_iter(scenarios.iter().filter_map(|it| it.problem.as_ref()));
        match problems.first() {
            Some(problem) if files.is_empty() => {
                return Err(dead_end(
                    format!("no scenario was written: {problem}"),
                    TRY_AFRESH,
                ));
            }
            Some(problem) => self.runner.client.note(format!(
                "{} of {} scenarios could not be written: {problem}",
                problems.len(),
                slots.len()
            )),
            None => {}
        }
        let generator = self.runner.generator.name();
        let mut record = json!(Scenarios {
            generator,
            requirements,
            scenarios,
            triggers: triggers.len()
        });
        (record["formatVersion"], record["scripted"]) =
            (json!(format::FINDINGS), json!(self.runner.cost().scripted));
        files.insert(SCENARIOS_RECORD, Node::file(format!("{record:#}\n")));
        files.insert("task.schema.json", Node::file(TASK_SCHEMA));
        if !triggers.is_empty() {
            files.insert(TRIGGERS, Node::file(format!("{:#}\n", json!(triggers))));
        }
        Ok(files)
    }

    async fn draw_requirements(&mut self, skill: &SkillText) -> Result<Drawn, Error> {
        let subject = &self.setting.subject;
        let sections = Vec::from_iter(subject.document().into_iter().flat_map(|it| it.sections()));
        let triggers = if subject.can_trigger() {
            TRIGGERS_OF_A_KIND
        } else {
            0
        };
        let more = json!({"mainFile": subject.path().ok(), "sections": sections, "triggersWanted": triggers});
        let errand = errand("requirements", "study/requirements", skill, more)?;
        let read = |_: &BatchRunner, _, errand: &SessionRequest| {
            let mut drawn: Drawn = errand.prompt.read_reply(&errand.workspace)?;
            let mut named = drawn
                .requirements
                .iter()
                .filter_map(|it| it.section.as_ref());
            if let Some(id) = named.find(|id| sections.iter().all(|it| it.id != **id)) {
                return Err(format!("`{}` is not among the `sections`", clip(id, 100)));
            }
            drawn.triggers.retain(|_| triggers > 0);
            check_triggers(&drawn.triggers, triggers > 0, skill).map(|()| drawn)
        };
        let title = ("requirements", "drawing requirements from the skill");
        let answer = self.runner.ask(title, vec![errand], read).await?.remove(0);
        answer
            .map_err(|problem| dead_end(format!("the skill's analyst gave {problem}"), TRY_AFRESH))
    }

    /// Each slot's task, or why it has none.
    async fn fill(
        &mut self,
        skill: &SkillText,
        slots: &[Slot],
    ) -> Result<Vec<Result<Folder, String>>, Error> {
        let cast = &self.setting.tested.cast;
        let mut types = vec![CheckType::Reply, CheckType::File];
        types.extend(
            (!matches!(cast.agent.kind, AgentKind::Command(_))).then_some(CheckType::Command),
        );
        types.extend(cast.judge.as_ref().map(|_| CheckType::Judged));
        let batches = Vec::from_iter(slots.chunks(SLOTS_A_SESSION));
        let errands = batches.iter().map(|slots| {
            let more = json!({"checkTypes": types, "slots": slots});
            errand(
                &format!("scenarios-{}", slots[0].slot),
                "study/scenarios",
                skill,
                more,
            )
        });
        // One bad scenario must not cost its good neighbours.
        let good = Mutex::new(BTreeMap::new());
        let read = |runner: &BatchRunner, place: usize, errand: &SessionRequest| {
            let Reply { scenarios } = errand.prompt.read_reply(&errand.workspace)?;
            let task = |slot: &Slot| -> Result<Folder, String> {
                let written = scenarios
                    .iter()
                    .find(|it| it.slot == slot.slot)
                    .ok_or("it has no scenario")?;
                let (agent, graders) = written.separate(skill, &types)?;
                let id = id_of(&format!("s{:02}", slot.slot), &written.title);
                let folder = parts::folder((&id, &written.title, &slot.tags()), agent, graders);
                load(runner, &id, &folder).map(|_| (id, folder))
            };
            let mut problems = Vec::new();
            for slot in batches[place] {
                match task(slot) {
                    Ok(folder) => drop(
                        good.lock()
                            .expect("nothing panics with it")
                            .insert(slot.slot, folder),
                    ),
                    Err(why) => problems.push(format!("slot {}: {why}", slot.slot)),
                }
            }
            if problems.is_empty() {
                Ok(())
            } else {
                Err(problems.join("; "))
            }
        };
        let title = format!("writing {}", counted(slots.len(), "scenario"));
        let errands = errands.collect::<Result<_, _>>()?;
        let answers = self
            .runner
            .ask(("scenarios", &title), errands, read)
            .await?;
        let mut good = good.into_inner().expect("nothing panics with it");
        let problem = |place: usize| {
            answers[place / SLOTS_A_SESSION]
                .clone()
                .err()
                .unwrap_or_default()
        };
        Ok((0..)
            .zip(slots)
            .map(|(place, slot)| good.remove(&slot.slot).ok_or_else(|| problem(place)))
            .collect())
    }
}

fn errand(
    id: &str,
    name: &'static str,
    skill: &SkillText,
    mut material: Value,
) -> anyhow::Result<SessionRequest> {
    skill.add_to(&mut material)?;
    let prompt = Prompt {
        parts: vec![name],
        schema: name,
        material,
    };
    Ok(SessionRequest {
        id: id.to_owned(),
        prompt,
        workspace: skill.workspace(),
        image: None,
    })
}

fn check_triggers(triggers: &[Trigger], are_wanted: bool, skill: &SkillText) -> Result<(), String> {
    let queries = Vec::from_iter(triggers.iter().map(|it| &*it.query));
    if are_wanted && BTreeSet::from_iter(triggers.iter().map(|it| it.should_trigger)).len() < 2 {
        Err("it needs trigger prompts of both kinds".to_owned())
    } else if BTreeSet::from_iter(&queries).len() < queries.len() {
        Err("a trigger prompt is there twice".to_owned())
    } else {
        let quoting = skill
            .quoted_in(&queries)
            .map_err(|error| error.to_string())?;
        quoting.map_or(Ok(()), |query| {
            Err(format!("this quotes the skill: {}", clip(query, 200)))
        })
    }
}
