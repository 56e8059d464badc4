use Protocol::*;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

const START: &str = "event: message_start\r\ndata: {\"type\":\"message_start\",\"message\":\
    {\"usage\":{\"input_tokens\":10,\"output_tokens\":1,\"cache_read_input_tokens\":5,\
    \"cache_creation_input_tokens\":7,\"cache_creation\":{\"ephemeral_1h_input_tokens\":3}}}}\
    \r\n\r\ndata:{\"type\":\"content_block_delta\",\"delta\":{\"text\":\"héllo world!\"}}\n\n";
const END: &str = "data: {\"type\":\"message_delta\",\"usage\":{\"input_tokens\":10,\
    \"output_tokens\":42}}\n\ndata: {\"type\":\"message_stop\"}";
const SERVED: Tokens = Tokens {
    input: 10,
    output: 42,
    cache_read: 5,
    cache_write: 7,
    cache_write_hour: 3,
};

/// The request is taken to be 400 bytes, so a guessed prompt is 100 tokens.
fn meter(protocol: Protocol, body: &str, chunk_size: usize) -> Metered {
    let mut meter = ResponseMeter::new(protocol, !body.starts_with(['{', '[']));
    for chunk in body.as_bytes().chunks(chunk_size) {
        meter.feed(chunk);
    }
    meter.finish(400)
}

fn stream(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("data: {event}\r\n\r\n"))
        .collect()
}

fn tokens(input: u64, cache_read: u64, output: u64) -> Tokens {
    Tokens {
        input,
        cache_read,
        output,
        ..Tokens::default()
    }
}

fn exact(tokens: Tokens) -> Metered {
    Metered {
        tokens,
        complete: true,
        ..Metered::default()
    }
}

fn cut(tokens: Tokens, prompt_guessed: bool) -> Metered {
    Metered {
        tokens,
        estimated: true,
        prompt_guessed,
        ..Metered::default()
    }
}

fn merged(base: &Value, extra: Value) -> Value {
    let mut fields = base.as_object().unwrap().clone();
    fields.extend(extra.as_object().unwrap().clone());
    fields.into()
}

/// A chat stream that says something, stops, and ends with the event `last`.
fn chat_stream(last: Value) -> (Protocol, String) {
    let text = json!({"choices": [{"delta": {"content": "hé"}}], "usage": null});
    let stop = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    (
        ChatCompletions,
        stream(&[text, stop, last]) + "data: [DONE]\n\n",
    )
}

/// One exchange as each protocol, and each provider's dialect of it, reports it.
fn reports(input: u64, cached: u64, said: u64, thought: u64) -> Vec<(Protocol, String)> {
    let prompt = input + cached;
    let output = said + thought;
    let totals = json!({"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output});
    let details = json!({"cached_tokens": cached});
    let openai = merged(
        &totals,
        json!({"prompt_tokens_details": details, "completion_tokens_details": {"reasoning_tokens": thought}}),
    );
    let deepseek = merged(&totals, json!({"prompt_cache_hit_tokens": cached}));
    let moonshot = merged(&totals, json!({"cached_tokens": cached}));
    let google = merged(
        &totals,
        json!({"prompt_tokens_details": details, "completion_tokens": said}),
    );
    let response = json!({"output": [], "error": null, "usage": {
        "input_tokens": prompt, "input_tokens_details": details, "total_tokens": prompt + output,
        "output_tokens": output, "output_tokens_details": {"reasoning_tokens": thought},
    }});
    let gemini = [
        json!({"candidates": [{"content": {"parts": [{"text": "hé"}]}}], "usageMetadata": {"promptTokenCount": prompt}}),
        json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {
            "promptTokenCount": prompt, "cachedContentTokenCount": cached,
            "candidatesTokenCount": said, "thoughtsTokenCount": thought,
        }}),
    ];
    let late_cache = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": prompt}}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": input, "cache_read_input_tokens": cached, "output_tokens": output}}),
        json!({"type": "message_stop"}),
    ];
    vec![
        (
            ChatCompletions,
            json!({"choices": [{"message": {}, "finish_reason": "stop"}], "usage": openai})
                .to_string(),
        ),
        chat_stream(json!({"choices": [], "usage": openai})),
        chat_stream(json!({"choices": [], "usage": deepseek})),
        chat_stream(json!({"choices": [], "usage": google})),
        chat_stream(json!({"choices": [{"usage": moonshot}]})),
        chat_stream(json!({"x_groq": {"usage": openai}, "usage": openai})),
        (Responses, response.to_string()),
        (
            Responses,
            stream(&[json!({"type": "response.completed", "response": response})]),
        ),
        (
            Responses,
            stream(&[json!({"type": "response.incomplete", "response": response})]),
        ),
        (Gemini, gemini[1].to_string()),
        (Gemini, json!(gemini).to_string()),
        (Gemini, stream(&gemini)),
        (Messages, stream(&late_cache)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_stream_counts_once_however_it_is_cut_up(chunk_size in 1..500usize) {
        prop_assert_eq!(meter(Messages, &format!("{START}{END}"), chunk_size), exact(SERVED));
    }

    #[test]
    fn cached_input_and_reasoning_count_once_in_every_dialect(
        input in 1..9000u64, cached in 0..9000u64, said in 0..900u64, thought in 0..900u64,
        chunk_size in 1..500usize,
    ) {
        for (protocol, body) in reports(input, cached, said, thought) {
            let expected = exact(tokens(input, cached, said + thought));
            prop_assert_eq!(meter(protocol, &body, chunk_size), expected, "{}", body);
        }
    }

    #[test]
    fn a_response_cut_anywhere_is_exact_or_says_that_it_is_not(share in 0.0..1.0f64) {
        for (protocol, body) in reports(70, 30, 5, 4) {
            let kept = body.floor_char_boundary((body.len() as f64 * share) as usize);
            let metered = meter(protocol, &body[..kept], 50);
            prop_assert!(metered.estimated || metered.tokens == tokens(70, 30, 9), "{}", body);
            prop_assert!(metered.tokens.prompt() > 0);
        }
    }
}

#[test]
fn a_cut_stream_is_estimated_and_says_so() {
    assert_eq!(
        meter(Messages, START, 9),
        cut(
            Tokens {
                output: 4,
                ..SERVED
            },
            false
        )
    );
    let chat = json!({"choices": [{"delta": {"content": "12345678"}}]});
    assert_eq!(
        meter(ChatCompletions, &stream(&[chat]), 9),
        cut(tokens(100, 0, 2), true)
    );
    let delta = json!({"type": "response.output_text.delta", "delta": "12345678"});
    assert_eq!(
        meter(Responses, &stream(&[delta]), 9),
        cut(tokens(100, 0, 2), true)
    );
    let gemini = json!({"candidates": [{"content": {"parts": [{"text": "12345678"}]}}], "usageMetadata": {"promptTokenCount": 7}});
    assert_eq!(
        meter(Gemini, &stream(&[gemini]), 9),
        cut(tokens(7, 0, 2), false)
    );
}

#[test]
fn a_message_without_counts_is_not_free() {
    let zeros = r#"{"choices":[{"message":{"content":"a"}}],"usage":{"prompt_tokens":0,"completion_tokens":0}}"#;
    for (protocol, body) in [
        (Messages, r#"{"type":"message","content":[{}]}"#),
        (ChatCompletions, zeros),
    ] {
        let metered = meter(protocol, body, 9);
        assert_eq!(
            (metered.tokens.input, metered.complete, metered.estimated),
            (100, true, true)
        );
    }
}

#[test]
fn a_last_event_of_several_megabytes_is_read() {
    let usage = json!({"input_tokens": 9, "input_tokens_details": {"cached_tokens": 2, "cache_write_tokens": 3}, "output_tokens": 1});
    let response = json!({"instructions": "x".repeat(3 << 20), "usage": usage});
    let body = stream(&[json!({"type": "response.completed", "response": response})]);
    assert_eq!(
        meter(Responses, &body, 8192),
        exact(Tokens {
            cache_write: 3,
            ..tokens(4, 2, 1)
        })
    );
}

#[test]
fn an_error_before_the_message_is_free() {
    let error = json!({"message": "busy"});
    for (protocol, event) in [
        (Messages, json!({"type": "error", "error": error})),
        (Responses, json!({"type": "error", "message": "busy"})),
        (
            Responses,
            json!({"type": "response.failed", "response": {"error": error}}),
        ),
        (
            ChatCompletions,
            json!({"error": error, "choices": [{"finish_reason": "error"}]}),
        ),
        (Gemini, json!({"error": error})),
    ] {
        let metered = meter(protocol, &stream(&[event]), 9);
        assert_eq!((metered.tokens.total(), metered.complete), (0, false));
        assert_eq!(metered.error.unwrap().message, "busy");
    }
}

fn chat(reason: Option<&str>, text: &str) -> Value {
    json!({
        "choices": [{"message": {"content": text}, "finish_reason": reason}],
        "usage": {"prompt_tokens": 9},
    })
}

fn message(reason: Option<&str>) -> Value {
    json!({"type": "message", "content": [], "stop_reason": reason, "usage": {"input_tokens": 9}})
}

#[test]
fn a_reply_that_the_provider_gave_up_on_is_not_whole() {
    for (protocol, body, is_whole) in [
        (
            ChatCompletions,
            chat(Some("insufficient_system_resource"), "a"),
            false,
        ),
        (ChatCompletions, chat(None, ""), false),
        (ChatCompletions, chat(Some("stop"), ""), true),
        (Messages, message(None), false),
        (Messages, message(Some("end_turn")), true),
    ] {
        let metered = meter(protocol, &body.to_string(), 9);
        assert_eq!(
            (metered.complete, metered.tokens.input),
            (is_whole, 9),
            "{body}"
        );
    }
}

#[test]
fn no_output_tokens_beside_content_is_an_estimate() {
    let body = json!({"choices": [{"message": {"content": "12345678"}}], "usage": {"prompt_tokens": 9, "completion_tokens": 0}});
    let metered = meter(ChatCompletions, &body.to_string(), 9);
    assert_eq!((metered.tokens, metered.estimated), (tokens(9, 0, 2), true));
}

#[test]
fn googles_own_ways_to_fail_in_a_stream_are_errors() {
    let text = stream(&[json!({"candidates": [{"content": {"parts": [{"text": "a"}]}}]})]);
    let bare = format!(
        "{text}{:#}",
        json!({"error": {"code": 429, "message": "slow down"}})
    );
    let disabled = stream(&[json!({"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]})]);
    for (body, code) in [(bare, "429"), (disabled, "403")] {
        assert_eq!(meter(Gemini, &body, 9).error.unwrap().code, code);
    }
}
