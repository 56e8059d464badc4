//! Every live run's schedule, joined to the store and to the workers that wait for a job.
//!
//! Invariant: all that a restart needs is committed before anyone is told of it.

mod dispatch;
mod fleet;
mod inactive;
mod requests;
mod run;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use anyhow::Context;
use fleet::Fleet;
use run::Run;
use skilltrial_domain::{Digest, Ending, Outcome, Progress, RunSpec};
use skilltrial_proto::v1::{Attempt, LeaseResponse};
use tokio::sync::oneshot;
use tracing::{debug, info};

use crate::{
    metrics::{Load, Metrics},
    now_ms,
    schedule::{Settled, WorkerId},
    store::{Change, Store, StoredRun},
};

/// Finds a run's spec by its digest.
pub(crate) type ReadSpec = Box<dyn Fn(&Digest) -> anyhow::Result<RunSpec> + Send>;

pub(crate) struct State {
    store: Store,
    read_spec: ReadSpec,
    runs: BTreeMap<String, Run>,
    /// The runs that have not ended and can't be read, each with what is known of it.
    damaged: BTreeMap<String, Progress>,
    fleet: Fleet,
    waiting: VecDeque<(WorkerId, oneshot::Sender<LeaseResponse>)>,
    uncommitted: Vec<Change>,
    metrics: Metrics,
    lease_ttl: Duration,
    leases_given: u64,
    now: Duration,
}

impl State {
    /// Takes up every run that had not ended. One that is damaged is set aside.
    pub fn open(store: Store, read_spec: ReadSpec, lease_ttl: Duration) -> anyhow::Result<Self> {
        let mut state = Self {
            store,
            read_spec,
            runs: BTreeMap::new(),
            damaged: BTreeMap::new(),
            fleet: Fleet::new(lease_ttl),
            waiting: VecDeque::new(),
            uncommitted: Vec::new(),
            metrics: Metrics::new(),
            lease_ttl,
            leases_given: 0,
            now: Duration::ZERO,
        };
        for run_id in state.store.unended_runs()? {
            if let Err(error) = state.load_stored(&run_id) {
                state.set_aside(&run_id, &error);
            }
        }
        for run in state.runs.values_mut() {
            run.retries_from = lease_ttl / 4;
        }
        Ok(state)
    }

    fn load_stored(&mut self, run_id: &str) -> anyhow::Result<()> {
        let stored = self.store.run(run_id)?.context("it is gone")?;
        let spec = (self.read_spec)(&stored.spec)?;
        self.load(stored, &spec)
    }

    /// Stores these with the next commit.
    pub fn remember(&mut self, changes: Vec<Change>) {
        self.uncommitted.extend(changes);
    }

    /// Whether any run is more than a free check.
    pub fn has_paid_run(&self) -> bool {
        self.runs.values().any(|run| !run.is_check())
    }

    pub fn advance_clock(&mut self, by: Duration) {
        self.now += by;
    }

    /// Looks at all that changes with time alone.
    pub fn tick(&mut self) {
        self.waiting.retain(|(_, offer)| !offer.is_closed());
        self.fleet.remove_silent_workers(self.now);
        let mut load = Load::default();
        let mut to_expire = Vec::new();
        for (run_id, run) in &mut self.runs {
            run.has_lapsed_lease = run.schedule.has_lapsed_lease(self.now);
            run.cancel_if_unwatched(self.now, self.lease_ttl);
            run.look_for_workers(&self.fleet);
            let Progress {
                total,
                finished,
                running,
                pause,
                ..
            } = run.schedule.progress();
            load.running += running;
            if run.schedule.is_winding_down() {
                // No worker will come for these, and the run can't end while they are out.
                if run.has_lapsed_lease {
                    to_expire.push(run_id.clone());
                }
            } else if pause.is_none() {
                load.queued += (total - finished - running).min(run.schedule.room());
            }
        }
        for run_id in to_expire {
            self.expire_leases(&run_id);
        }
        for (_, member) in self.fleet.iter() {
            load.workers += 1;
            if let Some(offer) = &member.offer {
                load.slots += u64::from(offer.slots);
            }
        }
        self.metrics.record_load(&load);
    }

    /// Starts no more trials of any run, and lets those that are running finish.
    pub fn stop_all(&mut self, reason: &str) {
        for run in self.runs.values_mut() {
            run.schedule.stop(Ending::Aborted(reason.to_owned()));
        }
    }

    /// Ends every run at once. Only for a caller that knows all their workers to be gone.
    pub fn abandon_all(&mut self) {
        for run_id in self.runs.keys().cloned().collect::<Vec<_>>() {
            let Some(run) = self.runs.get_mut(&run_id) else {
                continue;
            };
            for settled in run.schedule.abandon(self.now) {
                self.record(&run_id, settled);
            }
        }
    }

    /// Hands out jobs, stores all that has changed, and only then tells workers and watchers.
    pub fn commit(&mut self) -> anyhow::Result<()> {
        let offers = self.lease_to_waiting();
        let mut to_publish = Vec::new();
        for (run_id, run) in &mut self.runs {
            let mut progress = run.progress();
            if let Some(standing) = run.take_new_standing(&progress) {
                self.uncommitted.push(Change::Standing {
                    run_id: run_id.clone(),
                    standing,
                });
            }
            if progress.ending.is_some() {
                for (trial, number) in run.schedule.unreplaced_faults() {
                    progress.finished += 1;
                    let attempt = Attempt::new(run_id, trial, number);
                    self.uncommitted.push(Change::Restored {
                        attempt,
                        position: progress.finished,
                    });
                }
                progress.ended_ms = Some(now_ms());
                progress.total = progress.total.max(progress.finished);
                let progress = Box::new(progress.clone());
                self.uncommitted.push(Change::Ended {
                    run_id: run_id.clone(),
                    progress,
                });
            }
            to_publish.push(progress);
        }
        self.store.commit(&std::mem::take(&mut self.uncommitted))?;

        for (offer, lease) in offers {
            // If the worker has just left, its lease lapses like any other.
            let _ = offer.send(lease);
        }
        let mut ended = Vec::new();
        for ((run_id, run), progress) in self.runs.iter().zip(to_publish) {
            if let Some(ending) = &progress.ending {
                info!("run {run_id:?} has ended: {ending:?}");
                debug!(
                    run = ?run_id,
                    finished = progress.finished,
                    total = progress.total,
                    spent = %progress.spent,
                    lost_attempts = progress.lost,
                    "the run has ended"
                );
                ended.push(run_id.clone());
            }
            run.publish(progress);
        }
        for run_id in ended {
            self.runs.remove(&run_id);
        }
        Ok(())
    }

    fn load(&mut self, stored: StoredRun, spec: &RunSpec) -> anyhow::Result<()> {
        let run_id = stored.id.clone();
        let run = Run::load(&self.store, stored, spec, self.lease_ttl, self.now)?;
        let parked = self.store.parked(&run_id)?;
        let Progress {
            finished, total, ..
        } = run.progress();
        info!("run {run_id:?} is going on, at {finished} of {total} trials");
        self.damaged.remove(&run_id);
        self.runs.insert(run_id.clone(), run);
        for (stored, evidence) in parked {
            let attempt = Attempt::new(&run_id, stored.trial, stored.number);
            self.complete(&stored.worker, &attempt, &evidence)?;
        }
        Ok(())
    }

    fn expire_leases(&mut self, run_id: &str) {
        let Some(run) = self.runs.get_mut(run_id) else {
            return;
        };
        run.has_lapsed_lease = false;
        for settled in run
            .schedule
            .expire(self.now, |worker| self.fleet.get(worker).is_some())
        {
            info!(
                "a lease of run {run_id:?} is taken from worker {}",
                settled.record.worker
            );
            debug!(
                run = ?run_id,
                trial = ?settled.record.trial,
                attempt = settled.record.attempt,
                "a lease has lapsed"
            );
            self.record(run_id, settled);
        }
    }

    fn record(&mut self, run_id: &str, mut settled: Settled) {
        log_settled(run_id, &settled);
        settled.record.finished_ms = now_ms();
        if let Some(run) = self.runs.get_mut(run_id) {
            let held_for = run.traces.settle(&mut settled);
            self.metrics
                .record_attempt(&settled, run.traces.labels(), held_for);
        }
        let settled = Box::new(settled);
        self.uncommitted.push(Change::Settled {
            run_id: run_id.to_owned(),
            settled,
        });
    }
}

fn log_settled(run_id: &str, settled: &Settled) {
    let record = &settled.record;
    let outcome = &record.evidence.outcome;
    let fault = match outcome {
        Outcome::Fault(fault) => Some(tracing::field::debug(fault.kind)),
        _ => None,
    };
    match settled.retry_after {
        Some(wait) => debug!(
            run = ?run_id,
            trial = ?record.trial,
            attempt = record.attempt,
            outcome = outcome.name(),
            fault,
            ?wait,
            "a trial is queued for a retry"
        ),
        None => debug!(
            run = ?run_id,
            trial = ?record.trial,
            attempt = record.attempt,
            outcome = outcome.name(),
            fault,
            "a trial has its result"
        ),
    }
}
