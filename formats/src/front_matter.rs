//! `SKILL.md`, read as leniently as the most lenient agent reads it.

use serde_json::{Map, Value};

use crate::document::parse_yaml;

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
    /// Everything after the front matter.
    pub body: String,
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
    // The blank line stands for the fence, so that errors give the file's own line numbers.
    let parse = |front: &str| parse_yaml::<Option<Map<String, Value>>>(&format!("\n{front}"));
    let fields = parse(&front)
        .or_else(|error| parse(&quote_plain_values(&front)).map_err(|_| Flaw::InvalidYaml(error)))?
        .unwrap_or_default();
    let text_of = |key: &str| match fields.get(key)? {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    };
    Ok(SkillFile {
        name: text_of("name"),
        description: text_of("description").ok_or(Flaw::MissingDescription)?,
        manual_only: text_of("disable-model-invocation").is_some_and(|value| value == "true"),
        model_only: text_of("user-invocable").is_some_and(|value| value == "false"),
        conditional: text_of("paths").is_some(),
        body,
    })
}

/// The front matter and the body of a Markdown file.
pub(crate) fn split(text: &str) -> Result<(String, String), Flaw> {
    let is_fence = |line: &&str| line.trim_end() == "---";
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let (_, rest) =
        lines.split_first().filter(|(first, _)| is_fence(first)).ok_or(Flaw::NoFrontMatter)?;
    let end = rest.iter().position(is_fence).ok_or(Flaw::UnclosedFrontMatter)?;
    Ok((rest[..end].join("\n") + "\n", rest[end + 1..].join("\n")))
}

/// Takes literally the values that people write and YAML rejects: `a: b: c` and `hint: [x] [y]`.
fn quote_plain_values(front: &str) -> String {
    let quote = |line: &str| match line.split_once(": ") {
        Some((key, value)) if !key.starts_with(' ') && parse_yaml::<Value>(line).is_err() => {
            format!("{key}: {}\n", Value::from(value.trim()))
        }
        _ => format!("{line}\n"),
    };
    front.lines().map(quote).collect()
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
            prop_assert_eq!((file.description, file.body), (description, "Body\n---".to_owned()));
        }
    }
}
