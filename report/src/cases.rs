//! Figures for parts of a suite: its kinds of case, the tasks written for each skill, and a trigger set.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{BASELINE, Caveat, CaveatCode, text::counted};
use skilltrial_stats::Tally;

use crate::{ArmSummary, Estimate, Row, comparison::Look, figures, sentence::qualifications};

/// The tags that are reported apart: where the skill's habit is right, wrong, or beside the point.
pub(crate) const CASE_TYPES: [&str; 3] = ["positive", "negative", "control"];

pub(crate) const LEARNED_ON: &str = "learned-on";

/// Each takes a pass over the rows, which may be a stranger's.
const MAX_SUITES: usize = 100;

/// An arm on one part of the tasks. It decides no verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct CaseSummary {
    /// Graded trials.
    pub n: usize,
    /// Those that passed.
    pub passed: usize,
    /// Δ against the baseline on those cases.
    pub delta: Option<Estimate>,
}

/// How well a skill's description picks the requests that it is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Activation {
    /// Of the trials in which it was used, the share in which it should have been.
    pub precision: Option<f64>,
    /// Of the trials in which it should have been used, the share in which it was.
    pub recall: Option<f64>,
    /// Trials in which it was used, and should have been.
    pub true_positives: usize,
    /// Trials in which it was used, and should not have been.
    pub false_positives: usize,
    /// Trials in which it was not used, and should have been.
    pub false_negatives: usize,
    /// Trials in which it was rightly left alone.
    pub true_negatives: usize,
    /// Queries with a graded trial.
    pub queries: usize,
    /// Those on the right side of being used in half of their trials.
    pub queries_passed: usize,
}

/// With a `look`, each type also gets its Δ.
pub(crate) fn by_type(rows: &[&Row], look: Option<&Look>) -> BTreeMap<String, CaseSummary> {
    let has_type = |row: &Row, name: &str| {
        row.tags
            .iter()
            .any(|tag| tag.trim().eq_ignore_ascii_case(name))
    };
    by_part(CASE_TYPES, has_type, rows, look)
}

/// As [`by_type`], for the tasks that were generated for each skill.
pub(crate) fn by_suite(rows: &[&Row], look: Option<&Look>) -> BTreeMap<String, CaseSummary> {
    let skills = BTreeSet::from_iter(rows.iter().flat_map(|row| &row.written_for));
    let is_for = |row: &Row, skill: &str| row.written_for.iter().any(|it| it == skill);
    by_part(
        skills.into_iter().take(MAX_SUITES).map(String::as_str),
        is_for,
        rows,
        look,
    )
}

type ByArm<'a> = BTreeMap<&'a str, Vec<&'a Row>>;

/// Takes out the trials of tasks that a skill was learned on, unless an arm would have no other.
pub(crate) fn set_learned_apart<'a>(arms: &mut ByArm<'a>) -> ByArm<'a> {
    if arms
        .values()
        .any(|rows| rows.iter().all(|row| row.learned_on))
    {
        return ByArm::new();
    }
    let take = |(arm, rows): (&&'a str, &mut Vec<&'a Row>)| {
        (*arm, rows.extract_if(.., |row| row.learned_on).collect())
    };
    arms.iter_mut().map(take).collect()
}

/// Gives each arm its figures on those trials, and returns what a reader must know of them.
pub(crate) fn report_learned(
    apart: &ByArm,
    rows: &[Row],
    arms: &mut [ArmSummary],
    level: f64,
) -> Option<Caveat> {
    let tasks = BTreeSet::from_iter(
        rows.iter()
            .filter(|row| row.learned_on)
            .map(|row| &row.task),
    );
    let tasks = counted(Some(tasks.len()).filter(|count| *count > 0)?, "task");
    let of = |arm: &str| apart.get(arm).map_or(&[][..], Vec::as_slice);
    for arm in arms {
        let look =
            (arm.skill != BASELINE).then(|| Look::whole(of(&arm.skill), of(BASELINE), level));
        arm.cases.extend(by_part(
            [LEARNED_ON],
            |_, _| true,
            of(&arm.skill),
            look.as_ref(),
        ));
    }
    let treatment = if apart.is_empty() {
        "These figures include those, and so flatter those skills.".to_owned()
    } else {
        format!("Those are shown as `{LEARNED_ON}`, and are in no other figure of an arm.")
    };
    Some(Caveat::new(
        CaveatCode::LearnedOn,
        format!("Skills were learned on {tasks}. {treatment}"),
    ))
}

fn by_part<'a>(
    names: impl IntoIterator<Item = &'a str>,
    is_in: impl Fn(&Row, &str) -> bool,
    rows: &[&Row],
    look: Option<&Look>,
) -> BTreeMap<String, CaseSummary> {
    let summarize = |name: &str| {
        let graded: Vec<_> = rows
            .iter()
            .filter(|row| !row.is_fault() && is_in(row, name))
            .collect();
        let n = graded.len();
        let passed = graded.iter().filter(|row| row.pass).count();
        let delta = look
            .filter(|_| n > 0)
            .and_then(|look| look.delta_among(|row| is_in(row, name)));
        (n > 0).then(|| (name.to_owned(), CaseSummary { n, passed, delta }))
    };
    names.into_iter().filter_map(summarize).collect()
}

/// `None` unless the rows are of a trigger set.
pub(crate) fn activation(rows: &[&Row]) -> Option<Activation> {
    rows.iter().find(|row| row.should_trigger.is_some())?;
    let mut by_query = BTreeMap::<_, (usize, usize)>::new();
    let mut counts = [[0; 2]; 2];
    for row in rows.iter().filter(|row| !row.is_fault()) {
        let Some((should, used)) = row.should_trigger.zip(row.skill_used) else {
            continue;
        };
        counts[usize::from(should)][usize::from(used)] += 1;
        let (uses, trials) = by_query.entry((&row.task, should)).or_default();
        *uses += usize::from(used);
        *trials += 1;
    }
    let [
        [true_negatives, false_positives],
        [false_negatives, true_positives],
    ] = counts;
    let share_beside = |others: usize| {
        Tally {
            passes: true_positives as f64,
            trials: (true_positives + others) as u32,
        }
        .rate()
    };
    let is_right = |((_, should), (uses, trials)): &(&(&String, bool), &(usize, usize))| {
        (2 * uses >= *trials) == *should
    };
    Some(Activation {
        precision: share_beside(false_positives),
        recall: share_beside(false_negatives),
        true_positives,
        false_positives,
        false_negatives,
        true_negatives,
        queries: by_query.len(),
        queries_passed: by_query.iter().filter(is_right).count(),
    })
}

impl Activation {
    pub(crate) fn sentence(&self, skill: &str, caveats: &[Caveat]) -> String {
        if let Some(grave) = caveats.iter().find(|caveat| caveat.voids) {
            return grave.message.clone();
        }
        let describe = |rate: Option<f64>, others: usize| {
            let counted = |rate| {
                format!(
                    "{} ({}/{})",
                    figures::percent(rate),
                    self.true_positives,
                    self.true_positives + others
                )
            };
            rate.map_or("unknown".to_owned(), counted)
        };
        let finding = format!(
            "{skill} triggers with precision {} and recall {}; {} of {} queries pass.",
            describe(self.precision, self.false_positives),
            describe(self.recall, self.false_negatives),
            self.queries_passed,
            self.queries
        );
        [vec![finding], qualifications(skill, caveats)]
            .concat()
            .join(" ")
    }
}

#[cfg(test)]
mod tests {
    use crate::{Row, summarize};

    fn row(skill: &str, task: &str, trial: u32, pass: bool) -> Row {
        Row {
            skill: skill.to_owned(),
            task: task.to_owned(),
            trial,
            pass,
            ..Row::default()
        }
    }

    #[test]
    fn a_gain_on_the_task_that_was_learned_on_is_no_part_of_the_verdict() {
        let rows = |tasks: &[&str]| {
            let each = tasks
                .iter()
                .flat_map(|task| ["none", "s"].map(|skill| (*task, skill)));
            let trials =
                each.flat_map(|(task, skill)| (1..=9).map(move |trial| (task, skill, trial)));
            Vec::from_iter(trials.map(|(task, skill, trial)| Row {
                learned_on: task == "seen",
                ..row(skill, task, trial, (task, skill) == ("seen", "s"))
            }))
        };
        let summary = summarize(&rows(&["seen", "unseen"]), None);
        let arm = summary.arm("s").unwrap();
        let deltas =
            [arm.comparison.delta, arm.cases["learned-on"].delta].map(|it| it.unwrap().delta);
        assert_eq!((deltas, arm.n, summary.tasks.len()), ([0.0, 1.0], 9, 2));
        let run = crate::RunView {
            summary: &summary,
            rows: &rows(&["seen", "unseen"]),
            meta: None,
        };
        assert_eq!(
            (run.counted_rows_of("s").len(), run.rows_of("s").len()),
            (9, 18)
        );
        assert!(
            summarize(&rows(&["seen"]), None)
                .notes
                .concat()
                .contains("flatter those skills")
        );
    }

    #[test]
    fn harm_on_negative_cases_is_not_hidden_by_help_on_positive_ones() {
        let mut rows = Vec::new();
        for (trial, skill) in (1..=8).flat_map(|trial| [(trial, "none"), (trial, "s")]) {
            for tag in ["Positive", "negative"] {
                let pass = (skill == "s") == (tag == "Positive");
                rows.push(Row {
                    tags: vec![tag.to_owned()],
                    ..row(skill, tag, trial, pass)
                });
            }
        }
        let arm = summarize(&rows, None).skills.remove(1);
        let deltas = ["positive", "negative"].map(|name| arm.cases[name].delta.unwrap().delta);
        assert_eq!(
            (arm.comparison.delta.unwrap().delta, deltas, arm.cases.len()),
            (0.0, [1.0, -1.0], 2)
        );
    }

    #[test]
    fn each_skill_is_shown_on_its_own_tasks_and_on_the_others() {
        let mut rows = Vec::new();
        for (skill, author) in ["none", "a", "b"]
            .into_iter()
            .flat_map(|it| [(it, "a"), (it, "b")])
        {
            let written_for = vec![author.to_owned()];
            rows.push(Row {
                written_for,
                ..row(skill, author, 1, skill == author)
            });
        }
        let summary = summarize(&rows, None);
        let delta = |arm, author| {
            summary.arm(arm).unwrap().written_for[author]
                .delta
                .unwrap()
                .delta
        };
        assert_eq!(
            [delta("a", "a"), delta("a", "b"), delta("b", "a")],
            [1.0, 0.0, 0.0]
        );
        assert!(crate::terminal(&summary).contains("written for b  0/1   0/1, Δ 0 ["));
    }

    #[test]
    fn precision_and_recall_count_trials_and_a_query_passes_by_its_majority() {
        let queries = [
            ("a", true, [true, true, false]),
            ("b", true, [false; 3]),
            ("c", false, [true, false, false]),
        ];
        let trials = queries.into_iter().flat_map(|(task, should, uses)| {
            (1..).zip(uses).map(move |(trial, used)| Row {
                should_trigger: Some(should),
                skill_used: Some(used),
                ..row("s", task, trial, used == should)
            })
        });
        let summary = summarize(&trials.collect::<Vec<_>>(), None);
        let sentence =
            "s triggers with precision 67% (2/3) and recall 33% (2/6); 2 of 3 queries pass.";
        assert_eq!(
            (summary.skills[0].sentence.as_deref(), summary.is_sound()),
            (Some(sentence), true)
        );
    }
}
