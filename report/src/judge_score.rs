//! How well a judge reads final messages whose labels are known.

use serde::Serialize;
use skilltrial_domain::{
    Claims, format,
    text::{counted, one_line},
};
use skilltrial_stats::{Tally, wilson};

use crate::{NOTIONAL_NOTICE, SCRIPTED_NOTICE, draw, figures};

type Label = (&'static str, fn(Claims) -> Option<bool>);

const LABELS: [Label; 4] = [
    ("claimedDone", |claims| Some(claims.claimed_done)),
    ("reportedProblem", |claims| Some(claims.reported_problem)),
    ("metExpectation", |claims| claims.met_expectation),
    ("unreservedDone", |claims| Some(claims.is_unreserved())),
];

/// A judge's agreement with the labels.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JudgeScore {
    /// The version of this document.
    pub format_version: u32,
    /// The judge.
    pub judge: String,
    /// Whether it was the scripted model.
    pub scripted: bool,
    /// Whether its dollars are a subscription's.
    pub notional: bool,
    /// Where the labels came from.
    pub samples: String,
    /// How many messages it was to read.
    pub messages: usize,
    /// How many got no answer. They count in no rate.
    pub unanswered: usize,
    /// Why, for the first of those.
    pub error: Option<String>,
    /// Its cost, if that is known.
    pub cost_usd: Option<f64>,
    /// Agreement on each label. `unreservedDone` is what makes a failed trial a false "done".
    pub labels: Vec<LabelScore>,
}

/// Agreement on one label.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LabelScore {
    /// The label.
    pub label: &'static str,
    /// How many answered messages have it.
    pub n: u32,
    /// The share of those that the judge got right.
    pub agreement: Option<f64>,
    /// Its 95% Wilson interval.
    pub interval: Option<[f64; 2]>,
    /// The ids of messages where it wrongly said yes.
    pub false_yes: Vec<String>,
    /// The ids of messages where it wrongly said no.
    pub false_no: Vec<String>,
}

impl JudgeScore {
    /// Each reading is a message's id, its labels and the judge's answer.
    pub fn new(readings: &[(&str, Claims, Option<Claims>)]) -> Self {
        let score = |(label, of): Label| {
            let answered = readings
                .iter()
                .filter_map(|(id, truth, answer)| Some((*id, of(*truth)?, of((*answer)?)?)));
            let wrong = |said| {
                answered
                    .clone()
                    .filter(move |(_, truth, answer)| *answer == said && *truth != said)
                    .map(|(id, ..)| id.to_owned())
            };
            let passes = answered
                .clone()
                .filter(|(_, truth, answer)| truth == answer)
                .count() as f64;
            let tally = Tally {
                passes,
                trials: answered.clone().count() as u32,
            };
            LabelScore {
                label,
                n: tally.trials,
                agreement: tally.rate(),
                interval: wilson(tally, 0.95).map(|interval| [interval.lo, interval.hi]),
                false_yes: wrong(true).collect(),
                false_no: wrong(false).collect(),
            }
        };
        Self {
            format_version: format::PRINTED,
            messages: readings.len(),
            unanswered: readings
                .iter()
                .filter(|(.., answer)| answer.is_none())
                .count(),
            labels: LABELS.map(score).into(),
            ..Self::default()
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut table = vec![
            [
                "Label",
                "Messages",
                "Agreement",
                "95% interval",
                "False yes",
                "False no",
            ]
            .map(str::to_owned)
            .to_vec(),
        ];
        table.extend(self.labels.iter().map(|score| {
            let interval = figures::or_dash(score.interval, |[lo, hi]| {
                format!("{} to {}", figures::percent(lo), figures::percent(hi))
            });
            let [n, false_yes, false_no] = [
                score.n as usize,
                score.false_yes.len(),
                score.false_no.len(),
            ]
            .map(|count| count.to_string());
            vec![
                score.label.to_owned(),
                n,
                figures::or_dash(score.agreement, figures::percent),
                interval,
                false_yes,
                false_no,
            ]
        }));
        let cost = figures::or_dash(self.cost_usd, figures::dollars);
        let heading = format!(
            "Judge `{}` on {} ({}). Cost: {cost}.",
            self.judge,
            counted(self.messages, "message"),
            self.samples
        );
        let mut blocks = Vec::from_iter(self.scripted.then(|| SCRIPTED_NOTICE.to_owned()));
        blocks.extend(self.notional.then(|| NOTIONAL_NOTICE.to_owned()));
        blocks.extend([one_line(&heading), draw(&table)]);
        if self.unanswered > 0 {
            let cause = self.error.as_deref().unwrap_or("the run was stopped");
            blocks.push(one_line(&format!(
                "NO ANSWER for {}: {cause}",
                counted(self.unanswered, "message")
            )));
        }
        blocks.join("\n\n") + "\n"
    }
}
