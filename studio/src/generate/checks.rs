//! Whether a draft can be read, fails as it stands and passes with its solution.

use std::{fs, path::PathBuf};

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

use super::draft::{Draft, Form, Sheet};
use crate::{batches::BatchRunner, hand::ConfiguredAgent, task_folder};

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
    task_folder::load(runner, &draft.id, &draft.folder())
}

/// Each draft's flaw, if it has one. `tested` is the agent whose judge grades rubrics.
pub(super) async fn flaws(
    runner: &mut BatchRunner<'_>,
    tested: &ConfiguredAgent,
    drafts: &[Draft],
) -> Result<Vec<Option<String>>, Error> {
    let mut flaws = flaws_in_files(runner, &tested.options, drafts).await?;
    let is_due = |place: &usize| flaws[*place].is_none() && drafts[*place].sheet.rubric.is_some();
    let due = Vec::from_iter((0..drafts.len()).filter(is_due));
    let missed = missed_criteria(runner, tested, due.iter().map(|place| &drafts[*place])).await?;
    due.into_iter()
        .zip(missed)
        .for_each(|(place, flaw)| flaws[place] = flaw);
    Ok(flaws)
}

async fn flaws_in_files(
    runner: &BatchRunner<'_>,
    options: &RunOptions,
    drafts: &[Draft],
) -> Result<Vec<Option<String>>, Error> {
    let scratch = scratch()?;
    let mut places = Vec::new();
    let mut due = Vec::new();
    for draft in drafts {
        let place = place_of(runner, draft)?;
        if !place.exists() {
            match load(runner, draft) {
                Ok(_) => {
                    let folder = scratch.path().join(&draft.id);
                    draft
                        .folder()
                        .write_all(&folder)
                        .map_err(|it| Problem::unwritable(&folder, it))?;
                    due.push((&draft.id, place.clone()));
                }
                Err(flaw) => keep(&place, Some(flaw))?,
            }
        }
        places.push(place);
    }
    if !due.is_empty() {
        let mut options = options.clone();
        options.tasks_dir = Some(scratch.path().to_owned());
        options.trials = REPEATS;
        let title = format!("validating {}, for free", counted(due.len(), "task"));
        let mut fault = None;
        for finding in runner.titled(&title).validate(&options).await?.tasks {
            let flaw = (!finding.valid).then(|| finding.flaws.join("; "));
            // Only a task's own tools can cause a fault. Any other must not cost a paid task.
            if finding.fault
                && !finding
                    .flaws
                    .iter()
                    .any(|flaw| flaw.contains("mock/tools.mjs"))
            {
                fault = flaw;
            } else if let Some((_, place)) = due.iter().find(|(id, _)| **id == finding.task) {
                keep(place, flaw)?;
            }
        }
        fault.map_or(Ok(()), |fault| Err(anyhow!("{fault}, while {title}")))?;
    }
    let read = |place: &PathBuf| {
        let finding = fs::read(place).and_then(|it| Ok(serde_json::from_slice::<Validated>(&it)?));
        Ok(finding
            .map_err(|error| Problem::at(place, error, "remove it"))?
            .flaw)
    };
    places.iter().map(read).collect()
}

/// A new prompt or title changes nothing that validation sees.
fn place_of(runner: &BatchRunner, draft: &Draft) -> anyhow::Result<PathBuf> {
    let Sheet {
        protected,
        deliverable,
        ..
    } = &draft.sheet;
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

fn keep(place: &std::path::Path, flaw: Option<String>) -> Result<(), Problem> {
    let flaw = flaw.map(|flaw| clip(&flaw, 1000).to_owned());
    write_json(
        place,
        &Validated {
            format_version: format::GENERATION,
            flaw,
        },
    )
    .map_err(|error| Problem::unwritable(place, error))
}

/// Has the judge grade each reference document by its own rubric.
async fn missed_criteria(
    runner: &mut BatchRunner<'_>,
    tested: &ConfiguredAgent,
    drafts: impl Iterator<Item = &Draft>,
) -> Result<Vec<Option<String>>, Error> {
    let mut tasks = Vec::new();
    for draft in drafts {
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
    let results = runner
        .run(
            &tested.only_judging(),
            ("rubric", "judging the reference documents"),
            &tasks,
        )
        .await?;
    let missed = results.iter().map(|result| {
        let grade = result
            .evidence
            .grading
            .graders
            .iter()
            .find(|grade| !grade.pass)?;
        Some(format!(
            "the solution fails `{}`: {}",
            grade.name,
            clip(&grade.evidence, 500)
        ))
    });
    Ok(missed.collect())
}
