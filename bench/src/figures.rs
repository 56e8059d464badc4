//! Repeated measurements, and the rows that show them.

use std::time::Instant;

use anyhow::Result;

/// The values of one figure, in the order that they were measured.
#[derive(Clone, Default)]
pub struct Series(Vec<f64>);

impl Series {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let place = (sorted.len() - 1) as f64 * share;
        (sorted[place.floor() as usize] + sorted[place.ceil() as usize]) / 2.0
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self(self.0.iter().copied().map(change).collect())
    }

    /// Repeat by repeat, so that a slow minute of the machine falls on both.
    pub fn with(&self, other: &Self, join: impl Fn(f64, f64) -> f64) -> Self {
        Self(
            self.0
                .iter()
                .zip(&other.0)
                .map(|(a, b)| join(*a, *b))
                .collect(),
        )
    }

    pub fn over(&self, other: &Self) -> Self {
        self.with(other, |a, b| a / b)
    }

    /// The median and its unit, and then the least and the most.
    pub fn show(&self, unit: &str) -> String {
        let median = digits(self.median());
        if self.len() == 1 {
            return format!("{median}{unit}");
        }
        let least = digits(self.quantile(0.0));
        let most = digits(self.quantile(1.0));
        format!("{median}{unit} ({least}–{most})")
    }
}

/// `value` with about three significant digits.
pub fn digits(value: f64) -> String {
    let decimals = if value.abs() < 10.0 {
        2
    } else if value.abs() < 100.0 {
        1
    } else {
        0
    };
    format!("{value:.decimals$}")
}

/// How long `work` takes, in milliseconds.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64() * 1000.0)
}

pub fn row(work: &str, measured: &str, target: &str, is_met: bool) {
    println!(
        "| {work} | {measured} | {target} | {} |",
        if is_met { "yes" } else { "**no**" }
    );
}

/// A figure that has no target, and explains one that has.
pub fn note(work: &str, measured: &str) {
    println!("| {work} | {measured} | | |");
}
