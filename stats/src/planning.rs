//! How many trials a question needs, before a run or after an inconclusive one.

use crate::delta::ScoreTest;
use crate::level::{normal_critical, normal_tail};
use crate::{Tally, TaskPair};

const MOST_FURTHER_ROUNDS: u32 = 1_000;
const MOST_PLANNED_ROUNDS: u32 = 10_000;
/// Lets an effect of 0.1 fit above a rate of 0.9, although 1 − 0.9 rounds to less than 0.1.
const HEADROOM_SLACK: f64 = 1e-9;

/// Further trials per task and arm after which the verdict would be decided, if every observed
/// rate held. `level_after` gives the level of a look after that many.
/// `Some(0)` if it already is; `None` past 1,000, or if there is no Δ.
///
/// This is a projection, not a power calculation: observed rates rarely hold exactly.
pub fn more_rounds_to_decide(
    tasks: &[TaskPair],
    level_after: impl Fn(u32) -> f64,
    margin: f64,
) -> Option<u32> {
    if is_decided_after(tasks, 0, level_after(0), margin) {
        return Some(0);
    }
    fewest_rounds(MOST_FURTHER_ROUNDS, |rounds| {
        is_decided_after(tasks, rounds, level_after(rounds), margin)
    })
}

fn is_decided_after(tasks: &[TaskPair], rounds: u32, level: f64, margin: f64) -> bool {
    let projected: Vec<TaskPair> = tasks
        .iter()
        .map(|task| TaskPair {
            skill: extended(task.skill, rounds),
            baseline: extended(task.baseline, rounds),
        })
        .collect();
    ScoreTest::new(&projected, level).is_some_and(|test| test.is_decided(margin))
}

fn extended(tally: Tally, rounds: u32) -> Tally {
    tally.at_same_rate(tally.trials.saturating_add(rounds))
}

/// The smallest gain, in whole points, that `rounds` trials per task and arm find with probability
/// `power`. `None` if the tasks have no room for one so large.
pub fn smallest_gain(baseline_rates: &[f64], rounds: u32, level: f64, power: f64) -> Option<f64> {
    let mut gains = (1..=100).map(|points| f64::from(points) / 100.0);
    gains.find(|&gain| {
        rounds_to_detect(baseline_rates, gain, level, power).is_some_and(|needed| needed <= rounds)
    })
}

/// Trials per task and arm with which [`delta`](crate::delta)'s interval excludes zero, on the side of
/// `effect`, with probability `power`.
///
/// `effect` is the signed mean Δ. It is spread over the tasks in proportion to their headroom:
/// 1 − rate for a gain, the rate itself for a loss. `None` if it is zero, if the tasks have no
/// room for it, or past 10,000 trials.
pub fn rounds_to_detect(
    baseline_rates: &[f64],
    effect: f64,
    level: f64,
    power: f64,
) -> Option<u32> {
    let critical = normal_critical(level)?;
    let possible = baseline_rates.iter().all(|rate| (0.0..=1.0).contains(rate));
    if !(possible && power > 0.0 && power < 1.0) {
        return None;
    }
    // A loss in passes is a gain in failures, so only gains need handling.
    let rates: Vec<f64> = baseline_rates
        .iter()
        .map(|&rate| if effect < 0.0 { 1.0 - rate } else { rate })
        .collect();
    let headroom = rates.iter().map(|rate| 1.0 - rate).sum::<f64>() / rates.len() as f64;
    let share = effect.abs() / headroom;
    if !(share > 0.0 && share <= 1.0 + HEADROOM_SLACK) {
        return None;
    }
    fewest_rounds(MOST_PLANNED_ROUNDS, |rounds| {
        chance_of_helps(&rates, share.min(1.0), f64::from(rounds), critical) >= power
    })
}

/// The chance of `helps` when the skill closes `share` of every task's headroom.
///
/// With n trials in each arm, the interval is above zero when D > z√Q. D is the skill's extra
/// passes, and Q sums s(2n − s)/(2n − 1) over tasks with s passes in both arms together. This
/// takes D − z√Q as normal. Q is random too and moves with D near the ceiling; treating it as
/// fixed would ask for far too many trials there.
fn chance_of_helps(baseline_rates: &[f64], share: f64, trials: f64, critical: f64) -> f64 {
    let mut d_mean = 0.0;
    let mut d_variance = 0.0;
    let mut q_mean = 0.0;
    let mut q_variance = 0.0;
    let mut covariance = 0.0;
    let divisor = 2.0 * trials - 1.0;
    for &rate in baseline_rates {
        let skill = Cumulants::binomial(trials, rate + share * (1.0 - rate));
        let baseline = Cumulants::binomial(trials, rate);
        let passes = skill.mean + baseline.mean;
        let variance = skill.variance + baseline.variance;
        let slope = 2.0 * (trials - passes);

        d_mean += skill.mean - baseline.mean;
        d_variance += variance;
        q_mean += (passes * (2.0 * trials - passes) - variance) / divisor;
        q_variance += (slope * slope * variance - 2.0 * slope * (skill.third + baseline.third)
            + (skill.fourth + baseline.fourth)
            + 2.0 * variance * variance)
            / (divisor * divisor);
        covariance += (slope * (skill.variance - baseline.variance)
            - (skill.third - baseline.third))
            / divisor;
    }
    let q_weight = critical / (2.0 * q_mean.sqrt());
    let variance = d_variance - 2.0 * q_weight * covariance + q_weight * q_weight * q_variance;
    // Passes are whole, so clearing the threshold takes half a pass more on average.
    let surplus = d_mean - 0.5 - critical * q_mean.sqrt();
    normal_tail(-surplus / variance.max(f64::MIN_POSITIVE).sqrt())
}

struct Cumulants {
    mean: f64,
    variance: f64,
    third: f64,
    fourth: f64,
}

impl Cumulants {
    fn binomial(trials: f64, rate: f64) -> Self {
        let spread = rate * (1.0 - rate);
        Self {
            mean: trials * rate,
            variance: trials * spread,
            third: trials * spread * (1.0 - 2.0 * rate),
            fourth: trials * spread * (1.0 - 6.0 * spread),
        }
    }
}

/// Bisects `1..=most` for a count that is enough while one fewer is not.
fn fewest_rounds(most: u32, is_enough: impl Fn(u32) -> bool) -> Option<u32> {
    if !is_enough(most) {
        return None;
    }
    let mut too_few = 0;
    let mut enough = most;
    while enough - too_few > 1 {
        let middle = u32::midpoint(too_few, enough);
        if is_enough(middle) {
            enough = middle;
        } else {
            too_few = middle;
        }
    }
    Some(enough)
}
