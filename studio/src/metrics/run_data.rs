//! What a finished run stored, as counts and as questions for a rater.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

use serde_json::json;
use skilltrial_bundle::BlobStore;
use skilltrial_client::{
    Error, StoredRun,
    internal::arm_id,
    internal::{ASSUMED, SessionSize},
};
use skilltrial_domain::{AgentKind, Arm, Problem, RunSpec, Task, format};
use skilltrial_report::Row;

use super::{
    FOLDER, MetricsOptions,
    columns::{ArmReadings, counts},
    key_points::KeyPoints,
    rating::{Questions, rating_request},
};
use crate::{
    StudyPlan,
    agent::ConfiguredAgent,
    batches::{BatchRunner, SessionRequest},
    prices::round_to_cents,
    prompt::abridged,
    skill_text::SkillText,
};

/// Where SkillLearnBench keeps its key points, beside its tasks.
const USUAL_KEY_POINTS: &str = "eval_keypoints";

pub(super) struct RunData {
    pub run: StoredRun,
    pub spec: RunSpec,
    bundles: BlobStore,
    /// By task id.
    key_points: BTreeMap<String, KeyPoints>,
}

struct GradedTrial<'a> {
    /// Its arm's index in the run.
    arm: usize,
    task: &'a Task,
    row: &'a Row,
}

impl RunData {
    pub fn read(path: &Path, how: &MetricsOptions) -> Result<Self, Problem> {
        let run = StoredRun::open(path)?;
        let (spec, bundles) = run.stored_spec()?;
        let arms: Vec<_> = spec.arms.iter().map(|arm| &*arm.id).collect();
        if let Some(arm) = how.draw_from.as_deref()
            && !arms.contains(&arm)
        {
            let arms = arms.join(", ");
            return Err(Problem::at(
                path,
                format!("has no arm `{arm}`"),
                format!("choose from {arms}"),
            ));
        }
        let mut key_points = BTreeMap::new();
        if let Some(root) = how.key_points.clone().or_else(|| usual_key_points(&run)) {
            for task in &spec.tasks {
                key_points.insert(task.id.clone(), KeyPoints::read(&root, task)?);
            }
        }
        let data = Self {
            run,
            spec,
            bundles,
            key_points,
        };
        if let Some(root) = &how.key_points
            && data.without_key_points().count() == data.spec.tasks.len()
        {
            return Err(Problem::at(
                root,
                "has no key points for the run's tasks",
                "docs/guides/learning.md shows the folder's layout",
            ));
        }
        Ok(data)
    }

    pub fn metrics_folder(&self) -> PathBuf {
        self.run.folder().join(FOLDER)
    }

    pub fn without_key_points(&self) -> impl Iterator<Item = &Task> {
        self.spec.tasks.iter().filter(|task| {
            self.key_points
                .get(&task.id)
                .is_none_or(|points| *points == KeyPoints::default())
        })
    }

    /// In a fixed order.
    fn graded_trials(&self) -> Vec<GradedTrial<'_>> {
        let tasks: BTreeMap<_, _> = self
            .spec
            .tasks
            .iter()
            .map(|task| (&task.id, task))
            .collect();
        let mut trials = Vec::new();
        let summary = self.run.summary(None);
        for (index, name, _) in self.run.view(&summary).rows_in_figures() {
            let row = &self.run.rows()[index];
            if !row.is_fault()
                && let Some(arm) = self.spec.arms.iter().position(|arm| arm.id == name)
                && let Some(&task) = tasks.get(&row.task)
            {
                trials.push(GradedTrial { arm, task, row });
            }
        }
        trials.sort_by_key(|trial| (trial.arm, &trial.task.id, trial.row.trial));
        trials
    }

    /// Each arm's figures that need no model.
    pub fn counts(&self) -> Vec<ArmReadings> {
        let mut readings = vec![ArmReadings::default(); self.spec.arms.len()];
        let view = self.run.viewer();
        let shows_calls = !matches!(self.spec.agent.kind, AgentKind::Command(_));
        for GradedTrial { arm, task, row } in self.graded_trials() {
            let tool_calls = match view(row).transcript {
                Some(transcript) if shows_calls => Some(transcript.tool_calls().count()),
                _ => None,
            };
            let skills = self.spec.arms[arm].skills_for(&task.id);
            readings[arm].add(&task.cluster, &counts(row, skills, tool_calls));
        }
        readings
    }

    /// A set that is absent covers nothing, and goes into `readings` at once.
    pub fn questions(&self, readings: &mut [ArmReadings]) -> io::Result<Questions> {
        let mut questions = Questions::default();
        for (index, arm) in self.spec.arms.iter().enumerate() {
            if arm.all_skills().next().is_some() {
                self.ask_about_skills(index, &mut questions, &mut readings[index])?;
            }
        }
        let view = self.run.viewer();
        for GradedTrial { arm, task, row } in self.graded_trials() {
            if let Some(points) = self.key_points.get(&task.id)
                && points.trajectory.is_some()
                && let Some(transcript) = view(row).transcript
            {
                questions.on_trajectory(arm, task, &transcript.trace(|_| true), points)?;
            }
        }
        Ok(questions)
    }

    fn ask_about_skills(
        &self,
        arm: usize,
        questions: &mut Questions,
        readings: &mut ArmReadings,
    ) -> io::Result<()> {
        let mut rated = BTreeSet::new();
        for task in &self.spec.tasks {
            let skills = self.spec.arms[arm].skills_for(&task.id);
            let bundles: Vec<_> = skills.iter().map(|skill| &skill.bundle).collect();
            if rated.insert((&task.cluster, bundles)) {
                questions.on_each_skill(arm, task, skills, &self.bundles)?;
            }
            let points = self
                .key_points
                .get(&task.id)
                .and_then(|points| points.skill.as_deref())
                .unwrap_or_default();
            if points.is_empty() {
                continue;
            }
            if skills.is_empty() {
                readings.add(&task.cluster, &[("coverage".to_owned(), 0.0)]);
            } else {
                let text = SkillText::read(skills, &self.bundles)?;
                questions.on_coverage(arm, task, &text, points)?;
            }
        }
        Ok(())
    }

    pub fn plan(
        &self,
        rater: &ConfiguredAgent,
        how: &MetricsOptions,
    ) -> Result<StudyPlan, Problem> {
        let known = self
            .questions(&mut self.counts())
            .map_err(|error| Problem::unreadable(self.run.folder(), error))?
            .count();
        let drawn = if how.draw_from.is_some() {
            self.without_key_points().count()
        } else {
            0
        };
        // New key points bring a question on each arm's skills, and on each of its trials.
        let following = drawn * self.spec.arms.len() * (1 + self.spec.rounds as usize);
        let least = (known + drawn) as u64;
        let sessions = [least, least + following as u64];
        let price = rater.price_of(SessionSize::RATING);
        Ok(StudyPlan {
            format_version: format::PRINTED,
            sections: Vec::new(),
            parts: Vec::new(),
            trials: [0; 2],
            sessions,
            paid: price != Some(0.0),
            estimate_usd: price
                .map(|price| sessions.map(|count| round_to_cents(price * count as f64))),
            estimated_from: ASSUMED.to_owned(),
            folder: self.metrics_folder(),
        })
    }

    /// Gives the tasks that have no key points those of a reference arm.
    pub async fn draw_key_points(
        &mut self,
        runner: &mut BatchRunner,
        reference: &str,
    ) -> Result<(), Error> {
        let arm = self
            .spec
            .arms
            .iter()
            .find(|arm| arm.id == reference)
            .expect("it was checked");
        let mut tasks = Vec::new();
        let mut requests = Vec::new();
        for task in self.without_key_points() {
            if let Some(request) = self.key_points_request(arm, task)? {
                requests.push(request);
                tasks.push(task.clone());
            }
        }
        let title = "drawing key points";
        let answers = runner
            .ask("key-points", title, requests, |_, _, request| {
                request.read_reply()
            })
            .await?;
        let root = runner.folder.join("key-points").join(arm_id(reference));
        for (task, answer) in tasks.iter().zip(answers) {
            let drawn: KeyPoints = answer.unwrap_or_default();
            drawn.write(&root, task, runner.cost().scripted)?;
            self.key_points
                .insert(task.id.clone(), KeyPoints::read(&root, task)?);
        }
        Ok(())
    }

    /// `None` if the arm has neither skills for the task nor a passed trial of it.
    fn key_points_request(&self, arm: &Arm, task: &Task) -> anyhow::Result<Option<SessionRequest>> {
        let view = self.run.viewer();
        let trace = self
            .run
            .rows()
            .iter()
            .filter(|row| row.pass && row.skill == arm.id && row.task == task.id)
            .min_by_key(|row| row.trial)
            .and_then(|row| view(row).transcript)
            .map(|transcript| abridged(&transcript.trace(|_| true)));
        let skills = SkillText::read(arm.skills_for(&task.id), &self.bundles)?;
        if trace.is_none() && skills.is_empty() {
            return Ok(None);
        }
        let material = json!({"task": task.id, "transcript": trace});
        Ok(Some(rating_request(
            "metrics/key-points",
            task,
            &skills,
            material,
        )?))
    }
}

fn usual_key_points(run: &StoredRun) -> Option<PathBuf> {
    run.tasks_dir()?
        .ancestors()
        .take(4)
        .map(|root| root.join(USUAL_KEY_POINTS))
        .find(|folder| folder.is_dir())
}
