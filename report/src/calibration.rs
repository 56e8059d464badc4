//! Which tasks leave a skill room to show a difference.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::{BASELINE, Caveat, CaveatCode, format, text::one_line};
use skilltrial_stats::{Tally, wilson};

use crate::{
    SCRIPTED_NOTICE, Summary, draw, figures,
    table::{self, Table},
    terminal::note,
};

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
            .filter(|(_, rate)| Difficulty::of(**rate) == Difficulty::Discriminating);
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
        let mut blocks = Vec::new();
        if self.scripted {
            blocks.push(SCRIPTED_NOTICE.to_owned());
        }
        blocks.push(draw(&self.table()));
        blocks.extend(self.notes.iter().map(|text| note(text)));
        if self.discriminating.is_empty() {
            let advice = "No task is between too easy and too hard. A skill may still help on a \
                task that is too hard.";
            blocks.push(advice.to_owned());
        } else {
            let tasks = self.discriminating.join(",");
            let advice =
                format!("Run the comparison on these tasks, with new trials: --tasks {tasks}");
            blocks.push(one_line(&advice));
        }
        blocks.join("\n\n") + "\n"
    }

    fn table(&self) -> Table {
        let mut table = vec![table::row(&["Task", "Passes", "95% interval", ""])];
        for (task, &[passes, trials]) in &self.counts {
            let tally = Tally {
                passes: passes.into(),
                trials,
            };
            let interval = figures::or_dash(wilson(tally, 0.95), |interval| {
                figures::percent_range(interval.lo, interval.hi)
            });
            table.push(vec![
                task.clone(),
                format!("{passes}/{trials}"),
                interval,
                Difficulty::of(self.per_task[task]).name().to_owned(),
            ]);
        }
        table
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Difficulty {
    TooEasy,
    Discriminating,
    TooHard,
}

impl Difficulty {
    fn of(pass_rate: f64) -> Self {
        if pass_rate >= TOO_EASY {
            Self::TooEasy
        } else if pass_rate <= TOO_HARD {
            Self::TooHard
        } else {
            Self::Discriminating
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::TooEasy => "too easy",
            Self::Discriminating => "discriminating",
            Self::TooHard => "too hard",
        }
    }
}
