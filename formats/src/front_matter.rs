//! `SKILL.md`, read as leniently as the most lenient agent reads it.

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
    pub model_only: bool,
    /// Whether it applies only to certain paths.
    pub conditional: bool,
    /// Whether its author keeps it from installers, by `metadata.internal`.
    pub is_internal: bool,
    /// What it says that it needs: its `compatibility`, and any `requires` in its `metadata`.
    pub requirements: Vec<Value>,
    /// Everything after the front matter.
    pub body: String,
    /// The keys of the front matter.
    pub keys: Vec<String>,
    /// Whether it begins with a byte order mark.
    pub has_bom: bool,
    /// Whether it parses only with some plain value taken literally.
    pub needs_quotes: bool,
}

/// The keys that the Agent Skills specification defines.
const SPECIFIED_KEYS: [&str; 6] = [
    "name",
    "description",
    "license",
    "compatibility",
    "metadata",
    "allowed-tools",
];

impl SkillFile {
    /// The codes of the ways in which it departs from the specification, as `file` in `folder`.
    pub fn warnings(&self, folder: &str, file: &str) -> Vec<&'static str> {
        let is_word = |word: &str| {
            !word.is_empty()
                && word
                    .bytes()
                    .all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'))
        };
        let name = self.name.as_deref().unwrap_or_default();
        let checks = [
            ("lowercase_filename", file != "SKILL.md"),
            ("bom", self.has_bom),
            ("unquoted_colon", self.needs_quotes),
            (
                "non_spec_field",
                self.keys
                    .iter()
                    .any(|key| !SPECIFIED_KEYS.contains(&&**key)),
            ),
            (
                "invalid_name",
                name.len() > 64 || !name.split('-').all(is_word),
            ),
            ("name_mismatch", self.name.is_some() && name != folder),
        ];
        checks
            .into_iter()
            .filter_map(|(code, found)| found.then_some(code))
            .collect()
    }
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

impl Flaw {
    /// Its name for programs.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoFrontMatter => "no_frontmatter",
            Self::UnclosedFrontMatter => "unclosed_frontmatter",
            Self::InvalidYaml(_) => "invalid_yaml",
            Self::MissingDescription => "missing_description",
        }
    }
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
    // The blank line stands for the fence, so that errors give the file's own line numbers.
    let parse = |front: &str| parse_yaml::<Option<Map<String, Value>>>(&format!("\n{front}"));
    let strict = parse(&front);
    let needs_quotes = strict.is_err();
    let fields = strict
        .or_else(|error| parse(&quote_plain_values(&front)).map_err(|_| Flaw::InvalidYaml(error)))?
        .unwrap_or_default();
    let text_of = |key: &str| match fields.get(key)? {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    };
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
        name: text_of("name"),
        description: text_of("description").ok_or(Flaw::MissingDescription)?,
        manual_only: text_of("disable-model-invocation").is_some_and(|value| value == "true"),
        model_only: text_of("user-invocable").is_some_and(|value| value == "false"),
        conditional: text_of("paths").is_some(),
        is_internal: metadata["internal"] == true,
        requirements: requirements.cloned().collect(),
        body,
        keys: fields.keys().cloned().collect(),
        has_bom: text.starts_with('\u{feff}'),
        needs_quotes,
    })
}

/// The body of a `SKILL.md` that has a [`Flaw`], and its first line, by which Claude Code describes it.
pub(crate) fn body_and_first_line(text: &str) -> Option<(String, String)> {
    let body = split(text).map_or_else(|_| text.to_owned(), |(_, body)| body);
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
    let written: String = lines.take_while(|line| line.trim_end() != "---").collect();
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
        .filter(|it| !it.starts_with("name:"))
        .collect();
    format!("{fence}name: {}\n{front}{rest}", Value::from(name))
}

/// The front matter and the body of a Markdown file.
pub(crate) fn split(text: &str) -> Result<(String, String), Flaw> {
    let is_fence = |line: &&str| line.trim_end() == "---";
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let (_, rest) = lines
        .split_first()
        .filter(|(first, _)| is_fence(first))
        .ok_or(Flaw::NoFrontMatter)?;
    let end = rest
        .iter()
        .position(is_fence)
        .ok_or(Flaw::UnclosedFrontMatter)?;
    Ok((rest[..end].join("\n") + "\n", rest[end + 1..].join("\n")))
}

/// Takes literally the values that people write and YAML rejects: `a: b: c` and `hint: [x] [y]`.
fn quote_plain_values(front: &str) -> String {
    let quote = |field: String| match field.split_once(": ") {
        Some((key, value)) if !key.contains('\n') && parse_yaml::<Value>(&field).is_err() => {
            let lines: Vec<_> = value.lines().map(str::trim).collect();
            format!("{key}: {}\n", Value::from(lines.join(" ").trim()))
        }
        _ => field,
    };
    fields_of(front).into_iter().map(quote).collect()
}

/// A key's value goes on over the indented lines after it.
fn fields_of(front: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    for line in front.lines() {
        match fields
            .last_mut()
            .filter(|_| line.is_empty() || line.starts_with([' ', '\t']))
        {
            Some(field) => field.push_str(&format!("{line}\n")),
            None => fields.push(format!("{line}\n")),
        }
    }
    fields
}

/// The front matter of a Markdown file with both its fences, or nothing if it has none.
pub fn head_of(text: &str) -> &str {
    let lines = || text.split_inclusive('\n');
    let inner = lines().skip(1).position(|line| line.trim_end() == "---");
    let count = inner
        .filter(|_| split(text).is_ok())
        .map_or(0, |inner| inner + 2);
    &text[..lines().take(count).map(str::len).sum()]
}

/// That front matter with another description. Its lines end in `\n`.
pub fn with_description(head: &str, description: &str) -> String {
    let is_it = |field: &str| {
        field
            .split(':')
            .next()
            .unwrap_or_default()
            .trim_matches(['"', '\'', ' '])
            == "description"
    };
    let replace = |field: String| match is_it(&field) {
        true => format!("description: {}\n", Value::from(description)),
        false => field,
    };
    fields_of(head).into_iter().map(replace).collect()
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
