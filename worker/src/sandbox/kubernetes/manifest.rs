//! The pod of a sandbox.

use anyhow::Context;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use skilltrial_guest::protocol::AGENT_USER;

use super::{
    KubernetesSettings,
    tools::{self, AgentStep},
};
use crate::sandbox::{SandboxSpec, TOOLS};

pub(super) const NAME_LABEL: &str = "app.kubernetes.io/name";
pub(super) const APP_NAME: &str = "skilltrial-sandbox";
pub(super) const OWNER_LABEL: &str = "skilltrial.dev/owner";

/// What the deny-all NetworkPolicy selects on.
pub(super) const NETWORK_LABEL: &str = "skilltrial.dev/network";

pub(super) const CONTAINER: &str = "sandbox";
pub(super) const TOOLS_CONTAINER: &str = "tools";

/// An agent mostly waits for its model, so a pod reserves one part in this many of its processors.
const CPU_PARTS: f64 = 4.0;

/// What copying the tools takes, whatever the sandbox's own limit.
const INSTALL_MEMORY_MB: u32 = 256;

#[derive(Clone, Copy)]
pub(super) enum Network {
    None,
    /// Outside the policy. Only the guest itself runs in such a pod.
    Probe,
}

pub(super) fn guest_path() -> String {
    format!("{TOOLS}/guest/guest")
}

pub(super) fn pod(
    name: &str,
    spec: &SandboxSpec,
    network: Network,
    agent: AgentStep,
    settings: &KubernetesSettings,
) -> anyhow::Result<Pod> {
    let image = spec.image.as_deref().context("the task has no image")?;
    let tools_image = settings
        .tools_image
        .as_deref()
        .context("there is no --tools-image")?;
    let cpus = spec.limits.cpus;
    let memory_mb = spec.limits.memory_mb;
    let disk_mb = spec.disk_mb.unwrap_or(settings.disk_mb);
    let tolerations = settings
        .tolerations
        .iter()
        .map(|key| json!({"key": key, "operator": "Exists"}));
    let secrets = settings
        .image_pull_secrets
        .iter()
        .map(|name| json!({"name": name}));

    Ok(serde_json::from_value(json!({
        "metadata": {
            "name": name,
            "labels": {
                NAME_LABEL: APP_NAME,
                OWNER_LABEL: spec.owner,
                NETWORK_LABEL: match network { Network::None => "none", Network::Probe => "probe" },
            },
            "annotations": {
                "skilltrial.dev/run": spec.run_id,
                // A trial that is moved has to be paid for again.
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                "karpenter.sh/do-not-disrupt": "true",
            },
        },
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 10,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "hostname": "sandbox",
            "dnsPolicy": "None",
            "dnsConfig": {"nameservers": ["127.0.0.1"]},
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "runtimeClassName": settings.runtime_class,
            "nodeSelector": settings.node_selector,
            "tolerations": tolerations.collect::<Vec<_>>(),
            "imagePullSecrets": secrets.collect::<Vec<_>>(),
            "volumes": [{"name": "tools", "emptyDir": {}}],
            "initContainers": [{
                "name": TOOLS_CONTAINER,
                "image": tools_image,
                "imagePullPolicy": "IfNotPresent",
                "command": tools::command(agent, spec.agent_name),
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "resources": resources(cpus, memory_mb.max(INSTALL_MEMORY_MB), disk_mb),
                "securityContext": security_context(spec, AGENT_USER, &[]),
                "volumeMounts": [{"name": "tools", "mountPath": TOOLS}],
            }],
            "containers": [{
                "name": CONTAINER,
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "command": [guest_path(), "--hold-pod"],
                "workingDir": "/",
                "resources": resources(cpus, memory_mb, disk_mb),
                "securityContext": security_context(spec, 0, &spec.capabilities()),
                "volumeMounts": [{"name": "tools", "mountPath": TOOLS, "readOnly": true}],
            }],
        },
    }))?)
}

fn resources(cpus: f64, memory_mb: u32, disk_mb: u32) -> Value {
    let memory = format!("{memory_mb}Mi");
    json!({
        // With all its memory reserved, a pod is the last that a full node evicts.
        "requests": {
            "cpu": millicores(cpus / CPU_PARTS),
            "memory": memory,
            "ephemeral-storage": format!("{}Mi", disk_mb.min(1024)),
        },
        "limits": {
            "cpu": millicores(cpus),
            "memory": memory,
            "ephemeral-storage": format!("{disk_mb}Mi"),
        },
    })
}

fn millicores(cpus: f64) -> String {
    format!("{}m", (cpus * 1000.0).ceil())
}

fn security_context(spec: &SandboxSpec, user: u32, capabilities: &[&str]) -> Value {
    json!({
        "runAsUser": user,
        "runAsGroup": user,
        "allowPrivilegeEscalation": spec.allows_root && user == 0,
        "capabilities": {"drop": ["ALL"], "add": capabilities},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_has_limits_and_nothing_of_the_cluster() {
        let spec = SandboxSpec {
            image: Some("task".into()),
            ..SandboxSpec::default()
        };
        let settings = KubernetesSettings {
            tools_image: Some("tools".into()),
            runtime_class: Some("gvisor".into()),
            ..KubernetesSettings::default()
        };
        let pod = serde_json::to_value(
            pod("p", &spec, Network::None, AgentStep::None, &settings).unwrap(),
        )
        .unwrap();
        for (pointer, expected) in [
            ("/metadata/labels/skilltrial.dev~1network", json!("none")),
            ("/spec/automountServiceAccountToken", json!(false)),
            ("/spec/restartPolicy", json!("Never")),
            ("/spec/runtimeClassName", json!("gvisor")),
            ("/spec/containers/0/volumeMounts/0/readOnly", json!(true)),
            (
                "/spec/containers/0/securityContext/allowPrivilegeEscalation",
                json!(false),
            ),
            ("/spec/containers/0/resources/requests/cpu", json!("500m")),
            (
                "/spec/containers/0/resources/limits",
                json!({"cpu": "2000m", "memory": "4096Mi", "ephemeral-storage": "10240Mi"}),
            ),
        ] {
            assert_eq!(pod.pointer(pointer), Some(&expected), "{pointer}");
        }
    }
}
