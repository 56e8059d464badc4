//! The cap on a paid run whose user has set none.

use skilltrial_domain::{Price, RunSpec, Tokens, UNPRICED_TOKEN, Usd, unpriced_cost};
use skilltrial_llm::{anthropic::is_alias, default_models};

const LEAST: Usd = Usd(10_000_000_000);

/// A long trial: some 40 turns, each with 50,000 tokens of context.
const LONG_TRIAL: Tokens = Tokens {
    input: 0,
    output: 30_000,
    cache_read: 2_000_000,
    cache_write: 150_000,
    cache_write_hour: 0,
};

/// Twice what the run would cost if every trial were a long one.
pub(crate) fn of(spec: &RunSpec) -> Usd {
    let model = spec.agent.model.as_deref().filter(|model| !is_alias(model));
    let long_trial = match spec.prices.get(model.unwrap_or(&default_models().large)) {
        Some(price) => {
            // A tier for long prompts goes by one request's size, and these are many requests' tokens.
            Price { long_prompt: None, ..price.clone() }.cost(&LONG_TRIAL)
        }
        None => unpriced_cost(LONG_TRIAL.total()),
    };
    let trial = spec.limits.budget.unwrap_or(long_trial);
    let cap = Usd(trial.0.saturating_mul(spec.trial_count()).saturating_mul(2));
    Usd::from_dollars(cap.dollars().ceil()).max(LEAST)
}

/// Tells the user of the cap, and how to change it.
pub(crate) fn notice(cap: Usd) -> String {
    format!(
        "the run stops at {cap}, or at {} million tokens of a model with no price; \
         --max-run-usd DOLLARS changes that cap, and --max-run-usd none lifts it",
        cap.0 / UNPRICED_TOKEN.0 / 1_000_000
    )
}
