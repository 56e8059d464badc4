//! Δ "on these tasks": the Miettinen–Nurminen score interval, stratified by task.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use crate::level::normal_critical;
use crate::root::root_between;
use crate::{Interval, TaskPair, verdict};

/// Candidates tried between the farthest possible end and Δ before closing in on the end.
const SCAN_STEPS: u32 = 32;
/// Thirds that cancel leave about 1e-17, which would print as "−0".
pub(crate) const ROUNDING_NOISE: f64 = 1e-14;

/// A difference in pass rate with its interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Delta {
    /// The mean over tasks of the skill's pass rate minus the baseline's.
    pub delta: f64,
    /// Where the true difference on these same tasks lies.
    pub interval: Interval,
}

/// Δ and its interval on these tasks, each task weighing the same.
///
/// Pairs with an empty arm are ignored. `None` if no pair is left, or if one holds an impossible
/// tally.
pub fn delta(tasks: &[TaskPair], level: f64) -> Option<Delta> {
    let test = ScoreTest::new(tasks, level)?;
    Some(Delta {
        delta: test.observed,
        interval: test.interval(),
    })
}

pub(crate) struct ScoreTest {
    strata: Vec<Stratum>,
    observed: f64,
    critical: f64,
    /// z ÷ T, which turns the root of the summed variances into a distance from Δ.
    scale: f64,
}

impl ScoreTest {
    pub fn new(tasks: &[TaskPair], level: f64) -> Option<Self> {
        // Merging equal tallies keeps large suites quick, and the result independent of task order.
        let mut merged = BTreeMap::new();
        for task in tasks.iter().filter(|task| task.is_paired()) {
            let key = [task.skill, task.baseline].map(|arm| (arm.trials, arm.passes.to_bits()));
            merged.entry(key).or_insert(Stratum::new(task)?).tasks += 1.0;
        }
        if merged.is_empty() {
            return None;
        }
        let strata: Vec<Stratum> = merged.into_values().collect();
        let count: f64 = strata.iter().map(|stratum| stratum.tasks).sum();
        let total: f64 = strata
            .iter()
            .map(|stratum| stratum.tasks * stratum.difference())
            .sum();
        let mean = total / count;
        let observed = if mean.abs() < ROUNDING_NOISE {
            0.0
        } else {
            mean
        };
        let critical = normal_critical(level)?;
        Some(Self {
            strata,
            observed,
            critical,
            scale: critical / count,
        })
    }

    /// How many standard errors Δ lies from zero.
    pub fn z(&self) -> f64 {
        if self.observed == 0.0 {
            return 0.0;
        }
        self.critical * self.observed / self.reach(|stratum| stratum.variance_given(0.0))
    }

    /// The standard error of Δ on these tasks.
    pub fn standard_error(&self) -> f64 {
        self.reach(|stratum| stratum.variance_given(self.observed)) / self.critical
    }

    /// Whether its interval gives a verdict.
    pub fn is_decided(&self, margin: f64) -> bool {
        // Most looks end here, which spares them the search for the interval's ends.
        let farther_margin = margin.copysign(self.observed);
        let passes_margin = self.observed.abs() > margin || self.slack(farther_margin) > 0.0;
        if passes_margin && self.slack(0.0) > 0.0 {
            return false;
        }
        verdict(Some(self.interval()), margin, 0.0).is_decided()
    }

    /// Whether its interval holds zero.
    pub fn accepts_zero(&self) -> bool {
        self.interval().contains(0.0)
    }

    fn interval(&self) -> Interval {
        let reach = self.widest_reach();
        Interval {
            lo: self.outermost_accepted((self.observed - reach).max(-1.0)),
            hi: self.outermost_accepted((self.observed + reach).min(1.0)),
        }
    }

    fn reach(&self, variance: impl Fn(&Stratum) -> f64) -> f64 {
        let total: f64 = self
            .strata
            .iter()
            .map(|stratum| stratum.tasks * variance(stratum))
            .sum();
        self.scale * total.sqrt()
    }

    /// No accepted difference is farther from Δ than this, as variance peaks at rates of a half.
    fn widest_reach(&self) -> f64 {
        self.reach(|stratum| stratum.variance(0.5, 0.5))
    }

    /// Positive for the candidates that the test accepts.
    fn slack(&self, candidate: f64) -> f64 {
        self.reach(|stratum| stratum.variance_given(candidate)) - (self.observed - candidate).abs()
    }

    /// The accepted difference closest to `limit`.
    ///
    /// The search comes from outside because the accepted set can have a gap: saturated tasks add
    /// no variance at zero, and with unequal trial counts they add plenty just beyond it.
    fn outermost_accepted(&self, limit: f64) -> f64 {
        let stride = (self.observed - limit) / f64::from(SCAN_STEPS);
        let mut rejected = limit;
        let mut accepted = self.observed;
        for step in 1..SCAN_STEPS {
            let candidate = limit + stride * f64::from(step);
            if self.slack(candidate) > 0.0 {
                accepted = candidate;
                break;
            }
            rejected = candidate;
        }
        root_between(rejected, accepted, 1e-10, |difference| {
            self.slack(difference)
        })
    }
}

/// All the tasks that share one pair of tallies.
struct Stratum {
    skill_rate: f64,
    skill_trials: f64,
    baseline_rate: f64,
    baseline_trials: f64,
    tasks: f64,
}

impl Stratum {
    fn new(task: &TaskPair) -> Option<Self> {
        Some(Self {
            skill_rate: task.skill.rate()?,
            skill_trials: f64::from(task.skill.trials),
            baseline_rate: task.baseline.rate()?,
            baseline_trials: f64::from(task.baseline.trials),
            tasks: 0.0,
        })
    }

    fn difference(&self) -> f64 {
        self.skill_rate - self.baseline_rate
    }

    fn variance(&self, skill_rate: f64, baseline_rate: f64) -> f64 {
        let trials = self.skill_trials + self.baseline_trials;
        let plain = skill_rate * (1.0 - skill_rate) / self.skill_trials
            + baseline_rate * (1.0 - baseline_rate) / self.baseline_trials;
        plain * trials / (trials - 1.0)
    }

    fn variance_given(&self, difference: f64) -> f64 {
        let skill_rate = self.likeliest_skill_rate(difference);
        self.variance(skill_rate, (skill_rate - difference).clamp(0.0, 1.0))
    }

    /// The maximum-likelihood skill rate if the true rates differ by `difference`: the middle
    /// root of the cubic x³ + bx² + cx + d, in Farrington and Manning's trigonometric form.
    fn likeliest_skill_rate(&self, difference: f64) -> f64 {
        let balance = self.baseline_trials / self.skill_trials;
        let pooled = self.skill_rate + balance * self.baseline_rate;
        let leading = 1.0 + balance;
        let b = -(leading + pooled + difference * (balance + 2.0)) / leading;
        let c = (difference * (difference + 2.0 * self.skill_rate + leading) + pooled) / leading;
        let d = -self.skill_rate * difference * (1.0 + difference) / leading;

        let radius = (b * b / 9.0 - c / 3.0).max(0.0).sqrt();
        let skew = b * b * b / 27.0 - b * c / 6.0 + d / 2.0;
        // A radius of zero is a triple root, for which any angle will do.
        let cosine = if radius > 0.0 {
            (skew / radius.powi(3)).clamp(-1.0, 1.0)
        } else {
            0.0
        };
        let root = 2.0 * radius * ((PI + cosine.acos()) / 3.0).cos() - b / 3.0;
        root.max(difference.max(0.0))
            .min((1.0 + difference).min(1.0))
    }
}
