//! The level for a run that was read at its planned size, and was then given more trials.
//!
//! This is Robbins and Siegmund's confidence sequence. At t times the first size, a look errs when
//! |z| is beyond √(a² + ln t). Of the runs whose first look was within ±z₁, a share of 2·z₁·φ(a)
//! ever crosses that, however many looks they take and however they choose them.

use std::f64::consts::TAU;

use crate::level::{level_of, normal_critical};

/// What endless growth may add to the risk of the first look, as a share of that risk.
const ADDED_RISK: f64 = 0.4;

/// The level of a look at `growth` times as many trials as the first look, which had `level`.
pub fn grown_level(level: f64, growth: f64) -> f64 {
    let Some(first) = normal_critical(level) else {
        return level;
    };
    let density = ADDED_RISK * (1.0 - level) / (2.0 * first);
    let square = -2.0 * (density * TAU.sqrt()).ln() + growth.max(1.0).ln();
    level_of(square.max(0.0).sqrt()).max(level)
}
