//! What a task's skills should say and its trials should do, in SkillLearnBench's files.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_client::internal::{arm_id, write_json};
use skilltrial_domain::{Problem, Task, format};
use skilltrial_formats::read_text;

/// Each file, and the key that its items have their text under.
const FILES: [(&str, &str); 3] = [
    ("skill-key-points.generated.json", "key_point"),
    ("traj-key-points.generated.json", "key_point"),
    ("traj-extracted-oracle.json", "core_step"),
];

const MAX_ITEMS: usize = 200;

/// Those of one task. Each is unset if its file is absent.
#[derive(Clone, Default, Deserialize, PartialEq)]
pub(super) struct KeyPoints {
    pub skill: Option<Vec<String>>,
    pub trajectory: Option<Vec<String>>,
    pub steps: Option<Vec<String>>,
}

impl KeyPoints {
    /// From `CLUSTER/TASK/` or `TASK/` in `root`.
    pub fn read(root: &Path, task: &Task) -> Result<Self, Problem> {
        let Some(folder) = places(root, task)
            .into_iter()
            .rfind(|folder| folder.join(FILES[0].0).exists() || folder.join(FILES[1].0).exists())
        else {
            return Ok(Self::default());
        };
        let [skill, trajectory, steps] = FILES.map(|(name, key)| {
            let path = folder.join(name);
            path.exists().then(|| read_items(&path, key)).transpose()
        });
        Ok(Self {
            skill: skill?,
            trajectory: trajectory?,
            steps: steps?,
        })
    }

    /// Leaves any file that is there, since a person may have corrected it.
    pub fn write(&self, root: &Path, task: &Task, scripted: bool) -> Result<(), Problem> {
        let [folder, _] = places(root, task);
        for ((name, key), items) in
            FILES
                .into_iter()
                .zip([&self.skill, &self.trajectory, &self.steps])
        {
            let item = |text| json!({key: text, "source": "model-labelled", "scripted": scripted, "formatVersion": format::RATING});
            let items = Vec::from_iter(items.iter().flatten().map(item));
            let path = folder.join(name);
            if !items.is_empty() && !path.exists() {
                write_json(&path, &items).map_err(|error| Problem::unwritable(&path, error))?;
            }
        }
        Ok(())
    }
}

fn places(root: &Path, task: &Task) -> [PathBuf; 2] {
    [
        root.join(arm_id(&task.cluster)).join(arm_id(&task.id)),
        root.join(arm_id(&task.id)),
    ]
}

fn read_items(path: &Path, key: &str) -> Result<Vec<String>, Problem> {
    let remedy =
        format!("write a JSON list of up to {MAX_ITEMS} strings, or of objects with `{key}`");
    let items: Vec<Value> = serde_json::from_str(&read_text(path)?)
        .map_err(|error| Problem::at(path, error, &remedy))?;
    let text = |item: &Value| {
        Some(item.as_str().or(item[key].as_str())?.trim().to_owned()).filter(|it| !it.is_empty())
    };
    let texts = items
        .iter()
        .map(text)
        .collect::<Option<Vec<_>>>()
        .filter(|texts| texts.len() <= MAX_ITEMS);
    texts.ok_or_else(|| Problem::at(path, "has an item with no text, or too many items", remedy))
}
