//! Runs the tests on the reference solution, where they may have failed for reasons of their own.
//!
//! Invariant: a control has a sandbox that the agent was never in, so no agent can bring about a fault.

use std::{sync::Arc, time::Duration};

use skilltrial_domain::{
    AgentKind, AgentSpec, Check, Evidence, Grant, Limits, Outcome, Purpose, RunSpec, Task,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Finding;
use crate::{
    attempt,
    gateway::Upstream,
    job::{AttemptControl, Depth, Job},
    sandbox::{Sandbox, SandboxSpec, Sandboxes},
};

/// A failure is tried this often in all, for as long as the further runs have taken under that time.
const MOST_TRIES: u32 = 5;
const TRIES_TIME: Duration = Duration::from_secs(1);

/// To see whether it flakes too, the solution is graded at least this often, and at most that.
const MIN_FLAKY_CONTROLS: u32 = 5;
const MAX_FLAKY_CONTROLS: u32 = 30;

/// No more than the least number of those starts after this long.
const FLAKY_CONTROLS_TIME: Duration = Duration::from_secs(120);

/// Why a failure may not be the agent's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Doubt {
    /// The tests may be unable to pass just now, whatever the work.
    Broken,
    /// They both passed and failed on this work.
    Flaky,
}

/// What the tests found.
pub(super) struct Tested {
    pub finding: Finding,
    pub doubt: Option<Doubt>,
    /// Whether a verifier was guarded against other processes, as its control must then be.
    pub had_other_processes: bool,
}

impl From<Finding> for Tested {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            doubt: None,
            had_other_processes: false,
        }
    }
}

/// Whether tests that have failed `runs` times get another run. The second began at `started`.
pub(super) fn may_try_again(runs: u32, started: Instant) -> bool {
    runs < MOST_TRIES && started.elapsed() < TRIES_TIME
}

/// The tests' finding, or why they have none. `job` is as it was before its attempt began.
///
/// The agent's sandbox is destroyed first, or a full cluster could never start the control's.
pub(super) async fn settle(
    tested: Tested,
    job: &Job<'_>,
    sandbox: &Sandbox,
    sandboxes: &Sandboxes<'_>,
) -> Result<Finding, String> {
    let finding = tested.finding;
    let Some(doubt) = tested.doubt else {
        return Ok(finding);
    };
    // The oracle is its own control.
    if job.agent.kind == AgentKind::Oracle {
        return Ok(finding);
    }
    if job.task.solution.is_none() {
        if doubt == Doubt::Broken {
            return Ok(finding);
        }
        let cause = "the tests both pass and fail on this work, and the task has no solution to compare with";
        return Err(cause.to_owned());
    }
    sandbox
        .handle
        .destroy()
        .await
        .map_err(|error| format!("its control could not start: {error:#}"))?;
    let job = &Job {
        assumes_other_processes: tested.had_other_processes,
        ..job.clone()
    };
    if doubt == Doubt::Broken {
        return match objection_to_solution(job, sandboxes).await? {
            Some(objection) => Err(format!("the reference solution fails too: {objection}")),
            None => Ok(finding),
        };
    }
    let started = Instant::now();
    let mut runs = 0;
    while runs < MAX_FLAKY_CONTROLS
        && (runs < MIN_FLAKY_CONTROLS || started.elapsed() < FLAKY_CONTROLS_TIME)
    {
        if objection_to_solution(job, sandboxes).await?.is_some() {
            let why =
                "the tests pass in some runs, and fail at times on the reference solution too";
            return Ok(Finding::new(true, why));
        }
        runs += 1;
    }
    Ok(Finding::fail(format!(
        "{}; the reference solution passed all {runs} of its runs",
        finding.evidence
    )))
}

/// Grades the solution once. A fault earns the control a second try.
async fn objection_to_solution(
    job: &Job<'_>,
    sandboxes: &Sandboxes<'_>,
) -> Result<Option<String>, String> {
    let mut evidence = grade_solution(job, sandboxes).await;
    if matches!(evidence.outcome, Outcome::Fault(_)) {
        evidence = grade_solution(job, sandboxes).await;
    }
    if let Outcome::Fault(fault) = evidence.outcome {
        return Err(format!("its control could not run: {fault}"));
    }
    Ok(evidence
        .grading
        .graders
        .into_iter()
        .find(|grade| !grade.pass)
        .map(|grade| grade.evidence))
}

async fn grade_solution(job: &Job<'_>, sandboxes: &Sandboxes<'_>) -> Evidence {
    // The trial is paid for, so a stop of the run does not cut its grading short.
    let never_stopped = CancellationToken::new();
    let span = job.control.span.child("control");
    let control = AttemptControl::new(
        never_stopped.clone(),
        Grant::default(),
        Arc::default(),
        span.clone(),
    );
    let timeout_sec = Limits::default()
        .timeout_sec
        .max(job.spec.limits.timeout_sec);
    let spec = RunSpec {
        id: job.spec.id.clone(),
        purpose: Purpose::Validate,
        agent: AgentSpec {
            kind: AgentKind::Oracle,
            ..AgentSpec::default()
        },
        limits: Limits {
            timeout_sec,
            ..job.spec.limits.clone()
        },
        ..RunSpec::default()
    };
    let mut task = Task {
        mocks: Vec::new(),
        ..job.task.clone()
    };
    task.graders
        .retain(|grader| matches!(grader.check, Check::Tests | Check::Verifier));
    if task.verifier.is_none() {
        task.timeout_sec = None;
    }
    let oracle = Job {
        agent: spec.agent.clone(),
        provider: None,
        setup: None,
        grading: Depth::FilesOnce,
        spec: spec.into(),
        task,
        skills: Vec::new(),
        rivals: Vec::new(),
        stored: None,
        upstream: Upstream::Absent,
        sandbox: SandboxSpec {
            agent: None,
            unwanted: never_stopped,
            ..job.sandbox.clone()
        },
        control: &control,
        ..job.clone()
    };
    let own = sandboxes.another(span);
    let evidence = attempt::run_boxed(&oracle, &own).await;
    own.destroy().await;
    evidence
}
