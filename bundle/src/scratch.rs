//! Private temporary folders, which a clean-up can tell from those of a process that was killed.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};

use skilltrial_domain::Removed;
use tempfile::TempDir;

use crate::{FolderLock, entries_of};

const PREFIX: &str = "skilltrial-";
const LOCK: &str = ".skilltrial-scratch";

/// A temporary folder that other users can't enter. Dropping it removes it.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    _lock: Option<FolderLock>,
}

impl Scratch {
    /// Makes one in the system's temporary folder.
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        // The lock gets its name only once it is held.
        let unnamed = folder.path().join("lock");
        let lock = FolderLock::try_take(&unnamed)?;
        fs::rename(unnamed, folder.path().join(LOCK))?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Removes this user's folders whose process is gone.
    pub fn remove_abandoned() -> Removed {
        let mut removed = Removed::default();
        for path in entries_of(&std::env::temp_dir()) {
            let lock = path.join(LOCK);
            if is_own_scratch(&path)
                && lock.is_file()
                && let Ok(Some(_held)) = FolderLock::try_take(&lock)
            {
                removed += remove_all(&path).unwrap_or_default();
            }
        }
        removed
    }
}

fn is_own_scratch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let user = rustix::process::geteuid().as_raw();
    name.to_string_lossy().starts_with(PREFIX)
        && path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user)
}

/// Removes a folder with all that is in it. Tools such as Go leave read-only folders, which
/// can't be emptied as they are.
pub fn remove_all(folder: &Path) -> io::Result<Removed> {
    let mut pending = vec![folder.to_owned()];
    let mut removed = Removed::default();
    while let Some(next) = pending.pop() {
        let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
        for entry in fs::read_dir(&next).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => pending.push(entry.path()),
                Ok(found) => {
                    removed += Removed {
                        files: 1,
                        bytes: found.len(),
                        ..Removed::default()
                    }
                }
                Err(_) => {}
            }
        }
    }
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(removed)
}
