//! One line of a dataset, and its fields' checks.

use serde_json::{Map, Value};
use skilltrial_domain::{
    Problem,
    text::{clip, nearest, one_line},
};

const FIELDS: [&str; 17] = [
    "instance_id",
    "repo",
    "version",
    "base_commit",
    "problem_statement",
    "patch",
    "test_patch",
    "FAIL_TO_PASS",
    "PASS_TO_PASS",
    "image",
    "eval_script",
    "log_parser",
    "eval_type",
    // The published datasets have these too, and nothing needs them.
    "created_at",
    "difficulty",
    "environment_setup_commit",
    "hints_text",
];

pub(super) const EXPORT_AGAIN: &str =
    "export the dataset again, with every column and one JSON object on each line";

pub(super) struct Row(Map<String, Value>);

impl Row {
    pub(super) fn parse(line: &str) -> Result<Self, Problem> {
        let row = serde_json::from_str(line).map(Self).map_err(|error| {
            // Its line number is always 1, and it may quote the whole line.
            let cause = error.to_string().replace(" line 1 ", " ");
            Problem::new(
                format!("it is not a JSON object: {}", shown(&cause)),
                EXPORT_AGAIN,
            )
        })?;
        // A field that is like one that the row has, as FAIL_TO_FAIL is, is no slip.
        for field in row.unknown_fields() {
            let absent = FIELDS
                .into_iter()
                .filter(|known| !row.0.contains_key(*known));
            if let Some(meant) = nearest(field, absent) {
                let cause = format!("unknown field `{}`", shown(field));
                return Err(Problem::new(cause, format!("did you mean `{meant}`?")));
            }
        }
        Ok(row)
    }

    pub(super) fn unknown_fields(&self) -> impl Iterator<Item = &str> {
        self.0
            .keys()
            .map(|field| clip(field, 100))
            .filter(|field| !FIELDS.contains(field))
    }

    /// Exports write an absent value as `null` or as an empty string.
    pub(super) fn optional(&self, field: &str) -> Result<Option<&str>, Problem> {
        match self.0.get(field) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if text.trim().is_empty() => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            // As a number, version 1.10 would have become 1.1.
            Some(_) => Err(Problem::new(
                format!("`{field}` is not a string"),
                "put it in quotes",
            )),
        }
    }

    pub(super) fn text(&self, field: &str) -> Result<&str, Problem> {
        self.optional(field)?
            .ok_or_else(|| Problem::new(format!("`{field}` is missing or empty"), EXPORT_AGAIN))
    }

    /// A field of letters, digits and `punctuation`, which starts with none of the last.
    pub(super) fn name(&self, field: &str, punctuation: &str) -> Result<&str, Problem> {
        let name = self.text(field)?;
        if name.len() <= 255
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        {
            return Ok(name);
        }
        Err(Problem::new(
            format!("`{field}` cannot be `{}`", shown(name)),
            format!(
                "use up to 255 letters, digits and `{punctuation}`, with a letter or digit first"
            ),
        ))
    }

    /// It goes into scripts, so it is only ever hex digits.
    pub(super) fn base_commit(&self) -> Result<String, Problem> {
        let commit = self.text("base_commit")?;
        if commit.len() == 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(commit.to_ascii_lowercase());
        }
        let cause = format!("`base_commit` cannot be `{}`", shown(commit));
        Err(Problem::new(cause, "give all 40 hex digits of the commit"))
    }

    /// A list of tests' names, or a string that holds one.
    pub(super) fn tests(&self, field: &str) -> Result<Vec<String>, Problem> {
        let names = match self.0.get(field) {
            None => return Err(Problem::new(format!("`{field}` is missing"), EXPORT_AGAIN)),
            Some(Value::String(json)) => serde_json::from_str(json),
            Some(list) => serde_json::from_value(list.clone()),
        };
        let remedy = r#"write a JSON list such as ["a", "b"], or a string that holds one"#;
        names.map_err(|_| Problem::new(format!("`{field}` is not a list of tests' names"), remedy))
    }
}

/// A row's text, as a message may quote it.
pub(super) fn shown(text: &str) -> String {
    one_line(clip(text, 100))
}
