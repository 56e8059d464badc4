//! Moves blobs between a local store and the coordinator's, a chunk at a time.

use std::{io, io::Write, path::Path};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, future::ready, stream};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Digest, EvidenceFiles};
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;
use tonic::Status;

use crate::{
    Authorized, Link, parse_digest,
    v1::{BlobName, Digests, InlineBlobs, PutRequest, blobs_client::BlobsClient},
};

/// The size of a chunk: well below gRPC's 4 MiB limit on a message.
pub const CHUNK_BYTES: usize = 256 * 1024;

/// How many digests fit comfortably in one message.
const DIGESTS_PER_QUERY: usize = 10_000;

/// Each upload waits for the coordinator's disk, and those that wait together share one flush.
const UPLOADS_AT_ONCE: usize = 8;

/// A file's bytes, read only as fast as they are taken.
pub async fn file_chunks(path: &Path) -> io::Result<ReaderStream<tokio::fs::File>> {
    Ok(ReaderStream::with_capacity(
        tokio::fs::File::open(path).await?,
        CHUNK_BYTES,
    ))
}

/// A local blob store, paired with the coordinator's.
#[derive(Clone, Debug)]
pub struct BlobTransfer {
    local: BlobStore,
    remote: BlobsClient<Authorized>,
}

impl BlobTransfer {
    /// Pairs `local` with the coordinator on `link`.
    pub fn new(local: BlobStore, link: impl Into<Link>) -> Self {
        Self {
            local,
            remote: link.into().blobs(),
        }
    }

    /// The local store.
    pub fn local(&self) -> &BlobStore {
        &self.local
    }

    /// Sends those of these local blobs that the coordinator lacks.
    pub async fn upload(&self, digests: &[&Digest]) -> Result<(), Status> {
        for batch in digests.chunks(DIGESTS_PER_QUERY) {
            let digests = batch.iter().map(ToString::to_string).collect();
            let missing = self
                .remote
                .clone()
                .find_missing(Digests { digests })
                .await?;
            let missing = stream::iter(missing.into_inner().digests).map(Ok);
            missing
                .try_for_each_concurrent(UPLOADS_AT_ONCE, |digest| self.upload_one(digest))
                .await?;
        }
        Ok(())
    }

    async fn upload_one(&self, digest: String) -> Result<(), Status> {
        let digest = parse_digest(digest)?;
        let chunks = file_chunks(&self.local.path(&digest))
            .await
            .map_err(local_failure)?;
        // A read error ends the stream early, which the digest then shows.
        let chunks = chunks.scan((), |(), chunk| ready(chunk.ok()));
        expect_digest(&digest, &self.upload_stream(chunks).await?)
    }

    /// Sends a blob while it is being produced.
    pub async fn upload_stream(
        &self,
        chunks: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Result<Digest, Status> {
        let end = stream::once(ready(PutRequest {
            data: Bytes::new(),
            last: true,
        }));
        let messages = chunks
            .map(|data| PutRequest { data, last: false })
            .chain(end);
        parse_digest(self.remote.clone().put(messages).await?.into_inner().digest)
    }

    /// Sends the large ones among an attempt's blobs, and returns the others to go inline.
    pub async fn upload_evidence(&self, files: &EvidenceFiles) -> Result<InlineBlobs, Status> {
        let digests = Vec::from_iter(files.digests().cloned());
        let store = self.local.clone();
        let packed = spawn_blocking(move || InlineBlobs::of(&store, &digests)).await;
        let (inline, large) = packed
            .map_err(io::Error::from)
            .flatten()
            .map_err(local_failure)?;
        self.upload(&Vec::from_iter(&large)).await?;
        Ok(inline)
    }

    /// Makes sure that the local store has a blob whole.
    pub async fn download(&self, digest: &Digest) -> Result<(), Status> {
        let store = self.local.clone();
        let wanted = digest.clone();
        if spawn_blocking(move || store.claim(&wanted))
            .await
            .unwrap_or(false)
        {
            return Ok(());
        }
        let name = BlobName {
            digest: digest.to_string(),
        };
        let mut chunks = self.remote.clone().get(name).await?.into_inner();
        let mut writer = self.local.writer().map_err(local_failure)?;
        while let Some(chunk) = chunks.message().await? {
            writer.write_all(&chunk.data).map_err(local_failure)?;
        }
        let stored = spawn_blocking(|| writer.finish())
            .await
            .map_err(io::Error::from);
        expect_digest(digest, &stored.flatten().map_err(local_failure)?)
    }
}

fn expect_digest(expected: &Digest, actual: &Digest) -> Result<(), Status> {
    if expected != actual {
        return Err(Status::data_loss(format!(
            "blob {expected} arrived as {actual}"
        )));
    }
    Ok(())
}

/// Not to be taken for a broken connection, and tried again for ever.
fn local_failure(error: io::Error) -> Status {
    Status::data_loss(format!("this machine's disk failed: {error}"))
}
