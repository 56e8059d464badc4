//! How many trials, and how many dollars, it takes to detect an effect.

use serde::Serialize;
use skilltrial_domain::{
    BASELINE, Problem, format,
    text::{counted, one_line},
};
use skilltrial_stats as stats;

use crate::{ArmSummary, NOTIONAL_NOTICE, SCRIPTED_NOTICE, Summary, figures};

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
const ASSUMED_RATE: f64 = 0.5;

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
        let counts = summary
            .iter()
            .flat_map(|summary| &summary.task_results)
            .filter_map(|task| task.arms.get(BASELINE));
        // Three passes in three is no proof of a rate of 100%, so each count gets half a trial each way.
        let mut rates: Vec<_> = counts
            .map(|[passes, trials]| (f64::from(*passes) + 0.5) / (f64::from(*trials) + 1.0))
            .collect();
        if let Some((name, _)) = past.filter(|_| rates.is_empty()) {
            return Err(Problem::new(
                format!("{name} has no graded trial of the baseline"),
                "name another run, or none",
            ));
        }
        let tasks = options.tasks.map_or(
            if rates.is_empty() {
                ASSUMED_TASKS
            } else {
                rates.len()
            },
            |tasks| tasks as usize,
        );
        if rates.is_empty() || options.baseline_rate.is_some() {
            rates = vec![options.baseline_rate.unwrap_or(ASSUMED_RATE)];
        }
        // Evenly spaced through the sorted rates, so that more or fewer tasks keep the same mix.
        rates.sort_by(f64::total_cmp);
        let rates: Vec<_> = (0..tasks)
            .map(|task| rates[(2 * task + 1) * rates.len() / (2 * tasks)])
            .collect();
        let baseline_rate = rates.iter().sum::<f64>() / tasks as f64;

        let level = stats::corrected_level(options.skills as usize);
        let trials = stats::rounds_to_detect(&rates, options.effect, level, options.power)
            .ok_or_else(|| {
                let effect = figures::points(options.effect);
                let rate = figures::percent(baseline_rate);
                Problem::new(
                    format!(
                        "{effect} points cannot be detected on {} that the bare agent passes at \
                         {rate}",
                        counted(tasks, "task")
                    ),
                    "leave the effect room, with harder tasks for a gain, or plan for more \
                     tasks or another --effect",
                )
            })?;
        let blocks = tasks as u64 * u64::from(trials);
        let [bare, skilled] = options
            .cost_per_trial
            .map_or(summary.map_or([None; 2], past_costs), |cost| {
                [Some(cost); 2]
            });
        Ok(Self {
            format_version: format::PRINTED,
            scripted: summary.is_some_and(|summary| summary.scripted),
            notional: summary.is_some_and(|summary| summary.notional),
            based_on: past.map(|(name, _)| name.to_owned()),
            effect: options.effect,
            power: options.power,
            arms: options.skills + 1,
            total_trials: blocks * u64::from(options.skills + 1),
            cost_usd: bare.zip(skilled).map(|(bare, skilled)| {
                blocks as f64 * (bare + skilled * f64::from(options.skills))
            }),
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
        let cost = self.cost_usd.map_or(
            "Their cost is unknown: give --cost-per-trial or a past run.".to_owned(),
            |cost| format!("They should cost about {}.", figures::dollars(cost)),
        );
        let source =
            self.based_on
                .as_ref()
                .map_or("With no past run to go by, this".to_owned(), |run| {
                    one_line(&format!(
                        "Going by {run}, with its rates drawn a little towards 50%, this"
                    ))
                });
        format!(
            "{}{}To detect {effect} points with {power} power at the {level} level, use --trials {}.\n\
             With {} and {}, that is {} trials. {cost}\n\
             {source} takes the bare agent's pass rate to be {}.\n",
            if self.scripted {
                format!("{SCRIPTED_NOTICE}\n\n")
            } else {
                String::new()
            },
            if self.notional {
                format!("{NOTIONAL_NOTICE}\n\n")
            } else {
                String::new()
            },
            self.trials,
            counted(self.arms, "arm"),
            counted(self.tasks, "task"),
            self.total_trials,
            figures::percent(self.baseline_rate),
        )
    }
}

/// A trial's cost without a skill, and with the dearest one.
pub fn past_costs(summary: &Summary) -> [Option<f64>; 2] {
    let cost = |arm: &ArmSummary| {
        Some(
            arm.cost_mean?
                + arm.judge_cost_mean.unwrap_or(0.0)
                + arm.customer_cost_mean.unwrap_or(0.0),
        )
    };
    let bare = summary.skills.first().and_then(cost);
    [
        bare,
        summary
            .skills
            .iter()
            .skip(1)
            .filter_map(cost)
            .reduce(f64::max)
            .or(bare),
    ]
}
