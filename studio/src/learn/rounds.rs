//! Takes every course through one method's rounds, side by side.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Serialize;
use serde_json::json;
use skilltrial_bundle::Tree;
use skilltrial_client::{
    Error, Event,
    internal::{SideResult, read_skill_set},
};
use skilltrial_domain::{
    Arm, Outcome, Problem, Skill, Task,
    text::{clip, counted},
};

use super::{
    Method,
    course::{TaskGroup, session, skills_in},
    teacher::{Lesson, Reply},
};
use crate::{
    batches::{BatchRunner, SessionRequest},
    hand::ConfiguredAgent,
    prompt::compose,
    task_folder::appear,
};

const MAX_FILES: usize = 500;
const MAX_BYTES: u64 = 20 << 20;

/// One session of a learner, and what came of it.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Round {
    /// From 1.
    pub round: u32,
    /// The task that it had.
    pub task: String,
    /// The names of the skills that it left.
    pub skills: Vec<String>,
    /// Why it left none.
    pub problem: Option<String>,
    /// With a teacher: whether the task was then passed with those skills.
    pub passed: Option<bool>,
    /// The hints that the next round got.
    pub hints: Vec<String>,
    /// How many more quoted what only the teacher may see.
    pub hints_withheld: usize,
    /// With self-feedback: what it thought of them.
    pub critique: Option<String>,
}

/// How far one course has got.
#[derive(Default)]
pub(super) struct Progress {
    /// The last skills that could be read.
    pub files: Tree,
    pub set: Option<Skill>,
    pub rounds: Vec<Round>,
}

impl Progress {
    fn last_on(&self, task: &Task) -> Option<&Round> {
        self.rounds.iter().rfind(|round| round.task == task.id)
    }

    fn present_round(&mut self) -> &mut Round {
        self.rounds.last_mut().expect("it has had a session")
    }
}

pub(super) struct Class<'a, 'b> {
    pub runner: &'b mut BatchRunner<'a>,
    pub method: &'b Method,
    /// The agent that writes, and the one that tries.
    pub hands: [&'b ConfiguredAgent; 2],
    /// What the method installs for its learner.
    pub aid: Option<Skill>,
    pub references: &'b BTreeMap<String, Vec<Skill>>,
    /// Where each round's skills are kept.
    pub folder: PathBuf,
}

/// A course at one of its tasks.
type Seat<'a> = (&'a TaskGroup, &'a Task, &'a mut Progress);

impl Class<'_, '_> {
    pub async fn teach(
        &mut self,
        courses: &[TaskGroup],
        rounds: u32,
    ) -> Result<Vec<Progress>, Error> {
        let mut all = Vec::from_iter(courses.iter().map(|_| Progress::default()));
        let longest = courses
            .iter()
            .map(|course| course.tasks.len())
            .max()
            .unwrap_or_default();
        for round in 1..=rounds {
            for place in 0..longest {
                let seats = courses
                    .iter()
                    .zip(&mut all)
                    .filter_map(|(course, it)| Some((course, course.tasks.get(place)?, it)));
                let is_open = |(_, task, progress): &Seat| {
                    progress
                        .last_on(task)
                        .is_none_or(|it| it.passed != Some(true))
                };
                let mut seats = Vec::from_iter(seats.filter(is_open));
                let label = format!("{}-{round}-{}", self.method.name(), place + 1);
                self.write(&mut seats, round, &label).await?;
                // After the last round, nothing could follow from a trial.
                if *self.method == Method::TeacherFeedback && round < rounds {
                    self.try_and_hint(&mut seats, round, &label).await?;
                }
            }
        }
        Ok(all)
    }

    async fn write(
        &mut self,
        seats: &mut [Seat<'_>],
        round: u32,
        label: &str,
    ) -> Result<(), Error> {
        let sessions = seats.iter().map(|(_, task, progress)| {
            let last = progress.last_on(task).cloned().unwrap_or_default();
            let details = json!({"request": task.messages.join("\n\n"), "round": round, "critique": last.critique, "hints": last.hints});
            session((task, self.hands[0].options.limits.timeout_sec), compose(self.method.prompt(), &details), &progress.files, &self.runner.bundles)
        });
        let sessions = sessions
            .collect::<Result<Vec<_>, _>>()
            .map_err(anyhow::Error::from)?;
        let title = format!(
            "{}, round {round}: learning on {}",
            self.method.name(),
            counted(seats.len(), "task")
        );
        let arm = self.aid.clone().map_or(Arm::baseline(), Arm::of);
        let results = self
            .runner
            .run_arm(self.hands[0], (label, &title), &arm, &sessions)
            .await?;
        for ((course, task, progress), result) in seats.iter_mut().zip(results) {
            let mut record = Round {
                round,
                task: task.id.clone(),
                ..Round::default()
            };
            let step = if course.tasks.len() > 1 {
                format!("-{}", progress.rounds.len() + 1)
            } else {
                String::new()
            };
            match self.keep(
                &result,
                self.folder
                    .join(&course.name)
                    .join(format!("round-{round}{step}")),
            )? {
                Ok((files, set)) => {
                    record.skills = set
                        .folders
                        .iter()
                        .map(|folder| folder.name.clone())
                        .collect();
                    progress.files = files;
                    progress.set = Some(set);
                }
                Err(problem) => record.problem = Some(problem),
            }
            record.critique = (*self.method == Method::SelfFeedback)
                .then(|| result.evidence.agent.final_message.clone());
            let outcome = record.problem.clone().unwrap_or(record.skills.join(", "));
            self.runner.client.tell(Event::Step(&format!(
                "{}: {}",
                task.id,
                clip(&outcome, 200)
            )));
            progress.rounds.push(record);
        }
        Ok(())
    }

    /// Writes a session's skills to `folder`, and returns them, or why there are none.
    fn keep(
        &self,
        result: &SideResult,
        folder: PathBuf,
    ) -> Result<Result<(Tree, Skill), String>, Error> {
        let outputs = result
            .evidence
            .files
            .outputs
            .as_ref()
            .map(|it| result.blobs.tree(it))
            .transpose();
        let files = skills_in(&outputs.map_err(anyhow::Error::from)?.unwrap_or_default());
        let sizes = Vec::from_iter(
            files
                .iter()
                .filter_map(|(_, node)| Some(node.content()?.size())),
        );
        if sizes.len() > MAX_FILES || sizes.iter().sum::<u64>() > MAX_BYTES {
            return Ok(Err(format!(
                "its skills have over {MAX_FILES} files or {} MiB",
                MAX_BYTES >> 20
            )));
        }
        let ending = result.evidence.agent.error.clone().or(result
            .evidence
            .agent
            .limit
            .map(|it| format!("{it:?} limit").to_lowercase()));
        let none = format!(
            "it left no skill{}",
            ending
                .map(|it| format!(" ({})", clip(&it, 300)))
                .unwrap_or_default()
        );
        if files.is_empty() {
            return Ok(Err(none));
        }
        if !folder.exists() {
            appear(&files, &folder).map_err(|error| Problem::unwritable(&folder, error))?;
        }
        let quiet = self.runner.client.with_listener(|_| {});
        let set = read_skill_set(&quiet, &folder, &self.runner.bundles);
        Ok(set
            .map_err(|problem| problem.cause)
            .and_then(|set| Ok((files, set.ok_or(none)?))))
    }

    async fn try_and_hint(
        &mut self,
        seats: &mut [Seat<'_>],
        round: u32,
        label: &str,
    ) -> Result<(), Error> {
        let tasks = Vec::from_iter(seats.iter().map(|(_, task, _)| Task {
            own_skills: Vec::new(),
            ..(*task).clone()
        }));
        let sets = seats
            .iter()
            .filter_map(|(_, task, progress)| Some((task.id.clone(), vec![progress.set.clone()?])));
        let arm = Arm {
            id: "learned".to_owned(),
            per_task: sets.collect(),
            ..Arm::default()
        };
        let title = |doing| format!("{}, round {round}: {doing}", self.method.name());
        let trials = self
            .runner
            .run_arm(
                self.hands[1],
                (&format!("{label}-try"), &title("trying the skills")),
                &arm,
                &tasks,
            )
            .await?;
        let mut failed = Vec::new();
        let mut errands = Vec::new();
        for ((_, task, progress), trial) in seats.iter_mut().zip(trials) {
            let passed = trial.evidence.outcome == Outcome::Passed;
            progress.present_round().passed = Some(passed);
            if !passed {
                let skills = [
                    progress.set.as_slice(),
                    self.references.get(&task.id).unwrap_or(&task.own_skills),
                ];
                let (lesson, errand) = Lesson::new(task, skills, &trial, &self.runner.bundles)
                    .map_err(anyhow::Error::from)?;
                failed.push((lesson, progress));
                errands.push(errand);
            }
        }
        let read = |_: &BatchRunner, _, errand: &SessionRequest| {
            errand.prompt.read_reply::<Reply>(&errand.workspace)
        };
        let replies = self
            .runner
            .ask(
                (&format!("{label}-teach"), &title("asking the teacher")),
                errands,
                read,
            )
            .await?;
        for ((lesson, progress), reply) in failed.into_iter().zip(replies) {
            let record = progress.present_round();
            match reply {
                Ok(reply) => (record.hints, record.hints_withheld) = lesson.sift(reply),
                Err(problem) => self.runner.client.note(format!(
                    "{} gets no hints: its teacher gave {problem}",
                    record.task
                )),
            }
        }
        Ok(())
    }
}
