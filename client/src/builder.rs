//! Builds, pulls and pushes tasks' images with the `docker` command, which has the user's logins.

use std::{collections::VecDeque, io, os::fd::OwnedFd, process::Stdio, time::Duration};

use anyhow::{Context, anyhow};
use skilltrial_bundle::{BlobStore, Scratch};
use skilltrial_domain::{Build, text::clip};
use skilltrial_formats::without_heredocs;
use skilltrial_worker::sandbox::Docker;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
    process::Command,
};

use crate::{Client, Event};

/// The repository of built images. Each one's tag is the hash of its context.
const BUILT: &str = "skilltrial-task";

/// The first engine whose BuildKit reads heredocs without fetching a frontend.
const FIRST_WITH_HEREDOCS: u32 = 23;

const TRANSFER_LIMIT: Duration = Duration::from_secs(2 * 3600);

/// How much of a failed command's output is shown.
const LAST_LINES: usize = 15;

const MAX_LINE_BYTES: u64 = 4096;

pub(crate) fn built_name(build: &Build) -> String {
    format!("{BUILT}:{}", &build.context.as_str()[..32])
}

impl Client {
    /// Builds the image that is then called [`built_name`].
    pub(crate) async fn build_image(
        &self,
        docker: &Docker,
        build: &Build,
        bundles: &BlobStore,
    ) -> anyhow::Result<()> {
        let has_buildkit = docker_command(&["buildx", "version"])
            .output()
            .await
            .is_ok_and(|it| it.status.success());
        let engine = docker
            .version()
            .and_then(|version| version.split('.').next()?.parse::<u32>().ok());
        let mut context = bundles.tree(&build.context)?;
        if !has_buildkit || engine < Some(FIRST_WITH_HEREDOCS) {
            context = without_heredocs(&context).map_err(|cause| {
                anyhow!("{cause}; that takes Docker {FIRST_WITH_HEREDOCS} or later, with buildx")
            })?;
        }
        // Only in a folder does every builder heed `.dockerignore`.
        let scratch = Scratch::new()?;
        let folder = scratch.path().join("context");
        let name = built_name(build);
        context.write_all(&folder)?;
        let flags: &[&str] = match has_buildkit {
            true => &["buildx", "build", "--load", "--progress=plain"],
            false => &["build", "--force-rm"],
        };
        let mut command = docker_command(flags);
        command
            .args(["--tag", &name])
            .arg(&folder)
            .env("DOCKER_BUILDKIT", if has_buildkit { "1" } else { "0" });
        self.see_through(command, Duration::from_secs(build.timeout_sec))
            .await
    }

    /// `name` has been checked to be an image's.
    pub(crate) async fn pull_image(&self, name: &str) -> anyhow::Result<()> {
        self.see_through(docker_command(&["pull", "--", name]), TRANSFER_LIMIT)
            .await
    }

    /// Pushes the image with that id, and returns its name by digest in `repository`.
    pub(crate) async fn push_image(
        &self,
        docker: &Docker,
        id: &str,
        repository: &str,
    ) -> anyhow::Result<String> {
        let name = format!(
            "{repository}:{}",
            clip(id.trim_start_matches("sha256:"), 32)
        );
        self.tell(Event::Building(&format!("pushing {name}")));
        self.see_through(docker_command(&["tag", "--", id, &name]), TRANSFER_LIMIT)
            .await?;
        self.see_through(docker_command(&["push", "--", &name]), TRANSFER_LIMIT)
            .await?;
        let (_, names) = docker.describe(id).await?;
        // The engine leaves its default registry out of a name.
        let is_there = |name: &String| {
            name.split_once('@')
                .is_some_and(|(place, _)| place == repository.trim_start_matches("docker.io/"))
        };
        names
            .into_iter()
            .find(is_there)
            .context("the registry gave it no digest")
    }

    /// Runs the command, and tells of each step of a build as it begins.
    pub(crate) async fn see_through(
        &self,
        mut command: Command,
        limit: Duration,
    ) -> anyhow::Result<()> {
        let (reader, writer) = io::pipe()?;
        let program = command
            .as_std()
            .get_program()
            .to_string_lossy()
            .into_owned();
        let child = command.stdout(writer.try_clone()?).stderr(writer).spawn();
        let mut child = child.with_context(|| format!("the `{program}` command cannot be run"))?;
        drop(command);
        let mut output = BufReader::new(pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?);
        let mut last_lines = VecDeque::new();
        let follow = async {
            let mut bytes = Vec::new();
            while (&mut output)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes)
                .await?
                > 0
            {
                let line = String::from_utf8_lossy(&std::mem::take(&mut bytes))
                    .trim()
                    .to_owned();
                if is_a_step(&line) {
                    self.tell(Event::Building(clip(&line, 100)));
                }
                last_lines
                    .extend((!line.is_empty()).then(|| format!("\n  | {}", clip(&line, 200))));
                last_lines.drain(..last_lines.len().saturating_sub(LAST_LINES));
            }
            child.wait().await
        };
        let ending = match tokio::time::timeout(limit, follow).await {
            Ok(Ok(status)) if status.success() => return Ok(()),
            Ok(status) => format!("{program} ended with {}", status?),
            Err(_) => format!("it took longer than its {} s", limit.as_secs()),
        };
        Err(anyhow!("{ending}{}", String::from_iter(last_lines)))
    }
}

fn docker_command(arguments: &[&str]) -> Command {
    let mut command = keyless("docker");
    command.args(arguments);
    command
}

/// A command that has none of our keys, as it may handle a stranger's files.
pub(crate) fn keyless(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .process_group(0);
    for name in crate::provider::secret_variables() {
        command.env_remove(name);
    }
    command
}

/// `Step 2/5 : RUN …` from the classic builder, or `#6 [2/5] RUN …` from BuildKit.
fn is_a_step(line: &str) -> bool {
    let counts = |rest: &str| {
        rest.split(']')
            .next()
            .is_some_and(|count| count.contains('/') && !count.starts_with("internal"))
    };
    match line.split_once(' ') {
        Some(("Step", _)) => true,
        Some((number, rest)) => {
            number.starts_with('#') && rest.strip_prefix('[').is_some_and(counts)
        }
        None => false,
    }
}
