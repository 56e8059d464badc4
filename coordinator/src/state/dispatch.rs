//! What workers ask for, and which run gets the next free slot.

use skilltrial_domain::{Evidence, FaultKind, Grant, Offer, Usd, text::clip};
use skilltrial_proto::v1::{self, Attempt, LeaseOrder, LeaseReport, LeaseResponse};
use tokio::sync::oneshot;
use tonic::Status;
use tracing::debug;

use super::{State, fleet::suspicious_fault, requests::failed};
use crate::{
    schedule::{Heartbeat, Holder, WorkerId},
    store::Change,
};

impl State {
    pub fn hear_from(&mut self, worker: &WorkerId, offer: Option<Offer>) {
        if offer
            .as_ref()
            .is_some_and(|offer| offer.unavailable.is_some())
        {
            for (waiter, job) in std::mem::take(&mut self.waiting) {
                if waiter == *worker {
                    let _ = job.send(LeaseResponse::default());
                } else {
                    self.waiting.push_back((waiter, job));
                }
            }
        }
        self.fleet.hear_from(worker, offer, self.now);
    }

    pub fn heartbeat_pause_ms(&self) -> u32 {
        self.fleet
            .heartbeat_pause()
            .as_millis()
            .try_into()
            .unwrap_or(u32::MAX)
    }

    pub fn wait_for_job(&mut self, worker: WorkerId, offer: oneshot::Sender<LeaseResponse>) {
        self.waiting.push_back((worker, offer));
    }

    pub fn renew(&mut self, worker: &WorkerId, report: LeaseReport) -> LeaseOrder {
        let attempt = report.attempt.unwrap_or_default();
        let holder = Holder {
            worker,
            trial: attempt.trial(),
            attempt: attempt.number,
        };
        let run = self.runs.get_mut(&attempt.run_id);
        let heartbeat = Heartbeat {
            unpriced_tokens: report.unpriced_tokens,
            spent: Usd(report.spent),
            at_risk: Usd(report.at_risk),
            outage: (!report.outage.is_empty()).then(|| clip(&report.outage, 500).to_owned()),
        };
        let Some(renewal) = run.and_then(|run| run.schedule.renew(holder, heartbeat, self.now))
        else {
            let grant = self.grant_while_damaged(worker, &attempt, Usd(report.spent));
            return LeaseOrder {
                stop: grant.is_none(),
                grant: v1::Grant::encode(grant.unwrap_or(Grant::NoMore)),
            };
        };
        if let Some(lease_budget) = renewal.lease_budget {
            self.uncommitted.push(Change::Spent {
                attempt,
                lease_budget,
            });
        }
        LeaseOrder {
            stop: !renewal.go_on,
            grant: v1::Grant::encode(renewal.grant),
        }
    }

    /// Returns whether the lease was still this worker's.
    pub fn complete(
        &mut self,
        worker: &WorkerId,
        attempt: &Attempt,
        evidence: &Evidence,
    ) -> Result<bool, Status> {
        let holder = Holder {
            worker,
            trial: attempt.trial(),
            attempt: attempt.number,
        };
        let Some(run) = self.runs.get_mut(&attempt.run_id) else {
            return self
                .complete_inactive(worker, attempt, evidence)
                .map_err(|error| {
                    // The worker keeps its result, and offers it again.
                    Status::unavailable(failed(error).message())
                });
        };
        let fault = suspicious_fault(evidence);
        let is_refused = fault.is_some_and(|fault| fault.kind == FaultKind::Refused);
        let is_excused = if is_refused {
            // One that is no longer here says nothing of those that are to come.
            self.fleet.get(worker).is_none() || run.has_unrefused_worker(&self.fleet, worker)
        } else {
            let is_proven = self.fleet.get(worker).is_none_or(|member| member.is_proven);
            fault.is_some() && !is_proven && run.has_sound_worker(&self.fleet, worker)
        };
        if let Some(settled) = run
            .schedule
            .complete(holder, evidence, is_excused, self.now)
        {
            run.note_outcome(worker, evidence, self.now);
            self.fleet
                .note_outcome(worker, evidence, is_excused, self.now);
            if is_refused && !is_excused {
                // Every worker is refused, so the cause is the run's.
                self.fleet.acquit(run.refused_workers());
            }
            self.record(&attempt.run_id, settled);
            return Ok(true);
        }
        if let Some(lease_budget) = run.schedule.account_for_lost(holder, evidence) {
            self.uncommitted.push(Change::Spent {
                attempt: attempt.clone(),
                lease_budget,
            });
        }
        Ok(false)
    }

    pub(super) fn lease_to_waiting(
        &mut self,
    ) -> Vec<(oneshot::Sender<LeaseResponse>, LeaseResponse)> {
        let mut offers = Vec::new();
        let mut passed_over = Vec::new();
        let mut wanting = self.runs_that_want_a_slot();
        while !wanting.is_empty()
            && let Some((worker, offer)) = self.waiting.pop_front()
        {
            if offer.is_closed() {
                continue;
            }
            match wanting
                .iter()
                .find_map(|run_id| self.lease(run_id, &worker))
            {
                Some(lease) => {
                    offers.push((offer, lease));
                    wanting = self.runs_that_want_a_slot();
                }
                None => passed_over.push((worker, offer)),
            }
        }
        for waiter in passed_over.into_iter().rev() {
            self.waiting.push_front(waiter);
        }
        offers
    }

    /// The run with the fewest slots comes first, so that long trials can't crowd out short ones.
    fn runs_that_want_a_slot(&mut self) -> Vec<String> {
        let mut wanting = Vec::new();
        for (run_id, run) in &mut self.runs {
            if run.schedule.is_ready(self.now) || run.has_lapsed_lease {
                wanting.push((run.schedule.running(), run.last_turn, run_id.clone()));
            }
        }
        wanting.sort();
        wanting.into_iter().map(|(.., run_id)| run_id).collect()
    }

    fn lease(&mut self, run_id: &str, worker: &WorkerId) -> Option<LeaseResponse> {
        let run = self.runs.get(run_id)?;
        let member = self.fleet.get(worker)?;
        if !run.fits(member.offer.as_ref()) {
            return None;
        }
        if run.shuns(worker, &self.fleet, self.now) {
            return None;
        }
        // A broken worker fails at once, and would take every trial in seconds.
        let defers = member.is_suspect() && run.has_sound_worker(&self.fleet, worker);
        if defers && member.is_resting(self.now) {
            return None;
        }
        // A lapsed lease is left alone until another can take it: its worker may yet deliver.
        if run.has_lapsed_lease && self.fleet.may_take_over(member, self.now) {
            self.expire_leases(run_id);
        }

        let run = self.runs.get_mut(run_id)?;
        let member = self.fleet.get(worker)?;
        let may_retry = !defers && self.now >= run.retries_from;
        let (trial, number, lease_budget) = run.schedule.lease(worker, may_retry, self.now)?;
        run.pin_platform(member.offer.as_ref());
        self.fleet.note_lease(worker, self.now);
        self.leases_given += 1;
        run.last_turn = self.leases_given;
        debug!(run = ?run_id, ?trial, attempt = number, worker = ?worker.name, "a trial is leased");
        let attempt = Attempt::new(run_id, trial, number);
        let worker = worker.clone();
        self.uncommitted.push(Change::Leased {
            attempt: attempt.clone(),
            worker,
            lease_budget,
        });
        Some(LeaseResponse {
            attempt: Some(attempt),
            spec: run.spec.to_string(),
            grant: v1::Grant::encode(run.schedule.grant_of(lease_budget)),
            traceparent: run.traces.lease(trial),
        })
    }
}
