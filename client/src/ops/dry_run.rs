//! Says what a run would do. It needs no key and no Docker, and starts nothing.

use std::path::Path;

use skilltrial_domain::{Digest, Problem, Purpose, RunSpec, Task, format};
use skilltrial_report::{DryRun, PlannedTask, Row, Sensitivity};

use crate::{
    Client,
    ops::reuse::ReusedRun,
    plan::{
        builder::built_name,
        forecast::{costs_money, price_of},
        growth::{Growing, is_wider},
        models::choose_models,
        prepare::read_run,
        run_plan::Draft,
        task_fit::{obstacle, sandbox_obstacle},
    },
    request::{judge, options::RunOptions, provider::Keys},
    store::{
        reading::{has_rows, read_meta, read_spec},
        stored_run::StoredRun,
    },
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
        let past;
        let mut paid_for = 0;
        if let Some(folder) = options.earlier_run().filter(|folder| has_rows(folder)) {
            let earlier = StoredRun::open(&folder)?;
            let rows = &earlier.results.rows;
            spec = grown(&folder, &spec, rows)?;
            let graded = rows.iter().filter(|row| !row.is_fault());
            paid_for = graded.clone().count() as u64;
            dry_run.reused = Some(graded.filter(|row| row.repeats.is_none()).count() as u64);
            past = Some(earlier.summary(None));
        } else if let Some(path) = &options.reuse {
            let source = ReusedRun::open(path)?;
            spec = source.foreseen_in(&spec)?;
            paid_for = spec.reused_count();
            dry_run.reused = Some(paid_for);
            past = Some(source.summary);
        } else {
            past = StoredRun::latest_priced_like(&spec).map(|run| run.summary(None));
        }
        if purpose == Purpose::Measure {
            dry_run.sensitivity = Sensitivity::of(&spec, past.as_ref());
        }
        let to_run = (dry_run.trials + spec.check_count()).saturating_sub(paid_for);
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

/// The run in `folder`, as it would be with all that `wanted` has.
fn grown(folder: &Path, wanted: &RunSpec, rows: &[Row]) -> Result<RunSpec, Problem> {
    let (spec, _) = read_spec(folder, &read_meta(folder)?).map_err(|error| {
        let cause = format!("cannot be resumed: {error:#}");
        Problem::at(folder, cause, "choose another --out")
    })?;
    let growing = Growing {
        digest: Digest::of_json(&spec),
        spec: &spec,
    };
    if is_wider(&spec, wanted) {
        growing.check_can_grow(true)?;
        return growing.with_all_of(wanted, rows);
    }
    growing.with_rounds(wanted.rounds.max(spec.rounds))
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
        .and_then(|machine| machine.build.as_ref())
        .or(task.dockerfile.as_ref());
    PlannedTask {
        task: task.id.clone(),
        image: task
            .image
            .clone()
            .or(build.map(built_name))
            .or(spec.image.clone()),
        builds: build.is_some() && task.image.is_none(),
        has_setup: task.setup.is_some() || options.setup.is_some(),
        network: [network.agent.name(), network.grading.name()],
        has_solution: task.solution.is_some(),
        variables: task
            .host_variables()
            .map(|(name, _)| name.to_owned())
            .collect(),
        refusal: refusal.map(|problem| problem.with_remedy()),
    }
}
