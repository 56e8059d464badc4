//! The workers that are in touch, what each offers, and how each has fared.

use std::{collections::BTreeMap, time::Duration};

use skilltrial_domain::{FaultKind, Offer, Outcome};

use crate::schedule::WorkerId;

/// A worker's rest after a fault of its own. Each further one in a row doubles it, eight times.
const FIRST_REST: Duration = Duration::from_millis(250);
const MOST_DOUBLINGS: u32 = 8;

const HEARTBEATS_A_SECOND: u32 = 500;

#[derive(Default)]
pub(super) struct Member {
    /// `None` for a worker that advertises nothing.
    pub offer: Option<Offer>,
    in_touch_since: Duration,
    last_heard: Duration,
    faults_in_a_row: u32,
    rests_until: Duration,
}

impl Member {
    /// Whether its last attempt failed for a cause that may lie in its own machine.
    pub fn is_suspect(&self) -> bool {
        self.faults_in_a_row > 0
    }

    pub fn is_resting(&self, now: Duration) -> bool {
        now < self.rests_until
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

    pub fn note_outcome(&mut self, worker: &WorkerId, outcome: &Outcome, now: Duration) {
        let Some(member) = self.members.get_mut(worker) else {
            return;
        };
        match outcome {
            Outcome::Fault(fault)
                if matches!(fault.kind, FaultKind::Sandbox | FaultKind::Worker) =>
            {
                let doublings = member.faults_in_a_row.min(MOST_DOUBLINGS);
                member.rests_until = now + FIRST_REST * 2u32.pow(doublings);
                member.faults_in_a_row += 1;
            }
            Outcome::Unfinished => {}
            _ => member.faults_in_a_row = 0,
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
