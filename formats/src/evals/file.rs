//! A file of evals: where it lies, whose it is, and which lists of evals it has.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use skilltrial_domain::{Problem, as_text, text::slug};

use super::{
    REMEDY,
    entry::{PROMPT_KEYS, Request, sounds_given},
    fields::{Fields, is_blank, sounds_graded},
};
use crate::{
    document::{parse_yaml, read_text},
    front_matter::parse_skill_file,
    paths::{entry_path, name_of, real_path},
};

/// Ten times the most that a public file is known to have.
const MAX_EVALS: usize = 10_000;

/// Lists that hold evals, even if no entry has a prompt.
const LIST_KEYS: [&str; 5] = ["evals", "cases", "tests", "test_cases", "evaluations"];

/// Keys of a file or group that each of its evals takes, unless it has its own.
const SHARED_KEYS: [&str; 8] = [
    "files",
    "input_files",
    "env",
    "setup",
    "pass_threshold",
    "timeout_seconds",
    "max_turns",
    "system_prompt",
];

/// Keys of a file or group whose entries apply to each of its evals, beside the eval's own.
const SHARED_ASSERTIONS: [&str; 6] = [
    "assertions",
    "expectations",
    "common_assertions",
    "global_assertions",
    "shared_assertions",
    "universal_assertions",
];

pub(super) struct EvalsFile {
    /// As the user knows it.
    pub path: PathBuf,
    pub real: PathBuf,
    /// The real folder of the skill whose evals these are.
    pub skill: PathBuf,
    /// The real folder that no input file may be outside of, and the same as the user knows it.
    pub root: PathBuf,
    pub shown_root: PathBuf,
}

/// One eval, with its request read.
pub(super) struct Entry {
    /// As a task's id. Unset: it has none of its own.
    pub id: Option<String>,
    /// Its place in the file, from 1.
    pub number: usize,
    pub request: Result<Request, String>,
    /// Its other keys.
    pub rest: Fields,
}

/// What a file holds.
#[derive(Default)]
pub(super) struct Contents {
    pub entries: Vec<Entry>,
    /// The keys that are in no eval, and sound as if they were about grading or inputs.
    pub ignored: Vec<String>,
    /// How many evals their author has turned off.
    pub skipped: usize,
}

/// What an eval takes from the file and the groups that it is in.
#[derive(Clone, Default)]
struct Shared {
    keys: Map<String, Value>,
    assertions: Vec<Value>,
}

impl EvalsFile {
    /// A file that is named by itself. Its skill is the folder that holds `evals/`, or else its own.
    pub fn alone(path: &Path) -> Result<Self, Problem> {
        let real = real_path(path)?;
        let own_folder = real.parent().unwrap_or(&real);
        let skill = match own_folder.parent() {
            Some(parent) if own_folder.ends_with("evals") => parent,
            _ => own_folder,
        };
        Ok(Self {
            path: path.to_owned(),
            skill: skill.to_owned(),
            root: skill.to_owned(),
            shown_root: name_of(skill).into(),
            real,
        })
    }

    pub fn folder(&self) -> &Path {
        self.real.parent().unwrap_or(&self.real)
    }

    /// The names that its skill goes by. Empty if it lies in no skill.
    pub fn skill_names(&self) -> Vec<String> {
        let Some(instructions) = entry_path(&self.skill, "SKILL.md") else {
            return Vec::new();
        };
        let text = read_text(&instructions).unwrap_or_default();
        let declared = parse_skill_file(&text).ok().and_then(|file| file.name);
        [name_of(&self.skill)].into_iter().chain(declared).collect()
    }

    pub fn read(&self) -> Result<Contents, Problem> {
        let malformed = |cause: String| Problem::at(&self.path, cause, REMEDY);
        let document: Value = parse_yaml(&read_text(&self.path)?).map_err(malformed)?;
        let contents = Contents::of(document).map_err(malformed)?;
        if contents.entries.len() > MAX_EVALS {
            return Err(Problem::at(
                &self.path,
                format!("has over {MAX_EVALS} evals"),
                "split it",
            ));
        }
        if contents.entries.is_empty() {
            return Err(malformed("has no evals".to_owned()));
        }
        if contents.entries.iter().all(|entry| !entry.has_prompt()) {
            return Err(malformed(
                "has no eval with a `prompt` for an agent".to_owned(),
            ));
        }
        Ok(contents)
    }
}

impl Entry {
    fn has_prompt(&self) -> bool {
        self.request.is_ok()
    }
}

impl Contents {
    fn of(document: Value) -> Result<Self, String> {
        let whole = match &document {
            Value::Object(object) if !is_eval(&document) || has_list(object) => Fields::of(object),
            Value::Object(_) => Fields::of(
                &[("evals".to_owned(), Value::from(vec![document]))]
                    .into_iter()
                    .collect(),
            ),
            Value::Array(_) => Fields::of(&[("evals".to_owned(), document)].into_iter().collect()),
            _ => return Err("is neither a list of evals nor an object with `evals`".to_owned()),
        };
        let mut contents = Self::default();
        contents.add_group(whole, Shared::default())?;
        Ok(contents)
    }

    fn add_group(&mut self, mut group: Fields, mut shared: Shared) -> Result<(), String> {
        for key in SHARED_KEYS {
            if let Some((_, value)) = group.take(&[key]) {
                shared.keys.insert(key.to_owned(), value);
            }
        }
        shared
            .assertions
            .extend(group.take_items(&SHARED_ASSERTIONS));
        for (key, value) in group.into_rest() {
            let is_named = LIST_KEYS.contains(&key.as_str()) || trigger_of_list(&key).is_some();
            let is_list = is_named && value.is_array();
            if is_list || holds_evals(&value) {
                self.add_list(&key, &value, &shared)?;
            } else if sounds_graded(&key) || sounds_given(&key) {
                self.ignored.push(key);
            }
        }
        Ok(())
    }

    /// A list may hold groups, each with a list of its own.
    fn add_list(&mut self, key: &str, list: &Value, shared: &Shared) -> Result<(), String> {
        for item in members(list).filter(|item| !is_blank(item)) {
            let mut object = match item {
                Value::Object(object) => object.clone(),
                Value::String(_) if trigger_of_list(key).is_some() => {
                    [("prompt".to_owned(), item.clone())].into_iter().collect()
                }
                Value::Array(_) => {
                    self.add_list(key, item, shared)?;
                    continue;
                }
                other => return Err(format!("`{other}` in `{key}` is not an eval")),
            };
            if !is_eval(item) && has_list(&object) {
                self.add_group(Fields::of(&object), shared.clone())?;
                continue;
            }
            for (key, value) in &shared.keys {
                object.entry(key).or_insert(value.clone());
            }
            if !shared.assertions.is_empty() {
                let assertions = shared.assertions.clone().into();
                object.insert("shared_assertions".to_owned(), assertions);
            }
            let mut rest = Fields::of(&object);
            if is_turned_off(&mut rest) {
                self.skipped += 1;
                continue;
            }
            // Such a list counts from 1 too, and its ids must not displace the others.
            let stem = if key == "trigger_evals" {
                "trigger"
            } else {
                "eval"
            };
            let id = rest.take(&["id", "eval_id"]).map(|(_, id)| as_text(&id));
            let mut request = Request::take(&mut rest);
            if let Ok(request) = &mut request {
                let routing = &mut request.routing;
                routing.should_trigger = routing.should_trigger.or(trigger_of_list(key));
            }
            self.entries.push(Entry {
                id: id.map(|id| format!("{stem}-{}", slug(&id))),
                number: self.entries.len() + 1,
                request,
                rest,
            });
        }
        Ok(())
    }
}

fn is_turned_off(fields: &mut Fields) -> bool {
    let skip = fields.take(&["skip", "disabled"]);
    let enabled = fields.take(&["enabled"]);
    skip.is_some_and(|(_, skip)| skip != false) || enabled.is_some_and(|(_, is_on)| is_on == false)
}

fn trigger_of_list(key: &str) -> Option<bool> {
    match key {
        "should_trigger" => Some(true),
        "should_not_trigger" => Some(false),
        _ => None,
    }
}

fn is_eval(value: &Value) -> bool {
    let fields = value.as_object().map(Fields::of);
    fields.is_some_and(|fields| fields.has_any(&PROMPT_KEYS))
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    let of_object = value
        .as_object()
        .into_iter()
        .flat_map(|object| object.values());
    value.as_array().into_iter().flatten().chain(of_object)
}

fn holds_evals(value: &Value) -> bool {
    !is_eval(value) && members(value).any(|member| is_eval(member) || holds_evals(member))
}

fn has_list(object: &Map<String, Value>) -> bool {
    object.values().any(holds_evals)
}
