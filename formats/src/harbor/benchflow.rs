//! BenchFlow's layout: `task.md` for the settings and the prompt, with `verifier/` and `oracle/`.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;
use skilltrial_domain::Problem;

use super::{
    Definition, MANUAL,
    config::{Config, NetworkMode, Place, asks_for_something},
    entry, own_entry, unsupported,
    values::{Cpus, Mebibytes},
    without_canary,
};
use crate::{
    Intake,
    document::{parse_yaml, read_text},
    front_matter,
};

/// The keys under `benchflow` that only keep records.
const RECORDS: [&str; 4] = ["compat", "document_version", "evidence", "provenance"];

pub(super) fn define<'a>(
    folder: &'a Path,
    path: PathBuf,
    intake: &mut Intake,
) -> Result<Definition<'a>, Problem> {
    let (mut config, body) = read_document::<Config>(&path)?;
    config.check(&path, intake)?;
    if let Some(key) = config
        .benchflow
        .keys()
        .find(|key| !RECORDS.contains(&key.as_str()))
    {
        return Err(unsupported(
            &path,
            &format!("benchflow.{key}"),
            "a feature of BenchFlow's own",
        ));
    }
    let verifier = &config.verifier;
    if verifier.environment_mode == Some(Place::Separate) || verifier.environment.is_some() {
        return Err(unsupported(
            &path,
            "verifier.sandbox",
            "BenchFlow's separate verifier",
        ));
    }
    if entry(folder, "prompts")
        .and_then(|it| entry(&it, "user-persona.md"))
        .is_some()
    {
        return Err(unsupported(
            folder,
            "prompts/user-persona.md",
            "a simulated user",
        ));
    }
    let machine = &mut config.environment;
    // Unlike Harbor, BenchFlow has default limits.
    machine.cpus.get_or_insert(Cpus(1.0));
    machine.memory_mb = machine
        .memory_mb
        .or(machine.memory.is_none().then_some(Mebibytes(2048)));
    let is_open = matches!(
        machine.network_mode,
        Some(NetworkMode::Public | NetworkMode::Allowlist)
    );
    if is_open && machine.allow_internet == Some(false) {
        let cause = "`allow_internet` contradicts `network_mode`";
        return Err(Problem::at(&path, cause, "keep one of them"));
    }
    let either = |new, old| {
        if entry(folder, new).is_some() {
            new
        } else {
            old
        }
    };
    let tests = either("verifier", "tests");
    let solution = either("oracle", "solution");
    if let Some(tests) = own_entry(folder, tests)?
        && let Some(document) = own_entry(&tests, "verifier.md")?
    {
        check_strategy(&document)?;
    }
    let instruction = prompt(&body, &path)?;
    Ok(Definition {
        folder,
        path,
        config,
        instruction,
        tests,
        solution,
    })
}

fn read_document<T: DeserializeOwned + Default>(path: &Path) -> Result<(T, String), Problem> {
    let remedy = || format!("give it YAML between two `---` lines; {MANUAL} describes the format");
    let text = read_text(path)?;
    let document = text.trim_start();
    let (front, body) =
        front_matter::split(document).map_err(|flaw| Problem::at(path, flaw, remedy()))?;
    // Blank lines stand for what was cut, so that errors give the file's own line numbers.
    let above = "\n".repeat(text[..text.len() - document.len()].matches('\n').count() + 1);
    let fields = parse_yaml::<Option<T>>(&(above + &front));
    Ok((
        fields
            .map_err(|error| Problem::at(path, error, remedy()))?
            .unwrap_or_default(),
        body,
    ))
}

/// `verifier.md` can put a judge or another script in the place of `test.sh`.
fn check_strategy(path: &Path) -> Result<(), Problem> {
    let (fields, _) = read_document::<Value>(path)?;
    let (verifier, strategies) = (&fields["verifier"], &fields["verifier"]["strategies"]);
    let first = strategies
        .as_object()
        .and_then(|all| all.keys().next())
        .map(String::as_str);
    let name = verifier["default_strategy"]
        .as_str()
        .or(first)
        .unwrap_or_default();
    let command = strategies[name]["command"].as_str().unwrap_or_default();
    let script = command
        .trim()
        .trim_start_matches("bash ")
        .trim_start_matches("./");
    if strategies[name]["type"] != "script" || script != "test.sh" {
        return Err(unsupported(
            path,
            &format!("strategies.{name}"),
            "more than running test.sh",
        ));
    }
    // New tasks start with the mean of one metric, which is that metric.
    let policy = &verifier["outputs"]["aggregate_policy"];
    let is_plain = policy["method"] == "weighted_mean"
        && policy["metrics"]
            .as_object()
            .is_some_and(|metrics| metrics.len() == 1);
    match asks_for_something(policy, "") && !is_plain {
        true => Err(unsupported(
            path,
            "aggregate_policy",
            "its own rule for rewards",
        )),
        false => Ok(()),
    }
}

/// What a line opens, if it is one of the headings that divide the body.
fn section(line: &str) -> Option<String> {
    let title = line
        .strip_prefix("##")?
        .strip_prefix(char::is_whitespace)?
        .trim()
        .to_lowercase();
    let is_part = ["role:", "scene:"]
        .iter()
        .any(|kind| title.starts_with(kind));
    let is_reserved = is_part || title == "prompt" || title == "user-persona";
    (is_reserved && !title.contains(' ') && !title.ends_with(':')).then_some(title)
}

/// The text under `## prompt`, or else the whole body.
fn prompt(body: &str, path: &Path) -> Result<String, Problem> {
    let mut lines = Vec::new();
    let mut has_heading = false;
    for line in body.lines() {
        match section(line).as_deref() {
            Some("prompt") if has_heading => {
                return Err(Problem::at(path, "has `## prompt` twice", "remove one"));
            }
            Some("prompt") => (lines, has_heading) = (Vec::new(), true),
            Some(_) => return Err(unsupported(path, line.trim(), "several speakers or scenes")),
            None => lines.push(
                line.strip_prefix('\\')
                    .filter(|it| section(it).is_some())
                    .unwrap_or(line),
            ),
        }
    }
    Some(without_canary(lines.join("\n").trim()))
        .filter(|prompt| !prompt.is_empty())
        .ok_or_else(|| Problem::at(path, "has no prompt", "write it below the front matter"))
}
