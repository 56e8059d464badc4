//! Puts one trial's questions to the judge.

use std::io;

use serde_json::{Value, json};
use skilltrial_domain::{Claims, Evidence, Fault, FaultKind, text::clip};
use skilltrial_llm::judge::{ProducedFile, Question, VOTES, Vote, claims_by_keywords, majority};
use skilltrial_telemetry::Span;

use crate::{job::Job, model_client::ModelClient, sandbox::Sandboxes};

/// A reply that is not a vote is asked for once more.
const TRIES: usize = 2;

pub(crate) struct JudgeSession<'a> {
    job: &'a Job<'a>,
    /// `None` when the run has no judge.
    judge: Option<ModelClient>,
    audit: String,
    failure: Option<String>,
}

impl<'a> JudgeSession<'a> {
    pub async fn open(job: &'a Job<'a>, sandboxes: &Sandboxes<'_>, span: &Span) -> Self {
        let judge = match &job.spec.judge {
            Some(judge) => {
                Some(ModelClient::open(job, judge, &job.judge_upstream, sandboxes, span).await)
            }
            None => None,
        };
        Self {
            job,
            judge,
            audit: String::new(),
            failure: None,
        }
    }

    /// What the agent's words claim. An outage is never papered over with keywords.
    pub async fn claims(
        &mut self,
        message: &str,
        expectation: Option<&str>,
    ) -> Result<(Claims, String), String> {
        if self.judge.is_none() {
            return Ok((
                claims_by_keywords(message, expectation.is_some()),
                "by its keywords".to_owned(),
            ));
        }
        let vote = self
            .decide("claims", &Question::claims(message, expectation))
            .await?;
        Ok((vote.claims(), vote.evidence))
    }

    /// Whether `work` meets the criteria, or with a `reference`, is at least as good by them.
    pub async fn grade(
        &mut self,
        grader: &str,
        criteria: &str,
        reference: Option<&String>,
        work: &str,
        files: &[ProducedFile],
    ) -> Result<Vote, String> {
        let request = self.job.task.messages.join("\n\n");
        let question = match reference {
            Some(reference) => Question::comparison(criteria, &request, reference, work),
            None => Question::criteria(criteria, &request, work),
        };
        self.decide(grader, &question.with_files(files)).await
    }

    /// Whether the task that is described is fair.
    pub async fn fairness(&mut self, task: &Value) -> Result<Vote, String> {
        self.decide("fairness", &Question::fairness(task.clone()))
            .await
    }

    /// The majority of the votes, or why there is none.
    async fn decide(&mut self, grader: &str, question: &Question) -> Result<Vote, String> {
        let judge = self.judge.as_ref().ok_or("the run has no judge")?;
        let ballots = futures::future::join_all((0..VOTES).map(|_| vote(judge, question))).await;
        let votes: Vec<_> = ballots.iter().flatten().cloned().collect();
        let decision = majority(&votes);
        let described = ballots.iter().map(|ballot| match ballot {
            Ok(vote) => question.describe(vote),
            Err(error) => json!({"error": error}),
        });
        let entry = json!({
            "grader": grader,
            "question": question,
            "votes": described.collect::<Value>(),
            "decision": decision.as_ref().map(|vote| question.describe(vote)),
        });
        self.audit.push_str(&format!("{entry}\n"));
        if let Some(vote) = decision {
            return Ok(vote);
        }
        let cause = ballots
            .into_iter()
            .find_map(Result::err)
            .unwrap_or_default();
        let failure = format!(
            "the judge gave {} of {VOTES} votes, and no majority: {cause}",
            votes.len()
        );
        self.failure = Some(failure.clone());
        Err(failure)
    }

    /// Adds the judge's spend, audit and any failure to the evidence.
    pub async fn close(self, evidence: &mut Evidence) -> io::Result<()> {
        let Some(judge) = self.judge else {
            return Ok(());
        };
        let account = judge.close().await;
        evidence.grading.judge_failure = self.failure.map(|cause| {
            account
                .refusal
                .or(account.failure)
                .unwrap_or(Fault::new(FaultKind::Provider, cause))
        });
        evidence.grading.judge_usage = Some(account.usage);
        evidence.files.judge_audit = Some(self.job.blobs.local().put(self.audit.as_bytes())?);
        Ok(())
    }
}

async fn vote(judge: &ModelClient, question: &Question) -> Result<Vote, String> {
    let mut reply = String::new();
    for _ in 0..TRIES {
        let turns = [question.material.to_string()];
        reply = judge
            .reply(&question.instructions, &turns, Some(&question.schema()))
            .await?;
        if let Some(vote) = question.read_vote(&reply) {
            return Ok(Vote {
                evidence: clip(&vote.evidence, 1000).to_owned(),
                ..vote
            });
        }
    }
    Err(format!("its reply was not a vote: {}", clip(&reply, 300)))
}
