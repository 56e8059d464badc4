//! Removes the containers and volumes that nobody uses.
//!
//! A container that has started removes itself when its worker goes. One that was only created
//! does not.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use bollard::{
    models::{ContainerSummaryStateEnum as State, Volume},
    query_parameters::{ListContainersOptions, ListVolumesOptions},
};

use super::{
    CALL_LIMIT, Docker, LABEL, OWNER_LABEL,
    container::Container,
    volumes::{POINTER, TOOL_LABEL},
};
use crate::sandbox::Handle;

pub(super) fn labelled(label: &str) -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([(
        "label".to_owned(),
        vec![label.to_owned()],
    )]))
}

pub(super) fn age(seconds_since_1970: i64) -> Duration {
    let then = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds_since_1970.max(0) as u64);
    then.elapsed().unwrap_or_default()
}

fn is_older_than(volume: &Volume, limit: Duration) -> bool {
    let created = volume
        .created_at
        .as_ref()
        .and_then(|time| time.parse::<jiff::Timestamp>().ok());
    created.is_some_and(|created| age(created.as_second()) >= limit)
}

impl Docker {
    pub(super) async fn remove_orphans(&self, dead_owner: Option<&str>) -> anyhow::Result<u64> {
        let options = ListContainersOptions {
            all: true,
            filters: labelled(LABEL),
            ..Default::default()
        };
        let mut removed = 0;
        for container in self.engine.list_containers(Some(options)).await? {
            let owner = container
                .labels
                .as_ref()
                .and_then(|labels| labels.get(OWNER_LABEL));
            // A user's own container has blank labels if its image is one that we saved.
            if owner.is_some_and(String::is_empty)
                && container
                    .names
                    .iter()
                    .flatten()
                    .all(|name| !name.starts_with("/skilltrial-"))
            {
                continue;
            }
            // By this age, a live owner would have started it or given up.
            let is_stale = matches!(
                container.state,
                Some(State::CREATED | State::EXITED | State::DEAD)
            ) && container
                .created
                .is_some_and(|created| age(created) > CALL_LIMIT);
            let is_orphan = dead_owner.is_some() && owner.map(String::as_str) == dead_owner;
            if let Some(id) = container.id
                && (is_stale || is_orphan)
            {
                Container::named(&self.engine, id).destroy().await?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    /// Removes the copies of guests and agents that are older than `keep` and that no container
    /// has mounted. Returns how many. One that is wanted again is copied again.
    pub async fn remove_old_tools(&self, keep: Duration) -> anyhow::Result<u64> {
        let options = ListVolumesOptions {
            filters: labelled(TOOL_LABEL),
        };
        let volumes = self
            .engine
            .list_volumes(Some(options))
            .await?
            .volumes
            .unwrap_or_default();
        let (pointers, copies): (Vec<_>, Vec<_>) = volumes
            .iter()
            .partition(|volume| volume.labels.contains_key(POINTER));
        let mut removed = 0;
        for copy in copies {
            if is_older_than(copy, keep) && self.volumes.remove(&copy.name).await {
                removed += 1;
                for pointer in pointers
                    .iter()
                    .filter(|pointer| pointer.labels[POINTER] == copy.name)
                {
                    self.volumes.remove(&pointer.name).await;
                }
            }
        }
        Ok(removed)
    }
}
