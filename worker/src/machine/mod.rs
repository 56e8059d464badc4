//! A task's own image, used as it is: its users, its working folder and what it starts.

mod tools;
mod work;

use std::time::Duration;

use skilltrial_bundle::Tree;
use skilltrial_domain::{Environment, HealthCheck, Limits};
use tokio::time::Instant;
pub(crate) use tools::SystemTools;
pub(crate) use work::InitialState;

use crate::{
    guest::{Command, GuestError, Output},
    job::Job,
    sandbox::{Sandbox, SandboxSpec},
    variables,
};

/// Harbor's tasks count on these.
const LOG_FOLDERS: &str = "mkdir -p /logs/agent /logs/verifier /logs/artifacts && chmod 777 /logs/agent /logs/verifier /logs/artifacts";

/// The container's command, which an entrypoint runs when it has done its own work.
const IDLE: &str = "echo skilltrial-started; exec sleep 2147483647";

/// An entrypoint may never come to the command, as when it is a server. A health check waits longer.
const ENTRYPOINT_WAIT: Duration = Duration::from_secs(5);

const SETUP_LIMIT: Duration = Duration::from_secs(600);

/// How commands run on a task's own machine.
#[derive(Clone)]
pub(crate) struct Session {
    pub workdir: String,
    pub home: String,
    pub env: Vec<(String, String)>,
}

impl Session {
    /// Gives later commands to `user`, or else to the image's own.
    pub async fn open(
        job: &Job<'_>,
        sandbox: &Sandbox,
        machine: &Environment,
        user: Option<&str>,
    ) -> Result<Self, GuestError> {
        let defaults = machine.defaults.clone().unwrap_or_default();
        let (home, path) = sandbox
            .guest
            .sign_in(user.unwrap_or(&defaults.user))
            .await?;
        let mut env = variables([("HOME", &home)]);
        if let Some(prefix) = &machine.path_prefix {
            env.push(("PATH".to_owned(), format!("{prefix}:{path}")));
        }
        env.extend(job.expand(&machine.env));
        let workdir = machine.workdir.as_ref().unwrap_or(&defaults.workdir);
        Ok(Self {
            workdir: format!("/{}", workdir.trim_matches('/')),
            home,
            env,
        })
    }

    /// A Bash script, in the working folder.
    pub fn bash(&self, job: &Job, script: &str) -> Command {
        Command {
            argv: ["bash", "-c", script].map(str::to_owned).into(),
            env: [self.env.clone(), job.proxy_env.clone()].concat(),
            folder: self.workdir.clone(),
            ..Command::default()
        }
    }
}

/// Whether a file among a verifier's tests is one of its scripts, and not data.
pub(crate) fn is_script(path: &str) -> bool {
    path.ends_with(".sh") || path.ends_with(".py")
}

/// `spec` with the machine's own image and limits.
pub(crate) fn sandbox_for(
    spec: &SandboxSpec,
    image: &Option<String>,
    machine: &Environment,
) -> SandboxSpec {
    let limits = Limits {
        cpus: machine.cpus.unwrap_or(spec.limits.cpus),
        memory_mb: machine.memory_mb.unwrap_or(spec.limits.memory_mb),
        ..spec.limits.clone()
    };
    SandboxSpec {
        image: image.clone(),
        limits,
        allows_root: true,
        disk_mb: machine.storage_mb,
        ..spec.clone()
    }
}

/// Lays `files` over the working folder, and returns when the machine is ready for use.
pub(crate) async fn boot(
    job: &Job<'_>,
    sandbox: &Sandbox,
    machine: &Environment,
    files: &Tree,
) -> Result<(), GuestError> {
    let guest = &sandbox.guest;
    guest.conceal(job.secrets());
    let owner = Session::open(job, sandbox, machine, machine.user.as_deref()).await?;
    guest.write(&owner.workdir, files).await?;

    let root = Session::open(job, sandbox, machine, Some("root")).await?;
    for script in [LOG_FOLDERS].into_iter().chain(machine.setup.as_deref()) {
        guest
            .run(root.bash(job, script), SETUP_LIMIT)
            .await?
            .require("the task's set-up")?;
    }

    let usual = Session::open(job, sandbox, machine, None).await?;
    if let Some(image) = &machine.defaults
        && !image.entrypoint.is_empty()
    {
        let argv = image
            .entrypoint
            .iter()
            .cloned()
            .chain(["sh", "-c", IDLE].map(str::to_owned));
        let folder = format!("/{}", image.workdir.trim_matches('/'));
        let command = Command {
            argv: argv.collect(),
            folder,
            ..usual.bash(job, "")
        };
        tokio::time::timeout(ENTRYPOINT_WAIT, run_entrypoint(sandbox, command))
            .await
            .unwrap_or(Ok(()))?;
    }
    if let Some(check) = &machine.health_check {
        await_health(sandbox, check, usual.bash(job, &check.command)).await?;
    }
    Ok(())
}

async fn run_entrypoint(sandbox: &Sandbox, entrypoint: Command) -> Result<(), GuestError> {
    let mut process = sandbox.guest.spawn(entrypoint).await?;
    loop {
        match process.next().await? {
            Output::Stdout(bytes) if bytes.ends_with(b"skilltrial-started\n") => return Ok(()),
            Output::Exited(exit) if exit.code == 0 => return Ok(()),
            Output::Exited(exit) => {
                return Err(GuestError::Refused(format!(
                    "the image's entrypoint exited with {}",
                    exit.code
                )));
            }
            Output::Stdout(_) | Output::Stderr(_) => {}
        }
    }
}

async fn await_health(
    sandbox: &Sandbox,
    check: &HealthCheck,
    command: Command,
) -> Result<(), GuestError> {
    let started = Instant::now();
    let mut failures = 0;
    loop {
        let is_starting = started.elapsed() < Duration::from_millis(check.start_period_ms);
        let finished = sandbox
            .guest
            .run(command.clone(), Duration::from_millis(check.timeout_ms))
            .await?;
        if !is_starting {
            failures += 1;
        }
        if finished.succeeded() || failures >= check.retries.max(1) {
            return finished.require("the task's health check");
        }
        let pause = if is_starting {
            check.start_interval_ms
        } else {
            check.interval_ms
        };
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
}
