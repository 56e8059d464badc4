//! A skill's files, as its analyst is given them.

use std::{
    collections::{HashMap, HashSet},
    io,
};

use serde_json::{Map, Value, json};
use skilltrial_bundle::{BlobStore, Content, Node, Tree};
use skilltrial_client::Client;
use skilltrial_domain::{Arm, Problem, Skill, text::counted};

/// What a prompt holds of a skill: about 75,000 tokens.
const MAX_PROMPT_BYTES: u64 = 300_000;

/// A larger file is data, and is only named.
const MAX_TEXT_BYTES: u64 = 8 << 20;

/// Of each list of files, the prompt names this many.
const MAX_NAMED: usize = 500;

/// So many words in a row are a quotation.
const QUOTATION_WORDS: usize = 10;

pub(crate) struct SkillText {
    /// The text files that fit into the prompt, and those that don't.
    shown: Vec<(String, Content)>,
    overflow: Vec<(String, Content)>,
    /// Binary and very large files.
    data: Vec<String>,
}

impl SkillText {
    pub fn read(skills: &[Skill], bundles: &BlobStore) -> io::Result<Self> {
        let mut files = Vec::new();
        for (skill, bundle) in skills
            .iter()
            .filter_map(|it| Some((it, it.bundle.as_ref()?)))
        {
            let folder = if skills.len() > 1 {
                format!("{}/", skill.kind.name())
            } else {
                String::new()
            };
            let tree = bundles.tree(bundle)?;
            let contents = tree
                .iter()
                .filter_map(|(path, node)| Some((path, node.content()?)));
            files.extend(contents.map(|(path, it)| (format!("{folder}{path}"), it.clone())));
        }
        Self::of(files)
    }

    pub fn of_tree(tree: &Tree) -> io::Result<Self> {
        let contents = tree
            .iter()
            .filter_map(|(path, node)| Some((path.to_owned(), node.content()?.clone())));
        Self::of(contents.collect())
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
    pub fn left_out(&self) -> (Vec<String>, &[String]) {
        (
            self.overflow.iter().map(|(path, _)| path.clone()).collect(),
            &self.data,
        )
    }

    pub fn note_overflow(&self, client: &Client) {
        let (overflow, _) = self.left_out();
        if !overflow.is_empty() {
            client.note(format!(
            "the skill has more than the {} kB that a prompt holds, so its analyst must open {} by itself, such as {}",
            MAX_PROMPT_BYTES / 1000,
            counted(overflow.len(), "file"),
            overflow[0]
        ));
        }
    }

    pub fn material(&self) -> io::Result<Value> {
        let texts = self
            .shown
            .iter()
            .map(|(path, it)| Ok((path.clone(), it.text()?.into())));
        let (overflow, data) = self.left_out();
        let [overflow, data] = [&overflow[..], data].map(|all| &all[..all.len().min(MAX_NAMED)]);
        let files = texts.collect::<io::Result<Map<_, _>>>()?;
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
        let file = |content: &Content| Node::File {
            content: content.clone(),
            executable: false,
        };
        self.overflow
            .iter()
            .map(|(path, it)| (format!("skill/{path}.txt"), file(it)))
            .collect()
    }

    /// The first of `texts` that quotes the skill, whatever its case and punctuation.
    pub fn quoted_in<'a>(&self, texts: &[&'a str]) -> io::Result<Option<&'a str>> {
        let in_words = Vec::from_iter(texts.iter().map(|text| words(text)));
        let runs = in_words
            .iter()
            .zip(texts)
            .flat_map(|(words, text)| words.windows(QUOTATION_WORDS).map(move |run| (run, *text)));
        let runs: HashMap<_, _> = runs.collect();
        for (_, content) in self.shown.iter().chain(&self.overflow) {
            let words = words(&content.text()?);
            if let Some(text) = words.windows(QUOTATION_WORDS).find_map(|run| runs.get(run)) {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }
}

/// Refuses a skill that no written task could bring an agent to read.
pub(crate) fn check_is_offered(arm: &Arm) -> Result<(), Problem> {
    let is_hidden = |skill: &Skill| {
        let has_nothing_else = !skill.has_machinery && skill.instruction_marks.is_empty();
        has_nothing_else
            && !skill.folders.is_empty()
            && skill.folders.iter().all(|it| it.manual_only)
    };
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
    shares_words(
        text,
        source,
        "",
        words(source)
            .len()
            .clamp(QUOTATION_WORDS / 2, QUOTATION_WORDS),
    )
}

/// Whether `text` has `length` words of `source` in a row that are not in `known` as well.
pub(crate) fn shares_words(text: &str, source: &str, known: &str, length: usize) -> bool {
    let [text, source, known] = [text, source, known].map(words);
    let mut runs: HashSet<_> = text.windows(length).collect();
    known.windows(length).for_each(|run| _ = runs.remove(run));
    source.windows(length).any(|run| runs.contains(run))
}

fn words(text: &str) -> Vec<String> {
    let words = text
        .split(|it: char| !it.is_alphanumeric())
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
        let file = |(path, text): &(&str, &str)| {
            (path.to_string(), Content::Memory(text.as_bytes().into()))
        };
        SkillText::of(files.iter().map(file).collect()).unwrap()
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
        let (nine, ten) = (
            "two three four five six seven eight nine ten more",
            "So: ONE two three four five six seven eight nine ten",
        );
        assert_eq!(text.quoted_in(&[nine]).unwrap(), None);
        assert_eq!(text.quoted_in(&[nine, ten]).unwrap(), Some(ten));
    }
}
