//! Reads `--arm NAME:KEY=VALUE,…` and `--vary KEY=A,B`.

use std::{collections::BTreeMap, path::Path};

use skilltrial_domain::{
    ArmKey, BASELINE, Problem,
    text::{clip, listed, nearest, slug},
};

/// Each key's value, as it was typed.
pub(crate) type Settings = BTreeMap<ArmKey, String>;

/// One `--arm`.
#[derive(Debug, PartialEq)]
pub(crate) struct NamedArm {
    pub name: String,
    pub settings: Settings,
}

/// One `--vary`.
#[derive(Debug, PartialEq)]
pub(crate) struct Variation {
    pub key: ArmKey,
    pub values: Vec<String>,
}

impl NamedArm {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        Self::read(text).map_err(|problem| blame("arm", text, problem))
    }

    fn read(text: &str) -> Result<Self, Problem> {
        let (name, rest) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim();
        if name.is_empty() || name.contains('=') {
            let remedy = "put a name first, as in --arm small:model=haiku";
            return Err(Problem::new("the arm has no name", remedy));
        }
        if name.eq_ignore_ascii_case(BASELINE) {
            let remedy = "give the arm another name; to configure `none`, use the run's flags, \
                such as --model";
            return Err(Problem::new("`none` is the arm that every run has", remedy));
        }
        if slug(name) != name {
            let remedy = "use up to 48 letters, digits, dashes, dots and underscores";
            return Err(Problem::new(
                "the name can't be part of a file's name",
                remedy,
            ));
        }
        let settings = read_settings(rest)?;
        for (key, value) in &settings {
            check_value(*key, value)?;
        }
        Ok(Self {
            name: name.to_owned(),
            settings,
        })
    }
}

/// A comma that no key follows goes on with the list before it.
fn read_settings(text: &str) -> Result<Settings, Problem> {
    let mut settings = Settings::new();
    let mut last = None;
    for piece in split_outside_brackets(text, |c| c == ',') {
        if let Some((word, value)) = split_key(piece) {
            let key = key_named(word)?;
            if settings.insert(key, value.trim().to_owned()).is_some() {
                let remedy = "give the key once, and join a list of values with +";
                return Err(Problem::new(
                    format!("`{}` is given twice", key.name()),
                    remedy,
                ));
            }
            last = Some(key);
        } else if let Some(value) = last.and_then(|key| settings.get_mut(&key)) {
            value.push(',');
            value.push_str(piece);
        } else {
            let cause = format!("`{}` has no key", clip(piece, 80));
            return Err(Problem::new(cause, "write KEY=VALUE, as in model=haiku"));
        }
    }
    Ok(settings)
}

impl Variation {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        Self::read(text).map_err(|problem| blame("vary", text, problem))
    }

    fn read(text: &str) -> Result<Self, Problem> {
        let Some((word, list)) = split_key(text) else {
            let remedy = "write KEY=A,B, as in --vary effort=low,high";
            return Err(Problem::new("it has no key", remedy));
        };
        let key = key_named(word)?;
        let values = split_outside_brackets(list, |c| c == ',');
        if values.iter().any(|value| split_key(value).is_some()) {
            let remedy = "give each key a --vary of its own";
            return Err(Problem::new("it has several keys", remedy));
        }
        if values.len() < 2 {
            let unset = key.word_for_unset();
            let remedy = format!(
                "give two or more values, separated by commas; `{unset}` leaves the key unset"
            );
            return Err(Problem::new("it has fewer than two values", remedy));
        }
        Ok(Self {
            key,
            values: values.into_iter().map(str::to_owned).collect(),
        })
    }

    /// For each value, what the names of arms call it.
    pub fn labels(&self) -> Vec<String> {
        let labels: Vec<_> = self.values.iter().map(|value| self.label(value)).collect();
        let is_ambiguous = (1..labels.len()).any(|index| labels[..index].contains(&labels[index]));
        if is_ambiguous {
            self.values.clone()
        } else {
            labels
        }
    }

    fn label(&self, value: &str) -> String {
        let key = self.key;
        if is_unset(key, value) {
            return match key {
                ArmKey::Without => "all-files".to_owned(),
                ArmKey::DenyTools => "all-tools".to_owned(),
                ArmKey::Skills | ArmKey::Mcp | ArmKey::Prompt => format!("no-{}", key.name()),
                _ => format!("default-{}", key.name()),
            };
        }
        match key {
            ArmKey::Without | ArmKey::DenyTools => format!("no-{}", slug(value)),
            ArmKey::Skills | ArmKey::Mcp | ArmKey::Prompt | ArmKey::Provider => {
                let path = Path::new(value.trim_start_matches("scripted:"));
                slug(&path.file_stem().unwrap_or_default().to_string_lossy())
            }
            _ => value.to_owned(),
        }
    }
}

/// Whether the value is the word for having none.
pub(crate) fn is_unset(key: ArmKey, value: &str) -> bool {
    value.eq_ignore_ascii_case(key.word_for_unset())
}

/// The globs or tools in a value. A `+` parts two, unless it belongs to a name such as `c++`.
pub(crate) fn items_of(key: ArmKey, value: &str) -> Vec<String> {
    let mut items = Vec::new();
    let is_separator = |c: char| c == ',' || (key == ArmKey::DenyTools && c.is_whitespace());
    for piece in split_outside_brackets(value, is_separator) {
        let mut start = 0;
        for index in separators(piece, |c| c == '+') {
            let before = &piece[start..index];
            let after = &piece[index + 1..];
            let is_in_name = before.is_empty()
                || after.is_empty()
                || before.ends_with(['/', '+'])
                || after.starts_with(['/', '+']);
            if !is_in_name {
                items.push(before.trim().to_owned());
                start = index + 1;
            }
        }
        items.push(piece[start..].trim().to_owned());
    }
    items
}

fn check_value(key: ArmKey, value: &str) -> Result<(), Problem> {
    let name = key.name();
    if value.is_empty() {
        let remedy = format!("give the key a value, or `{}`", key.word_for_unset());
        return Err(Problem::new(format!("`{name}` has no value"), remedy));
    }
    let remedy = match key {
        _ if !value.contains(',') || Path::new(value).exists() => return Ok(()),
        ArmKey::Without | ArmKey::DenyTools => return Ok(()),
        ArmKey::Skills => "join the skills of one arm with +".to_owned(),
        _ => format!("to try several, use --vary {name}=A,B"),
    };
    Err(Problem::new(format!("`{name}` has several values"), remedy))
}

/// The key and the value, if the text begins with a word and `=`.
fn split_key(text: &str) -> Option<(&str, &str)> {
    let (word, value) = text.split_once('=')?;
    let word = word.trim();
    let is_word = word
        .chars()
        .all(|c| c.is_alphanumeric() || c == '-' || c == '_');
    is_word.then_some((word, value))
}

fn key_named(word: &str) -> Result<ArmKey, Problem> {
    let name = word.to_lowercase().replace('_', "-");
    if let Some(key) = ArmKey::ALL.into_iter().find(|key| key.name() == name) {
        return Ok(key);
    }
    let known = ArmKey::ALL.map(ArmKey::name);
    let remedy = match nearest(&name, known.into_iter()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the keys are {}", listed(known, known.len())),
    };
    Err(Problem::new(
        format!("`{}` is an unknown key", clip(word, 40)),
        remedy,
    ))
}

/// The pieces that are not blank. Globs and tools' rules have separators of their own in brackets.
fn split_outside_brackets(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for index in separators(text, &is_separator)
        .into_iter()
        .chain([text.len()])
    {
        let piece = text[start..index].trim_start_matches(&is_separator).trim();
        if !piece.is_empty() {
            pieces.push(piece);
        }
        start = index;
    }
    pieces
}

/// Where those are, outside any brackets.
fn separators(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<usize> {
    let mut found = Vec::new();
    let mut depth = 0_u32;
    for (index, character) in text.char_indices() {
        match character {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && is_separator(character) => found.push(index),
            _ => {}
        }
    }
    found
}

/// Only the start of the flag is quoted, since a skill's address may hold a password.
fn blame(flag: &'static str, text: &str, problem: Problem) -> Problem {
    let start = text.split([':', '=']).next().unwrap_or_default();
    let cause = format!("--{flag} {}: {}", clip(start.trim(), 60), problem.cause);
    Problem::new(cause, problem.remedy).about(flag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_own_colons_commas_and_spaces() {
        let text = " lean : Model = qwen3:8b, without=*.{md,txt},docs, deny_tools=Bash(git a,b=c),";
        let arm = NamedArm::parse(text).unwrap();
        assert_eq!(arm.name, "lean");
        let expected = [
            (ArmKey::Model, "qwen3:8b"),
            (ArmKey::DenyTools, "Bash(git a,b=c)"),
            (ArmKey::Without, "*.{md,txt},docs"),
        ];
        assert_eq!(
            arm.settings,
            expected.map(|(key, value)| (key, value.to_owned())).into()
        );
    }

    #[test]
    fn a_list_is_parted_as_people_write_it() {
        for (key, value, expected) in [
            (
                ArmKey::Without,
                "CLAUDE.md+AGENTS.md",
                &["CLAUDE.md", "AGENTS.md"][..],
            ),
            (
                ArmKey::Without,
                "c++/**,src/+page.js",
                &["c++/**", "src/+page.js"],
            ),
            (ArmKey::Without, "my notes.md", &["my notes.md"]),
            (
                ArmKey::DenyTools,
                "Edit Bash(git a+b)+Write",
                &["Edit", "Bash(git a+b)", "Write"],
            ),
        ] {
            assert_eq!(items_of(key, value), expected);
        }
    }

    #[test]
    fn a_slip_is_named_with_its_remedy() {
        for (text, expected) in [
            ("model=haiku", "has no name"),
            ("None:model=a", "every run has"),
            ("a b:model=a", "file's name"),
            ("a:modle=b", "did you mean `model`?"),
            ("a:colour=b", "the keys are agent,"),
            ("a:haiku", "`haiku` has no key"),
            ("a:model=", "has no value"),
            ("a:model=b,c", "--vary model=A,B"),
            ("a:skills=b,c", "with +"),
            ("a:model=b,model=c", "given twice"),
        ] {
            let message = NamedArm::parse(text).unwrap_err().with_remedy();
            assert!(message.contains(expected), "{message}");
        }
        for (text, expected) in [
            ("low,high", "has no key"),
            ("effort=low,", "fewer than two"),
            ("effort=low,high,model=a,b", "several keys"),
        ] {
            let message = Variation::parse(text).unwrap_err().with_remedy();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn labels_are_short_unless_that_would_make_two_the_same() {
        for (text, expected) in [
            ("mcp=none,./servers/docs.json", ["no-mcp", "docs"]),
            ("prompt=a/p.md,b/p.md", ["a/p.md", "b/p.md"]),
            ("effort=default,none", ["default-effort", "none"]),
        ] {
            assert_eq!(Variation::parse(text).unwrap().labels(), expected);
        }
    }
}
