//! Runs that are a means to something else, such as writing tasks, and what a program needs to
//! put one together.
//!
//! Each task gets one trial of one arm, and is never paid for twice. The tasks that an
//! earlier call left go into a new run beside its own, so the agent may be updated between the two.

use std::{collections::BTreeMap, path::Path};

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    Arm, Caveat, Digest, Ending, Evidence, Outcome, Problem, Progress, Purpose, RunSpec, Task, Usd,
};

use crate::{
    Client, Error,
    execute::{
        first_question::ask_models, rehearse::check_loading,
        required_tests::require_solutions_tests,
    },
    ops::{
        resume::{ResumeOptions, read_meta},
        run::{begin, with_random_tail},
    },
    plan::{
        models::choose_models,
        prepare::{equip, spec_of},
        run_plan::Draft,
        task_fit::check_graders_can_work,
    },
    request::{
        arms::read_arms,
        intake::read_with,
        options::RunOptions,
        provider::Keys,
        suites::{read_folder, read_tasks},
    },
    store::run_folder::{META, PROGRESS, RESULTS, read_evidence, read_spec},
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

/// The arms that `options` names, without the baseline, and how they differ from their
/// sources. Their files go into `bundles`.
pub fn read_skills(
    client: &Client,
    options: &RunOptions,
    bundles: &BlobStore,
) -> Result<(Vec<Arm>, Vec<Caveat>), Problem> {
    read_with(client, bundles, options, |intake| {
        let arms = read_arms(client, options, &[], intake)?;
        Ok((arms, intake.caveats.clone()))
    })
}

/// The tasks in a folder. Their files go into `bundles`.
pub fn read_task_folder(
    client: &Client,
    folder: &Path,
    bundles: &BlobStore,
) -> Result<Vec<Task>, Problem> {
    read_with(client, bundles, &RunOptions::default(), |intake| {
        read_folder(folder, &[], intake)
    })
}

/// The tasks that `options` chooses. Their files go into `bundles`.
pub fn read_chosen_tasks(
    client: &Client,
    options: &RunOptions,
    bundles: &BlobStore,
) -> Result<Vec<Task>, Problem> {
    let scratch = crate::request::assets::scratch()?;
    read_with(client, bundles, options, |intake| {
        read_tasks(options, None, scratch.path(), intake)
    })
}

/// The models and prices of a run of this task, or why it could not be run. It needs no key.
pub fn resolve_models(options: &RunOptions, task: Task) -> Result<RunSpec, Problem> {
    let mut spec = spec_of(options, Purpose::Measure, vec![Arm::baseline()], vec![task])?;
    choose_models(&mut spec, options, &Keys::Promised)?;
    check_graders_can_work(&spec).map(|()| spec)
}

/// Runs those of the tasks that have no graded trial yet, with the agent and limits of `options`.
/// Its cap counts what earlier calls spent. If none is left, it needs no key and no sandbox.
pub async fn side_run(
    client: &Client,
    run: SideRun<'_>,
    options: &RunOptions,
) -> Result<SideResults, Error> {
    let mut results = SideResults::default();
    let mut places = (1..).map(|number| run.folder.join(number.to_string()));
    let mut next_place = || places.next().expect("the numbers do not end");
    let mut place = next_place();
    while place.exists() {
        // Without it, the run was killed before it began.
        if place.join(META).exists() {
            let meta = read_meta(&place)?;
            if meta.coordinator.is_some() && meta.ending.is_none() {
                follow_again(client, &place, results.left_of(options), options).await?;
            }
            results.take_from(&place)?;
        }
        place = next_place();
    }
    let is_left = |task: &&Task| !results.graded.contains_key(&task.id);
    let left = Vec::from_iter(run.tasks.iter().filter(is_left).cloned());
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
        None => Err(anyhow::anyhow!("{} goes on, on its cluster", place.display()).into()),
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
    for digest in spec.bundles() {
        draft
            .bundles
            .copy_from(bundles, digest)
            .map_err(anyhow::Error::from)?;
    }
    let mut setup = equip(client, draft, spec, options).await?;
    require_solutions_tests(client, &mut setup).await?;
    // One rehearsal shows that the agent runs and its model has a price.
    let others = setup.spec.tasks.split_off(1);
    let loading = check_loading(client, &setup).await?;
    ask_models(client, &setup, &loading.models).await?;
    setup.spec.tasks.extend(others);
    setup.keep_to_checked_platform(options)?;
    setup.spec.spent_before = client.take_cost_of_questions();
    begin(client, &setup, setup.meta(), place, options)
        .await
        .map(drop)
}

impl RunOptions {
    /// Without all that concerns only a comparison.
    #[must_use]
    pub fn for_side_run(&self) -> Self {
        let mut cluster = self.cluster.clone();
        cluster
            .iter_mut()
            .for_each(|cluster| cluster.detach = false);
        Self {
            skills: Vec::new(),
            original_skills: [&self.original_skills[..], &self.skills].concat(),
            skill_sets: Vec::new(),
            suites: Vec::new(),
            generated: None,
            trials: 1,
            until_decided: false,
            shard: None,
            run_id: Some(with_random_tail("side")),
            out: None,
            cluster,
            ..self.clone()
        }
    }
}

/// How far the run in a folder had got when it was last recorded.
pub fn stored_progress(folder: &Path) -> Progress {
    let stored = std::fs::read(folder.join(PROGRESS)).unwrap_or_default();
    serde_json::from_slice(&stored).unwrap_or_default()
}

impl SideResults {
    fn left_of(&self, options: &RunOptions) -> Option<Usd> {
        options.max_spend.map(|cap| cap - self.progress.spent)
    }

    fn take_from(&mut self, place: &Path) -> Result<(), Problem> {
        let damaged = |error: anyhow::Error| {
            Problem::at(
                place,
                format!("{error:#}"),
                "remove it, to have its work done again",
            )
        };
        let meta = read_meta(place)?;
        let (spec, blobs) = read_spec(place, &meta).map_err(damaged)?;
        let has_rows = place
            .join(RESULTS)
            .metadata()
            .is_ok_and(|file| file.len() > 0);
        let results = match read_evidence(place, &meta) {
            Err(_) if !has_rows => Vec::new(),
            read => read.map_err(damaged)?,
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
        sum.notional |= progress.notional;
        sum.ending = progress.ending;
        Ok(())
    }
}
