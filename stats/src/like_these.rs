//! Δ "on tasks like these": the tasks are themselves a sample, so their disagreement counts too.

use crate::delta::ScoreTest;
use crate::level::student_critical;
use crate::{Interval, TaskPair, delta};

/// The hull of [`delta`]'s interval and a t interval across clusters, cut to [−1, 1].
///
/// A cluster is a group of tasks that are not independent draws, such as variants of one task.
/// With one task in each, the t interval is the paired t over the per-task differences. Otherwise
/// it is cluster-robust around the same Δ, with clusters − 1 degrees of freedom.
///
/// `None` unless two clusters hold a task with trials in both arms.
pub fn delta_like_these(clusters: &[Vec<TaskPair>], level: f64) -> Option<Interval> {
    let paired: Vec<TaskPair> = clusters
        .iter()
        .flatten()
        .copied()
        .filter(TaskPair::is_paired)
        .collect();
    let on_these = delta(&paired, level)?;
    let tasks = paired.len() as f64;

    let residuals: Vec<Residual> = clusters
        .iter()
        .map(|cluster| Residual::of(cluster, on_these.delta))
        .filter(|residual| residual.tasks > 0.0)
        .collect();
    if residuals.len() < 2 {
        return None;
    }
    // A large cluster pulls Δ towards itself and so hides its own residual. Dividing by the share
    // of the other tasks undoes that (CR2), and is Bessel's correction when sizes are equal.
    let squares: f64 = residuals
        .iter()
        .map(|residual| residual.total.powi(2) / (1.0 - residual.tasks / tasks))
        .sum();
    let reach = student_critical(level, (residuals.len() - 1) as f64)? * squares.sqrt() / tasks;

    Some(Interval {
        lo: (on_these.delta - reach).min(on_these.interval.lo).max(-1.0),
        hi: (on_these.delta + reach).max(on_these.interval.hi).min(1.0),
    })
}

/// Whether the tasks differ so much in their own Δ that, even with endless trials, the interval
/// for tasks like these would give no verdict.
pub fn tasks_disagree(tasks: &[TaskPair], level: f64, margin: f64) -> bool {
    let differences: Vec<f64> = tasks.iter().filter_map(TaskPair::difference).collect();
    let count = differences.len() as f64;
    let test = ScoreTest::new(tasks, level);
    let (Some(test), Some(critical)) = (test, student_critical(level, count - 1.0)) else {
        return false;
    };
    let mean = differences.iter().sum::<f64>() / count;
    let squares: f64 = differences.iter().map(|one| (one - mean).powi(2)).sum();
    // What is left of Δ's variance across tasks, once the chance of the trials is taken out.
    let lasting = squares / (count * (count - 1.0).max(1.0)) - test.standard_error().powi(2);
    critical * lasting.max(0.0).sqrt() > mean.abs().max(margin)
}

/// How far one cluster's differences lie from Δ, summed.
struct Residual {
    total: f64,
    tasks: f64,
}

impl Residual {
    fn of(cluster: &[TaskPair], delta: f64) -> Self {
        let differences = cluster.iter().filter_map(TaskPair::difference);
        Self {
            total: differences
                .clone()
                .map(|difference| difference - delta)
                .sum(),
            tasks: differences.count() as f64,
        }
    }
}
