//! The scripted model's answers, as Chat Completions and as Responses.

use serde_json::{Value, json};
use skilltrial_domain::{Tokens, json::items};

use super::Answer;

pub(super) fn completion(answer: &Answer) -> Value {
    let mut message = json!({"role": "assistant", "content": answer.text});
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": call.input.to_string()});
        let id = format!("call_{}_{index}", answer.id);
        json!({"index": index, "id": id, "type": "function", "function": function})
    });
    let mut reason = "stop";
    if !answer.calls.is_empty() {
        (message["tool_calls"], reason) = (calls.collect(), "tool_calls");
    }
    json!({
        "id": format!("chatcmpl-{}", answer.id),
        "object": "chat.completion",
        "created": 0,
        "model": answer.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": answer.tokens.prompt(),
            "prompt_tokens_details": cached(answer.tokens),
            "completion_tokens": answer.tokens.output,
            "total_tokens": answer.tokens.total(),
        },
    })
}

/// The chunks that would build `completion`. As from OpenAI, counts come only when asked for.
pub(super) fn chunks(mut completion: Value, with_usage: bool) -> Vec<Value> {
    let choice = completion["choices"][0].take();
    let usage = completion["usage"].take();
    completion["object"] = json!("chat.completion.chunk");
    let chunk = |choices: Value, usage: Value| {
        let mut chunk = completion.clone();
        (chunk["choices"], chunk["usage"]) = (choices, usage);
        chunk
    };
    let said = json!([{"index": 0, "delta": choice["message"], "finish_reason": null}]);
    let ended = json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]);
    let mut chunks = vec![chunk(said, Value::Null), chunk(ended, Value::Null)];
    chunks.extend(with_usage.then(|| chunk(json!([]), usage)));
    chunks
}

pub(super) fn response(answer: &Answer) -> Value {
    let id = &answer.id;
    let text = answer.text.iter().map(|text| {
        let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
        json!({"type": "message", "id": format!("msg_{id}"), "status": "completed", "role": "assistant", "content": content})
    });
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let mut item = match call.input.as_str() {
            Some(text) => json!({"type": "custom_tool_call", "id": format!("ctc_{id}_{index}"), "input": text}),
            None => json!({"type": "function_call", "id": format!("fc_{id}_{index}"), "arguments": call.input.to_string()}),
        };
        item["call_id"] = json!(format!("call_{id}_{index}"));
        (item["name"], item["status"]) = (json!(call.name), json!("completed"));
        if let Some(namespace) = &call.namespace {
            item["namespace"] = json!(namespace);
        }
        item
    });
    json!({
        "id": format!("resp_{id}"),
        "object": "response",
        "created_at": 0,
        "model": answer.model,
        "status": "completed",
        "output": text.chain(calls).collect::<Value>(),
        "usage": {
            "input_tokens": answer.tokens.prompt(),
            "input_tokens_details": cached(answer.tokens),
            "output_tokens": answer.tokens.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": answer.tokens.total(),
        },
    })
}

/// The events that would build `response`.
pub(super) fn events(response: Value) -> Vec<Value> {
    let mut begun = response.clone();
    (begun["status"], begun["output"]) = (json!("in_progress"), json!([]));
    begun["usage"].take();
    let mut events = vec![json!({"type": "response.created", "response": begun})];
    for (index, item) in items(&response["output"]).enumerate() {
        let (kind, key, nothing) = match item["type"].as_str() {
            Some("message") => ("output_text", "content", json!([])),
            Some("function_call") => ("function_call_arguments", "arguments", json!("")),
            _ => ("custom_tool_call_input", "input", json!("")),
        };
        let mut empty = item.clone();
        (empty[key], empty["status"]) = (nothing, json!("in_progress"));
        let event = |kind: &str, key: &str, value: &Value| json!({"type": format!("response.{kind}"), "output_index": index, "item_id": item["id"], "content_index": 0, key: value});
        events.push(event("output_item.added", "item", &empty));
        let mut delta = &item[key];
        if item["type"] == "message" {
            let part = json!({"type": "output_text", "text": "", "annotations": []});
            events.push(event("content_part.added", "part", &part));
            delta = &delta[0]["text"];
        }
        events.push(event(&format!("{kind}.delta"), "delta", delta));
        events.push(event("output_item.done", "item", item));
    }
    events.push(json!({"type": "response.completed", "response": response}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    events
}

fn cached(tokens: Tokens) -> Value {
    json!({"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write})
}
