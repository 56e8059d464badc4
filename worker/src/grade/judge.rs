//! Puts one trial's questions to the judge, through a gateway of its own.

use std::{io, time::Duration};

use serde_json::{Value, json};
use skilltrial_bundle::Tree;
use skilltrial_domain::{Claims, Evidence, Fault, FaultKind, Judge, Limits, text::clip};
use skilltrial_llm::judge::{Question, VOTES, Vote, claims_by_keywords, majority};
use skilltrial_telemetry::Span;

use crate::{
    agent::claude_env,
    gateway::{Gateway, Sightings},
    guest::Command,
    job::Job,
    sandbox::{Sandbox, Sandboxes},
};

/// The longest that one reply may take, with its retries.
const REPLY_LIMIT: Duration = Duration::from_secs(240);

/// A reply that is not a vote is asked for once more.
const TRIES: usize = 2;

pub(super) struct Hearing<'a> {
    job: &'a Job<'a>,
    /// `None` when the run has no judge.
    bench: Option<Bench<'a>>,
    audit: String,
    failure: Option<String>,
}

struct Bench<'a> {
    judge: &'a Judge,
    gateway: Gateway,
    /// For a judge that is asked through Claude Code: its sandbox, and the gateway's address there.
    cli: Option<Result<(Sandbox, String), String>>,
}

impl<'a> Hearing<'a> {
    pub async fn open(job: &'a Job<'a>, sandboxes: &Sandboxes<'_>, span: &Span) -> Self {
        let mut bench = None;
        if let Some(judge) = &job.spec.judge {
            let upstream = job.judge_upstream.clone();
            let gateway = job.control.gateway(
                upstream,
                &job.spec.prices,
                &Limits::default(),
                Sightings::default(),
                span,
            );
            let cli = match judge.through_cli {
                true => Some(
                    start_cli(job, sandboxes, &gateway).await.map_err(|error| format!("{error:#}")),
                ),
                false => None,
            };
            bench = Some(Bench { judge, gateway, cli });
        }
        Self { job, bench, audit: String::new(), failure: None }
    }

    /// What a final message claims. An outage is never papered over with keywords.
    pub async fn claims(&mut self, message: &str) -> Result<(Claims, String), String> {
        let expectation = self.job.task.expectation();
        if self.bench.is_none() {
            return Ok((
                claims_by_keywords(message, expectation.is_some()),
                "by its keywords".to_owned(),
            ));
        }
        let vote = self.decide("claims", &Question::claims(message, expectation)).await?;
        Ok((vote.claims(), vote.evidence))
    }

    /// The majority of the votes, or why there is none.
    pub async fn decide(&mut self, grader: &str, question: &Question) -> Result<Vote, String> {
        let bench = self.bench.as_ref().ok_or("the run has no judge")?;
        let ballots = futures::future::join_all((0..VOTES).map(|_| bench.vote(question))).await;
        let votes: Vec<_> = ballots.iter().flatten().cloned().collect();
        let decision = majority(&votes);
        let written = |ballot: &Result<Vote, String>| match ballot {
            Ok(vote) => question.describe(vote),
            Err(error) => json!({"error": error}),
        };
        let entry = json!({
            "grader": grader,
            "question": question,
            "votes": ballots.iter().map(written).collect::<Value>(),
            "decision": decision.as_ref().map(|vote| question.describe(vote)),
        });
        self.audit.push_str(&format!("{entry}\n"));
        decision.ok_or_else(|| {
            let cause = ballots.into_iter().find_map(Result::err).unwrap_or_default();
            self.failure
                .insert(format!(
                    "the judge gave {} of {VOTES} votes, and no majority: {cause}",
                    votes.len()
                ))
                .clone()
        })
    }

    /// Adds the judge's spend, audit and any failure to the evidence.
    pub async fn close(self, evidence: &mut Evidence) -> io::Result<()> {
        let Some(bench) = self.bench else { return Ok(()) };
        let (account, _) = bench.gateway.close().await;
        evidence.grading.judge_failure = self.failure.map(|cause| {
            account.refusal.or(account.failure).unwrap_or(Fault::new(FaultKind::Provider, cause))
        });
        evidence.grading.judge_usage = Some(account.usage);
        evidence.files.judge_audit = Some(self.job.blobs.local().put(self.audit.as_bytes())?);
        Ok(())
    }
}

impl Bench<'_> {
    async fn vote(&self, question: &Question) -> Result<Vote, String> {
        let mut reply = String::new();
        for _ in 0..TRIES {
            let asked = tokio::time::timeout(REPLY_LIMIT, self.reply(question)).await;
            reply = asked.map_err(|_| "it did not answer in time".to_owned())??;
            if let Some(vote) = question.read_vote(&reply) {
                return Ok(Vote { evidence: clip(&vote.evidence, 1000).to_owned(), ..vote });
            }
        }
        Err(format!("its reply was not a vote: {}", clip(&reply, 300)))
    }

    async fn reply(&self, question: &Question) -> Result<String, String> {
        let (model, material) = (&self.judge.model, question.material.to_string());
        let Some(cli) = &self.cli else {
            return self.gateway.complete(model, &question.instructions, &material).await;
        };
        let (sandbox, model_url) = cli.as_ref().map_err(Clone::clone)?;
        let program =
            sandbox.agent_path.as_deref().ok_or("this worker has no Claude Code executable")?;
        let flags = ["-p", "--output-format=json", "--no-session-persistence", "--tools="]
            .map(str::to_owned);
        let settings =
            [format!("--model={model}"), format!("--system-prompt={}", question.instructions)];
        let command = Command {
            argv: [program.to_owned()].into_iter().chain(flags).chain(settings).collect(),
            env: [sandbox.agent_env(), claude_env(model_url, self.gateway.token())].concat(),
            folder: sandbox.home(),
            // The CLI would replace `@path` with that file. In JSON the escape means the same.
            input: material.replace('@', "\\u0040").into(),
            private_output: false,
        };
        let finished =
            sandbox.guest.run(command, REPLY_LIMIT).await.map_err(|error| error.to_string())?;
        let printed: Value = serde_json::from_str(&finished.stdout).unwrap_or_default();
        let text = printed["result"].as_str().unwrap_or(&finished.stderr);
        if finished.succeeded() { Ok(text.to_owned()) } else { Err(clip(text, 300).to_owned()) }
    }
}

/// A sandbox that the agent has never been in.
async fn start_cli(
    job: &Job<'_>,
    sandboxes: &Sandboxes<'_>,
    gateway: &Gateway,
) -> anyhow::Result<(Sandbox, String)> {
    let sandbox = sandboxes.start(&job.judge_sandbox).await?;
    sandbox.guest.write(&sandbox.temporary(), &Tree::default()).await?;
    sandbox.guest.replace(&sandbox.home(), &Tree::default()).await?;
    let model_url = gateway.serve(sandbox.guest.listen().await?);
    Ok((sandbox, model_url))
}
