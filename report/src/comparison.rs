//! One skill against the baseline.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skilltrial_domain::{CaveatCode, Group};
use skilltrial_stats::{self as stats, Boundary, Tally, TaskPair, TaskSamples};

use crate::{Row, Stopping};

/// A difference and its interval, as fractions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The skill's figure less the baseline's.
    pub delta: f64,
    /// The interval's lower end.
    pub lo: f64,
    /// Its upper end.
    pub hi: f64,
}

/// An interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// The lower end.
    pub lo: f64,
    /// The upper end.
    pub hi: f64,
}

/// The skill's mean over the baseline's. Data that never varies gives no interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    /// The ratio.
    pub ratio: f64,
    /// The interval's lower end.
    pub lo: Option<f64>,
    /// Its upper end.
    pub hi: Option<f64>,
}

/// What a run says of one skill. `docs/statistics.md` has the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The interval is above zero.
    Helps,
    /// The interval is below zero.
    Hurts,
    /// The interval is within the margin.
    Equivalent,
    /// None of those, or the tasks could not tell the arms apart.
    Inconclusive,
    /// Too many trials met faults, the agent always crashed, or a part of the arm was broken.
    Invalid,
}

impl Verdict {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Helps => "helps",
            Self::Hurts => "hurts",
            Self::Equivalent => "equivalent",
            Self::Inconclusive => "inconclusive",
            Self::Invalid => "invalid",
        }
    }
}

/// A skill against the baseline. For the baseline itself every field is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Comparison {
    /// The verdict.
    pub verdict: Option<Verdict>,
    /// Why these trials can't give a finding, if they can't.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<CaveatCode>,
    /// The level of its intervals.
    pub level: Option<f64>,
    /// Δ in pass rate, on these tasks.
    pub delta: Option<Estimate>,
    /// The interval for tasks like these.
    pub delta_like_these: Option<Range>,
    /// Δ by outcome graders alone.
    pub outcome_delta: Option<Estimate>,
    /// Δ by process graders alone.
    pub process_delta: Option<Estimate>,
    /// Δ in score.
    pub score_delta: Option<Estimate>,
    /// The ratio of the agent's spend.
    pub cost_ratio: Option<Ratio>,
    /// The ratio of its tokens.
    pub token_ratio: Option<Ratio>,
    /// The ratio of its time.
    pub time_ratio: Option<Ratio>,
    /// How many tasks have graded trials in both arms.
    pub shared_tasks: Option<usize>,
    /// Whether both arms passed every trial of those.
    pub saturated: Option<bool>,
    /// For an inconclusive verdict: further trials per task that would decide it at these rates.
    pub more_trials: Option<u32>,
    /// The baseline's pass rate in the rounds that were compared.
    pub baseline_pass_rate: Option<f64>,
    /// The round after which the arm was decided and stopped.
    pub stopped_after: Option<u32>,
}

impl Comparison {
    /// Any arm's trials against any other's, in a run of fixed size.
    pub fn between(skill: &[&Row], baseline: &[&Row], level: f64, margin: f64) -> Self {
        Look::whole(skill, baseline, level).compare(margin)
    }

    /// The same for two versions of a skill. That both always pass is a finding if `bare` does not.
    pub fn between_versions(
        versions: [&[&Row]; 2],
        bare: &[&Row],
        level: f64,
        margin: f64,
    ) -> Self {
        let look = Look::whole(versions[0], versions[1], level);
        Look {
            third_arm: bare.to_vec(),
            ..look
        }
        .compare(margin)
    }
}

/// Each task's graded trials: the skill's, then the baseline's.
struct Paired<'a>(Vec<[Vec<&'a Row>; 2]>);

impl<'a> Paired<'a> {
    fn new(arms: [&[&'a Row]; 2]) -> Self {
        let mut tasks = BTreeMap::<&str, [Vec<&Row>; 2]>::new();
        for (side, rows) in arms.into_iter().enumerate() {
            for row in rows.iter().filter(|row| !row.is_fault()) {
                tasks.entry(&row.task).or_default()[side].push(row);
            }
        }
        Self(
            tasks
                .into_values()
                .filter(|sides| sides.iter().all(|rows| !rows.is_empty()))
                .collect(),
        )
    }

    fn tallies(&self, measure: impl Fn(&Row) -> Option<f64>) -> Vec<TaskPair> {
        let tally = |rows: &[&Row]| {
            let values = rows.iter().filter_map(|row| measure(row));
            values.fold(Tally::default(), |sum, value| Tally {
                passes: sum.passes + value,
                trials: sum.trials + 1,
            })
        };
        self.0
            .iter()
            .map(|[skill, baseline]| TaskPair {
                skill: tally(skill),
                baseline: tally(baseline),
            })
            .collect()
    }

    fn passes(&self) -> Vec<TaskPair> {
        self.tallies(|row| Some(row.pass.into()))
    }

    fn clusters(&self) -> Vec<Vec<TaskPair>> {
        let mut clusters = BTreeMap::<&str, Vec<TaskPair>>::new();
        for ([skill, _], pair) in self.0.iter().zip(self.passes()) {
            clusters
                .entry(skill[0].cluster.as_ref().unwrap_or(&skill[0].task))
                .or_default()
                .push(pair);
        }
        clusters.into_values().collect()
    }

    /// `None` if any trial lacks the figure, since those that do may well be the dearest.
    fn ratio(&self, measure: fn(&Row) -> Option<f64>, level: f64) -> Option<Ratio> {
        if self
            .0
            .iter()
            .flatten()
            .flatten()
            .any(|row| measure(row).is_none())
        {
            return None;
        }
        let values = |rows: &[&Row]| rows.iter().filter_map(|row| measure(row)).collect();
        let samples = |[skill, baseline]: &[Vec<&Row>; 2]| TaskSamples {
            skill: values(skill),
            baseline: values(baseline),
        };
        let found = stats::ratio(&self.0.iter().map(samples).collect::<Vec<_>>(), level)?;
        Some(Ratio {
            ratio: found.ratio,
            lo: found.interval.map(|i| i.lo),
            hi: found.interval.map(|i| i.hi),
        })
    }
}

/// The rows that a comparison rests on, and its level.
pub(crate) struct Look<'a> {
    pub skill: Vec<&'a Row>,
    pub baseline: Vec<&'a Row>,
    /// It shows whether the tasks can tell any arms apart.
    third_arm: Vec<&'a Row>,
    level: f64,
    stopped_after: Option<u32>,
}

impl<'a> Look<'a> {
    /// Every row, for a run of fixed size.
    pub fn whole(skill: &[&'a Row], baseline: &[&'a Row], level: f64) -> Self {
        Self {
            skill: skill.to_vec(),
            baseline: baseline.to_vec(),
            third_arm: Vec::new(),
            level,
            stopped_after: None,
        }
    }

    /// The first complete round that decides the arm, or else the last complete one.
    ///
    /// Trials that were already running at that moment are left out: the level holds only there.
    pub fn sequential(
        skill: &[&'a Row],
        baseline: &[&'a Row],
        rule: Stopping,
        margin: f64,
    ) -> Self {
        let boundary = Boundary::new(
            rule.max_trials,
            stats::corrected_level(rule.skills as usize),
        );
        let mut look = Self::whole(&[], &[], boundary.level_at(1));
        for round in 1..=rule.max_trials {
            let in_round = |rows: &[&'a Row]| {
                rows.iter()
                    .copied()
                    .filter(|row| row.trial == round)
                    .collect::<Vec<_>>()
            };
            let more_skill = in_round(skill);
            let more_baseline = in_round(baseline);
            if more_skill.len().min(more_baseline.len()) < rule.tasks as usize {
                break;
            }
            look.skill.extend(more_skill);
            look.baseline.extend(more_baseline);
            look.level = boundary.level_at(round);
            let passes = Paired::new([&look.skill, &look.baseline]).passes();
            if look.verdict(&passes, margin).is_decided() {
                look.stopped_after = Some(round).filter(|round| *round < rule.max_trials);
                break;
            }
        }
        look
    }

    fn verdict(&self, passes: &[TaskPair], margin: f64) -> stats::Verdict {
        let interval = stats::delta(passes, self.level).map(|delta| delta.interval);
        stats::verdict(interval, margin, self.worst_share(Row::is_fault))
    }

    /// The share of trials of which that holds, in whichever arm has more.
    fn worst_share(&self, holds: fn(&Row) -> bool) -> f64 {
        share(&self.skill, holds).max(share(&self.baseline, holds))
    }

    fn reason_to_withhold(&self, paired: &Paired, margin: f64) -> Option<CaveatCode> {
        let compared = || paired.0.iter().flatten().flatten();
        let graded = || compared().chain(self.third_arm.iter().filter(|row| !row.is_fault()));
        if self.worst_share(Row::is_fault) > stats::MAX_FAULT_SHARE {
            Some(CaveatCode::TooManyFaults)
        } else if paired.0.is_empty() {
            Some(CaveatCode::NotCompared)
        } else if self.worst_share(|row| !row.broken.is_empty()) > stats::MAX_FAULT_SHARE {
            Some(CaveatCode::ArmBroken)
        } else if compared().all(|row| !row.pass && row.agent_error().is_some()) {
            Some(CaveatCode::AllCrashed)
        } else if graded().all(|row| row.pass) {
            Some(CaveatCode::AllPassed)
        } else if graded().all(|row| !row.pass) {
            Some(CaveatCode::AllFailed)
        } else if !self.survives_lost_attempts(paired, margin) {
            Some(CaveatCode::LostAttempts)
        } else {
            None
        }
    }

    /// Longer attempts meet more faults, so leaving those out or retrying them selects on the outcome.
    fn survives_lost_attempts(&self, paired: &Paired, margin: f64) -> bool {
        if self
            .skill
            .iter()
            .chain(&self.baseline)
            .all(|row| row.attempts_lost() == 0)
        {
            return true;
        }
        let verdict = self.verdict(&paired.passes(), margin);
        let holds =
            |as_passes| self.verdict(&self.with_lost_attempts(as_passes), margin) == verdict;
        !verdict.is_decided() || (holds(true) && holds(false))
    }

    fn with_lost_attempts(&self, as_passes: bool) -> Vec<TaskPair> {
        let mut tasks = BTreeMap::<&str, [Tally; 2]>::new();
        for (side, rows) in [&self.skill, &self.baseline].into_iter().enumerate() {
            for row in rows {
                let tally = &mut tasks.entry(&row.task).or_default()[side];
                let lost = row.attempts_lost();
                tally.trials = tally
                    .trials
                    .saturating_add(lost)
                    .saturating_add(u32::from(!row.is_fault()));
                tally.passes += f64::from(row.pass) + if as_passes { f64::from(lost) } else { 0.0 };
            }
        }
        let shared = tasks
            .into_values()
            .filter(|sides| sides.iter().all(|tally| tally.trials > 0));
        shared
            .map(|[skill, baseline]| TaskPair { skill, baseline })
            .collect()
    }

    /// Whether some task both passed and failed, in one arm or across the two.
    pub fn has_varied_task(&self) -> bool {
        let paired = Paired::new([&self.skill, &self.baseline]);
        paired
            .0
            .iter()
            .any(|arms| arms.iter().flatten().any(|row| row.pass != arms[0][0].pass))
    }

    /// Δ in pass rate on the tasks whose rows are `chosen`.
    pub fn delta_among(&self, chosen: impl Fn(&Row) -> bool) -> Option<Estimate> {
        let [skill, baseline] = [&self.skill, &self.baseline].map(|rows| {
            rows.iter()
                .copied()
                .filter(|row| chosen(row))
                .collect::<Vec<_>>()
        });
        self.estimate(&Paired::new([&skill, &baseline]).passes())
    }

    fn estimate(&self, pairs: &[TaskPair]) -> Option<Estimate> {
        let found = stats::delta(pairs, self.level)?;
        Some(Estimate {
            delta: found.delta,
            lo: found.interval.lo,
            hi: found.interval.hi,
        })
    }

    pub fn compare(&self, margin: f64) -> Comparison {
        let paired = Paired::new([&self.skill, &self.baseline]);
        let level = self.level;
        let estimate = |pairs: &[TaskPair]| self.estimate(pairs);
        let by_group =
            |group| estimate(&paired.tallies(|row| row.passed_group(group).map(f64::from)));
        let passes = paired.passes();
        let withheld = self.reason_to_withhold(&paired, margin);
        let verdict = match self.verdict(&passes, margin) {
            _ if withheld.is_some_and(CaveatCode::invalidates) => Verdict::Invalid,
            _ if withheld.is_some() => Verdict::Inconclusive,
            stats::Verdict::Helps => Verdict::Helps,
            stats::Verdict::Hurts => Verdict::Hurts,
            stats::Verdict::Equivalent => Verdict::Equivalent,
            stats::Verdict::Inconclusive => Verdict::Inconclusive,
            stats::Verdict::Invalid => Verdict::Invalid,
        };
        let more_trials = if verdict == Verdict::Inconclusive && withheld.is_none() {
            stats::more_rounds_to_decide(&passes, level, margin)
        } else {
            None
        };
        Comparison {
            verdict: Some(verdict),
            withheld,
            level: Some(level),
            delta: estimate(&passes),
            delta_like_these: stats::delta_like_these(&paired.clusters(), level)
                .map(|i| Range { lo: i.lo, hi: i.hi }),
            outcome_delta: by_group(Group::Outcome),
            process_delta: by_group(Group::Process),
            score_delta: estimate(&paired.tallies(|row| row.score)),
            cost_ratio: paired.ratio(Row::comparable_cost, level),
            token_ratio: paired.ratio(Row::tokens, level),
            time_ratio: paired.ratio(|row| row.duration_ms, level),
            shared_tasks: Some(passes.len()),
            saturated: paired
                .0
                .iter()
                .flatten()
                .flatten()
                .map(|row| row.pass)
                .min(),
            more_trials,
            baseline_pass_rate: crate::summary::mean(
                self.baseline
                    .iter()
                    .filter(|row| !row.is_fault())
                    .map(|row| row.pass.into()),
            ),
            stopped_after: self.stopped_after,
        }
    }
}

/// The share of those trials of which something holds.
pub(crate) fn share(rows: &[&Row], holds: fn(&Row) -> bool) -> f64 {
    rows.iter().filter(|row| holds(row)).count() as f64 / rows.len().max(1) as f64
}
