//! Writes a run's folder. Each trial is written as it finishes, so a killed run loses none.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufRead, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Map, json};
use skilltrial_bundle::{BlobStore, FolderLock, private_folder};
use skilltrial_coordinator::stored_blobs;
use skilltrial_domain::{Digest, Problem, RunSpec, TrialResult};
use skilltrial_proto::to_document;
use skilltrial_report::{Meta, Row, RunView, Status, Summary, time_of};

use crate::{
    execute::follow::CANCEL,
    files::write_json,
    plan::run_plan::RunPlan,
    store::{
        layout::{
            EVIDENCE, JUDGE_AUDIT, LOCK, META, PROGRESS, RESULTS, STATE, TRANSCRIPTS, trial_name,
        },
        reading::has_rows,
        reports::write_reports,
    },
};

/// The files that have a line for each result.
const LISTS: [&str; 3] = [EVIDENCE, JUDGE_AUDIT, RESULTS];

/// A run's folder, which no other process writes to meanwhile.
pub(crate) struct RunFolder {
    pub path: PathBuf,
    /// While set, the lists are written afresh beside the old ones.
    pub is_catching_up: bool,
    keeps_evidence: bool,
    _lock: FolderLock,
}

impl RunFolder {
    /// Paid results are never written over.
    pub fn check_free(path: &Path) -> Result<(), Problem> {
        let is_taken = match path.read_dir() {
            Ok(mut entries) => entries.next().is_some(),
            Err(_) => path.exists(),
        };
        if is_taken {
            return Err(Problem::at(
                path,
                "already exists and is not an empty folder",
                "choose another with --out",
            ));
        }
        Ok(())
    }

    /// Once this returns, the folder has all that `resume` needs.
    pub fn create(path: &Path, meta: &Meta, plan: &RunPlan) -> Result<Self, Problem> {
        Self::check_free(path)?;
        let unwritable = |error| Problem::unwritable(path, error);
        private_folder(&path.join(STATE)).map_err(unwritable)?;
        let folder = Self::lock(path, meta)?;
        folder.write_first_files(meta, plan).map_err(unwritable)?;
        Ok(folder)
    }

    fn write_first_files(&self, meta: &Meta, plan: &RunPlan) -> io::Result<()> {
        // Of two runs that chose one folder at the same moment, this fails one.
        File::create_new(self.path.join(RESULTS))?;
        self.write_plan(meta, plan)
    }

    /// Makes a larger plan the folder's. Its store follows when the run goes on.
    pub fn grow(&self, meta: &Meta, plan: &RunPlan) -> Result<(), Problem> {
        self.write_plan(meta, plan)
            .map_err(|error| Problem::unwritable(&self.path, error))
    }

    fn write_plan(&self, meta: &Meta, plan: &RunPlan) -> io::Result<()> {
        let blobs = stored_blobs(&self.state())?;
        for digest in plan.spec.bundles() {
            blobs.copy_from(&plan.bundles, digest)?;
        }
        blobs.put(to_document(&plan.spec).as_bytes())?;
        write_json(&self.path.join(META), meta)
    }

    /// A folder may be a stranger's, and a link in it would turn our reads and writes on other files.
    pub fn check_has_no_link(path: &Path) -> Result<(), Problem> {
        let mut pending = vec![path.to_owned()];
        while let Some(folder) = pending.pop() {
            let unreadable = |error| Problem::unreadable(&folder, error);
            for entry in folder.read_dir().map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                match entry.file_type().map_err(unreadable)? {
                    kind if kind.is_dir() => pending.push(entry.path()),
                    kind if kind.is_file() => {}
                    _ => {
                        return Err(Problem::at(
                            &entry.path(),
                            "is a link or a device, which no run writes",
                            "remove it from the run's folder",
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether a coordinator has ever had its run.
    pub fn was_submitted(&self) -> bool {
        has_rows(&self.path) || self.path.join(PROGRESS).exists()
    }

    /// Takes up the folder of an earlier run. Its lists stay until the new ones are as complete.
    pub fn reopen(path: &Path, meta: &Meta) -> Result<Self, Problem> {
        let folder = Self {
            is_catching_up: true,
            ..Self::lock(path, meta)?
        };
        for list in LISTS {
            let _ = fs::remove_file(folder.list(list));
        }
        let _ = fs::remove_file(folder.state().join(CANCEL));
        Ok(folder)
    }

    fn lock(path: &Path, meta: &Meta) -> Result<Self, Problem> {
        let lock = fs::create_dir_all(path.join(TRANSCRIPTS))
            .and_then(|()| FolderLock::try_take(&path.join(LOCK)));
        let lock = lock
            .map_err(|error| Problem::unwritable(path, error))?
            .ok_or_else(|| {
                Problem::at(
                    path,
                    "another skilltrial is writing to it",
                    "wait for that process, or stop it with Ctrl-C; `skilltrial status` shows \
                     the run's progress",
                )
            })?;
        Ok(Self {
            path: path.to_owned(),
            is_catching_up: false,
            keeps_evidence: meta.coordinator.is_some(),
            _lock: lock,
        })
    }

    pub fn is_in_use(path: &Path) -> bool {
        let lock = path.join(LOCK);
        lock.exists() && FolderLock::try_take(&lock).is_ok_and(|lock| lock.is_none())
    }

    /// Where the coordinator keeps its store.
    pub fn state(&self) -> PathBuf {
        self.path.join(STATE)
    }

    /// When each graded trial ended, by the rows that the folder had when it was reopened.
    pub fn graded_before(&self) -> HashMap<(String, String, u32), Option<String>> {
        let file = File::open(self.path.join(RESULTS)).into_iter();
        let lines = file.flat_map(|file| io::BufReader::new(file).lines().map_while(Result::ok));
        let rows = lines.filter_map(|line| serde_json::from_str::<Row>(&line).ok());
        let graded = rows.filter(|row| row.status != Some(Status::Fault));
        graded
            .map(|row| ((row.skill, row.task, row.trial), row.ts))
            .collect()
    }

    /// Puts the new lists in the place of the old.
    pub fn caught_up(&mut self) -> io::Result<()> {
        File::options()
            .create(true)
            .append(true)
            .open(self.list(RESULTS))?
            .sync_all()?;
        for name in LISTS {
            let old = self.path.join(name);
            let new = self.list(name);
            if new.exists() {
                fs::rename(new, old)?;
            } else {
                let _ = fs::remove_file(old);
            }
        }
        self.is_catching_up = false;
        Ok(())
    }

    fn list(&self, name: &str) -> PathBuf {
        self.path.join(format!(
            "{name}{}",
            if self.is_catching_up { ".new" } else { "" }
        ))
    }

    fn append(&self, list: &str, line: &impl Serialize) -> io::Result<()> {
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(self.list(list))?;
        file.write_all(format!("{}\n", to_document(line)).as_bytes())
    }

    /// Writes a trial's files, and then its row.
    pub fn add(
        &self,
        spec: &RunSpec,
        result: &TrialResult,
        blobs: &BlobStore,
    ) -> anyhow::Result<Row> {
        let mut row =
            Row::new(spec, result).context("the coordinator sent a result of another run")?;
        row.ts = time_of(result.finished_ms);
        let stem = format!(
            "{TRANSCRIPTS}/{}",
            trial_name(&row, result.trial.arm, result.trial.task)
        );
        let files = &result.evidence.files;
        row.transcript = self.copy_blob(blobs, &files.transcript, format!("{stem}.jsonl"))?;
        row.steps = self.copy_blob(blobs, &files.steps, format!("{stem}.steps.json"))?;
        if row.lacks_activity()
            && let Some(steps) = &files.steps
            && let Ok(transcript) = serde_json::from_slice(&blobs.read(steps)?)
        {
            row.add_activity(&transcript);
        }
        row.diff = self.copy_blob(blobs, &files.diff, format!("{stem}.diff"))?;
        row.test_output = self.copy_blob(blobs, &files.test_output, format!("{stem}.tests.txt"))?;
        for (suffix, outputs) in [("outputs", &files.outputs), ("records", &files.records)] {
            let Some(outputs) = outputs else { continue };
            // The names are the agent's, and one that this disk refuses must not end the run.
            let folder = self.path.join(format!("{stem}.{suffix}"));
            let _ = fs::remove_dir_all(&folder);
            if let Err(error) = blobs.tree(outputs)?.write_files(&folder) {
                tracing::warn!("the {suffix} of {stem} are only in {STATE}/: {error}");
            }
        }
        if let Some(audit) = &files.judge_audit {
            self.add_to_audit(&row, &blobs.read(audit)?)?;
        }
        if self.keeps_evidence {
            self.append(EVIDENCE, result)?;
        }
        self.append(RESULTS, &row)?;
        Ok(row)
    }

    /// Copies the blob, if there is one, to the file `name`, and returns that name.
    fn copy_blob(
        &self,
        blobs: &BlobStore,
        blob: &Option<Digest>,
        name: String,
    ) -> io::Result<Option<String>> {
        let Some(blob) = blob else {
            return Ok(None);
        };
        io::copy(
            &mut File::open(blobs.path(blob))?,
            &mut File::create(self.path.join(&name))?,
        )?;
        Ok(Some(name))
    }

    /// The judge never knew which trial it was asked about. That is added here.
    fn add_to_audit(&self, row: &Row, entries: &[u8]) -> anyhow::Result<()> {
        for entry in serde_json::Deserializer::from_slice(entries).into_iter::<Map<_, _>>() {
            let trial = json!({
                "formatVersion": row.format_version,
                "scripted": row.scripted,
                "notional": row.notional,
                "skill": row.skill,
                "task": row.task,
                "trial": row.trial,
            });
            let line: Map<_, _> = trial
                .as_object()
                .cloned()
                .into_iter()
                .flatten()
                .chain(entry?)
                .collect();
            self.append(JUDGE_AUDIT, &line)?;
        }
        Ok(())
    }

    /// The rows that were added. They are kept only on the disk while a run goes on.
    pub fn rows(&self) -> anyhow::Result<Vec<Row>> {
        let path = self.list(RESULTS);
        if self.is_catching_up && !path.exists() {
            return Ok(Vec::new());
        }
        let file = File::open(&path)?;
        let rows = serde_json::Deserializer::from_reader(io::BufReader::new(file)).into_iter();
        rows.collect::<Result<_, _>>()
            .with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn finish(self, meta: &Meta, summary: &Summary, rows: &[Row]) -> anyhow::Result<()> {
        self.write_last_files(meta, summary, rows)
            .with_context(|| format!("cannot write the reports in {}", self.path.display()))
    }

    fn write_last_files(&self, meta: &Meta, summary: &Summary, rows: &[Row]) -> io::Result<()> {
        File::open(self.path.join(RESULTS))?.sync_all()?;
        write_json(&self.path.join(META), meta)?;
        let run = RunView {
            summary,
            rows,
            meta: Some(meta),
        };
        write_reports(&self.path, run, false)
    }
}
