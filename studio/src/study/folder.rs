//! A study's folder, and the record that says whose it is.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::FolderLock;
use skilltrial_client::{
    RunOptions, StoredRun,
    internal::{ProgramHashes, setup_of, setups_on_workers, write_json},
};
use skilltrial_domain::{
    Change, Digest, Field, PriceTable, Problem, Setup, Use, format, without_date,
};
use skilltrial_formats::{STUDY_RECORD, read_text};

use super::drift::RunSetups;
use crate::{
    agent::ConfiguredAgent, files::lock_folder, released::ReleasedKeys, stored_batches::run_folders,
};

const LOCK: &str = "study.lock";

/// What makes a study the same study. Its folder has this as `study.json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format_version: u32,
    command: String,
    /// The hash of its skill, its tasks and its own flags.
    key: Digest,
    /// What each of its agents runs under, by role.
    #[serde(default)]
    setups: BTreeMap<String, Setup>,
}

/// A folder that is free for a study, or holds that very study.
pub(crate) struct StudyFolder {
    pub path: PathBuf,
    record: Record,
    released: ReleasedKeys,
    /// By role.
    agents: BTreeMap<String, ConfiguredAgent>,
}

impl StudyFolder {
    /// That is `--out`, or else one under `results/` whose name starts with `stem`.
    pub fn choose(
        command: &str,
        stem: &str,
        key: Digest,
        agents: &[(&str, &ConfiguredAgent)],
        released: ReleasedKeys,
        options: &RunOptions,
    ) -> Result<Self, Problem> {
        let mut hashes = ProgramHashes::default();
        let mut setups = BTreeMap::new();
        let mut by_role = BTreeMap::new();
        for &(role, agent) in agents {
            let setup = setup_of(&agent.spec, &agent.options, &mut hashes)?;
            setups.insert(role.to_owned(), setup);
            by_role.insert(role.to_owned(), agent.clone());
        }
        let record = Record {
            format_version: format::STUDY,
            command: command.to_owned(),
            key,
            setups,
        };
        let mut folder = Self {
            path: PathBuf::new(),
            record,
            released,
            agents: by_role,
        };
        folder.path = match &options.out {
            Some(out) => out.clone(),
            None => folder.usual_path(stem),
        };
        folder.check(&folder.path)?;
        // Its runs know the program even where its record does not.
        let earlier = RunSetups::read(run_folders(&folder.path));
        for setup in folder.record.setups.values() {
            earlier.check(setup, &folder.path)?;
        }
        Ok(folder)
    }

    /// Refuses a cluster on which its next run could differ from its earlier ones.
    pub async fn check_workers(&self) -> Result<(), Problem> {
        let earlier = RunSetups::read(run_folders(&self.path));
        if earlier.is_empty() {
            return Ok(());
        }
        for (role, agent) in &self.agents {
            let agent_hash = self.record.setups[role].agent_hash.clone();
            for (worker, setup) in setups_on_workers(&agent.spec, &agent.options, agent_hash).await
            {
                earlier
                    .check(&setup, &self.path)
                    .map_err(|problem| Problem {
                        cause: format!("{} on the worker {worker}", problem.cause),
                        ..problem
                    })?;
            }
        }
        Ok(())
    }

    pub fn command(&self) -> &str {
        &self.record.command
    }

    /// Whether an earlier call has run anything in it.
    pub fn has_runs(&self) -> bool {
        self.path.join("runs").exists()
    }

    /// Marks the folder as this study's. The caller holds its lock.
    pub fn write_record(&self) -> Result<(), Problem> {
        // Another command may have taken it since it was chosen.
        self.check(&self.path)?;
        write_json(&self.path.join(STUDY_RECORD), &self.record)
            .map_err(|error| Problem::unwritable(&self.path, error))
    }

    fn usual_path(&self, stem: &str) -> PathBuf {
        for key in &self.released.keys {
            let path = path_of(stem, key);
            if path.join(STUDY_RECORD).exists() && self.check(&path).is_ok() {
                return path;
            }
        }
        // An agent that has updated itself, or a new price, gets a refusal and not a second bill.
        let fingerprints: Vec<_> = self
            .record
            .setups
            .values()
            .map(|setup| {
                Setup {
                    agent_hash: None,
                    prices: PriceTable::default(),
                    ..setup.clone()
                }
                .fingerprint(Use::Replay)
            })
            .collect();
        path_of(stem, &Digest::of_json(&(&self.record.key, fingerprints)))
    }

    /// Refuses a folder that holds anything but this very study.
    fn check(&self, folder: &Path) -> Result<(), Problem> {
        let Some(stored) = read_record(folder)? else {
            return check_free(folder);
        };
        if stored.format_version == 1 && self.released.keys.contains(&stored.key) {
            return self.released.check_runs(folder);
        }
        if stored.command == self.record.command
            && let Some(change) = self.change_since(&stored, folder)
        {
            return Err(change.refusal("study").within(folder));
        }
        if stored.key != self.record.key {
            let cause = format!(
                "holds a `{}` with another skill, tasks or flags",
                stored.command
            );
            return Err(Problem::at(
                folder,
                cause,
                "pass the skill, tasks and flags that the study began with, or choose another \
                 folder with --out",
            ));
        }
        Ok(())
    }

    fn change_since(&self, stored: &Record, folder: &Path) -> Option<Change> {
        for (role, now) in &self.record.setups {
            let Some(before) = stored.setups.get(role) else {
                continue;
            };
            for change in before.diff(now) {
                let is_unused =
                    matches!(&change.field, Field::Price(model) if !has_used(folder, model));
                if change.rules_out(Use::Replay) && !is_unused {
                    return Some(change);
                }
            }
        }
        None
    }
}

/// Whether that model has answered in any of the study's runs.
fn has_used(study: &Path, model: &str) -> bool {
    let is_it = |name: &String| {
        [name.to_lowercase(), without_date(&name.to_lowercase())].contains(&model.to_owned())
    };
    for run in run_folders(study).filter_map(|folder| StoredRun::open(&folder).ok()) {
        let mut of_agents = run
            .rows()
            .iter()
            .flat_map(|row| &row.models)
            .map(|used| &used.model);
        let mut priced = run.meta().into_iter().flat_map(|meta| meta.prices.0.keys());
        if of_agents.any(is_it) || priced.any(is_it) {
            return true;
        }
    }
    false
}

fn path_of(stem: &str, key: &Digest) -> PathBuf {
    Path::new("results").join(format!("{stem}-{}", key.short()))
}

fn read_record(folder: &Path) -> Result<Option<Record>, Problem> {
    let path = folder.join(STUDY_RECORD);
    if !path.exists() {
        return Ok(None);
    }
    let record: Record = serde_json::from_str(&read_text(&path)?)
        .map_err(|error| Problem::at(&path, error, "restore the file, or choose another --out"))?;
    if record.format_version > format::STUDY {
        return Err(Problem::at(
            &path,
            "a later release wrote it",
            "upgrade skilltrial",
        ));
    }
    Ok(Some(record))
}

fn check_free(folder: &Path) -> Result<(), Problem> {
    let is_used = match folder.read_dir() {
        Ok(entries) => entries.flatten().any(|entry| entry.file_name() != LOCK),
        Err(_) => folder.exists(),
    };
    if is_used {
        return Err(Problem::at(
            folder,
            "already exists and is not an empty folder",
            "choose another with --out",
        ));
    }
    Ok(())
}

pub(crate) fn lock(folder: &Path) -> Result<FolderLock, Problem> {
    lock_folder(folder, LOCK, "another skilltrial process is using it")
}
