//! Has the bare agent try each task, and rewrites those that could not tell two arms apart.

use std::io;

use anyhow::anyhow;
use serde_json::json;
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::{Error, internal::SideResult};
use skilltrial_domain::{
    Digest, Outcome,
    text::{clip, counted},
};

use super::{
    Stage, checks,
    draft::{Draft, Form},
    stage_runner::{Candidate, Reviewed, StageRunner},
};
use crate::batches::trace_of;

/// Trials stop at the first that disagrees with the others. A task that is solved half of the time is
/// then taken for always or never solved one time in eight, where two trials would do so every other time.
pub(super) const MOST_TRIALS: u32 = 4;

pub(super) const MOST_HARDENINGS: u32 = 2;

/// Of each file of an attempt.
const MAX_CHARACTERS: usize = 200_000;

/// A task, and how the bare agent has done on it.
struct Tried {
    candidate: Candidate,
    passes: u32,
    trials: u32,
}

impl Tried {
    fn is_unanimous(&self) -> bool {
        self.passes == 0 || self.passes == self.trials
    }
}

impl StageRunner<'_> {
    /// The tasks that stay, as they end up.
    pub async fn calibrate(
        &mut self,
        mut untried: Vec<Candidate>,
    ) -> Result<Vec<Candidate>, Error> {
        let mut kept = Vec::new();
        while !untried.is_empty() {
            let mut easy = Vec::new();
            let mut unsolved = Vec::new();
            for tried in self.try_out(untried).await? {
                let Tried {
                    candidate,
                    passes,
                    trials,
                } = tried;
                self.records[candidate.index].bare_passes = Some([passes, trials]);
                let (list, verdict) = if passes == 0 {
                    (&mut unsolved, "never solved")
                } else if passes < trials {
                    (&mut kept, "sometimes solved")
                } else if candidate.hardenings < MOST_HARDENINGS {
                    (&mut easy, "always solved")
                } else {
                    (&mut kept, "still always solved, so it can show only harm")
                };
                let text = format!("{verdict}: the bare agent passed {passes} of {trials}");
                self.log(&candidate, Stage::Calibrate, text);
                list.push(candidate);
            }

            // A fair task that the bare agent fails is where a skill has the most to show.
            let Reviewed { fair, mut unfair } = self.review(unsolved).await?;
            kept.extend(fair);
            unfair.retain(|task| !task.candidate.has_had_late_repair);
            for task in &mut unfair {
                task.candidate.has_had_late_repair = true;
            }
            untried = self.repair(unfair).await?;

            let harder = self.harden(&easy).await?;
            for old in easy {
                if harder.iter().all(|new| new.index != old.index) {
                    self.log(
                        &old,
                        Stage::Harden,
                        "left as it was, so it can show only harm",
                    );
                    kept.push(old);
                }
            }
            untried.extend(harder);
        }
        Ok(kept)
    }

    /// Each task gains its attempts.
    async fn try_out(&mut self, candidates: Vec<Candidate>) -> Result<Vec<Tried>, Error> {
        let mut all: Vec<_> = candidates
            .into_iter()
            .map(|candidate| Tried {
                candidate,
                passes: 0,
                trials: 0,
            })
            .collect();
        for number in 1..=MOST_TRIALS {
            let open: Vec<_> = all
                .iter_mut()
                .filter(|tried| tried.is_unanimous())
                .collect();
            let mut tasks = Vec::new();
            for tried in &open {
                let task = checks::load(self.runner, &tried.candidate.draft);
                tasks.push(task.map_err(|flaw| anyhow!(flaw))?);
            }
            let label = format!("calibrate-{number}");
            let title = format!(
                "calibrating {}: trial {number} of at most {MOST_TRIALS}",
                counted(tasks.len(), "task")
            );
            let results = self
                .runner
                .run(&self.tested, &label, &title, &tasks)
                .await?;
            for (tried, result) in open.into_iter().zip(results) {
                tried.passes += u32::from(result.evidence.outcome == Outcome::Passed);
                tried.trials = number;
                let files = files_of(&result).map_err(anyhow::Error::from)?;
                let attempt = files.under(&format!("attempts/{number}"));
                tried.candidate.attempts.overlay(&attempt);
            }
        }
        Ok(all)
    }

    /// The new versions that keep the rules and are valid and fair.
    async fn harden(&mut self, easy: &[Candidate]) -> Result<Vec<Candidate>, Error> {
        let mut work = Vec::new();
        for old in easy {
            let mut request = old.draft.writing_request(&["revise", "harden"], json!({}));
            request.workspace.overlay(&old.attempts);
            let mut candidate = old.clone();
            candidate.hardenings += 1;
            work.push((candidate, request));
        }
        let written = self.write(Stage::Harden, work).await?;
        let valid = self.validate(written).await?;
        let mut faithful = Vec::new();
        for new in valid {
            let old = easy
                .iter()
                .find(|old| old.index == new.index)
                .expect("it was made from one");
            match self.changed_rule(&old.draft, &new.draft).await? {
                Some(change) => {
                    self.log(&new, Stage::Harden, format!("it changed a rule: {change}"))
                }
                None => faithful.push(new),
            }
        }
        Ok(self.review(faithful).await?.fair)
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
                let differs = self.policy_of(old)? != self.policy_of(new)?;
                differs.then(|| "the policy differs".to_owned())
            }
            Form::Writing => {
                let before = old.texts.rubric.as_deref().unwrap_or_default();
                let after = new.texts.rubric.as_deref().unwrap_or_default();
                let lost = before.iter().find(|criteria| !after.contains(criteria));
                lost.map(|criteria| format!("the rubric lost `{criteria}`"))
            }
            Form::History(_) => None,
        };
        Ok(change)
    }

    /// A workflow's policy is all that its repository holds.
    fn policy_of(&self, draft: &Draft) -> anyhow::Result<Digest> {
        Ok(self.runner.bundles.put_tree(&draft.files.subtree("repo"))?)
    }
}

/// What an agent did in one trial, and how that was graded.
fn files_of(result: &SideResult) -> io::Result<Tree> {
    let evidence = &result.evidence;
    let texts = [
        ("transcript.txt", trace_of(result)?),
        ("changes.diff", result.text_of(&evidence.files.diff)?),
        ("tests.txt", result.text_of(&evidence.files.test_output)?),
        (
            "grades.json",
            format!("{:#}", json!(evidence.grading.graders)),
        ),
    ];
    Ok(texts
        .into_iter()
        .map(|(name, text)| (name, clipped_file(text)))
        .collect())
}

fn clipped_file(text: String) -> Node {
    let start = clip(&text, MAX_CHARACTERS);
    if start.len() < text.len() {
        Node::file(format!("{start}\n[the rest is left out]"))
    } else {
        Node::file(text)
    }
}
