//! Has the bare agent try each task, and rewrites those that could not tell two arms apart.

use std::io;

use anyhow::anyhow;
use serde_json::json;
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::{Error, internal::SideResult};
use skilltrial_domain::{
    Outcome, Transcript,
    text::{clip, counted},
};

use super::{
    Stage,
    batch::{Batch, Candidate},
    checks,
    draft::{Draft, Form},
};

/// Trials stop at the first that disagrees with the others. A task that is solved half of the time is
/// then taken for always or never solved one time in eight, where two trials would do so every other time.
pub(super) const MOST_TRIALS: u32 = 4;

pub(super) const MOST_HARDENINGS: u32 = 2;

/// Of each file of an attempt.
const MAX_CHARACTERS: usize = 200_000;

impl Batch<'_, '_> {
    /// The tasks that stay, as they end up.
    pub async fn calibrate(
        &mut self,
        mut untried: Vec<Candidate>,
    ) -> Result<Vec<Candidate>, Error> {
        let mut kept = Vec::new();
        while !untried.is_empty() {
            let mut easy = Vec::new();
            let mut unsolved = Vec::new();
            for (candidate, [passes, trials]) in self.try_out(untried).await? {
                self.records[candidate.place].bare_passes = Some([passes, trials]);
                let (list, verdict) = match passes {
                    0 => (&mut unsolved, "never solved"),
                    _ if passes < trials => (&mut kept, "sometimes solved"),
                    _ if candidate.hardenings < MOST_HARDENINGS => (&mut easy, "always solved"),
                    _ => (&mut kept, "still always solved, so it can show only harm"),
                };
                self.log(
                    &candidate,
                    Stage::Calibrate,
                    format!("{verdict}: the bare agent passed {passes} of {trials}"),
                );
                list.push(candidate);
            }
            // A fair task that the bare agent fails is where a skill has the most to show.
            let (fair, mut unfair) = self.review(unsolved).await?;
            kept.extend(fair);
            unfair.retain_mut(|(candidate, _)| !std::mem::replace(&mut candidate.is_rescued, true));
            untried = self.repair(unfair).await?;

            let harder = self.harden(&easy).await?;
            for old in easy
                .into_iter()
                .filter(|old| harder.iter().all(|new| new.place != old.place))
            {
                self.log(
                    &old,
                    Stage::Harden,
                    "left as it was, so it can show only harm",
                );
                kept.push(old);
            }
            untried.extend(harder);
        }
        Ok(kept)
    }

    /// Each task with its attempts, and their passes and number.
    async fn try_out(
        &mut self,
        candidates: Vec<Candidate>,
    ) -> Result<Vec<(Candidate, [u32; 2])>, Error> {
        let mut tried = Vec::from_iter(candidates.into_iter().map(|it| (it, [0, 0])));
        for number in 1..=MOST_TRIALS {
            let is_unanimous =
                |(_, [passes, trials]): &&mut (_, [u32; 2])| *passes == 0 || passes == trials;
            let open = Vec::from_iter(tried.iter_mut().filter(is_unanimous));
            let tasks = open
                .iter()
                .map(|(candidate, _)| checks::load(self.runner, &candidate.draft));
            let tasks = tasks
                .collect::<Result<Vec<_>, _>>()
                .map_err(|flaw| anyhow!(flaw))?;
            let title = format!(
                "calibrating {}: trial {number} of at most {MOST_TRIALS}",
                counted(tasks.len(), "task")
            );
            let results = self
                .runner
                .run(
                    &self.tested,
                    (&format!("calibrate-{number}"), &title),
                    &tasks,
                )
                .await?;
            for ((candidate, [passes, trials]), result) in open.into_iter().zip(results) {
                *passes += u32::from(result.evidence.outcome == Outcome::Passed);
                *trials = number;
                let files = files_of(&result).map_err(anyhow::Error::from)?;
                candidate
                    .attempts
                    .overlay(&files.under(&format!("attempts/{number}")));
            }
        }
        Ok(tried)
    }

    /// The new versions that keep the rules and are valid and fair.
    async fn harden(&mut self, easy: &[Candidate]) -> Result<Vec<Candidate>, Error> {
        let work = easy.iter().map(|old| {
            let mut errand = old.draft.errand(&["revise", "harden"], json!({}));
            errand.workspace.overlay(&old.attempts);
            (
                Candidate {
                    hardenings: old.hardenings + 1,
                    ..old.clone()
                },
                errand,
            )
        });
        let written = self.write(Stage::Harden, work.collect()).await?;
        let valid = self.validate(written).await?;
        let mut faithful = Vec::new();
        for new in valid {
            let old = easy
                .iter()
                .find(|old| old.place == new.place)
                .expect("it was made from one");
            match self.changed_rule(&old.draft, &new.draft).await? {
                Some(change) => {
                    self.log(&new, Stage::Harden, format!("it changed a rule: {change}"))
                }
                None => faithful.push(new),
            }
        }
        Ok(self.review(faithful).await?.0)
    }

    async fn changed_rule(&mut self, old: &Draft, new: &Draft) -> Result<Option<String>, Error> {
        let change = match old.form {
            Form::Code(_) => {
                let mut with_old_tests = new.clone();
                with_old_tests.files.remove("hidden");
                with_old_tests
                    .files
                    .overlay(&old.files.subtree("hidden").under("hidden"));
                let mut flaws = checks::flaws(self.runner, &self.tested, &[with_old_tests]).await?;
                flaws
                    .remove(0)
                    .map(|flaw| format!("under the earlier tests, {flaw}"))
            }
            Form::Workflow(_) => {
                let policy =
                    |draft: &Draft| self.runner.bundles.put_tree(&draft.files.subtree("repo"));
                let is_same = policy(old).and_then(|old| Ok(old == policy(new)?));
                (!is_same.map_err(anyhow::Error::from)?).then(|| "the policy differs".to_owned())
            }
            Form::Writing => {
                let is_gone =
                    |it: &&String| new.sheet.rubric.iter().flatten().all(|now| now != *it);
                old.sheet
                    .rubric
                    .iter()
                    .flatten()
                    .find(is_gone)
                    .map(|it| format!("the rubric lost `{it}`"))
            }
            Form::History { .. } => None,
        };
        Ok(change)
    }
}

/// What an agent did in one trial, and how that was graded.
fn files_of(result: &SideResult) -> io::Result<Tree> {
    let (evidence, text) = (&result.evidence, |file| result.text_of(file));
    let transcript: Transcript =
        serde_json::from_str(&text(&evidence.files.steps)?).unwrap_or_default();
    let files = [
        ("transcript.txt", transcript.trace(|_| true)),
        ("changes.diff", text(&evidence.files.diff)?),
        ("tests.txt", text(&evidence.files.test_output)?),
        (
            "grades.json",
            format!("{:#}", json!(evidence.grading.graders)),
        ),
    ];
    let file = |(name, text): (&'static str, String)| match clip(&text, MAX_CHARACTERS) {
        start if start.len() < text.len() => {
            (name, Node::file(format!("{start}\n[the rest is left out]")))
        }
        _ => (name, Node::file(text)),
    };
    Ok(files.into_iter().map(file).collect())
}
