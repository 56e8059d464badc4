//! What a run's money buys: its price, and the smallest gain that it can find.

use skilltrial_domain::{Arm, ArmKey, Provider, RunSpec, text::counted, without_date};
use skilltrial_llm::{anthropic::is_alias, default_models};
use skilltrial_report::{Meta, Sensitivity, Summary, figures::dollars, past_costs};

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
        && had_one_model(past)
        && asked.is_none_or(|asked| is_same_model(asked, answered))
}

fn had_one_model(past: &Summary) -> bool {
    let keys = [
        ArmKey::Agent,
        ArmKey::Provider,
        ArmKey::Model,
        ArmKey::Effort,
    ];
    past.skills.windows(2).all(|pair| {
        keys.iter()
            .all(|key| pair[0].setup.get(key.name()) == pair[1].setup.get(key.name()))
    })
}

/// Whether a past run asked for the agent and the model of `spec`, and paid the same prices.
pub(crate) fn is_priced_like(spec: &RunSpec, past: &Meta) -> bool {
    let asked = spec.agent.pinned_model();
    // A short name, or none, may have meant the very model that is now named in full.
    let meant_the_same = asked == past.asked_model.as_deref()
        || (asked.is_some() && asked.map(without_date) == past.model.as_deref().map(without_date));
    let mut prices = past.prices.0.iter();
    meant_the_same
        && past.agent == spec.agent.kind.name()
        && past.effort == spec.agent.effort
        && prices.all(|(model, paid)| spec.prices.get(model).is_none_or(|now| now == paid))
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

    #[test]
    fn a_past_run_sets_the_price_only_if_it_asked_for_the_same_model_at_the_same_prices() {
        let spec_of = |model: Option<&str>, input: f64| {
            let mut spec = RunSpec::default();
            spec.agent.model = model.map(str::to_owned);
            let price = skilltrial_domain::Price {
                input,
                ..Default::default()
            };
            spec.prices.0.insert("claude-haiku-4-5".to_owned(), price);
            spec
        };
        let spec = spec_of(Some("claude-haiku-4-5"), 1.0);
        let mut past = Meta::of(&spec);
        past.prices = spec.prices.clone();
        assert!(is_priced_like(&spec, &past));
        assert!(!is_priced_like(&spec_of(None, 1.0), &past));
        assert!(!is_priced_like(&spec_of(Some("haiku"), 1.0), &past));
        let dearer = spec_of(Some("claude-haiku-4-5"), 9.0);
        assert!(!is_priced_like(&dearer, &past));
    }

    #[test]
    fn a_run_of_several_models_sets_no_price() {
        let mut past = Summary::default();
        past.skills = vec![Default::default(); 2];
        assert!(had_same_model(&RunSpec::default(), &past));
        past.skills[1].setup = [("model".to_owned(), "opus".to_owned())].into();
        assert!(!had_same_model(&RunSpec::default(), &past));
    }
}
