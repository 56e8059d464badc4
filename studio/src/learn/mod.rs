//! Has an agent learn skills from tasks, by several methods.

mod findings;
mod groups;
mod inputs;
mod method;
mod plan;
mod rounds;
mod session;
mod teacher;

use std::{collections::BTreeSet, path::PathBuf};

pub use findings::{LearnedSet, Learning, MethodResult};
pub use groups::LearnOn;
use inputs::{Learner, LearningInputs};
pub use method::Method;
pub use rounds::Round;
use rounds::{MethodRun, Progress};
use serde_json::json;
use session::learning_session;
use skilltrial_bundle::Tree;
use skilltrial_client::{
    Error, RunOptions,
    internal::{LEARNING_RECORD, LearningRecord, Prepared, arm_id, check_prepared},
};
use skilltrial_domain::{AgentKind, Arm, Problem, Task, format};

use crate::{
    Studied, Studio, StudyPlan,
    agent::ConfiguredAgent,
    batches::BatchRunner,
    files::{json_file, write_new_folder},
    pipeline::{Pipeline, Report},
};

/// The most rounds of one method.
pub const MAX_ROUNDS: u32 = 20;

/// How skills are learned. The learner is the run's agent, and the teacher its generator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LearnOptions {
    /// Each gives a folder of skill sets.
    pub methods: Vec<Method>,
    /// The rounds of the methods that have several. Unset: each one's usual number.
    pub rounds: Option<u32>,
    /// The tasks that are learned on.
    pub learn_on: LearnOn,
    /// A folder with a set of reference skills for each task, for the teacher. Unset: SkillLearnBench's
    /// beside the tasks, or those that a task ships with.
    pub references: Option<PathBuf>,
    /// The teacher's agent. Unset: the learner's, if it can ask the generator's model.
    pub generator_agent: Option<AgentKind>,
}

impl Default for LearnOptions {
    fn default() -> Self {
        Self {
            methods: vec![Method::OneShot],
            rounds: None,
            learn_on: LearnOn::default(),
            references: None,
            generator_agent: None,
        }
    }
}

impl Studio {
    /// Learns skills from the tasks of `options`, into `skills/<config>/<task>/` of a study's folder.
    pub async fn learn(
        &self,
        options: &RunOptions,
        how: &LearnOptions,
    ) -> Result<Studied<Learning>, Error> {
        let inputs = LearningInputs::read(&self.side_client, options, how)?;
        if !inputs.folder.has_runs() {
            inputs.client.note(inputs.plan().sentence());
            inputs.check_ready().await?;
        }
        let mut pipeline = Pipeline::claim(&inputs.folder).await?;
        let runner = pipeline.open_runner(inputs.client, &inputs.teacher, &inputs.folder.path)?;
        runner.bundles = inputs.bundles.clone();
        let report = inputs.learn(runner).await;
        pipeline.finish(report)
    }

    /// What [`Self::learn`] would take. It needs no key.
    pub fn plan_learning(
        &self,
        options: &RunOptions,
        how: &LearnOptions,
    ) -> Result<StudyPlan, Problem> {
        Ok(LearningInputs::read(&self.side_client, options, how)?.plan())
    }
}

impl LearningInputs<'_> {
    /// A later method's agent, images and verifiers must be sound before the first method is paid for.
    async fn check_ready(&self) -> Result<(), Error> {
        let timeout_sec = self.options.limits.timeout_sec;
        let mut sessions = Vec::new();
        for task in self.seen() {
            let prompt = "Check.".to_owned();
            let session =
                learning_session(task, timeout_sec, prompt, &Tree::default(), &self.bundles);
            sessions.push(session.map_err(anyhow::Error::from)?);
        }
        let mut checked = BTreeSet::new();
        for learner in &self.learners {
            if checked.insert(learner.agent.identity()) {
                self.check_can_run(&learner.agent, sessions.clone()).await?;
            }
        }
        if self.how.methods.contains(&Method::TeacherFeedback) {
            let tasks = self.seen().cloned().collect();
            self.check_can_run(&self.tested, tasks).await?;
            self.teacher.check_ready(self.client).await?;
        }
        Ok(())
    }

    async fn check_can_run(&self, agent: &ConfiguredAgent, tasks: Vec<Task>) -> Result<(), Error> {
        let prepared = Prepared {
            arms: vec![Arm::baseline()],
            tasks,
            bundles: self.bundles.clone(),
        };
        check_prepared(self.client, prepared, &agent.options).await
    }

    async fn learn(&self, runner: &mut BatchRunner) -> Result<Report<Learning>, Error> {
        let mut methods = Vec::new();
        for (method, learner) in self.how.methods.iter().zip(&self.learners) {
            methods.push(self.learn_by(runner, method, learner).await?);
        }
        let learning = Learning {
            learner: self.tested.name(),
            learned_on: self.seen().map(|task| task.id.clone()).collect(),
            unseen: self.unseen,
            methods,
        };
        Ok(learning.into_report(runner.cost(), self.options))
    }

    async fn learn_by(
        &self,
        runner: &mut BatchRunner,
        method: &Method,
        learner: &Learner,
    ) -> Result<MethodResult, Error> {
        let config = config_name(method, &learner.agent);
        let earlier = runner.used_batches();
        let mut run = MethodRun {
            runner,
            method,
            learner,
            tested: &self.tested,
            references: &self.references,
            folder: self.folder.path.join("rounds").join(&config),
        };
        let all = run
            .run(&self.groups, method.rounds(self.how.rounds))
            .await?;

        let mut record = LearningRecord::default();
        record.format_version = format::LEARNING_RECORD;
        // A batch that an earlier call left behind had no part in these skills.
        record.cost = runner.cost_since(&earlier);
        record.method = method.name().to_owned();
        record.learner = learner.agent.name();
        record.learned_on = self.seen().map(|task| task.id.clone()).collect();
        let folder = self.store(&config, &record, &all)?;

        let mut sets = Vec::new();
        for (group, progress) in self.groups.iter().zip(all) {
            sets.push(LearnedSet {
                name: group.name.clone(),
                skills: progress.set.map(|set| set.names()).unwrap_or_default(),
                rounds: progress.rounds,
            });
        }
        Ok(MethodResult {
            method: record.method,
            folder,
            sets,
            cost: record.cost,
        })
    }

    /// A method's folder, if it has any skill. One that is there may have been edited, and stays.
    fn store(
        &self,
        config: &str,
        record: &LearningRecord,
        all: &[Progress],
    ) -> Result<Option<PathBuf>, Problem> {
        let mut files = Tree::default();
        for (group, progress) in self.groups.iter().zip(all) {
            if let Some(set) = &progress.set {
                files.overlay(&set.files.under(&group.name));
            }
        }
        if files.is_empty() {
            return Ok(None);
        }
        files.insert(LEARNING_RECORD, json_file(&json!(record)));
        let folder = self.folder.path.join("skills").join(config);
        if !folder.exists() {
            write_new_folder(&files, &folder)?;
        }
        Ok(Some(folder))
    }
}

/// `METHOD-MODEL`, which names a method's folders.
fn config_name(method: &Method, learner: &ConfiguredAgent) -> String {
    let agent = &learner.spec.agent;
    let model = if learner.is_scripted() {
        "scripted"
    } else {
        agent.model.as_deref().unwrap_or(agent.kind.name())
    };
    arm_id(&format!("{}-{model}", method.name()))
}
