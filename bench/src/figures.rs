//! Repeated measurements, and the rows that show them.

use std::time::Instant;

use anyhow::Result;

/// The values of one figure, in the order that they were measured.
#[derive(Clone, Default)]
pub struct Series(pub Vec<f64>);

impl Series {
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
        let [least, median, most] = [0.0, 0.5, 1.0].map(|share| digits(self.quantile(share)));
        let range = if self.0.len() > 1 {
            format!(" ({least}–{most})")
        } else {
            String::new()
        };
        format!("{median}{unit}{range}")
    }
}

/// Three that matter.
pub fn digits(value: f64) -> String {
    let decimals = [10.0, 100.0]
        .iter()
        .filter(|bound| value.abs() < **bound)
        .count();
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
pub fn aside(work: &str, measured: &str) {
    println!("| {work} | {measured} | | |");
}
