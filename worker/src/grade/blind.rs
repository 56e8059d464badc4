//! Keeps the judge from seeing how a trial's skill was installed and loaded.
//!
//! Invariant: nothing that the agent said, typed or wrote is altered.

use std::{collections::HashSet, io};

use skilltrial_bundle::Tree;
use skilltrial_domain::{SHELL_TOOL, Step, ToolCall, Transcript, text::squash};

use crate::{job::Job, workspace::text_of_files};

/// A shorter line of a skill could be in any output.
const DISTINCTIVE_BYTES: usize = 16;

/// What the path of an installed file has in it.
const INSTALLED_PATHS: [&str; 8] = [
    "/skills/",
    ".claude/",
    ".codex/",
    ".cursor/",
    ".gemini/",
    "SKILL.md",
    "CLAUDE.md",
    "AGENTS.md",
];

/// The transcript without the calls that only load a skill, and without the skill's text where
/// another call printed it. `graded` is the final workspace.
pub(super) fn without_installation(
    job: &Job,
    transcript: &Transcript,
    graded: &Tree,
) -> io::Result<Transcript> {
    let mut skill_text = String::new();
    for installable in &job.skills {
        skill_text += &text_of_files(&installable.files, |path| path.ends_with(".md"))?;
    }
    without_text(transcript, &skill_text, graded)
}

fn without_text(
    transcript: &Transcript,
    skill_text: &str,
    graded: &Tree,
) -> io::Result<Transcript> {
    let mut shown = transcript.clone();
    shown
        .steps
        .retain(|step| !matches!(step, Step::Tool(call) if only_loads(call, graded)));

    let skill_lines: HashSet<_> = skill_text.lines().map(squash).collect();
    let printed = shown.tool_calls().flat_map(|call| call.output.lines());
    let mut quoted: HashSet<_> = printed
        .filter_map(|line| quotation(line, &skill_lines))
        .collect();
    if quoted.iter().any(|line| is_distinctive(line)) {
        // A skill may prescribe the very lines that are graded. Those are the agent's once it uses them.
        for line in (text_of_files(graded, |_| true)? + &own_words(&shown)).lines() {
            quoted.remove(&squash(line));
        }
    }
    for step in &mut shown.steps {
        if let Step::Tool(call) = step {
            call.output = without_lines(&call.output, &quoted, graded);
        }
    }
    Ok(shown)
}

/// A short line of the skill goes only from an output that has a long one too.
fn without_lines(output: &str, quoted: &HashSet<String>, graded: &Tree) -> String {
    let mut quotations = output.lines().filter_map(|line| quotation(line, quoted));
    let prints_skill = quotations.any(|line| is_distinctive(&line));
    let mut kept = String::new();
    for line in output.split_inclusive('\n') {
        let is_quoted = prints_skill && quotation(line, quoted).is_some();
        if !is_quoted && !lists_skill(line, graded) {
            kept.push_str(line);
        }
    }
    kept
}

/// Whether a printed line starts with the path of an installed skill's file.
fn lists_skill(line: &str, graded: &Tree) -> bool {
    let path = line.trim().split(':').next().unwrap_or_default();
    path.contains("/skills/") && !path.contains(' ') && is_installed(path, graded)
}

fn is_distinctive(line: &str) -> bool {
    line.len() >= DISTINCTIVE_BYTES
}

fn is_installed(path: &str, graded: &Tree) -> bool {
    let inside = path
        .rsplit_once("/workspace/")
        .map_or(path, |(_, inside)| inside);
    INSTALLED_PATHS.iter().any(|part| path.contains(part))
        && !graded.has(inside.trim_start_matches("./").trim_end_matches('/'))
}

/// Anything that could act is shown, or naming a skill's file would hide it from the judge.
fn only_loads(call: &ToolCall, graded: &Tree) -> bool {
    let command = call.input["command"].as_str().unwrap_or_default();
    let only_reads = match call.name.as_str() {
        "Skill" => return true,
        "Read" | "Glob" | "Grep" => true,
        SHELL_TOOL => {
            ["cat ", "ls ", "head "]
                .iter()
                .any(|reader| command.starts_with(reader))
                && !command.contains([';', '&', '|', '<', '>', '$', '`', '#', '\n'])
        }
        _ => false,
    };
    let mut words = inputs_of(call).flat_map(str::split_whitespace);
    only_reads && words.any(|word| is_installed(word.trim_matches(['"', '\'']), graded))
}

fn inputs_of(call: &ToolCall) -> impl Iterator<Item = &str> {
    let fields = call.input.as_object().into_iter().flatten();
    fields.filter_map(|(_, value)| value.as_str())
}

fn own_words(transcript: &Transcript) -> String {
    let mut words = Vec::new();
    for step in &transcript.steps {
        match step {
            Step::Agent(text) | Step::User(text) => words.push(text.as_str()),
            Step::Tool(call) => words.extend(inputs_of(call)),
        }
    }
    words.join("\n")
}

/// The one of `lines` that a tool printed here. A search or a listing puts a path or a number first.
fn quotation(printed: &str, lines: &HashSet<String>) -> Option<String> {
    let starts = printed
        .match_indices([':', '\t', '→'])
        .map(|(at, mark)| at + mark.len())
        .take(2);
    let mut readings = [0]
        .into_iter()
        .chain(starts)
        .map(|start| squash(&printed[start..]));
    readings.find(|text| !text.is_empty() && lines.contains(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use skilltrial_bundle::Node;

    use super::*;

    fn shell(command: &str, output: &str) -> ToolCall {
        let name = SHELL_TOOL.to_owned();
        let input = json!({"command": command});
        ToolCall {
            name,
            input,
            output: output.to_owned(),
            succeeded: Some(true),
        }
    }

    #[test]
    fn only_a_plain_read_of_an_installed_file_is_hidden() {
        let graded =
            Tree::from_iter(["CLAUDE.md", "src/skills/a.js"].map(|path| (path, Node::file(""))));
        for (command, is_hidden) in [
            ("cat .claude/skills/a/SKILL.md", true),
            ("cat AGENTS.md", true),
            ("cat SKILL.md; rm x", false),
            ("cat /workspace/src/skills/a.js", false),
            ("cat ./CLAUDE.md", false),
        ] {
            assert_eq!(
                only_loads(&shell(command, ""), &graded),
                is_hidden,
                "{command}"
            );
        }
    }

    #[test]
    fn a_printed_line_of_the_skill_goes_unless_it_is_in_the_work() {
        let skill = "Wade: slowly, and alone.\nname: heron\nimport { z } from 'zod'";
        let graded = Tree::from_iter([("form.js", Node::file("import { z } from 'zod'\n"))]);
        let output = "OK\n./.claude/skills/heron/a.py\n2:name: heron\nWade:  slowly, and alone.\r\n     7\tWade: slowly, and alone.\n\
            a/SKILL.md:7:Wade: slowly, and alone.\nform.js:1:import { z } from 'zod'";
        let steps = vec![Step::Tool(shell("grep -r . .", output))];
        let shown = without_text(
            &Transcript {
                steps,
                ..Transcript::default()
            },
            skill,
            &graded,
        );
        let expected = shell("grep -r . .", "OK\nform.js:1:import { z } from 'zod'");
        assert_eq!(shown.unwrap().steps, [Step::Tool(expected)]);
    }
}
