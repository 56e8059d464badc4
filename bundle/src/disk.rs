//! Looks after the folders that hold state: who uses one, how large it is, and what room is left.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use rustix::fs::{FallocateFlags, fallocate};
use skilltrial_domain::Removed;

/// With less room than this, no trial is started, so that those that are running can be stored.
pub const RESERVE_BYTES: u64 = 256 << 20;

/// The room left on a folder's disk.
pub fn free_bytes(folder: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Room that is held back on a disk, for the results of running trials if something else fills it.
pub struct Ballast {
    folder: PathBuf,
    file: Mutex<Option<File>>,
}

impl Ballast {
    const BYTES: u64 = 64 << 20;

    /// It holds nothing yet.
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            file: Mutex::default(),
        }
    }

    /// Whether the disk has its reserve. If it has, the room is held while `is_wanted`. If not, the
    /// room is given back. A disk that cannot be asked is taken to have room.
    pub fn has_reserve(&self, is_wanted: bool) -> bool {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let held = if file.is_some() { Self::BYTES } else { 0 };
        let has_reserve =
            free_bytes(&self.folder).map_or(true, |free| free + held >= RESERVE_BYTES);
        if !has_reserve || !is_wanted {
            *file = None;
        } else if file.is_none() {
            *file = tempfile::tempfile_in(&self.folder).ok().inspect(|file| {
                // A disk that can't do this just has no ballast.
                let _ = fallocate(file, FallocateFlags::empty(), 0, Self::BYTES);
            });
        }
        has_reserve
    }
}

/// The paths in a folder. One that can't be read has none.
pub fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Creates a folder that other users can't enter. One that exists is left as it is.
pub fn private_folder(folder: &Path) -> io::Result<()> {
    if let Some(parent) = folder.parent() {
        fs::create_dir_all(parent)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// One process's claim on a folder. It ends with the process, however that ends.
#[derive(Debug)]
pub struct FolderLock(File);

impl FolderLock {
    /// Takes the lock in the file at `path`, or returns `None` if another has it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options().create(true).append(true).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

/// Closing is not enough: a child that is between its fork and its exec shares the lock.
impl Drop for FolderLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Removes the least recently used of `files` until they fit in `max_bytes`. A file that was
/// modified at or after `spare_since` stays.
pub fn trim(
    files: impl IntoIterator<Item = PathBuf>,
    max_bytes: u64,
    spare_since: SystemTime,
) -> Removed {
    let mut files: Vec<_> = files.into_iter().filter_map(FileUse::of).collect();
    files.sort();
    let total: u64 = files.iter().map(|file| file.size).sum();
    let mut removed = Removed::default();
    for file in files {
        if max_bytes > 0 && total - removed.bytes <= max_bytes {
            break;
        }
        // Asked again, since it may have been used while the others were removed.
        if let Some(file) = FileUse::of(file.path)
            && file.last_used < spare_since
            && fs::remove_file(&file.path).is_ok()
        {
            removed += Removed {
                files: 1,
                bytes: file.size,
                ..Removed::default()
            };
        }
    }
    removed
}

/// Sorts with the least recently used first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileUse {
    last_used: SystemTime,
    size: u64,
    path: PathBuf,
}

impl FileUse {
    fn of(path: PathBuf) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        Some(Self {
            last_used: metadata.modified().ok()?,
            size: metadata.len(),
            path,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn which_exist(files: &[PathBuf]) -> Vec<bool> {
        files.iter().map(|path| path.exists()).collect()
    }

    #[test]
    fn the_oldest_files_go_first_and_those_in_use_never() {
        let folder = tempfile::tempdir().unwrap();
        let files = [3, 1, 2, 4].map(|age| {
            let path = folder.path().join(age.to_string());
            fs::write(&path, [0; 10]).unwrap();
            File::open(&path).unwrap().set_modified(at(age)).unwrap();
            path
        });
        assert_eq!(trim(files.clone(), 25, at(9)).bytes, 20);
        assert_eq!(which_exist(&files), [true, false, false, true]);
        trim(files.clone(), 0, at(4));
        assert_eq!(which_exist(&files), [false, false, false, true]);
    }

    #[test]
    fn a_folder_has_one_holder_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let first = FolderLock::try_take(&path).unwrap();
        assert!(first.is_some() && FolderLock::try_take(&path).unwrap().is_none());
        drop(first);
        assert!(FolderLock::try_take(&path).unwrap().is_some());
    }
}
