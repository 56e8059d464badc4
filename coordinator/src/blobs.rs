//! The gRPC service over the blob store.

use std::io::{self, ErrorKind, Write};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use skilltrial_bundle::{BlobStore, MAX_BYTES, free_bytes};
use skilltrial_proto::{
    file_chunks, parse_digest,
    v1::{BlobName, Chunk, Digests, PutRequest, blobs_server::Blobs},
};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

/// The largest bundle, with room for its archive's headers.
const MAX_BLOB_BYTES: u64 = MAX_BYTES + (1 << 30);

/// Blobs leave this much of the disk to the store, so that a large upload can't stop the service.
const FLOOR_BYTES: u64 = 16 << 20;

pub(crate) struct BlobService {
    pub store: BlobStore,
    /// Cancelled when a blob is first refused for lack of room.
    pub filled: CancellationToken,
}

impl BlobService {
    fn refusal(&self, error: io::Error) -> Status {
        if matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        ) {
            self.filled.cancel();
            return Status::resource_exhausted("the coordinator's disk is full");
        }
        Status::resource_exhausted(format!("the coordinator's disk failed: {error}"))
    }

    fn write(&self, writer: &mut impl Write, data: &[u8]) -> io::Result<()> {
        if free_bytes(self.store.folder())? < FLOOR_BYTES {
            return Err(ErrorKind::StorageFull.into());
        }
        writer.write_all(data)
    }
}

#[tonic::async_trait]
impl Blobs for BlobService {
    type GetStream = BoxStream<'static, Result<Chunk, Status>>;

    async fn find_missing(&self, request: Request<Digests>) -> Result<Response<Digests>, Status> {
        let mut digests = Vec::new();
        for digest in request.into_inner().digests {
            if !self.store.claim(&parse_digest(digest.clone())?) {
                digests.push(digest);
            }
        }
        Ok(Response::new(Digests { digests }))
    }

    async fn put(
        &self,
        request: Request<Streaming<PutRequest>>,
    ) -> Result<Response<BlobName>, Status> {
        let mut messages = request.into_inner();
        let mut writer = self.store.writer().map_err(|error| self.refusal(error))?;
        let mut size = 0;
        while let Some(PutRequest { data, last }) = messages.message().await? {
            size += data.len() as u64;
            if size > MAX_BLOB_BYTES {
                let limit = format!("a blob may hold at most {} GiB", MAX_BLOB_BYTES >> 30);
                return Err(Status::invalid_argument(limit));
            }
            self.write(&mut writer, &data)
                .map_err(|error| self.refusal(error))?;
            if last {
                let synced = tokio::task::spawn_blocking(|| writer.finish()).await;
                let digest = synced
                    .map_err(io::Error::from)
                    .flatten()
                    .map_err(|error| self.refusal(error))?;
                return Ok(Response::new(BlobName {
                    digest: digest.to_string(),
                }));
            }
        }
        Err(Status::aborted("the blob ended before its last chunk"))
    }

    async fn get(&self, request: Request<BlobName>) -> Result<Response<Self::GetStream>, Status> {
        let chunks =
            file_chunks(&self.store.path(&parse_digest(request.into_inner().digest)?)).await?;
        Ok(Response::new(
            chunks
                .map_ok(|data| Chunk { data })
                .map_err(Status::from)
                .boxed(),
        ))
    }
}
