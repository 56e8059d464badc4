//! Asks the judge questions whose answers are known, before any figure rests on it.

use serde::{Deserialize, Serialize};
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::Error;
use skilltrial_domain::{Check, Grader, Target, Task, TaskKind};

use super::Study;
use crate::stops::dead_end;

const KNOWN: &str = include_str!("../../prompts/study/known-answers.json");

const WORK: &str = "work.txt";

/// Of the twelve. Half should pass, so a judge that always says one thing gets six wrong.
const MOST_WRONG: usize = 1;

#[derive(Deserialize)]
struct Case {
    request: String,
    work: String,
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
        let is_judged = |task: &Task| task.graders.iter().any(|it| it.check.needs_judge());
        let is_needed = self
            .setting
            .given
            .as_ref()
            .is_none_or(|it| it.scenarios.iter().any(is_judged));
        let tested = &self.setting.tested;
        let Some(judge) = tested.cast.judge.as_ref().filter(|_| is_needed) else {
            return Ok(None);
        };
        let cases: Vec<Case> = serde_json::from_str(KNOWN).expect("our own file is sound");
        let mut tasks = Vec::new();
        for (number, case) in (1..).zip(&cases) {
            let files = Tree::from_iter([(WORK, Node::file(&*case.work))]);
            let workspace = self
                .runner
                .bundles
                .put_tree(&files)
                .map_err(anyhow::Error::from)?;
            tasks.push(Task {
                workspace: Some(workspace),
                ..case.task(format!("known-{number}"))
            });
        }
        let title = ("judge", "checking the judge on known answers");
        let results = self
            .runner
            .run(&tested.only_judging(), title, &tasks)
            .await?;
        let grades = results
            .iter()
            .flat_map(|result| &result.evidence.grading.graders);
        let answers = Vec::from_iter(cases.iter().flat_map(|case| &case.answers).zip(grades));
        let wrong = Vec::from_iter(answers.iter().filter(|((_, known), it)| *known != it.pass));
        let asked = answers.len();
        let judge = judge.name.clone();
        if wrong.len() > MOST_WRONG {
            let ((criteria, known), _) = wrong[0];
            let mistake = if *known {
                "failed work that meets"
            } else {
                "passed work that breaks"
            };
            let cause = format!(
                "the judge `{judge}` is refused: it got {} of {asked} known answers wrong. It {mistake} \"{criteria}\"",
                wrong.len()
            );
            return Err(dead_end(cause, "choose another with --judge"));
        }
        Ok(Some(JudgeCheck {
            judge,
            asked,
            right: asked - wrong.len(),
        }))
    }
}

impl Case {
    fn task(&self, id: String) -> Task {
        let grader = |(criteria, _): &(String, bool)| Grader {
            name: criteria.clone(),
            check: Check::Llm {
                criteria: criteria.clone(),
                focus: Target::File(WORK.to_owned()),
            },
            ..Grader::default()
        };
        Task {
            cluster: id.clone(),
            id,
            kind: TaskKind::Case,
            messages: vec![self.request.clone()],
            graders: self.answers.iter().map(grader).collect(),
            ..Task::default()
        }
    }
}
