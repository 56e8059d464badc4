//! Sends in a task's hidden tests and runs them.

use std::time::Duration;

use skilltrial_bundle::Tree;
use skilltrial_domain::{Grade, Grading, HIDDEN_FOLDER, Tests, text::clip};

use super::test_report::{Status, TestReport};
use crate::{
    attempt::Setback,
    guest::{Command, Finished},
    job::Job,
    sandbox::Sandbox,
    variables,
};

/// Has pytest and Go name each test, whatever options the task gives them.
const NAME_EVERY_TEST: &str = r#"export GOFLAGS="$GOFLAGS -v"
export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -p no:cacheprovider --junitxml=$SKILLTRIAL_REPORTS/pytest.xml""#;

/// The largest JUnit file that is read.
const MAX_REPORT_BYTES: u64 = 64 << 20;

/// A result row names this many failed tests at most.
const MAX_FAILED_NAMES: usize = 50;

/// One run of a test command.
pub(super) struct SuiteRun {
    finished: Finished,
    report: TestReport,
    /// All that it printed, for people.
    pub output: String,
}

pub(super) async fn run(
    job: &Job<'_>,
    sandbox: &Sandbox,
    tests: &Tests,
) -> Result<SuiteRun, Setback> {
    let guest = &sandbox.guest;
    guest
        .rewrite(
            &sandbox.workspace(),
            &[HIDDEN_FOLDER.as_bytes()],
            &job.hidden.under(HIDDEN_FOLDER),
        )
        .await?;
    // The agent's home may hold anything that an interpreter loads on start.
    let (home, reports) = (sandbox.runner_folder("grader"), sandbox.runner_folder("reports"));
    guest.replace(&home, &Tree::default()).await?;
    guest.replace(&reports, &Tree::default()).await?;
    guest.remember(&reports).await?;

    let mut env = sandbox.agent_env();
    env.extend(variables([
        ("HOME", &home),
        ("TMPDIR", &home),
        ("SKILLTRIAL_REPORTS", &reports),
        ("NO_COLOR", "1"),
    ]));
    let script = format!("{NAME_EVERY_TEST}\n{}", tests.command);
    let command = Command { env, ..Command::shell(&script, &sandbox.workspace()) };
    let finished = guest.run(command, Duration::from_secs(tests.timeout_sec)).await?;
    guest.kill_all().await?;

    let mut spool = job.blobs.local().temporary_file()?;
    let mut junit_files = Vec::new();
    for change in
        guest.changes(&mut spool).await?.iter().filter(|change| change.path.ends_with(".xml"))
    {
        let content = change.node.content().filter(|content| content.size() <= MAX_REPORT_BYTES);
        junit_files.extend(content.map(|content| content.text()).transpose()?);
    }
    let report = TestReport::read(&finished.stdout, &finished.stderr, &junit_files);
    let cut = if finished.cut { "\n[skilltrial: the output was cut here]\n" } else { "" };
    let output = format!("{}{}{cut}", finished.stdout, finished.stderr);
    Ok(SuiteRun { finished, report, output })
}

impl SuiteRun {
    /// Why the suite is not green, if it is not.
    fn objection(&self) -> Option<String> {
        let (passed, failed) =
            (self.report.count(Status::Passed), self.report.count(Status::Failed));
        match self.finished.exit {
            None => Some("the tests ran out of time".to_owned()),
            Some(_) if failed > 0 => Some(format!("{failed} of {} tests failed", passed + failed)),
            Some(exit) if exit.code != 0 => {
                Some(format!("the test command exited with {}", exit.code))
            }
            Some(_) if passed == 0 => Some("no test is reported as passed".to_owned()),
            Some(_) => None,
        }
    }

    pub fn grading(&self) -> Grading {
        let tests_passed = self.report.count(Status::Passed);
        let objection = self.objection();
        let grade = Grade {
            name: "tests".to_owned(),
            pass: objection.is_none(),
            evidence: objection.unwrap_or_else(|| format!("{tests_passed} passed")),
            ..Grade::default()
        };
        let failed = self.report.names(Status::Failed).take(MAX_FAILED_NAMES);
        Grading {
            graders: vec![grade],
            tests_passed,
            tests_failed: self.report.count(Status::Failed),
            failed_tests: failed.map(|name| clip(name, 300).to_owned()).collect(),
        }
    }
}
