//! Gets the images of a run, and pins them.

use std::{collections::BTreeMap, io};

use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Problem, RunSpec};
use skilltrial_worker::{
    image_setup::PackageAccess,
    sandbox::{Docker, ImageSource},
};

use crate::{
    Client, Error,
    image_names::{OwnImage, default_image},
    plan::dockerfile::adapt,
    request::package_access::certificates,
};

/// Replaces each image's name in `spec` with its id, and returns the ids by name.
pub(crate) async fn pin_images(
    client: &Client,
    docker: &Docker,
    spec: &mut RunSpec,
) -> Result<BTreeMap<String, String>, Error> {
    let run_image = spec.image.take().unwrap_or_else(default_image);
    let mut ids = BTreeMap::new();
    // A judge that is asked through Claude Code has a sandbox of its own.
    if spec.only_asks() {
        pin(client, docker, &mut spec.image, &run_image, &mut ids).await?;
    }
    for task in &mut spec.tasks {
        pin(client, docker, &mut task.image, &run_image, &mut ids).await?;
        for (separate, _) in task.machines_mut().skip(1) {
            pin(client, docker, separate, &run_image, &mut ids).await?;
        }
    }
    Ok(ids)
}

/// Replaces `image` with its id, or if it is unset, with that of `run_image`.
async fn pin(
    client: &Client,
    docker: &Docker,
    image: &mut Option<String>,
    run_image: &str,
    ids: &mut BTreeMap<String, String>,
) -> Result<(), Error> {
    let name = image.as_deref().unwrap_or(run_image);
    if !ids.contains_key(name) {
        ids.insert(name.to_owned(), get_image(client, docker, name).await?);
    }
    *image = Some(ids[name].clone());
    Ok(())
}

/// The id of an image, built or pulled if the engine lacks it.
pub(crate) async fn get_image(
    client: &Client,
    docker: &Docker,
    name: &str,
) -> Result<String, Error> {
    let own = OwnImage::named(name);
    let (verb, remedy) = match &own {
        Some(OwnImage { offline_script, .. }) => (
            "build",
            format!(
                "check that Docker can reach its registry; where it can't, run \
                     images/{offline_script} or name another image with --image"
            ),
        ),
        None => (
            "pull",
            "check its name, or fetch it yourself with `docker pull`".to_owned(),
        ),
    };
    let get = async {
        if let Some(id) = docker.image_id(name).await? {
            return Ok(id);
        }
        client.note(format!(
            "going to {verb} the image {name}, once; this can take minutes"
        ));
        let context = own.as_ref().map(context_of).transpose()?;
        let source = context
            .as_ref()
            .map_or(ImageSource::Pull, ImageSource::Build);
        docker.fetch_image(name, source).await
    };
    let got = client
        .interrupted
        .run_until_cancelled(get)
        .await
        .ok_or(Error::Interrupted)?;
    Ok(got.map_err(|error| {
        Problem::new(format!("cannot {verb} the image {name}: {error:#}"), remedy)
    })?)
}

/// Its Dockerfile, with the user's certificates, since a company's proxy may sign with its own.
fn context_of(image: &OwnImage) -> io::Result<Tree> {
    let access = PackageAccess {
        certificates: certificates(),
        ..PackageAccess::default()
    };
    let context = Tree::from_iter([("Dockerfile", Node::file(image.dockerfile))]);
    Ok(adapt(context, &access)?.context)
}
