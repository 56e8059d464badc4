//! What a study would do, and what it might cost.

use std::path::PathBuf;

use serde::Serialize;
use skilltrial_client::StoredRun;
use skilltrial_domain::{
    format,
    text::{counted, one_line},
};
use skilltrial_report::{draw, figures::dollars, past_costs};

use super::{Section, Setting};
use crate::{
    scenarios::{SLOTS_A_SESSION, TRIGGERS_OF_A_KIND},
    sessions::{READING_OR_SOLVING, cents},
};

/// The share of a trial that a trigger's costs: it is ended after four turns, and has no judge.
const TRIGGER_SHARE: f64 = 0.25;

/// The plan of a study that was not started.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StudyPlan {
    /// The version of this document.
    pub format_version: u32,
    /// The sections of the skill's file, if it has one such file.
    pub sections: Vec<Section>,
    /// The fewest and the most trials.
    pub trials: [u64; 2],
    /// The fewest and the most sessions of the agent that writes, if it need never be asked again.
    pub sessions: [u64; 2],
    /// Whether any of its models costs money.
    pub paid: bool,
    /// What those would cost. Unset: a model has no known price.
    pub estimate_usd: Option<[f64; 2]>,
    /// What that goes by.
    pub estimated_from: String,
    /// Where it would be kept.
    pub folder: PathBuf,
}

/// The fewest and the most of each kind of work. Trials are counted as arms times tasks.
#[derive(Default)]
pub(crate) struct Work {
    pub scenarios: [usize; 2],
    pub triggers: [usize; 2],
    pub rewrites: [u32; 2],
}

impl Setting<'_> {
    /// The scenarios and triggers that it has, or would have.
    pub fn task_counts(&self) -> [usize; 2] {
        let triggers = if self.subject.can_trigger() {
            2 * TRIGGERS_OF_A_KIND
        } else {
            0
        };
        let wanted = [self.how.scenarios as usize, triggers];
        self.given
            .as_ref()
            .map_or(wanted, |it| [it.scenarios.len(), it.triggers.len()])
    }

    pub fn plan(&self, work: &Work) -> StudyPlan {
        let rounds = u64::from(self.options.trials);
        let writing = match self.given {
            None => 1 + u64::from(self.how.scenarios).div_ceil(SLOTS_A_SESSION as u64),
            Some(_) => 0,
        };
        let sessions = work.rewrites.map(|rewrites| writing + u64::from(rewrites));
        let (trial, estimated_from) = self.price_of_trial();
        let session = match sessions[1] == 0 {
            true => Some(0.0),
            false => self.generator.price_of(READING_OR_SOLVING),
        };
        let cost = |end: usize| {
            let trials = work.scenarios[end] as f64 + work.triggers[end] as f64 * TRIGGER_SHARE;
            let of_trials = if trials > 0.0 {
                trials * rounds as f64 * trial?
            } else {
                0.0
            };
            Some(cents(of_trials + sessions[end] as f64 * session?))
        };
        let estimate_usd = cost(0).zip(cost(1)).map(Into::into);
        let sections = self
            .subject
            .document()
            .map(|it| it.sections().cloned().collect());
        StudyPlan {
            format_version: format::PRINTED,
            sections: sections.unwrap_or_default(),
            trials: [0, 1].map(|end| (work.scenarios[end] + work.triggers[end]) as u64 * rounds),
            sessions,
            paid: estimate_usd != Some([0.0, 0.0]),
            estimate_usd,
            estimated_from,
            folder: self.folder.clone(),
        }
    }

    /// With its judge.
    fn price_of_trial(&self) -> (Option<f64>, String) {
        let model = self.tested.cast.agent.model.as_ref();
        let past = StoredRun::latest()
            .filter(|_| !self.tested.is_scripted())
            .map(|run| run.summary(None));
        let past = past.filter(|past| {
            model.is_none_or(|own| past.model.as_ref().is_some_and(|it| it.contains(own)))
        });
        if let Some((past, price)) = past.as_ref().and_then(|it| Some((it, past_costs(it)[1]?))) {
            return (
                Some(price),
                format!(
                    "the trials of {}",
                    past.run_id.as_deref().unwrap_or("the last run")
                ),
            );
        }
        let (hand, basis) = self.tested.priced(self.options);
        let prices = hand
            .price_of(READING_OR_SOLVING)
            .zip(hand.price_of_judging());
        (prices.map(|(agent, judge)| agent + judge), basis)
    }
}

impl StudyPlan {
    /// For one that ends before it has spent anything.
    pub(crate) fn idle(self) -> Self {
        Self {
            trials: [0; 2],
            sessions: [0; 2],
            paid: false,
            estimate_usd: Some([0.0; 2]),
            ..self
        }
    }

    /// For a terminal.
    pub fn sentence(&self) -> String {
        let range = |[least, most]: [String; 2]| {
            if least == most {
                most
            } else {
                format!("{least} to {most}")
            }
        };
        let cost = match (self.paid, self.estimate_usd) {
            (false, _) => "It calls no paid model.".to_owned(),
            (true, None) => "Its price is not known; give --model, or --prices FILE.".to_owned(),
            (true, Some(ends)) => format!(
                "That is very roughly {}, going by {}; --max-run-usd caps it.",
                range(ends.map(dollars)),
                self.estimated_from
            ),
        };
        let kinds = [(self.trials, "trial"), (self.sessions, "writing session")];
        let amounts =
            kinds
                .into_iter()
                .filter(|([_, most], _)| *most > 0)
                .map(|([least, most], noun)| {
                    if least == most {
                        counted(most, noun)
                    } else {
                        format!("{least} to {}", counted(most, noun))
                    }
                });
        match Vec::from_iter(amounts).join(" and ") {
            amounts if amounts.is_empty() => "No agent runs.".to_owned(),
            amounts => format!("It takes {amounts}. {cost}"),
        }
    }

    /// The sections too.
    pub fn terminal(&self) -> String {
        let row = |Section {
                       id,
                       title,
                       lines: [first, last],
                       tokens,
                   }: &Section| {
            vec![
                id.clone(),
                title.clone(),
                format!("{first}–{last}"),
                tokens.to_string(),
            ]
        };
        let header = ["Section", "Title", "Lines", "Tokens"]
            .map(str::to_owned)
            .to_vec();
        let table = Vec::from_iter([header].into_iter().chain(self.sections.iter().map(row)));
        let table = if self.sections.is_empty() {
            String::new()
        } else {
            draw(&table) + "\n\n"
        };
        format!("{table}{}\nNothing was run.\n", one_line(&self.sentence()))
    }
}
