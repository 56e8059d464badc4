//! Confidence levels and the critical values that go with them.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Past this, t is within 0.001 of z at the usual levels, and statrs's quantile starts to drift.
const MOST_FREEDOM: f64 = 10_000.0;

/// The level at which to compare each of `skills` skills with one baseline, so that the chance
/// of any false verdict in the run stays within 5% (Bonferroni). Zero skills count as one.
pub fn corrected_level(skills: usize) -> f64 {
    1.0 - 0.05 / skills.max(1) as f64
}

/// The z with `level` of the normal distribution between −z and z.
pub(crate) fn normal_critical(level: f64) -> Option<f64> {
    one_tail(level).map(normal_quantile_above)
}

/// The inverse of [`normal_critical`].
pub(crate) fn level_of(critical: f64) -> f64 {
    1.0 - 2.0 * normal_tail(critical)
}

/// The same for Student's t. `freedom` need not be whole.
pub(crate) fn student_critical(level: f64, freedom: f64) -> Option<f64> {
    let student = StudentsT::new(0.0, 1.0, freedom.clamp(1.0, MOST_FREEDOM)).ok()?;
    let critical = -student.inverse_cdf(one_tail(level)?);
    critical.is_finite().then_some(critical)
}

/// The chance that a standard normal value exceeds `z`.
pub(crate) fn normal_tail(z: f64) -> f64 {
    Normal::standard().sf(z)
}

/// The inverse of [`normal_tail`], for a `tail` between 0 and 1.
pub(crate) fn normal_quantile_above(tail: f64) -> f64 {
    -Normal::standard().inverse_cdf(tail)
}

fn one_tail(level: f64) -> Option<f64> {
    (level > 0.0 && level < 1.0).then_some((1.0 - level) / 2.0)
}
