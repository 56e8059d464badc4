//! One task's figures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Row, aggregate::graded};

/// One task's passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskSummary {
    /// The task.
    pub task: String,
    /// Passes and graded trials, by arm.
    pub arms: BTreeMap<String, [u32; 2]>,
    /// Set when the task can't tell the arms apart.
    pub flag: Option<TaskFlag>,
}

/// Why a task can't tell the arms apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskFlag {
    /// Every trial passed.
    Saturated,
    /// None did.
    NeverSolved,
}

impl TaskSummary {
    /// One for each task. `rows` are in order of task.
    pub(super) fn all_of(rows: &[&Row]) -> Vec<Self> {
        rows.chunk_by(|a, b| a.task == b.task)
            .map(Self::of)
            .collect()
    }

    fn of(rows: &[&Row]) -> Self {
        let graded = graded(rows);
        let mut arms = BTreeMap::<String, [u32; 2]>::new();
        for row in &graded {
            let [passes, trials] = arms.entry(row.skill.clone()).or_default();
            *passes += u32::from(row.pass);
            *trials += 1;
        }
        let flag = if graded.len() < 2 {
            None
        } else if graded.iter().all(|row| row.pass) {
            Some(TaskFlag::Saturated)
        } else if graded.iter().all(|row| !row.pass) {
            Some(TaskFlag::NeverSolved)
        } else {
            None
        };
        Self {
            task: rows[0].task.clone(),
            arms,
            flag,
        }
    }

    /// An arm's pass rate, for planning. Three passes in three is no proof of 100%, so each count
    /// gets half a trial each way.
    pub(crate) fn smoothed_rate(&self, arm: &str) -> Option<f64> {
        let [passes, trials] = self.arms.get(arm)?;
        Some((f64::from(*passes) + 0.5) / (f64::from(*trials) + 1.0))
    }

    /// The gap between its arms' highest and lowest pass rates.
    pub(crate) fn spread(&self) -> f64 {
        let mut highest = 0.0_f64;
        let mut lowest = 1.0_f64;
        for [passes, trials] in self.arms.values() {
            let rate = f64::from(*passes) / f64::from(*trials);
            highest = highest.max(rate);
            lowest = lowest.min(rate);
        }
        (highest - lowest).max(0.0)
    }
}
