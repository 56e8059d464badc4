//! The worker: it takes one job at a time per slot, from a fresh sandbox to its evidence.

mod agent;
mod arm_setup;
mod attempt;
mod blame;
mod conversation;
mod diff;
mod error;
mod freeze;
mod gateway;
mod grade;
pub mod guest;
pub mod image_setup;
mod job;
mod jobs;
mod leases;
mod machine;
mod mocks;
mod model_client;
mod network;
mod outbox;
mod probes;
mod recorder;
pub mod sandbox;
mod scaffold;
mod skill_record;
mod test_config;
mod upkeep;
mod workflow;
mod workspace;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub use gateway::{Cloud, Endpoint, Login, ProviderAccount, aws_profile_region, probe};
pub use leases::serve;
use sandbox::{AgentProgram, Backend};
use secrecy::SecretString;
use skilltrial_domain::Platform;
use tokio_util::sync::CancellationToken;
pub use upkeep::trim_cache;

/// What a worker has to offer.
#[derive(Clone)]
#[non_exhaustive]
pub struct WorkerConfig {
    /// Its name in results.
    pub name: String,
    /// How many jobs it runs at once.
    pub slots: usize,
    /// Where they run.
    pub backend: Arc<dyn Backend>,
    /// Agents' executables, by the agent's name.
    pub agents: BTreeMap<String, AgentProgram>,
    /// Model endpoints with their keys, by the provider's name.
    pub providers: BTreeMap<String, Endpoint>,
    /// Whether a sandbox gets the network that its run asks for.
    pub grants_network: bool,
    /// The variables that tasks may have, if their run allows them too.
    pub variables: BTreeMap<String, SecretString>,
    /// The image of runs that name none.
    pub default_image: Option<String>,
    /// What marks its sandboxes, in at most 63 letters and digits. Any that have this mark when it
    /// starts are removed, so no other live worker may have it.
    pub owner: String,
    /// A folder of its own, in which results wait for the coordinator, even across a restart.
    pub outbox: Option<PathBuf>,
    /// The size to which it trims its cache. Set it only if the cache is its own.
    pub cache_bytes: Option<u64>,
    /// Once this is cancelled, it takes no more jobs, and returns when its last is delivered.
    pub drain: CancellationToken,
}

impl WorkerConfig {
    /// A worker with no agent executable and no provider.
    pub fn new(name: impl Into<String>, slots: usize, backend: Arc<dyn Backend>) -> Self {
        Self {
            name: name.into(),
            slots,
            backend,
            agents: BTreeMap::new(),
            providers: BTreeMap::new(),
            grants_network: false,
            variables: BTreeMap::new(),
            default_image: None,
            owner: random_hex(),
            outbox: None,
            cache_bytes: None,
            drain: CancellationToken::new(),
        }
    }

    /// What it runs jobs on. No key is in it.
    pub fn platform(&self) -> Platform {
        let agents = self
            .agents
            .iter()
            .map(|(name, program)| (name.clone(), program.digest.clone()));
        let providers = self
            .providers
            .iter()
            .map(|(name, endpoint)| (name.clone(), endpoint.public_url()));
        Platform {
            sandbox: self.backend.name().to_owned(),
            open_network: self.backend.has_open_network(),
            architecture: std::env::consts::ARCH.to_owned(),
            default_image: self.default_image.clone(),
            agents: agents.collect(),
            providers: providers.collect(),
            subscription: self
                .providers
                .get("anthropic")
                .is_some_and(Endpoint::is_subscription),
            grants_network: self.grants_network,
            variables: self.variables.keys().cloned().collect(),
        }
    }
}

/// One attempt's panic must not take the locks of the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// 32 hex digits that nobody can guess.
fn random_hex() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn variables<const N: usize>(pairs: [(&str, &str); N]) -> Vec<(String, String)> {
    pairs
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}
