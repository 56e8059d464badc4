//! Conditions that a run must meet for its command to succeed.

use serde::{Deserialize, Serialize};
use skilltrial_domain::{CaveatCode, text::listed};

use crate::{ArmSummary, Comparison, Summary, TaskFlag, Verdict, figures};

/// A message names this many findings at most.
const MOST_FINDINGS: usize = 5;

/// A figure that is this close to its limit differs from it only by rounding.
const TOLERANCE: f64 = 1e-9;

/// The gates that a user asks for. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Gates {
    /// No arm may hurt.
    pub fail_on_regression: bool,
    /// Each arm's pass rate must be at least this fraction.
    pub min_pass_rate: Option<f64>,
    /// Each arm may cost at most this many times what the baseline does.
    pub max_cost_ratio: Option<f64>,
    /// No task may be one that nothing passes, or that an arm has broken.
    pub fail_on_broken_task: bool,
}

/// How a run fared at one gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gate {
    /// Its flag, without the dashes.
    pub name: String,
    /// Whether the run passed.
    pub pass: bool,
    /// Why.
    pub message: String,
}

/// The earlier version of a changed skill.
#[derive(Clone, Copy)]
pub(crate) struct BaseVersion<'a> {
    pub(crate) arm: &'a str,
    /// The changed skill against it.
    pub(crate) comparison: &'a Comparison,
}

impl Gate {
    fn new(name: &str, objections: Vec<String>, if_none: String) -> Self {
        let pass = objections.is_empty();
        let finding = if pass {
            if_none
        } else {
            listed(objections, MOST_FINDINGS)
        };
        Self {
            name: name.to_owned(),
            pass,
            message: format!("{finding}."),
        }
    }

    /// One line for people.
    pub(crate) fn sentence(&self) -> String {
        let result = if self.pass { "passed" } else { "FAILED" };
        format!("The gate --{} {result}: {}", self.name, self.message)
    }
}

impl Gates {
    /// Holds every arm but the baseline to these gates.
    pub fn check(&self, summary: &Summary) -> Vec<Gate> {
        self.check_arms(summary, &Vec::from_iter(summary.skill_arms()), None)
    }

    /// With a `base`, there is one arm.
    pub(crate) fn check_arms(
        &self,
        summary: &Summary,
        arms: &[&ArmSummary],
        base: Option<BaseVersion>,
    ) -> Vec<Gate> {
        let mut arms = arms.to_vec();
        arms.retain(|arm| arm.placebo_of.is_none());
        let subject = match arms[..] {
            [only] => only.skill.as_str(),
            _ => "each arm",
        };
        let mut gates = Vec::new();
        if self.fail_on_regression {
            let mut objections = Vec::from_iter(incompleteness(summary));
            for arm in &arms {
                objections.extend(regression(&arm.skill, &arm.comparison));
            }
            if let Some(base) = base {
                objections.extend(regression("the change", base.comparison));
            }
            let if_none = if summary.has_baseline() {
                format!("{subject} was checked, and is not shown to hurt")
            } else {
                "the run has no baseline, so nothing was compared".to_owned()
            };
            gates.push(Gate::new("fail-on-regression", objections, if_none));
        }
        if let Some(least) = self.min_pass_rate {
            let objections = objections(summary, &arms, |arm| low_pass_rate(arm, least));
            let if_none = format!("{subject} passes at least {}", figures::level(least));
            gates.push(Gate::new("min-pass-rate", objections, if_none));
        }
        if let Some(most) = self.max_cost_ratio {
            let objections = objections(summary, &arms, |arm| high_cost(arm, most));
            let if_none = format!("{subject} costs at most {most}× as much as the baseline");
            gates.push(Gate::new("max-cost-ratio", objections, if_none));
        }
        if self.fail_on_broken_task {
            let mut objections = objections(summary, &arms, |_| None);
            objections.extend(broken_tasks(summary, &arms, base));
            let if_none = "no task is broken".to_owned();
            gates.push(Gate::new("fail-on-broken-task", objections, if_none));
        }
        gates
    }
}

fn incompleteness(summary: &Summary) -> Option<String> {
    summary
        .incomplete
        .then(|| "the run is incomplete".to_owned())
}

/// What `object` has against each arm, and whatever keeps its figures from being relied on.
fn objections(
    summary: &Summary,
    arms: &[&ArmSummary],
    object: impl Fn(&ArmSummary) -> Option<String>,
) -> Vec<String> {
    let mut objections = Vec::from_iter(incompleteness(summary));
    if arms.is_empty() {
        objections.push("no arm but the baseline has results".to_owned());
    }
    for arm in arms {
        let mut caveats = summary.caveats.iter();
        if caveats.any(|caveat| caveat.concerns(&arm.skill) && leaves_doubt(caveat.code)) {
            objections.push(withheld(&arm.skill));
        } else {
            objections.extend(object(arm));
        }
    }
    objections
}

/// Tasks that are too easy or too hard withhold a verdict too, but their figures are what they seem.
fn leaves_doubt(code: CaveatCode) -> bool {
    code.invalidates() || matches!(code, CaveatCode::LostAttempts | CaveatCode::NotCompared)
}

fn withheld(name: &str) -> String {
    format!("the verdict on {name} was withheld")
}

fn regression(name: &str, comparison: &Comparison) -> Option<String> {
    if comparison.withheld.is_some_and(leaves_doubt) {
        return Some(withheld(name));
    }
    (comparison.verdict == Some(Verdict::Hurts)).then(|| format!("{name} hurts"))
}

fn low_pass_rate(arm: &ArmSummary, least: f64) -> Option<String> {
    let name = &arm.skill;
    let Some(rate) = arm.pass_rate else {
        return Some(format!("{name} has no graded trial"));
    };
    let passes = figures::percent_of(rate, arm.passed, arm.n);
    (rate < least - TOLERANCE).then(|| {
        format!(
            "{name} passes {passes}, which is under {}",
            figures::level(least)
        )
    })
}

fn high_cost(arm: &ArmSummary, most: f64) -> Option<String> {
    let name = &arm.skill;
    let Some(ratio) = arm.comparison.cost_ratio else {
        return Some(format!("{name} has no cost ratio"));
    };
    (ratio.ratio > most + TOLERANCE).then(|| {
        format!(
            "{name} costs {} as much, which is over {most}×",
            figures::ratio(ratio)
        )
    })
}

fn broken_tasks(summary: &Summary, arms: &[&ArmSummary], base: Option<BaseVersion>) -> Vec<String> {
    let mut references = vec![summary.baseline.as_str()];
    references.extend(base.map(|base| base.arm));
    let mut findings = Vec::new();
    for task in &summary.task_results {
        let id = &task.task;
        if task.flag == Some(TaskFlag::NeverSolved) || task.arms.is_empty() {
            findings.push(format!("no trial of the task {id} passed"));
            continue;
        }
        let always_passing = references.iter().find(|reference| {
            let counts = task.arms.get(**reference);
            counts.is_some_and(|[passes, trials]| passes == trials)
        });
        for arm in arms {
            let name = &arm.skill;
            match (task.arms.get(name), always_passing) {
                (None, _) => findings.push(format!("{name} has no graded trial of the task {id}")),
                (Some([0, _]), Some(reference)) => findings.push(format!(
                    "{name} always fails the task {id}, which {reference} always passes"
                )),
                _ => {}
            }
        }
    }
    findings
}
