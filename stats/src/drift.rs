//! Whether a baseline that was measured earlier still holds.

use crate::delta::ScoreTest;
use crate::level::{normal_critical, student_critical};
use crate::{Tally, TaskPair, TaskSamples};

/// One fresh trial is run for each this many stored ones.
const STORED_PER_CHECK: u32 = 5;

/// A false alarm only costs a new baseline, and a miss can give a false verdict. At 95%, the four
/// checks of a default run would often miss a model that has come to pass everything.
const LEVEL: f64 = 0.8;

/// Costs show a change in fewer trials than passes do, so they need fewer false alarms.
const COST_LEVEL: f64 = 0.95;

/// A smaller change in cost is no reason to pay for a new baseline, however sure it is.
const LEAST_COST_CHANGE: f64 = 0.03;

/// How many fresh trials each task gets, given its stored ones. They are a fifth of those at most.
///
/// A better model shows on the tasks that mostly failed, and a worse one on those that mostly
/// passed. So the checks go to both kinds in turn, the clearest cases first.
pub fn drift_checks(stored: &[Tally]) -> Vec<u32> {
    let mut by_rate: Vec<_> = (0..stored.len())
        .filter_map(|task| Some((task, stored[task].rate()?)))
        .collect();
    by_rate.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let failing = by_rate.iter().filter(|(_, rate)| *rate < 0.5);
    let passing = by_rate.iter().rev().filter(|(_, rate)| *rate >= 0.5);
    let mut kinds =
        [Vec::from_iter(failing), Vec::from_iter(passing)].map(|tasks| tasks.into_iter().cycle());

    let wanted = stored.iter().map(|tally| tally.trials).sum::<u32>() / STORED_PER_CHECK;
    let mut checks = vec![0; stored.len()];
    let mut given = 0;
    while given < wanted {
        for &(task, _) in kinds.iter_mut().filter_map(Iterator::next) {
            if given < wanted && checks[task] < stored[task].trials {
                checks[task] += 1;
                given += 1;
            }
        }
    }
    checks
}

/// Whether the fresh trials pass more often than the stored ones, or less often, beyond chance.
/// Both have a tally for each task.
pub fn has_drifted(fresh: &[Tally], stored: &[Tally]) -> bool {
    let pairs: Vec<_> = fresh
        .iter()
        .zip(stored)
        .map(|(&skill, &baseline)| TaskPair { skill, baseline })
        .collect();
    ScoreTest::new(&pairs, LEVEL).is_some_and(|test| Some(test.z().abs()) > normal_critical(LEVEL))
}

/// Whether the fresh trials cost more than the stored ones, or less, beyond chance. Each task has
/// its fresh costs as `skill`. This is a t-test on the logarithms, with each task as a stratum.
pub fn cost_has_drifted(tasks: &[TaskSamples]) -> bool {
    let mut weight = 0.0;
    let mut weighted_change = 0.0;
    let mut squares = 0.0;
    let mut freedom = 0.0;
    for task in tasks {
        let fresh = LogCosts::of(&task.skill);
        let stored = LogCosts::of(&task.baseline);
        for costs in fresh.iter().chain(&stored) {
            squares += costs.squares;
            freedom += costs.count - 1.0;
        }
        if let (Some(fresh), Some(stored)) = (fresh, stored) {
            let share = fresh.count * stored.count / (fresh.count + stored.count);
            weight += share;
            weighted_change += share * (fresh.mean - stored.mean);
        }
    }
    if weight == 0.0 || freedom == 0.0 {
        return false;
    }
    let change = (weighted_change / weight).abs();
    let error = (squares / freedom / weight).sqrt();
    change > LEAST_COST_CHANGE
        && student_critical(COST_LEVEL, freedom).is_some_and(|critical| change > critical * error)
}

/// The logarithms of some trials' costs.
struct LogCosts {
    count: f64,
    mean: f64,
    /// About the mean.
    squares: f64,
}

impl LogCosts {
    /// `None` if no trial cost anything.
    fn of(costs: &[f64]) -> Option<Self> {
        let paid = costs.iter().filter(|cost| **cost > 0.0);
        let logs: Vec<_> = paid.map(|cost| cost.ln()).collect();
        if logs.is_empty() {
            return None;
        }
        let count = logs.len() as f64;
        let mean = logs.iter().sum::<f64>() / count;
        Some(Self {
            count,
            mean,
            squares: logs.iter().map(|log| (log - mean).powi(2)).sum(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(fresh: f64, stored: [f64; 3], expected: bool) {
        let tasks = [1.0, 10.0, 100.0, 1000.0].map(|size| TaskSamples {
            skill: vec![size * fresh],
            baseline: stored.iter().map(|cost| size * cost).collect(),
        });
        assert_eq!(cost_has_drifted(&tasks), expected, "{fresh} {stored:?}");
    }

    #[test]
    fn a_cost_has_drifted_if_it_is_beyond_its_own_tasks_spread() {
        check(0.33, [1.0; 3], true);
        check(1.01, [1.0; 3], false);
        check(1.2, [0.8, 1.0, 1.25], false);
        check(1.5, [0.8, 1.0, 1.25], true);
        check(0.0, [0.0; 3], false);
    }
}
