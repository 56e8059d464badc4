//! Copies runs' rows and trials' files into a folder that is fit to publish.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

use skilltrial_proto::to_document;
use skilltrial_report::{Meta, Row};

use crate::{
    files::write_json,
    store::{
        layout::{JUDGE_AUDIT, META, RESULTS, TRANSCRIPTS},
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

/// The rows are written last, so a copy that broke off is not taken for a run.
pub(crate) fn copy_runs(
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
            for question in files.questions_on(&row) {
                writeln!(audit, "{question}")?;
            }
        }
        // With no `meta.json`, only a last line that is cut short can say that trials are missing.
        if run.results.partial && meta.is_none() {
            write!(results, "{{")?;
        }
    }
    audit.flush()?;
    results.flush()?;
    if let Some(meta) = meta {
        write_json(&out.join(META), meta)?;
    }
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
    if outputs == Outputs::LeftOut {
        return Ok(());
    }
    let Some((stem, source)) = trial else {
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
    let Ok(metadata) = from.symlink_metadata() else {
        return Ok(());
    };
    if metadata.is_file() {
        fs::copy(from, to)?;
    } else if metadata.is_dir() {
        fs::create_dir_all(to)?;
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}
