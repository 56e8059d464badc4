//! A run's metrics as `report.csv`, and for people.

use std::{path::Path, slice};

use serde_json::{Value, json};
use skilltrial_client::internal::{arm_id, write_atomically};
use skilltrial_domain::{Problem, text::counted};
use skilltrial_report::{
    ArmSummary, Block, Effect, GenerationCost, Headline, Summary, Verdict,
    figures::{self, or_dash},
    table_as_csv,
};

use super::{ArmMetrics, Mean, Metrics, columns::COLUMNS};
use crate::pipeline::Report;

const CSV: &str = "report.csv";

impl Metrics {
    /// One file with a row for each arm, and as in the benchmark one for each by itself.
    pub(super) fn write_csv(&self, run: &Path, own: &Path, scripted: bool) -> Result<(), Problem> {
        for arm in &self.arms {
            let path = own.join("arms").join(arm_id(&arm.arm)).join(CSV);
            write_csv_file(&path, slice::from_ref(arm), scripted)?;
        }
        write_csv_file(&run.join(CSV), &self.arms, scripted)
    }

    pub(super) fn into_report(self, summary: &Summary, cost: GenerationCost) -> Report<Self> {
        let mut facts: Vec<_> = summary
            .agent
            .iter()
            .chain(&summary.model)
            .cloned()
            .collect();
        if let Some(rater) = &self.rater {
            facts.push(format!("rated by {rater}, for {cost}"));
        }
        Report {
            title: format!(
                "metrics of {}",
                summary.run_id.as_deref().unwrap_or("a run")
            ),
            facts,
            headline: self.headline(summary),
            blocks: self.blocks(summary),
            caveats: summary.caveats.clone(),
            findings: self,
        }
    }

    fn blocks(&self, summary: &Summary) -> Vec<Block> {
        let has_learned_on = summary
            .skills
            .iter()
            .any(|arm| arm.cases.contains_key("learned-on"));
        let instances = if has_learned_on {
            "the instances that were not learned on"
        } else {
            "every instance"
        };
        let legend = format!(
            "Δ against the bare agent, with {} intervals, on {instances}.",
            figures::level(summary.level)
        );
        let effects = summary.skills.iter().filter_map(effect_of);
        let header = [
            "Arm",
            "Pass rate",
            "Δ points",
            "Learned on",
            "A trial",
            "Learning",
        ];
        let rows = summary.skills.iter().map(|arm| self.result_row(arm));
        vec![
            Block::effects("Change in pass rate", summary.margin, effects).explained(&legend),
            Block::table("Passes and cost", &header, rows).explained(legend),
            self.columns_block(),
            Block::runs("Every trial, with its transcript", ["..".to_owned()]),
        ]
    }

    fn result_row(&self, arm: &ArmSummary) -> Vec<String> {
        let learning_usd = self
            .arms
            .iter()
            .find(|metrics| metrics.arm == arm.skill)
            .and_then(|metrics| metrics.learning_usd);
        vec![
            arm.skill.clone(),
            or_dash(arm.pass_rate.zip(arm.pass_ci), |(rate, [lo, hi])| {
                format!(
                    "{} [{:.0}, {:.0}]",
                    figures::percent(rate),
                    lo * 100.0,
                    hi * 100.0
                )
            }),
            or_dash(arm.comparison.delta, figures::estimate),
            or_dash(arm.cases.get("learned-on"), |tally| {
                format!("{}/{}", tally.passed, tally.n)
            }),
            or_dash(arm.cost_mean, figures::dollars),
            or_dash(learning_usd, figures::dollars),
        ]
    }

    fn columns_block(&self) -> Block {
        let mut header = vec!["Column"];
        header.extend(self.arms.iter().map(|arm| &*arm.arm));
        let mut rows = Vec::new();
        for (name, _) in COLUMNS {
            if self.arms.iter().any(|arm| arm.columns.contains_key(name)) {
                let mut row = vec![name.to_owned()];
                for arm in &self.arms {
                    row.push(or_dash(arm.columns.get(name), cell));
                }
                rows.push(row);
            }
        }
        Block::table("SkillLearnBench's columns", &header, rows.into_iter()).explained(
            "Of every instance: the mean within each task and then across tasks, with a 95% interval across tasks. Shares and ratings run from 0 to 100.",
        )
    }

    fn headline(&self, summary: &Summary) -> Headline {
        let mut found = Vec::new();
        let mut clauses = Vec::new();
        for verdict in [
            Verdict::Helps,
            Verdict::Hurts,
            Verdict::Equivalent,
            Verdict::Inconclusive,
            Verdict::Invalid,
        ] {
            let arms: Vec<_> = summary
                .skills
                .iter()
                .filter(|arm| arm.comparison.verdict == Some(verdict))
                .map(|arm| &*arm.skill)
                .collect();
            if !arms.is_empty() {
                found.push(verdict);
                clauses.push(format!("{}: {}", verdict.name(), arms.join(", ")));
            }
        }
        let text = if clauses.is_empty() {
            "No arm could be compared with the bare agent.".to_owned()
        } else {
            format!("Against the bare agent, {}.", clauses.join("; "))
        };
        let tone = found.first().copied().unwrap_or(Verdict::Inconclusive);
        Headline {
            tone,
            badge: tone.name().to_owned(),
            text,
            remarks: self.remarks(),
        }
    }

    fn remarks(&self) -> Vec<String> {
        let on_rating = if self.rater.is_some() {
            "Coverage, recall and the ratings are model-labelled, each by one reading."
        } else {
            "No model has rated it. `skilltrial metrics` adds coverage, executability, safety and the trajectories' ratings."
        };
        let mut remarks = vec![on_rating.to_owned()];
        if self.rater.is_some() && self.without_key_points > 0 {
            remarks.push(format!(
                "There are no key points for {}. --key-points names a folder of them, and --draw-from has them drawn.",
                counted(self.without_key_points, "task")
            ));
        }
        if let Some(arm) = &self.drawn_from {
            remarks.push(format!(
                "Key points were drawn from `{arm}`, which therefore scores high on them."
            ));
        }
        if self.unrated > 0 {
            remarks.push(format!(
                "Left out, since the rater gave no usable answer: {}.",
                counted(self.unrated, "rating")
            ));
        }
        remarks
    }
}

fn write_csv_file(path: &Path, arms: &[ArmMetrics], scripted: bool) -> Result<(), Problem> {
    let mut header: Vec<Value> = COLUMNS.iter().map(|(name, _)| json!(name)).collect();
    header.push(json!("config"));
    header.push(json!("scripted"));
    let mut lines = vec![header];
    for arm in arms {
        let mut line = Vec::new();
        for (name, _) in COLUMNS {
            let rounded = arm
                .columns
                .get(name)
                .map(|column| (column.mean * 1e4).round() / 1e4);
            line.push(json!(rounded));
        }
        line.push(json!(arm.arm));
        line.push(json!(scripted));
        lines.push(line);
    }
    write_atomically(path, &table_as_csv(lines.into_iter()))
        .map_err(|error| Problem::unwritable(path, error))
}

fn effect_of(arm: &ArmSummary) -> Option<Effect> {
    let tone = arm.comparison.verdict?;
    Some(Effect {
        label: arm.skill.clone(),
        badge: tone.name().to_owned(),
        tone,
        estimate: arm.comparison.delta?,
    })
}

fn cell(column: &Mean) -> String {
    let mean = number(column.mean);
    match column.interval {
        Some([lo, hi]) => format!("{mean} [{}, {}]", number(lo), number(hi)),
        None => mean,
    }
}

fn number(value: f64) -> String {
    if value < 1000.0 {
        format!("{value:.1}")
    } else {
        format!("{value:.0}")
    }
}
