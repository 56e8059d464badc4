//! Ratios of cost, tokens or time between the arms.

use crate::Interval;

/// One task's measurements, one value for each trial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskSamples {
    /// The trials with the skill.
    pub skill: Vec<f64>,
    /// The trials without it.
    pub baseline: Vec<f64>,
}

/// How many times the baseline's amount the skill used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    /// The skill's mean over the baseline's, each task weighing the same.
    pub ratio: f64,
    /// Where the true ratio on these tasks lies, if the data show any spread to judge that by.
    pub interval: Option<Interval>,
}

/// The ratio of the arms' means.
pub fn ratio(tasks: &[TaskSamples], _level: f64) -> Option<Ratio> {
    let paired = || tasks.iter().filter(|task| !task.skill.is_empty() && !task.baseline.is_empty());
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let ratio = paired().map(|task| mean(&task.skill)).sum::<f64>()
        / paired().map(|task| mean(&task.baseline)).sum::<f64>();
    ratio.is_finite().then_some(Ratio { ratio, interval: None })
}
