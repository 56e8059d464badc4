//! Tells a misspelt key from one that another tool reads.

use std::path::Path;

use serde_json::{Map, Value};
use skilltrial_domain::{Problem, text::nearest};

use crate::{document::read_text, intake::Intake, paths::has_extension};

/// The keys of a JSON object. Any other value has none.
pub(crate) fn keys_of(object: &Value) -> impl Iterator<Item = &str> {
    object
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .map(String::as_str)
}

/// Other tools ignore unknown keys, so their files may have some. A near miss is a mistake, though.
pub(crate) fn check_keys<'a>(
    keys: impl IntoIterator<Item = &'a String>,
    known: &[&str],
    path: &Path,
    intake: &mut Intake,
) -> Result<(), Problem> {
    for key in keys
        .into_iter()
        .filter(|key| !known.contains(&key.as_str()))
    {
        match nearest(key, known.iter().copied()) {
            Some(meant) => return Err(misspelt(path, key, meant)),
            None => intake.note(path, format!("the key `{key}` is ignored")),
        }
    }
    Ok(())
}

/// Refuses a key of `object` that is nearly a known one.
pub(crate) fn refuse_near_misses(
    object: &Value,
    known: &[&str],
    path: &Path,
) -> Result<(), Problem> {
    for key in keys_of(object).filter(|key| !known.contains(key)) {
        if let Some(meant) = nearest(key, known.iter().copied()) {
            return Err(misspelt(path, key, meant));
        }
    }
    Ok(())
}

/// A key that is nearly a known one, by the line where the file first has it.
pub(crate) fn misspelt(path: &Path, key: &str, meant: &str) -> Problem {
    let separators: &[char] = if has_extension(path, "toml") {
        &['=', '.', ']']
    } else {
        &[':']
    };
    let text = read_text(path).unwrap_or_default();
    let cause = match text.lines().position(|line| has_key(line, key, separators)) {
        Some(index) => format!("unknown key `{key}` on line {}", index + 1),
        None => format!("unknown key `{key}`"),
    };
    Problem::at(path, cause, format!("did you mean `{meant}`?"))
}

fn has_key(line: &str, key: &str, separators: &[char]) -> bool {
    if line.trim_start().starts_with('#') {
        return false;
    }
    line.match_indices(key).any(|(start, _)| {
        let before = &line[..start];
        let after = line[start + key.len()..].trim_start_matches(['"', '\'', ' ']);
        !before.ends_with(|c: char| c.is_alphanumeric() || c == '_')
            && after.starts_with(separators)
    })
}
