//! An audit's status, and what its author should do next.

use serde::Serialize;
use skilltrial_domain::{Caveat, text::counted};
use skilltrial_lint::Severity;
use skilltrial_report::{
    Verdict,
    figures::{estimate, or_dash},
};

use super::{FirstRound, SecondRound};

/// A fine text can't make a skill good that fails most of its trials.
const LEAST_SECOND_ROUND: f64 = 5.0;

/// Of `lint`'s findings.
const MOST_FIXES: usize = 5;

/// skillbench's bands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Status {
    /// From 8.
    Excellent,
    /// From 6.
    Good,
    /// From 4, and at best this if the second round scores under 5.
    Fair,
    /// Under 4.
    Poor,
    /// The first round was not passed, though it scores 7 or more.
    #[serde(rename = "NEEDS_ROUND_2")]
    NeedsRound2,
    /// The first round was not passed.
    NeedsImprovement,
    /// The second round could show nothing, as a caveat explains.
    NoVerdict,
}

impl Status {
    /// Whether the skill passes the audit.
    pub fn passes(self) -> bool {
        matches!(self, Self::Excellent | Self::Good)
    }

    pub(super) fn name(self) -> String {
        serde_json::json!(self)
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    fn of(first: f64, second: Option<f64>) -> Self {
        let Some(second) = second else {
            return if first >= 7.0 {
                Self::NeedsRound2
            } else {
                Self::NeedsImprovement
            };
        };
        match overall(first, second) {
            ..4.0 => Self::Poor,
            score if score < 6.0 || second < LEAST_SECOND_ROUND => Self::Fair,
            ..8.0 => Self::Good,
            _ => Self::Excellent,
        }
    }
}

/// To the tenth that is printed, so that the figure and its band agree.
fn overall(first: f64, second: f64) -> f64 {
    ((first + second) * 5.0).round() / 10.0
}

/// Both rounds together.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Assessment {
    /// Its band.
    pub status: Status,
    /// The mean of the rounds that ran.
    pub overall_score: f64,
    /// `lint`'s score.
    pub round1_score: f64,
    /// Ten times the share of the skill's trials that passed.
    pub round2_score: Option<f64>,
    /// In a sentence.
    pub message: String,
    /// What to change, the most important first.
    pub recommendations: Vec<String>,
}

impl Assessment {
    /// The same scores with no band, since the trials behind them could show nothing.
    pub(super) fn withheld(self, caveat: Caveat) -> Self {
        Self {
            status: Status::NoVerdict,
            message: caveat.message,
            ..self
        }
    }

    pub(super) fn of(round1: &FirstRound, round2: Option<&SecondRound>) -> Self {
        let first = round1.score;
        let second = round2.map(|round| round.overall.skill.map_or(0.0, |skill| skill.score));
        let status = Status::of(first, second);
        let score = overall(first, second.unwrap_or(first));
        let grounds = match round2.zip(second) {
            Some((round2, second)) => format!(
                "Its text scores {first:.1} and its trials score {second:.1}, while the bare \
                 agent's trials score {}: Δ {} points, {}",
                or_dash(round2.overall.bare, |bare| format!("{:.1}", bare.score)),
                or_dash(round2.against_bare.delta, estimate),
                or_dash(round2.against_bare.verdict, |verdict| verdict
                    .name()
                    .to_owned()),
            ),
            None => "Its text fails the first round, so no agent ran".to_owned(),
        };
        Self {
            status,
            overall_score: score,
            round1_score: first,
            round2_score: second,
            message: format!("{}, {score:.1} of 10. {grounds}.", status.name()),
            recommendations: round2
                .into_iter()
                .flat_map(from_trials)
                .chain(from_text(round1))
                .collect(),
        }
    }
}

fn from_trials(round2: &SecondRound) -> Vec<String> {
    let against_bare = match round2.against_bare.verdict {
        Some(Verdict::Hurts) => {
            Some("The bare agent does better. Find the harmful section with `ablate`.")
        }
        Some(Verdict::Equivalent) => {
            Some("The bare agent does as well, so the skill may not be worth its tokens.")
        }
        _ if round2.against_bare.saturated == Some(true) => Some(
            "The bare agent passes these scenarios too, so they can't show that the skill helps.",
        ),
        _ => None,
    };
    let mut failures = Vec::from_iter(&round2.failure_map);
    failures.sort_by_key(|failure| std::cmp::Reverse(failure.trials));
    let remedies = failures.into_iter().map(|failure| {
        format!(
            "{} ({}, {}): {}.",
            failure.name,
            failure.id,
            counted(failure.trials, "trial"),
            failure.remedy
        )
    });
    against_bare
        .map(str::to_owned)
        .into_iter()
        .chain(remedies)
        .collect()
}

fn from_text(round1: &FirstRound) -> Vec<String> {
    let mut fixes = fixes_of(round1, Severity::Error);
    fixes.extend(fixes_of(round1, Severity::Warning));
    fixes.truncate(MOST_FIXES);
    fixes
}

fn fixes_of(round1: &FirstRound, severity: Severity) -> Vec<String> {
    let mut fixes = Vec::new();
    for skill in &round1.skills {
        for finding in &skill.findings {
            if finding.severity == severity {
                fixes.push(format!(
                    "{}:{} ({}): {}",
                    skill.path, finding.line, finding.rule, finding.fix
                ));
            }
        }
    }
    fixes
}

#[cfg(test)]
mod tests {
    use super::Status::{self, *};

    #[test]
    fn the_bands_are_skillbenchs_but_text_alone_passes_no_audit() {
        let cases = [
            (8.0, 8.0),
            (7.0, 8.8),
            (6.0, 6.0),
            (10.0, 4.9),
            (10.0, 0.0),
            (7.8, 0.0),
        ];
        assert_eq!(
            cases.map(|(first, second)| Status::of(first, Some(second))),
            [Excellent, Good, Good, Fair, Fair, Poor]
        );
        assert_eq!(
            [7.0, 6.9].map(|first| Status::of(first, None).name()),
            ["NEEDS_ROUND_2", "NEEDS_IMPROVEMENT"]
        );
    }
}
