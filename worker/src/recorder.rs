//! Keeps an agent's output, and streams a long one to the coordinator as it is written.

use std::{
    io::{self, Write},
    time::Duration,
};

use bytes::Bytes;
use skilltrial_bundle::BlobWriter;
use skilltrial_domain::Digest;
use skilltrial_proto::{BlobTransfer, CHUNK_BYTES, SMALL_BLOB_BYTES};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// Output past this is dropped, and the trial is marked.
pub(crate) const MAX_TRANSCRIPT_BYTES: usize = 64 << 20;

/// How long a slow coordinator may hold the agent up. The rest then goes with the evidence.
const UPLOAD_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Recorder {
    blobs: BlobTransfer,
    copy: BlobWriter,
    /// All the output so far, while it is short enough to go with the evidence.
    beginning: Option<Vec<u8>>,
    live: Option<(mpsc::Sender<Bytes>, AbortOnDropHandle<()>)>,
    size: usize,
    pub cut: bool,
}

impl Recorder {
    pub fn start(blobs: &BlobTransfer) -> io::Result<Self> {
        Ok(Self {
            copy: blobs.local().writer()?,
            blobs: blobs.clone(),
            beginning: Some(Vec::new()),
            live: None,
            size: 0,
            cut: false,
        })
    }

    pub async fn record(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.cut |= self.size + bytes.len() > MAX_TRANSCRIPT_BYTES;
        if self.cut {
            return Ok(());
        }
        self.size += bytes.len();
        self.copy.write_all(bytes)?;
        if self.size > SMALL_BLOB_BYTES
            && let Some(beginning) = self.beginning.take()
        {
            self.start_upload();
            self.stream(&beginning).await;
        }
        match &mut self.beginning {
            Some(beginning) => beginning.extend(bytes),
            None => self.stream(bytes).await,
        }
        Ok(())
    }

    fn start_upload(&mut self) {
        let (chunks, queued) = mpsc::channel(8);
        let blobs = self.blobs.clone();
        let uploading = async move {
            if let Err(status) = blobs.upload_stream(ReceiverStream::new(queued)).await {
                tracing::debug!(%status, "the transcript will be sent with the evidence");
            }
        };
        let upload = tokio::spawn(uploading.in_current_span());
        self.live = Some((chunks, AbortOnDropHandle::new(upload)));
    }

    async fn stream(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(CHUNK_BYTES) {
            if let Some((chunks, _)) = &self.live
                && chunks
                    .send_timeout(Bytes::copy_from_slice(chunk), UPLOAD_WAIT)
                    .await
                    .is_err()
            {
                self.live = None;
            }
        }
    }

    /// Records one line of JSON, for agents that have no transcript format of their own.
    pub async fn record_event(&mut self, event: &serde_json::Value) -> io::Result<()> {
        self.record(format!("{event}\n").as_bytes()).await
    }

    pub async fn finish(self) -> io::Result<Digest> {
        if let Some((chunks, upload)) = self.live {
            drop(chunks);
            let _ = tokio::time::timeout(UPLOAD_WAIT, upload).await;
        }
        self.copy.finish()
    }
}
