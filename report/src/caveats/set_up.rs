//! The caveats that only `meta.json` can give.

use skilltrial_domain::{Caveat, CaveatCode, Ending};

use crate::Meta;

/// For trials that ran in the process sandbox.
pub fn no_isolation() -> Caveat {
    let message = "The trials ran in the process sandbox, with no isolation.";
    Caveat::new(CaveatCode::NoIsolation, message)
}

/// What was known before the first trial, and where the trials ran.
pub(crate) fn of_set_up(meta: &Meta) -> Vec<Caveat> {
    let mut caveats = meta.caveats.clone();
    if let Some(cost) = meta.generation {
        caveats.push(Caveat::new(CaveatCode::GenerationCost, cost.note()));
    }
    if !meta.isolate {
        caveats.push(no_isolation());
    }
    if meta.open_network {
        let message = "The sandboxes were not cut off from the network.";
        caveats.push(Caveat::new(CaveatCode::OpenNetwork, message));
    }
    if meta.worker_releases.len() > 1 {
        let releases = Vec::from_iter(meta.worker_releases.iter().cloned()).join(", ");
        let message = format!("Several releases of skilltrial ran its trials: {releases}.");
        caveats.push(Caveat::new(CaveatCode::MixedWorkers, message));
    }
    for (name, ids) in meta.images_used.iter().filter(|(_, ids)| ids.len() > 1) {
        let message = format!(
            "The workers had {} different builds of the image `{name}`.",
            ids.len()
        );
        caveats.push(Caveat::new(CaveatCode::MixedWorkers, message));
    }
    caveats
}

/// Says so if that many rows are only a part of the run.
pub(crate) fn of_missing_trials(meta: &Meta, rows: usize) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if !meta.is_finished_with(rows) {
        let planned = meta.trials_planned;
        let cause = why_unfinished(meta);
        let message = format!("THE RUN IS INCOMPLETE: {rows} of {planned} trials. {cause}.");
        caveats.push(Caveat::new(CaveatCode::Incomplete, message));
    }
    if let Some(shard) = meta.shard.filter(|shard| shard.count() > 1) {
        let message = format!(
            "THIS IS ONLY SHARD {shard}: `skilltrial report` merges the shards, and gives the run's verdict."
        );
        caveats.push(Caveat::new(CaveatCode::OneShard, message));
    }
    caveats
}

fn why_unfinished(meta: &Meta) -> String {
    let cause = match &meta.ending {
        Some(Ending::Aborted(reason)) => return format!("It was stopped because {reason}"),
        Some(Ending::Complete) => "The remaining trials are not in the results",
        Some(Ending::BudgetSpent) if meta.lost_attempts > 0 => {
            "Its budget is spent, or was granted to workers that were then lost"
        }
        Some(Ending::BudgetSpent) => "Its budget is spent",
        Some(_) => "It was interrupted",
        None if meta.coordinator.is_some() => "It was still running on its cluster",
        None => "It has not ended, or was killed",
    };
    cause.to_owned()
}
