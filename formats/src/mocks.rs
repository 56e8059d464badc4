//! The `mocks/SERVER/TOOL.md` files of `claude plugin eval`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skilltrial_bundle::entries_of;
use skilltrial_domain::{Expected, MockServer, MockTool, Pattern, Problem, as_text};

use crate::{
    document::{check_inside, read_yaml},
    plugin_eval::{MANUAL, markdown_files, read_markdown, unsupported},
    suite::name_of,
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

/// The mocks of the case in `folder`: those of each folder above it in its suite, and over them its own.
///
/// A mock is of a plugin's own server if the case lies in that plugin, or has its path in `plugins`.
pub(crate) fn read_mocks(
    folder: &Path,
    suite: &Path,
    plugins: &[String],
) -> Result<Vec<MockServer>, Problem> {
    let real = |path: &Path| {
        path.canonicalize()
            .map_err(|error| Problem::unreadable(path, error))
    };
    let folder = real(folder)?;
    let around = folder.ancestors().take(10).map(Path::to_owned);
    let named = plugins.iter().map(|path| folder.join(path));
    let plugins: Vec<_> = named
        .chain(around)
        .filter(|it| it.join(MANIFEST).is_file())
        .collect();
    // A part of an evals/ may be named alone, and still has the whole suite's mocks.
    let suite = real(suite)?;
    let top = suite
        .ancestors()
        .take(10)
        .find(|it| it.ends_with("evals"))
        .unwrap_or(&suite)
        .to_owned();
    let mut levels: Vec<_> = folder
        .ancestors()
        .take_while(|level| level.starts_with(&top))
        .collect();
    levels.reverse();

    let mut servers = BTreeMap::<String, (BTreeMap<String, PathBuf>, Vec<Value>)>::new();
    for server in levels
        .iter()
        .flat_map(|level| entries_of(&level.join("mocks")))
    {
        let (files, listed) = servers.entry(name_of(&server)).or_default();
        for file in markdown_files(&server)
            .into_iter()
            .filter(|file| !name_of(file).starts_with('_'))
        {
            check_inside(&file, &top)?;
            files.insert(name_of(&file.with_extension("")), file);
        }
        let whole = server.join("_server.md");
        unsupported(&whole, [("a mock of a whole server", whole.is_file())])?;
        let list = server.join("_tools.json");
        if list.is_file() {
            check_inside(&list, &top)?;
            listed.splice(..0, read_yaml::<ToolList>(&list, MANUAL)?.tools);
        }
    }
    let read_server =
        |(name, (files, listed)): (String, (BTreeMap<String, PathBuf>, Vec<Value>))| {
            let tools = files
                .into_iter()
                .map(|(name, file)| read_tool(name, &file, &listed));
            let plugin = plugins
                .iter()
                .find_map(|plugin| declaring(plugin, &name).transpose())
                .transpose()?;
            Ok(MockServer {
                tools: tools.collect::<Result<_, _>>()?,
                plugin,
                name,
            })
        };
    servers
        .into_iter()
        .filter(|(_, (files, _))| !files.is_empty())
        .map(read_server)
        .collect()
}

/// The plugin's name, if it has a server of that name.
fn declaring(plugin: &Path, server: &str) -> Result<Option<String>, Problem> {
    let manifest: Value = read_yaml(&plugin.join(MANIFEST), MANUAL)?;
    let own_file = plugin.join(manifest["mcpServers"].as_str().unwrap_or(".mcp.json"));
    let mut file = Value::Null;
    if own_file.is_file() {
        check_inside(&own_file, plugin)?;
        file = read_yaml(&own_file, MANUAL)?;
    }
    let is_declared = [&manifest["mcpServers"], &file["mcpServers"], &file]
        .iter()
        .any(|it| it.get(server).is_some());
    Ok(manifest["name"]
        .as_str()
        .filter(|_| is_declared)
        .map(str::to_owned))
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
    let features = [
        (
            "a mock that is not `type: fixed`",
            kind.is_some_and(|kind| !kind.eq_ignore_ascii_case("fixed")),
        ),
        ("`tools`", tools.is_some()),
        ("`abort_when`", abort_when.is_some()),
        ("`{{file:…}}`", body.contains("{{file:")),
    ];
    unsupported(file, features)?;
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
                if let Some((source, flags @ ("" | "i"))) =
                    text.strip_prefix('/').and_then(|it| it.rsplit_once('/')) =>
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
