//! Whole attempts, in fake sandboxes and on a paused clock.

use std::{io, sync::Arc, time::Duration};

use hyper_util::rt::TokioIo;
use skilltrial_bundle::{BlobStore, Node, Tree};
use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, Check, Evidence, Grader, Grant, Group, Outcome, Purpose, RunSpec,
    Task, Tests, TrialId,
};
use skilltrial_proto::{BlobTransfer, to_document};
use skilltrial_telemetry::Span;
use tokio::io::DuplexStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::{Channel, Endpoint};

use crate::{
    WorkerConfig,
    job::{AttemptControl, JobCache},
    sandbox::{
        Sandboxes,
        fake::{AGENT_COMMAND, Action, FakeBackend, Script, Step, TEST_COMMAND},
    },
};

const FINISH: Action = exit(60, 0, "Done.");
const CRASH: Action = exit(5, 1, "");
const PASS: Action = exit(10, 0, "ok 1 - adds\n");
const FAIL: Action = exit(10, 1, "not ok 1 - adds\n");
const LOST: Action = Action::LoseSandbox {
    out_of_memory: false,
};
const LOST_FOR_MEMORY: Action = Action::LoseSandbox {
    out_of_memory: true,
};

const fn exit(after_sec: u64, code: u32, stdout: &'static str) -> Action {
    Action::Exit {
        after_sec,
        code,
        stdout,
    }
}

/// One attempt. By default, its agent works for a minute and its tests pass.
struct Case {
    purpose: Purpose,
    script: Script,
    stop_after_sec: Option<u64>,
}

impl Default for Case {
    fn default() -> Self {
        Self {
            purpose: Purpose::Measure,
            script: Script {
                can_start: true,
                can_listen: true,
                set_up: exit(0, 0, ""),
                agent: FINISH,
                tests: vec![PASS],
            },
            stop_after_sec: None,
        }
    }
}

/// Runs the attempt, and compares its evidence with `expected`. Returns each sandbox's steps.
async fn check(case: Case, expected: &[&str]) -> Vec<Vec<Step>> {
    let folder = tempfile::tempdir().unwrap();
    let store = BlobStore::scratch(folder.path()).unwrap();
    let spec = run_spec(case.purpose, &store);
    let digest = store.put(to_document(&spec).as_bytes()).unwrap();
    let cache = JobCache::new(BlobTransfer::new(store, absent_coordinator()));
    let backend = FakeBackend::new(case.script);
    let config = WorkerConfig::new("worker", 1, Arc::new(backend.clone()));
    let stop = CancellationToken::new();
    let control = AttemptControl::new(
        stop.clone(),
        Grant::Unlimited,
        Arc::default(),
        Span::default(),
    );
    let trial = TrialId::default();
    let job = cache
        .job(digest.to_string(), trial, &config, &control)
        .await
        .unwrap();
    if let Some(seconds) = case.stop_after_sec {
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            stop.cancel();
        });
    }

    let sandboxes = Sandboxes::new(&backend);
    let evidence = super::run(spec.job(trial).unwrap(), &job, &sandboxes).await;
    sandboxes.destroy().await;

    assert_eq!(describe(&evidence), expected);
    let steps = backend.steps();
    for sandbox in &steps {
        assert_eq!(
            sandbox.last(),
            Some(&Step::Destroy),
            "one of {steps:?} is left"
        );
    }
    steps
}

/// One task with hidden tests and a solution, under the default limits.
fn run_spec(purpose: Purpose, store: &BlobStore) -> RunSpec {
    let hidden = Tree::from_iter([("test.sh", Node::file("test -f answer"))]);
    let solution = Tree::from_iter([("answer", Node::file(""))]);
    let task = Task {
        id: "answer".to_owned(),
        messages: vec!["Write the answer.".to_owned()],
        hidden: Some(store.put_tree(&hidden).unwrap()),
        solution: Some(store.put_tree(&solution).unwrap()),
        tests: Some(Tests {
            command: TEST_COMMAND.to_owned(),
            timeout_sec: 120,
            ..Tests::default()
        }),
        graders: vec![Grader {
            name: "tests".to_owned(),
            weight: 1.0,
            group: Group::Outcome,
            scored: true,
            skill_arms_only: false,
            check: Check::Tests,
        }],
        ..Task::default()
    };
    RunSpec {
        purpose,
        arms: vec![Arm::baseline()],
        tasks: vec![task],
        rounds: 1,
        agent: AgentSpec {
            kind: AgentKind::Command(AGENT_COMMAND.to_owned()),
            ..AgentSpec::default()
        },
        ..RunSpec::default()
    }
}

/// An attempt needs none once its blobs are in the local store.
fn absent_coordinator() -> Channel {
    Endpoint::from_static("http://absent").connect_with_connector_lazy(tower::service_fn(
        |_| async { Err::<TokioIo<DuplexStream>, _>(io::Error::other("it is absent")) },
    ))
}

/// The outcome, how the agent ran, and each grade.
fn describe(evidence: &Evidence) -> Vec<String> {
    let mut lines = vec![match &evidence.outcome {
        Outcome::Fault(fault) => format!("{:?} fault: {fault}", fault.kind),
        outcome => format!("{outcome:?}"),
    }];
    let agent = &evidence.agent;
    if agent.duration_ms >= 1000 {
        lines.push(format!("agent ran {} s", agent.duration_ms / 1000));
    }
    if let Some(limit) = agent.limit {
        lines.push(format!("{limit:?} limit"));
    }
    for grade in &evidence.grading.graders {
        let verdict = if grade.pass { "pass" } else { "fail" };
        lines.push(format!("{}: {verdict}, {}", grade.name, grade.evidence));
    }
    lines
}

#[tokio::test(start_paused = true)]
async fn work_that_passes_the_hidden_tests_passes() {
    let expected = ["Passed", "agent ran 60 s", "tests: pass, 1 test passed"];
    check(Case::default(), &expected).await;
}

#[tokio::test(start_paused = true)]
async fn work_that_fails_the_hidden_tests_fails() {
    let mut case = Case::default();
    case.script.tests = vec![FAIL];
    let expected = [
        "Failed",
        "agent ran 60 s",
        "tests: fail, 1 of 1 test failed",
    ];
    let sandboxes = check(case, &expected).await;
    assert_eq!(sandboxes.len(), 1, "a named failure needs no control");
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_does_not_repeat_is_a_pass() {
    let mut case = Case::default();
    case.script.tests = vec![FAIL, PASS];
    let grade = "tests: pass, 1 test passed in 4 of 5 runs";
    check(case, &["Passed", "agent ran 60 s", grade]).await;
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_hangs_hits_the_time_limit_and_is_still_graded() {
    let mut case = Case::default();
    case.script.agent = Action::Hang;
    let grade = "tests: pass, 1 test passed";
    check(case, &["Passed", "agent ran 900 s", "Time limit", grade]).await;
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_crashes_after_some_work_is_still_graded() {
    let mut case = Case::default();
    case.script.agent = CRASH;
    check(
        case,
        &["Passed", "agent ran 5 s", "tests: pass, 1 test passed"],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_sandbox_that_does_not_start_is_a_fault() {
    let mut case = Case::default();
    case.script.can_start = false;
    check(case, &["Sandbox fault: there is no such image"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_sandbox_lost_before_the_agent_runs_is_a_fault_whatever_the_cause() {
    for loss in [LOST, LOST_FOR_MEMORY] {
        let mut case = Case::default();
        case.script.set_up = loss;
        let sandboxes = check(
            case,
            &["Sandbox fault: the sandbox was lost: it was killed"],
        )
        .await;
        assert_eq!(sandboxes, [[Step::Destroy]]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sandbox_lost_for_memory_after_the_agent_ran_is_the_memory_limit() {
    let forfeit = "agent finished: fail, it used up the sandbox's memory";
    let mut during_work = Case::default();
    during_work.script.agent = LOST_FOR_MEMORY;
    check(during_work, &["Failed", "Memory limit", forfeit]).await;

    let mut during_tests = Case::default();
    during_tests.script.tests = vec![LOST_FOR_MEMORY];
    check(
        during_tests,
        &["Failed", "agent ran 60 s", "Memory limit", forfeit],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_sandbox_lost_for_no_known_cause_is_never_held_against_the_agent() {
    let mut case = Case::default();
    case.script.agent = LOST;
    check(
        case,
        &["Sandbox fault: the sandbox was lost: it was killed"],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stop_during_the_agents_work_leaves_the_trial_unfinished() {
    let mut case = Case::default();
    case.script.agent = Action::Hang;
    case.stop_after_sec = Some(30);
    let sandboxes = check(case, &["Unfinished", "agent ran 30 s"]).await;
    assert_eq!(sandboxes, [[Step::RunAgent, Step::KillAll, Step::Destroy]]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_during_grading_keeps_the_result() {
    let case = Case {
        stop_after_sec: Some(65),
        ..Case::default()
    };
    check(
        case,
        &["Passed", "agent ran 60 s", "tests: pass, 1 test passed"],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn hidden_tests_enter_only_after_the_agents_processes_are_killed() {
    let grade = "tests: pass, 1 test passed";
    for (agent, expected) in [
        (FINISH, vec!["Passed", "agent ran 60 s", grade]),
        (
            Action::Hang,
            vec!["Passed", "agent ran 900 s", "Time limit", grade],
        ),
    ] {
        let mut case = Case::default();
        case.script.agent = agent;
        let mut steps = check(case, &expected).await.concat();
        steps.dedup();
        assert_eq!(
            steps,
            [
                Step::RunAgent,
                Step::KillAll,
                Step::WriteHiddenTests,
                Step::RunTests,
                Step::KillAll,
                Step::Destroy,
            ]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_rehearsal_grades_nothing() {
    let mut case = Case::default();
    case.script.tests = vec![FAIL];
    case.purpose = Purpose::Rehearse;
    let sandboxes = check(case, &["Passed", "agent ran 60 s"]).await;
    assert_eq!(sandboxes, [[Step::RunAgent, Step::KillAll, Step::Destroy]]);
}

#[tokio::test(start_paused = true)]
async fn tests_that_hang_only_on_the_agents_work_fail_it() {
    let mut case = Case::default();
    case.script.tests = vec![Action::Hang, PASS];
    let grade = "tests: fail, the tests ran out of time";
    let sandboxes = check(case, &["Failed", "agent ran 60 s", grade]).await;
    assert_eq!(sandboxes.len(), 2);
    assert!(!sandboxes[1].contains(&Step::RunAgent));
}

#[tokio::test(start_paused = true)]
async fn tests_that_hang_on_the_solution_too_leave_the_trial_ungraded() {
    let mut case = Case::default();
    case.script.tests = vec![Action::Hang];
    let fault = "Ungraded fault: ungraded: `tests` has no answer, \
        as the reference solution fails too: the tests ran out of time";
    check(case, &[fault, "agent ran 60 s"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_control_is_tried_again_and_all_three_sandboxes_are_destroyed() {
    let mut case = Case::default();
    case.script.tests = vec![Action::Hang, LOST, PASS];
    let grade = "tests: fail, the tests ran out of time";
    let sandboxes = check(case, &["Failed", "agent ran 60 s", grade]).await;
    assert_eq!(sandboxes.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_gateway_that_gets_no_port_is_a_fault_and_not_the_agents_failure() {
    let mut case = Case::default();
    case.script.can_listen = false;
    let fault = "Sandbox fault: the sandbox could not be set up: no port is free";
    check(case, &[fault]).await;
}
