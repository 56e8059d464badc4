//! A coordinator and a worker inside this process. They speak the same gRPC as on a network,
//! over pipes in memory, which no other program can open.

use std::{io, path::Path};

use anyhow::Context;
use futures::StreamExt;
use hyper_util::rt::TokioIo;
use skilltrial_bundle::{BlobStore, digest_of};
use skilltrial_coordinator::Coordinator;
use skilltrial_proto::Link;
use skilltrial_worker::WorkerConfig;
use tokio::{
    io::{DuplexStream, duplex},
    sync::mpsc,
    task::JoinHandle,
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};
use tonic::transport::{Endpoint, Server};

const PIPE_BYTES: usize = 1 << 20;

pub(crate) struct Embedded {
    pub coordinator: Coordinator,
    pub link: Link,
    worker: JoinHandle<()>,
    stop_worker: DropGuard,
    drain: CancellationToken,
    /// Cancelled once the worker has ended.
    worker_ended: CancellationToken,
    _server: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

impl Embedded {
    /// The coordinator's state is in `data_dir`, and the worker's copies in `cache`.
    pub async fn start(
        data_dir: &Path,
        mut worker: WorkerConfig,
        cache: BlobStore,
    ) -> anyhow::Result<Self> {
        let coordinator = Coordinator::open(data_dir)?;
        coordinator.abandon_runs().await?;
        // We hold the folder, so any sandbox that was started for it is an orphan.
        let folder = (host_name(), data_dir.canonicalize()?);
        worker.owner = digest_of(format!("{folder:?}").as_bytes()).as_str()[..32].to_owned();

        let (dial, connections) = mpsc::channel(4);
        let connections = ReceiverStream::new(connections).map(Ok::<_, io::Error>);
        // Each running trial holds a stream open for its transcript.
        let server = Server::builder()
            .max_concurrent_streams(u32::MAX)
            .add_routes(coordinator.routes());
        let shutdown = CancellationToken::new();
        let drain = CancellationToken::new();
        worker.drain = drain.clone();
        let worker_ended = CancellationToken::new();
        let ending = worker_ended.clone().drop_guard();
        let serving = skilltrial_worker::serve(worker, link(&dial), cache, shutdown.clone());
        Ok(Self {
            _server: AbortOnDropHandle::new(tokio::spawn(server.serve_with_incoming(connections))),
            worker: tokio::spawn(async {
                serving.await;
                drop(ending);
            }),
            drain,
            worker_ended,
            stop_worker: shutdown.drop_guard(),
            link: link(&dial),
            coordinator,
        })
    }

    /// Waits until no more results can be stored, and says why.
    pub async fn failure(&self) -> String {
        tokio::select! {
            reason = self.coordinator.failure() => reason,
            () = self.coordinator.disk_filled() => "the disk is full".to_owned(),
        }
    }

    /// Starts no more trials, and waits until the running ones are stored, or can't be.
    pub async fn drain(&self) {
        self.drain.cancel();
        tokio::select! {
            () = self.worker_ended.cancelled() => {}
            _ = self.failure() => {}
        }
    }

    /// Returns when no sandbox is left and the store is closed.
    pub async fn stop(self) -> anyhow::Result<()> {
        drop(self.stop_worker);
        let stopped = self.worker.await.context("the worker failed");
        self.coordinator.close().await;
        stopped
    }
}

fn link(dial: &mpsc::Sender<DuplexStream>) -> Link {
    let dial = dial.clone();
    let connector = tower::service_fn(move |_| connect(dial.clone()));
    Endpoint::from_static("http://embedded")
        .connect_with_connector_lazy(connector)
        .into()
}

/// Makes a pipe, and gives its other end to the server.
async fn connect(dial: mpsc::Sender<DuplexStream>) -> io::Result<TokioIo<DuplexStream>> {
    let (ours, theirs) = duplex(PIPE_BYTES);
    dial.send(theirs).await.map_err(io::Error::other)?;
    Ok(TokioIo::new(ours))
}

pub(crate) fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
