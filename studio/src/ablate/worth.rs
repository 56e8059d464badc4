//! The verdict on one thing that was taken out, and the sentences on all of them.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::text::{counted, listed};
use skilltrial_report::{
    Comparison, Headline, Row, Verdict,
    figures::{self, or_dash},
};

use crate::study::Score;

/// What an ablation shows of a section or a part, on its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Worth {
    /// The skill does worse without it.
    Helps,
    /// The skill does better without it.
    Hurts,
    /// Any effect is within the margin.
    Dead,
    /// The trials can't tell.
    Inconclusive,
}

impl Worth {
    /// A pass needs every check, so a section's own may move while the pass rate does not.
    pub(super) fn of(comparison: &Comparison, margin: f64, is_undetectable: bool) -> Self {
        let checks_stay = comparison
            .score_delta
            .is_none_or(|delta| -margin <= delta.lo && delta.hi <= margin);
        match comparison.verdict {
            Some(Verdict::Helps) => Self::Helps,
            Some(Verdict::Hurts) => Self::Hurts,
            Some(Verdict::Equivalent) if checks_stay && !is_undetectable => Self::Dead,
            _ => Self::Inconclusive,
        }
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Helps => "helps",
            Self::Hurts => "hurts",
            Self::Dead => "dead",
            Self::Inconclusive => "inconclusive",
        }
    }

    pub(super) fn tone(self) -> Verdict {
        match self {
            Self::Helps => Verdict::Helps,
            Self::Hurts => Verdict::Hurts,
            Self::Dead => Verdict::Equivalent,
            Self::Inconclusive => Verdict::Inconclusive,
        }
    }
}

/// Why nothing that is taken out could show an effect on these tasks.
pub(super) fn why_tasks_show_nothing(whole: &[&Row], bare: &[&Row]) -> Option<&'static str> {
    if !whole.iter().any(|row| row.pass) {
        Some("the whole skill passed no trial")
    } else if bare.iter().all(|row| row.pass || row.is_fault()) {
        Some("the bare agent passed every trial")
    } else {
        None
    }
}

/// What became of one section or part.
pub(super) struct Outcome<'a> {
    pub id: &'a str,
    pub worth: Worth,
    pub cannot_be_dead: Option<&'static str>,
}

pub(super) fn remark_on_scores(
    whole: Option<Score>,
    bare: Option<Score>,
    against_bare: &Comparison,
) -> String {
    format!(
        "The whole skill scores {} and the bare agent {}: Δ {} points.",
        Score::cell(whole),
        Score::cell(bare),
        or_dash(against_bare.delta, figures::estimate)
    )
}

/// There must be an outcome. Each is of a `noun` in `place`.
pub(super) fn headline(noun: &str, place: &str, outcomes: &[Outcome], scores: String) -> Headline {
    let mut found = vec![Worth::Hurts, Worth::Helps, Worth::Dead, Worth::Inconclusive];
    found.retain(|worth| outcomes.iter().any(|outcome| outcome.worth == *worth));
    let clauses: Vec<_> = found.iter().map(|worth| clause(*worth, outcomes)).collect();

    let mut remarks = vec![scores];
    let mut undetectable = BTreeMap::<_, Vec<_>>::new();
    for outcome in outcomes {
        if let (Worth::Inconclusive, Some(why)) = (outcome.worth, outcome.cannot_be_dead) {
            undetectable.entry(why).or_default().push(outcome.id);
        }
    }
    for (why, ids) in undetectable {
        remarks.push(format!("Not called dead, since {why}: {}.", ids.join(", ")));
    }
    if found.contains(&Worth::Inconclusive) {
        remarks.push(
            "An inconclusive result does not show that there is no effect. More --trials on \
             fewer --sections, or a wider --margin, may give a verdict."
                .to_owned(),
        );
    }
    if found.contains(&Worth::Dead) {
        remarks.push(format!(
            "A verdict of dead applies only to these tasks, and to removing one {noun} at a \
             time. If two say the same thing, both look dead."
        ));
    }
    Headline {
        tone: found[0].tone(),
        badge: found[0].word().to_owned(),
        text: format!(
            "Of {} in {place}, {}.",
            counted(outcomes.len(), noun),
            listed(clauses, usize::MAX)
        ),
        remarks,
    }
}

fn clause(worth: Worth, outcomes: &[Outcome]) -> String {
    let alike = outcomes.iter().filter(|outcome| outcome.worth == worth);
    let ids: Vec<_> = alike.map(|outcome| outcome.id).collect();
    let count = ids.len();
    let (of_one, of_several) = match worth {
        Worth::Helps => ("helps", "help"),
        Worth::Hurts => ("hurts", "hurt"),
        Worth::Dead => ("is dead", "are dead"),
        Worth::Inconclusive => return format!("the run was too small to judge {count}"),
    };
    let verb = if count == 1 { of_one } else { of_several };
    format!("{count} {verb} ({})", ids.join(", "))
}
