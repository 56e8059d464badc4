//! Leases jobs from the coordinator, keeps them alive and delivers their evidence.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::FutureExt;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Evidence, FORMAT_VERSION, Fault, FaultKind, Outcome};
use skilltrial_proto::{
    BlobTransfer, to_document,
    v1::{
        Attempt, CompleteRequest, Grant, HeartbeatRequest, LeaseReport, LeaseRequest,
        jobs_client::JobsClient,
    },
};
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::{Status, transport::Channel};

use crate::{
    WorkerConfig, attempt,
    job::{Control, Supplies},
    lock,
    sandbox::Sandboxes,
};

/// Often enough for the spend on a progress display, and for a cancel to be felt at once.
const HEARTBEAT: Duration = Duration::from_millis(250);

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

struct Worker {
    config: WorkerConfig,
    jobs: JobsClient<Channel>,
    supplies: Supplies,
    running: Mutex<HashMap<Attempt, Arc<Control>>>,
    /// Woken by an attempt that has used up its grant.
    wants_grant: Arc<Notify>,
    shutdown: CancellationToken,
}

/// Works for the coordinator on `channel`, with its copies of bundles in `cache`.
///
/// On `shutdown` it stops its agents, and returns once their sandboxes are gone.
pub async fn serve(
    config: WorkerConfig,
    channel: Channel,
    cache: BlobStore,
    shutdown: CancellationToken,
) {
    let worker = Arc::new(Worker {
        jobs: JobsClient::new(channel.clone()),
        supplies: Supplies::new(BlobTransfer::new(cache, channel)),
        running: Mutex::default(),
        wants_grant: Arc::default(),
        config,
        shutdown,
    });
    let slots: JoinSet<_> = (0..worker.config.slots).map(|_| worker.clone().fill_slot()).collect();
    tokio::select! {
        _ = slots.join_all() => {}
        () = worker.send_heartbeats() => {}
    }
}

impl Worker {
    async fn fill_slot(self: Arc<Self>) {
        let mut jobs = self.jobs.clone();
        let request = LeaseRequest { worker: self.config.name.clone() };
        while let Some(leased) =
            self.shutdown.run_until_cancelled(jobs.lease(request.clone())).await
        {
            match leased.map(tonic::Response::into_inner) {
                Ok(lease) => {
                    if let Some(attempt) = lease.attempt {
                        self.work_on(attempt, lease.spec, lease.grant).await;
                    }
                }
                Err(status) => {
                    tracing::debug!(%status, "no job could be leased");
                    tokio::time::sleep(RECONNECT_PAUSE).await;
                }
            }
        }
    }

    #[tracing::instrument(skip_all, fields(run = attempt.run_id, trial = ?attempt.trial()))]
    async fn work_on(&self, attempt: Attempt, spec: String, grant: Option<Grant>) {
        let control = Arc::new(Control::new(
            self.shutdown.child_token(),
            Grant::decode(grant),
            self.wants_grant.clone(),
        ));
        lock(&self.running).insert(attempt.clone(), control.clone());
        let sandboxes = Sandboxes::new(&*self.config.backend);
        let work = async {
            let job = self.supplies.job(spec, attempt.trial(), &self.config, &control).await?;
            anyhow::Ok(attempt::run(&job, &sandboxes).await)
        };
        let failed = |message| Evidence {
            format_version: FORMAT_VERSION,
            outcome: Outcome::Fault(Fault::new(FaultKind::Worker, message)),
            ..Evidence::default()
        };
        let evidence = match AssertUnwindSafe(work).catch_unwind().await {
            Ok(Ok(evidence)) => evidence,
            Ok(Err(error)) => failed(format!("the job could not be fetched: {error:#}")),
            Err(_) => failed("the worker panicked".to_owned()),
        };
        tokio::join!(self.deliver(&attempt, &evidence), sandboxes.destroy());
        lock(&self.running).remove(&attempt);
    }

    /// The evidence has been paid for, so it is offered until the worker itself is shut down.
    async fn deliver(&self, attempt: &Attempt, evidence: &Evidence) {
        while let Err(status) = self.try_deliver(attempt, evidence).await {
            tracing::warn!("evidence could not be delivered: {}", status.message());
            let pause = tokio::time::sleep(RECONNECT_PAUSE);
            if self.shutdown.run_until_cancelled(pause).await.is_none() {
                return;
            }
        }
    }

    async fn try_deliver(&self, attempt: &Attempt, evidence: &Evidence) -> Result<(), Status> {
        self.supplies.blobs.upload(&evidence.files.digests().collect::<Vec<_>>()).await?;
        let request = CompleteRequest {
            worker: self.config.name.clone(),
            attempt: Some(attempt.clone()),
            evidence: to_document(evidence),
        };
        if !self.jobs.clone().complete(request).await?.into_inner().accepted {
            tracing::warn!("the evidence came too late: the lease had passed on");
        }
        Ok(())
    }

    async fn send_heartbeats(&self) {
        loop {
            let _ = tokio::time::timeout(HEARTBEAT, self.wants_grant.notified()).await;
            let running: Vec<_> = lock(&self.running).clone().into_iter().collect();
            if running.is_empty() {
                continue;
            }
            let report = |(attempt, control): &(Attempt, Arc<Control>)| LeaseReport {
                attempt: Some(attempt.clone()),
                spent: control.spent().0,
            };
            let leases = running.iter().map(report).collect();
            let request = HeartbeatRequest { worker: self.config.name.clone(), leases };
            let Ok(response) = self.jobs.clone().heartbeat(request).await else { continue };
            for ((_, control), order) in running.iter().zip(response.into_inner().orders) {
                control.renew(Grant::decode(order.grant));
                if order.stop {
                    control.stop.cancel();
                }
            }
        }
    }
}
