//! A temporary folder and a local guest. It isolates nothing.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use async_trait::async_trait;
use skilltrial_bundle::{Scratch, remove_all};
use skilltrial_domain::Problem;
use tempfile::TempDir;
use tokio::{process::Child, sync::Mutex};
use tracing::debug;

use super::{Backend, Death, Handle, Sandbox, SandboxSpec};
use crate::guest::Guest;

/// How long a guest has to kill what it started, before it is killed itself.
const KILL_LIMIT: Duration = Duration::from_secs(10);

/// The backend that runs agents as the current user, on this machine's own files and network.
pub struct LocalProcess {
    folder: Scratch,
}

impl LocalProcess {
    /// Refuses a system on which the guest, a Linux program, cannot run.
    pub fn check_host() -> Result<(), Problem> {
        if cfg!(target_os = "linux") {
            return Ok(());
        }
        Err(Problem::new(
            "the process sandbox works only on Linux",
            "start Docker, and use --sandbox docker",
        ))
    }

    /// Unpacks the guest into a temporary folder. That works on any system, for a worker that
    /// starts no sandbox.
    pub fn new() -> io::Result<Self> {
        let folder = Scratch::new()?;
        let guest = folder.path().join("guest");
        fs::write(&guest, skilltrial_guest::EXECUTABLE)?;
        fs::set_permissions(&guest, Permissions::from_mode(0o755))?;
        Ok(Self { folder })
    }

    async fn spawn_guest(&self) -> io::Result<Child> {
        let mut command = tokio::process::Command::new(self.folder.path().join("guest"));
        // The worker's variables hold its keys. In its own group, the guest outlives a Ctrl-C
        // and is stopped in order.
        command.env_clear();
        if let Some(path) = std::env::var_os("PATH") {
            command.env("PATH", path);
        }
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        for _ in 0..100 {
            match command.spawn() {
                // A process forked while we wrote the guest holds it open until its own exec.
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                spawned => return spawned,
            }
        }
        command.spawn()
    }
}

#[async_trait]
impl Backend for LocalProcess {
    fn name(&self) -> &'static str {
        skilltrial_domain::PROCESS_SANDBOX
    }

    async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox> {
        Self::check_host()?;
        let folder = TempDir::with_prefix_in("sandbox-", self.folder.path())?;
        let root = folder.path().canonicalize()?.to_string_lossy().into_owned();
        let mut child = self.spawn_guest().await.context("cannot start the guest")?;
        let input = child.stdin.take().context("no pipes")?;
        let output = child.stdout.take().context("no pipes")?;
        debug!(folder = ?folder.path(), pid = child.id(), "started a process sandbox");
        let guest = Guest::connect(input, output);
        Ok(Sandbox {
            root,
            agent_path: spec
                .agent
                .as_ref()
                .map(|agent| agent.path.to_string_lossy().into_owned()),
            handle: Arc::new(ProcessHandle {
                guest: guest.clone(),
                child: Mutex::new(child),
                folder,
            }),
            guest,
        })
    }
}

struct ProcessHandle {
    guest: Guest,
    child: Mutex<Child>,
    folder: TempDir,
}

#[async_trait]
impl Handle for ProcessHandle {
    async fn cause_of_death(&self) -> Death {
        let description =
            match tokio::time::timeout(KILL_LIMIT, self.child.lock().await.wait()).await {
                Ok(Ok(status)) => format!("the guest ended with {status}"),
                _ => "the guest is still running".to_owned(),
            };
        Death {
            description,
            ..Death::default()
        }
    }

    async fn destroy(&self) -> anyhow::Result<()> {
        debug!(folder = ?self.folder.path(), "removing a process sandbox");
        // A guest that does not answer is dead already, or about to be.
        let _ = tokio::time::timeout(KILL_LIMIT, self.guest.kill_all()).await;
        self.child.lock().await.kill().await?;
        let folder = self.folder.path().to_owned();
        tokio::task::spawn_blocking(move || remove_all(&folder)).await??;
        Ok(())
    }
}
