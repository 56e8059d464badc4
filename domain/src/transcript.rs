//! What an agent said and did, whichever agent it was.

use serde::{Deserialize, Serialize};

/// The name of the shell tool in a [`Transcript`].
pub const SHELL_TOOL: &str = "Bash";

/// An agent-neutral transcript. Tools go by Claude Code's names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Transcript {
    /// The version of this document.
    pub format_version: u32,
    /// What happened, in order.
    pub steps: Vec<Step>,
    /// The agent's answer to the last message: each reply with which it ended a turn. A hook or a
    /// background command can give it more than one.
    pub final_message: String,
    /// Its answers to the messages before that.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub earlier_answers: Vec<String>,
    /// Whether a shell command that failed may be shown as one that succeeded.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub hides_exit_codes: bool,
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// The user wrote.
    User(String),
    /// The agent wrote.
    Agent(String),
    /// The agent, or one of its subagents, called a tool.
    Tool(ToolCall),
}

/// A tool call, paired with its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolCall {
    /// The tool.
    pub name: String,
    /// Its arguments.
    pub input: serde_json::Value,
    /// What it returned.
    pub output: String,
    /// Whether it succeeded; `None` if it never returned.
    pub succeeded: Option<bool>,
}

impl std::fmt::Display for ToolCall {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ending = match self.succeeded {
            Some(true) => "result",
            Some(false) => "error",
            None => "no result",
        };
        writeln!(
            formatter,
            "[tool {}]\n{}\n[{ending}]\n{}",
            self.name, self.input, self.output
        )
    }
}

impl Transcript {
    /// Adds a reply that ended a turn to the final message.
    pub fn add_reply(&mut self, reply: &str) {
        if !self.final_message.is_empty() && !reply.is_empty() {
            self.final_message.push_str("\n\n");
        }
        self.final_message.push_str(reply);
    }

    /// All that the agent told the user.
    pub fn told(&self) -> String {
        let answers = self.earlier_answers.iter().chain([&self.final_message]);
        answers.map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }

    /// Every tool call, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.steps.iter().filter_map(|step| match step {
            Step::Tool(call) => Some(call),
            Step::User(_) | Step::Agent(_) => None,
        })
    }

    /// What the agent said and did, as text. `shown` picks the tool calls. The user's words are
    /// left out, so that a pattern can't match the prompt.
    pub fn trace(&self, shown: impl Fn(&ToolCall) -> bool) -> String {
        let mut trace = String::new();
        for step in &self.steps {
            match step {
                Step::Agent(text) => trace += &format!("[agent]\n{text}\n"),
                Step::Tool(call) if shown(call) => trace += &call.to_string(),
                Step::Tool(_) | Step::User(_) => {}
            }
        }
        trace
    }

    /// What the agent said, and each tool with its arguments on one line. No result is among them,
    /// since a skill's own words come back as one.
    pub fn actions(&self) -> String {
        let mut actions = String::new();
        for step in &self.steps {
            match step {
                Step::Agent(text) => actions += &format!("{text}\n"),
                Step::Tool(call) => {
                    let arguments = call
                        .input
                        .as_object()
                        .into_iter()
                        .flat_map(|all| all.values());
                    let arguments = Vec::from_iter(arguments.map(crate::as_text)).join(" ");
                    actions += &format!("{} {}\n", call.name, arguments.replace('\n', " "));
                }
                Step::User(_) => {}
            }
        }
        actions
    }

    /// Every command given to the shell tool.
    pub fn shell_commands(&self) -> impl Iterator<Item = &str> {
        let shell_calls = self.tool_calls().filter(|call| call.name == SHELL_TOOL);
        shell_calls.filter_map(|call| call.input["command"].as_str())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn actions_have_each_call_on_one_plain_line_and_no_result() {
        let call = ToolCall {
            name: "Bash".to_owned(),
            input: json!({"command": "cd a\ngit commit -m \"fix\""}),
            output: "Never use --force".to_owned(),
            succeeded: Some(true),
        };
        let transcript = Transcript {
            steps: vec![
                Step::User("Go".to_owned()),
                Step::Tool(call),
                Step::Agent("Done".to_owned()),
            ],
            ..Transcript::default()
        };
        assert_eq!(
            transcript.actions(),
            "Bash cd a git commit -m \"fix\"\nDone\n"
        );
    }
}
