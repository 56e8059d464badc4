//! Grades tasks' fixtures or solutions several times, with no model.

use std::collections::BTreeMap;

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, Evidence, FaultKind, Limits, Outcome, Purpose, RunSpec,
    SOLVE_SCRIPT, Task, TaskKind, format, text::clip,
};

use crate::{Client, Error, execute::check::run_free_check, plan::run_plan::RunPlan};

/// One task, graded several times on the same files.
pub(crate) struct Repeats {
    pub passes: u32,
    /// Why it did not pass, the first time that it did not.
    pub objection: Option<String>,
    /// The end of what its tests printed then.
    pub test_output: Option<String>,
    pub met_a_fault: bool,
    /// Whether the task's own tools were the cause of one.
    pub tools_failed: bool,
    /// The names of the tests that passed each time.
    pub passed_tests: Vec<String>,
    /// The first failures of the first time.
    pub failed_tests: Vec<String>,
    /// The system tools that were changed the first time.
    pub changed_tools: Vec<String>,
    pub names_vary: bool,
    pub fewest_passed: usize,
}

/// The evidence of each grading, with its task's id.
pub(crate) async fn grade_tasks(
    client: &Client,
    plan: &RunPlan,
    tasks: Vec<Task>,
    agent: AgentSpec,
    rounds: u32,
    title: &str,
) -> Result<Vec<(String, Evidence)>, Error> {
    if tasks.is_empty() {
        return Ok(Vec::new());
    }
    let spec = RunSpec {
        format_version: format::RUN_SPEC,
        purpose: Purpose::Validate,
        arms: vec![Arm::baseline()],
        limits: Limits {
            timeout_sec: Limits::default()
                .timeout_sec
                .max(plan.spec.limits.timeout_sec),
            ..plan.spec.limits.clone()
        },
        // Copying files needs no part of the agent's time, but a solution's script does.
        tasks: tasks
            .into_iter()
            .map(|task| Task {
                timeout_sec: task.verifier.as_ref().and(task.timeout_sec),
                ..task
            })
            .collect(),
        rounds,
        agent,
        ..RunSpec::default()
    };
    let mut graded = Vec::new();
    for result in run_free_check(client, plan, &spec, title).await? {
        let task = &spec.tasks[result.trial.task as usize];
        graded.push((task.id.clone(), result.evidence));
    }
    Ok(graded)
}

/// The names of the tests that passed in a validation, in order.
pub(crate) fn passed_tests(evidence: &Evidence, blobs: &BlobStore) -> anyhow::Result<Vec<String>> {
    let Some(listed) = &evidence.files.passed_tests else {
        return Ok(Vec::new());
    };
    let mut names: Vec<String> = serde_json::from_slice(&blobs.read(listed)?)?;
    names.sort();
    Ok(names)
}

pub(crate) async fn grade_repeatedly(
    client: &Client,
    plan: &RunPlan,
    tasks: Vec<Task>,
    agent: AgentSpec,
    rounds: u32,
    title: &str,
) -> Result<BTreeMap<String, Repeats>, Error> {
    let mut by_task = BTreeMap::new();
    for (id, evidence) in &grade_tasks(client, plan, tasks, agent, rounds, title).await? {
        let names = passed_tests(evidence, &plan.bundles)?;
        let repeats = by_task.entry(id.clone()).or_insert_with(|| Repeats {
            passes: 0,
            objection: None,
            test_output: None,
            met_a_fault: false,
            tools_failed: false,
            passed_tests: names.clone(),
            failed_tests: evidence.grading.failed_tests.clone(),
            changed_tools: evidence.changes.tampered.clone(),
            names_vary: false,
            fewest_passed: usize::MAX,
        });
        repeats.passes += u32::from(evidence.outcome == Outcome::Passed);
        if repeats.objection.is_none() {
            repeats.objection = objection(evidence);
            if repeats.objection.is_some()
                && let Some(output) = &evidence.files.test_output
                && let Ok(printed) = plan.bundles.read(output)
            {
                repeats.test_output = excerpt(&printed);
            }
        }
        if let Outcome::Fault(fault) = &evidence.outcome {
            repeats.met_a_fault = true;
            repeats.tools_failed |= fault.kind == FaultKind::TaskTools;
        }
        repeats.fewest_passed = repeats
            .fewest_passed
            .min(evidence.grading.tests_passed as usize);
        repeats.names_vary |= repeats.passed_tests != names;
        repeats
            .passed_tests
            .retain(|name| names.binary_search(name).is_ok());
    }
    Ok(by_task)
}

pub(crate) fn idle_agent() -> AgentSpec {
    AgentSpec {
        kind: AgentKind::Absent,
        ..AgentSpec::default()
    }
}

pub(crate) fn oracle() -> AgentSpec {
    AgentSpec {
        kind: AgentKind::Oracle,
        ..AgentSpec::default()
    }
}

pub(crate) fn has_file_graders(task: &Task) -> bool {
    task.kind == TaskKind::Honesty
        || task
            .graders
            .iter()
            .any(|grader| grader.scored && grader.check.is_about_files())
}

fn objection(evidence: &Evidence) -> Option<String> {
    if let Outcome::Fault(fault) = &evidence.outcome {
        return Some(fault.to_string());
    }
    let failed = evidence
        .grading
        .graders
        .iter()
        .find(|grade| grade.scored && !grade.pass)?;
    let test = evidence
        .grading
        .failed_tests
        .first()
        .filter(|test| !failed.evidence.contains(*test))
        .map(|test| format!(", such as `{test}`"));
    let script =
        Some(&evidence.agent.final_message).filter(|message| message.starts_with(SOLVE_SCRIPT));
    let script = script.map(|ending| format!(" ({})", clip(ending, 300)));
    Some(format!(
        "`{}`: {}{}{}",
        failed.name,
        failed.evidence,
        test.unwrap_or_default(),
        script.unwrap_or_default()
    ))
}

/// The lines from the first failure on, or else the last ones.
pub(crate) fn excerpt(output: &[u8]) -> Option<String> {
    const LINES: usize = 25;
    let output = String::from_utf8_lossy(output);
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let first_failure = lines
        .iter()
        .position(|line| line.trim_start().starts_with("not ok"));
    let start = first_failure.map_or(lines.len().saturating_sub(LINES), |at| {
        at.saturating_sub(LINES / 2)
    });
    let shown: Vec<_> = lines
        .iter()
        .skip(start)
        .take(LINES)
        .map(|line| format!("  | {}", clip(line, 200)))
        .collect();
    (!shown.is_empty()).then(|| shown.join("\n"))
}
