//! Runs, workers and clean-ups, for a terminal.

use skilltrial_domain::{
    ClusterStatus, Ending, Progress, Removed, RunStatus, WorkerStatus,
    text::{counted, one_line},
};

use crate::draw;

pub(crate) const WORKER_HEADER: [&str; 6] = [
    "Worker",
    "Busy",
    "Sandbox",
    "Agents",
    "Providers",
    "Version",
];

/// What a run has spent so far, with all that the figure leaves out.
pub fn spend(progress: &Progress, scripted: bool) -> String {
    let kind = match (scripted || progress.scripted, progress.notional) {
        (true, _) => "of scripted spend",
        (false, true) => "of notional spend",
        (false, false) => "spent",
    };
    let mut text = format!("{} {kind}", progress.spent);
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
    let waiting = progress
        .waiting
        .as_ref()
        .map(|it| format!("waiting for a worker: {}", it.reason));
    waiting.or(progress
        .pause
        .as_ref()
        .map(|pause| format!("paused: {}", pause.reason)))
}

/// A table of the runs, and one of the workers if `has_coordinator`.
pub fn cluster_status(status: &ClusterStatus, has_coordinator: bool) -> String {
    let mut blocks = vec![table(
        ["Run", "Trials", "Running", "State", "Spend"],
        &status.runs,
        run_row,
    )];
    let remarks: Vec<_> = status.runs.iter().filter_map(remark).collect();
    blocks.extend((!remarks.is_empty()).then(|| remarks.join("\n")));
    if has_coordinator {
        blocks.push(table(WORKER_HEADER, &status.workers, worker_row));
    }
    blocks.join("\n\n") + "\n"
}

/// One sentence on what a clean-up removed.
pub fn removed(removed: &Removed) -> String {
    let Removed {
        sandboxes,
        volumes,
        runs,
        files,
        bytes,
    } = *removed;
    let sandboxes = if sandboxes == 1 {
        "1 sandbox".to_owned()
    } else {
        format!("{sandboxes} sandboxes")
    };
    let [volumes, runs, files] = [(volumes, "volume"), (runs, "run"), (files, "file")]
        .map(|(count, noun)| counted(count, noun));
    format!(
        "Removed {sandboxes}, {volumes}, {runs} and {files} of {:.1} MiB.\n",
        bytes as f64 / f64::from(1 << 20)
    )
}

fn table<T, const N: usize>(header: [&str; N], items: &[T], row: fn(&T) -> [String; N]) -> String {
    if items.is_empty() {
        return format!("No {}s.", header[0].to_lowercase());
    }
    let rows = items.iter().map(|item| row(item).to_vec());
    draw(
        &[header.map(str::to_owned).to_vec()]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>(),
    )
}

pub(crate) fn state(
    RunStatus {
        progress, stale, ..
    }: &RunStatus,
) -> &'static str {
    match &progress.ending {
        None if *stale => "as last fetched",
        None if progress.waiting.is_some() => "waiting",
        None if progress.pause.is_some() => "paused",
        None => "running",
        Some(Ending::Complete) => "complete",
        Some(Ending::Cancelled) => "cancelled",
        Some(Ending::BudgetSpent) => "budget spent",
        Some(_) => "stopped",
    }
}

fn run_row(run: &RunStatus) -> [String; 5] {
    let id = &run.id;
    let progress = &run.progress;
    let state = state(run);
    let trials = format!("{}/{}", progress.finished, progress.total);
    [
        id.clone(),
        trials,
        progress.running.to_string(),
        state.to_owned(),
        spend(progress, false),
    ]
}

pub(crate) fn remark(RunStatus { id, progress, .. }: &RunStatus) -> Option<String> {
    let remark = match &progress.ending {
        Some(Ending::Aborted(reason)) => format!("{id} was stopped because {reason}"),
        _ => format!("{id} is {}", standstill(progress)?),
    };
    Some(one_line(&remark))
}

pub(crate) fn worker_row(
    WorkerStatus {
        name,
        running,
        offer,
    }: &WorkerStatus,
) -> [String; 6] {
    let list = |names: Vec<String>| {
        if names.is_empty() {
            "–".to_owned()
        } else {
            names.join(", ")
        }
    };
    let platform = &offer.platform;
    let network = if platform.open_network {
        ", open network"
    } else {
        ""
    };
    [
        offer
            .unavailable
            .as_ref()
            .map_or(name.clone(), |why| format!("{name} ({why})")),
        format!("{running}/{}", offer.slots),
        format!("{} on {}{network}", platform.sandbox, platform.architecture),
        list(
            platform
                .agents
                .iter()
                .map(|(name, hash)| format!("{name} {}", hash.short()))
                .collect(),
        ),
        list(platform.providers.keys().cloned().collect()),
        offer.version.clone(),
    ]
}
