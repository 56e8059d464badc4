//! Bounds the memory that one sandbox's requests can take in the worker.
//!
//! A body is always read at once, since a connection that is not read would hold up all the sandbox's
//! others. One that has to wait for room does so on disk.

use std::{
    io::{self, Read, Seek, Write},
    sync::Arc,
};

use axum::body::Body;
use bytes::Bytes;
use futures::StreamExt;
use http::StatusCode;
use tempfile::SpooledTempFile;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{MAX_REQUEST_BYTES, Refusal};

/// A longer body goes to disk until it has room.
const SMALL_BYTES: usize = 256 << 10;

/// What the bodies that are being sent, and those that wait, may come to.
const MEMORY_BYTES: usize = MAX_REQUEST_BYTES;
const DISK_BYTES: usize = 1 << 30;

pub(super) struct Bodies {
    memory: Arc<Semaphore>,
    disk: Arc<Semaphore>,
}

/// A body that has arrived.
pub(super) struct Received {
    file: SpooledTempFile,
    size: usize,
    on_disk: Option<OwnedSemaphorePermit>,
}

impl Bodies {
    pub fn new() -> Self {
        Self {
            memory: Semaphore::new(MEMORY_BYTES).into(),
            disk: Semaphore::new(DISK_BYTES).into(),
        }
    }

    pub async fn receive(&self, body: Body) -> Result<Received, Refusal> {
        let mut received = Received {
            file: SpooledTempFile::new(SMALL_BYTES),
            size: 0,
            on_disk: None,
        };
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| {
                Refusal::new(StatusCode::BAD_REQUEST, "the body did not arrive")
                    .with_message(error.to_string())
            })?;
            received.size += chunk.len();
            if received.size > MAX_REQUEST_BYTES {
                return Err(Refusal::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "a request may hold 32 MiB",
                ));
            }
            let Ok(permit) = self.disk.clone().try_acquire_many_owned(chunk.len() as u32) else {
                return Err(Refusal::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "the waiting requests may hold 1 GiB",
                ));
            };
            match &mut received.on_disk {
                Some(held) => held.merge(permit),
                None => received.on_disk = Some(permit),
            }
            received.file.write_all(&chunk).map_err(unavailable)?;
        }
        Ok(received)
    }

    /// Waits until the body fits in memory. It has its room for as long as the permit is held.
    pub async fn room_for(&self, received: &Received) -> Option<OwnedSemaphorePermit> {
        self.memory
            .clone()
            .acquire_many_owned(received.size as u32)
            .await
            .ok()
    }
}

impl Received {
    pub fn load(mut self) -> Result<Bytes, Refusal> {
        let mut bytes = Vec::with_capacity(self.size);
        self.file
            .rewind()
            .and_then(|()| self.file.read_to_end(&mut bytes))
            .map_err(unavailable)?;
        Ok(bytes.into())
    }
}

fn unavailable(error: io::Error) -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the worker's disk failed")
        .with_message(format!("the worker's disk failed: {error}"))
}
