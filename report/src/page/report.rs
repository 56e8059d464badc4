//! One run's page.

use std::collections::HashMap;

use serde::Serialize;
use skilltrial_bundle::digest_of;
use skilltrial_domain::{
    ArmKey, CaveatCode,
    text::{counted, one_line, printable},
};

use super::{Common, Fact, Figure, Live, Page, Table, one_line_each, why::WhyCard};
use crate::{
    ArmSummary, CostVerdict, Decision, Estimate, Gate, NOTIONAL_NOTICE, Row, RunView,
    SCRIPTED_NOTICE, Status, Summary, TaskFlag, Verdict, advice, by_skill, figures, sentence,
    setups::{self, Crossing},
    table,
    why::sections_on,
};

/// A run's report, for a browser.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportPage {
    #[serde(flatten)]
    pub(super) common: Common,
    scripted: bool,
    margin: f64,
    baseline: String,
    conclusion: Option<String>,
    decision: Option<Decision>,
    gates: Vec<Gate>,
    setups: Option<Table>,
    crossing: Option<Crossing>,
    pub(super) arms: Vec<Arm>,
    notes: Vec<String>,
    by_skill: Option<Section>,
    whys: Vec<WhyCard>,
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
    withheld: bool,
    cost_verdict: Option<CostVerdict>,
    decision: Option<Decision>,
    advice: Option<String>,
    caveats: Vec<String>,
    headline: Option<String>,
    remarks: Vec<String>,
    level: Option<String>,
    pass_rate: Option<Figure>,
    cost: Option<Figure>,
    cost_per_pass: Option<Figure>,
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
    /// The name of the part that has its evidence, and its place in that part.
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
        for warning in summary.warnings() {
            common.notice("incomplete", &warning.message);
        }
        if summary.notional {
            common.notice("notional", NOTIONAL_NOTICE);
        }
        let remarks = summary
            .remarks()
            .filter(|caveat| caveat.code != CaveatCode::Notional);
        let notes = remarks.map(|caveat| one_line(&caveat.message)).collect();
        let trials = trials(run);
        let leader = advice::leading_arm(&Vec::from_iter(summary.skill_arms()));
        let aspects = run.meta.iter().flat_map(|meta| meta.aspects());
        Self {
            common,
            scripted: summary.scripted,
            margin: summary.margin,
            baseline: distinct(&summary.baseline),
            conclusion: summary.conclusion.as_deref().map(one_line),
            decision: leader.and_then(|arm| arm.comparison.decision),
            gates: summary.gates.iter().map(printable_gate).collect(),
            setups: setups::differences(summary).map(Table::from),
            crossing: Crossing::of(summary),
            arms: summary
                .skills
                .iter()
                .map(|arm| Arm::new(arm, summary))
                .collect(),
            notes,
            by_skill: by_skill::table(summary).map(|table| Section {
                title: by_skill::TITLE,
                legend: by_skill::LEGEND,
                table: table.into(),
            }),
            whys: sections_on(summary.skill_arms())
                .iter()
                .map(WhyCard::of)
                .collect(),
            sections: sections(summary),
            pinned: aspects
                .map(|aspect| Fact::new(&aspect.label, &aspect.value))
                .collect(),
            tasks: tasks(run, &trials),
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
        gist.extend(self.conclusion.as_deref());
        gist.extend(self.arms.iter().filter_map(|arm| arm.headline.as_deref()));
        gist
    }
}

impl Arm {
    fn new(arm: &ArmSummary, summary: &Summary) -> Self {
        let comparison = &arm.comparison;
        let mut headline = arm.sentence.clone();
        let mut remarks = Vec::new();
        let mut caveats = Vec::new();
        if comparison.verdict.is_some() {
            headline = Some(sentence::headline(arm, &summary.caveats, summary.margin));
            remarks = sentence::remarks(arm, &summary.caveats);
            caveats = sentence::qualifications(&arm.skill, &summary.caveats);
        }
        Self {
            id: distinct(&arm.skill),
            is_baseline: arm.skill == summary.baseline,
            verdict: comparison.verdict,
            withheld: comparison.withheld.is_some(),
            cost_verdict: comparison.cost_verdict,
            decision: comparison.decision,
            advice: arm.advice.as_deref().map(one_line),
            caveats: one_line_each(&caveats),
            headline: headline.as_deref().map(one_line),
            remarks: one_line_each(&remarks),
            level: comparison.level.map(figures::level),
            pass_rate: pass_rate(arm),
            cost: mean_cost(arm),
            cost_per_pass: mean(arm.cost_per_pass, figures::dollars),
            tokens: mean(arm.tokens_mean, figures::count),
            delta: comparison.delta.map(Figure::from),
            delta_like_these: delta_like_these(arm),
            outcome_delta: comparison.outcome_delta.map(Figure::from),
            process_delta: comparison.process_delta.map(Figure::from),
            cost_ratio: comparison.cost_ratio.map(Figure::from),
        }
    }
}

fn pass_rate(arm: &ArmSummary) -> Option<Figure> {
    let value = arm.pass_rate?;
    let [lo, hi] = arm.pass_ci?;
    Some(Figure {
        value,
        lo: Some(lo),
        hi: Some(hi),
        text: figures::percent_of(value, arm.passed, arm.n),
    })
}

fn mean(value: Option<f64>, write: fn(f64) -> String) -> Option<Figure> {
    let value = value?;
    Some(Figure {
        value,
        lo: None,
        hi: None,
        text: write(value),
    })
}

fn mean_cost(arm: &ArmSummary) -> Option<Figure> {
    Some(Figure {
        lo: arm.cost_ci.map(|[lo, _]| lo),
        hi: arm.cost_ci.map(|[_, hi]| hi),
        ..mean(arm.cost_mean, figures::dollars)?
    })
}

fn printable_gate(gate: &Gate) -> Gate {
    Gate {
        message: one_line(&gate.message),
        ..gate.clone()
    }
}

fn delta_like_these(arm: &ArmSummary) -> Option<Figure> {
    let range = arm.comparison.delta_like_these?;
    Some(Figure::from(Estimate {
        delta: arm.comparison.delta?.delta,
        lo: range.lo,
        hi: range.hi,
    }))
}

/// Links go by ids, so two that are printed alike must still differ.
pub(super) fn distinct(id: &str) -> String {
    let printed = printable(id);
    if printed == id {
        return printed;
    }
    format!("{printed}~{}", &digest_of(id.as_bytes()).short()[..6])
}

fn facts(run: RunView) -> Vec<String> {
    let RunView {
        summary,
        rows,
        meta,
    } = run;
    let mut facts = Vec::new();
    let has_one_agent = !setups::differ_in(summary, ArmKey::Agent);
    if let Some(agent) = &summary.agent
        && has_one_agent
    {
        let version = meta.and_then(|meta| meta.agent_version.as_deref());
        facts.push(format!("{agent} {}", version.unwrap_or_default()));
    }
    if let Some(model) = &summary.model
        && has_one_agent
        && !setups::differ_in(summary, ArmKey::Model)
    {
        facts.push(model.clone());
    }
    let planned_tasks = meta.map_or(0, |meta| meta.tasks.len() as u64);
    facts.push(so_far(summary.tasks.len(), planned_tasks, "task"));
    let planned_trials = meta.map_or(0, |meta| meta.trials_planned);
    facts.push(so_far(rows.len(), planned_trials, "trial"));
    if let Some(meta) = meta
        && let Some((date, _)) = meta.started_at.split_once('T')
    {
        facts.push(date.to_owned());
    }
    one_line_each(&facts)
}

/// "3 of 8 tasks", or "8 tasks" when none is missing.
fn so_far(count: usize, planned: u64, noun: &str) -> String {
    if planned > count as u64 {
        format!("{count} of {}", counted(planned, noun))
    } else {
        counted(count, noun)
    }
}

fn sections(summary: &Summary) -> Vec<Section> {
    let mut sections = Vec::new();
    for topic in table::TOPICS {
        sections.push(Section {
            title: topic.title,
            legend: topic.legend,
            table: table::by_figure(summary, topic.columns).into(),
        });
    }
    if let Some(cases) = table::cases(summary) {
        sections.push(Section {
            title: "Kinds of case",
            legend: "Passes, grouped by whether the skill's habit is right, wrong or beside the \
                 point for the task. Tasks that were written for a skill, or that a skill was \
                 learned on, are also shown. These figures do not decide any verdict.",
            table: cases.into(),
        });
    }
    sections.retain(|section| !section.table.rows.is_empty());
    sections
}

/// `trials` are in order of task.
fn tasks(run: RunView, trials: &[Trial]) -> Vec<Task> {
    let mut tasks = Vec::new();
    for of_one_task in trials.chunk_by(|a, b| a.task == b.task) {
        let first = &of_one_task[0];
        let task = &run.summary.task_results[first.task];
        tasks.push(Task {
            id: distinct(&task.task),
            flag: task.flag,
            tags: one_line_each(&run.rows[first.row].tags),
        });
    }
    tasks
}

fn trials(run: RunView) -> Vec<Trial> {
    let arm_names = run.summary.skills.iter().map(|arm| arm.skill.as_str());
    let arm_indexes: HashMap<_, _> = arm_names.zip(0..).collect();
    let task_indexes: HashMap<_, _> = run.summary.tasks.iter().zip(0..).collect();
    let mut trials = Vec::new();
    for (index, arm, row) in run.rows_in_figures() {
        trials.push(Trial {
            arm: arm_indexes[arm],
            task: task_indexes[&row.task],
            number: row.trial,
            status: row.ending(),
            flags: flags(row),
            evidence: Default::default(),
            row: index,
        });
    }
    trials.sort_by_key(|trial| (trial.task, trial.arm, trial.number));
    trials
}

fn flags(row: &Row) -> Vec<&'static str> {
    let mut flags = Vec::new();
    if row.is_fault() {
        return flags;
    }
    if row.false_done == Some(true) {
        flags.push("false done");
    }
    if row.tampered == Some(true) {
        flags.push("tampered");
    }
    if row.gamed == Some(true) {
        flags.push("gamed");
    }
    if row.hit_limit() && !row.is_of_trigger_set() {
        flags.push("hit a limit");
    }
    if row.error.is_some() {
        flags.push("agent error");
    }
    if row.should_trigger != Some(false) {
        if row.skill_offered == Some(false) {
            flags.push("skill not offered");
        } else if row.skill_used == Some(false) {
            flags.push("skill not used");
        }
    }
    if !row.broken.is_empty() {
        flags.push("part broken");
    }
    if !row.failed_hooks.is_empty() {
        flags.push("hook failed");
    }
    if let Some(original) = &row.original
        && original.pass != row.pass
    {
        flags.push("grade changed");
    }
    flags
}
