//! The caveats of a study, which makes its own comparisons from the trials of several runs.

use std::collections::BTreeMap;

use skilltrial_domain::{BASELINE, Caveat, CaveatCode};

use super::{
    arms::{of_baseline, of_models, of_parts, what_went_wrong},
    of_set_up, of_trials, why_withheld,
};
use crate::{Meta, Row};

/// The caveats of all those runs together, the gravest first.
pub fn caveats_of_study(runs: &[(Vec<Row>, Option<Meta>)]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    // Runs with no bare agent, and earlier ones, only steer the study.
    let last_with_baseline = runs
        .iter()
        .rfind(|(rows, _)| rows.iter().any(|row| row.skill == BASELINE));
    let grave = runs.iter().find_map(|(rows, _)| failure_of_run(rows));
    let grave = grave.or_else(|| lack_of_variation(&last_with_baseline?.0));
    caveats.extend(grave.map(|code| Caveat::new(code, why_withheld("The study", code))));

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
    caveats.extend(of_trials(&rows));
    for caveat in runs
        .iter()
        .filter_map(|(_, meta)| meta.as_ref())
        .flat_map(of_set_up)
    {
        if !caveats.contains(&caveat) {
            caveats.push(caveat);
        }
    }
    caveats.sort_by_key(|caveat| caveat.code.gravity());
    caveats
}

fn failure_of_run(rows: &[Row]) -> Option<CaveatCode> {
    let failures: Vec<_> = by_arm(rows.iter())
        .values()
        .map(|rows| what_went_wrong(rows))
        .collect();
    if !failures.is_empty()
        && failures
            .iter()
            .all(|failure| *failure == Some(CaveatCode::AllCrashed))
    {
        return Some(CaveatCode::AllCrashed);
    }
    // A version of a skill that alone makes the agent crash is a finding.
    failures
        .into_iter()
        .flatten()
        .find(|code| *code != CaveatCode::AllCrashed)
}

fn lack_of_variation(rows: &[Row]) -> Option<CaveatCode> {
    let graded = || rows.iter().filter(|row| !row.is_fault());
    if graded().all(|row| row.pass) {
        Some(CaveatCode::AllPassed)
    } else if graded().all(|row| !row.pass) {
        Some(CaveatCode::AllFailed)
    } else {
        None
    }
}

fn by_arm<'a>(rows: impl Iterator<Item = &'a Row>) -> BTreeMap<&'a str, Vec<&'a Row>> {
    let mut arms = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        arms.entry(row.skill.as_str()).or_default().push(row);
    }
    arms
}
