//! The mean of a few independent figures, such as one for each task.

use crate::Interval;
use crate::level::student_critical;

/// Student's t interval for their mean. `None` for fewer than two, or if they do not vary, which
/// would give an interval of no width.
pub fn mean_interval(values: &[f64], level: f64) -> Option<Interval> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / (count - 1.0);
    let reach = student_critical(level, count - 1.0)? * (variance / count).sqrt();
    let varies = values.iter().any(|value| *value != values[0]);
    (varies && reach.is_finite()).then_some(Interval {
        lo: mean - reach,
        hi: mean + reach,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_matches_the_table_and_needs_figures_that_vary() {
        // The standard error is 1/√3, and t is 4.3027.
        let Interval { lo, hi } = mean_interval(&[1.0, 2.0, 3.0], 0.95).unwrap();
        assert!((lo + 0.4841).abs() < 1e-4 && (hi - 4.4841).abs() < 1e-4);
        for values in [&[][..], &[1.0], &[0.1; 3]] {
            assert_eq!(mean_interval(values, 0.95), None);
        }
    }
}
