//! Whether a baseline that was measured earlier still holds.

use crate::delta::ScoreTest;
use crate::level::normal_critical;
use crate::{Tally, TaskPair};

/// One fresh trial is run for each this many stored ones.
const STORED_PER_CHECK: u32 = 5;

/// A false alarm only costs a new baseline, and a miss can give a false verdict. At 95%, the four
/// checks of a default run would often miss a model that has come to pass everything.
const LEVEL: f64 = 0.8;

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
