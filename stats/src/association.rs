//! Whether one group of trials has more of something than another, on the same tasks.

use statrs::{
    distribution::{ContinuousCDF, Normal},
    function::factorial::ln_binomial,
};

/// With more possible totals than this, the normal curve stands in for their exact chances.
const MOST_EXACT_TOTALS: u64 = 500;

/// One task's trials, by group and by whether they are high in what is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stratum {
    /// Trials of the first group.
    pub first: u32,
    /// Trials of the second.
    pub second: u32,
    /// High trials of both.
    pub high: u32,
    /// High trials of the first.
    pub high_in_first: u32,
}

/// What a test found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Association {
    /// Whether the first group has more than its share of the high trials.
    pub is_higher: bool,
    /// The two-sided p-value.
    pub p: f64,
    /// The smallest that it could have been, whichever trials were high.
    pub least_p: f64,
}

impl Stratum {
    fn trials(self) -> u32 {
        self.first + self.second
    }

    fn fewest(self) -> u32 {
        self.high.saturating_sub(self.second)
    }

    fn most(self) -> u32 {
        self.high.min(self.first)
    }

    fn is_possible(self) -> bool {
        (self.fewest()..=self.most()).contains(&self.high_in_first)
    }

    fn mean(self) -> f64 {
        f64::from(self.high) * f64::from(self.first) / f64::from(self.trials())
    }

    fn variance(self) -> f64 {
        let trials = f64::from(self.trials());
        let low = trials - f64::from(self.high);
        self.mean() * f64::from(self.second) * low / (trials * (trials - 1.0))
    }

    /// The hypergeometric chance of each count, from the fewest to the most.
    fn chances(self) -> Vec<f64> {
        let all = ln_binomial(self.trials().into(), self.high.into());
        let mut chances = Vec::new();
        for count in self.fewest()..=self.most() {
            let of_first = ln_binomial(self.first.into(), count.into());
            let of_second = ln_binomial(self.second.into(), (self.high - count).into());
            chances.push((of_first + of_second - all).exp());
        }
        chances
    }
}

/// Fisher's exact test, stratified. `None` if no stratum could have come out another way.
pub fn association(strata: &[Stratum]) -> Option<Association> {
    if !strata.iter().all(|stratum| stratum.is_possible()) {
        return None;
    }
    let mut strata = strata.to_vec();
    strata.retain(|stratum| stratum.fewest() < stratum.most());
    if strata.is_empty() {
        return None;
    }
    let mut excess = 0.0;
    let mut above_fewest = 0;
    let mut totals = 1;
    for stratum in &strata {
        excess += f64::from(stratum.high_in_first) - stratum.mean();
        above_fewest += (stratum.high_in_first - stratum.fewest()) as usize;
        totals += u64::from(stratum.most() - stratum.fewest());
    }
    let is_higher = excess > 0.0;
    if totals > MOST_EXACT_TOTALS {
        let variance: f64 = strata.iter().map(|stratum| stratum.variance()).sum();
        let z = (excess.abs() - 0.5).max(0.0) / variance.sqrt();
        return Some(Association {
            is_higher,
            p: 2.0 * Normal::standard().sf(z),
            least_p: 0.0,
        });
    }

    let mut chances = vec![1.0];
    for stratum in &strata {
        chances = convolve(&chances, &stratum.chances());
    }
    let lower_tail: f64 = chances[..=above_fewest].iter().sum();
    let upper_tail: f64 = chances[above_fewest..].iter().sum();
    Some(Association {
        is_higher,
        p: (2.0 * lower_tail.min(upper_tail)).min(1.0),
        least_p: (2.0 * chances[0].min(chances[chances.len() - 1])).min(1.0),
    })
}

fn convolve(left: &[f64], right: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; left.len() + right.len() - 1];
    for (offset, weight) in right.iter().enumerate() {
        for (sum, chance) in sums[offset..].iter_mut().zip(left) {
            *sum += weight * chance;
        }
    }
    sums
}

/// The p-value up to which any of these tests is a finding, so that the chance of one false finding
/// among them all is at most `risk`.
///
/// This is Tarone's form of Bonferroni's rule: a test that could never reach the threshold takes no
/// share of the risk.
pub fn threshold_of_findings(tests: &[Association], risk: f64) -> f64 {
    let mut least: Vec<_> = tests.iter().map(|test| test.least_p).collect();
    least.sort_by(f64::total_cmp);
    let mut shares = 1;
    while least
        .get(shares)
        .is_some_and(|least_p| *least_p <= risk / shares as f64)
    {
        shares += 1;
    }
    risk / shares as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn even(trials: u32, high_in_first: u32, high_in_second: u32) -> Stratum {
        Stratum {
            first: trials,
            second: trials,
            high: high_in_first + high_in_second,
            high_in_first,
        }
    }

    fn assert_near(found: f64, expected: f64, tolerance: f64) {
        assert!((found / expected - 1.0).abs() < tolerance, "{found}");
    }

    #[test]
    fn chances_are_those_that_can_be_counted_by_hand() {
        // Three of four cups of each kind are 17 of the 70 ways to choose, or better.
        let tea = association(&[even(4, 3, 1)]).unwrap();
        assert_near(tea.p, 34.0 / 70.0, 1e-9);
        assert_near(tea.least_p, 2.0 / 70.0, 1e-9);

        let two_tasks = association(&[even(3, 0, 3), even(3, 0, 3), even(3, 3, 3)]).unwrap();
        assert_near(two_tasks.p, 2.0 / 400.0, 1e-9);
        assert!(tea.is_higher && !two_tasks.is_higher);
        assert_eq!(association(&[even(3, 3, 3), even(3, 0, 0)]), None);
    }

    #[test]
    fn the_normal_curve_takes_over_without_a_step() {
        let exact = association(&[even(499, 270, 229)]).unwrap();
        let approximate =
            association(&[even(500, 270, 229), even(1, 1, 0), even(1, 0, 1)]).unwrap();
        assert_eq!(approximate.least_p, 0.0);
        assert_near(approximate.p, exact.p, 0.1);
    }

    #[test]
    fn a_test_that_can_find_nothing_takes_no_risk() {
        let strong = association(&[even(10, 5, 5)]).unwrap();
        let weak = association(&[even(10, 1, 0)]).unwrap();
        assert_eq!(threshold_of_findings(&[strong, weak, weak], 0.05), 0.05);
        assert_eq!(threshold_of_findings(&[strong, weak, strong], 0.05), 0.025);
    }
}
