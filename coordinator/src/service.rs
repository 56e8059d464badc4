//! The gRPC services for clients and workers. They check messages and hand them to the state.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use skilltrial_bundle::digest_of;
use skilltrial_domain::{
    CapChange, Digest, Evidence, MAX_NAME_CHARACTERS, Offer, Progress, RunSpec, Usd,
    text::{clip, one_line},
};
use skilltrial_proto::{
    PROTOCOL_VERSION, check_caller, from_document, parse_digest, to_document,
    v1::{jobs_server::Jobs, runs_server::Runs, watch_response::Update, *},
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use crate::{
    blobs::{Blobs, Received, Upkeep},
    owner::Owner,
    schedule::WorkerId,
    stored_spec,
};

const MAX_OFFER_BYTES: usize = 64 << 10;

/// A wait for a job ends before a proxy would give up on it.
const LEASE_WAIT: Duration = Duration::from_secs(20);

/// How many results a watcher reads from the store at once.
const RESULTS_PER_PAGE: u64 = 256;

type Watcher = mpsc::Sender<Result<WatchResponse, Status>>;

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(crate) struct Service {
    pub owner: Owner,
    pub blobs: Arc<Blobs>,
}

impl Service {
    pub fn upkeep(&self) -> Upkeep {
        Upkeep {
            owner: self.owner.clone(),
            blobs: self.blobs.clone(),
        }
    }

    async fn uploaded_spec(&self, digest: Digest) -> Result<RunSpec, Status> {
        let blobs = self.blobs.clone();
        let read = tokio::task::spawn_blocking(move || {
            blobs.require([&digest])?;
            let spec = stored_spec(&blobs.loose, &digest)
                .map_err(|error| Status::invalid_argument(format!("{error:#}")))?;
            blobs.require(spec.bundles())?;
            Ok(spec)
        });
        read.await.map_err(std::io::Error::from)?
    }

    /// Results come from the store, so a slow watcher costs no memory and misses nothing.
    async fn follow(
        &self,
        run_id: String,
        mut sent: u64,
        mut progress: watch::Receiver<Progress>,
        watcher: &Watcher,
    ) -> Result<(), Status> {
        loop {
            let now = progress.borrow_and_update().clone();
            while sent < now.finished {
                let run_id = run_id.clone();
                let count = RESULTS_PER_PAGE.min(now.finished - sent);
                let revision = now.revision;
                let page = self
                    .owner
                    .call(move |state| state.results(&run_id, revision, sent, count));
                for result in page.await? {
                    send(watcher, Update::Result(result)).await?;
                }
                sent += count;
            }
            send(watcher, Update::Progress(to_document(&now))).await?;
            if now.ending.is_some() {
                return Ok(());
            }
            tokio::select! {
                changed = progress.changed() => if changed.is_err() {
                    return Err(self.owner.stopped().await);
                },
                () = watcher.closed() => return Ok(()),
            }
        }
    }
}

#[tonic::async_trait]
impl Runs for Service {
    type WatchStream = BoxStream<'static, Result<WatchResponse, Status>>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<SubmitResponse> {
        check_caller(&request)?;
        let digest = parse_digest(request.into_inner().spec)?;
        let _naming = self.blobs.naming.lock().await;
        let spec = self.uploaded_spec(digest.clone()).await?;
        let run_id = spec.id.clone();
        self.owner
            .call(move |state| state.submit(&spec, digest))
            .await?;
        Ok(Response::new(SubmitResponse { run_id }))
    }

    async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let WatchRequest {
            run_id,
            skip_results,
            revision,
        } = request.into_inner();
        let watched = run_id.clone();
        let progress = self.owner.call(move |state| state.watch(&watched)).await?;
        let current = progress.borrow().clone();
        if revision.is_some_and(|revision| revision != current.revision) {
            return Err(Status::failed_precondition(
                "another client has resumed the run",
            ));
        }
        if skip_results > current.finished {
            return Err(Status::out_of_range(
                "the coordinator has fewer results than the client",
            ));
        }
        let (watcher, updates) = mpsc::channel(16);
        let service = self.clone();
        tokio::spawn(async move {
            if let Err(status) = service
                .follow(run_id, skip_results, progress, &watcher)
                .await
            {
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

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<ResumeResponse> {
        check_caller(&request)?;
        let ResumeRequest {
            run_id,
            max_spend,
            no_cap,
            grown_spec,
        } = request.into_inner();
        let change = if no_cap {
            CapChange::Lift
        } else if let Some(cap) = max_spend {
            CapChange::Set(Usd(cap))
        } else {
            CapChange::Keep
        };
        if let Some(digest) = grown_spec {
            let digest = parse_digest(digest)?;
            let _naming = self.blobs.naming.lock().await;
            let spec = self.uploaded_spec(digest.clone()).await?;
            self.owner
                .call(move |state| state.grow(&spec, digest, change))
                .await?;
        } else {
            self.owner
                .call(move |state| state.resume(&run_id, change))
                .await?;
        }
        Ok(Response::new(ResumeResponse {}))
    }

    async fn status(&self, request: Request<StatusRequest>) -> Reply<StatusResponse> {
        let only = Some(request.into_inner().run_id).filter(|run_id| !run_id.is_empty());
        let status = self
            .owner
            .call(move |state| state.status(only.as_deref()))
            .await?;
        Ok(Response::new(StatusResponse {
            protocol: PROTOCOL_VERSION,
            status: to_document(&status),
        }))
    }

    async fn prune(&self, request: Request<PruneRequest>) -> Reply<PruneResponse> {
        let age = request
            .into_inner()
            .runs_older_than_seconds
            .map(Duration::from_secs);
        let removed = self.upkeep().prune(age).await;
        let removed = removed
            .map_err(|error| Status::data_loss(format!("not all could be removed: {error:#}")))?;
        Ok(Response::new(PruneResponse {
            removed: to_document(&removed),
        }))
    }
}

#[tonic::async_trait]
impl Jobs for Service {
    async fn lease(&self, request: Request<LeaseRequest>) -> Reply<LeaseResponse> {
        check_caller(&request)?;
        let LeaseRequest {
            worker,
            worker_key,
            offer,
        } = request.into_inner();
        let worker = identify(&worker, &worker_key);
        let offer = read_offer(&offer)?;
        let (job, mut offered) = oneshot::channel();
        let wait = self.owner.call(move |state| {
            state.hear_from(&worker, offer);
            state.wait_for_job(worker, job);
            Ok(())
        });
        wait.await?;
        match tokio::time::timeout(LEASE_WAIT, &mut offered).await {
            Ok(Ok(lease)) => Ok(Response::new(lease)),
            Ok(Err(_)) => Err(self.owner.stopped().await),
            // A job offered at the last moment is still taken.
            Err(_) => {
                offered.close();
                Ok(Response::new(offered.try_recv().unwrap_or_default()))
            }
        }
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatResponse> {
        // A worker of another version may still finish the trials that it has.
        let is_compatible = check_caller(&request).is_ok();
        if request.get_ref().leases.is_empty() {
            check_caller(&request)?;
        }
        let HeartbeatRequest {
            worker,
            leases,
            worker_key,
            offer,
        } = request.into_inner();
        let worker = identify(&worker, &worker_key);
        let offer = read_offer(&offer)?;
        let answer = self.owner.call(move |state| {
            // A call with no name and no lease only tries the token.
            if is_compatible && !worker.name.is_empty() {
                state.hear_from(&worker, offer);
            }
            let orders = leases
                .into_iter()
                .map(|report| state.renew(&worker, report))
                .collect();
            Ok(HeartbeatResponse {
                protocol: PROTOCOL_VERSION,
                orders,
                pause_ms: state.heartbeat_pause_ms(),
            })
        });
        Ok(Response::new(answer.await?))
    }

    async fn complete(&self, request: Request<CompleteRequest>) -> Reply<CompleteResponse> {
        let CompleteRequest {
            worker,
            attempt,
            evidence,
            worker_key,
            inline,
        } = request.into_inner();
        let worker = identify(&worker, &worker_key);
        let attempt = attempt.ok_or_else(|| Status::invalid_argument("no attempt is named"))?;
        let evidence: Evidence = from_document(evidence)?;
        let received = self
            .blobs
            .receive(&evidence.files, inline.unwrap_or_default());
        let Received { changes, loose } = received.await?;
        let accepted = self.owner.call(move |state| {
            state.remember(changes);
            state.complete(&worker, &attempt, &evidence)
        });
        let accepted = accepted.await?;
        self.blobs.pack_later(loose);
        Ok(Response::new(CompleteResponse { accepted }))
    }
}

async fn send(watcher: &Watcher, update: Update) -> Result<(), Status> {
    let response = WatchResponse {
        update: Some(update),
    };
    watcher
        .send(Ok(response))
        .await
        .map_err(|_| Status::cancelled("the watcher left"))
}

/// The name goes into logs, so it is made one harmless line here.
fn identify(name: &str, key: &str) -> WorkerId {
    let name = one_line(clip(name, MAX_NAME_CHARACTERS));
    WorkerId {
        name,
        key: digest_of(key.as_bytes()).to_string(),
    }
}

fn read_offer(document: &str) -> Result<Option<Offer>, Status> {
    match document.len() {
        0 => Ok(None),
        1..=MAX_OFFER_BYTES => from_document(document).map(Some),
        _ => Err(Status::invalid_argument("a worker's offer may hold 64 KiB")),
    }
}
