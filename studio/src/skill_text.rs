//! A skill's files, as its analyst is given them.

use std::{
    collections::{HashMap, HashSet},
    io,
};

use serde_json::{Map, Value, json};
use skilltrial_bundle::{BlobStore, Content, Node, Tree};
use skilltrial_client::Client;
use skilltrial_domain::{Arm, Problem, Skill, text::counted};

use crate::files::contents;

/// What a prompt holds of a skill: about 75,000 tokens.
const MAX_PROMPT_BYTES: u64 = 300_000;

/// A larger file is data, and is only named.
const MAX_TEXT_BYTES: u64 = 8 << 20;

/// Of each list of files, the prompt names this many.
const MAX_NAMED: usize = 500;

/// So many words in a row are a quotation.
const QUOTATION_WORDS: usize = 10;

pub(crate) struct SkillText {
    /// The text files that fit into the prompt.
    shown: Vec<(String, Content)>,
    /// Those that don't, and that the analyst can open.
    overflow: Vec<(String, Content)>,
    /// Binary and very large files.
    data: Vec<String>,
}

impl SkillText {
    pub fn read(skills: &[Skill], bundles: &BlobStore) -> io::Result<Self> {
        let mut files = Vec::new();
        for skill in skills {
            let Some(bundle) = &skill.bundle else {
                continue;
            };
            let folder = if skills.len() > 1 {
                format!("{}/", skill.kind.name())
            } else {
                String::new()
            };
            for (path, content) in contents(&bundles.tree(bundle)?) {
                files.push((format!("{folder}{path}"), content.clone()));
            }
        }
        Self::of(files)
    }

    pub fn of_tree(tree: &Tree) -> io::Result<Self> {
        let files = contents(tree).map(|(path, content)| (path.to_owned(), content.clone()));
        Self::of(files.collect())
    }

    fn of(mut files: Vec<(String, Content)>) -> io::Result<Self> {
        files.sort_by_key(|(path, content)| (importance(path), content.size()));
        let mut text = Self {
            shown: Vec::new(),
            overflow: Vec::new(),
            data: Vec::new(),
        };
        let mut room = MAX_PROMPT_BYTES;
        for (path, content) in files {
            if content.size() > MAX_TEXT_BYTES || content.holds(b"\0")? {
                text.data.push(path);
            } else if let Some(left) = room.checked_sub(content.size() + path.len() as u64) {
                room = left;
                text.shown.push((path, content));
            } else {
                text.overflow.push((path, content));
            }
        }
        Ok(text)
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty() && self.overflow.is_empty()
    }

    /// The files whose content is not in the prompt: text that the analyst can open, and then data.
    pub fn left_out(&self) -> Vec<String> {
        self.overflow_paths().chain(&self.data).cloned().collect()
    }

    fn overflow_paths(&self) -> impl Iterator<Item = &String> {
        self.overflow.iter().map(|(path, _)| path)
    }

    pub fn note_overflow(&self, client: &Client) {
        if let Some(first) = self.overflow_paths().next() {
            client.note(format!(
                "the skill has more than the {} kB that a prompt holds, so its analyst must open {} by itself, such as {first}",
                MAX_PROMPT_BYTES / 1000,
                counted(self.overflow.len(), "file"),
            ));
        }
    }

    pub fn material(&self) -> io::Result<Value> {
        let mut files = Map::new();
        for (path, content) in &self.shown {
            files.insert(path.clone(), content.text()?.into());
        }
        let overflow: Vec<_> = self.overflow_paths().take(MAX_NAMED).collect();
        let data: Vec<_> = self.data.iter().take(MAX_NAMED).collect();
        Ok(json!({"files": files, "inWorkspace": overflow, "dataNotShown": data}))
    }

    pub fn add_to(&self, material: &mut Value) -> io::Result<()> {
        for (key, value) in self.material()?.as_object().into_iter().flatten() {
            material[key] = value.clone();
        }
        Ok(())
    }

    pub fn texts(&self) -> io::Result<Vec<String>> {
        self.shown
            .iter()
            .chain(&self.overflow)
            .map(|(_, content)| content.text())
            .collect()
    }

    /// Under names that no agent loads as instructions of its own.
    pub fn workspace(&self) -> Tree {
        self.overflow
            .iter()
            .map(|(path, content)| {
                let file = Node::File {
                    content: content.clone(),
                    executable: false,
                };
                (format!("skill/{path}.txt"), file)
            })
            .collect()
    }

    /// The first of `texts` that quotes the skill, whatever its case and punctuation.
    pub fn quoted_in<'a>(&self, texts: &[&'a str]) -> io::Result<Option<&'a str>> {
        let words_of_texts: Vec<_> = texts.iter().map(|text| words(text)).collect();
        let mut text_of_phrase = HashMap::new();
        for (words, text) in words_of_texts.iter().zip(texts) {
            for phrase in words.windows(QUOTATION_WORDS) {
                text_of_phrase.insert(phrase, *text);
            }
        }
        for (_, content) in self.shown.iter().chain(&self.overflow) {
            for phrase in words(&content.text()?).windows(QUOTATION_WORDS) {
                if let Some(text) = text_of_phrase.get(phrase) {
                    return Ok(Some(*text));
                }
            }
        }
        Ok(None)
    }
}

/// Refuses a skill that no written task could bring an agent to read.
pub(crate) fn check_is_offered(arm: &Arm) -> Result<(), Problem> {
    let Some(skill) = arm.skills.iter().find(|skill| is_hidden(skill)) else {
        return Ok(());
    };
    Err(Problem::new(
        format!(
            "`disable-model-invocation` hides `{}` from the model, and no written task would invoke it",
            skill.id
        ),
        format!(
            "test a copy without that line, or give --tasks-dir tasks whose prompts begin with /{}",
            skill.folders[0].name
        ),
    ))
}

fn is_hidden(skill: &Skill) -> bool {
    let has_nothing_else = !skill.has_machinery && skill.instruction_marks.is_empty();
    has_nothing_else
        && !skill.folders.is_empty()
        && skill.folders.iter().all(|folder| folder.manual_only)
}

/// What an agent is told comes first, then what it may look up, and then what it may run.
fn importance(path: &str) -> u8 {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    match &*name {
        "skill.md" | "claude.md" | "agents.md" => 0,
        name if name.ends_with(".md") => 1,
        _ => 2,
    }
}

/// Whether `text` has ten words of `source` in a row, or all of a `source` of five to nine.
pub(crate) fn quotes(text: &str, source: &str) -> bool {
    let length = words(source)
        .len()
        .clamp(QUOTATION_WORDS / 2, QUOTATION_WORDS);
    shares_words(text, source, "", length)
}

/// Whether `text` has `length` words of `source` in a row that are not in `known` as well.
pub(crate) fn shares_words(text: &str, source: &str, known: &str, length: usize) -> bool {
    let text = words(text);
    let source = words(source);
    let known = words(known);
    let mut phrases: HashSet<_> = text.windows(length).collect();
    for phrase in known.windows(length) {
        phrases.remove(phrase);
    }
    source
        .windows(length)
        .any(|phrase| phrases.contains(phrase))
}

fn words(text: &str) -> Vec<String> {
    let words = text
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    impl SkillText {
        pub fn of_text(text: &str) -> Self {
            text_of(&[("SKILL.md", text)])
        }
    }

    fn text_of(files: &[(&str, &str)]) -> SkillText {
        let files = files
            .iter()
            .map(|(path, text)| (path.to_string(), Content::Memory(text.as_bytes().into())));
        SkillText::of(files.collect()).unwrap()
    }

    #[test]
    fn every_file_is_whole_in_the_prompt_or_the_workspace_or_is_named_as_data() {
        let long = "x".repeat(200_000);
        let text = text_of(&[
            ("a/notes.md", &long),
            ("a/SKILL.md", &long),
            ("a/logo.png", "\0"),
            ("a/run.sh", "true"),
        ]);
        let material = text.material().unwrap();
        assert_eq!(
            material["files"],
            json!({"a/SKILL.md": long, "a/run.sh": "true"})
        );
        assert_eq!(
            (&material["inWorkspace"], &material["dataNotShown"]),
            (&json!(["a/notes.md"]), &json!(["a/logo.png"]))
        );
        assert_eq!(
            text.workspace()
                .content("skill/a/notes.md.txt")
                .unwrap()
                .size(),
            200_000
        );
    }

    #[test]
    fn ten_words_in_a_row_are_a_quotation_and_nine_are_not() {
        let text = text_of(&[(
            "SKILL.md",
            "One two three, four **five** six\nseven eight nine ten.",
        )]);
        let nine = "two three four five six seven eight nine ten more";
        let ten = "So: ONE two three four five six seven eight nine ten";
        assert_eq!(text.quoted_in(&[nine]).unwrap(), None);
        assert_eq!(text.quoted_in(&[nine, ten]).unwrap(), Some(ten));
    }
}
