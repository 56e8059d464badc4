//! The figures of an audit's two rounds.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skilltrial_domain::{BASELINE, text::clip};
use skilltrial_lint::SkillLint;
use skilltrial_report::{Activation, Comparison, Row, summarize};

use crate::{
    scenarios::aim::{
        DIMENSIONS, FAILURE_MODES, STRESS_KINDS, dimension_of, failure_mode_of, has_tag,
    },
    study::{JudgeCheck, Score, Setting, Trials},
};

/// Of each failure mode.
const MOST_EXAMPLES: usize = 3;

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
        let mean = |figure: fn(&SkillLint) -> f64| {
            skills.iter().map(figure).sum::<f64>() / skills.len() as f64
        };
        let quality = mean(|it| it.quality);
        let best_practices = mean(|it| it.best_practices);
        let score = mean(|it| it.score);
        let followability = mean(|it| it.followability);
        let passed = quality >= 5.0 && best_practices >= 5.0 && followability >= 50.0;
        Self {
            score,
            quality,
            best_practices,
            followability,
            passed,
            skills,
        }
    }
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
        setting: &Setting,
        [scenarios, triggers]: [&Trials; 2],
        judge_check: Option<JudgeCheck>,
    ) -> Self {
        let id = &setting.subject.arm.id;
        let own = scenarios.of(id);
        let bare = scenarios.of(BASELINE);
        let triggered = triggers.of(id);
        let all = [&own[..], &triggered].concat();
        let group = |name: &str, chosen: &dyn Fn(&Row) -> bool| Group {
            name: name.to_owned(),
            scenarios: BTreeSet::from_iter(all.iter().filter(|it| chosen(it)).map(|it| &it.task))
                .len(),
            skill: Score::of(&all, chosen),
            bare: Score::of(&bare, chosen),
        };
        let tagged = |tag: &str| group(tag, &|row| has_tag(&row.tags, tag));
        let stress = STRESS_KINDS.map(|(kind, ..)| (kind, tagged(&format!("stress:{kind}"))));
        let purposes = ["targeted", "compliance", "stress"].map(tagged).into_iter();
        let groups = purposes.chain(stress.iter().map(|(_, group)| group.clone()));
        let dimension = |(id, name)| DimensionScore {
            id,
            group: group(name, &|row| dimension_of(row) == id),
        };
        let activation = triggers
            .0
            .as_ref()
            .and_then(|run| summarize(run.rows(), None).skills.pop()?.activation);
        Self {
            overall: group("all", &|row| row.should_trigger.is_none()),
            against_bare: Comparison::between(&own, &bare, 0.95, setting.options.margin),
            groups: groups.filter(|group| group.scenarios > 0).collect(),
            stress_not_run: stress
                .iter()
                .filter(|(_, it)| it.scenarios == 0)
                .map(|(kind, _)| *kind)
                .collect(),
            score_card: DIMENSIONS.map(dimension).into(),
            failure_map: failure_map(&all),
            prediction_accuracy: share_failed(&own, true),
            unpredicted_failure_rate: share_failed(&own, false),
            activation,
            evaluator_validation: judge_check,
            faults: all.iter().chain(&bare).filter(|row| row.is_fault()).count(),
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
    let modes = FAILURE_MODES
        .iter()
        .map(|mode| (mode.id, mode.name, mode.remedy));
    let other = (
        "other",
        "Fails a task that names no failure mode",
        "read those trials",
    );
    let failure = |(id, name, remedy)| {
        let is_of_it = |row: &&&Row| {
            !row.is_fault() && !row.pass && failure_mode_of(row).unwrap_or(other.0) == id
        };
        let mut failed = Vec::from_iter(rows.iter().filter(is_of_it));
        let trials = failed.len();
        failed.dedup_by_key(|row| row.task.clone());
        let evidence = failed
            .into_iter()
            .take(MOST_EXAMPLES)
            .map(|row| evidence_of(row))
            .collect();
        Failure {
            id,
            name,
            remedy,
            trials,
            evidence,
        }
    };
    modes
        .chain([other])
        .map(failure)
        .filter(|it| it.trials > 0)
        .collect()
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
