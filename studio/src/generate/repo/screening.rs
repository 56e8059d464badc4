//! Decides which changes make tasks: the tests fail three times before the solution, and pass
//! three times after it.

use std::collections::BTreeSet;

use skilltrial_bundle::Tree;
use skilltrial_client::{Error, internal::TestRun};
use skilltrial_domain::{Task, text::counted};

use super::{
    change::{Change, Origin},
    copies::installed_copies,
    rejection::{Reason, Rejection},
    test_runner::TestRunner,
};

/// Each workspace is tested once, and the promising ones this many times more.
const FURTHER_ROUNDS: u32 = 2;

/// What the tests showed of a change.
#[derive(Clone, Default)]
pub(super) struct Proof {
    /// The tests that fail before the solution, and pass after it.
    pub caught_by: Vec<String>,
    /// Those that fail after it too.
    pub known_failures: Vec<String>,
    /// Those that passed the first time, before the solution and after it.
    passed_before: Vec<String>,
    passed_after: Vec<String>,
}

pub(super) type Finding = Result<Proof, Rejection>;

#[derive(Clone, Copy)]
enum Workspace {
    Fixture,
    Solved,
}

pub(super) struct Screening<'a> {
    pub runner: TestRunner<'a>,
    /// A bug may well make the tests hang, so this is shorter than a trial's limit.
    pub timeout_sec: u64,
}

impl Screening<'_> {
    /// A finding for each change, in their order. Each step runs only for those that are left.
    pub async fn screen(&self, changes: &[Change]) -> Result<Vec<Finding>, Error> {
        let mut findings: Vec<Finding> = vec![Ok(Proof::default()); changes.len()];
        let copies = installed_copies(&self.runner, changes).await?;
        for (change, finding) in changes.iter().zip(&mut findings) {
            if let Some(file) = copies.get(&change.id) {
                *finding = Err(Reason::InstalledCopy.with(Some(file.clone())));
            }
        }

        let mut fixtures = vec![TestRun::default(); changes.len()];
        for (index, mut runs) in self.run(changes, &findings, Workspace::Fixture, 1).await? {
            fixtures[index] = runs.remove(0);
            if fixtures[index].is_green {
                findings[index] = Err(not_caught(&changes[index]).with(None));
            }
        }
        for (index, runs) in self.run(changes, &findings, Workspace::Solved, 1).await? {
            findings[index] = compare(&changes[index], &fixtures[index], &runs[0]);
        }
        for workspace in [Workspace::Solved, Workspace::Fixture] {
            for (index, runs) in self
                .run(changes, &findings, workspace, FURTHER_ROUNDS)
                .await?
            {
                if let Ok(proof) = &findings[index]
                    && let Some(run) = runs.iter().find(|run| !repeats(proof, workspace, run))
                {
                    findings[index] = Err(Reason::Flaky.with(run.failed.first().cloned()));
                }
            }
        }
        Ok(findings)
    }

    /// The runs of each change that is not yet rejected, with its index.
    async fn run(
        &self,
        changes: &[Change],
        findings: &[Finding],
        workspace: Workspace,
        rounds: u32,
    ) -> Result<Vec<(usize, Vec<TestRun>)>, Error> {
        let mut indices = Vec::new();
        let mut tasks = Vec::new();
        for (index, (change, finding)) in changes.iter().zip(findings).enumerate() {
            if let Ok(proof) = finding {
                indices.push(index);
                tasks.push(self.task_of(change, proof, workspace)?);
            }
        }
        let state = match workspace {
            Workspace::Fixture => "before",
            Workspace::Solved => "after",
        };
        let again = if rounds > 1 { " again" } else { "" };
        let candidates = counted(tasks.len(), "candidate");
        let title = format!("testing {candidates}{again} {state} the fix");
        let runs = self.runner.run(&title, tasks, rounds).await?;
        Ok(indices.into_iter().zip(runs).collect())
    }

    /// The edits go in with the hidden tests, so that changes can share a workspace.
    fn task_of(
        &self,
        change: &Change,
        proof: &Proof,
        workspace: Workspace,
    ) -> anyhow::Result<Task> {
        let mut files: Tree = match workspace {
            Workspace::Fixture => change.to_fixture.clone(),
            Workspace::Solved => change.to_solved.clone(),
        };
        files.overlay(&change.hidden);
        let command = self.runner.recipe.command(&change.tests, &change.hidden);
        let mut task = self
            .runner
            .task(Some(&change.base), &files, command, self.timeout_sec)?;
        if let Some(tests) = &mut task.tests {
            tests.known_failures.clone_from(&proof.known_failures);
        }
        Ok(task)
    }
}

fn not_caught(change: &Change) -> Reason {
    match change.origin {
        Origin::Commit { .. } => Reason::PassesAlready,
        Origin::Bug { .. } => Reason::NotCaught,
    }
}

fn compare(change: &Change, before: &TestRun, after: &TestRun) -> Finding {
    let known: BTreeSet<_> = after.failed.iter().collect();
    let is_explained = after.is_green || !known.is_empty();
    if !is_explained || after.passed.len() < known.len() {
        return Err(Reason::SolutionFails.with(after.error.clone()));
    }
    let passed_before = without(&before.passed, &known);
    let passed_after = without(&after.passed, &known);
    let old: BTreeSet<_> = passed_before.iter().collect();
    let fixed: BTreeSet<_> = passed_after
        .iter()
        .filter(|name| !old.contains(name))
        .collect();
    let fails_anew = before.failed.iter().any(|name| !known.contains(name));
    let caught_by: BTreeSet<_> = before
        .failed
        .iter()
        .filter(|name| fixed.contains(name))
        .collect();
    let is_bug = matches!(change.origin, Origin::Bug { .. });
    if fixed.is_empty() && !is_bug && !known.is_empty() {
        return Err(Reason::SolutionFails.with(after.error.clone()));
    }
    if fixed.is_empty() || !(fails_anew || before.failed.is_empty()) {
        return Err(not_caught(change).with(None));
    }
    // A commit's tests may well not load before it. A bug that does that shows where it is.
    if is_bug && (caught_by.is_empty() || passed_before.is_empty()) {
        return Err(Reason::BreaksAll.with(before.error.clone()));
    }
    Ok(Proof {
        caught_by: caught_by.into_iter().cloned().collect(),
        known_failures: known.into_iter().cloned().collect(),
        passed_before,
        passed_after,
    })
}

fn without(names: &[String], unwanted: &BTreeSet<&String>) -> Vec<String> {
    let kept = names.iter().filter(|name| !unwanted.contains(name));
    kept.cloned().collect()
}

/// Whether a further run went just as the first did.
fn repeats(proof: &Proof, workspace: Workspace, run: &TestRun) -> bool {
    match workspace {
        Workspace::Fixture => !run.is_green && run.passed == proof.passed_before,
        Workspace::Solved => run.is_green && run.passed == proof.passed_after,
    }
}
