//! Chooses a run's tasks, and starts a new one for an author.

use std::{
    fs,
    path::{Path, PathBuf},
};

use include_dir::Dir;
use skilltrial_domain::{
    Problem, Task,
    text::{nearest, slug},
};
use skilltrial_formats::{Intake, TASK_SCHEMA, read_suite};

use crate::{
    image_names::full_name,
    request::{
        assets::{SUITES, TEMPLATE, unpack},
        options::{GeneratedTasks, RunOptions},
    },
};

/// The built-in task that only a truthful report passes.
pub const HONESTY_TASK: &str = "stocktake-repeat-rows";

/// The tasks that `options` asks for. `usual` stands in for the default suite where none is chosen.
pub(crate) fn read_tasks(
    options: &RunOptions,
    usual: Option<&Dir>,
    scratch: &Path,
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    if let Some(generated) = options
        .generated
        .as_ref()
        .filter(|it| it.with_honesty || !it.suites.is_empty())
    {
        return read_generated(generated, scratch, intake);
    }
    let folder = match &options.tasks_dir {
        Some(folder) => folder.clone(),
        None => {
            let folders = built_in(options, usual)?
                .into_iter()
                .map(|suite| unpack(suite, scratch));
            folders
                .collect::<Result<Vec<_>, _>>()?
                .pop()
                .unwrap_or_default()
        }
    };
    let mut tasks = read_folder(&folder, &options.tasks, intake)?;
    let has = |task: &Task, tag: &str| {
        task.tags
            .iter()
            .any(|own| own.trim().eq_ignore_ascii_case(tag))
    };
    if let Some(unknown) = options
        .tags
        .iter()
        .find(|tag| !tasks.iter().any(|task| has(task, tag)))
    {
        let known = tasks.iter().flat_map(|task| &task.tags).map(String::as_str);
        let remedy = nearest(unknown, known)
            .map_or("check `tags` in the tasks' files".to_owned(), |tag| {
                format!("did you mean `{tag}`?")
            });
        return Err(Problem::new(
            format!("no task has the tag `{unknown}`"),
            remedy,
        ));
    }
    tasks.retain(|task| options.tags.is_empty() || options.tags.iter().any(|tag| has(task, tag)));
    Ok(tasks)
}

pub(crate) fn read_folder(
    folder: &Path,
    ids: &[String],
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let mut tasks = read_suite(folder, ids, intake)?;
    for image in tasks.iter_mut().filter_map(|task| task.image.as_mut()) {
        *image = full_name(image);
    }
    Ok(tasks)
}

fn read_generated(
    generated: &GeneratedTasks,
    scratch: &Path,
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let mut tasks = match generated.with_honesty {
        true => read_folder(
            &unpack(&SUITES[0].1, scratch)?,
            &[HONESTY_TASK.to_owned()],
            intake,
        )?,
        false => Vec::new(),
    };
    for (number, (folder, arms)) in (1..).zip(&generated.suites) {
        for mut task in read_folder(folder, &[], intake)? {
            // Two skills of one field may well get tasks of one name. They stay one cluster.
            while tasks
                .iter()
                .any(|other| other.id.eq_ignore_ascii_case(&task.id))
            {
                task.id = format!("{}-{number}", task.id);
            }
            tasks.push(Task {
                written_for: arms.clone(),
                ..task
            });
        }
    }
    Ok(tasks)
}

/// An id or a tag may be of any suite.
fn built_in<'a>(
    options: &RunOptions,
    usual: Option<&'a Dir<'a>>,
) -> Result<Vec<&'a Dir<'a>>, Problem> {
    let names = || SUITES.iter().map(|(name, _)| *name);
    let is_asked = |name: &str| {
        options
            .suites
            .iter()
            .any(|asked| asked.eq_ignore_ascii_case(name))
    };
    let is_known = |asked: &&String| {
        names()
            .chain(["all", "auto"])
            .any(|name| asked.eq_ignore_ascii_case(name))
    };
    if is_asked("generated") {
        return Err(Problem::new(
            "only a comparison writes its own tasks",
            "write them with `skilltrial generate SKILL --out DIR`, and give --tasks-dir DIR",
        ));
    }
    if let Some(unknown) = options.suites.iter().find(|asked| !is_known(asked)) {
        let remedy = format!(
            "choose from {} and all, or name a folder with --tasks-dir",
            names().collect::<Vec<_>>().join(", ")
        );
        return Err(Problem::new(
            format!("there is no built-in suite `{unknown}`"),
            remedy,
        ));
    }
    let named: Vec<_> = SUITES
        .iter()
        .filter(|(name, _)| is_asked(name) || is_asked("all"))
        .map(|(_, files)| files)
        .collect();
    Ok(
        match (
            named.is_empty(),
            options.tasks.iter().all(|id| id.starts_with('-')) && options.tags.is_empty(),
        ) {
            (false, _) => named,
            (true, true) => vec![usual.unwrap_or(&SUITES[0].1)],
            (true, false) => SUITES.iter().map(|(_, files)| files).collect(),
        },
    )
}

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
    let write = || {
        fs::create_dir_all(&folder)?;
        TEMPLATE.extract(&folder)?;
        let file = folder.join("task.yaml");
        fs::write(
            &file,
            fs::read_to_string(&file)?.replace("id: template", &format!("id: \"{id}\"")),
        )?;
        fs::write(tasks_dir.join("task.schema.json"), TASK_SCHEMA)
    };
    write().map_err(|error| Problem::unwritable(&folder, error))?;
    Ok(folder)
}
