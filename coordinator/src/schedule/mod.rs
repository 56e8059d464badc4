//! One run's trials, from queued to finished.
//!
//! Invariant: scheduling reads no clock, socket or disk. Time is an argument.
//! Invariant: a trial is in one place: still to come, waiting for a retry, leased, or finished.

mod allocation;
mod budget;
mod drift;
mod faults;
mod looks;
mod order;
mod pace;
mod queue;
mod replay;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use budget::Budget;
pub(crate) use budget::LeaseBudget;
use faults::{History, Outage, Rejections};
use pace::Pace;
use queue::Queue;
pub(crate) use replay::StoredAttempt;
use skilltrial_domain::{
    Ending, Evidence, Fault, FaultKind, Grant, Outcome, Progress, Provider, Purpose, RunSpec,
    TrialId, TrialResult, Usage, Usd, format,
};

/// The index of the baseline among a run's arms.
const BASELINE: u32 = 0;

/// Who a worker is. Anyone can claim a name, so the hash of its own secret is part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WorkerId {
    pub name: String,
    pub key: String,
}

/// Who claims a lease.
#[derive(Clone, Copy)]
pub(crate) struct Holder<'a> {
    pub worker: &'a WorkerId,
    pub trial: TrialId,
    pub attempt: u32,
}

/// An attempt that has ended.
pub(crate) struct Settled {
    pub record: TrialResult,
    /// Its place among the run's results, if it is its trial's result.
    pub position: Option<u64>,
    /// The wait before its trial is tried again, if this attempt is not its result.
    pub retry_after: Option<Duration>,
    pub lease_budget: LeaseBudget,
    /// Whether its worker fell silent, so that nobody knows what it spent.
    pub is_lost: bool,
}

/// What a heartbeat says of one lease.
#[derive(Clone, Default)]
pub(crate) struct Heartbeat {
    pub spent: Usd,
    /// What its requests in flight may cost besides.
    pub at_risk: Usd,
    /// Tokens of models with no price.
    pub unpriced_tokens: u64,
    /// The provider's error that it is waiting out.
    pub outage: Option<String>,
}

/// The answer to a heartbeat.
pub(crate) struct Renewal {
    pub grant: Grant,
    pub go_on: bool,
    /// The lease's money as it should be stored, if that has changed. What is at risk counts as spent there.
    pub lease_budget: Option<LeaseBudget>,
}

struct Lease {
    worker: WorkerId,
    expires: Duration,
    lease_budget: LeaseBudget,
    history: History,
    /// `None` for a lease that was read from the store, and has not been heard of since.
    last_heartbeat: Option<Heartbeat>,
    /// Whether its worker has named it in a heartbeat, as far as we know.
    is_confirmed: bool,
}

/// An attempt whose worker may yet come back and say what it spent.
struct LostAttempt {
    worker: WorkerId,
    lease_budget: LeaseBudget,
    /// What its heartbeats have added to the run's count, until its evidence replaces that.
    unpriced_tokens: u64,
}

pub(crate) struct Schedule {
    is_regrade: bool,
    is_rehearsal: bool,
    /// A lease that is not renewed for this long may pass to another worker.
    lease_ttl: Duration,
    max_running: u64,
    queue: Queue,
    /// By the time that each is due.
    retries: BTreeMap<(Duration, TrialId), History>,
    leases: BTreeMap<TrialId, Lease>,
    /// By trial and attempt number.
    lost: BTreeMap<(TrialId, u32), LostAttempt>,
    /// Faults that were results until a resume, with their attempt numbers.
    taken_back: BTreeMap<TrialId, u32>,
    finished: u64,
    budget: Budget,
    unpriced: bool,
    unmetered: bool,
    scripted: bool,
    real: bool,
    notional: bool,
    pace: Pace,
    outage: Outage,
    rejections: Rejections,
    /// Why nothing more is leased. Only a cancel also ends the trials that are running.
    stopping: Option<Ending>,
}

impl Schedule {
    pub fn new(spec: &RunSpec, lease_ttl: Duration) -> Self {
        // Beside a scripted judge, its spend must not pass for scripted until the first result.
        let mut providers = spec.agents_providers();
        let has_real_agent =
            !spec.is_regrade() && providers.any(|provider| matches!(provider, Provider::Named(_)));
        Self {
            is_regrade: spec.is_regrade(),
            is_rehearsal: spec.purpose == Purpose::Rehearse,
            lease_ttl,
            max_running: spec.max_running.map_or(u64::MAX, |most| most.max(1).into()),
            queue: Queue::new(spec),
            retries: BTreeMap::new(),
            leases: BTreeMap::new(),
            lost: BTreeMap::new(),
            taken_back: BTreeMap::new(),
            finished: 0,
            budget: Budget::new(spec.cap(), spec.spent_before),
            unpriced: false,
            unmetered: spec.is_unmetered(),
            scripted: spec.is_scripted(),
            real: has_real_agent && spec.is_scripted(),
            notional: false,
            pace: Pace::default(),
            outage: Outage::among(spec.tasks.len()),
            rejections: Rejections::default(),
            stopping: None,
        }
    }

    /// Whether a trial could be leased now.
    pub fn is_ready(&mut self, now: Duration) -> bool {
        self.pace.wake(now);
        !self.is_winding_down()
            && self.room() > 0
            && self.pace.allows(self.leases.len())
            && (self.due_retry(now).is_some() || (self.queue.has_next() && !self.awaits_look()))
    }

    /// The next trial, its attempt number and its money. Retries go first, to keep blocks together.
    pub fn lease(
        &mut self,
        worker: &WorkerId,
        may_retry: bool,
        now: Duration,
    ) -> Option<(TrialId, u32, LeaseBudget)> {
        if !self.is_ready(now) {
            return None;
        }
        let (trial, mut history) = match self.due_retry(now) {
            Some((due, trial)) if may_retry => (trial, self.retries.remove(&(due, trial))?),
            _ if self.awaits_look() => return None,
            _ => (self.queue.pop()?, History::default()),
        };
        history.attempts += 1;
        let attempt = history.attempts;
        let mut lease_budget = LeaseBudget::default();
        self.budget.grant(&mut lease_budget, self.leases.len() + 1);
        let lease = Lease {
            worker: worker.clone(),
            expires: now + self.lease_ttl,
            lease_budget,
            history,
            last_heartbeat: Some(Heartbeat::default()),
            is_confirmed: false,
        };
        self.leases.insert(trial, lease);
        Some((trial, attempt, lease_budget))
    }

    /// `None` if the lease is not the holder's.
    pub fn renew(
        &mut self,
        holder: Holder,
        heartbeat: Heartbeat,
        now: Duration,
    ) -> Option<Renewal> {
        let running = self.leases.len();
        let lease = self
            .leases
            .get_mut(&holder.trial)
            .filter(|lease| lease.is_held_by(holder))?;
        let before = lease.stored_budget();
        lease.expires = now + self.lease_ttl;
        lease.is_confirmed = true;
        self.budget
            .recount_unpriced(lease.unpriced_tokens(), heartbeat.unpriced_tokens);
        if lease.last_heartbeat.replace(heartbeat.clone()).is_none() {
            self.budget.forget(&mut lease.lease_budget);
        }
        self.budget.report(&mut lease.lease_budget, heartbeat.spent);
        self.budget.grant(&mut lease.lease_budget, running);
        let lease_budget = lease.lease_budget;
        let stored = lease.stored_budget();
        Some(Renewal {
            grant: self.grant_of(lease_budget),
            go_on: self.stopping != Some(Ending::Cancelled),
            lease_budget: (stored != before).then_some(stored),
        })
    }

    /// `None` if the lease is not the holder's: it passed on, or was completed before. A fault
    /// that `is_excused` is the worker's own, and costs the trial and the run nothing but its spend.
    pub fn complete(
        &mut self,
        holder: Holder,
        evidence: &Evidence,
        is_excused: bool,
        now: Duration,
    ) -> Option<Settled> {
        if !self.leases.get(&holder.trial)?.is_held_by(holder) {
            return None;
        }
        let mut lease = self.leases.remove(&holder.trial)?;
        self.budget.recount_unpriced(lease.unpriced_tokens(), 0);
        let cost = self.count_cost(evidence);
        if lease.last_heartbeat.is_none() && cost > Usd(0) {
            self.budget.forget(&mut lease.lease_budget);
        }
        self.budget.report(&mut lease.lease_budget, cost);
        self.budget.close(lease.lease_budget, true);
        Some(self.settle(holder.trial, lease, evidence.clone(), is_excused, now))
    }

    /// Counts the spend of an attempt that was given up for lost, once. Its result is not used.
    pub fn account_for_lost(&mut self, holder: Holder, evidence: &Evidence) -> Option<LeaseBudget> {
        let key = (holder.trial, holder.attempt);
        if self.lost.get(&key)?.worker != *holder.worker {
            return None;
        }
        let mut lost = self.lost.remove(&key)?;
        self.budget.recount_unpriced(lost.unpriced_tokens, 0);
        let cost = self.count_cost(evidence);
        self.budget.recover(&mut lost.lease_budget, cost);
        Some(lost.lease_budget)
    }

    pub fn has_lapsed_lease(&self, now: Duration) -> bool {
        self.leases.values().any(|lease| lease.expires <= now)
    }

    /// Takes back the leases of silent workers. What they last reported stays spent, with their requests in flight.
    pub fn expire(
        &mut self,
        now: Duration,
        is_in_touch: impl Fn(&WorkerId) -> bool,
    ) -> Vec<Settled> {
        let expired: Vec<_> = self
            .leases
            .extract_if(.., |_, lease| lease.expires <= now)
            .collect();
        let mut settled = Vec::new();
        for (trial, mut lease) in expired {
            let at_most = lease.stored_budget().spent;
            self.budget.report(&mut lease.lease_budget, at_most);
            // Such a worker would have named the lease, had the answer with it arrived.
            let never_arrived = !lease.is_confirmed && is_in_touch(&lease.worker);
            let cause = if never_arrived {
                "never got the trial"
            } else {
                "stopped answering"
            };
            let message = format!("worker {} {cause}", lease.worker.name);
            let outcome = Outcome::Fault(Fault::new(FaultKind::Worker, message));
            let evidence = lease.evidence_without_worker(outcome);
            self.budget.close(lease.lease_budget, never_arrived);
            if never_arrived {
                lease.lease_budget.granted = at_most;
            }
            self.remember_lost(trial, &lease);
            settled.push(Settled {
                is_lost: true,
                ..self.settle(trial, lease, evidence, never_arrived, now)
            });
        }
        settled
    }

    /// Cancels a run whose workers are known to be gone. That is no fault of any trial's.
    pub fn abandon(&mut self, now: Duration) -> Vec<Settled> {
        self.cancel();

        let mut settled = Vec::new();
        for (trial, mut lease) in std::mem::take(&mut self.leases) {
            let at_most = lease.stored_budget().spent;
            self.budget.report(&mut lease.lease_budget, at_most);
            let evidence = lease.evidence_without_worker(Outcome::Unfinished);
            self.budget.close(lease.lease_budget, true);
            // It reported each request as it went out, so the rest of its grant is not written off.
            lease.lease_budget.granted = at_most;
            let is_lost = at_most > Usd(0);
            if is_lost {
                self.remember_lost(trial, &lease);
            }
            settled.push(Settled {
                is_lost,
                ..self.settle(trial, lease, evidence, false, now)
            });
        }
        settled
    }

    /// Leases nothing more, and ends the agents. The run ends when its leases have come back.
    pub fn cancel(&mut self) {
        self.stopping = Some(Ending::Cancelled);
    }

    /// Leases nothing more, and lets the running trials finish.
    pub fn stop(&mut self, ending: Ending) {
        self.stopping.get_or_insert(ending);
    }

    pub fn stopping(&self) -> Option<&Ending> {
        self.stopping.as_ref()
    }

    pub fn set_cap(&mut self, cap: Option<Usd>) {
        self.budget.cap = cap;
    }

    /// Whether no worker would be given a trial, however many asked.
    pub fn is_winding_down(&self) -> bool {
        self.stopping.is_some() || !self.budget.can_grant()
    }

    /// How many more trials its client lets it run at once.
    pub fn room(&self) -> u64 {
        self.max_running.saturating_sub(self.leases.len() as u64)
    }

    pub fn running(&self) -> usize {
        self.leases.len()
    }

    /// The worker of each lease.
    pub fn holders(&self) -> impl Iterator<Item = &WorkerId> {
        self.leases.values().map(|lease| &lease.worker)
    }

    pub fn progress(&self) -> Progress {
        let waiting = self.queue.len() + self.retries.len() as u64;
        let running = self.leases.len() as u64;
        let ending = match (running, waiting) {
            (0, 0) => Some(Ending::Complete),
            (0, _) => self
                .stopping
                .clone()
                .or(self.budget.is_spent().then_some(Ending::BudgetSpent)),
            _ => None,
        };
        let pause = if ending.is_none() {
            self.pace.pause()
        } else {
            None
        };
        Progress {
            total: self.finished + running + waiting,
            finished: self.finished,
            spent: self.budget.spent,
            cap: self.budget.cap,
            unpriced: self.unpriced,
            unmetered: self.unmetered,
            scripted: self.scripted,
            real: self.real,
            notional: self.notional,
            lost: self.lost.len() as u64,
            pause,
            outage: self
                .leases
                .values()
                .find_map(|lease| lease.last_heartbeat.as_ref()?.outage.clone()),
            running,
            ending,
            ..Progress::default()
        }
    }

    pub fn grant_of(&self, lease_budget: LeaseBudget) -> Grant {
        match self.budget.cap {
            None => Grant::Unlimited,
            Some(_) if self.budget.is_spent() => Grant::NoMore,
            Some(_) => Grant::UpTo(lease_budget.granted),
        }
    }

    fn remember_lost(&mut self, trial: TrialId, lease: &Lease) {
        let lost = LostAttempt {
            worker: lease.worker.clone(),
            lease_budget: lease.lease_budget,
            unpriced_tokens: lease.unpriced_tokens(),
        };
        self.lost.insert((trial, lease.history.attempts), lost);
    }

    fn due_retry(&self, now: Duration) -> Option<(Duration, TrialId)> {
        let awaits_look = self.awaits_look();
        let mut due = self
            .retries
            .keys()
            .copied()
            .take_while(|(due, _)| *due <= now);
        due.find(|(_, trial)| !awaits_look || self.taken_back.contains_key(trial))
    }

    /// What an attempt cost this run. Stored evidence was paid for by the run that made it.
    fn count_cost(&mut self, evidence: &Evidence) -> Usd {
        for usage in evidence.usages(!self.is_regrade) {
            self.unpriced |= usage.unpriced;
            self.budget.unpriced_tokens += usage.unpriced_tokens;
            self.scripted |= usage.scripted;
            self.real |= !usage.scripted && usage.responses > 0;
            self.notional |= usage.notional;
        }
        evidence.cost(!self.is_regrade)
    }

    fn settle(
        &mut self,
        trial: TrialId,
        lease: Lease,
        evidence: Evidence,
        is_excused: bool,
        now: Duration,
    ) -> Settled {
        let Lease {
            worker,
            lease_budget,
            mut history,
            ..
        } = lease;
        let mut record = TrialResult {
            trial,
            attempt: history.attempts,
            worker: worker.name,
            retried: history.faults.clone(),
            lost_attempts: history.lost,
            retried_spend: history.spent,
            evidence,
            is_excused,
            ..TrialResult::default()
        };
        history.add(&record, lease_budget.spent);
        let retry_after = self.next_try(&record, &history, now);
        let position = match retry_after {
            Some(wait) => {
                self.retries.insert((now + wait, trial), history);
                None
            }
            None => {
                self.queue.finish(&mut record);
                Some(self.count_result(trial))
            }
        };
        self.drop_unwanted_retries();
        Settled {
            record,
            position,
            retry_after,
            lease_budget,
            is_lost: false,
        }
    }

    /// Counts a trial's result, and returns its position.
    fn count_result(&mut self, trial: TrialId) -> u64 {
        self.taken_back.remove(&trial);
        self.finished += 1;
        self.finished
    }

    fn drop_unwanted_retries(&mut self) {
        if self.queue.is_sequential() {
            self.retries
                .retain(|(_, trial), _| self.queue.wants(*trial));
        }
    }
}

impl Lease {
    fn is_held_by(&self, holder: Holder) -> bool {
        self.worker == *holder.worker && self.history.attempts == holder.attempt
    }

    fn unpriced_tokens(&self) -> u64 {
        self.last_heartbeat
            .as_ref()
            .map_or(0, |heartbeat| heartbeat.unpriced_tokens)
    }

    fn stored_budget(&self) -> LeaseBudget {
        let at_risk = self
            .last_heartbeat
            .as_ref()
            .map_or(Usd(0), |heartbeat| heartbeat.at_risk);
        LeaseBudget {
            spent: self.lease_budget.spent + at_risk,
            ..self.lease_budget
        }
    }

    fn evidence_without_worker(&self, outcome: Outcome) -> Evidence {
        let usage = Usage {
            priced: self.lease_budget.spent,
            ..Usage::default()
        };
        Evidence {
            format_version: format::EVIDENCE,
            outcome,
            usage,
            ..Evidence::default()
        }
    }
}
