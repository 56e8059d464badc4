//! How numbers are written.

use skilltrial_domain::Usd;

use crate::{Estimate, Ratio};

/// Stands for a figure that is unknown or does not apply.
pub(crate) const NO_FIGURE: &str = "–";

/// The figure, or a dash if it is unknown.
pub fn or_dash<T>(value: Option<T>, write: impl Fn(T) -> String) -> String {
    value.map_or(NO_FIGURE.to_owned(), write)
}

/// A rate is never rounded to "none" or "all" when it is not.
pub fn percent(rate: f64) -> String {
    match (rate * 100.0).round() {
        0.0 if rate > 0.0 => "<1%".to_owned(),
        100.0 if rate < 1.0 => ">99%".to_owned(),
        whole => format!("{whole}%"),
    }
}

/// The interval of a rate.
pub(crate) fn percent_range(lo: f64, hi: f64) -> String {
    format!("{} to {}", percent(lo), percent(hi))
}

/// A rate with the counts behind it: "67% (2/3)".
pub(crate) fn percent_of(rate: f64, part: usize, whole: usize) -> String {
    format!("{} ({part}/{whole})", percent(rate))
}

/// An interval's level.
pub fn level(level: f64) -> String {
    // No interval is certain, so a strict level gets the digits that it takes to show that.
    if (0.9999..1.0).contains(&level) {
        return format!("{}%", (level * 1e6).floor() / 1e4);
    }
    format!("{}%", (level * 1e4).round() / 100.0)
}

/// The level of some intervals, or the range of their levels.
pub fn levels(all: impl Iterator<Item = f64>) -> String {
    let mut all = Vec::from_iter(all);
    all.sort_by(f64::total_cmp);
    let lowest = or_dash(all.first().copied(), level);
    let highest = or_dash(all.last().copied(), level);
    if lowest == highest {
        lowest
    } else {
        format!("{lowest} to {highest}")
    }
}

/// Percentage points. A small figure gets more digits, so that its sign can be seen.
pub fn points(fraction: f64) -> String {
    let points = fraction * 100.0;
    if points.abs() < 1e-6 {
        "0".to_owned()
    } else if points.abs() < 0.05 {
        format!("{points:+.3}")
    } else if points.abs() < 9.95 {
        format!("{points:+.1}")
    } else {
        format!("{points:+.0}")
    }
}

/// As [`points`], without the sign.
pub(crate) fn size_in_points(fraction: f64) -> String {
    points(fraction.abs()).replace('+', "")
}

pub(crate) fn interval(lo: f64, hi: f64) -> String {
    format!("[{}, {}]", points(lo), points(hi))
}

/// A difference with its interval, in points.
pub fn estimate(estimate: Estimate) -> String {
    format!(
        "{} {}",
        points(estimate.delta),
        interval(estimate.lo, estimate.hi)
    )
}

/// A ratio with its interval.
pub fn ratio(ratio: Ratio) -> String {
    let value = factor(ratio.ratio);
    match ratio.lo.zip(ratio.hi) {
        Some((lo, hi)) => format!("{value}× [{}, {}]", factor(lo), factor(hi)),
        None => format!("{value}×"),
    }
}

/// One number of a ratio. A small model can cost a thousandth of a large one, which is not zero.
pub(crate) fn factor(value: f64) -> String {
    if 0.0 < value && value < 0.01 {
        format!("{value:.4}")
    } else {
        format!("{value:.2}")
    }
}

/// An amount of money.
pub fn dollars(dollars: f64) -> String {
    Usd::from_dollars(dollars).to_string()
}

pub(crate) fn count(count: f64) -> String {
    if count < 9_999.5 {
        format!("{count:.0}")
    } else if count < 999_950.0 {
        format!("{:.1}k", count / 1e3)
    } else {
        format!("{:.2}M", count / 1e6)
    }
}

pub(crate) fn seconds(seconds: f64) -> String {
    if seconds < 9.95 {
        format!("{seconds:.1}s")
    } else {
        format!("{seconds:.0}s")
    }
}
