//! Joins the shards of a run into one folder.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use skilltrial_domain::{Problem, text::one_line};
use skilltrial_report::Meta;

use crate::{
    publish::run_copy::{Outputs, copy_runs},
    store::{
        layout::META, reading::has_empty_results, run_folder::RunFolder, stored_run::StoredRun,
    },
};

impl StoredRun {
    /// Copies one run, or merges its shards, into the new folder `out`. The copy has no `state/`.
    ///
    /// If a shard is missing or has no results, the merged run is incomplete.
    pub fn merge(paths: &[PathBuf], out: &Path) -> Result<Self, Problem> {
        RunFolder::check_free(out)?;
        let are_all_empty = paths.iter().all(|path| has_empty_results(path));
        let mut runs = Vec::new();
        for path in paths {
            if are_all_empty || !has_empty_results(path) {
                runs.push(Self::open(path)?);
            }
        }
        let meta = match &runs[..] {
            [only] if paths.len() == 1 => only.meta.clone(),
            shards => Some(merged_meta(shards)?),
        };
        copy_runs(&runs, meta.as_ref(), out, Outputs::Kept)
            .map_err(|error| Problem::unwritable(out, error))?;
        Self::open(out)
    }
}

fn merged_meta(shards: &[StoredRun]) -> Result<Meta, Problem> {
    let mut placed = Vec::new();
    let mut seen = HashSet::new();
    for shard in shards {
        let meta = shard.meta.as_ref().ok_or_else(|| {
            Problem::at(
                &shard.file,
                format!("has no {META} of its own beside it"),
                "name each shard's whole folder",
            )
        })?;
        placed.push((shard.folder(), meta));
    }
    let merged = Meta::merge(
        &placed,
        shards
            .iter()
            .map(|shard| shard.results.rows.len() as u64)
            .sum(),
    )?;
    for shard in shards {
        let mut rows = shard.results.rows.iter();
        if let Some(row) = rows.find(|row| !seen.insert((&row.skill, &row.task, row.trial))) {
            let cause = format!(
                "has a trial that another shard has too: {}",
                one_line(&row.headline())
            );
            return Err(Problem::at(
                &shard.file,
                cause,
                "give each shard only the rows that it wrote",
            ));
        }
    }
    Ok(merged)
}
