//! When an arm of a sequential run stops. The scheduler and the report both ask this.

use crate::delta::ScoreTest;
use crate::level::normal_critical;
use crate::{Boundary, MAX_FAULT_SHARE, Shape, Tally, TaskPair, grown_level, rests_on_one_task};

/// No arm is given up before it has had this share of its rounds.
const EARLIEST_FUTILITY: f64 = 0.3;
/// An arm is given up when its trend leaves it under a 5% chance of a verdict.
const FUTILITY_QUANTILE: f64 = 1.645;

/// Why an arm needs no more trials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It has a verdict.
    Decided,
    /// The rounds that are left would most likely give it none.
    Futile,
}

/// The looks of one arm, from its first round to its last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoppingRule {
    shape: Shape,
    level: f64,
    /// For the rounds that were planned at first.
    boundary: Boundary,
    first_rounds: u32,
    /// The most rounds before the run last grew, or zero.
    earlier_rounds: u32,
    rounds: u32,
    needs_two_tasks: bool,
}

impl StoppingRule {
    /// For an arm with up to `rounds` rounds, whose intervals are to hold together at `level`.
    pub fn new(shape: Shape, rounds: u32, level: f64) -> Self {
        Self {
            shape,
            level,
            boundary: Boundary::new(shape, rounds, level),
            first_rounds: rounds,
            earlier_rounds: 0,
            needs_two_tasks: false,
            rounds,
        }
    }

    /// The same, for an arm whose most rounds were each of `earlier` in turn.
    pub fn after(earlier: &[u32], shape: Shape, rounds: u32, level: f64) -> Self {
        let (Some(&first), Some(&last)) = (earlier.first(), earlier.last()) else {
            return Self::new(shape, rounds, level);
        };
        Self::new(shape, first, level)
            .grown_to(last)
            .grown_to(rounds)
    }

    /// The rule after the run has grown to `rounds`. The earlier looks keep their levels.
    #[must_use]
    pub fn grown_to(self, rounds: u32) -> Self {
        Self {
            earlier_rounds: self.rounds,
            rounds,
            ..self
        }
    }

    /// If the tasks stand for a field, a difference that rests on one of them is no verdict.
    #[must_use]
    pub fn with_tasks_of_a_field(self, needs_two_tasks: bool) -> Self {
        Self {
            needs_two_tasks,
            ..self
        }
    }

    /// The level of the interval to use, and to print, at the look after `round` (from 1).
    pub fn level_at(&self, round: u32) -> f64 {
        if round <= self.first_rounds {
            self.boundary.level_at(round)
        } else {
            grown_level(self.level, f64::from(round) / f64::from(self.first_rounds))
        }
    }

    /// Whether an arm stops at the look after `round`, with these results. `worst_fault_share` is
    /// as [`verdict`](crate::verdict) takes it.
    pub fn stop_at(
        &self,
        round: u32,
        tasks: &[TaskPair],
        margin: f64,
        worst_fault_share: f64,
    ) -> Option<Stop> {
        if worst_fault_share > MAX_FAULT_SHARE {
            return None;
        }
        let test = ScoreTest::new(tasks, self.level_at(round))?;
        if test.is_decided(margin) {
            let is_withheld =
                self.needs_two_tasks && !test.accepts_zero() && rests_on_one_task(tasks);
            (!is_withheld).then_some(Stop::Decided)
        } else if self.may_give_up_at(round)
            && self.has_weak_trend(round, test.z())
            && !self.nears_equivalence(round, tasks, margin)
        {
            Some(Stop::Futile)
        } else {
            None
        }
    }

    /// Whoever grows a run wants the rounds that it gave up, too.
    fn may_give_up_at(&self, round: u32) -> bool {
        self.shape == Shape::WangTsiatis
            && round > self.earlier_rounds
            && round < self.rounds
            && self.share_at(round) >= EARLIEST_FUTILITY
    }

    fn has_weak_trend(&self, round: u32, z: f64) -> bool {
        let share = self.share_at(round);
        let needed = normal_critical(self.level_at(self.rounds)).unwrap_or(f64::INFINITY);
        z.abs() / share.sqrt() < needed - FUTILITY_QUANTILE * (1.0 - share).sqrt()
    }

    /// No trend is just what an `equivalent` arm has, if the run is large enough to show that.
    fn nears_equivalence(&self, round: u32, tasks: &[TaskPair], margin: f64) -> bool {
        let growth = 1.0 / self.share_at(round);
        let projected: Vec<_> = tasks
            .iter()
            .map(|task| TaskPair {
                skill: scaled(task.skill, growth),
                baseline: scaled(task.baseline, growth),
            })
            .collect();
        ScoreTest::new(&projected, self.level_at(self.rounds))
            .is_some_and(|test| test.is_decided(margin))
    }

    fn share_at(&self, round: u32) -> f64 {
        f64::from(round) / f64::from(self.rounds)
    }
}

fn scaled(tally: Tally, growth: f64) -> Tally {
    tally.at_same_rate((f64::from(tally.trials) * growth).round() as u32)
}
