//! Where a skill lies among its neighbours, which decides whether an agent finds it.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use serde_json::Value;
use skilltrial_domain::json::items;

use crate::{
    discover::Target,
    findings::{Findings, excerpt},
    paths::{name_of, read_within},
    rules::Id,
};

/// How far above a skill's folder a `skills` folder still counts as its collection.
const MAX_GROUP_DEPTH: usize = 3;

/// What has been learnt from the skills so far.
#[derive(Default)]
pub(crate) struct Layout {
    /// The first file to take each name in each collection.
    names: HashMap<(PathBuf, String), PathBuf>,
    /// For each folder above a collection, the places that its manifests list. `None`: no manifest.
    listed: HashMap<PathBuf, Option<HashSet<PathBuf>>>,
}

impl Layout {
    pub fn check(&mut self, target: &Target, name: Option<&str>, line: u32, found: &mut Findings) {
        let parent = target.folder.parent().unwrap_or(&target.folder);
        let collection = parent
            .ancestors()
            .take(MAX_GROUP_DEPTH)
            .find(|folder| is_collection(folder));
        let name = name.map_or_else(|| target.default_name(), str::to_owned);
        let key = (collection.unwrap_or(parent).to_owned(), name.to_lowercase());
        let first = self.names.entry(key).or_insert_with(|| target.path.clone());
        if first.parent() != target.path.parent() {
            let name = excerpt(&name);
            let first = first.display();
            let message = format!("{first} is called `{name}` too, so one can hide the other.");
            found.add(Id::DuplicateName, line, message);
        }
        if let Some(collection) = collection
            && collection != parent
        {
            self.check_group(&target.folder, parent, collection, found);
        }
    }

    fn check_group(&mut self, folder: &Path, group: &Path, skills: &Path, found: &mut Findings) {
        let root = skills.parent().unwrap_or(skills);
        let listed = self
            .listed
            .entry(root.to_owned())
            .or_insert_with(|| listed_places(root));
        let (id, why) = match listed {
            Some(places) if places.contains(folder) || places.contains(group) => return,
            _ if is_plugin(folder) || is_plugin(group) => return,
            Some(places) if places.iter().all(|place| place == skills) => {
                (Id::UnlistedSkill, "the plugin's manifest lists no skills")
            }
            Some(_) => (Id::GroupedFolder, "the plugin's manifest leaves it out"),
            None if root.ends_with(".claude") => (Id::UnlistedSkill, "is not looked for there"),
            None => (Id::GroupedFolder, "no manifest lists it"),
        };
        let group = excerpt(&name_of(group));
        found.add(
            id,
            1,
            format!("Claude Code skips it: it is in the group `{group}`, and {why}."),
        );
    }
}

/// A repository that happens to be called `skills` is not a collection.
fn is_collection(folder: &Path) -> bool {
    folder.ends_with("skills") && !folder.join(".git").exists()
}

fn is_plugin(folder: &Path) -> bool {
    folder.join(".claude-plugin").is_dir()
}

fn read_manifest(root: &Path, name: &str) -> Option<Value> {
    let text = read_within(&root.join(".claude-plugin").join(name), root).ok()?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

fn listed_places(root: &Path) -> Option<HashSet<PathBuf>> {
    let mut plugins = Vec::from_iter(read_manifest(root, "plugin.json"));
    if let Some(marketplace) = read_manifest(root, "marketplace.json") {
        plugins.extend(items(&marketplace["plugins"]).cloned());
    }
    if plugins.is_empty() {
        return None;
    }
    let mut places = HashSet::new();
    for plugin in &plugins {
        let base = root.join(plugin["source"].as_str().unwrap_or_default());
        match &plugin["skills"] {
            Value::Null => {
                places.insert(base.join("skills"));
                if base != root {
                    places.insert(base);
                }
            }
            Value::String(path) => {
                places.insert(base.join(path));
            }
            list => {
                let paths = items(list).filter_map(Value::as_str);
                places.extend(paths.map(|path| base.join(path)));
            }
        }
    }
    Some(places)
}
