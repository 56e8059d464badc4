//! What a user is told when paid work stops short.

use anyhow::anyhow;
use skilltrial_client::Error;
use skilltrial_domain::{Ending, Problem, Progress};
use skilltrial_report::GenerationCost;

/// A stop that the same command would only meet again.
pub(crate) fn permanent_failure(cause: String, remedy: &str) -> Error {
    Error::Failed(Problem::new(cause, remedy).into())
}

pub(crate) fn unfinished(progress: Progress, fault: Option<String>, title: &str) -> Error {
    let cause = match progress.ending {
        Some(Ending::BudgetSpent) => "--max-run-usd was reached".to_owned(),
        Some(Ending::Aborted(reason)) => reason,
        Some(Ending::Complete) => fault.unwrap_or_default(),
        _ => "it was interrupted".to_owned(),
    };
    anyhow!("{cause}, while {title}").into()
}

/// Once anything is paid for, no error may say that nothing was spent.
pub(crate) fn stopped(work: &str, error: Error, cost: GenerationCost) -> Error {
    let cause = match error {
        Error::Input(_) | Error::Interrupted if cost.counted_usd == 0.0 && !cost.partial => {
            return error;
        }
        Error::Input(problem) => problem.with_remedy(),
        Error::Interrupted => "it was interrupted".to_owned(),
        Error::Failed(ref error)
            if let Some(Problem { cause, remedy, .. }) = error.downcast_ref() =>
        {
            return anyhow!("{work} stopped after {cost}: {cause}\n\nhint: {remedy}").into();
        }
        other => other.to_string(),
    };
    let advice = "run the same command to continue from there; what has already been spent counts \
        towards a cap";
    anyhow!("{work} stopped after {cost}: {cause}\n\nhint: {advice}").into()
}
