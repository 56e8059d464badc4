//! Reads the small text files that people write by hand.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;
use skilltrial_domain::{Problem, text::clip};

/// The largest task file, script, price table, `SKILL.md` or instructions file.
const MAX_DOCUMENT_BYTES: u64 = 16 << 20;

/// A file's text, with Unix line endings. It is UTF-8, unless a byte order mark says UTF-16.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    text_of(File::open(path), path)
}

/// As [`read_text`], for a file that the user knows as `path`.
pub(crate) fn text_of(opened: io::Result<impl Read>, path: &Path) -> Result<String, Problem> {
    let text = decode(opened, path, MAX_DOCUMENT_BYTES)?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The text of a file of at most `max_bytes`, without its byte order mark.
pub(crate) fn decode(
    opened: io::Result<impl Read>,
    path: &Path,
    max_bytes: u64,
) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    opened
        .and_then(|reader| reader.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::unreadable(path, error))?;
    if bytes.len() as u64 > max_bytes {
        let cause = format!("is larger than {} MiB", max_bytes >> 20);
        return Err(Problem::at(
            path,
            cause,
            "check that it is the file you meant, or split it",
        ));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Problem::at(
            path,
            "is not UTF-8 text",
            "save it with the UTF-8 encoding",
        ));
    }
    Ok(text.into_owned())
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
pub fn read_yaml<T: DeserializeOwned>(path: &Path, manual: &str) -> Result<T, Problem> {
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
