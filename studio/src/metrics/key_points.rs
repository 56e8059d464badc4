//! What a task's skills should say and its trials should do, in SkillLearnBench's files.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_client::internal::{arm_id, write_json};
use skilltrial_domain::{Problem, Task, format};
use skilltrial_formats::read_text;

/// A JSON list of items.
struct ListFile {
    name: &'static str,
    /// The key that each item has its text under.
    key: &'static str,
}

const SKILL: ListFile = ListFile {
    name: "skill-key-points.generated.json",
    key: "key_point",
};

const TRAJECTORY: ListFile = ListFile {
    name: "traj-key-points.generated.json",
    key: "key_point",
};

const STEPS: ListFile = ListFile {
    name: "traj-extracted-oracle.json",
    key: "core_step",
};

const MAX_ITEMS: usize = 200;

/// Those of one task. Each is unset if its file is absent.
#[derive(Clone, Default, Deserialize, PartialEq)]
pub(super) struct KeyPoints {
    pub skill: Option<Vec<String>>,
    pub trajectory: Option<Vec<String>>,
    pub steps: Option<Vec<String>>,
}

impl KeyPoints {
    /// From `TASK/` or else `CLUSTER/TASK/` in `root`.
    pub fn read(root: &Path, task: &Task) -> Result<Self, Problem> {
        for folder in [root.join(arm_id(&task.id)), folder_in_cluster(root, task)] {
            if folder.join(SKILL.name).exists() || folder.join(TRAJECTORY.name).exists() {
                return Ok(Self {
                    skill: SKILL.read(&folder)?,
                    trajectory: TRAJECTORY.read(&folder)?,
                    steps: STEPS.read(&folder)?,
                });
            }
        }
        Ok(Self::default())
    }

    pub fn write(&self, root: &Path, task: &Task, scripted: bool) -> Result<(), Problem> {
        let folder = folder_in_cluster(root, task);
        SKILL.write(&folder, self.skill.as_deref(), scripted)?;
        TRAJECTORY.write(&folder, self.trajectory.as_deref(), scripted)?;
        STEPS.write(&folder, self.steps.as_deref(), scripted)
    }
}

fn folder_in_cluster(root: &Path, task: &Task) -> PathBuf {
    root.join(arm_id(&task.cluster)).join(arm_id(&task.id))
}

impl ListFile {
    fn read(&self, folder: &Path) -> Result<Option<Vec<String>>, Problem> {
        let path = folder.join(self.name);
        if !path.exists() {
            return Ok(None);
        }
        let key = self.key;
        let remedy =
            format!("write a JSON list of up to {MAX_ITEMS} strings, or of objects with `{key}`");
        let items: Vec<Value> = serde_json::from_str(&read_text(&path)?)
            .map_err(|error| Problem::at(&path, error, &remedy))?;
        let mut texts = Vec::new();
        for item in &items {
            let text = item.as_str().or(item[key].as_str()).unwrap_or_default();
            texts.push(text.trim().to_owned());
        }
        if texts.len() > MAX_ITEMS || texts.iter().any(String::is_empty) {
            return Err(Problem::at(
                &path,
                "has an item with no text, or too many items",
                remedy,
            ));
        }
        Ok(Some(texts))
    }

    /// Leaves a file that is there, since a person may have corrected it.
    fn write(
        &self,
        folder: &Path,
        texts: Option<&[String]>,
        scripted: bool,
    ) -> Result<(), Problem> {
        let path = folder.join(self.name);
        let mut items = Vec::new();
        for text in texts.unwrap_or_default() {
            items.push(json!({
                self.key: text,
                "source": "model-labelled",
                "scripted": scripted,
                "formatVersion": format::RATING,
            }));
        }
        if items.is_empty() || path.exists() {
            return Ok(());
        }
        write_json(&path, &items).map_err(|error| Problem::unwritable(&path, error))
    }
}
