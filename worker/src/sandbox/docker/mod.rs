//! One container for each sandbox, through the Docker Engine API.

mod container;
mod engine;
mod image;
mod volumes;

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use async_trait::async_trait;
use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
    MountVolumeOptions, SystemInfo,
};
pub use image::ImageSource;
use skilltrial_domain::{Limits, Problem};
use volumes::{Tool, ToolVolumes};

use super::{Backend, Sandbox, SandboxSpec};

/// On every container and volume that we make. A container's value is its run's id.
const LABEL: &str = "skilltrial.run";

/// The longest that one call to the engine may take.
const CALL_LIMIT: Duration = Duration::from_secs(300);

/// What the guest needs to own files for the agent, become it and kill it. The agent has none.
const GUEST_CAPABILITIES: [&str; 6] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"];

/// The backend that runs each sandbox in a container with no network.
pub struct Docker {
    engine: bollard::Docker,
    info: SystemInfo,
    guest: Tool,
    volumes: ToolVolumes,
}

impl Docker {
    /// Connects to the engine that the `docker` command would use.
    pub async fn connect() -> Result<Self, Problem> {
        let (engine, info) = engine::connect().await?;
        let guest = Tool::guest();
        Ok(Self { volumes: ToolVolumes::new(engine.clone()), engine, info, guest })
    }

    /// The engine's version.
    pub fn version(&self) -> Option<&str> {
        self.info.server_version.as_deref()
    }

    /// The limits that this engine would silently ignore, as rootless ones may.
    pub fn unenforced_limits(&self) -> Vec<&'static str> {
        let SystemInfo { memory_limit, cpu_cfs_quota, pids_limit, .. } = self.info;
        let support = [("memory", memory_limit), ("CPU", cpu_cfs_quota), ("process", pids_limit)];
        support.into_iter().filter(|(_, has)| *has == Some(false)).map(|(name, _)| name).collect()
    }

    async fn mount(&self, tool: &Tool, image: &str) -> anyhow::Result<Mount> {
        let volume = self.volumes.holding(tool, image).await;
        Ok(Mount {
            typ: Some(MountType::VOLUME),
            source: Some(
                volume.with_context(|| format!("cannot copy the {} to Docker", tool.name))?,
            ),
            target: Some(tool.folder()),
            read_only: Some(true),
            volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
            ..Mount::default()
        })
    }

    fn host_config(&self, limits: &Limits, mounts: Vec<Mount>) -> HostConfig {
        let memory = i64::from(limits.memory_mb) << 20;
        // The engine refuses more processors than it has.
        let cpus = self.info.ncpu.map_or(limits.cpus, |count| limits.cpus.min(count as f64));
        HostConfig {
            network_mode: Some("none".to_owned()),
            mounts: Some(mounts),
            cap_drop: Some(vec!["ALL".to_owned()]),
            cap_add: Some(GUEST_CAPABILITIES.map(str::to_owned).into()),
            security_opt: Some(vec!["no-new-privileges".to_owned()]),
            memory: Some(memory),
            memory_swap: Some(memory),
            nano_cpus: (self.info.cpu_cfs_quota != Some(false)).then_some((cpus * 1e9) as i64),
            pids_limit: Some(limits.processes.into()),
            // The guest's output carries model traffic, which the engine must not keep.
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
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
    async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox> {
        let image = spec.image.as_deref().context("the task has no image")?;
        let agent = spec.agent.as_ref().map(Tool::agent);
        let mut mounts = Vec::new();
        for tool in [&self.guest].into_iter().chain(&agent) {
            mounts.push(self.mount(tool, image).await?);
        }
        let config = ContainerCreateBody {
            image: Some(image.to_owned()),
            entrypoint: Some(vec![self.guest.path()]),
            cmd: Some(vec!["--isolated".to_owned()]),
            user: Some("0:0".to_owned()),
            working_dir: Some("/".to_owned()),
            hostname: Some("sandbox".to_owned()),
            labels: Some(HashMap::from([(LABEL.to_owned(), spec.run_id.clone())])),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".to_owned()]),
                ..Default::default()
            }),
            attach_stdin: Some(true),
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(self.host_config(&spec.limits, mounts)),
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

/// The HTTP status of an error from the engine.
fn status_of(error: &bollard::errors::Error) -> Option<u16> {
    match error {
        bollard::errors::Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}
