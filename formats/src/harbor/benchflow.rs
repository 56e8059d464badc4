//! BenchFlow's layout: `task.md` for the settings and the prompt, with `verifier/` and `oracle/`.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;
use skilltrial_domain::Problem;

use super::{
    Definition, MANUAL,
    config::{Config, NetworkMode, Place, asks_for_something},
    unsupported,
    values::{Cpus, Mebibytes},
    without_canary,
};
use crate::{
    document::{parse_yaml, read_text},
    front_matter,
    intake::Intake,
    keys::keys_of,
    paths::{checked_entry, entry_path, has_entry},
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
    if entry_path(folder, "prompts").is_some_and(|prompts| has_entry(&prompts, "user-persona.md")) {
        return Err(unsupported(
            folder,
            "prompts/user-persona.md",
            "a simulated user",
        ));
    }
    let machine = &mut config.environment;
    // Unlike Harbor, BenchFlow has default limits.
    machine.cpus.get_or_insert(Cpus(1.0));
    if machine.memory.is_none() {
        machine.memory_mb.get_or_insert(Mebibytes(2048));
    }
    let is_open = matches!(
        machine.network_mode,
        Some(NetworkMode::Public | NetworkMode::Allowlist)
    );
    if is_open && machine.allow_internet == Some(false) {
        let cause = "`allow_internet` contradicts `network_mode`";
        return Err(Problem::at(&path, cause, "keep one of them"));
    }
    let tests = if has_entry(folder, "verifier") {
        "verifier"
    } else {
        "tests"
    };
    let solution = if has_entry(folder, "oracle") {
        "oracle"
    } else {
        "solution"
    };
    if let Some(tests) = checked_entry(folder, tests)?
        && let Some(document) = checked_entry(&tests, "verifier.md")?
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
    let remedy = format!("give it YAML between two `---` lines; {MANUAL} describes the format");
    let text = read_text(path)?;
    let document = text.trim_start();
    let (front, body) =
        front_matter::split(document).map_err(|flaw| Problem::at(path, flaw, &remedy))?;
    // Blank lines stand for what was cut, so that errors give the file's own line numbers.
    let above = "\n".repeat(text[..text.len() - document.len()].matches('\n').count() + 1);
    let fields: Option<T> =
        parse_yaml(&(above + &front)).map_err(|error| Problem::at(path, error, &remedy))?;
    Ok((fields.unwrap_or_default(), body))
}

/// `verifier.md` can put a judge or another script in the place of `test.sh`.
fn check_strategy(path: &Path) -> Result<(), Problem> {
    let (fields, _) = read_document::<Value>(path)?;
    let verifier = &fields["verifier"];
    let strategies = &verifier["strategies"];
    let first = keys_of(strategies).next();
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
    if asks_for_something(policy, "") && !is_plain {
        return Err(unsupported(
            path,
            "aggregate_policy",
            "its own rule for rewards",
        ));
    }
    Ok(())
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
            Some("prompt") => {
                lines.clear();
                has_heading = true;
            }
            Some(_) => return Err(unsupported(path, line.trim(), "several speakers or scenes")),
            None => lines.push(
                line.strip_prefix('\\')
                    .filter(|escaped| section(escaped).is_some())
                    .unwrap_or(line),
            ),
        }
    }
    let prompt = without_canary(lines.join("\n").trim());
    if prompt.is_empty() {
        return Err(Problem::at(
            path,
            "has no prompt",
            "write it below the front matter",
        ));
    }
    Ok(prompt)
}
