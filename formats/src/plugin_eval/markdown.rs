//! Markdown files with optional front matter: prompts, graders and mocks.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use skilltrial_bundle::entries_of;
use skilltrial_domain::Problem;

use super::MANUAL;
use crate::{
    document::read_text,
    front_matter::{Flaw, parse_front, split},
    paths::{has_extension, name_of},
};

/// The `.md` files in a folder, by name.
pub(super) fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = entries_of(folder)
        .filter(|path| has_extension(path, "md") && !name_of(path).starts_with('.'))
        .collect();
    files.sort();
    files
}

/// A file's front matter, if it has any, and its body.
pub(super) fn read_markdown<T: DeserializeOwned>(
    path: &Path,
) -> Result<(Option<T>, String), Problem> {
    let text = read_text(path)?;
    let remedy = format!("correct its front matter; see {MANUAL}");
    let (front, body) = match split(text.trim_start_matches('\n')) {
        Ok(parts) => parts,
        Err(Flaw::NoFrontMatter) => return Ok((None, text)),
        Err(flaw) => return Err(Problem::at(path, flaw, remedy)),
    };
    let fields = parse_front(&front).map_err(|error| Problem::at(path, error, remedy))?;
    Ok((fields, body))
}
