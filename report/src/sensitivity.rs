//! What a run can find, as far as that is known before it starts.

use serde::Serialize;
use skilltrial_domain::{RunSpec, text::counted};
use skilltrial_stats::{self as stats, Shape, StoppingRule};

use crate::{Summary, figures, plan::ASSUMED_RATE};

const POWER: f64 = 0.8;

/// The smallest gain that a run can be expected to find.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sensitivity {
    /// It finds a gain of this fraction four times in five. Unset: its tasks lack the room for one.
    pub smallest_gain: Option<f64>,
    /// The baseline's pass rate that this assumes.
    pub baseline_rate: f64,
    /// Whether that is from a past run of the same tasks.
    pub is_measured: bool,
}

impl Sensitivity {
    /// For the newest of the arms with the fewest tasks. `None` if the run gives no verdict.
    pub fn of(spec: &RunSpec, past: Option<&Summary>) -> Option<Self> {
        if !spec.has_baseline() || spec.shard.is_some() {
            return None;
        }
        let arms = spec.arms.iter().skip(1).rev();
        let arm = arms.min_by_key(|arm| spec.size_of(arm).tasks)?;
        let field = spec.field_of(arm).into_iter();
        let measured: Vec<_> = field
            .map(|task| past_rate(past?, &spec.tasks[task as usize].id))
            .collect();
        let rates = Vec::from_iter(measured.iter().map(|rate| rate.unwrap_or(ASSUMED_RATE)));

        let history = spec.history_of(arm);
        let mut level = stats::corrected_level(history.skills as usize);
        if spec.until_decided {
            let earlier = history.earlier_rounds();
            let rule = StoppingRule::after(&earlier, Shape::WangTsiatis, spec.rounds, level);
            level = rule.level_at(spec.rounds);
        } else if let Some(first) = history.looks.first() {
            level = stats::grown_level(level, spec.size_of(arm).blocks() / first.blocks());
        }
        Some(Self {
            is_measured: measured.iter().any(Option::is_some),
            ..Self::at_rates(&rates, spec.rounds, level)
        })
    }

    pub(crate) fn at_rates(rates: &[f64], rounds: u32, level: f64) -> Self {
        Self {
            smallest_gain: stats::smallest_gain(rates, rounds, level, POWER),
            baseline_rate: rates.iter().sum::<f64>() / rates.len() as f64,
            is_measured: false,
        }
    }

    /// For a terminal.
    pub fn sentence(&self) -> String {
        let rate = figures::percent(self.baseline_rate);
        let condition = if self.is_measured {
            format!(
                "If the baseline passes about {rate}, which is estimated from its earlier trials"
            )
        } else {
            format!("If the baseline passes {rate}")
        };
        match self.smallest_gain {
            Some(gain) => format!(
                "{condition}, the smallest gain that this run has an 80% chance of detecting is \
                 {}.",
                counted((gain * 100.0).round() as u32, "point")
            ),
            None => {
                format!(
                    "{condition}, this run is too small to have an 80% chance of detecting any \
                     gain."
                )
            }
        }
    }
}

fn past_rate(past: &Summary, task: &str) -> Option<f64> {
    let tasks = &past.task_results;
    let index = tasks
        .binary_search_by(|one| one.task.as_str().cmp(task))
        .ok()?;
    tasks[index].smoothed_rate(&past.baseline)
}
