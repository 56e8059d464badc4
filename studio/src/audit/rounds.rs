//! The figures of an audit's two rounds.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skilltrial_domain::{BASELINE, text::clip};
use skilltrial_lint::SkillLint;
use skilltrial_report::{Activation, Comparison, Row, summarize};

use crate::{
    scenarios::aim::{
        Dimension, FAILURE_MODES, STRESS_KINDS, dimension_of, failure_mode_of, has_tag,
    },
    study::{JudgeCheck, Score, StudyInputs, Trials},
};

/// Of each failure mode.
const MOST_EXAMPLES: usize = 3;

/// The failure mode of tasks that name none.
const OTHER_MODE: &str = "other";

/// What `lint` finds. With several files, each figure is their mean.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FirstRound {
    /// From 0 to 10.
    pub score: f64,
    /// From 0 to 10.
    pub quality: f64,
    /// From 0 to 10.
    pub best_practices: f64,
    /// From 0 to 100.
    pub followability: f64,
    /// Whether each of those three is at least half.
    pub passed: bool,
    /// Each file's findings and predictions.
    pub skills: Vec<SkillLint>,
}

impl FirstRound {
    pub(super) fn of(skills: Vec<SkillLint>) -> Self {
        let quality = mean(&skills, |skill| skill.quality);
        let best_practices = mean(&skills, |skill| skill.best_practices);
        let followability = mean(&skills, |skill| skill.followability);
        Self {
            score: mean(&skills, |skill| skill.score),
            quality,
            best_practices,
            followability,
            passed: quality >= 5.0 && best_practices >= 5.0 && followability >= 50.0,
            skills,
        }
    }
}

fn mean(skills: &[SkillLint], figure: fn(&SkillLint) -> f64) -> f64 {
    skills.iter().map(figure).sum::<f64>() / skills.len() as f64
}

/// What the trials show.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecondRound {
    /// Every scenario, stress included. Trigger prompts are not among them.
    pub overall: Group,
    /// The skill against the bare agent on those, at 95%.
    pub against_bare: Comparison,
    /// The scenarios of each purpose, and of each kind of stress that had any.
    pub groups: Vec<Group>,
    /// The kinds of stress that had none.
    pub stress_not_run: Vec<&'static str>,
    /// D1 to D6.
    pub score_card: Vec<DimensionScore>,
    /// F1 to F8, where any trial failed so.
    pub failure_map: Vec<Failure>,
    /// The share of the scenarios aimed at a prediction that the skill failed in most trials.
    pub prediction_accuracy: Option<f64>,
    /// That share of all the others. Predictions tell something only as far as it is lower.
    pub unpredicted_failure_rate: Option<f64>,
    /// Its precision and recall on the trigger prompts.
    pub activation: Option<Activation>,
    /// How the judge did on known answers, if one was needed.
    pub evaluator_validation: Option<JudgeCheck>,
    /// Trials that ended in a fault, and count in no figure.
    pub faults: usize,
}

/// Both arms on some of the scenarios.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// What they have in common.
    pub name: String,
    /// How many they are.
    pub scenarios: usize,
    /// The skill's score.
    pub skill: Option<Score>,
    /// The bare agent's.
    pub bare: Option<Score>,
}

/// One row of the score card.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DimensionScore {
    /// `D1` to `D6`.
    pub id: &'static str,
    /// Its name and scores.
    #[serde(flatten)]
    pub group: Group,
}

/// The skill's failed trials of one mode.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// `F1` to `F8`, or `other` for tasks with no such tag.
    pub id: &'static str,
    /// What goes wrong.
    pub name: &'static str,
    /// What usually mends it.
    pub remedy: &'static str,
    /// How many they are.
    pub trials: usize,
    /// A few of them, each with the check that it failed and why.
    pub evidence: Vec<String>,
}

impl SecondRound {
    pub(super) fn of(
        inputs: &StudyInputs,
        scenarios: &Trials,
        triggers: &Trials,
        judge_check: Option<JudgeCheck>,
    ) -> Self {
        let id = &inputs.subject.arm.id;
        let on_scenarios = scenarios.of(id);
        let mut arms = Arms {
            skill: on_scenarios.clone(),
            bare: scenarios.of(BASELINE),
        };
        arms.skill.extend(triggers.of(id));

        let mut groups = Vec::new();
        for purpose in ["targeted", "compliance", "stress"] {
            groups.push(arms.tagged(purpose));
        }
        let mut stress_not_run = Vec::new();
        for kind in &STRESS_KINDS {
            let group = arms.tagged(&format!("stress:{}", kind.name));
            if group.scenarios == 0 {
                stress_not_run.push(kind.name);
            }
            groups.push(group);
        }
        groups.retain(|group| group.scenarios > 0);

        let activation = triggers
            .run
            .as_ref()
            .and_then(|run| summarize(run.rows(), None).skills.pop()?.activation);
        let rows = arms.skill.iter().chain(&arms.bare);
        Self {
            overall: arms.group("all", |row| row.should_trigger.is_none()),
            against_bare: Comparison::between(
                &on_scenarios,
                &arms.bare,
                0.95,
                inputs.options.margin,
            ),
            groups,
            stress_not_run,
            score_card: Dimension::ALL
                .map(|dimension| arms.score_on(dimension))
                .into(),
            failure_map: failure_map(&arms.skill),
            prediction_accuracy: share_failed(&on_scenarios, true),
            unpredicted_failure_rate: share_failed(&on_scenarios, false),
            activation,
            evaluator_validation: judge_check,
            faults: rows.filter(|row| row.is_fault()).count(),
        }
    }
}

/// The trials of both arms. Only the skill has any on the trigger prompts.
struct Arms<'a> {
    skill: Vec<&'a Row>,
    bare: Vec<&'a Row>,
}

impl Arms<'_> {
    fn group(&self, name: &str, chosen: impl Fn(&Row) -> bool) -> Group {
        let tasks: BTreeSet<_> = self
            .skill
            .iter()
            .filter(|row| chosen(row))
            .map(|row| &row.task)
            .collect();
        Group {
            name: name.to_owned(),
            scenarios: tasks.len(),
            skill: Score::of(&self.skill, &chosen),
            bare: Score::of(&self.bare, &chosen),
        }
    }

    fn tagged(&self, tag: &str) -> Group {
        self.group(tag, |row| has_tag(&row.tags, tag))
    }

    fn score_on(&self, dimension: Dimension) -> DimensionScore {
        DimensionScore {
            id: dimension.id(),
            group: self.group(dimension.name(), |row| dimension_of(row) == dimension),
        }
    }
}

fn share_failed(rows: &[&Row], are_targeted: bool) -> Option<f64> {
    let mut balances = BTreeMap::<&str, i64>::new();
    for row in rows
        .iter()
        .filter(|row| !row.is_fault() && has_tag(&row.tags, "targeted") == are_targeted)
    {
        *balances.entry(&row.task).or_default() += if row.pass { 1 } else { -1 };
    }
    let failed = balances.values().filter(|balance| **balance < 0).count();
    (!balances.is_empty()).then(|| failed as f64 / balances.len() as f64)
}

fn failure_map(rows: &[&Row]) -> Vec<Failure> {
    let mut failures = Vec::new();
    for mode in &FAILURE_MODES {
        failures.push(failure(rows, mode.id, mode.name, mode.remedy));
    }
    let name = "Fails a task that names no failure mode";
    failures.push(failure(rows, OTHER_MODE, name, "read those trials"));
    failures.retain(|failure| failure.trials > 0);
    failures
}

fn failure(rows: &[&Row], id: &'static str, name: &'static str, remedy: &'static str) -> Failure {
    let mut failed: Vec<&Row> = rows
        .iter()
        .copied()
        .filter(|row| !row.is_fault() && !row.pass)
        .filter(|row| failure_mode_of(row).unwrap_or(OTHER_MODE) == id)
        .collect();
    let trials = failed.len();
    failed.dedup_by_key(|row| row.task.clone());
    let evidence = failed
        .into_iter()
        .take(MOST_EXAMPLES)
        .map(evidence_of)
        .collect();
    Failure {
        id,
        name,
        remedy,
        trials,
        evidence,
    }
}

fn evidence_of(row: &Row) -> String {
    let failed = row.graders.iter().find(|grade| grade.scored && !grade.pass);
    let why = failed.map(|grade| format!("{}: {}", grade.name, clip(&grade.evidence, 300)));
    format!(
        "{} #{}, {}",
        row.task,
        row.trial,
        why.or(row.error.clone()).unwrap_or_default()
    )
}
