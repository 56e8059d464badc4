//! The seeded order of a run's trials, made a block at a time.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use skilltrial_domain::{RunSpec, TrialId};

/// One trial of every arm on one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Block {
    pub round: u32,
    pub task: u32,
}

impl Block {
    pub fn of(trial: TrialId) -> Self {
        Self {
            round: trial.round,
            task: trial.task,
        }
    }

    pub fn trial_of(self, arm: u32) -> TrialId {
        TrialId {
            round: self.round,
            task: self.task,
            arm,
        }
    }
}

/// Round after round; in each round the tasks shuffled; in each task's block the arms shuffled.
pub(super) struct Order {
    random: ChaCha8Rng,
    arms: u32,
    tasks: u32,
    rounds: u32,
    round: u32,
    tasks_left: Vec<u32>,
}

impl Order {
    pub fn new(spec: &RunSpec) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(spec.seed),
            arms: spec.arms.len() as u32,
            tasks: spec.round_size() as u32,
            rounds: spec.rounds,
            round: 0,
            tasks_left: Vec::new(),
        }
    }

    /// Written out, since a library's shuffle may change and a published seed must not.
    fn shuffled(&mut self, count: u32) -> Vec<u32> {
        let mut items: Vec<_> = (0..count).collect();
        for last in (1..items.len()).rev() {
            items.swap(last, (self.random.next_u64() % (last as u64 + 1)) as usize);
        }
        items
    }
}

impl Iterator for Order {
    /// With the order of its arms.
    type Item = (Block, Vec<u32>);

    fn next(&mut self) -> Option<Self::Item> {
        if self.tasks_left.is_empty() && self.round < self.rounds {
            self.round += 1;
            self.tasks_left = self.shuffled(self.tasks);
        }
        let block = Block {
            round: self.round,
            task: self.tasks_left.pop()?,
        };
        let mut arms = self.shuffled(self.arms);
        arms.reverse();
        Some((block, arms))
    }
}
