//! Takes every group of tasks through one method's rounds, side by side.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::json;
use skilltrial_bundle::Tree;
use skilltrial_client::{
    Error, Event,
    internal::{SideResult, read_skill_set},
};
use skilltrial_domain::{
    Arm, Evidence, Outcome, Skill, Task,
    text::{clip, counted},
};

use super::{
    Method,
    groups::TaskGroup,
    inputs::Learner,
    session::{learning_session, skills_in},
    teacher::request_hints,
};
use crate::{
    agent::ConfiguredAgent,
    batches::BatchRunner,
    files::{contents, total_size, write_new_folder},
    prompt::compose,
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

/// A skill set that could be read.
pub(super) struct SkillSet {
    pub files: Tree,
    skill: Skill,
}

impl SkillSet {
    pub fn names(&self) -> Vec<String> {
        self.skill
            .folders
            .iter()
            .map(|folder| folder.name.clone())
            .collect()
    }
}

/// How far one group has got.
#[derive(Default)]
pub(super) struct Progress {
    /// That of the last round that left one.
    pub set: Option<SkillSet>,
    pub rounds: Vec<Round>,
}

impl Progress {
    fn last_on(&self, task: &Task) -> Option<&Round> {
        self.rounds.iter().rfind(|round| round.task == task.id)
    }

    fn has_passed(&self, task: &Task) -> bool {
        self.last_on(task)
            .is_some_and(|round| round.passed == Some(true))
    }

    fn present_round(&mut self) -> &mut Round {
        self.rounds.last_mut().expect("it has had a session")
    }
}

/// One method at work.
pub(super) struct MethodRun<'a> {
    pub runner: &'a mut BatchRunner,
    pub method: &'a Method,
    pub learner: &'a Learner,
    /// The agent that tries the skills.
    pub tested: &'a ConfiguredAgent,
    pub references: &'a BTreeMap<String, Vec<Skill>>,
    /// Where each round's skills are kept.
    pub folder: PathBuf,
}

/// A group, with the task that it learns on next.
struct CurrentTask<'a> {
    group: &'a TaskGroup,
    task: &'a Task,
    progress: &'a mut Progress,
}

impl MethodRun<'_> {
    /// Returns how far each group got.
    pub async fn run(&mut self, groups: &[TaskGroup], rounds: u32) -> Result<Vec<Progress>, Error> {
        let mut all: Vec<_> = groups.iter().map(|_| Progress::default()).collect();
        let longest = groups
            .iter()
            .map(|group| group.tasks.len())
            .max()
            .unwrap_or_default();
        for round in 1..=rounds {
            for index in 0..longest {
                let mut open = Vec::new();
                for (group, progress) in groups.iter().zip(&mut all) {
                    if let Some(task) = group.tasks.get(index)
                        && !progress.has_passed(task)
                    {
                        open.push(CurrentTask {
                            group,
                            task,
                            progress,
                        });
                    }
                }
                let label = format!("{}-{round}-{}", self.method.name(), index + 1);
                self.write_skills(&mut open, round, &label).await?;
                // After the last round, nothing could follow from a trial.
                if *self.method == Method::TeacherFeedback && round < rounds {
                    let trials = self.try_skills(&open, round, &label).await?;
                    self.ask_teacher(&mut open, trials, round, &label).await?;
                }
            }
        }
        Ok(all)
    }

    fn title(&self, round: u32, doing: &str) -> String {
        format!("{}, round {round}: {doing}", self.method.name())
    }

    async fn write_skills(
        &mut self,
        open: &mut [CurrentTask<'_>],
        round: u32,
        label: &str,
    ) -> Result<(), Error> {
        let mut sessions = Vec::new();
        for current in open.iter() {
            sessions.push(self.session_for(current, round)?);
        }
        let doing = format!("learning on {}", counted(open.len(), "task"));
        let title = self.title(round, &doing);
        let arm = self.learner.skill.clone().map_or(Arm::baseline(), Arm::of);
        let results = self
            .runner
            .run_arm(&self.learner.agent, label, &title, &arm, &sessions)
            .await?;
        for (current, result) in open.iter_mut().zip(results) {
            self.record_round(current, round, &result)?;
        }
        Ok(())
    }

    fn session_for(&self, current: &CurrentTask, round: u32) -> anyhow::Result<Task> {
        let last = current
            .progress
            .last_on(current.task)
            .cloned()
            .unwrap_or_default();
        let details = json!({
            "request": current.task.messages.join("\n\n"),
            "round": round,
            "critique": last.critique,
            "hints": last.hints,
        });
        let skills = match &current.progress.set {
            Some(set) => &set.files,
            None => &Tree::default(),
        };
        Ok(learning_session(
            current.task,
            self.learner.agent.options.limits.timeout_sec,
            compose(self.method.prompt(), &details),
            skills,
            &self.runner.bundles,
        )?)
    }

    fn record_round(
        &self,
        current: &mut CurrentTask,
        round: u32,
        result: &SideResult,
    ) -> Result<(), Error> {
        let CurrentTask {
            group,
            task,
            progress,
        } = current;
        let name = if group.tasks.len() > 1 {
            format!("round-{round}-{}", progress.rounds.len() + 1)
        } else {
            format!("round-{round}")
        };
        let mut record = Round {
            round,
            task: task.id.clone(),
            ..Round::default()
        };
        match self.store_skills(result, &self.folder.join(&group.name).join(name))? {
            Ok(set) => {
                record.skills = set.names();
                progress.set = Some(set);
            }
            Err(problem) => record.problem = Some(problem),
        }
        if *self.method == Method::SelfFeedback {
            record.critique = Some(result.evidence.agent.final_message.clone());
        }
        let outcome = record.problem.clone().unwrap_or(record.skills.join(", "));
        let step = format!("{}: {}", task.id, clip(&outcome, 200));
        self.runner.client.tell(Event::Step(&step));
        progress.rounds.push(record);
        Ok(())
    }

    /// Writes a session's skills to `folder`, and returns them, or why there are none.
    fn store_skills(
        &self,
        result: &SideResult,
        folder: &Path,
    ) -> Result<Result<SkillSet, String>, Error> {
        let outputs = result
            .blobs
            .tree_or_empty(result.evidence.files.outputs.as_ref())
            .map_err(anyhow::Error::from)?;
        let files = skills_in(&outputs);
        if contents(&files).count() > MAX_FILES || total_size(&files) > MAX_BYTES {
            return Ok(Err(format!(
                "its skills have over {MAX_FILES} files or {} MiB",
                MAX_BYTES >> 20
            )));
        }
        if files.is_empty() {
            return Ok(Err(why_no_skill(&result.evidence)));
        }
        if !folder.exists() {
            write_new_folder(&files, folder)?;
        }
        let quiet = self.runner.client.with_listener(|_| {});
        Ok(match read_skill_set(&quiet, folder, &self.runner.bundles) {
            Ok(Some(skill)) => Ok(SkillSet { files, skill }),
            Ok(None) => Err(why_no_skill(&result.evidence)),
            Err(problem) => Err(problem.cause),
        })
    }

    /// One graded trial of each task, with its group's skills in place of its own.
    async fn try_skills(
        &mut self,
        open: &[CurrentTask<'_>],
        round: u32,
        label: &str,
    ) -> Result<Vec<SideResult>, Error> {
        let mut tasks = Vec::new();
        let mut arm = Arm {
            id: "learned".to_owned(),
            ..Arm::default()
        };
        for current in open {
            tasks.push(Task {
                own_skills: Vec::new(),
                ..current.task.clone()
            });
            if let Some(set) = &current.progress.set {
                arm.per_task
                    .insert(current.task.id.clone(), vec![set.skill.clone()]);
            }
        }
        let label = format!("{label}-try");
        let title = self.title(round, "trying the skills");
        self.runner
            .run_arm(self.tested, &label, &title, &arm, &tasks)
            .await
    }

    /// Records how each trial went, and gets hints for those that failed.
    async fn ask_teacher(
        &mut self,
        open: &mut [CurrentTask<'_>],
        trials: Vec<SideResult>,
        round: u32,
        label: &str,
    ) -> Result<(), Error> {
        let mut failed = Vec::new();
        let mut requests = Vec::new();
        for (CurrentTask { task, progress, .. }, trial) in open.iter_mut().zip(trials) {
            let passed = trial.evidence.outcome == Outcome::Passed;
            progress.present_round().passed = Some(passed);
            if passed {
                continue;
            }
            let learned = progress.set.as_ref().map(|set| set.skill.clone());
            let reference = self.references.get(&task.id).unwrap_or(&task.own_skills);
            let bundles = &self.runner.bundles;
            let (request, filter) =
                request_hints(task, learned.as_slice(), reference, &trial, bundles)
                    .map_err(anyhow::Error::from)?;
            requests.push(request);
            failed.push((progress.present_round(), filter));
        }
        let label = format!("{label}-teach");
        let title = self.title(round, "asking the teacher");
        let replies = self
            .runner
            .ask(&label, &title, requests, |_, _, request| {
                request.read_reply()
            })
            .await?;
        for ((record, filter), reply) in failed.into_iter().zip(replies) {
            match reply {
                Ok(reply) => {
                    let hints = filter.apply(reply);
                    record.hints = hints.given;
                    record.hints_withheld = hints.withheld;
                }
                Err(problem) => self.runner.client.note(format!(
                    "{} gets no hints: its teacher gave {problem}",
                    record.task
                )),
            }
        }
        Ok(())
    }
}

fn why_no_skill(evidence: &Evidence) -> String {
    let limit = evidence
        .agent
        .limit
        .map(|limit| format!("{limit:?} limit").to_lowercase());
    match evidence.agent.error.clone().or(limit) {
        Some(ending) => format!("it left no skill ({})", clip(&ending, 300)),
        None => "it left no skill".to_owned(),
    }
}
