//! The main job: skills against the baseline.

use std::path::Path;

use skilltrial_domain::{Purpose, RunSpec};
use skilltrial_report::{Calibration, Meta, Summary};

use crate::{
    Client, Error,
    execute::{follow::Opening, preflight::check_plan, rehearse::check_before_spending},
    ops::{
        resume::run_again,
        reuse::ReusedRun,
        run_names::{check_name_is_free, name_run},
    },
    plan::{default_cap, forecast, prepare::make_plan, run_plan::RunPlan},
    request::{
        assets::BLANK_TASK,
        options::RunOptions,
        provider::{self, Keys},
    },
    store::{
        changes::Sources,
        kept::keep_workspaces,
        reading::read_meta,
        recording::{FinishedRun, record},
        run_folder::RunFolder,
        stored_run::StoredRun,
        trust_record::TrustRecord,
    },
};

impl Client {
    /// Compares each skill with the bare agent, and writes the run folder. With no skill named,
    /// it is those that the tasks ship with, or else each skill of the registry.
    pub async fn run(&self, options: &RunOptions) -> Result<FinishedRun, Error> {
        let options = options.or_usual_skills();
        let label =
            if options.skills.len() + options.skill_sets.len() > 1 || options.has_arm_setups() {
                Some("compare")
            } else {
                None
            };
        measure(self, &options, label).await
    }

    /// Measures the bare agent alone, and adds `calibration.json` to the run folder.
    pub async fn calibrate(
        &self,
        options: &RunOptions,
    ) -> Result<(FinishedRun, Calibration), Error> {
        let run = measure(
            self,
            &RunOptions {
                skills: Vec::new(),
                ..options.clone()
            },
            Some("calibrate"),
        )
        .await?;
        let calibration = run
            .calibration
            .clone()
            .unwrap_or_else(|| Calibration::new(&run.summary));
        Ok((run, calibration))
    }
}

/// `label` goes into the run's name, in place of the skill's.
pub(crate) async fn measure(
    client: &Client,
    options: &RunOptions,
    label: Option<&str>,
) -> Result<FinishedRun, Error> {
    let run = match options.earlier_run() {
        Some(folder) => run_again(client, &folder, options).await?,
        None => start(client, options, label).await?,
    };
    if options.keep && run.progress.ending.is_some() {
        // The results are paid for and stored, so this failure must not hide them.
        match keep_workspaces(&run.folder, &read_meta(&run.folder)?) {
            Ok(advice) => client.note(advice),
            Err(error) => client.note(format!("the workspaces could not be kept: {error:#}")),
        }
    }
    Ok(run)
}

async fn start(
    client: &Client,
    options: &RunOptions,
    label: Option<&str>,
) -> Result<FinishedRun, Error> {
    check_name_is_free(options).await?;
    let reused = options.reuse.as_deref().map(ReusedRun::open).transpose()?;
    let mut plan = make_plan(client, options, None, Purpose::Measure).await?;
    note_own_account(client, options);
    if let Some(reused) = &reused {
        reused.check_fits(&plan)?;
    }
    check_plan(client, &mut plan, options).await?;
    if let Some(reused) = &reused {
        reused.lend_to(client, &mut plan)?;
    }
    // A study has given the price of all its runs together.
    if options.prepared.is_none() {
        note_forecast(client, &plan.spec, reused.map(|reused| reused.summary));
    }
    let (id, path) = name_run(options, &plan.spec, label);
    plan.spec.id = id;
    let mut meta = plan.meta();
    meta.generation = options.generated.as_ref().map(|generated| generated.cost);
    record_new_run(client, &plan, meta, &path, options).await
}

/// Such an account is found and not given, so the user may not have it in mind.
fn note_own_account(client: &Client, options: &RunOptions) {
    if options.prepared.is_none()
        && let Ok(Some(payer)) = provider::payer(options)
        && provider::of_run(options).is_ok_and(|own| {
            Keys::Here
                .own_account(own, options.base_url.as_deref())
                .is_some()
        })
    {
        client.note(format!("the trials are paid by {payer}"));
    }
}

fn note_forecast(client: &Client, spec: &RunSpec, reused: Option<Summary>) {
    let mut past = reused;
    if past.is_none() && forecast::costs_money(spec) {
        past = StoredRun::latest_priced_like(spec).map(|run| run.summary(None));
    }
    let to_run = spec.trial_count() + spec.check_count() - spec.reused_count();
    if let Some(notice) = forecast::notice(spec, to_run, past.as_ref()) {
        client.note(notice);
    }
}

/// Makes those free checks of a new run that don't depend on its tasks, for a caller that is
/// about to pay for writing them.
pub async fn check_ready(client: &Client, options: &RunOptions) -> Result<(), Error> {
    let mut plan = plan_on_blank_task(client, options).await?;
    check_before_spending(client, &mut plan).await
}

/// As [`check_ready`], but tries no arm's parts, for tasks whose image may have what those need.
pub async fn check_ready_without_parts(client: &Client, options: &RunOptions) -> Result<(), Error> {
    plan_on_blank_task(client, options).await?;
    check_ready(client, &options.for_side_run()).await
}

async fn plan_on_blank_task(client: &Client, options: &RunOptions) -> Result<RunPlan, Error> {
    check_name_is_free(options).await?;
    options.reuse.as_deref().map(ReusedRun::open).transpose()?;
    let options = RunOptions {
        suites: Vec::new(),
        generated: None,
        own_evals: Vec::new(),
        ..options.clone()
    };
    make_plan(client, &options, Some(&BLANK_TASK), Purpose::Measure).await
}

/// Runs the plan's trials into a new run folder.
pub(crate) async fn record_new_run(
    client: &Client,
    plan: &RunPlan,
    meta: Meta,
    path: &Path,
    options: &RunOptions,
) -> Result<FinishedRun, Error> {
    if client.interrupted.is_cancelled() {
        return Err(Error::Interrupted);
    }
    if let Some(cap) = plan.spec.default_cap {
        client.note(default_cap::notice(cap));
    }
    let folder = RunFolder::create(path, &meta, plan)?;
    Sources::of(options, &plan.spec.tasks).write(path)?;
    TrustRecord::write(&meta, options);
    record(client, plan, meta, folder, Opening::Submit).await
}
