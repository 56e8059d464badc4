//! A pass rate on the scale of a score card.

use serde::Serialize;
use skilltrial_report::{Row, figures::or_dash, pass_tally};
use skilltrial_stats::wilson;

/// Ten times the share of graded trials that passed every check, with its 95% Wilson interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// From 0 to 10.
    pub score: f64,
    /// The interval's lower end.
    pub lo: f64,
    /// Its upper end.
    pub hi: f64,
    /// The trials that passed.
    pub passed: u32,
    /// The graded trials.
    pub trials: u32,
}

impl Score {
    /// `None` if none of the rows that are `chosen` was graded.
    pub(crate) fn of(rows: &[&Row], chosen: impl Fn(&Row) -> bool) -> Option<Self> {
        let mut graded = rows.to_vec();
        graded.retain(|row| !row.is_fault() && chosen(row));
        let passed = graded.iter().filter(|row| row.pass).count() as u32;
        let trials = graded.len() as u32;
        let tally = pass_tally(&graded);
        let interval = wilson(tally, 0.95)?;
        Some(Self {
            score: 10.0 * tally.passes / f64::from(tally.trials),
            lo: 10.0 * interval.lo,
            hi: 10.0 * interval.hi,
            passed,
            trials,
        })
    }

    pub(crate) fn cell(score: Option<Self>) -> String {
        or_dash(score, Self::text)
    }

    fn text(self) -> String {
        let Self {
            score,
            lo,
            hi,
            passed,
            trials,
        } = self;
        format!("{score:.1} [{lo:.1}, {hi:.1}] ({passed}/{trials})")
    }
}
