//! Which tasks each skill set is learned on.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_client::internal::{SHARED_SET, arm_id};
use skilltrial_domain::{Digest, Problem, Task};

/// Which tasks are learned on.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub enum LearnOn {
    /// Each cluster's first instance, for a skill set of that cluster's own.
    #[default]
    FirstInstances,
    /// That fraction of the clusters, by the run's seed, for one set that every task shares.
    Share(f64),
    /// The tasks with those ids, likewise.
    Tasks(Vec<String>),
}

/// The tasks that one skill set is learned on.
pub(super) struct TaskGroup {
    /// The name of the set's folder.
    pub name: String,
    /// In the order that they are learned on.
    pub tasks: Vec<Task>,
}

impl LearnOn {
    pub(super) fn groups(&self, tasks: &[Task], seed: u64) -> Result<Vec<TaskGroup>, Problem> {
        let chosen = match self {
            Self::FirstInstances => return first_instances(tasks),
            Self::Share(share) => share_of_clusters(tasks, *share, seed),
            Self::Tasks(ids) => with_ids(tasks, ids)?,
        };
        Ok(vec![TaskGroup {
            name: SHARED_SET.to_owned(),
            tasks: chosen,
        }])
    }
}

fn by_cluster(tasks: &[Task]) -> BTreeMap<&str, Vec<&Task>> {
    let mut clusters = BTreeMap::<&str, Vec<&Task>>::new();
    for task in tasks {
        clusters.entry(&task.cluster).or_default().push(task);
    }
    clusters
}

fn first_instances(tasks: &[Task]) -> Result<Vec<TaskGroup>, Problem> {
    let mut groups = Vec::new();
    let mut names = BTreeSet::new();
    for (cluster, tasks) in by_cluster(tasks) {
        // `poem-2` comes before `poem-10`.
        let first = tasks
            .into_iter()
            .min_by_key(|task| (task.id.len(), &task.id));
        let name = arm_id(cluster);
        if name.is_empty() || !names.insert(name.to_lowercase()) {
            return Err(Problem::new(
                format!("the cluster `{cluster}` can't have a folder of its own"),
                "rename it",
            ));
        }
        groups.push(TaskGroup {
            name,
            tasks: first.into_iter().cloned().collect(),
        });
    }
    Ok(groups)
}

fn share_of_clusters(tasks: &[Task], share: f64, seed: u64) -> Vec<Task> {
    let mut clusters: Vec<_> = by_cluster(tasks).into_iter().collect();
    clusters.sort_by_cached_key(|(name, _)| Digest::of_json(&(seed, name)));
    clusters.truncate(((clusters.len() as f64 * share).round() as usize).max(1));
    clusters
        .into_iter()
        .flat_map(|(_, tasks)| tasks)
        .cloned()
        .collect()
}

fn with_ids(tasks: &[Task], ids: &[String]) -> Result<Vec<Task>, Problem> {
    for id in ids {
        if !tasks.iter().any(|task| has_id(task, id)) {
            let remedy = "give --learn-on ids of these tasks, or a share such as 30%";
            return Err(Problem::new(format!("there is no task `{id}`"), remedy));
        }
    }
    let chosen = tasks
        .iter()
        .filter(|task| ids.iter().any(|id| has_id(task, id)));
    Ok(chosen.cloned().collect())
}

fn has_id(task: &Task, id: &str) -> bool {
    task.id.eq_ignore_ascii_case(id.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each chosen task, after its group's name.
    fn ids(on: LearnOn) -> Vec<String> {
        let tasks = ["a-10", "a-2", "b-1", "b-2", "c-1", "c-2"].map(|id| Task {
            id: id.to_owned(),
            cluster: id[..1].to_owned(),
            ..Task::default()
        });
        let mut ids = Vec::new();
        for group in on.groups(&tasks, 0).unwrap() {
            for task in &group.tasks {
                ids.push(format!("{}:{}", group.name, task.id));
            }
        }
        ids
    }

    #[test]
    fn the_first_instance_is_by_number_and_a_share_is_of_whole_clusters() {
        assert_eq!(ids(LearnOn::FirstInstances), ["a:a-2", "b:b-1", "c:c-1"]);
        assert_eq!(ids(LearnOn::Tasks(vec![" B-2".to_owned()])), ["all:b-2"]);
        let share = ids(LearnOn::Share(0.3));
        assert_eq!((share.len(), &share[0][..5]), (2, &share[1][..5]));
    }
}
