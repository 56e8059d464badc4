//! Finds files in a folder, whatever their letter case, and keeps links from leading out of it.

use std::path::{Path, PathBuf};

use skilltrial_bundle::{FolderReader, Links, Tree};
use skilltrial_domain::Problem;

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub(crate) fn real_path(path: &Path) -> Result<PathBuf, Problem> {
    path.canonicalize()
        .map_err(|error| Problem::unreadable(path, error))
}

/// The name of the entry of `folder` that is called `name`, in that letter case or any other.
pub(crate) fn find_entry(folder: &Path, name: &str) -> Option<String> {
    let entries = folder.read_dir().ok()?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let found = names.filter(|found| found.eq_ignore_ascii_case(name));
    found.min_by_key(|found| (found != name, found.clone()))
}

/// The path of the entry that [`find_entry`] finds.
pub(crate) fn entry_path(folder: &Path, name: &str) -> Option<PathBuf> {
    find_entry(folder, name).map(|name| folder.join(name))
}

pub(crate) fn has_entry(folder: &Path, name: &str) -> bool {
    find_entry(folder, name).is_some()
}

/// As [`entry_path`], for an entry that will be read, and so must not link out of `folder`.
pub(crate) fn checked_entry(folder: &Path, name: &str) -> Result<Option<PathBuf>, Problem> {
    let path = entry_path(folder, name);
    if let Some(path) = &path {
        check_inside(path, folder)?;
    }
    Ok(path)
}

/// Refuses a path that links or climbs out of `folder`.
pub(crate) fn check_inside(path: &Path, folder: &Path) -> Result<(), Problem> {
    let root = real_path(folder)?;
    let real = real_path(path)?;
    if real
        .parent()
        .is_some_and(|parent| parent.starts_with(&root))
    {
        return Ok(());
    }
    Err(Problem::at(
        path,
        format!("leads outside {}", folder.display()),
        "replace the link with a copy of what it points to",
    ))
}

/// Everything in `folder`, with its links kept as links.
pub(crate) fn read_folder(folder: &Path) -> Result<Tree, Problem> {
    let reader = FolderReader {
        links: Links::Keep,
        only: &[],
        withheld: &|_| false,
    };
    reader.read(folder)
}
