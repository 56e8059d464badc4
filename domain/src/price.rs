//! What models charge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Problem, Tokens, Usd, makers_id};

/// One model's prices, in dollars per million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Price {
    /// Uncached input.
    pub input: f64,
    /// Output.
    pub output: f64,
    /// Input read from the cache. Unset: as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// Input written to the cache. Unset: as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// Input written to the one-hour cache. Unset: as `cache_write`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_hour: Option<f64>,
    /// The prices of a request with a long prompt, where the model has such a tier.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_prompt: Option<Box<LongPrompt>>,
}

/// A higher tier that applies to the whole of a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LongPrompt {
    /// The most input tokens, cached ones included, that still pay the lower tier.
    pub above: u64,
    /// The prices past that.
    pub price: Price,
}

impl Price {
    /// The cost of one request.
    pub fn cost(&self, tokens: &Tokens) -> Usd {
        if let Some(tier) = &self.long_prompt
            && tokens.prompt() > tier.above
        {
            return tier.price.cost(tokens);
        }
        let write = self.cache_write.unwrap_or(self.input);
        let hourly = tokens.cache_write_hour.min(tokens.cache_write);
        let per_million = tokens.input as f64 * self.input
            + tokens.output as f64 * self.output
            + tokens.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + (tokens.cache_write - hourly) as f64 * write
            + hourly as f64 * self.cache_write_hour.unwrap_or(write);
        Usd::from_dollars(per_million / 1e6)
    }

    /// Every rate multiplied by `factor`, as for another service tier.
    #[must_use]
    pub fn times(&self, factor: f64) -> Self {
        let long_prompt = self.long_prompt.as_ref().map(|tier| {
            Box::new(LongPrompt {
                above: tier.above,
                price: tier.price.times(factor),
            })
        });
        Self {
            input: self.input * factor,
            output: self.output * factor,
            cache_read: self.cache_read.map(|rate| rate * factor),
            cache_write: self.cache_write.map(|rate| rate * factor),
            cache_write_hour: self.cache_write_hour.map(|rate| rate * factor),
            long_prompt,
        }
    }

    /// Whether every rate is a finite number, zero or above.
    pub fn is_valid(&self) -> bool {
        let cached = [self.cache_read, self.cache_write, self.cache_write_hour];
        let mut rates = [self.input, self.output]
            .into_iter()
            .chain(cached.into_iter().flatten());
        rates.all(|rate| rate.is_finite() && rate >= 0.0)
            && self
                .long_prompt
                .as_ref()
                .is_none_or(|tier| tier.price.is_valid())
    }
}

/// Prices by model id, in lower case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PriceTable(pub BTreeMap<String, Price>);

impl PriceTable {
    /// Refuses a model with no price, for a run that has a dollar cap.
    pub fn require(&self, model: &str) -> Result<&Price, Problem> {
        let remedy = "give its price with --prices FILE; docs/reference/models.md shows how";
        self.get(model).ok_or_else(|| {
            Problem::new(
                format!("`{model}` has no price, so a dollar cap cannot hold"),
                remedy,
            )
        })
    }

    /// The price of `model`, or of the model that it is a dated snapshot or a cloud's name of.
    ///
    /// Nothing looser matches, since the next version of a model may cost something else.
    pub fn get(&self, model: &str) -> Option<&Price> {
        let model = model.to_lowercase();
        self.0
            .get(&model)
            .or_else(|| self.0.get(&makers_id(&model)))
            .or_else(|| self.0.get(&without_date(&makers_id(&model))))
    }
}

/// `model` without its snapshot's date, which is written as `-20260101` or `-2026-01-01`.
pub fn without_date(model: &str) -> String {
    // Options such as `:priority` follow the date.
    let (id, options) = model.split_at(model.find(':').unwrap_or(model.len()));
    match id
        .match_indices('-')
        .find(|(dash, _)| is_date(&id[*dash..]))
    {
        Some((dash, _)) => format!("{}{options}", &id[..dash]),
        None => model.to_owned(),
    }
}

fn is_date(text: &str) -> bool {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "9");
    shape == "-99999999" || shape == "-9999-99-99"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn price() -> Price {
        Price {
            input: 3.0,
            output: 15.0,
            cache_read: Some(0.3),
            cache_write: Some(3.75),
            cache_write_hour: Some(6.0),
            long_prompt: None,
        }
    }

    #[test]
    fn each_kind_of_token_has_its_rate() {
        let mut tokens = Tokens {
            input: 1050,
            output: 100,
            cache_read: 4100,
            cache_write: 2160,
            cache_write_hour: 0,
        };
        assert_eq!(price().cost(&tokens).dollars(), 0.01398);
        tokens.cache_write_hour = 1000;
        assert_eq!(price().cost(&tokens).dollars(), 0.01623);
    }

    #[test]
    fn a_long_prompt_reprices_the_whole_request() {
        let higher = Price {
            input: 6.0,
            ..Price::default()
        };
        let tier = LongPrompt {
            above: 1000,
            price: higher,
        };
        let price = Price {
            long_prompt: Some(Box::new(tier)),
            ..price()
        };
        for (input, dollars) in [(1000, 0.003), (1001, 0.006006)] {
            let tokens = Tokens {
                input,
                ..Tokens::default()
            };
            assert_eq!(price.cost(&tokens).dollars(), dollars);
        }
    }

    #[test]
    fn only_a_date_may_follow_a_known_id() {
        let table = PriceTable([("model-4".to_owned(), price())].into());
        assert!(table.get("Model-4-20260101").is_some());
        assert!(table.get("model-4-2026-01-01").is_some());
        assert_eq!(without_date("model-4-20260101:us"), "model-4:us");
        assert!(table.get("model-4-5").is_none());
    }
}
