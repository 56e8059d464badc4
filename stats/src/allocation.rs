//! Which task gets the next block of a sequential run.
//!
//! Δ weighs every task the same, so its variance is least when each task's trials go with the
//! spread of its results. Only the passes of both arms together are used, so no choice can favour one.

use crate::Tally;

/// Every task has a block in each of the first rounds, before any is preferred.
pub const EVEN_ROUNDS: u32 = 2;

/// The passes, and the failures, that each task is credited with. With fewer, a task that begins
/// with a streak is left too soon.
const PRIOR: f64 = 1.0;

/// How much one more block would narrow Δ's interval, for a task that has been given `blocks`.
///
/// `pooled` has both arms' results in those blocks that are finished.
pub fn worth_of_block(pooled: Tally, blocks: u32) -> f64 {
    let rate = (pooled.passes + PRIOR) / (f64::from(pooled.trials) + 2.0 * PRIOR);
    let blocks = f64::from(blocks);
    rate * (1.0 - rate) / (blocks * (blocks + 1.0))
}
