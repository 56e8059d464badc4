//! One arm against the baseline.

mod extent;
mod look;
mod next_step;
mod paired;

pub(crate) use look::Look;
pub use next_step::{NextStep, Purchase};
use serde::{Deserialize, Serialize};
use skilltrial_domain::CaveatCode;

use crate::Row;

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

/// What a run says of one skill. `docs/concepts/statistics.md` has the rules.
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

/// How an arm's cost compares with the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CostVerdict {
    /// It is shown to be lower.
    Cheaper,
    /// It is shown to be higher.
    Dearer,
    /// Neither, or the cost is unknown.
    Inconclusive,
}

impl CostVerdict {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cheaper => "cheaper",
            Self::Dearer => "dearer",
            Self::Inconclusive => "inconclusive",
        }
    }
}

/// What to do with an arm. `docs/concepts/statistics.md` has the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It helps, or it is cheaper and no worse beyond the margin.
    Adopt,
    /// It hurts, or it is dearer and no better beyond the margin.
    Drop,
    /// Neither is shown, or the verdict is withheld.
    Undecided,
}

impl Decision {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Adopt => "adopt",
            Self::Drop => "drop",
            Self::Undecided => "undecided",
        }
    }
}

/// An arm against the baseline. For the baseline itself every field is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Comparison {
    /// The verdict.
    pub verdict: Option<Verdict>,
    /// The verdict on its cost.
    pub cost_verdict: Option<CostVerdict>,
    /// What follows from both.
    pub decision: Option<Decision>,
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
    /// The same on a typical task, at a level with half the risk.
    pub typical_cost_ratio: Option<Ratio>,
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
    /// How to get those.
    pub next_step: Option<NextStep>,
    /// The baseline's pass rate on the tasks and rounds that were compared.
    pub baseline_pass_rate: Option<f64>,
    /// The round after which the arm was decided and stopped.
    pub stopped_after: Option<u32>,
    /// The round after which it was stopped because no verdict was in reach.
    pub given_up_after: Option<u32>,
}

impl Comparison {
    /// The typical cost ratio, where the cost verdict rests on that and not on the ratio of the bills.
    pub(crate) fn deciding_typical_cost(&self) -> Option<Ratio> {
        let bill = self.cost_ratio?;
        let holds_one = bill.lo? <= 1.0 && 1.0 <= bill.hi?;
        if holds_one && self.cost_verdict? != CostVerdict::Inconclusive {
            self.typical_cost_ratio
        } else {
            None
        }
    }

    /// Takes back its findings and keeps its figures, for a run that is short of its planned size.
    ///
    /// The level holds for one look. A finding at each stop on the way would add chances of a fluke.
    pub(crate) fn withhold_until_finished(&mut self) {
        if matches!(self.verdict, None | Some(Verdict::Invalid)) {
            return;
        }
        self.verdict = Some(Verdict::Inconclusive);
        self.cost_verdict = Some(CostVerdict::Inconclusive);
        self.decision = Some(Decision::Undecided);
        self.more_trials = None;
        self.withheld.get_or_insert(CaveatCode::Incomplete);
    }

    /// Any arm's trials against any other's. If their run stopped arms early, one must be its baseline.
    pub fn between(skill: &[&Row], baseline: &[&Row], level: f64, margin: f64) -> Self {
        Self::between_versions([skill, baseline], &[], level, margin)
    }

    /// The same for two versions of a skill. That both always pass is a finding if `bare` does not.
    pub fn between_versions(
        versions: [&[&Row]; 2],
        bare: &[&Row],
        level: f64,
        margin: f64,
    ) -> Self {
        let [new, old] = versions;
        let mut look = Look::of(new, old, |_| true, level);
        look.third_arm = bare.to_vec();
        Self {
            // Only a whole run can say what growing it would take.
            next_step: None,
            ..look.compare(margin)
        }
    }
}
