//! One run's page.

use std::collections::HashMap;

use serde::Serialize;
use skilltrial_bundle::digest_of;
use skilltrial_domain::{
    BASELINE, CaveatCode,
    text::{counted, one_line, printable},
};

use super::{Common, Fact, Figure, Live, Page, Table};
use crate::{
    ArmSummary, NOTIONAL_NOTICE, Row, RunView, SCRIPTED_NOTICE, Status, Summary, TaskFlag, Verdict,
    figures, sentence, table,
};

/// A run's report, for a browser.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportPage {
    #[serde(flatten)]
    pub(super) common: Common,
    scripted: bool,
    margin: f64,
    pub(super) arms: Vec<Arm>,
    notes: Vec<String>,
    sections: Vec<Section>,
    pinned: Vec<Fact>,
    tasks: Vec<Task>,
    pub(super) trials: Vec<Trial>,
    pub(super) evidence_from: &'static str,
    parent: Option<Link>,
    pub(super) live: Option<Live>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Arm {
    id: String,
    is_baseline: bool,
    verdict: Option<Verdict>,
    headline: Option<String>,
    remarks: Vec<String>,
    level: Option<String>,
    pass_rate: Option<Figure>,
    cost: Option<Figure>,
    tokens: Option<Figure>,
    delta: Option<Figure>,
    delta_like_these: Option<Figure>,
    outcome_delta: Option<Figure>,
    process_delta: Option<Figure>,
    cost_ratio: Option<Figure>,
}

#[derive(Debug, Serialize)]
struct Section {
    title: &'static str,
    legend: &'static str,
    table: Table,
}

#[derive(Debug, Serialize)]
struct Task {
    id: String,
    flag: Option<TaskFlag>,
    tags: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Trial {
    arm: usize,
    task: usize,
    number: u32,
    status: Status,
    flags: Vec<&'static str>,
    pub evidence: (String, usize),
    /// Its place among the run's rows.
    #[serde(skip)]
    pub row: usize,
}

#[derive(Debug, Serialize)]
struct Link {
    text: &'static str,
    href: &'static str,
}

impl ReportPage {
    /// The page of that run. Its summary must be of its rows.
    pub fn new(run: RunView) -> Self {
        let summary = run.summary;
        let mut common = Common::new("report", summary.run_id.as_deref().unwrap_or("Report"));
        common.facts = facts(run);
        if summary.scripted {
            common.notice("scripted", SCRIPTED_NOTICE);
        }
        summary
            .warnings()
            .for_each(|warning| common.notice("incomplete", &warning.message));
        if summary.notional {
            common.notice("notional", NOTIONAL_NOTICE);
        }
        let remarks = summary
            .remarks()
            .filter(|caveat| caveat.code != CaveatCode::Notional);
        let notes = remarks.map(|caveat| one_line(&caveat.message)).collect();
        let trials = trials(run);
        let task = |trials: &[Trial]| {
            let task = &summary.task_results[trials[0].task];
            let tags = run.rows[trials[0].row]
                .tags
                .iter()
                .map(|tag| one_line(tag))
                .collect();
            Task {
                id: distinct(&task.task),
                flag: task.flag,
                tags,
            }
        };
        let aspects = run.meta.iter().flat_map(|meta| meta.aspects());
        Self {
            common,
            scripted: summary.scripted,
            margin: summary.margin,
            arms: summary
                .skills
                .iter()
                .map(|arm| Arm::new(arm, summary))
                .collect(),
            notes,
            sections: sections(summary),
            pinned: aspects.map(|it| Fact::new(&it.label, &it.value)).collect(),
            tasks: trials.chunk_by(|a, b| a.task == b.task).map(task).collect(),
            trials,
            evidence_from: "inline",
            parent: None,
            live: None,
        }
    }

    /// Links it to the page that lists it.
    #[must_use]
    pub fn listed_in(self, text: &'static str, href: &'static str) -> Self {
        Self {
            parent: Some(Link { text, href }),
            ..self
        }
    }
}

impl Page for ReportPage {
    fn gist(&self) -> Vec<&str> {
        let mut gist = self.common.gist();
        gist.extend(self.arms.iter().filter_map(|arm| arm.headline.as_deref()));
        gist
    }
}

impl Arm {
    fn new(arm: &ArmSummary, summary: &Summary) -> Self {
        let comparison = &arm.comparison;
        let (headline, remarks) = match comparison.verdict {
            Some(_) => {
                let (headline, remarks) = sentence::parts(arm, &summary.caveats, summary.margin);
                (Some(headline), remarks)
            }
            None => (arm.sentence.clone(), Vec::new()),
        };
        let mean = |value: Option<f64>, write: fn(f64) -> String| {
            value.map(|value| Figure {
                value,
                lo: None,
                hi: None,
                text: write(value),
            })
        };
        let pass_rate = arm
            .pass_rate
            .zip(arm.pass_ci)
            .map(|(value, [lo, hi])| Figure {
                text: format!("{} ({}/{})", figures::percent(value), arm.passed, arm.n),
                lo: Some(lo),
                hi: Some(hi),
                value,
            });
        let like_these = comparison.delta.zip(comparison.delta_like_these);
        Self {
            id: distinct(&arm.skill),
            is_baseline: arm.skill == BASELINE,
            verdict: comparison.verdict,
            headline: headline.as_deref().map(one_line),
            remarks: remarks.iter().map(|remark| one_line(remark)).collect(),
            level: comparison.level.map(figures::level),
            pass_rate,
            cost: mean(arm.cost_mean, figures::dollars),
            tokens: mean(arm.tokens_mean, figures::count),
            delta: comparison.delta.map(Figure::from),
            delta_like_these: like_these.map(|(delta, range)| {
                crate::Estimate {
                    lo: range.lo,
                    hi: range.hi,
                    ..delta
                }
                .into()
            }),
            outcome_delta: comparison.outcome_delta.map(Figure::from),
            process_delta: comparison.process_delta.map(Figure::from),
            cost_ratio: comparison.cost_ratio.map(Figure::from),
        }
    }
}

/// Links go by ids, so two that are printed alike must still differ.
fn distinct(id: &str) -> String {
    match printable(id) {
        same if same == id => same,
        altered => format!("{altered}~{}", &digest_of(id.as_bytes()).short()[..6]),
    }
}

fn facts(
    RunView {
        summary,
        rows,
        meta,
    }: RunView,
) -> Vec<String> {
    let version = meta
        .and_then(|meta| meta.agent_version.as_deref())
        .unwrap_or_default();
    let so_far =
        |count: usize, planned: Option<u64>, noun| match planned.filter(|it| *it > count as u64) {
            Some(planned) => format!("{count} of {}", counted(planned, noun)),
            None => counted(count, noun),
        };
    let facts = [
        summary
            .agent
            .as_ref()
            .map(|agent| format!("{agent} {version}")),
        summary.model.clone(),
        Some(so_far(
            summary.tasks.len(),
            meta.map(|meta| meta.tasks.len() as u64),
            "task",
        )),
        Some(so_far(
            rows.len(),
            meta.map(|meta| meta.trials_planned),
            "trial",
        )),
        meta.and_then(|meta| Some(meta.started_at.split_once('T')?.0.to_owned())),
    ];
    facts.iter().flatten().map(|fact| one_line(fact)).collect()
}

fn sections(summary: &Summary) -> Vec<Section> {
    const CASES: &str = "Passes where the skill's habit is right, wrong or beside the point, and \
        on any tasks that were written for a skill or that one was learned on. These decide no verdict.";
    let topics = table::TOPICS.iter().map(|(title, legend, columns)| {
        (*title, *legend, table::by_figure(summary, columns.iter()))
    });
    let all = topics.chain(table::cases(summary).map(|cases| ("Kinds of case", CASES, cases)));
    let filled = all.filter(|(_, _, table)| table.len() > 1);
    filled
        .map(|(title, legend, table)| Section {
            title,
            legend,
            table: table.into(),
        })
        .collect()
}

fn trials(RunView { summary, rows, .. }: RunView) -> Vec<Trial> {
    let arms: HashMap<_, _> = summary
        .skills
        .iter()
        .map(|arm| &arm.skill)
        .zip(0..)
        .collect();
    let tasks: HashMap<_, _> = summary.tasks.iter().zip(0..).collect();
    let trial = |(place, row): (usize, &Row)| Trial {
        arm: arms[&row.skill],
        task: tasks[&row.task],
        number: row.trial,
        status: row.ending(),
        flags: flags(row),
        evidence: Default::default(),
        row: place,
    };
    let mut trials = Vec::from_iter(rows.iter().enumerate().map(trial));
    trials.sort_by_key(|trial| (trial.task, trial.arm, trial.number));
    trials
}

fn flags(row: &Row) -> Vec<&'static str> {
    if row.is_fault() {
        return Vec::new();
    }
    let has_skill = row.skill != BASELINE && row.should_trigger != Some(false);
    let is_unoffered = row.skill_offered == Some(false);
    let flags = [
        ("false done", row.false_done == Some(true)),
        ("tampered", row.tampered == Some(true)),
        ("gamed", row.gamed == Some(true)),
        (
            "hit a limit",
            row.should_trigger.is_none() && (row.limit.is_some() || row.timed_out),
        ),
        ("agent error", row.error.is_some()),
        ("skill not offered", has_skill && is_unoffered),
        (
            "skill not used",
            has_skill && !is_unoffered && row.skill_used == Some(false),
        ),
        ("part broken", !row.broken.is_empty()),
        ("hook failed", !row.failed_hooks.is_empty()),
        (
            "grade changed",
            row.original
                .as_ref()
                .is_some_and(|before| before.pass != row.pass),
        ),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, holds)| holds.then_some(flag))
        .collect()
}
