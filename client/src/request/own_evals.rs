//! The evals that a run's skills come with.

use std::path::{Path, PathBuf};

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Problem, Task};
use skilltrial_formats::{Intake, RoutedPrompt, has_evals, read_prompts};

use crate::{
    Client,
    request::{
        arms::{is_a_source, read_arms, wanted_arms},
        assets::scratch_store,
        intake::{read_folder, read_with},
        options::{OwnEvals, RunOptions},
        sources::{Fetcher, Place, Wanted},
    },
};

/// Which of the named skills have evals that can compare them with a baseline.
///
/// Versions of one skill share the evals of the last that is named.
pub fn find_own_evals(client: &Client, options: &RunOptions) -> Result<Vec<OwnEvals>, Problem> {
    let (_scratch, bundles) = scratch_store()?;
    // What it notes is said when the run reads the same files.
    let mut intake = Intake::new(&bundles);
    let mut fetcher = Fetcher::new(client, options);
    let mut skills = options.all_skills();
    skills.retain(|skill| is_a_source(skill));
    let mut names = Vec::new();
    let mut with_evals = Vec::new();
    for skill in &skills {
        let found = match only_source(skill, options)? {
            Some(source) => source.read_folder(&mut fetcher, &mut intake, examine)?,
            None => None,
        };
        let (name, has_evals) = found.unwrap_or((skill.clone(), false));
        if has_evals {
            with_evals.retain(|(other, _)| *other != name);
            with_evals.push((name.clone(), skill.clone()));
        }
        names.push(name);
    }

    let mut ids = Vec::new();
    if !with_evals.is_empty() && names.iter().any(|name| *name != names[0]) {
        let options = RunOptions {
            skills,
            ..options.clone()
        };
        let arms = read_arms(client, &options, &[], &mut intake)?;
        ids.extend(arms.into_iter().map(|arm| arm.id));
    }
    let mut found = Vec::new();
    for (name, skill) in with_evals {
        let versions = ids.iter().zip(&names).filter(|(_, other)| **other == name);
        let arms = versions.map(|(id, _)| id.clone()).collect();
        found.push(OwnEvals { skill, arms });
    }
    Ok(found)
}

/// The folder's name, and whether it has evals that are more than a trigger set.
fn examine(folder: &Path, intake: &mut Intake) -> Result<(String, bool), Problem> {
    let real = folder.canonicalize().unwrap_or_default();
    let name = real
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    if !has_evals(folder) {
        return Ok((name, false));
    }
    // Evals that can't be read are an error of the run, and no reason to pay for other tasks.
    let can_compare = match read_folder(folder, &[], intake) {
        Ok(tasks) => tasks.iter().any(|task| task.should_trigger().is_none()),
        Err(_) => true,
    };
    Ok((name, can_compare))
}

/// `None` for an arm of several sources, as in `a+b`.
fn only_source(skill: &str, options: &RunOptions) -> Result<Option<Wanted>, Problem> {
    let mut sources = sources_of(skill, options)?;
    Ok((sources.len() == 1).then(|| sources.remove(0)))
}

fn sources_of(skill: &str, options: &RunOptions) -> Result<Vec<Wanted>, Problem> {
    let options = RunOptions {
        skills: vec![skill.to_owned()],
        ..options.clone()
    };
    Ok(wanted_arms(&options, &[], &mut Vec::new())?.concat())
}

/// The tasks of `options.own_evals`.
pub(crate) fn read_own_evals(
    client: &Client,
    options: &RunOptions,
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let mut fetcher = Fetcher::new(client, options);
    let mut all = Vec::new();
    for OwnEvals { skill, arms } in &options.own_evals {
        let Some(source) = only_source(skill, options)? else {
            continue;
        };
        let read = source.read_folder(&mut fetcher, intake, |folder, intake| {
            read_folder(folder, &options.tasks, intake)
        });
        for mut task in read.map_err(with_other_choices)?.into_iter().flatten() {
            if let Some(arm) = arms.first() {
                task.id = format!("{arm}/{}", task.id);
                task.cluster = format!("{arm}/{}", task.cluster);
                task.written_for.clone_from(arms);
            }
            all.push(task);
        }
    }
    Ok(all)
}

fn with_other_choices(mut problem: Problem) -> Problem {
    if !problem.remedy.ends_with('?') {
        problem.remedy.push('.');
    }
    problem.remedy += " These are the skill's own evals, and --tasks chooses among them. \
        For other tasks, name a built-in suite with --suite, or have a model write some with --suite generated";
    problem
}

/// The folder that all of a run's tasks are the evals of, if that is on this machine.
pub(crate) fn local_evals(options: &RunOptions) -> Option<PathBuf> {
    let [only] = &options.own_evals[..] else {
        return None;
    };
    let source = only_source(&only.skill, options).ok()??;
    match source.place {
        Place::Local(path) if only.arms.is_empty() => {
            Some(path.join(source.install.path.unwrap_or_default()))
        }
        _ => None,
    }
}

/// The prompts of `options.tasks_dir`, or else of the evals and trigger sets of its skills.
/// Their files go into `bundles`.
pub fn read_routed_prompts(
    client: &Client,
    options: &RunOptions,
    bundles: &BlobStore,
) -> Result<Vec<RoutedPrompt>, Problem> {
    read_with(client, bundles, options, |intake| {
        if let Some(path) = &options.tasks_dir {
            return read_prompts(path, intake);
        }
        let mut fetcher = Fetcher::new(client, options);
        let mut prompts = Vec::new();
        for skill in &options.skills {
            for source in sources_of(skill, options)? {
                prompts.extend(
                    source
                        .read_folder(&mut fetcher, intake, read_prompts)?
                        .into_iter()
                        .flatten(),
                );
            }
        }
        Ok(prompts)
    })
}
