//! The built-in price table.

use skilltrial_domain::{LongPrompt, Price, PriceTable};

/// Dollars per million input, output and cache-read tokens. `docs/models.md` has the sources.
const ANTHROPIC: &[(&str, [f64; 3])] = &[
    ("claude-fable-5-2", [8.0, 40.0, 0.2]),
    ("claude-fable-5-1", [10.0, 50.0, 0.25]),
    ("claude-fable-5", [10.0, 50.0, 1.0]),
    ("claude-opus-5-6", [4.0, 20.0, 0.2]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2]),
    ("claude-opus-5", [5.0, 25.0, 0.5]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5]),
    ("claude-opus-4-7", [5.0, 25.0, 0.5]),
    ("claude-opus-4-6", [5.0, 25.0, 0.5]),
    ("claude-opus-4-5", [5.0, 25.0, 0.5]),
    ("claude-sonnet-5-6", [2.0, 10.0, 0.1]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3]),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01]),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1]),
];

/// Models that charge more for a long prompt: above how many tokens, and the rates then.
const LONG_PROMPTS: &[(&str, u64, [f64; 3])] = &[("claude-haiku-5-5", 100_000, [0.5, 2.5, 0.05])];

/// The list prices that ship with this release.
pub fn list_prices() -> PriceTable {
    let entry = |(model, rates): &(&str, [f64; 3])| {
        let tier = LONG_PROMPTS.iter().find(|(tiered, ..)| tiered == model);
        let long_prompt =
            tier.map(|(_, above, rates)| LongPrompt { above: *above, price: price(*rates) });
        (model.to_string(), Price { long_prompt: long_prompt.map(Box::new), ..price(*rates) })
    };
    PriceTable(ANTHROPIC.iter().map(entry).collect())
}

fn price([input, output, cache_read]: [f64; 3]) -> Price {
    Price {
        input,
        output,
        cache_read: Some(cache_read),
        cache_write: Some(input * 1.25),
        cache_write_hour: Some(input * 2.0),
        long_prompt: None,
    }
}
