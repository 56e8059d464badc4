//! What one session of an agent costs. The sizes are assumed: no real model's have been measured.

use skilltrial_client::RunOptions;
use skilltrial_domain::{Provider, Tokens};

use crate::agent::ConfiguredAgent;

/// The requests of a session, and the tokens of each.
#[derive(Clone, Copy)]
pub(crate) struct SessionSize {
    requests: u32,
    cache_read: u64,
    cache_write: u64,
    output: u64,
}

pub(crate) const WRITING: SessionSize = SessionSize {
    requests: 50,
    cache_read: 40_000,
    cache_write: 1500,
    output: 800,
};

pub(crate) const READING_OR_SOLVING: SessionSize = SessionSize {
    requests: 15,
    cache_read: 25_000,
    cache_write: 2000,
    output: 500,
};

pub(crate) const RATING: SessionSize = SessionSize {
    requests: 2,
    cache_read: 6000,
    cache_write: 6000,
    output: 600,
};

/// Three votes on each of three questions.
const JUDGING: SessionSize = SessionSize {
    requests: 9,
    cache_read: 0,
    cache_write: 5000,
    output: 150,
};

pub(crate) const ASSUMED: &str = "assumed session sizes";

/// An agent with a model that can be priced.
pub(crate) struct PricedAgent {
    pub agent: ConfiguredAgent,
    /// What its prices go by.
    pub basis: String,
}

impl ConfiguredAgent {
    /// An agent that names no model is priced on the usual generator's.
    pub fn priced(&self, options: &RunOptions) -> PricedAgent {
        let mut agent = self.clone();
        if agent.spec.agent.model.is_some() || agent.is_scripted() {
            return PricedAgent {
                agent,
                basis: ASSUMED.to_owned(),
            };
        }
        let model = usual_generator_model(options);
        let basis = format!("{ASSUMED} on {}", model.as_deref().unwrap_or_default());
        agent.spec.agent.model = model;
        PricedAgent { agent, basis }
    }

    /// `None` if its model, or that model's price, is not known.
    pub fn price_of(&self, size: SessionSize) -> Option<f64> {
        if self.is_scripted() {
            Some(0.0)
        } else {
            self.price_on(self.spec.agent.model.as_deref()?, size)
        }
    }

    /// For one trial.
    pub fn price_of_judging(&self) -> Option<f64> {
        match &self.spec.judge {
            Some(judge) if !matches!(judge.provider, Provider::Scripted(_)) => {
                self.price_on(&judge.model, JUDGING)
            }
            _ => Some(0.0),
        }
    }

    fn price_on(&self, model: &str, size: SessionSize) -> Option<f64> {
        let prices = &self.spec.prices;
        // An alias, such as `sonnet`, is priced as a recent model of its family.
        let price = prices
            .get(model)
            .or(prices.get(&format!("claude-{model}-5-5")))?;
        let request = price.cost(&Tokens {
            cache_read: size.cache_read,
            cache_write: size.cache_write,
            output: size.output,
            ..Tokens::default()
        });
        Some(f64::from(size.requests) * request.dollars())
    }
}

fn usual_generator_model(options: &RunOptions) -> Option<String> {
    let mut options = options.clone();
    options.generator_model = None;
    options.of_generator(None).ok()?.agent.model
}

pub(crate) fn round_to_cents(dollars: f64) -> f64 {
    (dollars * 100.0).round() / 100.0
}
