//! Finds the hooks and MCP servers of a plugin or a project set-up, wherever Claude Code would.

use serde_json::{Map, Value};
use skilltrial_bundle::Tree;
use skilltrial_domain::{SkillKind, json::items};

use super::plugin::MANIFEST;

pub(super) const HOOKS_FILE: &str = "hooks/hooks.json";
pub(super) const SERVERS_FILE: &str = ".mcp.json";
pub(super) const PROJECT_SETTINGS: &str = ".claude/settings.json";

/// A hook that runs a command.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hook {
    /// Its event, such as `PreToolUse`.
    pub event: String,
    /// The pattern of the tools that it is for. Empty: all of them.
    pub matcher: String,
    /// Its command, for a shell.
    pub command: String,
}

/// An MCP server, as its configuration gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// Its name.
    pub name: String,
    /// Its program and arguments. Empty: it is reached at `url`.
    pub argv: Vec<String>,
    /// The variables that it gets.
    pub env: Vec<(String, String)>,
    /// Its address.
    pub url: Option<String>,
}

/// The hooks in the bundle of a skill of that kind.
pub fn hooks_of(kind: SkillKind, tree: &Tree) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for (event, groups) in hook_groups(kind, tree) {
        for group in items(&groups) {
            for command in items(&group["hooks"]).filter_map(command_of) {
                let matcher = group["matcher"].as_str().unwrap_or_default().to_owned();
                hooks.push(Hook {
                    event: event.clone(),
                    matcher,
                    command,
                });
            }
        }
    }
    hooks
}

/// A hook with `args` is started without a shell, and only its variables are filled in.
fn command_of(hook: &Value) -> Option<String> {
    let command = hook["command"].as_str()?;
    if !hook["args"].is_array() {
        return Some(command.to_owned());
    }
    let words = [command]
        .into_iter()
        .chain(items(&hook["args"]).filter_map(Value::as_str));
    Some(words.map(with_variables).collect::<Vec<_>>().join(" "))
}

/// One word for a shell, in which only `${NAME}` and `${NAME:-default}` are expanded.
pub fn with_variables(word: &str) -> String {
    let mut quoted = String::from('"');
    for (place, character) in word.char_indices() {
        let is_variable = word[place..].starts_with("${") && is_variable(&word[place + 2..]);
        if matches!(character, '"' | '\\' | '`') || (character == '$' && !is_variable) {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    quoted + "\""
}

fn is_variable(after_brace: &str) -> bool {
    let rest = after_brace.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    rest.starts_with('}') || (rest.starts_with(":-") && rest.contains('}'))
}

/// Each event with its list of matchers, as in a `hooks.json`.
pub(super) fn hook_groups(kind: SkillKind, tree: &Tree) -> Map<String, Value> {
    let mut maps = Vec::new();
    match kind {
        SkillKind::Project => maps.push(json_at(tree, PROJECT_SETTINGS)["hooks"].take()),
        SkillKind::Plugin => {
            let manifest = json_at(tree, MANIFEST);
            maps.extend(objects_in(&manifest["hooks"]).cloned());
            for file in files_of(&manifest["hooks"], HOOKS_FILE) {
                maps.push(json_at(tree, file)["hooks"].take());
            }
        }
        _ => {}
    }
    let mut events = Map::new();
    for (event, groups) in maps.iter().filter_map(Value::as_object).flatten() {
        if let Some(groups) = groups.as_array()
            && let Value::Array(all) = events.entry(event).or_insert(Value::Array(Vec::new()))
        {
            all.extend(groups.iter().cloned());
        }
    }
    events
}

/// The MCP servers in the bundle of a skill of that kind.
pub fn servers_of(kind: SkillKind, tree: &Tree) -> Vec<Server> {
    let manifest = match kind {
        SkillKind::Plugin => json_at(tree, MANIFEST),
        SkillKind::Project => Value::Null,
        _ => return Vec::new(),
    };
    let mut by_name = Map::new();
    for file in files_of(&manifest["mcpServers"], SERVERS_FILE) {
        by_name.extend(servers_in(&json_at(tree, file)));
    }
    for inline in objects_in(&manifest["mcpServers"]) {
        by_name.extend(servers_in(inline));
    }
    by_name
        .into_iter()
        .map(|(name, given)| server(name, &given))
        .collect()
}

/// The servers in a file, by name. It may go without the `mcpServers` around them.
pub(super) fn servers_in(file: &Value) -> Map<String, Value> {
    let mut servers = file
        .get("mcpServers")
        .unwrap_or(file)
        .as_object()
        .cloned()
        .unwrap_or_default();
    servers.retain(|_, given| given["command"].is_string() || given["url"].is_string());
    servers
}

fn server(name: String, given: &Value) -> Server {
    let words = [&given["command"]].into_iter().chain(items(&given["args"]));
    let mut env = Vec::new();
    for (variable, value) in given["env"].as_object().into_iter().flatten() {
        if let Some(value) = value.as_str() {
            env.push((variable.clone(), value.to_owned()));
        }
    }
    Server {
        name,
        argv: words.filter_map(Value::as_str).map(str::to_owned).collect(),
        env,
        url: given["url"].as_str().map(str::to_owned),
    }
}

/// The programs of a plugin's language servers.
pub(super) fn language_servers(kind: SkillKind, tree: &Tree) -> Vec<String> {
    if kind != SkillKind::Plugin {
        return Vec::new();
    }
    let files = [
        json_at(tree, MANIFEST)["lspServers"].take(),
        json_at(tree, ".lsp.json"),
    ];
    let servers = files
        .iter()
        .filter_map(Value::as_object)
        .flat_map(Map::values);
    servers
        .filter_map(|server| Some(server["command"].as_str()?.to_owned()))
        .collect()
}

/// The usual file, and those that a manifest's field adds.
pub(super) fn files_of<'a>(field: &'a Value, usual: &'a str) -> Vec<&'a str> {
    let added = paths_in(field).into_iter().filter(|path| *path != usual);
    [usual].into_iter().chain(added).collect()
}

/// A manifest gives one path or a list of them. The plugin's own folder is the empty path.
pub(super) fn paths_in(field: &Value) -> Vec<&str> {
    let listed = items(field).chain([field]).filter_map(Value::as_str);
    listed.map(plain_path).collect()
}

pub(super) fn plain_path(path: &str) -> &str {
    match path.trim_start_matches("./").trim_end_matches('/') {
        "." => "",
        path => path,
    }
}

fn objects_in(field: &Value) -> impl Iterator<Item = &Value> {
    items(field)
        .chain([field])
        .filter(|value| value.is_object())
}

/// The reader of the skill has refused a file that is not JSON.
pub(super) fn json_at(tree: &Tree, path: &str) -> Value {
    let bytes = tree.content(path).and_then(|content| content.read().ok());
    bytes
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}
