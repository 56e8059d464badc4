//! The gRPC services for clients and workers. They check messages and hand them to the state.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Digest, Evidence, Progress, RunSpec};
use skilltrial_proto::{
    from_document, parse_digest, to_document,
    v1::{jobs_server::Jobs, runs_server::Runs, watch_response::Update, *},
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use crate::owner::Owner;

/// A wait for a job ends before a proxy would give up on it.
const LEASE_WAIT: Duration = Duration::from_secs(20);

/// How many results a watcher reads from the store at once.
const RESULTS_PER_PAGE: u64 = 256;

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(crate) struct Service {
    pub owner: Owner,
    pub blobs: BlobStore,
}

impl Service {
    fn require<'a>(&self, digests: impl IntoIterator<Item = &'a Digest>) -> Result<(), Status> {
        match digests.into_iter().find(|digest| !self.blobs.has(digest)) {
            Some(digest) => Err(Status::failed_precondition(format!("blob {digest} is missing"))),
            None => Ok(()),
        }
    }

    /// Results come from the store, so a slow watcher costs no memory and misses nothing.
    async fn follow(
        &self,
        run_id: String,
        mut sent: u64,
        mut progress: watch::Receiver<Progress>,
        watcher: &mpsc::Sender<Result<WatchResponse, Status>>,
    ) -> Result<(), Status> {
        let send = async |update| {
            let response = Ok(WatchResponse { update: Some(update) });
            watcher.send(response).await.map_err(|_| Status::cancelled("the watcher left"))
        };
        loop {
            let now = progress.borrow_and_update().clone();
            while sent < now.finished {
                let (run_id, count) = (run_id.clone(), RESULTS_PER_PAGE.min(now.finished - sent));
                let page = self.owner.call(move |state| state.results(&run_id, sent, count));
                for result in page.await? {
                    send(Update::Result(result)).await?;
                }
                sent += count;
            }
            send(Update::Progress(to_document(&now))).await?;
            if now.ending.is_some() {
                return Ok(());
            }
            tokio::select! {
                changed = progress.changed() => changed.map_err(|_| self.owner.stopped())?,
                () = watcher.closed() => return Ok(()),
            }
        }
    }
}

#[tonic::async_trait]
impl Runs for Service {
    type WatchStream = BoxStream<'static, Result<WatchResponse, Status>>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<SubmitResponse> {
        let digest = parse_digest(request.into_inner().spec)?;
        self.require([&digest])?;
        let spec: RunSpec = from_document(self.blobs.read(&digest)?)?;
        spec.check().map_err(|problem| {
            Status::invalid_argument(format!("{}; {}", problem.cause, problem.remedy))
        })?;
        self.require(spec.bundles())?;
        let run_id = spec.id.clone();
        self.owner.call(move |state| state.submit(&spec, digest)).await?;
        Ok(Response::new(SubmitResponse { run_id }))
    }

    async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let WatchRequest { run_id, skip_results } = request.into_inner();
        let watched = run_id.clone();
        let progress = self.owner.call(move |state| state.watch(&watched)).await?;
        let (watcher, updates) = mpsc::channel(16);
        let service = self.clone();
        tokio::spawn(async move {
            if let Err(status) = service.follow(run_id, skip_results, progress, &watcher).await {
                let _ = watcher.send(Err(status)).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(updates).boxed()))
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Reply<CancelResponse> {
        let run_id = request.into_inner().run_id;
        self.owner.call(move |state| state.cancel(&run_id)).await?;
        Ok(Response::new(CancelResponse {}))
    }
}

#[tonic::async_trait]
impl Jobs for Service {
    async fn lease(&self, request: Request<LeaseRequest>) -> Reply<LeaseResponse> {
        let worker = request.into_inner().worker;
        let (offer, mut offered) = oneshot::channel();
        let wait = self.owner.call(move |state| {
            state.wait_for_job(worker, offer);
            Ok(())
        });
        wait.await?;
        if let Ok(lease) = tokio::time::timeout(LEASE_WAIT, &mut offered).await {
            return lease.map(Response::new).map_err(|_| self.owner.stopped());
        }
        // A job offered at the last moment is still taken.
        offered.close();
        Ok(Response::new(offered.try_recv().unwrap_or_default()))
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatResponse> {
        let HeartbeatRequest { worker, leases } = request.into_inner();
        let orders = self.owner.call(move |state| {
            Ok(leases.into_iter().map(|report| state.renew(&worker, report)).collect())
        });
        Ok(Response::new(HeartbeatResponse { orders: orders.await? }))
    }

    async fn complete(&self, request: Request<CompleteRequest>) -> Reply<CompleteResponse> {
        let CompleteRequest { worker, attempt, evidence } = request.into_inner();
        let attempt = attempt.ok_or_else(|| Status::invalid_argument("no attempt is named"))?;
        let evidence: Evidence = from_document(evidence)?;
        self.require(evidence.files.digests())?;
        let accepted = self.owner.call(move |state| state.complete(&worker, &attempt, evidence));
        Ok(Response::new(CompleteResponse { accepted: accepted.await? }))
    }
}
