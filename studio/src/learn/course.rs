//! Which tasks each skill set is learned on, and what a learner may have of them.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_bundle::{BlobStore, Node, Tree};
use skilltrial_client::internal::{SHARED_SET, arm_id};
use skilltrial_domain::{
    Artifact, Digest, MAX_TIMEOUT_SEC, Problem, TEST_SCRIPT, Task, TaskKind, Verifier,
};

/// Where a learner leaves its skills, in its working folder.
const SKILLS_FOLDER: &str = "learned-skills";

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

/// One skill set that is to be learned.
#[derive(Clone)]
pub(super) struct TaskGroup {
    /// Its folder's name.
    pub name: String,
    /// In the order that they are learned on.
    pub tasks: Vec<Task>,
}

impl LearnOn {
    pub(super) fn courses(&self, tasks: &[Task], seed: u64) -> Result<Vec<TaskGroup>, Problem> {
        let mut clusters = BTreeMap::<&str, Vec<&Task>>::new();
        tasks
            .iter()
            .for_each(|task| clusters.entry(&task.cluster).or_default().push(task));
        let chosen: Vec<&Task> = match self {
            Self::FirstInstances => return first_instances(clusters),
            Self::Share(share) => {
                let mut clusters = Vec::from_iter(clusters);
                clusters.sort_by_cached_key(|(name, _)| Digest::of_json(&(seed, name)));
                clusters.truncate(((clusters.len() as f64 * share).round() as usize).max(1));
                clusters.into_iter().flat_map(|(_, tasks)| tasks).collect()
            }
            Self::Tasks(ids) => {
                let is = |task: &Task, id: &String| task.id.eq_ignore_ascii_case(id.trim());
                if let Some(id) = ids.iter().find(|id| !tasks.iter().any(|task| is(task, id))) {
                    let remedy = "give --learn-on ids of these tasks, or a share such as 30%";
                    return Err(Problem::new(format!("there is no task `{id}`"), remedy));
                }
                tasks
                    .iter()
                    .filter(|task| ids.iter().any(|id| is(task, id)))
                    .collect()
            }
        };
        Ok(vec![TaskGroup {
            name: SHARED_SET.to_owned(),
            tasks: chosen.into_iter().cloned().collect(),
        }])
    }
}

fn first_instances(clusters: BTreeMap<&str, Vec<&Task>>) -> Result<Vec<TaskGroup>, Problem> {
    let mut courses = Vec::new();
    let mut names = BTreeSet::new();
    for (cluster, tasks) in clusters {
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
        courses.push(TaskGroup {
            name,
            tasks: first.into_iter().cloned().collect(),
        });
    }
    Ok(courses)
}

/// A session in the task's own sandbox, with the skills so far.
///
/// Invariant: it names each part of the task that it takes. So it has no test, grader, solution,
/// mock's code or skill of the task's, nor any such part that tasks may gain.
pub(super) fn session(
    (task, usual_timeout_sec): (&Task, u64),
    prompt: String,
    skills: &Tree,
    bundles: &BlobStore,
) -> std::io::Result<Task> {
    let mut workspace = task
        .workspace
        .as_ref()
        .map(|it| bundles.tree(it))
        .transpose()?
        .unwrap_or_default();
    workspace.overlay(&skills.under(SKILLS_FOLDER));
    let mut session = Task {
        id: task.id.clone(),
        cluster: task.id.clone(),
        kind: TaskKind::Case,
        messages: vec![prompt],
        image: task.image.clone(),
        // It may both write skills and do the task.
        timeout_sec: Some(MAX_TIMEOUT_SEC.min(2 * task.timeout_sec.unwrap_or(usual_timeout_sec))),
        workspace: Some(bundles.put_tree(&workspace)?),
        scaffold: task.scaffold.clone(),
        network: task.network.clone(),
        environment: task.environment.clone(),
        outputs: vec![format!("{SKILLS_FOLDER}/**")],
        ..Task::default()
    };
    if task.environment.is_some() {
        // On a task's own machine, files come back as a verifier's artifacts. This one checks nothing.
        let idle = Tree::from_iter([(
            TEST_SCRIPT,
            Node::file("echo 1 >/logs/verifier/reward.txt\n"),
        )]);
        let artifacts = vec![Artifact {
            path: SKILLS_FOLDER.to_owned(),
            exclude: Vec::new(),
        }];
        session.hidden = Some(bundles.put_tree(&idle)?);
        session.verifier = Some(Verifier {
            tests_folder: "/tests".to_owned(),
            timeout_sec: 60,
            artifacts,
            ..Verifier::default()
        });
    }
    Ok(session)
}

/// The plain files that a [`session`] left as skills.
pub(super) fn skills_in(outputs: &Tree) -> Tree {
    let files = outputs.iter().filter(|(_, node)| node.content().is_some());
    let inside = files.filter_map(|(path, node)| {
        Some((
            path.split_once(&format!("{SKILLS_FOLDER}/"))?.1,
            node.clone(),
        ))
    });
    inside
        .filter(|(path, _)| {
            !path
                .split('/')
                .any(|name| ["__pycache__", ".git"].contains(&name))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_instance_is_by_number_and_a_share_is_of_whole_clusters() {
        let task = |id: &str| Task {
            id: id.to_owned(),
            cluster: id[..1].to_owned(),
            ..Task::default()
        };
        let tasks = ["a-10", "a-2", "b-1", "b-2", "c-1", "c-2"].map(task);
        let ids = |on: LearnOn| {
            let courses = on.courses(&tasks, 0).unwrap().into_iter();
            Vec::from_iter(courses.flat_map(|it| {
                it.tasks
                    .into_iter()
                    .map(move |task| format!("{}:{}", it.name, task.id))
            }))
        };
        assert_eq!(ids(LearnOn::FirstInstances), ["a:a-2", "b:b-1", "c:c-1"]);
        assert_eq!(ids(LearnOn::Tasks(vec![" B-2".to_owned()])), ["all:b-2"]);
        let share = ids(LearnOn::Share(0.3));
        assert_eq!((share.len(), &share[0][..5]), (2, &share[1][..5]));
    }
}
