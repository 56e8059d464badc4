//! The built-in agent's conversation, in Messages or in Chat Completions.

use std::iter::once;

use serde_json::{Value, json};
use skilltrial_domain::{Protocol, SHELL_TOOL, json::items};

use super::both_ends;

const MAX_OUTPUT_TOKENS: u32 = 8192;

/// After a reply is cut off. Every current model allows this much.
const LONG_OUTPUT_TOKENS: u32 = 32_000;

/// To make room, a command's output and the model's own are cut no shorter than these.
const LEAST_CHARACTERS: usize = 400;
const LEAST_OUTPUT_TOKENS: u32 = 512;

/// The fields of a chat message that go back to the model. Some providers insist on its reasoning.
const ECHOED: [&str; 4] = [
    "content",
    "tool_calls",
    "reasoning_content",
    "reasoning_details",
];

/// A part of the model's reply.
#[derive(Debug, PartialEq)]
pub(super) enum ReplyPart {
    Text(String),
    Call {
        id: Value,
        name: String,
        input: Value,
    },
}

/// What a call gave.
pub(super) struct Output {
    pub id: Value,
    pub text: String,
    pub succeeded: bool,
}

impl Output {
    fn characters(&self) -> usize {
        self.text.chars().count()
    }
}

/// A message, with the outputs of the calls in it.
struct Entry {
    message: Value,
    outputs: Vec<Output>,
}

pub(super) struct History {
    /// Whether to mark requests for the provider's cache. In Messages, nothing is cached unasked.
    pub asks_for_cache: bool,
    is_chat: bool,
    entries: Vec<Entry>,
    max_tokens: u32,
}

impl History {
    pub fn new(protocol: Protocol) -> Self {
        let is_chat = protocol == Protocol::ChatCompletions;
        Self {
            asks_for_cache: false,
            is_chat,
            entries: Vec::new(),
            max_tokens: MAX_OUTPUT_TOKENS,
        }
    }

    pub fn request(&self, model: &str, system: &str) -> Value {
        let description = "Runs a command with sh.";
        let input = json!({"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]});
        let messages = self
            .entries
            .iter()
            .flat_map(|entry| once(entry.message.clone()).chain(self.messages_of(&entry.outputs)));
        if self.is_chat {
            let system = json!({"role": "system", "content": system});
            let function =
                json!({"name": SHELL_TOOL, "description": description, "parameters": input});
            // With no output limit, a server gives what room its window has left.
            return json!({
                "model": model,
                "tools": [{"type": "function", "function": function}],
                "messages": Value::from_iter(once(system).chain(messages)),
            });
        }
        let mut messages: Vec<_> = messages.collect();
        if self.asks_for_cache
            && let Some(last) = messages.last_mut()
        {
            mark_for_cache(&mut last["content"]);
        }
        json!({
            "model": model,
            "max_tokens": self.max_tokens,
            "system": system,
            "tools": [{"name": SHELL_TOOL, "description": description, "input_schema": input}],
            "messages": messages,
        })
    }

    /// Adds the user's message, and returns it.
    pub fn add_user(&mut self, text: &str) -> Value {
        self.add(json!({"role": "user", "content": text}))
    }

    /// Adds the model's message. Returns it, and its parts.
    pub fn add_reply(&mut self, response: &Value) -> (Value, Vec<ReplyPart>) {
        if self.is_chat {
            self.add_chat_reply(&response["choices"][0]["message"])
        } else {
            self.add_messages_reply(&response["content"])
        }
    }

    fn add_messages_reply(&mut self, content: &Value) -> (Value, Vec<ReplyPart>) {
        // The API gives blank texts and empty replies, and refuses a history that holds one.
        let blocks: Vec<_> = items(content).filter(|block| !is_blank(block)).collect();
        let mut parts = Vec::new();
        for block in &blocks {
            if let Some(text) = block["text"].as_str() {
                parts.push(ReplyPart::Text(text.to_owned()));
            } else if block["type"] == "tool_use" {
                parts.push(call(&block["id"], &block["name"], block["input"].clone()));
            }
        }
        let message = json!({"role": "assistant", "content": blocks});
        if blocks.is_empty() {
            return (message, parts);
        }
        (self.add(message), parts)
    }

    fn add_chat_reply(&mut self, given: &Value) -> (Value, Vec<ReplyPart>) {
        let mut message = json!({"role": "assistant", "content": ""});
        for key in ECHOED {
            if !given[key].is_null() && given[key] != json!([]) {
                message[key] = given[key].clone();
            }
        }
        let mut parts = Vec::new();
        if let Some(text) = given["content"].as_str()
            && !text.trim().is_empty()
        {
            parts.push(ReplyPart::Text(text.to_owned()));
        }
        let calls = message
            .get_mut("tool_calls")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for (index, tool_call) in calls
            .filter(|tool_call| tool_call["function"].is_object())
            .enumerate()
        {
            if tool_call["id"].as_str().is_none_or(str::is_empty) {
                tool_call["id"] = json!(format!("call_{}_{index}", self.entries.len()));
            }
            let arguments = &mut tool_call["function"]["arguments"];
            let parsed = arguments
                .as_str()
                .and_then(|text| serde_json::from_str(text).ok());
            let input = parsed.unwrap_or_else(|| arguments.clone());
            // Small models write broken JSON, and servers refuse a history that holds it.
            *arguments = json!(if input.is_object() {
                input.to_string()
            } else {
                "{}".to_owned()
            });
            parts.push(call(
                &tool_call["id"],
                &tool_call["function"]["name"],
                input,
            ));
        }
        (self.add(message), parts)
    }

    /// Adds the outputs of the last reply's calls, and returns the messages that they make.
    pub fn add_outputs(&mut self, outputs: Vec<Output>) -> Vec<Value> {
        let messages = self.messages_of(&outputs);
        if let Some(last) = self.entries.last_mut() {
            last.outputs = outputs;
        }
        messages
    }

    /// Raises the limit on a reply, if it is ours and has not been changed before.
    pub fn allow_longer_reply(&mut self) -> bool {
        let can_raise = !self.is_chat && self.max_tokens == MAX_OUTPUT_TOKENS;
        if can_raise {
            self.max_tokens = LONG_OUTPUT_TOKENS;
        }
        can_raise
    }

    /// Shortens the next request: the longest outputs, then the reply's limit, then the oldest
    /// calls. What the user said and the last call stay. `false` if nothing more can go.
    pub fn make_room(&mut self) -> bool {
        let outputs = self.entries.iter().flat_map(|entry| &entry.outputs);
        let room = outputs.map(Output::characters).max().unwrap_or(0) / 2;
        if room >= LEAST_CHARACTERS {
            let outputs = self.entries.iter_mut().flat_map(|entry| &mut entry.outputs);
            for output in outputs.filter(|output| output.characters() > room) {
                output.text = both_ends(&output.text, room);
            }
            return true;
        }
        if !self.is_chat && self.max_tokens > LEAST_OUTPUT_TOKENS {
            self.max_tokens /= 4;
            return true;
        }
        let oldest = self
            .entries
            .iter()
            .position(|entry| !entry.outputs.is_empty());
        if let Some(index) = oldest
            && index + 1 < self.entries.len()
        {
            self.entries.remove(index);
            return true;
        }
        false
    }

    fn add(&mut self, message: Value) -> Value {
        self.entries.push(Entry {
            message: message.clone(),
            outputs: Vec::new(),
        });
        message
    }

    fn messages_of(&self, outputs: &[Output]) -> Vec<Value> {
        if self.is_chat {
            return outputs.iter().map(tool_message).collect();
        }
        if outputs.is_empty() {
            return Vec::new();
        }
        let results: Value = outputs.iter().map(tool_result).collect();
        vec![json!({"role": "user", "content": results})]
    }
}

/// An output in Chat Completions.
fn tool_message(output: &Output) -> Value {
    json!({"role": "tool", "tool_call_id": output.id, "content": output.text})
}

/// An output in Messages.
fn tool_result(output: &Output) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": output.id,
        "content": output.text,
        "is_error": !output.succeeded,
    })
}

fn is_blank(block: &Value) -> bool {
    block["text"]
        .as_str()
        .is_some_and(|text| text.trim().is_empty())
}

/// Has the request cached up to the end of this content.
fn mark_for_cache(content: &mut Value) {
    if content.is_string() {
        *content = json!([{"type": "text", "text": content}]);
    }
    if let Some(block) = content.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        block["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn call(id: &Value, name: &Value, input: Value) -> ReplyPart {
    ReplyPart::Call {
        id: id.clone(),
        name: name.as_str().unwrap_or_default().to_owned(),
        input,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calling(id: &str, arguments: &str) -> Value {
        let call = json!({"id": id, "function": {"name": "Bash", "arguments": arguments}});
        json!({"choices": [{"message": {"content": null, "tool_calls": [call], "refusal": null}}]})
    }

    #[test]
    fn a_malformed_call_is_shown_as_it_was_and_sent_back_mended() {
        let (message, parts) =
            History::new(Protocol::ChatCompletions).add_reply(&calling("", "{ls"));
        assert_eq!(
            parts,
            [call(&json!("call_0_0"), &json!("Bash"), json!("{ls"))]
        );
        let mended = json!([{"id": "call_0_0", "function": {"name": "Bash", "arguments": "{}"}}]);
        assert_eq!(
            message,
            json!({"role": "assistant", "content": "", "tool_calls": mended})
        );
    }

    #[test]
    fn room_is_made_until_only_the_task_and_the_last_call_are_left() {
        let mut history = History::new(Protocol::ChatCompletions);
        history.add_user("the task");
        for id in ["a", "b", "c"] {
            history.add_reply(&calling(id, "{}"));
            let text = format!("{}\n[exit code 3]", "é".repeat(30_000));
            history.add_outputs(vec![Output {
                id: json!(id),
                text,
                succeeded: false,
            }]);
        }
        assert_eq!(
            std::iter::repeat_with(|| history.make_room())
                .take(99)
                .filter(|made_room| *made_room)
                .count(),
            8
        );
        let messages = history.request("m", "system")["messages"].take();
        assert_eq!(
            json!([
                messages[1]["content"],
                messages[3]["tool_call_id"],
                messages[4]
            ]),
            json!(["the task", "c", null])
        );
        let output = messages[3]["content"].as_str().unwrap();
        assert!(output.contains("é\n[cut to fit the context]\né") && output.ends_with("code 3]"));
    }

    #[test]
    fn an_empty_reply_is_not_sent_back_and_only_the_last_message_is_marked_for_the_cache() {
        let mut history = History {
            asks_for_cache: true,
            ..History::new(Protocol::Messages)
        };
        history.add_user("first");
        let (_, parts) = history.add_reply(&json!({"content": [{"type": "text", "text": "\n"}]}));
        history.add_user("second");
        let marked =
            json!({"type": "text", "text": "second", "cache_control": {"type": "ephemeral"}});
        assert_eq!(parts, []);
        assert_eq!(
            history.request("m", "system")["messages"],
            json!([{"role": "user", "content": "first"}, {"role": "user", "content": [marked]}])
        );
    }
}
