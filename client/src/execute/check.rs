//! Runs a check on a plan's workers: a small run whose results are not stored.

use anyhow::anyhow;
use skilltrial_domain::{Ending, Needs, Progress, RunSpec, TrialResult};

use crate::{
    Client, Error, Event,
    execute::follow::{Opening, execute},
    plan::run_plan::{RunPlan, Workers},
    request::assets,
};

/// Runs `spec` for its results alone, on the same kind of worker as the plan's own run.
pub(crate) async fn run_check(
    client: &Client,
    plan: &RunPlan,
    spec: &RunSpec,
) -> Result<(Vec<TrialResult>, Progress), Error> {
    let mut spec = RunSpec {
        id: plan.spec.id.clone(),
        image: plan.spec.image.clone(),
        sandbox: plan.spec.sandbox.clone(),
        max_running: plan.spec.max_running,
        shard: None,
        ..spec.clone()
    };
    if let Workers::Cluster(_) = plan.workers {
        spec.id = format!("check-{:016x}", rand::random::<u64>());
        spec.needs = Some(Needs::of(&plan.spec));
        spec.platform = plan.checked_on.get().cloned();
    }
    tracing::debug!(purpose = ?spec.purpose, trials = spec.trial_count(), "a check starts");
    let data_dir = assets::scratch()?;
    let mut results = Vec::new();
    let progress = execute(
        client,
        plan,
        &spec,
        data_dir.path(),
        Opening::Check,
        &mut results,
    )
    .await?;
    if spec.needs.is_some()
        && let Some(platform) = progress.platform.clone()
    {
        let platform = plan.checked_on.get_or_init(|| platform);
        if let Workers::Cluster(cluster) = &plan.workers
            && plan.spec.is_unmetered()
        {
            let needs = Needs::of(&spec);
            let workers = cluster.coordinator.status(None).await?.workers.into_iter();
            let mut offers = workers.map(|worker| worker.offer.platform);
            if let Some(offer) =
                offers.find(|offer| needs.take_from(offer).as_ref() == Ok(platform))
            {
                plan.offered.get_or_init(|| offer);
            }
        }
    }
    results.sort_by_key(|result| result.trial);
    Ok((results, progress))
}

/// As [`run_check`], for a free run that must be complete.
pub(crate) async fn run_free_check(
    client: &Client,
    plan: &RunPlan,
    spec: &RunSpec,
    title: &str,
) -> Result<Vec<TrialResult>, Error> {
    client.tell(Event::Stage {
        title,
        scripted: true,
    });
    let (results, progress) = run_check(client, plan, spec).await?;
    match progress.ending {
        Some(Ending::Complete) => Ok(results),
        Some(Ending::Aborted(reason)) => Err(anyhow!(reason).into()),
        _ => Err(Error::Interrupted),
    }
}
