//! Makes a run folder that is fit to publish: of one run, or of all its shards.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use skilltrial_domain::{Problem, text::one_line};
use skilltrial_proto::to_document;
use skilltrial_report::{Meta, Row};

use crate::{
    files::write_json,
    store::{
        run_folder::{JUDGE_AUDIT, META, RESULTS, RunFolder, TRANSCRIPTS},
        stored_run::StoredRun,
        trial_files::TrialFiles,
    },
};

/// Whether a copy has the files that agents made, which a web server would serve as pages.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outputs {
    Kept,
    LeftOut,
}

impl StoredRun {
    /// Copies one run, or merges its shards, into the new folder `out`. The copy has no `state/`.
    ///
    /// If a shard is missing or has no results, the merged run is incomplete.
    pub fn merge(paths: &[PathBuf], out: &Path) -> Result<Self, Problem> {
        RunFolder::check_free(out)?;
        let is_empty =
            |path: &&PathBuf| path.join(RESULTS).metadata().is_ok_and(|it| it.len() == 0);
        let is_spared = |path: &&PathBuf| is_empty(path) && !paths.iter().all(|it| is_empty(&it));
        let runs = paths
            .iter()
            .filter(|path| !is_spared(path))
            .map(|path| Self::open(path));
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        let meta = match &runs[..] {
            [only] if paths.len() == 1 => only.meta.clone(),
            shards => Some(merged_meta(shards)?),
        };
        copy(&runs, meta.as_ref(), out, Outputs::Kept)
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
        shards.iter().map(|it| it.results.rows.len() as u64).sum(),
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

/// The rows are written last, so a copy that broke off is not taken for a run.
pub(crate) fn copy(
    runs: &[StoredRun],
    meta: Option<&Meta>,
    out: &Path,
    outputs: Outputs,
) -> io::Result<()> {
    fs::create_dir_all(out.join(TRANSCRIPTS))?;
    let unfinished = out.join(format!("{RESULTS}.new"));
    let mut results = BufWriter::new(File::create_new(&unfinished)?);
    let mut audit = BufWriter::new(File::create_new(out.join(JUDGE_AUDIT))?);
    for run in runs {
        let files = TrialFiles::of(run.folder());
        for row in &run.results.rows {
            let mut row = row.clone();
            copy_files(&mut row, &files, out, outputs)?;
            row.run_id = meta.map(|meta| meta.run_id.clone()).or(row.run_id);
            writeln!(results, "{}", to_document(&row))?;
            files
                .questions_on(&row)
                .iter()
                .try_for_each(|question| writeln!(audit, "{question}"))?;
        }
        // With no `meta.json`, only a last line that is cut short can say that trials are missing.
        if run.results.partial && meta.is_none() {
            write!(results, "{{")?;
        }
    }
    audit.flush()?;
    results.flush()?;
    meta.iter()
        .try_for_each(|meta| write_json(&out.join(META), meta))?;
    fs::rename(unfinished, out.join(RESULTS))
}

/// Copies the files that the row names, and takes out of it those that are missing.
fn copy_files(row: &mut Row, files: &TrialFiles, out: &Path, outputs: Outputs) -> io::Result<()> {
    let named = [
        (&mut row.transcript, ".jsonl"),
        (&mut row.steps, ".steps.json"),
        (&mut row.diff, ".diff"),
        (&mut row.test_output, ".tests.txt"),
    ];
    let mut trial = None;
    for (field, suffix) in named {
        let Some(source) = field.take().and_then(|name| files.path(&name)) else {
            continue;
        };
        let stem = source
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(suffix));
        let Some(stem) = stem else { continue };
        fs::copy(
            &source,
            out.join(field.insert(format!("{TRANSCRIPTS}/{stem}{suffix}"))),
        )?;
        trial = Some((stem.to_owned(), source.clone()));
    }
    let Some((stem, source)) = trial.filter(|_| outputs == Outputs::Kept) else {
        return Ok(());
    };
    for name in ["outputs", "records"].map(|suffix| format!("{stem}.{suffix}")) {
        copy_tree(
            &source.with_file_name(&name),
            &out.join(TRANSCRIPTS).join(&name),
        )?;
    }
    Ok(())
}

/// Links are left out, since they could lead to any file of the user's.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    match from.symlink_metadata() {
        Ok(it) if it.is_file() => fs::copy(from, to).map(drop),
        Ok(it) if it.is_dir() => {
            fs::create_dir_all(to)?;
            from.read_dir()?.try_for_each(|entry| {
                let name = entry?.file_name();
                copy_tree(&from.join(&name), &to.join(&name))
            })
        }
        _ => Ok(()),
    }
}
