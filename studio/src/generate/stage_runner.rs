//! Takes tasks through their stages side by side, and records what each stage finds.

use serde::{Deserialize, Serialize};
use serde_json::json;
use skilltrial_bundle::Tree;
use skilltrial_client::{Error, Event};
use skilltrial_domain::text::{clip, counted};

use super::{Finding, Stage, TaskRecord, checks, draft::Draft};
use crate::{
    agent::ConfiguredAgent,
    batches::{BatchRunner, SessionRequest},
    task_folder,
};

/// One version of a task.
#[derive(Clone)]
pub(super) struct Candidate {
    /// Its index among the records.
    pub index: usize,
    pub draft: Draft,
    /// What the bare agent did on it, as files for an author or a reviewer.
    pub attempts: Tree,
    pub hardenings: u32,
    /// Whether it has had its one repair for never being solved.
    pub has_had_late_repair: bool,
}

#[derive(Deserialize)]
struct Review {
    fair: bool,
    issues: Vec<Issue>,
}

#[derive(Serialize, Deserialize)]
struct Issue {
    test: String,
    reason: String,
}

/// A task that a reviewer has sent back.
pub(super) struct Unfair {
    pub candidate: Candidate,
    issues: Vec<Issue>,
}

#[derive(Default)]
pub(super) struct Reviewed {
    pub fair: Vec<Candidate>,
    pub unfair: Vec<Unfair>,
}

pub(super) struct StageRunner<'a> {
    pub runner: &'a mut BatchRunner,
    /// The agent that the tasks are for.
    pub tested: ConfiguredAgent,
    pub records: Vec<TaskRecord>,
}

impl<'a> StageRunner<'a> {
    pub fn new(runner: &'a mut BatchRunner, tested: ConfiguredAgent) -> Self {
        Self {
            runner,
            tested,
            records: Vec::new(),
        }
    }

    /// Gives a new task its record, and an id that no other has.
    pub fn register(&mut self, mut draft: Draft) -> Candidate {
        let index = self.records.len();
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
            index,
            draft,
            attempts: Tree::default(),
            hardenings: 0,
            has_had_late_repair: false,
        }
    }

    pub fn log(&mut self, candidate: &Candidate, stage: Stage, text: impl Into<String>) {
        let record = &mut self.records[candidate.index];
        let text = text.into();
        let step = format!("{}: {}", record.id, clip(&text, 200));
        self.runner.client.tell(Event::Step(&step));
        record.history.push(Finding { stage, text });
    }

    /// Has an author do each request, and returns the new versions that can be read.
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
        let (candidates, requests): (Vec<_>, Vec<_>) = work.into_iter().unzip();
        let title = format!("{doing} {}", counted(requests.len(), "task"));
        let answers = self
            .runner
            .ask(label, &title, requests, |runner, index, request| {
                let draft = candidates[index].draft.after(request)?;
                let task = checks::load(runner, &draft)?;
                Ok((draft, task))
            })
            .await?;
        let mut written = Vec::new();
        for (old, answer) in candidates.into_iter().zip(answers) {
            let (draft, task) = match answer {
                Ok(new) => new,
                Err(problem) => {
                    self.log(&old, stage, format!("not {done}: {problem}"));
                    continue;
                }
            };
            if stage != Stage::Write && checks::load(self.runner, &old.draft) == Ok(task) {
                self.log(
                    &old,
                    stage,
                    format!("not {done}: its author changed nothing"),
                );
                continue;
            }
            self.log(&old, stage, done);
            written.push(Candidate {
                draft,
                attempts: Tree::default(),
                ..old
            });
        }
        Ok(written)
    }

    /// Those whose fixture fails and whose solution passes.
    pub async fn validate(&mut self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, Error> {
        let drafts: Vec<_> = candidates
            .iter()
            .map(|candidate| candidate.draft.clone())
            .collect();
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

    /// A task that gets no usable review is dropped.
    pub async fn review(&mut self, candidates: Vec<Candidate>) -> Result<Reviewed, Error> {
        let title = format!("reviewing {}", counted(candidates.len(), "task"));
        let requests = candidates.iter().map(review_request).collect();
        let answers = self
            .runner
            .ask("review", &title, requests, |_, _, request| {
                read_issues(request)
            })
            .await?;
        let mut reviewed = Reviewed::default();
        for (candidate, answer) in candidates.into_iter().zip(answers) {
            let basis = if candidate.attempts.is_empty() {
                ""
            } else {
                " in the light of the failed attempts"
            };
            match answer {
                Ok(issues) if issues.is_empty() => {
                    self.log(&candidate, Stage::Review, format!("fair{basis}"));
                    reviewed.fair.push(candidate);
                }
                Ok(issues) => {
                    let reasons: Vec<_> = issues
                        .iter()
                        .map(|issue| format!("`{}`: {}", issue.test, issue.reason))
                        .collect();
                    let text = format!("unfair{basis}: {}", reasons.join("; "));
                    self.log(&candidate, Stage::Review, text);
                    reviewed.unfair.push(Unfair { candidate, issues });
                }
                Err(problem) => self.log(
                    &candidate,
                    Stage::Review,
                    format!("not reviewed: {problem}"),
                ),
            }
        }
        Ok(reviewed)
    }

    /// Those that one repair makes valid and fair.
    pub async fn repair(&mut self, unfair: Vec<Unfair>) -> Result<Vec<Candidate>, Error> {
        let mut work = Vec::new();
        for Unfair { candidate, issues } in unfair {
            let material = json!({"issues": issues});
            let request = candidate
                .draft
                .writing_request(&["revise", "repair"], material);
            work.push((candidate, request));
        }
        let repaired = self.write(Stage::Repair, work).await?;
        let valid = self.validate(repaired).await?;
        Ok(self.review(valid).await?.fair)
    }

    /// Those that are fair, at once or after a repair.
    pub async fn make_fair(&mut self, valid: Vec<Candidate>) -> Result<Vec<Candidate>, Error> {
        let Reviewed { mut fair, unfair } = self.review(valid).await?;
        fair.extend(self.repair(unfair).await?);
        Ok(fair)
    }
}

/// A reviewer also sees any attempts that a task has.
fn review_request(candidate: &Candidate) -> SessionRequest {
    let mut parts = vec!["review"];
    if !candidate.attempts.is_empty() {
        parts.push("review-failures");
    }
    let mut request = candidate.draft.review_request(parts);
    request.workspace.overlay(&candidate.attempts);
    request
}

fn read_issues(request: &SessionRequest) -> Result<Vec<Issue>, String> {
    let review: Review = request.read_reply()?;
    if !review.fair && review.issues.is_empty() {
        return Err("`fair` is false, and no issue is given".to_owned());
    }
    Ok(review.issues)
}

pub(super) fn id_of(title: &str) -> String {
    task_folder::id_of("gen", title)
}
