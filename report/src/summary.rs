//! A run's figures: what `summary.json` holds and `--json` prints.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    BASELINE, Caveat, CaveatCode, DEFAULT_MARGIN, Gravity, Group, Problem, format, text::one_line,
};
use skilltrial_stats::{self as stats, Tally};

use crate::{
    Activation, CaseSummary, Comparison, GenerationCost, Original, Row, Verdict, cases, caveats,
    comparison::Look, sentence,
};

/// The figures of a run. `docs/results.md` describes each field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[allow(
    missing_docs,
    reason = "the manual has the one description of the format"
)]
#[non_exhaustive]
pub struct Summary {
    pub format_version: u32,
    pub run_id: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub scripted: bool,
    pub notional: bool,
    pub incomplete: bool,
    pub baseline: String,
    pub level: f64,
    pub margin: f64,
    pub tasks: Vec<String>,
    pub skills: Vec<ArmSummary>,
    pub task_results: Vec<TaskSummary>,
    pub caveats: Vec<Caveat>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<GenerationCost>,
    pub generated_at: Option<String>,
}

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
    /// The arm of that name, in any letter case.
    pub fn arm(&self, name: &str) -> Result<&ArmSummary, Problem> {
        let named =
            |same: fn(&str, &str) -> bool| self.skills.iter().find(|it| same(&it.skill, name));
        named(|a, b| a == b)
            .or_else(|| named(str::eq_ignore_ascii_case))
            .ok_or_else(|| {
                let known =
                    Vec::from_iter(self.skills.iter().take(40).map(|arm| one_line(&arm.skill)));
                Problem::new(
                    format!("the run has no results of an arm `{}`", one_line(name)),
                    format!("choose from {}", known.join(", ")),
                )
            })
    }

    /// Every arm but the baseline.
    pub(crate) fn skill_arms(&self) -> impl Iterator<Item = &ArmSummary> {
        self.skills.iter().filter(|arm| arm.skill != BASELINE)
    }

    /// Adds caveats, and makes the notes from them all again. The gravest come first.
    pub fn add_caveats(&mut self, caveats: impl IntoIterator<Item = Caveat>) {
        self.caveats.extend(caveats);
        self.caveats.sort_by_key(|caveat| caveat.code.gravity());
        self.notes = self
            .caveats
            .iter()
            .map(|caveat| caveat.message.clone())
            .collect();
    }

    /// The caveats which say that trials are missing or unlike. They come before any figure.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = &Caveat> {
        self.caveats
            .iter()
            .filter(|caveat| caveat.code.gravity() == Gravity::Warns)
    }

    /// The caveats that are neither warnings nor part of a verdict's sentence.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = &Caveat> {
        self.caveats.iter().filter(|caveat| {
            caveat.code.gravity() != Gravity::Warns && !self.is_in_a_sentence(caveat)
        })
    }

    pub(crate) fn is_in_a_sentence(&self, caveat: &Caveat) -> bool {
        let mut sentences = self.skills.iter().filter_map(|arm| arm.sentence.as_ref());
        sentences.any(|sentence| sentence.contains(&caveat.message))
    }

    pub(crate) fn has_baseline(&self) -> bool {
        self.skills.iter().any(|arm| arm.skill == BASELINE)
    }

    /// Whether any skill has that verdict.
    pub fn has_verdict(&self, verdict: Verdict) -> bool {
        self.skills
            .iter()
            .any(|arm| arm.comparison.verdict == Some(verdict))
    }

    /// Whether the figures can be relied on: no trial is missing, the trials of no arm went wrong,
    /// and every skill could be compared.
    pub fn is_sound(&self) -> bool {
        let is_unsound =
            |caveat: &Caveat| caveat.code.invalidates() || caveat.code == CaveatCode::NotCompared;
        !self.incomplete && !self.caveats.iter().any(is_unsound)
    }
}

impl TaskSummary {
    /// The gap between its arms' highest and lowest pass rates.
    pub(crate) fn spread(&self) -> f64 {
        let rates = || {
            self.arms
                .values()
                .map(|[passes, trials]| f64::from(*passes) / f64::from(*trials))
        };
        (rates().fold(0.0, f64::max) - rates().fold(1.0, f64::min)).max(0.0)
    }
}

/// The figures of these rows. With no `margin`, it is the one that the run was given.
pub fn summarize(rows: &[Row], margin: Option<f64>) -> Summary {
    let margin = margin
        .or(rows.iter().find_map(|row| row.margin))
        .unwrap_or(DEFAULT_MARGIN);
    // A fixed order, so that sums do not depend on which trial finished first.
    let mut ordered: Vec<_> = rows.iter().collect();
    ordered.sort_by_cached_key(|row| (row.task.as_str(), row.trial));
    let mut arms = BTreeMap::<&str, Vec<&Row>>::new();
    ordered
        .iter()
        .for_each(|row| arms.entry(&row.skill).or_default().push(row));
    let learned_on = cases::set_learned_apart(&mut arms);
    let baseline = arms.remove(BASELINE).unwrap_or_default();
    let stopping = rows.iter().find_map(|row| row.until_decided);
    let level = stats::corrected_level(
        stopping
            .map_or(arms.len(), |rule| rule.skills as usize)
            .max(1),
    );

    let before = summarize_originals(rows, margin);
    let compare = |(name, rows): (&&str, &Vec<&Row>)| {
        if let Some(activation) = cases::activation(rows) {
            let doubts = caveats::of_lone_arm(name, rows);
            let sentence = Some(activation.sentence(name, &doubts));
            let activation = Some(activation);
            return (
                ArmSummary {
                    sentence,
                    activation,
                    ..summarize_arm(name, rows)
                },
                doubts,
            );
        }
        let look = match stopping {
            Some(rule) => Look::sequential(rows, &baseline, rule, rows[0].margin.unwrap_or(margin)),
            None => Look::whole(rows, &baseline, level),
        };
        let counted_rows = if look.skill.is_empty() {
            rows
        } else {
            &look.skill
        };
        let mut arm = ArmSummary {
            comparison: look.compare(margin),
            ..summarize_arm(name, counted_rows)
        };
        arm.cases = cases::by_type(counted_rows, Some(&look));
        arm.written_for = cases::by_suite(counted_rows, Some(&look));
        arm.original_verdict = before
            .iter()
            .find(|before| before.skill == *name)
            .map(|before| before.comparison.clone());
        let doubts = caveats::of_comparison(name, &look, &arm.comparison, !baseline.is_empty());
        arm.sentence = Some(sentence::verdict(&arm, &doubts, margin));
        (arm, doubts)
    };
    let summarize_rest = || {
        let bare = (!baseline.is_empty()).then(|| summarize_arm(BASELINE, &baseline));
        (bare, summarize_tasks(&ordered))
    };
    // Each of these is many passes over rows that no cache holds.
    let (compared, (of_trials, (bare, task_results))) = rayon::join(
        || arms.par_iter().map(compare).collect::<Vec<_>>(),
        || rayon::join(|| caveats::of_trials(&ordered), summarize_rest),
    );
    let (mut skills, of_arms): (Vec<_>, Vec<_>) = compared.into_iter().unzip();
    let mut doubts = of_arms.concat();
    if arms.is_empty() {
        doubts.extend(caveats::of_lone_arm(BASELINE, &baseline));
    }
    doubts.extend(caveats::of_design(rows, arms.len()));
    doubts.extend(of_trials);
    skills.sort_by(|a, b| {
        b.pass_rate
            .unwrap_or(-1.0)
            .total_cmp(&a.pass_rate.unwrap_or(-1.0))
    });
    let level = skills
        .first()
        .and_then(|arm| arm.comparison.level)
        .unwrap_or(level);
    skills.splice(..0, bare);
    doubts.extend(cases::report_learned(&learned_on, rows, &mut skills, level));
    let mut summary = Summary {
        format_version: format::SUMMARY,
        run_id: rows.iter().find_map(|row| row.run_id.clone()),
        agent: rows.iter().find_map(|row| row.agent.clone()),
        model: ordered.iter().find_map(|row| row.model.clone()),
        scripted: rows.iter().any(|row| row.scripted),
        notional: rows.iter().any(|row| row.notional),
        incomplete: false,
        baseline: BASELINE.to_owned(),
        tasks: task_results.iter().map(|task| task.task.clone()).collect(),
        generation: None,
        generated_at: None,
        level,
        margin,
        skills,
        task_results,
        caveats: Vec::new(),
        notes: Vec::new(),
    };
    summary.add_caveats(doubts);
    summary
}

/// For a regraded run: each arm as it was first graded.
fn summarize_originals(rows: &[Row], margin: f64) -> Vec<ArmSummary> {
    let as_before = |row: &Row| {
        let Original {
            status,
            pass,
            score,
            graders,
            ..
        } = row.original.clone()?;
        Some(Row {
            status,
            pass,
            score,
            graders,
            original: None,
            ..row.clone()
        })
    };
    match rows.iter().map(as_before).collect::<Option<Vec<_>>>() {
        Some(rows) if !rows.is_empty() => summarize(&rows, Some(margin)).skills,
        _ => Vec::new(),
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
    let tasks: Vec<_> = summarize_tasks(&graded)
        .into_iter()
        .map(|task| (task.arms[name], task.task))
        .collect();
    let reliability = |estimate: fn(u32, u32, u32) -> Option<f64>| {
        mean(
            tasks
                .iter()
                .filter_map(|([passes, trials], _)| estimate(*passes, *trials, 3)),
        )
    };
    let passed = graded.iter().filter(|row| row.pass).count();
    let tally = Tally {
        passes: passed as f64,
        trials: graded.len() as u32,
    };
    ArmSummary {
        skill: name.to_owned(),
        skill_sha: rows.iter().find_map(|row| row.skill_sha.clone()),
        sentence: None,
        original_verdict: None,
        n: graded.len(),
        passed,
        excluded: rows.len() - graded.len(),
        retried: rows.iter().map(|row| row.retried_faults.len()).sum(),
        hit_limit: graded
            .iter()
            .filter(|row| row.limit.is_some() || row.timed_out)
            .count(),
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
        customer_cost_mean: mean_of(|row| row.customer_cost_usd),
        tokens_mean: mean_of(Row::tokens),
        duration_median_sec: median(
            graded
                .iter()
                .filter_map(|row| Some(row.duration_ms? / 1000.0))
                .collect(),
        ),
        turns_mean: mean_of(|row| row.turns.map(f64::from)),
        churn_mean: mean_of(Row::churn),
        cases: cases::by_type(rows, None),
        written_for: cases::by_suite(rows, None),
        activation: None,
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
            *passes += u32::from(row.pass);
            *trials += 1;
        }
        let flag = match (graded().filter(|row| row.pass).count(), graded().count()) {
            (_, 0..=1) => None,
            (0, _) => Some(TaskFlag::NeverSolved),
            (passes, trials) => (passes == trials).then_some(TaskFlag::Saturated),
        };
        TaskSummary {
            task: rows[0].task.clone(),
            arms,
            flag,
        }
    };
    rows.chunk_by(|a, b| a.task == b.task)
        .map(summarize)
        .collect()
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}
