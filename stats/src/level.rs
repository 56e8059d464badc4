//! Confidence levels and the critical values that go with them.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The level at which to compare each of `skills` skills with one baseline, so that the chance
/// of any false verdict in the run stays within 5% (Bonferroni). Zero skills count as one.
pub fn corrected_level(skills: usize) -> f64 {
    1.0 - 0.05 / skills.max(1) as f64
}

/// The z with `level` of the normal distribution between −z and z.
pub(crate) fn normal_critical(level: f64) -> Option<f64> {
    Some(-Normal::standard().inverse_cdf(one_tail(level)?))
}

/// The same for Student's t. `freedom` need not be whole.
pub(crate) fn student_critical(level: f64, freedom: f64) -> Option<f64> {
    let critical = -StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(one_tail(level)?);
    critical.is_finite().then_some(critical)
}

/// The chance that a standard normal value exceeds `z`.
pub(crate) fn normal_tail(z: f64) -> f64 {
    Normal::standard().sf(z)
}

fn one_tail(level: f64) -> Option<f64> {
    (level > 0.0 && level < 1.0).then_some((1.0 - level) / 2.0)
}
