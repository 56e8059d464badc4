//! Two arms' trials, task by task.

use std::collections::BTreeMap;

use skilltrial_stats::{self as stats, Tally, TaskPair, TaskSamples};

use crate::{Ratio, Row};

/// The graded trials of the tasks that both arms have some of.
pub(super) struct Paired<'a> {
    tasks: Vec<TaskRows<'a>>,
}

#[derive(Default)]
struct TaskRows<'a> {
    skill: Vec<&'a Row>,
    baseline: Vec<&'a Row>,
}

impl<'a> TaskRows<'a> {
    fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.skill.iter().chain(&self.baseline).copied()
    }
}

impl<'a> Paired<'a> {
    pub fn new(skill: &[&'a Row], baseline: &[&'a Row]) -> Self {
        let mut tasks = BTreeMap::<&str, TaskRows>::new();
        for row in skill.iter().filter(|row| !row.is_fault()) {
            tasks.entry(&row.task).or_default().skill.push(row);
        }
        for row in baseline.iter().filter(|row| !row.is_fault()) {
            tasks.entry(&row.task).or_default().baseline.push(row);
        }
        tasks.retain(|_, task| !task.skill.is_empty() && !task.baseline.is_empty());
        Self {
            tasks: tasks.into_values().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// The rows of both arms.
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.tasks.iter().flat_map(TaskRows::rows)
    }

    /// Whether some task both passed and failed, in one arm or across the two.
    pub fn has_varied_task(&self) -> bool {
        self.tasks
            .iter()
            .any(|task| task.rows().any(|row| row.pass != task.skill[0].pass))
    }

    pub fn tallies(&self, measure: impl Fn(&Row) -> Option<f64>) -> Vec<TaskPair> {
        let pairs = self.tasks.iter().map(|task| TaskPair {
            skill: tally(&task.skill, &measure),
            baseline: tally(&task.baseline, &measure),
        });
        pairs.collect()
    }

    pub fn passes(&self) -> Vec<TaskPair> {
        self.tallies(|row| Some(row.pass.into()))
    }

    /// The passes, grouped by cluster. A task that names none is its own.
    pub fn clusters(&self) -> Vec<Vec<TaskPair>> {
        let mut clusters = BTreeMap::<&str, Vec<TaskPair>>::new();
        for (task, pair) in self.tasks.iter().zip(self.passes()) {
            let row = task.skill[0];
            let cluster = row.cluster.as_ref().unwrap_or(&row.task);
            clusters.entry(cluster).or_default().push(pair);
        }
        clusters.into_values().collect()
    }

    /// `None` if any trial lacks the figure, since those that do may well be the most expensive.
    pub fn samples(&self, measure: fn(&Row) -> Option<f64>) -> Option<Vec<TaskSamples>> {
        let mut samples = Vec::new();
        for task in &self.tasks {
            samples.push(TaskSamples {
                skill: measure_all(&task.skill, measure)?,
                baseline: measure_all(&task.baseline, measure)?,
            });
        }
        Some(samples)
    }

    pub fn ratio(&self, measure: fn(&Row) -> Option<f64>, level: f64) -> Option<Ratio> {
        stats::ratio(&self.samples(measure)?, level).map(Ratio::from)
    }

    pub fn typical_cost_ratio(&self, level: f64) -> Option<Ratio> {
        stats::typical_ratio(&self.samples(Row::comparable_cost)?, level).map(Ratio::from)
    }
}

impl From<stats::Ratio> for Ratio {
    fn from(found: stats::Ratio) -> Self {
        Self {
            ratio: found.ratio,
            lo: found.interval.map(|interval| interval.lo),
            hi: found.interval.map(|interval| interval.hi),
        }
    }
}

fn tally(rows: &[&Row], measure: impl Fn(&Row) -> Option<f64>) -> Tally {
    let mut tally = Tally::default();
    for value in rows.iter().filter_map(|row| measure(row)) {
        tally.passes += value;
        tally.trials += 1;
    }
    tally
}

fn measure_all(rows: &[&Row], measure: fn(&Row) -> Option<f64>) -> Option<Vec<f64>> {
    rows.iter().map(|row| measure(row)).collect()
}
