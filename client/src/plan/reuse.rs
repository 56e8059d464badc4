//! Chooses the trials of an earlier run that a new one can take as they are.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use skilltrial_domain::{Outcome, Recheck, RunSpec, Task, TrialId, TrialResult};
use skilltrial_stats::{MAX_FAULT_SHARE, Tally};

use crate::plan::growth::add_recheck;

/// An earlier run with its results.
pub(crate) struct Source {
    pub spec: RunSpec,
    pub results: Vec<TrialResult>,
}

impl Source {
    /// Gives `spec` the trials whose arm and task it has unchanged, and a check for drift.
    pub fn lend_to(&self, spec: &mut RunSpec, is_same_image: impl Fn(&Task, &Task) -> bool) {
        let tasks = self.same_tasks(spec, is_same_image);
        let mut arms = self.same_arms(spec, &tasks);
        let mut reused = BTreeMap::new();
        for (trial, result) in self.current_results() {
            if let (Some(&task), Some(&arm)) = (tasks.get(&trial.task), arms.get(&trial.arm))
                && trial.round <= spec.rounds
            {
                let trial = TrialId { task, arm, ..trial };
                reused.insert(trial, self.copy_of(result, trial));
            }
        }
        spec.reused = reused.into_values().collect();
        if spec.has_baseline() {
            arms.retain(|_, arm| is_matched(&spec.reused, *arm));
            let kept = BTreeSet::from_iter(arms.values());
            spec.reused
                .retain(|result| kept.contains(&result.trial.arm));
            self.carry_histories(spec, &arms, &tasks);
            check_baseline(spec, &arms);
        }
    }

    /// Each unchanged task's index in `spec`, by its index here.
    fn same_tasks(
        &self,
        spec: &RunSpec,
        is_same_image: impl Fn(&Task, &Task) -> bool,
    ) -> BTreeMap<u32, u32> {
        let by_id: HashMap<_, _> = spec.tasks.iter().map(|task| &task.id).zip(0..).collect();
        let mut same = BTreeMap::new();
        for (index, task) in (0..).zip(&self.spec.tasks) {
            if let Some(&new) = by_id.get(&task.id)
                && let now = &spec.tasks[new as usize]
                && task.is_read_like(now)
                && task.without == now.without
                && is_same_image(task, now)
            {
                same.insert(index, new);
            }
        }
        same
    }

    /// The same for arms. There are none unless the baseline is among them: only it is checked for drift.
    fn same_arms(&self, spec: &RunSpec, tasks: &BTreeMap<u32, u32>) -> BTreeMap<u32, u32> {
        let mut same = BTreeMap::new();
        for (new, arm) in (0..).zip(&spec.arms) {
            // An arm that stopped, or that may, has only the rounds that its results called for.
            if new > 0 && (spec.until_decided || self.spec.until_decided) {
                break;
            }
            let found = (0..).zip(&self.spec.arms).find(|(index, old)| {
                let mut tasks = tasks.values().map(|task| &spec.tasks[*task as usize]);
                !same.contains_key(index)
                    && self.is_current(*index)
                    && tasks.all(|task| {
                        self.spec
                            .arm_on(old, task)
                            .is_same_as(&spec.arm_on(arm, task))
                    })
            });
            match found {
                Some((index, _)) => {
                    same.insert(index, new);
                }
                None if new == 0 && spec.has_baseline() => break,
                None => {}
            }
        }
        same
    }

    /// The last recheck that found drift, and the arm of its trials.
    fn last_drift(&self) -> Option<(u32, &Recheck)> {
        let rechecks = self.spec.rechecks.iter().enumerate();
        let mut rechecks = rechecks.map(|(index, recheck)| (Recheck::arm(index), recheck));
        rechecks.rfind(|(arm, recheck)| {
            let mut results = self.results.iter();
            recheck.has_drifted || results.any(|one| one.trial.arm == *arm && one.found_drift)
        })
    }

    /// Whether an arm has trials from after the last drift, and from no earlier time.
    fn is_current(&self, arm: u32) -> bool {
        let Some((_, recheck)) = self.last_drift() else {
            return true;
        };
        let history = self.spec.history_of(&self.spec.arms[arm as usize]);
        arm == 0 || history.checked_by.as_ref() == Some(&recheck.id)
    }

    /// Its results, with those of a baseline that was run again in the place of the older ones.
    fn current_results(&self) -> Vec<(TrialId, &TrialResult)> {
        let drift = self.last_drift();
        let mut current = Vec::new();
        for result in &self.results {
            let mut trial = result.trial;
            if let Some((arm, recheck)) = drift {
                if trial.arm == 0 && recheck.covers(trial) {
                    continue;
                }
                if trial.arm == arm {
                    trial.arm = 0;
                }
            }
            current.push((trial, result));
        }
        current
    }

    fn copy_of(&self, result: &TrialResult, trial: TrialId) -> TrialResult {
        TrialResult {
            trial,
            look: None,
            found_drift: false,
            reused_from: result.reused_from.clone().or(Some(self.spec.id.clone())),
            ..result.clone()
        }
    }

    /// An arm keeps its level. If its verdict now rests on other trials than it did, that is a further look.
    fn carry_histories(
        &self,
        spec: &mut RunSpec,
        arms: &BTreeMap<u32, u32>,
        tasks: &BTreeMap<u32, u32>,
    ) {
        for (&old, &new) in arms.iter().filter(|(_, new)| **new > 0) {
            let before = &self.spec.arms[old as usize];
            let now = &spec.arms[new as usize];
            let mut history = self.spec.history_of(before);
            // Unless the baseline was run again beside it, it stays newer than its baseline.
            let is_newer = history.checked_by.is_some() && self.last_drift().is_none();
            history.checked_by = is_newer.then(|| format!("the run {}", self.spec.id));
            let kept = self.spec.field_of(before).into_iter();
            let kept: Option<BTreeSet<_>> = kept.map(|task| tasks.get(&task).copied()).collect();
            if kept != Some(spec.field_of(now)) || self.spec.rounds != spec.rounds {
                history.looks.push(self.spec.size_of(before));
            }
            spec.histories.insert(now.id.clone(), history);
        }
    }
}

/// Whether an arm was graded about as often as the baseline. If it was not, many trials of one of
/// them would be new, and compared with old ones unchecked.
fn is_matched(results: &[TrialResult], arm: u32) -> bool {
    let baseline = graded_trials(results, 0);
    let own = graded_trials(results, arm);
    baseline > 0.0 && own.min(baseline) >= (1.0 - MAX_FAULT_SHARE) * own.max(baseline)
}

fn graded_trials(results: &[TrialResult], arm: u32) -> f64 {
    let of_arm = results.iter().filter(|result| result.trial.arm == arm);
    let graded = of_arm.filter(|result| result.evidence.outcome.is_graded());
    graded.count() as f64
}

/// Adds a recheck for the arms that are run afresh, if there are any.
fn check_baseline(spec: &mut RunSpec, reused_arms: &BTreeMap<u32, u32>) {
    let mut newcomers = Vec::from_iter(1..spec.arms.len());
    newcomers.retain(|arm| reused_arms.values().all(|reused| *reused as usize != *arm));
    let mut older = vec![0; spec.tasks.len()];
    let mut baseline = vec![Tally::default(); spec.tasks.len()];
    for result in spec.reused.iter().filter(|result| result.trial.arm == 0) {
        let task = result.trial.task as usize;
        older[task] = older[task].max(result.trial.round);
        if result.evidence.outcome.is_graded() {
            baseline[task].add(result.evidence.outcome == Outcome::Passed);
        }
    }
    add_recheck(spec, &newcomers, older, &baseline, false);
}
