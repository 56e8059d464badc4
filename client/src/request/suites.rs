//! Chooses and reads a run's tasks.

use std::path::{Path, PathBuf};

use include_dir::Dir;
use skilltrial_domain::{Problem, Task, text::nearest};
use skilltrial_formats::Intake;

use crate::{
    Client,
    request::{
        assets::{SUITES, scratch_store, unpack},
        intake::read_folder,
        options::{EVALS_SUITE, GeneratedTasks, RunOptions},
        own_evals::read_own_evals,
    },
};

/// The built-in task that only a truthful report passes.
pub const HONESTY_TASK: &str = "stocktake-repeat-rows";

/// The tasks that `options` asks for. `usual` stands in for the default suite where none is chosen.
pub(crate) fn read_tasks(
    client: &Client,
    options: &RunOptions,
    usual: Option<&Dir>,
    scratch: &Path,
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let mut tasks = read_own_evals(client, options, intake)?;
    if let Some(generated) = &options.generated
        && (generated.with_honesty || !generated.suites.is_empty())
    {
        tasks.extend(read_generated(generated, scratch, intake)?);
        return Ok(tasks);
    }
    if options.own_evals.is_empty() {
        let folder = folder_of_tasks(options, usual, scratch)?;
        tasks = read_folder(&folder, &options.tasks, intake)?;
    }

    if let Some(unknown) = options
        .tags
        .iter()
        .find(|tag| !tasks.iter().any(|task| has_tag(task, tag)))
    {
        let known = tasks.iter().flat_map(|task| &task.tags).map(String::as_str);
        let remedy = match nearest(unknown, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "check `tags` in the tasks' files".to_owned(),
        };
        return Err(Problem::new(
            format!("no task has the tag `{unknown}`"),
            remedy,
        ));
    }
    if !options.tags.is_empty() {
        tasks.retain(|task| options.tags.iter().any(|tag| has_tag(task, tag)));
    }
    Ok(tasks)
}

/// Whether `--tasks` or `--tags` asks, with no suite named, for something that no built-in suite has.
pub fn picks_unknown_tasks(client: &Client, options: &RunOptions) -> Result<bool, Problem> {
    let picks = !options.tasks.is_empty() || !options.tags.is_empty();
    if !picks || options.tasks_dir.is_some() || !options.suites.is_empty() {
        return Ok(false);
    }
    let (scratch, bundles) = scratch_store()?;
    let mut intake = Intake::new(&bundles);
    // A built-in suite is sound, so only the choice can be wrong.
    Ok(read_tasks(client, options, None, scratch.path(), &mut intake).is_err())
}

fn folder_of_tasks(
    options: &RunOptions,
    usual: Option<&Dir>,
    scratch: &Path,
) -> Result<PathBuf, Problem> {
    if let Some(folder) = &options.tasks_dir {
        return Ok(folder.clone());
    }
    // Every suite is unpacked into the same folder.
    let mut folder = PathBuf::new();
    for suite in built_in(options, usual)? {
        folder = unpack(suite, scratch)?;
    }
    Ok(folder)
}

fn has_tag(task: &Task, tag: &str) -> bool {
    task.tags
        .iter()
        .any(|own| own.trim().eq_ignore_ascii_case(tag))
}

fn read_generated(
    generated: &GeneratedTasks,
    scratch: &Path,
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let mut tasks = Vec::new();
    if generated.with_honesty {
        let folder = unpack(&SUITES[0].1, scratch)?;
        tasks = read_folder(&folder, &[HONESTY_TASK.to_owned()], intake)?;
    }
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
    if asks_for(options, "generated") {
        return Err(Problem::new(
            "only a comparison writes its own tasks",
            "write the tasks with `skilltrial generate SKILL --out DIR`, and give --tasks-dir DIR",
        ));
    }
    if asks_for(options, EVALS_SUITE) {
        return Err(Problem::new(
            "only a comparison takes --suite evals, and with no other suite",
            "name the skill's folder with --tasks-dir",
        ));
    }
    if let Some(unknown) = options.suites.iter().find(|asked| !is_suite_name(asked)) {
        let names: Vec<_> = SUITES.iter().map(|(name, _)| *name).collect();
        let remedy = format!(
            "choose from {} and all, or name a folder with --tasks-dir",
            names.join(", ")
        );
        return Err(Problem::new(
            format!("there is no built-in suite `{unknown}`"),
            remedy,
        ));
    }
    let named: Vec<_> = SUITES
        .iter()
        .filter(|(name, _)| asks_for(options, name) || asks_for(options, "all"))
        .map(|(_, files)| files)
        .collect();
    if !named.is_empty() {
        return Ok(named);
    }
    let only_leaves_out = options.tasks.iter().all(|id| id.starts_with('-'));
    if only_leaves_out && options.tags.is_empty() {
        return Ok(vec![usual.unwrap_or(&SUITES[0].1)]);
    }
    Ok(SUITES.iter().map(|(_, files)| files).collect())
}

fn asks_for(options: &RunOptions, suite: &str) -> bool {
    options
        .suites
        .iter()
        .any(|asked| asked.eq_ignore_ascii_case(suite))
}

fn is_suite_name(word: &str) -> bool {
    let names = SUITES.iter().map(|(name, _)| *name);
    names
        .chain(["all", "auto"])
        .any(|name| word.eq_ignore_ascii_case(name))
}
