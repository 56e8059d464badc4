//! What a coordinator shows while runs go on.

use serde::Serialize;
use skilltrial_domain::{
    CaveatCode, ClusterStatus, RunStatus, WorkerStatus,
    text::{counted, one_line},
};

use super::{Common, Page, ReportPage, Table};
use crate::{ArmSummary, Meta, Row, RunView, SCRIPTED_NOTICE, cluster, figures, summarize};

const PROVISIONAL: &str = "PROVISIONAL: the run is going on. The intervals are valid only at the \
    planned end of the run. Stopping when the result looks good makes a false verdict more \
    likely.";

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct RunProgress {
    has_ended: bool,
    state: &'static str,
    finished: u64,
    total: u64,
    running: u64,
    spend: String,
    cap: Option<String>,
    remark: Option<String>,
}

impl RunProgress {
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
    progress: RunProgress,
    version: String,
    workers: Table,
}

impl Live {
    /// Of that run, with the coordinator's workers.
    pub fn new(run: &RunStatus, workers: &[WorkerStatus]) -> Self {
        let progress = RunProgress::of(run);
        let version = format!(
            "{}-{}-{}",
            run.progress.revision, progress.finished, progress.has_ended
        );
        Self {
            progress,
            version,
            workers: cluster::worker_table(workers).into(),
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
        let has_ended = live.progress.has_ended;
        let mut summary = summarize(rows, None);
        meta.annotate(&mut summary, rows.len());
        if !has_ended {
            for arm in &mut summary.skills {
                withhold_verdict(arm);
            }
            summary.conclusion = None;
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
            let text = "The run is too large for a live report. The full report will be written to \
                the run folder.";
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
    arm.why = None;
    arm.by_skill.clear();
    let comparison = &mut arm.comparison;
    let has_stopped = comparison
        .stopped_after
        .or(comparison.given_up_after)
        .is_some();
    if has_stopped || comparison.verdict.is_none() {
        return;
    }
    comparison.verdict = None;
    comparison.cost_verdict = None;
    comparison.decision = None;
    let mut sentence = format!("{} has no verdict yet.", arm.skill);
    if let Some(estimate) = comparison.delta {
        let points = figures::points(estimate.delta);
        let tasks = counted(comparison.shared_tasks.unwrap_or(0), "task");
        sentence += &format!(" So far: {points} points of pass rate on {tasks}.");
    }
    arm.sentence = Some(sentence);
    arm.advice = None;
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
    progress: RunProgress,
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
        let runs = status.runs.iter().map(|run| ListedRun {
            id: one_line(&run.id),
            href: href(&run.id),
            progress: RunProgress::of(run),
        });
        Self {
            common,
            runs: runs.collect(),
            workers: cluster::worker_table(&status.workers).into(),
        }
    }
}

impl Page for ClusterPage {
    fn gist(&self) -> Vec<&str> {
        self.common.gist()
    }
}
