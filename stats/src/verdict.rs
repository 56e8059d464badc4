//! Reading a verdict off the printed interval, so that the two can never disagree.

use crate::delta::ROUNDING_NOISE;
use crate::{Interval, TaskPair};

/// The largest share of an arm's trials that may end in an infrastructure fault.
pub const MAX_FAULT_SHARE: f64 = 0.2;

/// What a comparison shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The whole interval is above zero.
    Helps,
    /// The whole interval is below zero.
    Hurts,
    /// The interval holds zero and stays within the margin.
    Equivalent,
    /// The interval holds zero and reaches past the margin, or there is none.
    Inconclusive,
    /// Too many trials were lost to infrastructure faults to trust the rest.
    Invalid,
}

impl Verdict {
    /// Whether the comparison has an answer: helps, hurts or equivalent.
    pub fn is_decided(self) -> bool {
        matches!(self, Self::Helps | Self::Hurts | Self::Equivalent)
    }
}

/// The verdict for the interval on these tasks.
///
/// `margin` is a fraction (`0.05` for five points). `worst_fault_share` is the share of trials
/// that ended in an infrastructure fault, in whichever arm had more.
pub fn verdict(interval: Option<Interval>, margin: f64, worst_fault_share: f64) -> Verdict {
    if worst_fault_share > MAX_FAULT_SHARE {
        return Verdict::Invalid;
    }
    match interval {
        Some(Interval { lo, .. }) if lo > 0.0 => Verdict::Helps,
        Some(Interval { hi, .. }) if hi < 0.0 => Verdict::Hurts,
        Some(Interval { lo, hi }) if -margin <= lo && hi <= margin => Verdict::Equivalent,
        _ => Verdict::Inconclusive,
    }
}

/// Whether Δ owes its sign to a single task: without that one, the others show nothing, or lean
/// the other way.
pub fn rests_on_one_task(tasks: &[TaskPair]) -> bool {
    let differences: Vec<f64> = tasks.iter().filter_map(TaskPair::difference).collect();
    let total: f64 = differences.iter().sum();
    differences
        .iter()
        .any(|difference| (total - difference) * total.signum() <= ROUNDING_NOISE)
}
