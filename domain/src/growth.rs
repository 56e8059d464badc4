//! What a run must remember of having grown, or of having taken trials from another.

use serde::{Deserialize, Serialize};

use crate::{Arm, ArmSetup, RunSpec, Task, TrialId};

/// In a [`TrialId`], the arm of the run's first [`Recheck`]. Its other arms never come near.
const FIRST_RECHECK: u32 = 1 << 30;

/// What came before an arm's present trials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ArmHistory {
    /// The other sizes at which its verdict could be read, oldest first.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub looks: Vec<Size>,
    /// How many arms shared its risk of a false verdict, when it joined.
    pub skills: u32,
    /// If the baseline has older trials than it has: the name of the [`Recheck`] of those, or the
    /// earlier run that had one.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub checked_by: Option<String>,
}

impl ArmHistory {
    /// The `trials` of each of its looks.
    pub fn earlier_rounds(&self) -> Vec<u32> {
        self.looks.iter().map(|size| size.trials).collect()
    }
}

/// How much an arm's verdict rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// The tasks of its field.
    pub tasks: u32,
    /// Its trials on each.
    pub trials: u32,
}

impl Size {
    /// Its trials on all of its tasks.
    pub fn blocks(self) -> f64 {
        f64::from(self.tasks) * f64::from(self.trials)
    }
}

/// Fresh trials of the baseline, for arms that were not interleaved with its older ones.
///
/// A few are run first, as checks. If they show drift, each older trial is run again, and those
/// arms are compared with the new ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Recheck {
    /// What its rows have for an arm's name.
    pub id: String,
    /// By task: how many of the baseline's first rounds are older.
    pub older: Vec<u32>,
    /// By task: how many checks it has.
    pub checks: Vec<u32>,
    /// Whether drift was known before any check.
    pub has_drifted: bool,
}

impl Recheck {
    /// Whether the baseline's trial of that task and round is one of the older ones.
    pub fn covers(&self, trial: TrialId) -> bool {
        is_among_first(&self.older, trial)
    }

    /// Whether its own trial of that task and round is a check.
    pub fn is_check(&self, trial: TrialId) -> bool {
        is_among_first(&self.checks, trial)
    }

    /// The arm that the trials of the run's recheck with that index have.
    pub fn arm(index: usize) -> u32 {
        FIRST_RECHECK + index as u32
    }
}

fn is_among_first(rounds: &[u32], trial: TrialId) -> bool {
    let rounds = rounds.get(trial.task as usize);
    rounds.is_some_and(|rounds| trial.round <= *rounds)
}

impl TrialId {
    /// An index into [`RunSpec::rechecks`], if it is a trial of one.
    pub fn recheck(self) -> Option<usize> {
        Some(self.arm.checked_sub(FIRST_RECHECK)? as usize)
    }
}

impl RunSpec {
    /// The arm of a trial. That of a recheck is the baseline.
    pub fn arm_of(&self, trial: TrialId) -> Option<&Arm> {
        match trial.recheck() {
            Some(index) => self.rechecks.get(index).and(self.arms.first()),
            None => self.arms.get(trial.arm as usize),
        }
    }

    /// The recheck that a trial belongs to.
    pub fn recheck_of(&self, trial: TrialId) -> Option<&Recheck> {
        self.rechecks.get(trial.recheck()?)
    }

    /// How many checks for drift it has.
    pub fn check_count(&self) -> u64 {
        let checks = self.rechecks.iter().flat_map(|recheck| &recheck.checks);
        checks.copied().map(u64::from).sum()
    }

    /// How many of its trials another run has paid for. Faults are run again.
    pub fn reused_count(&self) -> u64 {
        let reused = self.reused.iter();
        let graded = reused.filter(|result| result.evidence.outcome.is_graded());
        graded.count() as u64
    }

    /// An arm's history. One that has none is at its first look.
    pub fn history_of(&self, arm: &Arm) -> ArmHistory {
        match self.histories.get(&arm.id) {
            Some(history) => history.clone(),
            None => ArmHistory {
                skills: self.arms_in_field_of(arm),
                ..ArmHistory::default()
            },
        }
    }

    /// How much an arm's verdict rests on.
    pub fn size_of(&self, arm: &Arm) -> Size {
        Size {
            tasks: self.field_of(arm).len() as u32,
            trials: self.rounds,
        }
    }

    /// What an arm comes to on one task, in a form that can be compared with another run's arm.
    pub fn arm_on(&self, arm: &Arm, task: &Task) -> Arm {
        let setup = ArmSetup {
            agent: self.agent_of(arm).clone(),
            provider: self.provider_of(arm).clone(),
            ..arm.setup.clone().unwrap_or_default()
        };
        Arm {
            skills: arm.skills_for(&task.id).to_vec(),
            setup: Some(setup),
            ..Arm::default()
        }
    }

    /// Whether its first arm is one that others are compared with. A trigger set has none.
    pub fn has_baseline(&self) -> bool {
        self.tasks
            .iter()
            .all(|task| task.should_trigger().is_none())
    }

    /// Whether each trial of `earlier` has the same place in this run.
    pub fn extends(&self, earlier: &Self) -> bool {
        let mut arms = earlier.arms.iter().zip(&self.arms);
        let mut tasks = earlier.tasks.iter().zip(&self.tasks);
        self.rounds >= earlier.rounds
            && self.arms.len() >= earlier.arms.len()
            && self.tasks.len() >= earlier.tasks.len()
            && arms.all(|(old, new)| old.id == new.id)
            && tasks.all(|(old, new)| old.id == new.id)
            && self.rechecks.starts_with(&earlier.rechecks)
    }
}
