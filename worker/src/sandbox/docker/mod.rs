//! One container for each sandbox, through the Docker Engine API.

mod container;
mod engine;
mod image;
mod leftovers;
mod network;
mod proxies;
mod snapshots;
mod volumes;

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use async_trait::async_trait;
use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
    MountVolumeOptions, SystemInfo,
};
pub use image::ImageSource;
use skilltrial_domain::{Digest, Problem};
use volumes::{Tool, ToolVolumes};

use super::{Backend, Sandbox, SandboxSpec, Snapshot};

/// On every container that we make, with its run's id.
const LABEL: &str = "skilltrial.run";

const OWNER_LABEL: &str = "skilltrial.owner";

/// The longest that one call to the engine may take.
const CALL_LIMIT: Duration = Duration::from_secs(300);

/// The backend that runs each sandbox in a container with no network.
pub struct Docker {
    engine: bollard::Docker,
    info: SystemInfo,
    guest: Tool,
    volumes: ToolVolumes,
    /// Held over a pull, so that slots which want one image pull it once.
    pulling: tokio::sync::Mutex<()>,
}

impl Docker {
    /// Connects to the engine that the `docker` command would use.
    pub async fn connect() -> Result<Self, Problem> {
        let (engine, info) = engine::connect().await?;
        Ok(Self {
            volumes: ToolVolumes::new(engine.clone()),
            pulling: Default::default(),
            engine,
            info,
            guest: Tool::guest(),
        })
    }

    /// The engine's version.
    pub fn version(&self) -> Option<&str> {
        self.info.server_version.as_deref()
    }

    /// The limits that this engine would silently ignore, as rootless ones may.
    pub fn unenforced_limits(&self) -> Vec<&'static str> {
        let SystemInfo {
            memory_limit,
            cpu_cfs_quota,
            pids_limit,
            ..
        } = self.info;
        let support = [
            ("memory", memory_limit),
            ("CPU", cpu_cfs_quota),
            ("process", pids_limit),
        ];
        support
            .into_iter()
            .filter(|(_, has)| *has == Some(false))
            .map(|(name, _)| name)
            .collect()
    }

    /// The id of a sandbox's image, which is pulled if need be.
    async fn image_of(&self, spec: &SandboxSpec) -> anyhow::Result<String> {
        let name = spec.image.as_deref().context("the task has no image")?;
        let image = spec.unwanted.run_until_cancelled(self.resolve(name)).await;
        let image = image.context("the run has stopped")?;
        image.with_context(|| format!("the image {name} cannot be pulled"))
    }

    async fn mount(&self, tool: &Tool, image: &str, owner: &str) -> anyhow::Result<Mount> {
        let volume = self.volumes.holding(tool, image, owner).await;
        Ok(Mount {
            typ: Some(MountType::VOLUME),
            source: Some(
                volume.with_context(|| format!("cannot copy the {} to Docker", tool.name))?,
            ),
            target: Some(tool.folder()),
            read_only: Some(true),
            volume_options: Some(MountVolumeOptions {
                no_copy: Some(true),
                ..Default::default()
            }),
            ..Mount::default()
        })
    }

    fn host_config(&self, spec: &SandboxSpec, mounts: Vec<Mount>) -> HostConfig {
        let limits = &spec.limits;
        let memory = i64::from(limits.memory_mb) << 20;
        // The engine refuses more processors than it has.
        let cpus = self
            .info
            .ncpu
            .map_or(limits.cpus, |count| limits.cpus.min(count as f64));
        HostConfig {
            network_mode: Some("none".to_owned()),
            mounts: Some(mounts),
            cap_drop: Some(vec!["ALL".to_owned()]),
            cap_add: Some(spec.capabilities().into_iter().map(str::to_owned).collect()),
            security_opt: (!spec.allows_root).then(|| vec!["no-new-privileges".to_owned()]),
            // Servers and `sudo` look their own host up.
            extra_hosts: spec
                .allows_root
                .then(|| vec!["sandbox:127.0.0.1".to_owned()]),
            memory: Some(memory),
            memory_swap: Some(memory),
            nano_cpus: (self.info.cpu_cfs_quota != Some(false)).then_some((cpus * 1e9) as i64),
            pids_limit: Some(limits.processes.into()),
            // The guest's output carries model traffic, which the engine must not keep.
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".to_owned()),
                config: None,
            }),
            // The guest must be the first process, whatever the engine's default.
            init: Some(false),
            // With `stdin_once`, this removes the container even if the worker is killed.
            auto_remove: Some(true),
            ..HostConfig::default()
        }
    }
}

#[async_trait]
impl Backend for Docker {
    fn name(&self) -> &'static str {
        "docker"
    }

    async fn reap(&self, dead_owner: Option<&str>) -> anyhow::Result<u64> {
        self.remove_old_snapshots(snapshots::MAX_AGE).await?;
        self.remove_orphans(dead_owner).await
    }

    async fn find_snapshot(
        &self,
        spec: &SandboxSpec,
        key: &Digest,
    ) -> anyhow::Result<Option<Snapshot>> {
        self.snapshot_of(&self.image_of(spec).await?, key).await
    }

    async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox> {
        let image = self.image_of(spec).await?;
        let agent = spec.agent.as_ref().map(Tool::agent);
        let mut mounts = Vec::new();
        for tool in [&self.guest].into_iter().chain(&agent) {
            mounts.push(self.mount(tool, &image, &spec.owner).await?);
        }
        let role = if spec.stays_offline {
            "--offline"
        } else {
            "--isolated"
        };
        let config = ContainerCreateBody {
            image: Some(image),
            entrypoint: Some(vec![self.guest.path()]),
            cmd: Some(vec![role.to_owned()]),
            // It still gets a namespace with only a loopback. The engine skips its own set-up of
            // that, which can be half of a start, and so can never connect it.
            network_disabled: Some(spec.stays_offline),
            user: Some("0:0".to_owned()),
            working_dir: Some("/".to_owned()),
            hostname: Some("sandbox".to_owned()),
            labels: Some(labels(&spec.run_id, &spec.owner)),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".to_owned()]),
                ..Default::default()
            }),
            attach_stdin: Some(true),
            open_stdin: Some(true),
            stdin_once: Some(true),
            // Podman would wait ten seconds even in a forced removal.
            stop_timeout: Some(0),
            host_config: Some(self.host_config(spec, mounts)),
            ..ContainerCreateBody::default()
        };
        let (guest, handle) = container::launch(&self.engine, config).await?;
        Ok(Sandbox {
            guest,
            root: String::new(),
            agent_path: agent.map(|tool| tool.path()),
            handle,
        })
    }
}

fn labels(run_id: &str, owner: &str) -> HashMap<String, String> {
    [(LABEL, run_id), (OWNER_LABEL, owner)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}

/// The HTTP status of an error from the engine.
fn status_of(error: &bollard::errors::Error) -> Option<u16> {
    match error {
        bollard::errors::Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}
