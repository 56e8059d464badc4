//! `--keep`: writes out each trial's workspace as its agent left it, to look into by hand.

use std::{fs, path::Path};

use anyhow::Context;
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{Evidence, HIDDEN_FOLDER, PROCESS_SANDBOX, Task, TaskForm};
use skilltrial_report::{Meta, Row};

use crate::{
    request::baseline::cleaned_workspace,
    store::{
        layout::trial_name,
        reading::{read_evidence, read_spec},
    },
};

const KEPT: &str = "kept";

/// Writes them into the folder of a run that has ended, and returns how to use them.
pub(crate) fn keep_workspaces(folder: &Path, meta: &Meta) -> anyhow::Result<String> {
    let (spec, blobs) = read_spec(folder, meta)?;
    let mut example = None;
    for result in read_evidence(folder, meta)? {
        let (Some(row), Some((_, task))) = (Row::new(&spec, &result), spec.locate(result.trial))
        else {
            continue;
        };
        if result.evidence.files.changes.is_none() {
            continue;
        }
        let place = folder
            .join(KEPT)
            .join(trial_name(&row, result.trial.arm, result.trial.task));
        // One that is there already may have the user's own edits.
        if !place.exists() {
            fs::create_dir_all(&place)?;
            workspace_of(task, &result.evidence, &blobs)?.write_files(&place)?;
        }
        if is_whole(task) && (example.is_none() || !row.pass) {
            example = Some(command_to_enter(&place, task, &result.evidence, meta)?);
        }
    }
    let kept = folder.join(KEPT);
    Ok(match example {
        Some(command) => format!(
            "each trial's workspace, with its hidden tests, is in {}. To look into one: {command}",
            kept.display()
        ),
        None => format!(
            "the files that each trial changed are in {}",
            kept.display()
        ),
    })
}

/// A scaffold or an image makes the rest of a workspace only inside the sandbox.
fn is_whole(task: &Task) -> bool {
    task.scaffold.is_none() && !matches!(task.form(), TaskForm::Machine(..))
}

fn workspace_of(task: &Task, evidence: &Evidence, blobs: &BlobStore) -> std::io::Result<Tree> {
    let mut files = cleaned_workspace(task, blobs)?;
    files.overlay(&blobs.tree_or_empty(evidence.files.changes.as_ref())?);
    if is_whole(task) {
        files.overlay(
            &blobs
                .tree_or_empty(task.hidden.as_ref())?
                .under(HIDDEN_FOLDER),
        );
    }
    Ok(files)
}

/// The files are an agent's, so the command runs nothing of theirs outside a container.
fn command_to_enter(
    place: &Path,
    task: &Task,
    evidence: &Evidence,
    meta: &Meta,
) -> anyhow::Result<String> {
    let place = std::path::absolute(place)?.display().to_string();
    let image = task.image.as_ref().or(evidence.image.as_ref());
    let mount = format!("{place}:/workspace");
    let words = match image {
        Some(image) if meta.sandbox != PROCESS_SANDBOX => {
            vec![
                "docker",
                "run",
                "--rm",
                "-it",
                "--network",
                "none",
                "-v",
                &mount,
                "-w",
                "/workspace",
                "--entrypoint",
                "sh",
                "--",
                image,
            ]
        }
        _ => vec!["cd", &place],
    };
    shlex::try_join(words).context("the folder's name can't be quoted")
}
