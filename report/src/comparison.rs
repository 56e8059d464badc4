//! One skill against the baseline.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skilltrial_domain::Group;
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
    /// None of those.
    Inconclusive,
    /// Too many trials met faults.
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
            tasks.into_values().filter(|sides| sides.iter().all(|rows| !rows.is_empty())).collect(),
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
            .map(|[skill, baseline]| TaskPair { skill: tally(skill), baseline: tally(baseline) })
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

    fn ratio(&self, measure: fn(&Row) -> Option<f64>, level: f64) -> Option<Ratio> {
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
    baseline: Vec<&'a Row>,
    level: f64,
    stopped_after: Option<u32>,
}

impl<'a> Look<'a> {
    /// Every row, for a run of fixed size.
    pub fn whole(skill: &[&'a Row], baseline: &[&'a Row], level: f64) -> Self {
        Self { skill: skill.to_vec(), baseline: baseline.to_vec(), level, stopped_after: None }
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
        let boundary = Boundary::new(rule.max_trials, stats::corrected_level(rule.skills as usize));
        let mut look = Self::whole(&[], &[], boundary.level_at(1));
        for round in 1..=rule.max_trials {
            let in_round = |rows: &[&'a Row]| {
                rows.iter().copied().filter(|row| row.trial == round).collect::<Vec<_>>()
            };
            let (more_skill, more_baseline) = (in_round(skill), in_round(baseline));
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
        let fault_share = |rows: &[&Row]| {
            rows.iter().filter(|row| row.is_fault()).count() as f64 / rows.len().max(1) as f64
        };
        let interval = stats::delta(passes, self.level).map(|delta| delta.interval);
        stats::verdict(interval, margin, fault_share(&self.skill).max(fault_share(&self.baseline)))
    }

    /// Δ in pass rate on the tasks whose rows are `chosen`.
    pub fn delta_among(&self, chosen: impl Fn(&Row) -> bool) -> Option<Estimate> {
        let [skill, baseline] = [&self.skill, &self.baseline]
            .map(|rows| rows.iter().copied().filter(|row| chosen(row)).collect::<Vec<_>>());
        self.estimate(&Paired::new([&skill, &baseline]).passes())
    }

    fn estimate(&self, pairs: &[TaskPair]) -> Option<Estimate> {
        let found = stats::delta(pairs, self.level)?;
        Some(Estimate { delta: found.delta, lo: found.interval.lo, hi: found.interval.hi })
    }

    pub fn compare(&self, margin: f64) -> Comparison {
        let (paired, level) = (Paired::new([&self.skill, &self.baseline]), self.level);
        let estimate = |pairs: &[TaskPair]| self.estimate(pairs);
        let by_group =
            |group| estimate(&paired.tallies(|row| row.passed_group(group).map(f64::from)));
        let passes = paired.passes();
        let verdict = match self.verdict(&passes, margin) {
            stats::Verdict::Helps => Verdict::Helps,
            stats::Verdict::Hurts => Verdict::Hurts,
            stats::Verdict::Equivalent => Verdict::Equivalent,
            stats::Verdict::Inconclusive => Verdict::Inconclusive,
            stats::Verdict::Invalid => Verdict::Invalid,
        };
        let undecided = Some(&passes).filter(|_| verdict == Verdict::Inconclusive);
        Comparison {
            verdict: Some(verdict),
            level: Some(level),
            delta: estimate(&passes),
            delta_like_these: stats::delta_like_these(&paired.clusters(), level)
                .map(|i| Range { lo: i.lo, hi: i.hi }),
            outcome_delta: by_group(Group::Outcome),
            process_delta: by_group(Group::Process),
            score_delta: estimate(&paired.tallies(|row| row.score)),
            cost_ratio: paired.ratio(|row| row.cost_usd, level),
            token_ratio: paired.ratio(Row::tokens, level),
            time_ratio: paired.ratio(|row| row.duration_ms, level),
            shared_tasks: Some(passes.len()),
            saturated: paired.0.iter().flatten().flatten().map(|row| row.pass).min(),
            more_trials: undecided
                .and_then(|passes| stats::more_rounds_to_decide(passes, level, margin)),
            baseline_pass_rate: crate::summary::mean(
                self.baseline.iter().filter(|row| !row.is_fault()).map(|row| row.pass.into()),
            ),
            stopped_after: self.stopped_after,
        }
    }
}
