//! Puts each executable, once, into a volume that any image can mount.
//!
//! Several workers may share an engine, and none may mount a volume that another is still
//! filling. So each fills a volume of its own, and then publishes it by creating a second, empty
//! volume, named after the content and labelled with the first. Only one creation can win.

use std::{collections::HashMap, io};

use bollard::{
    Docker, body_try_stream,
    models::{ContainerCreateBody, HostConfig, Mount, MountType, VolumeCreateRequest},
    query_parameters::{RemoveVolumeOptions, UploadToContainerOptions},
};
use skilltrial_bundle::Tree;
use skilltrial_domain::Digest;
use tokio::sync::Mutex;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use super::{container::Container, labels, status_of};
use crate::sandbox::{AgentProgram, Handle, TOOLS, program};

/// On a published volume: the name of the volume that holds the executable.
pub(super) const POINTER: &str = "skilltrial.volume";

/// On both volumes, for whoever cleans up.
pub(super) const TOOL_LABEL: &str = "skilltrial.tool";

const PIPE_BYTES: usize = 1 << 20;

/// An executable that sandboxes mount.
pub(super) struct Tool {
    pub name: &'static str,
    digest: Digest,
    /// `None` for the embedded guest.
    program: Option<AgentProgram>,
}

impl Tool {
    pub fn guest() -> Self {
        Self {
            name: "guest",
            digest: crate::guest::digest(),
            program: None,
        }
    }

    pub fn agent(program: &AgentProgram) -> Self {
        Self {
            name: "agent",
            digest: program.digest.clone(),
            program: Some(program.clone()),
        }
    }

    pub fn folder(&self) -> String {
        format!("{TOOLS}/{}", self.name)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.folder(), self.name)
    }

    fn tree(&self) -> io::Result<Tree> {
        match &self.program {
            Some(agent) => program::tree_of(&agent.path),
            None => Ok(program::guest_tree()),
        }
    }
}

pub(super) struct ToolVolumes {
    engine: Docker,
    known: Mutex<HashMap<Digest, String>>,
}

impl ToolVolumes {
    pub fn new(engine: Docker) -> Self {
        Self {
            engine,
            known: Mutex::default(),
        }
    }

    /// The name of a volume that holds `tool`. Filling one takes a container, of any `image`.
    pub async fn holding(&self, tool: &Tool, image: &str, owner: &str) -> anyhow::Result<String> {
        let mut known = self.known.lock().await;
        // A worker outlives a clean-up, and the engine would mount an empty volume in its place.
        if let Some(volume) = known.get(&tool.digest)
            && self.is_filled(volume).await?
        {
            return Ok(volume.clone());
        }
        let published = format!("skilltrial-{}-{}", tool.name, &tool.digest.as_str()[..32]);
        let volume = match self.look_up(&published).await? {
            Some(volume) => volume,
            None => self.publish(&published, tool, image, owner).await?,
        };
        known.insert(tool.digest.clone(), volume.clone());
        Ok(volume)
    }

    /// A volume that was pruned and then mounted again exists, but empty and unlabelled.
    async fn is_filled(&self, volume: &str) -> anyhow::Result<bool> {
        Ok(self
            .labels(volume)
            .await?
            .is_some_and(|labels| labels.contains_key(TOOL_LABEL)))
    }

    async fn look_up(&self, published: &str) -> anyhow::Result<Option<String>> {
        let Some(mut labels) = self.labels(published).await? else {
            return Ok(None);
        };
        if let Some(volume) = labels.remove(POINTER)
            && self.is_filled(&volume).await?
        {
            return Ok(Some(volume));
        }
        self.remove(published).await;
        Ok(None)
    }

    async fn publish(
        &self,
        published: &str,
        tool: &Tool,
        image: &str,
        owner: &str,
    ) -> anyhow::Result<String> {
        let ours = format!("{published}-{}", &crate::random_hex()[..8]);
        let labels = HashMap::from([(TOOL_LABEL.to_owned(), tool.name.to_owned())]);
        let winner = async {
            self.create(&ours, labels.clone()).await?;
            let filler = Container::with_random_name(&self.engine);
            let filled = self.fill(&filler, &ours, tool, image, owner).await;
            filler.destroy().await.and(filled)?;
            let pointer = labels
                .into_iter()
                .chain([(POINTER.to_owned(), ours.clone())]);
            let mut labels = self.create(published, pointer.collect()).await?;
            anyhow::Ok(labels.remove(POINTER).unwrap_or_else(|| ours.clone()))
        };
        let winner = winner.await;
        if winner.as_ref().ok() != Some(&ours) {
            self.remove(&ours).await;
        }
        winner
    }

    /// The filler is never started: the engine writes through its mounts all the same.
    async fn fill(
        &self,
        filler: &Container,
        volume: &str,
        tool: &Tool,
        image: &str,
        owner: &str,
    ) -> anyhow::Result<()> {
        let mount = Mount {
            typ: Some(MountType::VOLUME),
            source: Some(volume.to_owned()),
            target: Some(tool.folder()),
            ..Mount::default()
        };
        let host_config = HostConfig {
            mounts: Some(vec![mount]),
            network_mode: Some("none".to_owned()),
            ..HostConfig::default()
        };
        let config = ContainerCreateBody {
            image: Some(image.to_owned()),
            entrypoint: Some(vec![tool.path()]),
            labels: Some(labels("", owner)),
            host_config: Some(host_config),
            ..ContainerCreateBody::default()
        };
        filler.create(config).await?;

        let tree = tool.tree()?;
        let (writer, reader) = tokio::io::duplex(PIPE_BYTES);
        let writer = io::BufWriter::with_capacity(PIPE_BYTES, SyncIoBridge::new(writer));
        let packing = tokio::task::spawn_blocking(move || tree.pack(writer));
        let options = UploadToContainerOptions {
            path: tool.folder(),
            ..Default::default()
        };
        let archive = body_try_stream(ReaderStream::with_capacity(reader, PIPE_BYTES));
        self.engine
            .upload_to_container(&filler.name, Some(options), archive)
            .await?;
        Ok(packing.await??)
    }

    /// Returns the volume's labels, which are another's if it was there already.
    async fn create(
        &self,
        name: &str,
        labels: HashMap<String, String>,
    ) -> anyhow::Result<HashMap<String, String>> {
        let request = VolumeCreateRequest {
            name: Some(name.to_owned()),
            labels: Some(labels),
            ..Default::default()
        };
        Ok(self.engine.create_volume(request).await?.labels)
    }

    async fn labels(&self, name: &str) -> anyhow::Result<Option<HashMap<String, String>>> {
        match self.engine.inspect_volume(name).await {
            Ok(volume) => Ok(Some(volume.labels)),
            Err(error) if status_of(&error) == Some(404) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The engine refuses while a container has it mounted.
    pub async fn remove(&self, name: &str) -> bool {
        let removed = self
            .engine
            .remove_volume(name, None::<RemoveVolumeOptions>)
            .await;
        removed
            .inspect_err(|error| tracing::debug!(%error, name, "a volume was not removed"))
            .is_ok()
    }
}
