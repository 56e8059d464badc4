//! A Compose file that only adds variables to the service `main`.

use std::path::Path;

use serde_json::{Map, Value};
use skilltrial_domain::{Problem, Variable, Variables, as_text, json::items};

use super::{MANUAL, config::asks_for_something, unsupported, values::VariableName};
use crate::{
    document::read_yaml,
    intake::Intake,
    paths::{checked_entry, entry_path},
};

/// Harbor reads no other name.
pub(super) const FILE: &str = "docker-compose.yaml";

/// Keys of a service that nothing in the sandbox can tell.
const HARMLESS: &str = "container_name expose labels logging pull_policy stdin_open \
    stop_grace_period tty";

/// Variables that would send the agent to another provider than the run's.
const PROVIDER_PREFIXES: [&str; 2] = ["ANTHROPIC_", "CLAUDE_"];

/// The variables in the Compose file of `folder`, if it has one. `${NAME}` looks in `own` first.
pub(super) fn variables(
    folder: &Path,
    image: Option<&str>,
    own: &Variables,
    intake: &mut Intake,
) -> Result<Variables, Problem> {
    let Some(path) = checked_entry(folder, FILE)? else {
        let mut others = ["docker-compose.yml", "compose.yaml", "compose.yml"].into_iter();
        if let Some(other) = others.find_map(|name| entry_path(folder, name)) {
            intake.note(
                &other,
                format!("is not started, here or by Harbor, which reads only {FILE}"),
            );
        }
        return Ok(Variables::new());
    };
    let file: Map<String, Value> = read_yaml(&path, MANUAL)?;
    let known = ["services", "version", "name"];
    if let Some((key, _)) = settings(&file).find(|(key, _)| !known.contains(key)) {
        return Err(unsupported(
            &path,
            key,
            "more of Compose than one plain service",
        ));
    }
    let services = table_at(&file, "services", &path)?;
    if let Some(name) = services.keys().find(|name| *name != "main") {
        return Err(unsupported(&path, &format!("services.{name}"), "a sidecar"));
    }
    let main = table_at(&services, "main", &path)?;
    for (key, value) in settings(&main) {
        match key {
            "environment" => {}
            "volumes" => check_volumes(value, &path, intake)?,
            _ if changes_nothing(key, value, image) => {}
            _ => {
                return Err(unsupported(
                    &path,
                    key,
                    "a change to the machine by Compose",
                ));
            }
        }
    }
    let mut variables = Variables::new();
    for (name, text) in assignments(main.get("environment").unwrap_or(&Value::Null)) {
        let name = VariableName::try_from(name)
            .map_err(|cause| Problem::at(&path, cause, "write each variable as NAME=value"))?
            .0;
        if PROVIDER_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        {
            let note =
                "its ANTHROPIC_* and CLAUDE_* variables are dropped: the run picks the provider";
            intake.note_once(&path, note);
            continue;
        }
        let text = text.unwrap_or_else(|| format!("${{{name}}}"));
        let variable = interpolate(&text, own).ok_or_else(|| {
            let remedy = "make it plain text, ${NAME} or ${NAME:-default}, and write `$` as `$$`";
            Problem::at(
                &path,
                format!("the value of `{name}` mixes text and variables"),
                remedy,
            )
        })?;
        if matches!(variable, Variable::Host { .. })
            && let Some(file) = entry_path(folder, ".env")
        {
            let cause = format!("would give Compose the value of `{name}`, but is not read");
            return Err(Problem::at(
                &file,
                cause,
                format!("write its values into {FILE}"),
            ));
        }
        variables.insert(name, variable);
    }
    Ok(variables)
}

fn table_at(
    parent: &Map<String, Value>,
    key: &str,
    path: &Path,
) -> Result<Map<String, Value>, Problem> {
    match parent.get(key) {
        None | Some(Value::Null) => Ok(Map::new()),
        Some(Value::Object(table)) => Ok(table.clone()),
        _ => Err(Problem::at(
            path,
            format!("`{key}` is not a table"),
            "write `key: value` in it",
        )),
    }
}

fn settings(table: &Map<String, Value>) -> impl Iterator<Item = (&str, &Value)> {
    let set = table
        .iter()
        .filter(|(key, value)| !key.starts_with("x-") && asks_for_something(value, ""));
    set.map(|(key, value)| (key.as_str(), value))
}

/// Older tasks repeat what Harbor now sets itself.
fn changes_nothing(key: &str, value: &Value, image: Option<&str>) -> bool {
    let text = value.as_str();
    match (key, value) {
        ("build" | "deploy" | "resources" | "limits", Value::Object(table)) => {
            settings(table).all(|(key, value)| changes_nothing(key, value, image))
        }
        ("build" | "context", _) => matches!(text, Some("${CONTEXT_DIR}" | "." | "./")),
        ("dockerfile", _) => matches!(text, Some("Dockerfile" | "./Dockerfile")),
        ("cpus", _) => text == Some("${CPUS}"),
        ("memory", _) => text == Some("${MEMORY}"),
        ("network_mode", _) => matches!(text, Some("${NETWORK_MODE}" | "${NETWORK_MODE:-bridge}")),
        // Beside a build, it is only what the result is called.
        ("image", _) => {
            image.is_none()
                || text == image
                || matches!(text, Some("${MAIN_IMAGE_NAME}" | "${PREBUILT_IMAGE_NAME}"))
        }
        ("command", _) => {
            let words = items(value).chain([value]);
            let line = words
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(" ");
            let line = line.replace(['"', '\''], "");
            ["sleep infinity", "tail -f /dev/null"].contains(&line.trim_start_matches("sh -c "))
        }
        _ => HARMLESS.split(' ').any(|harmless| harmless == key),
    }
}

/// The host's own folders are only noted. Without one of its own, a task could not be solved.
fn check_volumes(volumes: &Value, path: &Path, intake: &mut Intake) -> Result<(), Problem> {
    for volume in volumes
        .as_array()
        .map_or(std::slice::from_ref(volumes), Vec::as_slice)
    {
        let short = volume
            .as_str()
            .and_then(|text| Some(text.split_once(':')?.0));
        let source = short.or(volume["source"].as_str()).unwrap_or_default();
        if source.starts_with("${HOST_") && source.ends_with("_PATH}") {
            continue;
        }
        if !source.starts_with(['/', '~', '$']) || source.contains("CONTEXT_DIR") {
            let cause = format!("`volumes` has {volume}, which skilltrial cannot mount");
            return Err(Problem::at(
                path,
                cause,
                "copy the files in with the Dockerfile",
            ));
        }
        intake.note_once(path, format!("the host's {source} is not mounted"));
    }
    Ok(())
}

/// Compose takes a list of `NAME=value` or a table. A name alone stands for the host's variable.
fn assignments(environment: &Value) -> Vec<(String, Option<String>)> {
    match environment {
        Value::Null => Vec::new(),
        Value::Object(table) => table
            .iter()
            .map(|(name, value)| match value {
                Value::Null => (name.clone(), None),
                value => (name.clone(), Some(as_text(value))),
            })
            .collect(),
        Value::Array(lines) => lines.iter().map(split_assignment).collect(),
        line => vec![split_assignment(line)],
    }
}

fn split_assignment(line: &Value) -> (String, Option<String>) {
    let line = as_text(line);
    match line.split_once('=') {
        Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
        None => (line, None),
    }
}

/// `None` for a value that is neither plain text nor one variable.
fn interpolate(text: &str, own: &Variables) -> Option<Variable> {
    if !text.replace("$$", "").contains('$') {
        return Some(Variable::Text(text.replace("$$", "$")));
    }
    let reference = text.strip_prefix('$')?;
    let braced = reference
        .strip_prefix('{')
        .and_then(|inside| inside.strip_suffix('}'));
    let inside = braced.unwrap_or(reference);
    let end = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let (name, rule) = inside.split_at(end.unwrap_or(inside.len()));
    if name.is_empty() || rule.contains(['$', '}']) || (braced.is_none() && end.is_some()) {
        return None;
    }
    let default = match rule.strip_prefix(':').unwrap_or(rule).split_at_checked(1) {
        None if rule.is_empty() => Some(String::new()),
        Some(("-", default)) => Some(default.to_owned()),
        Some(("?", _)) => None,
        _ => return None,
    };
    Some(match own.get(name) {
        Some(variable) => variable.clone(),
        // Earlier versions of Harbor set this one.
        None if name == "TEST_DIR" => Variable::Text("/tests".to_owned()),
        None => Variable::Host {
            name: name.to_owned(),
            default,
        },
    })
}
