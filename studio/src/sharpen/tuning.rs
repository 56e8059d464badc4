//! Rewrites one section at a time, and keeps what does better on the tuning tasks.

use std::collections::BTreeMap;

use serde::Serialize;
use similar::TextDiff;
use skilltrial_client::{Error, Event, internal::write_json};
use skilltrial_domain::{Problem, format};
use skilltrial_report::{Comparison, Estimate, Row, figures::points};

use super::rewrite::{Brief, Failure, Rewrite, failures};
use crate::{
    scenarios::aim::has_tag,
    study::{DESCRIPTION, Document, Study, Suite},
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
    pub tasks: &'a Suite,
    pub document: Document,
    pub iterations: Vec<Iteration>,
    /// The present version's, on the scenarios and on the triggers.
    failures: [Vec<Failure>; 2],
}

impl<'a> Tuning<'a> {
    /// Runs the original.
    pub async fn begin(study: &mut Study<'_>, tasks: &'a Suite) -> Result<Self, Error> {
        let document = study.setting.subject.document()?.clone();
        let mut tuning = Self {
            tasks,
            document,
            iterations: Vec::new(),
            failures: Default::default(),
        };
        for (place, (kind, tasks)) in tasks.by_kind().into_iter().enumerate() {
            let arms = vec![study.setting.subject.version(CURRENT, &tuning.document)?];
            let trials = study
                .compare(
                    (&format!("start-{kind}"), "finding its weaknesses"),
                    arms,
                    tasks,
                )
                .await?;
            tuning.failures[place] = failures(&trials, CURRENT, tasks, &tuning.document);
        }
        Ok(tuning)
    }

    /// Goes on until there is a reason to stop, and returns it.
    pub async fn run(&mut self, study: &mut Study<'_>, most: u32) -> Result<&'static str, Error> {
        loop {
            let all = Vec::from_iter(self.failures.iter().flatten());
            let is_small = |it: &&Iteration| it.gain.is_some_and(|gain| gain.delta < SMALL_GAIN);
            let small_gains = self
                .iterations
                .iter()
                .rev()
                .filter(|it| it.kept)
                .take_while(is_small);
            let brief = match Brief::of(&all, &self.document, &self.iterations) {
                None if all.is_empty() => return Ok("no tuning trial failed"),
                None => return Ok("each section with failures had three rewrites discarded"),
                _ if small_gains.count() >= 2 => {
                    return Ok("two rewrites in a row gained under 2 points");
                }
                _ if self.iterations.len() >= most as usize => {
                    return Ok("--iterations was reached");
                }
                Some(brief) => brief,
            };
            let number = self.iterations.len() + 1;
            let section = brief.section();
            let iteration = match brief
                .ask(study, (&self.document, self.tasks), &self.iterations)
                .await?
            {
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

    /// The present version runs again beside it, since its earlier trials were chosen for their luck.
    async fn try_out(
        &mut self,
        study: &mut Study<'_>,
        number: usize,
        rewrite: Rewrite,
    ) -> Result<Iteration, Error> {
        let subject = &study.setting.subject;
        let candidate = self.document.with(&rewrite.section, &rewrite.text);
        let arms = vec![
            subject.version(CURRENT, &self.document)?,
            subject.version(CANDIDATE, &candidate)?,
        ];
        // Only the description decides whether a skill is opened.
        let kinds = if rewrite.section == DESCRIPTION { 2 } else { 1 };
        let mut runs = Vec::new();
        let title = format!("iteration {number}: trying the rewrite");
        for (kind, tasks) in self.tasks.by_kind().into_iter().take(kinds) {
            let label = format!("iteration-{number}-{kind}");
            runs.push((
                study.compare((&label, &title), arms.clone(), tasks).await?,
                tasks,
            ));
        }
        let [with, without] = [CANDIDATE, CURRENT]
            .map(|arm| Vec::from_iter(runs.iter().flat_map(|(it, _)| it.of(arm))));
        let gain =
            Comparison::between(&with, &without, 0.95, study.setting.options.margin).score_delta;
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
        for (place, (trials, tasks)) in runs.iter().enumerate() {
            self.failures[place] = failures(
                trials,
                if kept { CANDIDATE } else { CURRENT },
                tasks,
                &self.document,
            );
        }
        let section = Some(rewrite.section);
        let diagnosis = rewrite.diagnosis;
        Ok(Iteration {
            number,
            section,
            diagnosis,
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
        let fate = if self.kept { "kept" } else { "discarded" };
        let section = self.section.as_deref();
        format!(
            "{}. {fate} a rewrite of {}: {}",
            self.number,
            section.unwrap_or("a section"),
            self.reason
        )
    }

    fn record(&self, study: &Study) -> Result<(), Problem> {
        study.runner.client.tell(Event::Step(&self.headline()));
        let mut record = serde_json::json!(self);
        (record["formatVersion"], record["scripted"]) =
            (format::FINDINGS.into(), study.runner.cost().scripted.into());
        let path = study
            .setting
            .folder
            .join(format!("iterations/iter-{}.json", self.number));
        write_json(&path, &record).map_err(|error| Problem::unwritable(&path, error))
    }
}

fn regressions(with: &[&Row], without: &[&Row]) -> Vec<String> {
    let mut tasks = BTreeMap::<&str, [[u32; 2]; 2]>::new();
    for (arm, rows) in [with, without].into_iter().enumerate() {
        for row in rows
            .iter()
            .filter(|row| !row.is_fault() && has_tag(&row.tags, "easy"))
        {
            tasks.entry(&row.task).or_default()[arm][usize::from(row.pass)] += 1;
        }
    }
    tasks.retain(|_, [[fails, passes], [earlier_fails, earlier_passes]]| {
        *earlier_fails == 0 && *earlier_passes > 0 && *fails > 0 && fails >= passes
    });
    tasks.into_keys().map(str::to_owned).collect()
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

    #[test]
    fn one_unlucky_trial_of_three_is_no_regression() {
        let rows = |passes: [bool; 3], tag: &str| {
            passes.map(|pass| {
                let mut row = Row::default();
                row.task = "t".to_owned();
                row.pass = pass;
                row.tags = vec![tag.to_owned()];
                row
            })
        };
        let count = |with, without, tag| {
            regressions(&rows(with, tag).each_ref(), &rows(without, tag).each_ref()).len()
        };
        let all = [true; 3];
        let most = [true, true, false];
        let few = [true, false, false];
        assert_eq!(
            [
                count(few, all, "easy"),
                count(most, all, "easy"),
                count(few, most, "easy"),
                count(few, all, "hard")
            ],
            [1, 0, 0, 0]
        );
    }
}
