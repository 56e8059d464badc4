//! What a generation may cost.

use skilltrial_report::GenerationPlan;

use super::calibrate::{MOST_HARDENINGS, MOST_TRIALS};
use crate::{
    hand::ConfiguredAgent,
    sessions::{READING_OR_SOLVING, WRITING, cents},
};

/// With `is_written`, another suite has paid for all but the calibration.
pub(super) fn plan(
    source: &str,
    (generator, calibrator): (&ConfiguredAgent, Option<&ConfiguredAgent>),
    tasks: u32,
    is_written: bool,
) -> GenerationPlan {
    // The fewest and most sessions of one task that write, review and solve. At worst it is repaired,
    // hardened each time, never solved, and repaired again, with trials of every version.
    let writing = [[1, 1, 0], [2, 2, 0]];
    let calibrating = [
        [0, 0, 2],
        [
            1 + MOST_HARDENINGS,
            3 + MOST_HARDENINGS,
            (2 + MOST_HARDENINGS) * MOST_TRIALS,
        ],
    ];
    let writes = u32::from(!is_written);
    let calibrates = u32::from(calibrator.is_some());
    let sessions = [0, 1].map(|end| {
        let [authors, reviewers, solvers] = [0, 1, 2].map(|role| {
            tasks * (writes * writing[end][role] + calibrates * calibrating[end][role])
        });
        [authors, reviewers + writes, solvers]
    });
    let solving = calibrator.map_or(Some(0.0), |hand| hand.price_of(READING_OR_SOLVING));
    let prices = [
        generator.price_of(WRITING),
        generator.price_of(READING_OR_SOLVING),
        solving,
    ];
    let cost = |counts: [u32; 3]| {
        let costs = counts
            .into_iter()
            .zip(prices)
            .map(|(count, price)| Some(f64::from(count) * price?));
        costs.sum::<Option<f64>>().map(cents)
    };
    let paid = prices != [Some(0.0); 3];
    GenerationPlan {
        source: source.to_owned(),
        tasks,
        generator: generator.name(),
        paid,
        sessions: sessions.map(|counts| counts.iter().sum()),
        estimate_usd: cost(sessions[0])
            .zip(cost(sessions[1]))
            .filter(|_| paid)
            .map(Into::into),
    }
}
