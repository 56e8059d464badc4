//! A study's folder: whose it is, its lock and its reports.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::FolderLock;
use skilltrial_client::{write_atomically, write_json};
use skilltrial_domain::{Digest, FORMAT_VERSION, Problem};
use skilltrial_formats::{STUDY_RECORD, read_text};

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
pub(super) fn check(folder: &Path, key: &Digest) -> Result<(), Problem> {
    let (path, remedy) = (folder.join(STUDY_RECORD), "choose another with --out");
    if !path.exists() {
        let is_used = |entries: fs::ReadDir| entries.flatten().any(|it| it.file_name() != LOCK);
        return match folder.read_dir().map_or(folder.exists(), is_used) {
            true => Err(Problem::at(folder, "already exists and is not an empty folder", remedy)),
            false => Ok(()),
        };
    }
    let record: Record = serde_json::from_str(&read_text(&path)?)
        .map_err(|error| Problem::at(&path, error, "put it back, or choose another --out"))?;
    if record.format_version > FORMAT_VERSION {
        return Err(Problem::at(&path, "a later release wrote it", "upgrade skilltrial"));
    }
    if record.key != *key {
        let cause = format!("holds a `{}` with another skill, tasks or flags", record.command);
        return Err(Problem::at(folder, cause, format!("give what it had, or {remedy}")));
    }
    Ok(())
}

/// Keeps two commands from paying for the same work.
pub(super) fn take(folder: &Path, command: &str, key: &Digest) -> Result<FolderLock, Problem> {
    let unwritable = |error| Problem::unwritable(folder, error);
    let lock = fs::create_dir_all(folder).and_then(|()| FolderLock::try_take(&folder.join(LOCK)));
    let lock = lock.map_err(unwritable)?.ok_or_else(|| {
        Problem::at(folder, "another skilltrial is at work in it", "wait for that one")
    })?;
    check(folder, key)?;
    let record =
        Record { format_version: FORMAT_VERSION, command: command.to_owned(), key: key.clone() };
    write_json(&folder.join(STUDY_RECORD), &record).map_err(unwritable)?;
    Ok(lock)
}

pub(super) fn write_reports(
    command: &str,
    studied: &Studied<impl Serialize>,
) -> Result<(), Problem> {
    let Studied { folder, dossier, .. } = studied;
    let write = || {
        write_json(&folder.join(format!("{command}.json")), studied)?;
        write_atomically(&folder.join("report.md"), &dossier.markdown())?;
        write_atomically(&folder.join("index.html"), &dossier.html())
    };
    write().map_err(|error| Problem::unwritable(folder, error))
}
