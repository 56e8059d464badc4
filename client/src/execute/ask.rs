//! Puts questions to models, through the workers of a run.

use skilltrial_domain::{
    Answer, Arm, Ending, Fault, FaultKind, Outcome, Progress, Purpose, Question, RunSpec, Usage,
    format,
};

use crate::{Client, Error, execute::check::run_check, plan::run_plan::RunPlan};

/// What came of some questions.
pub(crate) struct Replies {
    /// One for each question, in order.
    pub all: Vec<Reply>,
    pub progress: Progress,
}

pub(crate) struct Reply {
    pub answer: Answer,
    /// What a [`Question::Ready`] used.
    pub usage: Usage,
}

/// A run of those questions, with no judge or price chosen yet.
pub(crate) fn spec_of_questions(questions: Vec<Question>) -> RunSpec {
    RunSpec {
        format_version: format::RUN_SPEC,
        id: "questions".to_owned(),
        purpose: Purpose::Ask,
        arms: vec![Arm::baseline()],
        rounds: 1,
        questions,
        ..RunSpec::default()
    }
}

/// Asks the questions of `spec` on the plan's workers.
pub(crate) async fn ask(client: &Client, plan: &RunPlan, spec: &RunSpec) -> Result<Replies, Error> {
    let (results, progress) = run_check(client, plan, spec).await?;
    let unasked = Fault::new(FaultKind::Worker, why_cut_short(&progress));
    let mut all = Vec::new();
    all.resize_with(spec.questions.len(), || Reply {
        answer: Answer::Missing(unasked.clone()),
        usage: Usage::default(),
    });
    for result in results {
        let Some(reply) = all.get_mut(result.trial.task as usize) else {
            continue;
        };
        match (result.evidence.answer, result.evidence.outcome) {
            (Some(answer), _) => reply.answer = answer,
            (None, Outcome::Fault(fault)) => reply.answer = Answer::Missing(fault),
            (None, _) => {}
        }
        reply.usage = result.evidence.usage;
    }
    Ok(Replies { all, progress })
}

fn why_cut_short(progress: &Progress) -> &str {
    match &progress.ending {
        Some(Ending::Aborted(reason)) => reason,
        Some(Ending::BudgetSpent) => "--max-run-usd was reached",
        _ => "it was interrupted",
    }
}
