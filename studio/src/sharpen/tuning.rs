//! Rewrites one section at a time, and keeps what does better on the tuning tasks.

use std::collections::BTreeMap;

use serde::Serialize;
use similar::TextDiff;
use skilltrial_client::{Error, Event, internal::write_json};
use skilltrial_domain::{Problem, format};
use skilltrial_report::{Comparison, Estimate, Row, figures::points};

use super::rewrite::{Failure, Rewrite, Weakness, failures};
use crate::{
    scenarios::aim::has_tag,
    study::{DESCRIPTION, Document, Study, Suite, SuitePart, Trials},
};

const CURRENT: &str = "current";
const CANDIDATE: &str = "candidate";

/// Two kept rewrites in a row that each gain less than this end the tuning.
const SMALL_GAIN: f64 = 0.02;

/// One rewrite, and what became of it.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Iteration {
    /// From 1.
    pub number: usize,
    /// The section, unless the rewriter had a choice and made none.
    pub section: Option<String>,
    /// Why the agent went wrong, in the rewriter's words.
    pub diagnosis: String,
    /// The rewrite, against the version before it.
    pub diff: String,
    /// What it added to the share of checks that pass, on the tuning tasks. That chose it, and so flatters it.
    pub gain: Option<Estimate>,
    /// Easy scenarios that always passed without it, and at most half of the time with it.
    pub regressions: Vec<String>,
    /// Whether it is in the sharpened skill.
    pub kept: bool,
    /// Why, or why not.
    pub reason: String,
}

pub(super) struct Tuning<'a> {
    tasks: &'a Suite,
    pub document: Document,
    pub iterations: Vec<Iteration>,
    /// The present version's.
    failures: BTreeMap<SuitePart, Vec<Failure>>,
}

impl<'a> Tuning<'a> {
    /// Runs the original.
    pub async fn begin(study: &mut Study<'_>, tasks: &'a Suite) -> Result<Self, Error> {
        let subject = &study.inputs.subject;
        let mut tuning = Self {
            tasks,
            document: subject.document()?.clone(),
            iterations: Vec::new(),
            failures: BTreeMap::new(),
        };
        for part in SuitePart::ALL {
            let arms = vec![subject.version(CURRENT, &tuning.document)?];
            let label = format!("start-{}", part.name());
            let trials = study
                .compare(&label, "finding its weaknesses", arms, tasks.part(part))
                .await?;
            tuning.record_failures(part, &trials, CURRENT);
        }
        Ok(tuning)
    }

    /// Goes on until there is a reason to stop, and returns it.
    pub async fn run(&mut self, study: &mut Study<'_>, most: u32) -> Result<&'static str, Error> {
        loop {
            let failures: Vec<_> = self.failures.values().flatten().collect();
            if failures.is_empty() {
                return Ok("no tuning trial failed");
            }
            let Some(weakness) = Weakness::find(&failures, &self.document, &self.iterations) else {
                return Ok("each section with failures had three rewrites discarded");
            };
            if self.small_gains_in_a_row() >= 2 {
                return Ok("two rewrites in a row gained under 2 points");
            }
            if self.iterations.len() >= most as usize {
                return Ok("--iterations was reached");
            }
            let number = self.iterations.len() + 1;
            let section = weakness.section();
            let answer = weakness
                .ask_for_rewrite(study, &self.document, self.tasks, &self.iterations)
                .await?;
            let iteration = match answer {
                Ok(rewrite) => self.try_out(study, number, rewrite).await?,
                Err(reason) => Iteration {
                    number,
                    section,
                    reason,
                    ..Iteration::default()
                },
            };
            iteration.record(study)?;
            self.iterations.push(iteration);
        }
    }

    fn small_gains_in_a_row(&self) -> usize {
        self.iterations
            .iter()
            .rev()
            .filter(|iteration| iteration.kept)
            .take_while(|iteration| iteration.gain.is_some_and(|gain| gain.delta < SMALL_GAIN))
            .count()
    }

    /// `arm` is the one that had the present version.
    fn record_failures(&mut self, part: SuitePart, trials: &Trials, arm: &str) {
        let failures = failures(trials, arm, self.tasks.part(part), &self.document);
        self.failures.insert(part, failures);
    }

    /// The present version runs again beside it, since its earlier trials were chosen for their luck.
    async fn try_out(
        &mut self,
        study: &mut Study<'_>,
        number: usize,
        rewrite: Rewrite,
    ) -> Result<Iteration, Error> {
        let subject = &study.inputs.subject;
        let candidate = self.document.with(&rewrite.section, &rewrite.text);
        let arms = vec![
            subject.version(CURRENT, &self.document)?,
            subject.version(CANDIDATE, &candidate)?,
        ];
        let mut parts = vec![SuitePart::Scenarios];
        // Only the description decides whether a skill is opened.
        if rewrite.section == DESCRIPTION {
            parts.push(SuitePart::Triggers);
        }
        let title = format!("iteration {number}: trying the rewrite");
        let mut runs = BTreeMap::new();
        for part in parts {
            let label = format!("iteration-{number}-{}", part.name());
            let trials = study
                .compare(&label, &title, arms.clone(), self.tasks.part(part))
                .await?;
            runs.insert(part, trials);
        }

        let with: Vec<_> = runs
            .values()
            .flat_map(|trials| trials.of(CANDIDATE))
            .collect();
        let without: Vec<_> = runs
            .values()
            .flat_map(|trials| trials.of(CURRENT))
            .collect();
        let gain =
            Comparison::between(&with, &without, 0.95, study.inputs.options.margin).score_delta;
        let regressions = regressions(&with, &without);
        let change = gain.map_or(0.0, |gain| gain.delta);
        let kept = change > 0.0 && regressions.is_empty();
        let reason = match regressions.first() {
            Some(task) if change > 0.0 => format!("it broke the easy scenario {task}"),
            _ => format!(
                "it moved the share of checks that pass by {} points",
                points(change)
            ),
        };
        let diff = diff(subject.path()?, &self.document, &candidate);

        if kept {
            self.document = candidate;
        }
        let present_arm = if kept { CANDIDATE } else { CURRENT };
        for (part, trials) in &runs {
            self.record_failures(*part, trials, present_arm);
        }
        Ok(Iteration {
            number,
            section: Some(rewrite.section),
            diagnosis: rewrite.diagnosis,
            diff,
            gain,
            regressions,
            kept,
            reason,
        })
    }
}

impl Iteration {
    pub(super) fn headline(&self) -> String {
        let outcome = if self.kept { "kept" } else { "discarded" };
        let section = self.section.as_deref();
        format!(
            "{}. {outcome} a rewrite of {}: {}",
            self.number,
            section.unwrap_or("a section"),
            self.reason
        )
    }

    fn record(&self, study: &Study) -> Result<(), Problem> {
        study.runner.client.tell(Event::Step(&self.headline()));
        let mut record = serde_json::json!(self);
        record["formatVersion"] = format::FINDINGS.into();
        record["scripted"] = study.runner.cost().scripted.into();
        let name = format!("iterations/iter-{}.json", self.number);
        let path = study.inputs.folder.path.join(name);
        write_json(&path, &record).map_err(|error| Problem::unwritable(&path, error))
    }
}

fn regressions(with: &[&Row], without: &[&Row]) -> Vec<String> {
    let before = tally_easy_tasks(without);
    let mut broken = Vec::new();
    for (task, after) in tally_easy_tasks(with) {
        let always_passed = before.get(task).is_some_and(|tally| tally.failed == 0);
        if always_passed && after.failed >= after.passed {
            broken.push(task.to_owned());
        }
    }
    broken
}

#[derive(Default)]
struct Tally {
    passed: u32,
    failed: u32,
}

/// The easy tasks that have a graded trial.
fn tally_easy_tasks<'a>(rows: &[&'a Row]) -> BTreeMap<&'a str, Tally> {
    let mut tallies = BTreeMap::<&str, Tally>::new();
    for row in rows {
        if row.is_fault() || !has_tag(&row.tags, "easy") {
            continue;
        }
        let tally = tallies.entry(&row.task).or_default();
        if row.pass {
            tally.passed += 1;
        } else {
            tally.failed += 1;
        }
    }
    tallies
}

/// As `git apply` takes it in the file's own folder.
pub(super) fn diff(path: &str, old: &Document, new: &Document) -> String {
    let name = path.rsplit('/').next().unwrap_or(path);
    let old = old.text();
    let new = new.text();
    TextDiff::from_lines(&old, &new)
        .unified_diff()
        .header(&format!("a/{name}"), &format!("b/{name}"))
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(passes: [bool; 3], tag: &str) -> [Row; 3] {
        passes.map(|pass| {
            let mut row = Row::default();
            row.task = "t".to_owned();
            row.pass = pass;
            row.tags = vec![tag.to_owned()];
            row
        })
    }

    fn count(with: [bool; 3], without: [bool; 3], tag: &str) -> usize {
        regressions(&rows(with, tag).each_ref(), &rows(without, tag).each_ref()).len()
    }

    #[test]
    fn one_unlucky_trial_of_three_is_no_regression() {
        let all = [true; 3];
        let most = [true, true, false];
        let few = [true, false, false];
        assert_eq!(count(few, all, "easy"), 1);
        assert_eq!(count(most, all, "easy"), 0);
        assert_eq!(count(few, most, "easy"), 0);
        assert_eq!(count(few, all, "hard"), 0);
    }
}
