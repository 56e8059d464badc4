//! Before and after, on the held-out tasks.

use std::path::Path;

use serde::Serialize;
use skilltrial_domain::{BASELINE, text::counted};
use skilltrial_report::{
    Block, Comparison, Effect, Headline, Row, Verdict,
    figures::{self, or_dash},
};
use skilltrial_stats::corrected_level;

use super::{ORIGINAL, SHARPENED, Sharpening};
use crate::{
    scenarios::aim::{Dimension, dimension_of},
    study::{Score, Trials},
};

/// What the held-out tasks show of a sharpened skill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Gain {
    /// An interval is above zero, and none is below.
    Shown,
    /// Every interval holds zero.
    NotShown,
    /// An interval is below zero.
    Harm,
    /// No rewrite was kept.
    #[default]
    Unchanged,
}

/// The three arms on some of the held-out tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CardRow {
    /// A dimension, or `All scenarios`.
    pub name: String,
    /// The bare agent's score.
    pub bare: Option<Score>,
    /// The original's.
    pub before: Option<Score>,
    /// The sharpened skill's.
    pub after: Option<Score>,
    /// `FIXED` (from under 7 to 9 or more), `IMPROVED` (to 7 or more), `SOUND` (9 or more in both) or `OPEN`.
    /// The first two need a gain to be shown on the scenarios, or for D1 on the trigger prompts.
    pub status: &'static str,
}

impl CardRow {
    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            Score::cell(self.bare),
            Score::cell(self.before),
            Score::cell(self.after),
            self.status.to_owned(),
        ]
    }
}

#[derive(Default)]
pub(super) struct HeldOutTrials {
    pub scenarios: Trials,
    pub triggers: Trials,
}

impl HeldOutTrials {
    fn score(&self, arm: &str, chosen: impl Fn(&Row) -> bool) -> Option<Score> {
        let mut rows = self.scenarios.of(arm);
        rows.extend(self.triggers.of(arm));
        Score::of(&rows, chosen)
    }

    /// `None` unless both versions have `chosen` rows. Only `comparison` can show a gain.
    fn card_row(
        &self,
        name: String,
        comparison: Option<&Comparison>,
        chosen: impl Fn(&Row) -> bool,
    ) -> Option<CardRow> {
        let before = self.score(ORIGINAL, &chosen)?;
        let after = self.score(SHARPENED, &chosen)?;
        let is_shown = comparison?.verdict == Some(Verdict::Helps);
        Some(CardRow {
            name,
            bare: self.score(BASELINE, &chosen),
            before: Some(before),
            after: Some(after),
            status: status(before.score, after.score, is_shown),
        })
    }
}

fn compare_versions(trials: &Trials, level: f64, margin: f64) -> Option<Comparison> {
    trials.run.as_ref()?;
    let sharpened = trials.of(SHARPENED);
    let original = trials.of(ORIGINAL);
    let bare = trials.of(BASELINE);
    Some(Comparison::between_versions(
        [&sharpened, &original],
        &bare,
        level,
        margin,
    ))
}

impl Gain {
    fn of(verdicts: &[Verdict]) -> Self {
        if verdicts.is_empty() {
            Self::Unchanged
        } else if verdicts.contains(&Verdict::Hurts) {
            Self::Harm
        } else if verdicts.contains(&Verdict::Helps) {
            Self::Shown
        } else {
            Self::NotShown
        }
    }

    fn badge(self) -> &'static str {
        match self {
            Self::Shown => "gain",
            Self::NotShown => "no gain shown",
            Self::Harm => "harm",
            Self::Unchanged => "unchanged",
        }
    }

    fn tone(self) -> Verdict {
        match self {
            Self::Shown => Verdict::Helps,
            Self::Harm => Verdict::Hurts,
            Self::NotShown | Self::Unchanged => Verdict::Inconclusive,
        }
    }

    fn finding(self) -> &'static str {
        match self {
            Self::Shown => "A gain is shown on held-out tasks",
            Self::NotShown => "No gain is shown on held-out tasks",
            Self::Harm => "The sharpened skill does worse on held-out tasks, so keep the original",
            Self::Unchanged => "No rewrite was kept, and the skill is as it was",
        }
    }
}

impl Sharpening {
    pub(super) fn judged_by(trials: &HeldOutTrials, margin: f64) -> Self {
        let runs = trials.scenarios.run.iter().chain(&trials.triggers.run);
        let level = corrected_level(runs.count());
        let on_scenarios = compare_versions(&trials.scenarios, level, margin);
        let on_triggers = compare_versions(&trials.triggers, level, margin);
        let verdicts: Vec<_> = on_scenarios
            .iter()
            .chain(&on_triggers)
            .filter_map(|comparison| comparison.verdict)
            .collect();

        let mut card = Vec::new();
        for dimension in Dimension::ALL {
            let name = format!("{} {}", dimension.id(), dimension.name());
            let comparison = if dimension == Dimension::Activation {
                on_triggers.as_ref()
            } else {
                on_scenarios.as_ref()
            };
            card.extend(trials.card_row(name, comparison, |row| dimension_of(row) == dimension));
        }
        let name = "All scenarios".to_owned();
        card.extend(trials.card_row(name, on_scenarios.as_ref(), |row| {
            row.should_trigger.is_none()
        }));
        Self {
            gain: Gain::of(&verdicts),
            on_scenarios,
            on_triggers,
            card,
            ..Self::default()
        }
    }

    fn comparisons(&self) -> impl Iterator<Item = (&'static str, &Comparison)> {
        let both = [
            ("scenarios", &self.on_scenarios),
            ("trigger prompts", &self.on_triggers),
        ];
        both.into_iter()
            .filter_map(|(name, comparison)| Some((name, comparison.as_ref()?)))
    }

    pub(super) fn headline(&self, folder: &Path) -> Headline {
        let mut text = format!("{}.", self.gain.finding());
        for (name, comparison) in self.comparisons() {
            let verdict = comparison.verdict.map_or("", Verdict::name);
            text += &format!(
                " On the {name}, Δ is {} points: {verdict}.",
                or_dash(comparison.delta, figures::estimate)
            );
        }
        let kept = self
            .iterations
            .iter()
            .filter(|iteration| iteration.kept)
            .count();
        let mut remarks = vec![format!(
            "It kept {kept} of {}, and stopped as {}.",
            counted(self.iterations.len(), "rewrite"),
            self.stopped_as
        )];
        if self.gain == Gain::NotShown {
            remarks.push(
                "The gain during tuning may be luck, or may apply only to the tuning tasks. A \
                 small true gain takes more --scenarios or --trials to show."
                    .to_owned(),
            );
        }
        if kept > 0 {
            remarks.push(format!(
                "A model wrote {}. Read it before you put it in place of {}.",
                folder.join("skill-sharpened.md").display(),
                self.file
            ));
        }
        Headline {
            tone: self.gain.tone(),
            badge: self.gain.badge().to_owned(),
            text,
            remarks,
        }
    }

    pub(super) fn blocks(&self, margin: f64) -> Vec<Block> {
        let effects = self.comparisons().filter_map(|(name, comparison)| {
            let tone = comparison.verdict?;
            Some(Effect {
                label: format!("Held-out {name}"),
                badge: tone.name().to_owned(),
                tone,
                estimate: comparison.delta?,
            })
        });
        let level = figures::levels(
            self.comparisons()
                .filter_map(|(_, comparison)| comparison.level),
        );
        let header = [
            "Held-out tasks",
            "Bare agent",
            "Original",
            "Sharpened",
            "Status",
        ];
        let rows = self.card.iter().map(CardRow::cells);
        let rewrites = self
            .iterations
            .iter()
            .map(|iteration| format!("{}. {}", iteration.headline(), iteration.diagnosis));
        vec![
            Block::effects("Sharpened against the original", margin, effects)
                .explained(format!("Δ in pass rate, with {level} intervals.")),
            Block::table("Before and after", &header, rows).explained(
                "Ten times the share of trials that passed every check, with its 95% interval.",
            ),
            Block::list("Rewrites", rewrites).explained(
                "These figures come from the tuning tasks, so they overstate the rewrites that \
                 were kept.",
            ),
            Block::diff("What changed", &self.diff),
        ]
    }
}

fn status(before: f64, after: f64, is_shown: bool) -> &'static str {
    match (before, after) {
        (..7.0, 9.0..) if is_shown => "FIXED",
        (9.0.., 9.0..) => "SOUND",
        (_, 7.0..) if is_shown && after > before => "IMPROVED",
        _ => "OPEN",
    }
}
