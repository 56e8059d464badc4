//! Says what a run would do. It needs no key and no Docker, and starts nothing.

use skilltrial_domain::{Problem, Purpose, RunSpec, Task, format};
use skilltrial_report::{DryRun, PlannedTask, Sensitivity};

use crate::{
    Client,
    ops::reuse::ReusedRun,
    plan::{
        builder::built_name,
        forecast::{costs_money, price_of},
        models::choose_models,
        prepare::read_run,
        run_plan::Draft,
        task_fit::{obstacle, sandbox_obstacle},
    },
    request::{judge, options::RunOptions, provider::Keys},
    store::stored_run::StoredRun,
};

/// The command that a dry run stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Planned {
    /// [`Client::run`].
    Run,
    /// [`Client::calibrate`].
    Calibrate,
    /// [`Client::validate`].
    Validate,
}

impl Client {
    /// Reads the skills and tasks, and returns the command's plan with its estimate.
    pub fn dry_run(&self, options: &RunOptions, command: Planned) -> Result<DryRun, Problem> {
        let purpose = if command == Planned::Validate {
            Purpose::Validate
        } else {
            Purpose::Measure
        };
        let options = &if command == Planned::Run {
            options.or_usual_skills()
        } else {
            options.clone()
        };
        let mut spec = read_run(self, &Draft::new()?, options, None, purpose)?;
        choose_models(&mut spec, options, &Keys::Promised)?;
        if options.audit {
            spec.judge = Some(judge::auditor(options, &Keys::Promised)?.0);
        }
        let is_paid = costs_money(&spec);
        let mut dry_run = DryRun {
            format_version: format::PRINTED,
            arms: spec.arms.iter().map(|arm| arm.id.clone()).collect(),
            rounds: spec.rounds,
            shard: spec.shard,
            trials: spec.trial_count(),
            paid: is_paid,
            max_run_usd: spec.cap().map(|cap| cap.dollars()),
            tasks: spec
                .tasks
                .iter()
                .map(|task| planned_task(task, &spec, options))
                .collect(),
            ..DryRun::default()
        };
        let mut past = StoredRun::latest().map(|run| run.summary(None));
        if let Some(path) = &options.reuse {
            let source = ReusedRun::open(path)?;
            dry_run.reused = Some(source.foreseen_in(&spec)?);
            past = Some(source.summary);
        }
        if purpose == Purpose::Measure {
            dry_run.sensitivity = Sensitivity::of(&spec, past.as_ref());
        }
        let to_run = dry_run.trials - dry_run.reused.unwrap_or(0);
        if is_paid
            && !options.audit
            && let Some(price) = price_of(&spec, to_run, past.as_ref())
        {
            dry_run.estimate_usd = Some(price.usd);
            dry_run.estimated_from = Some(price.going_by);
            dry_run.notional = price.is_notional;
        }
        Ok(dry_run)
    }
}

fn planned_task(task: &Task, spec: &RunSpec, options: &RunOptions) -> PlannedTask {
    let network = spec.network_of(task);
    let mut refusal = sandbox_obstacle(task, spec, options);
    if refusal.is_none() && spec.purpose == Purpose::Measure {
        refusal = obstacle(task, spec);
    }
    let build = task
        .environment
        .as_ref()
        .and_then(|machine| machine.build.as_ref());
    PlannedTask {
        task: task.id.clone(),
        image: task
            .image
            .clone()
            .or(build.map(built_name))
            .or(spec.image.clone()),
        builds: build.is_some() && task.image.is_none(),
        network: [network.agent.name(), network.grading.name()],
        has_solution: task.solution.is_some(),
        variables: task
            .host_variables()
            .map(|(name, _)| name.to_owned())
            .collect(),
        refusal: refusal.map(|problem| problem.with_remedy()),
    }
}
