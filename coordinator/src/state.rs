//! Every live run's schedule, joined to the store and to the workers that wait for a job.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant, SystemTime},
};

use skilltrial_domain::{Digest, Evidence, Grant, Progress, RunSpec, Usd};
use skilltrial_proto::v1::{self, Attempt, LeaseOrder, LeaseReport, LeaseResponse};
use tokio::sync::{oneshot, watch};
use tonic::Status;

use crate::{
    schedule::{Holder, Schedule, Settled},
    store::{Change, Store},
};

pub(crate) struct State {
    store: Store,
    runs: HashMap<String, Run>,
    /// The ids of `runs`, in the order that they get the next free slot.
    turns: VecDeque<String>,
    waiting: VecDeque<(String, oneshot::Sender<LeaseResponse>)>,
    uncommitted: Vec<Change>,
    started: Instant,
    now: Duration,
}

struct Run {
    spec: Digest,
    schedule: Schedule,
    progress: watch::Sender<Progress>,
}

impl State {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            runs: HashMap::new(),
            turns: VecDeque::new(),
            waiting: VecDeque::new(),
            uncommitted: Vec::new(),
            started: Instant::now(),
            now: Duration::ZERO,
        }
    }

    pub fn read_clock(&mut self) {
        self.now = self.started.elapsed();
    }

    pub fn submit(&mut self, spec: &RunSpec, digest: Digest) -> Result<(), Status> {
        let known = match self.runs.get(&spec.id) {
            Some(run) => Some(run.spec.clone()),
            None => self.store.run(&spec.id).map_err(unreadable)?.map(|run| run.spec),
        };
        match known {
            Some(known) if known == digest => return Ok(()),
            Some(_) => {
                return Err(Status::already_exists(format!("another run is called `{}`", spec.id)));
            }
            None => {}
        }
        let schedule = Schedule::new(spec);
        let progress = watch::Sender::new(schedule.progress());
        self.uncommitted.push(Change::Submitted { run_id: spec.id.clone(), spec: digest.clone() });
        self.runs.insert(spec.id.clone(), Run { spec: digest, schedule, progress });
        self.turns.push_back(spec.id.clone());
        Ok(())
    }

    pub fn watch(&self, run_id: &str) -> Result<watch::Receiver<Progress>, Status> {
        if let Some(run) = self.runs.get(run_id) {
            return Ok(run.progress.subscribe());
        }
        let ended = self.store.run(run_id).map_err(unreadable)?.and_then(|run| run.ended);
        let progress =
            ended.ok_or_else(|| Status::not_found(format!("there is no run `{run_id}`")))?;
        Ok(watch::channel(progress).1)
    }

    /// `count` result documents, after the first `skip`.
    pub fn results(&self, run_id: &str, skip: u64, count: u64) -> Result<Vec<String>, Status> {
        self.store.results(run_id, skip, count).map_err(unreadable)
    }

    pub fn cancel(&mut self, run_id: &str) -> Result<(), Status> {
        if let Some(run) = self.runs.get_mut(run_id) {
            run.schedule.cancel();
        }
        self.watch(run_id).map(drop)
    }

    pub fn wait_for_job(&mut self, worker: String, offer: oneshot::Sender<LeaseResponse>) {
        self.waiting.push_back((worker, offer));
    }

    pub fn renew(&mut self, worker: &str, report: LeaseReport) -> LeaseOrder {
        let attempt = report.attempt.unwrap_or_default();
        let holder = Holder { worker, trial: attempt.trial(), attempt: attempt.number };
        let run = self.runs.get_mut(&attempt.run_id);
        let renewed = run.and_then(|run| run.schedule.renew(holder, Usd(report.spent), self.now));
        let (grant, go_on) = renewed.unwrap_or((Grant::NoMore, false));
        LeaseOrder { stop: !go_on, grant: v1::Grant::encode(grant) }
    }

    /// Returns whether the lease was still this worker's.
    pub fn complete(
        &mut self,
        worker: &str,
        attempt: &Attempt,
        evidence: Evidence,
    ) -> Result<bool, Status> {
        let holder = Holder { worker, trial: attempt.trial(), attempt: attempt.number };
        let run = self.runs.get_mut(&attempt.run_id);
        let settled = run.and_then(|run| run.schedule.complete(holder, evidence, self.now));
        let accepted = settled.is_some();
        self.uncommitted.extend(settled.map(|settled| record(&attempt.run_id, settled)));
        Ok(accepted)
    }

    pub fn expire_leases(&mut self) {
        self.waiting.retain(|(_, offer)| !offer.is_closed());
        for (run_id, run) in &mut self.runs {
            let expired = run.schedule.expire(self.now);
            self.uncommitted.extend(expired.into_iter().map(|settled| record(run_id, settled)));
        }
    }

    /// Hands out jobs, stores all that has changed, and only then tells workers and watchers.
    pub fn commit(&mut self) -> rusqlite::Result<()> {
        let offers = self.lease_to_waiting();
        let progress: Vec<_> =
            self.runs.iter().map(|(id, run)| (id.clone(), run.schedule.progress())).collect();
        for (run_id, progress) in progress.iter().filter(|(_, progress)| progress.ending.is_some())
        {
            self.uncommitted
                .push(Change::Ended { run_id: run_id.clone(), progress: progress.clone() });
        }
        self.store.commit(&std::mem::take(&mut self.uncommitted))?;

        for (offer, lease) in offers {
            // If the worker has just left, its lease expires like any other.
            let _ = offer.send(lease);
        }
        for (run_id, progress) in progress {
            let ended = progress.ending.is_some();
            self.runs[&run_id]
                .progress
                .send_if_modified(|seen| std::mem::replace(seen, progress) != *seen);
            if ended {
                self.runs.remove(&run_id);
                self.turns.retain(|id| *id != run_id);
            }
        }
        Ok(())
    }

    fn lease_to_waiting(&mut self) -> Vec<(oneshot::Sender<LeaseResponse>, LeaseResponse)> {
        let mut offers = Vec::new();
        while let Some((worker, offer)) = self.waiting.pop_front() {
            if offer.is_closed() {
                continue;
            }
            match self.next_job(&worker) {
                Some(lease) => offers.push((offer, lease)),
                None => {
                    self.waiting.push_front((worker, offer));
                    break;
                }
            }
        }
        offers
    }

    fn next_job(&mut self, worker: &str) -> Option<LeaseResponse> {
        for _ in 0..self.turns.len() {
            self.turns.rotate_left(1);
            let run_id = self.turns.back()?;
            let run = self.runs.get_mut(run_id)?;
            if let Some((trial, number, grant)) = run.schedule.lease(worker, self.now) {
                let attempt = Attempt::new(run_id, trial, number);
                self.uncommitted
                    .push(Change::Leased { attempt: attempt.clone(), worker: worker.to_owned() });
                return Some(LeaseResponse {
                    attempt: Some(attempt),
                    spec: run.spec.to_string(),
                    grant: v1::Grant::encode(grant),
                });
            }
        }
        None
    }
}

fn record(run_id: &str, mut settled: Settled) -> Change {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    settled.record.finished_ms = since_epoch.as_millis() as u64;
    Change::Settled { run_id: run_id.to_owned(), settled: Box::new(settled) }
}

fn unreadable(error: anyhow::Error) -> Status {
    Status::internal(format!("the store cannot be read: {error}"))
}
