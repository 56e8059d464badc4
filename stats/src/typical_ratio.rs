//! The ratio of costs on a typical task: the geometric mean of the tasks' own ratios.
//!
//! A few dear tasks dominate a ratio of sums, and with them its noise. Here every task has the
//! same say, so a change that all of them share shows in fewer trials.

use crate::level::student_critical;
use crate::{Interval, Ratio, TaskSamples};

/// A variance this small is rounding error on constant data.
const LEAST_VARIANCE: f64 = 1e-18;

/// One arm's sum over tasks of the log of its mean.
#[derive(Default)]
struct LogSum {
    estimate: f64,
    variance: f64,
    freedom: f64,
}

impl LogSum {
    /// By the jackknife, which also takes out the bias that would favour the noisier arm.
    fn add(&mut self, values: &[f64]) {
        let count = values.len() as f64;
        let total: f64 = values.iter().sum();
        let logs: Vec<_> = values
            .iter()
            .map(|left_out| ((total - left_out) / (count - 1.0)).ln())
            .collect();
        let mean = logs.iter().sum::<f64>() / count;
        let squares: f64 = logs.iter().map(|log| (log - mean).powi(2)).sum();
        self.estimate += count * (total / count).ln() - (count - 1.0) * mean;
        self.variance += squares * (count - 1.0) / count;
        self.freedom += count - 1.0;
    }
}

/// Tasks with fewer than two trials in an arm are ignored. `None` unless most tasks are left, and
/// their values are positive and vary.
pub fn typical_ratio(tasks: &[TaskSamples], level: f64) -> Option<Ratio> {
    let mut skill = LogSum::default();
    let mut baseline = LogSum::default();
    let mut count = 0.0;
    for task in tasks {
        if task.skill.len().min(task.baseline.len()) >= 2 {
            skill.add(&task.skill);
            baseline.add(&task.baseline);
            count += 1.0;
        }
    }
    let variance = skill.variance + baseline.variance;
    if 2.0 * count <= tasks.len() as f64 || !variance.is_finite() || variance < LEAST_VARIANCE {
        return None;
    }
    // Welch–Satterthwaite.
    let freedom = variance.powi(2)
        / (skill.variance.powi(2) / skill.freedom + baseline.variance.powi(2) / baseline.freedom);
    let centre = (skill.estimate - baseline.estimate) / count;
    let reach = student_critical(level, freedom)? * variance.sqrt() / count;
    let interval = Interval {
        lo: (centre - reach).exp(),
        hi: (centre + reach).exp(),
    };
    interval.hi.is_finite().then_some(Ratio {
        ratio: centre.exp(),
        interval: Some(interval),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(size: f64, ratio: f64) -> TaskSamples {
        let baseline = vec![0.9 * size, size, 1.1 * size];
        TaskSamples {
            skill: baseline.iter().map(|cost| cost * ratio).collect(),
            baseline,
        }
    }

    #[test]
    fn a_dear_task_has_no_more_say_than_a_cheap_one() {
        let found = typical_ratio(&[task(1.0, 4.0), task(1000.0, 1.0)], 0.95).unwrap();
        assert!((found.ratio - 2.0).abs() < 1e-9);
        let Interval { lo, hi } = found.interval.unwrap();
        assert!(
            (1.7..1.8).contains(&lo) && (2.2..2.4).contains(&hi),
            "{lo} {hi}"
        );
    }

    #[test]
    fn free_or_lone_trials_give_none() {
        let lone = TaskSamples {
            skill: vec![2.0],
            baseline: vec![1.0],
        };
        for tasks in [vec![], vec![task(1.0, 0.0)], vec![task(1.0, 2.0), lone]] {
            assert_eq!(typical_ratio(&tasks, 0.95), None);
        }
    }
}
