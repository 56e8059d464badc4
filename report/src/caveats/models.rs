//! The caveats on which models answered, against those that two arms asked for.

use std::collections::BTreeSet;

use skilltrial_domain::{ArmKey, Caveat, CaveatCode, text::listed};

use super::arms::MOST_NAMES;
use crate::Row;

/// A skill can send work to another model, and then it may be that model which helps.
pub(super) fn of_models(arm: &str, rows: &[&Row], baseline: &[&Row]) -> Option<Caveat> {
    let own = models_of(rows);
    let bare = models_of(baseline);
    if own.is_empty() || bare.is_empty() {
        return None;
    }
    let keys = [ArmKey::Agent, ArmKey::Provider, ArmKey::Model];
    let is_as_asked = if keys.into_iter().any(|key| differ_in(key, rows, baseline)) {
        own.len() == 1 && bare.len() == 1
    } else {
        own == bare
    };
    if is_as_asked {
        return None;
    }
    let message = format!(
        "The arms ran on different models: {arm} on {}, and the baseline on {}.",
        listed(own, MOST_NAMES),
        listed(bare, MOST_NAMES)
    );
    Some(Caveat::of_arm(CaveatCode::OtherModels, arm, message))
}

/// An alias, a default or a server that ignores names can make two settings come to the same.
pub(super) fn of_sameness(arm: &str, rows: &[&Row], baseline: &[&Row]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for (key, own, bare) in [
        (ArmKey::Model, models_of(rows), models_of(baseline)),
        (ArmKey::Effort, efforts_of(rows), efforts_of(baseline)),
    ] {
        if differ_in(key, rows, baseline) && own.len() == 1 && own == bare {
            let message = format!(
                "{arm} asks for another {} than the baseline, but both ran on {}.",
                key.name(),
                listed(own, MOST_NAMES)
            );
            caveats.push(Caveat::of_arm(CaveatCode::SameAsBaseline, arm, message));
        }
    }
    caveats
}

fn differ_in(key: ArmKey, rows: &[&Row], baseline: &[&Row]) -> bool {
    match (rows.first(), baseline.first()) {
        (Some(own), Some(bare)) => own.asked_for(key) != bare.asked_for(key),
        _ => false,
    }
}

fn models_of<'a>(rows: &[&'a Row]) -> BTreeSet<&'a str> {
    let mut models = BTreeSet::new();
    for row in rows.iter().filter(|row| !row.is_fault()) {
        models.extend(row.models.iter().map(|used| used.model.as_str()));
        if row.models.is_empty() {
            models.extend(row.model.as_deref());
        }
    }
    models
}

fn efforts_of<'a>(rows: &[&'a Row]) -> BTreeSet<&'a str> {
    let graded = rows.iter().filter(|row| !row.is_fault());
    graded.filter_map(|row| row.effort.as_deref()).collect()
}
