//! Puts one question to a model. Nothing is tried again, since the asker decides what a silence means.

use skilltrial_domain::{
    AgentKind, Answer, Evidence, Fault, FaultKind, Outcome, Protocol, Question,
};

use crate::{Endpoint, gateway::probe, grade::JudgeSession, job::Job, sandbox::Sandboxes};

pub(super) async fn run(question: &Question, job: &Job<'_>, sandboxes: &Sandboxes<'_>) -> Evidence {
    let mut evidence = Evidence {
        outcome: Outcome::Passed,
        ..Evidence::default()
    };
    let answer = match question {
        Question::Ready {
            model,
            agent,
            effort,
            ..
        } => ask_if_ready(job, model, effort.as_deref(), agent.as_ref(), &mut evidence).await,
        Question::Claims {
            message,
            expectation,
        } => {
            let mut judge = JudgeSession::open(job, sandboxes, &job.control.span).await;
            let claims = judge.claims(message, expectation.as_deref()).await;
            let answer = claims.map(|(claims, _)| Answer::Claims(claims));
            close(judge, answer, &mut evidence).await
        }
        Question::Fairness(task) => {
            let mut judge = JudgeSession::open(job, sandboxes, &job.control.span).await;
            let answer = judge.fairness(task).await.map(|vote| Answer::Fairness {
                is_fair: vote.answers == [true],
                reason: vote.evidence,
            });
            close(judge, answer, &mut evidence).await
        }
    };
    evidence.answer = Some(answer.unwrap_or_else(Answer::Missing));
    evidence
}

async fn ask_if_ready(
    job: &Job<'_>,
    model: &str,
    effort: Option<&str>,
    agent: Option<&AgentKind>,
    evidence: &mut Evidence,
) -> Result<Answer, Fault> {
    let Some(endpoint) = job.upstream.endpoint() else {
        return Ok(Answer::Ready);
    };
    let protocol = agent.and_then(|agent| only_protocol(agent, endpoint));
    let asking = probe(endpoint, protocol, model, effort, &job.spec.prices);
    let asked = job.control.stop.run_until_cancelled(asking).await;
    evidence.usage =
        asked.ok_or_else(|| Fault::new(FaultKind::Worker, "the run was stopped"))??;
    Ok(Answer::Ready)
}

/// The one protocol that such an agent speaks, if it has only one.
fn only_protocol(agent: &AgentKind, endpoint: &Endpoint) -> Option<Protocol> {
    match agent.protocols() {
        [only] if endpoint.speaks(*only) => Some(*only),
        _ => None,
    }
}

async fn close(
    judge: JudgeSession<'_>,
    answer: Result<Answer, String>,
    evidence: &mut Evidence,
) -> Result<Answer, Fault> {
    let closed = judge.close(evidence).await;
    closed.map_err(|error| Fault::new(FaultKind::Worker, error.to_string()))?;
    answer.map_err(|cause| Fault::new(FaultKind::Ungraded, cause))
}
