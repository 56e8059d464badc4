//! The user's cache and configuration folders.

use std::{fs, path::PathBuf};

use etcetera::BaseStrategy;
use serde::{Serialize, de::DeserializeOwned};
use skilltrial_bundle::{digest_of, private_folder};
use skilltrial_domain::{Problem, format};
use skilltrial_proto::to_document;

use crate::{files::write_atomically, request::environment::environment};

pub(crate) fn config_folder() -> Option<PathBuf> {
    match environment("SKILLTRIAL_CONFIG") {
        Some(folder) => Some(folder.into()),
        None => usual_config_folder("skilltrial"),
    }
}

/// Whoever moves our folder wants none of their usual keys, so skillarena's usual one is left too.
pub(crate) fn skillarena_config_folder() -> Option<PathBuf> {
    match environment("SKILLARENA_CONFIG") {
        Some(folder) => Some(folder.into()),
        None if environment("SKILLTRIAL_CONFIG").is_some() => None,
        None => usual_config_folder("skillarena"),
    }
}

fn usual_config_folder(program: &str) -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.config_dir().join(program))
}

pub(crate) fn cache_folder() -> Option<PathBuf> {
    if let Some(folder) = environment("SKILLTRIAL_CACHE") {
        return Some(folder.into());
    }
    let parent = match environment("SKILLARENA_CACHE") {
        Some(folder) => PathBuf::from(folder),
        None => etcetera::choose_base_strategy().ok()?.cache_dir(),
    };
    Some(parent.join("skilltrial"))
}

pub(crate) fn no_home(variable: &str) -> Problem {
    Problem::new("you have no home folder", format!("set HOME or {variable}"))
}

/// The folders of the cache that hold plain files, which `gc` ages one by one.
pub(crate) const ENTRY_KINDS: [&str; 4] = [OWN_RUNS, REHEARSALS, REQUIRED_TESTS, SKILLS];
pub(crate) const SKILLS: &str = "skills";
pub(crate) const OWN_RUNS: &str = "own-runs";
pub(crate) const REHEARSALS: &str = "rehearsals";
pub(crate) const REQUIRED_TESTS: &str = "required-tests";

pub(crate) fn entry_folder(kind: &str) -> Option<PathBuf> {
    Some(cache_folder()?.join(format!("{kind}-v{}", format::CACHE)))
}

/// The cache's folder for work of one kind that was paid for. `gc` leaves it alone.
pub fn kept_folder(kind: &str) -> Result<PathBuf, Problem> {
    let folder = entry_folder(kind).ok_or_else(|| no_home("SKILLTRIAL_CACHE"))?;
    private_folder(&folder).map_err(|error| Problem::unwritable(&folder, error))?;
    Ok(folder)
}

/// The place of one free check's finding. Losing it only means checking again.
#[derive(Default)]
pub(crate) struct CacheEntry(Option<PathBuf>);

impl CacheEntry {
    /// `inputs` must hold everything that the finding depends on. This release is added to them.
    pub fn new(kind: &str, inputs: &impl Serialize) -> Self {
        let key = digest_of(to_document(&(env!("CARGO_PKG_VERSION"), inputs)).as_bytes());
        Self(entry_folder(kind).map(|folder| folder.join(format!("{key}.json"))))
    }

    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.as_ref()?).ok()?).ok()
    }

    pub fn put(&self, finding: &impl Serialize) {
        if let Some(path) = &self.0
            && let Err(error) = write_atomically(path, &to_document(finding))
        {
            tracing::debug!(%error, "a finding was not cached");
        }
    }
}
