//! The one place that tells the kinds of job apart.

mod ask;
#[cfg(test)]
mod tests;

use skilltrial_domain::{Evidence, Grading, JobKind, format};

use crate::{attempt, job::Job, sandbox::Sandboxes};

/// Does the job. The caller destroys `sandboxes`.
pub(crate) async fn run(kind: JobKind<'_>, job: &Job<'_>, sandboxes: &Sandboxes<'_>) -> Evidence {
    let evidence = match kind {
        JobKind::Trial | JobKind::Rehearsal | JobKind::Validation => {
            attempt::run(job, sandboxes, Evidence::default()).await
        }
        JobKind::Regrade(stored) => regrade(stored, job, sandboxes).await,
        JobKind::Ask(question) => ask::run(question, job, sandboxes).await,
    };
    Evidence {
        format_version: format::EVIDENCE,
        ..evidence
    }
}

async fn regrade(stored: &Evidence, job: &Job<'_>, sandboxes: &Sandboxes<'_>) -> Evidence {
    let mut evidence = stored.clone();
    // With no changes on record, there is nothing to grade again.
    if !stored.can_be_regraded() {
        evidence.grading.judge_usage = None;
        return evidence;
    }
    evidence.grading = Grading::default();
    evidence.files.judge_audit = None;
    attempt::run(job, sandboxes, evidence).await
}
