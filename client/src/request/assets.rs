//! The files that ship inside the binary.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use skilltrial_bundle::{BlobStore, Scratch};
use skilltrial_domain::Problem;

pub(crate) static DEMO: Dir = include_dir!("$CARGO_MANIFEST_DIR/../tasks/demo");
pub(crate) static BLANK_TASK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../tasks/rehearsal");
pub(crate) static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../tasks/template");
pub(crate) const FINAL_MESSAGES: &str = include_str!("../../../tasks/judge/final-messages.jsonl");

/// The built-in suites by name, the default first.
pub(crate) static SUITES: [(&str, Dir); 6] = [
    (
        "builtin",
        include_dir!("$CARGO_MANIFEST_DIR/../tasks/builtin"),
    ),
    (
        "python",
        include_dir!("$CARGO_MANIFEST_DIR/../tasks/python"),
    ),
    (
        "typescript",
        include_dir!("$CARGO_MANIFEST_DIR/../tasks/typescript"),
    ),
    ("go", include_dir!("$CARGO_MANIFEST_DIR/../tasks/go")),
    (
        "habits",
        include_dir!("$CARGO_MANIFEST_DIR/../tasks/habits"),
    ),
    (
        "workflow",
        include_dir!("$CARGO_MANIFEST_DIR/../tasks/workflow"),
    ),
];

/// Writes embedded files out, so that they are read exactly as a user's own are.
pub(crate) fn unpack(files: &Dir, scratch: &Path) -> Result<PathBuf, Problem> {
    let folder = scratch.join("embedded");
    files
        .extract(&folder)
        .map_err(|error| Problem::unwritable(&folder, error))?;
    Ok(folder)
}

/// A private temporary folder.
pub fn scratch() -> Result<Scratch, Problem> {
    Scratch::new().map_err(|error| Problem::unwritable(&std::env::temp_dir(), error))
}

/// A store that lasts as long as its folder.
pub fn scratch_store() -> Result<(Scratch, BlobStore), Problem> {
    let scratch = scratch()?;
    let folder = scratch.path().join("bundles");
    let store = BlobStore::scratch(&folder).map_err(|error| Problem::unwritable(&folder, error))?;
    Ok((scratch, store))
}
