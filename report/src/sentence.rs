//! A verdict in words.

use skilltrial_domain::{Caveat, CaveatCode, Gravity, text::counted};

use crate::{
    Activation, ArmSummary, Comparison, Estimate, Verdict, caveats::why_withheld, figures,
};

/// The headline and its remarks, as one paragraph.
pub(crate) fn verdict(arm: &ArmSummary, caveats: &[Caveat], margin: f64) -> String {
    let mut sentences = vec![headline(arm, caveats, margin)];
    sentences.extend(remarks(arm, caveats));
    sentences.join(" ")
}

/// What a trigger set has in place of a verdict.
pub(crate) fn activation(arm: &str, activation: &Activation, caveats: &[Caveat]) -> String {
    if let Some(caveat) = voiding_caveat(arm, caveats) {
        return caveat.message.clone();
    }
    let hits = activation.true_positives;
    let finding = format!(
        "{arm} triggers with precision {} and recall {}; {} of {} queries pass.",
        hit_rate(activation.precision, hits, activation.false_positives),
        hit_rate(activation.recall, hits, activation.false_negatives),
        activation.queries_passed,
        activation.queries
    );
    let mut sentences = vec![finding];
    sentences.extend(qualifications(arm, caveats));
    sentences.join(" ")
}

/// Whether [`verdict`] or [`activation`] puts this caveat of an arm in the arm's sentence.
pub(crate) fn repeats(arm: &ArmSummary, caveat: &Caveat, all: &[Caveat]) -> bool {
    let qualifies = caveat.code.gravity() == Gravity::Qualifies;
    if arm.activation.is_some() {
        caveat.voids || (qualifies && voiding_caveat(&arm.skill, all).is_none())
    } else {
        arm.comparison.verdict.is_some() && (caveat.voids || qualifies)
    }
}

/// The finding, or why there is none.
pub(crate) fn headline(arm: &ArmSummary, caveats: &[Caveat], margin: f64) -> String {
    let name = &arm.skill;
    let comparison = &arm.comparison;
    if let Some(caveat) = voiding_caveat(name, caveats) {
        return caveat.message.clone();
    }
    if let Some(code) = comparison.withheld {
        return why_withheld(name, code);
    }
    let Some(delta) = comparison.delta else {
        return why_withheld(name, CaveatCode::NotCompared);
    };
    let finding = match comparison.verdict {
        Some(Verdict::Helps) => "helps".to_owned(),
        Some(Verdict::Hurts) => "hurts".to_owned(),
        Some(Verdict::Equivalent) => {
            let points = (margin * 1e4).round() / 100.0;
            format!("makes no difference beyond ±{points} points")
        }
        _ => "is inconclusive".to_owned(),
    };
    let level = figures::or_dash(comparison.level, figures::level);
    let tasks = counted(comparison.shared_tasks.unwrap_or(0), "task");
    format!(
        "{name} {finding}: {} points of pass rate on {tasks}, {level} interval {}.",
        figures::points(delta.delta),
        figures::interval(delta.lo, delta.hi)
    )
}

/// The sentences that follow the headline.
pub(crate) fn remarks(arm: &ArmSummary, caveats: &[Caveat]) -> Vec<String> {
    let comparison = &arm.comparison;
    let mut remarks = qualifications(&arm.skill, caveats);
    if comparison.withheld.is_none() {
        remarks.extend(further_findings(comparison));
    }
    if let Some(delta) = arm.placebo_delta {
        remarks.push(format!(
            "Against its placebo: {}.",
            figures::estimate(delta)
        ));
    }
    if let Some(cost) = comparison.cost_ratio
        && comparison.verdict != Some(Verdict::Invalid)
    {
        remarks.push(format!("Cost: {}.", figures::ratio(cost)));
        if let Some(typical) = comparison.deciding_typical_cost() {
            remarks.push(format!("On a typical task: {}.", figures::ratio(typical)));
        }
    }
    if let Some(original) = &arm.original_verdict
        && let Some(verdict) = original.verdict
    {
        let verdict = verdict.name();
        remarks.push(match original.delta {
            Some(delta) => format!("As first graded: {verdict}, {}.", figures::estimate(delta)),
            None => format!("As first graded: {verdict}."),
        });
    }
    remarks
}

fn voiding_caveat<'a>(arm: &str, caveats: &'a [Caveat]) -> Option<&'a Caveat> {
    caveats
        .iter()
        .find(|caveat| caveat.voids && caveat.concerns(arm))
}

/// The caveats that an arm's verdict must not be quoted without.
pub(crate) fn qualifications(arm: &str, caveats: &[Caveat]) -> Vec<String> {
    caveats
        .iter()
        .filter(|caveat| caveat.concerns(arm) && caveat.code.gravity() == Gravity::Qualifies)
        .map(|caveat| caveat.message.clone())
        .collect()
}

fn further_findings(comparison: &Comparison) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(range) = comparison.delta_like_these {
        let interval = figures::interval(range.lo, range.hi);
        remarks.push(format!("On tasks like these: {interval}."));
    }
    if let Some(process) = comparison.process_delta
        && let Some(outcome) = comparison.outcome_delta
        && excludes_zero(process)
        && !excludes_zero(outcome)
    {
        let remark = "It changed the agent's habits, but made no measurable difference to what the \
            agent delivered.";
        remarks.push(remark.to_owned());
    }
    if let Some(round) = comparison.given_up_after {
        remarks.push(format!(
            "The arm was given up after round {round}, because the remaining rounds were \
             unlikely to give a verdict."
        ));
    }
    if comparison.verdict == Some(Verdict::Inconclusive) {
        remarks.push(way_to_decide(comparison));
    }
    if let Some(round) = comparison.stopped_after {
        let baseline = figures::or_dash(comparison.baseline_pass_rate, figures::percent);
        remarks.push(format!(
            "The arm was stopped after round {round}, when the baseline's pass rate was \
             {baseline}. Stopping early tends to overstate Δ; the interval allows for that."
        ));
    }
    remarks
}

fn excludes_zero(estimate: Estimate) -> bool {
    estimate.lo > 0.0 || estimate.hi < 0.0
}

fn way_to_decide(comparison: &Comparison) -> String {
    if let (Some(step), Some(more)) = (comparison.next_step, comparison.more_trials) {
        return step.sentence(more);
    }
    let trials = match comparison.more_trials {
        Some(more) => format!("{} of each task would", counted(more, "more trial")),
        None => "even 1,000 more trials of each task would not".to_owned(),
    };
    format!("At these pass rates, {trials} decide it.")
}

fn hit_rate(rate: Option<f64>, hits: usize, misses: usize) -> String {
    match rate {
        Some(rate) => figures::percent_of(rate, hits, hits + misses),
        None => "unknown".to_owned(),
    }
}
