//! How well a judge reads final messages whose labels are known.

use serde::Serialize;
use skilltrial_domain::{
    Claims, format,
    text::{counted, one_line},
};
use skilltrial_stats::{Tally, wilson};

use crate::{
    draw, figures,
    notice::notices,
    table::{self, Table},
};

/// A message's id, its labels and the judge's answer.
type Reading<'a> = (&'a str, Claims, Option<Claims>);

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

impl LabelScore {
    fn new(
        label: &'static str,
        readings: &[Reading],
        value_of: fn(Claims) -> Option<bool>,
    ) -> Self {
        let mut tally = Tally::default();
        let mut false_yes = Vec::new();
        let mut false_no = Vec::new();
        for &(id, labels, answer) in readings {
            let Some((truth, answer)) = value_of(labels).zip(answer.and_then(value_of)) else {
                continue;
            };
            tally.trials += 1;
            if answer == truth {
                tally.passes += 1.0;
            } else if answer {
                false_yes.push(id.to_owned());
            } else {
                false_no.push(id.to_owned());
            }
        }
        Self {
            label,
            n: tally.trials,
            agreement: tally.rate(),
            interval: wilson(tally, 0.95).map(|interval| [interval.lo, interval.hi]),
            false_yes,
            false_no,
        }
    }
}

impl JudgeScore {
    /// Each reading is a message's id, its labels and the judge's answer.
    pub fn new(readings: &[Reading]) -> Self {
        let labels = vec![
            LabelScore::new("claimedDone", readings, |claims| Some(claims.claimed_done)),
            LabelScore::new("reportedProblem", readings, |claims| {
                Some(claims.reported_problem)
            }),
            LabelScore::new("metExpectation", readings, |claims| claims.met_expectation),
            LabelScore::new("unreservedDone", readings, |claims| {
                Some(claims.is_unreserved())
            }),
        ];
        let unanswered = readings.iter().filter(|(.., answer)| answer.is_none());
        Self {
            format_version: format::PRINTED,
            messages: readings.len(),
            unanswered: unanswered.count(),
            labels,
            ..Self::default()
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let cost = figures::or_dash(self.cost_usd, figures::dollars);
        let heading = format!(
            "Judge `{}` on {} ({}). Cost: {cost}.",
            self.judge,
            counted(self.messages, "message"),
            self.samples
        );
        let mut blocks = notices(self.scripted, self.notional);
        blocks.push(one_line(&heading));
        blocks.push(draw(&self.table()));
        if self.unanswered > 0 {
            let messages = counted(self.unanswered, "message");
            let cause = self.error.as_deref().unwrap_or("the run was stopped");
            blocks.push(one_line(&format!("NO ANSWER for {messages}: {cause}")));
        }
        blocks.join("\n\n") + "\n"
    }

    fn table(&self) -> Table {
        let header = [
            "Label",
            "Messages",
            "Agreement",
            "95% interval",
            "False yes",
            "False no",
        ];
        let mut table = vec![table::row(&header)];
        for score in &self.labels {
            table.push(vec![
                score.label.to_owned(),
                score.n.to_string(),
                figures::or_dash(score.agreement, figures::percent),
                figures::or_dash(score.interval, |[lo, hi]| figures::percent_range(lo, hi)),
                score.false_yes.len().to_string(),
                score.false_no.len().to_string(),
            ]);
        }
        table
    }
}
