//! The cases of `claude plugin eval`: a folder with `case.yaml`, `prompt.md` or both.

mod markdown;
mod mocks;
mod parts;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use skilltrial_domain::{
    AgentSettings, MAX_TIMEOUT_SEC, Problem, Task, TaskKind, as_text,
    text::{clip, one_line},
};

use self::{
    markdown::read_markdown,
    mocks::read_mocks,
    parts::{read_graders, read_reference, read_scaffold},
};
use crate::{
    document::read_yaml,
    intake::Intake,
    keys::check_keys,
    layout::case_file,
    paths::{check_inside, checked_entry, entry_path, name_of},
};

const MANUAL: &str = "docs/reference/formats.md";

const DEFAULT_TURNS: u32 = 10;
const DEFAULT_TIMEOUT_SEC: u64 = 300;

/// The keys that say what a case is.
const IDENTITY_KEYS: [&str; 7] = [
    "schema_version",
    "name",
    "description",
    "tags",
    "plugins",
    "runs",
    "expected_outcome",
];
const SECTIONS: [&str; 3] = ["context", "execution", "graders"];
const CONTEXT_KEYS: [&str; 3] = ["scaffold_script", "history_file", "add_dirs"];
const EXECUTION_KEYS: [&str; 10] = [
    "prompt",
    "model",
    "max_turns",
    "timeout_seconds",
    "allowed_tools",
    "disallowed_tools",
    "artifact_publish",
    "growthbook_overrides",
    "append_system_prompt",
    "env",
];

/// Either file. `case.yaml` nests the keys of [`Execution`], and `prompt.md` has them beside these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CaseFile {
    schema_version: Option<Value>,
    name: Option<String>,
    description: Option<String>,
    tags: Option<Vec<String>>,
    plugins: Option<Vec<String>>,
    context: Option<Context>,
    execution: Option<Execution>,
    graders: Option<Vec<Value>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    scaffold_script: Option<String>,
    history_file: Option<String>,
    add_dirs: Option<Vec<String>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Execution {
    prompt: Option<String>,
    model: Option<String>,
    max_turns: Option<u32>,
    timeout_seconds: Option<u64>,
    disallowed_tools: Option<Vec<String>>,
    append_system_prompt: Option<String>,
    env: Option<BTreeMap<String, String>>,
    artifact_publish: Option<bool>,
    growthbook_overrides: Option<Value>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// A case that can't be read goes by its folder, so that it can still be left out.
pub(crate) fn case_name(folder: &Path) -> String {
    let declared = name_in_prompt(folder).or_else(|| name_in_case_file(folder));
    match declared.as_deref().map(str::trim) {
        None | Some("") => name_of(&folder.canonicalize().unwrap_or(folder.to_owned())),
        Some(name) => name.to_owned(),
    }
}

fn name_in_prompt(folder: &Path) -> Option<String> {
    let (front, _) = read_markdown::<CaseFile>(&entry_path(folder, "prompt.md")?).ok()?;
    front?.name
}

fn name_in_case_file(folder: &Path) -> Option<String> {
    let case: CaseFile = read_yaml(&case_file(folder)?, MANUAL).ok()?;
    case.name
}

/// Reads the case in `folder`, which is called `name` and was found in `suite`.
pub(crate) fn read_case(
    name: &str,
    folder: &Path,
    suite: &Path,
    intake: &mut Intake,
) -> Result<Task, Problem> {
    let (mut case, main_file) = read_files(folder, intake)?;
    let wrong = |cause: String| {
        Problem::at(
            &main_file,
            cause,
            format!("correct it; {MANUAL} describes a case"),
        )
    };
    let context = case.context.take().unwrap_or_default();
    let execution = case.execution.take().unwrap_or_default();
    let version = case.schema_version.as_ref().map_or("1".to_owned(), as_text);
    if let Some(feature) = unsupported_feature(&version, &context, &execution) {
        return Err(unsupported(&main_file, feature));
    }
    let prompt = execution
        .prompt
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| wrong("it has no prompt".into()))?;
    let env = execution.env.unwrap_or_default();
    if let Some(key) = env
        .keys()
        .find(|key| !key.starts_with("EVAL_") || key.contains('='))
    {
        return Err(wrong(format!(
            "`env` may set only EVAL_* variables, and not `{key}`"
        )));
    }
    let turns = execution.max_turns.unwrap_or(DEFAULT_TURNS);
    let seconds = execution.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SEC);
    if turns == 0 || !(1..=MAX_TIMEOUT_SEC).contains(&seconds) {
        return Err(wrong(
            "`max_turns` or `timeout_seconds` is out of range".into(),
        ));
    }
    let mocks = read_mocks(folder, suite, &case.plugins.unwrap_or_default())?;
    let graders = read_graders(
        case.graders.unwrap_or_default(),
        folder,
        &main_file,
        &mocks,
        intake,
    )?;
    Ok(Task {
        id: name.to_owned(),
        title: one_line(clip(case.description.as_ref().unwrap_or(&prompt), 100)),
        kind: TaskKind::Case,
        cluster: name.to_owned(),
        tags: case.tags.unwrap_or_default(),
        messages: vec![prompt],
        timeout_sec: Some(seconds),
        agent: AgentSettings {
            model: execution.model,
            max_turns: Some(turns),
            system_prompt: execution.append_system_prompt,
            env: env.into_iter().collect(),
            denied_tools: execution.disallowed_tools.unwrap_or_default(),
            ..AgentSettings::default()
        },
        scaffold: context
            .scaffold_script
            .map(|script| read_scaffold(folder, &script, &graders, intake))
            .transpose()?,
        solution: read_reference(folder, intake)?,
        graders,
        mocks,
        ..Task::default()
    })
}

fn unsupported_feature(
    version: &str,
    context: &Context,
    execution: &Execution,
) -> Option<&'static str> {
    if version.split('.').next() != Some("1") {
        Some("a `schema_version` other than 1.x")
    } else if context.history_file.is_some() {
        Some("`history_file`")
    } else if context
        .add_dirs
        .as_ref()
        .is_some_and(|folders| !folders.is_empty())
    {
        Some("`add_dirs`")
    } else if execution.artifact_publish == Some(true) {
        Some("`artifact_publish`")
    } else if execution.growthbook_overrides.is_some() {
        Some("`growthbook_overrides`")
    } else {
        None
    }
}

/// To ignore such a feature would be to run another case.
fn unsupported(path: &Path, feature: &str) -> Problem {
    Problem::at(
        path,
        format!("{feature} is not supported"),
        "remove that feature, or leave the case out with --tasks",
    )
}

/// The two files as one, in which `prompt.md` wins, and the path to name in errors.
fn read_files(folder: &Path, intake: &mut Intake) -> Result<(CaseFile, PathBuf), Problem> {
    let mut case = CaseFile::default();
    let yaml = case_file(folder);
    if let Some(path) = &yaml {
        check_inside(path, folder)?;
        case = read_yaml(path, MANUAL)?;
        check_keys(
            case.others.keys(),
            &[&IDENTITY_KEYS[..], &SECTIONS].concat(),
            path,
            intake,
        )?;
        if let Some(context) = &case.context {
            check_keys(context.others.keys(), &CONTEXT_KEYS, path, intake)?;
        }
        if let Some(execution) = &case.execution {
            check_keys(execution.others.keys(), &EXECUTION_KEYS, path, intake)?;
        }
    }
    let markdown = checked_entry(folder, "prompt.md")?;
    if let Some(path) = &markdown {
        let (own, body) = read_markdown::<Execution>(path)?;
        let (identity, _) = read_markdown::<CaseFile>(path)?;
        let own = own.unwrap_or_default();
        let identity = identity.unwrap_or_default();
        let base = case.execution.unwrap_or_default();
        if let Some(key) = SECTIONS
            .iter()
            .chain(&CONTEXT_KEYS)
            .find(|key| own.others.contains_key(**key))
        {
            let cause = format!("`{key}` cannot be in its front matter");
            return Err(Problem::at(
                path,
                cause,
                format!("move it to case.yaml; see {MANUAL}"),
            ));
        }
        check_keys(
            own.others.keys(),
            &[&IDENTITY_KEYS[..], &EXECUTION_KEYS].concat(),
            path,
            intake,
        )?;
        case.plugins = identity.plugins.or(case.plugins);
        case.schema_version = identity.schema_version.or(case.schema_version);
        case.description = identity.description.or(case.description);
        case.tags = identity.tags.or(case.tags);
        case.execution = Some(Execution {
            prompt: Some(body.trim().to_owned())
                .filter(|body| !body.is_empty())
                .or(base.prompt),
            model: own.model.or(base.model),
            max_turns: own.max_turns.or(base.max_turns),
            timeout_seconds: own.timeout_seconds.or(base.timeout_seconds),
            disallowed_tools: own.disallowed_tools.or(base.disallowed_tools),
            append_system_prompt: own.append_system_prompt.or(base.append_system_prompt),
            env: own.env.or(base.env),
            artifact_publish: own.artifact_publish.or(base.artifact_publish),
            growthbook_overrides: own.growthbook_overrides.or(base.growthbook_overrides),
            others: BTreeMap::new(),
        });
    }
    Ok((case, yaml.or(markdown).unwrap_or_default()))
}
