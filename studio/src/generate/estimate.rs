//! What a generation may cost. The sizes are assumed: no real model's have been measured.

use skilltrial_domain::Tokens;
use skilltrial_report::GenerationPlan;

use super::calibrate::{MOST_HARDENINGS, MOST_TRIALS};
use crate::workshop::Hand;

/// The requests of a session, and the tokens of each: read from the cache, written to it, and output.
const WRITING: (u32, [u64; 3]) = (50, [40_000, 1500, 800]);
const READING_OR_SOLVING: (u32, [u64; 3]) = (15, [25_000, 2000, 500]);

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
    let (prices, model) = (&generator.cast.prices, generator.cast.agent.model.as_deref());
    // An alias, such as `sonnet`, is priced as a recent model of its family.
    let price = model.and_then(|it| prices.get(it).or(prices.get(&format!("claude-{it}-5-5"))));
    let cost = |counts: [u32; 2]| {
        let kinds = counts.into_iter().zip([WRITING, READING_OR_SOLVING]);
        let costs = kinds.map(|(count, (requests, [cache_read, cache_write, output]))| {
            let request =
                price?.cost(&Tokens { cache_read, cache_write, output, ..Tokens::default() });
            Some(f64::from(count * requests) * request.dollars())
        });
        costs.sum::<Option<f64>>().map(|dollars| (dollars * 100.0).round() / 100.0)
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
