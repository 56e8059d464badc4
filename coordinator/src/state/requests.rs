//! What clients ask for.

use std::{collections::BTreeMap, time::Duration};

use skilltrial_domain::{
    CapChange, ClusterStatus, Digest, Ending, Needs, Progress, RunSpec, RunStatus, WorkerStatus,
    format,
};
use tokio::sync::watch;
use tonic::Status;

use super::State;
use crate::{
    now_ms,
    store::{Change, Standing, StoredRun},
};

/// How many ended runs a status lists.
const LATEST_RUNS: u32 = 20;

/// A check's client has read its results long before this.
const CHECKS_KEPT: Duration = Duration::from_secs(3600);

impl State {
    pub fn submit(&mut self, spec: &RunSpec, digest: Digest) -> Result<(), Status> {
        match self.store.run(&spec.id).map_err(failed)? {
            Some(known) if known.spec == digest => return Ok(()),
            Some(_) => {
                return Err(Status::already_exists(format!(
                    "another run is called `{}`",
                    spec.id
                )));
            }
            None => {}
        }
        let is_check = spec.is_check();
        let mut changes = vec![Change::Submitted {
            run_id: spec.id.clone(),
            spec: digest,
            is_check,
        }];
        changes.extend(reuse(spec));
        self.start(spec, &changes)
    }

    /// Resumes a run with a spec that has all of its trials, and more. Repeating it is harmless.
    pub fn grow(
        &mut self,
        spec: &RunSpec,
        digest: Digest,
        change: CapChange,
    ) -> Result<(), Status> {
        let stored = self.stored(&spec.id)?;
        if stored.spec == digest {
            return self.resume(&spec.id, change);
        }
        if self.runs.contains_key(&spec.id) {
            let advice = "the run is going on, and can grow only once it has ended";
            return Err(Status::failed_precondition(advice));
        }
        let earlier = (self.read_spec)(&stored.spec).map_err(failed)?;
        if !spec.grown_from.contains(&stored.spec) || !spec.extends(&earlier) {
            return Err(Status::failed_precondition(
                "another client has grown the run",
            ));
        }
        let mut standing = stored.standing;
        // A cap that the user did not choose goes with the run's size.
        if standing.cap.is_some() && standing.cap == earlier.default_cap {
            standing.cap = spec.default_cap;
        }
        // New arms may need more of a worker. The client has held the rest to what it was.
        if Needs::of(spec) != Needs::of(&earlier) {
            standing.platform = None;
        }
        let mut changes = vec![Change::Grown {
            run_id: spec.id.clone(),
            spec: digest,
        }];
        changes.extend(reopening(&spec.id, standing, change));
        self.start(spec, &changes)
    }

    pub fn resume(&mut self, run_id: &str, change: CapChange) -> Result<(), Status> {
        if let Some(run) = self.runs.get_mut(run_id) {
            if run.schedule.stopping().is_some() {
                let advice =
                    "the run is still stopping; `skilltrial status --watch` waits for its end";
                return Err(Status::failed_precondition(advice));
            }
            let cap = change.apply(run.schedule.progress().cap);
            run.schedule.set_cap(cap);
            return Ok(());
        }
        let StoredRun {
            id,
            spec,
            standing,
            ended,
            ..
        } = self.stored(run_id)?;
        let is_complete = ended.is_some_and(|progress| progress.ending == Some(Ending::Complete));
        if is_complete && !self.store.has_fault_to_retry(&id).map_err(failed)? {
            return Ok(());
        }
        let spec = (self.read_spec)(&spec).map_err(failed)?;
        self.start(&spec, &reopening(&id, standing, change))
    }

    /// A run starts from what the store holds, exactly as it does after a restart. The changes
    /// concern no live run, so they need not wait for the batch.
    fn start(&mut self, spec: &RunSpec, changes: &[Change]) -> Result<(), Status> {
        self.store.commit(changes).map_err(failed)?;
        self.load(self.stored(&spec.id)?, spec).map_err(|error| {
            self.set_aside(&spec.id, &error);
            failed(error)
        })
    }

    pub fn watch(&self, run_id: &str) -> Result<watch::Receiver<Progress>, Status> {
        match self.runs.get(run_id) {
            Some(run) => Ok(run.watchers.subscribe()),
            None => Ok(watch::channel(self.status_of_inactive(run_id)?.progress).1),
        }
    }

    /// `count` result documents, after the first `skip`, as that revision of the run numbers them.
    pub fn results(
        &self,
        run_id: &str,
        revision: u32,
        skip: u64,
        count: u64,
    ) -> Result<Vec<String>, Status> {
        if self.stored(run_id)?.revision != revision {
            return Err(Status::failed_precondition(
                "another client has resumed the run",
            ));
        }
        self.store.results(run_id, skip, count).map_err(failed)
    }

    pub fn cancel(&mut self, run_id: &str) -> Result<(), Status> {
        if let Some(run) = self.runs.get_mut(run_id) {
            run.schedule.cancel();
        }
        self.cancel_damaged(run_id).map_err(failed)?;
        // This refuses a run that does not exist.
        self.watch(run_id)?;
        Ok(())
    }

    pub fn status(&self, only: Option<&str>) -> Result<ClusterStatus, Status> {
        let live = self
            .runs
            .iter()
            .filter(|(id, _)| only.is_none_or(|only| only == *id));
        let mut runs: Vec<_> = live
            .map(|(id, run)| RunStatus {
                id: id.clone(),
                spec: Some(run.spec.clone()),
                progress: run.progress(),
                stale: false,
            })
            .collect();
        match only {
            Some(_) if !runs.is_empty() => {}
            Some(run_id) => runs.push(self.status_of_inactive(run_id)?),
            None => {
                for run_id in self.damaged.keys() {
                    runs.push(self.status_of_inactive(run_id)?);
                }
                for run in self.store.latest_ended_runs(LATEST_RUNS).map_err(failed)? {
                    runs.push(status_of(run)?);
                }
            }
        }

        let mut running = BTreeMap::<_, u32>::new();
        for worker in self.runs.values().flat_map(|run| run.schedule.holders()) {
            *running.entry(worker).or_default() += 1;
        }
        let workers = self.fleet.iter().map(|(worker, member)| WorkerStatus {
            name: worker.name.clone(),
            running: running.get(worker).copied().unwrap_or(0),
            quarantine: member.quarantine.clone(),
            offer: member.offer.clone().unwrap_or_default(),
        });
        Ok(ClusterStatus {
            format_version: format::STATUS,
            runs,
            workers: workers.collect(),
        })
    }

    /// Forgets old checks, and the runs that ended more than `age` ago. Returns how many.
    pub fn remove_old_runs(&mut self, age: Option<Duration>) -> Result<u64, Status> {
        let checks = ms_ago(age.unwrap_or(CHECKS_KEPT).min(CHECKS_KEPT));
        let old = self
            .store
            .runs_ended_before(checks, age.map_or(0, ms_ago))
            .map_err(failed)?;
        let changes: Vec<_> = old
            .into_iter()
            .map(|run| Change::Removed { run_id: run.id })
            .collect();
        self.store.commit(&changes).map_err(failed)?;
        Ok(changes.len() as u64)
    }

    fn status_of_inactive(&self, run_id: &str) -> Result<RunStatus, Status> {
        let Some(progress) = self.damaged.get(run_id) else {
            return status_of(self.stored(run_id)?);
        };
        Ok(RunStatus {
            id: run_id.to_owned(),
            spec: self.stored(run_id).ok().map(|run| run.spec),
            stale: false,
            progress: progress.clone(),
        })
    }

    fn stored(&self, run_id: &str) -> Result<StoredRun, Status> {
        let run = self.store.run(run_id).map_err(failed)?;
        run.ok_or_else(|| Status::not_found(format!("there is no run `{run_id}`")))
    }
}

fn reopening(run_id: &str, standing: Standing, change: CapChange) -> [Change; 2] {
    let standing = Standing {
        stopping: None,
        cap: change.apply(standing.cap),
        has_no_cap: change == CapChange::Lift || standing.has_no_cap,
        ..standing
    };
    [
        Change::Standing {
            run_id: run_id.to_owned(),
            standing,
        },
        Change::Reopened {
            run_id: run_id.to_owned(),
        },
    ]
}

/// Stores the results that a run takes from another. A fault is tried again, and stays on record
/// as a lost attempt.
fn reuse(spec: &RunSpec) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut finished = 0;
    for record in &spec.reused {
        let is_graded = record.evidence.outcome.is_graded();
        finished += u64::from(is_graded);
        changes.push(Change::Reused {
            run_id: spec.id.clone(),
            record: Box::new(record.clone()),
            position: is_graded.then_some(finished),
        });
    }
    changes
}

/// The time `age` before now, in milliseconds since 1970.
fn ms_ago(age: Duration) -> u64 {
    now_ms().saturating_sub(age.as_millis().try_into().unwrap_or(u64::MAX))
}

/// Of a run that is not going on.
fn status_of(run: StoredRun) -> Result<RunStatus, Status> {
    let progress = run
        .ended
        .ok_or_else(|| failed(format!("run `{}` is damaged", run.id)))?;
    Ok(RunStatus {
        id: run.id,
        spec: Some(run.spec),
        stale: false,
        progress,
    })
}

pub(super) fn failed(error: impl std::fmt::Display) -> Status {
    Status::data_loss(format!("the coordinator's store failed: {error:#}"))
}
