//! The figures of a trigger set.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skilltrial_stats::Tally;

use crate::{Row, aggregate::graded};

/// How well a skill's description picks the requests that it is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Activation {
    /// Of the trials in which it was used, the share in which it should have been.
    pub precision: Option<f64>,
    /// Of the trials in which it should have been used, the share in which it was.
    pub recall: Option<f64>,
    /// Trials in which it was used, and should have been.
    pub true_positives: usize,
    /// Trials in which it was used, and should not have been.
    pub false_positives: usize,
    /// Trials in which it was not used, and should have been.
    pub false_negatives: usize,
    /// Trials in which it was rightly left alone.
    pub true_negatives: usize,
    /// Queries with a graded trial.
    pub queries: usize,
    /// Those on the right side of being used in half of their trials.
    pub queries_passed: usize,
}

#[derive(Default)]
struct QueryCounts {
    uses: usize,
    trials: usize,
}

impl Activation {
    /// `None` unless the rows are of a trigger set.
    pub(crate) fn of(rows: &[&Row]) -> Option<Self> {
        if !rows.iter().any(|row| row.is_of_trigger_set()) {
            return None;
        }
        let mut activation = Self::default();
        let mut queries = BTreeMap::<_, QueryCounts>::new();
        for row in graded(rows) {
            let Some((should_trigger, used)) = row.should_trigger.zip(row.has_triggered()) else {
                continue;
            };
            match (should_trigger, used) {
                (true, true) => activation.true_positives += 1,
                (true, false) => activation.false_negatives += 1,
                (false, true) => activation.false_positives += 1,
                (false, false) => activation.true_negatives += 1,
            }
            let counts = queries.entry((&row.task, should_trigger)).or_default();
            counts.uses += usize::from(used);
            counts.trials += 1;
        }
        activation.queries = queries.len();
        for ((_, should_trigger), counts) in queries {
            let triggers = 2 * counts.uses >= counts.trials;
            if triggers == should_trigger {
                activation.queries_passed += 1;
            }
        }
        activation.precision = hit_rate(activation.true_positives, activation.false_positives);
        activation.recall = hit_rate(activation.true_positives, activation.false_negatives);
        Some(activation)
    }
}

fn hit_rate(hits: usize, misses: usize) -> Option<f64> {
    let tally = Tally {
        passes: hits as f64,
        trials: (hits + misses) as u32,
    };
    tally.rate()
}
