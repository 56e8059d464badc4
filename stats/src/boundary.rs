//! Group-sequential boundaries: stricter levels for a run that may stop at any of its looks.
//!
//! With no effect, the evidence after k rounds is a sum of k standard normal steps, and a look
//! errs when that sum is beyond c(k)√k. A boundary is scaled so that the chance of ever erring
//! equals what a single look was allowed.

use std::f64::consts::TAU;

use crate::level::{level_of, normal_critical, normal_quantile_above, normal_tail};
use crate::root::root_between;

/// Looks past this many are bounded by a formula, as integrating them takes rounds^1.5 time.
const MOST_INTEGRATED_ROUNDS: u32 = 1_000;
/// The widest spacing of the integration grid, in steps of the sum.
const GRID_SPACING: f64 = 0.4;
/// A single step longer than this is too rare to matter.
const LONGEST_STEP: f64 = 9.0;

/// A critical value falls with this power of the round. O'Brien and Fleming's ½ takes more trials.
const STEEPNESS: f64 = 0.25;
/// The first looks of a long run would have levels that round to 100%, and could not stop even the
/// plainest effect. So no look asks for more than this beyond the last one's critical value.
const MOST_EXCESS: f64 = 1.5;

/// How a boundary shares the risk among its looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Every look has the same level.
    Pocock,
    /// Early looks are strict, so that the last is nearly as lenient as a single one.
    WangTsiatis,
}

/// The levels for a run that looks at its interval after each complete round, and may stop there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boundary {
    shape: Shape,
    rounds: u32,
    level: f64,
    /// The critical value of the last look. `None`: there is only one, or the level is impossible.
    last: Option<f64>,
}

impl Boundary {
    /// The boundary under which all of up to `rounds` intervals hold together with probability
    /// `level`. One round, or none, leaves `level` as it is, and so does a `level` outside (0, 1).
    pub fn new(shape: Shape, rounds: u32, level: f64) -> Self {
        let mut boundary = Self {
            shape,
            rounds,
            level,
            last: None,
        };
        if rounds > 1 {
            boundary.last = boundary.solve_for_last();
        }
        boundary
    }

    /// The level of the interval to use, and to print, at the look after `round` (from 1).
    pub fn level_at(&self, round: u32) -> f64 {
        match self.last {
            Some(last) => level_of(self.critical_at(round, last)).max(self.level),
            None => self.level,
        }
    }

    fn critical_at(&self, round: u32, last: f64) -> f64 {
        match self.shape {
            Shape::Pocock => last,
            Shape::WangTsiatis => {
                let share = f64::from(round) / f64::from(self.rounds);
                (last / share.powf(STEEPNESS)).min(last + MOST_EXCESS)
            }
        }
    }

    fn solve_for_last(&self) -> Option<f64> {
        // The answer lies between no correction and Bonferroni's. The log of the error is close to
        // linear in c², so the search needs only a few integrations.
        let risk = 1.0 - self.level;
        let single_look = normal_critical(self.level)?;
        let bonferroni = normal_quantile_above(risk / (2.0 * f64::from(self.rounds)));
        let square = root_between(single_look.powi(2), bonferroni.powi(2), 1e-4, |square| {
            (risk / self.chance_of_crossing(square.sqrt())).ln()
        });
        Some(square.sqrt())
    }

    /// The chance that the sum is beyond the boundary at any look, by Armitage's recursion.
    fn chance_of_crossing(&self, last: f64) -> f64 {
        let integrated = self.rounds.min(MOST_INTEGRATED_ROUNDS);
        let mut running = Survivors::at_start();
        let mut crossed = 0.0;
        for round in 1..=integrated {
            let limit = self.critical_at(round, last) * f64::from(round).sqrt();
            crossed += running.chance_of_leaving(limit);
            running = running.after_step(limit);
        }
        // Even a walk watched without pause crosses at no more than c·φ(c) per unit of log time.
        let remaining = (f64::from(self.rounds) / f64::from(integrated)).ln();
        crossed + last * normal_density(last) * remaining
    }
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
