//! Keeps a long-lived worker's disk and sandboxes from filling up.

use std::{io, path::Path, time::SystemTime};

use skilltrial_bundle::{BlobStore, trim};
use skilltrial_domain::Removed;

use crate::{outbox::undelivered, sandbox::Backend};

/// Trims a worker's cache to `max_bytes`. What was used since `spare_since` stays, and so do the
/// blobs of the results in its `outbox`.
pub fn trim_cache(
    cache: &BlobStore,
    outbox: Option<&Path>,
    max_bytes: u64,
    spare_since: SystemTime,
) -> io::Result<Removed> {
    let results = outbox.map(undelivered).unwrap_or_default();
    let unsent = results
        .iter()
        .flat_map(|(_, pending)| pending.evidence.files.digests())
        .cloned();
    Ok(trim(
        cache.files(&unsent.collect())?,
        max_bytes,
        spare_since,
    ))
}

pub(crate) async fn reap(backend: &dyn Backend, dead_owner: Option<&str>) {
    match backend.reap(dead_owner).await {
        Ok(0) => {}
        Ok(count) => tracing::info!("orphaned sandboxes removed: {count}"),
        Err(error) => tracing::warn!("orphaned sandboxes could not be removed: {error:#}"),
    }
}
