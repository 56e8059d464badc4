//! One container, from its creation to its removal.

use std::{
    collections::HashMap,
    future::ready,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Context;
use async_trait::async_trait;
use bollard::{
    Docker,
    container::LogOutput,
    models::ContainerCreateBody,
    query_parameters::{
        AttachContainerOptions, CreateContainerOptions, EventsOptions, RemoveContainerOptions,
        WaitContainerOptions,
    },
};
use futures::StreamExt;
use tokio::time::error::Elapsed;
use tokio_util::io::StreamReader;
use tracing::debug;

use super::{CALL_LIMIT, network, snapshots, status_of};
use crate::{
    guest::Guest,
    lock,
    sandbox::{Death, Handle, NewImage},
};

/// How much of the guest's own error output is kept, to explain its death.
const ERROR_OUTPUT_BYTES: usize = 2000;

/// How long the engine has to say why a container died.
const CAUSE_LIMIT: Duration = Duration::from_secs(5);

/// How long a container whose guest was told to end has to go by itself.
const EXIT_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Container {
    engine: Docker,
    /// Chosen by us, so that it can be removed even when the answer to its creation is lost.
    pub name: String,
    image: Option<String>,
    error_output: Arc<Mutex<String>>,
    /// Whether every handle on its guest has been dropped, which ends the guest.
    is_disconnected: Box<dyn Fn() -> bool + Send + Sync>,
}

/// Creates and starts a container, attached to its first process.
pub(super) async fn launch(
    engine: &Docker,
    config: ContainerCreateBody,
) -> anyhow::Result<(Guest, Arc<dyn Handle>)> {
    let mut container = Container::with_random_name(engine);
    container.image = config.image.clone();
    match container.start(config).await {
        Ok(guest) => {
            debug!(container = ?container.name, image = ?container.image, "started a container");
            container.is_disconnected = Box::new(guest.hang_up_check());
            Ok((guest, Arc::new(container)))
        }
        Err(error) => {
            container
                .destroy()
                .await
                .with_context(|| format!("{error:#}; and then"))?;
            Err(error)
        }
    }
}

impl Container {
    pub fn with_random_name(engine: &Docker) -> Self {
        Self::named(engine, format!("skilltrial-{}", crate::random_hex()))
    }

    pub fn named(engine: &Docker, name: String) -> Self {
        Self {
            engine: engine.clone(),
            name,
            image: None,
            error_output: Arc::default(),
            is_disconnected: Box::new(|| false),
        }
    }

    pub async fn create(&self, config: ContainerCreateBody) -> anyhow::Result<()> {
        let options = CreateContainerOptions {
            name: Some(self.name.clone()),
            ..Default::default()
        };
        self.engine
            .create_container(Some(options), config)
            .await
            .context("cannot create a container")?;
        Ok(())
    }

    async fn start(&self, config: ContainerCreateBody) -> anyhow::Result<Guest> {
        self.create(config).await?;
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = self
            .engine
            .attach_container(&self.name, Some(streams))
            .await;
        let attached = attached.context("cannot attach to the container")?;
        self.engine
            .start_container(&self.name, None)
            .await
            .context("cannot start the container")?;

        let error_output = self.error_output.clone();
        let output = attached.output.filter_map(move |piece| {
            ready(match piece {
                Ok(LogOutput::StdOut { message }) => Some(Ok(message)),
                Ok(other) => {
                    let mut text = lock(&error_output);
                    if text.len() < ERROR_OUTPUT_BYTES {
                        text.push_str(&other.to_string());
                    }
                    None
                }
                Err(error) => Some(Err(io::Error::other(error))),
            })
        });
        Ok(Guest::connect(attached.input, StreamReader::new(output)))
    }

    /// Any answer to the wait means that it is gone.
    async fn await_removal(&self, limit: Duration) -> Result<(), Elapsed> {
        let removed = WaitContainerOptions {
            condition: "removed".to_owned(),
        };
        let mut wait = self.engine.wait_container(&self.name, Some(removed));
        tokio::time::timeout(limit, wait.next()).await?;
        Ok(())
    }
}

#[async_trait]
impl Handle for Container {
    fn image(&self) -> Option<String> {
        self.image.clone()
    }

    async fn set_network(&self, is_connected: bool) -> anyhow::Result<bool> {
        // Podman can't connect a container that began with no network, or keep those of a bridge apart.
        let parts = self.engine.version().await?.components.unwrap_or_default();
        if parts.iter().any(|part| part.name == "Podman Engine") {
            return Ok(false);
        }
        network::set(&self.engine, &self.name, is_connected).await?;
        Ok(true)
    }

    async fn save(&self, image: &NewImage) -> anyhow::Result<String> {
        let base = self.image.as_deref().context("it has no image")?;
        let saved = snapshots::save(&self.engine, &self.name, base, image).await;
        saved.with_context(|| format!("cannot save the image {}", image.name))
    }

    /// Asks the engine's recent events, since the container itself is removed as it dies.
    async fn cause_of_death(&self) -> Death {
        let filters = HashMap::from([("container".to_owned(), vec![self.name.clone()])]);
        let options = EventsOptions {
            since: Some("1".to_owned()),
            until: None,
            filters: Some(filters),
        };
        let mut events = self.engine.events(Some(options));
        let mut out_of_memory = false;
        let mut ending = "the engine gives no cause".to_owned();
        while let Ok(Some(Ok(event))) = tokio::time::timeout(CAUSE_LIMIT, events.next()).await {
            match event.action.as_deref() {
                Some("oom") => out_of_memory = true,
                // Whatever ran out of memory earlier, this death came from outside.
                Some("kill") => out_of_memory = false,
                Some("die") => {
                    let code = event
                        .actor
                        .and_then(|actor| actor.attributes?.remove("exitCode"));
                    ending = format!("its container exited with {}", code.unwrap_or_default());
                    break;
                }
                _ => {}
            }
        }
        let description = format!("{ending} {}", lock(&self.error_output))
            .trim()
            .to_owned();
        Death {
            out_of_memory,
            description,
            ..Death::default()
        }
    }

    async fn destroy(&self) -> anyhow::Result<()> {
        debug!(container = ?self.name, "removing a container");
        // To kill one that is ending anyway costs the engine another run of its runtime.
        if (self.is_disconnected)() {
            let _ = self.await_removal(EXIT_LIMIT).await;
        }
        let options = RemoveContainerOptions {
            force: true,
            v: true,
            link: false,
        };
        let mut removed = self
            .engine
            .remove_container(&self.name, Some(options.clone()))
            .await;
        // Podman fails to kill one that ended as it was thawed.
        if removed
            .as_ref()
            .is_err_and(|error| status_of(error) == Some(500))
        {
            removed = self
                .engine
                .remove_container(&self.name, Some(options))
                .await;
        }
        let Err(error) = removed else {
            return Ok(());
        };
        match status_of(&error) {
            Some(404) => Ok(()),
            // The engine is removing it by itself.
            Some(409) => self.await_removal(CALL_LIMIT).await.context(error),
            _ => Err(error).with_context(|| format!("cannot remove container {}", self.name)),
        }
    }
}
