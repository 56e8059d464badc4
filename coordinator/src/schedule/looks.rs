//! Looks at each arm after every complete round, and says when it is decided.

use std::collections::BTreeMap;

use skilltrial_domain::{Outcome, RunSpec, TrialId};
use skilltrial_stats::{self as stats, Boundary, Tally, TaskPair};

const BASELINE: u32 = 0;

struct TaskResult {
    task: u32,
    /// `None` for a fault.
    passed: Option<bool>,
}

pub(super) struct Looks {
    boundary: Boundary,
    margin: f64,
    tasks: usize,
    /// Results that no look has taken in yet, by round and arm.
    waiting: BTreeMap<(u32, u32), Vec<TaskResult>>,
    /// The arms that are not decided.
    open: BTreeMap<u32, ArmTally>,
}

struct ArmTally {
    rounds_seen: u32,
    tasks: Vec<TaskPair>,
    skill_faults: u32,
    baseline_faults: u32,
}

impl Looks {
    pub fn new(spec: &RunSpec) -> Self {
        let tasks = spec.tasks.len();
        let open: BTreeMap<_, _> = (1..spec.arms.len() as u32)
            .map(|arm| (arm, ArmTally::new(tasks)))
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
        let passed = match outcome {
            Outcome::Fault(_) => None,
            graded => Some(*graded == Outcome::Passed),
        };
        self.waiting
            .entry((trial.round, trial.arm))
            .or_default()
            .push(TaskResult {
                task: trial.task,
                passed,
            });

        self.open.retain(|arm, tally| {
            while let Some(skill) = self.waiting.get(&(tally.rounds_seen + 1, *arm))
                && let Some(baseline) = self.waiting.get(&(tally.rounds_seen + 1, BASELINE))
                && skill.len() == self.tasks
                && baseline.len() == self.tasks
            {
                tally.add_round(skill, baseline);
                if tally.is_decided(self.boundary.level_at(tally.rounds_seen), self.margin) {
                    return false;
                }
            }
            true
        });
        let seen_by_all = self
            .open
            .values()
            .map(|tally| tally.rounds_seen)
            .min()
            .unwrap_or(u32::MAX);
        self.waiting.retain(|(round, _), _| *round > seen_by_all);
    }
}

impl ArmTally {
    fn new(tasks: usize) -> Self {
        Self {
            rounds_seen: 0,
            tasks: vec![TaskPair::default(); tasks],
            skill_faults: 0,
            baseline_faults: 0,
        }
    }

    fn add_round(&mut self, skill: &[TaskResult], baseline: &[TaskResult]) {
        self.rounds_seen += 1;
        for result in skill {
            let pair = &mut self.tasks[result.task as usize];
            result.count_in(&mut pair.skill, &mut self.skill_faults);
        }
        for result in baseline {
            let pair = &mut self.tasks[result.task as usize];
            result.count_in(&mut pair.baseline, &mut self.baseline_faults);
        }
    }

    fn is_decided(&self, level: f64, margin: f64) -> bool {
        let trials = f64::from(self.rounds_seen) * self.tasks.len() as f64;
        let fault_share = f64::from(self.skill_faults.max(self.baseline_faults)) / trials;
        let interval = stats::delta(&self.tasks, level).map(|delta| delta.interval);
        stats::verdict(interval, margin, fault_share).is_decided()
    }
}

impl TaskResult {
    fn count_in(&self, tally: &mut Tally, faults: &mut u32) {
        match self.passed {
            Some(passed) => {
                tally.passes += f64::from(passed);
                tally.trials += 1;
            }
            None => *faults += 1,
        }
    }
}
