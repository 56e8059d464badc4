//! A verdict in words.

use skilltrial_domain::text::counted;

use crate::{ArmSummary, Comparison, Estimate, Verdict, figures};

pub(crate) fn verdict(arm: &ArmSummary, has_baseline: bool, margin: f64) -> String {
    let (headline, remarks) = parts(arm, has_baseline, margin);
    [vec![headline], remarks].concat().join(" ")
}

/// The finding, and the sentences that follow it.
pub(crate) fn parts(arm: &ArmSummary, has_baseline: bool, margin: f64) -> (String, Vec<String>) {
    let comparison = &arm.comparison;
    let has_finding = comparison.delta.is_some() && comparison.verdict != Some(Verdict::Invalid);
    let mut remarks = if has_finding { remarks(comparison) } else { Vec::new() };
    remarks.extend(arm.original_verdict.as_ref().and_then(|before| {
        let delta = before.delta.map(|delta| format!(", {}", figures::estimate(delta)));
        Some(format!("As first graded: {}{}.", before.verdict?.name(), delta.unwrap_or_default()))
    }));
    (headline(arm, has_baseline, margin), remarks)
}

fn headline(arm: &ArmSummary, has_baseline: bool, margin: f64) -> String {
    let (name, comparison) = (&arm.skill, &arm.comparison);
    let Comparison { verdict, delta, level, shared_tasks, .. } = *comparison;
    if !has_baseline {
        return format!(
            "{name}: no verdict, because the baseline `none` has no results to compare with."
        );
    }
    if verdict == Some(Verdict::Invalid) {
        return format!(
            "{name}: invalid. Over 20% of its trials or the baseline's met \
             infrastructure faults, so nothing can be concluded."
        );
    }
    let Some(delta) = delta else {
        return format!(
            "{name}: no verdict, because no task has graded trials both with it and without."
        );
    };
    let finding = match verdict {
        Some(Verdict::Helps) => " helps".to_owned(),
        Some(Verdict::Hurts) => " hurts".to_owned(),
        Some(Verdict::Equivalent) => {
            format!(" makes no difference beyond ±{} points", (margin * 1e4).round() / 100.0)
        }
        _ => " is inconclusive".to_owned(),
    };
    let level = figures::or_dash(level, figures::level);
    let tasks = counted(shared_tasks.unwrap_or(0), "task");
    format!(
        "{name}{finding}: {} points of pass rate on {tasks}, {level} interval {}.",
        figures::points(delta.delta),
        figures::interval(delta.lo, delta.hi)
    )
}

fn remarks(comparison: &Comparison) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(range) = comparison.delta_like_these {
        remarks.push(format!("On tasks like these: {}.", figures::interval(range.lo, range.hi)));
    }
    let differs = |estimate: Estimate| estimate.lo > 0.0 || estimate.hi < 0.0;
    if comparison.process_delta.is_some_and(differs)
        && comparison.outcome_delta.is_some_and(|outcome| !differs(outcome))
    {
        remarks
            .push("It changed the agent's habits, but not measurably its deliverable.".to_owned());
    }
    if comparison.verdict == Some(Verdict::Inconclusive) {
        remarks.push(way_to_decide(comparison));
    }
    if let Some(round) = comparison.stopped_after {
        let baseline = figures::or_dash(comparison.baseline_pass_rate, figures::percent);
        remarks.push(format!(
            "It was stopped after round {round}, when the baseline stood at \
             {baseline}. Stopping tends to overstate Δ; the interval allows for that."
        ));
    }
    remarks.extend(comparison.cost_ratio.map(|cost| format!("Cost: {}.", figures::ratio(cost))));
    remarks
}

fn way_to_decide(comparison: &Comparison) -> String {
    const SATURATED: &str = "The suite is saturated: every trial passed in both arms, so only \
        harder tasks can show a gain.";
    const UNSOLVED: &str = "No trial passed in either arm: check the tasks, or use easier ones.";
    let is_level = comparison.delta.is_some_and(|delta| delta.delta == 0.0);
    let trials = match (comparison.saturated, comparison.more_trials) {
        (Some(true), _) => return SATURATED.to_owned(),
        _ if is_level && comparison.baseline_pass_rate == Some(0.0) => return UNSOLVED.to_owned(),
        (_, Some(more)) => format!("{} of each task would", counted(more, "more trial")),
        (_, None) => "even 1,000 more trials of each task would not".to_owned(),
    };
    format!("At these rates, {trials} decide it.")
}
