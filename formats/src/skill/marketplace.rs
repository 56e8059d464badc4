//! `.claude-plugin/marketplace.json`: a list of plugins, in this folder or in other repositories.

use std::{collections::HashSet, path::Path};

use serde_json::Value;
use skilltrial_domain::{CaveatCode, Problem, Skill, json::items, text::slug};

use super::{
    installer,
    plugin::{self, MACHINERY_KEYS, MANIFEST},
    settings::{paths_in, plain_path},
    source::Source,
};
use crate::intake::Intake;

pub(super) const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// The most plugins that are taken together when none is chosen.
const MAX_PLUGINS: usize = 20;

/// A plugin as a marketplace lists it. All of it is a stranger's text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListedPlugin {
    /// Its name.
    pub name: String,
    /// Its repository, as `owner/repo` or a URL, if it is not beside the marketplace.
    pub repo: Option<String>,
    /// The commit, branch or tag there.
    pub reference: Option<String>,
    /// Its folder.
    pub path: String,
    pub(super) entry: Value,
}

impl ListedPlugin {
    /// Reads it, given the folder that its `path` starts from.
    pub fn read(&self, root: &Path, intake: &mut Intake) -> Result<Skill, Problem> {
        let mut source = Source::within(root, &self.path, intake)?;
        if let Some((file, flaw)) = installer::objection(&source.folder) {
            return Err(rejection(&source, file, &flaw));
        }
        let mut skill = Skill {
            id: slug(&self.name),
            ..Skill::default()
        };
        let tree = plugin::read(&mut skill, &mut source, Some(self))?;
        source.pin(skill, &tree)
    }

    /// If Claude Code would not install it, adds a caveat and returns the reason.
    pub(super) fn leave_out_if_rejected(
        &self,
        root: &Path,
        intake: &mut Intake,
    ) -> Result<Option<Problem>, Problem> {
        let mut source = Source::within(root, &self.path, intake)?;
        let Some((file, flaw)) = installer::objection(&source.folder) else {
            return Ok(None);
        };
        let fact = format!(
            "is rejected by Claude Code's installer, because {flaw}. So the plugin `{}` is not tested",
            self.name
        );
        source.caveat(CaveatCode::NotTested, file, fact);
        Ok(Some(rejection(&source, file, &flaw)))
    }

    /// Whether its folder is the marketplace's own.
    pub(super) fn is_at_root(&self) -> bool {
        self.repo.is_none() && plain_path(&self.path).is_empty()
    }

    /// Whether the marketplace gives it skills, hooks or the like, besides what its folder has.
    pub(super) fn has_components(&self) -> bool {
        self.components().any(|field| !field.is_null())
    }

    fn components(&self) -> impl Iterator<Item = &Value> {
        ["skills"]
            .iter()
            .chain(&MACHINERY_KEYS)
            .map(|key| &self.entry[key])
    }

    fn has_folder_of(&self, other: &Self) -> bool {
        (&self.repo, &self.reference) == (&other.repo, &other.reference)
            && plain_path(&self.path) == plain_path(&other.path)
    }
}

fn rejection(source: &Source, file: &str, flaw: &str) -> Problem {
    let cause = format!("is rejected by Claude Code's installer, because {flaw}");
    let remedy = "correct it, or name the plugin's skills folder to test only the skills";
    Problem::at(&source.folder.join(file), cause, remedy)
}

/// How a marketplace lists the plugin whose manifest lies beside it, where that changes what users get.
pub(super) fn entry_of_own_plugin(source: &mut Source) -> Result<Option<ListedPlugin>, Problem> {
    let mut tree = source.read(&[MARKETPLACE, MANIFEST])?;
    let marketplace = source.json(&mut tree, MARKETPLACE)?;
    let name = source.json(&mut tree, MANIFEST)?["name"].take();
    let base = marketplace["metadata"]["pluginRoot"].as_str();
    let entry = items(&marketplace["plugins"]).find(|entry| entry["name"] == name);
    let found = entry.and_then(|entry| listed(name.as_str()?, entry, base, &source.folder));
    Ok(found.filter(|own| own.repo.is_none() && (own.has_components() || !own.is_at_root())))
}

/// Claude Code loads a file once, however many entries lead to it. Old names are kept that way.
fn without_aliases(plugins: Vec<ListedPlugin>) -> Vec<ListedPlugin> {
    let mut kept: Vec<ListedPlugin> = Vec::new();
    for mut plugin in plugins {
        let earlier: Vec<_> = kept
            .iter()
            .filter(|other| other.has_folder_of(&plugin))
            .collect();
        if earlier
            .iter()
            .any(|other| other.components().eq(plugin.components()))
        {
            continue;
        }
        let mut skills = paths_in(&plugin.entry["skills"]);
        let count = skills.len();
        for other in earlier {
            let loaded = paths_in(&other.entry["skills"]);
            skills.retain(|skill| !loaded.contains(skill));
        }
        if skills.is_empty() && count > 0 {
            continue;
        }
        if skills.len() < count {
            plugin.entry["skills"] = skills.iter().map(|skill| format!("./{skill}")).collect();
        }
        kept.push(plugin);
    }
    kept
}

/// The plugin called `chosen`, or all of them.
pub(super) fn list(
    source: &mut Source,
    chosen: Option<&str>,
) -> Result<Vec<ListedPlugin>, Problem> {
    let file = source.folder.join(MARKETPLACE);
    let mut tree = source.read(&[MARKETPLACE])?;
    let marketplace = source.json(&mut tree, MARKETPLACE)?;
    let entries = marketplace["plugins"]
        .as_array()
        .filter(|entries| !entries.is_empty());
    let entries = entries.ok_or_else(|| {
        Problem::at(
            &file,
            "has no list of `plugins`",
            "add a `plugins` list, or name a skill's own folder",
        )
    })?;
    let mut names = Vec::new();
    let mut seen = HashSet::new();
    for (index, entry) in entries.iter().enumerate() {
        match entry["name"].as_str() {
            Some(name) if seen.insert(slug(name).to_lowercase()) => names.push(name),
            _ => {
                let cause = format!("plugin {} has no `name` of its own", index + 1);
                return Err(Problem::at(
                    &file,
                    cause,
                    "give each plugin a different name",
                ));
            }
        }
    }
    let choose = how_to_choose(&names);
    match chosen {
        Some(name) if !names.contains(&name) => {
            return Err(Problem::at(
                &file,
                format!("has no plugin `{name}`"),
                choose,
            ));
        }
        None if names.len() > MAX_PLUGINS => {
            let cause = format!(
                "lists {} plugins, and an arm takes {MAX_PLUGINS}",
                names.len()
            );
            return Err(Problem::at(&file, cause, choose));
        }
        None if names.len() > 1 => {
            source
                .intake
                .note(&file, format!("all its plugins are in one arm; {choose}"));
        }
        _ => {}
    }
    let base = marketplace["metadata"]["pluginRoot"].as_str();
    let mut plugins = Vec::new();
    for (name, entry) in names.into_iter().zip(entries) {
        if chosen.is_some_and(|chosen| chosen != name) {
            continue;
        }
        let Some(plugin) = listed(name, entry, base, &source.folder) else {
            let cause = format!("the plugin `{name}` has no `source` in a folder or in git");
            let remedy = format!("download the plugin yourself and name its folder, or {choose}");
            return Err(Problem::at(&file, cause, remedy));
        };
        plugins.push(plugin);
    }
    Ok(without_aliases(plugins))
}

fn how_to_choose(names: &[&str]) -> String {
    let mut shown = names[..names.len().min(MAX_PLUGINS)].join(", ");
    if names.len() > MAX_PLUGINS {
        shown += ", …";
    }
    format!("choose one by adding `:NAME` to the skill; it has {shown}")
}

fn listed(name: &str, entry: &Value, base: Option<&str>, folder: &Path) -> Option<ListedPlugin> {
    let mut plugin = ListedPlugin {
        name: name.to_owned(),
        repo: None,
        reference: None,
        path: String::new(),
        entry: entry.clone(),
    };
    match &entry["source"] {
        Value::String(url) if url.contains("://") => plugin.repo = Some(url.clone()),
        Value::String(path) => {
            // Marketplaces that give a `pluginRoot` often repeat it in each path.
            plugin.path = base
                .map(|base| format!("{base}/{path}"))
                .filter(|based| folder.join(based).is_dir())
                .unwrap_or_else(|| path.clone());
        }
        Value::Null if !entry["skills"].is_null() => {}
        source => {
            let repo = source["repo"].as_str().or(source["url"].as_str())?;
            let reference = source["sha"].as_str().or(source["ref"].as_str());
            plugin.repo = Some(repo.to_owned());
            plugin.reference = reference.map(str::to_owned);
            plugin.path = source["path"].as_str().unwrap_or_default().to_owned();
        }
    }
    Some(plugin)
}
