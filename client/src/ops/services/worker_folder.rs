//! The folder in which a worker keeps its cache and its undelivered results.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use skilltrial_bundle::{BlobStore, FolderLock, digest_of, private_folder};
use skilltrial_domain::Problem;

use crate::{
    files::write_atomically, ops::services::host::no_data_folder, request::cache::cache_folder,
};

/// A numbered folder that one worker has to itself. A worker that restarts finds it again.
pub(crate) struct WorkerFolder {
    pub cache: BlobStore,
    pub outbox: PathBuf,
    /// Made up once, to mark the sandboxes of whoever holds the folder.
    pub mark: String,
    _lock: FolderLock,
}

impl WorkerFolder {
    /// Under which the workers of each coordinator have their folders, unless they are given others.
    pub fn usual_root() -> Option<PathBuf> {
        Some(cache_folder()?.join("workers"))
    }

    /// `None` while a worker holds it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        private_folder(path)?;
        let Some(lock) = FolderLock::try_take(&path.join("worker.lock"))? else {
            return Ok(None);
        };
        let mark_file = path.join("mark");
        if !mark_file.exists() {
            write_atomically(&mark_file, &format!("{:032x}", rand::random::<u128>()))?;
        }
        let cache = BlobStore::durable(&path.join("blobs"))?;
        let mark = fs::read_to_string(mark_file)?;
        Ok(Some(Self {
            cache,
            outbox: path.join("outbox"),
            mark,
            _lock: lock,
        }))
    }

    /// The first folder that no worker holds, and its number.
    pub fn first_free(
        data_dir: Option<&Path>,
        coordinator_url: &str,
    ) -> Result<(u32, Self), Problem> {
        let root = match data_dir {
            Some(folder) => folder.to_owned(),
            None => Self::usual_root()
                .ok_or_else(no_data_folder)?
                .join(digest_of(coordinator_url.as_bytes()).short()),
        };
        let mut number = 1;
        loop {
            match Self::try_take(&root.join(number.to_string())) {
                Ok(Some(folder)) => return Ok((number, folder)),
                Ok(None) => number += 1,
                Err(error) => return Err(Problem::unwritable(&root, error)),
            }
        }
    }
}
