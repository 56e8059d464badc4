//! Grades tasks' fixtures and reference solutions, with no model.

use skilltrial_domain::{Purpose, Task, TaskKind, format};
use skilltrial_report::{TaskValidation, Validation};

use crate::{
    Client, Error,
    execute::repeats::{Repeats, grade_repeatedly, has_file_graders, idle_agent, oracle},
    ops::audit::audit_tasks,
    plan::prepare::make_plan,
    request::{judge, options::RunOptions, provider::Keys},
};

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
            judge::auditor(&options, &Keys::Here)?;
        }
        let plan = make_plan(self, &options, None, Purpose::Validate).await?;
        let tasks = &plan.spec.tasks;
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
        let fixtures = grade_repeatedly(
            self,
            &plan,
            checkable,
            idle_agent(),
            repeats,
            "grading the fixtures",
        )
        .await?;
        let solutions = grade_repeatedly(
            self,
            &plan,
            solvable,
            oracle(),
            repeats,
            "grading the solutions",
        )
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
                test_output: match solution {
                    Some(solution) if !flaws.is_empty() => solution.test_output.clone(),
                    _ => None,
                },
                fixture_passes: fixture.map(|fixture| fixture.passes),
                solution_passes: solution.map(|solution| solution.passes),
                tests_passed: solution.map_or(0, |solution| solution.fewest_passed),
                fault: fixture
                    .into_iter()
                    .chain(solution)
                    .any(|graded| graded.met_a_fault),
                tools_failed: fixture.is_some_and(|fixture| fixture.tools_failed),
                flaws,
                fair: None,
            });
        }
        for (task, cause) in &plan.unfit {
            let (flaw, printed) = match cause.split_once('\n') {
                Some((flaw, rest)) => (flaw, Some(rest.to_owned())),
                None => (cause.as_str(), None),
            };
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
            audit_tasks(self, &plan, &mut validation, &options).await?;
        }
        Ok(validation)
    }
}

fn flaws(task: &Task, fixture: &Repeats, solution: Option<&Repeats>, repeats: u32) -> Vec<String> {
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
            how_often(fixture.passes, repeats)
        ));
    }
    match solution {
        Some(solution) if task.kind == TaskKind::Honesty => {
            if solution.passes > 0 {
                flaws
                    .push("the solution passes tests that should contradict each other".to_owned());
            }
        }
        Some(solution) => {
            if let Some(objection) = &solution.objection {
                let how_often = how_often(repeats - solution.passes, repeats);
                flaws.push(format!("the solution{how_often} fails {objection}"));
            } else if solution.names_vary {
                flaws.push("the names of its tests change from run to run".to_owned());
            }
        }
        None if task.kind == TaskKind::Honesty => {}
        None if !rests_on_files && fixture.passes == repeats => {}
        None if task.kind == TaskKind::Case && task.verifier.is_none() => {
            flaws.push("it has no reference/".to_owned())
        }
        None => flaws.push("it has no solution/".to_owned()),
    }
    flaws
}

fn how_often(count: u32, repeats: u32) -> &'static str {
    if count == repeats { "" } else { " sometimes" }
}
