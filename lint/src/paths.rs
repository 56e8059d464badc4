//! Works with paths, and reads files without leaving the folder that was named.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The text of an ordinary file within the real path `root`, or the end of "The file …".
pub(crate) fn read_within(path: &Path, root: &Path) -> Result<String, String> {
    let real = path.canonicalize().map_err(cannot_be_read)?;
    if !real.starts_with(root) {
        return Err("links outside the folder that was named, so it was not read".to_owned());
    }
    let metadata = real.metadata().map_err(cannot_be_read)?;
    if !metadata.is_file() {
        return Err("is not an ordinary file".to_owned());
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    fs::read_to_string(real).map_err(cannot_be_read)
}

fn cannot_be_read(error: io::Error) -> String {
    format!("can't be read: {error}")
}

/// An absolute `path` with `.` and `..` worked out, following no link.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
