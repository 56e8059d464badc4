//! Runs that are a means to something else, such as writing tasks.
//!
//! Each task gets one trial of one arm, and is never paid for twice. The tasks that an
//! earlier call left go into a new run beside its own, so the agent may be updated between the two.

use std::{collections::BTreeMap, path::Path};

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    Arm, Digest, Ending, Evidence, Outcome, Problem, Progress, Purpose, Task, Usd,
};
use skilltrial_report::Gates;

use crate::{
    Client, Error,
    execute::{
        first_question::ask_models, rehearse::loading::check_loading,
        required_tests::require_solutions_tests,
    },
    ops::{resume::options::ResumeOptions, run::record_new_run, run_names::with_random_tail},
    plan::unfit_evals::UnfitEvals,
    plan::{
        prepare::{plan_from_spec, spec_of},
        run_plan::Draft,
    },
    request::options::RunOptions,
    store::{
        layout::META,
        reading::{has_rows, read_evidence, read_meta, read_spec, stored_progress},
    },
};

/// Tasks for one arm.
#[derive(Clone, Copy)]
pub struct SideRun<'a> {
    /// The arm.
    pub arm: &'a Arm,
    /// The tasks.
    pub tasks: &'a [Task],
    /// Holds their bundles.
    pub bundles: &'a BlobStore,
    /// Where its runs are kept. No other tasks, agent or model may have used it.
    pub folder: &'a Path,
}

/// How far a [`SideRun`] has got.
#[derive(Default)]
#[non_exhaustive]
pub struct SideResults {
    /// The graded trials, by their tasks' ids.
    pub graded: BTreeMap<String, SideResult>,
    /// The spend of all its runs, and the ending of the last.
    pub progress: Progress,
    /// The last fault.
    pub fault: Option<String>,
}

/// One graded trial.
#[non_exhaustive]
pub struct SideResult {
    /// What it left.
    pub evidence: Evidence,
    /// Holds the files that `evidence` names.
    pub blobs: BlobStore,
}

impl SideResult {
    /// The text of one of its files. An absent one has none.
    pub fn text_of(&self, file: &Option<Digest>) -> std::io::Result<String> {
        let bytes = file
            .as_ref()
            .map(|blob| self.blobs.read(blob))
            .transpose()?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    }
}

/// Runs those of the tasks that have no graded trial yet, with the agent and limits of `options`.
/// Its cap counts what earlier calls spent. If none is left, it needs no key and no sandbox.
pub async fn side_run(
    client: &Client,
    run: SideRun<'_>,
    options: &RunOptions,
) -> Result<SideResults, Error> {
    let mut results = SideResults::default();
    let mut number = 1;
    let mut place = run.folder.join(number.to_string());
    while place.exists() {
        // Without it, the run was killed before it began.
        if place.join(META).exists() {
            let meta = read_meta(&place)?;
            if meta.coordinator.is_some() && meta.ending.is_none() {
                follow_again(client, &place, results.left_of(options), options).await?;
            }
            results.take_from(&place)?;
        }
        number += 1;
        place = run.folder.join(number.to_string());
    }
    let mut left = run.tasks.to_vec();
    left.retain(|task| !results.graded.contains_key(&task.id));
    let max_spend = results.left_of(options);
    if max_spend == Some(Usd(0)) {
        results.progress.ending = Some(Ending::BudgetSpent);
    } else if !left.is_empty() {
        let options = RunOptions {
            max_spend,
            ..options.for_side_run()
        };
        begin_side_run(
            client,
            SideRun {
                tasks: &left,
                ..run
            },
            &place,
            &options,
        )
        .await?;
        results.take_from(&place)?;
    }
    Ok(results)
}

/// A cluster goes on with a run whose client has gone.
async fn follow_again(
    client: &Client,
    place: &Path,
    max_spend: Option<Usd>,
    options: &RunOptions,
) -> Result<(), Error> {
    let coordinator = options
        .cluster
        .as_ref()
        .map(|cluster| cluster.coordinator.clone());
    let options = ResumeOptions {
        max_spend,
        coordinator,
        ..ResumeOptions::default()
    };
    match client.resume(place, &options).await?.progress.ending {
        Some(_) => Ok(()),
        None => Err(anyhow::anyhow!("{} is still running on its cluster", place.display()).into()),
    }
}

async fn begin_side_run(
    client: &Client,
    SideRun {
        arm,
        tasks,
        bundles,
        ..
    }: SideRun<'_>,
    place: &Path,
    options: &RunOptions,
) -> Result<(), Error> {
    let draft = Draft::new()?;
    let spec = spec_of(options, Purpose::Measure, vec![arm.clone()], tasks.to_vec())?;
    draft.take_bundles(&spec, bundles)?;
    let mut plan = plan_from_spec(client, draft, spec, options).await?;
    require_solutions_tests(client, &mut plan).await?;
    // One rehearsal shows that the agent runs and its model has a price.
    let others = plan.spec.tasks.split_off(1);
    let loading = check_loading(client, &plan, &mut UnfitEvals::default()).await?;
    ask_models(client, &plan, &loading.models).await?;
    plan.spec.tasks.extend(others);
    plan.keep_to_checked_platform(options)?;
    plan.spec.spent_before = client.take_cost_of_questions();
    record_new_run(client, &plan, plan.meta(), place, options).await?;
    Ok(())
}

impl RunOptions {
    /// Without all that concerns only a comparison.
    #[must_use]
    pub fn for_side_run(&self) -> Self {
        let mut cluster = self.cluster.clone();
        if let Some(cluster) = &mut cluster {
            cluster.detach = false;
        }
        Self {
            skills: Vec::new(),
            original_skills: [&self.original_skills[..], &self.all_skills()].concat(),
            arms: Vec::new(),
            variations: Vec::new(),
            placebo: false,
            baseline: None,
            gates: Gates::default(),
            skill_sets: Vec::new(),
            suites: Vec::new(),
            generated: None,
            own_evals: Vec::new(),
            trials: 1,
            until_decided: false,
            reuse: None,
            shard: None,
            run_id: Some(with_random_tail("side")),
            out: None,
            cluster,
            ..self.clone()
        }
    }
}

impl SideResults {
    fn left_of(&self, options: &RunOptions) -> Option<Usd> {
        options.max_spend.map(|cap| cap - self.progress.spent)
    }

    fn take_from(&mut self, place: &Path) -> Result<(), Problem> {
        let meta = read_meta(place)?;
        let (spec, blobs) = read_spec(place, &meta).map_err(|error| damaged(place, error))?;
        let results = match read_evidence(place, &meta) {
            Err(_) if !has_rows(place) => Vec::new(),
            read => read.map_err(|error| damaged(place, error))?,
        };
        let progress = stored_progress(place);
        // A run that was killed may have results that its progress does not count yet.
        let mut metered = Usd(0);
        for result in results {
            let usages = result.evidence.usages(true);
            metered += usages.map(|usage| usage.priced).sum::<Usd>() + result.retried_spend;
            match (&result.evidence.outcome, spec.locate(result.trial)) {
                (Outcome::Fault(fault), _) => self.fault = Some(fault.message.clone()),
                (Outcome::Passed | Outcome::Failed, Some((_, task))) => {
                    let graded = SideResult {
                        evidence: result.evidence,
                        blobs: blobs.clone(),
                    };
                    self.graded.entry(task.id.clone()).or_insert(graded);
                }
                _ => {}
            }
        }
        let sum = &mut self.progress;
        sum.spent += progress.spent.max(metered);
        sum.unpriced |= progress.unpriced || progress.lost > 0;
        sum.unmetered |= progress.unmetered;
        sum.scripted |= progress.scripted || meta.scripted;
        sum.real |= progress.real;
        sum.notional |= progress.notional;
        sum.ending = progress.ending;
        Ok(())
    }
}

fn damaged(place: &Path, error: anyhow::Error) -> Problem {
    Problem::at(
        place,
        format!("{error:#}"),
        "remove it, to have its work done again",
    )
}
