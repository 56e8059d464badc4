//! Finishes a run that was interrupted, tries its faults again, and lets it grow.

mod earlier_run;
mod fetch;
mod grow;
pub(crate) mod options;
mod worker;

use std::path::Path;

use skilltrial_coordinator::stored_spec_digest;
use skilltrial_domain::{CapChange, PriceTable, Problem, Purpose, Usd};

use crate::{
    Client, Error,
    execute::follow::Opening,
    image_names::is_a_default_image,
    ops::resume::{
        earlier_run::EarlierRun,
        fetch::fetch_run,
        options::ResumeOptions,
        worker::{idle_worker, restore_worker},
    },
    plan::{
        growth::is_wider,
        prepare::make_plan,
        run_plan::{Draft, RunPlan, Workers},
    },
    request::{
        options::{ClusterOptions, RunOptions},
        prices::own_prices,
        provider,
    },
    store::{
        changes::{changed_design, changed_source, first_changed},
        layout::{META, STATE},
        recording::{FinishedRun, record},
        trust_record::coordinator_of,
    },
};

const AFRESH: &str = "pass the options that the run began with, or start a new run in another \
    --out and add --reuse to keep the trials that still apply";

const REPORT_STILL_WORKS: &str = "a run can be resumed only with the store that it began with; \
    `skilltrial report` can still read the results so far";

impl Client {
    /// Goes on with the run in the folder `run`. With a coordinator, `run` may be a run's id.
    pub async fn resume(&self, run: &Path, options: &ResumeOptions) -> Result<FinishedRun, Error> {
        let folder = match &options.coordinator {
            Some(remote) if !run.join(META).exists() => {
                fetch_run(remote, &run.to_string_lossy(), options).await?
            }
            _ => run.to_owned(),
        };
        let earlier = EarlierRun::open(&folder)?;
        if !options.as_stored && !options.collect_only {
            let remedy = "undo the change, start a new run, or pass --as-stored to finish this run \
                with its stored copies";
            earlier.refuse_change(changed_source(&folder, &earlier.spec)?, remedy)?;
        }
        let spec = match options.trials {
            Some(trials) if !options.collect_only => earlier.with_trials(trials)?,
            _ => earlier.spec.clone(),
        };
        if options.max_spend.is_some() {
            for other in earlier
                .spec
                .other_models()
                .filter(|other| !other.through_cli)
            {
                earlier.spec.prices.require(&other.model)?;
            }
        }
        let workers = match coordinator_of(&folder, &earlier.meta, options.coordinator.as_ref())? {
            Some(remote) => {
                provider::refuse_addresses(
                    options
                        .base_url
                        .as_ref()
                        .or(options.judge_base_url.as_ref()),
                )?;
                Workers::Cluster(ClusterOptions {
                    detach: options.detach,
                    ..remote.into()
                })
            }
            None if options.collect_only => Workers::Here(Box::new(idle_worker()?)),
            None => Workers::Here(Box::new(restore_worker(self, &earlier, options).await?)),
        };
        let mut plan = Draft::new()?.into_plan(spec, workers);
        plan.gates = options.gates;
        let opening = if options.collect_only {
            Opening::Collect
        } else {
            earlier.check_setup(&plan, PriceTable::default())?;
            Opening::Resume(cap_change(options.max_spend, options.uncapped))
        };
        continue_run(self, earlier, &plan, opening).await
    }
}

/// For a run that is given the folder of an earlier one: they must be the same run.
pub(crate) async fn run_again(
    client: &Client,
    folder: &Path,
    options: &RunOptions,
) -> Result<FinishedRun, Error> {
    let mut earlier = EarlierRun::open(folder)?;
    // The default image changes between releases, and a run goes on in the one that it began in.
    let earlier_default = earlier
        .meta
        .images
        .keys()
        .find(|name| is_a_default_image(name))
        .cloned();
    let options = &RunOptions {
        image: options.image.clone().or(earlier_default),
        skips_skill_packages: earlier
            .spec
            .tasks
            .iter()
            .all(|task| task.setup_output.is_none()),
        ..options.clone()
    };
    let mut plan = make_plan(client, options, None, Purpose::Measure).await?;
    let stored = &earlier.spec;
    let is_local = earlier.meta.coordinator.is_none();
    let asked = [
        ("--coordinator", is_local != options.cluster.is_none()),
        (
            "--run-id",
            options.run_id.as_ref().is_some_and(|id| *id != stored.id),
        ),
        (
            "--seed",
            options.seed.is_some_and(|seed| seed != stored.seed),
        ),
    ];
    earlier.refuse_change(first_changed(asked), AFRESH)?;
    let mut prices = PriceTable::default();
    if options.prices.is_some() {
        prices = own_prices(options)?;
    }
    earlier.check_setup(&plan, prices.clone())?;
    earlier.refuse_change(changed_design(stored, &plan.spec), AFRESH)?;
    let change = match cap_change(options.max_spend, options.uncapped) {
        // A study's run may have had a share of a cap that the study no longer has.
        CapChange::Keep if options.prepared.is_some() => plan
            .spec
            .default_cap
            .map_or(CapChange::Lift, CapChange::Set),
        change => change,
    };
    let longer = earlier.with_trials(plan.spec.rounds)?;
    if is_wider(stored, &plan.spec) {
        earlier.widen(client, &mut plan, options, prices).await?;
    } else {
        plan.spec = longer;
    }
    continue_run(client, earlier, &plan, Opening::Resume(change)).await
}

async fn continue_run(
    client: &Client,
    mut earlier: EarlierRun,
    plan: &RunPlan,
    opening: Opening,
) -> Result<FinishedRun, Error> {
    let spec = &earlier.spec;
    let path = &earlier.folder.path;
    let grows = plan.spec.grown_from.len() > spec.grown_from.len();
    let (known, store) = match &plan.workers {
        Workers::Here(_) => {
            let known = stored_spec_digest(&earlier.folder.state(), &spec.id).map_err(|error| {
                let cause = format!("its store cannot be read: {error:#}");
                Problem::at(path, cause, REPORT_STILL_WORKS)
            })?;
            (known, format!("its {STATE}/store.sqlite"))
        }
        Workers::Cluster(ClusterOptions { coordinator, .. }) => {
            let run = coordinator.run(&spec.id).await?;
            if grows
                && run
                    .as_ref()
                    .is_some_and(|run| run.progress.ending.is_none())
            {
                let remedy = "wait for the run to end with `skilltrial resume`, and then add to it";
                return Err(Problem::at(path, "its run is still going on", remedy).into());
            }
            let known = run.and_then(|run| run.spec);
            (known, format!("the coordinator at {}", coordinator.url))
        }
    };
    // Submitting it again would pay for every trial again.
    let is_new = known.is_none() && !earlier.folder.was_submitted() && opening != Opening::Collect;
    // The folder grows first, and the store may not have followed yet.
    let is_known = known
        .as_ref()
        .is_some_and(|known| *known == earlier.digest || spec.grown_from.contains(known));
    if !is_known && known.is_some() && earlier.meta.coordinator.is_some() {
        let cause = format!("{store} has another version of its run, which may have grown");
        let remedy = format!(
            "fetch that version with `skilltrial resume {} --coordinator URL --out NEW_FOLDER`",
            spec.id
        );
        return Err(Problem::at(path, cause, remedy).into());
    }
    if !is_known && !is_new {
        return Err(Problem::at(
            path,
            format!("{store} does not have its run"),
            REPORT_STILL_WORKS,
        )
        .into());
    }
    if grows {
        earlier.store_growth(client, plan)?;
    }
    let EarlierRun {
        folder, mut meta, ..
    } = earlier;
    let opening = match (opening, meta.generation) {
        (Opening::Resume(CapChange::Set(cap)), Some(cost)) => {
            Opening::Resume(CapChange::Set(cost.left_of(cap)))
        }
        _ => opening,
    };
    meta.resumes += u32::from(opening != Opening::Collect);
    record(client, plan, meta, folder, opening).await
}

fn cap_change(cap: Option<Usd>, is_lifted: bool) -> CapChange {
    match cap {
        Some(cap) => CapChange::Set(cap),
        None if is_lifted => CapChange::Lift,
        None => CapChange::Keep,
    }
}
