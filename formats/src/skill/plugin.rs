//! A Claude Code plugin, with the skills that Claude Code loads from it and no others.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{CaveatCode, Problem, Skill, SkillFolder, SkillKind};

use super::{
    folders::{self, parent_of},
    marketplace::{ListedPlugin, MARKETPLACE},
    settings::{HOOKS_FILE, SERVERS_FILE, files_of, hook_groups, paths_in},
    source::Source,
};

pub(super) const MANIFEST: &str = ".claude-plugin/plugin.json";

/// The keys of a manifest, and the files, that act without showing the model a skill's text.
pub(super) const MACHINERY_KEYS: [&str; 6] = [
    "hooks",
    "agents",
    "commands",
    "mcpServers",
    "lspServers",
    "outputStyles",
];
const MACHINERY_FILES: [&str; 6] = [
    HOOKS_FILE,
    "agents",
    "commands",
    SERVERS_FILE,
    ".lsp.json",
    "output-styles",
];

/// Reads the plugin in `source`. `listed` is what a marketplace says of it.
pub(super) fn read(
    skill: &mut Skill,
    source: &mut Source,
    listed: Option<&ListedPlugin>,
) -> Result<Tree, Problem> {
    let mut tree = source.read(&[])?;
    let written = source.json(&mut tree, MANIFEST)?;
    // Each of these is checked, and rid of a byte order mark.
    for (key, usual) in [("hooks", HOOKS_FILE), ("mcpServers", SERVERS_FILE)] {
        for file in files_of(&written[key], usual)
            .into_iter()
            .filter(|file| file.ends_with(".json"))
        {
            source.json(&mut tree, file)?;
        }
    }
    let manifest = match listed {
        Some(listed) => as_listed(&written, listed, &mut tree, source)?,
        None => written.clone(),
    };
    let name = manifest["name"].as_str().ok_or_else(|| {
        let cause = if written.is_null() {
            "is missing"
        } else {
            "has no `name`"
        };
        Problem::at(
            &source.folder.join(MANIFEST),
            cause,
            "give the plugin a name there",
        )
    })?;
    if manifest != written {
        tree.insert(MANIFEST, Node::file(format!("{manifest:#}\n")));
    }
    skill.kind = SkillKind::Plugin;
    skill.plugin = Some(name.to_owned());
    skill.version = manifest["version"].as_str().map(str::to_owned);
    skill.folders = read_skills(name, &manifest, &mut tree, source)?;
    skill.hook_events = hook_groups(SkillKind::Plugin, &tree)
        .keys()
        .cloned()
        .collect();
    skill.has_machinery = MACHINERY_FILES.iter().any(|part| tree.has(part))
        || MACHINERY_KEYS.iter().any(|key| !manifest[key].is_null());
    if skill.folders.is_empty() && !skill.has_machinery {
        let cause = "is a plugin in which Claude Code finds nothing to load";
        let remedy = "put each skill in skills/NAME/SKILL.md or list its folder under `skills`, \
            or name a folder of skills inside it";
        return Err(Problem::at(&source.folder, cause, remedy));
    }
    Ok(tree)
}

fn read_skills(
    plugin: &str,
    manifest: &Value,
    tree: &mut Tree,
    source: &mut Source,
) -> Result<Vec<SkillFolder>, Problem> {
    let mut places = paths_in(&manifest["skills"]);
    for place in places
        .iter()
        .filter(|place| !place.is_empty() && !tree.has(place))
    {
        source.intake.note(
            &source.folder.join(place),
            "is listed as a skill, but is not there",
        );
    }
    let files = folders::skill_files(tree);
    if tree.has("skills") {
        places.push("skills");
    } else if places.is_empty() && files.contains_key("") {
        places.push("");
    }
    // A place that is itself a skill goes by the name in its front matter, and any other by its folder's.
    let mut loaded = BTreeMap::new();
    for (folder, file) in &files {
        let is_named_inside = places.contains(&folder.as_str());
        let parent = parent_of(folder);
        if is_named_inside || (places.contains(&parent) && !files.contains_key(parent)) {
            loaded.insert(folder, (file, is_named_inside));
        }
    }
    let mut found = Vec::new();
    for (folder, (file, is_named_inside)) in loaded {
        let own_name = folder
            .rsplit('/')
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or(plugin);
        let Some(mut described) = folders::describe_or_skip(tree, source, file, own_name)? else {
            continue;
        };
        if is_named_inside && let Some(declared) = &described.declared_name {
            described.name.clone_from(declared);
        }
        described.name = listed_name(&described.name);
        if described.declared_name.is_none() {
            described.manual_only = true;
            let fact =
                "has no description that can be read, so Claude Code does not show it to the model";
            source.caveat(CaveatCode::NotOffered, file, fact);
        }
        found.push(described);
    }
    Ok(found)
}

/// The name under which Claude Code lists a plugin's skill.
pub(super) fn listed_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}

/// Whether Claude Code would load what is at that path of a plugin, without being told to.
pub(super) fn is_machinery(path: &str) -> bool {
    let first = path.split('/').next();
    MACHINERY_FILES
        .iter()
        .any(|part| part.split('/').next() == first)
}

/// The manifest that makes a plugin load as it does when it is installed from its marketplace.
fn as_listed(
    written: &Value,
    listed: &ListedPlugin,
    tree: &mut Tree,
    source: &Source,
) -> Result<Value, Problem> {
    let entry = &listed.entry;
    let has_manifest = written.is_object();
    if has_manifest && entry["strict"] == false && listed.has_components() {
        let cause = format!(
            "conflicts with the marketplace's entry for `{}`, so Claude Code does not load the plugin",
            listed.name
        );
        let remedy = "take `\"strict\": false` out of that entry, or name the plugin's own folder";
        return Err(Problem::at(&source.folder.join(MANIFEST), cause, remedy));
    }
    let mut manifest = if has_manifest {
        written.clone()
    } else {
        json!({})
    };
    for key in [
        "name",
        "version",
        "description",
        "lspServers",
        "outputStyles",
    ] {
        if manifest[key].is_null() && !entry[key].is_null() {
            manifest[key] = entry[key].clone();
        }
    }
    list_skills(&mut manifest, listed, tree);
    for key in ["commands", "agents"] {
        add_files(&mut manifest, key, entry, tree);
    }
    if !has_manifest && !entry["mcpServers"].is_null() {
        manifest["mcpServers"] = entry["mcpServers"].clone();
    }
    if let Some(replacements) = entry["hooks"].as_object() {
        let mut events = hook_groups(SkillKind::Plugin, tree);
        events.extend(replacements.clone());
        manifest["hooks"] = events.into();
        tree.remove(HOOKS_FILE);
    }
    tree.remove(MARKETPLACE);
    Ok(manifest)
}

/// An entry's skills add to the plugin's own. But entries at the marketplace's root share one
/// folder, so there each gets only those that it lists.
fn list_skills(manifest: &mut Value, listed: &ListedPlugin, tree: &mut Tree) {
    let places = paths_in(&listed.entry["skills"]);
    if places.is_empty() {
        return;
    }
    let is_only_these = listed.is_at_root() && places.iter().any(|place| tree.has(place));
    let mut all = if is_only_these {
        Vec::new()
    } else {
        paths_in(&manifest["skills"])
    };
    all.extend(&places);
    manifest["skills"] = all.iter().map(|place| format!("./{place}")).collect();
    if !is_only_these {
        return;
    }
    for (folder, file) in folders::skill_files(tree) {
        let is_listed = places.contains(&folder.as_str()) || places.contains(&parent_of(&folder));
        if parent_of(&folder) == "skills" && !is_listed {
            tree.remove(&file);
        }
    }
}

/// An entry's list adds to the usual folder, where a manifest's takes that folder's place.
fn add_files(manifest: &mut Value, key: &str, entry: &Value, tree: &Tree) {
    let added = paths_in(&entry[key]);
    if added.is_empty() {
        return;
    }
    let mut all = paths_in(&manifest[key]);
    if all.is_empty() {
        let usual = tree.iter().map(|(path, _)| path);
        all.extend(usual.filter(|path| parent_of(path) == key && path.ends_with(".md")));
    }
    for path in added {
        if !all.contains(&path) {
            all.push(path);
        }
    }
    manifest[key] = all.iter().map(|path| format!("./{path}")).collect();
}
