//! Pocock's group-sequential boundary: one stricter level, shared by every look.
//!
//! With no effect, the evidence after k rounds is a sum of k standard normal steps, and a look
//! errs when that sum is beyond c√k. The boundary is the c at which the chance of ever erring
//! equals what a single look was allowed.

use std::f64::consts::TAU;

use crate::level::{normal_critical, normal_quantile_above, normal_tail};
use crate::root::root_between;

/// Looks past this many are bounded by a formula, as integrating them takes rounds^1.5 time.
const MOST_INTEGRATED_ROUNDS: u32 = 1_000;
/// The widest spacing of the integration grid, in steps of the sum.
const GRID_SPACING: f64 = 0.4;
/// A single step longer than this is too rare to matter.
const LONGEST_STEP: f64 = 9.0;

/// The levels for a run that looks at its interval after each complete round, and may stop there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boundary {
    level_per_look: f64,
}

impl Boundary {
    /// The boundary under which all of up to `max_rounds` intervals hold together with
    /// probability `level`. One round, or none, leaves `level` as it is.
    ///
    /// A `level` outside (0, 1) gives looks at level 1, for which there is no interval and so no
    /// decision.
    pub fn new(max_rounds: u32, level: f64) -> Boundary {
        Self {
            level_per_look: level_per_look(max_rounds, level).unwrap_or(1.0),
        }
    }

    /// The level of the interval to use, and to print, at the look after `round` (from 1).
    ///
    /// Pocock's boundary asks the same of every look.
    pub fn level_at(&self, _round: u32) -> f64 {
        self.level_per_look
    }
}

fn level_per_look(rounds: u32, level: f64) -> Option<f64> {
    let single_look = normal_critical(level)?;
    if rounds <= 1 {
        return Some(level);
    }
    // The answer lies between no correction and Bonferroni's. The log of the error is close to
    // linear in c², so the search needs only a few integrations.
    let bonferroni = normal_quantile_above((1.0 - level) / (2.0 * f64::from(rounds)));
    let square = root_between(single_look.powi(2), bonferroni.powi(2), 1e-4, |square| {
        ((1.0 - level) / chance_of_crossing(square.sqrt(), rounds)).ln()
    });
    Some((1.0 - 2.0 * normal_tail(square.sqrt())).max(level))
}

/// The chance that the sum is beyond `critical`·√k at any look k, by Armitage's recursion.
fn chance_of_crossing(critical: f64, rounds: u32) -> f64 {
    let integrated = rounds.min(MOST_INTEGRATED_ROUNDS);
    let mut running = Survivors::at_start();
    let mut crossed = 0.0;
    for round in 1..=integrated {
        let limit = critical * f64::from(round).sqrt();
        crossed += running.chance_of_leaving(limit);
        running = running.after_step(limit);
    }
    // Even a walk watched without pause crosses at no more than c·φ(c) per unit of log time.
    let remaining = (f64::from(rounds) / f64::from(integrated)).ln();
    crossed + critical * normal_density(critical) * remaining
}

/// Where the sum lies in runs that have not stopped: probabilities at evenly spaced points,
/// symmetric about zero.
struct Survivors {
    limit: f64,
    spacing: f64,
    masses: Vec<f64>,
}

impl Survivors {
    fn at_start() -> Self {
        Self {
            limit: 0.0,
            spacing: GRID_SPACING,
            masses: vec![1.0],
        }
    }

    fn position(&self, index: usize) -> f64 {
        index as f64 * self.spacing - self.limit
    }

    /// The index of the first point at or past `position`.
    fn first_index_from(&self, position: f64) -> usize {
        (((position + self.limit) / self.spacing).ceil() as usize).min(self.masses.len())
    }

    /// The points from which one step can reach `target`, and the index of the first.
    fn within_a_step_of(&self, target: f64) -> (usize, &[f64]) {
        let first = self.first_index_from(target - LONGEST_STEP);
        let end = self.first_index_from(target + LONGEST_STEP);
        (first, &self.masses[first..end])
    }

    fn chance_of_leaving(&self, limit: f64) -> f64 {
        let (first, masses) = self.within_a_step_of(limit);
        let upwards = (first..).zip(masses);
        2.0 * upwards
            .map(|(at, mass)| mass * normal_tail(limit - self.position(at)))
            .sum::<f64>()
    }

    fn density_after_step(&self, target: f64) -> f64 {
        let (first, masses) = self.within_a_step_of(target);
        // On an even grid each normal density follows from the last by two products, which is
        // several times quicker than an exponential per point.
        let distance = target - self.position(first);
        let mut kernel = normal_density(distance);
        let mut factor = (self.spacing * (distance - self.spacing / 2.0)).exp();
        let decay = (-self.spacing * self.spacing).exp();
        let mut density = 0.0;
        for mass in masses {
            density += mass * kernel;
            kernel *= factor;
            factor *= decay;
        }
        density
    }

    fn after_step(&self, limit: f64) -> Self {
        let middle = ((limit / GRID_SPACING).ceil() as usize).max(16);
        let spacing = limit / middle as f64;
        let mut masses = vec![0.0; 2 * middle + 1];
        for index in 0..=middle {
            let simpson_weight = match index {
                0 => 1.0,
                _ if index % 2 == 1 => 4.0,
                _ => 2.0,
            };
            let density = self.density_after_step(index as f64 * spacing - limit);
            masses[index] = density * simpson_weight * spacing / 3.0;
            masses[2 * middle - index] = masses[index];
        }
        Self {
            limit,
            spacing,
            masses,
        }
    }
}

fn normal_density(z: f64) -> f64 {
    (-z * z / 2.0).exp() / TAU.sqrt()
}
