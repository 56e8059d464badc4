//! The gRPC service over the blob store.

use std::io::Write;

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use skilltrial_bundle::{BlobStore, MAX_BYTES};
use skilltrial_proto::{
    file_chunks, parse_digest,
    v1::{BlobName, Chunk, Digests, PutRequest, blobs_server::Blobs},
};
use tonic::{Request, Response, Status, Streaming};

/// The largest bundle, with room for its archive's headers.
const MAX_BLOB_BYTES: u64 = MAX_BYTES + (1 << 30);

pub(crate) struct BlobService(pub BlobStore);

#[tonic::async_trait]
impl Blobs for BlobService {
    type GetStream = BoxStream<'static, Result<Chunk, Status>>;

    async fn find_missing(&self, request: Request<Digests>) -> Result<Response<Digests>, Status> {
        let mut digests = Vec::new();
        for digest in request.into_inner().digests {
            if !self.0.has(&parse_digest(digest.clone())?) {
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
        let mut writer = self.0.writer()?;
        let mut size = 0;
        while let Some(PutRequest { data, last }) = messages.message().await? {
            size += data.len() as u64;
            if size > MAX_BLOB_BYTES {
                let limit = format!("a blob may hold at most {} GiB", MAX_BLOB_BYTES >> 30);
                return Err(Status::invalid_argument(limit));
            }
            writer.write_all(&data)?;
            if last {
                let synced = tokio::task::spawn_blocking(|| writer.finish()).await;
                let digest = synced.map_err(|error| Status::internal(error.to_string()))??;
                return Ok(Response::new(BlobName { digest: digest.to_string() }));
            }
        }
        Err(Status::aborted("the blob ended before its last chunk"))
    }

    async fn get(&self, request: Request<BlobName>) -> Result<Response<Self::GetStream>, Status> {
        let chunks = file_chunks(&self.0.path(&parse_digest(request.into_inner().digest)?)).await?;
        Ok(Response::new(chunks.map_ok(|data| Chunk { data }).map_err(Status::from).boxed()))
    }
}
