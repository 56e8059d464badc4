//! Gives each block of a sequential run to the task on which it tells most.

use std::collections::BTreeMap;

use skilltrial_domain::RunSpec;
use skilltrial_stats::{EVEN_ROUNDS, worth_of_block};

use super::{looks::Looks, order::Block};

pub(super) struct Allocation {
    /// By task: how many blocks it has been given.
    blocks: Vec<u32>,
    /// Tasks that were written for the same skills. A suite keeps its share of every round, so that
    /// one skill's field takes nothing from another's.
    suites: Vec<Vec<u32>>,
    /// By task: an index into `suites`.
    suite_of: Vec<usize>,
}

impl Allocation {
    pub fn new(spec: &RunSpec) -> Self {
        let mut by_skills = BTreeMap::<_, Vec<u32>>::new();
        for (index, task) in (0..).zip(&spec.tasks) {
            by_skills.entry(&task.written_for).or_default().push(index);
        }
        let suites: Vec<_> = by_skills.into_values().collect();
        let mut suite_of = vec![0; spec.tasks.len()];
        for (suite, tasks) in suites.iter().enumerate() {
            for task in tasks {
                suite_of[*task as usize] = suite;
            }
        }
        Self {
            blocks: vec![0; spec.tasks.len()],
            suites,
            suite_of,
        }
    }

    /// The block that takes the place of `planned`.
    pub fn choose(&self, planned: Block, looks: &Looks) -> Block {
        if planned.round <= EVEN_ROUNDS {
            return planned;
        }
        let mut best = planned.task;
        let mut most = self.worth(best, looks);
        for &task in &self.suites[self.suite_of[planned.task as usize]] {
            let worth = self.worth(task, looks);
            if worth > most {
                best = task;
                most = worth;
            }
        }
        Block {
            round: self.blocks[best as usize] + 1,
            task: best,
        }
    }

    pub fn count(&mut self, block: Block) {
        self.blocks[block.task as usize] += 1;
    }

    fn worth(&self, task: u32, looks: &Looks) -> f64 {
        worth_of_block(looks.pooled(task), self.blocks[task as usize])
    }
}
