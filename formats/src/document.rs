//! Reads the small text files that people write by hand.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;
use skilltrial_domain::{
    Problem,
    text::{clip, nearest},
};

use crate::Intake;

/// The largest task file, script, price table, `SKILL.md` or instructions file.
const MAX_DOCUMENT_BYTES: u64 = 16 << 20;

/// A file's text, without a byte order mark and with Unix line endings.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    text_of(File::open(path), path)
}

/// As [`read_text`], for a file that the user knows as `path`.
pub(crate) fn text_of(opened: io::Result<impl Read>, path: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    opened
        .and_then(|reader| reader.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::unreadable(path, error))?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        let cause = format!("is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20);
        return Err(Problem::at(
            path,
            cause,
            "check that it is the file you meant, or split it",
        ));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Problem::at(path, "is not UTF-8 text", "save it with the UTF-8 encoding"))?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

/// Parses YAML, which includes JSON. The error gives the line and column.
pub(crate) fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // Otherwise an untyped `no` or `on` would be a boolean.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error
            .location()
            .and_then(|at| text.lines().nth((at.line() as usize).checked_sub(1)?));
        let quoted = line.map(|line| format!(": `{}`", clip(line.trim(), 100)));
        error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
            + &quoted.unwrap_or_default()
    })
}

/// The parser's words for the usual slips, and what to do about each.
const YAML_REMEDIES: [(&str, &str); 6] = [
    ("expected sequence", "write a list, in brackets: [a, b]"),
    ("invalid u", "write a whole number, with no unit or quotes"),
    (
        "invalid floating",
        "write a plain number, with a point for decimals",
    ),
    (
        "mapping values",
        "put quotes around a value that has a colon in it",
    ),
    (
        "expected mapping",
        "write each setting as `key: value`, with an ordinary space",
    ),
    ("end of file", "the file is empty or cut short"),
];

/// Reads a YAML file whose format `manual` describes.
pub(crate) fn read_yaml<T: DeserializeOwned>(path: &Path, manual: &str) -> Result<T, Problem> {
    parse_yaml(&read_text(path)?).map_err(|error| {
        let known = YAML_REMEDIES
            .iter()
            .find(|(words, _)| error.contains(words));
        let remedy = known.map_or("correct the YAML", |(_, remedy)| remedy);
        Problem::at(
            path,
            error,
            format!("{remedy}; {manual} describes the format"),
        )
    })
}

/// Reads a TOML file whose format `manual` describes.
pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path, manual: &str) -> Result<T, Problem> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        let place = error.span().and_then(|span| {
            let index = text.get(..span.start)?.matches('\n').count();
            let line = clip(text.split('\n').nth(index)?.trim(), 100);
            Some(format!(" on line {}: `{line}`", index + 1))
        });
        let cause = error.message().trim().replace("f64", "a number") + &place.unwrap_or_default();
        Problem::at(
            path,
            cause,
            format!("correct that line; {manual} describes the format"),
        )
    })
}

/// The name of the entry of `folder` that is called `name`, in that letter case or any other.
pub(crate) fn find_entry(folder: &Path, name: &str) -> Option<String> {
    let entries = folder.read_dir().ok()?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let found = names.filter(|found| found.eq_ignore_ascii_case(name));
    found.min_by_key(|found| (found != name, found.clone()))
}

/// Refuses a path that links or climbs out of `folder`.
pub(crate) fn check_inside(path: &Path, folder: &Path) -> Result<(), Problem> {
    let real = |path: &Path| {
        path.canonicalize()
            .map_err(|error| Problem::unreadable(path, error))
    };
    let root = real(folder)?;
    match real(path)?
        .parent()
        .is_some_and(|parent| parent.starts_with(&root))
    {
        true => Ok(()),
        false => Err(Problem::at(
            path,
            format!("leads outside {}", folder.display()),
            "replace the link with a copy of what it points to",
        )),
    }
}

/// A key that is nearly a known one, by the line where the file first has it.
pub(crate) fn misspelt(path: &Path, key: &str, meant: &str) -> Problem {
    let is_toml = path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("toml"));
    let ends: &[char] = if is_toml { &['=', '.', ']'] } else { &[':'] };
    let has_key = |line: &str| {
        !line.trim_start().starts_with('#')
            && line.match_indices(key).any(|(at, _)| {
                !line[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
                    && line[at + key.len()..]
                        .trim_start_matches(['"', '\'', ' '])
                        .starts_with(ends)
            })
    };
    let line = read_text(path)
        .ok()
        .and_then(|text| text.lines().position(has_key));
    let place = line
        .map(|index| format!(" on line {}", index + 1))
        .unwrap_or_default();
    Problem::at(
        path,
        format!("unknown key `{key}`{place}"),
        format!("did you mean `{meant}`?"),
    )
}

/// Refuses a key of `object` that is nearly a known one.
pub(crate) fn refuse_near_misses(
    object: &serde_json::Value,
    known: &[&str],
    path: &Path,
) -> Result<(), Problem> {
    let keys = object
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    let near_miss = keys
        .filter(|key| !known.contains(&key.as_str()))
        .find_map(|key| Some(misspelt(path, key, nearest(key, known.iter().copied())?)));
    near_miss.map_or(Ok(()), Err)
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
