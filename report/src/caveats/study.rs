//! The caveats of a study, which makes its own comparisons from the trials of several runs.

use skilltrial_domain::{BASELINE, Caveat, CaveatCode};

use super::{
    arms::{of_baseline, of_parts, what_went_wrong},
    models::of_models,
    of_set_up, of_trials, why_withheld,
};
use crate::{Meta, Row, aggregate::by_arm};

/// The caveats of all those runs together, the gravest first.
pub fn caveats_of_study(runs: &[(Vec<Row>, Option<Meta>)]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if let Some(code) = reason_to_withhold(runs) {
        caveats.push(Caveat::new(code, why_withheld("The study", code)));
    }

    let rows: Vec<_> = runs.iter().flat_map(|(rows, _)| rows).collect();
    let mut arms = by_arm(rows.iter().copied());
    let baseline = arms.remove(BASELINE).unwrap_or_default();
    for (arm, rows) in &arms {
        caveats.extend(of_parts(arm, rows));
        caveats.extend(of_models(arm, rows, &baseline));
    }
    if let Some(arm) = arms.keys().next() {
        caveats.extend(of_baseline(arm, &baseline));
    }
    caveats.extend(of_trials(&rows, BASELINE));
    let metas = runs.iter().filter_map(|(_, meta)| meta.as_ref());
    for caveat in metas.flat_map(of_set_up) {
        if !caveats.contains(&caveat) {
            caveats.push(caveat);
        }
    }
    caveats.sort_by_key(|caveat| caveat.code.gravity());
    caveats
}

fn reason_to_withhold(runs: &[(Vec<Row>, Option<Meta>)]) -> Option<CaveatCode> {
    if let Some(code) = runs.iter().find_map(|(rows, _)| failure_of_run(rows)) {
        return Some(code);
    }
    // Runs with no bare agent, and earlier ones, only steer the study.
    let (last_with_baseline, _) = runs
        .iter()
        .rfind(|(rows, _)| rows.iter().any(|row| row.skill == BASELINE))?;
    lack_of_variation(last_with_baseline)
}

fn failure_of_run(rows: &[Row]) -> Option<CaveatCode> {
    let arms = by_arm(rows);
    let mut crashed_arms = 0;
    for rows in arms.values() {
        match what_went_wrong(rows) {
            Some(CaveatCode::AllCrashed) => crashed_arms += 1,
            Some(code) => return Some(code),
            None => {}
        }
    }
    // A version of a skill that alone makes the agent crash is a finding.
    let have_all_crashed = crashed_arms > 0 && crashed_arms == arms.len();
    have_all_crashed.then_some(CaveatCode::AllCrashed)
}

fn lack_of_variation(rows: &[Row]) -> Option<CaveatCode> {
    let graded: Vec<_> = rows.iter().filter(|row| !row.is_fault()).collect();
    if graded.iter().all(|row| row.pass) {
        Some(CaveatCode::AllPassed)
    } else if graded.iter().all(|row| !row.pass) {
        Some(CaveatCode::AllFailed)
    } else {
        None
    }
}
