//! What one session of an agent costs. The sizes are assumed: no real model's have been measured.

use skilltrial_client::RunOptions;
use skilltrial_domain::{Provider, Tokens};

use crate::hand::ConfiguredAgent;

/// The requests of a session, and the tokens of each: read from the cache, written to it, and output.
pub(crate) type Size = (u32, [u64; 3]);

pub(crate) const WRITING: Size = (50, [40_000, 1500, 800]);
pub(crate) const READING_OR_SOLVING: Size = (15, [25_000, 2000, 500]);

pub(crate) const RATING: Size = (2, [6000, 6000, 600]);

pub(crate) const ASSUMED: &str = "assumed session sizes";

/// Three votes on each of three questions.
const JUDGING: Size = (9, [0, 5000, 150]);

impl ConfiguredAgent {
    /// Itself with a model to price, which is the usual generator's if it names none, and what a price then goes by.
    pub fn priced(&self, options: &RunOptions) -> (Self, String) {
        let mut hand = self.clone();
        if hand.cast.agent.model.is_some() || hand.is_scripted() {
            return (hand, ASSUMED.to_owned());
        }
        hand.cast.agent.model = {
            let mut options = options.clone();
            options.generator_model = None;
            options
                .of_generator(None)
                .ok()
                .and_then(|it| it.agent.model)
        };
        let basis = format!(
            "{ASSUMED} on {}",
            hand.cast.agent.model.as_deref().unwrap_or_default()
        );
        (hand, basis)
    }

    /// `None` if its model, or that model's price, is not known.
    pub fn price_of(&self, size: Size) -> Option<f64> {
        if self.is_scripted() {
            Some(0.0)
        } else {
            self.price_on(self.cast.agent.model.as_deref()?, size)
        }
    }

    /// For one trial.
    pub fn price_of_judging(&self) -> Option<f64> {
        let paid = self
            .cast
            .judge
            .as_ref()
            .filter(|it| !matches!(it.provider, Provider::Scripted(_)));
        paid.map_or(Some(0.0), |judge| self.price_on(&judge.model, JUDGING))
    }

    fn price_on(&self, model: &str, (requests, tokens): Size) -> Option<f64> {
        let (prices, [cache_read, cache_write, output]) = (&self.cast.prices, tokens);
        // An alias, such as `sonnet`, is priced as a recent model of its family.
        let price = prices
            .get(model)
            .or(prices.get(&format!("claude-{model}-5-5")))?;
        let request = price.cost(&Tokens {
            cache_read,
            cache_write,
            output,
            ..Tokens::default()
        });
        Some(f64::from(requests) * request.dollars())
    }
}

pub(crate) fn cents(dollars: f64) -> f64 {
    (dollars * 100.0).round() / 100.0
}
