//! The default models and the list prices, which are in `models.toml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use skilltrial_domain::{GOVERNMENT, LongPrompt, Price, PriceTable, REGIONAL};

static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| toml::from_str(include_str!("models.toml")).expect("a test reads it"));

const REGIONS: [&str; 2] = ["us", "eu"];

/// What Bedrock and Vertex charge for each of Anthropic's models away from their global endpoints.
const CLOUD_SURCHARGES: [(&str, f64); 2] = [(REGIONAL, 1.1), (GOVERNMENT, 1.2)];

#[derive(Deserialize)]
struct Catalog {
    defaults: DefaultModels,
    models: BTreeMap<String, Listing>,
}

/// The models for the roles that a user leaves open.
#[derive(Deserialize)]
pub struct DefaultModels {
    /// Of the built-in agent and OpenCode.
    pub agent: String,
    /// Writes tasks and plays customers.
    pub generator: String,
    /// Anthropic's judge.
    pub judge: String,
    /// Of Gemini CLI.
    pub gemini_cli: String,
    /// OpenAI's judge.
    pub small_openai: String,
    /// Google's judge.
    pub small_gemini: String,
    /// What an estimate assumes of an agent that picks its own model.
    pub large: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    rates: [f64; 4],
    hour: Option<f64>,
    long: Option<(u64, f64, f64)>,
    #[serde(default)]
    options: BTreeMap<String, f64>,
}

impl Listing {
    fn price(&self) -> Price {
        let [input, output, read, write] = self.rates;
        let price = Price {
            input,
            output,
            cache_read: Some(read),
            cache_write: Some(write),
            cache_write_hour: self.hour,
            long_prompt: None,
        };
        let tier = self.long.map(|(above, of_input, of_output)| {
            let price = Price {
                output: output * of_output,
                ..price.times(of_input)
            };
            Box::new(LongPrompt { above, price })
        });
        Price {
            long_prompt: tier,
            ..price
        }
    }
}

/// The default models of this release.
pub fn default_models() -> &'static DefaultModels {
    &CATALOG.defaults
}

/// Whether this release has a list price for exactly this name.
pub fn is_listed(model: &str) -> bool {
    CATALOG.models.contains_key(model)
}

/// The list prices that ship with this release.
pub fn list_prices() -> PriceTable {
    let mut prices = BTreeMap::new();
    for (model, listing) in &CATALOG.models {
        let price = listing.price();
        for (option, factor) in &listing.options {
            prices.insert(format!("{model}:{option}"), price.times(*factor));
        }
        // A region goes together with any speed or tier.
        let (regions, tiers): (Vec<_>, Vec<_>) = listing
            .options
            .iter()
            .partition(|(option, _)| REGIONS.contains(&option.as_str()));
        for (region, surcharge) in &regions {
            for (tier, factor) in &tiers {
                let price = price.times(*factor * *surcharge);
                prices.insert(format!("{model}:{tier}:{region}"), price);
            }
        }
        if model.starts_with("claude-") {
            for (option, factor) in CLOUD_SURCHARGES {
                prices.insert(format!("{model}{option}"), price.times(factor));
            }
        }
        prices.insert(model.clone(), price);
    }
    PriceTable(prices)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_model_has_a_price() {
        let DefaultModels {
            agent,
            generator,
            judge,
            gemini_cli,
            small_openai,
            small_gemini,
            large,
        } = default_models();
        for model in [
            agent,
            generator,
            judge,
            gemini_cli,
            small_openai,
            small_gemini,
            large,
        ] {
            assert!(
                list_prices().get(model).is_some_and(Price::is_valid),
                "{model}"
            );
        }
    }
}
