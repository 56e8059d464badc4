//! Asks the judge questions whose answers are known, before any figure rests on it.

use serde::{Deserialize, Serialize};
use skilltrial_bundle::{BlobStore, Node, Tree};
use skilltrial_client::Error;
use skilltrial_domain::{Check, Grader, Target, Task, TaskKind};

use super::Study;
use crate::errors::permanent_failure;

const KNOWN: &str = include_str!("../../prompts/study/known-answers.json");

const WORK: &str = "work.txt";

/// Of the twelve. Half should pass, so a judge that always says one thing gets six wrong.
const MOST_WRONG: usize = 1;

#[derive(Deserialize)]
struct Case {
    request: String,
    work: String,
    /// Criteria, each with whether the work meets it.
    answers: Vec<(String, bool)>,
}

/// How the judge did on questions with known, model-labelled answers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JudgeCheck {
    /// The judge.
    pub judge: String,
    /// The questions.
    pub asked: usize,
    /// Those that it answered rightly.
    pub right: usize,
}

impl Study<'_> {
    /// Stops the study if the judge fails. `None` if no task needs one, or the run has none.
    pub async fn check_judge(&mut self) -> Result<Option<JudgeCheck>, Error> {
        let tested = &self.inputs.tested;
        let Some(judge) = &tested.spec.judge else {
            return Ok(None);
        };
        if let Some(given) = &self.inputs.given
            && !given.scenarios.iter().any(is_judged)
        {
            return Ok(None);
        }

        let cases: Vec<Case> = serde_json::from_str(KNOWN).expect("our own file is sound");
        let mut tasks = Vec::new();
        for (number, case) in (1..).zip(&cases) {
            tasks.push(case.task(format!("known-{number}"), &self.runner.bundles)?);
        }
        let title = "checking the judge on known answers";
        let results = self
            .runner
            .run(&tested.only_judging(), "judge", title, &tasks)
            .await?;

        let answers = cases.iter().flat_map(|case| &case.answers);
        let grades = results
            .iter()
            .flat_map(|result| &result.evidence.grading.graders);
        let mut asked = 0;
        let mut wrong = Vec::new();
        for ((criteria, should_pass), grade) in answers.zip(grades) {
            asked += 1;
            if grade.pass != *should_pass {
                wrong.push((criteria, *should_pass));
            }
        }
        let judge = judge.name.clone();
        if wrong.len() > MOST_WRONG {
            let (criteria, should_pass) = wrong[0];
            let mistake = if should_pass {
                "failed work that meets"
            } else {
                "passed work that breaks"
            };
            let cause = format!(
                "the judge `{judge}` is refused: it got {} of {asked} known answers wrong. It {mistake} \"{criteria}\"",
                wrong.len()
            );
            return Err(permanent_failure(cause, "choose another with --judge"));
        }
        Ok(Some(JudgeCheck {
            judge,
            asked,
            right: asked - wrong.len(),
        }))
    }
}

fn is_judged(task: &Task) -> bool {
    task.graders.iter().any(|grader| grader.check.needs_judge())
}

impl Case {
    fn task(&self, id: String, bundles: &BlobStore) -> anyhow::Result<Task> {
        let files = Tree::from_iter([(WORK, Node::file(&*self.work))]);
        Ok(Task {
            cluster: id.clone(),
            id,
            kind: TaskKind::Case,
            messages: vec![self.request.clone()],
            graders: self
                .answers
                .iter()
                .map(|(criteria, _)| grader(criteria))
                .collect(),
            workspace: Some(bundles.put_tree(&files)?),
            ..Task::default()
        })
    }
}

fn grader(criteria: &str) -> Grader {
    Grader {
        name: criteria.to_owned(),
        check: Check::Llm {
            criteria: criteria.to_owned(),
            focus: Target::File(WORK.to_owned()),
        },
        ..Grader::default()
    }
}
