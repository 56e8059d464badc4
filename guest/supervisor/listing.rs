//! Lists everything below a folder.
//!
//! Invariant: its threads have ended when it returns, so the guest forks with only one.

use std::{
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
    thread,
};

use crate::files::with_path;

/// Deeper than any task may be.
const MAX_DEPTH: usize = 128;

/// More than a task's files and all that an agent may add. It bounds the guest's memory.
const MAX_ENTRIES: usize = 2_000_000;

/// On a layered file system, most of a listing is spent waiting.
const THREADS: usize = 4;

/// Fewer are listed sooner than a thread starts.
const MIN_FOLDERS_A_THREAD: usize = 16;

type Listing = Vec<(PathBuf, Metadata)>;

/// Each folder comes just before its content. Paths start at `root`. Its `.git` is passed over, and
/// so is any name in `skip`.
pub fn list_all(root: &Path, folder: &Path, skip: &[String]) -> io::Result<Listing> {
    let mut all = Listing::new();
    let mut level = vec![folder.to_owned()];
    while let Some(first) = level.first() {
        if first.components().count() > MAX_DEPTH {
            let cause = format!("folders are nested more than {MAX_DEPTH} deep");
            return Err(io::Error::other(cause));
        }
        let found = list_side_by_side(root, &level, skip)?;
        let folders = found.iter().filter(|(_, metadata)| metadata.is_dir());
        level = folders.map(|(path, _)| path.clone()).collect();
        all.extend(found);
        check_size(&all)?;
    }
    all.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(all)
}

fn list_side_by_side(root: &Path, folders: &[PathBuf], skip: &[String]) -> io::Result<Listing> {
    let size = folders.len().div_ceil(THREADS).max(MIN_FOLDERS_A_THREAD);
    if folders.len() <= size {
        return list(root, folders, skip);
    }
    thread::scope(|scope| {
        let mut threads = Vec::new();
        let mut found = Listing::new();
        for share in folders.chunks(size) {
            match thread::Builder::new().spawn_scoped(scope, || list(root, share, skip)) {
                Ok(thread) => threads.push(thread),
                // The sandbox's processes may be used up.
                Err(_) => found.extend(list(root, share, skip)?),
            }
        }
        for thread in threads {
            found.extend(thread.join().expect("listing does not panic")?);
        }
        Ok(found)
    })
}

/// What lies straight in those folders.
fn list(root: &Path, folders: &[PathBuf], skip: &[String]) -> io::Result<Listing> {
    let mut found = Listing::new();
    for folder in folders {
        let full = root.join(folder);
        for entry in fs::read_dir(&full).map_err(|error| with_path(&full, error))? {
            let entry = entry?;
            let name = entry.file_name();
            let path = folder.join(&name);
            if path != Path::new(".git") && !skip.iter().any(|skipped| name == **skipped) {
                found.push((path, entry.metadata()?));
                check_size(&found)?;
            }
        }
    }
    Ok(found)
}

fn check_size(listing: &Listing) -> io::Result<()> {
    if listing.len() > MAX_ENTRIES {
        let cause = format!("there are more than {MAX_ENTRIES} files");
        return Err(io::Error::other(cause));
    }
    Ok(())
}
