//! A verdict on cost, and what follows from it together with Δ.

use statrs::function::factorial::ln_binomial;

use crate::{Interval, TaskSamples, ratio, typical_ratio};

/// Costs that are closer than this share of their size differ only by rounding.
const LEAST_GAP: f64 = 1e-9;

/// How an arm's cost compares with the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CostVerdict {
    /// It is lower.
    Cheaper,
    /// It is higher.
    Dearer,
    /// Neither is shown.
    Inconclusive,
}

/// What to do with an arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Use it in place of the baseline.
    Adopt,
    /// Keep the baseline.
    Drop,
    /// The trials support neither.
    Undecided,
}

/// The level with half the chance of a fluke, for a test that is a second way to the same finding.
pub fn halved_risk(level: f64) -> f64 {
    1.0 - (1.0 - level) / 2.0
}

/// The verdict on the bill, or else on a typical task, if the bill leans the same way.
pub fn cost_verdict(tasks: &[TaskSamples], level: f64) -> CostVerdict {
    let on_bill = bill_verdict(tasks, level);
    if on_bill != CostVerdict::Inconclusive {
        return on_bill;
    }
    let typical = typical_ratio(tasks, halved_risk(level)).and_then(|ratio| ratio.interval);
    match typical.map(read_off).zip(ratio(tasks, level)) {
        Some((CostVerdict::Dearer, bill)) if bill.ratio > 1.0 => CostVerdict::Dearer,
        Some((CostVerdict::Cheaper, bill)) if bill.ratio < 1.0 => CostVerdict::Cheaper,
        _ => CostVerdict::Inconclusive,
    }
}

/// Reads a verdict off the interval of the ratio of all spend. Costs that never vary, such as a
/// free model's, have no interval, and are judged by their order instead.
pub fn bill_verdict(tasks: &[TaskSamples], level: f64) -> CostVerdict {
    match ratio(tasks, level).and_then(|ratio| ratio.interval) {
        Some(interval) => read_off(interval),
        None => verdict_by_order(tasks, level),
    }
}

fn read_off(interval: Interval) -> CostVerdict {
    if interval.lo > 1.0 {
        CostVerdict::Dearer
    } else if interval.hi < 1.0 {
        CostVerdict::Cheaper
    } else {
        CostVerdict::Inconclusive
    }
}

/// An exact permutation test, for the case that one arm's trials are the dearer ones on every task.
fn verdict_by_order(tasks: &[TaskSamples], level: f64) -> CostVerdict {
    let mut log_orders = 0.0;
    for task in tasks {
        let trials = task.skill.len() + task.baseline.len();
        log_orders += ln_binomial(trials as u64, task.skill.len() as u64);
    }
    let chance_of_either_extreme = 2.0 * (-log_orders).exp();
    if chance_of_either_extreme > 1.0 - level {
        CostVerdict::Inconclusive
    } else if tasks.iter().all(|task| exceed(&task.skill, &task.baseline)) {
        CostVerdict::Dearer
    } else if tasks.iter().all(|task| exceed(&task.baseline, &task.skill)) {
        CostVerdict::Cheaper
    } else {
        CostVerdict::Inconclusive
    }
}

/// Whether each of `costs` is above each of `others`.
fn exceed(costs: &[f64], others: &[f64]) -> bool {
    let highest_other = others.iter().copied().fold(0.0, f64::max);
    costs
        .iter()
        .all(|cost| *cost > highest_other * (1.0 + LEAST_GAP))
}

/// `delta` is the interval on these tasks. A change in pass rate that is shown outweighs any cost.
///
/// Cost is a second way to a decision, so `cost` is the [`bill_verdict`] at the [`halved_risk`].
pub fn decision(delta: Interval, cost: CostVerdict, margin: f64) -> Decision {
    if delta.lo > 0.0 {
        Decision::Adopt
    } else if delta.hi < 0.0 {
        Decision::Drop
    } else if cost == CostVerdict::Cheaper && delta.lo > -margin {
        Decision::Adopt
    } else if cost == CostVerdict::Dearer && delta.hi < margin {
        Decision::Drop
    } else {
        Decision::Undecided
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn constant(tasks: usize, skill: f64, baseline: f64) -> CostVerdict {
        let task = TaskSamples {
            skill: vec![skill; 3],
            baseline: vec![baseline; 3],
        };
        cost_verdict(&vec![task; tasks], 0.95)
    }

    #[test]
    fn costs_that_never_vary_need_enough_trials_for_their_order_to_tell() {
        // Three of six trials fall into one arm in 20 ways, and so are an extreme in a tenth of them.
        assert_eq!(constant(1, 0.4, 0.3), CostVerdict::Inconclusive);
        assert_eq!(constant(2, 0.4, 0.3), CostVerdict::Dearer);
        assert_eq!(constant(2, 0.0, 0.3), CostVerdict::Cheaper);
        assert_eq!(constant(2, 0.3, 0.0), CostVerdict::Dearer);
        assert_eq!(constant(9, 0.1 + 0.2, 0.3), CostVerdict::Inconclusive);
        assert_eq!(constant(9, 0.0, 0.0), CostVerdict::Inconclusive);
        assert_eq!(constant(0, 0.4, 0.3), CostVerdict::Inconclusive);
    }

    #[test]
    fn cost_decides_only_where_the_pass_rate_is_known_well_enough() {
        use CostVerdict::*;
        for (lo, hi, cost, expected) in [
            (0.01, 0.04, Dearer, Decision::Adopt),
            (-0.04, -0.01, Cheaper, Decision::Drop),
            (-0.04, 0.3, Cheaper, Decision::Adopt),
            (-0.06, 0.3, Cheaper, Decision::Undecided),
            (-0.3, 0.04, Dearer, Decision::Drop),
            (-0.3, 0.14, Dearer, Decision::Undecided),
            (-0.01, 0.01, Inconclusive, Decision::Undecided),
        ] {
            assert_eq!(
                decision(Interval { lo, hi }, cost, 0.05),
                expected,
                "{lo} {hi}"
            );
        }
    }
}
