//! The coordinator: it owns every run's state and serves it over gRPC.
//!
//! - `schedule` decides, with no clock or I/O.
//! - `store` remembers, in SQLite.
//! - `blobs` keeps files, and a service's evidence in `packs`.
//! - `state` joins the schedule and the store, on one thread, and answers only after a commit.
//! - `service` speaks gRPC, to those whom `access` lets in.
//! - `web` shows them the same in a browser.

mod access;
mod blobs;
mod folder;
mod metrics;
mod owner;
mod packs;
mod schedule;
mod server;
mod service;
mod state;
mod store;
mod traces;
mod web;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

pub use access::Access;
use anyhow::Context;
use blobs::Blobs;
pub use packs::Bucket;
pub use server::{Listener, Tls};
use skilltrial_bundle::{Ballast, BlobStore, FolderLock, private_folder};
use skilltrial_domain::{Digest, MAX_TRIALS_PER_RUN, Problem, RunSpec, TrialResult};
use tokio_util::task::AbortOnDropHandle;
pub use web::run_page;

const STORE_FILE: &str = "store.sqlite";
const BLOBS_FOLDER: &str = "blobs";
const PACKS_FOLDER: &str = "packs";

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
    /// Where evidence goes. Unset: it stays on the disk.
    pub bucket: Option<Bucket>,
    /// How long after its end a run is removed. Unset: never.
    pub retention: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            access: Access::default(),
            lease_ttl: Duration::from_secs(60),
            bucket: None,
            retention: None,
        }
    }
}

/// A running coordinator. It stops when it is closed, or when it and all its routes are dropped.
pub struct Coordinator {
    service: service::Service,
    access: Access,
    _upkeep: Option<AbortOnDropHandle<()>>,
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
    BlobStore::durable(&data_dir.join(BLOBS_FOLDER))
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
    /// Opens or creates the store in a run's own `data_dir`, for anyone who can reach its routes.
    /// Each blob stays a file. Call it inside a Tokio runtime.
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        let opened = lock(data_dir).and_then(|lock| start(data_dir, lock, &Settings::default()));
        let (owner, blobs) = opened.with_context(|| cannot_open(data_dir))?;
        let blobs = Arc::new(blobs);
        Ok(Self {
            service: service::Service { owner, blobs },
            access: Access::default(),
            _upkeep: None,
        })
    }

    /// Opens or creates a service's store in `data_dir`, and takes up the runs that had not ended.
    pub async fn open_service(data_dir: &Path, settings: Settings) -> Result<Self, Problem> {
        let unusable = |error: anyhow::Error| {
            Problem::new(
                format!("{}: {error:#}", cannot_open(data_dir)),
                "stop any other coordinator there, restore the folder from a backup, or choose another --data-dir",
            )
        };
        let lock = lock(data_dir).map_err(unusable)?;
        folder::check_store(data_dir)?;
        folder::check_bucket(data_dir, settings.bucket.as_ref()).await?;
        Self::start_service(data_dir, lock, settings).map_err(unusable)
    }

    fn start_service(
        data_dir: &Path,
        lock: FolderLock,
        settings: Settings,
    ) -> anyhow::Result<Self> {
        let (owner, mut blobs) = start(data_dir, lock, &settings)?;
        let packs = packs::Packs::open(&data_dir.join(PACKS_FOLDER), settings.bucket)?;
        let backlog = blobs.pack_into(packs.clone())?;
        let blobs = Arc::new(blobs);
        let service = service::Service { owner, blobs };
        let upkeep = tokio::spawn(service.upkeep().run(packs, backlog, settings.retention));
        Ok(Self {
            service,
            access: settings.access,
            _upkeep: Some(AbortOnDropHandle::new(upkeep)),
        })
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
        self.service.blobs.filled.cancelled().await;
    }

    /// Returns once the store is closed, and another coordinator may open it.
    pub async fn close(&self) {
        self.service.owner.close().await;
    }
}

fn cannot_open(data_dir: &Path) -> String {
    format!("cannot open the store in {}", data_dir.display())
}

fn lock(data_dir: &Path) -> anyhow::Result<FolderLock> {
    private_folder(data_dir)?;
    let lock = FolderLock::try_take(&data_dir.join("store.lock"))?;
    lock.context("another coordinator has it open")
}

fn start(
    data_dir: &Path,
    lock: FolderLock,
    settings: &Settings,
) -> anyhow::Result<(owner::Owner, Blobs)> {
    let loose = stored_blobs(data_dir)?;
    let store_file = data_dir.join(STORE_FILE);
    let store = store::Store::open(&store_file)?;
    let specs = loose.clone();
    let read_spec = Box::new(move |digest: &Digest| stored_spec(&specs, digest));
    let state = state::State::open(store, read_spec, settings.lease_ttl)?;
    let ballast = Arc::new(Ballast::new(data_dir));
    let owner = owner::Owner::spawn(state, data_dir.to_owned(), ballast.clone(), lock)?;
    Ok((owner, Blobs::new(loose, &store_file, ballast)))
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64
}
