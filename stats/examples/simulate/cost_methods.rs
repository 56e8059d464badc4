//! The interval for a ratio that the crate uses, and the textbook ones it was chosen over.

use rand::RngExt;
use skilltrial_stats::{Interval, TaskSamples, ratio};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::trials::{LEVEL, Random};

/// `None` where the method does not apply to the data.
pub type Method = fn(&[TaskSamples], &mut Random) -> Option<Interval>;

pub const CHOSEN: Method = |tasks, _| ratio(tasks, LEVEL)?.interval;
pub const ALTERNATIVES: [Method; 3] = [paired_t, welch_t, two_level_bootstrap];

/// The delta method on the log ratio, with tasks as the units.
fn paired_t(tasks: &[TaskSamples], _: &mut Random) -> Option<Interval> {
    let (skill, baseline) = totals(tasks);
    let count = tasks.len() as f64;
    let residuals = tasks
        .iter()
        .map(|task| mean(&task.skill) / skill - mean(&task.baseline) / baseline);
    t_interval(skill / baseline, count * residuals.variance(), count - 1.0)
}

/// The delta method on the log ratio, with each task's trials as the units.
fn welch_t(tasks: &[TaskSamples], _: &mut Random) -> Option<Interval> {
    let (skill, baseline) = totals(tasks);
    let mut variance = 0.0;
    let mut squares = 0.0;
    for task in tasks {
        for (values, total) in [(&task.skill, skill), (&task.baseline, baseline)] {
            let trials = values.len() as f64;
            let part = values.variance() / trials / (total * total);
            variance += part;
            squares += part * part / (trials - 1.0);
        }
    }
    t_interval(skill / baseline, variance, variance * variance / squares)
}

/// Percentiles over resampled tasks, and resampled trials within each.
fn two_level_bootstrap(tasks: &[TaskSamples], random: &mut Random) -> Option<Interval> {
    let mut ratios = [0.0; 199].map(|_| {
        let mut skill = 0.0;
        let mut baseline = 0.0;
        for _ in tasks {
            let task = &tasks[random.random_range(0..tasks.len())];
            skill += resampled_mean(&task.skill, random);
            baseline += resampled_mean(&task.baseline, random);
        }
        skill / baseline
    });
    ratios.sort_by(f64::total_cmp);
    Some(Interval {
        lo: ratios[4],
        hi: ratios[194],
    })
}

fn resampled_mean(values: &[f64], random: &mut Random) -> f64 {
    let draws = values
        .iter()
        .map(|_| values[random.random_range(0..values.len())]);
    draws.sum::<f64>() / values.len() as f64
}

fn t_interval(ratio: f64, log_variance: f64, freedom: f64) -> Option<Interval> {
    let critical = StudentsT::new(0.0, 1.0, freedom)
        .ok()?
        .inverse_cdf(0.5 + LEVEL / 2.0);
    let factor = (critical * log_variance.sqrt()).exp();
    Some(Interval {
        lo: ratio / factor,
        hi: ratio * factor,
    })
}

fn totals(tasks: &[TaskSamples]) -> (f64, f64) {
    let skill = tasks.iter().map(|task| mean(&task.skill)).sum();
    let baseline = tasks.iter().map(|task| mean(&task.baseline)).sum();
    (skill, baseline)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
