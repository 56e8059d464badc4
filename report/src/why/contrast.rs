//! Two groups of trials, set side by side on each task in every feature.
//!
//! Invariant: where a task's trials are cut into high and low never depends on their groups. That
//! keeps the tests exact.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use skilltrial_stats::{Association, Stratum, association};

use super::{
    TrialName, TrialPair,
    feature::{Feature, FeatureReader, TestsOfTask},
};
use crate::{Row, aggregate::graded};

/// The graded trials of one task that both groups have.
pub(super) struct TaskTrials<'a> {
    /// The first group's, and then the second's.
    rows: Vec<&'a Row>,
    in_first: usize,
}

impl<'a> TaskTrials<'a> {
    pub fn id(&self) -> &'a str {
        &self.rows[0].task
    }

    pub fn groups(&self) -> [&[&'a Row]; 2] {
        self.rows.split_at(self.in_first).into()
    }
}

/// One feature on one task where some trial has it. Each pair is the first group's and the second's.
pub(super) struct Split {
    /// The task's index.
    pub task: usize,
    pub means: [f64; 2],
    /// How many trials have it at all.
    pub present: [usize; 2],
    stratum: Stratum,
    /// A hash of which trials are high.
    pattern: u64,
}

impl Split {
    /// `values` has the place among the task's trials, and the value, of each that is not zero.
    fn new(task: usize, trials: &TaskTrials, mut values: Vec<(usize, f64)>) -> Self {
        let sizes = trials.groups().map(<[_]>::len);
        let mut means = [0.0; 2];
        let mut present = [0; 2];
        for (place, value) in &values {
            let group = usize::from(*place >= trials.in_first);
            means[group] += value / sizes[group] as f64;
            present[group] += 1;
        }

        values.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let mut high: Vec<_> = values.iter().map(|(place, _)| *place).collect();
        high.truncate(most_even_cut(&values, trials.rows.len()));
        high.sort_unstable();
        let mut hasher = DefaultHasher::new();
        high.hash(&mut hasher);
        Self {
            task,
            means,
            present,
            stratum: Stratum {
                first: sizes[0] as u32,
                second: sizes[1] as u32,
                high: high.len() as u32,
                high_in_first: high.partition_point(|place| *place < trials.in_first) as u32,
            },
            pattern: hasher.finish(),
        }
    }

    /// How far the first group is from the second in that direction.
    pub fn gap(&self, is_higher: bool) -> f64 {
        let difference = self.means[0] - self.means[1];
        if is_higher { difference } else { -difference }
    }

    fn varies(&self) -> bool {
        self.stratum.high < self.stratum.first + self.stratum.second
    }
}

/// How many of the falling `values` are high. Equal values stay together.
fn most_even_cut(values: &[(usize, f64)], trials: usize) -> usize {
    let cuts =
        (1..=values.len()).filter(|&cut| cut == values.len() || values[cut - 1].1 > values[cut].1);
    cuts.min_by_key(|cut| (2 * cut).abs_diff(trials))
        .unwrap_or(0)
}

pub(super) struct Contrast<'a> {
    pub tasks: Vec<TaskTrials<'a>>,
    pub splits: BTreeMap<Feature<'a>, Vec<Split>>,
    pub reader: FeatureReader,
}

impl<'a> Contrast<'a> {
    pub fn new(first: &[&'a Row], second: &[&'a Row]) -> Self {
        let tasks = shared_tasks(first, second);
        let all: Vec<_> = tasks.iter().flat_map(|task| &task.rows).copied().collect();
        let reader = FeatureReader::new(&all);
        let mut splits = BTreeMap::<_, Vec<_>>::new();
        for (index, task) in tasks.iter().enumerate() {
            let tests = TestsOfTask::of(&task.rows);
            let mut by_feature = BTreeMap::<_, Vec<_>>::new();
            for (place, row) in task.rows.iter().enumerate() {
                for (feature, value) in reader.read(row, tests).0 {
                    by_feature.entry(feature).or_default().push((place, value));
                }
            }
            for (feature, values) in by_feature {
                let split = Split::new(index, task, values);
                splits.entry(feature).or_default().push(split);
            }
        }
        Self {
            tasks,
            splits,
            reader,
        }
    }

    pub fn test(&self, feature: Feature<'a>) -> Option<Association> {
        let splits = self.splits.get(&feature)?;
        association(&Vec::from_iter(splits.iter().map(|split| split.stratum)))
    }

    /// The same for two features that are high in the very same trials, and so are one test.
    pub fn pattern(&self, feature: Feature<'a>) -> Vec<(usize, u64)> {
        let varying = self.splits[&feature].iter().filter(|split| split.varies());
        varying.map(|split| (split.task, split.pattern)).collect()
    }

    /// The tasks that a feature's figures are of. A task or a test is not found on any other.
    pub fn tasks_of(&self, feature: Feature<'a>) -> Vec<&TaskTrials<'a>> {
        if !feature.is_local() {
            return self.tasks.iter().collect();
        }
        let splits = self.splits[&feature].iter();
        splits.map(|split| &self.tasks[split.task]).collect()
    }

    /// Each group's mean, with every task weighing the same.
    pub fn means(&self, feature: Feature<'a>) -> [f64; 2] {
        let splits = &self.splits[&feature];
        let tasks = self.tasks_of(feature).len() as f64;
        [0, 1].map(|group| splits.iter().map(|split| split.means[group]).sum::<f64>() / tasks)
    }

    /// The two trials that are furthest apart in that direction, on the task where the groups are.
    pub fn pair(&self, feature: Feature<'a>, is_higher: bool) -> Option<TrialPair> {
        let splits = self.splits[&feature].iter();
        let split = splits.min_by(|a, b| b.gap(is_higher).total_cmp(&a.gap(is_higher)))?;
        let task = &self.tasks[split.task];
        let tests = TestsOfTask::of(&task.rows);
        let mut trials = Vec::new();
        for (rows, wants_most) in task.groups().into_iter().zip([is_higher, !is_higher]) {
            let sign = if wants_most { -1.0 } else { 1.0 };
            let ranked = rows.iter().map(|row| {
                let value = self.reader.read(row, tests).0.remove(&feature);
                (sign * value.unwrap_or(0.0), row)
            });
            let (_, row) = ranked.min_by(|(a, _), (b, _)| a.total_cmp(b))?;
            trials.push(TrialName {
                arm: row.skill.clone(),
                trial: row.trial,
            });
        }
        Some(TrialPair {
            task: task.id().to_owned(),
            trials: trials.try_into().ok()?,
        })
    }
}

fn shared_tasks<'a>(first: &[&'a Row], second: &[&'a Row]) -> Vec<TaskTrials<'a>> {
    let mut by_task = BTreeMap::<&str, [Vec<&Row>; 2]>::new();
    for (group, rows) in [first, second].into_iter().enumerate() {
        for row in graded(rows) {
            by_task.entry(&row.task).or_default()[group].push(row);
        }
    }
    let mut tasks = Vec::new();
    for groups in by_task.into_values() {
        if groups.iter().all(|rows| !rows.is_empty()) {
            tasks.push(TaskTrials {
                in_first: groups[0].len(),
                rows: groups.concat(),
            });
        }
    }
    tasks
}
