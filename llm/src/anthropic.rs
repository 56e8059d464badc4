//! The Anthropic Messages protocol: what a gateway must read in it.

use axum::response::Response;
use http::StatusCode;
use serde_json::Value;
use skilltrial_domain::{Protocol, Tokens, json::items};

use crate::Metered;
use crate::meter::{Counts, text_bytes, token_count};

/// The path that generates a message.
pub const MESSAGES: &str = "/v1/messages";

/// The path that counts a prompt's tokens, for free.
pub(crate) const COUNT_TOKENS: &str = "/v1/messages/count_tokens";

/// The `anthropic-version` that our own requests name.
pub const VERSION: &str = "2023-06-01";

/// The versioned tool types that reach nothing: the client runs them, or they only look through
/// the request's own tools. Any other runs on the provider's servers.
const HARMLESS_TOOLS: [&str; 6] = [
    "custom",
    "bash_",
    "text_editor_",
    "computer_",
    "memory_",
    "tool_search_",
];

/// Whether it is a name that only Claude Code resolves, such as `sonnet`.
pub fn is_alias(model: &str) -> bool {
    ["opus", "sonnet", "haiku", "fable", "opusplan", "default"]
        .contains(&model.trim_end_matches("[1m]"))
}

/// Whether it names one of Anthropic's models, as Anthropic or Claude Code does.
pub fn is_claude(model: &str) -> bool {
    is_alias(model) || model.starts_with("claude-")
}

/// An error response, in the shape that the protocol's clients expect.
pub fn error_response(status: StatusCode, message: &str) -> Response {
    crate::error_response(Protocol::Messages, status, message)
}

pub(crate) fn server_side_feature(request: &Value) -> Option<&str> {
    let mut kinds = items(&request["tools"]).filter_map(|tool| tool["type"].as_str());
    let tool = kinds.find(|kind| !HARMLESS_TOOLS.iter().any(|known| kind.starts_with(known)));
    tool.or_else(|| outside_source(&request["messages"]))
}

/// Follows only `content` and `source`: a tool's own input may use any keys that it likes.
fn outside_source(blocks: &Value) -> Option<&'static str> {
    items(blocks).find_map(|block| match block["source"]["type"].as_str() {
        Some("url") => Some("a URL source"),
        Some("file") => Some("a stored file"),
        _ => outside_source(&block["content"])
            .or_else(|| outside_source(&block["source"]["content"])),
    })
}

/// Reads one event of a stream, or a whole message.
pub(crate) fn count(event: &Value, counts: &mut Counts) {
    match event["type"].as_str().unwrap_or_default() {
        "message_start" => take_usage(&event["message"]["usage"], false, counts),
        "message_delta" => {
            take_usage(&event["usage"], true, counts);
            note_refusal(&event["delta"], counts);
        }
        "message_stop" => {
            counts.metered.complete = true;
            counts.ended = true;
        }
        "message" => {
            let sizes = items(&event["content"]).map(|block| block.to_string().len() as u64);
            counts.generated_bytes = sizes.sum();
            take_usage(&event["usage"], true, counts);
            note_refusal(event, counts);
            counts.metered.complete = true;
        }
        "content_block_start" => {
            counts.has_begun = true;
            if let Some(fallback) = event["content_block"]["to"]["model"].as_str() {
                counts.metered.model = Some(fallback.to_owned());
            }
        }
        "content_block_delta" => {
            let pieces = ["text", "partial_json", "thinking"].map(|key| &event["delta"][key]);
            counts.generated_bytes += pieces.into_iter().map(text_bytes).sum::<u64>();
        }
        _ => {}
    }
}

/// A refusal that comes before any output is free in some categories.
fn note_refusal(ending: &Value, counts: &mut Counts) {
    const FREE: [&str; 3] = ["cyber", "cryptanalysis", "general_harms"];
    if ending["stop_reason"] == "refusal" && !counts.has_begun && counts.generated_bytes == 0 {
        let category = ending["stop_details"]["category"].as_str();
        counts.metered.is_free = category.is_none_or(|category| FREE.contains(&category));
    }
}

/// A reply that took several steps lists each. The totals leave out all but those of its own message.
fn take_steps(steps: &Value, metered: &mut Metered) {
    if items(steps).any(|step| step["type"] == "message" || step["type"] == "fallback_message") {
        metered.tokens = Tokens::default();
    }
    metered.other_models.clear();
    for step in items(steps) {
        let tokens = tokens_in(step);
        match step["model"].as_str() {
            Some(model) if Some(model) != metered.model.as_deref() => {
                metered.other_models.push((model.to_owned(), tokens));
            }
            _ => metered.tokens += tokens,
        }
    }
}

/// Counts in a stream are totals so far, so the largest stands; none is ever added up.
fn take_usage(usage: &Value, is_final: bool, counts: &mut Counts) {
    let tokens = &mut counts.metered.tokens;
    let reported = tokens_in(usage);
    // A server that learns of its cache hit late has already reported those tokens as input.
    if token_count(&usage["input_tokens"]).is_some() && reported.cache_read > tokens.cache_read {
        tokens.input = 0;
    }
    tokens.input = tokens.input.max(reported.input);
    tokens.output = tokens.output.max(reported.output);
    tokens.cache_read = tokens.cache_read.max(reported.cache_read);
    tokens.cache_write = tokens.cache_write.max(reported.cache_write);
    tokens.cache_write_hour = tokens.cache_write_hour.max(reported.cache_write_hour);
    if is_final {
        take_steps(&usage["iterations"], &mut counts.metered);
    }
    // No request is empty, so a zero is a server that does not count.
    counts.has_input = counts.metered.tokens.prompt() > 0;
    counts.has_output |=
        is_final && counts.has_input && token_count(&usage["output_tokens"]).is_some();
}

/// A count that is missing is zero.
fn tokens_in(usage: &Value) -> Tokens {
    Tokens {
        input: token_count(&usage["input_tokens"]).unwrap_or(0),
        output: token_count(&usage["output_tokens"]).unwrap_or(0),
        cache_read: token_count(&usage["cache_read_input_tokens"]).unwrap_or(0),
        cache_write: token_count(&usage["cache_creation_input_tokens"]).unwrap_or(0),
        cache_write_hour: token_count(&usage["cache_creation"]["ephemeral_1h_input_tokens"])
            .unwrap_or(0),
    }
}
