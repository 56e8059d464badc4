//! The caveats on what a run compared, and how.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{ArmKey, Caveat, CaveatCode};

use super::growth::of_growth;
use crate::Row;

/// For a run in which at most that many arms share the risk of a false verdict.
pub(crate) fn of_design(rows: &[Row], skills: usize) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for alike in by_agent_and_model(rows) {
        caveats.extend(mixture(&alike, "MODEL", |row| &row.model));
        caveats.extend(mixture(&alike, "AGENT", |row| &row.agent));
    }
    caveats.extend(mixture(&Vec::from_iter(rows), "RUN", |row| &row.run_id));
    if skills == 0 && !rows.is_empty() {
        let message = "Only the baseline has results, so there is nothing to compare.";
        caveats.push(Caveat::new(CaveatCode::OnlyBaseline, message));
    }
    if skills > 1 && !rows.iter().any(Row::is_of_trigger_set) {
        let mut message = format!(
            "{skills} arms share one baseline, so each interval's confidence level is raised to \
             keep the chance of any false verdict at 5%."
        );
        let mut histories = rows.iter().filter_map(|row| row.history.as_ref());
        if histories.any(|history| (history.skills as usize) < skills) {
            message += " An arm that was in the run before the others keeps its earlier level, \
                which adds to that chance.";
        }
        caveats.push(Caveat::new(CaveatCode::SeveralSkills, message));
    }
    if rows.iter().any(|row| row.until_decided.is_some()) {
        let mut message =
            "Each arm was checked for a verdict after every round, so its confidence level is \
             raised to allow for those checks. A stopped arm's Δ and ratios use only the \
             baseline's trials from the rounds that the arm ran."
                .to_owned();
        if rows.iter().any(Row::is_allocated) {
            message += " Tasks with mixed results got more trials, but every task weighs the \
                same in rates and means.";
        }
        caveats.push(Caveat::new(CaveatCode::EarlyStopping, message));
    }
    caveats.extend(of_growth(rows));
    caveats
}

/// Groups the rows whose arms asked for the same agent, provider and model.
fn by_agent_and_model(rows: &[Row]) -> Vec<Vec<&Row>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        let asked = [ArmKey::Agent, ArmKey::Provider, ArmKey::Model].map(|key| row.asked_for(key));
        groups.entry(asked).or_default().push(row);
    }
    groups.into_values().collect()
}

/// Says so where rows differ in something that should be the same for all.
fn mixture(rows: &[&Row], what: &str, value_of: fn(&Row) -> &Option<String>) -> Option<Caveat> {
    let mut arms = BTreeMap::<&str, BTreeSet<&str>>::new();
    for row in rows {
        // Such a trial's request was refused, and it counts in no figure.
        if row.is_fault() && !row.setup.is_empty() {
            continue;
        }
        if let Some(value) = value_of(row) {
            arms.entry(value).or_default().insert(&row.skill);
        }
    }
    if arms.len() < 2 {
        return None;
    }
    let mut places = Vec::new();
    for (value, arms) in arms.into_iter().take(5) {
        places.push(format!("{value} in {}", Vec::from_iter(arms).join(", ")));
    }
    let message = format!("THE TRIALS DIFFER IN THEIR {what}: {}.", places.join("; "));
    Some(Caveat::new(CaveatCode::MixedTrials, message))
}
