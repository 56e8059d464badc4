//! The coordinator: it owns every run's state and serves it over gRPC.
//!
//! - `schedule` decides, with no clock or I/O.
//! - `store` remembers, in SQLite.
//! - `state` joins the two, on one thread, and answers only after a commit.
//! - `service` speaks gRPC.

mod blobs;
mod owner;
mod schedule;
mod service;
mod state;
mod store;

use std::path::Path;

use anyhow::Context;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{MAX_TRIALS_PER_RUN, TrialResult};
use skilltrial_proto::v1::{
    blobs_server::BlobsServer, jobs_server::JobsServer, runs_server::RunsServer,
};
use tonic::service::Routes;

const STORE_FILE: &str = "store.sqlite";

/// A running coordinator. It stops when this and all its routes are dropped.
pub struct Coordinator {
    service: service::Service,
}

/// Every result of a run in the store in `data_dir`, whether or not the run ended.
pub fn stored_results(data_dir: &Path, run_id: &str) -> anyhow::Result<Vec<TrialResult>> {
    let path = data_dir.join(STORE_FILE);
    anyhow::ensure!(path.is_file(), "{} is missing", path.display());
    let documents = store::Store::open(&path)?.results(run_id, 0, MAX_TRIALS_PER_RUN)?;
    Ok(documents.iter().map(|document| serde_json::from_str(document)).collect::<Result<_, _>>()?)
}

/// The blobs of the store in `data_dir`.
pub fn stored_blobs(data_dir: &Path) -> std::io::Result<BlobStore> {
    BlobStore::durable(&data_dir.join("blobs"))
}

impl Coordinator {
    /// Opens or creates the store in `data_dir`. Call it inside a Tokio runtime.
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        let failed = || format!("cannot open the store in {}", data_dir.display());
        let blobs = stored_blobs(data_dir).with_context(failed)?;
        let store = store::Store::open(&data_dir.join(STORE_FILE)).with_context(failed)?;
        let owner = owner::Owner::spawn(state::State::new(store))?;
        Ok(Self { service: service::Service { owner, blobs } })
    }

    /// Its gRPC services, to serve on any transport.
    pub fn routes(&self) -> Routes {
        Routes::new(RunsServer::new(self.service.clone()))
            .add_service(JobsServer::new(self.service.clone()))
            .add_service(BlobsServer::new(blobs::BlobService(self.service.blobs.clone())))
    }

    /// Its blobs, for a client in the same process to read without a copy.
    pub fn blobs(&self) -> &BlobStore {
        &self.service.blobs
    }
}
