//! A run's metrics as `report.csv`, and for people.

use std::path::Path;

use serde_json::{Value, json};
use skilltrial_client::internal::{arm_id, write_atomically};
use skilltrial_domain::{Problem, text::counted};
use skilltrial_report::{
    ArmSummary, Block, Dossier, Effect, GenerationCost, Headline, Summary, Verdict,
    figures::{self, or_dash},
    table_as_csv,
};

use super::{
    ArmMetrics, Mean, Metrics,
    columns::{COLUMNS, Scale},
};

const CSV: &str = "report.csv";

impl Metrics {
    /// One file with a row for each arm, and as in the benchmark one for each by itself.
    pub(super) fn write_csv(&self, run: &Path, own: &Path, scripted: bool) -> Result<(), Problem> {
        let header = Vec::from_iter(
            COLUMNS
                .iter()
                .map(|(name, _)| *name)
                .chain(["config", "scripted"])
                .map(Value::from),
        );
        let row = |arm: &ArmMetrics| {
            let cell = |(name, _): &(&str, Scale)| {
                json!(
                    arm.columns
                        .get(name)
                        .map(|it| (it.mean * 1e4).round() / 1e4)
                )
            };
            Vec::from_iter(
                COLUMNS
                    .iter()
                    .map(cell)
                    .chain([json!(arm.arm), json!(scripted)]),
            )
        };
        let each = self.arms.iter().map(|arm| {
            (
                own.join("arms").join(arm_id(&arm.arm)).join(CSV),
                std::slice::from_ref(arm),
            )
        });
        for (path, arms) in each.chain([(run.join(CSV), &self.arms[..])]) {
            let text = table_as_csv([header.clone()].into_iter().chain(arms.iter().map(row)));
            write_atomically(&path, &text).map_err(|error| Problem::unwritable(&path, error))?;
        }
        Ok(())
    }

    pub(super) fn dossier(&self, summary: &Summary, mut cost: GenerationCost) -> Dossier {
        let effects = summary.skills.iter().filter_map(|arm| {
            let tone = arm.comparison.verdict?;
            let estimate = arm.comparison.delta?;
            Some(Effect {
                label: arm.skill.clone(),
                badge: tone.name().to_owned(),
                tone,
                estimate,
            })
        });
        let result = |arm: &ArmSummary| {
            let rate = arm.pass_rate.zip(arm.pass_ci).map(|(rate, [lo, hi])| {
                format!(
                    "{} [{:.0}, {:.0}]",
                    figures::percent(rate),
                    lo * 100.0,
                    hi * 100.0
                )
            });
            let learned_on = arm
                .cases
                .get("learned-on")
                .map(|it| format!("{}/{}", it.passed, it.n));
            let learning = self
                .arms
                .iter()
                .find(|it| it.arm == arm.skill)
                .and_then(|it| it.learning_usd);
            let cells = [
                rate,
                arm.comparison.delta.map(figures::estimate),
                learned_on,
                arm.cost_mean.map(figures::dollars),
                learning.map(figures::dollars),
            ];
            [arm.skill.clone()]
                .into_iter()
                .chain(cells.map(|cell| or_dash(cell, |it| it)))
                .collect()
        };
        let header = Vec::from_iter(
            ["Column"]
                .into_iter()
                .chain(self.arms.iter().map(|it| &*it.arm)),
        );
        let filled = COLUMNS
            .iter()
            .filter(|(name, _)| self.arms.iter().any(|arm| arm.columns.contains_key(name)));
        let columns = filled.map(|(name, _)| {
            [name.to_string()]
                .into_iter()
                .chain(
                    self.arms
                        .iter()
                        .map(|arm| or_dash(arm.columns.get(name), cell)),
                )
                .collect()
        });
        let legend = format!(
            "Δ against the bare agent, with {} intervals, on {}.",
            figures::level(summary.level),
            if summary
                .skills
                .iter()
                .any(|arm| arm.cases.contains_key("learned-on"))
            {
                "the instances that were not learned on"
            } else {
                "every instance"
            }
        );
        let blocks = vec![
            Block::effects("Change in pass rate", summary.margin, effects).explained(&legend),
            Block::table("Passes and cost", &["Arm", "Pass rate", "Δ points", "Learned on", "A trial", "Learning"], summary.skills.iter().map(result)).explained(legend),
            Block::table("SkillLearnBench's columns", &header, columns).explained(
                "Of every instance: the mean within each task and then across tasks, with a 95% interval across tasks. Shares and ratings run from 0 to 100.",
            ),
            Block::runs("Every trial, with its transcript", ["..".to_owned()]),
        ];
        let facts = summary.agent.iter().chain(&summary.model).cloned().chain(
            self.rater
                .as_ref()
                .map(|rater| format!("rated by {rater}, for {cost}")),
        );
        let facts = facts.collect();
        cost.scripted |= summary.scripted;
        cost.notional |= summary.notional;
        let title = format!(
            "metrics of {}",
            summary.run_id.as_deref().unwrap_or("a run")
        );
        let headline = self.headline(summary);
        Dossier {
            title,
            facts,
            cost,
            headline,
            caveats: Vec::new(),
            blocks,
        }
        .with_caveats(summary.caveats.clone())
    }

    fn headline(&self, summary: &Summary) -> Headline {
        let with = |verdict| {
            Vec::from_iter(
                summary
                    .skills
                    .iter()
                    .filter(|arm| arm.comparison.verdict == Some(verdict))
                    .map(|arm| &*arm.skill),
            )
        };
        let kinds = [
            Verdict::Helps,
            Verdict::Hurts,
            Verdict::Equivalent,
            Verdict::Inconclusive,
            Verdict::Invalid,
        ];
        let found = Vec::from_iter(
            kinds
                .into_iter()
                .filter(|verdict| !with(*verdict).is_empty()),
        );
        let clauses = Vec::from_iter(
            found
                .iter()
                .map(|verdict| format!("{}: {}", verdict.name(), with(*verdict).join(", "))),
        );
        let text = match clauses.is_empty() {
            true => "No arm could be compared with the bare agent.".to_owned(),
            false => format!("Against the bare agent, {}.", clauses.join("; ")),
        };
        let mut remarks = Vec::new();
        remarks.push(match self.rater {
            Some(_) => "Coverage, recall and the ratings are model-labelled, each by one reading.".to_owned(),
            None => "No model has rated it. `skilltrial metrics` adds coverage, executability, safety and the trajectories' ratings.".to_owned(),
        });
        remarks.extend((self.rater.is_some() && self.without_key_points > 0).then(|| {
            format!("There are no key points for {}. --key-points names a folder of them, and --draw-from has them drawn.", counted(self.without_key_points, "task"))
        }));
        remarks.extend(self.drawn_from.as_ref().map(|arm| {
            format!("Key points were drawn from `{arm}`, which therefore scores high on them.")
        }));
        remarks.extend((self.unrated > 0).then(|| {
            format!(
                "Left out, since the rater gave no usable answer: {}.",
                counted(self.unrated, "rating")
            )
        }));
        let tone = found.first().copied().unwrap_or(Verdict::Inconclusive);
        Headline {
            tone,
            badge: tone.name().to_owned(),
            text,
            remarks,
        }
    }
}

fn cell(Mean { mean, interval, .. }: &Mean) -> String {
    let number = |it: f64| {
        if it < 1000.0 {
            format!("{it:.1}")
        } else {
            format!("{it:.0}")
        }
    };
    number(*mean)
        + &interval
            .map(|[lo, hi]| format!(" [{}, {}]", number(lo), number(hi)))
            .unwrap_or_default()
}
