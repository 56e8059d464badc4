//! How many trials, and how many dollars, it takes to detect an effect.

use serde::Serialize;
use skilltrial_domain::{
    Problem, format,
    text::{counted, one_line},
};
use skilltrial_stats as stats;

use crate::{ArmSummary, Summary, figures, notice::notices};

/// What to plan for. Whatever is unset comes from a past run, or else from a stated assumption.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The Δ to detect, as a signed fraction.
    pub effect: f64,
    /// The wanted chance of detecting it.
    pub power: f64,
    /// How many skills will share the baseline.
    pub skills: u32,
    /// How many tasks there will be.
    pub tasks: Option<u32>,
    /// The bare agent's pass rate on each.
    pub baseline_rate: Option<f64>,
    /// The dollars that one trial costs.
    pub cost_per_trial: Option<f64>,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            effect: 0.2,
            power: 0.8,
            skills: 1,
            tasks: None,
            baseline_rate: None,
            cost_per_trial: None,
        }
    }
}

const ASSUMED_TASKS: usize = 6;

/// The rate at which a difference is hardest to see.
pub(crate) const ASSUMED_RATE: f64 = 0.5;

/// The size and price of a run.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Plan {
    /// The version of this document.
    pub format_version: u32,
    /// Whether the past run was scripted.
    pub scripted: bool,
    /// Whether its dollars are a subscription's.
    pub notional: bool,
    /// The past run, if one was used.
    pub based_on: Option<String>,
    /// The Δ to detect.
    pub effect: f64,
    /// The chance of detecting it.
    pub power: f64,
    /// The level of the intervals.
    pub level: f64,
    /// The mean pass rate assumed for the bare agent.
    pub baseline_rate: f64,
    /// Arms, the baseline included.
    pub arms: u32,
    /// Tasks.
    pub tasks: usize,
    /// The value for `--trials`.
    pub trials: u32,
    /// Trials in all.
    pub total_trials: u64,
    /// Their cost with the judge's, if it is known.
    pub cost_usd: Option<f64>,
}

impl Plan {
    /// `past` is a run's name and figures.
    pub fn new(options: &PlanOptions, past: Option<(&str, &Summary)>) -> Result<Self, Problem> {
        let summary = past.map(|(_, summary)| summary);
        let rates = baseline_rates(options, past)?;
        let tasks = rates.len();
        let baseline_rate = rates.iter().sum::<f64>() / tasks as f64;

        let level = stats::corrected_level(options.skills as usize);
        let Some(trials) = stats::rounds_to_detect(&rates, options.effect, level, options.power)
        else {
            let cause = format!(
                "{} points cannot be detected on {} that the bare agent passes at {}",
                figures::points(options.effect),
                counted(tasks, "task"),
                figures::percent(baseline_rate)
            );
            let remedy = "use tasks that leave room for the effect (harder tasks, for a gain), \
                plan for more tasks, or choose another --effect";
            return Err(Problem::new(cause, remedy));
        };
        let blocks = tasks as u64 * u64::from(trials);
        Ok(Self {
            format_version: format::PRINTED,
            scripted: summary.is_some_and(|summary| summary.scripted),
            notional: summary.is_some_and(|summary| summary.notional),
            based_on: past.map(|(name, _)| name.to_owned()),
            effect: options.effect,
            power: options.power,
            arms: options.skills + 1,
            total_trials: blocks * u64::from(options.skills + 1),
            cost_usd: block_cost(options, summary).map(|cost| blocks as f64 * cost),
            level,
            baseline_rate,
            tasks,
            trials,
        })
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let effect = figures::points(self.effect);
        let power = figures::percent(self.power);
        let level = figures::level(self.level);
        let trials = self.trials;
        let arms = counted(self.arms, "arm");
        let tasks = counted(self.tasks, "task");
        let total = self.total_trials;
        let rate = figures::percent(self.baseline_rate);
        let cost = match self.cost_usd {
            Some(cost) => format!("They should cost about {}.", figures::dollars(cost)),
            None => "Their cost is unknown: give --cost-per-trial or a past run.".to_owned(),
        };
        let source = match &self.based_on {
            Some(run) => {
                format!("Based on {run}, with its pass rates adjusted slightly towards 50%")
            }
            None => "With no past run to go by".to_owned(),
        };
        let source = one_line(&source);
        let mut blocks = notices(self.scripted, self.notional);
        blocks.push(format!(
            "To detect {effect} points with {power} power at the {level} level, use --trials \
             {trials}.\nWith {arms} and {tasks}, that is {total} trials. {cost}\n{source}, this \
             plan assumes that the bare agent's pass rate is {rate}.\n"
        ));
        blocks.join("\n\n")
    }
}

/// The bare agent's assumed pass rate on each planned task.
fn baseline_rates(
    options: &PlanOptions,
    past: Option<(&str, &Summary)>,
) -> Result<Vec<f64>, Problem> {
    let mut rates = match past {
        Some((name, summary)) => past_rates(name, summary)?,
        None => vec![ASSUMED_RATE; ASSUMED_TASKS],
    };
    let tasks = options.tasks.map_or(rates.len(), |tasks| tasks as usize);
    if let Some(rate) = options.baseline_rate {
        return Ok(vec![rate; tasks]);
    }
    // Evenly spaced through the sorted rates, so that more or fewer tasks keep the same mix.
    rates.sort_by(f64::total_cmp);
    let spaced = (0..tasks).map(|task| rates[(2 * task + 1) * rates.len() / (2 * tasks)]);
    Ok(spaced.collect())
}

fn past_rates(name: &str, past: &Summary) -> Result<Vec<f64>, Problem> {
    let tasks = past.task_results.iter();
    let rates = Vec::from_iter(tasks.filter_map(|task| task.smoothed_rate(&past.baseline)));
    if rates.is_empty() {
        return Err(Problem::new(
            format!("{name} has no graded trial of the baseline"),
            "name another run, or none",
        ));
    }
    Ok(rates)
}

/// The cost of one trial of every arm.
fn block_cost(options: &PlanOptions, past: Option<&Summary>) -> Option<f64> {
    let skills = f64::from(options.skills);
    if let Some(cost) = options.cost_per_trial {
        return Some(cost + cost * skills);
    }
    let [bare, skilled] = past_costs(past?);
    Some(bare? + skilled? * skills)
}

/// A trial's cost without a skill, and with the most expensive one.
pub fn past_costs(summary: &Summary) -> [Option<f64>; 2] {
    let bare = summary.skills.first().and_then(trial_cost);
    let skill_costs = summary.skills.iter().skip(1).filter_map(trial_cost);
    [bare, skill_costs.reduce(f64::max).or(bare)]
}

fn trial_cost(arm: &ArmSummary) -> Option<f64> {
    let judge = arm.judge_cost_mean.unwrap_or(0.0);
    let customer = arm.customer_cost_mean.unwrap_or(0.0);
    Some(arm.cost_mean? + judge + customer)
}
