//! Checks a baseline's older trials against a few fresh ones, and has them run again if they differ.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{Outcome, Recheck, RunSpec, TrialId, TrialResult};
use skilltrial_stats::{Tally, TaskSamples, cost_has_drifted, has_drifted};

use super::{BASELINE, order::Block};

#[derive(Default)]
pub(super) struct Drift {
    /// By the arm that their trials have.
    rechecks: BTreeMap<u32, Checking>,
    /// For each arm that is newer than its baseline: the arm of its recheck.
    checked_by: BTreeMap<u32, u32>,
}

struct Checking {
    plan: Recheck,
    checks_left: u32,
    fresh: Sample,
    older: Sample,
    has_drifted: bool,
}

/// Some graded trials of the baseline.
struct Sample {
    by_task: Vec<Tally>,
    costs_by_task: Vec<Vec<f64>>,
    /// What answered in them, as it was priced.
    models: BTreeSet<String>,
    /// The same, as it named itself. That shows when an alias has moved.
    snapshots: BTreeSet<String>,
}

impl Drift {
    pub fn new(spec: &RunSpec) -> Self {
        let mut drift = Self::default();
        for (index, plan) in spec.rechecks.iter().enumerate() {
            let checking = Checking {
                plan: plan.clone(),
                checks_left: plan.checks.iter().sum(),
                fresh: Sample::new(spec.tasks.len()),
                older: Sample::new(spec.tasks.len()),
                has_drifted: plan.has_drifted,
            };
            drift.rechecks.insert(Recheck::arm(index), checking);
            for (number, arm) in (0..).zip(&spec.arms) {
                if spec.history_of(arm).checked_by.as_ref() == Some(&plan.id) {
                    drift.checked_by.insert(number, Recheck::arm(index));
                }
            }
        }
        drift
    }

    /// Every check of the run.
    pub fn checks(&self) -> Vec<TrialId> {
        let mut checks = Vec::new();
        for (&arm, checking) in &self.rechecks {
            for (task, &count) in (0..).zip(&checking.plan.checks) {
                checks.extend((1..=count).map(|round| TrialId { round, task, arm }));
            }
        }
        checks
    }

    /// The trials that would repeat the baseline's in that block, unless they are checks.
    pub fn repeats_of(&self, block: Block) -> Vec<TrialId> {
        let mut repeats = Vec::new();
        for (&arm, Checking { plan, .. }) in &self.rechecks {
            let trial = block.trial_of(arm);
            if plan.covers(trial) && !plan.is_check(trial) {
                repeats.push(trial);
            }
        }
        repeats
    }

    pub fn is_check(&self, trial: TrialId) -> bool {
        let checking = self.rechecks.get(&trial.arm);
        checking.is_some_and(|checking| checking.plan.is_check(trial))
    }

    pub fn is_being_checked(&self) -> bool {
        let mut rechecks = self.rechecks.values();
        rechecks.any(|checking| checking.checks_left > 0)
    }

    pub fn is_found(&self) -> bool {
        self.rechecks.values().any(|checking| checking.has_drifted)
    }

    /// `None` unless `arm` is that of a recheck.
    pub fn is_found_by(&self, arm: u32) -> Option<bool> {
        Some(self.rechecks.get(&arm)?.has_drifted)
    }

    /// The trial that an arm's trial is compared with.
    pub fn control_of(&self, trial: TrialId) -> TrialId {
        let block = Block::of(trial);
        if let Some(&arm) = self.checked_by.get(&trial.arm)
            && self.rechecks[&arm].has_drifted
            && self.rechecks[&arm].plan.covers(trial)
        {
            return block.trial_of(arm);
        }
        block.trial_of(BASELINE)
    }

    pub fn record(&mut self, result: &TrialResult) {
        let trial = result.trial;
        for (&arm, checking) in &mut self.rechecks {
            if trial.arm == BASELINE && checking.plan.covers(trial) {
                checking.older.add(result);
            } else if trial.arm == arm && checking.plan.is_check(trial) {
                checking.fresh.add(result);
                checking.checks_left -= 1;
            }
        }
    }

    /// Whether `trial`, which was just recorded, is the last of its checks, and those show drift.
    pub fn is_shown_by(&self, trial: TrialId) -> bool {
        self.rechecks.get(&trial.arm).is_some_and(|checking| {
            checking.plan.is_check(trial)
                && checking.checks_left == 0
                && (checking.has_drifted || checking.fresh.differs_from(&checking.older))
        })
    }

    /// A finding stands, even if its result was a fault that is being tried again.
    pub fn keep_finding(&mut self, result: &TrialResult) {
        if let Some(checking) = self.rechecks.get_mut(&result.trial.arm) {
            checking.has_drifted |= result.found_drift;
        }
    }
}

impl Sample {
    fn new(tasks: usize) -> Self {
        Self {
            by_task: vec![Tally::default(); tasks],
            costs_by_task: vec![Vec::new(); tasks],
            models: BTreeSet::new(),
            snapshots: BTreeSet::new(),
        }
    }

    fn add(&mut self, result: &TrialResult) {
        let evidence = &result.evidence;
        if !evidence.outcome.is_graded() {
            return;
        }
        let task = result.trial.task as usize;
        let usage = &evidence.usage;
        self.by_task[task].add(evidence.outcome == Outcome::Passed);
        // The bill also depends on what other trials have left in the provider's cache.
        let cost = usage.session.and_then(|session| session.known());
        self.costs_by_task[task].extend(cost.map(|cost| cost.dollars()));
        self.models.extend(usage.models.keys().cloned());
        self.snapshots.extend(usage.snapshots.iter().cloned());
    }

    /// With no graded check, nothing shows that the older trials still hold.
    fn differs_from(&self, older: &Self) -> bool {
        self.by_task.iter().all(|tally| tally.trials == 0)
            || !self.models.is_subset(&older.models)
            || (!older.snapshots.is_empty() && !self.snapshots.is_subset(&older.snapshots))
            || has_drifted(&self.by_task, &older.by_task)
            || cost_has_drifted(&self.costs_beside(older))
    }

    fn costs_beside(&self, older: &Self) -> Vec<TaskSamples> {
        let tasks = self.costs_by_task.iter().zip(&older.costs_by_task);
        let samples = tasks.map(|(fresh, older)| TaskSamples {
            skill: fresh.clone(),
            baseline: older.clone(),
        });
        samples.collect()
    }
}
