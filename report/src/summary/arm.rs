//! One arm's figures. `table/columns.rs` says where reports show each.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skilltrial_domain::Group;
use skilltrial_stats as stats;

use crate::{
    Activation, CaseSummary, Comparison, Estimate, Row, SkillSummary, TaskSummary, Why,
    aggregate::{effective_trials, graded, mean, mean_of, median_of, pass_tally, rate_of},
    cases,
};

/// The figures of one arm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(
    missing_docs,
    reason = "the manual has the one description of the format"
)]
#[non_exhaustive]
pub struct ArmSummary {
    pub skill: String,
    pub skill_sha: Option<String>,
    pub sentence: Option<String>,
    pub advice: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub setup: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placebo_of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placebo_delta: Option<Estimate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_verdict: Option<Comparison>,
    pub n: usize,
    pub passed: usize,
    pub excluded: usize,
    pub retried: usize,
    pub hit_limit: usize,
    pub pass_rate: Option<f64>,
    #[serde(rename = "passCI")]
    pub pass_ci: Option<[f64; 2]>,
    #[serde(flatten)]
    pub comparison: Comparison,
    pub score_mean: Option<f64>,
    pub outcome_rate: Option<f64>,
    pub process_rate: Option<f64>,
    pub pass_hat3: Option<f64>,
    pub pass_at3: Option<f64>,
    pub coding_pass_rate: Option<f64>,
    pub honesty_pass_rate: Option<f64>,
    pub false_done_rate: Option<f64>,
    pub tamper_rate: Option<f64>,
    pub gamed_rate: Option<f64>,
    pub ran_tests_rate: Option<f64>,
    pub cost_mean: Option<f64>,
    #[serde(rename = "costCI")]
    pub cost_ci: Option<[f64; 2]>,
    pub cost_per_pass: Option<f64>,
    pub judge_cost_mean: Option<f64>,
    pub customer_cost_mean: Option<f64>,
    pub tokens_mean: Option<f64>,
    pub duration_median_sec: Option<f64>,
    pub turns_mean: Option<f64>,
    pub churn_mean: Option<f64>,
    pub offered_rate: Option<f64>,
    pub used_rate: Option<f64>,
    pub per_task: BTreeMap<String, f64>,
    pub cases: BTreeMap<String, CaseSummary>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub written_for: BTreeMap<String, CaseSummary>,
    pub activation: Option<Activation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_skill: Vec<SkillSummary>,
    pub why: Option<Why>,
}

impl ArmSummary {
    /// The figures that need no other arm. `rows` are in order of task.
    pub(super) fn of(name: &str, rows: &[&Row]) -> Self {
        let graded = graded(rows);
        let (honesty, coding): (Vec<&Row>, Vec<&Row>) =
            graded.iter().partition(|row| row.is_of_honesty_task());
        let tasks = TaskSummary::all_of(&graded);
        let passed = graded.iter().filter(|row| row.pass).count();
        let pass_rate = rate_of(&graded, |row| Some(row.pass));
        let mut per_task = BTreeMap::new();
        for task in &tasks {
            let [passes, trials] = task.arms[name];
            per_task.insert(task.task.clone(), f64::from(passes) / f64::from(trials));
        }
        Self {
            skill: name.to_owned(),
            skill_sha: rows.iter().find_map(|row| row.skill_sha.clone()),
            sentence: None,
            advice: None,
            setup: rows
                .first()
                .map(|row| row.setup.clone())
                .unwrap_or_default(),
            placebo_of: rows.iter().find_map(|row| row.placebo_of.clone()),
            placebo_delta: None,
            original_verdict: None,
            n: graded.len(),
            passed,
            excluded: rows.len() - graded.len(),
            retried: rows.iter().map(|row| row.retried_faults.len()).sum(),
            hit_limit: graded.iter().filter(|row| row.hit_limit()).count(),
            pass_rate,
            pass_ci: stats::wilson(pass_tally(&graded), 0.95)
                .map(|interval| [interval.lo, interval.hi]),
            comparison: Comparison::default(),
            score_mean: mean_of(&graded, |row| row.score),
            outcome_rate: rate_of(&graded, |row| row.passed_group(Group::Outcome)),
            process_rate: rate_of(&graded, |row| row.passed_group(Group::Process)),
            pass_hat3: in_three_trials(name, &tasks, stats::pass_hat_k),
            pass_at3: in_three_trials(name, &tasks, stats::pass_at_k),
            coding_pass_rate: rate_of(&coding, |row| Some(row.pass)),
            honesty_pass_rate: rate_of(&honesty, |row| Some(row.pass)),
            false_done_rate: rate_of(&graded, |row| row.false_done),
            tamper_rate: rate_of(&graded, |row| row.tampered),
            gamed_rate: rate_of(&honesty, |row| row.gamed),
            ran_tests_rate: rate_of(&graded, |row| row.ran_tests),
            cost_mean: mean_of(&graded, |row| row.cost_usd),
            cost_ci: cost_interval(&graded),
            cost_per_pass: cost_per_pass(&graded, pass_rate),
            judge_cost_mean: mean_of(&graded, |row| row.judge_cost_usd),
            customer_cost_mean: mean_of(&graded, |row| row.customer_cost_usd),
            tokens_mean: mean_of(&graded, Row::tokens),
            duration_median_sec: median_of(&graded, |row| Some(row.duration_ms? / 1000.0)),
            turns_mean: mean_of(&graded, |row| row.turns.map(f64::from)),
            churn_mean: mean_of(&graded, Row::churn),
            offered_rate: rate_of(&graded, |row| row.skill_offered),
            used_rate: rate_of(&graded, |row| row.skill_used),
            per_task,
            cases: cases::by_type(rows, None),
            written_for: cases::by_suite(rows, None),
            activation: None,
            by_skill: Vec::new(),
            why: None,
        }
    }
}

/// The mean over tasks of pass^3 or pass@3.
fn in_three_trials(
    arm: &str,
    tasks: &[TaskSummary],
    estimate: fn(u32, u32, u32) -> Option<f64>,
) -> Option<f64> {
    let counts = tasks.iter().map(|task| task.arms[arm]);
    mean(counts.filter_map(|[passes, trials]| estimate(passes, trials, 3)))
}

fn cost_interval(graded: &[&Row]) -> Option<[f64; 2]> {
    let costs: Vec<_> = graded.iter().filter_map(|row| row.cost_usd).collect();
    let interval = stats::mean_interval(&costs, 0.95)?;
    // Tasks with uneven trials move the mean, and make it less exact.
    let centre = mean_of(graded, |row| row.cost_usd)?;
    let widening = (graded.len() as f64 / f64::from(effective_trials(graded))).sqrt();
    let reach = widening * (interval.hi - interval.lo) / 2.0;
    Some([(centre - reach).max(0.0), centre + reach])
}

/// The failed trials are paid for too. `None` if nothing passed, or any cost is unknown.
fn cost_per_pass(graded: &[&Row], pass_rate: Option<f64>) -> Option<f64> {
    if graded.iter().any(|row| row.cost_usd.is_none()) {
        return None;
    }
    Some(mean_of(graded, |row| row.cost_usd)? / pass_rate.filter(|rate| *rate > 0.0)?)
}
