//! The agents, and the protocols in which they ask a model.

use serde::{Deserialize, Serialize};

/// The agent and its settings, the same in every arm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentSpec {
    /// Which agent.
    pub kind: AgentKind,
    /// The model. Unset: the agent's own choice.
    pub model: Option<String>,
    /// Further command-line arguments.
    pub args: Vec<String>,
    /// The release to download. Unset: the one on `PATH`, or else this release's choice.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub version: Option<String>,
    /// Whether Claude Code gets the subscription token itself, and goes around the gateway.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub token_in_sandbox: bool,
}

impl AgentSpec {
    /// For an agent that goes around the gateway: the variable with its key, and the hosts it needs.
    pub fn direct_access(&self) -> Option<(&'static str, &'static [&'static str])> {
        match self.kind {
            AgentKind::CursorCli => Some(("CURSOR_API_KEY", &["*.cursor.sh", "cursor.com"])),
            AgentKind::ClaudeCode if self.token_in_sandbox => {
                Some(("CLAUDE_CODE_OAUTH_TOKEN", &["api.anthropic.com"]))
            }
            _ => None,
        }
    }
}

/// An agent that workers know how to drive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AgentKind {
    /// The Claude Code CLI.
    #[default]
    ClaudeCode,
    /// OpenAI's Codex CLI.
    Codex,
    /// OpenCode.
    #[serde(rename = "opencode")]
    OpenCode,
    /// Google's Gemini CLI.
    GeminiCli,
    /// Cursor's CLI, which talks only to Cursor's own service.
    CursorCli,
    /// A small loop with one shell tool, which needs nothing installed.
    Builtin,
    /// Applies the task's reference solution.
    Oracle,
    /// A shell command.
    Command(String),
}

impl AgentKind {
    /// The agents that are programs of their own, which a worker must have.
    pub const PROGRAMS: [Self; 5] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::OpenCode,
        Self::GeminiCli,
        Self::CursorCli,
    ];

    /// The protocols that it can speak to the gateway, its favourite first.
    pub fn protocols(&self) -> &'static [Protocol] {
        use Protocol::*;
        match self {
            Self::ClaudeCode => &[Messages],
            Self::Codex => &[Responses],
            Self::OpenCode => &[Messages, Responses, ChatCompletions],
            Self::GeminiCli => &[Gemini],
            Self::Builtin => &[Messages, ChatCompletions],
            Self::Command(_) => &[Messages, Responses, ChatCompletions, Gemini],
            Self::CursorCli | Self::Oracle => &[],
        }
    }

    /// The name used in flags and results.
    pub fn name(&self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::GeminiCli => "gemini-cli",
            Self::CursorCli => "cursor-cli",
            Self::Builtin => "builtin",
            Self::Oracle => "oracle",
            Self::Command(_) => "command",
        }
    }
}

/// How a model is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protocol {
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
    /// OpenAI's Chat Completions.
    ChatCompletions,
    /// Google's `generateContent`.
    Gemini,
}
