//! The cap on a paid run whose user has set none.

use skilltrial_domain::{Price, Provider, RunSpec, Tokens, UNPRICED_TOKEN, Usd, unpriced_cost};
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

/// The judge's part of a long trial: three votes on each of several questions about a large change.
const LONG_JUDGING: Tokens = Tokens {
    input: 200_000,
    output: 5000,
    cache_read: 0,
    cache_write: 0,
    cache_write_hour: 0,
};

/// Twice what the run would cost if every trial were a long one.
pub(crate) fn of(spec: &RunSpec) -> Usd {
    let mut block = Usd(0);
    for arm in &spec.arms {
        if matches!(spec.provider_of(arm), Provider::Named(_)) && !spec.is_regrade() {
            let long_trial = cost_on(spec, spec.agent_of(arm).model.as_deref(), &LONG_TRIAL);
            block += spec.limits.budget.unwrap_or(long_trial);
        }
        for other in spec.other_models() {
            block += cost_on(spec, Some(&other.model), &LONG_JUDGING);
        }
    }
    let trial = block.0.div_ceil(spec.arms.len().max(1) as u64);
    let cap = Usd(trial.saturating_mul(spec.trial_count()).saturating_mul(2));
    Usd::from_dollars(cap.dollars().ceil()).max(LEAST)
}

fn cost_on(spec: &RunSpec, model: Option<&str>, tokens: &Tokens) -> Usd {
    let model = model.filter(|model| !is_alias(model));
    match spec.prices.get(model.unwrap_or(&default_models().large)) {
        // A tier for long prompts goes by one request's size, and these are many requests' tokens.
        Some(price) => Price {
            long_prompt: None,
            ..price.clone()
        }
        .cost(tokens),
        None => unpriced_cost(tokens.total()),
    }
}

/// Tells the user of the cap, and how to change it.
pub(crate) fn notice(cap: Usd) -> String {
    format!(
        "the run stops at {cap}, or at {} million tokens of a model with no price; \
         --max-run-usd DOLLARS changes that cap, and --max-run-usd none lifts it",
        cap.0 / UNPRICED_TOKEN.0 / 1_000_000
    )
}
