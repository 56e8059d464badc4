//! The user's cache and configuration folders.

use std::{fs, path::PathBuf};

use etcetera::BaseStrategy;
use serde::{Serialize, de::DeserializeOwned};
use skilltrial_bundle::digest_of;
use skilltrial_domain::{Problem, format};
use skilltrial_proto::to_document;

use crate::{files::write_atomically, request::credentials::environment};

pub(crate) fn config_folder() -> Option<PathBuf> {
    let usual = || {
        Some(
            etcetera::choose_base_strategy()
                .ok()?
                .config_dir()
                .join("skilltrial"),
        )
    };
    environment("SKILLTRIAL_CONFIG")
        .map(PathBuf::from)
        .or_else(usual)
}

/// Whoever moves our folder wants none of their usual keys, so skillarena's usual one is left too.
pub(crate) fn skillarena_config_folder() -> Option<PathBuf> {
    let usual = || {
        Some(
            etcetera::choose_base_strategy()
                .ok()?
                .config_dir()
                .join("skillarena"),
        )
    };
    let usual = || usual().filter(|_| environment("SKILLTRIAL_CONFIG").is_none());
    environment("SKILLARENA_CONFIG")
        .map(PathBuf::from)
        .or_else(usual)
}

pub(crate) fn cache_folder() -> Option<PathBuf> {
    let usual = || {
        Some(
            etcetera::choose_base_strategy()
                .ok()?
                .cache_dir()
                .join("skilltrial"),
        )
    };
    let in_theirs = || Some(PathBuf::from(environment("SKILLARENA_CACHE")?).join("skilltrial"));
    environment("SKILLTRIAL_CACHE")
        .map(PathBuf::from)
        .or_else(in_theirs)
        .or_else(usual)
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
    skilltrial_bundle::private_folder(&folder).map_err(|it| Problem::unwritable(&folder, it))?;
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
        if let Some(Err(error)) = self
            .0
            .as_ref()
            .map(|path| write_atomically(path, &to_document(finding)))
        {
            tracing::debug!(%error, "a finding was not cached");
        }
    }
}
