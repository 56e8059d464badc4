//! A coordinator and a worker inside this process. They speak the same gRPC as on a network,
//! over pipes in memory, which no other program can open.

use std::{io, path::Path};

use anyhow::{Context, anyhow};
use futures::StreamExt;
use hyper_util::rt::TokioIo;
use skilltrial_bundle::BlobStore;
use skilltrial_coordinator::Coordinator;
use skilltrial_domain::{Ending, Progress, RunSpec, TrialResult};
use skilltrial_proto::{
    BlobTransfer, from_document, to_document,
    v1::{
        CancelRequest, SubmitRequest, WatchRequest, runs_client::RunsClient, watch_response::Update,
    },
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::transport::{Channel, Endpoint, Server};

use crate::{Client, Error, Event, assets, setup::Setup};

const PIPE_BYTES: usize = 1 << 20;

/// Takes each result as it is committed, with the store that holds its blobs.
pub(crate) type TakeResult<'a> =
    dyn FnMut(TrialResult, &BlobStore) -> anyhow::Result<()> + Send + 'a;

impl Client {
    /// Runs `spec` to its end, with the coordinator's state in `data_dir`.
    ///
    /// Whatever happens, no sandbox is left when this returns.
    pub(crate) async fn execute(
        &self,
        setup: &Setup,
        spec: &RunSpec,
        data_dir: &Path,
        take: &mut TakeResult<'_>,
    ) -> anyhow::Result<Progress> {
        let coordinator = Coordinator::open(data_dir)?;
        let (dial, connections) = mpsc::channel(4);
        let connections = ReceiverStream::new(connections).map(Ok::<_, io::Error>);
        // Each running trial holds a stream open for its transcript.
        let server =
            Server::builder().max_concurrent_streams(u32::MAX).add_routes(coordinator.routes());
        let _server = AbortOnDropHandle::new(tokio::spawn(server.serve_with_incoming(connections)));

        let shutdown = CancellationToken::new();
        let _stop_worker_if_dropped = shutdown.clone().drop_guard();
        let worker = skilltrial_worker::serve(
            setup.worker.clone(),
            channel(&dial),
            setup.bundles.clone(),
            shutdown.clone(),
        );
        let worker = tokio::spawn(worker);
        let followed = self
            .follow(spec, &setup.bundles, channel(&dial), &mut |result| {
                take(result, coordinator.blobs())
            })
            .await;
        shutdown.cancel();
        worker.await.context("the worker failed")?;
        followed
    }

    /// Runs a free `spec` for its results alone.
    pub(crate) async fn try_out(
        &self,
        setup: &Setup,
        spec: &RunSpec,
        title: &str,
    ) -> Result<Vec<TrialResult>, Error> {
        self.tell(Event::Stage { title, scripted: true });
        let (data_dir, mut results) = (assets::scratch()?, Vec::new());
        let mut keep = |result, _: &BlobStore| {
            results.push(result);
            Ok(())
        };
        match self.execute(setup, spec, data_dir.path(), &mut keep).await?.ending {
            Some(Ending::Complete) => {
                results.sort_by_key(|result| result.trial);
                Ok(results)
            }
            Some(Ending::Aborted(reason)) => Err(anyhow!(reason).into()),
            _ => Err(Error::Interrupted),
        }
    }

    async fn follow(
        &self,
        spec: &RunSpec,
        bundles: &BlobStore,
        channel: Channel,
        take: &mut (dyn FnMut(TrialResult) -> anyhow::Result<()> + Send),
    ) -> anyhow::Result<Progress> {
        let plain = |status: tonic::Status| anyhow!("{}", status.message());
        let digest = bundles.put(to_document(spec).as_bytes())?;
        let needed: Vec<_> = spec.bundles().into_iter().chain([&digest]).collect();
        BlobTransfer::new(bundles.clone(), channel.clone()).upload(&needed).await.map_err(plain)?;

        let mut runs = RunsClient::new(channel);
        let run_id = spec.id.clone();
        runs.submit(SubmitRequest { spec: digest.to_string() }).await.map_err(plain)?;
        let watch = WatchRequest { run_id: run_id.clone(), skip_results: 0 };
        let mut updates = runs.watch(watch).await.map_err(plain)?.into_inner();
        let mut cancelled = false;
        loop {
            let update = tokio::select! {
                update = updates.message() => update.map_err(plain)?.context("the coordinator hung up")?,
                () = self.interrupted.cancelled(), if !cancelled => {
                    cancelled = true;
                    runs.cancel(CancelRequest { run_id: run_id.clone() }).await.map_err(plain)?;
                    continue;
                }
            };
            match update.update {
                Some(Update::Result(result)) => take(from_document(result)?)?,
                Some(Update::Progress(progress)) => {
                    let progress: Progress = from_document(progress)?;
                    self.tell(Event::Progress(&progress));
                    if progress.ending.is_some() {
                        return Ok(progress);
                    }
                }
                None => {}
            }
        }
    }
}

fn channel(dial: &mpsc::Sender<tokio::io::DuplexStream>) -> Channel {
    let dial = dial.clone();
    let connect = move |_| {
        let dial = dial.clone();
        async move {
            let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
            dial.send(theirs).await.map_err(io::Error::other)?;
            Ok::<_, io::Error>(TokioIo::new(ours))
        }
    };
    Endpoint::from_static("http://embedded").connect_with_connector_lazy(tower::service_fn(connect))
}
