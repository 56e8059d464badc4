//! One machine's share of a run.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Problem, TrialId};

/// The most shards of one run.
const MAX_SHARDS: u32 = 10_000;

/// A share of whole blocks, so that the arms of a task always meet the same machine and moment.
///
/// Blocks are dealt out in turn, whatever the seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// Which share this is, from 1.
    pub fn index(self) -> u32 {
        self.index
    }

    /// How many shares there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// Whether it has this trial of a run of so many tasks.
    pub fn holds(self, trial: TrialId, tasks: usize) -> bool {
        let block = u64::from(trial.round - 1) * tasks as u64 + u64::from(trial.task);
        block % u64::from(self.count) == u64::from(self.index - 1)
    }

    /// How many of a run's blocks it has.
    pub fn share_of(self, blocks: u64) -> u64 {
        blocks
            .saturating_sub(u64::from(self.index - 1))
            .div_ceil(self.count.into())
    }
}

impl FromStr for Shard {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if let Some((index, count)) = text.split_once('/')
            && let Ok(index) = index.trim().parse()
            && let Ok(count) = count.trim().parse()
            && (1..=count).contains(&index)
            && count <= MAX_SHARDS
        {
            return Ok(Self { index, count });
        }
        Err(Problem::new(
            "that is no shard",
            format!("give I/N, as in 1/4, with I from 1 to N and N at most {MAX_SHARDS}"),
        ))
    }
}

impl TryFrom<String> for Shard {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holders(shards: &[Shard], trial: TrialId, tasks: u32) -> Vec<&Shard> {
        shards
            .iter()
            .filter(|shard| shard.holds(trial, tasks as usize))
            .collect()
    }

    #[test]
    fn each_block_is_in_one_shard_and_the_shares_are_even() {
        for (tasks, rounds, count) in [(1, 7, 3), (4, 3, 4), (5, 2, 10), (13, 3, 4), (3, 1, 1)] {
            let shards: Vec<_> = (1..=count).map(|index| Shard { index, count }).collect();
            let mut held = vec![0; shards.len()];
            for round in 1..=rounds {
                for task in 0..tasks {
                    let trial = TrialId {
                        round,
                        task,
                        arm: 0,
                    };
                    let of_trial = holders(&shards, trial, tasks);
                    assert_eq!(of_trial.len(), 1);
                    assert_eq!(
                        of_trial,
                        holders(&shards, TrialId { arm: 1, ..trial }, tasks)
                    );
                    held[of_trial[0].index as usize - 1] += 1;
                }
            }
            let shares = shards
                .iter()
                .map(|shard| shard.share_of((tasks * rounds).into()));
            assert_eq!(held, Vec::from_iter(shares));
            assert!(held[0] - held[held.len() - 1] <= 1);
        }
    }

    #[test]
    fn a_shard_is_counted_from_one() {
        assert_eq!(" 2 / 4".parse(), Ok(Shard { index: 2, count: 4 }));
        for wrong in ["0/4", "5/4", "1/0", "1", "1/4/2", "-1/4", "1/10001"] {
            assert!(wrong.parse::<Shard>().is_err(), "{wrong}");
        }
    }
}
