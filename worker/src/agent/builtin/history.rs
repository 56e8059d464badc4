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
pub(super) enum Said {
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
        if let Some(last) = messages.last_mut().filter(|_| self.asks_for_cache) {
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
    pub fn add_reply(&mut self, response: &Value) -> (Value, Vec<Said>) {
        if !self.is_chat {
            // The API gives blank texts and empty replies, and refuses a history that holds one.
            let is_filled = |block: &&Value| {
                block["text"]
                    .as_str()
                    .is_none_or(|it| !it.trim().is_empty())
            };
            let blocks: Vec<_> = items(&response["content"]).filter(is_filled).collect();
            let said = blocks
                .iter()
                .filter_map(|block| match block["text"].as_str() {
                    Some(text) => Some(Said::Text(text.to_owned())),
                    None => (block["type"] == "tool_use")
                        .then(|| call(&block["id"], &block["name"], block["input"].clone())),
                });
            let message = json!({"role": "assistant", "content": blocks});
            return (
                if blocks.is_empty() {
                    message
                } else {
                    self.add(message)
                },
                said.collect(),
            );
        }
        let given = &response["choices"][0]["message"];
        let mut message = json!({"role": "assistant", "content": ""});
        for key in ECHOED
            .into_iter()
            .filter(|key| !given[key].is_null() && given[key] != json!([]))
        {
            message[key] = given[key].clone();
        }
        let text = given["content"]
            .as_str()
            .filter(|text| !text.trim().is_empty());
        let mut said = Vec::from_iter(text.map(|text| Said::Text(text.to_owned())));
        let calls = message
            .get_mut("tool_calls")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for (index, made) in calls
            .filter(|made| made["function"].is_object())
            .enumerate()
        {
            if made["id"].as_str().is_none_or(str::is_empty) {
                made["id"] = json!(format!("call_{}_{index}", self.entries.len()));
            }
            let arguments = &mut made["function"]["arguments"];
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
            said.push(call(&made["id"], &made["function"]["name"], input));
        }
        (self.add(message), said)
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
        let length = |output: &Output| output.text.chars().count();
        let outputs = self.entries.iter().flat_map(|entry| &entry.outputs);
        let room = outputs.map(length).max().unwrap_or(0) / 2;
        if room >= LEAST_CHARACTERS {
            let outputs = self.entries.iter_mut().flat_map(|entry| &mut entry.outputs);
            for output in outputs.filter(|output| length(output) > room) {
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
        oldest
            .filter(|index| index + 1 < self.entries.len())
            .map(|index| self.entries.remove(index))
            .is_some()
    }

    fn add(&mut self, message: Value) -> Value {
        self.entries.push(Entry {
            message: message.clone(),
            outputs: Vec::new(),
        });
        message
    }

    fn messages_of(&self, outputs: &[Output]) -> Vec<Value> {
        let each = outputs.iter().map(|Output { id, text, succeeded }| match self.is_chat {
            true => json!({"role": "tool", "tool_call_id": id, "content": text}),
            false => json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": !succeeded}),
        });
        match self.is_chat || outputs.is_empty() {
            true => each.collect(),
            false => vec![json!({"role": "user", "content": each.collect::<Value>()})],
        }
    }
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

fn call(id: &Value, name: &Value, input: Value) -> Said {
    Said::Call {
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
        let (message, said) =
            History::new(Protocol::ChatCompletions).add_reply(&calling("", "{ls"));
        assert_eq!(
            said,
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
                .filter(|it| *it)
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
        let (_, said) = history.add_reply(&json!({"content": [{"type": "text", "text": "\n"}]}));
        history.add_user("second");
        let marked =
            json!({"type": "text", "text": "second", "cache_control": {"type": "ephemeral"}});
        assert_eq!(said, []);
        assert_eq!(
            history.request("m", "system")["messages"],
            json!([{"role": "user", "content": "first"}, {"role": "user", "content": [marked]}])
        );
    }
}
