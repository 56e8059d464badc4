//! A coordinator's blobs. Each arrives as a file of its own, or inline in a result.
//!
//! A service keeps evidence in packs. A run's own folder keeps every blob as a file, since other
//! commands read them there.

mod service;
mod upkeep;

use std::{
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use bytes::Bytes;
use futures::future::try_join_all;
pub(crate) use service::BlobService;
use skilltrial_bundle::{Ballast, BlobStore, digest_of, free_bytes};
use skilltrial_domain::{Digest, EvidenceFiles};
use skilltrial_proto::v1::InlineBlobs;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_util::sync::CancellationToken;
use tonic::Status;
pub(crate) use upkeep::Upkeep;

use crate::{
    packs::{Appender, Frame, Packs},
    store::{Change, Place, Store},
};

/// Blobs leave this much of the disk to the store, so that a large upload can't stop the service.
const FLOOR_BYTES: u64 = 16 << 20;

pub(crate) struct Blobs {
    pub loose: BlobStore,
    pub store_file: PathBuf,
    /// Cancelled when a blob is refused for lack of room, and the ballast has not made any.
    pub filled: CancellationToken,
    /// Held while a run is submitted or blobs are removed, so that neither undoes the other.
    pub naming: tokio::sync::Mutex<()>,
    ballast: Arc<Ballast>,
    packing: Option<Packing>,
}

struct Packing {
    packs: Arc<Packs>,
    appender: Appender,
    index: Mutex<Store>,
    /// Takes the blobs of an attempt that came as files, to be packed later.
    backlog: mpsc::UnboundedSender<Vec<Digest>>,
}

/// The blobs of a result that are on the disk, and not yet known to the store.
#[derive(Default)]
pub(crate) struct Received {
    pub changes: Vec<Change>,
    pub loose: Vec<Digest>,
}

impl Blobs {
    pub fn new(loose: BlobStore, store_file: &Path, ballast: Arc<Ballast>) -> Self {
        Self {
            loose,
            store_file: store_file.to_owned(),
            filled: CancellationToken::new(),
            naming: tokio::sync::Mutex::default(),
            ballast,
            packing: None,
        }
    }

    /// Keeps evidence in `packs` from now on. Returns the backlog, for [`Upkeep`].
    pub fn pack_into(
        &mut self,
        packs: Arc<Packs>,
    ) -> anyhow::Result<mpsc::UnboundedReceiver<Vec<Digest>>> {
        #[expect(
            clippy::disallowed_methods,
            reason = "it holds only the names of files on the disk"
        )]
        let (backlog, waiting) = mpsc::unbounded_channel();
        self.packing = Some(Packing {
            appender: Appender::spawn(packs.clone())?,
            index: Mutex::new(Store::reader(&self.store_file)?),
            packs,
            backlog,
        });
        Ok(waiting)
    }

    /// It blocks, and so do reads from what it returns. They fail at the end of a damaged blob.
    pub fn read(&self, digest: &Digest) -> io::Result<Box<dyn Read>> {
        // A file goes only once it is in a pack, so this order misses none.
        let loose = self.loose.open(digest);
        match (loose, &self.packing) {
            (Err(error), Some(packing)) => {
                let place = packing.place_of(digest)?.ok_or(error)?;
                Ok(Box::new(packing.packs.read(digest, place)?))
            }
            (loose, _) => Ok(Box::new(loose?)),
        }
    }

    /// Refuses blobs that are not here as whole files. It blocks.
    pub fn require<'a>(&self, digests: impl IntoIterator<Item = &'a Digest>) -> Result<(), Status> {
        for digest in digests {
            if !self.loose.claim(digest) {
                return Err(missing(digest));
            }
        }
        Ok(())
    }

    /// Returns once all of `files` are on the disk.
    pub async fn receive(
        &self,
        files: &EvidenceFiles,
        inline: InlineBlobs,
    ) -> Result<Received, Status> {
        let contents = inline.open()?;
        let digests = Vec::from_iter(contents.iter().map(|blob| digest_of(blob)));
        let mut received = Received::default();
        for digest in files.digests().filter(|digest| !digests.contains(digest)) {
            let store = self.loose.clone();
            let wanted = digest.clone();
            if !spawn_blocking(move || store.claim(&wanted))
                .await
                .unwrap_or(false)
            {
                return Err(missing(digest));
            }
            received.loose.push(digest.clone());
        }
        if !contents.is_empty() {
            let kept = self.keep(inline.data, digests, contents).await;
            received.changes = kept.map_err(|error| self.refusal(&error))?;
        }
        Ok(received)
    }

    async fn keep(
        &self,
        compressed: Bytes,
        digests: Vec<Digest>,
        contents: Vec<Bytes>,
    ) -> io::Result<Vec<Change>> {
        self.check_room()?;
        let Some(packing) = &self.packing else {
            let writes = contents.into_iter().map(|blob| {
                let store = self.loose.clone();
                async { spawn_blocking(move || store.put(&blob)).await? }
            });
            return try_join_all(writes).await.map(|_| Vec::new());
        };
        let frame = packing.appender.append(compressed).await?;
        let sizes = contents.iter().map(|blob| blob.len() as u64);
        Ok(places_in(frame, digests.into_iter().zip(sizes)))
    }

    /// Call it once the store has the attempt whose blobs these are.
    pub fn pack_later(&self, loose: Vec<Digest>) {
        if let Some(packing) = &self.packing
            && !loose.is_empty()
        {
            let _ = packing.backlog.send(loose);
        }
    }

    fn check_room(&self) -> io::Result<()> {
        if free_bytes(self.loose.folder())? < FLOOR_BYTES {
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(())
    }

    fn refusal(&self, error: &io::Error) -> Status {
        if !matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        ) {
            return Status::resource_exhausted(format!("the coordinator's disk failed: {error}"));
        }
        let has_reserve = self.ballast.has_reserve(false);
        if has_reserve || self.check_room().is_err() {
            self.filled.cancel();
        }
        Status::resource_exhausted("the coordinator's disk is full")
    }
}

impl Packing {
    fn place_of(&self, digest: &Digest) -> io::Result<Option<Place>> {
        let index = self.index.lock().unwrap_or_else(PoisonError::into_inner);
        // A store that is busy is no sign of a lost blob.
        index
            .place_of(digest)
            .map_err(|error| io::Error::new(ErrorKind::NotConnected, error))
    }
}

/// What tells the store that `frame` has these blobs, with these sizes, in this order.
fn places_in(frame: Frame, blobs: impl Iterator<Item = (Digest, u64)>) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut start = 0;
    for (digest, size) in blobs {
        let place = Place { frame, start, size };
        changes.push(Change::Packed { digest, place });
        start += size;
    }
    changes
}

fn missing(digest: &Digest) -> Status {
    Status::failed_precondition(format!("blob {digest} is missing"))
}
