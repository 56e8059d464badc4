//! Counts the tokens of a response as its bytes go by.

use serde_json::Value;
use skilltrial_domain::Tokens;

use crate::{BYTES_PER_TOKEN, sse::DataLines};

/// A whole JSON response past this is not read. The longest real ones are under 1 MiB.
const MAX_BODY: usize = 16 * 1024 * 1024;

/// An error that the provider reported.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiError {
    /// Its class, such as `overloaded_error`.
    pub kind: String,
    /// Its text.
    pub message: String,
}

impl ApiError {
    /// The error in a response's body or in one event.
    pub fn of(body: &Value) -> Option<Self> {
        let field = |name| body["error"][name].as_str().unwrap_or_default().to_owned();
        body["error"].is_object().then(|| Self { kind: field("type"), message: field("message") })
    }
}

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
}

/// Meters one response with a success status, streamed or not. A whole Chat Completions
/// response is read too.
#[derive(Debug, Default)]
pub struct ResponseMeter {
    lines: Option<DataLines>,
    body: Vec<u8>,
    counts: Counts,
}

#[derive(Debug, Default)]
struct Counts {
    metered: Metered,
    has_input: bool,
    has_output: bool,
    generated_bytes: u64,
}

impl ResponseMeter {
    /// A meter for server-sent events, or for one JSON message.
    pub fn new(streamed: bool) -> Self {
        Self { lines: streamed.then(DataLines::default), ..Self::default() }
    }

    /// Takes the next bytes of the response.
    pub fn feed(&mut self, chunk: &[u8]) {
        match &mut self.lines {
            Some(lines) => lines.feed(chunk, |data| self.counts.read(data)),
            None if self.body.len() < MAX_BODY => self.body.extend_from_slice(chunk),
            None => {}
        }
    }

    /// Whether a stream's last event has been seen.
    pub fn is_complete(&self) -> bool {
        self.counts.metered.complete
    }

    /// The counts. Those that never came are estimated from sizes, since they are billed anyway.
    pub fn finish(mut self, request_bytes: u64) -> Metered {
        match &mut self.lines {
            Some(lines) => lines.feed(b"\n", |data| self.counts.read(data)),
            None => self.counts.read(&self.body),
        }
        let Counts { mut metered, has_input, has_output, generated_bytes } = self.counts;
        if metered.error.is_some() && !has_input {
            return metered;
        }
        if !has_input {
            metered.tokens.input = request_bytes.div_ceil(BYTES_PER_TOKEN);
        }
        if !has_output {
            let generated = generated_bytes.div_ceil(BYTES_PER_TOKEN);
            metered.tokens.output = metered.tokens.output.max(generated);
        }
        Metered { estimated: !(has_input && has_output), prompt_guessed: !has_input, ..metered }
    }
}

impl Counts {
    fn read(&mut self, json: &[u8]) {
        let Ok(event) = serde_json::from_slice::<Value>(json) else { return };
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.take_usage(&event["message"]["usage"], false),
            "message_delta" => self.take_usage(&event["usage"], true),
            "message_stop" => self.metered.complete = true,
            "message" => {
                self.generated_bytes = event["content"].to_string().len() as u64;
                self.take_usage(&event["usage"], true);
                self.metered.complete = true;
            }
            _ if event["choices"].is_array() => {
                self.generated_bytes = event["choices"].to_string().len() as u64;
                self.take_usage(&crate::openai::as_anthropic_usage(&event["usage"]), true);
                self.metered.complete = true;
            }
            "content_block_delta" => {
                let pieces = ["text", "partial_json", "thinking"].map(|key| &event["delta"][key]);
                let bytes = pieces.iter().filter_map(|piece| piece.as_str()).map(str::len);
                self.generated_bytes += bytes.sum::<usize>() as u64;
            }
            _ => self.metered.error = self.metered.error.take().or(ApiError::of(&event)),
        }
    }

    /// Counts in a stream are totals so far, so the largest stands; none is ever added up.
    fn take_usage(&mut self, usage: &Value, is_final: bool) {
        let tokens = &mut self.metered.tokens;
        for (count, reported) in [
            (&mut tokens.input, &usage["input_tokens"]),
            (&mut tokens.output, &usage["output_tokens"]),
            (&mut tokens.cache_read, &usage["cache_read_input_tokens"]),
            (&mut tokens.cache_write, &usage["cache_creation_input_tokens"]),
            (&mut tokens.cache_write_hour, &usage["cache_creation"]["ephemeral_1h_input_tokens"]),
        ] {
            *count = reported.as_u64().unwrap_or(0).max(*count);
        }
        self.has_input |= usage["input_tokens"].is_u64();
        self.has_output |= is_final && usage["output_tokens"].is_u64();
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const START: &str = "event: message_start\r\ndata: {\"type\":\"message_start\",\"message\":\
        {\"usage\":{\"input_tokens\":10,\"output_tokens\":1,\"cache_read_input_tokens\":5,\
        \"cache_creation_input_tokens\":7,\"cache_creation\":{\"ephemeral_1h_input_tokens\":3}}}}\
        \r\n\r\ndata:{\"type\":\"content_block_delta\",\"delta\":{\"text\":\"héllo world!\"}}\n\n";
    const END: &str = "data: {\"type\":\"message_delta\",\"usage\":{\"input_tokens\":10,\
        \"output_tokens\":42}}\n\ndata: {\"type\":\"message_stop\"}";
    const SERVED: Tokens =
        Tokens { input: 10, output: 42, cache_read: 5, cache_write: 7, cache_write_hour: 3 };

    fn meter(streamed: bool, body: &str, chunk_size: usize) -> Metered {
        let mut meter = ResponseMeter::new(streamed);
        body.as_bytes().chunks(chunk_size).for_each(|chunk| meter.feed(chunk));
        meter.finish(400)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_stream_counts_once_however_it_is_cut_up(chunk_size in 1..500usize) {
            let expected = Metered { tokens: SERVED, complete: true, ..Metered::default() };
            prop_assert_eq!(meter(true, &format!("{START}{END}"), chunk_size), expected);
        }
    }

    #[test]
    fn a_chat_completions_cached_input_counts_once() {
        let usage = r#"{"prompt_tokens":10,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":6}}"#;
        let metered = meter(false, &format!(r#"{{"choices":[],"usage":{usage}}}"#), 9);
        assert_eq!(
            metered.tokens,
            Tokens { input: 4, output: 2, cache_read: 6, ..Tokens::default() }
        );
        assert!(metered.complete && !metered.estimated);
    }

    #[test]
    fn a_cut_stream_is_estimated_and_says_so() {
        let tokens = Tokens { output: 4, ..SERVED };
        assert_eq!(
            meter(true, START, 9),
            Metered { tokens, estimated: true, ..Metered::default() }
        );
    }

    #[test]
    fn a_message_without_counts_is_not_free() {
        let metered = meter(false, r#"{"type":"message","content":[]}"#, 9);
        assert_eq!((metered.tokens.input, metered.complete, metered.estimated), (100, true, true));
    }

    #[test]
    fn an_error_before_the_message_is_free() {
        let metered =
            meter(true, r#"data: {"type":"error","error":{"type":"overloaded_error"}}"#, 9);
        assert_eq!(metered.tokens.total(), 0);
        assert_eq!(metered.error.unwrap().kind, "overloaded_error");
    }
}
