//! Reads from a pod's status whether it runs, and why not.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus, Pod, PodCondition};
use skilltrial_domain::text::{clip, one_line};

use super::manifest::CONTAINER;
use crate::sandbox::Death;

/// Long enough for an autoscaler to add a node, and for that node to pull a large image.
pub(super) const START_LIMIT: Duration = Duration::from_secs(15 * 60);

/// A pod that has ended stays this long, for its worker to read why.
const ENDED_KEPT_SECONDS: i64 = 60;

const PULL_FAILURES: [&str; 4] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
];

#[derive(Debug, PartialEq)]
pub(super) enum Start {
    Running,
    /// With what it waits for.
    Pending(String),
    Failed(String),
}

pub(super) fn start(pod: &Pod) -> Start {
    if let Some(death) = death(pod) {
        return Start::Failed(format!("the pod did not start: {}", death.description));
    }
    for (container, state) in containers(pod) {
        let Some(waiting) = &state.waiting else {
            continue;
        };
        match waiting.reason.as_deref().unwrap_or_default() {
            reason if PULL_FAILURES.contains(&reason) => {
                let image = &container.image;
                let why = message_line(&waiting.message);
                return Start::Failed(format!("the image {image} cannot be pulled: {why}"));
            }
            "CreateContainerConfigError" => return Start::Failed(message_line(&waiting.message)),
            _ => {}
        }
    }
    if containers(pod)
        .any(|(container, state)| container.name == CONTAINER && state.running.is_some())
    {
        return Start::Running;
    }
    Start::Pending(match condition(pod, "PodScheduled", "False") {
        Some(unscheduled) => message_line(&unscheduled.message),
        None => "its node is still starting it".to_owned(),
    })
}

/// Why the pod has ended or is ending, or `None` while it is well.
pub(super) fn death(pod: &Pod) -> Option<Death> {
    if let Some(status) = &pod.status
        && status.reason.as_deref() == Some("Evicted")
    {
        let why = message_line(&status.message);
        // The kubelet's words for a pod past its own limit. A full node is "low on resource".
        let out_of_disk = [
            "exceeds the total limit",
            "exceeded its local ephemeral storage limit",
        ]
        .iter()
        .any(|words| why.contains(words));
        return Some(Death {
            out_of_disk,
            ..died(format!("its pod was evicted: {why}"))
        });
    }
    if let Some(cause) = condition(pod, "DisruptionTarget", "True") {
        return Some(died(format!(
            "its pod was evicted: {}",
            message_line(&cause.message)
        )));
    }
    if pod.metadata.deletion_timestamp.is_some() {
        return Some(died("its pod was deleted"));
    }
    // A container's end can show before the eviction that caused it.
    if !has_ended(pod) {
        return None;
    }
    let status = pod.status.as_ref()?;
    let ended = containers(pod).find_map(|(container, state)| {
        let ended = state.terminated.as_ref()?;
        (container.name == CONTAINER || ended.exit_code != 0).then_some((container, ended))
    });
    let Some((container, ended)) = ended else {
        return Some(died(format!(
            "its pod failed: {}",
            message_line(&status.message)
        )));
    };
    // The reason also shows after an earlier kill that the sandbox survived.
    let out_of_memory = ended.reason.as_deref() == Some("OOMKilled") && ended.exit_code == 137;
    let description = if out_of_memory {
        "its pod ran out of memory".to_owned()
    } else if container.name == CONTAINER && ended.reason.as_deref() != Some("StartError") {
        // Its last message is in a file that the agent can write.
        format!("its container exited with {}", ended.exit_code)
    } else {
        format!(
            "its container `{}` failed: {}",
            container.name,
            message_line(&ended.message)
        )
    };
    let guest_killed = container.name == CONTAINER
        && ended.reason.as_deref() == Some("Error")
        && ended.exit_code == 137;
    Some(Death {
        out_of_memory,
        guest_killed,
        ..died(description)
    })
}

/// A death that no limit and no kill explains.
pub(super) fn died(description: impl Into<String>) -> Death {
    Death {
        description: description.into(),
        ..Death::default()
    }
}

/// Whether its worker, if there were one, would have deleted it by `now`, in seconds since 1970.
pub(super) fn is_abandoned(pod: &Pod, now: i64) -> bool {
    let created = pod.metadata.creation_timestamp.iter();
    let changes = conditions(pod).filter_map(|condition| condition.last_transition_time.as_ref());
    let last_change = created
        .chain(changes)
        .map(|time| time.0.as_second())
        .max()
        .unwrap_or(now);
    match phase(pod) {
        _ if has_ended(pod) => now - last_change > ENDED_KEPT_SECONDS,
        Some("Pending") => now - last_change > 2 * START_LIMIT.as_secs() as i64,
        _ => false,
    }
}

pub(super) fn image_id(pod: &Pod, name: &str) -> Option<String> {
    let (container, _) = containers(pod).find(|(container, _)| container.name == name)?;
    Some(container.image_id.clone())
}

fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

fn has_ended(pod: &Pod) -> bool {
    matches!(phase(pod), Some("Succeeded" | "Failed"))
}

fn containers(pod: &Pod) -> impl Iterator<Item = (&ContainerStatus, &ContainerState)> {
    let lists = pod
        .status
        .iter()
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists
        .flatten()
        .flatten()
        .filter_map(|container| Some((container, container.state.as_ref()?)))
}

fn conditions(pod: &Pod) -> impl Iterator<Item = &PodCondition> {
    pod.status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten())
}

fn condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    conditions(pod).find(|condition| condition.type_ == kind && condition.status == status)
}

fn message_line(message: &Option<String>) -> String {
    one_line(clip(message.as_deref().unwrap_or("no cause is given"), 600))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(status: Value) -> Pod {
        let metadata = json!({"creationTimestamp": "1970-01-01T00:00:00Z"});
        serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap()
    }

    fn sandbox(state: Value) -> Value {
        json!([{"name": CONTAINER, "image": "task:1", "state": state}])
    }

    fn killed(reason: &str, code: i32) -> Value {
        sandbox(json!({"terminated": {"reason": reason, "exitCode": code}}))
    }

    fn evicted(why: &str) -> Value {
        json!({"reason": "Evicted", "message": why, "containerStatuses": killed("Error", 137)})
    }

    #[test]
    fn eviction_and_memory_and_disk_are_told_apart() {
        let drained = json!([{"type": "DisruptionTarget", "status": "True", "message": "drained"}]);
        for (status, (out_of_memory, out_of_disk, words)) in [
            (
                json!({"phase": "Failed", "containerStatuses": killed("OOMKilled", 137)}),
                (true, false, "out of memory"),
            ),
            (
                json!({"phase": "Succeeded", "containerStatuses": killed("OOMKilled", 0)}),
                (false, false, "exited with 0"),
            ),
            (
                evicted("The node was low on resource: memory."),
                (false, false, "evicted"),
            ),
            (
                evicted("The node was low on resource: ephemeral-storage."),
                (false, false, "evicted"),
            ),
            (
                evicted(
                    "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.",
                ),
                (false, true, "evicted"),
            ),
            (
                json!({"conditions": drained, "containerStatuses": killed("OOMKilled", 137)}),
                (false, false, "evicted: drained"),
            ),
        ] {
            let death = death(&pod(status)).unwrap();
            assert_eq!(
                (death.out_of_memory, death.out_of_disk),
                (out_of_memory, out_of_disk)
            );
            assert!(death.description.contains(words), "{}", death.description);
        }
        let too_early = json!({"phase": "Running", "containerStatuses": killed("Error", 137)});
        assert!(death(&pod(too_early)).is_none());
    }

    #[test]
    fn a_missing_image_fails_at_once_and_a_full_cluster_is_waited_for() {
        let state = |state| start(&pod(json!({"containerStatuses": sandbox(state)})));
        assert_eq!(state(json!({"running": {}})), Start::Running);
        assert_eq!(
            state(json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}})),
            Start::Failed("the image task:1 cannot be pulled: not found".into())
        );
        let full = json!([{"type": "PodScheduled", "status": "False", "message": "no room"}]);
        assert_eq!(
            start(&pod(json!({"conditions": full}))),
            Start::Pending("no room".into())
        );
    }

    #[test]
    fn a_running_pod_is_never_taken_for_abandoned() {
        let abandoned = |phase, now| is_abandoned(&pod(json!({"phase": phase})), now);
        assert!(
            !abandoned("Running", 1 << 30)
                && !abandoned("Pending", 900)
                && !abandoned("Failed", 30)
        );
        assert!(abandoned("Pending", 3600) && abandoned("Succeeded", 90));
    }
}
