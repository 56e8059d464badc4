//! A run's figures: what `summary.json` holds and `--json` prints.

mod arm;
mod comparer;
mod task;

pub use arm::ArmSummary;
use comparer::Comparer;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    BASELINE, Caveat, CaveatCode, DEFAULT_MARGIN, Gravity, Problem, format, text::one_line,
};
use skilltrial_stats as stats;
pub use task::{TaskFlag, TaskSummary};

use crate::{
    Gate, GenerationCost, Row, Verdict, advice, aggregate::by_arm, baselines::Rechecks, cases,
    caveats, fields::Fields, sentence,
};

/// A report on more arms than this has no sentence for each.
const MOST_SENTENCES: usize = 3;

/// The figures of a run. `docs/reference/results.md` describes each field.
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
    pub conclusion: Option<String>,
    pub gates: Vec<Gate>,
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

impl Summary {
    /// The arm of that name, in any letter case.
    pub fn arm(&self, name: &str) -> Result<&ArmSummary, Problem> {
        let exact = self.skills.iter().find(|arm| arm.skill == name);
        let in_any_case = self
            .skills
            .iter()
            .find(|arm| arm.skill.eq_ignore_ascii_case(name));
        if let Some(arm) = exact.or(in_any_case) {
            return Ok(arm);
        }
        let known = Vec::from_iter(self.skills.iter().take(40).map(|arm| one_line(&arm.skill)));
        Err(Problem::new(
            format!("the run has no results of an arm `{}`", one_line(name)),
            format!("choose from {}", known.join(", ")),
        ))
    }

    /// Every arm but the baseline.
    pub(crate) fn skill_arms(&self) -> impl Iterator<Item = &ArmSummary> {
        self.skills.iter().filter(|arm| arm.skill != self.baseline)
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

    /// Says that trials are missing. Only a run that could stop early has a level that allows for it.
    pub fn mark_incomplete(&mut self) {
        self.mark_incomplete_beyond(None);
    }

    /// The same, but an arm keeps its verdict if both it and the baseline have their `planned` trials.
    pub(crate) fn mark_incomplete_beyond(&mut self, planned: Option<usize>) {
        self.incomplete = true;
        let baseline = self.skills.iter().find(|arm| arm.skill == self.baseline);
        let is_baseline_whole = baseline.is_some_and(|arm| Some(arm.n + arm.excluded) == planned);
        let mut codes = self.caveats.iter().map(|caveat| caveat.code);
        let may_stop_early = codes.any(|code| code == CaveatCode::EarlyStopping);
        for arm in &mut self.skills {
            if arm.comparison.verdict.is_some() {
                // It has rounds left, so it need not grow.
                arm.comparison.next_step = None;
                let is_whole = is_baseline_whole && Some(arm.n + arm.excluded) == planned;
                if !may_stop_early && !is_whole {
                    arm.comparison.withhold_until_finished();
                    arm.why = None;
                    for skill in &mut arm.by_skill {
                        skill.comparison.withhold_until_finished();
                    }
                }
                arm.sentence = Some(sentence::verdict(arm, &self.caveats, self.margin));
            }
        }
        advice::add_to(self);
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

    /// Whether the sentence of the caveat's arm repeats it, so that the notes need not.
    pub(crate) fn is_in_a_sentence(&self, caveat: &Caveat) -> bool {
        let Some(name) = &caveat.arm else {
            return false;
        };
        let arm = self.skills.iter().find(|arm| arm.skill == *name);
        arm.is_some_and(|arm| sentence::repeats(arm, caveat, &self.caveats))
    }

    pub(crate) fn has_baseline(&self) -> bool {
        self.skills.iter().any(|arm| arm.skill == self.baseline)
    }

    /// Whether it is a comparison of skills with the bare agent, and nothing else.
    pub(crate) fn is_against_no_skill(&self) -> bool {
        self.baseline == BASELINE && self.skills.iter().all(|arm| arm.setup.is_empty())
    }

    /// The sentences that a report on those arms prints. Tables stand in for those of many arms,
    /// but not for their caveats.
    pub(crate) fn sentences_of<'a>(&self, arms: &[&'a ArmSummary]) -> Vec<&'a String> {
        let mut sentences = Vec::new();
        for arm in arms {
            let mut caveats = self
                .caveats
                .iter()
                .filter(|caveat| caveat.concerns(&arm.skill));
            let is_wanted = arms.len() <= MOST_SENTENCES
                || arm.activation.is_some()
                || caveats.any(|caveat| self.is_in_a_sentence(caveat));
            if is_wanted {
                sentences.extend(&arm.sentence);
            }
        }
        sentences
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
        let mut codes = self.caveats.iter().map(|caveat| caveat.code);
        !self.incomplete && !codes.any(|code| code.invalidates() || code == CaveatCode::NotCompared)
    }
}

/// The figures of these rows. With no `margin`, it is the one that the run was given.
pub fn summarize(rows: &[Row], margin: Option<f64>) -> Summary {
    summarize_with_baseline(rows, own_baseline(rows), margin)
}

/// The same, with every other arm compared with `baseline`.
pub fn summarize_against(
    rows: &[Row],
    baseline: &str,
    margin: Option<f64>,
) -> Result<Summary, Problem> {
    let usual = summarize(rows, margin);
    let is_own = baseline.eq_ignore_ascii_case(&usual.baseline);
    let arm = match usual.arm(baseline) {
        Ok(arm) if arm.skill != usual.baseline => arm,
        Err(problem) if !is_own => return Err(problem.about("baseline")),
        _ => return Ok(usual),
    };
    let cause = if rows.iter().any(|row| row.until_decided.is_some()) {
        "the run stopped each arm by its result against its own baseline"
    } else if rows.iter().any(|row| row.found_drift) {
        "the model drifted between the trials of its arms"
    } else if arm.activation.is_some() {
        "a trigger set has no baseline"
    } else {
        return Ok(summarize_with_baseline(rows, &arm.skill, margin));
    };
    Err(Problem::new(cause, "leave out --baseline").about("baseline"))
}

fn own_baseline(rows: &[Row]) -> &str {
    let named = rows.iter().find_map(|row| row.baseline.as_deref());
    named.unwrap_or(BASELINE)
}

fn summarize_with_baseline(rows: &[Row], baseline_name: &str, margin: Option<f64>) -> Summary {
    let margin = margin
        .or(rows.iter().find_map(|row| row.margin))
        .unwrap_or(DEFAULT_MARGIN);
    // A fixed order, so that sums do not depend on which trial finished first.
    let mut ordered: Vec<_> = rows.iter().collect();
    ordered.sort_by_cached_key(|row| (row.task.as_str(), row.trial));
    let mut arms = by_arm(ordered.iter().copied().filter(|row| row.repeats.is_none()));
    let rechecks = Rechecks::of(rows, baseline_name);
    let own_baseline = arms.remove(baseline_name).unwrap_or_default();
    let mut baseline = rechecks.newest_baseline(&own_baseline);
    let mut listed: Vec<_> = arms.values().flatten().chain(&baseline).copied().collect();
    listed.sort_by_key(|row| (&row.task, row.trial));
    if !baseline.is_empty() {
        arms.insert(baseline_name, baseline);
    }
    let learned_on = cases::set_learned_apart(&mut arms);
    baseline = arms.remove(baseline_name).unwrap_or_default();
    let comparer = Comparer {
        baseline_name,
        baseline: &own_baseline,
        arms: &arms,
        rechecks: &rechecks,
        fields: Fields::of(rows),
        margin,
        originals: summarize_originals(rows, baseline_name, margin),
    };
    let sharing = arms.values().map(|rows| comparer.sharing_risk_with(rows));
    let most_sharing = sharing.max().unwrap_or(0);

    // Each of these makes many passes over all the rows, so they run side by side.
    let mut compared = Vec::new();
    let mut trial_caveats = Vec::new();
    let mut baseline_summary = None;
    let mut task_results = Vec::new();
    rayon::scope(|scope| {
        scope.spawn(|_| trial_caveats = caveats::of_trials(&listed, baseline_name));
        scope.spawn(|_| {
            if !baseline.is_empty() {
                baseline_summary = Some(ArmSummary::of(baseline_name, &baseline));
            }
            task_results = TaskSummary::all_of(&listed);
        });
        compared = arms
            .par_iter()
            .map(|(name, rows)| comparer.summarize(name, rows))
            .collect();
    });

    let mut skills = Vec::new();
    let mut all_caveats = Vec::new();
    for (arm, arm_caveats) in compared {
        skills.push(arm);
        all_caveats.extend(arm_caveats);
    }
    // The best first, and last those with no graded trial.
    skills.sort_by(|a, b| {
        b.pass_rate
            .unwrap_or(-1.0)
            .total_cmp(&a.pass_rate.unwrap_or(-1.0))
    });
    let level = skills
        .first()
        .and_then(|arm| arm.comparison.level)
        .unwrap_or(stats::corrected_level(most_sharing));
    if let Some(baseline_summary) = baseline_summary {
        skills.insert(0, baseline_summary);
    }
    cases::add_learned(&learned_on, baseline_name, &mut skills, level);

    if arms.is_empty() {
        all_caveats.extend(caveats::of_lone_arm(baseline_name, &baseline));
    }
    all_caveats.extend(caveats::of_design(rows, most_sharing));
    all_caveats.extend(trial_caveats);
    all_caveats.extend(cases::learned_caveat(&learned_on, rows));

    let has_setups = baseline.iter().any(|row| !row.setup.is_empty());
    let typical = if has_setups { &baseline } else { &ordered };
    let mut summary = Summary {
        format_version: format::SUMMARY,
        run_id: rows.iter().find_map(|row| row.run_id.clone()),
        agent: typical.iter().find_map(|row| row.agent.clone()),
        model: typical.iter().find_map(|row| row.model.clone()),
        scripted: rows.iter().any(|row| row.scripted),
        notional: rows.iter().any(|row| row.notional),
        baseline: baseline_name.to_owned(),
        tasks: task_results.iter().map(|task| task.task.clone()).collect(),
        level,
        margin,
        skills,
        task_results,
        ..Summary::default()
    };
    summary.add_caveats(all_caveats);
    advice::add_to(&mut summary);
    summary
}

/// Each arm as it was first graded. Empty unless every row was regraded.
fn summarize_originals(rows: &[Row], baseline: &str, margin: f64) -> Vec<ArmSummary> {
    let originals: Option<Vec<_>> = rows.iter().map(as_first_graded).collect();
    match originals {
        Some(rows) if !rows.is_empty() => {
            summarize_with_baseline(&rows, baseline, Some(margin)).skills
        }
        _ => Vec::new(),
    }
}

fn as_first_graded(row: &Row) -> Option<Row> {
    let original = row.original.clone()?;
    Some(Row {
        status: original.status,
        pass: original.pass,
        score: original.score,
        graders: original.graders,
        original: None,
        ..row.clone()
    })
}
