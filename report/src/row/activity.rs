//! What an agent did in one trial, counted so that trials can be compared.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    ToolCall, Transcript, line_on_missing_tool,
    text::{clip, one_line},
};
use skilltrial_formats::simple_commands;

use super::Row;

/// A row keeps this many of the commonest of each kind.
const MOST_NAMES: usize = 50;
const MOST_CHARACTERS: usize = 120;

const SKILL_TOOL: &str = "Skill";

/// Programs whose first argument says what they do.
const LAUNCHERS: [&str; 24] = [
    "apt-get", "bash", "bun", "bundle", "cargo", "docker", "dotnet", "gh", "git", "go", "kubectl",
    "make", "mvn", "node", "npm", "npx", "pip", "pip3", "pnpm", "python", "python3", "sh", "uv",
    "yarn",
];

/// Commands that tell nothing of how an agent works.
const FILLERS: [&str; 14] = [
    "[", "[[", "}", "cd", "done", "echo", "esac", "exit", "export", "fi", "for", "printf", "set",
    "true",
];

/// In lower case.
const ERROR_WORDS: [&str; 7] = [
    "error",
    "denied",
    "fatal",
    "not found",
    "no such",
    "blocked",
    "refused",
];

/// Counts of a trial's tool calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Activity {
    /// Calls, by tool.
    pub tools: BTreeMap<String, u64>,
    /// Bytes returned, by tool.
    pub output_bytes: BTreeMap<String, u64>,
    /// Shell commands, by program and any subcommand or script.
    pub commands: BTreeMap<String, u64>,
    /// Failed calls, by the line that best says why. Each number in it is `N`.
    /// Unset: the agent does not tell which of its commands failed.
    pub errors: Option<BTreeMap<String, u64>>,
}

impl Row {
    /// Whether its agent's tool calls can be seen, and have not been counted.
    pub fn lacks_activity(&self) -> bool {
        self.activity.is_none() && self.ran_tests.is_some()
    }

    /// Counts what the agent did.
    pub fn add_activity(&mut self, transcript: &Transcript) {
        self.activity = Some(Activity::of(transcript));
        // Evidence of version 1 may have no list of the skills that fired.
        if !self.skills_fired.is_empty() {
            return;
        }
        for call in transcript.tool_calls() {
            if call.name == SKILL_TOOL
                && call.succeeded == Some(true)
                && let Some(name) = call.input["skill"].as_str().map(short_name)
                && !self.skills_fired.contains(&name)
                && self.skills_fired.len() < MOST_NAMES
            {
                self.skills_fired.push(name);
            }
        }
    }
}

impl Activity {
    fn of(transcript: &Transcript) -> Self {
        let mut activity = Self::default();
        let mut errors = BTreeMap::new();
        for call in transcript.tool_calls() {
            if call.succeeded == Some(false) {
                *errors.entry(error_of(call)).or_default() += 1;
            }
            // Only an arm with a skill can open one, so that is no difference in its work.
            if call.name != SKILL_TOOL {
                let tool = short_name(&call.name);
                *activity.output_bytes.entry(tool.clone()).or_default() += call.output.len() as u64;
                *activity.tools.entry(tool).or_default() += 1;
            }
        }
        for words in transcript.shell_commands().flat_map(simple_commands) {
            if let Some(command) = command_of(&words) {
                *activity.commands.entry(command).or_default() += 1;
            }
        }
        Self {
            tools: commonest(activity.tools),
            output_bytes: commonest(activity.output_bytes),
            commands: commonest(activity.commands),
            errors: (!transcript.hides_exit_codes).then(|| commonest(errors)),
        }
    }
}

fn commonest(counts: BTreeMap<String, u64>) -> BTreeMap<String, u64> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.into_iter().take(MOST_NAMES).collect()
}

fn short_name(text: &str) -> String {
    one_line(clip(text.trim(), MOST_CHARACTERS))
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn command_of(words: &[String]) -> Option<String> {
    let program = last_part(words.first()?);
    if program.is_empty() || FILLERS.contains(&program) {
        return None;
    }
    let mut command = program.to_owned();
    if LAUNCHERS.contains(&program) {
        // What follows `-c` or `-e` is code or a setting, and differs every time.
        let mut arguments = words[1..]
            .iter()
            .take_while(|word| !["-c", "-C", "-e"].contains(&word.as_str()));
        if let Some(first) = arguments.find(|word| !word.starts_with(['-', '<', '>'])) {
            command = format!("{program} {}", last_part(first));
        }
    }
    Some(short_name(&command))
}

/// A stack trace ends with its cause, so the last line that names an error is taken.
fn error_of(call: &ToolCall) -> String {
    let output = call
        .output
        .replace("<tool_use_error>", "")
        .replace("</tool_use_error>", "");
    let mut lines = output.lines().filter(|line| !line.trim().is_empty());
    let line = line_on_missing_tool(&output)
        .or_else(|| lines.clone().rfind(|line| names_error(line)))
        .or_else(|| lines.next_back())
        .unwrap_or(&call.name);
    // Agents start one shell by different paths.
    let line = line
        .trim()
        .trim_start_matches("/usr/bin/")
        .trim_start_matches("/bin/");
    short_name(&without_numbers(clip(line, 2 * MOST_CHARACTERS)))
}

fn names_error(line: &str) -> bool {
    let line = line.to_lowercase();
    ERROR_WORDS.iter().any(|word| line.contains(word))
}

/// Line numbers and times would make one error look like many. A digit in a name stays.
fn without_numbers(line: &str) -> String {
    let mut plain = String::new();
    for word in line.split_inclusive(|character: char| !character.is_alphanumeric()) {
        let rest = word.trim_start_matches(|character: char| character.is_ascii_digit());
        if rest.len() < word.len() {
            plain.push('N');
        }
        plain.push_str(rest);
    }
    plain
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use skilltrial_domain::{SHELL_TOOL, Step};

    use super::*;

    fn activity(command: &str, output: &str) -> Activity {
        let call = ToolCall {
            name: SHELL_TOOL.to_owned(),
            input: json!({"command": command}),
            output: output.to_owned(),
            succeeded: Some(false),
        };
        Activity::of(&Transcript {
            steps: vec![Step::Tool(call)],
            ..Transcript::default()
        })
    }

    #[test]
    fn a_command_goes_by_what_it_does() {
        let script = "cd a && CI=1 python3 -m pytest -q | tail -5\ncat >b <<'END'\nrm -r c\nEND\n\
            git status; python3 -c 'print(1)'; node /skills/x/scripts/fill.js";
        assert_eq!(
            Vec::from_iter(activity(script, "").commands.into_keys()),
            [
                "cat",
                "git status",
                "node fill.js",
                "python3",
                "python3 pytest",
                "tail"
            ]
        );
    }

    #[test]
    fn an_error_goes_by_its_cause_wherever_it_happened() {
        for (output, expected) in [
            (
                "Exit code 127\nbash: line 12: jq: command not found",
                "bash: line N: jq: command not found",
            ),
            (
                "Traceback:\n  File \"a.py\", line 3\nKeyError: 'sha256'\n",
                "KeyError: 'sha256'",
            ),
            ("/bin/sh: 1: jq: not found", "sh: N: jq: not found"),
            ("Exit code 1\n2 failed in 0.31s", "N failed in N.Ns"),
            (
                "<tool_use_error>File has not been read yet.</tool_use_error>",
                "File has not been read yet.",
            ),
        ] {
            assert_eq!(
                Vec::from_iter(activity("x", output).errors.unwrap().into_keys()),
                [expected]
            );
        }
    }
}
