//! Blobs on disk, named by their content.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use skilltrial_domain::Digest;
use tempfile::NamedTempFile;

use crate::Tree;

/// A larger blob is hashed again only once its file has changed.
const ALWAYS_HASHED_BYTES: u64 = 1 << 20;

/// The digest of some bytes.
pub fn digest_of(bytes: &[u8]) -> Digest {
    Digest::from_hash(blake3::hash(bytes).as_bytes())
}

/// The digest of a file.
pub fn digest_of_file(path: &Path) -> io::Result<Digest> {
    digest_of_reader(File::open(path)?)
}

fn digest_of_reader(reader: impl Read) -> io::Result<Digest> {
    let hash = blake3::Hasher::new().update_reader(reader)?.finalize();
    Ok(Digest::from_hash(hash.as_bytes()))
}

fn damaged(digest: &Digest) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("blob {digest} is damaged"))
}

/// Passes a blob on, and fails at its end if it does not have its digest.
pub struct Verified<R> {
    reader: R,
    hasher: blake3::Hasher,
    digest: Digest,
}

impl<R: Read> Verified<R> {
    /// `reader` should give the blob with that digest.
    pub fn new(reader: R, digest: &Digest) -> Self {
        Self {
            reader,
            hasher: blake3::Hasher::new(),
            digest: digest.clone(),
        }
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        let is_at_end = count == 0 && !buffer.is_empty();
        if is_at_end && Digest::from_hash(self.hasher.finalize().as_bytes()) != self.digest {
            return Err(damaged(&self.digest));
        }
        Ok(count)
    }
}

/// A folder of blobs. One that does not have its digest counts as absent, and a write replaces it.
#[derive(Clone, Debug)]
pub struct BlobStore {
    folder: PathBuf,
    durable: bool,
    /// The size and time of each large blob's file when it was last known to be whole.
    verified: Arc<Mutex<HashMap<Digest, (u64, SystemTime)>>>,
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
            verified: Arc::default(),
        })
    }

    /// Where a blob is, or would be.
    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.folder.join(digest.as_str())
    }

    /// Whether the store has a file for a blob, whole or not.
    pub fn has(&self, digest: &Digest) -> bool {
        self.path(digest).is_file()
    }

    /// Whether the store has a blob whole. It is marked as in use, so that a clean-up spares it.
    pub fn claim(&self, digest: &Digest) -> bool {
        self.open(digest).is_ok()
    }

    /// As [`Self::claim`], and gives the blob's file.
    pub fn open(&self, digest: &Digest) -> io::Result<File> {
        let mut file = File::open(self.path(digest))?;
        let lock = || self.verified.lock().unwrap_or_else(PoisonError::into_inner);
        let mut verified = lock();
        if verified.get(digest) != Some(&stamp_of(&file)?) {
            drop(verified);
            if digest_of_reader(&file)? != *digest {
                return Err(damaged(digest));
            }
            file.rewind()?;
            verified = lock();
        }
        // A store that can't be written to can't be cleaned either.
        let _ = file.set_modified(SystemTime::now());
        let (size, modified) = stamp_of(&file)?;
        if size > ALWAYS_HASHED_BYTES {
            verified.insert(digest.clone(), (size, modified));
        }
        Ok(file)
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
        if self.claim(digest) {
            return Ok(());
        }
        let mut copy = self.writer()?;
        let original = File::open(other.path(digest))?;
        io::copy(&mut Verified::new(original, digest), &mut copy)?;
        copy.finish().map(drop)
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
        let bytes = fs::read(self.path(digest))?;
        if digest_of(&bytes) != *digest {
            return Err(damaged(digest));
        }
        Ok(bytes)
    }

    /// A stored bundle.
    pub fn tree(&self, digest: &Digest) -> io::Result<Tree> {
        self.open(digest)?;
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

fn stamp_of(file: &File) -> io::Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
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
    fn a_damaged_blob_is_never_read_and_a_write_mends_it() {
        let folder = tempfile::tempdir().unwrap();
        let store = BlobStore::scratch(folder.path()).unwrap();
        for size in [10, 2 << 20] {
            let bytes = vec![7; size];
            let digest = store.put(&bytes).unwrap();
            for damage in [Vec::new(), vec![8; size]] {
                assert!(store.claim(&digest));
                fs::write(store.path(&digest), damage).unwrap();
                assert!(!store.claim(&digest));
                assert!(store.read(&digest).is_err() && store.tree(&digest).is_err());
                store.put(&bytes).unwrap();
            }
        }
    }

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
