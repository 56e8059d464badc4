//! A simulated run with `--until-decided`, which takes its blocks as the scheduler gives them.

use skilltrial_stats::{
    Delta, EVEN_ROUNDS, StoppingRule, TaskPair, Verdict, delta, verdict, worth_of_block,
};

use crate::trials::{MARGIN, Random, add_rounds, add_trials};
use crate::worlds::Rates;

pub struct Sequential<'a> {
    tasks: &'a [Rates],
    pairs: Vec<TaskPair>,
    pub rounds: u32,
}

impl<'a> Sequential<'a> {
    pub fn new(tasks: &'a [Rates]) -> Self {
        Self {
            tasks,
            pairs: vec![TaskPair::default(); tasks.len()],
            rounds: 0,
        }
    }

    /// Goes on until the rule stops it, or it has had `most_rounds`.
    pub fn run(&mut self, rule: &StoppingRule, most_rounds: u32, random: &mut Random) -> Verdict {
        while self.rounds < most_rounds {
            self.add_round(random);
            if rule
                .stop_at(self.rounds, &self.pairs, MARGIN, 0.0)
                .is_some()
            {
                break;
            }
        }
        verdict(Some(self.delta(rule).interval), MARGIN, 0.0)
    }

    pub fn delta(&self, rule: &StoppingRule) -> Delta {
        delta(&self.pairs, rule.level_at(self.rounds)).expect("every task has trials")
    }

    fn add_round(&mut self, random: &mut Random) {
        self.rounds += 1;
        if self.rounds <= EVEN_ROUNDS {
            add_rounds(&mut self.pairs, self.tasks, 1, random);
            return;
        }
        for _ in self.tasks {
            let (pair, rates) = self
                .pairs
                .iter_mut()
                .zip(self.tasks)
                .max_by(|(a, _), (b, _)| worth(a).total_cmp(&worth(b)))
                .expect("there are tasks");
            add_trials(&mut pair.skill, rates.skill, 1, random);
            add_trials(&mut pair.baseline, rates.baseline, 1, random);
        }
    }
}

fn worth(pair: &TaskPair) -> f64 {
    worth_of_block(pair.pooled(), pair.skill.trials)
}
