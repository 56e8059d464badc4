//! The cases of `claude plugin eval`: `case.yaml`, `prompt.md`, `graders/`, a scaffold and `reference/`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};
use skilltrial_bundle::{FolderReader, Links, is_inside};
use skilltrial_domain::{
    AgentSettings, Check, Grader, MAX_TIMEOUT_SEC, MockServer, Problem, Scaffold, Target, Task,
    TaskKind, as_text,
    text::{clip, one_line},
};

use crate::{
    Intake,
    document::{check_inside, check_keys, find_entry, parse_yaml, read_text, read_yaml},
    front_matter::{Flaw, split},
    graders::read_graders,
    mocks::read_mocks,
    suite,
};

pub(crate) const MANUAL: &str = "docs/formats.md";

const USUAL_TURNS: u32 = 10;
const USUAL_TIMEOUT_SEC: u64 = 300;

/// The keys that say what a case is.
const IDENTITY_KEYS: [&str; 7] =
    ["schema_version", "name", "description", "tags", "plugins", "runs", "expected_outcome"];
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
    env: Option<BTreeMap<String, Value>>,
    artifact_publish: Option<bool>,
    growthbook_overrides: Option<Value>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

fn case_file(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(find_entry(folder, "case.yaml").or_else(|| find_entry(folder, "case.yml"))?))
}

fn prompt_file(folder: &Path) -> Option<PathBuf> {
    find_entry(folder, "prompt.md").map(|name| folder.join(name))
}

pub(crate) fn is_case(folder: &Path) -> bool {
    case_file(folder).is_some()
        || (prompt_file(folder).is_some() && find_entry(folder, "graders").is_some())
}

/// A case that can't be read goes by its folder, so that it can still be left out.
pub(crate) fn name_of(folder: &Path) -> String {
    let in_prompt = || read_markdown::<CaseFile>(&prompt_file(folder)?).ok()?.0?.name;
    let in_case = || read_yaml::<CaseFile>(&case_file(folder)?, MANUAL).ok()?.name;
    let named = in_prompt()
        .or_else(in_case)
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty());
    named.unwrap_or_else(|| suite::name_of(&folder.canonicalize().unwrap_or(folder.to_owned())))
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
        Problem::at(&main_file, cause, format!("correct it; {MANUAL} describes a case"))
    };
    let (context, execution) =
        (case.context.take().unwrap_or_default(), case.execution.take().unwrap_or_default());
    let version = case.schema_version.as_ref().map_or("1".to_owned(), as_text);
    let features = [
        ("a `schema_version` other than 1.x", version.split('.').next() != Some("1")),
        ("`history_file`", context.history_file.is_some()),
        ("`add_dirs`", context.add_dirs.is_some_and(|folders| !folders.is_empty())),
        ("`artifact_publish`", execution.artifact_publish == Some(true)),
        ("`growthbook_overrides`", execution.growthbook_overrides.is_some()),
    ];
    unsupported(&main_file, features)?;
    let prompt = execution
        .prompt
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| wrong("it has no prompt".into()))?;
    let env = execution.env.unwrap_or_default();
    if let Some(key) = env.keys().find(|key| !key.starts_with("EVAL_") || key.contains('=')) {
        return Err(wrong(format!("`env` may set only EVAL_* variables, and not `{key}`")));
    }
    let (turns, seconds) = (
        execution.max_turns.unwrap_or(USUAL_TURNS),
        execution.timeout_seconds.unwrap_or(USUAL_TIMEOUT_SEC),
    );
    if turns == 0 || !(1..=MAX_TIMEOUT_SEC).contains(&seconds) {
        return Err(wrong("`max_turns` or `timeout_seconds` is out of range".into()));
    }
    let mocks = read_mocks(folder, suite)?;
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
            env: env.iter().map(|(name, value)| (name.clone(), as_text(value))).collect(),
            denied_tools: execution.disallowed_tools.unwrap_or_default(),
        },
        scaffold: context
            .scaffold_script
            .map(|script| read_scaffold(folder, &script, intake))
            .transpose()?,
        solution: read_reference(folder, intake)?,
        graders: graders(case.graders.unwrap_or_default(), folder, &main_file, &mocks, intake)?,
        mocks,
        ..Task::default()
    })
}

/// The two files as one, in which `prompt.md` wins, and the path to name in errors.
fn read_files(folder: &Path, intake: &mut Intake) -> Result<(CaseFile, PathBuf), Problem> {
    let (mut case, yaml, markdown) = (CaseFile::default(), case_file(folder), prompt_file(folder));
    if let Some(path) = &yaml {
        check_inside(path, folder)?;
        case = read_yaml(path, MANUAL)?;
        check_keys(
            case.others.keys(),
            &[&IDENTITY_KEYS[..], &["context", "execution", "graders"]].concat(),
            path,
            intake,
        )?;
        let context = case.context.iter().flat_map(|it| it.others.keys());
        check_keys(context, &["scaffold_script", "history_file", "add_dirs"], path, intake)?;
        check_keys(
            case.execution.iter().flat_map(|it| it.others.keys()),
            &EXECUTION_KEYS,
            path,
            intake,
        )?;
    }
    if let Some(path) = &markdown {
        check_inside(path, folder)?;
        let ((own, body), identity) =
            (read_markdown::<Execution>(path)?, read_markdown::<CaseFile>(path)?.0);
        let (own, identity, base) = (
            own.unwrap_or_default(),
            identity.unwrap_or_default(),
            case.execution.unwrap_or_default(),
        );
        check_keys(
            own.others.keys(),
            &[&IDENTITY_KEYS[..], &EXECUTION_KEYS].concat(),
            path,
            intake,
        )?;
        case.schema_version = identity.schema_version.or(case.schema_version);
        (case.description, case.tags) =
            (identity.description.or(case.description), identity.tags.or(case.tags));
        case.execution = Some(Execution {
            prompt: Some(body.trim().to_owned()).filter(|body| !body.is_empty()).or(base.prompt),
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

/// Those of `case.yaml`, and then one for each file in `graders/`.
fn graders(
    mut entries: Vec<Value>,
    folder: &Path,
    main_file: &Path,
    mocks: &[MockServer],
    intake: &mut Intake,
) -> Result<Vec<Grader>, Problem> {
    let wrong = |path: &Path, cause: String| {
        Problem::at(path, cause, "correct it; docs/grading.md describes each grader")
    };
    for file in find_entry(folder, "graders")
        .map(|name| markdown_files(&folder.join(name)))
        .unwrap_or_default()
    {
        check_inside(&file, folder)?;
        let (Some(mut fields), body) = read_markdown::<Map<String, Value>>(&file)? else {
            intake.note(&file, "it has no front matter, so it is not a grader");
            continue;
        };
        fields.entry("name").or_insert(suite::name_of(&file.with_extension("")).into());
        match fields.get("type").map(as_text).unwrap_or_default().to_lowercase().as_str() {
            "regex" => drop(fields.entry("pattern").or_insert(body.trim().into())),
            "llm" | "baseline" => drop(fields.entry("criteria").or_insert(body.trim().into())),
            _ => {}
        }
        entries.push(fields.into());
        read_graders(&entries[entries.len() - 1..], folder).map_err(|cause| wrong(&file, cause))?;
    }
    let mut graders = read_graders(&entries, folder).map_err(|cause| wrong(main_file, cause))?;
    // The baseline has no mock of the plugin's own server, and would fail whatever it did.
    let baseline_has_mocks = mocks.iter().any(|server| server.plugin.is_none());
    for (grader, entry) in graders.iter_mut().zip(&entries) {
        match &mut grader.check {
            Check::Tests => {
                return Err(wrong(main_file, "a case has no hidden tests; use task.yaml".into()));
            }
            Check::Regex { target: target @ Target::Trace, .. } => *target = Target::RawTrace,
            Check::Regex { target: target @ Target::Files, .. } => *target = Target::FileList,
            Check::Regex { target: Target::MockCalls, .. }
            | Check::Llm { focus: Target::MockCalls, .. }
                if entry["arm"].is_null() && !baseline_has_mocks =>
            {
                (grader.scored, grader.skill_arms_only) = (false, true);
            }
            _ => {}
        }
    }
    if graders.is_empty() {
        return Err(wrong(main_file, "it has no graders".into()));
    }
    if !graders.iter().any(|grader| grader.scored) {
        intake.note(
            main_file,
            "all its graders need the skill, so they are scored and the baseline cannot pass",
        );
        graders
            .iter_mut()
            .for_each(|grader| (grader.scored, grader.skill_arms_only) = (true, false));
    }
    Ok(graders)
}

/// A script may read the files beside it. Those that define the case are left out.
fn read_scaffold(folder: &Path, script: &str, intake: &Intake) -> Result<Scaffold, Problem> {
    let real = folder.canonicalize().map_err(|error| Problem::unreadable(folder, error))?;
    let withheld = |path: &Path| {
        let name = suite::name_of(path).to_lowercase();
        path.parent() == Some(&real)
            && ["case.yaml", "case.yml", "prompt.md", "graders", "mocks"].contains(&&*name)
    };
    let mut files =
        FolderReader { links: Links::Keep, only: &[], withheld: &withheld }.read(folder)?;
    let script = script.trim().trim_start_matches("./");
    if !is_inside(script) || files.content(script).is_none() {
        let cause = format!(
            "`scaffold_script` names `{}`, which is not a file in it",
            clip(&one_line(script), 80)
        );
        return Err(Problem::at(
            folder,
            cause,
            "put the script in a file beside case.yaml, and name that",
        ));
    }
    // Bash takes a carriage return for a part of the command.
    files.insert(script, skilltrial_bundle::Node::file(read_text(&folder.join(script))?));
    Ok(Scaffold { files: intake.pin(&files, folder)?, script: script.to_owned() })
}

/// `EXPECT` says how the tests stand at the start, and is no part of the solution.
fn read_reference(
    folder: &Path,
    intake: &Intake,
) -> Result<Option<skilltrial_domain::Digest>, Problem> {
    let Some(path) =
        find_entry(folder, "reference").map(|name| folder.join(name)).filter(|it| it.is_dir())
    else {
        return Ok(None);
    };
    check_inside(&path, folder)?;
    let files = FolderReader { links: Links::Keep, only: &[], withheld: &|_| false }.read(&path)?;
    intake.pin(&files.filter(|path| path != "EXPECT"), &path).map(Some)
}

/// The `.md` files in a folder, by name.
pub(crate) fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_markdown =
        |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
    let mut files: Vec<_> = entries
        .filter(|path| is_markdown(path) && !suite::name_of(path).starts_with('.'))
        .collect();
    files.sort();
    files
}

/// A file's front matter, if it has any, and its body.
pub(crate) fn read_markdown<T: DeserializeOwned>(
    path: &Path,
) -> Result<(Option<T>, String), Problem> {
    let text = read_text(path)?;
    let broken =
        |cause: String| Problem::at(path, cause, format!("correct its front matter; see {MANUAL}"));
    match split(text.trim_start_matches('\n')) {
        // The blank line stands for the fence, so that errors give the file's own line numbers.
        Ok((front, body)) => Ok((parse_yaml(&format!("\n{front}")).map_err(broken)?, body)),
        Err(Flaw::NoFrontMatter) => Ok((None, text)),
        Err(flaw) => Err(broken(flaw.to_string())),
    }
}

/// Refuses the first of these features that is in use. To ignore one would run another case.
pub(crate) fn unsupported<const N: usize>(
    path: &Path,
    features: [(&str, bool); N],
) -> Result<(), Problem> {
    features.iter().find(|(_, is_used)| *is_used).map_or(Ok(()), |(feature, _)| {
        Err(Problem::at(
            path,
            format!("{feature} is not supported"),
            "do without it, or leave the case out with --tasks",
        ))
    })
}
