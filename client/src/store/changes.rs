//! Finds which of a run's skills, tasks or trials have changed since it began.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf, absolute},
};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{Arm, Problem, RunSpec, Skill, Task, format};
use skilltrial_formats::{Install, Intake, read_source_for, read_suite};

use crate::{
    Client,
    files::write_json,
    plan::run_plan::Draft,
    request::{
        arms::wanted_arms,
        intake::read_with,
        options::RunOptions,
        own_evals::local_evals,
        sources::{Place, Wanted},
    },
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

impl LocalSkill {
    fn of(Wanted { id, place, install }: Wanted) -> Option<Self> {
        let Place::Local(path) = place else {
            return None;
        };
        let path = absolute(path).ok()?;
        if id.is_none() && install == Install::default() {
            Some(Self::Whole(path))
        } else {
            Some(Self::Part { path, install, id })
        }
    }
}

/// A name that works from any folder, if it is that of a file.
fn absolute_if_exists(name: &str) -> String {
    match absolute(name) {
        Ok(path) if path.exists() => path.display().to_string(),
        _ => name.to_owned(),
    }
}

impl Sources {
    pub fn of(options: &RunOptions, tasks: &[Task]) -> Self {
        let wanted =
            wanted_arms(&options.with_all_sources(), tasks, &mut Vec::new()).unwrap_or_default();
        let skills = wanted.into_iter().flatten().filter_map(LocalSkill::of);
        let script = options
            .provider
            .as_ref()
            .and_then(|name| name.split_once(':'));
        Self {
            format_version: format::SOURCES,
            skills: skills.collect(),
            tasks_dir: options
                .tasks_dir
                .clone()
                .or_else(|| local_evals(options))
                .map(|folder| absolute_if_exists(&folder.to_string_lossy()).into()),
            provider: script.map(|(name, file)| format!("{name}:{}", absolute_if_exists(file))),
        }
    }

    pub fn write(&self, folder: &Path) -> Result<(), Problem> {
        write_json(&folder.join(SOURCES), self).map_err(|error| Problem::unwritable(folder, error))
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(SOURCES)).ok()?).ok()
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
    let compared = read_with(&Client::default(), &draft.bundles, &options, |intake| {
        compare_sources(skills, options.tasks_dir.as_deref(), stored, intake)
    });
    Ok(compared
        .unwrap_or_else(|problem| Some(format!("a source, which can't be read now ({problem}),"))))
}

fn compare_sources(
    skills: Vec<LocalSkill>,
    tasks_dir: Option<&Path>,
    stored: &RunSpec,
    intake: &mut Intake,
) -> Result<Option<String>, Problem> {
    for skill in skills {
        let (path, install, id) = match skill {
            LocalSkill::Whole(path) => (path, Install::default(), None),
            LocalSkill::Part { path, install, id } => (path, install, id),
        };
        if path.is_absolute() && path.exists() {
            let found = read_source_for(&stored.tasks, &path, &install, id.as_deref(), intake)?;
            let mut skills = found.skills.iter().chain(found.alone.values());
            if !skills.all(|skill| has_skill(stored, skill)) {
                return Ok(Some(format!("the skill `{}`", found.id)));
            }
        }
    }
    let Some(tasks_dir) = tasks_dir.filter(|folder| folder.exists()) else {
        return Ok(None);
    };
    let ids: Vec<_> = stored.tasks.iter().map(|task| task.id.clone()).collect();
    let tasks = read_suite(tasks_dir, &ids, intake)?;
    Ok(changed_task(&stored.tasks, &tasks))
}

fn has_skill(spec: &RunSpec, skill: &Skill) -> bool {
    let mut skills = spec.arms.iter().flat_map(Arm::all_skills);
    skills.any(|own| own.kind == skill.kind && own.bundle == skill.bundle)
}

/// The first thing that `now` changes or lacks. It may have more trials, tasks and arms.
pub(crate) fn changed_design(stored: &RunSpec, now: &RunSpec) -> Option<String> {
    let settings = [
        ("the command that started it", stored.purpose != now.purpose),
        ("--shard", stored.shard != now.shard),
        ("--until-decided", stored.until_decided != now.until_decided),
        ("--margin", stored.margin != now.margin),
        ("--baseline", stored.baseline != now.baseline),
        ("--allow-broken", stored.allow_broken != now.allow_broken),
    ];
    changed_arm(stored, now)
        .or_else(|| changed_task(&stored.tasks, &now.tasks))
        .or_else(|| changed_surroundings(stored, now))
        .or_else(|| first_changed(settings))
}

/// The first aspect that is marked as different.
pub(crate) fn first_changed<const N: usize>(aspects: [(&str, bool); N]) -> Option<String> {
    aspects
        .into_iter()
        .find_map(|(aspect, differs)| differs.then(|| aspect.to_owned()))
}

fn changed_arm(stored: &RunSpec, now: &RunSpec) -> Option<String> {
    let has_setups = stored.has_arm_setups() || now.has_arm_setups();
    let noun = if has_setups { "arm" } else { "skill" };
    for arm in &stored.arms {
        let Some(new) = now.arms.iter().find(|new| new.id == arm.id) else {
            return Some(format!("the list of {noun}s"));
        };
        let mut tasks = stored.tasks.iter();
        if !tasks.all(|task| stored.arm_on(arm, task).is_same_as(&now.arm_on(new, task))) {
            return Some(format!("the {noun} `{}`", arm.id));
        }
    }
    None
}

fn changed_task(stored: &[Task], now: &[Task]) -> Option<String> {
    let now = by_id(now);
    for task in stored {
        match now.get(&task.id) {
            Some(new) if task.is_read_like(new) => {}
            Some(_) => return Some(format!("the task `{}`", task.id)),
            None => return Some("the list of tasks".to_owned()),
        }
    }
    None
}

/// What the run, and not a task's own files, gives that task.
fn changed_surroundings(stored: &RunSpec, now: &RunSpec) -> Option<String> {
    let tasks = by_id(&now.tasks);
    for task in &stored.tasks {
        let new = tasks.get(&task.id)?;
        if stored.image_of(task) != now.image_of(new) {
            return Some("the image, with its set-up and the skills' packages,".to_owned());
        }
        // A new arm's skill may be in a task's workspace, where the earlier trials had it.
        if now.arms.len() > stored.arms.len() && task.without != new.without {
            return Some(format!("what is taken out of the task `{}`", task.id));
        }
    }
    None
}

fn by_id(tasks: &[Task]) -> BTreeMap<&String, &Task> {
    tasks.iter().map(|task| (&task.id, task)).collect()
}
