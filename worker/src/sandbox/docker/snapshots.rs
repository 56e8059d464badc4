//! Saves containers as images, and looks after those that hold a workspace.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use bollard::{
    models::ContainerConfig,
    query_parameters::{CommitContainerOptions, ListImagesOptions, RemoveImageOptions},
};
use skilltrial_domain::Digest;

use super::{
    Docker, labels,
    leftovers::{age, labelled},
};
use crate::sandbox::{NewImage, Snapshot};

/// The repository and the label of images that hold a workspace.
const REPOSITORY: &str = "skilltrial-workspace";
const LABEL: &str = "skilltrial.workspace";

/// A worker removes those that are older. One that is wanted again is made again.
pub(super) const MAX_AGE: Duration = Duration::from_secs(24 * 3600);

const SAVE_LIMIT: Duration = Duration::from_secs(3600);

impl Docker {
    pub(super) async fn snapshot_of(
        &self,
        base: &str,
        key: &Digest,
    ) -> anyhow::Result<Option<Snapshot>> {
        let hash = Digest::of_json(&(base, key));
        let name = format!("{REPOSITORY}:{}", &hash.as_str()[..32]);
        let id = self.image_id(&name).await?;
        if id.is_none() && self.has_volume_in_workspace(base).await? {
            return Ok(None);
        }
        Ok(Some(Snapshot {
            base: base.to_owned(),
            id,
            image: NewImage {
                name,
                labels: [(LABEL.to_owned(), String::new())].into(),
                ..NewImage::default()
            },
        }))
    }

    /// What is in a volume is not saved.
    async fn has_volume_in_workspace(&self, image: &str) -> anyhow::Result<bool> {
        let config = self.engine.inspect_image(image).await?.config;
        let volumes = config.and_then(|config| config.volumes).unwrap_or_default();
        Ok(volumes.iter().any(|path| path.contains("workspace")))
    }

    /// Removes the images of workspaces that are older than `keep`, and that no container uses.
    pub async fn remove_old_snapshots(&self, keep: Duration) -> anyhow::Result<()> {
        let options = ListImagesOptions {
            filters: labelled(LABEL),
            ..Default::default()
        };
        for image in self.engine.list_images(Some(options)).await? {
            if age(image.created) < keep {
                continue;
            }
            let options = RemoveImageOptions {
                noprune: true,
                ..Default::default()
            };
            let removed = self.engine.remove_image(&image.id, Some(options), None);
            if let Err(error) = removed.await {
                tracing::debug!(%error, image = image.id, "an image was not removed");
            }
        }
        Ok(())
    }
}

/// Saves `container`, which runs the image `base`. Returns the new image's id.
pub(super) async fn save(
    engine: &bollard::Docker,
    container: &str,
    base: &str,
    image: &NewImage,
) -> anyhow::Result<String> {
    let (repository, tag) = image.name.split_once(':').context("it has no tag")?;
    let own = engine.inspect_image(base).await?.config.unwrap_or_default();
    // An image can't drop its container's labels, so they are left blank.
    let mut all_labels: HashMap<_, _> = labels("", "");
    all_labels.extend(image.labels.clone());
    let env = image
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    // Whatever is unset here is taken from the container, which runs the guest.
    let config = ContainerConfig {
        entrypoint: Some(own.entrypoint.unwrap_or_default()),
        cmd: own.cmd,
        user: own.user,
        working_dir: own.working_dir,
        env: Some(env.collect()),
        labels: Some(all_labels),
        ..ContainerConfig::default()
    };
    let options = CommitContainerOptions {
        container: Some(container.to_owned()),
        repo: Some(repository.to_owned()),
        tag: Some(tag.to_owned()),
        pause: false,
        ..Default::default()
    };
    let patient = engine.clone().with_timeout(SAVE_LIMIT);
    Ok(patient.commit_container(options, config).await?.id)
}
