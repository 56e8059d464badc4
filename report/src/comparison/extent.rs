//! How far a comparison reaches into a run's trials, and at which level.

use std::collections::{BTreeMap, HashMap};

use skilltrial_domain::{DEFAULT_MARGIN, Size};
use skilltrial_stats::{self as stats, Shape, Stop, StoppingRule};

use super::{Look, paired::Paired};
use crate::{Row, Stopping, aggregate::select};

/// How a look came by its level, and so which level a later one would have.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// Every trial of a run of fixed size. `level` is that of its first look, at `first_trials`.
    Whole { level: f64, first_trials: f64 },
    /// The rounds up to `round`, of at most `most_rounds`.
    Rounds {
        rule: StoppingRule,
        round: u32,
        most_rounds: u32,
        stop: Option<Stop>,
    },
}

impl Extent {
    /// The level that a look at `trials` of the arm would have, after `more` rounds.
    pub fn level_after(self, more: u32, trials: usize) -> f64 {
        match self {
            Self::Whole {
                level,
                first_trials,
            } => stats::grown_level(level, trials as f64 / first_trials),
            Self::Rounds { rule, round, .. } => rule.level_at(round + more),
        }
    }

    /// The round after which the arm stopped for that reason, if that spared it any.
    pub fn stopped_after(self, reason: Stop) -> Option<u32> {
        match self {
            Self::Rounds {
                round,
                most_rounds,
                stop,
                ..
            } if stop == Some(reason) && round < most_rounds => Some(round),
            _ => None,
        }
    }
}

impl<'a> Look<'a> {
    /// By the rules that the rows' own run had. `level` is for a run of fixed size that never grew.
    ///
    /// Only the rows that are `in_field` bear on the verdict.
    pub fn of(
        skill: &[&'a Row],
        baseline: &[&'a Row],
        in_field: impl Fn(&Row) -> bool,
        level: f64,
    ) -> Self {
        let sides = skill.first().into_iter().chain(baseline.first());
        let looks = sides.map(|row| row.earlier_looks());
        let looks = looks.max_by_key(|looks| looks.len()).unwrap_or_default();
        if let Some(stopping) = skill.first().and_then(|row| row.until_decided) {
            return Self::sequential(skill, baseline, in_field, stopping, looks);
        }
        let mut look = Self::whole(&[], &[], level);
        look.add(skill, baseline, &in_field);
        let first_trials = match looks.first() {
            Some(size) => size.blocks(),
            None => look.skill.len() as f64,
        };
        look.extent = Extent::Whole {
            level,
            first_trials,
        };
        if !looks.is_empty() {
            look.level = look.extent.level_after(0, look.skill.len());
        }
        look
    }

    /// The first complete round that stops the arm, or else the last complete one.
    ///
    /// Trials that were already running at that moment are left out: the level holds only there.
    fn sequential(
        skill: &[&'a Row],
        baseline: &[&'a Row],
        in_field: impl Fn(&Row) -> bool,
        stopping: Stopping,
        looks: &[Size],
    ) -> Self {
        let shape = if stopping.adaptive {
            Shape::WangTsiatis
        } else {
            Shape::Pocock
        };
        let earlier = Vec::from_iter(looks.iter().map(|size| size.trials));
        let level = stats::corrected_level(stopping.skills as usize);
        let most_rounds = stopping.max_trials;
        let is_generated = skill.iter().any(|row| !row.written_for.is_empty());
        let rule = StoppingRule::after(&earlier, shape, most_rounds, level)
            .with_tasks_of_a_field(stopping.adaptive && is_generated);
        // The run stopped by its own margin, whichever its report is given.
        let margin = skill[0].margin.unwrap_or(DEFAULT_MARGIN);

        let mut rounds = pairs_by_round(skill, baseline);
        let mut look = Self::whole(&[], &[], rule.level_at(1));
        let mut round = 0;
        let mut stop = None;
        while round < most_rounds && stop.is_none() {
            let pairs = rounds.remove(&(round + 1)).unwrap_or_default();
            if pairs.len() < stopping.tasks as usize {
                break;
            }
            round += 1;
            let (skill, baseline): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            look.add(&skill, &baseline, &in_field);
            look.level = rule.level_at(round);
            let passes = Paired::new(&look.skill, &look.baseline).passes();
            stop = rule.stop_at(round, &passes, margin, look.worst_share(Row::is_fault));
        }
        look.extent = Extent::Rounds {
            rule,
            round,
            most_rounds,
            stop,
        };
        look
    }

    fn add(&mut self, skill: &[&'a Row], baseline: &[&'a Row], in_field: impl Fn(&Row) -> bool) {
        self.skill.extend(select(skill, &in_field));
        self.baseline.extend(select(baseline, &in_field));
        self.other_skill.extend(select(skill, |row| !in_field(row)));
        self.other_baseline
            .extend(select(baseline, |row| !in_field(row)));
    }
}

/// The two arms' trials of each block, by the look that the block came in.
fn pairs_by_round<'a>(
    skill: &[&'a Row],
    baseline: &[&'a Row],
) -> BTreeMap<u32, Vec<(&'a Row, &'a Row)>> {
    let baseline: HashMap<_, _> = baseline
        .iter()
        .map(|&row| ((&row.task, row.trial), row))
        .collect();
    let mut rounds = BTreeMap::<_, Vec<_>>::new();
    for &row in skill {
        if let Some(&other) = baseline.get(&(&row.task, row.trial)) {
            let round = row.look.or(other.look).unwrap_or(row.trial);
            rounds.entry(round).or_default().push((row, other));
        }
    }
    rounds
}
