//! One run that is going on: its schedule, the workers that fit it, and its watchers.

use std::{collections::BTreeMap, time::Duration};

use skilltrial_domain::{
    Digest, Evidence, FaultKind, Needs, Offer, Platform, Progress, RunSpec, Waiting,
};
use tokio::sync::watch;

use super::fleet::{Fleet, Member, suspicious_fault};
use crate::{
    schedule::{Schedule, WorkerId},
    store::{Standing, Store, StoredRun},
    traces::RunTraces,
};

/// How many different lacks a waiting run names.
const REASONS_SHOWN: usize = 5;

/// How long a worker whose key is refused gets none of the run's trials, while another can take them.
const REFUSAL_REST: Duration = Duration::from_secs(600);

pub(super) struct Run {
    pub spec: Digest,
    pub schedule: Schedule,
    pub traces: RunTraces,
    pub watchers: watch::Sender<Progress>,
    pub revision: u32,
    /// When it was last given a slot, counted in leases.
    pub last_turn: u64,
    /// Whether a lease had lapsed at the last tick.
    pub has_lapsed_lease: bool,
    /// After a restart, retries wait until the sound workers have had time to come back too.
    pub retries_from: Duration,
    submitted_ms: u64,
    /// For a check: when a client was last watching it.
    last_watched: Option<Duration>,
    needs: Needs,
    platform: Option<Platform>,
    waiting: Option<Waiting>,
    committed: Standing,
    /// The workers whose last answer from a provider was a refusal, and when each is tried again.
    refused: BTreeMap<WorkerId, Duration>,
}

impl Run {
    pub fn load(
        store: &Store,
        stored: StoredRun,
        spec: &RunSpec,
        lease_ttl: Duration,
        now: Duration,
    ) -> anyhow::Result<Self> {
        let mut schedule = Schedule::new(spec, lease_ttl);
        let Standing {
            stopping,
            cap,
            has_no_cap,
            platform,
        } = stored.standing.clone();
        if cap.is_some() || has_no_cap {
            schedule.set_cap(cap);
        }
        if let Some(ending) = stopping {
            schedule.stop(ending);
        }
        store.attempts(&stored.id, |attempts| schedule.replay(attempts, now))?;
        let run = Self {
            traces: RunTraces::new(spec, &stored),
            spec: stored.spec,
            watchers: watch::Sender::default(),
            revision: stored.revision,
            last_turn: 0,
            has_lapsed_lease: false,
            retries_from: Duration::ZERO,
            submitted_ms: stored.submitted_ms,
            last_watched: spec.is_check().then_some(now),
            needs: Needs::of(spec),
            waiting: None,
            committed: stored.standing,
            refused: BTreeMap::new(),
            platform: platform.or(spec.platform.clone()),
            schedule,
        };
        // Only a commit ends a run.
        run.publish(Progress {
            ending: None,
            ..run.progress()
        });
        Ok(run)
    }

    /// What the run would use of a worker, or why that worker can't serve it.
    fn fit(&self, offer: &Offer) -> Result<Platform, String> {
        let platform = self.needs.take_from(&offer.platform)?;
        if let Some(aspect) = self
            .platform
            .as_ref()
            .and_then(|pinned| pinned.difference(&platform))
        {
            return Err(format!(
                "differs from the run's first worker in the {aspect}"
            ));
        }
        match &offer.unavailable {
            Some(reason) => Err(reason.clone()),
            None => Ok(platform),
        }
    }

    pub fn fits(&self, offer: Option<&Offer>) -> bool {
        offer.is_none_or(|offer| self.fit(offer).is_ok())
    }

    pub fn is_check(&self) -> bool {
        self.last_watched.is_some()
    }

    /// Whether another than `except` fits, whose last attempt had no fault.
    pub fn has_sound_worker(&self, fleet: &Fleet, except: &WorkerId) -> bool {
        self.unrefused_workers(fleet, except)
            .any(|member| !member.is_suspect())
    }

    /// Whether another than `except` fits, with a key that this run has not seen refused.
    pub fn has_unrefused_worker(&self, fleet: &Fleet, except: &WorkerId) -> bool {
        self.unrefused_workers(fleet, except).next().is_some()
    }

    fn unrefused_workers<'a>(
        &'a self,
        fleet: &'a Fleet,
        except: &'a WorkerId,
    ) -> impl Iterator<Item = &'a Member> {
        let others = fleet
            .iter()
            .filter(move |(worker, _)| *worker != except && !self.refused.contains_key(worker));
        others
            .map(|(_, member)| member)
            .filter(|member| self.fits(member.offer.as_ref()))
    }

    pub fn shuns(&self, worker: &WorkerId, fleet: &Fleet, now: Duration) -> bool {
        self.refused.get(worker).is_some_and(|until| now < *until)
            && self.has_unrefused_worker(fleet, worker)
    }

    pub fn refused_workers(&self) -> impl Iterator<Item = &WorkerId> {
        self.refused.keys()
    }

    pub fn note_outcome(&mut self, worker: &WorkerId, evidence: &Evidence, now: Duration) {
        if suspicious_fault(evidence).is_some_and(|fault| fault.kind == FaultKind::Refused) {
            self.refused.insert(worker.clone(), now + REFUSAL_REST);
        } else if evidence.outcome.is_graded() {
            self.refused.remove(worker);
        }
    }

    /// A run measures one agent on one kind of sandbox, so its first worker decides which.
    pub fn pin_platform(&mut self, offer: Option<&Offer>) {
        if self.platform.is_none() {
            self.platform = offer.and_then(|offer| self.fit(offer).ok());
        }
        self.waiting = None;
    }

    /// A check is of no use without its client, and would keep asking for workers.
    pub fn cancel_if_unwatched(&mut self, now: Duration, timeout: Duration) {
        match &mut self.last_watched {
            Some(watched) if self.watchers.receiver_count() > 0 => *watched = now,
            Some(watched) if *watched + timeout < now => self.schedule.cancel(),
            _ => {}
        }
    }

    pub fn look_for_workers(&mut self, fleet: &Fleet) {
        let Progress {
            total,
            finished,
            running,
            ..
        } = self.schedule.progress();
        let wants_worker = (total > finished + running || self.has_lapsed_lease)
            && !self.schedule.is_winding_down();
        let is_stuck = wants_worker
            && !fleet
                .iter()
                .any(|(_, member)| self.fits(member.offer.as_ref()));
        self.waiting = is_stuck.then(|| self.why_nobody_fits(fleet));
    }

    fn why_nobody_fits(&self, fleet: &Fleet) -> Waiting {
        let mut by_lack = BTreeMap::<_, Vec<_>>::new();
        for (worker, member) in fleet.iter() {
            if let Some(Err(lack)) = member.offer.as_ref().map(|offer| self.fit(offer)) {
                by_lack.entry(lack).or_default().push(&worker.name);
            }
        }
        let mut reasons = Vec::new();
        for (lack, names) in by_lack.iter().take(REASONS_SHOWN) {
            reasons.push(match names.len() {
                1 => format!("worker {} {lack}", names[0]),
                count => format!("each of {count} workers, such as {}, {lack}", names[0]),
            });
        }
        let reason = if reasons.is_empty() {
            "none is connected".into()
        } else {
            reasons.join("; ")
        };
        Waiting {
            workers: fleet.iter().count(),
            reason,
        }
    }

    pub fn progress(&self) -> Progress {
        let progress = self.schedule.progress();
        let waiting = if progress.ending.is_none() {
            self.waiting.clone()
        } else {
            None
        };
        Progress {
            platform: self.platform.clone(),
            revision: self.revision,
            started_ms: Some(self.submitted_ms).filter(|time| *time > 0),
            waiting,
            ..progress
        }
    }

    /// Its standing, if that has changed since this was last called.
    pub fn take_new_standing(&mut self, progress: &Progress) -> Option<Standing> {
        let standing = Standing {
            stopping: self.schedule.stopping().cloned(),
            cap: progress.cap,
            has_no_cap: progress.cap.is_none(),
            platform: self.platform.clone(),
        };
        if standing == self.committed {
            return None;
        }
        self.committed = standing.clone();
        Some(standing)
    }

    pub fn publish(&self, progress: Progress) {
        self.watchers
            .send_if_modified(|seen| std::mem::replace(seen, progress) != *seen);
    }
}
