//! What a run's money buys: its price, and the smallest gain that it can find.

use skilltrial_domain::{Arm, Provider, RunSpec, text::counted, without_date};
use skilltrial_llm::{anthropic::is_alias, default_models};
use skilltrial_report::{Sensitivity, Summary, figures::dollars, past_costs};

use crate::plan::session_size::{ASSUMED, SessionSize};

/// What some trials should cost.
pub(crate) struct Price {
    pub usd: f64,
    /// A past run's id, or that the sessions' sizes are assumed.
    pub going_by: String,
    pub is_notional: bool,
}

/// Whether any of a run's models costs money.
pub(crate) fn costs_money(spec: &RunSpec) -> bool {
    let mut providers = spec
        .agents_providers()
        .chain(spec.other_models().map(|model| &model.provider));
    spec.agent.direct_access().is_some()
        || providers.any(|provider| matches!(provider, Provider::Named(_)))
}

/// The price of that many of a run's trials. `None` if one of its models has none.
pub(crate) fn price_of(spec: &RunSpec, trials: u64, past: Option<&Summary>) -> Option<Price> {
    let blocks = trials as f64 / spec.arms.len() as f64;
    if let Some(past) = past.filter(|past| had_same_model(spec, past))
        && let [Some(bare), Some(skilled)] = past_costs(past)
    {
        return Some(Price {
            usd: blocks * (bare + skilled * (spec.arms.len() - 1) as f64),
            going_by: past.run_id.clone()?,
            is_notional: past.notional,
        });
    }
    let block: Option<f64> = spec.arms.iter().map(|arm| assumed_price(spec, arm)).sum();
    Some(Price {
        usd: blocks * block?,
        going_by: ASSUMED.to_owned(),
        is_notional: false,
    })
}

/// For the user, before `trials` more of a run's trials are paid for.
pub(crate) fn notice(spec: &RunSpec, trials: u64, past: Option<&Summary>) -> Option<String> {
    let mut sentences = Vec::new();
    if costs_money(spec) {
        let limit = if spec.until_decided { "Up to " } else { "" };
        let count = counted(trials, "trial");
        sentences.push(match price_of(spec, trials, past) {
            Some(Price { usd, going_by, .. }) => format!(
                "{limit}{count} to run, for about {}, going by {going_by}.",
                dollars(usd)
            ),
            None => format!("{limit}{count} to run, at a price that is not known."),
        });
    }
    sentences.extend(
        Sensitivity::of(spec, past)
            .as_ref()
            .map(Sensitivity::sentence),
    );
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// Whether a past run's prices can stand for those of `spec`.
pub fn had_same_model(spec: &RunSpec, past: &Summary) -> bool {
    let answered = past.model.as_deref().unwrap_or_default();
    let asked = spec.agent.pinned_model();
    past.agent
        .as_ref()
        .is_none_or(|agent| agent == spec.agent.kind.name())
        && spec.agents().all(|agent| *agent == spec.agent)
        && asked.is_none_or(|asked| is_same_model(asked, answered))
}

fn is_same_model(asked: &str, answered: &str) -> bool {
    let asked = asked.trim_end_matches("[1m]");
    if is_alias(asked) {
        return answered.contains(asked);
    }
    without_date(asked) == without_date(answered)
}

/// Of one trial, with its judge and its customer.
fn assumed_price(spec: &RunSpec, arm: &Arm) -> Option<f64> {
    let mut price = 0.0;
    let agent = spec.agent_of(arm);
    if matches!(spec.provider_of(arm), Provider::Named(_)) || agent.direct_access().is_some() {
        let model = agent.pinned_model().unwrap_or(&default_models().agent);
        price += SessionSize::READING_OR_SOLVING.price(&spec.prices, model)?;
    }
    for other in spec.other_models() {
        if matches!(other.provider, Provider::Named(_)) {
            price += SessionSize::JUDGING.price(&spec.prices, &other.model)?;
        }
    }
    Some(price)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_not_priced_by_one_whose_name_begins_like_its_own() {
        for (asked, answered, is_same) in [
            ("gpt-5", "gpt-5-mini", false),
            ("gpt-5", "gpt-5-2026-01-01", true),
            ("claude-opus-5", "claude-opus-5-6", false),
            ("sonnet[1m]", "claude-sonnet-5-5", true),
            ("sonnet", "claude-opus-5-6", false),
        ] {
            assert_eq!(is_same_model(asked, answered), is_same, "{asked}");
        }
    }
}
