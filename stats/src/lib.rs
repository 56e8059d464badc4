//! The statistics behind every number skilltrial prints; `docs/concepts/statistics.md` is the manual.
//!
//! Rates, differences, margins and levels are fractions: five points is `0.05`.
//!
//! Invariant: every function is deterministic and does no I/O. Input that supports no answer
//! (empty, impossible or not finite) gives `None`, never NaN or a panic.

mod allocation;
mod association;
mod boundary;
mod decision;
mod delta;
mod drift;
mod growth;
mod interval;
mod level;
mod like_these;
mod mean;
mod pass_k;
mod planning;
mod ratio;
mod ratio_spread;
mod root;
mod stopping;
mod tally;
mod typical_ratio;
mod verdict;

pub use allocation::{EVEN_ROUNDS, worth_of_block};
pub use association::{Association, Stratum, association, threshold_of_findings};
pub use boundary::{Boundary, Shape};
pub use decision::{CostVerdict, Decision, bill_verdict, cost_verdict, decision, halved_risk};
pub use delta::{Delta, delta};
pub use drift::{cost_has_drifted, drift_checks, has_drifted};
pub use growth::grown_level;
pub use interval::Interval;
pub use level::corrected_level;
pub use like_these::{delta_like_these, tasks_disagree};
pub use mean::mean_interval;
pub use pass_k::{pass_at_k, pass_hat_k};
pub use planning::{more_rounds_to_decide, rounds_to_detect, smallest_gain};
pub use ratio::{Ratio, TaskSamples, ratio};
pub use stopping::{Stop, StoppingRule};
pub use tally::{Tally, TaskPair, wilson};
pub use typical_ratio::typical_ratio;
pub use verdict::{MAX_FAULT_SHARE, Verdict, rests_on_one_task, verdict};
