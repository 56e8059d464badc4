//! Makes sure that the engine has an image, and pins it.

use bollard::{
    body_full,
    query_parameters::{BuildImageOptions, CreateImageOptions},
};
use futures::TryStreamExt;
use skilltrial_bundle::Tree;
use skilltrial_domain::ImageDefaults;

use super::{Docker, engine::foreign, proxies, status_of};

/// Where an image comes from when the engine lacks it.
#[derive(Clone, Copy, Debug)]
pub enum ImageSource<'a> {
    /// Its registry.
    Pull,
    /// One of our own Dockerfiles, in its context.
    Build(&'a Tree),
}

impl Docker {
    /// The id of the image called `name`, if the engine has it. A name may move; an id never does.
    pub async fn image_id(&self, name: &str) -> anyhow::Result<Option<String>> {
        // The name becomes part of a URL.
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
        anyhow::ensure!(
            is_plain && !name.contains(".."),
            "it is not an image's name"
        );
        match self.engine.inspect_image(name).await {
            Ok(image) => Ok(image.id),
            Err(error) if status_of(&error) == Some(404) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// What the image with this id says of itself, and its names by digest in registries.
    pub async fn describe(&self, id: &str) -> anyhow::Result<(ImageDefaults, Vec<String>)> {
        let image = self.engine.inspect_image(id).await?;
        let config = image.config.unwrap_or_default();
        let defaults = ImageDefaults {
            user: config.user.unwrap_or_default(),
            workdir: config.working_dir.unwrap_or_default(),
            entrypoint: config.entrypoint.unwrap_or_default(),
        };
        Ok((defaults, image.repo_digests.unwrap_or_default()))
    }

    /// The value of one label of the image with this id.
    pub(crate) async fn label(&self, id: &str, name: &str) -> anyhow::Result<Option<String>> {
        let config = self.engine.inspect_image(id).await?.config;
        Ok(config.and_then(|config| config.labels?.remove(name)))
    }

    /// The processor that the image with this id is for, if that is not this engine's.
    pub async fn foreign_architecture(&self, id: &str) -> anyhow::Result<Option<String>> {
        let architecture = self.engine.inspect_image(id).await?.architecture;
        Ok(architecture.filter(|name| foreign(name).is_some()))
    }

    /// The id of an image, pulled if the engine lacks it.
    pub(super) async fn resolve(&self, name: &str) -> anyhow::Result<String> {
        if name.starts_with("sha256:") {
            return Ok(name.to_owned());
        }
        if let Some(id) = self.image_id(name).await? {
            return Ok(id);
        }
        let _pulling = self.pulling.lock().await;
        match self.image_id(name).await? {
            Some(id) => Ok(id),
            None => self.fetch_image(name, ImageSource::Pull).await,
        }
    }

    /// Gets the image called `name` from `source`, and returns its id.
    pub async fn fetch_image(&self, name: &str, source: ImageSource<'_>) -> anyhow::Result<String> {
        let fetched = match source {
            ImageSource::Pull => {
                // With no tag, the engine would pull every one.
                let is_tagged = name
                    .rsplit('/')
                    .next()
                    .is_some_and(|last| last.contains(':'));
                let tag = (!is_tagged).then(|| "latest".to_owned());
                let options = CreateImageOptions {
                    from_image: Some(name.to_owned()),
                    tag,
                    ..Default::default()
                };
                let steps = self.engine.create_image(Some(options), None, None);
                steps.try_for_each(async |_| Ok(())).await
            }
            ImageSource::Build(files) => {
                let mut context = Vec::new();
                files.pack(&mut context)?;
                let proxies = proxies::for_build(&|name| std::env::var(name).ok());
                let options = BuildImageOptions {
                    networkmode: proxies::are_on_loopback(&proxies).then(|| "host".to_owned()),
                    buildargs: Some(proxies),
                    t: Some(name.to_owned()),
                    rm: true,
                    forcerm: true,
                    ..Default::default()
                };
                let steps = self
                    .engine
                    .build_image(options, None, Some(body_full(context.into())));
                steps.try_for_each(async |_| Ok(())).await
            }
        };
        fetched.map_err(|error| match error {
            bollard::errors::Error::DockerStreamError { error } => anyhow::anyhow!(error),
            error => error.into(),
        })?;
        self.image_id(name)
            .await?
            .ok_or_else(|| anyhow::anyhow!("the engine did not keep it"))
    }
}
