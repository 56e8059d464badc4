//! Takes tasks through their stages side by side, and records what each stage finds.

use serde::{Deserialize, Serialize};
use serde_json::json;
use skilltrial_bundle::Tree;
use skilltrial_client::{Error, Event};
use skilltrial_domain::text::{clip, counted};

use super::{Finding, Stage, TaskRecord, checks, draft::Draft};
use crate::{
    batches::{BatchRunner, SessionRequest},
    hand::ConfiguredAgent,
    task_folder,
};

/// One version of a task.
#[derive(Clone)]
pub(super) struct Candidate {
    /// Its place among the records.
    pub place: usize,
    pub draft: Draft,
    /// What the bare agent did on it, as files for an author or a reviewer.
    pub attempts: Tree,
    pub hardenings: u32,
    /// Whether it has had its one repair for never being solved.
    pub is_rescued: bool,
}

#[derive(Deserialize)]
struct Review {
    fair: bool,
    issues: Vec<Issue>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Issue {
    test: String,
    reason: String,
}

/// A task that a reviewer has sent back.
pub(super) type Unfair = (Candidate, Vec<Issue>);

pub(super) struct Batch<'a, 'b> {
    pub runner: &'b mut BatchRunner<'a>,
    /// The agent that the tasks are for.
    pub tested: ConfiguredAgent,
    pub records: Vec<TaskRecord>,
}

impl Batch<'_, '_> {
    /// Gives a new task its record, and an id that no other has.
    pub fn enrol(&mut self, mut draft: Draft) -> Candidate {
        let place = self.records.len();
        let stem = draft.id.clone();
        for number in 2.. {
            if self.records.iter().all(|record| record.id != draft.id) {
                break;
            }
            draft.id = format!("{stem}-{number}");
        }
        self.records.push(TaskRecord {
            id: draft.id.clone(),
            ..TaskRecord::default()
        });
        Candidate {
            place,
            draft,
            attempts: Tree::default(),
            hardenings: 0,
            is_rescued: false,
        }
    }

    pub fn log(&mut self, candidate: &Candidate, stage: Stage, text: impl Into<String>) {
        let record = &mut self.records[candidate.place];
        let text = text.into();
        self.runner
            .client
            .tell(Event::Step(&format!("{}: {}", record.id, clip(&text, 200))));
        record.history.push(Finding { stage, text });
    }

    /// Has an author do each errand, and returns the new versions that can be read.
    pub async fn write(
        &mut self,
        stage: Stage,
        work: Vec<(Candidate, SessionRequest)>,
    ) -> Result<Vec<Candidate>, Error> {
        let (label, doing, done) = match stage {
            Stage::Repair => ("repair", "repairing", "repaired"),
            Stage::Harden => ("harden", "hardening", "hardened"),
            _ => ("write", "writing", "written"),
        };
        let (candidates, errands): (Vec<_>, Vec<_>) = work.into_iter().unzip();
        let title = format!("{doing} {}", counted(errands.len(), "task"));
        let read = |runner: &BatchRunner, place: usize, errand: &SessionRequest| {
            let draft = candidates[place].draft.after(errand)?;
            checks::load(runner, &draft).map(|task| (draft, task))
        };
        let answers = self.runner.ask((label, &title), errands, read).await?;
        let mut written = Vec::new();
        for (old, answer) in candidates.into_iter().zip(answers) {
            match answer {
                Ok((_, task))
                    if stage != Stage::Write
                        && checks::load(self.runner, &old.draft).as_ref() == Ok(&task) =>
                {
                    self.log(
                        &old,
                        stage,
                        format!("not {done}: its author changed nothing"),
                    );
                }
                Ok((draft, _)) => {
                    self.log(&old, stage, done);
                    written.push(Candidate {
                        draft,
                        attempts: Tree::default(),
                        ..old
                    });
                }
                Err(problem) => self.log(&old, stage, format!("not {done}: {problem}")),
            }
        }
        Ok(written)
    }

    /// Those whose fixture fails and whose solution passes.
    pub async fn validate(&mut self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, Error> {
        let drafts = Vec::from_iter(candidates.iter().map(|it| it.draft.clone()));
        let flaws = checks::flaws(self.runner, &self.tested, &drafts).await?;
        let mut valid = Vec::new();
        for (candidate, flaw) in candidates.into_iter().zip(flaws) {
            match flaw {
                Some(flaw) => self.log(&candidate, Stage::Validate, format!("invalid: {flaw}")),
                None => {
                    self.log(&candidate, Stage::Validate, "valid");
                    valid.push(candidate);
                }
            }
        }
        Ok(valid)
    }

    /// The fair and the unfair. A reviewer also sees any attempts that a task has.
    pub async fn review(
        &mut self,
        candidates: Vec<Candidate>,
    ) -> Result<(Vec<Candidate>, Vec<Unfair>), Error> {
        let errand = |it: &Candidate| {
            let parts = ["review", "review-failures"];
            let mut errand = it
                .draft
                .review(&parts[..if it.attempts.is_empty() { 1 } else { 2 }]);
            errand.workspace.overlay(&it.attempts);
            errand
        };
        let read = |_: &BatchRunner, _, errand: &SessionRequest| match errand
            .prompt
            .read_reply(&errand.workspace)?
        {
            Review {
                fair: false,
                issues,
            } if issues.is_empty() => Err("`fair` is false, and no issue is given".to_owned()),
            Review { issues, .. } => Ok(issues),
        };
        let title = format!("reviewing {}", counted(candidates.len(), "task"));
        let errands = candidates.iter().map(errand).collect();
        let answers = self.runner.ask(("review", &title), errands, read).await?;
        let mut fair = Vec::new();
        let mut unfair = Vec::new();
        for (candidate, answer) in candidates.into_iter().zip(answers) {
            let light = if candidate.attempts.is_empty() {
                ""
            } else {
                " in the light of the failed attempts"
            };
            match answer {
                Ok(issues) if issues.is_empty() => {
                    self.log(&candidate, Stage::Review, format!("fair{light}"));
                    fair.push(candidate);
                }
                Ok(issues) => {
                    let each = issues
                        .iter()
                        .map(|it| format!("`{}`: {}", it.test, it.reason));
                    self.log(
                        &candidate,
                        Stage::Review,
                        format!("unfair{light}: {}", Vec::from_iter(each).join("; ")),
                    );
                    unfair.push((candidate, issues));
                }
                Err(problem) => self.log(
                    &candidate,
                    Stage::Review,
                    format!("not reviewed: {problem}"),
                ),
            }
        }
        Ok((fair, unfair))
    }

    /// Those that one repair makes valid and fair.
    pub async fn repair(&mut self, unfair: Vec<Unfair>) -> Result<Vec<Candidate>, Error> {
        let work = unfair.into_iter().map(|(candidate, issues)| {
            let errand = candidate
                .draft
                .errand(&["revise", "repair"], json!({"issues": issues}));
            (candidate, errand)
        });
        let repaired = self.write(Stage::Repair, work.collect()).await?;
        let valid = self.validate(repaired).await?;
        Ok(self.review(valid).await?.0)
    }

    /// Those that are fair, at once or after a repair.
    pub async fn make_fair(&mut self, valid: Vec<Candidate>) -> Result<Vec<Candidate>, Error> {
        let (mut fair, unfair) = self.review(valid).await?;
        fair.extend(self.repair(unfair).await?);
        Ok(fair)
    }
}

pub(super) fn id_of(title: &str) -> String {
    task_folder::id_of("gen", title)
}
