//! One run's trials, from queued to finished.
//!
//! Invariant: scheduling reads no clock, socket or disk. Time is an argument.
//! Invariant: a trial is in one place: still to come, waiting for a retry, leased, or finished.

mod order;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use order::Order;
use skilltrial_domain::{
    Ending, Evidence, FORMAT_VERSION, Fault, FaultKind, Outcome, Progress, Purpose, RunSpec,
    TrialId, TrialResult, Usage, Usd,
};

/// A lease that is not renewed for this long passes to another worker.
const LEASE_TTL: Duration = Duration::from_secs(60);

/// After this many attempts, a fault is the trial's result.
const MAX_ATTEMPTS: usize = 3;

/// The wait before a first retry. Each further one waits four times as long.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// Who claims a lease.
#[derive(Clone, Copy)]
pub(crate) struct Holder<'a> {
    pub worker: &'a str,
    pub trial: TrialId,
    pub attempt: u32,
}

/// An attempt that has ended.
pub(crate) struct Settled {
    pub record: TrialResult,
    /// Its place among the run's results, if it is its trial's result.
    pub position: Option<u64>,
}

/// What a trial's earlier attempts left.
#[derive(Default)]
struct History {
    attempts: u32,
    faults: Vec<Fault>,
    spent: Usd,
}

struct Lease {
    worker: String,
    expires: Duration,
    spent: Usd,
    history: History,
}

pub(crate) struct Schedule {
    purpose: Purpose,
    order: Order,
    /// By the time that each is due.
    retries: BTreeMap<(Duration, TrialId), History>,
    leases: BTreeMap<TrialId, Lease>,
    total: u64,
    finished: u64,
    spent: Usd,
    unpriced: bool,
    stopping: Option<Ending>,
}

impl Schedule {
    pub fn new(spec: &RunSpec) -> Self {
        Self {
            purpose: spec.purpose,
            order: Order::new(spec),
            retries: BTreeMap::new(),
            leases: BTreeMap::new(),
            total: spec.trial_count(),
            finished: 0,
            spent: Usd(0),
            unpriced: false,
            stopping: None,
        }
    }

    /// The next trial and its attempt number. Retries go first, to keep blocks together.
    pub fn lease(&mut self, worker: &str, now: Duration) -> Option<(TrialId, u32)> {
        if self.stopping.is_some() {
            return None;
        }
        let (trial, mut history) = match self.retries.first_entry().filter(|due| due.key().0 <= now)
        {
            Some(due) => (due.key().1, due.remove()),
            None => (self.order.next()?, History::default()),
        };
        history.attempts += 1;
        let attempt = history.attempts;
        let lease =
            Lease { worker: worker.to_owned(), expires: now + LEASE_TTL, spent: Usd(0), history };
        self.leases.insert(trial, lease);
        Some((trial, attempt))
    }

    /// Returns whether the attempt should go on.
    pub fn renew(&mut self, holder: Holder, spent: Usd, now: Duration) -> bool {
        let Some(lease) = self.held_by(holder) else { return false };
        lease.expires = now + LEASE_TTL;
        let more = spent - lease.spent;
        lease.spent += more;
        self.spent += more;
        self.stopping.is_none()
    }

    /// `None` if the lease is not the holder's: it expired, or was completed before.
    pub fn complete(
        &mut self,
        holder: Holder,
        evidence: Evidence,
        now: Duration,
    ) -> Option<Settled> {
        self.held_by(holder)?;
        let lease = self.leases.remove(&holder.trial)?;
        Some(self.settle(holder.trial, lease, evidence, now))
    }

    /// Takes back the leases of silent workers. What they last reported stays spent.
    pub fn expire(&mut self, now: Duration) -> Vec<Settled> {
        let expired: Vec<_> = self.leases.extract_if(.., |_, lease| lease.expires <= now).collect();
        let settle = |(trial, lease): (TrialId, Lease)| {
            let message = format!("worker {} stopped answering", lease.worker);
            let evidence = Evidence {
                format_version: FORMAT_VERSION,
                outcome: Outcome::Fault(Fault::new(FaultKind::Worker, message)),
                usage: Usage { priced: lease.spent, ..Usage::default() },
                ..Evidence::default()
            };
            self.settle(trial, lease, evidence, now)
        };
        expired.into_iter().map(settle).collect()
    }

    /// Leases nothing more. The run ends when the leases that are out have come back.
    pub fn cancel(&mut self) {
        self.stopping.get_or_insert(Ending::Cancelled);
    }

    pub fn progress(&self) -> Progress {
        let ending = match self.finished == self.total {
            true => Some(Ending::Complete),
            false => self.stopping.clone().filter(|_| self.leases.is_empty()),
        };
        Progress {
            total: self.total,
            finished: self.finished,
            running: self.leases.len() as u64,
            spent: self.spent,
            unpriced: self.unpriced,
            ending,
        }
    }

    fn held_by(&mut self, holder: Holder) -> Option<&mut Lease> {
        let lease = self.leases.get_mut(&holder.trial)?;
        (lease.worker == holder.worker && lease.history.attempts == holder.attempt).then_some(lease)
    }

    /// What loads is the very thing that a rehearsal is there to find out.
    fn earns_a_retry(&self, fault: &Fault, history: &History) -> bool {
        let is_about_loading =
            matches!(fault.kind, FaultKind::SkillNotLoaded | FaultKind::UncleanBaseline);
        history.faults.len() + 1 < MAX_ATTEMPTS
            && !(is_about_loading && self.purpose == Purpose::Rehearse)
    }

    fn settle(
        &mut self,
        trial: TrialId,
        lease: Lease,
        evidence: Evidence,
        now: Duration,
    ) -> Settled {
        let Lease { worker, spent: reported, mut history, .. } = lease;
        self.spent += evidence.usage.priced - reported;
        self.unpriced |= evidence.usage.unpriced;
        let record = TrialResult {
            trial,
            attempt: history.attempts,
            worker,
            finished_ms: 0,
            retried: history.faults.clone(),
            retried_spend: history.spent,
            evidence,
        };
        history.spent += record.evidence.usage.priced.max(reported);
        let wait = match &record.evidence.outcome {
            Outcome::Unfinished => Duration::ZERO,
            Outcome::Fault(fault) if fault.kind == FaultKind::Refused => {
                self.stopping.get_or_insert(Ending::Aborted(fault.message.clone()));
                Duration::ZERO
            }
            Outcome::Fault(fault) if self.earns_a_retry(fault, &history) => {
                history.faults.push(fault.clone());
                FIRST_BACKOFF * 4u32.pow(history.faults.len() as u32 - 1)
            }
            Outcome::Passed | Outcome::Failed | Outcome::Fault(_) => {
                self.finished += 1;
                return Settled { record, position: Some(self.finished) };
            }
        };
        self.retries.insert((now + wait, trial), history);
        Settled { record, position: None }
    }
}
