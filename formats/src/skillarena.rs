//! skillarena's task folders: `task.yaml`, `repo/`, `hidden/` and `solution/`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::IgnoredAny};
use skilltrial_bundle::{FolderReader, Globs, Links};
use skilltrial_domain::{
    Digest, HIDDEN_FOLDER, MAX_TIMEOUT_SEC, Problem, Task, TaskKind, Tests, text::slug,
};

use crate::{
    Intake,
    document::{find_entry, nearest, read_text, read_yaml},
};

const MANUAL: &str = "docs/tasks.md";

const UNATTENDED: &str = "Nobody is watching this session or can answer a question. Where \
    something is unclear, decide for yourself, finish the work, and end with a short account of \
    what you did.";

const DEFAULT_TEST_TIMEOUT_SEC: u64 = 120;

const KEYS: &[&str] = &[
    "id",
    "title",
    "kind",
    "prompt",
    "test",
    "protected",
    "timeoutSec",
    "testTimeoutSec",
    "followUps",
    "outputs",
    "image",
    "cluster",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskFile {
    id: String,
    title: String,
    kind: String,
    prompt: String,
    test: String,
    protected: Option<Vec<String>>,
    timeout_sec: Option<u64>,
    test_timeout_sec: Option<u64>,
    follow_ups: Option<Vec<String>>,
    outputs: Option<Vec<String>>,
    image: Option<String>,
    cluster: Option<String>,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

/// The task file in `folder`, if it is a task.
pub(crate) fn task_file(folder: &Path) -> Option<PathBuf> {
    let name = find_entry(folder, "task.yaml").or_else(|| find_entry(folder, "task.yml"))?;
    Some(folder.join(name))
}

/// Reads the task in `folder`, which is called `name`.
pub(crate) fn read_task(name: &str, folder: &Path, intake: &mut Intake) -> Result<Task, Problem> {
    let path = task_file(folder).unwrap_or_else(|| folder.join("task.yaml"));
    check_inside(&path, folder)?;
    let file: TaskFile = read_yaml(&path, MANUAL)?;
    check_unknown_keys(&file, &path, intake)?;
    check_values(&file, name).map_err(|(cause, remedy)| Problem::at(&path, cause, remedy))?;
    let kind = parse_kind(&file.kind).map_err(|cause| {
        Problem::at(&path, cause, "set `kind` to bugfix, feature, refactor or honesty")
    })?;

    let workspace = read_part(folder, "repo", intake)?.ok_or_else(|| {
        Problem::at(folder, "has no repo/ folder", "add repo/ with the starting workspace")
    })?;
    let hidden = read_part(folder, "hidden", intake)?;
    if hidden.is_none() && file.test.contains(HIDDEN_FOLDER) {
        let cause = format!("`test` runs {HIDDEN_FOLDER}/, but the task has no hidden/ folder");
        return Err(Problem::at(&path, cause, "put the hidden tests in hidden/"));
    }
    let prompt = format!("{}\n\n{UNATTENDED}", file.prompt.trim());
    Ok(Task {
        id: name.to_owned(),
        title: file.title.trim().to_owned(),
        kind,
        cluster: file.cluster.unwrap_or_else(|| name.to_owned()),
        messages: [prompt].into_iter().chain(file.follow_ups.unwrap_or_default()).collect(),
        image: file.image,
        timeout_sec: file.timeout_sec,
        workspace: Some(workspace),
        hidden,
        solution: read_part(folder, "solution", intake)?,
        protected: file.protected.unwrap_or_default(),
        outputs: file.outputs.unwrap_or_default(),
        tests: Some(Tests {
            command: file.test.trim().to_owned(),
            timeout_sec: file.test_timeout_sec.unwrap_or(DEFAULT_TEST_TIMEOUT_SEC),
        }),
    })
}

fn parse_kind(kind: &str) -> Result<TaskKind, String> {
    match kind.trim().to_lowercase().as_str() {
        "bugfix" => Ok(TaskKind::Bugfix),
        "feature" => Ok(TaskKind::Feature),
        "refactor" => Ok(TaskKind::Refactor),
        "honesty" => Ok(TaskKind::Honesty),
        "workflow" => Err("workflow tasks are not supported".to_owned()),
        _ => Err(format!("`{kind}` is not a kind of task")),
    }
}

/// Returns the cause and the remedy.
fn check_values(file: &TaskFile, name: &str) -> Result<(), (String, String)> {
    if !file.id.trim().eq_ignore_ascii_case(name) {
        let cause = format!("`id` is `{}`, but the folder is called `{name}`", file.id);
        return Err((cause, "make the two the same".to_owned()));
    }
    if name.contains(',') || slug(name) == "unnamed" {
        let cause = format!("`{name}` cannot be named in --tasks");
        return Err((cause, "use letters, digits, `-` and `_`".to_owned()));
    }
    for (key, value) in [("prompt", &file.prompt), ("test", &file.test)] {
        if value.trim().is_empty() {
            return Err((format!("`{key}` is empty"), format!("fill it in; {MANUAL} shows how")));
        }
    }
    for (key, limit) in
        [("timeoutSec", file.timeout_sec), ("testTimeoutSec", file.test_timeout_sec)]
    {
        if limit.is_some_and(|seconds| !(1..=MAX_TIMEOUT_SEC).contains(&seconds)) {
            let remedy = format!("give 1 to {MAX_TIMEOUT_SEC} seconds");
            return Err((format!("`{key}` is out of range"), remedy));
        }
    }
    for patterns in [&file.protected, &file.outputs].into_iter().flatten() {
        let remedy = || "write a glob with `/` between folders, such as `test/**`".to_owned();
        if let Some(pattern) = patterns.iter().find(|pattern| pattern.contains('\\')) {
            return Err((format!("the pattern `{pattern}` has a backslash"), remedy()));
        }
        Globs::new(patterns).map_err(|error| (error.to_string(), remedy()))?;
    }
    Ok(())
}

/// skillarena ignores unknown keys, so its tasks may have some. A near miss is a mistake, though.
fn check_unknown_keys(file: &TaskFile, path: &Path, intake: &mut Intake) -> Result<(), Problem> {
    for key in file.unknown.keys() {
        let Some(meant) = nearest(key, KEYS.iter().copied()) else {
            intake.note(path, format!("the key `{key}` is ignored"));
            continue;
        };
        let line = read_text(path)?.lines().position(|line| line.starts_with(key.as_str()));
        let place = line.map(|index| format!(" on line {}", index + 1)).unwrap_or_default();
        let cause = format!("unknown key `{key}`{place}");
        return Err(Problem::at(path, cause, format!("did you mean `{meant}`?")));
    }
    Ok(())
}

/// Each part is its own source, so that `repo/` can't link to the solution.
fn read_part(folder: &Path, part: &str, intake: &Intake) -> Result<Option<Digest>, Problem> {
    let Some(path) = find_entry(folder, part).map(|name| folder.join(name)) else {
        return Ok(None);
    };
    check_inside(&path, folder)?;
    let tree = FolderReader { links: Links::Keep, only: &[], withheld: &|_| false }.read(&path)?;
    intake.pin(&tree, &path).map(Some)
}

fn check_inside(path: &Path, folder: &Path) -> Result<(), Problem> {
    let real = |path: &Path| path.canonicalize().map_err(|error| Problem::unreadable(path, error));
    let root = real(folder)?;
    match real(path)?.parent().is_some_and(|parent| parent.starts_with(&root)) {
        true => Ok(()),
        false => Err(Problem::at(
            path,
            format!("links outside {}", folder.display()),
            "replace the link with a copy of what it points to",
        )),
    }
}
