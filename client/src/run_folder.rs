//! Writes a run's folder. Each trial is written as it finishes, so a killed run loses none.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Map, json};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Digest, Problem, RunSpec, TrialResult, text::slug};
use skilltrial_proto::to_document;
use skilltrial_report::{Row, Summary, markdown};

use crate::meta::Meta;

pub(crate) const RESULTS: &str = "results.jsonl";
pub(crate) const META: &str = "meta.json";
pub(crate) const STATE: &str = "state";
pub(crate) const JUDGE_AUDIT: &str = "judge.jsonl";
const TRANSCRIPTS: &str = "transcripts";

pub(crate) struct RunFolder {
    path: PathBuf,
    results: File,
}

impl RunFolder {
    /// Paid results are never written over.
    pub fn check_free(path: &Path) -> Result<(), Problem> {
        match path.read_dir().map_or(path.exists(), |mut entries| entries.next().is_some()) {
            true => Err(Problem::at(
                path,
                "already exists and is not an empty folder",
                "choose another with --out",
            )),
            false => Ok(()),
        }
    }

    pub fn create(path: &Path, meta: &Meta) -> Result<Self, Problem> {
        Self::check_free(path)?;
        let create = || {
            fs::create_dir_all(path.join(TRANSCRIPTS))?;
            // Of two runs that chose one folder at the same moment, this fails one.
            let results = File::create_new(path.join(RESULTS))?;
            write_json(&path.join(META), meta)?;
            io::Result::Ok(Self { path: path.to_owned(), results })
        };
        create().map_err(|error| Problem::unwritable(path, error))
    }

    /// Where the coordinator keeps its store.
    pub fn state(&self) -> PathBuf {
        self.path.join(STATE)
    }

    /// Writes a trial's files, and then its row.
    pub fn add(
        &mut self,
        spec: &RunSpec,
        result: &TrialResult,
        blobs: &BlobStore,
    ) -> anyhow::Result<Row> {
        let mut row =
            Row::new(spec, result).context("the coordinator sent a result of another run")?;
        row.ts = jiff::Timestamp::from_millisecond(result.finished_ms as i64)
            .ok()
            .map(|time| format!("{time:.3}"));
        let (arm, task) =
            (file_name(&row.skill, result.trial.arm), file_name(&row.task, result.trial.task));
        let stem = format!("{TRANSCRIPTS}/{arm}__{task}__{}", row.trial);
        let copy = |blob: &Option<Digest>, suffix: &str| {
            let Some(blob) = blob else { return io::Result::Ok(None) };
            let name = format!("{stem}{suffix}");
            io::copy(
                &mut File::open(blobs.path(blob))?,
                &mut File::create(self.path.join(&name))?,
            )?;
            Ok(Some(name))
        };
        let files = &result.evidence.files;
        row.transcript = copy(&files.transcript, ".jsonl")?;
        row.steps = copy(&files.steps, ".steps.json")?;
        row.diff = copy(&files.diff, ".diff")?;
        row.test_output = copy(&files.test_output, ".tests.txt")?;
        if let Some(outputs) = &files.outputs {
            // The names are the agent's, and one that this disk refuses must not end the run.
            let written =
                blobs.tree(outputs)?.write_files(&self.path.join(format!("{stem}.outputs")));
            written.unwrap_or_else(|error| {
                tracing::warn!("the outputs of {stem} are only in {STATE}/: {error}")
            });
        }
        if let Some(audit) = &files.judge_audit {
            self.add_to_audit(&row, &blobs.read(audit)?)?;
        }
        self.results.write_all(format!("{}\n", to_document(&row)).as_bytes())?;
        Ok(row)
    }

    /// The judge never knew which trial it was asked about. That is added here.
    fn add_to_audit(&self, row: &Row, entries: &[u8]) -> anyhow::Result<()> {
        let mut audit =
            File::options().create(true).append(true).open(self.path.join(JUDGE_AUDIT))?;
        for entry in serde_json::Deserializer::from_slice(entries).into_iter::<Map<_, _>>() {
            let trial = json!({
                "formatVersion": row.format_version,
                "scripted": row.scripted,
                "skill": row.skill,
                "task": row.task,
                "trial": row.trial,
            });
            let line: Map<_, _> =
                trial.as_object().cloned().into_iter().flatten().chain(entry?).collect();
            audit.write_all(format!("{}\n", to_document(&line)).as_bytes())?;
        }
        Ok(())
    }

    pub fn finish(self, meta: &Meta, summary: &Summary) -> anyhow::Result<()> {
        let finish = || {
            self.results.sync_all()?;
            write_json(&self.path.join(META), meta)?;
            write_reports(&self.path, summary)
        };
        finish().with_context(|| format!("cannot write the reports in {}", self.path.display()))
    }
}

pub(crate) fn write_reports(folder: &Path, summary: &Summary) -> io::Result<()> {
    write_json(&folder.join("summary.json"), summary)?;
    write_atomically(&folder.join("report.md"), &markdown(summary))
}

/// A reader sees the old file or the new one, never a part.
pub(crate) fn write_atomically(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_atomically(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// An id as part of a file name. One that had to be altered gets its index, to stay distinct.
fn file_name(id: &str, index: u32) -> String {
    match slug(id) {
        same if same == id && !id.contains("__") && id.is_ascii() => same,
        altered => format!("{}~{index}", skilltrial_domain::text::clip(&altered, 24)),
    }
}
