//! Reads the skills, tasks and models from which a program puts a side run together.

use std::path::{Path, PathBuf};

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Arm, Caveat, Problem, Purpose, RunSpec, Task};

use crate::{
    Client,
    plan::{models::choose_models, prepare::spec_of, task_fit::check_graders_can_work},
    request::{
        arms::{read_arms, wanted_arms},
        assets,
        intake::{read_folder, read_with},
        options::RunOptions,
        provider::Keys,
        sources::Place,
        suites::read_tasks,
    },
};

/// The arms that `options` names, without the baseline, and how they differ from their
/// sources. Their files go into `bundles`.
pub fn read_skills(
    client: &Client,
    options: &RunOptions,
    bundles: &BlobStore,
) -> Result<(Vec<Arm>, Vec<Caveat>), Problem> {
    let options = &RunOptions {
        skills: options.all_skills(),
        ..options.clone()
    };
    read_with(client, bundles, options, |intake| {
        let arms = read_arms(client, options, &[], intake)?;
        Ok((arms, intake.caveats.clone()))
    })
}

/// For each arm of [`read_skills`], in order: the paths of those of its skills that are on this machine.
pub fn local_paths_by_arm(options: &RunOptions) -> Result<Vec<Vec<PathBuf>>, Problem> {
    let options = &RunOptions {
        skills: options.all_skills(),
        ..options.clone()
    };
    let mut arms = Vec::new();
    for members in wanted_arms(options, &[], &mut Vec::new())? {
        let mut paths = Vec::new();
        for member in members {
            if let Place::Local(path) = member.place {
                paths.push(path.canonicalize().unwrap_or(path));
            }
        }
        arms.push(paths);
    }
    Ok(arms)
}

/// The tasks in a folder. Their files go into `bundles`.
pub fn read_task_folder(
    client: &Client,
    folder: &Path,
    bundles: &BlobStore,
) -> Result<Vec<Task>, Problem> {
    read_with(client, bundles, &RunOptions::default(), |intake| {
        read_folder(folder, &[], intake)
    })
}

/// The tasks that `options` chooses. Their files go into `bundles`.
pub fn read_chosen_tasks(
    client: &Client,
    options: &RunOptions,
    bundles: &BlobStore,
) -> Result<Vec<Task>, Problem> {
    let scratch = assets::scratch()?;
    read_with(client, bundles, options, |intake| {
        read_tasks(client, options, None, scratch.path(), intake)
    })
}

/// The models and prices of a run of this task, or why it could not be run. It needs no key.
pub fn resolve_models(options: &RunOptions, task: Task) -> Result<RunSpec, Problem> {
    let mut spec = spec_of(options, Purpose::Measure, vec![Arm::baseline()], vec![task])?;
    choose_models(&mut spec, options, &Keys::Promised)?;
    check_graders_can_work(&spec)?;
    Ok(spec)
}
