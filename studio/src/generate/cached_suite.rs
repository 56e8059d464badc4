//! Where a skill's generations are kept: `NAME@KEY/NUMBER/`, with the work and the suites made of it.
//!
//! Invariant: nothing here is replaced, since it was paid for and a user may have edited it. A suite
//! appears whole, by a rename, and generating afresh takes the next number.

use std::{
    fs,
    path::{Path, PathBuf},
};

use skilltrial_bundle::{FolderLock, FolderReader, Links, Node, Tree, entries_of};
use skilltrial_client::internal::kept_folder;
use skilltrial_domain::{Digest, Problem, format, text::slug};
use skilltrial_formats::{TASK_SCHEMA, read_text};

use super::{Generation, draft::Draft};
use crate::{
    agent::ConfiguredAgent,
    files::{json_file, lock_folder, write_new_folder},
    stored_batches::run_folders,
};

const RECORD: &str = "generation.json";
const SUITE: &str = "suite-";

pub(super) struct CachedSuite {
    /// The generation's work.
    pub folder: PathBuf,
    suite: PathBuf,
}

impl CachedSuite {
    /// `key_for` makes the key of the generator's identity. A refresh goes on with a generation
    /// that has no suite yet.
    pub fn find(
        name: &str,
        generator: &ConfiguredAgent,
        key_for: impl Fn(&Digest) -> Digest,
        calibrator: Option<&ConfiguredAgent>,
        refresh: bool,
    ) -> Result<Self, Problem> {
        let cache = kept_folder("generated")?;
        let identity = generator.find_identity(|identity| {
            let root = root_of(&cache, name, &key_for(identity));
            let runs = entries_of(&root).flat_map(|generation| run_folders(&generation));
            root.exists().then(|| runs.collect())
        });
        let root = root_of(&cache, name, &key_for(&identity));
        let numbers =
            entries_of(&root).filter_map(|path| path.file_name()?.to_str()?.parse::<u32>().ok());
        let latest = numbers.max().unwrap_or(1);
        let is_done = refresh && has_suite(&root.join(latest.to_string()));
        let folder = root.join(latest.saturating_add(is_done.into()).to_string());
        Ok(Self {
            suite: find_suite(&folder, calibrator),
            folder,
        })
    }

    /// Whether any calibration of it is finished.
    pub fn is_written(&self) -> bool {
        has_suite(&self.folder)
    }

    /// The finished suite's record, if there is one.
    pub fn read(&self) -> Result<Option<Generation>, Problem> {
        if !self.suite.exists() {
            return Ok(None);
        }
        let path = self.suite.join(RECORD);
        let remedy =
            "restore the file, or remove the suite's folder to have the suite rebuilt for free";
        let text = read_text(&path).map_err(|problem| Problem::new(problem.cause, remedy))?;
        let mut record: Generation =
            serde_json::from_str(&text).map_err(|error| Problem::at(&path, error, remedy))?;
        if !(1..=format::GENERATION).contains(&record.format_version) {
            return Err(Problem::at(&path, "this release did not write it", remedy));
        }
        record.folder = (record.kept().count() > 0).then(|| self.suite.clone());
        Ok(Some(record))
    }

    pub fn lock(&self) -> Result<FolderLock, Problem> {
        let refusal = "another skilltrial is generating these tasks";
        lock_folder(&self.folder, "lock", refusal)
    }

    pub fn put<'a>(
        &self,
        record: &Generation,
        drafts: impl Iterator<Item = &'a Draft>,
        mut files: Tree,
    ) -> Result<(), Problem> {
        for draft in drafts {
            files.overlay(&draft.folder().under(&draft.id));
        }
        files.insert(RECORD, json_file(&serde_json::json!(record)));
        files.insert("task.schema.json", Node::file(TASK_SCHEMA));
        write_new_folder(&files, &self.suite)
    }
}

fn root_of(cache: &Path, name: &str, key: &Digest) -> PathBuf {
    cache.join(format!("{}@{}", slug(name), key.short()))
}

/// A generation has a suite for each agent that has calibrated it.
fn find_suite(generation: &Path, calibrator: Option<&ConfiguredAgent>) -> PathBuf {
    let Some(calibrator) = calibrator else {
        return suite_of(generation, "uncalibrated");
    };
    let identity = calibrator.find_identity(|identity| {
        let suite = suite_of(generation, identity.short());
        suite.exists().then(|| run_folders(generation).collect())
    });
    suite_of(generation, identity.short())
}

fn suite_of(generation: &Path, variant: &str) -> PathBuf {
    generation.join(format!("{SUITE}{variant}"))
}

fn has_suite(folder: &Path) -> bool {
    entries_of(folder).any(|path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(SUITE))
    })
}

/// Refuses a folder that [`copy`] could not use. `false`: it has this very record, and is left as it is.
pub(super) fn check_free(out: &Path, suite: Option<&Path>) -> Result<bool, Problem> {
    let is_used = match out.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => out.exists(),
    };
    if !is_used {
        return Ok(true);
    }
    if suite.is_some_and(|suite| record_bytes(suite) == record_bytes(out)) {
        return Ok(false);
    }
    Err(Problem::at(
        out,
        "already exists and is not an empty folder",
        "choose another with --out",
    ))
}

fn record_bytes(folder: &Path) -> Option<Vec<u8>> {
    fs::read(folder.join(RECORD)).ok()
}

pub(super) fn copy(suite: &Path, out: &Path) -> Result<(), Problem> {
    if check_free(out, Some(suite))? {
        // The limits on files are for one part of a task, and a repository's tasks each hold all of it.
        let files = read_in_parts(suite, 2)?;
        write_new_folder(&files, out)?;
    }
    Ok(())
}

/// Reads each folder that lies `depth` below by itself.
fn read_in_parts(folder: &Path, depth: u32) -> Result<Tree, Problem> {
    let reader = FolderReader {
        links: Links::Keep,
        only: &[],
        withheld: &|path| depth > 0 && is_real_folder(path),
    };
    let mut files = reader.read(folder)?;
    for part in entries_of(folder).filter(|path| depth > 0 && is_real_folder(path)) {
        let name = part.file_name().unwrap_or_default().to_string_lossy();
        files.insert(&*name, Node::Folder);
        files.overlay(&read_in_parts(&part, depth - 1)?.under(&name));
    }
    Ok(files)
}

fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && !path.is_symlink()
}
