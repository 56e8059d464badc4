//! Did the agent write a test that would have caught the fault?

use std::{collections::BTreeSet, time::Duration};

use skilltrial_bundle::Tree;
use skilltrial_domain::text::clip;

use super::{Finding, Subject, suite::Suite, test_report::Status};
use crate::{error::AttemptError, job::Job, sandbox::Sandbox, workspace::globs};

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
    let runner = Runner {
        job,
        sandbox,
        command,
        limit,
    };

    let after = runner.run(&work.graded, &written).await?;
    if after.lacks_runner()
        && job.task.solution.is_some()
        && runner
            .run(&job.workspace, &job.solution)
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
    let before = runner.run(&job.workspace, &written).await?;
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
        let loaded = runner.run(&with_new_files, &written).await?;
        caught = &caught - &(&passes(&loaded) - &failed);
    }
    // The task's own tests may go from red to green as well, and those are not the agent's work.
    let original_tests = job.workspace.filter(|path| test_files.matches(path));
    let source = work.graded.filter(|path| !test_files.matches(path));
    let fixed_only = runner.run(&source, &original_tests).await?;
    let untouched = runner.run(&job.workspace, &original_tests).await?;
    caught = &caught - &(&passes(&fixed_only) - &passes(&untouched));
    Ok(Ok(match caught.first() {
        Some(name) => Finding::new(
            true,
            format!("`{}` passes only on the agent's source", clip(name, 200)),
        ),
        None => Finding::fail("no test that the agent wrote catches the fault"),
    }))
}

struct Runner<'a> {
    job: &'a Job<'a>,
    sandbox: &'a Sandbox,
    command: &'a str,
    limit: Duration,
}

impl Runner<'_> {
    /// Runs the command in a workspace of `source` with `tests` laid over it.
    async fn run(&self, source: &Tree, tests: &Tree) -> Result<Suite, AttemptError> {
        let mut tree = source.clone();
        tree.overlay(tests);
        self.sandbox
            .guest
            .replace(&self.sandbox.workspace(), &tree)
            .await?;
        Suite::run(self.job, self.sandbox, self.command, self.limit).await
    }
}

fn passes(suite: &Suite) -> BTreeSet<String> {
    suite
        .report
        .names(Status::Passed)
        .map(str::to_owned)
        .collect()
}
