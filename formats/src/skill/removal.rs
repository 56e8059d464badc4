//! The skills, hooks and MCP servers of a plugin or a project, and the same without one of them.

use std::io;

use serde_json::Value;
use skilltrial_bundle::{BlobStore, Node, Tree};
use skilltrial_domain::{PartKind, Skill, SkillKind, json::items};

use super::{
    plugin::MANIFEST,
    settings::{
        HOOKS_FILE, PROJECT_SETTINGS, SERVERS_FILE, files_of, hook_groups, json_at, plain_path,
        servers_of,
    },
};

/// One thing that can be taken out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// Its kind.
    pub kind: PartKind,
    /// A skill's folder, a hook's event or a server's name.
    pub name: String,
    /// For a hook: its entry, with the command or prompt that it runs.
    handler: Value,
}

impl Part {
    /// What a hook runs. Empty for any other part.
    pub fn action(&self) -> &str {
        let mut texts = ["command", "prompt", "url"].into_iter();
        texts
            .find_map(|key| self.handler[key].as_str())
            .unwrap_or_default()
    }
}

/// The parts of a skill whose bundle is `tree`.
pub fn parts_of(skill: &Skill, tree: &Tree) -> Vec<Part> {
    let named = |kind, name: &str| Part {
        kind,
        name: name.to_owned(),
        handler: Value::Null,
    };
    let mut parts = Vec::new();
    for folder in &skill.folders {
        parts.push(named(PartKind::Skill, &folder.name));
    }
    for (event, groups) in hook_groups(skill.kind, tree) {
        for handler in items(&groups).flat_map(|group| items(&group["hooks"])) {
            let hook = Part {
                handler: handler.clone(),
                ..named(PartKind::Hook, &event)
            };
            // One script under several matchers is one hook.
            if !parts.contains(&hook) {
                parts.push(hook);
            }
        }
    }
    for server in servers_of(skill.kind, tree) {
        parts.push(named(PartKind::Server, &server.name));
    }
    parts
}

/// `skill` without that part. `None` if nothing is left for an agent to load.
pub fn without_part(skill: &Skill, part: &Part, store: &BlobStore) -> io::Result<Option<Skill>> {
    let mut skill = skill.clone();
    let mut tree = store.tree_or_empty(skill.bundle.as_ref())?;
    match part.kind {
        PartKind::Skill => remove_folder(&mut skill, &mut tree, &part.name),
        PartKind::Hook => remove_hook(skill.kind, &mut tree, part),
        PartKind::Server => remove_server(&mut tree, &part.name),
    }
    if skill.folders.is_empty() && !skill.has_machinery {
        return Ok(None);
    }
    let mut events = hook_groups(skill.kind, &tree);
    events.retain(|_, groups| items(groups).next().is_some());
    skill.hook_events.retain(|event| events.contains_key(event));
    if part.kind == PartKind::Server {
        let tools = format!("mcp__{}__", part.name);
        skill.callables.retain(|callable| *callable != tools);
    }
    skill.bundle = Some(store.put_tree(&tree)?);
    Ok(Some(skill))
}

/// Its other files stay, since the other parts may use them.
fn remove_folder(skill: &mut Skill, tree: &mut Tree, name: &str) {
    for folder in skill.folders.extract_if(.., |folder| folder.name == name) {
        tree.remove(&folder.file());
        edit_json(tree, MANIFEST, |manifest| {
            let is_its = |place: &Value| place.as_str().map(plain_path) == Some(&folder.path);
            match manifest.get_mut("skills") {
                Some(Value::Array(places)) => places.retain(|place| !is_its(place)),
                Some(place) if is_its(place) => *place = Value::Array(Vec::new()),
                _ => {}
            }
        });
    }
}

fn remove_hook(kind: SkillKind, tree: &mut Tree, hook: &Part) {
    let manifest = json_at(tree, MANIFEST);
    let files = if kind == SkillKind::Project {
        vec![PROJECT_SETTINGS]
    } else {
        [files_of(&manifest["hooks"], HOOKS_FILE), vec![MANIFEST]].concat()
    };
    for file in files {
        edit_json(tree, file, |document| {
            for events in objects_under(document, "hooks") {
                let Some(Value::Array(groups)) = events.get_mut(&hook.name) else {
                    continue;
                };
                for group in groups.iter_mut() {
                    if let Some(Value::Array(handlers)) = group.get_mut("hooks") {
                        handlers.retain(|handler| *handler != hook.handler);
                    }
                }
                groups.retain(|group| items(&group["hooks"]).next().is_some());
            }
        });
    }
}

fn remove_server(tree: &mut Tree, name: &str) {
    let manifest = json_at(tree, MANIFEST);
    for file in files_of(&manifest["mcpServers"], SERVERS_FILE) {
        edit_json(tree, file, |document| remove_from_servers(document, name));
    }
    edit_json(tree, MANIFEST, |manifest| {
        for inline in objects_under(manifest, "mcpServers") {
            remove_from_servers(inline, name);
        }
    });
}

/// They may be with or without an `mcpServers` around them.
fn remove_from_servers(servers: &mut Value, name: &str) {
    match servers.get_mut("mcpServers") {
        Some(inner) => remove_from_servers(inner, name),
        None => {
            if let Some(servers) = servers.as_object_mut() {
                servers.shift_remove(name);
            }
        }
    }
}

/// A manifest's field is one object or a list of them.
fn objects_under<'a>(document: &'a mut Value, key: &str) -> Vec<&'a mut Value> {
    match document.get_mut(key) {
        Some(Value::Array(list)) => list.iter_mut().collect(),
        single => single.into_iter().collect(),
    }
}

/// A file that is missing, or that the edit leaves as it was, keeps its bytes.
fn edit_json(tree: &mut Tree, path: &str, edit: impl FnOnce(&mut Value)) {
    let before = json_at(tree, path);
    let mut after = before.clone();
    edit(&mut after);
    if after != before {
        tree.insert(path, Node::file(format!("{after:#}\n")));
    }
}
