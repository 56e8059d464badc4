//! The `mocks/SERVER/TOOL.md` files of `claude plugin eval`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skilltrial_bundle::entries_of;
use skilltrial_domain::{Expected, MockServer, MockTool, Pattern, Problem, as_text};

use super::{
    MANUAL,
    markdown::{markdown_files, read_markdown},
    unsupported,
};
use crate::{
    document::read_yaml,
    paths::{check_inside, name_of, real_path},
};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const TYPES: [&str; 5] = ["string", "number", "boolean", "array", "object"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FrontMatter {
    #[serde(rename = "type")]
    kind: Option<String>,
    expect: Map<String, Value>,
    error: bool,
    tools: Option<Value>,
    abort_when: Option<Value>,
}

#[derive(Default, Deserialize)]
struct ToolList {
    tools: Vec<Value>,
}

/// The files that describe one server.
#[derive(Default)]
struct ServerFiles {
    by_tool: BTreeMap<String, PathBuf>,
    /// The entries of each `_tools.json`, the nearest to the case first.
    listed: Vec<Value>,
}

impl ServerFiles {
    /// Lays the files in `folder`, which must not link out of `suite`, over the earlier ones.
    fn add(&mut self, folder: &Path, suite: &Path) -> Result<(), Problem> {
        for file in markdown_files(folder) {
            if !name_of(&file).starts_with('_') {
                check_inside(&file, suite)?;
                self.by_tool.insert(name_of(&file.with_extension("")), file);
            }
        }
        let whole = folder.join("_server.md");
        if whole.is_file() {
            return Err(unsupported(&whole, "a mock of a whole server"));
        }
        let path = folder.join("_tools.json");
        if path.is_file() {
            check_inside(&path, suite)?;
            let list: ToolList = read_yaml(&path, MANUAL)?;
            self.listed.splice(..0, list.tools);
        }
        Ok(())
    }
}

/// The mocks of the case in `folder`: those of each folder above it in its suite, and over them its own.
///
/// A mock is of a plugin's own server if the case lies in that plugin, or has its path in `plugins`.
pub(super) fn read_mocks(
    folder: &Path,
    suite: &Path,
    plugins: &[String],
) -> Result<Vec<MockServer>, Problem> {
    let folder = real_path(folder)?;
    let around = folder.ancestors().take(10).map(Path::to_owned);
    let named = plugins.iter().map(|path| folder.join(path));
    let plugins: Vec<_> = named
        .chain(around)
        .filter(|plugin| plugin.join(MANIFEST).is_file())
        .collect();
    // A part of an evals/ may be named alone, and still has the whole suite's mocks.
    let suite = real_path(suite)?;
    let top = suite
        .ancestors()
        .take(10)
        .find(|above| above.ends_with("evals"))
        .unwrap_or(&suite)
        .to_owned();
    let mut levels: Vec<_> = folder
        .ancestors()
        .take_while(|level| level.starts_with(&top))
        .collect();
    levels.reverse();

    let mut by_server = BTreeMap::<String, ServerFiles>::new();
    for level in levels {
        for server in entries_of(&level.join("mocks")) {
            let files = by_server.entry(name_of(&server)).or_default();
            files.add(&server, &top)?;
        }
    }
    by_server.retain(|_, files| !files.by_tool.is_empty());

    let mut servers = Vec::new();
    for (name, files) in by_server {
        let plugin = plugin_with_server(&plugins, &name)?;
        let mut tools = Vec::new();
        for (tool, file) in files.by_tool {
            tools.push(read_tool(tool, &file, &files.listed)?);
        }
        servers.push(MockServer {
            tools,
            plugin,
            name,
        });
    }
    Ok(servers)
}

/// The name of the first of `plugins` that has a server of that name.
fn plugin_with_server(plugins: &[PathBuf], server: &str) -> Result<Option<String>, Problem> {
    for plugin in plugins {
        let manifest: Value = read_yaml(&plugin.join(MANIFEST), MANUAL)?;
        let own_file = plugin.join(manifest["mcpServers"].as_str().unwrap_or(".mcp.json"));
        let mut file = Value::Null;
        if own_file.is_file() {
            check_inside(&own_file, plugin)?;
            file = read_yaml(&own_file, MANUAL)?;
        }
        let is_declared = [&manifest["mcpServers"], &file["mcpServers"], &file]
            .iter()
            .any(|servers| servers.get(server).is_some());
        if is_declared && let Some(name) = manifest["name"].as_str() {
            return Ok(Some(name.to_owned()));
        }
    }
    Ok(None)
}

fn read_tool(name: String, file: &Path, listed: &[Value]) -> Result<MockTool, Problem> {
    let (front, body) = read_markdown::<FrontMatter>(file)?;
    let FrontMatter {
        kind,
        expect,
        error,
        tools,
        abort_when,
    } = front.unwrap_or_default();
    if kind.is_some_and(|kind| !kind.eq_ignore_ascii_case("fixed")) {
        return Err(unsupported(file, "a mock that is not `type: fixed`"));
    }
    if tools.is_some() {
        return Err(unsupported(file, "`tools`"));
    }
    if abort_when.is_some() {
        return Err(unsupported(file, "`abort_when`"));
    }
    if body.contains("{{file:") {
        return Err(unsupported(file, "`{{file:…}}`"));
    }
    let mut rules = Vec::new();
    flatten("", expect, &mut rules)
        .map_err(|cause| Problem::at(file, cause, format!("correct it; see {MANUAL}")))?;
    let entry = listed
        .iter()
        .find(|tool| tool["name"] == name)
        .unwrap_or(&Value::Null);
    Ok(MockTool {
        description: entry["description"].as_str().unwrap_or_default().to_owned(),
        input_schema: entry
            .get("inputSchema")
            .cloned()
            .unwrap_or(json!({"type": "object", "additionalProperties": true})),
        reply: body.trim().to_owned(),
        is_error: error,
        expect: rules,
        name,
    })
}

fn flatten(
    prefix: &str,
    fields: Map<String, Value>,
    rules: &mut Vec<(String, Expected)>,
) -> Result<(), String> {
    for (key, rule) in fields {
        let field = format!("{prefix}{key}");
        let expected = match rule {
            Value::Null => return Err(format!("`expect` has no rule for `{field}`")),
            Value::Object(inner) => {
                flatten(&format!("{field}."), inner, rules)?;
                continue;
            }
            Value::Array(options) => Expected::OneOf(options.iter().map(as_text).collect()),
            Value::String(name) if TYPES.contains(&name.as_str()) => Expected::Type(name),
            Value::String(ref text)
                if let Some((source, flags @ ("" | "i"))) = text
                    .strip_prefix('/')
                    .and_then(|rest| rest.rsplit_once('/')) =>
            {
                regress::Regex::with_flags(source, flags)
                    .map_err(|error| format!("`{text}` is not a regex: {error}"))?;
                Expected::Matching(Pattern {
                    source: source.to_owned(),
                    flags: flags.to_owned(),
                })
            }
            literal => Expected::OneOf(vec![as_text(&literal)]),
        };
        rules.push((field, expected));
    }
    Ok(())
}
