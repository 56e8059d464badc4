//! Removes what killed runs have left, and bounds the caches. It never touches a run folder.

use std::{
    io,
    time::{Duration, SystemTime},
};

use skilltrial_bundle::{Scratch, entries_of, trim};
use skilltrial_domain::Removed;
use skilltrial_proto::{from_document, v1::PruneRequest};
use skilltrial_worker::{sandbox::KubernetesSettings, trim_cache};

use crate::{
    Client, Error,
    backends::{self, SandboxKind},
    ops::services::worker_folder::WorkerFolder,
    request::{
        cache::{ENTRY_KINDS, entry_folder},
        remote::Remote,
        secret_names::CLIENT_TOKEN,
    },
};

/// What a clean-up covers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GcOptions {
    /// Cached things that are older than this go.
    pub keep: Duration,
    /// The size to which each cache is trimmed.
    pub cache_bytes: u64,
    /// Where to look for orphaned sandboxes.
    pub sandbox: SandboxKind,
    /// For the Kubernetes sandbox.
    pub kubernetes: KubernetesSettings,
    /// A coordinator to clean as well.
    pub coordinator: Option<Remote>,
    /// Its runs that ended longer ago than this go, with their results. Unset: none does.
    pub runs_older_than: Option<Duration>,
}

impl Default for GcOptions {
    fn default() -> Self {
        Self {
            keep: Duration::from_secs(30 * 24 * 3600),
            cache_bytes: 10 << 30,
            sandbox: SandboxKind::default(),
            kubernetes: KubernetesSettings::default(),
            coordinator: None,
            runs_older_than: None,
        }
    }
}

impl Client {
    /// Cleans up. It is safe while runs and workers are going.
    pub async fn gc(&self, options: &GcOptions) -> Result<Removed, Error> {
        let mut removed = Removed::default();
        if let Some(remote) = &options.coordinator {
            remote.status(None).await?;
            let request = PruneRequest {
                runs_older_than_seconds: options.runs_older_than.map(|age| age.as_secs()),
            };
            let answer = remote.link()?.runs().prune(request).await;
            let pruned = answer.and_then(|answer| from_document(answer.into_inner().removed));
            removed += pruned.map_err(|status| remote.problem(&status, CLIENT_TOKEN))?;
        }
        removed +=
            backends::clean(self, options.sandbox, &options.kubernetes, options.keep).await?;
        removed += Scratch::remove_abandoned();
        removed += trim_caches(options).map_err(anyhow::Error::from)?;
        Ok(removed)
    }
}

/// First by age, and then by size.
fn trim_caches(options: &GcOptions) -> io::Result<Removed> {
    let now = SystemTime::now();
    let oldest_kept = now
        .checked_sub(options.keep)
        .unwrap_or(SystemTime::UNIX_EPOCH);
    let mut removed = trim_each_cache(0, oldest_kept)?;
    removed += trim_each_cache(options.cache_bytes, now)?;
    Ok(removed)
}

fn trim_each_cache(max_bytes: u64, spare_since: SystemTime) -> io::Result<Removed> {
    let mut removed = Removed::default();
    let entries = ENTRY_KINDS
        .into_iter()
        .filter_map(entry_folder)
        .flat_map(|folder| entries_of(&folder));
    removed += trim(entries, max_bytes, spare_since);
    // A worker that is running trims its own.
    let by_coordinator = WorkerFolder::usual_root()
        .into_iter()
        .flat_map(|root| entries_of(&root));
    for path in by_coordinator
        .flat_map(|folder| entries_of(&folder))
        .filter(|path| path.is_dir())
    {
        if let Some(idle) = WorkerFolder::try_take(&path)? {
            removed += trim_cache(&idle.cache, Some(&idle.outbox), max_bytes, spare_since)?;
        }
    }
    Ok(removed)
}
