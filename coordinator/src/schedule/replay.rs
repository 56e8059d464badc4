//! Rebuilds a schedule from the attempts that the store remembers.

use std::{collections::HashSet, time::Duration};

use skilltrial_domain::{TrialId, TrialResult, Usd};

use super::{Lease, LeaseBudget, LostAttempt, Schedule, WorkerId, faults::History};

/// An attempt as it was last committed.
pub(crate) struct StoredAttempt {
    pub trial: TrialId,
    pub number: u32,
    pub worker: WorkerId,
    pub lease_budget: LeaseBudget,
    /// `None` while it is leased.
    pub record: Option<TrialResult>,
    pub is_result: bool,
    pub is_lost: bool,
    pub is_taken_back: bool,
}

impl StoredAttempt {
    /// Whether another run paid for it.
    fn is_reused(&self) -> bool {
        let record = self.record.as_ref();
        record.is_some_and(|record| record.reused_from.is_some())
    }
}

impl Schedule {
    /// Takes the run's attempts in the order that they were leased. Each open lease gets a whole
    /// new term, since its worker had nobody to renew it with.
    pub fn replay<E>(
        &mut self,
        attempts: impl Iterator<Item = Result<StoredAttempt, E>>,
        now: Duration,
    ) -> Result<(), E> {
        let mut leased = Vec::new();
        let mut reused = HashSet::new();
        for attempt in attempts {
            let attempt = attempt?;
            if attempt.is_reused() {
                reused.insert(attempt.trial);
            } else if !reused.contains(&attempt.trial) {
                leased.push(attempt.trial);
            }
            self.replay_one(attempt, now);
        }
        self.queue.restore(&leased, &reused);
        self.drop_unwanted_retries();
        Ok(())
    }

    /// An arm may be decided as soon as its faults are made good, so no later round is bought first.
    pub(super) fn awaits_look(&self) -> bool {
        self.queue.is_sequential() && self.taken_back.keys().any(|trial| self.queue.wants(*trial))
    }

    /// For a run that is ending: the faults that nothing has replaced, which must stand again.
    /// Without them, an arm would look sounder than it was.
    pub fn unreplaced_faults(&self) -> impl Iterator<Item = (TrialId, u32)> {
        self.taken_back
            .iter()
            .map(|(trial, number)| (*trial, *number))
    }

    fn replay_one(&mut self, attempt: StoredAttempt, now: Duration) {
        let is_reused = attempt.is_reused();
        let StoredAttempt {
            trial,
            number,
            worker,
            mut lease_budget,
            record,
            is_result,
            is_lost,
            is_taken_back,
        } = attempt;
        let mut history = History {
            attempts: number,
            ..self
                .retries
                .remove(&(Duration::ZERO, trial))
                .unwrap_or_default()
        };
        self.budget.reopen(lease_budget);
        let Some(record) = record else {
            self.leases.insert(
                trial,
                Lease {
                    worker,
                    expires: now + self.lease_ttl,
                    lease_budget,
                    history,
                    last_heartbeat: None,
                    is_confirmed: lease_budget.spent > Usd(0),
                },
            );
            return;
        };
        if !is_lost && !is_reused {
            let cost = self.count_cost(&record.evidence);
            // The first store format has an attempt's spend only in its record.
            if lease_budget.spent == Usd(0) {
                self.budget.report(&mut lease_budget, cost);
            }
        }
        self.budget.close(lease_budget, !is_lost);
        if is_lost {
            let lost = LostAttempt {
                worker,
                lease_budget,
                // The store does not keep this part of a heartbeat.
                unpriced_tokens: 0,
            };
            self.lost.insert((trial, number), lost);
        }
        self.queue.replay(&record, is_result);
        if is_result {
            self.count_result(trial);
        } else {
            if is_taken_back {
                self.taken_back.insert(trial, number);
            }
            history.add(&record, lease_budget.spent);
            self.retries.insert((Duration::ZERO, trial), history);
        }
    }
}
