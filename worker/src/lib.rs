//! The worker: it takes one job at a time per slot, from a fresh sandbox to its evidence.

mod agent;
mod attempt;
mod diff;
mod gateway;
mod grade;
pub mod guest;
mod job;
mod leases;
mod recorder;
pub mod sandbox;
mod skill_record;
mod test_config;
mod workspace;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub use gateway::Endpoint;
pub use leases::serve;
use sandbox::{AgentProgram, Backend};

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
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}
