//! Whether a draft can be read, fails as it stands and passes with its solution.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use serde::{Deserialize, Serialize};
use skilltrial_client::{
    Error, RunOptions,
    internal::{scratch, write_json},
};
use skilltrial_domain::{
    Digest, Problem, Task, format,
    text::{clip, counted},
};

use super::draft::{Draft, Form, TaskTexts};
use crate::{agent::ConfiguredAgent, batches::BatchRunner, task_folder};

/// How often each fixture and solution is graded.
const REPEATS: u32 = 3;

/// A validation's finding. It is kept, since a flaky task could give another next time, and send a
/// resumed generation another way.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Validated {
    format_version: u32,
    flaw: Option<String>,
}

/// The draft as a run would read it, or why it could not.
pub(super) fn load(runner: &BatchRunner, draft: &Draft) -> Result<Task, String> {
    // The files of a repository's set-up lie beside its tasks only in the finished suite.
    let mut alone = draft.clone();
    let setup = match &mut alone.form {
        Form::History(tests) => tests.setup.take(),
        _ => None,
    };
    let task = task_folder::load(runner, &draft.id, &alone.folder())?;
    Ok(Task { setup, ..task })
}

/// Each draft's flaw, if it has one. `tested` is the agent whose judge grades rubrics.
pub(super) async fn flaws(
    runner: &mut BatchRunner,
    tested: &ConfiguredAgent,
    drafts: &[Draft],
) -> Result<Vec<Option<String>>, Error> {
    let mut flaws = flaws_in_files(runner, &tested.options, drafts).await?;
    let (documents, their_flaws): (Vec<_>, Vec<_>) = drafts
        .iter()
        .zip(&mut flaws)
        .filter(|(draft, flaw)| flaw.is_none() && draft.texts.rubric.is_some())
        .unzip();
    let missed = missed_criteria(runner, tested, &documents).await?;
    for (flaw, missed) in their_flaws.into_iter().zip(missed) {
        *flaw = missed;
    }
    Ok(flaws)
}

async fn flaws_in_files(
    runner: &BatchRunner,
    options: &RunOptions,
    drafts: &[Draft],
) -> Result<Vec<Option<String>>, Error> {
    let scratch = scratch()?;
    let mut paths = Vec::new();
    let mut due = BTreeMap::new();
    for draft in drafts {
        let path = finding_path(runner, draft)?;
        paths.push(path.clone());
        if path.exists() {
            continue;
        }
        // A repository's task was tested as it was made, and only its words have changed since.
        if matches!(draft.form, Form::History(_)) {
            write_finding(&path, None)?;
            continue;
        }
        if let Err(flaw) = load(runner, draft) {
            write_finding(&path, Some(flaw))?;
            continue;
        }
        let folder = scratch.path().join(&draft.id);
        draft
            .folder()
            .write_all(&folder)
            .map_err(|error| Problem::unwritable(&folder, error))?;
        due.insert(draft.id.clone(), path);
    }
    if !due.is_empty() {
        validate(runner, options, scratch.path(), &due).await?;
    }
    paths.iter().map(|path| read_finding(path)).collect()
}

/// Validates the tasks in a folder. `paths` says, by each one's id, where its finding goes.
async fn validate(
    runner: &BatchRunner,
    options: &RunOptions,
    folder: &Path,
    paths: &BTreeMap<String, PathBuf>,
) -> Result<(), Error> {
    let mut options = options.clone();
    options.tasks_dir = Some(folder.to_owned());
    options.trials = REPEATS;
    let title = format!("validating {}, for free", counted(paths.len(), "task"));
    let client = runner.client_with_title(&title);
    let mut fault = None;
    for finding in client.validate(&options).await?.tasks {
        let flaw = (!finding.valid).then(|| finding.flaws.join("; "));
        // Only a task's own tools can cause a fault. Any other must not cost a paid task.
        if finding.fault && !finding.tools_failed {
            fault = flaw;
        } else if let Some(path) = paths.get(&finding.task) {
            write_finding(path, flaw)?;
        }
    }
    match fault {
        Some(fault) => Err(anyhow!("{fault}, while {title}").into()),
        None => Ok(()),
    }
}

/// A new prompt or title changes nothing that validation sees.
fn finding_path(runner: &BatchRunner, draft: &Draft) -> anyhow::Result<PathBuf> {
    let TaskTexts {
        protected,
        deliverable,
        ..
    } = &draft.texts;
    let key = Digest::of_json(&(
        runner.bundles.put_tree(&draft.files)?,
        draft.form.test(),
        protected,
        deliverable,
    ));
    Ok(runner
        .folder
        .join("validated")
        .join(format!("{}.json", key.short())))
}

fn write_finding(path: &Path, flaw: Option<String>) -> Result<(), Problem> {
    let finding = Validated {
        format_version: format::GENERATION,
        flaw: flaw.map(|flaw| clip(&flaw, 1000).to_owned()),
    };
    write_json(path, &finding).map_err(|error| Problem::unwritable(path, error))
}

fn read_finding(path: &Path) -> Result<Option<String>, Error> {
    let finding: Validated = fs::read(path)
        .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
        .map_err(|error| Problem::at(path, error, "remove it"))?;
    Ok(finding.flaw)
}

/// Has the judge grade each reference document by its own rubric.
async fn missed_criteria(
    runner: &mut BatchRunner,
    tested: &ConfiguredAgent,
    drafts: &[&Draft],
) -> Result<Vec<Option<String>>, Error> {
    let mut tasks = Vec::new();
    for &draft in drafts {
        let mut solved = Draft {
            form: Form::Writing,
            ..draft.clone()
        };
        solved
            .files
            .overlay(&draft.files.subtree("solution").under("repo"));
        let mut task = load(runner, &solved).map_err(|flaw| anyhow!(flaw))?;
        task.graders.retain(|grader| grader.check.needs_judge());
        tasks.push(task);
    }
    let title = "judging the reference documents";
    let results = runner
        .run(&tested.only_judging(), "rubric", title, &tasks)
        .await?;
    let missed = results.iter().map(|result| {
        let grades = &result.evidence.grading.graders;
        let grade = grades.iter().find(|grade| !grade.pass)?;
        Some(format!(
            "the solution fails `{}`: {}",
            grade.name,
            clip(&grade.evidence, 500)
        ))
    });
    Ok(missed.collect())
}
