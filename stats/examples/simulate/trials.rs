//! Simulated trials, judged by the crate as a real run would be.

use std::collections::HashMap;
use std::fmt;

use rand::{RngExt, SeedableRng};
use skilltrial_stats::{Delta, Tally, TaskPair, Verdict, delta, verdict};

use crate::worlds::Rates;

pub type Random = rand_chacha::ChaCha8Rng;

pub const LEVEL: f64 = 0.95;
pub const MARGIN: f64 = 0.05;
pub const LEAST_COVERAGE: f64 = 0.93;
/// Enough to put the standard error of a figure near 95% at 0.2 points.
pub const RUNS: u32 = 10_000;

/// `count` as a share of [`RUNS`].
pub fn per_run(count: u32) -> f64 {
    f64::from(count) / f64::from(RUNS)
}

/// Every figure starts from the same seed, so adding a row or a world changes no other.
pub fn seeded() -> Random {
    Random::seed_from_u64(0)
}

/// For the trials of suites that were drawn from [`seeded`] beforehand.
pub fn seeded_apart() -> Random {
    Random::seed_from_u64(1)
}

#[derive(Clone, Copy, PartialEq)]
pub struct Design {
    pub tasks: usize,
    pub trials: u32,
}

pub const fn design(tasks: usize, trials: u32) -> Design {
    Design { tasks, trials }
}

pub const DESIGNS: [Design; 6] = [
    design(1, 8),
    design(2, 3),
    design(6, 1),
    design(6, 3),
    design(12, 8),
    design(20, 5),
];

impl fmt::Display for Design {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} × {}", self.tasks, self.trials)
    }
}

pub fn add_trials(tally: &mut Tally, rate: f64, trials: u32, random: &mut Random) {
    let mut passes = 0;
    for _ in 0..trials {
        passes += u32::from(random.random::<f64>() < rate);
    }
    tally.passes += f64::from(passes);
    tally.trials += trials;
}

pub fn add_rounds(pairs: &mut [TaskPair], tasks: &[Rates], rounds: u32, random: &mut Random) {
    for (pair, rates) in pairs.iter_mut().zip(tasks) {
        add_trials(&mut pair.skill, rates.skill, rounds, random);
        add_trials(&mut pair.baseline, rates.baseline, rounds, random);
    }
}

pub fn run(tasks: &[Rates], rounds: u32, random: &mut Random) -> Vec<TaskPair> {
    let mut pairs = vec![TaskPair::default(); tasks.len()];
    add_rounds(&mut pairs, tasks, rounds, random);
    pairs
}

/// Calls `delta`, remembering its answers: small and saturated runs repeat all the time.
#[derive(Default)]
pub struct Judge {
    answers: HashMap<(u64, Vec<Counts>), Delta>,
}

/// One task's tallies, in a form that can be hashed.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Counts {
    trials: u16,
    skill_passes: u16,
    baseline_passes: u16,
}

impl Counts {
    fn of(pair: &TaskPair) -> Self {
        Self {
            trials: pair.skill.trials as u16,
            skill_passes: pair.skill.passes as u16,
            baseline_passes: pair.baseline.passes as u16,
        }
    }
}

impl Judge {
    /// Expects whole passes, and as many trials in one arm as in the other.
    pub fn delta(&mut self, pairs: &[TaskPair], level: f64) -> Delta {
        let mut key: Vec<_> = pairs.iter().map(Counts::of).collect();
        key.sort_unstable();
        let answer = self.answers.entry((level.to_bits(), key));
        *answer.or_insert_with(|| delta(pairs, level).expect("every task has trials"))
    }

    pub fn verdict(&mut self, pairs: &[TaskPair], level: f64) -> Verdict {
        verdict(Some(self.delta(pairs, level).interval), MARGIN, 0.0)
    }
}
