//! One run's trials, from queued to finished.
//!
//! Invariant: scheduling reads no clock, socket or disk. Time is an argument.
//! Invariant: a trial is in one place: still to come, waiting for a retry, leased, or finished.

mod budget;
mod looks;
mod order;
mod pace;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use budget::{Budget, Purse};
use looks::Looks;
use pace::Pace;
use skilltrial_domain::{
    Ending, Evidence, FORMAT_VERSION, Fault, FaultKind, Grant, Outcome, Progress, Purpose, RunSpec,
    TrialId, TrialResult, Usage, Usd,
};

/// A lease that is not renewed for this long passes to another worker.
const LEASE_TTL: Duration = Duration::from_secs(60);

/// After this many attempts, a fault is the trial's result.
const MAX_ATTEMPTS: usize = 3;

/// The wait before a first retry. Each further one waits four times as long.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// Each of the provider's faults in a row doubles the pause of the whole run, up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// After this many in a row, the run ends while most of its trials are still unspent.
const MAX_PROVIDER_FAULTS: u32 = 15;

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
    purse: Purse,
    history: History,
}

pub(crate) struct Schedule {
    purpose: Purpose,
    order: Box<dyn Iterator<Item = TrialId> + Send>,
    /// How many of each arm's trials `order` still holds.
    to_come: Vec<u64>,
    /// By the time that each is due.
    retries: BTreeMap<(Duration, TrialId), History>,
    leases: BTreeMap<TrialId, Lease>,
    finished: u64,
    budget: Budget,
    unpriced: bool,
    pace: Pace,
    looks: Option<Looks>,
    /// Attempts that the provider has failed since a trial was last graded.
    provider_faults: u32,
    /// Why nothing more is leased. Only a cancel also ends the trials that are running.
    stopping: Option<Ending>,
}

impl Schedule {
    pub fn new(spec: &RunSpec) -> Self {
        let mut to_come = vec![0; spec.arms.len()];
        let order: Box<dyn Iterator<Item = TrialId> + Send> = if spec.stored.is_empty() {
            to_come.fill(spec.tasks.len() as u64 * u64::from(spec.rounds));
            Box::new(order::Order::new(spec))
        } else {
            let trials: Vec<_> = spec.stored.iter().map(|stored| stored.trial).collect();
            trials.iter().for_each(|trial| to_come[trial.arm as usize] += 1);
            Box::new(trials.into_iter())
        };
        Self {
            purpose: spec.purpose,
            order,
            to_come,
            retries: BTreeMap::new(),
            leases: BTreeMap::new(),
            finished: 0,
            budget: Budget::new(spec.max_spend),
            unpriced: false,
            pace: Pace::default(),
            looks: (spec.until_decided && spec.stored.is_empty()).then(|| Looks::new(spec)),
            provider_faults: 0,
            stopping: None,
        }
    }

    /// The next trial, its attempt number and its grant. Retries go first, to keep blocks together.
    pub fn lease(&mut self, worker: &str, now: Duration) -> Option<(TrialId, u32, Grant)> {
        self.pace.wake(now);
        if self.stopping.is_some()
            || !self.budget.can_grant()
            || !self.pace.allows(self.leases.len())
        {
            return None;
        }
        let (trial, mut history) = match self.retries.first_entry().filter(|due| due.key().0 <= now)
        {
            Some(due) => (due.key().1, due.remove()),
            None => (self.next_in_order()?, History::default()),
        };
        history.attempts += 1;
        let (attempt, mut purse) = (history.attempts, Purse::default());
        self.budget.grant(&mut purse, self.leases.len() + 1);
        self.leases.insert(
            trial,
            Lease { worker: worker.to_owned(), expires: now + LEASE_TTL, purse, history },
        );
        Some((trial, attempt, self.grant_of(purse)))
    }

    /// The lease's grant, and whether its agent should go on. `None` if it is not the holder's.
    pub fn renew(&mut self, holder: Holder, spent: Usd, now: Duration) -> Option<(Grant, bool)> {
        let running = self.leases.len();
        let lease = self.leases.get_mut(&holder.trial).filter(|lease| lease.is_held_by(holder))?;
        lease.expires = now + LEASE_TTL;
        self.budget.report(&mut lease.purse, spent);
        self.budget.grant(&mut lease.purse, running);
        let purse = lease.purse;
        Some((self.grant_of(purse), self.stopping != Some(Ending::Cancelled)))
    }

    /// `None` if the lease is not the holder's: it expired, or was completed before.
    pub fn complete(
        &mut self,
        holder: Holder,
        evidence: Evidence,
        now: Duration,
    ) -> Option<Settled> {
        self.leases.get(&holder.trial).filter(|lease| lease.is_held_by(holder))?;
        let mut lease = self.leases.remove(&holder.trial)?;
        // Stored evidence was paid for by the run that made it.
        let agent = Some(&evidence.usage).filter(|_| !self.purpose.uses_stored_evidence());
        let usages = || agent.into_iter().chain(&evidence.grading.judge_usage);
        self.budget.report(&mut lease.purse, usages().map(|usage| usage.priced).sum());
        self.unpriced |= usages().any(|usage| usage.unpriced);
        self.budget.close(lease.purse, true);
        Some(self.settle(holder.trial, lease, evidence, now))
    }

    /// Takes back the leases of silent workers. What they last reported stays spent.
    pub fn expire(&mut self, now: Duration) -> Vec<Settled> {
        self.pace.wake(now);
        let expired: Vec<_> = self.leases.extract_if(.., |_, lease| lease.expires <= now).collect();
        let settle = |(trial, lease): (TrialId, Lease)| {
            let message = format!("worker {} stopped answering", lease.worker);
            let evidence = Evidence {
                format_version: FORMAT_VERSION,
                outcome: Outcome::Fault(Fault::new(FaultKind::Worker, message)),
                usage: Usage { priced: lease.purse.spent, ..Usage::default() },
                ..Evidence::default()
            };
            self.budget.close(lease.purse, false);
            self.settle(trial, lease, evidence, now)
        };
        expired.into_iter().map(settle).collect()
    }

    /// Leases nothing more. The run ends when the leases that are out have come back.
    pub fn cancel(&mut self) {
        self.stopping = Some(Ending::Cancelled);
    }

    pub fn progress(&self) -> Progress {
        let wanted = (0..).zip(&self.to_come).filter(|(arm, _)| self.wants(*arm));
        let waiting = wanted.map(|(_, count)| count).sum::<u64>() + self.retries.len() as u64;
        let running = self.leases.len() as u64;
        let ending = match (running, waiting) {
            (0, 0) => Some(Ending::Complete),
            (0, _) => {
                self.stopping.clone().or(self.budget.is_spent().then_some(Ending::BudgetSpent))
            }
            _ => None,
        };
        Progress {
            total: self.finished + running + waiting,
            finished: self.finished,
            spent: self.budget.spent,
            unpriced: self.unpriced,
            pause: self.pace.pause().filter(|_| ending.is_none()),
            running,
            ending,
        }
    }

    fn wants(&self, arm: u32) -> bool {
        self.looks.as_ref().is_none_or(|looks| looks.wants(arm))
    }

    fn next_in_order(&mut self) -> Option<TrialId> {
        // The baseline outlasts every other arm.
        while self.wants(0) {
            let trial = self.order.next()?;
            self.to_come[trial.arm as usize] -= 1;
            if self.wants(trial.arm) {
                return Some(trial);
            }
        }
        None
    }

    fn grant_of(&self, purse: Purse) -> Grant {
        match self.budget.cap {
            None => Grant::Unlimited,
            Some(_) if self.budget.is_spent() => Grant::NoMore,
            Some(_) => Grant::UpTo(purse.granted),
        }
    }

    fn settle(
        &mut self,
        trial: TrialId,
        lease: Lease,
        evidence: Evidence,
        now: Duration,
    ) -> Settled {
        let Lease { worker, purse, mut history, .. } = lease;
        let record = TrialResult {
            trial,
            attempt: history.attempts,
            worker,
            finished_ms: 0,
            retried: history.faults.clone(),
            retried_spend: history.spent,
            evidence,
        };
        history.spent += purse.spent;
        let position = match self.next_try(&record.evidence, &mut history, now) {
            Some(wait) => {
                self.retries.insert((now + wait, trial), history);
                None
            }
            None => {
                self.finished += 1;
                self.looks
                    .iter_mut()
                    .for_each(|looks| looks.record(trial, &record.evidence.outcome));
                Some(self.finished)
            }
        };
        if let Some(looks) = &self.looks {
            self.retries.retain(|(_, trial), _| looks.wants(trial.arm));
        }
        Settled { record, position }
    }

    /// The wait before the trial is tried again, or `None` if this attempt is its result.
    fn next_try(
        &mut self,
        evidence: &Evidence,
        history: &mut History,
        now: Duration,
    ) -> Option<Duration> {
        // The trial stands, since its evidence can be graded again, but the next would fare no better.
        if let Some(fault) =
            evidence.grading.judge_failure.as_ref().filter(|fault| fault.kind == FaultKind::Refused)
        {
            self.stopping.get_or_insert(Ending::Aborted(format!("the judge is refused: {fault}")));
        }
        // A stored trial that can't be graded again is carried over, with whatever fault it had.
        if self.purpose.uses_stored_evidence() && !evidence.can_be_regraded() {
            return None;
        }
        self.pace.adjust(evidence.agent.throttled, self.leases.len() + 1);
        let fault = match &evidence.outcome {
            Outcome::Passed | Outcome::Failed => {
                self.provider_faults = 0;
                return None;
            }
            Outcome::Unfinished => return Some(Duration::ZERO),
            Outcome::Fault(fault) => fault,
        };
        let backoff = FIRST_BACKOFF * 4u32.pow(history.faults.len() as u32);
        let asked_for = Duration::from_secs(fault.retry_after_sec.unwrap_or(0));
        match fault.kind {
            FaultKind::Refused => {
                self.stopping.get_or_insert(Ending::Aborted(fault.message.clone()));
                return Some(Duration::ZERO);
            }
            // Nothing is wrong with the trial, so it uses up no attempt.
            FaultKind::UsageWindow => {
                self.pace.hold(now, asked_for.max(FIRST_BACKOFF), "the usage window is spent");
                return Some(Duration::ZERO);
            }
            FaultKind::Throttled | FaultKind::Provider => {
                let pause = (FIRST_BACKOFF
                    * 2u32.pow(self.provider_faults.min(MAX_PROVIDER_FAULTS)))
                .min(LONGEST_BACKOFF);
                self.pace.hold(now, pause.max(asked_for), &fault.message);
                self.provider_faults += 1;
                if self.provider_faults >= MAX_PROVIDER_FAULTS {
                    let reason = format!(
                        "{MAX_PROVIDER_FAULTS} attempts in a row met a fault; last, {fault}"
                    );
                    self.stopping.get_or_insert(Ending::Aborted(reason));
                }
            }
            // Running the agent again would buy it another chance.
            FaultKind::Ungraded => return None,
            // What loads is the very thing that a rehearsal is there to find out.
            FaultKind::SkillNotLoaded | FaultKind::UncleanBaseline
                if self.purpose == Purpose::Rehearse =>
            {
                return None;
            }
            _ => {}
        }
        history.faults.push(fault.clone());
        (history.faults.len() < MAX_ATTEMPTS).then_some(backoff)
    }
}

impl Lease {
    fn is_held_by(&self, holder: Holder) -> bool {
        self.worker == holder.worker && self.history.attempts == holder.attempt
    }
}
