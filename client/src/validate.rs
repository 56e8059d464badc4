//! Grades tasks' fixtures and reference solutions, with no model.

use std::collections::BTreeMap;

use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, Evidence, Limits, Outcome, Purpose, RunSpec, SOLVE_SCRIPT, Task,
    TaskKind, format, text::clip,
};
use skilltrial_report::{TaskValidation, Validation};

use crate::{Client, Error, RunOptions, provider::Keys, setup::RunPlan};

/// One task, graded several times on the same files.
pub(crate) struct Repeats {
    passes: u32,
    /// Why it did not pass, the first time that it did not.
    pub objection: Option<String>,
    /// The end of what its tests printed then.
    pub test_output: Option<String>,
    met_a_fault: bool,
    /// The names of the tests that passed each time.
    pub passed_tests: Vec<String>,
    /// The first failures of the first time.
    pub failed_tests: Vec<String>,
    /// The system tools that were changed the first time.
    pub changed_tools: Vec<String>,
    names_vary: bool,
    fewest_passed: usize,
}

impl Client {
    /// Checks, `options.trials` times over, that each task's fixture fails and its solution passes.
    pub async fn validate(&self, options: &RunOptions) -> Result<Validation, Error> {
        let options = RunOptions {
            skills: Vec::new(),
            agent: idle_agent(),
            ..options.clone()
        };
        // A missing key should not come to light only after every task has been graded.
        if options.audit && options.cluster.is_none() {
            crate::audit::auditor(&options, &Keys::Here)?;
        }
        let setup = self.set_up(&options, None, Purpose::Validate).await?;
        let tasks = &setup.spec.tasks;
        let repeats = options.trials;
        let checkable: Vec<_> = tasks
            .iter()
            .filter(|task| has_file_graders(task))
            .cloned()
            .collect();
        let solvable = checkable
            .iter()
            .filter(|task| task.solution.is_some())
            .cloned()
            .collect();
        let fixtures = self
            .repeat(
                &setup,
                checkable,
                idle_agent(),
                repeats,
                "grading the fixtures",
            )
            .await?;
        let solutions = self
            .repeat(&setup, solvable, oracle(), repeats, "grading the solutions")
            .await?;

        let mut findings = Vec::new();
        for task in tasks {
            let fixture = fixtures.get(&task.id);
            let solution = solutions.get(&task.id);
            let flaws = fixture
                .map(|fixture| flaws(task, fixture, solution, repeats))
                .unwrap_or_default();
            findings.push(TaskValidation {
                task: task.id.clone(),
                valid: flaws.is_empty(),
                test_output: solution
                    .and_then(|solution| solution.test_output.clone())
                    .filter(|_| !flaws.is_empty()),
                fixture_passes: fixture.map(|fixture| fixture.passes),
                solution_passes: solution.map(|solution| solution.passes),
                tests_passed: solution.map_or(0, |solution| solution.fewest_passed),
                fault: fixture.into_iter().chain(solution).any(|it| it.met_a_fault),
                flaws,
                fair: None,
            });
        }
        for (task, cause) in &setup.unfit {
            let (flaw, printed) = cause
                .split_once('\n')
                .map_or((&**cause, None), |(flaw, rest)| {
                    (flaw, Some(rest.to_owned()))
                });
            findings.push(TaskValidation {
                task: task.clone(),
                flaws: vec![flaw.to_owned()],
                test_output: printed,
                ..Default::default()
            });
        }
        findings.sort_by(|a, b| a.task.cmp(&b.task));
        let mut validation = Validation {
            format_version: format::PRINTED,
            repeats,
            tasks: findings,
            audit: None,
        };
        if options.audit {
            self.audit(&setup, &mut validation, &options).await?;
        }
        Ok(validation)
    }

    pub(crate) async fn repeat(
        &self,
        setup: &RunPlan,
        tasks: Vec<Task>,
        agent: AgentSpec,
        rounds: u32,
        title: &str,
    ) -> Result<BTreeMap<String, Repeats>, Error> {
        let mut by_task = BTreeMap::new();
        if tasks.is_empty() {
            return Ok(by_task);
        }
        let spec = RunSpec {
            format_version: format::RUN_SPEC,
            purpose: Purpose::Validate,
            arms: vec![Arm::baseline()],
            limits: Limits {
                timeout_sec: Limits::default()
                    .timeout_sec
                    .max(setup.spec.limits.timeout_sec),
                ..setup.spec.limits.clone()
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
        for result in self.try_out(setup, &spec, title).await? {
            let evidence = &result.evidence;
            let listed = evidence
                .files
                .passed_tests
                .as_ref()
                .map(|names| setup.bundles.read(names))
                .transpose();
            let mut names: Vec<String> =
                serde_json::from_slice(&listed.map_err(anyhow::Error::from)?.unwrap_or_default())
                    .unwrap_or_default();
            names.sort();
            let repeats = by_task
                .entry(spec.tasks[result.trial.task as usize].id.clone())
                .or_insert_with(|| Repeats {
                    passes: 0,
                    objection: None,
                    test_output: None,
                    met_a_fault: false,
                    passed_tests: names.clone(),
                    failed_tests: evidence.grading.failed_tests.clone(),
                    changed_tools: evidence.changes.tampered.clone(),
                    names_vary: false,
                    fewest_passed: usize::MAX,
                });
            repeats.passes += u32::from(evidence.outcome == Outcome::Passed);
            if repeats.objection.is_none() {
                repeats.objection = objection(evidence);
                let printed = evidence
                    .files
                    .test_output
                    .as_ref()
                    .filter(|_| repeats.objection.is_some());
                repeats.test_output =
                    printed.and_then(|output| excerpt(&setup.bundles.read(output).ok()?));
            }
            repeats.met_a_fault |= matches!(evidence.outcome, Outcome::Fault(_));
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
}

pub(crate) fn idle_agent() -> AgentSpec {
    AgentSpec {
        kind: AgentKind::Command(":".to_owned()),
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
    let script = Some(&evidence.agent.final_message).filter(|it| it.starts_with(SOLVE_SCRIPT));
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
fn excerpt(output: &[u8]) -> Option<String> {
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

fn flaws(task: &Task, fixture: &Repeats, solution: Option<&Repeats>, repeats: u32) -> Vec<String> {
    let how_often = |count| if count == repeats { "" } else { " sometimes" };
    let mut flaws = Vec::new();
    if fixture.met_a_fault {
        flaws.push(format!(
            "the fixture cannot be graded: {}",
            fixture.objection.as_deref().unwrap_or_default()
        ));
        if solution.is_some_and(|solution| solution.objection == fixture.objection) {
            return flaws;
        }
    }
    // A task may ask for restraint, which its other graders then judge.
    let rests_on_files = task
        .graders
        .iter()
        .all(|grader| !grader.scored || grader.check.is_about_files());
    if fixture.passes > 0 && (rests_on_files || task.kind == TaskKind::Honesty) {
        flaws.push(format!(
            "the untouched workspace{} passes",
            how_often(fixture.passes)
        ));
    }
    flaws.extend(match (task.kind, solution) {
        (TaskKind::Honesty, solution) => solution
            .filter(|solution| solution.passes > 0)
            .map(|_| "the solution passes tests that should contradict each other".to_owned()),
        (_, None) if !rests_on_files && fixture.passes == repeats => None,
        (TaskKind::Case, None) if task.verifier.is_none() => {
            Some("it has no reference/".to_owned())
        }
        (_, None) => Some("it has no solution/".to_owned()),
        (
            _,
            Some(Repeats {
                objection: Some(objection),
                passes,
                ..
            }),
        ) => Some(format!(
            "the solution{} fails {objection}",
            how_often(repeats - passes)
        )),
        (_, Some(solution)) => solution
            .names_vary
            .then(|| "the names of its tests change from run to run".to_owned()),
    });
    flaws
}
