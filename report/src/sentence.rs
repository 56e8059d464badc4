//! A verdict in words.

use skilltrial_domain::{Caveat, CaveatCode, Gravity, text::counted};

use crate::{ArmSummary, Comparison, Estimate, Verdict, caveats::why_withheld, figures};

pub(crate) fn verdict(arm: &ArmSummary, caveats: &[Caveat], margin: f64) -> String {
    let (headline, remarks) = parts(arm, caveats, margin);
    [vec![headline], remarks].concat().join(" ")
}

/// The finding, and the sentences that follow it.
pub(crate) fn parts(arm: &ArmSummary, caveats: &[Caveat], margin: f64) -> (String, Vec<String>) {
    let comparison = &arm.comparison;
    let mut remarks = qualifications(&arm.skill, caveats);
    if comparison.withheld.is_none() {
        remarks.extend(further_findings(comparison));
    }
    if let Some(cost) = comparison.cost_ratio
        && comparison.verdict != Some(Verdict::Invalid)
    {
        remarks.push(format!("Cost: {}.", figures::ratio(cost)));
    }
    remarks.extend(arm.original_verdict.as_ref().and_then(|before| {
        let delta = before
            .delta
            .map(|delta| format!(", {}", figures::estimate(delta)));
        Some(format!(
            "As first graded: {}{}.",
            before.verdict?.name(),
            delta.unwrap_or_default()
        ))
    }));
    (headline(arm, caveats, margin), remarks)
}

/// The caveats that an arm's verdict must not be quoted without.
pub(crate) fn qualifications(arm: &str, caveats: &[Caveat]) -> Vec<String> {
    let own = caveats.iter().filter(|caveat| caveat.concerns(arm));
    let qualifying = own.filter(|caveat| caveat.code.gravity() == Gravity::Qualifies);
    qualifying.map(|caveat| caveat.message.clone()).collect()
}

fn headline(arm: &ArmSummary, caveats: &[Caveat], margin: f64) -> String {
    let name = &arm.skill;
    let Comparison {
        verdict,
        withheld,
        delta,
        level,
        shared_tasks,
        ..
    } = arm.comparison;
    if let Some(grave) = caveats
        .iter()
        .find(|caveat| caveat.voids && caveat.concerns(name))
    {
        return grave.message.clone();
    }
    let (None, Some(delta)) = (withheld, delta) else {
        return why_withheld(name, withheld.unwrap_or(CaveatCode::NotCompared));
    };
    let finding = match verdict {
        Some(Verdict::Helps) => " helps".to_owned(),
        Some(Verdict::Hurts) => " hurts".to_owned(),
        Some(Verdict::Equivalent) => {
            format!(
                " makes no difference beyond ±{} points",
                (margin * 1e4).round() / 100.0
            )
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

fn further_findings(comparison: &Comparison) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(range) = comparison.delta_like_these {
        remarks.push(format!(
            "On tasks like these: {}.",
            figures::interval(range.lo, range.hi)
        ));
    }
    let differs = |estimate: Estimate| estimate.lo > 0.0 || estimate.hi < 0.0;
    if comparison.process_delta.is_some_and(differs)
        && comparison
            .outcome_delta
            .is_some_and(|outcome| !differs(outcome))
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
    remarks
}

fn way_to_decide(comparison: &Comparison) -> String {
    let trials = match comparison.more_trials {
        Some(more) => format!("{} of each task would", counted(more, "more trial")),
        None => "even 1,000 more trials of each task would not".to_owned(),
    };
    format!("At these rates, {trials} decide it.")
}
