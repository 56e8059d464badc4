//! Finds the tasks at a path, and tells each one's format by its files.

use std::path::{Path, PathBuf};

use skilltrial_bundle::entries_of;
use skilltrial_domain::{Problem, Task, text::nearest};

use crate::{
    Intake, document::find_entry, harbor, plugin_eval, skill_creator, skillarena, swebench,
};

/// Marks the folder of a study of a skill, such as an audit.
pub const STUDY_RECORD: &str = "study.json";

/// Where a study keeps the tasks that it wrote.
pub const SCENARIOS_FOLDER: &str = "scenarios";

/// Beside those tasks: what they were written from.
pub const SCENARIOS_RECORD: &str = "scenarios.json";

/// Cases may lie this many folders down.
const MAX_DEPTH: usize = 8;

/// A task that has been found, and perhaps not yet read.
enum Found {
    Skillarena(PathBuf),
    PluginEval(PathBuf),
    Harbor(PathBuf),
    /// One of the many in a single file.
    Read(Box<Task>),
    /// One that can't be read, which matters only if it is chosen.
    Broken(Problem),
}

/// Where the tasks at `path` are. A plugin or a skill keeps its own in `evals/`, a study in
/// `scenarios/`, and the checkout of a benchmark in Harbor's format in `tasks/`.
pub fn suite_root(path: &Path) -> PathBuf {
    let inside = |name| find_entry(path, name).map(|name| path.join(name));
    let is_family = |path: &Path| entries_of(path).any(|it| harbor::is_task(&it));
    let is_benchmark = |tasks: &PathBuf| {
        recognise(path, "").is_none()
            && (is_family(tasks) || entries_of(tasks).any(|it| is_family(&it)))
    };
    let evals = inside("evals").filter(|_| is_skill(path));
    let evals = evals.or_else(|| inside(STUDY_RECORD).and_then(|_| inside(SCENARIOS_FOLDER)));
    evals
        .or_else(|| inside("tasks").filter(is_benchmark))
        .unwrap_or_else(|| path.to_owned())
}

pub(crate) fn is_skill(folder: &Path) -> bool {
    ["SKILL.md", ".claude-plugin"]
        .iter()
        .any(|name| find_entry(folder, name).is_some())
}

/// Reads the tasks at `path`, sorted by id. It is a folder of tasks, one task, or a file of them.
///
/// With `ids`, only those are read, so a broken task elsewhere in the folder is no obstacle.
/// An id with `-` before it is left out instead.
pub fn read_suite(path: &Path, ids: &[String], intake: &mut Intake) -> Result<Vec<Task>, Problem> {
    let root = suite_root(path);
    let found = find_tasks(&root, intake)?;
    let names = || found.iter().map(|(name, _)| name.as_str());
    let is_known = |id: &str| names().any(|name| name.eq_ignore_ascii_case(id));
    let (skipped, ids): (Vec<_>, Vec<_>) = ids
        .iter()
        .map(String::as_str)
        .partition(|id| id.starts_with('-') && !is_known(id));
    let skipped: Vec<_> = skipped.into_iter().map(|id| &id[1..]).collect();
    if let Some(unknown) = ids.iter().chain(&skipped).find(|id| !is_known(id)) {
        let remedy = match nearest(unknown, names()) {
            _ if Path::new(unknown).is_dir() => {
                "--tasks takes ids; name a folder with --tasks-dir".to_owned()
            }
            Some(name) => format!("did you mean `{name}`?"),
            None => format!(
                "choose from: {}",
                names().take(40).collect::<Vec<_>>().join(", ")
            ),
        };
        return Err(Problem::new(
            format!("there is no task `{unknown}`"),
            remedy,
        ));
    }
    let is_among = |list: &[&str], name: &str| list.iter().any(|id| id.eq_ignore_ascii_case(name));
    let chosen = |name: &str| (ids.is_empty() || is_among(&ids, name)) && !is_among(&skipped, name);
    let mut read = |name: &str, found: Found| match found {
        Found::Skillarena(folder) => skillarena::read_task(name, &folder, intake),
        Found::PluginEval(folder) => plugin_eval::read_case(name, &folder, &root, intake),
        Found::Read(task) => Ok(*task),
        Found::Harbor(folder) => harbor::read_task(name, &folder, intake),
        Found::Broken(problem) => Err(problem),
    };
    let mut tasks = Vec::new();
    let mut broken = Vec::new();
    for (name, found) in found.into_iter().filter(|(name, _)| chosen(name)) {
        match read(&name, found) {
            Ok(task) => tasks.push(task),
            Err(problem) => broken.push((format!("-{name}"), problem)),
        }
    }
    let (all, problems): (Vec<_>, Vec<_>) = broken.into_iter().unzip();
    match problems.into_iter().next() {
        Some(Problem { cause, remedy, .. }) if all.len() > 1 => Err(Problem::new(
            cause,
            format!(
                "{remedy}. In all, {} tasks can't be read; --tasks={} leaves them out",
                all.len(),
                all.join(",")
            ),
        )),
        first => first.map_or(Ok(tasks), Err),
    }
}

fn find_tasks(root: &Path, intake: &mut Intake) -> Result<Vec<(String, Found)>, Problem> {
    let real = root
        .canonicalize()
        .map_err(|error| Problem::unreadable(root, error))?;
    let is_a = |path: &Path, kind| {
        path.is_file()
            && path
                .extension()
                .is_some_and(|it| it.eq_ignore_ascii_case(kind))
    };
    let whole = |tasks: Vec<Task>| {
        tasks
            .into_iter()
            .map(|it| (it.id.clone(), Found::Read(Box::new(it))))
    };
    let mut found = Vec::new();
    if is_a(root, "jsonl") {
        found.extend(whole(swebench::read_file(root, intake)?));
    } else if is_a(root, "json") {
        found.extend(whole(skill_creator::read_file(root, intake)?));
    } else if let Some(name) = find_entry(root, "evals.json") {
        found.extend(whole(skill_creator::read_file(&root.join(name), intake)?));
    }
    match recognise(root, &name_of(&real)) {
        Some(task) => found.push(task),
        None if real.is_file() && !found.is_empty() => {}
        None => search(root, 1, &mut found)?,
    }
    let tables: Vec<_> = entries_of(root)
        .filter(|path| is_a(path, "jsonl"))
        .collect();
    if let (true, [only]) = (found.is_empty(), &tables[..]) {
        found.extend(whole(swebench::read_file(only, intake)?));
    }
    if found.is_empty() {
        let remedy = "give each task a folder with a task.yaml, task.toml or case.yaml, or name a \
            JSON or JSONL file; docs/tasks.md shows each format";
        return Err(Problem::at(root, "holds no tasks", remedy));
    }
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(found)
}

/// skillarena's tasks lie only at the first level, so that a folder of retired ones is left alone.
fn search(folder: &Path, depth: usize, found: &mut Vec<(String, Found)>) -> Result<(), Problem> {
    let unreadable = |error| Problem::unreadable(folder, error);
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let name = name_of(&path);
        match recognise(&path, &name) {
            Some((_, Found::Skillarena(_))) if depth > 1 => {}
            Some(task) => found.push(task),
            None if depth == 1 && path.join("repo").is_dir() && path.join("hidden").is_dir() => {
                let remedy = "add one, or move the folder out of the suite";
                return Err(Problem::at(
                    &path,
                    "looks like a task but has no task.yaml",
                    remedy,
                ));
            }
            None if let Some(misspelt) = misspelt_graders(&path) => {
                return Err(Problem::at(
                    &misspelt,
                    "is not where a case's graders go",
                    "rename it `graders`",
                ));
            }
            None if depth < MAX_DEPTH && may_hold_cases(&path, &name) => {
                search(&path, depth + 1, found)?
            }
            None => {}
        }
    }
    Ok(())
}

/// Without its graders, a `prompt.md` would not be taken for a case at all.
fn misspelt_graders(folder: &Path) -> Option<PathBuf> {
    find_entry(folder, "prompt.md")?;
    entries_of(folder)
        .find(|path| path.is_dir() && nearest(&name_of(path), ["graders"].into_iter()).is_some())
}

fn may_hold_cases(path: &Path, name: &str) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
        && !name.starts_with('.')
        && !["mocks", "node_modules", "results"].contains(&name)
}

fn recognise(folder: &Path, name: &str) -> Option<(String, Found)> {
    if skillarena::task_file(folder).is_some() && !harbor::is_terminal_bench_1(folder) {
        return Some((name.to_owned(), Found::Skillarena(folder.to_owned())));
    }
    if plugin_eval::is_case(folder) {
        return Some((
            plugin_eval::name_of(folder),
            Found::PluginEval(folder.to_owned()),
        ));
    }
    if harbor::is_task(folder) {
        return Some((name.to_owned(), Found::Harbor(folder.to_owned())));
    }
    harbor::near_miss(folder).map(|problem| (name.to_owned(), Found::Broken(problem)))
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
