//! Which tasks leave a skill room to show a difference.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::{BASELINE, Caveat, CaveatCode, format, text::one_line};
use skilltrial_stats::{Tally, wilson};

use crate::{SCRIPTED_NOTICE, Summary, draw, figures};

const TOO_EASY: f64 = 0.9;
const TOO_HARD: f64 = 0.1;

/// The bare agent's pass rates: what `calibration.json` holds.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Calibration {
    /// The version of this document.
    pub format_version: u32,
    /// Whether no real model ran.
    pub scripted: bool,
    /// The model.
    pub model: Option<String>,
    /// The pass rate by task.
    pub per_task: BTreeMap<String, f64>,
    /// Passes and graded trials by task.
    pub counts: BTreeMap<String, [u32; 2]>,
    /// The tasks that are neither too easy nor too hard.
    pub discriminating: Vec<String>,
    /// What a reader must know.
    pub caveats: Vec<Caveat>,
    /// Their messages.
    pub notes: Vec<String>,
}

impl Calibration {
    /// From the summary of a run of the baseline alone.
    pub fn new(summary: &Summary) -> Self {
        let counts = summary
            .task_results
            .iter()
            .filter_map(|task| Some((task.task.clone(), *task.arms.get(BASELINE)?)));
        let per_task = summary
            .skills
            .first()
            .map(|arm| arm.per_task.clone())
            .unwrap_or_default();
        let discriminating = per_task
            .iter()
            .filter(|(_, rate)| difficulty(**rate).is_none());
        let mut caveats = summary.caveats.clone();
        caveats.retain(|caveat| caveat.code != CaveatCode::OnlyBaseline);
        Self {
            format_version: format::CALIBRATION,
            scripted: summary.scripted,
            model: summary.model.clone(),
            counts: counts.collect(),
            discriminating: discriminating.map(|(task, _)| task.clone()).collect(),
            notes: caveats
                .iter()
                .map(|caveat| caveat.message.clone())
                .collect(),
            caveats,
            per_task,
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut table = vec![
            ["Task", "Passes", "95% interval", ""]
                .map(str::to_owned)
                .to_vec(),
        ];
        for (task, [passes, trials]) in &self.counts {
            let interval = wilson(
                Tally {
                    passes: (*passes).into(),
                    trials: *trials,
                },
                0.95,
            );
            let interval = figures::or_dash(interval, |i| {
                format!("{} to {}", figures::percent(i.lo), figures::percent(i.hi))
            });
            let finding = difficulty(self.per_task[task]).unwrap_or("discriminating");
            table.push(vec![
                task.clone(),
                format!("{passes}/{trials}"),
                interval,
                finding.to_owned(),
            ]);
        }
        let advice = match self.discriminating.is_empty() {
            true => {
                "No task is in between. A skill may still lift one that is too hard.".to_owned()
            }
            false => one_line(&format!(
                "Compare on these, with new trials: --tasks {}",
                self.discriminating.join(",")
            )),
        };
        let notes = self
            .notes
            .iter()
            .map(|note| format!("Note: {}", one_line(note)));
        let blocks = self
            .scripted
            .then(|| SCRIPTED_NOTICE.to_owned())
            .into_iter()
            .chain([draw(&table)])
            .chain(notes)
            .chain([advice]);
        blocks.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

fn difficulty(rate: f64) -> Option<&'static str> {
    (rate >= TOO_EASY)
        .then_some("too easy")
        .or((rate <= TOO_HARD).then_some("too hard"))
}
