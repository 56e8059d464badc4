//! The seeded order of a run's trials, made a block at a time.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use skilltrial_domain::{RunSpec, TrialId};

/// Round after round; in each round the tasks shuffled; in each task's block the arms shuffled.
pub(super) struct Order {
    random: ChaCha8Rng,
    arms: u32,
    tasks: u32,
    rounds: u32,
    round: u32,
    tasks_left: Vec<u32>,
    task: u32,
    arms_left: Vec<u32>,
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
            task: 0,
            arms_left: Vec::new(),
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
    type Item = TrialId;

    fn next(&mut self) -> Option<TrialId> {
        if self.arms_left.is_empty() {
            if self.tasks_left.is_empty() && self.round < self.rounds {
                self.round += 1;
                self.tasks_left = self.shuffled(self.tasks);
            }
            self.task = self.tasks_left.pop()?;
            self.arms_left = self.shuffled(self.arms);
        }
        Some(TrialId {
            round: self.round,
            task: self.task,
            arm: self.arms_left.pop()?,
        })
    }
}
