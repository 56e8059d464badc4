//! Gets paid evidence to the coordinator, however long that is away, and across a restart.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::entries_of;
use skilltrial_domain::{Evidence, Fault, FaultKind, Grading, Outcome, TrialId, format};
use skilltrial_proto::{
    BlobTransfer, Link, RECONNECT_PAUSE, explain, to_document,
    v1::{Attempt, CompleteRequest},
};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

/// A stopped worker gives each result this long, and leaves the rest for its next start.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(5);

/// Evidence that is unreadable or refused this often is given up. Once may be a passing shortage.
const MAX_REFUSALS: u32 = 20;

const EXTENSION: &str = "json";

/// An attempt's evidence, with all that proves whose it is.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PendingResult {
    pub format_version: u32,
    pub worker: String,
    pub worker_key: String,
    pub run_id: String,
    pub trial: TrialId,
    pub attempt: u32,
    pub evidence: Evidence,
}

pub(crate) struct Outbox {
    pub folder: Option<PathBuf>,
    pub link: Link,
    pub blobs: BlobTransfer,
    pub shutdown: CancellationToken,
}

/// The results in `folder` that were never acknowledged.
pub(crate) fn undelivered(folder: &Path) -> Vec<(PathBuf, PendingResult)> {
    let mut results = Vec::new();
    for path in entries_of(folder) {
        if path
            .extension()
            .is_none_or(|extension| extension != EXTENSION)
        {
            continue;
        }
        match read(&path) {
            Ok(pending) => results.push((path, pending)),
            Err(error) => tracing::warn!("{}: {error}", path.display()),
        }
    }
    results
}

impl Outbox {
    /// Returns once the coordinator has the result, or the worker is shut down.
    pub async fn send(&self, pending: PendingResult) {
        let mut kept = None;
        if let Some(folder) = &self.folder {
            match keep(folder, &pending) {
                Ok(file) => kept = Some(file),
                Err(error) => tracing::warn!("a result is only in memory: {error}"),
            }
        }
        self.deliver(kept, pending).await;
    }

    /// Sends what an earlier process left.
    pub async fn send_leftovers(&self) {
        for (file, pending) in self.folder.as_deref().map(undelivered).unwrap_or_default() {
            tracing::info!(
                "delivering a result of run {:?} from before the restart",
                pending.run_id
            );
            self.deliver(Some(file), pending).await;
        }
    }

    async fn deliver(&self, file: Option<PathBuf>, pending: PendingResult) {
        let given_up = async {
            self.shutdown.cancelled().await;
            tokio::time::sleep(SHUTDOWN_LIMIT).await;
        };
        tokio::select! {
            () = self.offer_until_taken(pending) => {
                if let Some(file) = file {
                    let _ = fs::remove_file(file);
                }
            }
            () = given_up => tracing::warn!("a result was not delivered before the worker stopped"),
        }
    }

    async fn offer_until_taken(&self, mut pending: PendingResult) {
        let mut last_cause = String::new();
        let mut refusals = 0;
        while let Err(status) = self.offer(&pending).await {
            let cause = explain(&status);
            // An operator can mend a full disk or a changed token, and a missing blob is sent again.
            if matches!(
                status.code(),
                Code::InvalidArgument | Code::OutOfRange | Code::DataLoss
            ) {
                refusals += 1;
            }
            if refusals >= MAX_REFUSALS {
                pending.evidence = only_the_spend(&pending.evidence, &cause);
            }
            if cause != last_cause {
                tracing::warn!("a result cannot be delivered yet: {cause}");
            }
            last_cause = cause;
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn offer(&self, pending: &PendingResult) -> Result<(), Status> {
        let inline = self.blobs.upload_evidence(&pending.evidence.files).await?;
        let request = CompleteRequest {
            worker: pending.worker.clone(),
            worker_key: pending.worker_key.clone(),
            attempt: Some(Attempt::new(
                &pending.run_id,
                pending.trial,
                pending.attempt,
            )),
            evidence: to_document(&pending.evidence),
            inline: Some(inline),
        };
        let response = self.link.jobs().complete(request).await?;
        if !response.into_inner().accepted {
            tracing::info!(
                "a result of run {:?} was a repeat, or came too late",
                pending.run_id
            );
        }
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<PendingResult> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn keep(folder: &Path, pending: &PendingResult) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let path = folder.join(crate::random_hex()).with_extension(EXTENSION);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(to_document(pending).as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(path)
}

/// For evidence that can never be delivered. Its money was still spent.
fn only_the_spend(evidence: &Evidence, reason: &str) -> Evidence {
    let message = format!("its evidence could not be delivered: {reason}");
    Evidence {
        format_version: format::EVIDENCE,
        outcome: Outcome::Fault(Fault::new(FaultKind::Worker, message)),
        usage: evidence.usage.clone(),
        customer_usage: evidence.customer_usage.clone(),
        grading: Grading {
            judge_usage: evidence.grading.judge_usage.clone(),
            ..Grading::default()
        },
        ..Evidence::default()
    }
}
