//! The thing under test.

use serde::{Deserialize, Serialize};

use crate::Digest;

/// In the bundle of a project set-up: the folder of the project's files that its hooks and servers run.
pub const CARRIED_FOLDER: &str = ".carried";

/// How a skill is installed, and so how its bundle is laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SkillKind {
    /// A whole plugin folder.
    Plugin,
    /// `CLAUDE.md`, with the files that it imports.
    #[default]
    Instructions,
    /// One folder for each `SKILL.md`.
    SkillsDir,
    /// `.claude/`, with the project's `CLAUDE.md` and `.mcp.json`.
    Project,
    /// A plugin that ships with the agent. It has no bundle.
    Builtin,
}

impl SkillKind {
    /// The name used in results and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plugin => "plugin",
            Self::Instructions => "instructions",
            Self::SkillsDir => "skills-dir",
            Self::Project => "project",
            Self::Builtin => "builtin",
        }
    }

    /// Whether that file of such a skill's bundle is among its standing instructions.
    pub fn holds_instructions(self, path: &str) -> bool {
        match (self, path.strip_prefix(".claude/")) {
            (Self::Instructions, _) => true,
            (Self::Project, Some(inside)) => inside == "CLAUDE.md" || inside.starts_with("rules/"),
            (Self::Project, None) => path != ".mcp.json" && !path.starts_with(CARRIED_FOLDER),
            _ => false,
        }
    }
}

/// A skill, pinned by content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Skill {
    /// Its name in results.
    pub id: String,
    /// How it is installed.
    pub kind: SkillKind,
    /// Its files.
    pub bundle: Option<Digest>,
    /// The name that the agent knows a plugin by.
    pub plugin: Option<String>,
    /// The version that a plugin's manifest gives.
    pub version: Option<String>,
    /// The `SKILL.md` folders in it.
    pub folders: Vec<SkillFolder>,
    /// A few distinctive lines of its instructions, by which a request is seen to hold them.
    pub instruction_marks: Vec<String>,
    /// Whether it has hooks, commands, agents or MCP servers, which act without showing text.
    pub has_machinery: bool,
    /// The events that its hooks listen to.
    pub hook_events: Vec<String>,
    /// The names of a project's commands and subagents, and of its MCP servers as `mcp__NAME__`.
    pub callables: Vec<String>,
    /// The commit that it was fetched from.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub origin: Option<Origin>,
}

/// Where a fetched skill came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// `owner/repo` on GitHub, or a URL without its credentials.
    pub repo: String,
    /// The branch, tag or commit that was asked for, or `HEAD`.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The commit.
    pub sha: String,
    /// The file or folder in the repository, unless it is the whole.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub path: Option<String>,
}

impl Skill {
    /// Its commit, or `local`, or `builtin`.
    pub fn sha(&self) -> &str {
        match &self.origin {
            Some(origin) => &origin.sha,
            None if self.kind == SkillKind::Builtin => "builtin",
            None => "local",
        }
    }

    /// The name by which an agent lists and invokes one of its folders.
    pub fn qualified_name(&self, folder: &SkillFolder) -> String {
        match &self.plugin {
            Some(plugin) => format!("{plugin}:{}", folder.name),
            None => folder.name.clone(),
        }
    }

    /// Its own name for the MCP server that Claude Code lists under that name, if that is its server.
    pub fn own_server<'a>(&self, listed: &'a str) -> Option<&'a str> {
        match &self.plugin {
            Some(plugin) => listed.strip_prefix(&format!("plugin:{plugin}:")),
            None => self
                .callables
                .contains(&format!("mcp__{listed}__"))
                .then_some(listed),
        }
    }

    /// Whether a hook called `Event:matcher` may be this skill's.
    pub fn owns_hook(&self, name: &str) -> bool {
        self.hook_events
            .iter()
            .any(|event| name.split(':').next() == Some(event))
    }
}

/// One `SKILL.md` and its folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SkillFolder {
    /// The folder's name.
    pub name: String,
    /// The name in its front matter. Unset: it has no front matter with a description.
    pub declared_name: Option<String>,
    /// The folder's path in the bundle.
    pub path: String,
    /// What tells the model when to use it.
    pub description: String,
    /// A few distinctive lines of its body.
    pub body_marks: Vec<String>,
    /// Whether its author hid it from the model, for people to invoke.
    pub manual_only: bool,
    /// Whether its author hid it from people, so that the agent's own list leaves it out.
    pub model_only: bool,
    /// Whether it is offered only once the agent touches certain paths.
    pub conditional: bool,
}

impl SkillFolder {
    /// The path of its `SKILL.md` in the bundle.
    pub fn file(&self) -> String {
        format!("{}/SKILL.md", self.path)
            .trim_start_matches('/')
            .to_owned()
    }
}
