//! `SKILL.md`, read as leniently as the most lenient agent reads it.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use skilltrial_domain::text::clip;

use crate::document::parse_yaml;

/// Claude Code cuts a description that it takes from the body soon after this.
const FIRST_LINE_CHARACTERS: usize = 90;

/// What a `SKILL.md` says.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SkillFile {
    /// The name that it declares.
    pub name: Option<String>,
    /// When to use it.
    pub description: String,
    /// Whether it is hidden from the model.
    pub manual_only: bool,
    /// Whether it is hidden from people.
    pub(crate) model_only: bool,
    /// Whether it applies only to certain paths.
    pub(crate) conditional: bool,
    /// Whether its author keeps it from installers, by `metadata.internal`.
    pub(crate) is_internal: bool,
    /// What it says that it needs: its `compatibility`, and any `requires` in its `metadata`.
    pub(crate) requirements: Vec<Value>,
    /// Everything after the front matter.
    pub body: String,
    /// The keys of the front matter.
    pub keys: Vec<String>,

    /// Whether it parses only with some plain value taken literally.
    pub needs_quotes: bool,
}

/// Why a `SKILL.md` can't be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// The first line is not `---`.
    NoFrontMatter,
    /// No second `---` follows.
    UnclosedFrontMatter,
    /// The front matter does not parse.
    InvalidYaml(String),
    /// The description is absent or empty.
    MissingDescription,
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoFrontMatter => formatter.write_str("has no front matter: line 1 is not `---`"),
            Self::UnclosedFrontMatter => formatter.write_str("has no `---` after its front matter"),
            Self::InvalidYaml(error) => write!(formatter, "has broken front matter: {error}"),
            Self::MissingDescription => formatter.write_str("has no description"),
        }
    }
}

/// Parses the text of a `SKILL.md`.
pub fn parse_skill_file(text: &str) -> Result<SkillFile, Flaw> {
    let (front, body) = split(text)?;
    let strict = parse_front(&front);
    let needs_quotes = strict.is_err();
    let fields: Map<String, Value> = match strict {
        Ok(fields) => fields,
        Err(error) => {
            parse_front(&quote_plain_values(&front)).map_err(|_| Flaw::InvalidYaml(error))?
        }
    }
    .unwrap_or_default();
    let metadata = fields.get("metadata").unwrap_or(&Value::Null);
    // Each registry of skills has a key of its own inside `metadata`.
    let by_registry = metadata
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(_, own)| own.get("requires"));
    let requirements = fields
        .get("compatibility")
        .into_iter()
        .chain(metadata.get("requires"))
        .chain(by_registry);
    Ok(SkillFile {
        name: text_at(&fields, "name"),
        description: text_at(&fields, "description").ok_or(Flaw::MissingDescription)?,
        manual_only: text_at(&fields, "disable-model-invocation")
            .is_some_and(|value| value == "true"),
        model_only: text_at(&fields, "user-invocable").is_some_and(|value| value == "false"),
        conditional: text_at(&fields, "paths").is_some(),
        is_internal: metadata["internal"] == true,
        requirements: requirements.cloned().collect(),
        body,
        keys: fields.keys().cloned().collect(),
        needs_quotes,
    })
}

/// Parses the front matter that [`split`] gives. It may be empty.
pub(crate) fn parse_front<T: DeserializeOwned>(front: &str) -> Result<Option<T>, String> {
    // The blank line stands for the fence, so that errors give the file's own line numbers.
    parse_yaml(&format!("\n{front}"))
}

fn text_at(fields: &Map<String, Value>, key: &str) -> Option<String> {
    match fields.get(key)? {
        Value::Null => None,
        Value::String(text) if text.trim().is_empty() => None,
        Value::String(text) => Some(text.trim().to_owned()),
        other => Some(other.to_string()),
    }
}

/// What follows the front matter of a Markdown file, or all of it if it has none.
pub(crate) fn body_of(text: &str) -> String {
    match split(text) {
        Ok((_, body)) => body,
        Err(_) => text.to_owned(),
    }
}

/// The body of a `SKILL.md` that has a [`Flaw`], and its first line, by which Claude Code describes it.
pub(crate) fn body_and_first_line(text: &str) -> Option<(String, String)> {
    let body = body_of(text);
    let line = body
        .lines()
        .find(|line| line.contains(char::is_alphanumeric))?;
    let line = clip(line.trim_start_matches('#').trim(), FIRST_LINE_CHARACTERS).to_owned();
    Some((body, line))
}

/// `text`, which parsed as `file`, as strict YAML with a name. Its body stays as it is.
pub(crate) fn strict_form(text: &str, file: &SkillFile, name: &str) -> String {
    let mut lines = text.split_inclusive('\n');
    let fence = lines.next().unwrap_or_default();
    let written: String = lines.take_while(|line| !is_fence(line)).collect();
    let rest = &text[fence.len() + written.len()..];
    let front = if file.needs_quotes {
        quote_plain_values(&written)
    } else {
        written
    };
    if file.name.is_some() {
        return format!("{fence}{front}{rest}");
    }
    // The key may be there with no value.
    let front: String = front
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("name:"))
        .collect();
    format!("{fence}name: {}\n{front}{rest}", Value::from(name))
}

/// The front matter and the body of a Markdown file.
pub(crate) fn split(text: &str) -> Result<(String, String), Flaw> {
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let (_, rest) = lines
        .split_first()
        .filter(|(first, _)| is_fence(first))
        .ok_or(Flaw::NoFrontMatter)?;
    let end = rest
        .iter()
        .position(|line| is_fence(line))
        .ok_or(Flaw::UnclosedFrontMatter)?;
    Ok((rest[..end].join("\n") + "\n", rest[end + 1..].join("\n")))
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

/// Takes literally the values that people write and YAML rejects: `a: b: c` and `hint: [x] [y]`.
fn quote_plain_values(front: &str) -> String {
    let mut quoted = String::new();
    for field in fields_of(front) {
        if let Some((key, value)) = field.split_once(": ")
            && !key.contains('\n')
            && parse_yaml::<Value>(&field).is_err()
        {
            let lines: Vec<_> = value.lines().map(str::trim).collect();
            quoted += &format!("{key}: {}\n", Value::from(lines.join(" ").trim()));
        } else {
            quoted += &field;
        }
    }
    quoted
}

/// A key's value goes on over the indented lines after it.
fn fields_of(front: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    for line in front.lines() {
        let is_continuation = line.is_empty() || line.starts_with([' ', '\t']);
        match fields.last_mut() {
            Some(field) if is_continuation => field.push_str(&format!("{line}\n")),
            _ => fields.push(format!("{line}\n")),
        }
    }
    fields
}

/// The front matter of a Markdown file with both its fences, or nothing if it has none.
pub fn head_of(text: &str) -> &str {
    let lines = text.split_inclusive('\n');
    if split(text).is_ok()
        && let Some(inner_lines) = lines.clone().skip(1).position(is_fence)
    {
        return &text[..lines.take(inner_lines + 2).map(str::len).sum()];
    }
    ""
}

/// That front matter with another description. Its lines end in `\n`.
pub fn with_description(head: &str, description: &str) -> String {
    let mut fields = fields_of(head);
    for field in &mut fields {
        let key = field.split(':').next().unwrap_or_default();
        if key.trim_matches(['"', '\'', ' ']) == "description" {
            *field = format!("description: {}\n", Value::from(description));
        }
    }
    fields.concat()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_description_survives_however_the_file_is_saved(
            description in "Use[a-z]{1,8}(( |: |, )[a-zé]{1,8}){0,6}", quoted: bool, crlf: bool, bom: bool
        ) {
            let value = if quoted { format!("\"{description}\"") } else { description.clone() };
            let text = format!("---\nname: x\n\ndescription: {value}\n---\nBody\n---\n");
            let text = text.replace('\n', if crlf { "\r\n" } else { "\n" });
            let file = parse_skill_file(&format!("{}{text}", if bom { "\u{feff}" } else { "" })).unwrap();
            let strict = parse_skill_file(&strict_form(&text, &file, "x")).unwrap();
            prop_assert_eq!((strict.needs_quotes, &strict.description), (false, &description));
            let head = head_of(&text);
            let revised = with_description(head, "New: \"so\"\n---") + &text[head.len()..];
            let revised = parse_skill_file(&revised).unwrap();
            prop_assert_eq!((&*revised.description, &revised.keys, &revised.body), ("New: \"so\"\n---", &file.keys, &file.body));
            prop_assert_eq!((file.description, file.body), (description, "Body\n---".to_owned()));
        }
    }
}
