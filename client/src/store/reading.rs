//! Reads what a run has left in its folder.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use anyhow::Context;
use skilltrial_bundle::BlobStore;
use skilltrial_coordinator::{stored_blobs, stored_results, stored_spec};
use skilltrial_domain::{Problem, Progress, RunSpec, Task, TrialResult};
use skilltrial_formats::STUDY_RECORD;
use skilltrial_report::Meta;

use crate::store::layout::{EVIDENCE, META, PROGRESS, RESULTS, STATE};

pub(crate) fn read_meta(folder: &Path) -> Result<Meta, Problem> {
    Meta::read(&folder.join(META)).map_err(|error| {
        if folder.join(STUDY_RECORD).exists() {
            let remedy = "repeat the command that began the study; it continues from where it \
                stopped";
            return Problem::at(folder, "holds a study of several runs", remedy);
        }
        let remedy = "name a run's own folder, such as results/<run id>, or give a run's id with --coordinator";
        Problem::at(&folder.join(META), format!("{error:#}"), remedy)
    })
}

/// The spec of the run in `folder`, and the store that holds its bundles.
pub(crate) fn read_spec(folder: &Path, meta: &Meta) -> anyhow::Result<(RunSpec, BlobStore)> {
    anyhow::ensure!(folder.join(STATE).is_dir(), "{STATE}/ is missing");
    let digest = meta
        .spec_hash
        .as_ref()
        .with_context(|| format!("{META} names no spec"))?;
    let blobs = stored_blobs(&folder.join(STATE))?;
    let spec = stored_spec(&blobs, digest)?;
    anyhow::ensure!(spec.id == meta.run_id, "its spec is damaged");
    Ok((spec, blobs))
}

/// Every result of the run in `folder`, with its evidence.
pub(crate) fn read_evidence(folder: &Path, meta: &Meta) -> anyhow::Result<Vec<TrialResult>> {
    if meta.coordinator.is_none() {
        return stored_results(&folder.join(STATE), &meta.run_id);
    }
    let file = File::open(folder.join(EVIDENCE)).context("no trial has been collected")?;
    let results = serde_json::Deserializer::from_reader(io::BufReader::new(file)).into_iter();
    results
        .collect::<Result<_, _>>()
        .context("it is cut short; `skilltrial resume --collect` repairs it")
}

/// How far the run in a folder had got when it was last recorded.
pub fn stored_progress(folder: &Path) -> Progress {
    let stored = fs::read(folder.join(PROGRESS)).unwrap_or_default();
    serde_json::from_slice(&stored).unwrap_or_default()
}

/// Whether any trial has its row.
pub(crate) fn has_rows(folder: &Path) -> bool {
    folder
        .join(RESULTS)
        .metadata()
        .is_ok_and(|file| file.len() > 0)
}

/// Whether it has a file of rows, with nothing in it.
pub(crate) fn has_empty_results(folder: &Path) -> bool {
    folder
        .join(RESULTS)
        .metadata()
        .is_ok_and(|file| file.len() == 0)
}

/// The tasks of the run in `folder`, or none if they can't be read.
pub fn stored_tasks(folder: &Path) -> Vec<Task> {
    let stored = read_meta(folder)
        .ok()
        .and_then(|meta| read_spec(folder, &meta).ok());
    stored.map(|(spec, _)| spec.tasks).unwrap_or_default()
}
