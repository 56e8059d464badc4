//! Prices one request by what its reply says of it.

use std::collections::BTreeMap;

use skilltrial_domain::{Price, PriceTable, Usd, bedrock_region, makers_id, without_date};
use skilltrial_llm::Metered;

/// The rates of one gateway.
#[derive(Default)]
pub(super) struct Billing {
    pub prices: PriceTable,
    /// Whether a reply's `cost` is known to be in dollars, as OpenRouter's is.
    pub trusts_charge: bool,
    /// Under a subscription Claude Code asks for the one-hour cache, which it would not with a key.
    pub is_notional: bool,
    /// The region that the provider's address stands for, as in `:eu`.
    pub region: &'static str,
    /// The ids by which a cloud is asked, where the user's settings give them.
    pub own_ids: BTreeMap<String, String>,
    /// Whether a cloud's id stays as it was asked for. A rehearsal's names are asked of the provider.
    pub keeps_ids: bool,
}

/// What one request cost. `None` is unknown.
#[derive(Debug, PartialEq)]
pub(super) struct Bill {
    /// The model that served it, with its options.
    pub model: String,
    pub cost: Option<Usd>,
    /// The cost if no other trial had put anything in the provider's cache.
    pub session_cost: Option<Usd>,
}

impl Billing {
    /// `asked` and `options` are the request's. `own_cache` is how much of the prompt this trial
    /// can have put in the cache.
    pub fn bill(&self, asked: &str, options: &str, reply: &Metered, own_cache: u64) -> Bill {
        let sent = self.own_ids.get(asked).map_or(asked, String::as_str);
        let is_named_as_sent =
            self.has_own_price(sent) || (self.keeps_ids && makers_id(sent) != sent);
        let served = if is_named_as_sent {
            sent.to_owned()
        } else {
            makers_id(self.served(&makers_id(asked), reply.model.as_deref()))
        };
        let mut model = format!("{served}{}", reply.options.as_deref().unwrap_or(options));
        // Only some models cost more in a region.
        let region = bedrock_region(sent).unwrap_or(self.region);
        if !is_named_as_sent && self.prices.get(&format!("{model}{region}")).is_some() {
            model.push_str(region);
        }
        if reply.is_free {
            return Bill {
                model,
                cost: Some(Usd(0)),
                session_cost: Some(Usd(0)),
            };
        }
        let mut tokens = reply.tokens;
        if self.is_notional {
            tokens.cache_write_hour = 0;
        }
        let by_list = self.prices.get(&model).map(|price| price.cost(&tokens));
        let is_dollars = self.trusts_charge || reply.charge_is_dollars;
        let charge = if is_dollars { reply.charge } else { None };
        let cost = charge.or(by_list);

        // A new session would have written what this one was able to read.
        let borrowed = tokens.cache_read.saturating_sub(own_cache);
        let mut cold = tokens;
        cold.cache_read -= borrowed;
        cold.cache_write = cold.cache_write.saturating_add(borrowed);
        if tokens.cache_write_hour > 0 {
            cold.cache_write_hour = cold.cache_write_hour.saturating_add(borrowed);
        }
        let session_cost = match (cost, self.makers_price(&model)) {
            _ if borrowed == 0 => cost,
            (Some(cost), Some(price)) => Some(cost + price.cost(&cold) - price.cost(&tokens)),
            _ => None,
        };
        Bill {
            model,
            cost,
            session_cost,
        }
    }

    /// Whether it is a cloud's name for a model, and the user has priced that very name.
    fn has_own_price(&self, asked: &str) -> bool {
        (asked.starts_with("arn:") || makers_id(asked) != asked)
            && self.prices.0.contains_key(&asked.to_lowercase())
    }

    /// OpenRouter gives only a total, and calls `claude-sonnet-5-5` `anthropic/claude-sonnet-5.5`.
    fn makers_price(&self, model: &str) -> Option<&Price> {
        let name = model.split_once('/').map_or(model, |(_, name)| name);
        [model, name, &name.replace('.', "-")]
            .into_iter()
            .find_map(|name| self.prices.get(name))
    }

    /// Servers have names of their own for the model that was asked for, such as a file's or a region's.
    fn served<'a>(&self, asked: &'a str, named: Option<&'a str>) -> &'a str {
        let Some(named) = named else { return asked };
        let short_asked = without_date(&asked.to_lowercase());
        let short_named = without_date(&makers_id(&named.to_lowercase()));
        let is_same = if self.prices.get(named).is_some() {
            short_named == short_asked
        } else {
            let is_listed = skilltrial_llm::is_listed(&short_asked);
            short_named.contains(&short_asked) || (self.prices.get(asked).is_some() && !is_listed)
        };
        if is_same { asked } else { named }
    }
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::{Protocol, Tokens};
    use skilltrial_llm::{ResponseMeter, list_prices};

    use super::*;

    fn billing() -> Billing {
        let mut prices = list_prices();
        prices.0.insert(
            "mine".into(),
            Price {
                input: 1.0,
                output: 1.0,
                ..Price::default()
            },
        );
        Billing {
            prices,
            trusts_charge: true,
            ..Billing::default()
        }
    }

    fn messages(model: &str, more: &str) -> (Protocol, String) {
        let usage = format!(r#""usage": {{"input_tokens": 1000, "output_tokens": 100{more}}}"#);
        let body = format!(r#"{{"type": "message", "model": "{model}", {usage}}}"#);
        (Protocol::Messages, body)
    }

    fn chat(fields: &str, more: &str) -> (Protocol, String) {
        let usage =
            format!(r#""usage": {{"prompt_tokens": 1000, "completion_tokens": 100{more}}}"#);
        let body = format!(r#"{{{fields}, "choices": [{{"message": {{}}}}], {usage}}}"#);
        (Protocol::ChatCompletions, body)
    }

    #[test]
    fn a_request_is_priced_as_its_reply_says() {
        let compaction = r#", "iterations": [{"type": "compaction", "input_tokens": 4000, "output_tokens": 1000}]"#;
        let sonnet = "claude-sonnet-5-5";
        for (asked, (protocol, body), model, dollars) in [
            (
                sonnet,
                messages(sonnet, r#", "inference_geo": "us""#),
                "claude-sonnet-5-5:us",
                Some(0.0033),
            ),
            (sonnet, messages(sonnet, compaction), sonnet, Some(0.021)),
            (
                sonnet,
                messages("claude-haiku-4-5-20251001", ""),
                "claude-haiku-4-5-20251001",
                Some(0.0015),
            ),
            (
                sonnet,
                messages("us.anthropic.claude-sonnet-5-5-v1", ""),
                sonnet,
                Some(0.003),
            ),
            (
                "eu.anthropic.claude-sonnet-5-5",
                messages(sonnet, ""),
                "claude-sonnet-5-5:regional",
                Some(0.0033),
            ),
            (
                "global.anthropic.claude-sonnet-5-5",
                messages(sonnet, ""),
                sonnet,
                Some(0.003),
            ),
            (sonnet, messages("a-fallback", ""), "a-fallback", None),
            (
                "mine",
                chat(r#""model": "weights.gguf""#, ""),
                "mine",
                Some(0.0011),
            ),
            (
                "gpt-5.4",
                chat(
                    r#""model": "gpt-5.4-2026-03-05", "service_tier": "priority""#,
                    "",
                ),
                "gpt-5.4:priority",
                Some(0.008),
            ),
            (
                "a/b",
                chat(r#""model": "a/b""#, r#", "cost": 0.007"#),
                "a/b",
                Some(0.007),
            ),
        ] {
            let mut meter = ResponseMeter::new(protocol, false);
            meter.feed(body.as_bytes());
            let bill = billing().bill(asked, "", &meter.finish(0), 0);
            assert_eq!(
                (&*bill.model, bill.cost),
                (model, dollars.map(Usd::from_dollars)),
                "{body}"
            );
        }
    }

    fn cost_of(billing: &Billing, protocol: Protocol, headers: &[(&str, &str)], body: &str) -> f64 {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let mut meter = ResponseMeter::new(protocol, false);
        meter.read_headers(&headers.collect());
        meter.feed(body.as_bytes());
        billing
            .bill("claude-sonnet-5-5", "", &meter.finish(0), 0)
            .cost
            .unwrap()
            .dollars()
    }

    fn response(model: &str) -> String {
        let details = r#"{"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 400}}"#;
        format!(
            r#"{{"model": "{model}", "service_tier": "priority", "output": [{{}}], "usage": {{"input_tokens": 1000.0, "output_tokens": 100, "input_tokens_details": {details}}}}}"#
        )
    }

    #[test]
    fn a_region_a_tier_and_a_longer_cache_each_have_their_price() {
        let europe = Billing {
            region: ":eu",
            ..billing()
        };
        assert_eq!(
            cost_of(&billing(), Protocol::Responses, &[], &response("gpt-6-sol")),
            0.009
        );
        assert_eq!(
            cost_of(&europe, Protocol::Responses, &[], &response("gpt-6-sol")),
            0.0099
        );
        assert_eq!(
            cost_of(&europe, Protocol::Responses, &[], &response("gpt-5")),
            0.0045
        );
        let vertex = r#"{"modelVersion": "gemini-3.5-flash", "candidates": [{"finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1000, "trafficType": "ON_DEMAND_FLEX"}}"#;
        assert_eq!(cost_of(&billing(), Protocol::Gemini, &[], vertex), 0.00075);
    }

    #[test]
    fn a_refusal_before_any_output_is_billed_only_in_some_categories() {
        for (category, content, dollars) in [
            ("null", "", 0.0),
            (r#""cyber""#, "", 0.0),
            (r#""bio""#, "", 0.00201),
            (r#""cyber""#, "{}", 0.00201),
        ] {
            let body = format!(
                r#"{{"type": "message", "content": [{content}], "stop_reason": "refusal", "stop_details": {{"category": {category}}}, "usage": {{"input_tokens": 1000, "output_tokens": 1}}}}"#
            );
            assert_eq!(
                cost_of(&billing(), Protocol::Messages, &[], &body),
                dollars,
                "{body}"
            );
        }
    }

    #[test]
    fn litellms_figure_is_the_bill_unless_it_has_no_price() {
        let billing = Billing {
            trusts_charge: false,
            ..billing()
        };
        let body = r#"{"type": "message", "content": [{}], "usage": {"input_tokens": 1000, "output_tokens": 100}}"#;
        for (header, dollars) in [("5e-05", 0.00005), ("0.0", 0.003), ("None", 0.003)] {
            let headers = [
                ("x-litellm-call-id", "1"),
                ("x-litellm-response-cost", header),
            ];
            assert_eq!(
                cost_of(&billing, Protocol::Messages, &headers, body),
                dollars
            );
        }
    }

    fn step(kind: &str, model: Option<&str>, input: u64) -> serde_json::Value {
        serde_json::json!({"type": kind, "model": model, "input_tokens": input})
    }

    #[test]
    fn each_step_of_a_reply_is_counted_once_under_its_own_model() {
        let steps = [
            step("message", Some("first"), 1),
            step("advisor_message", Some("advisor"), 20),
            step("compaction", None, 300),
            step("fallback_message", Some("m"), 4000),
        ];
        let usage =
            serde_json::json!({"input_tokens": 4000, "output_tokens": 0, "iterations": steps});
        let mut meter = ResponseMeter::new(Protocol::Messages, false);
        meter.feed(
            serde_json::json!({"type": "message", "model": "m", "usage": usage})
                .to_string()
                .as_bytes(),
        );
        let metered = meter.finish(0);
        let others: Vec<_> = metered
            .other_models
            .iter()
            .map(|(model, tokens)| (&**model, tokens.input))
            .collect();
        assert_eq!(
            (metered.tokens.input, others),
            (4300, vec![("first", 1), ("advisor", 20)])
        );
    }

    fn bill_with_cache(cache_read: u64) -> Bill {
        let tokens = Tokens {
            cache_read,
            cache_write: 10_000 - cache_read,
            ..Tokens::default()
        };
        let reply = Metered {
            tokens,
            ..Metered::default()
        };
        billing().bill("claude-sonnet-5-5", "", &reply, 4000)
    }

    #[test]
    fn another_trials_cache_changes_the_bill_and_not_the_sessions_cost() {
        let alone = bill_with_cache(4000);
        let warmed = bill_with_cache(9000);
        assert!(warmed.cost < alone.cost);
        let tokens = Tokens {
            cache_read: 9000,
            cache_write: 1000,
            ..Tokens::default()
        };
        let routed = Metered {
            tokens,
            charge: warmed.cost,
            ..Metered::default()
        };
        assert_eq!(
            billing()
                .bill("anthropic/claude-sonnet-5.5", "", &routed, 4000)
                .session_cost,
            alone.cost
        );
        assert_eq!(
            (warmed.session_cost, alone.session_cost),
            (alone.cost, alone.cost)
        );
    }
}
