//! Names each batch's folder by all that goes into the batch.

use std::path::{Path, PathBuf};

use skilltrial_client::internal::Prepared;
use skilltrial_domain::{Digest, MAX_LOOKS};
use skilltrial_formats::STUDY_RECORD;

use crate::{agent::ConfiguredAgent, stored_batches::runs_of};

/// The batches of the study or generation in this folder.
pub(crate) struct BatchNames<'a>(pub &'a Path);

impl BatchNames<'_> {
    pub fn runs_folder(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// The folder of a batch, whose key `key_for` makes of its agent's identity.
    ///
    /// A study's record holds it to one address, so there the name leaves the address out, and it is
    /// no matter whether a flag or a variable gave it. Version 1 had the flag's value in the name.
    pub fn find_batch(
        &self,
        label: &str,
        agent: &ConfiguredAgent,
        key_for: impl Fn(Digest) -> Digest,
    ) -> PathBuf {
        if !self.is_study() {
            let identity = agent.find_identity(|identity| {
                let batch = self.batch_folder(label, &key_for(identity.clone()));
                batch.exists().then(|| runs_of(&batch).collect())
            });
            return self.batch_folder(label, &key_for(identity));
        }
        let with_address = self.batch_folder(label, &key_for(agent.identity()));
        if with_address.exists() {
            return with_address;
        }
        self.batch_folder(label, &key_for(agent.identity_at(None)))
    }

    /// A comparison's folder is named by the trials that it began with.
    pub fn find_comparison(
        &self,
        label: &str,
        agent: &ConfiguredAgent,
        prepared: &Prepared,
        trials: u32,
    ) -> PathBuf {
        let Prepared { arms, tasks, .. } = prepared;
        let mut folders = (1..=trials.min(MAX_LOOKS))
            .chain([trials])
            .rev()
            .map(|trials| {
                self.find_batch(label, agent, |who| {
                    let key = Digest::of_json(&(who, arms, tasks, trials));
                    if agent.options.until_decided {
                        // The margin decides when an arm stops.
                        Digest::of_json(&(key, agent.options.margin))
                    } else {
                        key
                    }
                })
            });
        let own = folders.next().unwrap_or_default();
        if own.exists() {
            return own;
        }
        folders.find(|folder| folder.exists()).unwrap_or(own)
    }

    fn batch_folder(&self, label: &str, key: &Digest) -> PathBuf {
        self.runs_folder().join(format!("{label}-{}", key.short()))
    }

    pub fn is_study(&self) -> bool {
        self.0.join(STUDY_RECORD).exists()
    }
}

pub(crate) fn has_label(batch: &Path, label: &str) -> bool {
    batch
        .to_string_lossy()
        .rsplit_once('-')
        .is_some_and(|(start, _key)| start.ends_with(&format!("/{label}")))
}
