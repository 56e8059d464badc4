//! The gRPC protocol between clients, the coordinator and workers.

mod inline_blobs;
mod link;
mod transfer;
mod version;

/// The generated messages, clients and servers. `skilltrial/v1/coordinator.proto` documents them.
#[allow(missing_docs, clippy::all, reason = "generated")]
pub mod v1 {
    tonic::include_proto!("skilltrial.v1");
}

use std::time::Duration;

pub use inline_blobs::{COMPRESSION_LEVEL, MAX_INLINE_BYTES, SMALL_BLOB_BYTES};
pub use link::{
    Authorized, Bearer, KEEPALIVE, Link, RECONNECT_PAUSE, TOKEN_REMEDY, explain, is_transient,
    read_pem,
};
use serde::{Serialize, de::DeserializeOwned};
use skilltrial_domain::{Digest, Grant, TrialId, Usd};
use tonic::Status;
pub use transfer::{BlobTransfer, CHUNK_BYTES, file_chunks};
pub use version::{PROTOCOL_VERSION, check_caller, check_coordinator};

/// The protocol as an encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest message that either end takes. A trial's evidence, less its blobs, must fit in one.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

impl v1::Attempt {
    /// Attempt `number` at a trial.
    pub fn new(run_id: &str, trial: TrialId, number: u32) -> Self {
        let TrialId { round, task, arm } = trial;
        Self {
            run_id: run_id.to_owned(),
            round,
            task,
            arm,
            number,
        }
    }

    /// The trial that it is an attempt at.
    pub fn trial(&self) -> TrialId {
        TrialId {
            round: self.round,
            task: self.task,
            arm: self.arm,
        }
    }
}

impl v1::Grant {
    /// A grant as messages carry it.
    pub fn encode(grant: Grant) -> Option<Self> {
        match grant {
            Grant::Unlimited => None,
            Grant::UpTo(Usd(up_to)) => Some(Self {
                up_to,
                no_more: false,
            }),
            Grant::NoMore => Some(Self {
                up_to: 0,
                no_more: true,
            }),
        }
    }

    /// The grant in a message.
    pub fn decode(grant: Option<Self>) -> Grant {
        match grant {
            None => Grant::Unlimited,
            Some(Self { no_more: true, .. }) => Grant::NoMore,
            Some(Self { up_to, .. }) => Grant::UpTo(Usd(up_to)),
        }
    }
}

/// Often enough for the spend on a progress display, and for a cancel to be felt at once.
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(250);

impl v1::HeartbeatResponse {
    /// The time until the next heartbeat.
    pub fn pause(&self) -> Duration {
        Duration::from_millis(self.pause_ms.into()).max(SHORTEST_HEARTBEAT)
    }
}

/// A domain value as the JSON document that messages carry.
pub fn to_document(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("domain types have string keys and no failing field")
}

/// The domain value in a JSON document.
pub fn from_document<T: DeserializeOwned>(document: impl AsRef<[u8]>) -> Result<T, Status> {
    serde_json::from_slice(document.as_ref())
        .map_err(|error| Status::invalid_argument(format!("malformed document: {error}")))
}

/// The digest in a message.
pub fn parse_digest(hex: String) -> Result<Digest, Status> {
    Digest::try_from(hex).map_err(|problem| Status::invalid_argument(problem.cause))
}
