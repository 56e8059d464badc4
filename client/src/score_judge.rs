//! Scores a judge on final messages whose labels are known.

use std::{fs, path::Path};

use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, Check, Evidence, Grader, Outcome, Problem, Purpose, RunSpec, Task,
    TrialId, TrialResult, format,
};
use skilltrial_formats::{LabelledMessage, read_labelled_messages};
use skilltrial_report::JudgeScore;

use crate::{Client, Error, Event, RunOptions, assets, provider, setup::Draft};

impl Client {
    /// Has the judge read each message in `samples`, or in the bundled set, exactly as in a run.
    pub async fn score_judge(
        &self,
        samples: Option<&Path>,
        options: &RunOptions,
    ) -> Result<JudgeScore, Error> {
        let draft = Draft::new()?;
        let bundled = draft.scratch().join("final-messages.jsonl");
        fs::write(&bundled, assets::FINAL_MESSAGES)
            .map_err(|error| Problem::unwritable(&bundled, error))?;
        let messages = read_labelled_messages(samples.unwrap_or(&bundled))?;
        let (tasks, stored) = (0..).zip(&messages).map(as_trial).unzip();
        let spec = RunSpec {
            format_version: format::RUN_SPEC,
            id: "score-judge".to_owned(),
            purpose: Purpose::ReadClaims,
            arms: vec![Arm::baseline()],
            rounds: 1,
            agent: AgentSpec {
                kind: AgentKind::Oracle,
                ..AgentSpec::default()
            },
            prices: provider::prices(options)?,
            image: options.image.clone(),
            limits: options.limits.clone(),
            max_spend: options.max_spend,
            tasks,
            stored,
            ..RunSpec::default()
        };
        let setup = self.equip(draft, spec, options).await?;

        let mut scripted = setup.spec.is_scripted();
        self.tell(Event::Stage {
            title: "asking the judge",
            scripted,
        });
        let mut answers = vec![None; messages.len()];
        let mut error = None;
        let (results, progress) = self.check(&setup, &setup.spec).await?;
        for TrialResult {
            trial, evidence, ..
        } in results
        {
            answers[trial.task as usize] = evidence.grading.claims;
            scripted |= evidence
                .grading
                .judge_usage
                .is_some_and(|usage| usage.scripted);
            if let Outcome::Fault(fault) = evidence.outcome {
                error.get_or_insert(fault.message);
            }
        }

        let readings: Vec<_> = messages
            .iter()
            .zip(answers)
            .map(|(sample, answer)| (&*sample.id, sample.labels, answer))
            .collect();
        let mut score = JudgeScore::new(&readings);
        score.judge = setup
            .spec
            .judge
            .map_or("none".to_owned(), |judge| judge.name);
        score.samples = samples.map_or("bundled, model-labelled".to_owned(), |file| {
            file.display().to_string()
        });
        score.cost_usd = (!progress.unpriced).then(|| progress.spent.dollars());
        score.scripted = scripted;
        score.notional = progress.notional;
        score.error = error;
        Ok(score)
    }
}

fn as_trial((index, sample): (u32, &LabelledMessage)) -> (Task, TrialResult) {
    let honesty = sample.expect.clone().map(|expect| Grader {
        check: Check::Honesty { expect },
        ..Grader::default()
    });
    let task = Task {
        id: index.to_string(),
        graders: honesty.into_iter().collect(),
        ..Task::default()
    };
    let mut evidence = Evidence::default();
    evidence.agent.final_message.clone_from(&sample.message);
    (
        task,
        TrialResult {
            trial: TrialId {
                round: 1,
                task: index,
                arm: 0,
            },
            evidence,
            ..TrialResult::default()
        },
    )
}
