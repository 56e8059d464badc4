//! The kinds of sandbox: what each is called, what it can do, and how it is reached, checked and cleaned.

use std::{sync::Arc, time::Duration};

use skilltrial_domain::{PROCESS_SANDBOX, Problem, Removed};
use skilltrial_report::Check;
use skilltrial_worker::sandbox::{Backend, Docker, Kubernetes, KubernetesSettings, LocalProcess};

use crate::{
    Client, Error,
    image_names::{default_image, full_name, is_own_image},
};

/// Where trials run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SandboxKind {
    /// A fresh container with no network.
    #[default]
    Docker,
    /// A temporary folder, with no isolation.
    Process,
    /// A fresh pod, cut off by a NetworkPolicy.
    Kubernetes,
}

struct Descriptor {
    name: &'static str,
    about: &'static str,
    is_remote: bool,
}

impl SandboxKind {
    /// Every kind, as `--help` lists them.
    pub const ALL: &[Self] = &[Self::Docker, Self::Kubernetes, Self::Process];

    fn descriptor(self) -> Descriptor {
        match self {
            Self::Docker => Descriptor {
                name: "docker",
                about: "A fresh container with no network",
                is_remote: false,
            },
            Self::Kubernetes => Descriptor {
                name: "kubernetes",
                about: "A fresh pod, cut off by a NetworkPolicy",
                is_remote: true,
            },
            Self::Process => Descriptor {
                name: PROCESS_SANDBOX,
                about: "A temporary folder, with no isolation",
                is_remote: false,
            },
        }
    }

    /// The name used in flags and results.
    pub fn name(self) -> &'static str {
        self.descriptor().name
    }

    /// What it is, in a few words.
    pub fn about(self) -> &'static str {
        self.descriptor().about
    }

    /// The kind with that name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    /// Whether its images and agents are on other machines, where they can change unseen.
    pub(crate) fn is_remote(self) -> bool {
        self.descriptor().is_remote
    }
}

/// A backend that has been reached.
pub(crate) struct Connected {
    pub backend: Arc<dyn Backend>,
    /// The same, if it is this machine's Docker engine.
    pub docker: Option<Arc<Docker>>,
}

impl Connected {
    pub fn to(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            docker: None,
        }
    }
}

/// Reaches a kind of sandbox, and says what it will not enforce.
pub(crate) async fn connect(
    client: &Client,
    kind: SandboxKind,
    settings: &KubernetesSettings,
) -> Result<Connected, Error> {
    match kind {
        SandboxKind::Docker => {
            let docker = Arc::new(Docker::connect().await?);
            for limit in docker.unenforced_limits() {
                client.note(format!(
                    "this Docker engine cannot enforce the {limit} limit"
                ));
            }
            Ok(Connected {
                backend: docker.clone(),
                docker: Some(docker),
            })
        }
        SandboxKind::Process => {
            LocalProcess::check_host()?;
            client.note("the process sandbox isolates nothing: the agent can reach your files and the network");
            Ok(Connected::to(
                LocalProcess::new().map_err(anyhow::Error::from)?,
            ))
        }
        SandboxKind::Kubernetes => {
            let mut cluster = reach_kubernetes(settings).await?;
            client.note("checking that the cluster cuts sandboxes off from the network");
            let checked = cluster.check_network(&client.interrupted).await;
            if client.is_interrupted() {
                return Err(Error::Interrupted);
            }
            checked?;
            if cluster.has_open_network() {
                client.note(
                    "the cluster does not cut sandboxes off, so agents can reach whatever a pod \
                     can; the results will say so",
                );
            }
            Ok(Connected::to(cluster))
        }
    }
}

/// What `doctor` finds. It starts no sandbox.
pub(crate) async fn check(
    kind: SandboxKind,
    settings: &KubernetesSettings,
    image: Option<&str>,
) -> Vec<Check> {
    match kind {
        SandboxKind::Docker => match Docker::connect().await {
            Ok(docker) => vec![check_engine(&docker), check_image(&docker, image).await],
            Err(problem) => vec![Check::failed("docker", problem)],
        },
        SandboxKind::Kubernetes => {
            let found = "its pods can be listed; a run checks the NetworkPolicy";
            let reached = reach_kubernetes(settings).await;
            vec![Check::of("kubernetes", reached.map(|_| found.to_owned()))]
        }
        SandboxKind::Process => {
            if let Err(problem) = LocalProcess::check_host() {
                return vec![Check::failed("sandbox", problem)];
            }
            let problem = Problem::new(
                "the process sandbox isolates nothing",
                "use Docker to test skills that other people wrote",
            );
            vec![Check::warning("sandbox", problem)]
        }
    }
}

/// Removes the sandboxes that no worker owns, and what has gone unused for longer than `keep`.
pub(crate) async fn clean(
    client: &Client,
    kind: SandboxKind,
    settings: &KubernetesSettings,
    keep: Duration,
) -> Result<Removed, Error> {
    let mut removed = Removed::default();
    match kind {
        SandboxKind::Docker => match Docker::connect().await {
            Ok(docker) => {
                removed.sandboxes = docker.reap(None).await?;
                docker.remove_old_snapshots(keep).await?;
                removed.volumes = docker.remove_old_tools(keep).await?;
            }
            Err(problem) => client.note(format!("{problem}, so it is left as it is")),
        },
        SandboxKind::Kubernetes => {
            let cluster = Kubernetes::connect(settings.clone()).await?;
            removed.sandboxes = cluster.reap(None).await?;
        }
        SandboxKind::Process => {}
    }
    Ok(removed)
}

async fn reach_kubernetes(settings: &KubernetesSettings) -> Result<Kubernetes, Problem> {
    if settings.tools_image.is_none() {
        let remedy = "pass --tools-image with an image of this exact build of skilltrial; \
            images/service builds one";
        return Err(Problem::new(
            "pods have nowhere to get the guest from",
            remedy,
        ));
    }
    Kubernetes::connect(settings.clone()).await
}

fn check_engine(docker: &Docker) -> Check {
    let version = docker.version().unwrap_or("of an unknown version");
    let limits = docker.unenforced_limits().join(", ");
    if limits.is_empty() {
        return Check::passed(
            "docker",
            format!("{version}, with memory, CPU and process limits"),
        );
    }
    let problem = Problem::new(
        format!("{version} cannot enforce these limits: {limits}"),
        "use cgroup v2, and for rootless Docker delegate those controllers to your user",
    );
    Check::warning("docker", problem)
}

async fn check_image(docker: &Docker, named: Option<&str>) -> Check {
    let name = named.map_or_else(default_image, full_name);
    match docker.image_id(&name).await {
        Ok(Some(_)) => Check::passed("image", name),
        Ok(None) => {
            let verb = if is_own_image(&name) {
                "builds"
            } else {
                "pulls"
            };
            let remedy =
                format!("the first run {verb} it, which needs a registry and some minutes");
            Check::warning(
                "image",
                Problem::new(format!("{name} is not here yet"), remedy),
            )
        }
        Err(error) => {
            let remedy = "check the image's name, and that `docker image ls` works";
            Check::failed("image", Problem::new(format!("{name}: {error:#}"), remedy))
        }
    }
}
