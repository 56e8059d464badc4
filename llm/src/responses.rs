//! Translates the worker's own Chat Completions requests for models that have only Responses.

use serde_json::{Value, json};
use skilltrial_domain::json::items;

use crate::sse::DataLines;

/// The same request in Responses. It is streamed, since some servers answer no other way.
pub fn request_from_chat(chat: &Value) -> Value {
    let mut input = Vec::new();
    for message in items(&chat["messages"]) {
        add_items(message, &mut input);
    }
    let mut request = json!({
        "model": chat["model"],
        "input": input,
        "stream": true,
        // With nothing stored at the provider, reasoning has to travel with the conversation.
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    if chat["tools"].is_array() {
        request["tools"] = items(&chat["tools"])
            .map(|tool| flattened("function", &tool["function"]))
            .collect();
    }
    if let format @ Value::Object(_) = &chat["response_format"]["json_schema"] {
        request["text"] = json!({"format": flattened("json_schema", format)});
    }
    if let limit @ Value::Number(_) = &chat["max_completion_tokens"] {
        request["max_output_tokens"] = limit.clone();
    }
    request
}

fn flattened(kind: &str, fields: &Value) -> Value {
    let mut flat = fields.clone();
    flat["type"] = kind.into();
    flat
}

fn add_items(message: &Value, input: &mut Vec<Value>) {
    if message["role"] == "tool" {
        input.push(json!({
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": message["content"],
        }));
        return;
    }
    input.extend(
        items(&message["reasoning_details"])
            .filter(|item| item["type"] == "reasoning")
            .cloned(),
    );
    if message["content"]
        .as_str()
        .is_some_and(|text| !text.is_empty())
    {
        input.push(json!({"role": message["role"], "content": message["content"]}));
    }
    for call in items(&message["tool_calls"]) {
        let function = &call["function"];
        input.push(json!({
            "type": "function_call",
            "call_id": call["id"],
            "name": function["name"],
            "arguments": function["arguments"],
        }));
    }
}

/// The reply in `body`, streamed or whole, as a chat completion. `None` if it did not come to its end.
pub fn reply_as_chat(body: &[u8]) -> Option<Value> {
    let mut response: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut streamed = Vec::new();
    DataLines::default().feed(&[body, b"\n"].concat(), |data| {
        let mut event: Value = serde_json::from_slice(data).unwrap_or_default();
        match event["type"].as_str() {
            Some("response.output_item.done") => streamed.push(event["item"].take()),
            Some("response.completed" | "response.incomplete") => {
                response = event["response"].take()
            }
            _ => {}
        }
    });
    if !response.is_object() || response["error"].is_object() {
        return None;
    }
    let output = if streamed.is_empty() {
        items(&response["output"]).cloned().collect()
    } else {
        streamed
    };
    let is_cut = response["incomplete_details"]["reason"] == "max_output_tokens";
    let reason = if is_cut { "length" } else { "stop" };
    Some(json!({"choices": [{"message": chat_message(&output), "finish_reason": reason}]}))
}

fn chat_message(output: &[Value]) -> Value {
    let mut content = String::new();
    let mut calls = Vec::new();
    let mut reasoning = Vec::new();
    for item in output {
        match item["type"].as_str() {
            Some("message") => {
                content.extend(items(&item["content"]).filter_map(|part| part["text"].as_str()));
            }
            Some("function_call") => calls.push(json!({
                "id": item["call_id"],
                "type": "function",
                "function": {"name": item["name"], "arguments": item["arguments"]},
            })),
            Some("reasoning") if item["encrypted_content"].is_string() => reasoning.push(item),
            _ => {}
        }
    }
    json!({"content": content, "tool_calls": calls, "reasoning_details": reasoning})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_and_its_reasoning_go_back_as_they_came() {
        let output = json!([
            {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x"},
            {"type": "function_call", "call_id": "c", "name": "Bash", "arguments": "{}"},
        ]);
        let reply = reply_as_chat(json!({"output": output}).to_string().as_bytes()).unwrap();
        let result = json!({"role": "tool", "tool_call_id": "c", "content": "done"});
        let request =
            request_from_chat(&json!({"messages": [reply["choices"][0]["message"], result]}));
        let answer = json!({"type": "function_call_output", "call_id": "c", "output": "done"});
        assert_eq!(request["input"], json!([output[0], output[1], answer]));
        assert_eq!(
            reply_as_chat(b"data: {\"type\": \"response.created\"}\n"),
            None
        );
    }
}
