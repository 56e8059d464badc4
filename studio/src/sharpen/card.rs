//! Before and after, on the held-out tasks.

use std::path::Path;

use serde::Serialize;
use skilltrial_domain::{BASELINE, text::counted};
use skilltrial_report::{
    Block, Comparison, Effect, Headline, Row, Verdict,
    figures::{self, or_dash},
};
use skilltrial_stats::corrected_level;

use super::{Iteration, ORIGINAL, SHARPENED, Sharpening};
use crate::{
    scenarios::aim::{DIMENSIONS, dimension_of},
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

impl Sharpening {
    pub(super) fn judged_by(trials: &[Trials; 2], margin: f64) -> Self {
        let level = corrected_level(trials.iter().filter(|it| it.0.is_some()).count());
        let [on_scenarios, on_triggers] = trials.each_ref().map(|it| {
            let versions = [&it.of(SHARPENED)[..], &it.of(ORIGINAL)];
            it.0.as_ref()
                .map(|_| Comparison::between_versions(versions, &it.of(BASELINE), level, margin))
        });
        let verdicts = Vec::from_iter(
            on_scenarios
                .iter()
                .chain(&on_triggers)
                .filter_map(|it| it.verdict),
        );
        let gain = match () {
            () if verdicts.is_empty() => Gain::Unchanged,
            () if verdicts.contains(&Verdict::Hurts) => Gain::Harm,
            () if verdicts.contains(&Verdict::Helps) => Gain::Shown,
            () => Gain::NotShown,
        };
        let arms = [BASELINE, ORIGINAL, SHARPENED]
            .map(|arm| Vec::from_iter(trials.iter().flat_map(|it| it.of(arm))));
        let row = |name: String, chosen: &dyn Fn(&Row) -> bool| {
            let [bare, before, after] = arms.each_ref().map(|rows| Score::of(rows, chosen));
            let own = if name.starts_with("D1") {
                &on_triggers
            } else {
                &on_scenarios
            };
            let status = status(
                before?.score,
                after?.score,
                own.as_ref()?.verdict == Some(Verdict::Helps),
            );
            Some(CardRow {
                name,
                bare,
                before,
                after,
                status,
            })
        };
        let dimensions =
            DIMENSIONS.map(|(id, name)| row(format!("{id} {name}"), &|it| dimension_of(it) == id));
        let all = row("All scenarios".to_owned(), &|it| {
            it.should_trigger.is_none()
        });
        let card = dimensions.into_iter().chain([all]).flatten().collect();
        Self {
            gain,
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
        let (badge, tone, finding) = match self.gain {
            Gain::Shown => ("gain", Verdict::Helps, "A gain is shown on held-out tasks"),
            Gain::NotShown => (
                "no gain shown",
                Verdict::Inconclusive,
                "No gain is shown on held-out tasks",
            ),
            Gain::Harm => (
                "harm",
                Verdict::Hurts,
                "The sharpened skill does worse on held-out tasks, so keep the original",
            ),
            Gain::Unchanged => (
                "unchanged",
                Verdict::Inconclusive,
                "No rewrite was kept, and the skill is as it was",
            ),
        };
        let figures = self.comparisons().map(|(name, it)| {
            let verdict = it.verdict.map_or("", Verdict::name);
            format!(
                " On the {name}, Δ is {} points: {verdict}.",
                or_dash(it.delta, figures::estimate)
            )
        });
        let kept = self.iterations.iter().filter(|it| it.kept).count();
        let tried = self.iterations.len();
        let mut remarks = vec![format!(
            "It kept {kept} of {}, and stopped as {}.",
            counted(tried, "rewrite"),
            self.stopped_as
        )];
        remarks.extend((self.gain == Gain::NotShown).then(|| {
            "What it gained in tuning may be luck or fit only those tasks. A small true gain takes more --scenarios or --trials to show.".to_owned()
        }));
        remarks.extend((kept > 0).then(|| {
            format!(
                "A model wrote {}. Read it before you put it in place of {}.",
                folder.join("skill-sharpened.md").display(),
                self.file
            )
        }));
        let text = format!("{finding}.{}", String::from_iter(figures));
        Headline {
            tone,
            badge: badge.to_owned(),
            text,
            remarks,
        }
    }

    pub(super) fn blocks(&self, margin: f64) -> Vec<Block> {
        let effects = self.comparisons().filter_map(|(name, it)| {
            let label = format!("Held-out {name}");
            let tone = it.verdict?;
            Some(Effect {
                label,
                badge: tone.name().to_owned(),
                tone,
                estimate: it.delta?,
            })
        });
        let level = self
            .comparisons()
            .find_map(|(_, it)| it.level)
            .map(figures::level)
            .unwrap_or_default();
        let rows = self.card.iter().map(
            |CardRow {
                 name,
                 bare,
                 before,
                 after,
                 status,
             }| {
                let scores = [bare, before, after].map(|score| Score::cell(*score));
                [name.clone()]
                    .into_iter()
                    .chain(scores)
                    .chain([status.to_string()])
                    .collect()
            },
        );
        let line = |it: &Iteration| format!("{}. {}", it.headline(), it.diagnosis);
        vec![
            Block::effects("Sharpened against the original", margin, effects)
                .explained(format!("Δ in pass rate, with {level} intervals.")),
            Block::table(
                "Before and after",
                &[
                    "Held-out tasks",
                    "Bare agent",
                    "Original",
                    "Sharpened",
                    "Status",
                ],
                rows,
            )
            .explained(
                "Ten times the share of trials that passed every check, with its 95% interval.",
            ),
            Block::list("Rewrites", self.iterations.iter().map(line))
                .explained("These figures are of the tuning tasks, and flatter what was kept."),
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
