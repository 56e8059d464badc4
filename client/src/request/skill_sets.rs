//! Arms in which each task has skills of its own, from a folder with a set for each.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::{BlobStore, entries_of};
use skilltrial_domain::{
    Arm, BASELINE, Problem, Skill, Task, Usd, format,
    text::{clip, counted, slug},
};
use skilltrial_formats::{Intake, read_text};
use skilltrial_report::GenerationCost;

use crate::{
    Client,
    request::{intake::read_with, options::RunOptions},
};

/// The set of every task that has none under its own name or its cluster's.
pub const SHARED_SET: &str = "all";

/// Beside the sets that `learn` wrote.
pub const LEARNING_RECORD: &str = "learning.json";

/// How a folder of skill sets was learned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct LearningRecord {
    /// The version of this document.
    pub format_version: u32,
    /// The method.
    pub method: String,
    /// The agent and model that learned.
    pub learner: String,
    /// The ids of the tasks that it saw.
    pub learned_on: BTreeSet<String>,
    /// What it cost.
    pub cost: GenerationCost,
}

/// The skill set in `folder`, unless it has no skill. Its files go into `bundles`.
pub fn read_skill_set(
    client: &Client,
    folder: &Path,
    bundles: &BlobStore,
) -> Result<Option<Skill>, Problem> {
    read_with(client, bundles, &RunOptions::default(), |intake| {
        skilltrial_formats::read_skill_set(folder, intake)
    })
}

/// Each task's set in a folder of them, by the task's id.
pub fn read_skill_sets(
    client: &Client,
    folder: &Path,
    tasks: &[Task],
    bundles: &BlobStore,
) -> Result<BTreeMap<String, Vec<Skill>>, Problem> {
    read_with(client, bundles, &RunOptions::default(), |intake| {
        sets_by_task(folder, tasks, intake)
    })
}

/// An arm for each folder. The tasks that any of them was learned on are marked.
pub(crate) fn read_arms(
    folders: &[PathBuf],
    tasks: &mut [Task],
    intake: &mut Intake,
) -> Result<Vec<Arm>, Problem> {
    let mut arms = Vec::new();
    for folder in folders {
        if folder.as_os_str().eq_ignore_ascii_case(BASELINE) {
            continue;
        }
        let real = folder
            .canonicalize()
            .map_err(|error| Problem::unreadable(folder, error))?;
        let id = arm_id(&real.file_name().unwrap_or_default().to_string_lossy());
        let per_task = sets_by_task(folder, tasks, intake)?;
        let record = read_record(folder)?;
        if per_task.is_empty() {
            let remedy = format!(
                "give it a folder of skills for each task, named as the task or its cluster, or one called `{SHARED_SET}`"
            );
            return Err(Problem::at(
                folder,
                "has no skills for any of these tasks",
                remedy,
            ));
        }
        if let Some(task) = tasks.iter().find(|task| !per_task.contains_key(&task.id)) {
            let count = counted(tasks.len() - per_task.len(), "task");
            intake.notes.push(format!(
                "`{id}` has no skills for {count}, such as {}, and runs those without skills",
                task.id
            ));
        }
        // SkillLearnBench's own methods left no record, and learned on each first instance.
        let is_of_benchmark = ["b1-", "b2-", "b3-", "b4-"]
            .iter()
            .any(|prefix| id.starts_with(prefix));
        for task in tasks.iter_mut() {
            task.learned_on |= match &record {
                Some(record) => record.learned_on.contains(&task.id),
                None => is_of_benchmark && task.id == format!("{}-1", task.cluster),
            };
        }
        let cost = record
            .map(|record| record.cost)
            .filter(|cost| !cost.scripted && !cost.partial);
        let learning_cost = cost.map(|cost| Usd::from_dollars(cost.spent_usd));
        arms.push(Arm {
            id,
            per_task,
            learning_cost,
            ..Arm::default()
        });
    }
    Ok(arms)
}

/// A name such as `b3-teacher-feedback-MODEL` is too long for one slug, and its end tells it from others.
pub fn arm_id(name: &str) -> String {
    let id = Vec::from_iter(name.split('-').filter(|word| !word.is_empty()).map(slug)).join("-");
    clip(&id, 96).to_owned()
}

fn sets_by_task(
    folder: &Path,
    tasks: &[Task],
    intake: &mut Intake,
) -> Result<BTreeMap<String, Vec<Skill>>, Problem> {
    if !folder.is_dir() {
        return Err(Problem::at(
            folder,
            "is not a folder",
            "name one with a skill set for each task",
        ));
    }
    // A link could lead to any of the user's files.
    let places = entries_of(folder).filter(|path| {
        path.symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir())
    });
    let places = BTreeMap::from_iter(
        places.filter_map(|path| Some((path.file_name()?.to_str()?.to_lowercase(), path))),
    );
    let mut sets = BTreeMap::new();
    let mut by_task = BTreeMap::new();
    for task in tasks {
        let names = [&task.id, &task.cluster, &arm_id(&task.cluster), SHARED_SET];
        let Some(place) = names
            .iter()
            .find_map(|name| places.get(&name.to_lowercase()))
        else {
            continue;
        };
        if !sets.contains_key(place) {
            sets.insert(place, skilltrial_formats::read_skill_set(place, intake)?);
        }
        if let Some(set) = &sets[place] {
            by_task.insert(task.id.clone(), vec![set.clone()]);
        }
    }
    Ok(by_task)
}

fn read_record(folder: &Path) -> Result<Option<LearningRecord>, Problem> {
    let path = folder.join(LEARNING_RECORD);
    if !path.exists() {
        return Ok(None);
    }
    let remedy = "restore the file, since it records which tasks the skills were learned on";
    let record: LearningRecord = serde_json::from_str(&read_text(&path)?)
        .map_err(|error| Problem::at(&path, error, remedy))?;
    match record.format_version {
        1..=format::LEARNING_RECORD => Ok(Some(record)),
        _ => Err(Problem::at(&path, "this release did not write it", remedy)),
    }
}
