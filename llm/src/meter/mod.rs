//! Counts the tokens of a response as its bytes go by.

#[cfg(test)]
mod tests;

use http::HeaderMap;
use serde_json::Value;
use skilltrial_domain::{Protocol, Tokens, Usd, text::clip};

use crate::{
    ApiError, BYTES_PER_TOKEN, anthropic, gemini, openai,
    request::price_options,
    scripted,
    sse::{DataLines, MAX_EVENT},
};

/// What one response used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metered {
    /// Its tokens.
    pub tokens: Tokens,
    /// Whether the message arrived whole.
    pub complete: bool,
    /// Whether the provider's final counts never came, so that some are estimates.
    pub estimated: bool,
    /// Whether even the input count never came.
    pub prompt_guessed: bool,
    /// An error in place of the message, or in the middle of it.
    pub error: Option<ApiError>,
    /// Whether it had no content, and lacked counts or a reason for that, which is how some outages look.
    pub is_empty: bool,
    /// The model that it says it came from.
    pub model: Option<String>,
    /// Each of its options that can change the price, as in `:priority`. `None` if it names none at all.
    pub options: Option<String>,
    /// The provider's own figure for its cost.
    pub charge: Option<Usd>,
    /// Whether that figure is known to be in dollars, because LiteLLM gave it.
    pub charge_is_dollars: bool,
    /// Whether the provider bills nothing for it, though it has tokens.
    pub is_free: bool,
    /// What other models used on its behalf, such as an advisor. It is not in `tokens`.
    pub other_models: Vec<(String, Tokens)>,
}

/// Meters one response with a success status, streamed or not.
#[derive(Debug)]
pub struct ResponseMeter {
    protocol: Protocol,
    lines: Option<DataLines>,
    body: Vec<u8>,
    counts: Counts,
    /// A script's counts are what its author wants, zeros too.
    is_scripted: bool,
}

/// What a response has shown so far.
#[derive(Debug, Default)]
pub(crate) struct Counts {
    pub metered: Metered,
    /// Whether nothing can follow. Counts may still come after a message is complete.
    pub ended: bool,
    pub has_input: bool,
    pub has_output: bool,
    pub generated_bytes: u64,
    /// Whether any content has started, even if none of its bytes show.
    pub has_begun: bool,
    /// Whether it says why it ended, as a reply that is meant to be empty does.
    has_reason: bool,
    /// How many events there have been, not counting those that only keep the connection alive.
    events: u64,
}

/// Counts as OpenAI and Google give them: the prompt includes its cached parts.
#[derive(Default)]
pub(crate) struct Totals {
    pub prompt: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    /// The part of `cache_write` that is kept longer, and priced higher.
    pub long_cache_write: Option<u64>,
    pub output: Option<u64>,
    pub all: Option<u64>,
}

impl ResponseMeter {
    /// A meter for server-sent events, or for one JSON document.
    pub fn new(protocol: Protocol, streamed: bool) -> Self {
        let lines = streamed.then(DataLines::default);
        Self {
            protocol,
            lines,
            body: Vec::new(),
            counts: Counts::default(),
            is_scripted: false,
        }
    }

    /// Takes the response's headers, in which LiteLLM says what it charges.
    pub fn read_headers(&mut self, headers: &HeaderMap) {
        self.is_scripted = headers.contains_key(scripted::MARK);
        let metered = &mut self.counts.metered;
        metered.charge_is_dollars = headers.contains_key("x-litellm-call-id");
        // A stream's headers go out before its cost is known.
        if self.lines.is_none() {
            metered.charge = litellm_cost(headers);
        }
    }

    /// Takes the next bytes of the response.
    pub fn feed(&mut self, chunk: &[u8]) {
        match &mut self.lines {
            Some(lines) => lines.feed(chunk, |data| self.counts.read(self.protocol, data)),
            None if self.body.len() < MAX_EVENT => self.body.extend_from_slice(chunk),
            None => {}
        }
    }

    /// Whether a stream's last event has been seen. Gemini marks none as the last.
    pub fn has_ended(&self) -> bool {
        self.counts.ended
    }

    /// Whether the provider has reported an error.
    pub fn has_failed(&self) -> bool {
        self.counts.metered.error.is_some()
    }

    /// Whether the model has started to answer.
    pub fn has_begun(&self) -> bool {
        self.counts.has_begun || self.counts.generated_bytes > 0
    }

    /// A number that grows for as long as the provider is at work. A ping does not raise it.
    pub fn progress(&self) -> u64 {
        self.counts.events + self.body.len() as u64
    }

    /// The counts. Those that never came are estimated from sizes, since they are billed anyway.
    pub fn finish(mut self, request_bytes: u64) -> Metered {
        match &mut self.lines {
            Some(lines) => {
                lines.feed(b"\n", |data| self.counts.read(self.protocol, data));
                // Google ends a stream that fails with a plain JSON document.
                self.counts.read(self.protocol, lines.other_lines());
            }
            None => self.counts.read(self.protocol, &self.body),
        }
        let has_begun = self.has_begun();
        let Counts {
            mut metered,
            has_input,
            has_output,
            has_reason,
            generated_bytes,
            ..
        } = self.counts;
        // Nothing is written for no tokens, so that zero is a server that does not count.
        let is_false_zero = metered.tokens.output == 0 && generated_bytes > 0 && !self.is_scripted;
        let has_output = has_output && !is_false_zero;
        // LiteLLM gives 0 for a model that it has no price for.
        if metered.charge_is_dollars && metered.charge == Some(Usd(0)) {
            metered.charge = None;
        }
        metered.complete &= metered.error.is_none();
        if metered.complete && !has_begun && !(has_input && has_reason) {
            return Metered {
                complete: false,
                is_empty: true,
                ..metered
            };
        }
        if metered.error.is_some() && !has_input && generated_bytes == 0 {
            return metered;
        }
        if !has_input {
            metered.tokens.input = request_bytes.div_ceil(BYTES_PER_TOKEN);
        }
        if !has_output {
            let generated = generated_bytes.div_ceil(BYTES_PER_TOKEN);
            metered.tokens.output = metered.tokens.output.max(generated);
        }
        Metered {
            estimated: !(has_input && has_output),
            prompt_guessed: !has_input,
            ..metered
        }
    }
}

impl Counts {
    fn read(&mut self, protocol: Protocol, data: &[u8]) {
        self.ended |= data == b"[DONE]";
        let Ok(event) = serde_json::from_slice::<Value>(data) else {
            return;
        };
        if !["ping", "keepalive"].contains(&event["type"].as_str().unwrap_or_default()) {
            self.events += 1;
        }
        let reasons = [
            &event["stop_reason"],
            &event["delta"]["stop_reason"],
            &event["choices"][0]["finish_reason"],
        ];
        self.has_reason |= reasons.into_iter().any(Value::is_string)
            || matches!(protocol, Protocol::Responses | Protocol::Gemini);
        // A stream has these in its first or last event, inside `message` or `response`.
        for reply in [&event, &event["message"], &event["response"]] {
            self.note_billing(reply);
        }
        match protocol {
            Protocol::ChatCompletions => openai::count_chat(&event, self),
            Protocol::Responses => openai::count_response(&event, self),
            Protocol::Gemini => gemini::count(&event, self),
            _ => anthropic::count(&event, self),
        }
        if let Some(error) = ApiError::of(&event) {
            self.fail(error);
        }
    }

    fn note_billing(&mut self, reply: &Value) {
        let usage = &reply["usage"];
        let model = reply["model"].as_str().or(reply["modelVersion"].as_str());
        if let Some(model) = model.filter(|model| !model.is_empty()) {
            self.metered.model = Some(clip(model, 200).to_owned());
        }
        if let Some(options) = [usage, &reply["usageMetadata"], reply]
            .into_iter()
            .find_map(price_options)
        {
            // A later event may repeat only some of them.
            let known = self.metered.options.get_or_insert_default();
            if !known.contains(&options) {
                *known = options;
            }
        }
        if let Some(cost) = usage["cost"].as_f64().filter(|cost| *cost >= 0.0) {
            // With the user's own key at OpenRouter, `cost` is only its fee.
            let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
            let besides = if usage["is_byok"] == true {
                upstream.unwrap_or(0.0)
            } else {
                0.0
            };
            self.metered.charge = Some(Usd::from_dollars(cost + besides));
        }
    }

    /// The first error that says anything is the cause.
    pub fn fail(&mut self, error: ApiError) {
        let is_explained = self
            .metered
            .error
            .as_ref()
            .is_some_and(|earlier| *earlier != ApiError::default());
        if !is_explained {
            self.metered.error = Some(error);
        }
    }

    /// Each report replaces the last. One with no prompt is a placeholder: no request is empty.
    pub fn take(&mut self, totals: Totals) {
        let Some(prompt) = totals.prompt.filter(|prompt| *prompt > 0) else {
            return;
        };
        let tokens = &mut self.metered.tokens;
        tokens.cache_read = totals.cache_read.unwrap_or(tokens.cache_read).min(prompt);
        let uncached = prompt - tokens.cache_read;
        tokens.cache_write = totals
            .cache_write
            .unwrap_or(tokens.cache_write)
            .min(uncached);
        tokens.cache_write_hour = totals.long_cache_write.unwrap_or(0).min(tokens.cache_write);
        tokens.input = uncached - tokens.cache_write;
        // Reasoning is part of OpenAI's output count. Some others leave it out of all but the total.
        let output = totals
            .output
            .max(totals.all.map(|all| all.saturating_sub(prompt)));
        tokens.output = output.unwrap_or(0);
        self.has_input = true;
        self.has_output = self.metered.complete && output.is_some();
    }
}

pub(crate) fn text_bytes(text: &Value) -> u64 {
    text.as_str().map_or(0, str::len) as u64
}

/// Some servers write a count as `1000.0`.
pub(crate) fn token_count(count: &Value) -> Option<u64> {
    let number = count.as_f64()?;
    (number >= 0.0).then_some(number as u64)
}

fn litellm_cost(headers: &HeaderMap) -> Option<Usd> {
    let dollars: f64 = headers
        .get("x-litellm-response-cost")?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    dollars.is_finite().then(|| Usd::from_dollars(dollars))
}
