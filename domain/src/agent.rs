//! The agents, and the protocols in which they ask a model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::AcpAgent;

/// The key in [`AgentSpec::pins`] of the model that an agent uses when none is named.
pub const DEFAULT_PIN: &str = "default";

/// The agent and its settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentSpec {
    /// Which agent.
    pub kind: AgentKind,
    /// The model. Unset: the agent's own choice.
    pub model: Option<String>,
    /// How hard the model reasons. Unset: the agent's own choice.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub effort: Option<String>,
    /// Further command-line arguments.
    pub args: Vec<String>,
    /// The release to download. Unset: the one on `PATH`, or else this release's choice.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub version: Option<String>,
    /// Whether Claude Code gets the subscription token itself, and goes around the gateway.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub token_in_sandbox: bool,
    /// The models that the user's account has for short names such as `sonnet`, and for [`DEFAULT_PIN`].
    #[serde(skip_serializing_if = "crate::is_default")]
    pub pins: BTreeMap<String, String>,
}

impl AgentSpec {
    /// The model for a task that names none. Unset: the agent's own choice.
    pub fn usual_model(&self) -> Option<&str> {
        let of_file = self.kind.acp().and_then(|agent| agent.model.as_ref());
        let usual = self.model.as_ref().or(self.pins.get(DEFAULT_PIN));
        usual.or(of_file).map(String::as_str)
    }

    /// That model, with a short name replaced by what the account has for it.
    pub fn pinned_model(&self) -> Option<&str> {
        let model = self.usual_model()?;
        let pinned = self.pins.get(model.trim_end_matches("[1m]"));
        Some(pinned.map_or(model, String::as_str))
    }

    /// For an agent that goes around the gateway: the variable with its key, and the hosts it needs.
    pub fn direct_access(&self) -> Option<(&'static str, &'static [&'static str])> {
        let service = self.kind.descriptor().own_service?;
        (service.is_only_way || self.token_in_sandbox)
            .then_some((service.key_variable, service.hosts))
    }
}

/// Whether `text` can be the number of an agent's release. It is then safe in a path and a command.
pub fn is_version(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
}

/// An agent that workers know how to drive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
    /// An agent that speaks the Agent Client Protocol, as a file describes it.
    Acp(Box<AcpAgent>),
    /// No agent: a task's workspace is graded as it is.
    #[serde(rename = "none")]
    Absent,
}

/// All that is known of an agent outside its adapter in the worker.
#[derive(Clone, Copy, Debug)]
pub struct AgentDescriptor {
    /// The name used in flags and results.
    pub name: &'static str,
    /// Its line in `skilltrial list`.
    pub about: &'static str,
    /// The protocols that it can speak to the gateway, its favourite first.
    pub protocols: &'static [Protocol],
    /// The provider that it uses unless it is told otherwise.
    pub usual_provider: &'static str,
    /// Whether it understands Claude Code's short names of models, such as `sonnet`.
    pub takes_aliases: bool,
    /// The levels of reasoning effort that it can be given.
    pub efforts: &'static [&'static str],
    /// Whether text can be added to its system prompt.
    pub takes_prompt: bool,
    /// Whether it can be denied tools.
    pub takes_denied_tools: bool,
    /// Whether it reports a shell command that failed as one that succeeded.
    pub hides_exit_codes: bool,
    /// Its program, if a worker must have one.
    pub program: Option<Program>,
    /// Its maker's service, which it can reach around the gateway.
    pub own_service: Option<OwnService>,
    /// How a rehearsal has it open a skill. Unset: that has not been run for real.
    pub opens_skills: Option<SkillOpening>,
    /// Which of a skill's hooks and servers it runs.
    pub parts: Parts,
}

/// How an agent's program lies on disk, and where it comes from.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// Its name on `PATH`.
    pub command: &'static str,
    /// The files that its folder must have, the one that starts it first. Empty: it is one executable.
    pub package: &'static [&'static str],
    /// The Linux executable in that folder. Unset: it has none, or is one itself.
    pub executable: Option<&'static str>,
    /// Where the program is, in the folders that its installers make.
    pub places: &'static [&'static str],
    /// Unset: its maker publishes no release with a checksum.
    pub download: Option<Download>,
}

/// Where an agent's releases are published.
#[derive(Clone, Copy, Debug)]
pub struct Download {
    /// The release that skilltrial is tested with.
    pub version: &'static str,
    /// A pip requirement for that release, and its wheels' SHA-256 for x86-64 and Arm.
    pub pinned: Option<(&'static str, [&'static str; 2])>,
    /// The package of any release that is not pinned.
    pub package: Package,
}

/// A package's name in its index.
#[derive(Clone, Copy, Debug)]
pub enum Package {
    /// One that pip fetches.
    Wheel(&'static str),
    /// One that npm fetches. `{cpu}` stands for `x64` or `arm64`.
    Npm(&'static str),
}

/// A service that an agent reaches with a real key in its sandbox.
#[derive(Clone, Copy, Debug)]
pub struct OwnService {
    /// The variable with that key.
    pub key_variable: &'static str,
    /// The hosts that it needs.
    pub hosts: &'static [&'static str],
    /// Whether it can't go through the gateway at all.
    pub is_only_way: bool,
}

/// How an agent opens a skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkillOpening {
    /// With Claude Code's `Skill` tool.
    SkillTool,
    /// By reading its file.
    ReadsFile,
}

/// Which of a skill's hooks and servers an agent runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parts {
    /// All of them.
    All,
    /// Every server, and the hooks of a plugin that has no manifest at this path. That one may name others.
    ServersAndPluginHooks(&'static str),
    /// Only the servers that are not a plugin's.
    ProjectServers,
    /// None of them.
    Nothing,
}

impl AgentKind {
    /// The agents that `--agent` takes.
    pub const NAMED: &[Self] = &[
        Self::ClaudeCode,
        Self::Codex,
        Self::OpenCode,
        Self::GeminiCli,
        Self::CursorCli,
        Self::Builtin,
        Self::Oracle,
    ];

    /// Reads `NAME` or `NAME@VERSION`. The error is the remedy.
    pub fn parse(text: &str) -> Result<(Self, Option<String>), String> {
        let text = text.trim().to_lowercase();
        let Some((name, version)) = text.split_once('@') else {
            return Ok((Self::named(&text)?, None));
        };
        let kind = Self::named(name)?;
        if !kind.is_program() {
            return Err(format!("{name} is part of skilltrial, and has no versions"));
        }
        let version = version.trim_start_matches('v');
        if !is_version(version) {
            return Err("give a release's number after the @".to_owned());
        }
        Ok((kind, Some(version.to_owned())))
    }

    fn named(name: &str) -> Result<Self, String> {
        for kind in Self::NAMED {
            // `claude`, `gemini` and `cursor` are what people call them.
            if kind.name() == name || kind.name().split('-').next() == Some(name) {
                return Ok(kind.clone());
            }
        }
        let names: Vec<_> = Self::NAMED.iter().map(Self::name).collect();
        Err(format!("choose from {}", names.join(", ")))
    }

    /// What it is, and what it needs.
    pub fn descriptor(&self) -> &'static AgentDescriptor {
        match self {
            Self::ClaudeCode => &CLAUDE_CODE,
            Self::Codex => &CODEX,
            Self::OpenCode => &OPENCODE,
            Self::GeminiCli => &GEMINI_CLI,
            Self::CursorCli => &CURSOR_CLI,
            Self::Builtin => &BUILTIN,
            Self::Oracle => &ORACLE,
            Self::Command(_) => &COMMAND,
            Self::Acp(agent) => match agent.protocol {
                Protocol::Messages => &ACP_ON_MESSAGES,
                Protocol::Responses => &ACP_ON_RESPONSES,
                Protocol::ChatCompletions => &ACP_ON_CHAT,
                Protocol::Gemini => &ACP_ON_GEMINI,
            },
            Self::Absent => &ABSENT,
        }
    }

    /// The name used in flags and results.
    pub fn name(&self) -> &str {
        self.acp()
            .map_or(self.descriptor().name, |agent| &agent.name)
    }

    /// Its description, if it comes from an agent file.
    pub fn acp(&self) -> Option<&AcpAgent> {
        match self {
            Self::Acp(agent) => Some(agent),
            _ => None,
        }
    }

    /// The protocols that it can speak to the gateway, its favourite first.
    pub fn protocols(&self) -> &'static [Protocol] {
        self.descriptor().protocols
    }

    /// Whether it is a program of its own, which a worker must have.
    pub fn is_program(&self) -> bool {
        self.descriptor().program.is_some()
    }

    /// The agents that are.
    pub fn programs() -> impl Iterator<Item = Self> {
        Self::NAMED.iter().filter(|kind| kind.is_program()).cloned()
    }

    /// Whether it works without a model.
    pub fn needs_no_model(&self) -> bool {
        self.protocols().is_empty() && self.descriptor().own_service.is_none()
    }
}

/// Every level that a provider knows, for an agent that passes it on as it is.
const API_EFFORTS: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max"];

const ABSENT: AgentDescriptor = AgentDescriptor {
    name: "none",
    about: "Does nothing",
    protocols: &[],
    usual_provider: "anthropic",
    takes_aliases: true,
    efforts: &[],
    takes_prompt: false,
    takes_denied_tools: false,
    hides_exit_codes: false,
    program: None,
    own_service: None,
    opens_skills: None,
    parts: Parts::Nothing,
};

const CLAUDE_CODE: AgentDescriptor = AgentDescriptor {
    name: "claude-code",
    about: "Anthropic's Claude Code (the default)",
    protocols: &[Protocol::Messages],
    efforts: &["low", "medium", "high", "xhigh", "max"],
    takes_prompt: true,
    takes_denied_tools: true,
    program: Some(Program {
        command: "claude",
        package: &[],
        executable: None,
        places: &[
            "claude",
            "bin/claude",
            "package/claude",
            "_bundled/claude",
            "claude_agent_sdk/_bundled/claude",
        ],
        download: Some(Download {
            version: "2.1.358",
            pinned: Some((
                "claude-agent-sdk==0.2.205",
                [
                    "54c62ab2fca0ba1ecb5c6b90949e2bd67a0de24390534252a5170a984974ffa8",
                    "c6e9fb6d6eac3a9b5486aac2e7f34ee13807b5022f869f77199752b62e2f1ade",
                ],
            )),
            package: Package::Npm("@anthropic-ai/claude-code-linux-{cpu}"),
        }),
    }),
    own_service: Some(OwnService {
        key_variable: "CLAUDE_CODE_OAUTH_TOKEN",
        hosts: &["api.anthropic.com"],
        is_only_way: false,
    }),
    opens_skills: Some(SkillOpening::SkillTool),
    parts: Parts::All,
    ..ABSENT
};

const CODEX: AgentDescriptor = AgentDescriptor {
    name: "codex",
    about: "OpenAI's Codex CLI",
    protocols: &[Protocol::Responses],
    usual_provider: "openai",
    takes_aliases: false,
    efforts: API_EFFORTS,
    takes_prompt: true,
    program: Some(Program {
        command: "codex",
        // Without its second executable, every tool call of a current model fails in silence.
        package: &["bin/codex", "bin/codex-code-mode-host"],
        executable: Some("bin/codex"),
        places: &["", "codex_cli_bin"],
        download: Some(Download {
            version: "0.169.0",
            pinned: Some((
                "openai-codex-cli-bin==0.169.0",
                [
                    "8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5",
                    "23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222",
                ],
            )),
            package: Package::Wheel("openai-codex-cli-bin"),
        }),
    }),
    opens_skills: Some(SkillOpening::ReadsFile),
    parts: Parts::ServersAndPluginHooks(".codex-plugin/plugin.json"),
    ..ABSENT
};

const OPENCODE: AgentDescriptor = AgentDescriptor {
    name: "opencode",
    about: "OpenCode",
    protocols: &[
        Protocol::Messages,
        Protocol::Responses,
        Protocol::ChatCompletions,
    ],
    takes_aliases: false,
    program: Some(Program {
        command: "opencode",
        package: &[],
        executable: None,
        places: &["opencode", "bin/opencode", "package/bin/opencode"],
        download: Some(Download {
            version: "1.19.5",
            pinned: None,
            package: Package::Npm("opencode-linux-{cpu}"),
        }),
    }),
    parts: Parts::ProjectServers,
    ..ABSENT
};

const GEMINI_CLI: AgentDescriptor = AgentDescriptor {
    name: "gemini-cli",
    about: "Google's Gemini CLI",
    protocols: &[Protocol::Gemini],
    usual_provider: "gemini",
    takes_aliases: false,
    hides_exit_codes: true,
    program: Some(Program {
        command: "gemini",
        package: &["bundle/gemini.js"],
        executable: None,
        places: &["", "package"],
        download: Some(Download {
            version: "0.72.0",
            pinned: None,
            package: Package::Npm("@google/gemini-cli"),
        }),
    }),
    parts: Parts::ProjectServers,
    ..ABSENT
};

const CURSOR_CLI: AgentDescriptor = AgentDescriptor {
    name: "cursor-cli",
    about: "Cursor's CLI, on Cursor's own service",
    program: Some(Program {
        command: "cursor-agent",
        package: &["cursor-agent", "index.js"],
        executable: Some("node"),
        places: &["", "dist-package"],
        download: None,
    }),
    own_service: Some(OwnService {
        key_variable: "CURSOR_API_KEY",
        hosts: &["*.cursor.sh", "cursor.com"],
        is_only_way: true,
    }),
    parts: Parts::ProjectServers,
    ..ABSENT
};

const BUILTIN: AgentDescriptor = AgentDescriptor {
    name: "builtin",
    about: "A loop with one shell tool, which needs nothing installed",
    protocols: &[Protocol::Messages, Protocol::ChatCompletions],
    efforts: API_EFFORTS,
    takes_prompt: true,
    opens_skills: Some(SkillOpening::ReadsFile),
    ..ABSENT
};

const ORACLE: AgentDescriptor = AgentDescriptor {
    name: "oracle",
    about: "Applies each task's reference solution, with no model",
    ..ABSENT
};

const COMMAND: AgentDescriptor = AgentDescriptor {
    name: "command",
    about: "A shell command",
    protocols: &[
        Protocol::Messages,
        Protocol::Responses,
        Protocol::ChatCompletions,
        Protocol::Gemini,
    ],
    ..ABSENT
};

const ACP_ON_MESSAGES: AgentDescriptor = AgentDescriptor {
    name: "acp",
    about: "An agent that a file describes",
    protocols: &[Protocol::Messages],
    takes_aliases: false,
    opens_skills: Some(SkillOpening::ReadsFile),
    parts: Parts::ProjectServers,
    ..ABSENT
};

const ACP_ON_RESPONSES: AgentDescriptor = AgentDescriptor {
    protocols: &[Protocol::Responses],
    usual_provider: "openai",
    ..ACP_ON_MESSAGES
};

const ACP_ON_CHAT: AgentDescriptor = AgentDescriptor {
    protocols: &[Protocol::ChatCompletions],
    ..ACP_ON_RESPONSES
};

const ACP_ON_GEMINI: AgentDescriptor = AgentDescriptor {
    protocols: &[Protocol::Gemini],
    usual_provider: "gemini",
    ..ACP_ON_MESSAGES
};

/// How a model is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
