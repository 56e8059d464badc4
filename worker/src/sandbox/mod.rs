//! Fresh places to run untrusted code.
//!
//! A backend only starts an image with the guest as its first process, hands over the guest's
//! standard streams, says why it died, and destroys it. All else goes through the [`Guest`].

mod docker;
mod process;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
pub use docker::{Docker, ImageSource};
pub use process::LocalProcess;
use skilltrial_domain::{Digest, Limits};

use crate::guest::Guest;

/// An agent's executable on the worker, pinned by content.
#[derive(Clone, Debug)]
pub struct AgentProgram {
    /// Where it is.
    pub path: PathBuf,
    /// Its hash.
    pub digest: Digest,
}

impl AgentProgram {
    /// Hashes the executable at `path`.
    pub fn pin(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        Ok(Self { digest: skilltrial_bundle::digest_of_file(&path)?, path })
    }
}

/// What a sandbox is to be.
#[derive(Clone, Debug, Default)]
pub struct SandboxSpec {
    /// The run that owns it, for its label.
    pub run_id: String,
    /// Its image, for backends that have images.
    pub image: Option<String>,
    /// Its memory, processors and processes.
    pub limits: Limits,
    /// An executable to make available in it, read-only.
    pub agent: Option<AgentProgram>,
}

/// A kind of sandbox.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Starts a sandbox that nothing else has used. Dropping the future may leave one behind.
    async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox>;
}

/// A backend's hold on one sandbox.
#[async_trait]
pub trait Handle: Send + Sync {
    /// Why the guest stopped answering.
    async fn cause_of_death(&self) -> Death;
    /// Removes the sandbox and all that ran in it. Repeating it is harmless.
    async fn destroy(&self) -> anyhow::Result<()>;
}

/// Why a sandbox died.
#[derive(Clone, Debug, Default)]
pub struct Death {
    /// Whether it was killed for passing its memory limit.
    pub out_of_memory: bool,
    /// What the backend knows.
    pub description: String,
}

/// A running sandbox.
#[derive(Clone)]
pub struct Sandbox {
    /// Its guest.
    pub guest: Guest,
    /// What to put before an absolute path. Empty where the sandbox has its own file system.
    pub root: String,
    /// The path of [`SandboxSpec::agent`] inside it.
    pub agent_path: Option<String>,
    /// The backend's hold on it.
    pub handle: Arc<dyn Handle>,
}

impl Sandbox {
    /// The agent's working folder.
    pub fn workspace(&self) -> String {
        format!("{}/workspace", self.root)
    }

    /// The agent's home.
    pub fn home(&self) -> String {
        format!("{}/home/agent", self.root)
    }

    /// The agent's temporary folder.
    pub fn temporary(&self) -> String {
        format!("{}/tmp", self.root)
    }

    /// Where skills that live outside the workspace go.
    pub fn skills(&self) -> String {
        format!("{}/skills", self.root)
    }

    /// A folder for the runner's own use. The agent can't create one ahead of us.
    pub fn runner_folder(&self, name: &str) -> String {
        format!("{}/run/skilltrial/{name}", self.root)
    }

    /// The variables that every command of the agent's gets.
    pub fn agent_env(&self) -> Vec<(String, String)> {
        crate::variables([
            ("HOME", &self.home()),
            ("TMPDIR", &self.temporary()),
            ("USER", "agent"),
            ("LANG", "C.UTF-8"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ])
    }
}

/// The sandboxes of one attempt, which end together.
pub struct Sandboxes<'a> {
    backend: &'a dyn Backend,
    started: Mutex<Vec<Arc<dyn Handle>>>,
}

impl<'a> Sandboxes<'a> {
    /// None yet.
    pub fn new(backend: &'a dyn Backend) -> Self {
        Self { backend, started: Mutex::default() }
    }

    /// Starts one more.
    pub async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox> {
        let sandbox = self.backend.start(spec).await?;
        crate::lock(&self.started).push(sandbox.handle.clone());
        Ok(sandbox)
    }

    /// Destroys them all.
    pub async fn destroy(self) {
        let started = std::mem::take(&mut *crate::lock(&self.started));
        for handle in started {
            if let Err(error) = handle.destroy().await {
                tracing::warn!("a sandbox could not be removed: {error:#}");
            }
        }
    }
}
