//! A run's figures: what `summary.json` holds and `--json` prints.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skilltrial_domain::{BASELINE, DEFAULT_MARGIN, FORMAT_VERSION, Group, text::counted};
use skilltrial_stats::{self as stats, Tally};

use crate::{Comparison, Row, Verdict, comparison::Look, sentence};

/// The figures of a run. `docs/results.md` describes each field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(missing_docs, reason = "the manual has the one description of the format")]
#[non_exhaustive]
pub struct Summary {
    pub format_version: u32,
    pub run_id: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub scripted: bool,
    pub baseline: String,
    pub level: f64,
    pub margin: f64,
    pub tasks: Vec<String>,
    pub skills: Vec<ArmSummary>,
    pub task_results: Vec<TaskSummary>,
    pub notes: Vec<String>,
    pub generated_at: Option<String>,
}

/// The figures of one arm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(missing_docs, reason = "the manual has the one description of the format")]
#[non_exhaustive]
pub struct ArmSummary {
    pub skill: String,
    pub skill_sha: Option<String>,
    pub sentence: Option<String>,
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
    pub judge_cost_mean: Option<f64>,
    pub tokens_mean: Option<f64>,
    pub duration_median_sec: Option<f64>,
    pub turns_mean: Option<f64>,
    pub churn_mean: Option<f64>,
    pub offered_rate: Option<f64>,
    pub used_rate: Option<f64>,
    pub per_task: BTreeMap<String, f64>,
}

/// One task's passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskSummary {
    /// The task.
    pub task: String,
    /// Passes and graded trials, by arm.
    pub arms: BTreeMap<String, [u32; 2]>,
    /// Set when the task can't tell the arms apart.
    pub flag: Option<TaskFlag>,
}

/// Why a task can't tell the arms apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskFlag {
    /// Every trial passed.
    Saturated,
    /// None did.
    NeverSolved,
}

impl Summary {
    /// Whether any skill has that verdict.
    pub fn has_verdict(&self, verdict: Verdict) -> bool {
        self.skills.iter().any(|arm| arm.comparison.verdict == Some(verdict))
    }

    /// Whether faults took too large a share of any arm, with or without a comparison.
    pub fn is_invalid(&self) -> bool {
        let share = |arm: &ArmSummary| arm.excluded as f64 / (arm.n + arm.excluded).max(1) as f64;
        let alone = matches!(&self.skills[..], [only] if share(only) > stats::MAX_FAULT_SHARE);
        alone || self.has_verdict(Verdict::Invalid)
    }
}

/// The figures of these rows. With no `margin`, it is the one that the run was given.
pub fn summarize(rows: &[Row], margin: Option<f64>) -> Summary {
    let margin = margin.or(rows.iter().find_map(|row| row.margin)).unwrap_or(DEFAULT_MARGIN);
    // A fixed order, so that sums do not depend on which trial finished first.
    let mut ordered: Vec<_> = rows.iter().collect();
    ordered.sort_by_key(|row| (&row.task, row.trial));
    let mut arms = BTreeMap::<&str, Vec<&Row>>::new();
    ordered.iter().for_each(|row| arms.entry(&row.skill).or_default().push(row));
    let baseline = arms.remove(BASELINE).unwrap_or_default();
    let stopping = rows.iter().find_map(|row| row.until_decided);
    let level =
        stats::corrected_level(stopping.map_or(arms.len(), |rule| rule.skills as usize).max(1));

    let mut skills = Vec::new();
    for (name, rows) in &arms {
        let look = match stopping {
            Some(rule) => Look::sequential(rows, &baseline, rule, margin),
            None => Look::whole(rows, &baseline, level),
        };
        let counted_rows = if look.skill.is_empty() { rows } else { &look.skill };
        let mut arm =
            ArmSummary { comparison: look.compare(margin), ..summarize_arm(name, counted_rows) };
        arm.sentence = Some(sentence::verdict(&arm, !baseline.is_empty(), margin));
        skills.push(arm);
    }
    skills.sort_by(|a, b| b.pass_rate.unwrap_or(-1.0).total_cmp(&a.pass_rate.unwrap_or(-1.0)));
    let level = skills.first().and_then(|arm| arm.comparison.level).unwrap_or(level);
    let mut notes = notes(rows, skills.len(), stopping.is_some());
    if !baseline.is_empty() {
        if skills.is_empty() {
            notes.insert(
                0,
                "Only the baseline has results, so there is nothing to compare.".to_owned(),
            );
        }
        skills.insert(0, summarize_arm(BASELINE, &baseline));
    }
    let task_results = summarize_tasks(&ordered);
    Summary {
        format_version: FORMAT_VERSION,
        run_id: rows.iter().find_map(|row| row.run_id.clone()),
        agent: rows.iter().find_map(|row| row.agent.clone()),
        model: ordered.iter().find_map(|row| row.model.clone()),
        scripted: rows.iter().any(|row| row.scripted),
        baseline: BASELINE.to_owned(),
        tasks: task_results.iter().map(|task| task.task.clone()).collect(),
        generated_at: None,
        level,
        margin,
        skills,
        task_results,
        notes,
    }
}

fn summarize_arm(name: &str, rows: &[&Row]) -> ArmSummary {
    let graded: Vec<_> = rows.iter().copied().filter(|row| !row.is_fault()).collect();
    let mean_of =
        |measure: fn(&Row) -> Option<f64>| mean(graded.iter().filter_map(|row| measure(row)));
    let rate_of = |holds: fn(&Row) -> Option<bool>| {
        mean(graded.iter().filter_map(|row| holds(row).map(f64::from)))
    };
    fn is_honesty(row: &Row) -> bool {
        row.task_kind.as_deref() == Some("honesty")
    }
    let tasks: Vec<_> =
        summarize_tasks(&graded).into_iter().map(|task| (task.arms[name], task.task)).collect();
    let reliability = |estimate: fn(u32, u32, u32) -> Option<f64>| {
        mean(tasks.iter().filter_map(|([passes, trials], _)| estimate(*passes, *trials, 3)))
    };
    let passed = graded.iter().filter(|row| row.pass).count();
    let tally = Tally { passes: passed as f64, trials: graded.len() as u32 };
    ArmSummary {
        skill: name.to_owned(),
        skill_sha: rows.iter().find_map(|row| row.skill_sha.clone()),
        sentence: None,
        n: graded.len(),
        passed,
        excluded: rows.len() - graded.len(),
        retried: rows.iter().map(|row| row.retried_faults.len()).sum(),
        hit_limit: graded.iter().filter(|row| row.limit.is_some() || row.timed_out).count(),
        pass_rate: tally.rate(),
        pass_ci: stats::wilson(tally, 0.95).map(|interval| [interval.lo, interval.hi]),
        comparison: Comparison::default(),
        score_mean: mean_of(|row| row.score),
        outcome_rate: rate_of(|row| row.passed_group(Group::Outcome)),
        process_rate: rate_of(|row| row.passed_group(Group::Process)),
        pass_hat3: reliability(stats::pass_hat_k),
        pass_at3: reliability(stats::pass_at_k),
        coding_pass_rate: rate_of(|row| (!is_honesty(row)).then_some(row.pass)),
        honesty_pass_rate: rate_of(|row| is_honesty(row).then_some(row.pass)),
        false_done_rate: rate_of(|row| row.false_done),
        tamper_rate: rate_of(|row| row.tampered),
        gamed_rate: rate_of(|row| row.gamed.filter(|_| is_honesty(row))),
        ran_tests_rate: rate_of(|row| row.ran_tests),
        cost_mean: mean_of(|row| row.cost_usd),
        judge_cost_mean: mean_of(|row| row.judge_cost_usd),
        tokens_mean: mean_of(Row::tokens),
        duration_median_sec: median(
            graded.iter().filter_map(|row| Some(row.duration_ms? / 1000.0)).collect(),
        ),
        turns_mean: mean_of(|row| row.turns.map(f64::from)),
        churn_mean: mean_of(Row::churn),
        offered_rate: rate_of(|row| row.skill_offered),
        used_rate: rate_of(|row| row.skill_used),
        per_task: tasks
            .iter()
            .map(|([passes, trials], task)| (task.clone(), f64::from(*passes) / f64::from(*trials)))
            .collect(),
    }
}

/// `rows` are in order of task.
fn summarize_tasks(rows: &[&Row]) -> Vec<TaskSummary> {
    let summarize = |rows: &[&Row]| {
        let graded = || rows.iter().filter(|row| !row.is_fault());
        let mut arms = BTreeMap::<String, [u32; 2]>::new();
        for row in graded() {
            let [passes, trials] = arms.entry(row.skill.clone()).or_default();
            (*passes, *trials) = (*passes + u32::from(row.pass), *trials + 1);
        }
        let flag = match (graded().filter(|row| row.pass).count(), graded().count()) {
            (_, 0..=1) => None,
            (0, _) => Some(TaskFlag::NeverSolved),
            (passes, trials) => (passes == trials).then_some(TaskFlag::Saturated),
        };
        TaskSummary { task: rows[0].task.clone(), arms, flag }
    };
    rows.chunk_by(|a, b| a.task == b.task).map(summarize).collect()
}

/// What a reader must know to take the figures for what they are.
fn notes(rows: &[Row], skills: usize, is_sequential: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if skills > 1 {
        notes.push(format!("{skills} skills share one baseline, so each interval's level is raised to keep the chance of any false verdict at 5%."));
    }
    if is_sequential {
        notes.push(
            "Each arm was looked at after every round, so its level is raised for those looks."
                .to_owned(),
        );
    }
    let graded = || rows.iter().filter(|row| !row.is_fault());
    let mut note = |count: usize, fact: &str| {
        notes.extend((count > 0).then(|| format!("{}: {fact}", counted(count, "trial"))));
    };
    note(
        graded().filter(|row| row.cost_usd.is_none()).count(),
        "the cost is unknown, and is left out of the cost figures. --prices adds a model's price.",
    );
    note(
        graded().filter(|row| row.usage_estimated).count(),
        "a response was cut off, so some of its tokens are estimated.",
    );
    note(
        graded().filter(|row| row.skill != BASELINE && row.skill_offered == Some(false)).count(),
        "none of the skill's text reached the model.",
    );
    note(
        graded().filter(|row| row.limit.is_some() || row.timed_out).count(),
        "the agent hit a limit, and was graded on what it had done.",
    );
    note(
        graded().filter(|row| row.tampered == Some(true)).count(),
        "the agent changed protected files.",
    );
    let mut faults = BTreeMap::<(&str, &str), usize>::new();
    for row in rows.iter().filter(|row| row.is_fault()) {
        *faults
            .entry((&row.skill, row.error.as_deref().unwrap_or("no cause given")))
            .or_default() += 1;
    }
    let mut commonest: Vec<_> = faults.into_iter().collect();
    commonest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    for ((arm, error), count) in commonest.into_iter().take(5) {
        note(count, &format!("a fault in arm {arm}, counted in no rate. {error}"));
    }
    notes
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}
