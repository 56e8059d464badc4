//! Keeps the judge from learning a trial's arm, or reading its skill.
//!
//! Invariant: an agent's work reaches the judge only as a [`Covered`], which is made here alone.

use std::{collections::HashSet, io};

use skilltrial_domain::{SHELL_TOOL, Step, ToolCall, Transcript, text::squash};

use crate::job::Job;

const PLACEHOLDER: &str = "[…]";

/// A shorter line of a skill could be in any output.
const DISTINCTIVE_BYTES: usize = 16;

/// A larger Markdown file is data.
const MAX_PROSE_BYTES: u64 = 1 << 20;

/// An agent's work, with the skills taken out.
pub(super) struct Covered(String);

impl Covered {
    pub fn text(&self) -> &str {
        &self.0
    }
}

/// The names of every arm's skills. All are removed in every arm, so that the removal tells nothing.
pub(super) struct Blindfold {
    /// In lower case, the longest first.
    names: Vec<String>,
}

impl Blindfold {
    pub fn new(job: &Job) -> Self {
        let mut names = Vec::new();
        for skill in job.skills.iter().map(|own| &own.skill).chain(&job.rivals) {
            names.extend([skill.id.clone()].into_iter().chain(skill.plugin.clone()));
            names.extend(
                skill
                    .folders
                    .iter()
                    .flat_map(|folder| [skill.qualified_name(folder), folder.name.clone()]),
            );
        }
        Self::of(names, &job.task.messages.join("\n"))
    }

    /// A name that the prompt itself uses is an ordinary word in every arm, and stays.
    fn of(names: Vec<String>, prompt: &str) -> Self {
        let prompt = prompt.to_ascii_lowercase();
        let mut names: Vec<_> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
        names.retain(|name| !name.is_empty() && whole_words(&prompt, name).next().is_none());
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Self { names }
    }

    /// Whether a call may be shown. One that invokes a skill or only reads its files may not.
    /// Anything that could act is shown, or naming a skill's file would hide it from the judge.
    pub fn shows(call: &ToolCall) -> bool {
        let command = call.input["command"].as_str().unwrap_or_default();
        let only_reads = match call.name.as_str() {
            "Skill" => return false,
            "Read" | "Glob" | "Grep" => true,
            SHELL_TOOL => {
                ["cat ", "ls ", "head "].iter().any(|reader| command.starts_with(reader))
                    && !command.contains([';', '&', '|', '<', '>', '$', '`', '#', '\n'])
            }
            _ => false,
        };
        let input = call.input.to_string();
        let signs = [
            "\"/skills/",
            " /skills/",
            "../skills/",
            ".claude/",
            ".codex/",
            ".cursor/",
            ".gemini/",
            "/opencode/skills/",
            "SKILL.md",
            "CLAUDE.md",
        ];
        !(only_reads && signs.iter().any(|sign| input.contains(sign)))
    }

    pub fn cover(&self, text: &str) -> Covered {
        Covered(self.names.iter().fold(text.to_owned(), |text, name| {
            let (mut covered, mut copied) = (String::new(), 0);
            for at in whole_words(&text.to_ascii_lowercase(), name) {
                covered.extend([&text[copied..at], PLACEHOLDER]);
                copied = at + name.len();
            }
            covered + &text[copied..]
        }))
    }
}

/// The transcript without the lines of the skill that its tools printed, however they were found.
/// What the agent itself wrote stays, since a skill may prescribe the very words that are graded.
pub(super) fn without_skill_text(job: &Job, transcript: &Transcript) -> io::Result<Transcript> {
    let mut lines = HashSet::new();
    for (path, node) in job.skills.iter().flat_map(|own| own.files.iter()) {
        let is_output = path.split('/').any(|part| ["assets", "templates"].contains(&part));
        let prose = node.content().filter(|content| content.size() <= MAX_PROSE_BYTES);
        if let Some(content) = prose.filter(|_| path.ends_with(".md") && !is_output) {
            lines.extend(content.text()?.lines().map(squash));
        }
    }
    let mut transcript = transcript.clone();
    for step in &mut transcript.steps {
        if let Step::Tool(call) = step {
            call.output = without_lines(&call.output, &lines);
        }
    }
    Ok(transcript)
}

fn without_lines(output: &str, lines: &HashSet<String>) -> String {
    let is_quoted = |line: &&str| {
        // A search or a listing puts a path or a number first.
        let starts = line.match_indices([':', '\t', '→']).map(|(at, mark)| at + mark.len()).take(2);
        let mut readings = [0].into_iter().chain(starts).map(|start| squash(&line[start..]));
        readings.any(|text| text.len() >= DISTINCTIVE_BYTES && lines.contains(&text))
    };
    output.split_inclusive('\n').filter(|line| !is_quoted(line)).collect()
}

fn whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = move |at: &usize| {
        !text[..*at].ends_with(joins) && !text[at + word.len()..].starts_with(joins)
    };
    text.match_indices(word).map(|(at, _)| at).filter(stands_alone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_read_of_a_skill_is_hidden() {
        let shows = |command: &str| {
            let input = serde_json::json!({"command": command});
            Blindfold::shows(&ToolCall { name: SHELL_TOOL.into(), input, ..ToolCall::default() })
        };
        assert!(!shows("cat .claude/skills/a/SKILL.md"));
        assert!(
            shows("rm -rf x # per CLAUDE.md")
                && shows("cat SKILL.md; rm x")
                && shows("cat src/skills/magic.js")
        );
    }

    #[test]
    fn a_line_of_the_skill_goes_however_a_tool_printed_it() {
        let lines = HashSet::from(["Wade: slowly, and alone.", "OK"].map(String::from));
        let output = "OK\nWade:  slowly, and alone.\r\n     7\tWade: slowly, and alone.\n\
            a/SKILL.md:7:Wade: slowly, and alone.\n3 tests passed";
        assert_eq!(without_lines(output, &lines), "OK\n3 tests passed");
    }

    #[test]
    fn names_go_and_ordinary_words_stay() {
        let blindfold = Blindfold::of(
            ["marsh", "marsh:wade", "wade", "debug"].map(String::from).into(),
            "Debug it.",
        );
        let covered =
            blindfold.cover("Using Marsh:wade, I waded in marsh_gas to debug é. Thanks, marsh!");
        assert_eq!(covered.text(), "Using […], I waded in marsh_gas to debug é. Thanks, […]!");
    }
}
