//! What audits, ablations and sharpenings share: one skill, its tasks, a folder and a budget.
//!
//! Invariant: a study decides only by runs that are kept in its folder. So the same command starts
//! again from the top, and pays for nothing twice.

mod document;
pub(crate) mod drift;
pub(crate) mod folder;
mod inputs;
mod judge_check;
mod plan;
mod score;
mod subject;

use std::path::PathBuf;

pub use document::Section;
pub(crate) use document::{DESCRIPTION, Document};
pub(crate) use inputs::{StudyInputs, StudyKind, names_tasks};
pub use judge_check::JudgeCheck;
pub use plan::StudyPlan;
pub(crate) use plan::{TaskCounts, Work};
pub use score::Score;
use serde::Serialize;
use skilltrial_client::{
    Error, StoredRun,
    internal::{Prepared, check_ready},
};
use skilltrial_domain::{AgentKind, Arm, Caveat, Task, text::counted};
use skilltrial_report::{Block, GenerationCost, Headline, Meta, Row, caveats_of_study};
pub(crate) use subject::Subject;

use crate::{
    agent::ConfiguredAgent,
    batches::BatchRunner,
    pipeline::{Pipeline, Report, Studied, caveat_of_sandbox},
};

/// What every study takes, beside its [`RunOptions`](skilltrial_client::RunOptions).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StudyOptions {
    /// The end of the path of the Markdown file that has the sections. Unset: the skill's only one.
    pub file: Option<String>,
    /// The deepest heading that begins a section. Unset: the deepest that makes at most twelve.
    pub depth: Option<u8>,
    /// How many scenarios are written, if the run's options name no tasks.
    pub scenarios: u32,
    /// A trigger set, in place of any that lies beside the named tasks.
    pub triggers: Option<PathBuf>,
    /// The agent that writes. Unset: the tested one, if it can ask the generator's model.
    pub generator_agent: Option<AgentKind>,
}

impl Default for StudyOptions {
    fn default() -> Self {
        Self {
            file: None,
            depth: None,
            scenarios: 20,
            triggers: None,
            generator_agent: None,
        }
    }
}

/// The tasks of a study.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Suite {
    pub scenarios: Vec<Task>,
    pub triggers: Vec<Task>,
}

/// The two parts can't share a run, since a trigger set has no baseline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SuitePart {
    Scenarios,
    Triggers,
}

impl SuitePart {
    pub const ALL: [Self; 2] = [Self::Scenarios, Self::Triggers];

    /// Its name in the labels of batches.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scenarios => "scenarios",
            Self::Triggers => "triggers",
        }
    }
}

impl Suite {
    pub fn part(&self, part: SuitePart) -> &[Task] {
        match part {
            SuitePart::Scenarios => &self.scenarios,
            SuitePart::Triggers => &self.triggers,
        }
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.scenarios.iter().chain(&self.triggers)
    }
}

/// A study under way.
pub(crate) struct Study<'a> {
    pub inputs: &'a StudyInputs<'a>,
    pub runner: &'a mut BatchRunner,
    /// The folders of its comparisons, from its own.
    run_folders: Vec<String>,
    /// The rows and the set-up of each.
    results: Vec<(Vec<Row>, Option<Meta>)>,
    pub faults: usize,
}

/// The part of a report that each kind of study makes for itself.
pub(crate) struct Conclusion<Findings> {
    pub findings: Findings,
    pub headline: Headline,
    pub blocks: Vec<Block>,
}

impl StudyInputs<'_> {
    /// Has `work` find what there is to find, and writes the reports.
    pub async fn run<Findings: Serialize>(
        &self,
        plan: &StudyPlan,
        work: impl AsyncFnOnce(&mut Study) -> Result<Conclusion<Findings>, Error>,
    ) -> Result<Studied<Findings>, Error> {
        self.client.note(plan.sentence());
        if self.folder.has_runs() {
            let folder = self.folder.path.display();
            self.client.note(format!(
                "the finished steps in {folder} are not paid for again; another --out starts \
                 afresh"
            ));
        } else {
            self.check_ready(plan).await?;
        }
        let mut pipeline = Pipeline::claim(&self.folder).await?;
        let mut study = Study {
            inputs: self,
            runner: pipeline.open_runner(self.client, &self.generator, &self.folder.path)?,
            run_folders: Vec::new(),
            results: Vec::new(),
            faults: 0,
        };
        let conclusion = work(&mut study).await;
        let report = conclusion.map(|conclusion| study.report(conclusion));
        pipeline.finish(report)
    }

    /// Either agent may get its first work only after the other has been paid.
    async fn check_ready(&self, plan: &StudyPlan) -> Result<(), Error> {
        let [_, most_trials] = plan.trials;
        if most_trials > 0 {
            let mut options = self.options.clone();
            options.out = None;
            options.until_decided = false;
            options.run_id = None;
            check_ready(self.client, &options).await?;
        }
        let [_, most_sessions] = plan.sessions;
        if most_sessions > 0 {
            self.generator.check_ready(self.client).await?;
        }
        Ok(())
    }
}

impl Study<'_> {
    /// Interleaved trials of those arms.
    pub async fn compare(
        &mut self,
        label: &str,
        title: &str,
        arms: Vec<Arm>,
        tasks: &[Task],
    ) -> Result<Trials, Error> {
        let agent = self.inputs.tested.clone();
        self.run(agent, label, title, arms, tasks).await
    }

    /// The same, for the verdicts on each arm against the one called `reference`. If the study may
    /// stop early, each arm stops once it has one.
    pub async fn decide(
        &mut self,
        label: &str,
        title: &str,
        mut arms: Vec<Arm>,
        reference: &str,
        tasks: &[Task],
    ) -> Result<Trials, Error> {
        let mut agent = self.inputs.tested.clone();
        if self.inputs.options.until_decided {
            agent.options.until_decided = true;
            arms.sort_by_key(|arm| arm.id != reference);
        }
        self.run(agent, label, title, arms, tasks).await
    }

    async fn run(
        &mut self,
        mut agent: ConfiguredAgent,
        label: &str,
        title: &str,
        arms: Vec<Arm>,
        tasks: &[Task],
    ) -> Result<Trials, Error> {
        if tasks.is_empty() {
            return Ok(Trials::default());
        }
        let inputs = self.inputs;
        if tasks.iter().all(|task| task.should_trigger().is_some()) {
            agent.options.judge = Some("none".to_owned());
        }
        let prepared = Prepared {
            arms,
            tasks: tasks.to_vec(),
            bundles: inputs.bundles.clone(),
        };
        let run = self
            .runner
            .compare(&agent, label, title, prepared, inputs.options.trials)
            .await?;
        let folder = run
            .folder()
            .strip_prefix(&inputs.folder.path)
            .unwrap_or(run.folder());
        self.run_folders.push(folder.display().to_string());
        self.results
            .push((run.rows().to_vec(), run.meta().cloned()));
        self.faults += run.rows().iter().filter(|row| row.is_fault()).count();
        Ok(Trials { run: Some(run) })
    }

    /// Why the trials so far can show nothing, if they can't.
    pub fn voiding_caveat(&self) -> Option<Caveat> {
        caveats_of_study(&self.results)
            .into_iter()
            .find(|caveat| caveat.voids)
    }

    fn report<Findings>(self, conclusion: Conclusion<Findings>) -> Report<Findings> {
        let inputs = self.inputs;
        let cost = self.runner.cost();

        let mut facts = Vec::new();
        let trials: usize = self.results.iter().map(|(rows, _)| rows.len()).sum();
        if trials > 0 {
            facts.push(inputs.tested.name());
            facts.push(counted(trials, "trial"));
        }
        facts.push(cost.to_string());

        let mut caveats = caveats_of_study(&self.results);
        caveats.extend(inputs.subject.caveats.iter().cloned());
        if self.results.is_empty() && cost != GenerationCost::default() {
            caveats.extend(caveat_of_sandbox(inputs.options));
        }

        let mut blocks = conclusion.blocks;
        blocks.push(Block::runs(
            "Every trial, with its transcript",
            self.run_folders,
        ));
        Report {
            findings: conclusion.findings,
            title: format!("{} {}", inputs.folder.command(), inputs.subject.arm.id),
            facts,
            headline: conclusion.headline,
            blocks,
            caveats,
        }
    }
}

/// The trials of one comparison.
#[derive(Default)]
pub(crate) struct Trials {
    /// Unset: it had no tasks.
    pub run: Option<StoredRun>,
}

impl Trials {
    /// One arm's trials, faults included, in a fixed order.
    pub fn of(&self, arm: &str) -> Vec<&Row> {
        let all = self.run.iter().flat_map(StoredRun::rows);
        let mut rows: Vec<_> = all.filter(|row| row.skill == arm).collect();
        rows.sort_by_key(|row| (&row.task, row.trial));
        rows
    }
}
