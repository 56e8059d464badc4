//! Runs, workers and clean-ups, for a terminal.

use skilltrial_domain::{
    ClusterStatus, Ending, Progress, Removed, RunStatus, WorkerStatus,
    text::{counted, one_line},
};

use crate::{
    draw,
    figures::NO_FIGURE,
    notice::PARTLY_SCRIPTED,
    table::{self, Table},
};

/// What a run has spent so far, with all that the figure leaves out.
pub fn spend(progress: &Progress, scripted: bool) -> String {
    let scripted = scripted || progress.scripted;
    let kind = if scripted && !progress.real {
        "of scripted spend"
    } else if progress.notional {
        "of notional spend"
    } else {
        "spent"
    };
    let mut text = format!("{} {kind}", progress.spent);
    if scripted && progress.real {
        text += PARTLY_SCRIPTED;
    }
    if progress.unpriced {
        text += ", plus an unknown amount on a model with no price";
    }
    if progress.unmetered {
        text += ", plus the agent's own unmetered spend";
    }
    if progress.lost > 0 {
        text += &format!(
            ", of which the last requests of {} are estimated",
            counted(progress.lost, "lost attempt")
        );
    }
    text
}

/// Why a run is not moving, if it is not.
pub fn standstill(progress: &Progress) -> Option<String> {
    if let Some(waiting) = &progress.waiting {
        return Some(format!("waiting for a worker: {}", waiting.reason));
    }
    let pause = progress.pause.as_ref()?;
    Some(format!("paused: {}", pause.reason))
}

/// A table of the runs, and one of the workers if `has_coordinator`.
pub fn cluster_status(status: &ClusterStatus, has_coordinator: bool) -> String {
    let mut blocks = Vec::new();
    if status.runs.is_empty() {
        blocks.push("No runs.".to_owned());
    } else {
        blocks.push(draw(&run_table(&status.runs)));
    }
    let remarks: Vec<_> = status.runs.iter().filter_map(remark).collect();
    if !remarks.is_empty() {
        blocks.push(remarks.join("\n"));
    }
    if has_coordinator {
        if status.workers.is_empty() {
            blocks.push("No workers.".to_owned());
        } else {
            blocks.push(draw(&worker_table(&status.workers)));
        }
    }
    let quarantined = Vec::from_iter(status.workers.iter().filter_map(quarantine));
    if !quarantined.is_empty() {
        blocks.push(quarantined.join("\n"));
    }
    blocks.join("\n\n") + "\n"
}

fn quarantine(worker: &WorkerStatus) -> Option<String> {
    let cause = worker.quarantine.as_ref()?;
    Some(one_line(&format!(
        "{} is quarantined: {cause}",
        worker.name
    )))
}

/// One sentence on what a clean-up removed.
pub fn removed(removed: &Removed) -> String {
    let sandboxes = match removed.sandboxes {
        1 => "1 sandbox".to_owned(),
        count => format!("{count} sandboxes"),
    };
    let volumes = counted(removed.volumes, "volume");
    let runs = counted(removed.runs, "run");
    let files = counted(removed.files, "file");
    let mebibytes = removed.bytes as f64 / f64::from(1 << 20);
    format!("Removed {sandboxes}, {volumes}, {runs} and {files} of {mebibytes:.1} MiB.\n")
}

pub(crate) fn state(run: &RunStatus) -> &'static str {
    let progress = &run.progress;
    match &progress.ending {
        None if run.stale => "as last fetched",
        None if progress.waiting.is_some() => "waiting",
        None if progress.pause.is_some() => "paused",
        None => "running",
        Some(Ending::Complete) => "complete",
        Some(Ending::Cancelled) => "cancelled",
        Some(Ending::BudgetSpent) => "budget spent",
        Some(_) => "stopped",
    }
}

fn run_table(runs: &[RunStatus]) -> Table {
    let mut table = vec![table::row(&["Run", "Trials", "Running", "State", "Spend"])];
    for run in runs {
        let progress = &run.progress;
        let total = match progress.total {
            0 => "?".to_owned(),
            total => total.to_string(),
        };
        table.push(vec![
            run.id.clone(),
            format!("{}/{total}", progress.finished),
            progress.running.to_string(),
            state(run).to_owned(),
            spend(progress, false),
        ]);
    }
    table
}

pub(crate) fn remark(run: &RunStatus) -> Option<String> {
    let id = &run.id;
    let remark = match &run.progress.ending {
        Some(Ending::Aborted(reason)) => format!("{id} was stopped because {reason}"),
        _ => format!("{id} is {}", standstill(&run.progress)?),
    };
    Some(one_line(&remark))
}

pub(crate) fn worker_table(workers: &[WorkerStatus]) -> Table {
    let header = [
        "Worker",
        "Busy",
        "Sandbox",
        "Agents",
        "Providers",
        "Version",
    ];
    let mut table = vec![table::row(&header)];
    table.extend(workers.iter().map(worker_row));
    table
}

fn worker_row(worker: &WorkerStatus) -> Vec<String> {
    let offer = &worker.offer;
    let platform = &offer.platform;
    let name = match &offer.unavailable {
        Some(reason) => format!("{} ({reason})", worker.name),
        None if worker.quarantine.is_some() => format!("{} (quarantined)", worker.name),
        None => worker.name.clone(),
    };
    let mut sandbox = format!("{} on {}", platform.sandbox, platform.architecture);
    if platform.open_network {
        sandbox += ", open network";
    }
    let agents = platform
        .agents
        .iter()
        .map(|(name, hash)| format!("{name} {}", hash.short()));
    vec![
        name,
        format!("{}/{}", worker.running, offer.slots),
        sandbox,
        list_or_dash(agents.collect()),
        list_or_dash(platform.providers.keys().cloned().collect()),
        offer.version.clone(),
    ]
}

fn list_or_dash(names: Vec<String>) -> String {
    if names.is_empty() {
        NO_FIGURE.to_owned()
    } else {
        names.join(", ")
    }
}
