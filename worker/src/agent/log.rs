//! What every agent but Claude Code keeps of its events, and the agent-neutral names of tools.

use std::collections::HashMap;

use serde_json::{Value, json};
use skilltrial_domain::{SHELL_TOOL, Step, Tokens, ToolCall, Transcript};

use crate::agent::Turn;

/// Other agents' names for tools, each with Claude Code's.
const TOOLS: [(&[&str], &str); 10] = [
    (
        &["bash", "run_shell_command", "command_execution", "shell"],
        SHELL_TOOL,
    ),
    (&["read", "read_file"], "Read"),
    (&["write", "write_file"], "Write"),
    (&["edit", "replace", "apply_patch", "file_change"], "Edit"),
    (&["glob"], "Glob"),
    (&["grep", "grep_search"], "Grep"),
    (&["skill", "activate_skill"], "Skill"),
    (&["task", "invoke_agent", "collab_tool_call"], "Agent"),
    (
        &["todowrite", "write_todos", "todo_list", "updateTodos"],
        "TodoWrite",
    ),
    (&["list_directory", "ls"], "LS"),
];

#[derive(Default)]
pub(super) struct Log {
    pub session: Option<String>,
    /// How the turn ended, by the agent's own account.
    pub ending: Option<Turn>,
    pub tokens: Option<Tokens>,
    /// The names of the MCP servers, by which their tools are told from others.
    pub servers: Vec<String>,
    /// Whether the transcript may grow no more.
    pub is_full: bool,
    /// The index in the transcript of each call that has no result yet, by its id.
    open_calls: HashMap<String, usize>,
    /// How much of the final message came before the agent's latest words.
    replied_bytes: usize,
    /// Whether those words ended no turn, as when a call followed them.
    was_no_reply: bool,
}

impl Log {
    pub fn begin_turn(&mut self, transcript: &mut Transcript) {
        self.open_calls.clear();
        self.replied_bytes = 0;
        transcript.final_message.clear();
    }

    pub fn add_tokens(&mut self, tokens: Tokens) {
        *self.tokens.get_or_insert_default() += tokens;
    }

    /// The agent has said something, which is a reply unless a call comes next.
    pub fn say(&mut self, text: &str, transcript: &mut Transcript) {
        if self.was_no_reply {
            transcript.final_message.truncate(self.replied_bytes);
        }
        self.was_no_reply = false;
        if self.is_full {
            transcript.final_message.clear();
        }
        self.replied_bytes = transcript.final_message.len();
        transcript.add_reply(text);
        if !self.is_full {
            transcript.steps.push(Step::Agent(text.to_owned()));
        }
    }

    /// As [`Self::say`], for a piece that may go on from the agent's last words.
    pub fn say_more(&mut self, text: &str, transcript: &mut Transcript) {
        match transcript.steps.last_mut() {
            _ if self.is_full => {}
            Some(Step::Agent(said)) => {
                said.push_str(text);
                transcript.final_message.push_str(text);
            }
            _ => self.say(text, transcript),
        }
    }

    /// The response was cut off, and what comes next takes its place.
    pub fn discard_reply(&mut self) {
        self.was_no_reply = true;
    }

    /// Notes a call, unless it is open already.
    pub fn call(&mut self, id: &str, tool: &str, input: &Value, transcript: &mut Transcript) {
        self.was_no_reply = true;
        if self.is_full || self.open_calls.contains_key(id) {
            return;
        }
        self.open_calls
            .insert(id.to_owned(), transcript.steps.len());
        let call = self.neutral_call(tool, input);
        transcript.steps.push(Step::Tool(call));
    }

    /// Replaces what is known of a call that is open.
    pub fn revise(&self, id: &str, tool: &str, input: &Value, transcript: &mut Transcript) {
        if let Some(index) = self.open_calls.get(id) {
            transcript.steps[*index] = Step::Tool(self.neutral_call(tool, input));
        }
    }

    fn neutral_call(&self, tool: &str, input: &Value) -> ToolCall {
        let name = self.neutral_name(tool);
        let fields = input.as_object().into_iter().flatten();
        let input = fields
            .map(|(key, value)| (neutral_key(&name, key), value.clone()))
            .collect();
        ToolCall {
            name,
            input,
            ..ToolCall::default()
        }
    }

    pub fn answer(&mut self, id: &str, output: &str, succeeded: bool, transcript: &mut Transcript) {
        if let Some(Step::Tool(call)) = self
            .open_calls
            .remove(id)
            .and_then(|at| transcript.steps.get_mut(at))
        {
            call.output = output.to_owned();
            call.succeeded = Some(succeeded);
        }
    }

    /// As [`Self::answer`], for an agent that has no tool for skills and uses one by reading it.
    pub fn answer_or_use_skill(
        &mut self,
        id: &str,
        output: &str,
        succeeded: bool,
        transcript: &mut Transcript,
    ) {
        let index = self.open_calls.get(id).copied();
        self.answer(id, output, succeeded, transcript);
        let Some(Step::Tool(call)) = index.and_then(|at| transcript.steps.get_mut(at)) else {
            return;
        };
        let asked = call.input["command"]
            .as_str()
            .or(call.input["file_path"].as_str())
            .unwrap_or_default();
        let is_read = succeeded
            && output.contains("description:")
            && [SHELL_TOOL, "Read"].contains(&&*call.name);
        if !is_read {
            return;
        }
        let paths = asked.split(|c: char| c.is_whitespace() || "'\";&|".contains(c));
        let mut uses: Vec<_> = paths
            .filter_map(skill_at)
            .take(50)
            .map(skill_call)
            .collect();
        // A command that does more than read stays, for the graders to see.
        if !asked.contains([';', '&', '|', '<', '>', '$', '`', '\n']) && !uses.is_empty() {
            *call = ToolCall {
                output: output.to_owned(),
                ..uses.remove(0)
            };
        }
        transcript.steps.extend(uses.into_iter().map(Step::Tool));
    }

    pub fn neutral_name(&self, tool: &str) -> String {
        if let Some((_, neutral)) = TOOLS.iter().find(|(names, _)| names.contains(&tool)) {
            return (*neutral).to_owned();
        }
        // Of `shop` and `shop_admin`, the longer name is the one meant.
        let served = self
            .servers
            .iter()
            .filter_map(|server| Some((server, name_in_server(tool, server)?)))
            .max_by_key(|(server, _)| server.len());
        match served {
            Some((server, name)) => format!("mcp__{server}__{name}"),
            None => tool.to_owned(),
        }
    }
}

/// The `NAME` of a tool that is called `SERVER_NAME`, `mcp_SERVER_NAME`, `SERVER/NAME` or the like.
fn name_in_server<'a>(tool: &'a str, server: &str) -> Option<&'a str> {
    let tool = tool.strip_prefix("mcp_").unwrap_or(tool);
    // Where tools are called from code, a name has no dashes.
    let rest = tool.strip_prefix(server);
    let rest = rest.or(tool.strip_prefix(&server.replace('-', "_")))?;
    ["__", "_", "/", "."]
        .into_iter()
        .find_map(|separator| rest.strip_prefix(separator))
}

/// Claude Code's name for an input of `tool`.
fn neutral_key<'a>(tool: &str, key: &'a str) -> &'a str {
    match (tool, key) {
        ("Skill", "name") => "skill",
        ("Read" | "Write" | "Edit", "path") => "file_path",
        _ if tool.starts_with("mcp__") => key,
        (_, "filePath") => "file_path",
        (_, "oldString") => "old_string",
        (_, "newString") => "new_string",
        _ => key,
    }
}

fn skill_call(skill: String) -> ToolCall {
    ToolCall {
        name: "Skill".to_owned(),
        input: json!({"skill": skill}),
        output: String::new(),
        succeeded: Some(true),
    }
}

/// The name of the skill whose `SKILL.md` is at `path`, with its plugin's if it is in one.
fn skill_at(path: &str) -> Option<String> {
    let name = path.strip_suffix("/SKILL.md")?.rsplit('/').next()?;
    let plugin = path
        .split_once("/plugins/cache/")
        .and_then(|(_, rest)| rest.split('/').nth(1));
    Some(plugin.map_or(name.to_owned(), |plugin| format!("{plugin}:{name}")))
}
