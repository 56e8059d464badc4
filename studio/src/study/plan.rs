//! What a study would do, and what it might cost.

use std::path::PathBuf;

use serde::Serialize;
use skilltrial_client::{
    StoredRun,
    internal::{SessionSize, had_same_model},
};
use skilltrial_domain::{
    format,
    text::{counted, one_line},
};
use skilltrial_report::{Summary, draw, figures::dollars, past_costs};

use super::{Section, StudyInputs, Suite};
use crate::{
    prices::round_to_cents,
    scenarios::{SLOTS_A_SESSION, TRIGGERS_OF_A_KIND},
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
    /// The ids of the skills, hooks and servers that it would take out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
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

#[derive(Clone, Copy)]
pub(crate) struct TaskCounts {
    pub scenarios: usize,
    pub triggers: usize,
}

impl TaskCounts {
    pub fn of(suite: &Suite) -> Self {
        Self {
            scenarios: suite.scenarios.len(),
            triggers: suite.triggers.len(),
        }
    }
}

/// What a study does beside writing its scenarios. Trials are counted as arms times tasks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    pub scenario_trials: usize,
    pub trigger_trials: usize,
    /// Sessions in which an agent writes anything else.
    pub rewrites: u32,
}

impl StudyInputs<'_> {
    /// The scenarios and triggers that it has, or would have.
    pub fn task_counts(&self) -> TaskCounts {
        if let Some(given) = &self.given {
            return TaskCounts::of(given);
        }
        let triggers = if self.subject.can_trigger() {
            2 * TRIGGERS_OF_A_KIND
        } else {
            0
        };
        TaskCounts {
            scenarios: self.how.scenarios as usize,
            triggers,
        }
    }

    /// The plan of a study that does between `least` and `most`.
    pub fn plan(&self, least: Work, most: Work) -> StudyPlan {
        let (trial_price, estimated_from) = self.price_of_trial();
        let session_price = if self.sessions_of(most) == 0 {
            Some(0.0)
        } else {
            self.generator.price_of(SessionSize::READING_OR_SOLVING)
        };
        let low = self.cost_of(least, trial_price, session_price);
        let high = self.cost_of(most, trial_price, session_price);
        let estimate_usd = low.zip(high).map(Into::into);
        let sections = match self.subject.document() {
            Ok(document) => document.sections().cloned().collect(),
            Err(_) => Vec::new(),
        };
        StudyPlan {
            format_version: format::PRINTED,
            sections,
            parts: Vec::new(),
            trials: [self.trials_of(least), self.trials_of(most)],
            sessions: [self.sessions_of(least), self.sessions_of(most)],
            paid: estimate_usd != Some([0.0, 0.0]),
            estimate_usd,
            estimated_from,
            folder: self.folder.path.clone(),
        }
    }

    fn trials_of(&self, work: Work) -> u64 {
        (work.scenario_trials + work.trigger_trials) as u64 * u64::from(self.options.trials)
    }

    fn sessions_of(&self, work: Work) -> u64 {
        let writing = match self.given {
            None => 1 + u64::from(self.how.scenarios).div_ceil(SLOTS_A_SESSION as u64),
            Some(_) => 0,
        };
        writing + u64::from(work.rewrites)
    }

    fn cost_of(
        &self,
        work: Work,
        trial_price: Option<f64>,
        session_price: Option<f64>,
    ) -> Option<f64> {
        let trials = work.scenario_trials as f64 + work.trigger_trials as f64 * TRIGGER_SHARE;
        let of_trials = if trials > 0.0 {
            trials * f64::from(self.options.trials) * trial_price?
        } else {
            0.0
        };
        let of_sessions = self.sessions_of(work) as f64 * session_price?;
        Some(round_to_cents(of_trials + of_sessions))
    }

    /// The price with the judge's, and what it goes by.
    fn price_of_trial(&self) -> (Option<f64>, String) {
        if let Some(past) = self.last_run_on_same_model()
            && let [_, Some(price)] = past_costs(&past)
        {
            let run = past.run_id.as_deref().unwrap_or("the last run");
            return (Some(price), format!("the trials of {run}"));
        }
        let priced = self.tested.priced(self.options);
        let of_agent = priced.agent.price_of(SessionSize::READING_OR_SOLVING);
        let of_judge = priced.agent.price_of_judging();
        let price = of_agent.zip(of_judge).map(|(agent, judge)| agent + judge);
        (price, priced.basis)
    }

    fn last_run_on_same_model(&self) -> Option<Summary> {
        if self.tested.is_scripted() {
            return None;
        }
        let past = StoredRun::latest_priced_like(&self.tested.spec)?.summary(None);
        had_same_model(&self.tested.spec, &past).then_some(past)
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
        let mut amounts = Vec::new();
        amounts.extend(amount(self.trials, "trial"));
        amounts.extend(amount(self.sessions, "writing session"));
        if amounts.is_empty() {
            return "No agent runs.".to_owned();
        }
        format!(
            "It takes {}. {}",
            amounts.join(" and "),
            self.sentence_on_cost()
        )
    }

    fn sentence_on_cost(&self) -> String {
        if !self.paid {
            return "It calls no paid model.".to_owned();
        }
        let Some([low, high]) = self.estimate_usd else {
            return "Its price is not known; give --model, or --prices FILE.".to_owned();
        };
        let low = dollars(low);
        let high = dollars(high);
        let range = if low == high {
            high
        } else {
            format!("{low} to {high}")
        };
        format!(
            "That is very roughly {range}, going by {}; --max-run-usd caps it.",
            self.estimated_from
        )
    }

    /// The sections too.
    pub fn terminal(&self) -> String {
        let table = if !self.parts.is_empty() {
            format!("Parts: {}\n\n", one_line(&self.parts.join(", ")))
        } else if !self.sections.is_empty() {
            sections_table(&self.sections) + "\n\n"
        } else {
            String::new()
        };
        format!("{table}{}\nNothing was run.\n", one_line(&self.sentence()))
    }
}

/// "3 trials" or "3 to 6 trials", unless there are none.
fn amount(range: [u64; 2], noun: &str) -> Option<String> {
    let [least, most] = range;
    if most == 0 {
        None
    } else if least == most {
        Some(counted(most, noun))
    } else {
        Some(format!("{least} to {}", counted(most, noun)))
    }
}

fn sections_table(sections: &[Section]) -> String {
    let header = ["Section", "Title", "Lines", "Tokens"];
    let mut table = vec![header.map(str::to_owned).to_vec()];
    for section in sections {
        table.push(vec![
            section.id.clone(),
            section.title.clone(),
            section.line_range(),
            section.tokens.to_string(),
        ]);
    }
    draw(&table)
}
