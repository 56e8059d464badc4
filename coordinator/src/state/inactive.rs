//! What workers report on runs that are not going on: those that have ended, and damaged ones.

use skilltrial_domain::{Ending, Evidence, Grant, Progress, Usd};
use skilltrial_proto::v1::Attempt;
use tracing::warn;

use super::State;
use crate::{
    now_ms,
    schedule::{StoredAttempt, WorkerId},
    store::{Change, Standing},
};

impl State {
    /// It stays as it is in the store, so that a restart or a resume takes it up once it is mended.
    pub(super) fn set_aside(&mut self, run_id: &str, error: &anyhow::Error) {
        warn!("run {run_id:?} is set aside: {error:#}");
        let reason = format!(
            "it is damaged, and set aside: {error:#}; `resume` from its folder restores a lost blob, and `cancel` ends it"
        );
        let progress = Progress {
            ending: Some(Ending::Aborted(reason)),
            ..self.store.bare_progress(run_id).unwrap_or_default()
        };
        self.damaged.insert(run_id.to_owned(), progress);
    }

    pub(super) fn cancel_damaged(&mut self, run_id: &str) -> anyhow::Result<()> {
        let Some(progress) = self.damaged.get(run_id) else {
            return Ok(());
        };
        let progress = Box::new(Progress {
            ending: Some(Ending::Cancelled),
            ended_ms: Some(now_ms()),
            ..progress.clone()
        });
        let mut changes = vec![Change::Ended {
            run_id: run_id.to_owned(),
            progress,
        }];
        // Or no list of ended runs could be read.
        if self.store.run(run_id).is_err() {
            changes.push(Change::Standing {
                run_id: run_id.to_owned(),
                standing: Standing::default(),
            });
        }
        self.store.commit(&changes)?;
        self.damaged.remove(run_id);
        Ok(())
    }

    /// A damaged run's trials may finish, within the grants that they have. `None`: it must stop.
    pub(super) fn grant_while_damaged(
        &self,
        worker: &WorkerId,
        attempt: &Attempt,
        spent: Usd,
    ) -> Option<Grant> {
        self.damaged.get(&attempt.run_id)?;
        let stored = self.own_attempt(worker, attempt).ok()??;
        stored
            .record
            .is_none()
            .then_some(match stored.lease_budget.granted {
                Usd(0) => Grant::Unlimited,
                granted if spent < granted => Grant::UpTo(granted),
                _ => Grant::NoMore,
            })
    }

    /// Keeps the evidence of an open lease for when its run goes on, and counts its spend or that of
    /// a lost one. Returns whether the lease was open.
    pub(super) fn complete_inactive(
        &mut self,
        worker: &WorkerId,
        attempt: &Attempt,
        evidence: &Evidence,
    ) -> anyhow::Result<bool> {
        match self.own_attempt(worker, attempt)? {
            Some(stored) if stored.record.is_none() => {
                let parked = Change::Parked {
                    attempt: attempt.clone(),
                    evidence: Box::new(evidence.clone()),
                };
                self.commit_late_spend(attempt, stored, evidence, vec![parked])?;
                Ok(true)
            }
            Some(stored) if stored.is_lost => {
                self.commit_late_spend(attempt, stored, evidence, Vec::new())?;
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    /// Commits the attempt's spend together with `changes`.
    fn commit_late_spend(
        &mut self,
        attempt: &Attempt,
        stored: StoredAttempt,
        evidence: &Evidence,
        mut changes: Vec<Change>,
    ) -> anyhow::Result<()> {
        // It may be the run's own record that is damaged.
        let run = self.store.run(&attempt.run_id).unwrap_or_default();
        let spec = run
            .as_ref()
            .and_then(|run| (self.read_spec)(&run.spec).ok());
        // Stored evidence was paid for by the run that made it.
        let is_regrade = spec.is_some_and(|spec| spec.is_regrade());
        let mut lease_budget = stored.lease_budget;
        let estimate = lease_budget.spent;
        lease_budget.replace_estimate(evidence.cost(!is_regrade));
        changes.push(Change::Spent {
            attempt: attempt.clone(),
            lease_budget,
        });
        if let Some(mut progress) = run.and_then(|run| run.ended) {
            progress.spent = progress.spent - estimate + lease_budget.spent;
            progress.lost = progress.lost.saturating_sub(stored.is_lost.into());
            changes.push(Change::Amended {
                run_id: attempt.run_id.clone(),
                progress: Box::new(progress),
            });
        }
        self.store.commit(&changes)?;
        if let Some(progress) = self.damaged.get_mut(&attempt.run_id) {
            progress.spent = progress.spent - estimate + lease_budget.spent;
        }
        Ok(())
    }

    fn own_attempt(
        &self,
        worker: &WorkerId,
        attempt: &Attempt,
    ) -> anyhow::Result<Option<StoredAttempt>> {
        Ok(self
            .store
            .attempt(attempt)?
            .filter(|stored| stored.worker == *worker))
    }
}
