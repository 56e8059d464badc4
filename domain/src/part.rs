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

/// The line of a command's output which says that a program or a library is not installed.
pub fn line_on_missing_tool(output: &str) -> Option<&str> {
    const SIGNS: [&str; 4] = [
        "command not found",
        "No module named",
        "Cannot find package",
        "bad interpreter",
    ];
    let is_from_shell = |line: &str| {
        // As in `sh: 1: jq: not found`, and `env: 'bun': No such file or directory`.
        let has_line_number = line.split(": ").any(|field| field.parse::<u32>().is_ok());
        (line.ends_with(": not found") && has_line_number)
            || (line.contains("env: ") && line.ends_with("No such file or directory"))
    };
    // Node uses the same words for a mistyped path.
    let is_from_node = |line: &str| {
        let name = line.strip_prefix("Error: Cannot find module '");
        name.is_some_and(|name| !name.starts_with(['/', '.']))
    };
    // `npx` fetches a package that is not installed, which takes a network.
    let is_from_npm = |line: &str| {
        line.starts_with("npm error")
            && ["EAI_AGAIN", "ENOTFOUND", "ENETUNREACH"]
                .iter()
                .any(|code| line.contains(code))
    };
    output.lines().map(str::trim).find(|line| {
        SIGNS.iter().any(|sign| line.contains(sign))
            || is_from_shell(line)
            || is_from_node(line)
            || is_from_npm(line)
    })
}

/// Programs that only alert a person, and so change nothing that a trial measures.
pub const NOTIFIERS: [&str; 7] = [
    "afplay",
    "aplay",
    "notify-send",
    "osascript",
    "paplay",
    "say",
    "terminal-notifier",
];

/// Why a hook that ended so could not do its work, whatever its input was.
///
/// Many hooks go on after a missing program, and exit with 0.
pub fn why_hook_cannot_run(exit_code: u64, errors: &str) -> Option<&str> {
    const FROM_INTERPRETER: [&str; 6] = [
        ": can't open file ",
        ": 0: cannot open ",
        ": command not found",
        ": invalid option",
        ": syntax error",
        ": Syntax error",
    ];
    const CRASHES: [&str; 4] = [
        "Error: Cannot find module",
        "IndentationError",
        "ReferenceError",
        "SyntaxError: invalid syntax",
    ];
    let is_of_notifier = |line: &str| {
        NOTIFIERS
            .iter()
            .any(|name| line.contains(&format!(" {name}: ")))
    };
    let mut lines = errors
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_of_notifier(line));
    let is_from_interpreter = |line: &str| FROM_INTERPRETER.iter().any(|sign| line.contains(sign));
    // Plugins and skills are installed in a folder of that name.
    let lacks_own_file = |line: &str| line.contains("/skills/") && line.contains("No such file");
    match exit_code {
        126 | 127 if errors.trim().is_empty() => Some("its command cannot be executed"),
        126 | 127 => lines.next_back(),
        0 => lines.find_map(line_on_missing_tool),
        // With 2 a hook blocks an action, and may quote the errors of the agent's own code.
        2 => lines.find(|line| is_from_interpreter(line)),
        _ => lines.find(|line| {
            line_on_missing_tool(line).is_some()
                || is_from_interpreter(line)
                || lacks_own_file(line)
                || CRASHES.iter().any(|sign| line.starts_with(sign))
        }),
    }
}

/// The error with which a hook's Python or JavaScript stopped, if it printed a stack trace.
pub fn uncaught_error(errors: &str) -> Option<&str> {
    let has_trace = [
        "Traceback (most recent call last)",
        "\n    at ",
        "  File \"",
    ];
    if !has_trace.iter().any(|sign| errors.contains(sign)) {
        return None;
    }
    errors.lines().find(|line| {
        line.split(':')
            .next()
            .is_some_and(|kind| kind.ends_with("Error") && !kind.contains(' '))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_allowed_by_any_name_that_a_user_has_seen() {
        let is_allowed = |kind, name: &str, given: &str| {
            let part = BrokenPart {
                kind,
                name: name.to_owned(),
                source: "marsh".to_owned(),
                cause: String::new(),
            };
            part.is_among(&BTreeSet::from([given.to_owned()]))
        };
        assert!(is_allowed(PartKind::Server, "docs", "plugin:marsh:docs"));
        assert!(is_allowed(PartKind::Skill, "wade", "Marsh"));
        assert!(is_allowed(PartKind::Hook, "PreToolUse", "PreToolUse:Bash"));
        assert!(!is_allowed(PartKind::Skill, "wade", "marsh:swim"));
    }

    #[test]
    fn a_hook_that_blocks_on_purpose_is_not_broken() {
        let cannot_run = |code, errors| why_hook_cannot_run(code, errors).is_some();
        assert!(cannot_run(0, "guard.sh: line 2: jq: command not found"));
        assert!(cannot_run(
            2,
            "python3: can't open file '/skills/p/guard.py': [Errno 2]"
        ));
        assert!(cannot_run(
            1,
            "Error: Cannot find module '/skills/p/guard.js'"
        ));
        assert!(cannot_run(126, ""));
        assert!(cannot_run(
            2,
            "start.sh: line 2: set: pipefail\r: invalid option name"
        ));
        assert!(cannot_run(
            1,
            "cat: /skills/p/rules.md: No such file or directory"
        ));
        assert!(!cannot_run(
            127,
            "bash: line 1: notify-send: command not found"
        ));
        let trace = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'tool'";
        assert_eq!(
            (cannot_run(1, trace), uncaught_error(trace)),
            (false, Some("KeyError: 'tool'"))
        );
        assert!(!cannot_run(
            2,
            "Tests fail: ModuleNotFoundError: No module named 'shop'"
        ));
        assert!(!cannot_run(1, "There is no plan yet."));
    }

    #[test]
    fn a_missing_tool_is_told_from_other_things_that_are_not_found() {
        for line in [
            "guard.sh: line 2: jq: command not found",
            "/bin/sh: 1: jq: not found",
            "npm error code EAI_AGAIN",
            "ModuleNotFoundError: No module named 'openpyxl'",
            "/usr/bin/env: 'bun': No such file or directory",
        ] {
            assert_eq!(
                line_on_missing_tool(&format!("Before\n{line}\nAfter")),
                Some(line)
            );
        }
        assert_eq!(
            line_on_missing_tool("plan.md: not found\ncat: a: No such file or directory"),
            None
        );
    }
}
