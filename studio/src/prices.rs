//! What the sessions of a study's agents should cost.

use skilltrial_client::{
    RunOptions,
    internal::{ASSUMED, SessionSize},
};
use skilltrial_domain::Provider;

use crate::agent::ConfiguredAgent;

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
            size.price(&self.spec.prices, self.spec.agent.model.as_deref()?)
        }
    }

    /// For one trial.
    pub fn price_of_judging(&self) -> Option<f64> {
        match &self.spec.judge {
            Some(judge) if !matches!(judge.provider, Provider::Scripted(_)) => {
                SessionSize::JUDGING.price(&self.spec.prices, &judge.model)
            }
            _ => Some(0.0),
        }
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
