//! One pod for each sandbox, with the guest at the end of one `exec` stream.

mod manifest;
mod network_check;
mod pod;
mod status;
mod tools;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use manifest::{APP_NAME, NAME_LABEL, Network, OWNER_LABEL, TOOLS_CONTAINER};
use pod::PodHandle;
use skilltrial_domain::Problem;
pub use tools::install_tools;

use super::{Backend, Handle, Sandbox, SandboxSpec, TOOLS};

/// The longest that one call to the API server may take.
const CALL_LIMIT: Duration = Duration::from_secs(60);

/// Where pods go, and what they are made of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KubernetesSettings {
    /// The namespace. Unset: that of the kubeconfig's context, or of the worker's own pod.
    pub namespace: Option<String>,
    /// An image with this build of `skilltrial` on its `PATH`, and the agents.
    pub tools_image: Option<String>,
    /// A RuntimeClass, such as gVisor's.
    pub runtime_class: Option<String>,
    /// The labels that a pod's node must have.
    pub node_selector: BTreeMap<String, String>,
    /// The keys of the taints that pods tolerate.
    pub tolerations: Vec<String>,
    /// The names of the Secrets with which images are pulled.
    pub image_pull_secrets: Vec<String>,
    /// What a pod may write, in MiB.
    pub disk_mb: u32,
    /// Whether to go on where the cluster does not cut sandboxes off from the network.
    pub allow_open_network: bool,
}

impl Default for KubernetesSettings {
    fn default() -> Self {
        Self {
            namespace: None,
            tools_image: None,
            runtime_class: None,
            node_selector: BTreeMap::new(),
            tolerations: Vec::new(),
            image_pull_secrets: Vec::new(),
            disk_mb: 10 << 10,
            allow_open_network: false,
        }
    }
}

/// The backend that runs each sandbox in a pod.
pub struct Kubernetes {
    pods: Api<Pod>,
    settings: KubernetesSettings,
    is_network_open: bool,
    checked_images: tools::CheckedImages,
}

impl Kubernetes {
    /// Connects to the cluster that `kubectl` would use, or to the one that this process runs in.
    ///
    /// Its network counts as open until [`Self::check_network`] has shown otherwise.
    pub async fn connect(settings: KubernetesSettings) -> Result<Self, Problem> {
        skilltrial_telemetry::install_tls();
        let client = kube::Client::try_default().await.map_err(|error| {
            let cause = format!(
                "no Kubernetes cluster is set up: {:#}",
                anyhow::Error::from(error)
            );
            Problem::new(
                cause,
                "set KUBECONFIG, and check that `kubectl get pods` works",
            )
        })?;
        let namespace = settings
            .namespace
            .clone()
            .unwrap_or(client.default_namespace().to_owned());
        let backend = Self {
            pods: Api::namespaced(client, &namespace),
            settings,
            is_network_open: true,
            checked_images: Default::default(),
        };
        call(backend.pods.list(&ours().limit(1)))
            .await
            .map_err(|error| {
                Problem::new(
                    format!("the pods of the namespace `{namespace}` cannot be listed: {error:#}"),
                    "check that the cluster can be reached, and that this user may create, get, \
                 list and delete pods there, and exec into them",
                )
            })?;
        Ok(backend)
    }

    async fn launch(&self, spec: &SandboxSpec, network: Network) -> anyhow::Result<Arc<PodHandle>> {
        let agent = spec.agent.as_ref().map(|agent| &agent.digest);
        // Each further pod hashes its agent, unless another slot has done so meanwhile.
        loop {
            let name = format!("skilltrial-{}", crate::random_hex());
            let step = self.checked_images.step(agent);
            let manifest = manifest::pod(&name, spec, network, step, &self.settings)?;
            let pod = PodHandle::launch(&self.pods, name, &manifest, spec).await?;
            let image = status::image_id(&pod.started, TOOLS_CONTAINER).unwrap_or_default();
            if agent.is_none_or(|agent| self.checked_images.confirm(agent, step, &image)) {
                return Ok(Arc::new(pod));
            }
            pod.destroy().await?;
        }
    }
}

#[async_trait]
impl Backend for Kubernetes {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn has_open_network(&self) -> bool {
        self.is_network_open
    }

    async fn start(&self, spec: &SandboxSpec) -> anyhow::Result<Sandbox> {
        let pod = self.launch(spec, Network::None).await?;
        let agent_path = spec.agent.as_ref().map(|_| format!("{TOOLS}/agent/agent"));
        Ok(Sandbox {
            guest: pod.guest.clone(),
            root: String::new(),
            agent_path,
            handle: pod,
        })
    }

    async fn reap(&self, dead_owner: Option<&str>) -> anyhow::Result<u64> {
        let now = k8s_openapi::jiff::Timestamp::now().as_second();
        let mut removed = 0;
        for pod in call(self.pods.list(&ours())).await? {
            let owner = pod
                .metadata
                .labels
                .as_ref()
                .and_then(|labels| labels.get(OWNER_LABEL));
            let is_orphan = status::is_abandoned(&pod, now)
                || dead_owner.is_some_and(|dead| owner.is_some_and(|owner| owner == dead));
            if is_orphan && let Some(name) = pod.metadata.name {
                pod::delete(&self.pods, &name).await?;
                removed += 1;
            }
        }
        Ok(removed)
    }
}

fn ours() -> ListParams {
    ListParams::default().labels(&format!("{NAME_LABEL}={APP_NAME}"))
}

/// An answer from the API server that is no success.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refusal {
    code: u16,
    message: String,
}

/// Gives a call its deadline, and its error a plain form.
async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
    match tokio::time::timeout(CALL_LIMIT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(Refusal {
            code: status.code,
            message: status.message,
        }
        .into()),
        Ok(Err(error)) => Err(anyhow::anyhow!("{error}")),
        Err(_) => Err(anyhow::anyhow!("the API server does not answer")),
    }
}

fn code_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.code)
}
