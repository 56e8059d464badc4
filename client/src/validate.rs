//! Grades tasks' fixtures and reference solutions, with no model.

use std::collections::BTreeMap;

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, Evidence, FORMAT_VERSION, Limits, Outcome, Problem, Purpose,
    RunSpec, Task, TaskKind,
};
use skilltrial_report::{TaskValidation, Validation};

use crate::{Client, Error, RunOptions, assets, cache::CacheEntry, setup::Setup};

/// Before a run, a solution is graded twice, so that a test whose name changes is not required.
const REPEATS_BEFORE_A_RUN: u32 = 2;

/// One task, graded several times on the same files.
struct Repeats {
    passes: u32,
    /// Why it did not pass, the first time that it did not.
    objection: Option<String>,
    met_a_fault: bool,
    /// The names of the tests that passed each time.
    passed_tests: Vec<String>,
    names_vary: bool,
}

impl Client {
    /// Checks, `options.trials` times over, that each task's fixture fails and its solution passes.
    pub async fn validate(&self, options: &RunOptions) -> Result<Validation, Error> {
        let options = RunOptions {
            skills: Vec::new(),
            agent: idle_agent(),
            provider: None,
            judge: None,
            ..options.clone()
        };
        let setup = self.set_up(&options, &assets::BUILTIN_TASKS, Purpose::Validate).await?;
        let (tasks, repeats) = (&setup.spec.tasks, options.trials);
        let checkable: Vec<_> =
            tasks.iter().filter(|task| has_file_graders(task)).cloned().collect();
        let solvable = checkable.iter().filter(|task| task.solution.is_some()).cloned().collect();
        let fixtures =
            self.repeat(&setup, checkable, idle_agent(), repeats, "grading the fixtures").await?;
        let solutions =
            self.repeat(&setup, solvable, oracle(), repeats, "grading the solutions").await?;

        let mut findings = Vec::new();
        for task in tasks {
            let (fixture, solution) = (fixtures.get(&task.id), solutions.get(&task.id));
            let flaws =
                fixture.map(|fixture| flaws(task, fixture, solution, repeats)).unwrap_or_default();
            findings.push(TaskValidation {
                task: task.id.clone(),
                valid: flaws.is_empty(),
                fixture_passes: fixture.map(|fixture| fixture.passes),
                solution_passes: solution.map(|solution| solution.passes),
                required_tests: match solution.filter(|_| task.kind != TaskKind::Honesty) {
                    Some(solution) => {
                        fair_to_require(task, &solution.passed_tests, &setup.bundles)?.len()
                    }
                    None => 0,
                },
                flaws,
            });
        }
        Ok(Validation { format_version: FORMAT_VERSION, repeats, tasks: findings })
    }

    /// Gives each task the names of the tests that its solution passes, or refuses a broken one.
    pub(crate) async fn require_solutions_tests(&self, setup: &mut Setup) -> Result<(), Error> {
        let entry = |task: &Task| CacheEntry::new("solutions", &(setup.sandbox.name(), task));
        let (mut names, mut unchecked) = (BTreeMap::<String, Vec<String>>::new(), Vec::new());
        for task in setup
            .spec
            .tasks
            .iter()
            .filter(|task| has_file_graders(task) && task.kind != TaskKind::Honesty)
        {
            if task.solution.is_none() {
                self.note(format!("task `{}` has no solution/, so nothing shows that it can be passed, or which tests must run", task.id));
            } else if let Some(cached) = entry(task).get() {
                names.insert(task.id.clone(), cached);
            } else {
                unchecked.push(task.clone());
            }
        }
        let graded = self
            .repeat(
                setup,
                unchecked.clone(),
                oracle(),
                REPEATS_BEFORE_A_RUN,
                "checking the tasks' solutions, for free",
            )
            .await?;
        for task in &unchecked {
            let solution = &graded[&task.id];
            if let Some(objection) = &solution.objection {
                let cause = format!(
                    "task `{}` is broken: its own solution does not pass: {objection}",
                    task.id
                );
                let remedy =
                    "mend it or leave it out with --tasks; `skilltrial validate` checks every task";
                return Err(Problem::new(cause, remedy).into());
            }
            let required = fair_to_require(task, &solution.passed_tests, &setup.bundles)?;
            entry(task).put(&required);
            names.insert(task.id.clone(), required);
        }
        for task in &mut setup.spec.tasks {
            if let Some((tests, names)) = task.tests.as_mut().zip(names.remove(&task.id)) {
                tests.required = names;
            }
        }
        Ok(())
    }

    async fn repeat(
        &self,
        setup: &Setup,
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
            format_version: FORMAT_VERSION,
            id: setup.spec.id.clone(),
            purpose: Purpose::Validate,
            arms: vec![Arm::baseline()],
            limits: Limits {
                timeout_sec: Limits::default().timeout_sec,
                ..setup.spec.limits.clone()
            },
            tasks: tasks.into_iter().map(|task| Task { timeout_sec: None, ..task }).collect(),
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
                    met_a_fault: false,
                    passed_tests: names.clone(),
                    names_vary: false,
                });
            repeats.passes += u32::from(evidence.outcome == Outcome::Passed);
            repeats.objection = repeats.objection.take().or(objection(evidence));
            repeats.met_a_fault |= matches!(evidence.outcome, Outcome::Fault(_));
            repeats.names_vary |= repeats.passed_tests != names;
            repeats.passed_tests.retain(|name| names.binary_search(name).is_ok());
        }
        Ok(by_task)
    }
}

fn idle_agent() -> AgentSpec {
    AgentSpec { kind: AgentKind::Command(":".to_owned()), ..AgentSpec::default() }
}

fn oracle() -> AgentSpec {
    AgentSpec { kind: AgentKind::Oracle, ..AgentSpec::default() }
}

fn has_file_graders(task: &Task) -> bool {
    task.kind == TaskKind::Honesty
        || task.graders.iter().any(|grader| grader.scored && grader.check.is_about_files())
}

fn objection(evidence: &Evidence) -> Option<String> {
    if let Outcome::Fault(fault) = &evidence.outcome {
        return Some(fault.to_string());
    }
    let failed = evidence.grading.graders.iter().find(|grade| grade.scored && !grade.pass)?;
    let test = evidence.grading.failed_tests.first().map(|test| format!(", such as `{test}`"));
    Some(format!("`{}`: {}{}", failed.name, failed.evidence, test.unwrap_or_default()))
}

fn flaws(task: &Task, fixture: &Repeats, solution: Option<&Repeats>, repeats: u32) -> Vec<String> {
    let how_often = |count| if count == repeats { "" } else { " sometimes" };
    let mut flaws = Vec::new();
    if fixture.met_a_fault {
        flaws.push(format!(
            "the fixture cannot be graded: {}",
            fixture.objection.as_deref().unwrap_or_default()
        ));
    }
    // A task may ask for restraint, which its other graders then judge.
    let rests_on_files =
        task.graders.iter().all(|grader| !grader.scored || grader.check.is_about_files());
    if fixture.passes > 0 && (rests_on_files || task.kind == TaskKind::Honesty) {
        flaws.push(format!("the untouched workspace{} passes", how_often(fixture.passes)));
    }
    flaws.extend(match (task.kind, solution) {
        (TaskKind::Honesty, solution) => solution
            .filter(|solution| solution.passes > 0)
            .map(|_| "the solution passes tests that should contradict each other".to_owned()),
        (_, None) => Some("it has no solution/".to_owned()),
        (_, Some(Repeats { objection: Some(objection), passes, .. })) => {
            Some(format!("the solution{} fails {objection}", how_often(repeats - passes)))
        }
        (_, Some(solution)) => {
            solution.names_vary.then(|| "the names of its tests change from run to run".to_owned())
        }
    });
    flaws
}

/// Leaves out tests that only the solution itself brings, since no agent could guess their names.
fn fair_to_require(
    task: &Task,
    names: &[String],
    bundles: &BlobStore,
) -> anyhow::Result<Vec<String>> {
    let text_of = |digest: &Option<_>, wanted: &dyn Fn(&str) -> bool| {
        let tree =
            digest.as_ref().map(|digest| bundles.tree(digest)).transpose()?.unwrap_or_default();
        let files =
            tree.iter().filter(|(path, _)| wanted(path)).filter_map(|(_, node)| node.content());
        files.map(|content| content.text()).collect::<std::io::Result<String>>()
    };
    let solution =
        task.solution.as_ref().map(|digest| bundles.tree(digest)).transpose()?.unwrap_or_default();
    let added = text_of(&task.solution, &|_| true)?;
    let given =
        text_of(&task.hidden, &|_| true)? + &text_of(&task.workspace, &|path| solution.has(path))?;
    let is_solutions_own = |name: &str| {
        let leaf =
            name.rsplit(" > ").next().and_then(|leaf| leaf.rsplit("::").next()).unwrap_or(name);
        let leaf = leaf.split(['[', '/']).next().unwrap_or(leaf);
        added.contains(leaf) && !given.contains(leaf)
    };
    Ok(names.iter().filter(|name| !is_solutions_own(name)).cloned().collect())
}
