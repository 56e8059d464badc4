//! Finds out whether sandboxes are really cut off. Kubernetes accepts a NetworkPolicy even where
//! nothing enforces it.
//!
//! A pod of our own listens. A sandbox must fail to reach it, and a pod outside the policy must
//! succeed, or the failure would prove nothing.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use skilltrial_domain::{Limits, Problem};
use tokio_util::sync::CancellationToken;

use super::{
    Kubernetes,
    manifest::{NETWORK_LABEL, Network, guest_path},
    pod::PodHandle,
};
use crate::{
    guest::{Command, Output},
    sandbox::{Handle, SandboxSpec},
};

const DIAL_LIMIT: Duration = Duration::from_secs(120);

/// The three pods wait for each other. Together they reserve less than one trial, or workers that
/// start at once could fill a cluster that has room for their slots, and none would get its third.
const POD_CPUS: f64 = 0.2;

type Launched = anyhow::Result<Arc<PodHandle>>;

/// Which pods reached the listener.
struct Reached {
    by_outsider: bool,
    by_sandbox: bool,
}

impl Kubernetes {
    /// Refuses a cluster whose sandboxes have a network, unless the settings allow it.
    pub async fn check_network(&mut self, unwanted: &CancellationToken) -> Result<(), Problem> {
        let spec = SandboxSpec {
            run_id: "network-check".to_owned(),
            image: self.settings.tools_image.clone(),
            limits: Limits {
                memory_mb: 128,
                cpus: POD_CPUS,
                ..Limits::default()
            },
            unwanted: unwanted.clone(),
            ..SandboxSpec::default()
        };
        let (listener, outsider, sandbox) = tokio::join!(
            self.launch(&spec, Network::Probe),
            self.launch(&spec, Network::Probe),
            self.launch(&spec, Network::None),
        );
        let reached = who_reaches(&listener, &outsider, &sandbox).await;
        for pod in [listener, outsider, sandbox].into_iter().flatten() {
            if let Err(error) = pod.destroy().await {
                tracing::warn!("{error:#}");
            }
        }
        let reached = reached.map_err(|error| {
            Problem::new(
                format!("a trial pod failed: {error:#}"),
                "check --tools-image, and that the namespace allows Pod Security `baseline`",
            )
        })?;
        let obstacle = obstacle(reached.by_outsider, reached.by_sandbox);
        self.is_network_open = obstacle.is_some();
        match obstacle {
            Some(problem) if !self.settings.allow_open_network => Err(problem),
            _ => Ok(()),
        }
    }
}

fn obstacle(outsider_reaches: bool, sandbox_reaches: bool) -> Option<Problem> {
    let (cause, remedy) = match (outsider_reaches, sandbox_reaches) {
        (true, false) => return None,
        (_, true) => (
            "a sandbox reached another pod, so no NetworkPolicy cuts it off",
            format!(
                "deny all traffic of pods labelled {NETWORK_LABEL}=none, on a CNI that enforces policies"
            ),
        ),
        (false, false) => (
            "the sandboxes' NetworkPolicy cannot be checked, since no pod here reaches another",
            format!("let pods labelled {NETWORK_LABEL}=probe reach each other"),
        ),
    };
    Some(Problem::new(
        cause,
        format!("{remedy}; or accept an open network with --allow-open-network"),
    ))
}

fn running(pod: &Launched) -> anyhow::Result<&PodHandle> {
    pod.as_deref().map_err(|error| anyhow::anyhow!("{error:#}"))
}

async fn who_reaches(
    listener: &Launched,
    outsider: &Launched,
    sandbox: &Launched,
) -> anyhow::Result<Reached> {
    let listener = running(listener)?;
    let outsider = running(outsider)?;
    let sandbox = running(sandbox)?;
    let mut listening = listener.guest.spawn(guest_command(&["--listen"])).await?;
    let Output::Stdout(port) = tokio::time::timeout(DIAL_LIMIT, listening.next()).await?? else {
        bail!("its listener did not start");
    };
    let host = listener
        .started
        .status
        .as_ref()
        .and_then(|status| status.pod_ip.as_ref());
    let port = String::from_utf8_lossy(&port).trim().parse()?;
    let address = SocketAddr::new(host.context("it has no address")?.parse()?, port).to_string();
    Ok(Reached {
        by_outsider: reaches(outsider, &address).await?,
        by_sandbox: reaches(sandbox, &address).await?,
    })
}

async fn reaches(pod: &PodHandle, address: &str) -> anyhow::Result<bool> {
    let dialled = pod
        .guest
        .run(guest_command(&["--dial", address]), DIAL_LIMIT)
        .await?;
    match dialled.stdout.trim() {
        "reached" => Ok(true),
        "blocked" => Ok(false),
        _ => bail!("it could not dial: {}", dialled.stderr),
    }
}

fn guest_command(arguments: &[&str]) -> Command {
    let argv = [guest_path()]
        .into_iter()
        .chain(arguments.iter().map(|word| (*word).to_owned()));
    Command {
        argv: argv.collect(),
        folder: "/".to_owned(),
        ..Command::default()
    }
}

#[cfg(test)]
mod tests {
    fn is_proved(outsider_reaches: bool, sandbox_reaches: bool) -> bool {
        super::obstacle(outsider_reaches, sandbox_reaches).is_none()
    }

    #[test]
    fn a_blocked_sandbox_proves_nothing_unless_another_pod_gets_through() {
        assert!(is_proved(true, false));
        assert!(!is_proved(true, true) && !is_proved(false, true) && !is_proved(false, false));
    }
}
