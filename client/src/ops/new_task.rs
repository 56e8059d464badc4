//! Starts a new task for an author.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use skilltrial_domain::{Problem, text::slug};
use skilltrial_formats::TASK_SCHEMA;

use crate::request::assets::TEMPLATE;

/// Writes a small task that passes `validate` into `tasks_dir`, with the schema beside it.
pub fn new_task(id: &str, tasks_dir: &Path) -> Result<PathBuf, Problem> {
    if slug(id) != id {
        return Err(Problem::new(
            format!("`{id}` cannot be a task's id"),
            format!("use letters, digits and dashes, as in `{}`", slug(id)),
        ));
    }
    let folder = tasks_dir.join(id);
    if folder.symlink_metadata().is_ok() {
        return Err(Problem::at(&folder, "already exists", "choose another id"));
    }
    write_template(id, &folder, tasks_dir).map_err(|error| Problem::unwritable(&folder, error))?;
    Ok(folder)
}

fn write_template(id: &str, folder: &Path, tasks_dir: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    TEMPLATE.extract(folder)?;
    let file = folder.join("task.yaml");
    let text = fs::read_to_string(&file)?;
    fs::write(
        &file,
        text.replace("id: template", &format!("id: \"{id}\"")),
    )?;
    fs::write(tasks_dir.join("task.schema.json"), TASK_SCHEMA)
}
