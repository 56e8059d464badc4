//! Gets the images of a run, and pins them.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use skilltrial_domain::{Problem, RunSpec};
use skilltrial_worker::sandbox::{Docker, ImageSource};

use crate::{Client, Error, assets::SANDBOX_DOCKERFILE};

/// The name of the default sandbox image. It changes with its Dockerfile.
pub fn default_image() -> String {
    format!("skilltrial-sandbox:{}", &format!("{:x}", Sha256::digest(SANDBOX_DOCKERFILE))[..12])
}

impl Client {
    /// Replaces each image's name in `spec` with its id, and returns the ids by name.
    pub(crate) async fn pin_images(
        &self,
        docker: &Docker,
        spec: &mut RunSpec,
    ) -> Result<BTreeMap<String, String>, Error> {
        let run_image = spec.image.take().unwrap_or_else(default_image);
        let mut ids = BTreeMap::<String, String>::new();
        for task in &mut spec.tasks {
            let name = task.image.as_ref().unwrap_or(&run_image);
            if !ids.contains_key(name) {
                ids.insert(name.clone(), self.get_image(docker, name).await?);
            }
            task.image = Some(ids[name].clone());
        }
        Ok(ids)
    }

    /// The id of an image, built or pulled if the engine lacks it.
    pub(crate) async fn get_image(&self, docker: &Docker, name: &str) -> Result<String, Error> {
        let (source, verb, remedy) = match name == default_image() {
            true => (
                ImageSource::Build(SANDBOX_DOCKERFILE),
                "build",
                "check that Docker can reach its registry; where it can't, run \
                 images/build-offline.sh or name another image with --image",
            ),
            false => (
                ImageSource::Pull,
                "pull",
                "check its name, or fetch it yourself with `docker pull`",
            ),
        };
        let get = async {
            if let Some(id) = docker.image_id(name).await? {
                return Ok(id);
            }
            self.note(format!("going to {verb} the image {name}, once; this can take minutes"));
            docker.fetch_image(name, source).await
        };
        let got = self.interrupted.run_until_cancelled(get).await.ok_or(Error::Interrupted)?;
        Ok(got.map_err(|error| {
            Problem::new(format!("cannot {verb} the image {name}: {error:#}"), remedy)
        })?)
    }
}
