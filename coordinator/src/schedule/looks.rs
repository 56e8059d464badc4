//! Looks at each arm after every complete round, and says when it is decided.

use std::collections::BTreeMap;

use skilltrial_domain::{Outcome, RunSpec, TrialId};
use skilltrial_stats::{self as stats, Boundary, Tally, TaskPair};

const BASELINE: u32 = 0;

/// A task, and whether its trial passed; `None` for a fault.
type TaskResult = (u32, Option<bool>);

pub(super) struct Looks {
    boundary: Boundary,
    margin: f64,
    tasks: usize,
    /// Results that no look has taken in yet, by round and arm.
    waiting: BTreeMap<(u32, u32), Vec<TaskResult>>,
    /// The arms that are not decided.
    open: BTreeMap<u32, Standing>,
}

struct Standing {
    rounds_seen: u32,
    tasks: Vec<TaskPair>,
    /// The skill's and the baseline's.
    faults: [u32; 2],
}

impl Looks {
    pub fn new(spec: &RunSpec) -> Self {
        let tasks = spec.tasks.len();
        let standing = || Standing {
            rounds_seen: 0,
            tasks: vec![TaskPair::default(); tasks],
            faults: [0, 0],
        };
        let open: BTreeMap<_, _> = (1..spec.arms.len() as u32)
            .map(|arm| (arm, standing()))
            .collect();
        let boundary = Boundary::new(spec.rounds, stats::corrected_level(open.len()));
        Self {
            boundary,
            margin: spec.margin,
            tasks,
            waiting: BTreeMap::new(),
            open,
        }
    }

    /// Whether an arm's trials are still wanted. The baseline's are, while any skill's are.
    pub fn wants(&self, arm: u32) -> bool {
        if arm == BASELINE {
            !self.open.is_empty()
        } else {
            self.open.contains_key(&arm)
        }
    }

    pub fn record(&mut self, trial: TrialId, outcome: &Outcome) {
        let passed = (!matches!(outcome, Outcome::Fault(_))).then_some(*outcome == Outcome::Passed);
        self.waiting
            .entry((trial.round, trial.arm))
            .or_default()
            .push((trial.task, passed));

        let complete = |round, arm| {
            self.waiting
                .get(&(round, arm))
                .filter(|results| results.len() == self.tasks)
        };
        self.open.retain(|arm, standing| {
            while let Some((skill, baseline)) = complete(standing.rounds_seen + 1, *arm)
                .zip(complete(standing.rounds_seen + 1, BASELINE))
            {
                standing.take_in([skill, baseline]);
                if standing.is_decided(self.boundary.level_at(standing.rounds_seen), self.margin) {
                    return false;
                }
            }
            true
        });
        let seen_by_all = self
            .open
            .values()
            .map(|standing| standing.rounds_seen)
            .min()
            .unwrap_or(u32::MAX);
        self.waiting.retain(|(round, _), _| *round > seen_by_all);
    }
}

impl Standing {
    fn take_in(&mut self, round: [&Vec<TaskResult>; 2]) {
        self.rounds_seen += 1;
        for (side, results) in round.into_iter().enumerate() {
            for (task, passed) in results {
                let TaskPair { skill, baseline } = &mut self.tasks[*task as usize];
                let tally = if side == 0 { skill } else { baseline };
                match passed {
                    Some(passed) => {
                        *tally = Tally {
                            passes: tally.passes + f64::from(*passed),
                            trials: tally.trials + 1,
                        }
                    }
                    None => self.faults[side] += 1,
                }
            }
        }
    }

    fn is_decided(&self, level: f64, margin: f64) -> bool {
        let trials = f64::from(self.rounds_seen) * self.tasks.len() as f64;
        let fault_share = f64::from(self.faults[0].max(self.faults[1])) / trials;
        let interval = stats::delta(&self.tasks, level).map(|delta| delta.interval);
        stats::verdict(interval, margin, fault_share).is_decided()
    }
}
