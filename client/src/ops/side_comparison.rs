//! A comparison of arms that a program has made, such as versions of one skill.
//!
//! It is an ordinary run in an ordinary folder. Once it is complete and sound it is only ever read
//! again, so that what was decided on its results stays decided.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use skilltrial_bundle::entries_of;
use skilltrial_domain::{Ending, FaultKind, Outcome, Problem, Progress, Purpose, Usd};
use skilltrial_report::Row;
use skilltrial_stats::MAX_FAULT_SHARE;

use crate::{
    Client, Error,
    execute::{rehearse::check_before_spending, required_tests::require_solutions_tests},
    ops::run::measure,
    plan::prepare::make_plan,
    request::options::{Prepared, RunOptions},
    store::{
        layout::META,
        reading::{has_rows, read_evidence, read_meta, stored_progress},
        stored_run::StoredRun,
    },
};

/// How far a comparison of [`Prepared`] arms has got.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct SideComparison {
    /// Its results, once it is complete and faults have taken no large share of any arm.
    pub run: Option<StoredRun>,
    /// Its ending, and its spend with that of any regrading.
    pub progress: Progress,
    /// The last fault.
    pub fault: Option<String>,
    /// Whether any trial lacks only a grade, which `regrade` can give it.
    pub has_ungraded: bool,
}

/// Makes the free checks of a run of those arms and tasks, and builds their images.
pub async fn check_prepared(
    client: &Client,
    prepared: Prepared,
    options: &RunOptions,
) -> Result<(), Error> {
    let options = RunOptions {
        prepared: Some(prepared),
        ..options.for_side_run()
    };
    let mut plan = make_plan(client, &options, None, Purpose::Measure).await?;
    require_solutions_tests(client, &mut plan).await?;
    check_before_spending(client, &mut plan).await
}

/// Runs, goes on with or grows to `options.trials` of each arm on each task. No other arms, tasks or
/// options may have used `folder`.
pub async fn side_comparison(
    client: &Client,
    prepared: Prepared,
    folder: &Path,
    options: &RunOptions,
) -> Result<SideComparison, Error> {
    let planned = read_meta(folder).map_or(0, |meta| meta.trials);
    let mut stored = SideComparison::read(folder)?;
    if planned < options.trials {
        stored.run = None;
    }
    if stored.run.is_some() {
        return Ok(stored);
    }
    if options.max_spend == Some(Usd(0)) {
        stored.progress.ending = Some(Ending::BudgetSpent);
        return Ok(stored);
    }
    // Without it, the run was killed before it began.
    if folder.exists() && !folder.join(META).exists() && !has_rows(folder) {
        fs::remove_dir_all(folder).map_err(|error| Problem::unwritable(folder, error))?;
    }
    let options = RunOptions {
        prepared: Some(prepared),
        trials: planned.max(options.trials),
        until_decided: options.until_decided,
        run_id: None,
        out: Some(folder.to_owned()),
        ..options.for_side_run()
    };
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    measure(client, &options, Some(&name)).await?;
    Ok(SideComparison::read(folder)?)
}

impl SideComparison {
    fn read(folder: &Path) -> Result<Self, Problem> {
        let mut found = Self {
            progress: stored_progress(folder),
            ..Self::default()
        };
        let original = read_meta(folder).unwrap_or_default();
        // Trials that lack only a grade are finished by `regrade`, in a folder of its own.
        let mut regrades = regrades_of(folder);
        found.progress.spent += regrades
            .iter()
            .map(|regrade| stored_progress(regrade).spent)
            .sum();
        // A study's other runs have the first judge and graders, and this one may have grown since.
        regrades.retain(|regrade| {
            read_meta(regrade).is_ok_and(|regraded| {
                original.is_graded_like(&regraded) && regraded.trials >= original.trials
            })
        });
        for place in [folder.to_owned()]
            .into_iter()
            .chain(regrades)
            .filter(|place| has_rows(place))
        {
            let run = StoredRun::open(&place)?;
            let fault = run.rows().iter().rfind(|row| row.is_fault());
            found.fault = fault.and_then(|row| row.error.clone());
            let is_complete = run
                .meta
                .as_ref()
                .is_some_and(|meta| meta.is_finished_with(run.rows().len()));
            if is_complete && has_few_faults(run.rows()) {
                return Ok(Self {
                    run: Some(run),
                    ..found
                });
            }
            found.has_ungraded = has_ungraded(&run);
        }
        Ok(found)
    }
}

/// Each of them is followed by those that were made of it in turn.
fn regrades_of(run: &Path) -> Vec<PathBuf> {
    let mut direct = Vec::from_iter(entries_of(&run.join("regrades")));
    direct.sort();
    let mut all = Vec::new();
    for regrade in direct {
        all.push(regrade.clone());
        if !regrade.is_symlink() {
            all.extend(regrades_of(&regrade));
        }
    }
    all
}

#[derive(Default)]
struct FaultCount {
    faults: f64,
    trials: f64,
}

fn has_few_faults(rows: &[Row]) -> bool {
    let mut arms = BTreeMap::<&str, FaultCount>::new();
    for row in rows {
        let count = arms.entry(&row.skill).or_default();
        count.faults += f64::from(row.is_fault());
        count.trials += 1.0;
    }
    arms.values()
        .all(|count| count.faults <= MAX_FAULT_SHARE * count.trials)
}

fn has_ungraded(run: &StoredRun) -> bool {
    let Some(Ok(results)) = run.meta().map(|meta| read_evidence(run.folder(), meta)) else {
        return false;
    };
    results.iter().any(|result| matches!(&result.evidence.outcome, Outcome::Fault(fault) if fault.kind == FaultKind::Ungraded))
}
