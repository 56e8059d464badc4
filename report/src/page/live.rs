//! What a coordinator shows while runs go on.

use serde::Serialize;
use skilltrial_domain::{
    CaveatCode, ClusterStatus, RunStatus, WorkerStatus,
    text::{counted, one_line},
};

use super::{Common, Page, ReportPage, Table};
use crate::{ArmSummary, Meta, Row, RunView, SCRIPTED_NOTICE, cluster, figures, summarize};

const PROVISIONAL: &str = "PROVISIONAL: the run is going on. An interval holds its level only at \
    the planned end, so stopping when it looks good gives a false verdict more often.";

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Standing {
    has_ended: bool,
    state: &'static str,
    finished: u64,
    total: u64,
    running: u64,
    spend: String,
    cap: Option<String>,
    remark: Option<String>,
}

impl Standing {
    fn of(run: &RunStatus) -> Self {
        let progress = &run.progress;
        Self {
            has_ended: progress.ending.is_some(),
            state: cluster::state(run),
            finished: progress.finished,
            total: progress.total,
            running: progress.running,
            spend: cluster::spend(progress, false),
            cap: progress.cap.map(|cap| cap.to_string()),
            remark: cluster::remark(run),
        }
    }
}

/// How one run stands.
#[derive(Clone, Debug, Serialize)]
pub struct Live {
    #[serde(flatten)]
    standing: Standing,
    version: String,
    workers: Table,
}

impl Live {
    /// Of that run, with the coordinator's workers.
    pub fn new(run: &RunStatus, workers: &[WorkerStatus]) -> Self {
        let standing = Standing::of(run);
        let version = format!(
            "{}-{}-{}",
            run.progress.revision, standing.finished, standing.has_ended
        );
        Self {
            standing,
            version,
            workers: worker_table(workers),
        }
    }
}

impl ReportPage {
    /// A run's page as its coordinator serves it. `rows` are in the order that they were committed.
    ///
    /// The evidence of each is the part `REVISION-INDEX`. With no rows, it shows only the progress.
    pub fn live(run: &RunStatus, live: Live, meta: &Meta, rows: Option<&[Row]>) -> Self {
        let is_too_large = rows.is_none();
        let rows = rows.unwrap_or_default();
        let has_ended = live.standing.has_ended;
        let mut summary = summarize(rows, None);
        meta.annotate(&mut summary, rows.len());
        if !has_ended {
            summary.skills.iter_mut().for_each(withhold_verdict);
            // The first few trials may well all pass, or all fail.
            summary
                .caveats
                .retain(|caveat| !caveat.voids || caveat.code.invalidates());
        }
        if is_too_large || !has_ended {
            summary
                .caveats
                .retain(|caveat| caveat.code != CaveatCode::Incomplete);
        }
        let mut page = Self::new(RunView {
            summary: &summary,
            rows,
            meta: Some(meta),
        });
        if is_too_large {
            let text = "The run is too large for a live report. Its folder gets the whole one.";
            page.common.facts.clear();
            page.common.notice("incomplete", text);
        } else if !has_ended {
            page.common.notice("provisional", PROVISIONAL);
        }
        for trial in &mut page.trials {
            trial.evidence = (format!("{}-{}", run.progress.revision, trial.row), 0);
        }
        page.evidence_from = "server";
        page.live = Some(live);
        page.listed_in("All runs", "../../")
    }
}

/// An arm that the run's own rule has stopped keeps its verdict.
fn withhold_verdict(arm: &mut ArmSummary) {
    let comparison = &mut arm.comparison;
    if comparison.stopped_after.is_some() || comparison.verdict.take().is_none() {
        return;
    }
    let so_far = comparison.delta.map(|estimate| {
        let tasks = counted(comparison.shared_tasks.unwrap_or(0), "task");
        format!(
            " So far: {} points of pass rate on {tasks}.",
            figures::points(estimate.delta)
        )
    });
    arm.sentence = Some(format!(
        "{} has no verdict yet.{}",
        arm.skill,
        so_far.unwrap_or_default()
    ));
}

/// A coordinator's runs and workers, for a browser.
#[derive(Debug, Serialize)]
pub struct ClusterPage {
    #[serde(flatten)]
    common: Common,
    runs: Vec<ListedRun>,
    workers: Table,
}

#[derive(Debug, Serialize)]
struct ListedRun {
    id: String,
    href: String,
    #[serde(flatten)]
    standing: Standing,
}

impl ClusterPage {
    /// `href` gives the link to a run's page.
    pub fn new(status: &ClusterStatus, href: impl Fn(&str) -> String) -> Self {
        let mut common = Common::new("cluster", "Runs");
        let going_on = status
            .runs
            .iter()
            .filter(|run| run.progress.ending.is_none())
            .count();
        common.facts = vec![
            format!("{} going on", counted(going_on, "run")),
            counted(status.workers.len(), "worker"),
        ];
        if !status.runs.is_empty() && status.runs.iter().all(|run| run.progress.scripted) {
            common.notice("scripted", SCRIPTED_NOTICE);
        }
        let list = |run: &RunStatus| ListedRun {
            id: one_line(&run.id),
            href: href(&run.id),
            standing: Standing::of(run),
        };
        Self {
            common,
            runs: status.runs.iter().map(list).collect(),
            workers: worker_table(&status.workers),
        }
    }
}

impl Page for ClusterPage {
    fn gist(&self) -> Vec<&str> {
        self.common.gist()
    }
}

fn worker_table(workers: &[WorkerStatus]) -> Table {
    let header = cluster::WORKER_HEADER.map(str::to_owned);
    let rows = [header]
        .into_iter()
        .chain(workers.iter().map(cluster::worker_row));
    Vec::from_iter(rows.map(Vec::from)).into()
}
