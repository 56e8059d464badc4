//! The caveats that withhold or qualify one arm's verdict.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{
    BASELINE, Caveat, CaveatCode,
    text::{clip, counted, listed},
};
use skilltrial_stats::MAX_FAULT_SHARE;

use super::models::{of_models, of_sameness};
use crate::{
    Comparison, Row, Verdict,
    aggregate::{select, share},
    comparison::Look,
};

/// A sentence names this many parts, tools or models at most.
pub(super) const MOST_NAMES: usize = 4;

/// Says that `subject` gets no verdict, and why.
pub(crate) fn why_withheld(subject: &str, code: CaveatCode) -> String {
    let reason = match code {
        CaveatCode::TooManyFaults => {
            "invalid. Over 20% of an arm's trials met infrastructure faults, so nothing can be concluded."
        }
        CaveatCode::ArmBroken => {
            "invalid. A skill, hook or MCP server could not work in over 20% of an arm's trials, so nothing can be concluded."
        }
        CaveatCode::AllCrashed => {
            "invalid. The agent ended with an error in every trial, so nothing can be concluded."
        }
        CaveatCode::AllPassed => {
            "no verdict, because every trial passed, in both arms. The suite is saturated, so only harder tasks can show a gain."
        }
        CaveatCode::AllFailed => {
            "no verdict, because no trial passed, in either arm. Check the tasks, or use easier ones."
        }
        CaveatCode::LostAttempts => {
            "no verdict, because it would change if the attempts that were lost to faults had \
             all passed, or all failed. Run it again when the faults have been fixed."
        }
        CaveatCode::OneTask => {
            "no verdict, because the result rests on one task, and one task can't represent a \
             whole field of work. Look at that task's trials, or add tasks with \
             --generate-count."
        }
        CaveatCode::Incomplete => "no verdict until the run has all of its trials.",
        _ => {
            "no verdict, because no task has graded trials both with this arm and with the \
             baseline."
        }
    };
    format!("{subject}: {reason}")
}

/// For an arm that was compared with the baseline.
pub(crate) fn of_comparison(
    arm: &str,
    look: &Look,
    comparison: &Comparison,
    missing_baseline: Option<&str>,
) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if let Some(baseline) = missing_baseline {
        let message = format!(
            "{arm}: no verdict, because the baseline `{baseline}` has no results to compare with."
        );
        caveats.push(Caveat::of_arm(CaveatCode::NotCompared, arm, message));
    } else if let Some(code) = comparison.withheld {
        caveats.push(Caveat::of_arm(code, arm, why_withheld(arm, code)));
    }
    if comparison.verdict == Some(Verdict::Equivalent) && !look.has_varied_task() {
        let message = format!(
            "With {arm} and without it, each task either always passed or always failed, so a small effect would not show."
        );
        caveats.push(Caveat::of_arm(CaveatCode::NoTaskVaried, arm, message));
    }
    caveats.extend(of_parts(arm, &look.skill));
    caveats.extend(of_models(arm, &look.skill, &look.baseline));
    caveats.extend(of_sameness(arm, &look.skill, &look.baseline));
    caveats.extend(of_baselines_parts(arm, &look.baseline));
    caveats.extend(of_baseline(arm, &look.baseline));
    caveats
}

/// For an arm that is compared with no other: a trigger set's, or a baseline that ran alone.
pub(crate) fn of_lone_arm(arm: &str, rows: &[&Row]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if let Some(code) = what_went_wrong(rows) {
        caveats.push(Caveat::of_arm(code, arm, why_withheld(arm, code)));
    }
    caveats.extend(of_parts(arm, rows));
    caveats
}

pub(super) fn what_went_wrong(rows: &[&Row]) -> Option<CaveatCode> {
    if share(rows, Row::is_fault) > MAX_FAULT_SHARE {
        Some(CaveatCode::TooManyFaults)
    } else if share(rows, |row| !row.broken.is_empty()) > MAX_FAULT_SHARE {
        Some(CaveatCode::ArmBroken)
    } else if !rows.is_empty() && rows.iter().all(|row| row.is_fault() || row.has_crashed()) {
        Some(CaveatCode::AllCrashed)
    } else {
        None
    }
}

/// What kept the arm from working as it does for its users.
pub(super) fn of_parts(arm: &str, rows: &[&Row]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let trials = counted(rows.len(), "trial");

    let allowed: BTreeSet<_> = rows.iter().flat_map(|row| &row.allowed_broken).collect();
    if !allowed.is_empty() {
        let parts = listed(allowed, MOST_NAMES);
        let message =
            format!("{arm} was tested with broken parts, as --allow-broken asked: {parts}.");
        caveats.push(Caveat::of_arm(CaveatCode::AllowedBroken, arm, message));
    }

    let mut broken = BTreeMap::new();
    for part in rows.iter().flat_map(|row| &row.broken) {
        let (count, _) = broken.entry(part.label()).or_insert((0, part));
        *count += 1;
    }
    for (count, part) in broken.into_values().take(MOST_NAMES) {
        let part = part.to_string();
        let part = clip(&part, 300).trim_end_matches('.');
        let message = format!("In {count} of {trials} of {arm}, {part}.");
        caveats.push(Caveat::of_arm(CaveatCode::PartBroken, arm, message));
    }

    let with_failed_hook = select(rows, |row| {
        row.broken.is_empty() && !row.failed_hooks.is_empty()
    });
    if !with_failed_hook.is_empty() {
        let count = with_failed_hook.len();
        let hooks = BTreeSet::from_iter(with_failed_hook.iter().flat_map(|row| &row.failed_hooks));
        let message = format!(
            "In {count} of {trials} of {arm}, a hook failed ({}), so the skill may not have \
             worked as its author meant.",
            listed(hooks, MOST_NAMES)
        );
        caveats.push(Caveat::of_arm(CaveatCode::HookFailed, arm, message));
    }

    let tools: BTreeSet<_> = rows.iter().flat_map(|row| &row.headless_tools).collect();
    if !tools.is_empty() {
        let count = select(rows, |row| !row.headless_tools.is_empty()).len();
        let message = format!(
            "In {count} of {trials} of {arm}, the agent called {}, which cannot work in a trial, \
             where nobody answers and the agent is not woken later.",
            listed(tools, MOST_NAMES)
        );
        caveats.push(Caveat::of_arm(CaveatCode::HeadlessTool, arm, message));
    }

    let count = select(rows, |row| row.instructions_cut).len();
    if count > 0 {
        let message = format!(
            "In {count} of {trials} of {arm}, the agent's own size cap kept the end of the \
             instructions from the model."
        );
        caveats.push(Caveat::of_arm(CaveatCode::InstructionsCut, arm, message));
    }
    caveats
}

/// What makes the baseline less bare than it should be.
pub(super) fn of_baseline(arm: &str, baseline: &[&Row]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let seen: BTreeSet<_> = baseline.iter().flat_map(|row| &row.skills_seen).collect();
    if !seen.is_empty() {
        let count = select(baseline, |row| !row.skills_seen.is_empty()).len();
        let message = format!(
            "In {count} of {} of the baseline, the agent came upon the text of {}, which can \
             hide an effect of {arm}.",
            counted(baseline.len(), "trial"),
            listed(seen, MOST_NAMES)
        );
        caveats.push(Caveat::of_arm(CaveatCode::BaselineHadSkill, arm, message));
    }
    let namesakes: BTreeSet<_> = baseline.iter().flat_map(|row| &row.namesakes).collect();
    if !namesakes.is_empty() {
        let message = format!(
            "The bare agent has its own {}, so {arm} is compared with an agent that already has \
             a skill with the same name as a tested skill.",
            listed(namesakes, MOST_NAMES)
        );
        caveats.push(Caveat::of_arm(CaveatCode::BaselineHadSkill, arm, message));
    }
    caveats
}

/// For a baseline that has skills or servers of its own. Their flaws bear on every verdict.
fn of_baselines_parts(arm: &str, baseline: &[&Row]) -> Vec<Caveat> {
    let Some(first) = baseline.first().filter(|row| row.skill != BASELINE) else {
        return Vec::new();
    };
    let mut caveats = of_parts(&first.skill, baseline);
    // The notes have this one for any baseline.
    caveats.retain(|caveat| caveat.code != CaveatCode::HeadlessTool);
    for caveat in &mut caveats {
        caveat.arm = Some(arm.to_owned());
    }
    caveats
}
