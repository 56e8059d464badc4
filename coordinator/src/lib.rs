//! The coordinator: it owns every run's state and serves it over gRPC.
//!
//! - `schedule` decides, with no clock or I/O.
//! - `store` remembers, in SQLite.
//! - `state` joins the two, on one thread, and answers only after a commit.
//! - `service` speaks gRPC, to those whom `access` lets in.
//! - `web` shows them the same in a browser.

mod access;
mod blobs;
mod metrics;
mod owner;
mod schedule;
mod server;
mod service;
mod state;
mod store;
mod traces;
mod web;

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

pub use access::Access;
use anyhow::Context;
pub use server::{Listener, Tls};
use skilltrial_bundle::{BlobStore, FolderLock, private_folder};
use skilltrial_domain::{Digest, MAX_TRIALS_PER_RUN, RunSpec, TrialResult};
use tokio_util::sync::CancellationToken;
pub use web::run_page;

const STORE_FILE: &str = "store.sqlite";

/// The largest spec. It is read into memory, and a regrade's holds every result.
const MAX_SPEC_BYTES: u64 = 1 << 30;

/// How a coordinator behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Who may call it.
    pub access: Access,
    /// How long a worker may be silent before another takes its trials.
    pub lease_ttl: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            access: Access::default(),
            lease_ttl: Duration::from_secs(60),
        }
    }
}

/// A running coordinator. It stops when it is closed, or when it and all its routes are dropped.
pub struct Coordinator {
    service: service::Service,
    access: Access,
    disk_filled: CancellationToken,
}

/// Every result of a run in the store in `data_dir`, whether or not the run ended.
pub fn stored_results(data_dir: &Path, run_id: &str) -> anyhow::Result<Vec<TrialResult>> {
    let path = data_dir.join(STORE_FILE);
    anyhow::ensure!(path.is_file(), "{} is missing", path.display());
    let documents = store::Store::open(&path)?.results(run_id, 0, MAX_TRIALS_PER_RUN)?;
    Ok(documents
        .iter()
        .map(|document| serde_json::from_str(document))
        .collect::<Result<_, _>>()?)
}

/// The digest of the spec by which the store in `data_dir` would run `run_id`, if it has that run.
pub fn stored_spec_digest(data_dir: &Path, run_id: &str) -> anyhow::Result<Option<Digest>> {
    Ok(store::Store::open(&data_dir.join(STORE_FILE))?
        .run(run_id)?
        .map(|run| run.spec))
}

/// The blobs of the store in `data_dir`.
pub fn stored_blobs(data_dir: &Path) -> std::io::Result<BlobStore> {
    BlobStore::durable(&data_dir.join("blobs"))
}

/// The spec in a blob.
pub fn stored_spec(blobs: &BlobStore, digest: &Digest) -> anyhow::Result<RunSpec> {
    let size = blobs
        .path(digest)
        .metadata()
        .with_context(|| format!("blob {digest} is missing"))?
        .len();
    anyhow::ensure!(
        size <= MAX_SPEC_BYTES,
        "a run's spec may hold {} GiB",
        MAX_SPEC_BYTES >> 30
    );
    let spec: RunSpec = serde_json::from_slice(&blobs.read(digest)?).context("malformed spec")?;
    spec.check()
        .map_err(|problem| anyhow::anyhow!(problem.with_remedy()))?;
    Ok(spec)
}

impl Coordinator {
    /// As [`Self::open_with`], for anyone who can reach its routes.
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        Self::open_with(data_dir, Settings::default())
    }

    /// Opens or creates the store in `data_dir`, and takes up the runs that had not ended.
    /// Call it inside a Tokio runtime.
    pub fn open_with(data_dir: &Path, settings: Settings) -> anyhow::Result<Self> {
        let service = open_service(data_dir, settings.lease_ttl)
            .with_context(|| format!("cannot open the store in {}", data_dir.display()))?;
        Ok(Self {
            service,
            access: settings.access,
            disk_filled: CancellationToken::new(),
        })
    }

    /// Its blobs, for a client in the same process to read without a copy.
    pub fn blobs(&self) -> &BlobStore {
        &self.service.blobs
    }

    /// Ends the runs that it took up. For an embedded coordinator, whose worker died with it.
    pub async fn abandon_runs(&self) -> anyhow::Result<()> {
        let abandon = self.service.owner.call(|state| {
            state.abandon_all();
            Ok(())
        });
        abandon
            .await
            .map_err(|status| anyhow::anyhow!("{}", status.message()))
    }

    /// Waits until it can serve no more, and says why.
    pub async fn failure(&self) -> String {
        self.service.owner.stopped().await.message().to_owned()
    }

    /// Waits until a blob is refused for lack of room.
    pub async fn disk_filled(&self) {
        self.disk_filled.cancelled().await;
    }

    /// Returns once the store is closed, and another coordinator may open it.
    pub async fn close(&self) {
        self.service.owner.close().await;
    }
}

fn open_service(data_dir: &Path, lease_ttl: Duration) -> anyhow::Result<service::Service> {
    private_folder(data_dir)?;
    let lock = FolderLock::try_take(&data_dir.join("store.lock"))?;
    let lock = lock.context("another coordinator has it open")?;
    let blobs = stored_blobs(data_dir)?;
    let store_file = data_dir.join(STORE_FILE);
    let store = store::Store::open(&store_file)?;
    let specs = blobs.clone();
    let read_spec = Box::new(move |digest: &Digest| stored_spec(&specs, digest));
    let state = state::State::open(store, read_spec, lease_ttl)?;
    let owner = owner::Owner::spawn(state, data_dir.to_owned(), lock)?;
    Ok(service::Service {
        owner,
        blobs,
        store_file,
    })
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64
}
