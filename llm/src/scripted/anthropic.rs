//! The scripted model's answers, as Messages.

use serde_json::{Value, json};

use super::Answer;

pub(super) fn content(answer: &Answer) -> Value {
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let id = format!("toolu_{}_{index}", answer.id);
        json!({"type": "tool_use", "id": id, "name": call.name, "input": call.input})
    });
    answer
        .text
        .iter()
        .map(|text| json!({"type": "text", "text": text}))
        .chain(calls)
        .collect()
}

pub(super) fn message(answer: &Answer) -> Value {
    let tokens = answer.tokens;
    json!({
        "id": format!("msg_{}", answer.id),
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": content(answer),
        "stop_reason": if answer.calls.is_empty() { "end_turn" } else { "tool_use" },
        "stop_sequence": null,
        "usage": {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": tokens.cache_write.saturating_sub(tokens.cache_write_hour),
                "ephemeral_1h_input_tokens": tokens.cache_write_hour,
            },
        },
    })
}

/// The events that would build `message`. As from a real provider, the output count comes last.
pub(super) fn events(mut message: Value) -> Vec<Value> {
    let content = std::mem::replace(&mut message["content"], json!([]));
    let output_tokens = std::mem::replace(&mut message["usage"]["output_tokens"], json!(0));
    let stop_reason = message["stop_reason"].take();
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, block) in content.as_array().into_iter().flatten().enumerate() {
        let mut empty = block.clone();
        let delta = if block["type"] == "text" {
            empty["text"] = json!("");
            json!({"type": "text_delta", "text": block["text"]})
        } else {
            empty["input"] = json!({});
            json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})
        };
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": empty}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    events.push(json!({
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason, "stop_sequence": null},
        "usage": {"output_tokens": output_tokens},
    }));
    events.push(json!({"type": "message_stop"}));
    events
}
