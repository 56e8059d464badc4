//! Google's `generateContent` protocol: what a gateway must read in it.

use serde_json::Value;

use crate::{
    ApiError,
    meter::{Counts, Totals, text_bytes, token_count},
};

/// Google takes a lone object wherever it takes a list.
fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
}

/// The values of the field `name`, which is in camel case. Google takes snake case too.
fn field<'a>(value: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    let fields = value.as_object().into_iter().flatten();
    let named = fields.filter(move |(key, _)| is_named(key, name));
    named
        .flat_map(|(_, value)| each(value))
        .filter(|value| !value.is_null())
}

fn is_named(key: &str, name: &str) -> bool {
    key.replace('_', "").eq_ignore_ascii_case(name)
}

pub(crate) fn server_side_feature(request: &Value) -> Option<&str> {
    let mut kinds = field(request, "tools")
        .filter_map(Value::as_object)
        .flat_map(|tool| tool.keys());
    if let Some(kind) = kinds.find(|kind| !is_named(kind, "functionDeclarations")) {
        return Some(kind);
    }
    if field(request, "cachedContent").next().is_some() {
        return Some("cachedContent");
    }
    let mut contents = field(request, "contents").chain(field(request, "systemInstruction"));
    if contents.any(has_file) {
        return Some("a URL source");
    }
    field(request, "generateContentRequest").find_map(server_side_feature)
}

fn has_file(content: &Value) -> bool {
    field(content, "parts").any(|part| {
        field(part, "fileData").next().is_some() || field(part, "functionResponse").any(has_file)
    })
}

/// Reads one chunk of a stream, or a whole response. A stream without SSE is one list of chunks.
pub(crate) fn count(event: &Value, counts: &mut Counts) {
    for chunk in each(event) {
        for candidate in field(chunk, "candidates") {
            for part in field(&candidate["content"], "parts") {
                let call = part
                    .get("functionCall")
                    .map_or(0, |call| call.to_string().len());
                counts.generated_bytes += text_bytes(&part["text"]) + call as u64;
            }
            counts.metered.complete |= candidate["finishReason"].is_string();
            if candidate["finishReason"] == "PUP_LIMITED_DISABLED" {
                counts.fail(account_disabled());
            }
        }
        counts.metered.complete |= chunk["promptFeedback"]["blockReason"].is_string();
        // A count of zero is left out, and thinking is counted beside the output.
        let usage = &chunk["usageMetadata"];
        counts.take(Totals {
            prompt: Some(sum_of(
                usage,
                &["promptTokenCount", "toolUsePromptTokenCount"],
            )),
            cache_read: token_count(&usage["cachedContentTokenCount"]),
            output: Some(sum_of(
                usage,
                &["candidatesTokenCount", "thoughtsTokenCount"],
            )),
            ..Totals::default()
        });
    }
}

fn sum_of(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter()
        .filter_map(|key| token_count(&usage[key]))
        .fold(0, u64::saturating_add)
}

fn account_disabled() -> ApiError {
    ApiError {
        code: "403".to_owned(),
        message: "Google has limited or disabled the account (PUP_LIMITED_DISABLED)".to_owned(),
        ..ApiError::default()
    }
}
