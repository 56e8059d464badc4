//! A note in the user's own cache of each run that they start.
//!
//! A folder may be a stranger's. Without this record, it decides neither where a key or a token
//! goes, nor whether its agent is isolated.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf, absolute},
};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::digest_of;
use skilltrial_domain::{Digest, Problem};
use skilltrial_report::Meta;

use crate::request::{
    account::own_accounts,
    cache::{CacheEntry, OWN_RUNS},
    credentials::variable,
    options::RunOptions,
    remote::Remote,
    secret_names::{CLIENT_TOKEN, secret_variables},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct TrustRecord {
    pub agent_bin: Option<PathBuf>,
    pub other_agent_bins: Vec<PathBuf>,
    ca_cert: Option<PathBuf>,
    /// The hash of each secret, by its variable. Another key may be meant for another address.
    secrets: BTreeMap<String, Digest>,
    /// The hashes of the addresses that came with an account. No other key may go to those.
    accounts: BTreeSet<Digest>,
}

impl TrustRecord {
    pub fn write(meta: &Meta, options: &RunOptions) {
        let ca_cert = options
            .cluster
            .as_ref()
            .and_then(|cluster| cluster.coordinator.ca_cert.as_ref());
        entry(meta).put(&Self {
            agent_bin: options
                .agent_bin
                .as_ref()
                .and_then(|path| absolute(path).ok()),
            other_agent_bins: options.other_agent_bins.iter().flat_map(absolute).collect(),
            ca_cert: ca_cert.and_then(|path| absolute(path).ok()),
            secrets: secret_variables()
                .filter_map(|name| Some((name.clone(), hash_of(&name)?)))
                .collect(),
            accounts: own_accounts()
                .filter_map(|account| Some(digest_of(account.url?.as_bytes())))
                .collect(),
        });
    }

    /// A run that grows is trusted as far as it was.
    pub fn carry(earlier: &Meta, grown: &Meta) {
        if let Some(record) = Self::of(earlier) {
            entry(grown).put(&record);
        }
    }

    pub fn of(meta: &Meta) -> Option<Self> {
        entry(meta).get()
    }

    fn has_same_token(&self) -> bool {
        hash_of(CLIENT_TOKEN).is_none_or(|now| self.secrets.get(CLIENT_TOKEN) == Some(&now))
    }

    /// Whether only an account's own set-up may name that address again.
    pub fn was_of_account(&self, url: &str) -> bool {
        self.accounts.contains(&digest_of(url.as_bytes()))
    }

    /// Whether each key that the run had is still the same, or no longer set.
    pub fn has_same_keys(&self) -> bool {
        let mut keys = self
            .secrets
            .iter()
            .filter(|(name, _)| *name != CLIENT_TOKEN);
        keys.all(|(name, then)| hash_of(name).is_none_or(|now| now == *then))
    }
}

/// The coordinator of the run in `folder`, or `None` if it is a local one.
pub(crate) fn coordinator_of(
    folder: &Path,
    meta: &Meta,
    named: Option<&Remote>,
) -> Result<Option<Remote>, Problem> {
    let Some(url) = &meta.coordinator else {
        return Ok(None);
    };
    if let Some(named) = named {
        return Ok(Some(named.clone()));
    }
    if let Some(record) = TrustRecord::of(meta)
        && record.has_same_token()
    {
        return Ok(Some(Remote {
            ca_cert: record.ca_cert,
            ..Remote::new(url)
        }));
    }
    let remedy = "to send your token there, give that URL with --coordinator";
    Err(Problem::at(folder, format!("its run is on {url}"), remedy))
}

fn entry(meta: &Meta) -> CacheEntry {
    let local =
        meta.coordinator
            .is_none()
            .then_some((&meta.sandbox, &meta.base_url, &meta.judge_base_url));
    CacheEntry::new(OWN_RUNS, &(&meta.spec_hash, &meta.coordinator, local))
}

fn hash_of(name: &str) -> Option<Digest> {
    variable(name).map(|secret| digest_of(secret.as_bytes()))
}
