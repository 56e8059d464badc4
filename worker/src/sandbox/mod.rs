//! Fresh places to run untrusted code.
//!
//! A backend only starts an image with the guest as its first process, hands over the guest's
//! standard streams, says why it died, and destroys it. All else goes through the [`Guest`].

mod docker;
#[cfg(test)]
pub(crate) mod fake;
mod kubernetes;
mod process;
mod program;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use async_trait::async_trait;
pub use docker::{Docker, ImageSource};
pub use kubernetes::{Kubernetes, KubernetesSettings, install_tools};
pub use process::LocalProcess;
pub use program::AgentProgram;
use skilltrial_domain::{Digest, Limits};
use skilltrial_telemetry::{KeyValue, Span, seconds};
use tokio_util::sync::CancellationToken;

use crate::guest::Guest;

/// Where the guest and the agent are in a container, each as `<name>/<name>`.
const TOOLS: &str = "/opt/skilltrial";

/// What the guest needs to own files for the agent, become it and kill it. The agent has none.
const GUEST_CAPABILITIES: [&str; 6] = [
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "KILL",
    "SETGID",
    "SETUID",
];

/// What root also has where an image is used as it is: Docker's usual set, less raw sockets and
/// device files.
const ROOT_CAPABILITIES: [&str; 6] = [
    "AUDIT_WRITE",
    "FSETID",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETPCAP",
    "SYS_CHROOT",
];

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
    /// Which agent that is, for a backend that has its own copy. Unset: Claude Code.
    pub agent_name: Option<&'static str>,
    /// The worker that owns it, in at most 63 letters and digits, for [`Backend::reap`].
    pub owner: String,
    /// Cancelled when it is no longer wanted, for a backend that may wait long to start it.
    pub unwanted: CancellationToken,
    /// Whether its commands may be root or become root, as a task with its own machine expects.
    pub allows_root: bool,
    /// What it may write, in MiB, for a backend that limits that. Unset: the backend's own limit.
    pub disk_mb: Option<u32>,
    /// Promises that [`Handle::set_network`] is never called, which lets it start sooner.
    pub stays_offline: bool,
}

impl SandboxSpec {
    fn capabilities(&self) -> Vec<&'static str> {
        let mut capabilities = GUEST_CAPABILITIES.to_vec();
        if self.allows_root {
            capabilities.extend(ROOT_CAPABILITIES);
        }
        capabilities
    }
}

/// A kind of sandbox.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Starts a sandbox that nothing else has used. Dropping the future may leave one behind.
    async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox>;

    /// Its name in flags and results.
    fn name(&self) -> &'static str {
        "custom"
    }

    /// Whether its sandboxes can reach a network, though they are meant to be isolated.
    fn has_open_network(&self) -> bool {
        false
    }

    /// Looks for the image that is `spec`'s with the workspace called `key` in it. `None` says
    /// that this backend can keep no such image.
    async fn find_snapshot(
        &self,
        spec: &SandboxSpec,
        key: &Digest,
    ) -> anyhow::Result<Option<Snapshot>> {
        let _ = (spec, key);
        Ok(None)
    }

    /// Removes the sandboxes that no worker can still be using, and all those of `dead_owner`.
    /// Returns how many.
    async fn reap(&self, dead_owner: Option<&str>) -> anyhow::Result<u64> {
        let _ = dead_owner;
        Ok(0)
    }
}

/// What a backend keeps to control one sandbox.
#[async_trait]
pub trait Handle: Send + Sync {
    /// Why the guest stopped answering.
    async fn cause_of_death(&self) -> Death;
    /// Removes the sandbox and all that ran in it. Repeating it is harmless.
    async fn destroy(&self) -> anyhow::Result<()>;

    /// The id of its image, for backends that have images.
    fn image(&self) -> Option<String> {
        None
    }

    /// Gives it an ordinary network, or takes that away. `false` says that this backend can't.
    async fn set_network(&self, is_connected: bool) -> anyhow::Result<bool> {
        let _ = is_connected;
        Ok(false)
    }

    /// Keeps its files as a new image, and returns that image's id.
    async fn save(&self, image: &NewImage) -> anyhow::Result<String> {
        anyhow::bail!("this sandbox can't be kept as {}", image.name)
    }
}

/// An image that has a workspace in it already.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The id of the image that it is made from.
    pub base: String,
    /// Its own id, if it has been made.
    pub id: Option<String>,
    /// How to save a sandbox as this image.
    pub image: NewImage,
}

/// What a sandbox is to be saved as. All else is as in the sandbox's own image.
#[derive(Clone, Debug, Default)]
pub struct NewImage {
    /// Its repository and tag.
    pub name: String,
    /// The variables that it adds or changes.
    pub env: BTreeMap<String, String>,
    /// The labels that it adds.
    pub labels: BTreeMap<String, String>,
}

/// Why a sandbox died.
#[derive(Clone, Debug, Default)]
pub struct Death {
    /// Whether it was killed for passing its memory limit.
    pub out_of_memory: bool,
    /// Whether it was killed for writing more than its disk limit.
    pub out_of_disk: bool,
    /// Whether its guest was killed from inside, which only root can do.
    pub guest_killed: bool,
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
    /// What the backend controls it by.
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
    span: Span,
}

impl<'a> Sandboxes<'a> {
    /// None yet.
    pub fn new(backend: &'a dyn Backend) -> Self {
        Self::within(backend, Span::default())
    }

    pub(crate) fn within(backend: &'a dyn Backend, span: Span) -> Self {
        Self {
            backend,
            started: Mutex::default(),
            span,
        }
    }

    /// A new set on the same backend, which can end before this one.
    pub(crate) fn another(&self, span: Span) -> Self {
        Self::within(self.backend, span)
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.backend
    }

    /// Starts one more.
    pub async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox> {
        let span = self.span.child("start_sandbox");
        let asked = Instant::now();
        span.set("skilltrial.sandbox", self.backend.name());
        let sandbox = self
            .backend
            .start(spec)
            .await
            .inspect_err(|_| span.fail("Sandbox".into()))?;
        seconds(
            "skilltrial.sandbox.start",
            "The time that a sandbox takes to start",
        )
        .record(
            asked.elapsed().as_secs_f64(),
            &[KeyValue::new("sandbox", self.backend.name())],
        );
        crate::lock(&self.started).push(sandbox.handle.clone());
        Ok(sandbox)
    }

    /// Destroys them all.
    pub fn destroy(self) -> impl Future<Output = ()> + use<> {
        let started = std::mem::take(&mut *crate::lock(&self.started));
        async {
            for handle in started {
                if let Err(error) = handle.destroy().await {
                    tracing::warn!("a sandbox could not be removed: {error:#}");
                }
            }
        }
    }
}
