//! Ratios of cost, tokens or time between the arms.

use crate::Interval;
use crate::ratio_spread::{Arm, log_reach};

/// A reach this small is rounding error on constant data, and would print as false certainty.
const LEAST_REACH: f64 = 1e-9;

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

/// The ratio of the arms' means, with an interval that is symmetric on the log scale.
///
/// Tasks with an empty arm are ignored. `None` if no task is left, if the baseline's mean is zero,
/// or if a value is negative or not finite. Leave unknown values out; never pass them as zero.
///
/// There is no interval for a single task with a single trial in an arm, for data without any
/// spread, or when an arm's whole amount comes from one trial of several, or from none.
pub fn ratio(tasks: &[TaskSamples], level: f64) -> Option<Ratio> {
    let paired = tasks
        .iter()
        .filter(|task| !task.skill.is_empty() && !task.baseline.is_empty());
    let skill = Arm::new(paired.clone().map(|task| task.skill.as_slice()))?;
    let baseline = Arm::new(paired.map(|task| task.baseline.as_slice()))?;
    let ratio = skill.total() / baseline.total();
    if !ratio.is_finite() {
        return None;
    }

    let interval = log_reach(&skill, &baseline, level)
        .filter(|&reach| reach > LEAST_REACH)
        .map(|reach| Interval {
            lo: ratio / reach.exp(),
            hi: ratio * reach.exp(),
        })
        .filter(|interval| interval.hi.is_finite());
    Some(Ratio { ratio, interval })
}
