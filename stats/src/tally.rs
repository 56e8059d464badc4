//! Pass counts, and the interval for a single pass rate.

use crate::Interval;
use crate::level::normal_critical;

/// The graded trials of one arm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// How many trials passed, or the sum of their scores if each lies between 0 and 1.
    pub passes: f64,
    /// How many trials were graded.
    pub trials: u32,
}

impl Tally {
    /// The share that passed. `None` without trials, or if `passes` is outside `0..=trials`.
    pub fn rate(self) -> Option<f64> {
        let rate = self.passes / f64::from(self.trials);
        (0.0..=1.0).contains(&rate).then_some(rate)
    }

    /// Counts one more trial.
    pub fn add(&mut self, passed: bool) {
        self.passes += f64::from(passed);
        self.trials += 1;
    }

    /// What `trials` would give at its rate. A tally without a rate stays as it is.
    #[must_use]
    pub fn at_same_rate(self, trials: u32) -> Self {
        self.rate().map_or(self, |rate| Self {
            passes: rate * f64::from(trials),
            trials,
        })
    }
}

/// Both arms of one task.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TaskPair {
    /// The trials with the skill.
    pub skill: Tally,
    /// The trials without it.
    pub baseline: Tally,
}

impl TaskPair {
    /// Whether both arms have graded trials; no other task enters a comparison.
    pub(crate) fn is_paired(&self) -> bool {
        self.skill.trials > 0 && self.baseline.trials > 0
    }

    /// Both arms together.
    pub fn pooled(&self) -> Tally {
        Tally {
            passes: self.skill.passes + self.baseline.passes,
            trials: self.skill.trials + self.baseline.trials,
        }
    }

    /// The skill's pass rate minus the baseline's.
    pub fn difference(&self) -> Option<f64> {
        Some(self.skill.rate()? - self.baseline.rate()?)
    }
}

/// The Wilson score interval for one pass rate.
pub fn wilson(tally: Tally, level: f64) -> Option<Interval> {
    let rate = tally.rate()?;
    let pull = normal_critical(level)?.powi(2) / f64::from(tally.trials);
    let centre = (rate + pull / 2.0) / (1.0 + pull);
    let reach = (pull * rate * (1.0 - rate) + pull * pull / 4.0).sqrt() / (1.0 + pull);
    // Rounding must not push an end past the rate itself when that is 0 or 1.
    Some(Interval {
        lo: (centre - reach).clamp(0.0, rate),
        hi: (centre + reach).clamp(rate, 1.0),
    })
}
