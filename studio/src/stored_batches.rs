//! Finds the runs in the batches that earlier work has stored.

use std::{
    iter,
    path::{Path, PathBuf},
};

use skilltrial_bundle::entries_of;
use skilltrial_report::Meta;

/// The folders that may be runs. A comparison is one run, and any other batch holds one for each call.
pub(crate) fn runs_of(batch: &Path) -> impl Iterator<Item = PathBuf> {
    iter::once(batch.to_owned()).chain(entries_of(batch))
}

/// The folders that may hold a run, in all the batches of a study.
pub(crate) fn run_folders(study: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries_of(&study.join("runs")).flat_map(|batch| Vec::from_iter(runs_of(&batch)))
}

/// The records of those of the folders that are runs.
pub(crate) fn metas_of(runs: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = Meta> {
    runs.filter_map(|run| Meta::read(&run.join("meta.json")).ok())
}
