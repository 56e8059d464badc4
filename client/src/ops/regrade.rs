//! Grades a run's stored evidence again, into a new folder. No agent runs.

use std::path::Path;

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{GradingPlace, Problem, Purpose, RunSpec, Task, Usd};
use skilltrial_formats::{Intake, read_suite};
use skilltrial_report::Meta;

use crate::{
    Client, Error,
    execute::required_tests::require_solutions_tests,
    ops::{run::record_new_run, run_names::with_random_tail},
    plan::{prepare::plan_from_spec, run_plan::Draft},
    request::{
        intake::read_with, judge, options::RunOptions, prices::prices, suites::HONESTY_TASK,
    },
    store::{
        layout::{META, STATE},
        reading::{read_evidence, read_spec},
        recording::FinishedRun,
        run_folder::RunFolder,
    },
};

impl Client {
    /// Grades the run in `folder` with the graders in `options.tasks_dir`, or else with its own.
    ///
    /// The judge is the run's unless `options.judge` names one. The run itself is left as it is.
    pub async fn regrade(&self, folder: &Path, options: &RunOptions) -> Result<FinishedRun, Error> {
        let unused = (1..)
            .map(|number| folder.join(format!("regrades/{number}")))
            .find(|path| !path.exists());
        let out = options.out.clone().or(unused).unwrap_or_default();
        RunFolder::check_free(&out)?;
        let draft = Draft::new()?;
        let (meta, mut spec) = load(folder, &draft.bundles).map_err(|error| {
            let remedy = format!("name a skilltrial run folder that still has its {STATE}/");
            Problem::at(
                folder,
                format!("has no evidence to grade: {error:#}"),
                remedy,
            )
        })?;
        if let Some(task) = spec
            .tasks
            .iter()
            .find(|task| is_graded_on_its_machine(task))
        {
            let cause = format!(
                "task `{}` was graded on its whole machine, which is not kept",
                task.id
            );
            return Err(Problem::at(folder, cause, "run it afresh").into());
        }
        if let Some(tasks_dir) = &options.tasks_dir {
            let mut tasks = Vec::from_iter(&mut spec.tasks);
            // We add that task to a generated suite, whose folder therefore lacks it.
            if meta.generation.is_some() && !tasks_dir.join(HONESTY_TASK).exists() {
                tasks.retain(|task| task.id != HONESTY_TASK);
            }
            let ids: Vec<_> = tasks.iter().map(|task| task.id.clone()).collect();
            let fresh = read_with(self, &draft.bundles, options, |intake| {
                read_tasks_again(tasks_dir, &ids, intake)
            })?;
            for task in tasks {
                *task = with_new_graders(task, find_task(&fresh, &task.id), tasks_dir)?;
            }
        }
        let judge = options
            .judge
            .clone()
            .or(spec.judge.take().map(|judge| judge.name));
        let keeps_judges_address = options.judge.is_none()
            && options.judge_base_url.is_none()
            && options.cluster.is_none();
        if options.cluster.is_some() {
            spec.id = with_random_tail(&spec.id);
        }
        let options = RunOptions {
            judge: judge.or(Some("none".to_owned())),
            ..options.clone()
        };
        spec.limits.allowed_variables.clear();
        spec.limits.allowed_hosts.clear();
        spec.limits.network = spec.limits.network.max(options.limits.network);
        spec.prices.0.extend(prices(&options)?.0);
        spec.purpose = Purpose::Regrade;
        spec.max_spend = options.max_spend;
        spec.image = options.image.clone();
        // The first run paid for its own first questions.
        spec.spent_before = Usd(0);
        if spec.image.is_some() {
            for task in &mut spec.tasks {
                // An image that a set-up made has what the tests need.
                if task.environment.is_none() && task.setup_output.is_none() {
                    task.image = None;
                }
            }
        }
        let mut plan = plan_from_spec(self, draft, spec, &options).await?;
        // A run folder may be a stranger's, so it never decides where the user's key goes.
        let address = plan
            .own_worker()
            .and_then(|worker| worker.providers.get(judge::PROVIDER))
            .map(|judge| judge.public_url());
        if keeps_judges_address
            && let Some(stored) = &meta.judge_base_url
            && address.as_ref() != Some(stored)
        {
            let remedy = "to send your key there, give that address with --judge-base-url; or name another --judge";
            return Err(Problem::at(folder, format!("its judge was at {stored}"), remedy).into());
        }
        if options.tasks_dir.is_some() {
            require_solutions_tests(self, &mut plan).await?;
        }
        plan.keep_to_checked_platform(&options)?;
        let meta = meta.regraded(plan.meta(), folder);
        let options = RunOptions {
            tasks_dir: None,
            ..options
        };
        record_new_run(self, &plan, meta, &out, &options).await
    }
}

fn is_graded_on_its_machine(task: &Task) -> bool {
    task.verifier
        .as_ref()
        .is_some_and(|verifier| verifier.place != GradingPlace::Patched)
}

/// Reads only the tasks with those ids, so that a broken one beside them is no obstacle.
fn read_tasks_again(
    tasks_dir: &Path,
    ids: &[String],
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let problem = match read_suite(tasks_dir, ids, intake) {
        Ok(tasks) => return Ok(tasks),
        Err(problem) => problem,
    };
    // The usual remedy for a missing task is about --tasks, and these ids are the run's.
    if let Ok(tasks) = read_suite(tasks_dir, &[], intake)
        && !ids.iter().all(|id| find_task(&tasks, id).is_some())
    {
        let remedy = "name a folder that has every task of the run";
        return Err(Problem::at(tasks_dir, problem.cause, remedy));
    }
    Err(problem)
}

fn find_task<'a>(tasks: &'a [Task], id: &str) -> Option<&'a Task> {
    tasks.iter().find(|task| task.id.eq_ignore_ascii_case(id))
}

/// The run's spec with its results as stored evidence, and their blobs copied to `bundles`.
fn load(folder: &Path, bundles: &BlobStore) -> anyhow::Result<(Meta, RunSpec)> {
    let meta = Meta::read(&folder.join(META))?;
    let (spec, blobs) = read_spec(folder, &meta)?;
    let mut stored = read_evidence(folder, &meta)?;
    anyhow::ensure!(!stored.is_empty(), "no trial finished");
    stored.sort_by_key(|result| result.trial);
    let spec = RunSpec {
        stored,
        reused: Vec::new(),
        grown_from: Vec::new(),
        ..spec
    };
    for digest in spec.bundles() {
        bundles.copy_from(&blobs, digest)?;
    }
    Ok((meta, spec))
}

/// What the agent was given must be unchanged, or its work would be held to another task.
fn with_new_graders(
    stored: &Task,
    fresh: Option<&Task>,
    tasks_dir: &Path,
) -> Result<Task, Problem> {
    match fresh.and_then(|fresh| stored.graded_as(fresh.clone())) {
        Some(task) => Ok(task),
        None => Err(Problem::at(
            &tasks_dir.join(&stored.id),
            "its prompt, settings or repo/ is not what the agent was given",
            "restore the task's prompt, settings and repo/, and change only how it is graded; \
             otherwise start a new run",
        )),
    }
}
