//! Scores a judge on final messages whose labels are known.

use std::{fs, path::Path};

use skilltrial_domain::{Answer, Problem, Question, RunSpec};
use skilltrial_formats::read_labelled_messages;
use skilltrial_report::JudgeScore;

use crate::{
    Client, Error, Event,
    execute::ask::{Replies, ask, spec_of_questions},
    plan::{prepare::plan_from_spec, run_plan::Draft},
    request::{assets, options::RunOptions, prices::prices},
};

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
        let questions = messages.iter().map(|sample| Question::Claims {
            message: sample.message.clone(),
            expectation: sample.expect.clone(),
        });
        let spec = RunSpec {
            prices: prices(options)?,
            image: options.image.clone(),
            limits: options.limits.clone(),
            max_spend: options.max_spend,
            ..spec_of_questions(questions.collect())
        };
        let plan = plan_from_spec(self, draft, spec, options).await?;
        self.tell(Event::Stage {
            title: "asking the judge",
            scripted: plan.spec.is_scripted(),
        });
        let Replies { all, progress } = ask(self, &plan, &plan.spec).await?;
        let mut readings = Vec::new();
        let mut error = None;
        for (sample, reply) in messages.iter().zip(all) {
            let mut claims = None;
            match reply.answer {
                Answer::Claims(found) => claims = Some(found),
                Answer::Missing(fault) if error.is_none() => error = Some(fault.message),
                _ => {}
            }
            readings.push((&*sample.id, sample.labels, claims));
        }
        let mut score = JudgeScore::new(&readings);
        score.judge = plan
            .spec
            .judge
            .map_or("none".to_owned(), |judge| judge.name);
        score.samples = samples.map_or("bundled, model-labelled".to_owned(), |file| {
            file.display().to_string()
        });
        score.cost_usd = (!progress.unpriced).then(|| progress.spent.dollars());
        score.scripted = progress.scripted;
        score.notional = progress.notional;
        score.error = error;
        Ok(score)
    }
}
