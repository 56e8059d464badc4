//! What a generation may cost.

use skilltrial_report::GenerationPlan;

use super::calibrate::{MOST_HARDENINGS, MOST_TRIALS};
use crate::{
    sessions::{READING_OR_SOLVING, WRITING, cents},
    workshop::Hand,
};

pub(super) fn plan(source: &str, generator: &Hand, tasks: u32, calibrates: bool) -> GenerationPlan {
    // Sessions of one task that write, and that don't. At worst it is repaired, hardened each time,
    // never solved, and repaired again, with a review after each and trials of every version.
    let [least, most] = match calibrates {
        false => [[1, 1], [2, 2]],
        true => {
            let (writes, versions) = (3 + MOST_HARDENINGS, 2 + MOST_HARDENINGS);
            [[1, 1 + 2], [writes, writes + 2 + versions * MOST_TRIALS]]
        }
    };
    let sessions = [least, most].map(|[writes, others]| [tasks * writes, tasks * others + 1]);
    let cost = |[writes, others]: [u32; 2]| {
        let price = |size| generator.price_of(size);
        Some(cents(
            f64::from(writes) * price(WRITING)? + f64::from(others) * price(READING_OR_SOLVING)?,
        ))
    };
    let paid = !generator.is_scripted();
    GenerationPlan {
        source: source.to_owned(),
        tasks,
        generator: generator.name(),
        paid,
        sessions: sessions.map(|[writes, others]| writes + others),
        estimate_usd: cost(sessions[0]).zip(cost(sessions[1])).filter(|_| paid).map(Into::into),
    }
}
