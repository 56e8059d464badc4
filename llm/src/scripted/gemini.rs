//! The scripted model's answers, as Gemini's.

use serde_json::{Value, json};

use super::Answer;

/// Gemini has no count of cache writes, so they are plain input.
pub(super) fn response(answer: &Answer) -> Value {
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let id = format!("call_{}_{index}", answer.id);
        json!({"functionCall": {"id": id, "name": call.name, "args": call.input}})
    });
    let parts: Value = answer
        .text
        .iter()
        .map(|text| json!({"text": text}))
        .chain(calls)
        .collect();
    json!({
        "responseId": answer.id,
        "modelVersion": answer.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": answer.tokens.prompt(),
            "cachedContentTokenCount": answer.tokens.cache_read,
            "candidatesTokenCount": answer.tokens.output,
            "totalTokenCount": answer.tokens.total(),
        },
    })
}
