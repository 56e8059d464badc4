//! Did the agent write a test that would have caught the fault?

use std::{collections::BTreeSet, time::Duration};

use skilltrial_bundle::Tree;
use skilltrial_domain::text::clip;

use super::{Finding, Subject, suite::Suite, test_report::Status};
use crate::{attempt::AttemptError, workspace::globs};

const DEFAULT_LIMIT_SEC: u64 = 120;

/// Runs `command` on each mix of the original and final source with the original and final tests.
pub(super) async fn check(
    subject: &Subject<'_>,
    files: &[String],
    command: &str,
) -> Result<Result<Finding, String>, AttemptError> {
    let Subject {
        job, sandbox, work, ..
    } = *subject;
    let test_files = globs(files)?;
    let written = work.changes.filter(|path| test_files.matches(path));
    if written.iter().all(|(_, node)| node.content().is_none()) {
        return Ok(Ok(Finding::fail("the agent added or changed no test file")));
    }
    let limit = Duration::from_secs(
        job.task
            .tests
            .as_ref()
            .map_or(DEFAULT_LIMIT_SEC, |tests| tests.timeout_sec),
    );
    let run = async |mut tree: Tree, tests: &Tree| {
        tree.overlay(tests);
        sandbox.guest.replace(&sandbox.workspace(), &tree).await?;
        Suite::run(job, sandbox, command, limit).await
    };
    let passes = |suite: &Suite| {
        suite
            .report
            .names(Status::Passed)
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    };

    let after = run(work.graded.clone(), &written).await?;
    if after.lacks_runner()
        && job.task.solution.is_some()
        && run(Tree::clone(&job.workspace), &job.solution)
            .await?
            .lacks_runner()
    {
        return Ok(Err(
            "its command is not found, on the task's own solution too".to_owned(),
        ));
    }
    if let Some(objection) = after.objection() {
        return Ok(Ok(Finding::fail(format!(
            "on the agent's own source, {objection}"
        ))));
    }
    let before = run(Tree::clone(&job.workspace), &written).await?;
    let mut caught = &passes(&after) - &passes(&before);
    if before.objection().is_none() || caught.is_empty() {
        return Ok(Ok(Finding::fail(
            "the agent's tests pass on the original source too",
        )));
    }
    // A test that did not even load there may only have missed a file that the agent added.
    let failed: BTreeSet<_> = before
        .report
        .names(Status::Failed)
        .map(str::to_owned)
        .collect();
    if !caught.is_subset(&failed) {
        let mut with_new_files = work.graded.filter(|path| !job.workspace.has(path));
        with_new_files.overlay(&job.workspace);
        caught = &caught - &(&passes(&run(with_new_files, &written).await?) - &failed);
    }
    // The task's own tests may go from red to green as well, and those are not the agent's work.
    let original_tests = job.workspace.filter(|path| test_files.matches(path));
    let fixed_only = run(
        work.graded.filter(|path| !test_files.matches(path)),
        &original_tests,
    )
    .await?;
    let untouched = run(Tree::clone(&job.workspace), &original_tests).await?;
    caught = &caught - &(&passes(&fixed_only) - &passes(&untouched));
    Ok(Ok(match caught.first() {
        Some(name) => Finding::new(
            true,
            format!("`{}` passes only on the agent's source", clip(name, 200)),
        ),
        None => Finding::fail("no test that the agent wrote catches the fault"),
    }))
}
