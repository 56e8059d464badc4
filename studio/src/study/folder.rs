//! A study's folder: whose it is, its lock and its reports.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::FolderLock;
use skilltrial_client::{write_atomically, write_json};
use skilltrial_domain::{Digest, Problem, format};
use skilltrial_formats::{STUDY_RECORD, read_text};
use skilltrial_report::Dossier;

use super::Studied;

const LOCK: &str = "study.lock";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format_version: u32,
    command: String,
    /// The hash of all that its findings depend on.
    key: Digest,
}

/// Refuses a folder that holds anything but this very study.
pub(crate) fn check(folder: &Path, key: &Digest) -> Result<(), Problem> {
    let path = folder.join(STUDY_RECORD);
    let remedy = "choose another with --out";
    if !path.exists() {
        let is_used = |entries: fs::ReadDir| entries.flatten().any(|it| it.file_name() != LOCK);
        return match folder.read_dir().map_or(folder.exists(), is_used) {
            true => Err(Problem::at(
                folder,
                "already exists and is not an empty folder",
                remedy,
            )),
            false => Ok(()),
        };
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
    if record.key != *key {
        let cause = format!(
            "holds a `{}` with another skill, tasks or flags",
            record.command
        );
        return Err(Problem::at(
            folder,
            cause,
            format!("give what it had, or {remedy}"),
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

/// Locks the folder, and marks it as this study's.
pub(crate) fn take(folder: &Path, command: &str, key: &Digest) -> Result<FolderLock, Problem> {
    let (lock, unwritable) = (lock(folder)?, |error| Problem::unwritable(folder, error));
    check(folder, key)?;
    let record = Record {
        format_version: format::STUDY,
        command: command.to_owned(),
        key: key.clone(),
    };
    write_json(&folder.join(STUDY_RECORD), &record).map_err(unwritable)?;
    Ok(lock)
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
