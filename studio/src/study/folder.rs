//! A study's folder: whose it is, its lock and its reports.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::FolderLock;
use skilltrial_client::{
    RunOptions,
    internal::{setup_of, write_atomically, write_json},
};
use skilltrial_domain::{Digest, Problem, Setup, Use, format};
use skilltrial_formats::{STUDY_RECORD, read_text};
use skilltrial_report::Dossier;

use super::Studied;

use crate::{hand::ConfiguredAgent, released::ReleasedKeys};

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
        let mut setups = BTreeMap::new();
        for (role, agent) in agents {
            setups.insert((*role).to_owned(), setup_of(&agent.cast, &agent.options)?);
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
        };
        folder.path = match &options.out {
            Some(out) => out.clone(),
            None => folder.usual_path(stem),
        };
        folder.check(&folder.path)?;
        Ok(folder)
    }

    /// Locks the folder, and marks it as this study's.
    pub fn take(&self) -> Result<FolderLock, Problem> {
        let lock = lock(&self.path)?;
        self.check(&self.path)?;
        write_json(&self.path.join(STUDY_RECORD), &self.record)
            .map_err(|error| Problem::unwritable(&self.path, error))?;
        Ok(lock)
    }

    fn usual_path(&self, stem: &str) -> PathBuf {
        for key in &self.released.keys {
            let path = path_of(stem, key);
            if path.join(STUDY_RECORD).exists() && self.check(&path).is_ok() {
                return path;
            }
        }
        // An agent that has updated itself gets a refusal, and not a second bill in a new folder.
        let fingerprints: Vec<_> = self
            .record
            .setups
            .values()
            .map(|setup| {
                Setup {
                    agent_hash: None,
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
        for (role, now) in &self.record.setups {
            let before = stored.setups.get(role);
            if stored.command == self.record.command
                && let Some(change) = before.and_then(|before| before.conflict(now, Use::Replay))
            {
                return Err(change.refusal("study").within(folder));
            }
        }
        if stored.key != self.record.key {
            let cause = format!(
                "holds a `{}` with another skill, tasks or flags",
                stored.command
            );
            return Err(Problem::at(
                folder,
                cause,
                "give what it had, or choose another with --out",
            ));
        }
        Ok(())
    }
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
        .map_err(|error| Problem::at(&path, error, "put it back, or choose another --out"))?;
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

/// Keeps two commands from paying for the same work.
pub(crate) fn lock(folder: &Path) -> Result<FolderLock, Problem> {
    let lock = fs::create_dir_all(folder).and_then(|()| FolderLock::try_take(&folder.join(LOCK)));
    lock.map_err(|error| Problem::unwritable(folder, error))?
        .ok_or_else(|| {
            Problem::at(
                folder,
                "another skilltrial is at work in it",
                "wait for that one",
            )
        })
}

impl<Findings: Serialize> Studied<Findings> {
    /// Writes the findings into `folder`, for programs and for people.
    pub(crate) fn write(
        command: &str,
        findings: Findings,
        dossier: Dossier,
        folder: &Path,
    ) -> Result<Self, Problem> {
        let cost = dossier.cost;
        let folder = folder.to_owned();
        let studied = Self {
            format_version: format::FINDINGS,
            scripted: cost.scripted,
            findings,
            caveats: dossier.caveats.clone(),
            cost,
            folder,
            dossier,
        };
        let Self {
            folder, dossier, ..
        } = &studied;
        let write = || {
            write_json(&folder.join(format!("{command}.json")), &studied)?;
            write_atomically(&folder.join("report.md"), &dossier.markdown())?;
            write_atomically(&folder.join("index.html"), &dossier.html())
        };
        write().map_err(|error| Problem::unwritable(folder, error))?;
        Ok(studied)
    }
}
