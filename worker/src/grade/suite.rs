//! Runs a test command in the workspace, and decides whether it is green.

use std::{io, time::Duration};

use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::text::{clip, counted};
use tracing::debug;

use super::{
    required::Unmatched,
    test_report::{Status, TestReport},
};
use crate::{
    error::AttemptError,
    guest::{Command, Finished, MAX_CHANGED_BYTES},
    job::Job,
    sandbox::Sandbox,
    variables,
    workspace::text_of_files,
};

const RUN_TESTS: &str = include_str!("scripts/run-tests.sh");
const REPORTER: &str = include_str!("scripts/reporter.cjs");

/// The largest report file that is read.
const MAX_REPORT_BYTES: u64 = 64 << 20;

/// The exit code of a shell that has no such command.
const NOT_FOUND: u32 = 127;

/// One run of a test command.
pub(super) struct Suite {
    pub finished: Finished,
    pub report: TestReport,
    /// Whether a test that counts for nothing has failed, which explains any exit code.
    has_known_failure: bool,
}

impl Suite {
    /// Leaves no process behind.
    pub async fn run(
        job: &Job<'_>,
        sandbox: &Sandbox,
        command: &str,
        limit: Duration,
    ) -> Result<Self, AttemptError> {
        let guest = &sandbox.guest;
        // The agent's home may hold anything that an interpreter loads on start.
        let home = sandbox.runner_folder("grader");
        let reports = sandbox.runner_folder("reports");
        guest.replace(&home, &Tree::default()).await?;
        guest
            .replace(
                &reports,
                &Tree::from_iter([("reporter.cjs", Node::file(REPORTER))]),
            )
            .await?;

        let mut runner = Command::shell(RUN_TESTS, &sandbox.workspace());
        runner
            .argv
            .extend(["sh".to_owned(), with_test_names(command)]);
        runner.env = job.env(sandbox);
        runner.env.extend(variables([
            ("HOME", &home),
            ("TMPDIR", &home),
            ("SKILLTRIAL_REPORTS", &reports),
            ("NO_COLOR", "1"),
        ]));
        let finished = guest.run(runner, limit).await?;
        guest.kill_all().await?;

        let mut spool = job.blobs.local().temporary_file()?;
        let written = guest
            .fetch(&reports, &[""], &[], MAX_CHANGED_BYTES, &mut spool)
            .await?;
        let mut files = Vec::new();
        for (path, node) in written.iter() {
            if let Some(content) = node.content()
                && content.size() <= MAX_REPORT_BYTES
                && !path.starts_with("session-")
            {
                files.push((path, job.conceal(content.text()?)));
            }
        }
        let mut report = TestReport::read(&finished.stdout, &finished.stderr, &files);
        report.strip_from_names(&format!("{}/", sandbox.workspace()));
        let tests = job.task.tests.as_ref();
        let has_known_failure = tests.is_some_and(|tests| report.forget(&tests.known_failures));
        debug!(
            passed = report.count(Status::Passed),
            failed = report.count(Status::Failed),
            skipped = report.count(Status::Skipped),
            exit_code = finished.exit.map(|exit| exit.code),
            "ran the tests"
        );
        Ok(Self {
            finished,
            report,
            has_known_failure,
        })
    }

    /// Whether the shell did not find the test runner, or `python -m` did not.
    pub fn lacks_runner(&self) -> bool {
        let lacks_module = self.finished.stderr.lines().any(|line| {
            line.split_once(": No module named ")
                .is_some_and(|(program, _)| program.contains("python"))
        });
        lacks_module
            || self
                .finished
                .exit
                .is_some_and(|exit| exit.code == NOT_FOUND)
    }

    /// Why it is not green, if it is not.
    pub fn objection(&self) -> Option<String> {
        let passed = self.report.count(Status::Passed);
        let failed = self.report.count(Status::Failed);
        match self.finished.exit {
            None => Some("the tests ran out of time".to_owned()),
            Some(_) if failed > 0 => Some(format!(
                "{failed} of {} failed",
                counted(passed + failed, "test")
            )),
            Some(exit) if exit.code != 0 && !self.has_known_failure => {
                Some(format!("the test command exited with {}", exit.code))
            }
            Some(_) if passed == 0 => {
                Some("no test is reported as passed, in a format that can be read".to_owned())
            }
            Some(_) => None,
        }
    }

    /// Says which of `required` did not pass, if any. `changes` are the agent's.
    pub fn missing(
        &self,
        job: &Job,
        changes: &Tree,
        required: &[String],
    ) -> io::Result<Option<String>> {
        let mut unmatched = Unmatched::new(required, &self.report);
        if unmatched.missing.is_empty() {
            return Ok(None);
        }
        let mut sources = text_of_files(&job.hidden, |_| true)?;
        sources += &text_of_files(&job.workspace, may_hold_tests)?;
        sources.extend(job.task.tests.iter().map(|tests| &*tests.command));
        unmatched.excuse_renamed(&sources, &text_of_files(changes, may_hold_tests)?);
        let count = counted(unmatched.missing.len(), "test");
        Ok(unmatched.missing.first().map(|first| {
            format!(
                "{count} that the solution passes did not run, such as `{}`",
                clip(first, 200)
            )
        }))
    }
}

/// Rust keeps tests in its source files.
pub(super) fn may_hold_tests(path: &str) -> bool {
    let path = path.to_lowercase();
    (path.contains("test") || path.contains("spec") || path.ends_with(".rs"))
        && !path.contains("node_modules/")
}

/// No variable makes `unittest` name its tests.
fn with_test_names(command: &str) -> String {
    let mut pieces = command.split(" -m unittest");
    let mut verbose = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        let is_whole_word = !rest.starts_with(|c: char| c.is_alphanumeric() || "._-".contains(c));
        verbose += &match rest.strip_prefix(" discover") {
            Some(rest) => format!(" -m unittest discover -v{rest}"),
            None if is_whole_word => format!(" -m unittest -v{rest}"),
            None => format!(" -m unittest{rest}"),
        };
    }
    verbose
}
