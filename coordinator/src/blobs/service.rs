//! The gRPC service over the blobs.

use std::{
    io::{self, ErrorKind, Read, Write},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use skilltrial_bundle::MAX_BYTES;
use skilltrial_domain::Digest;
use skilltrial_proto::{
    CHUNK_BYTES, parse_digest,
    v1::{BlobName, Chunk, Digests, PutRequest, blobs_server},
};
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::io::ReaderStream;
use tonic::{Request, Response, Status, Streaming};

use super::Blobs;

/// The largest bundle, with room for its archive's headers.
const MAX_BLOB_BYTES: u64 = MAX_BYTES + (1 << 30);

pub(crate) struct BlobService(pub Arc<Blobs>);

#[tonic::async_trait]
impl blobs_server::Blobs for BlobService {
    type GetStream = BoxStream<'static, Result<Chunk, Status>>;

    /// A packed blob is asked for again, since its pack may go with the run that it came from.
    async fn find_missing(&self, request: Request<Digests>) -> Result<Response<Digests>, Status> {
        let asked = request.into_inner().digests.into_iter().map(parse_digest);
        let mut asked = asked.collect::<Result<Vec<_>, _>>()?;
        let store = self.0.loose.clone();
        let missing = spawn_blocking(move || {
            asked.retain(|digest| !store.claim(digest));
            asked.iter().map(Digest::to_string).collect()
        });
        let digests = missing.await.map_err(io::Error::from)?;
        Ok(Response::new(Digests { digests }))
    }

    async fn put(
        &self,
        request: Request<Streaming<PutRequest>>,
    ) -> Result<Response<BlobName>, Status> {
        let blobs = &self.0;
        let mut messages = request.into_inner();
        let mut writer = blobs
            .loose
            .writer()
            .map_err(|error| blobs.refusal(&error))?;
        let mut size = 0;
        while let Some(PutRequest { data, last }) = messages.message().await? {
            size += data.len() as u64;
            if size > MAX_BLOB_BYTES {
                let limit = format!("a blob may hold at most {} GiB", MAX_BLOB_BYTES >> 30);
                return Err(Status::invalid_argument(limit));
            }
            let written = blobs.check_room().and_then(|()| writer.write_all(&data));
            written.map_err(|error| blobs.refusal(&error))?;
            if last {
                let synced = spawn_blocking(|| writer.finish()).await;
                let digest = synced
                    .map_err(io::Error::from)
                    .flatten()
                    .map_err(|error| blobs.refusal(&error))?;
                return Ok(Response::new(BlobName {
                    digest: digest.to_string(),
                }));
            }
        }
        Err(Status::aborted("the blob ended before its last chunk"))
    }

    async fn get(&self, request: Request<BlobName>) -> Result<Response<Self::GetStream>, Status> {
        let digest = parse_digest(request.into_inner().digest)?;
        let store = self.0.loose.clone();
        let wanted = digest.clone();
        // Every worker may want one bundle at once, so a file holds no thread while it is sent.
        if let Ok(Ok(file)) = spawn_blocking(move || store.open(&wanted)).await {
            let chunks = ReaderStream::with_capacity(tokio::fs::File::from(file), CHUNK_BYTES);
            let chunks = chunks.map_ok(|data| Chunk { data }).map_err(Status::from);
            return Ok(Response::new(chunks.boxed()));
        }
        let (chunks, queued) = mpsc::channel(2);
        let blobs = self.0.clone();
        spawn_blocking(move || {
            if let Err(error) = blobs.read(&digest).and_then(|blob| send(blob, &chunks)) {
                let _ = chunks.blocking_send(Err(unreadable(&digest, &error)));
            }
        });
        Ok(Response::new(ReceiverStream::new(queued).boxed()))
    }
}

fn send(mut blob: impl Read, chunks: &mpsc::Sender<Result<Chunk, Status>>) -> io::Result<()> {
    loop {
        let mut data = Vec::new();
        blob.by_ref()
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut data)?;
        if data.is_empty()
            || chunks
                .blocking_send(Ok(Chunk { data: data.into() }))
                .is_err()
        {
            return Ok(());
        }
    }
}

fn unreadable(digest: &Digest, error: &io::Error) -> Status {
    match error.kind() {
        // The last two are what a damaged frame gives.
        ErrorKind::NotFound
        | ErrorKind::InvalidData
        | ErrorKind::UnexpectedEof
        | ErrorKind::Other => {
            Status::not_found(format!("blob {digest} is missing or damaged: {error}"))
        }
        _ => Status::unavailable(format!("its evidence can't be read just now: {error}")),
    }
}
