//! The workers that are in touch, what each offers, and how each has fared.

use std::{collections::BTreeMap, time::Duration};

use skilltrial_domain::{
    Evidence, Fault, FaultKind, Offer, Outcome,
    text::{clip, one_line},
};

use crate::schedule::WorkerId;

/// A worker's rest after a fault of its own. Each further rest doubles it, up to 17 minutes.
const FIRST_REST: Duration = Duration::from_millis(250);
const MOST_DOUBLINGS: u32 = 12;

const HEARTBEATS_A_SECOND: u32 = 500;

#[derive(Default)]
pub(super) struct Member {
    /// `None` for a worker that advertises nothing.
    pub offer: Option<Offer>,
    /// Its last fault, while it faults where another worker does not.
    pub quarantine: Option<String>,
    in_touch_since: Duration,
    last_heard: Duration,
    /// How often it has rested since an attempt last went well.
    rests: u32,
    /// Whether its last attempt went well.
    pub is_proven: bool,
    rests_until: Duration,
}

impl Member {
    /// Whether its last attempt failed for a cause that may lie in its own machine.
    pub fn is_suspect(&self) -> bool {
        self.rests > 0
    }

    pub fn is_resting(&self, now: Duration) -> bool {
        now < self.rests_until
    }

    /// Faults that come together, as from all its slots, make one rest.
    fn rest(&mut self, now: Duration) {
        if !self.is_suspect() || !self.is_resting(now) {
            self.rests_until = now + FIRST_REST * 2u32.pow(self.rests.min(MOST_DOUBLINGS));
            self.rests += 1;
        }
    }
}

/// The attempt's fault, if its cause may lie in the worker's machine, network or keys.
pub(super) fn suspicious_fault(evidence: &Evidence) -> Option<&Fault> {
    match &evidence.outcome {
        Outcome::Fault(fault)
            if matches!(
                fault.kind,
                FaultKind::Sandbox | FaultKind::Worker | FaultKind::Provider | FaultKind::Refused
            ) =>
        {
            Some(fault)
        }
        _ => {
            let of_judge = evidence.grading.judge_failure.as_ref();
            let mut faults = of_judge.into_iter().chain(evidence.unanswered());
            faults.find(|fault| fault.kind == FaultKind::Refused)
        }
    }
}

pub(super) struct Fleet {
    members: BTreeMap<WorkerId, Member>,
    /// A worker that is silent this long is out of touch.
    longest_silence: Duration,
}

impl Fleet {
    pub fn new(lease_ttl: Duration) -> Self {
        Self {
            members: BTreeMap::new(),
            longest_silence: lease_ttl / 2,
        }
    }

    pub fn hear_from(&mut self, worker: &WorkerId, offer: Option<Offer>, now: Duration) {
        let member = self.members.entry(worker.clone()).or_insert_with(|| {
            tracing::info!("worker {} is connected", worker.name);
            Member {
                in_touch_since: now,
                ..Member::default()
            }
        });
        member.offer = offer;
        member.last_heard = now;
    }

    pub fn remove_silent_workers(&mut self, now: Duration) {
        let silent = self.members.extract_if(.., |_, member| {
            member.last_heard + self.longest_silence < now
        });
        for (worker, _) in silent {
            tracing::info!("worker {} is out of touch", worker.name);
        }
    }

    /// Keeps the whole fleet's heartbeats to a fixed rate, for as long as several still fit in the
    /// time after which a worker is out of touch.
    pub fn heartbeat_pause(&self) -> Duration {
        (Duration::from_secs(self.members.len() as u64) / HEARTBEATS_A_SECOND)
            .min(self.longest_silence / 4)
    }

    pub fn get(&self, worker: &WorkerId) -> Option<&Member> {
        self.members.get(worker)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&WorkerId, &Member)> {
        self.members.iter()
    }

    /// When a network heals, the first worker to get through must not take the leases of those
    /// that are a second behind it.
    pub fn may_take_over(&self, member: &Member, now: Duration) -> bool {
        member.in_touch_since + self.longest_silence <= now
    }

    /// `is_excused` says that the attempt's fault is held against the worker, and not its trial.
    pub fn note_outcome(
        &mut self,
        worker: &WorkerId,
        evidence: &Evidence,
        is_excused: bool,
        now: Duration,
    ) {
        let Some(member) = self.members.get_mut(worker) else {
            return;
        };
        if let Some(fault) = suspicious_fault(evidence) {
            member.is_proven = false;
            member.rest(now);
            let cause = one_line(clip(&fault.message, 300));
            if is_excused && member.quarantine.is_none() {
                tracing::warn!("worker {} is quarantined: {cause}", worker.name);
            }
            member.quarantine = is_excused.then_some(cause);
        } else if evidence.outcome != Outcome::Unfinished {
            member.is_proven = true;
            member.rests = 0;
            if member.quarantine.take().is_some() {
                tracing::info!(
                    "worker {} has finished an attempt, and is trusted again",
                    worker.name
                );
            }
        }
    }

    /// A quarantined worker is tried with one trial at a time, however many slots it has.
    pub fn note_lease(&mut self, worker: &WorkerId, now: Duration) {
        if let Some(member) = self.members.get_mut(worker)
            && member.quarantine.is_some()
        {
            member.rest(now);
        }
    }

    pub fn acquit<'a>(&mut self, workers: impl Iterator<Item = &'a WorkerId>) {
        for worker in workers {
            if let Some(member) = self.members.get_mut(worker) {
                member.rests = 0;
                member.quarantine = None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_fleet_beats_more_slowly_but_never_loses_touch() {
        let mut fleet = Fleet::new(Duration::from_secs(60));
        for (count, pause_ms) in [(1, 2), (1000, 2000), (10_000, 7500)] {
            for number in 0..count {
                let worker = WorkerId {
                    name: number.to_string(),
                    ..WorkerId::default()
                };
                fleet.members.entry(worker).or_default();
            }
            assert_eq!(fleet.heartbeat_pause().as_millis(), pause_ms);
        }
    }
}
