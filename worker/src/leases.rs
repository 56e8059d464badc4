//! Leases jobs from the coordinator and keeps them alive.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use futures::FutureExt;
use skilltrial_bundle::{BlobStore, RESERVE_BYTES, free_bytes};
use skilltrial_domain::{Evidence, Fault, FaultKind, Offer, Outcome, TrialId, format};
use skilltrial_proto::{
    BlobTransfer, KEEPALIVE, Link, RECONNECT_PAUSE, explain, is_transient, to_document,
    v1::{Attempt, Grant, HeartbeatRequest, LeaseReport, LeaseRequest, LeaseResponse},
};
use skilltrial_telemetry::Span;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tracing::{
    Instrument,
    field::{Empty, debug},
};

use crate::{
    WorkerConfig,
    freeze::FreezeDetector,
    job::{AttemptControl, Job, JobCache},
    jobs, lock,
    outbox::{Outbox, PendingResult},
    sandbox::Sandboxes,
    upkeep,
};

/// How long a draining worker waits for the answer to its last call for a job.
const DRAIN_WAIT: Duration = Duration::from_secs(5);

const UPKEEP_INTERVAL: Duration = Duration::from_secs(30);

/// A freeze spoils an attempt if it lasts this long, or one part in ten of the agent's time.
const LONGEST_FREEZE: Duration = Duration::from_secs(30);

struct Worker {
    config: WorkerConfig,
    /// Made up at each start. It proves to the coordinator that a lease is ours.
    key: String,
    link: Link,
    job_cache: JobCache,
    outbox: Outbox,
    freezes: Arc<FreezeDetector>,
    running: Mutex<HashMap<Attempt, Arc<AttemptControl>>>,
    /// Brings the next heartbeat forward.
    heartbeat_trigger: Arc<Notify>,
    shutdown: CancellationToken,
}

/// Works for the coordinator on `link`, with its copies of bundles in `cache`, until it is drained.
///
/// On `shutdown` it stops its agents, and returns once their sandboxes are gone.
pub async fn serve(
    config: WorkerConfig,
    link: impl Into<Link>,
    cache: BlobStore,
    shutdown: CancellationToken,
) {
    let link = link.into();
    let blobs = BlobTransfer::new(cache, link.clone());
    let worker = Arc::new(Worker {
        key: crate::random_hex(),
        job_cache: JobCache::new(blobs.clone()),
        outbox: Outbox {
            folder: config.outbox.clone(),
            link: link.clone(),
            blobs,
            shutdown: shutdown.clone(),
        },
        freezes: FreezeDetector::start(),
        running: Mutex::default(),
        heartbeat_trigger: Arc::default(),
        link,
        config,
        shutdown,
    });
    let work = async {
        upkeep::reap(&*worker.config.backend, Some(&worker.config.owner)).await;
        // Before any slot asks for work, or it could take over the very lease that is about to be met.
        worker.outbox.send_leftovers().await;
        let slots: JoinSet<_> = (0..worker.config.slots)
            .map(|_| worker.clone().fill_slot())
            .collect();
        slots.join_all().await;
        // So that it is not counted on for the rest of its term.
        let _ = timeout(RECONNECT_PAUSE, worker.heartbeat()).await;
    };
    tokio::select! {
        () = work => {}
        () = worker.send_heartbeats() => {}
        () = worker.run_upkeep() => {}
    }
}

impl Worker {
    fn is_leaving(&self) -> bool {
        self.config.drain.is_cancelled() || self.shutdown.is_cancelled()
    }

    fn why_unavailable(&self) -> Option<String> {
        if self.is_leaving() {
            return Some("is draining".to_owned());
        }
        let folder = self.job_cache.blobs.local().folder();
        if free_bytes(folder).is_ok_and(|free| free < RESERVE_BYTES) {
            return Some(format!(
                "has under {} MiB free on the disk of {}",
                RESERVE_BYTES >> 20,
                folder.display()
            ));
        }
        None
    }

    fn offer(&self) -> String {
        to_document(&Offer {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            slots: self.config.slots as u32,
            unavailable: self.why_unavailable(),
            platform: self.config.platform(),
        })
    }

    async fn fill_slot(self: Arc<Self>) {
        let mut jobs = self.link.jobs();
        let mut removals = JoinSet::new();
        while !self.is_leaving() {
            if self.why_unavailable().is_some() {
                sleep(RECONNECT_PAUSE).await;
                continue;
            }
            // A job may be on its way, so the call is not dropped: the coordinator ends it.
            let drained = async {
                self.config.drain.cancelled().await;
                self.heartbeat_trigger.notify_one();
                sleep(DRAIN_WAIT).await;
            };
            let worker = self.config.name.clone();
            let worker_key = self.key.clone();
            let leased = tokio::select! {
                biased;
                leased = jobs.lease(LeaseRequest { worker, worker_key, offer: self.offer() }) => leased,
                () = drained => break,
                () = self.shutdown.cancelled() => break,
            };
            match leased.map(tonic::Response::into_inner) {
                Ok(lease) => {
                    let span = log_span(&lease);
                    self.work_on(lease, &mut removals).instrument(span).await;
                }
                // The heartbeat says so, once.
                Err(_) => sleep(RECONNECT_PAUSE).await,
            }
        }
        removals.join_all().await;
    }

    /// The attempt's sandboxes go while the slot's next one starts. `removals` holds at most one,
    /// so that they can't pile up.
    async fn work_on(&self, lease: LeaseResponse, removals: &mut JoinSet<()>) {
        let LeaseResponse {
            attempt: Some(attempt),
            spec,
            grant,
            traceparent,
        } = lease
        else {
            return;
        };
        let span = Span::remote(&traceparent).child("attempt");
        span.set("skilltrial.worker", self.config.name.clone())
            .set("skilltrial.attempt", i64::from(attempt.number));
        let stop = self.shutdown.child_token();
        let control = Arc::new(AttemptControl::new(
            stop,
            Grant::decode(grant),
            self.heartbeat_trigger.clone(),
            span.clone(),
        ));
        lock(&self.running).insert(attempt.clone(), control.clone());

        let sandboxes = Sandboxes::within(&*self.config.backend, span.clone());
        let work = async {
            match control
                .stop
                .run_until_cancelled(self.fetch(&spec, &attempt, &control))
                .await
            {
                Some(Ok(job)) => self.run(&job, attempt.trial(), &sandboxes).await,
                Some(Err(error)) => bare_evidence(unfetched(&error)),
                None => bare_evidence(Outcome::Unfinished),
            }
        };
        let evidence = AssertUnwindSafe(work).catch_unwind().await;
        let mut evidence = evidence
            .unwrap_or_else(|_| bare_evidence(worker_fault("the worker panicked".to_owned())));

        span.set("skilltrial.outcome", evidence.outcome.name());
        tracing::debug!(
            outcome = evidence.outcome.name(),
            spent = %control.spent(),
            "the attempt has ended"
        );
        if let Outcome::Fault(fault) = &evidence.outcome {
            span.fail(format!("{:?}", fault.kind));
            tracing::info!(
                "an attempt of run {:?} met a fault: {:?}",
                attempt.run_id,
                fault.message
            );
        }
        evidence.release = Some(env!("CARGO_PKG_VERSION").to_owned());
        let pending = PendingResult {
            format_version: format::PENDING_RESULT,
            worker: self.config.name.clone(),
            worker_key: self.key.clone(),
            run_id: attempt.run_id.clone(),
            trial: attempt.trial(),
            attempt: attempt.number,
            evidence,
        };
        span.end();
        let remove = async {
            removals.join_next().await;
            removals.spawn(sandboxes.destroy());
        };
        tokio::join!(self.outbox.send(pending), remove);
        lock(&self.running).remove(&attempt);
    }

    /// Waits out a coordinator that is away.
    async fn fetch<'a>(
        &'a self,
        spec: &str,
        attempt: &Attempt,
        control: &'a AttemptControl,
    ) -> anyhow::Result<Job<'a>> {
        loop {
            match self
                .job_cache
                .job(spec.to_owned(), attempt.trial(), &self.config, control)
                .await
            {
                Err(error) if error.downcast_ref().is_some_and(is_transient) => {
                    sleep(RECONNECT_PAUSE).await
                }
                fetched => return fetched,
            }
        }
    }

    async fn run(&self, job: &Job<'_>, trial: TrialId, sandboxes: &Sandboxes<'_>) -> Evidence {
        let arm = job.spec.arm_of(trial);
        let (Some(arm), Some(kind)) = (arm, job.spec.job(trial)) else {
            return bare_evidence(worker_fault("the trial is not in its run".to_owned()));
        };
        let span = tracing::Span::current();
        span.record("arm", debug(&arm.id))
            .record("task", debug(&job.task.id));
        tracing::debug!(purpose = ?job.spec.purpose, "the job is fetched");
        let before = self.freezes.total();
        let mut evidence = jobs::run(kind, job, sandboxes).await;
        let frozen = self.freezes.total() - before;
        // Whatever the outcome, so that the rule favours neither arm.
        if frozen > LONGEST_FREEZE.min(job.time_limit() / 10) {
            evidence.outcome =
                worker_fault(format!("the worker stood still for {} s", frozen.as_secs()));
        }
        evidence
    }

    async fn send_heartbeats(&self) {
        let mut is_out_of_reach = false;
        loop {
            let answer = timeout(KEEPALIVE, self.heartbeat()).await;
            let answer = answer.unwrap_or_else(|_| Err(Status::unavailable("it does not answer")));
            match &answer {
                Err(status) if !is_out_of_reach => {
                    let cause = explain(status);
                    tracing::warn!("the coordinator is out of reach, and work goes on: {cause}");
                }
                Ok(_) if is_out_of_reach => tracing::info!("the coordinator is in reach"),
                _ => {}
            }
            is_out_of_reach = answer.is_err();
            let pause = answer.unwrap_or(RECONNECT_PAUSE);
            let _ = timeout(pause, self.heartbeat_trigger.notified()).await;
        }
    }

    /// Returns the time until the next.
    async fn heartbeat(&self) -> Result<Duration, Status> {
        let running: Vec<_> = lock(&self.running).clone().into_iter().collect();
        let request = HeartbeatRequest {
            worker: self.config.name.clone(),
            worker_key: self.key.clone(),
            offer: self.offer(),
            leases: running
                .iter()
                .map(|(attempt, control)| lease_report(attempt, control))
                .collect(),
        };
        let answer = self.link.jobs().heartbeat(request).await?.into_inner();
        for ((_, control), order) in running.iter().zip(&answer.orders) {
            control.renew(Grant::decode(order.grant));
            if order.stop {
                control.stop.cancel();
            }
        }
        Ok(answer.pause())
    }

    async fn run_upkeep(&self) {
        loop {
            sleep(UPKEEP_INTERVAL).await;
            upkeep::reap(&*self.config.backend, None).await;
            self.job_cache.forget_unused();
            let Some(max_bytes) = self.config.cache_bytes else {
                continue;
            };
            let cache = self.job_cache.blobs.local().clone();
            let is_short = free_bytes(cache.folder()).is_ok_and(|free| free < 2 * RESERVE_BYTES);
            let oldest = lock(&self.running)
                .values()
                .map(|control| control.started)
                .min();
            // A file's time can trail the clock a little.
            let in_use_since = oldest.unwrap_or_else(SystemTime::now) - UPKEEP_INTERVAL;
            let outbox = self.config.outbox.clone();
            let max_bytes = if is_short { 0 } else { max_bytes };
            let trimming = tokio::task::spawn_blocking(move || {
                upkeep::trim_cache(&cache, outbox.as_deref(), max_bytes, in_use_since)
            });
            if let Ok(Err(error)) = trimming.await {
                tracing::warn!("the cache could not be trimmed: {error}");
            }
        }
    }
}

/// What each line of an attempt's log begins with. The arm and task are known once it is fetched.
fn log_span(lease: &LeaseResponse) -> tracing::Span {
    let Some(attempt) = &lease.attempt else {
        return tracing::Span::none();
    };
    tracing::debug_span!(
        "attempt",
        arm = Empty,
        task = Empty,
        trial = attempt.round,
        number = attempt.number
    )
}

fn lease_report(attempt: &Attempt, control: &AttemptControl) -> LeaseReport {
    LeaseReport {
        attempt: Some(attempt.clone()),
        spent: control.spent().0,
        unpriced_tokens: control.unpriced_tokens(),
        at_risk: control.at_risk().0,
        outage: control.outage().unwrap_or_default(),
    }
}

/// The outcome of a job that could not be fetched.
fn unfetched(error: &anyhow::Error) -> Outcome {
    match error.downcast_ref::<Status>() {
        // Every try would meet it, so it stops the run as a refused key does, and costs no try.
        Some(status) if status.code() == tonic::Code::NotFound => {
            let cause = format!(
                "the coordinator has lost a file of the run, which `resume` from the run's folder restores: {}",
                status.message()
            );
            Outcome::Fault(Fault::new(FaultKind::Refused, cause))
        }
        status => {
            let cause = status.map_or(format!("{error:#}"), explain);
            worker_fault(format!("the job could not be fetched: {cause}"))
        }
    }
}

fn worker_fault(message: String) -> Outcome {
    Outcome::Fault(Fault::new(FaultKind::Worker, message))
}

fn bare_evidence(outcome: Outcome) -> Evidence {
    Evidence {
        format_version: format::EVIDENCE,
        outcome,
        ..Evidence::default()
    }
}
