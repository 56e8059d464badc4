//! Finds the tasks in a folder.

use std::path::{Path, PathBuf};

use skilltrial_domain::{Problem, Task, text::nearest};

use crate::{Intake, skillarena};

/// Reads the tasks in `folder`, which may itself be one task, sorted by id.
///
/// With `ids`, only those are read, so a broken task elsewhere in the folder is no obstacle.
pub fn read_suite(
    folder: &Path,
    ids: &[String],
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let found = find_tasks(folder)?;
    let names = || found.iter().map(|(name, _)| name.as_str());
    if let Some(unknown) = ids.iter().find(|id| !names().any(|name| name.eq_ignore_ascii_case(id)))
    {
        let remedy = match nearest(unknown, names()) {
            _ if Path::new(unknown).is_dir() => {
                "--tasks takes ids; name a folder with --tasks-dir".to_owned()
            }
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("choose from: {}", names().take(30).collect::<Vec<_>>().join(", ")),
        };
        return Err(Problem::new(format!("there is no task `{unknown}`"), remedy));
    }
    let chosen = |name: &str| ids.is_empty() || ids.iter().any(|id| id.eq_ignore_ascii_case(name));
    let tasks = found.iter().filter(|(name, _)| chosen(name));
    tasks.map(|(name, path)| skillarena::read_task(name, path, intake)).collect()
}

fn find_tasks(folder: &Path) -> Result<Vec<(String, PathBuf)>, Problem> {
    let unreadable = |error| Problem::unreadable(folder, error);
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if skillarena::task_file(folder).is_some() {
        return Ok(vec![(name_of(&folder.canonicalize().map_err(unreadable)?), folder.to_owned())]);
    }
    let mut found = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if skillarena::task_file(&path).is_some() {
            found.push((name_of(&path), path));
        } else if path.join("repo").is_dir() && path.join("hidden").is_dir() {
            let remedy = "add one, or move the folder out of the suite";
            return Err(Problem::at(&path, "looks like a task but has no task.yaml", remedy));
        }
    }
    if found.is_empty() {
        let remedy = "give each task a folder with a task.yaml; docs/tasks.md shows one";
        return Err(Problem::at(folder, "holds no tasks", remedy));
    }
    found.sort();
    Ok(found)
}
