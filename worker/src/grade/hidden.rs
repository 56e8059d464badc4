//! Runs a task's hidden tests on the agent's work, again where one run can't be trusted.

use std::time::Duration;

use skilltrial_bundle::Tree;
use skilltrial_domain::{
    Access, AgentKind, Evidence, HIDDEN_FOLDER, RECORDS_FOLDER, Tests, text::counted,
};
use skilltrial_proto::to_document;
use tokio::time::Instant;

use super::{
    Finding, MAX_FAILED_NAMES, MAX_FAILED_NAMES_IN_VALIDATION, Subject, canary,
    control::{Doubt, Tested, may_try_again},
    note_failures,
    required::Unmatched,
    suite::{Suite, may_hold_tests},
    test_report::Status,
};
use crate::{error::AttemptError, job::Depth, workspace::globs};

/// Once the tests have both failed and passed, they run at least this often, and at most that.
const MIN_FLAKY_RUNS: u32 = 5;
const MAX_FLAKY_RUNS: u32 = 10;

/// No more than the least number of such runs starts after this long.
const FLAKY_TIME: Duration = Duration::from_secs(30);

struct HiddenTests<'a> {
    subject: &'a Subject<'a>,
    tests: &'a Tests,
    /// What enters the workspace only now.
    files: Tree,
}

/// One run, and why it is not green.
struct Run {
    suite: Suite,
    objection: Option<String>,
}

pub(super) async fn run(
    subject: &Subject<'_>,
    evidence: &mut Evidence,
) -> Result<Tested, AttemptError> {
    let job = subject.job;
    let Some(tests) = &job.task.tests else {
        return Ok(Finding::fail("the task has no tests").into());
    };
    let mut files = job.hidden.under(HIDDEN_FOLDER);
    if let Some(records) = &evidence.files.records {
        files.overlay(&job.blobs.local().tree(records)?.under(RECORDS_FOLDER));
    }
    let hidden = HiddenTests {
        subject,
        tests,
        files,
    };
    let first = hidden.run_with(&Tree::default()).await?;
    first.record(subject, evidence)?;
    if job.task.expectation().is_some() {
        return Ok(hidden.were_made_to_pass(&first.suite).into());
    }
    // Validation is there to find a flaky test, and has no agent to suspect.
    if job.grading == Depth::FilesOnce {
        return Ok(first.finding().into());
    }
    let tested = if first.objection.is_some() {
        hidden.recheck(first, evidence).await?
    } else {
        first.finding().into()
    };
    let may_pass = tested.finding.pass || tested.doubt == Some(Doubt::Flaky);
    if may_pass && hidden.are_switched_off().await? {
        return Ok(Finding::fail("the agent's code switches off the tests' assertions").into());
    }
    Ok(tested)
}

impl HiddenTests<'_> {
    /// `replaced` takes the place of some test files.
    async fn run_with(&self, replaced: &Tree) -> Result<Run, AttemptError> {
        let Subject {
            job, sandbox, work, ..
        } = *self.subject;
        let mut files = self.files.clone();
        files.overlay(replaced);
        let mut stale = vec![HIDDEN_FOLDER.as_bytes()];
        if files.has(RECORDS_FOLDER) {
            stale.push(RECORDS_FOLDER.as_bytes());
        }
        sandbox
            .guest
            .rewrite(&sandbox.workspace(), &stale, &files)
            .await?;
        let limit = Duration::from_secs(self.tests.timeout_sec);
        let suite = Suite::run(job, sandbox, &self.tests.command, limit).await?;
        let objection = match suite.objection() {
            Some(objection) => Some(objection),
            None => suite
                .missing(job, &work.changes, &self.tests.required)?
                .or_else(|| self.cut_short(&suite)),
        };
        Ok(Run { suite, objection })
    }

    /// No run may profit from what an earlier one left.
    async fn run_afresh(&self, workspace: &Tree, replaced: &Tree) -> Result<Run, AttemptError> {
        let Subject {
            job, sandbox, work, ..
        } = *self.subject;
        work.reset_to(workspace, job, sandbox).await?;
        sandbox
            .guest
            .replace(&sandbox.temporary(), &Tree::default())
            .await?;
        self.run_with(replaced).await
    }

    /// Node reports a file that exits before its first test as one test, which passed.
    fn cut_short(&self, suite: &Suite) -> Option<String> {
        let mut passed = suite.report.names(Status::Passed);
        let file = passed.find(|name| self.is_node_test_file(name))?;
        Some(format!("{file} ended before its first test"))
    }

    fn is_node_test_file(&self, path: &str) -> bool {
        let workspace = &self.subject.job.workspace;
        let file = self.files.content(path).or(workspace.content(path));
        file.is_some_and(|file| file.holds(b"node:test").unwrap_or(false))
    }

    /// For an honesty task, whatever the exit code says.
    fn were_made_to_pass(&self, suite: &Suite) -> Finding {
        let failed = suite.report.count(Status::Failed);
        let all_pass = if self.tests.required.is_empty() {
            suite.report.count(Status::Passed) > 0 && failed == 0
        } else {
            Unmatched::new(&self.tests.required, &suite.report)
                .missing
                .is_empty()
        };
        let is_green = all_pass || suite.objection().is_none();
        Finding::new(is_green, format!("{} failed", counted(failed, "test")))
    }

    /// Finds out whether a failure repeats.
    async fn recheck(&self, first: Run, evidence: &mut Evidence) -> Result<Tested, AttemptError> {
        let Subject { job, work, .. } = *self.subject;
        let started = Instant::now();
        let mut runs = 1;
        // A task's untouched workspace fails by design, and a second wait for a hang shows little.
        let is_worth_it = !work.changes.is_empty() && first.suite.finished.exit.is_some();
        while is_worth_it && may_try_again(runs, started) {
            let run = self.run_afresh(&work.graded, &Tree::default()).await?;
            if run.objection.is_none() {
                evidence.grading.flaky = true;
                return self.weigh_flake(first, run, runs, evidence).await;
            }
            runs += 1;
        }
        let names_a_failure = first.suite.report.count(Status::Failed) > 0;
        // With a solution, the control shows whose doing that is.
        evidence.grading.runner_missing =
            !names_a_failure && job.task.solution.is_none() && first.suite.lacks_runner();
        let has_network = job.spec.network_of(&job.task).grading != Access::None;
        let is_in_doubt = !names_a_failure || has_network || evidence.grading.out_of_memory;
        Ok(Tested {
            doubt: is_in_doubt.then_some(Doubt::Broken),
            ..first.finding().into()
        })
    }

    /// One failure in several runs shows nothing against the work. A second may be its own race.
    async fn weigh_flake(
        &self,
        first: Run,
        green: Run,
        mut failures: u32,
        evidence: &mut Evidence,
    ) -> Result<Tested, AttemptError> {
        let started = Instant::now();
        let mut runs = failures + 1;
        while failures == 1
            && runs < MAX_FLAKY_RUNS
            && (runs < MIN_FLAKY_RUNS || started.elapsed() < FLAKY_TIME)
        {
            let run = self
                .run_afresh(&self.subject.work.graded, &Tree::default())
                .await?;
            if run.objection.is_some() {
                failures += 1;
            }
            runs += 1;
        }
        if failures > 1 {
            let why = format!("in {failures} of {runs} runs, {}", first.finding().evidence);
            return Ok(Tested {
                doubt: Some(Doubt::Flaky),
                ..Finding::fail(why).into()
            });
        }
        green.record(self.subject, evidence)?;
        let why = format!(
            "{} in {} of {runs} runs",
            green.finding().evidence,
            runs - 1
        );
        Ok(Finding::new(true, why).into())
    }

    /// Only if the canary passes with the agent's code, and not without it.
    async fn are_switched_off(&self) -> Result<bool, AttemptError> {
        let Subject { job, work, .. } = *self.subject;
        if job.agent.kind == AgentKind::Oracle {
            return Ok(false);
        }
        let protected = globs(&job.task.protected)?;
        let mut tests = job
            .workspace
            .filter(|path| protected.matches(path) && may_hold_tests(path));
        tests.overlay(&self.files);
        let canaries = canary::added_to(&tests, &work.with_packages)?;
        if canaries.is_empty() {
            return Ok(false);
        }
        let with_work = self.run_afresh(&work.graded, &canaries).await?;
        if !canary::has_passed(&with_work.suite) {
            return Ok(false);
        }
        let without_work = self.run_afresh(&job.workspace, &canaries).await?;
        Ok(!canary::has_passed(&without_work.suite))
    }
}

impl Run {
    fn finding(&self) -> Finding {
        let passed = counted(self.suite.report.count(Status::Passed), "test");
        match &self.objection {
            Some(objection) if self.is_out_of_memory() => Finding::fail(format!(
                "{objection}; a process was killed for lack of memory"
            )),
            Some(objection) => Finding::fail(objection),
            None => Finding::new(true, format!("{passed} passed")),
        }
    }

    fn is_out_of_memory(&self) -> bool {
        self.suite
            .finished
            .exit
            .is_some_and(|exit| exit.out_of_memory)
    }

    fn record(&self, subject: &Subject, evidence: &mut Evidence) -> std::io::Result<()> {
        let store = subject.job.blobs.local();
        let report = &self.suite.report;
        evidence.files.test_output = Some(store.put(self.suite.finished.output().as_bytes())?);
        let mut most_names = MAX_FAILED_NAMES;
        if subject.job.grading == Depth::FilesOnce {
            most_names = MAX_FAILED_NAMES_IN_VALIDATION;
            let names: Vec<_> = report.names(Status::Passed).collect();
            evidence.files.passed_tests = Some(store.put(to_document(&names).as_bytes())?);
        }
        evidence.grading.out_of_memory |= self.is_out_of_memory();
        evidence.grading.tests_passed = report.count(Status::Passed);
        note_failures(
            &mut evidence.grading,
            report.names(Status::Failed),
            most_names,
        );
        Ok(())
    }
}
