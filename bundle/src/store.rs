//! Blobs on disk, named by their content.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use skilltrial_domain::Digest;
use tempfile::NamedTempFile;

use crate::Tree;

/// The digest of some bytes.
pub fn digest_of(bytes: &[u8]) -> Digest {
    Digest::from_hash(blake3::hash(bytes).as_bytes())
}

/// The digest of a file.
pub fn digest_of_file(path: &Path) -> io::Result<Digest> {
    let hash = blake3::Hasher::new()
        .update_reader(File::open(path)?)?
        .finalize();
    Ok(Digest::from_hash(hash.as_bytes()))
}

/// A folder of blobs. A blob is either whole or absent.
#[derive(Clone, Debug)]
pub struct BlobStore {
    folder: PathBuf,
    durable: bool,
}

impl BlobStore {
    /// A store whose blobs are on the disk before a write returns.
    pub fn durable(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            durable: true,
            ..Self::scratch(folder)?
        })
    }

    /// A store of copies, which need not survive a power cut.
    pub fn scratch(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        Ok(Self {
            folder: folder.to_owned(),
            durable: false,
        })
    }

    /// Where a blob is, or would be.
    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.folder.join(digest.as_str())
    }

    /// Whether the store has a blob.
    pub fn has(&self, digest: &Digest) -> bool {
        self.path(digest).is_file()
    }

    /// As [`Self::has`], and marks the blob as in use, so that a clean-up spares it.
    pub fn claim(&self, digest: &Digest) -> bool {
        let Ok(file) = File::open(self.path(digest)) else {
            return false;
        };
        // A store that can't be written to can't be cleaned either.
        let _ = file.set_modified(SystemTime::now());
        true
    }

    /// Where the blobs are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The file of each blob that is not in `except`, and of each unfinished one.
    pub fn files(&self, except: &HashSet<Digest>) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !Digest::try_from(name).is_ok_and(|digest| except.contains(&digest)) {
                files.push(entry.path());
            }
        }
        Ok(files)
    }

    /// Copies a blob from another store, checking it on the way.
    pub fn copy_from(&self, other: &Self, digest: &Digest) -> io::Result<()> {
        if self.has(digest) {
            return Ok(());
        }
        let mut copy = self.writer()?;
        io::copy(&mut File::open(other.path(digest))?, &mut copy)?;
        if copy.finish()? != *digest {
            return Err(io::Error::other(format!("blob {digest} is damaged")));
        }
        Ok(())
    }

    /// A nameless file beside the blobs, gone when dropped.
    pub fn temporary_file(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::with_prefix_in(".partial-", &self.folder)
    }

    /// Starts a blob. Dropping the writer leaves nothing.
    pub fn writer(&self) -> io::Result<BlobWriter> {
        let file = BufWriter::with_capacity(1 << 16, self.temporary_file()?);
        Ok(BlobWriter {
            store: self.clone(),
            file,
            hasher: blake3::Hasher::new(),
        })
    }

    /// Stores some bytes.
    pub fn put(&self, bytes: &[u8]) -> io::Result<Digest> {
        let mut writer = self.writer()?;
        writer.write_all(bytes)?;
        writer.finish()
    }

    /// Stores a tree as a bundle.
    pub fn put_tree(&self, tree: &Tree) -> io::Result<Digest> {
        let mut writer = self.writer()?;
        tree.pack(&mut writer)?;
        writer.finish()
    }

    /// A whole blob, in memory.
    pub fn read(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        fs::read(self.path(digest))
    }

    /// A stored bundle.
    pub fn tree(&self, digest: &Digest) -> io::Result<Tree> {
        Tree::open_archive(&self.path(digest))
    }

    /// The files of a bundle that a task or a skill may not have.
    pub fn tree_or_empty(&self, digest: Option<&Digest>) -> io::Result<Tree> {
        match digest {
            Some(digest) => self.tree(digest),
            None => Ok(Tree::default()),
        }
    }
}

/// A blob on its way into a [`BlobStore`].
pub struct BlobWriter {
    store: BlobStore,
    file: BufWriter<NamedTempFile>,
    hasher: blake3::Hasher,
}

impl BlobWriter {
    /// Gives the blob its name.
    pub fn finish(self) -> io::Result<Digest> {
        let digest = Digest::from_hash(self.hasher.finalize().as_bytes());
        if self.store.claim(&digest) {
            return Ok(digest);
        }
        let file = self
            .file
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?;
        if self.store.durable {
            file.as_file().sync_all()?;
        }
        file.persist(self.store.path(&digest))?;
        if self.store.durable {
            File::open(&self.store.folder)?.sync_all()?;
        }
        Ok(digest)
    }
}

impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finished_blobs_remain() {
        let folder = tempfile::tempdir().unwrap();
        let store = BlobStore::durable(folder.path()).unwrap();
        store.writer().unwrap().write_all(b"abandoned").unwrap();
        let digest = store.put(b"kept").unwrap();
        assert_eq!(store.put(b"kept").unwrap(), digest_of(b"kept"));
        assert_eq!(store.read(&digest).unwrap(), b"kept");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
