//! Helpers for trees of files and for folders.

use std::{fs, io, path::Path};

use serde_json::Value;
use skilltrial_bundle::{Content, FolderLock, Node, Tree};
use skilltrial_domain::Problem;

/// The plain files of a tree, with their paths.
pub(crate) fn contents(tree: &Tree) -> impl Iterator<Item = (&str, &Content)> {
    tree.iter()
        .filter_map(|(path, node)| Some((path, node.content()?)))
}

pub(crate) fn total_size(tree: &Tree) -> u64 {
    contents(tree).map(|(_, content)| content.size()).sum()
}

pub(crate) fn json_file(value: &Value) -> Node {
    Node::file(format!("{value:#}\n"))
}

/// Writes a new folder, which is never seen half written.
pub(crate) fn write_new_folder(files: &Tree, folder: &Path) -> Result<(), Problem> {
    write_and_rename(files, folder).map_err(|error| Problem::unwritable(folder, error))
}

fn write_and_rename(files: &Tree, folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let parent = folder.parent().unwrap_or(&folder);
    fs::create_dir_all(parent)?;
    let holder = tempfile::tempdir_in(parent)?;
    files.write_all(&holder.path().join("files"))?;
    fs::rename(holder.path().join("files"), &folder)
}

/// Keeps two commands from paying for the same work. The second is refused with `refusal`.
pub(crate) fn lock_folder(
    folder: &Path,
    lock_file: &str,
    refusal: &str,
) -> Result<FolderLock, Problem> {
    let lock = fs::create_dir_all(folder)
        .and_then(|()| FolderLock::try_take(&folder.join(lock_file)))
        .map_err(|error| Problem::unwritable(folder, error))?;
    lock.ok_or_else(|| Problem::at(folder, refusal, "wait for that one"))
}
