//! OpenAI's Chat Completions and Responses protocols: what a gateway must read in them.

use serde_json::Value;
use skilltrial_domain::json::items;

use crate::{
    ApiError,
    meter::{Counts, Totals, text_bytes, token_count},
};

/// The path of Chat Completions.
pub const CHAT_COMPLETIONS: &str = "/v1/chat/completions";

/// The path of Responses.
pub const RESPONSES: &str = "/v1/responses";

/// The tool types that the client runs, or that only look through the request's own tools.
const HARMLESS_TOOLS: [&str; 7] = [
    "function",
    "custom",
    "tool_search",
    "local_shell",
    "apply_patch",
    "computer",
    "computer_use_preview",
];

pub(crate) fn server_side_feature(request: &Value) -> Option<&str> {
    let mut conversation = items(&request["messages"]).chain(items(&request["input"]));
    hosted_tool(&request["tools"]).or_else(|| conversation.find_map(feature_in_item))
}

fn feature_in_item(item: &Value) -> Option<&str> {
    // An item with only an id is a reference too.
    let is_bare = item["type"].is_null() && item["role"].is_null();
    if item["type"] == "item_reference" || is_bare {
        return Some("a stored item");
    }
    let parts = items(&item["content"]).chain(items(&item["output"]));
    // Codex sends its tools as an item, and a tool search adds more.
    hosted_tool(&item["tools"]).or_else(|| parts.chain([&item["output"]]).find_map(outside_source))
}

fn hosted_tool(tools: &Value) -> Option<&str> {
    items(tools).find_map(|tool| match tool["type"].as_str()? {
        "namespace" => hosted_tool(&tool["tools"]),
        "shell" if is_local(tool) => None,
        kind => (!HARMLESS_TOOLS.contains(&kind)).then_some(kind),
    })
}

fn is_local(shell: &Value) -> bool {
    matches!(shell["environment"]["type"].as_str(), None | Some("local"))
}

fn outside_source(part: &Value) -> Option<&'static str> {
    if part["file_id"].is_string() || part["file"]["file_id"].is_string() {
        return Some("a stored file");
    }
    let links = ["image_url", "file_url", "video_url", "audio_url"].map(|key| &part[key]);
    let links = links
        .into_iter()
        .filter_map(|link| link.as_str().or(link["url"].as_str()));
    // OpenRouter takes a URL in place of a file's base64, which never holds a colon.
    let files = [&part["file_data"], &part["file"]["file_data"]];
    let files = files
        .into_iter()
        .filter_map(Value::as_str)
        .filter(|data| data.contains(':'));
    links
        .chain(files)
        .any(|link| !link.starts_with("data:"))
        .then_some("a URL source")
}

/// In Responses, one turn of the model is a run of the items that it makes.
pub(crate) fn response_turns(input: &Value) -> usize {
    // A Codex subagent inherits its parent's turns. Its own follow the first message to it.
    let reader = items(input)
        .filter_map(|item| item["recipient"].as_str())
        .last();
    let subagent = reader.filter(|name| *name != "/root");
    let own =
        items(input).skip_while(|item| subagent.is_some_and(|name| item["recipient"] != name));
    crate::request::count_runs(own.map(|item| {
        let kind = item["type"].as_str().unwrap_or_default();
        item["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call")
    }))
}

/// How DeepSeek, Z.ai and vLLM end a reply that they could not finish.
const FAILED_REASONS: [&str; 3] = ["insufficient_system_resource", "network_error", "abort"];

/// Reads one chunk of a chat stream, or a whole completion.
pub(crate) fn count_chat(event: &Value, counts: &mut Counts) {
    for choice in items(&event["choices"]) {
        for said in [&choice["delta"], &choice["message"]] {
            let texts = ["content", "reasoning", "reasoning_content"].map(|key| &said[key]);
            let calls = items(&said["tool_calls"]).map(|call| &call["function"]["arguments"]);
            counts.generated_bytes += texts.into_iter().chain(calls).map(text_bytes).sum::<u64>();
        }
        let reason = choice["finish_reason"].as_str().unwrap_or_default();
        counts.metered.complete |= !reason.is_empty() || choice["message"].is_object();
        if reason == "error" {
            counts.fail(ApiError::of(choice).unwrap_or_default());
        } else if FAILED_REASONS.contains(&reason) {
            counts.fail(ApiError {
                message: reason.to_owned(),
                ..ApiError::default()
            });
        }
    }
    // Groq and Moonshot each have a place of their own for a stream's counts.
    for usage in [
        &event["x_groq"]["usage"],
        &event["choices"][0]["usage"],
        &event["usage"],
    ] {
        let details = &usage["prompt_tokens_details"];
        let cached = [
            &details["cached_tokens"],
            &usage["prompt_cache_hit_tokens"],
            &usage["cached_tokens"],
        ];
        counts.take(Totals {
            prompt: token_count(&usage["prompt_tokens"]),
            cache_read: cached.into_iter().filter_map(token_count).max(),
            cache_write: token_count(&details["cache_write_tokens"]),
            long_cache_write: long_cache_write(details),
            output: token_count(&usage["completion_tokens"]),
            all: token_count(&usage["total_tokens"]),
        });
    }
}

/// Reads one event of a Responses stream, or a whole response.
pub(crate) fn count_response(event: &Value, counts: &mut Counts) {
    let kind = event["type"].as_str().unwrap_or_default();
    let response = match kind {
        "response.completed" | "response.incomplete" | "response.failed" | "response.done" => {
            &event["response"]
        }
        "" if event["output"].is_array() => event,
        "response.output_item.added" | "response.output_item.done" => {
            counts.has_begun = true;
            return;
        }
        _ => {
            counts.generated_bytes += text_bytes(&event["delta"]);
            return;
        }
    };
    if counts.generated_bytes == 0 {
        let sizes = items(&response["output"]).map(|item| item.to_string().len() as u64);
        counts.generated_bytes = sizes.sum();
    }
    counts.metered.complete = true;
    counts.ended = true;
    let usage = &response["usage"];
    counts.take(Totals {
        prompt: token_count(&usage["input_tokens"]),
        cache_read: token_count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write: token_count(&usage["input_tokens_details"]["cache_write_tokens"]),
        long_cache_write: long_cache_write(&usage["input_tokens_details"]),
        output: token_count(&usage["output_tokens"]),
        all: token_count(&usage["total_tokens"]),
    });
    if kind == "response.failed" || response["status"] == "failed" {
        counts.fail(ApiError::of(response).unwrap_or_default());
    }
}

fn long_cache_write(input_details: &Value) -> Option<u64> {
    token_count(&input_details["cache_write_tokens_details"]["ttl_12h_tokens"])
}
