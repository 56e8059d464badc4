//! One pod, from its creation to its removal.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{AttachParams, AttachedProcess, DeleteParams, PostParams},
};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::{
    call, code_of,
    manifest::{CONTAINER, guest_path},
    status::{self, START_LIMIT, Start, died},
};
use crate::{
    guest::Guest,
    sandbox::{Death, Handle, SandboxSpec},
};

/// The pause between two questions about a pod's state grows from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How long the kubelet has to say why a pod died. After an eviction, a busy one takes a minute.
const CAUSE_LIMIT: Duration = Duration::from_secs(180);

const PIPE_BYTES: usize = 1 << 20;

pub(super) struct PodHandle {
    pub guest: Guest,
    /// The pod as it was once it had started.
    pub started: Pod,
    pods: Api<Pod>,
    name: String,
    stream: AttachedProcess,
}

impl PodHandle {
    /// Creates the pod, waits for it to start and runs the guest in it. A failure leaves no pod.
    pub async fn launch(
        pods: &Api<Pod>,
        name: String,
        manifest: &Pod,
        spec: &SandboxSpec,
    ) -> anyhow::Result<Self> {
        let start = async {
            let started = wait_until_running(pods, &name, manifest, &spec.unwanted).await?;
            let (guest, stream) = run_guest(pods, &name, spec.limits.processes)
                .await
                .context("cannot exec into the pod")?;
            debug!(pod = ?name, "started a pod");
            Ok(Self {
                guest,
                started,
                pods: pods.clone(),
                name: name.clone(),
                stream,
            })
        };
        let started = start.await;
        if started.is_err()
            && let Err(error) = delete(pods, &name).await
        {
            tracing::warn!("pod {name} could not be removed: {error:#}");
        }
        started
    }
}

async fn wait_until_running(
    pods: &Api<Pod>,
    name: &str,
    manifest: &Pod,
    unwanted: &CancellationToken,
) -> anyhow::Result<Pod> {
    let deadline = Instant::now() + START_LIMIT;
    let mut pause = FIRST_PAUSE;
    let mut exists = false;
    loop {
        let answer = if exists {
            call(pods.get(name)).await
        } else {
            call(pods.create(&PostParams::default(), manifest)).await
        };
        exists |= answer.is_ok();
        let obstacle = match answer {
            Ok(pod) => match status::start(&pod) {
                Start::Running => return Ok(pod),
                Start::Failed(cause) => bail!(cause),
                Start::Pending(obstacle) => obstacle,
            },
            Err(error) => match code_of(&error) {
                Some(404) if exists => bail!("the pod was deleted before it started"),
                // The answer to an earlier try was lost.
                Some(409) if error.to_string().contains("already exists") => {
                    exists = true;
                    continue;
                }
                // Other trials will end, and make room.
                Some(403) if error.to_string().contains("exceeded quota") => error.to_string(),
                None | Some(409 | 429 | 500..) => error.to_string(),
                Some(_) => return Err(error.context("cannot create a pod")),
            },
        };
        if Instant::now() > deadline {
            bail!(
                "the pod did not start in {} minutes: {obstacle}",
                START_LIMIT.as_secs() / 60
            );
        }
        unwanted
            .run_until_cancelled(sleep(pause))
            .await
            .context("the run has stopped")?;
        pause = pause.mul_f32(1.2).min(LONGEST_PAUSE);
    }
}

async fn run_guest(
    pods: &Api<Pod>,
    name: &str,
    processes: u32,
) -> anyhow::Result<(Guest, AttachedProcess)> {
    let streams = AttachParams::default()
        .container(CONTAINER)
        .stdin(true)
        .stderr(false)
        .max_stdin_buf_size(PIPE_BYTES)
        .max_stdout_buf_size(PIPE_BYTES);
    let command = [guest_path(), "--in-pod".to_owned(), processes.to_string()];
    let mut stream = call(pods.exec(name, command, &streams)).await?;
    let (input, output) = stream
        .stdin()
        .zip(stream.stdout())
        .ok_or(anyhow!("it has no streams"))?;
    Ok((Guest::connect(input, output), stream))
}

pub(super) async fn delete(pods: &Api<Pod>, name: &str) -> anyhow::Result<()> {
    debug!(pod = ?name, "removing a pod");
    match call(pods.delete(name, &DeleteParams::default().grace_period(0))).await {
        Err(error) if code_of(&error) != Some(404) => Err(error),
        _ => Ok(()),
    }
}

#[async_trait]
impl Handle for PodHandle {
    fn image(&self) -> Option<String> {
        status::image_id(&self.started, CONTAINER)
    }

    async fn cause_of_death(&self) -> Death {
        let deadline = Instant::now() + CAUSE_LIMIT;

        while Instant::now() < deadline {
            match call(self.pods.get_opt(&self.name)).await {
                Ok(None) => return died("its pod was deleted"),
                Ok(Some(pod)) if let Some(death) = status::death(&pod) => return death,
                _ => sleep(LONGEST_PAUSE / 2).await,
            }
        }
        died("the stream to its pod was cut")
    }

    async fn destroy(&self) -> anyhow::Result<()> {
        self.stream.abort();
        delete(&self.pods, &self.name)
            .await
            .with_context(|| format!("cannot delete pod {}", self.name))
    }
}
