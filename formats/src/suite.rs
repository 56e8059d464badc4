//! Finds the tasks at a path, and tells each one's format by its files.

use std::path::{Path, PathBuf};

use skilltrial_bundle::entries_of;
use skilltrial_domain::{Problem, Task, text::nearest};

use crate::{
    evals::{self, Eval, repository::Repository},
    harbor,
    intake::Intake,
    layout::{self, SCENARIOS_FOLDER, STUDY_RECORD},
    paths::{entry_path, find_entry, has_entry, has_extension, name_of, real_path},
    plugin_eval, skillarena, swebench,
};

/// Cases may lie this many folders down.
const MAX_DEPTH: usize = 8;

/// A task that has been found, and perhaps not yet read.
struct Candidate {
    id: String,
    form: Form,
}

enum Form {
    Skillarena(PathBuf),
    PluginEval(PathBuf),
    Harbor(PathBuf),
    /// One of the many in a single file.
    Read(Box<Task>),
    /// One that can't be read, which matters only if it is chosen.
    Broken(Problem),
}

impl Candidate {
    fn already_read(task: Task) -> Self {
        Self {
            id: task.id.clone(),
            form: Form::Read(Box::new(task)),
        }
    }

    fn of_eval(Eval { id, task }: Eval) -> Self {
        match task {
            Ok(task) => Self::already_read(task),
            Err(problem) => Self {
                id,
                form: Form::Broken(problem),
            },
        }
    }

    fn read(self, suite: &Path, intake: &mut Intake) -> Result<Task, Problem> {
        match self.form {
            Form::Skillarena(folder) => skillarena::read_task(&self.id, &folder, intake),
            Form::PluginEval(folder) => plugin_eval::read_case(&self.id, &folder, suite, intake),
            Form::Harbor(folder) => harbor::read_task(&self.id, &folder, intake),
            Form::Read(task) => Ok(*task),
            Form::Broken(problem) => Err(problem),
        }
    }
}

/// Where the tasks at `path` are. A plugin or a skill keeps its own in `evals/`, a study in
/// `scenarios/`, and the checkout of a benchmark in Harbor's format in `tasks/`.
pub fn suite_root(path: &Path) -> PathBuf {
    if layout::is_skill_or_plugin(path)
        && let Some(evals) = entry_path(path, "evals")
    {
        return evals;
    }
    if has_entry(path, STUDY_RECORD)
        && let Some(scenarios) = entry_path(path, SCENARIOS_FOLDER)
    {
        return scenarios;
    }
    if let Some(tasks) = entry_path(path, "tasks")
        && recognise(path, "").is_none()
        && (holds_harbor_tasks(&tasks)
            || entries_of(&tasks).any(|family| holds_harbor_tasks(&family)))
    {
        return tasks;
    }
    path.to_owned()
}

fn holds_harbor_tasks(folder: &Path) -> bool {
    entries_of(folder).any(|entry| layout::is_harbor_task(&entry))
}

/// Reads the tasks at `path`, sorted by id. It is a folder of tasks, one task, or a file of them.
///
/// With `ids`, only those are read, so a broken task elsewhere in the folder is no obstacle.
/// An id with `-` before it is left out instead.
pub fn read_suite(path: &Path, ids: &[String], intake: &mut Intake) -> Result<Vec<Task>, Problem> {
    let root = suite_root(path);
    refuse_outward_evals(path, &root)?;
    let candidates = match repository_at(path)? {
        Some(repository) => {
            let mut tasks = repository.read(intake)?;
            tasks.sort_by(|a, b| a.id.cmp(&b.id));
            tasks.into_iter().map(Candidate::already_read).collect()
        }
        None => find_tasks(&root, intake)?,
    };
    let mut tasks = Vec::new();
    let mut exclusions = Vec::new();
    let mut first_problem = None;
    for candidate in choose(candidates, ids)? {
        let exclusion = format!("-{}", candidate.id);
        match candidate.read(&root, intake) {
            Ok(task) => tasks.push(task),
            Err(problem) => {
                exclusions.push(exclusion);
                first_problem.get_or_insert(problem);
            }
        }
    }
    let Some(mut problem) = first_problem else {
        return Ok(tasks);
    };
    if exclusions.len() > 1 {
        problem.remedy += &format!(
            ". In all, {} tasks can't be read; --tasks={} leaves them out",
            exclusions.len(),
            exclusions.join(",")
        );
    }
    Err(problem)
}

/// Whether a skill, or any skill of a repository, comes with evals.
pub fn has_evals(path: &Path) -> bool {
    let root = suite_root(path);
    let has_own = root != path && layout::is_eval_suite(&root);
    has_own || repository_at(path).is_ok_and(|repository| repository.is_some())
}

/// `None` unless the only tasks at `path` are the evals of the skills in it.
fn repository_at(path: &Path) -> Result<Option<Repository>, Problem> {
    let root = suite_root(path);
    if !path.is_dir() || has_entry(&root, "evals.json") || recognise(&root, "").is_some() {
        return Ok(None);
    }
    let repository = Repository::scan(path)?;
    if !repository.has_evals() {
        return Ok(None);
    }
    // What only looks like a task is no reason to pass the evals over.
    let mut others = Vec::new();
    let _ = search(&root, 1, &mut others);
    others.retain(|task| !matches!(task.form, Form::Broken(_)));
    Ok(others.is_empty().then_some(repository))
}

fn choose(mut candidates: Vec<Candidate>, ids: &[String]) -> Result<Vec<Candidate>, Problem> {
    let known: Vec<_> = candidates.iter().map(|task| task.id.as_str()).collect();
    let mut wanted = Vec::new();
    let mut skipped = Vec::new();
    for id in ids {
        match id.strip_prefix('-') {
            Some(rest) if !is_among(&known, id) => skipped.push(rest),
            _ => wanted.push(id.as_str()),
        }
    }
    for id in wanted.iter().chain(&skipped) {
        if !is_among(&known, id) {
            return Err(unknown_task(id, &known));
        }
    }
    if !wanted.is_empty() {
        candidates.retain(|task| is_among(&wanted, &task.id));
    }
    candidates.retain(|task| !is_among(&skipped, &task.id));
    Ok(candidates)
}

fn is_among(ids: &[&str], wanted: &str) -> bool {
    ids.iter().any(|id| id.eq_ignore_ascii_case(wanted))
}

fn unknown_task(id: &str, known: &[&str]) -> Problem {
    let remedy = if Path::new(id).is_dir() {
        "--tasks takes ids; name a folder with --tasks-dir".to_owned()
    } else if let Some(meant) = nearest(id, known.iter().copied()) {
        format!("did you mean `{meant}`?")
    } else {
        format!("choose from: {}", known[..known.len().min(40)].join(", "))
    };
    Problem::new(format!("there is no task `{id}`"), remedy)
}

/// A skill's links are its author's, and must not choose which of the user's files an agent gets.
fn refuse_outward_evals(path: &Path, root: &Path) -> Result<(), Problem> {
    let Some(file) = entry_path(root, "evals.json") else {
        return Ok(());
    };
    if real_path(&file)?.starts_with(real_path(path)?) {
        return Ok(());
    }
    Err(Problem::at(
        &file,
        format!("is reached by a link that leads out of {}", path.display()),
        "name the file that it leads to with --tasks-dir",
    ))
}

fn find_tasks(root: &Path, intake: &mut Intake) -> Result<Vec<Candidate>, Problem> {
    let real = real_path(root)?;
    let evals_file = if is_file_of_type(root, "json") {
        Some(root.to_owned())
    } else {
        entry_path(root, "evals.json")
    };
    let mut found = Vec::new();
    if is_file_of_type(root, "jsonl") {
        let tasks = swebench::read_file(root, intake)?;
        found.extend(tasks.into_iter().map(Candidate::already_read));
    } else if let Some(file) = evals_file {
        let evals = evals::read_file(&file, intake)?;
        found.extend(evals.into_iter().map(Candidate::of_eval));
    }
    match recognise(root, &name_of(&real)) {
        Some(task) => found.push(task),
        None if real.is_file() && !found.is_empty() => {}
        None => search(root, 1, &mut found)?,
    }
    let tables: Vec<_> = entries_of(root)
        .filter(|path| is_file_of_type(path, "jsonl"))
        .collect();
    if found.is_empty()
        && let [only] = &tables[..]
    {
        let tasks = swebench::read_file(only, intake)?;
        found.extend(tasks.into_iter().map(Candidate::already_read));
    }
    if found.is_empty() {
        let remedy = "give each task a folder with a task.yaml, task.toml or case.yaml, or name a \
            JSON or JSONL file; docs/guides/tasks.md shows each format";
        return Err(Problem::at(root, "holds no tasks", remedy));
    }
    found.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(found)
}

fn is_file_of_type(path: &Path, extension: &str) -> bool {
    path.is_file() && has_extension(path, extension)
}

/// skillarena's tasks lie only at the first level, so that a folder of retired ones is left alone.
fn search(folder: &Path, depth: usize, found: &mut Vec<Candidate>) -> Result<(), Problem> {
    let unreadable = |error| Problem::unreadable(folder, error);
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let name = name_of(&path);
        match recognise(&path, &name) {
            Some(task) if depth > 1 && matches!(task.form, Form::Skillarena(_)) => {}
            Some(task) => found.push(task),
            None if depth == 1 && path.join("repo").is_dir() && path.join("hidden").is_dir() => {
                let remedy = "add a task.yaml, or move the folder out of the suite";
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
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
        && !name.starts_with('.')
        && !["mocks", "node_modules", "results"].contains(&name)
}

fn recognise(folder: &Path, name: &str) -> Option<Candidate> {
    let mut id = name.to_owned();
    let form = if layout::task_file(folder).is_some() && !harbor::is_terminal_bench_1(folder) {
        Form::Skillarena(folder.to_owned())
    } else if layout::is_case(folder) {
        id = plugin_eval::case_name(folder);
        Form::PluginEval(folder.to_owned())
    } else if layout::is_harbor_task(folder) {
        Form::Harbor(folder.to_owned())
    } else {
        Form::Broken(harbor::near_miss(folder)?)
    };
    Some(Candidate { id, form })
}
