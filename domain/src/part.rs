//! The parts of an arm that can be broken, and the commands that find out whether they are.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

/// In a rehearsal, the variable that names the folder where plugins are installed.
pub const SKILLS_FOLDER_VARIABLE: &str = "SKILLTRIAL_SKILLS";

/// What kind of part it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartKind {
    /// A `SKILL.md` folder.
    Skill,
    /// A hook.
    Hook,
    /// An MCP server.
    Server,
}

impl fmt::Display for PartKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Skill => "skill",
            Self::Hook => "hook",
            Self::Server => "MCP server",
        })
    }
}

/// A skill, hook or server that can't work in the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BrokenPart {
    /// Its kind.
    pub kind: PartKind,
    /// A skill's folder, a hook's event or a server's name.
    pub name: String,
    /// The id of the plugin or other source that it belongs to.
    pub source: String,
    /// Why it can't work.
    pub cause: String,
}

impl BrokenPart {
    /// Whether `--allow-broken` names it or its source, in any letter case.
    pub fn is_among(&self, names: &BTreeSet<String>) -> bool {
        names.iter().any(|name| {
            // Agents show a skill as `PLUGIN:NAME`, and a hook as `EVENT:MATCHER`.
            let short = match self.kind {
                PartKind::Hook => name.split(':').next(),
                PartKind::Skill | PartKind::Server => name.rsplit(':').next(),
            };
            name.eq_ignore_ascii_case(&self.source)
                || name.eq_ignore_ascii_case(&self.name)
                || short.is_some_and(|short| short.eq_ignore_ascii_case(&self.name))
        })
    }

    /// Its kind and name, as in "the hook `Stop`".
    pub fn label(&self) -> String {
        format!("the {} `{}`", self.kind, self.name)
    }
}

impl fmt::Display for BrokenPart {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.label(), self.cause)
    }
}

/// A shell command that a rehearsal runs in the sandbox, as the agent's user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Probe {
    /// The script for `sh`.
    pub script: String,
    /// Its standard input.
    pub input: String,
    /// For a server, which never ends: text that its last wanted line of output holds.
    pub until: Option<String>,
}

/// What a [`Probe`] printed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ProbeOutput {
    /// Its exit code. Unset: it was still running.
    pub exit_code: Option<u32>,
    /// Its standard output, or only the line that it was waited for.
    pub stdout: String,
    /// The end of its standard error.
    pub stderr: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(kind: PartKind, name: &str, given: &str) -> bool {
        let part = BrokenPart {
            kind,
            name: name.to_owned(),
            source: "marsh".to_owned(),
            cause: String::new(),
        };
        part.is_among(&BTreeSet::from([given.to_owned()]))
    }

    #[test]
    fn a_part_is_allowed_by_any_name_that_a_user_has_seen() {
        assert!(is_allowed(PartKind::Server, "docs", "plugin:marsh:docs"));
        assert!(is_allowed(PartKind::Skill, "wade", "Marsh"));
        assert!(is_allowed(PartKind::Hook, "PreToolUse", "PreToolUse:Bash"));
        assert!(!is_allowed(PartKind::Skill, "wade", "marsh:swim"));
    }
}
