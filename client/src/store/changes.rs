//! Finds which of a run's skills, tasks or trials have changed since it began.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf, absolute},
};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{Arm, BASELINE, Problem, RunSpec, Skill, Task, format};
use skilltrial_formats::{Install, Intake, read_source, read_suite};

use crate::{
    Client,
    files::write_json,
    plan::run_plan::Draft,
    request::{arms::wanted_arms, intake::read_with, options::RunOptions, sources::Place},
};

const SOURCES: &str = "state/sources.json";

/// Where a run's skills and tasks were read from. It is kept out of `meta.json`, which is published.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Sources {
    format_version: u32,
    /// Only those on this machine. A fetched skill stays at the commit that the run stored.
    skills: Vec<LocalSkill>,
    pub tasks_dir: Option<PathBuf>,
    /// What was kept out of the skills' bundles, as it must be again.
    provider: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum LocalSkill {
    Whole(PathBuf),
    Part {
        path: PathBuf,
        install: Install,
        id: Option<String>,
    },
}

impl Sources {
    pub fn of(options: &RunOptions, tasks: &[Task]) -> Self {
        let wanted = wanted_arms(options, tasks, &mut Vec::new()).unwrap_or_default();
        let skills = wanted.into_iter().flatten().filter_map(|wanted| {
            let Place::Local(path) = wanted.place else {
                return None;
            };
            let path = absolute(path).ok()?;
            let install = wanted.install;
            let id = wanted.id;
            Some(match id.is_none() && install == Install::default() {
                true => LocalSkill::Whole(path),
                false => LocalSkill::Part { path, install, id },
            })
        });
        let from_anywhere = |name: &str| match absolute(name) {
            Ok(path) if path.exists() => path.display().to_string(),
            _ => name.to_owned(),
        };
        let script = options
            .provider
            .as_ref()
            .and_then(|name| name.split_once(':'));
        Self {
            format_version: format::SOURCES,
            skills: skills.collect(),
            tasks_dir: options
                .tasks_dir
                .as_ref()
                .map(|folder| from_anywhere(&folder.to_string_lossy()).into()),
            provider: script.map(|(name, file)| format!("{name}:{}", from_anywhere(file))),
        }
    }

    pub fn write(&self, folder: &Path) -> Result<(), Problem> {
        write_json(&folder.join(SOURCES), self).map_err(|error| Problem::unwritable(folder, error))
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(SOURCES)).ok()?).ok()
    }
}

/// The first skill or task whose files are not what they were. Those that are gone don't count.
pub(crate) fn changed_source(folder: &Path, stored: &RunSpec) -> Result<Option<String>, Problem> {
    let Sources {
        skills,
        tasks_dir,
        provider,
        ..
    } = Sources::read(folder).unwrap_or_default();
    let options = RunOptions {
        tasks_dir,
        provider,
        out: Some(folder.to_owned()),
        ..RunOptions::default()
    };
    let draft = Draft::new()?;
    let is_stored = |now: &Skill| {
        let mut skills = stored.arms.iter().flat_map(Arm::all_skills);
        skills.any(|skill| (skill.kind, &skill.bundle) == (now.kind, &now.bundle))
    };
    let compare = |intake: &mut Intake| {
        for skill in skills {
            let (path, install, id) = match skill {
                LocalSkill::Whole(path) => (path, Install::default(), None),
                LocalSkill::Part { path, install, id } => (path, install, id),
            };
            if path.is_absolute() && path.exists() {
                let found = read_source(&path, &install, id.as_deref(), intake)?;
                if !found.skills.iter().all(is_stored) {
                    return Ok(Some(format!("the skill `{}`", found.id)));
                }
            }
        }
        let Some(tasks_dir) = options.tasks_dir.as_ref().filter(|folder| folder.exists()) else {
            return Ok(None);
        };
        let ids: Vec<_> = stored.tasks.iter().map(|task| task.id.clone()).collect();
        Ok(changed_task(
            &stored.tasks,
            &read_suite(tasks_dir, &ids, intake)?,
        ))
    };
    let compared = read_with(&Client::default(), &draft.bundles, &options, compare);
    Ok(compared
        .unwrap_or_else(|problem| Some(format!("a source, which can't be read now ({problem}),"))))
}

/// The first difference in which trials the two have, or in how they are counted.
pub(crate) fn changed_design(stored: &RunSpec, now: &RunSpec) -> Option<String> {
    let settings = [
        ("the command that started it", stored.purpose != now.purpose),
        ("the image", images_by_task(stored) != images_by_task(now)),
        ("--trials", stored.rounds != now.rounds),
        ("--shard", stored.shard != now.shard),
        ("--until-decided", stored.until_decided != now.until_decided),
        ("--margin", stored.margin != now.margin),
        ("--allow-broken", stored.allow_broken != now.allow_broken),
    ];
    changed_skill(&stored.arms, &now.arms)
        .or_else(|| changed_task(&stored.tasks, &now.tasks))
        .or_else(|| first(settings))
}

fn images_by_task(spec: &RunSpec) -> BTreeMap<&String, Option<&String>> {
    let tasks = spec.tasks.iter();
    tasks
        .map(|task| (&task.id, task.image.as_ref().or(spec.image.as_ref())))
        .collect()
}

pub(crate) fn first<const N: usize>(aspects: [(&str, bool); N]) -> Option<String> {
    aspects
        .into_iter()
        .find_map(|(aspect, differs)| differs.then(|| aspect.to_owned()))
}

fn changed_skill(stored: &[Arm], now: &[Arm]) -> Option<String> {
    let by_id = |arms: &[Arm]| {
        arms.iter()
            .filter(|arm| arm.id != BASELINE)
            .map(|arm| (arm.id.clone(), arm.clone()))
            .collect()
    };
    changed("skill", &by_id(stored), &by_id(now))
}

fn changed_task(stored: &[Task], now: &[Task]) -> Option<String> {
    let by_id = |tasks: &[Task]| {
        tasks
            .iter()
            .map(|it| (it.id.clone(), it.as_read()))
            .collect()
    };
    changed("task", &by_id(stored), &by_id(now))
}

fn changed<T: PartialEq>(
    noun: &str,
    stored: &BTreeMap<String, T>,
    now: &BTreeMap<String, T>,
) -> Option<String> {
    match stored.keys().eq(now.keys()) {
        true => stored
            .keys()
            .find(|id| stored[*id] != now[*id])
            .map(|id| format!("the {noun} `{id}`")),
        false => Some(format!("the list of {noun}s")),
    }
}
