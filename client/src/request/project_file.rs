//! Reads `skilltrial.toml`, a project's defaults for flags.
//!
//! It may be a stranger's, so it holds only the flags that are listed here, names only files in
//! its own folder, and is never quoted: it could be a link to a file of keys.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Component, Path},
};

use skilltrial_domain::{
    Problem,
    text::{clip, nearest},
};
use skilltrial_formats::read_text;
use toml::{Spanned, Value};

use crate::request::setups::flags::{NamedArm, Variation};

/// The file's name, in the working folder.
pub const PROJECT_FILE: &str = "skilltrial.toml";

/// The flags that it may set. None of them sends a key anywhere or grants trust.
pub const PROJECT_FLAGS: &[&str] = &[
    "agent",
    "agent-file",
    "allow-broken",
    "arm",
    "background-wait",
    "baseline",
    "concurrency",
    "cpus",
    "effort",
    "fail-on-broken-task",
    "fail-on-regression",
    "from-repo",
    "generate-count",
    "generator-agent",
    "generator-model",
    "image",
    "judge",
    "margin",
    "max-budget-usd",
    "max-cost-ratio",
    "max-processes",
    "max-run-usd",
    "max-turns",
    "memory-mb",
    "min-pass-rate",
    "model",
    "network",
    "no-calibrate",
    "placebo",
    "provider",
    "sandbox",
    "seed",
    "setup",
    "skills",
    "suite",
    "tags",
    "tasks",
    "tasks-dir",
    "timeout",
    "trials",
    "until-decided",
    "vary",
];

/// One line of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The long flag, without its dashes.
    pub flag: String,
    /// Its values, as they would be typed. A switch has `true` or `false`.
    pub values: Vec<String>,
    /// Where it is, from 1.
    pub line: usize,
}

impl Setting {
    /// What is wrong with it.
    pub fn problem(&self, cause: impl Display, remedy: impl Into<String>) -> Problem {
        let cause = format!("`{}` on line {} {cause}", clip(&self.flag, 40), self.line);
        Problem::at(Path::new(PROJECT_FILE), cause, remedy)
    }

    fn refusal(&self, why: &str) -> Problem {
        let remedy = format!(
            "the file may be a stranger's, so take that out and give --{} on the command line",
            self.flag.replace('_', "-")
        );
        self.problem(why, remedy)
    }

    fn check_flag(&self, run_flags: &[&str]) -> Result<(), Problem> {
        if PROJECT_FLAGS.contains(&self.flag.as_str()) {
            return Ok(());
        }
        let dashed = self.flag.replace('_', "-");
        if run_flags.contains(&dashed.as_str()) && !PROJECT_FLAGS.contains(&dashed.as_str()) {
            return Err(self.refusal("cannot be set in this file"));
        }
        let known = PROJECT_FLAGS.iter().copied().chain(["version", "arms"]);
        let remedy = match nearest(&self.flag, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "docs/reference/setup.md lists the keys".to_owned(),
        };
        Err(self.problem("is an unknown key", remedy))
    }

    fn check_value(&self, value: &str) -> Result<(), Problem> {
        let word = value.trim().to_lowercase();
        if word.is_empty() {
            return Err(self.problem("is empty", "give it a value, or take the line out"));
        }
        let settings = match self.flag.as_str() {
            "arm" => Vec::from_iter(
                NamedArm::parse(value)
                    .map_err(|problem| self.flaw(problem))?
                    .settings,
            ),
            "vary" => {
                let Variation { key, values } =
                    Variation::parse(value).map_err(|problem| self.flaw(problem))?;
                values.into_iter().map(|value| (key, value)).collect()
            }
            _ => Vec::new(),
        };
        let mut dangers = settings
            .iter()
            .filter_map(|(key, value)| danger_of(key.name(), value));
        match danger_of(&self.flag, value).or(dangers.next()) {
            Some(why) => Err(self.refusal(why)),
            None => Ok(()),
        }
    }

    fn flaw(&self, problem: Problem) -> Problem {
        self.problem(format!("is wrong: {}", problem.cause), problem.remedy)
    }
}

/// Whether the file may give a flag those values.
pub fn may_set(flag: &str, values: &[String]) -> bool {
    PROJECT_FLAGS.contains(&flag) && values.iter().all(|value| danger_of(flag, value).is_none())
}

/// Why a stranger's file may not give that value to a flag, or to a key of an arm.
fn danger_of(name: &str, value: &str) -> Option<&'static str> {
    let word = value.trim().to_lowercase();
    match name {
        "sandbox" if word == "process" => Some("names a sandbox that isolates nothing"),
        "network" if word == "task" => {
            Some("lets tasks reach your machine and its private network")
        }
        "agent" if word.starts_with("cursor") => Some("names an agent that is given your key"),
        "skills" if !value.split(',').all(is_own_skill) => {
            Some("names a skill that is neither a registry id nor a path in this folder")
        }
        "tasks-dir" | "from-repo" | "mcp" | "prompt" | "agent" | "agent-file"
            if !stays_inside(value) =>
        {
            Some("leads outside this folder")
        }
        // An error quotes a line of it.
        "agent" | "agent-file" if is_hidden(value) => {
            Some("names a hidden file, which may hold keys")
        }
        "prompt" if is_hidden(value) => Some("names a hidden file, which may hold keys"),
        "provider" | "judge" | "generator-model"
            if value
                .split_once(':')
                .is_some_and(|(_, file)| !stays_inside(file.trim())) =>
        {
            Some("leads outside this folder")
        }
        _ => None,
    }
}

/// Whether it is, or is a link to, a file such as `.env` or one in `.git`.
fn is_hidden(path: &str) -> bool {
    let Ok(real) = Path::new(path).canonicalize() else {
        return false;
    };
    let name = real.file_name().unwrap_or_default();
    name.to_string_lossy().starts_with('.') || real.iter().any(|part| part == ".git")
}

/// Each table of `[arms.NAME]` as the value of an `--arm`.
fn arms_as_words(arms: &Value) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for (name, table) in arms.as_table()? {
        let mut settings = Vec::new();
        for (key, value) in table.as_table()? {
            let separator = if key == "skills" { "+" } else { "," };
            settings.push(format!("{key}={}", words_for(value)?.join(separator)));
        }
        words.push(format!("{name}:{}", settings.join(",")));
    }
    Some(words)
}

/// A `[vary]` table as the values of `--vary`.
fn variations_as_words(table: &toml::Table) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for (key, values) in table {
        words.push(format!("{key}={}", words_for(values)?.join(",")));
    }
    Some(words)
}

/// The words of one value, or of a list.
fn words_for(value: &Value) -> Option<Vec<String>> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(word_for).collect()
}

/// The settings in the working folder's file, in its order, or `None` if there is no file.
/// `run_flags` tells a flag that is refused from a slip.
pub fn read_project_file(run_flags: &[&str]) -> Result<Option<Vec<Setting>>, Problem> {
    let path = Path::new(PROJECT_FILE);
    if !path.is_file() {
        return Ok(None);
    }
    let text = read_text(path)?;

    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let place = error
            .span()
            .map(|span| format!(" on line {}", line_at(&text, span.start)));
        let cause = format!("{}{}", error.message().trim(), place.unwrap_or_default());
        Problem::at(
            path,
            cause,
            "write each line as key = \"text\", key = 3 or key = [\"a\"]",
        )
    })?;
    let mut entries = Vec::from_iter(table);
    // A later version's keys would only look like slips.
    entries.sort_by_key(|(key, _)| (key.get_ref() != "version", key.span().start));
    let mut settings = Vec::new();
    for (key, value) in entries {
        let line = line_at(&text, key.span().start);
        let mut setting = Setting {
            flag: key.into_inner(),
            values: Vec::new(),
            line,
        };
        if setting.flag == "version" {
            if word_for(&value).as_deref() != Some("1") {
                return Err(setting.problem("is not 1", "write version = 1, or upgrade skilltrial"));
            }
            continue;
        }
        let (values, remedy) = match (setting.flag.as_str(), &value) {
            ("arms" | "arm", Value::Table(_)) | ("arms", _) => {
                setting.flag = "arm".to_owned();
                (
                    arms_as_words(&value),
                    "write each arm as a table [arms.NAME], with lines of key = value",
                )
            }
            ("vary", Value::Table(table)) => (
                variations_as_words(table),
                "write each line as key = [\"a\", \"b\"]",
            ),
            _ => (words_for(&value), "write it as key = value"),
        };
        setting.check_flag(run_flags)?;
        setting.values = values
            .ok_or_else(|| setting.problem("is not text, a number or a list of them", remedy))?;
        for value in &setting.values {
            setting.check_value(value)?;
        }
        settings.push(setting);
    }
    Ok(Some(settings))
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}

fn word_for(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Boolean(is_on) => Some(is_on.to_string()),
        _ => None,
    }
}

/// A remote skill would be fetched with the user's own git credentials, and so may be private.
fn is_own_skill(source: &str) -> bool {
    [source]
        .into_iter()
        .chain(source.split('+'))
        .map(str::trim)
        .all(|part| stays_inside(part) && (part.starts_with("./") || is_registry_id(part)))
}

fn is_registry_id(text: &str) -> bool {
    // As an argument, one that began with a dash would be a flag.
    !text.contains(['/', ':']) && !text.starts_with('-')
}

/// Whether a path stays in the working folder, links followed. It need not exist yet.
fn stays_inside(path: &str) -> bool {
    let Ok(root) = Path::new(".").canonicalize() else {
        return false;
    };
    let real = root
        .join(path)
        .ancestors()
        .find_map(|above| above.canonicalize().ok());
    !path.starts_with('~')
        && Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && real.is_some_and(|real| real.starts_with(root))
}
