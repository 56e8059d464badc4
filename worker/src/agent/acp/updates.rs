//! Turns a session's updates into the steps of a transcript.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    ContentBlock, SessionUpdate, ToolCall, ToolCallContent, ToolCallStatus, ToolKind,
};
use serde_json::{Map, Value};
use skilltrial_domain::{SHELL_TOOL, Transcript, json::items};

use super::terminals::Terminals;
use crate::agent::log::Log;

#[derive(Default)]
pub(super) struct Updates {
    log: Log,
    /// The turn's calls by id, each as its updates have left it.
    calls: HashMap<String, ToolCall>,
    /// The terminal in which each of them ran, if it ran in one.
    terminal_of: HashMap<String, String>,
    /// Whether any shell call has come with its command. Unset: there was no such call.
    shows_commands: Option<bool>,
    /// How many shell calls it has called completed.
    completed_commands: u64,
}

impl Updates {
    /// `servers` are the names of the session's MCP servers.
    pub fn new(servers: Vec<String>) -> Self {
        let mut updates = Self::default();
        updates.log.servers = servers;
        updates
    }

    pub fn begin_turn(&mut self, transcript: &mut Transcript) {
        self.calls.clear();
        self.terminal_of.clear();
        self.log.begin_turn(transcript);
    }

    /// Whether it has run commands, and has never said which.
    pub fn hides_commands(&self) -> bool {
        self.shows_commands == Some(false)
    }

    /// Once the transcript is full, no update adds to it.
    pub fn set_full(&mut self, is_full: bool) {
        self.log.is_full = is_full;
    }

    pub fn read(
        &mut self,
        update: SessionUpdate,
        terminals: &Terminals,
        transcript: &mut Transcript,
    ) {
        if self.log.is_full {
            return;
        }
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(content) = chunk.content
                    && !content.text.is_empty()
                {
                    self.log.say_more(&content.text, transcript);
                }
            }
            SessionUpdate::ToolCall(call) => {
                let id = call.tool_call_id.to_string();
                self.note(&id, &call, terminals, transcript);
                self.calls.insert(id, call);
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let id = update.tool_call_id.to_string();
                let known = self.calls.remove(&id);
                let mut call = known.unwrap_or_else(|| ToolCall::new(update.tool_call_id, ""));
                let had_ended = has_ended(&call);
                call.update(update.fields);
                if !had_ended {
                    self.note(&id, &call, terminals, transcript);
                }
                self.calls.insert(id, call);
            }
            _ => {}
        }
    }

    fn note(
        &mut self,
        id: &str,
        call: &ToolCall,
        terminals: &Terminals,
        transcript: &mut Transcript,
    ) {
        for content in &call.content {
            if let ToolCallContent::Terminal(terminal) = content {
                self.terminal_of
                    .insert(id.to_owned(), terminal.terminal_id.to_string());
            }
        }
        let name = self.name_of(call);
        let input = input_of(call, &name);
        if name == SHELL_TOOL {
            self.shows_commands = self.shows_commands.max(Some(input["command"] != ""));
        }
        self.log.call(id, &name, &input, transcript);
        self.log.revise(id, &name, &input, transcript);
        if has_ended(call) {
            // Some agents call any command that has run completed.
            let terminal = self.terminal_of.get(id);
            let succeeded = call.status == ToolCallStatus::Completed
                && !terminal.is_some_and(|name| terminals.has_failed(name));
            if name == SHELL_TOOL && call.status == ToolCallStatus::Completed {
                // With more commands than terminals, it has run some by itself.
                self.completed_commands += 1;
                transcript.hides_exit_codes |= self.completed_commands > terminals.count();
            }
            self.log
                .answer_or_use_skill(id, &output_of(call), succeeded, transcript);
        }
    }

    /// Claude Code's name for the tool, where its own name or its kind tells that.
    fn name_of(&self, call: &ToolCall) -> String {
        let in_meta = call.meta.as_ref().and_then(|meta| meta.get("tool_name"));
        let own = call.name.as_deref().or(in_meta.and_then(Value::as_str));
        let own = own.unwrap_or(&call.title);
        let neutral = self.log.neutral_name(own);
        if neutral != own {
            return neutral;
        }
        let by_kind = match call.kind {
            ToolKind::Execute => SHELL_TOOL,
            ToolKind::Read => "Read",
            ToolKind::Edit if own.to_lowercase().starts_with("write") => "Write",
            ToolKind::Edit => "Edit",
            ToolKind::Search => "Grep",
            _ => own,
        };
        by_kind.to_owned()
    }
}

fn has_ended(call: &ToolCall) -> bool {
    matches!(
        call.status,
        ToolCallStatus::Completed | ToolCallStatus::Failed
    )
}

/// Its arguments, with the command or the file under the key at which graders look for it.
fn input_of(call: &ToolCall, name: &str) -> Value {
    let mut input = match &call.raw_input {
        Some(Value::Object(fields)) => fields.clone(),
        // Some agents pass on the model's arguments unparsed.
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_default(),
        _ => Map::new(),
    };
    if name == SHELL_TOOL {
        let command = match input.get("command").or(input.get("cmd")) {
            Some(Value::String(command)) => command.clone(),
            Some(words) => Vec::from_iter(items(words).filter_map(Value::as_str)).join(" "),
            // A title of one word is only the tool's name.
            None if call.title.contains(' ') => call.title.clone(),
            None => String::new(),
        };
        input.insert("command".to_owned(), command.into());
    } else if ["Read", "Write", "Edit"].contains(&name)
        && let Some(location) = call.locations.first()
    {
        let path = location.path.to_string_lossy();
        input.entry("file_path").or_insert(path.into());
    }
    input.into()
}

fn output_of(call: &ToolCall) -> String {
    let mut texts = Vec::new();
    for content in &call.content {
        if let ToolCallContent::Content(content) = content
            && let ContentBlock::Text(block) = &content.content
        {
            texts.push(block.text.clone());
        }
    }
    // The content may be only a summary for people.
    let raw = match &call.raw_output {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Null) | None => String::new(),
        Some(other) => other.to_string(),
    };
    let shown = texts.join("\n");
    if raw.len() > 2 * shown.len() {
        raw
    } else {
        shown
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use skilltrial_domain::Step;

    use super::*;

    fn transcript_of(updates: &[Value]) -> Transcript {
        let mut reader = Updates::new(vec!["shop".to_owned()]);
        let mut transcript = Transcript::default();
        for update in updates {
            let update = serde_json::from_value(update.clone()).unwrap();
            reader.read(update, &Terminals::default(), &mut transcript);
        }
        transcript
    }

    fn chunk(text: &str) -> Value {
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})
    }

    #[test]
    fn a_call_is_one_step_however_its_parts_arrive() {
        let done = json!({
            "sessionUpdate": "tool_call_update",
            "toolCallId": "1",
            "status": "failed",
            "rawInput": {"command": ["make", "test"]},
            "rawOutput": "no rule",
        });
        let transcript = transcript_of(&[
            chunk("Let me look."),
            json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "…", "kind": "execute"}),
            done.clone(),
            done,
            chunk("It "),
            chunk("fails."),
        ]);
        let [Step::Agent(_), Step::Tool(call), Step::Agent(_)] = &transcript.steps[..] else {
            panic!("{transcript:?}");
        };
        assert_eq!(call.name, SHELL_TOOL);
        assert_eq!(call.input["command"], "make test");
        assert_eq!((&*call.output, call.succeeded), ("no rule", Some(false)));
        assert_eq!(transcript.final_message, "It fails.");
    }

    #[test]
    fn an_agent_that_names_no_command_is_known_to_hide_them() {
        let mut reader = Updates::default();
        let mut transcript = Transcript::default();
        for (title, hides) in [("bash", true), ("make test", false)] {
            let call = ToolCall::new(title, title).kind(ToolKind::Execute);
            reader.read(
                SessionUpdate::ToolCall(call),
                &Terminals::default(),
                &mut transcript,
            );
            assert_eq!(reader.hides_commands(), hides);
        }
    }

    #[test]
    fn tools_get_the_names_that_graders_know() {
        for (title, kind, name) in [
            ("shop_find", "other", "mcp__shop__find"),
            ("shop__find", "search", "mcp__shop__find"),
            ("shop/find", "read", "mcp__shop__find"),
            ("mcp_shop.find", "other", "mcp__shop__find"),
            ("Reading a.txt", "read", "Read"),
            ("write_text_file", "edit", "Write"),
            ("ponder", "think", "ponder"),
        ] {
            let call = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": title, "kind": kind});
            assert_eq!(
                transcript_of(&[call]).tool_calls().next().unwrap().name,
                name
            );
        }
    }
}
