//! Builds, pulls and pushes tasks' images with the `docker` command, which has the user's logins.

use std::time::Duration;

use anyhow::{Context, anyhow};
use skilltrial_bundle::{Scratch, Tree};
use skilltrial_domain::{Build, text::clip};
use skilltrial_formats::without_heredocs;
use skilltrial_worker::sandbox::Docker;
use tokio::process::Command;

use crate::{
    Client, Event,
    request::{
        command::{keyless, run_to_completion},
        package_access::proxy_variables,
    },
};

/// The repository of built images. Each one's tag is the hash of its context.
const BUILT: &str = "skilltrial-task";

/// The first engine whose BuildKit reads heredocs without fetching a frontend.
const FIRST_WITH_HEREDOCS: u32 = 23;

const TRANSFER_LIMIT: Duration = Duration::from_secs(2 * 3600);

pub(crate) fn built_name(build: &Build) -> String {
    format!("{BUILT}:{}", &build.context.as_str()[..32])
}

/// Builds `context`, which is that of `build`, into the image that is then called [`built_name`].
pub(crate) async fn build_image(
    client: &Client,
    docker: &Docker,
    build: &Build,
    mut context: Tree,
) -> anyhow::Result<()> {
    let has_buildkit = docker_command(&["buildx", "version"])
        .output()
        .await
        .is_ok_and(|output| output.status.success());
    let engine = docker
        .version()
        .and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    if !has_buildkit || engine < Some(FIRST_WITH_HEREDOCS) {
        context = without_heredocs(&context).map_err(|cause| {
            anyhow!("{cause}; that needs Docker {FIRST_WITH_HEREDOCS} or later, with buildx")
        })?;
    }
    // Only in a folder does every builder heed `.dockerignore`.
    let scratch = Scratch::new()?;
    let folder = scratch.path().join("context");
    let name = built_name(build);
    context.write_all(&folder)?;
    let flags: &[&str] = if has_buildkit {
        &["buildx", "build", "--load", "--progress=plain"]
    } else {
        &["build", "--force-rm"]
    };
    let mut command = docker_command(flags);
    for (name, value) in proxy_variables() {
        command.arg(format!("--build-arg={name}={value}"));
    }
    command
        .args(["--tag", &name])
        .arg(&folder)
        .env("DOCKER_BUILDKIT", if has_buildkit { "1" } else { "0" });
    run_to_completion(client, command, Duration::from_secs(build.timeout_sec)).await
}

/// `name` has been checked to be an image's.
pub(crate) async fn pull_image(client: &Client, name: &str) -> anyhow::Result<()> {
    run_to_completion(
        client,
        docker_command(&["pull", "--", name]),
        TRANSFER_LIMIT,
    )
    .await
}

/// Pushes the image with that id, and returns its name by digest in `repository`.
pub(crate) async fn push_image(
    client: &Client,
    docker: &Docker,
    id: &str,
    repository: &str,
) -> anyhow::Result<String> {
    let name = format!(
        "{repository}:{}",
        clip(id.trim_start_matches("sha256:"), 32)
    );
    client.tell(Event::Building(&format!("pushing {name}")));
    run_to_completion(
        client,
        docker_command(&["tag", "--", id, &name]),
        TRANSFER_LIMIT,
    )
    .await?;
    run_to_completion(
        client,
        docker_command(&["push", "--", &name]),
        TRANSFER_LIMIT,
    )
    .await?;
    let (_, names) = docker.describe(id).await?;
    // The engine leaves its default registry out of a name.
    let repository = repository.trim_start_matches("docker.io/");
    names
        .into_iter()
        .find(|name| {
            name.split_once('@')
                .is_some_and(|(place, _)| place == repository)
        })
        .context("the registry gave it no digest")
}

fn docker_command(arguments: &[&str]) -> Command {
    let mut command = keyless("docker");
    command.args(arguments);
    command
}
