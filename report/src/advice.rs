//! Decisions in words, for someone who will read one sentence.

use skilltrial_domain::{CaveatCode, text::counted};

use crate::{
    ArmSummary, Comparison, CostVerdict, Decision, Estimate, Ratio, Summary, figures, sentence,
};

/// Gives each arm that has a decision its advice, and the run its conclusion.
pub(crate) fn add_to(summary: &mut Summary) {
    let baseline = named_baseline(summary).map(str::to_owned);
    for arm in &mut summary.skills {
        // A placebo is there to be compared with, and nobody would adopt one.
        if arm.placebo_of.is_some() {
            arm.comparison.decision = None;
        }
        arm.advice = advice(&arm.skill, &arm.comparison, baseline.as_deref());
    }
    summary.conclusion = conclusion(summary, &Vec::from_iter(summary.skill_arms()));
}

/// Where skills are compared with no skill, that goes without saying.
fn named_baseline(summary: &Summary) -> Option<&str> {
    (!summary.is_against_no_skill()).then_some(&summary.baseline)
}

/// The arm that a conclusion is about: the best to adopt, or else the best that is undecided.
pub(crate) fn leading_arm<'a>(arms: &[&'a ArmSummary]) -> Option<&'a ArmSummary> {
    let candidates = contenders(arms).into_iter();
    candidates.max_by(|a, b| {
        standing(a)
            .cmp(&standing(b))
            .then(gain(a).total_cmp(&gain(b)))
            .then(cost(b).total_cmp(&cost(a)))
    })
}

fn contenders<'a>(arms: &[&'a ArmSummary]) -> Vec<&'a ArmSummary> {
    let mut contenders = arms.to_vec();
    contenders.retain(|arm| arm.advice.is_some());
    contenders
}

fn standing(arm: &ArmSummary) -> u8 {
    match arm.comparison.decision {
        Some(Decision::Adopt) => 3,
        Some(Decision::Undecided) if arm.comparison.withheld.is_none() => 2,
        Some(Decision::Drop) => 1,
        _ => 0,
    }
}

fn gain(arm: &ArmSummary) -> f64 {
    arm.comparison.delta.map_or(-1.0, |delta| delta.delta)
}

fn cost(arm: &ArmSummary) -> f64 {
    arm.cost_mean.unwrap_or(f64::INFINITY)
}

/// The advice on the leading one of those arms, and a count of the other decisions.
pub(crate) fn conclusion(summary: &Summary, arms: &[&ArmSummary]) -> Option<String> {
    let leader = leading_arm(arms)?;
    let mut sentences = vec![leader.advice.clone()?];
    if !sentence::qualifications(&leader.skill, &summary.caveats).is_empty() {
        sentences.push("Read the caveat in this arm's verdict first.".to_owned());
    }
    let beats_placebo = leader.placebo_delta.is_none_or(|delta| delta.lo > 0.0);
    if leader.placebo_delta.is_some_and(|delta| delta.hi < 0.0) {
        sentences.push("It does worse than its placebo.".to_owned());
    } else if leader.comparison.decision == Some(Decision::Adopt) && !beats_placebo {
        sentences.push("It is not shown to do better than its placebo.".to_owned());
    }
    let mut others = contenders(arms);
    others.retain(|arm| arm.skill != leader.skill);
    if !others.is_empty() {
        sentences.push(tally(&others));
    }
    Some(sentences.join(" "))
}

fn tally(others: &[&ArmSummary]) -> String {
    let mut parts = Vec::new();
    for (decision, words) in [
        (Decision::Adopt, "to adopt"),
        (Decision::Drop, "to drop"),
        (Decision::Undecided, "undecided"),
    ] {
        let count = others
            .iter()
            .filter(|arm| arm.comparison.decision == Some(decision))
            .count();
        if count > 0 {
            parts.push(format!("{count} {words}"));
        }
    }
    format!(
        "The run has {}: {}.",
        counted(others.len(), "other arm"),
        parts.join(", ")
    )
}

/// For a skill that was compared with its earlier version.
pub(crate) fn on_change(comparison: &Comparison) -> Option<String> {
    advice("the change", comparison, None)
}

fn advice(name: &str, comparison: &Comparison, baseline: Option<&str>) -> Option<String> {
    let opening = match (comparison.decision?, baseline) {
        (Decision::Adopt, None) => format!("Adopt {name}"),
        (Decision::Adopt, Some(baseline)) => format!("Adopt {name} in place of {baseline}"),
        (Decision::Drop, None) => format!("Drop {name}"),
        (Decision::Drop, Some(baseline)) => format!("Drop {name} and keep {baseline}"),
        (Decision::Undecided, None) => format!("Undecided on {name}"),
        (Decision::Undecided, Some(baseline)) => format!("Undecided on {name} against {baseline}"),
    };
    let grounds = match (comparison.withheld, comparison.delta) {
        (None, Some(delta)) => format!("it {}, and {}", effect(delta), price(comparison)),
        (Some(code), _) if !code.invalidates() && comparison.cost_ratio.is_some() => {
            format!("{}, and {}", obstacle(code), price(comparison))
        }
        (code, _) => obstacle(code.unwrap_or(CaveatCode::NotCompared)).to_owned(),
    };
    Some(format!("{opening}: {grounds}."))
}

fn effect(Estimate { lo, hi, .. }: Estimate) -> String {
    let low = figures::size_in_points(lo);
    let high = figures::size_in_points(hi);
    if lo > 0.0 {
        format!("raises the pass rate by {low} to {high} points")
    } else if hi < 0.0 {
        format!("lowers the pass rate by {high} to {low} points")
    } else {
        format!("could raise the pass rate by up to {high} points or lower it by up to {low}")
    }
}

fn price(comparison: &Comparison) -> String {
    match (comparison.cost_ratio, comparison.cost_verdict) {
        (Some(ratio), _) => format!("it costs {}", multiple(ratio)),
        (None, Some(CostVerdict::Dearer)) => "it costs money where the baseline is free".to_owned(),
        (None, _) => "its cost could not be compared".to_owned(),
    }
}

fn multiple(Ratio { ratio, lo, hi }: Ratio) -> String {
    let ratio = figures::factor(ratio);
    match (lo.map(figures::factor), hi.map(figures::factor)) {
        (Some(lo), Some(hi)) => format!("{ratio}× as much (between {lo}× and {hi}×)"),
        _ => format!("{ratio}× as much"),
    }
}

fn obstacle(code: CaveatCode) -> &'static str {
    match code {
        CaveatCode::AllPassed => "the tasks are too easy to tell the arms apart",
        CaveatCode::Incomplete => "the run does not have all of its trials",
        CaveatCode::OneTask => "the result rests on one task",
        CaveatCode::AllFailed => "no trial passed in either arm",
        CaveatCode::LostAttempts => "attempts that were lost to faults could change the result",
        CaveatCode::NotCompared => "no task has results for both this arm and the baseline",
        _ => "too many of the trials went wrong, so fix the cause and run it again",
    }
}
