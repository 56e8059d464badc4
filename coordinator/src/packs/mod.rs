//! Evidence in compressed packs: files of frames, each with the blobs of one attempt.
//!
//! Invariant: a frame is on the local disk before the store names it, and a pack leaves that disk
//! only once the bucket has it. So a bucket that is down holds no result up.

mod appender;
mod bucket;
mod file;

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

pub(crate) use appender::Appender;
pub use bucket::Bucket;
pub(crate) use file::PackFile;
use skilltrial_bundle::{Verified, entries_of};
use skilltrial_domain::Digest;

use crate::{now_ms, store::Place};

const EXTENSION: &str = "pack";

/// A pack's name: the millisecond at which it was begun, and then this many random bits, so that a
/// coordinator that is restored from a backup writes over none.
const RANDOM_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PackId(pub u64);

impl PackId {
    fn new() -> Self {
        Self(now_ms() << RANDOM_BITS | rand::random_range(0..1 << RANDOM_BITS))
    }

    pub fn begun(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.0 >> RANDOM_BITS)
    }

    fn file_name(self) -> String {
        format!("{}.{EXTENSION}", self.0)
    }
}

/// Some compressed bytes of a pack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub pack: PackId,
    pub start: u64,
    pub size: u64,
}

pub(crate) struct Packs {
    folder: PathBuf,
    pub bucket: Option<Bucket>,
    /// Those that are still being written.
    growing: Mutex<HashSet<PackId>>,
}

impl Packs {
    pub fn open(folder: &Path, bucket: Option<Bucket>) -> io::Result<Arc<Self>> {
        fs::create_dir_all(folder)?;
        Ok(Arc::new(Self {
            folder: folder.to_owned(),
            bucket,
            growing: Mutex::default(),
        }))
    }

    fn path(&self, pack: PackId) -> PathBuf {
        self.folder.join(pack.file_name())
    }

    fn growing(&self) -> MutexGuard<'_, HashSet<PackId>> {
        self.growing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The finished packs on the local disk, oldest first.
    pub fn local(&self) -> Vec<PackId> {
        let mut packs = Vec::from_iter(entries_of(&self.folder).filter_map(|path| id_of(&path)));
        let growing = self.growing();
        packs.retain(|pack| !growing.contains(pack));
        packs.sort();
        packs
    }

    /// It blocks, and so do reads from what it returns.
    pub fn read(&self, digest: &Digest, place: Place) -> io::Result<impl Read + use<>> {
        let mut blobs = zstd::Decoder::new(self.read_frame(place.frame)?)?;
        io::copy(&mut blobs.by_ref().take(place.start), &mut io::sink())?;
        Ok(Verified::new(blobs.take(place.size), digest))
    }

    fn read_frame(&self, frame: Frame) -> io::Result<Box<dyn Read>> {
        match (File::open(self.path(frame.pack)), &self.bucket) {
            (Err(error), Some(bucket)) if error.kind() == ErrorKind::NotFound => {
                Ok(Box::new(bucket.read(frame)?))
            }
            (file, _) => {
                let mut file = file?;
                file.seek(SeekFrom::Start(frame.start))?;
                Ok(Box::new(file.take(frame.size)))
            }
        }
    }

    /// Moves the finished packs to the bucket, if there is one.
    pub async fn move_to_bucket(&self) -> io::Result<()> {
        let Some(bucket) = &self.bucket else {
            return Ok(());
        };
        for pack in self.local() {
            bucket.write(pack, &self.path(pack)).await?;
            fs::remove_file(self.path(pack))?;
        }
        Ok(())
    }

    /// Returns how many bytes that freed.
    pub async fn remove(&self, pack: PackId) -> io::Result<u64> {
        let mut freed = 0;
        if let Ok(metadata) = self.path(pack).metadata() {
            fs::remove_file(self.path(pack))?;
            freed = metadata.len();
        }
        if let Some(bucket) = &self.bucket {
            freed += bucket.remove(pack).await?;
        }
        Ok(freed)
    }
}

fn id_of(path: &Path) -> Option<PackId> {
    let name = path.file_name()?.to_str()?;
    let pack = PackId(name.split('.').next()?.parse().ok()?);
    (pack.file_name() == name).then_some(pack)
}
