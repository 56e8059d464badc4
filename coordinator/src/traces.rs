//! The coordinator's part of each trial's trace: the root, and each wait for a worker.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use skilltrial_bundle::digest_of;
use skilltrial_domain::{Outcome, RunSpec, TrialId};
use skilltrial_telemetry::Trace;

use crate::{schedule::Settled, store::StoredRun};

/// What a run's spans and metrics say of it.
pub(crate) struct RunLabels {
    pub is_scripted: bool,
    pub is_regrade: bool,
    pub is_check: bool,
    id: String,
    purpose: String,
    arms: Vec<String>,
    rechecks: Vec<String>,
    tasks: Vec<String>,
}

pub(crate) struct RunTraces {
    labels: RunLabels,
    /// Sets this run's traces apart from those of the same spec on another coordinator or day.
    seed: String,
    /// A trial's wait is counted from when it is next in line. The rest is the run's length.
    last_lease: SystemTime,
    open: HashMap<TrialId, Times>,
}

struct Times {
    first_queued: SystemTime,
    /// When it was last leased, or came back.
    moved: SystemTime,
}

impl RunTraces {
    pub fn new(spec: &RunSpec, stored: &StoredRun) -> Self {
        let labels = RunLabels {
            is_scripted: spec.is_scripted(),
            is_regrade: spec.is_regrade(),
            is_check: spec.is_check(),
            id: spec.id.clone(),
            purpose: format!("{:?}", spec.purpose).to_lowercase(),
            arms: spec.arms.iter().map(|arm| arm.id.clone()).collect(),
            rechecks: spec.rechecks.iter().map(|one| one.id.clone()).collect(),
            tasks: spec.tasks.iter().map(|task| task.id.clone()).collect(),
        };
        let seed = format!("{} {}", stored.spec, stored.submitted_ms);
        Self {
            labels,
            seed,
            last_lease: SystemTime::now(),
            open: HashMap::new(),
        }
    }

    pub fn labels(&self) -> &RunLabels {
        &self.labels
    }

    /// Ends the trial's wait, and returns the `traceparent` for its worker.
    pub fn lease(&mut self, trial: TrialId) -> String {
        let now = SystemTime::now();
        let queued = std::mem::replace(&mut self.last_lease, now);
        let times = self.open.entry(trial).or_insert(Times {
            first_queued: queued,
            moved: queued,
        });
        let waiting_since = std::mem::replace(&mut times.moved, now);
        let Some(parent) = self.trace(trial).map(|trace| trace.parent()) else {
            return String::new();
        };
        parent.child_since("queue", waiting_since).end();
        parent.traceparent()
    }

    /// Gives the record its trace. Returns how long the lease was held, unless a restart hides that.
    pub fn settle(&mut self, settled: &mut Settled) -> Option<Duration> {
        let record = &mut settled.record;
        let now = SystemTime::now();
        let times = self.open.remove(&record.trial);
        let first_queued = times.as_ref().map_or(now, |times| times.first_queued);
        let trace = self.trace(record.trial);
        record.trace_id = trace.as_ref().and_then(Trace::id);
        if settled.position.is_none() {
            self.open.insert(
                record.trial,
                Times {
                    first_queued,
                    moved: now,
                },
            );
        } else if let Some(trace) = trace {
            let TrialId { round, task, arm } = record.trial;
            let arm = match record.trial.recheck() {
                Some(index) => &self.labels.rechecks[index],
                None => &self.labels.arms[arm as usize],
            };
            let root = trace.root("trial", first_queued);
            root.set("skilltrial.run", self.labels.id.clone())
                .set("skilltrial.purpose", self.labels.purpose.clone())
                .set("skilltrial.arm", arm.clone())
                .set(
                    "skilltrial.task",
                    self.labels
                        .tasks
                        .get(task as usize)
                        .cloned()
                        .unwrap_or_default(),
                )
                .set("skilltrial.trial", i64::from(round))
                .set("skilltrial.attempts", i64::from(record.attempt))
                .set("skilltrial.outcome", record.evidence.outcome.name())
                .set(
                    "skilltrial.scripted",
                    self.labels.is_scripted || record.evidence.usage.scripted,
                );
            if let Outcome::Fault(fault) = &record.evidence.outcome {
                root.fail(format!("{:?}", fault.kind));
            }
        }
        now.duration_since(times?.moved).ok()
    }

    fn trace(&self, trial: TrialId) -> Option<Trace> {
        let TrialId { round, task, arm } = trial;
        Trace::of(|| digest_of(format!("{} {round} {task} {arm}", self.seed).as_bytes()))
    }
}
