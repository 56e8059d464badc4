//! Which trials of the baseline an arm is compared with, where some were run again after a drift.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Row, RunView, aggregate::select};

/// The rows of a run's rechecks.
#[derive(Default)]
pub(crate) struct Rechecks {
    /// By the name of each recheck: its rows, under the baseline's name.
    rows: BTreeMap<String, Repeats>,
    /// The names of those that found drift.
    drifted: BTreeSet<String>,
    /// The latest of those.
    newest: Option<String>,
}

/// By task and trial.
#[derive(Default)]
struct Repeats(BTreeMap<(String, u32), Row>);

impl Repeats {
    /// No reused trial outlasts a drift, even while its repeat is still to come.
    fn replaces(&self, row: &Row) -> bool {
        row.reused_from.is_some() || self.0.contains_key(&(row.task.clone(), row.trial))
    }
}

/// What a recheck found for the arms that rest on it.
pub(crate) enum Finding {
    /// That many graded checks were like the older trials.
    NoDrift(usize),
    Drift,
}

impl Rechecks {
    pub fn of(rows: &[Row], baseline: &str) -> Self {
        let mut rechecks = Self::default();
        for row in rows.iter().filter(|row| row.repeats.is_some()) {
            if row.found_drift {
                rechecks.drifted.insert(row.skill.clone());
            }
            let renamed = Row {
                skill: baseline.to_owned(),
                ..row.clone()
            };
            let of_recheck = rechecks.rows.entry(row.skill.clone()).or_default();
            of_recheck.0.insert((row.task.clone(), row.trial), renamed);
        }
        // Their names end in a rising number.
        let names = rechecks.drifted.iter();
        rechecks.newest = names.max_by_key(|name| (name.len(), *name)).cloned();
        rechecks
    }

    pub fn has_drift(&self) -> bool {
        self.newest.is_some()
    }

    /// `None` for an arm that was interleaved with all of the baseline.
    pub fn finding_for(&self, arm: &[&Row]) -> Option<Finding> {
        let name = checked_by(arm)?;
        if self.drifted.contains(name) {
            return Some(Finding::Drift);
        }
        let checks = self
            .rows
            .get(name)
            .into_iter()
            .flat_map(|repeats| repeats.0.values());
        Some(Finding::NoDrift(
            checks.filter(|row| !row.is_fault()).count(),
        ))
    }

    /// Whether the model drifted between the trials of two arms.
    pub fn separate(&self, one: &[&Row], other: &[&Row]) -> bool {
        self.drift_before(one) != self.drift_before(other)
    }

    /// The trials that an arm is compared with. `baseline` has the baseline's own.
    pub fn baseline_for<'a>(&'a self, arm: &[&Row], baseline: &[&'a Row]) -> Vec<&'a Row> {
        self.in_place_of(baseline, self.drift_before(arm))
    }

    /// The baseline as it was last measured.
    pub fn newest_baseline<'a>(&'a self, baseline: &[&'a Row]) -> Vec<&'a Row> {
        self.in_place_of(baseline, self.newest.as_ref())
    }

    /// The arm whose figures a row is in. Checks are in none, nor are trials that were run again.
    fn arm_of<'a>(&self, row: &'a Row, baseline: &'a str) -> Option<&'a str> {
        if row.repeats.is_some() {
            return (Some(&row.skill) == self.newest.as_ref()).then_some(baseline);
        }
        match &self.newest {
            Some(newest) if row.skill == baseline && self.rows[newest].replaces(row) => None,
            _ => Some(&row.skill),
        }
    }

    fn drift_before(&self, arm: &[&Row]) -> Option<&String> {
        self.drifted.get(checked_by(arm)?)
    }

    fn in_place_of<'a>(&'a self, baseline: &[&'a Row], recheck: Option<&String>) -> Vec<&'a Row> {
        let Some(fresh) = recheck.map(|name| &self.rows[name]) else {
            return baseline.to_vec();
        };
        let mut rows = select(baseline, |row| !fresh.replaces(row));
        rows.extend(fresh.0.values());
        rows.sort_by_key(|row| (&row.task, row.trial));
        rows
    }
}

impl<'a> RunView<'a> {
    /// Each row that is in an arm's figures, with its index and that arm's name.
    pub fn rows_in_figures(self) -> impl Iterator<Item = (usize, &'a str, &'a Row)> {
        let baseline = &self.summary.baseline;
        let rechecks = Rechecks::of(self.rows, baseline);
        let rows = self.rows.iter().enumerate();
        rows.filter_map(move |(index, row)| Some((index, rechecks.arm_of(row, baseline)?, row)))
    }
}

fn checked_by<'a>(arm: &[&'a Row]) -> Option<&'a String> {
    arm.first()?.history.as_ref()?.checked_by.as_ref()
}
