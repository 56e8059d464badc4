//! Gets the images of a run, and pins them.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use skilltrial_domain::{Problem, RunSpec};
use skilltrial_worker::sandbox::{Docker, ImageSource};

use crate::{Client, Error};

/// The images that skilltrial builds itself, the default first: each one's name, its Dockerfile,
/// and the script that makes it where there is no registry.
const OWN_IMAGES: [(&str, &str, &str); 2] = [
    (
        "skilltrial-sandbox",
        include_str!("../../images/sandbox/Dockerfile"),
        "build-offline.sh",
    ),
    (
        "skilltrial-sandbox-go",
        include_str!("../../images/sandbox-go/Dockerfile"),
        "build-go-offline.sh",
    ),
];

/// The name of the default sandbox image. It changes with its Dockerfile.
pub fn default_image() -> String {
    full_name(OWN_IMAGES[0].0)
}

/// Gives the name of one of skilltrial's own images its tag. Any other name stays as it is.
pub fn full_name(name: &str) -> String {
    match OWN_IMAGES.iter().find(|(own, ..)| *own == name) {
        Some((_, dockerfile, _)) => {
            format!(
                "{name}:{}",
                &format!("{:x}", Sha256::digest(dockerfile))[..12]
            )
        }
        None => name.to_owned(),
    }
}

/// Whether it is the default image of this release or of another.
pub(crate) fn is_a_default_image(name: &str) -> bool {
    name.split_once(':')
        .is_some_and(|(repository, _)| repository == OWN_IMAGES[0].0)
}

pub(crate) fn is_own_image(name: &str) -> bool {
    OWN_IMAGES.iter().any(|(own, ..)| full_name(own) == name)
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
        let mut pin = async |image: &mut Option<String>| {
            let name = image.as_ref().unwrap_or(&run_image);
            if !ids.contains_key(name) {
                ids.insert(name.clone(), self.get_image(docker, name).await?);
            }
            *image = Some(ids[name].clone());
            Ok::<_, Error>(())
        };
        for task in &mut spec.tasks {
            pin(&mut task.image).await?;
            for (separate, _) in task.machines_mut().skip(1) {
                pin(separate).await?;
            }
        }
        Ok(ids)
    }

    /// The id of an image, built or pulled if the engine lacks it.
    pub(crate) async fn get_image(&self, docker: &Docker, name: &str) -> Result<String, Error> {
        let (source, verb, remedy) =
            match OWN_IMAGES.iter().find(|(own, ..)| full_name(own) == name) {
                Some((_, dockerfile, script)) => (
                    ImageSource::Build(dockerfile),
                    "build",
                    format!(
                        "check that Docker can reach its registry; where it can't, run \
                     images/{script} or name another image with --image"
                    ),
                ),
                None => (
                    ImageSource::Pull,
                    "pull",
                    "check its name, or fetch it yourself with `docker pull`".to_owned(),
                ),
            };
        let get = async {
            if let Some(id) = docker.image_id(name).await? {
                return Ok(id);
            }
            self.note(format!(
                "going to {verb} the image {name}, once; this can take minutes"
            ));
            docker.fetch_image(name, source).await
        };
        let got = self
            .interrupted
            .run_until_cancelled(get)
            .await
            .ok_or(Error::Interrupted)?;
        Ok(got.map_err(|error| {
            Problem::new(format!("cannot {verb} the image {name}: {error:#}"), remedy)
        })?)
    }
}
