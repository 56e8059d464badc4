//! Turns results into what people and scripts read.
//!
//! Invariant: every figure is a pure function of the rows of `results.jsonl`.

mod comparison;
mod figures;
mod markdown;
mod rehearsal;
mod row;
mod sentence;
mod summary;
mod table;
mod terminal;
#[cfg(test)]
mod tests;

pub use comparison::{Comparison, Estimate, Range, Ratio, Verdict};
pub use markdown::markdown;
pub use rehearsal::{Rehearsal, RehearsedSkill};
pub use row::{Row, Status, Stopping};
pub use summary::{ArmSummary, Summary, TaskFlag, TaskSummary, summarize};
pub use terminal::{draw, terminal};

/// Said wherever a figure from the scripted model is shown.
pub const SCRIPTED_NOTICE: &str = "SCRIPTED MODEL: no real model ran. These figures follow from a \
    script, and say nothing of how a real model does.";
