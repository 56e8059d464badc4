//! Reads Claude Code's `stream-json` output as it arrives.
//!
//! Its token counts and costs are ignored: they omit subagents and vanish on a kill.

use std::collections::HashMap;

use serde_json::Value;
use skilltrial_domain::{
    HookRecord, Limit, Step, ToolCall, Transcript, json::items, text::clip, uncaught_error,
    why_hook_cannot_run,
};

use crate::agent::{Turn, lines::JsonLines};

const MAX_HOOKS: usize = 200;

#[derive(Default)]
pub(super) struct Stream {
    lines: JsonLines,
    /// The first `init` event.
    pub init: Option<Value>,
    pub hooks: Vec<HookRecord>,
    pub command_error: Option<String>,
    /// The index in the transcript of each call that has no result yet, by its id.
    open_calls: HashMap<String, usize>,
    /// The last `result` event, unless the model has spoken since.
    result: Option<Value>,
    /// The id and text of the model's latest message, while it has called no tool.
    speech: Option<(Value, String)>,
    pub subagents_running: bool,
    pub commands_running: bool,
}

impl Stream {
    pub fn begin_turn(&mut self) {
        self.lines.begin_anew();
        self.result = None;
        self.speech = None;
    }

    pub fn session(&self) -> Option<&str> {
        self.init.as_ref()?["session_id"].as_str()
    }

    /// How the turn ended, if it has.
    pub fn result(&self) -> Option<Turn> {
        let result = self.result.as_ref()?;
        Some(match result["subtype"].as_str() {
            Some("error_max_turns") => Turn::HitLimit(Limit::Turns),
            Some("error_max_budget_usd") => Turn::HitLimit(Limit::Budget),
            // An API failure has the subtype `success` too.
            _ if result["is_error"] == true => {
                let error = result["result"].as_str().or(result["errors"][0].as_str());
                Turn::Failed(error.unwrap_or("no cause given").to_owned())
            }
            _ => Turn::Replied,
        })
    }

    pub fn feed(&mut self, bytes: &[u8], transcript: &mut Transcript) {
        for event in self.lines.feed(bytes) {
            self.read(event, transcript);
        }
    }

    fn read(&mut self, event: Value, transcript: &mut Transcript) {
        let has_room = self.lines.has_room();
        match (event["type"].as_str(), event["subtype"].as_str()) {
            (Some("system"), Some("init")) => {
                self.result = None;
                self.init.get_or_insert(event);
            }
            (Some("system"), Some("hook_response")) => self.read_hook(&event),
            (Some("system"), Some("background_tasks_changed")) => {
                self.subagents_running =
                    items(&event["tasks"]).any(|task| task["task_type"] != "local_bash");
                self.commands_running =
                    items(&event["tasks"]).any(|task| task["task_type"] == "local_bash");
            }
            (Some("assistant"), _) if event["local_command_outcome"]["kind"] == "failed" => {
                let error = event["message"]["content"][0]["text"]
                    .as_str()
                    .unwrap_or_default();
                self.command_error
                    .get_or_insert(clip(error, 400).to_owned());
            }
            // Error notices come as messages from a model called `<synthetic>`.
            (Some("assistant"), _) if has_room && event["message"]["model"] != "<synthetic>" => {
                self.read_assistant(&event, transcript);
            }
            (Some("user"), _) if has_room => self.read_user(&event, transcript),
            (Some("result"), _) => {
                self.end_speech(transcript);
                // It has a reply even where the transcript had no room for that.
                if let Some(text) = event["result"].as_str()
                    && event["is_error"] != true
                    && !transcript.final_message.contains(text)
                {
                    transcript.add_reply(text);
                }
                self.result = Some(event);
            }
            _ => {}
        }
    }

    /// A message with no tool call has ended a turn, even if a hook then makes the model go on.
    fn end_speech(&mut self, transcript: &mut Transcript) {
        if let Some((_, text)) = self.speech.take() {
            transcript.add_reply(&text);
        }
    }

    fn read_speech(&mut self, message: &Value, transcript: &mut Transcript) {
        if self
            .speech
            .as_ref()
            .is_some_and(|(id, _)| *id != message["id"])
        {
            self.end_speech(transcript);
        }
        for block in items(&message["content"]) {
            if let Some(text) = block["text"].as_str() {
                match &mut self.speech {
                    Some((_, spoken)) => spoken.extend(["\n\n", text]),
                    None => self.speech = Some((message["id"].clone(), text.to_owned())),
                }
            } else if block["name"].is_string() {
                self.speech = None;
            }
        }
    }

    fn read_assistant(&mut self, event: &Value, transcript: &mut Transcript) {
        if event["parent_tool_use_id"].is_null() {
            self.read_speech(&event["message"], transcript);
        }
        for block in items(&event["message"]["content"]) {
            if let (Some(id), Some(name)) = (block["id"].as_str(), block["name"].as_str()) {
                self.open_calls
                    .insert(id.to_owned(), transcript.steps.len());
                let call = ToolCall {
                    name: name.to_owned(),
                    input: block["input"].clone(),
                    ..ToolCall::default()
                };
                transcript.steps.push(Step::Tool(call));
            } else if let Some(text) = block["text"].as_str()
                && event["parent_tool_use_id"].is_null()
            {
                transcript.steps.push(Step::Agent(text.to_owned()));
            }
        }
    }

    fn read_user(&mut self, event: &Value, transcript: &mut Transcript) {
        if event["parent_tool_use_id"].is_null() {
            // Text that follows a call in its message is no reply.
            if items(&event["message"]["content"]).any(|block| block["tool_use_id"].is_string()) {
                self.speech = None;
            }
            self.end_speech(transcript);
        }
        for block in items(&event["message"]["content"]) {
            let index = block["tool_use_id"]
                .as_str()
                .and_then(|id| self.open_calls.remove(id));
            if let Some(Step::Tool(call)) = index.and_then(|index| transcript.steps.get_mut(index))
            {
                let parts = items(&block["content"]).filter_map(|part| part["text"].as_str());
                call.output = block["content"]
                    .as_str()
                    .into_iter()
                    .chain(parts)
                    .collect::<Vec<_>>()
                    .join("\n");
                call.succeeded = Some(block["is_error"] != true);
            }
        }
    }

    fn read_hook(&mut self, event: &Value) {
        let name = clip(event["hook_name"].as_str().unwrap_or_default(), 200);
        if self.hooks.len() < MAX_HOOKS && !self.hooks.iter().any(|hook| hook.name == name) {
            self.hooks.push(HookRecord {
                name: name.to_owned(),
                ..HookRecord::default()
            });
        }
        let Some(hook) = self.hooks.iter_mut().find(|hook| hook.name == name) else {
            return;
        };
        hook.runs += 1;
        let errors = event["stderr"].as_str().unwrap_or_default().trim();
        let code = event["exit_code"].as_u64().unwrap_or(0);
        // Its input came from the agent, so a crash is the hook's own doing.
        let crash = if code == 1 {
            uncaught_error(errors)
        } else {
            None
        };
        let missing = why_hook_cannot_run(code, errors).or(crash);
        if let Some(cause) = missing
            && !hook.could_not_run
        {
            hook.could_not_run = true;
            hook.failure = Some(clip(cause, 300).to_owned());
        }
        // Exit code 2 is how a hook blocks an action on purpose.
        if event["outcome"] == "error" && event["exit_code"] != 2 && hook.failure.is_none() {
            hook.failure = Some(format!(
                "exit code {}: {}",
                event["exit_code"],
                clip(errors, 300)
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use serde_json::json;

    use super::*;

    fn assistant(id: u32, block: Value) -> Value {
        json!({"type": "assistant", "message": {"id": id, "content": [block]}})
    }

    fn user(block: Value) -> Value {
        json!({"type": "user", "message": {"content": [block]}})
    }

    #[test]
    fn the_final_message_is_each_reply_that_ended_a_turn() {
        let events = [
            assistant(1, json!({"text": "Let me look."})),
            assistant(1, json!({"id": "t", "name": "Bash"})),
            user(json!({"tool_use_id": "t"})),
            assistant(2, json!({"text": "The tests conflict."})),
            user(json!({"text": "Stop hook feedback"})),
            assistant(3, json!({"text": "Nothing more."})),
            json!({"type": "result", "result": "Nothing more."}),
            assistant(4, json!({"text": "The build has ended."})),
            json!({"type": "result", "result": "The build has ended."}),
        ];
        let mut stream = Stream::default();
        let mut transcript = Transcript::default();
        for event in events {
            stream.read(event, &mut transcript);
        }
        let expected = "The tests conflict.\n\nNothing more.\n\nThe build has ended.";
        assert_eq!(transcript.final_message, expected);
    }

    #[test]
    fn every_recording_gives_its_expected_values() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/claude-code");
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let cases = expected["cases"].as_object().unwrap();
        assert_eq!(cases.len(), 9);
        for (file, case) in cases {
            let mut stream = Stream::default();
            let mut transcript = Transcript::default();
            let recording = fs::read(folder.join(file)).unwrap();
            for chunk in recording.chunks(777) {
                stream.feed(chunk, &mut transcript);
            }

            let tools: Value = transcript
                .tool_calls()
                .map(|call| call.name.clone())
                .collect();
            assert_eq!(tools, case["tool_calls"], "{file}");
            assert_eq!(
                transcript.final_message,
                case["final_text"].as_str().unwrap_or_default(),
                "{file}"
            );
            let ending = match (case["outcome"].as_str().unwrap(), &case["api_error_status"]) {
                ("success", _) => Some(Turn::Replied),
                ("killed", _) => None,
                ("max_turns", _) => Some(Turn::HitLimit(Limit::Turns)),
                ("budget_exceeded", Value::Null) => Some(Turn::HitLimit(Limit::Budget)),
                _ => Some(Turn::Failed(case["error"].as_str().unwrap().to_owned())),
            };
            assert_eq!(stream.result(), ending, "{file}");
        }
    }
}
