//! The scripted model's answers, as Chat Completions and as Responses.

use serde_json::{Value, json};
use skilltrial_domain::{Tokens, json::items};

use super::{Answer, Call};

pub(super) fn completion(answer: &Answer) -> Value {
    let mut message = json!({"role": "assistant", "content": answer.text});
    let calls = answer.calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": call.input.to_string()});
        let id = format!("call_{}_{index}", answer.id);
        json!({"index": index, "id": id, "type": "function", "function": function})
    });
    let mut reason = "stop";
    if !answer.calls.is_empty() {
        message["tool_calls"] = calls.collect();
        reason = "tool_calls";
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
    let said = json!([{"index": 0, "delta": choice["message"], "finish_reason": null}]);
    let ended = json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]);
    let mut chunks = vec![
        chunk(&completion, said, Value::Null),
        chunk(&completion, ended, Value::Null),
    ];
    if with_usage {
        chunks.push(chunk(&completion, json!([]), usage));
    }
    chunks
}

fn chunk(template: &Value, choices: Value, usage: Value) -> Value {
    let mut chunk = template.clone();
    chunk["choices"] = choices;
    chunk["usage"] = usage;
    chunk
}

pub(super) fn response(answer: &Answer) -> Value {
    let id = &answer.id;
    let mut output = Vec::new();
    if let Some(text) = answer.text {
        output.push(json!({
            "type": "message",
            "id": format!("msg_{id}"),
            "status": "completed",
            "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }));
    }
    for (index, call) in answer.calls.iter().enumerate() {
        output.push(call_item(call, &format!("{id}_{index}")));
    }
    json!({
        "id": format!("resp_{id}"),
        "object": "response",
        "created_at": 0,
        "model": answer.model,
        "status": "completed",
        "output": output,
        "usage": {
            "input_tokens": answer.tokens.prompt(),
            "input_tokens_details": cached(answer.tokens),
            "output_tokens": answer.tokens.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": answer.tokens.total(),
        },
    })
}

fn call_item(call: &Call, id: &str) -> Value {
    let mut item = match call.input.as_str() {
        Some(text) => json!({"type": "custom_tool_call", "id": format!("ctc_{id}"), "input": text}),
        None => json!({
            "type": "function_call",
            "id": format!("fc_{id}"),
            "arguments": call.input.to_string(),
        }),
    };
    item["call_id"] = json!(format!("call_{id}"));
    item["name"] = json!(call.name);
    item["status"] = json!("completed");
    if let Some(namespace) = &call.namespace {
        item["namespace"] = json!(namespace);
    }
    item
}

/// The events that would build `response`.
pub(super) fn events(response: Value) -> Vec<Value> {
    let mut begun = response.clone();
    begun["status"] = json!("in_progress");
    begun["output"] = json!([]);
    begun["usage"].take();
    let mut events = vec![json!({"type": "response.created", "response": begun})];
    for (index, item) in items(&response["output"]).enumerate() {
        events.extend(item_events(index, item));
    }
    events.push(json!({"type": "response.completed", "response": response}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    events
}

/// The events that would build the item at `index` of a response's output.
fn item_events(index: usize, item: &Value) -> Vec<Value> {
    let event = |kind: &str, key: &str, value: &Value| {
        json!({
            "type": format!("response.{kind}"),
            "output_index": index,
            "item_id": item["id"],
            "content_index": 0,
            key: value,
        })
    };
    let mut empty = item.clone();
    let filling = match item["type"].as_str() {
        Some("message") => {
            empty["content"] = json!([]);
            let part = json!({"type": "output_text", "text": "", "annotations": []});
            vec![
                event("content_part.added", "part", &part),
                event("output_text.delta", "delta", &item["content"][0]["text"]),
            ]
        }
        Some("function_call") => {
            empty["arguments"] = json!("");
            vec![event(
                "function_call_arguments.delta",
                "delta",
                &item["arguments"],
            )]
        }
        _ => {
            empty["input"] = json!("");
            vec![event(
                "custom_tool_call_input.delta",
                "delta",
                &item["input"],
            )]
        }
    };
    empty["status"] = json!("in_progress");
    let mut events = vec![event("output_item.added", "item", &empty)];
    events.extend(filling);
    events.push(event("output_item.done", "item", item));
    events
}

fn cached(tokens: Tokens) -> Value {
    json!({"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write})
}
