//! The machines that a task works and is graded on.
//!
//! Invariant: the skills that a task ships reach no image and no workspace, or its baseline would
//! have them.

use std::path::{Path, PathBuf};

use skilltrial_bundle::{Node, Tree, is_inside};
use skilltrial_domain::{
    Build, Digest, Environment, GradingPlace, HealthCheck, Problem, Skill, TEST_SCRIPT, Variable,
};

use super::{
    Definition, compose,
    config::MachineTable,
    dockerfile::{self, DOCKERFILE},
    files::normalise,
    values::{Mebibytes, Size},
};
use crate::{
    intake::Intake,
    paths::{checked_entry, find_entry, has_entry, read_folder},
    skill::read_task_skills,
};

const DEFAULT_BUILD_TIMEOUT_SEC: u64 = 600;
const SKILLS: &str = "skills";

/// What `environment/` and `[environment]` come to.
pub(super) struct Machine {
    pub image: Option<String>,
    pub environment: Environment,
    pub workspace: Option<Digest>,
    pub skills: Option<Skill>,
}

pub(super) fn for_agent(definition: &Definition, intake: &mut Intake) -> Result<Machine, Problem> {
    let Definition {
        folder: task,
        path,
        config,
        ..
    } = definition;
    let table = &config.environment;
    let found = checked_entry(task, "environment")?;
    let mut tree = match &found {
        Some(folder) => read_folder(folder)?,
        None => Tree::default(),
    };
    let folder = found.unwrap_or_else(|| task.join("environment"));
    let dockerfile = normalise(&mut tree, &folder, DOCKERFILE, false)?;
    normalise(&mut tree, &folder, compose::FILE, false)?;
    let skills = take_skills(&mut tree, &folder, dockerfile.as_deref(), intake)?;

    // The published image was built with the skills in it.
    let must_build = skills.is_some() && dockerfile.is_some();
    let published = table.docker_image.as_ref().or(config.image.as_ref());
    let image = if must_build {
        None
    } else {
        published.map(|image| image.0.clone())
    };
    if image.is_none() && dockerfile.is_none() {
        let remedy = "add environment/Dockerfile, or name a `docker_image` under [environment]";
        return Err(Problem::at(path, "the task has no image", remedy));
    }
    let copies_skills = dockerfile
        .as_deref()
        .is_some_and(|text| skill_sources(text).next().is_some());
    let expects_skills = skills.is_some() || copies_skills;
    if (table.skills_dir.is_some() && skills.is_none()) || (image.is_some() && expects_skills) {
        let note = "its image may hold skills, which every arm could read, the baseline too; \
            to compare with none, build from a Dockerfile and keep them in environment/skills";
        intake.note(path, note);
    }
    let is_workspace = dockerfile.is_none() && !has_entry(&folder, compose::FILE);
    let context = if image.is_none() {
        Some(pin(&tree, &folder, intake)?)
    } else {
        None
    };
    let workspace = if is_workspace && !tree.is_empty() {
        Some(pin(&tree, &folder, intake)?)
    } else {
        None
    };
    let environment = describe(table, path, &folder, image.as_deref(), context, intake)?;
    Ok(Machine {
        image,
        environment,
        workspace,
        skills,
    })
}

/// The place of a separate verifier, and whether its image has the tests.
pub(super) fn for_verifier(
    definition: &Definition,
    agent_machine: &Machine,
    intake: &mut Intake,
) -> Result<(GradingPlace, bool), Problem> {
    let Definition {
        folder: task,
        path,
        config,
        tests,
        ..
    } = definition;
    let own = config.verifier.environment.as_ref();
    let mut folder = part_path(task, tests)?;
    let mut image = own
        .and_then(|own| own.docker_image.clone())
        .map(|image| image.0);
    let mut context = None;
    if image.is_none() && (has_entry(&folder, DOCKERFILE) || has_entry(&folder, compose::FILE)) {
        let mut tree = read_folder(&folder)?;
        normalise(&mut tree, &folder, TEST_SCRIPT, true)?;
        normalise(&mut tree, &folder, DOCKERFILE, false)?.ok_or_else(|| {
            Problem::at(
                &folder,
                "has no Dockerfile",
                "add a Dockerfile that builds the verifier's image",
            )
        })?;
        context = Some(intake.pin(&tree, &folder)?);
    }
    let has_tests = image.is_some() || context.is_some();
    if !has_tests {
        if agent_machine.workspace.is_some() {
            let cause = "a separate verifier cannot be given the files in environment/";
            return Err(Problem::at(
                path,
                cause,
                "copy them in with an environment/Dockerfile",
            ));
        }
        folder = part_path(task, "environment")?;
        image.clone_from(&agent_machine.image);
        context = agent_machine
            .environment
            .build
            .clone()
            .map(|build| build.context);
    }
    let table = own.unwrap_or(&config.environment);
    let environment = describe(table, path, &folder, image.as_deref(), context, intake)?;
    Ok((
        GradingPlace::Separate {
            image,
            environment: Box::new(environment),
        },
        has_tests,
    ))
}

/// Where a part of the task is, or would be.
fn part_path(task: &Path, name: &str) -> Result<PathBuf, Problem> {
    Ok(checked_entry(task, name)?.unwrap_or_else(|| task.join(name)))
}

fn is_skill_file(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
}

/// Pins what every arm gets.
fn pin(tree: &Tree, folder: &Path, intake: &mut Intake) -> Result<Digest, Problem> {
    if let Some((path, _)) = tree.iter().find(|(path, _)| is_skill_file(path)) {
        let note = "is outside environment/skills, so every arm may read it, the baseline too";
        intake.note(&folder.join(path), note);
    }
    intake.pin(tree, folder)
}

/// What a Dockerfile copies from `skills`.
fn skill_sources(dockerfile: &str) -> impl Iterator<Item = String> + use<> {
    let sources = dockerfile::sources(dockerfile)
        .into_iter()
        .map(|(_, source)| source);
    sources.filter(|source| Path::new(source).starts_with(SKILLS) && is_inside(source))
}

/// Takes the skills out of `tree`, and leaves the empty folders that the Dockerfile needs.
fn take_skills(
    tree: &mut Tree,
    folder: &Path,
    dockerfile: Option<&str>,
    intake: &mut Intake,
) -> Result<Option<Skill>, Problem> {
    let place = find_entry(folder, SKILLS).unwrap_or(SKILLS.to_owned());
    if let Some(Node::Link(_)) = tree.get(&place) {
        let remedy = "move what it points to here, so that it can be kept from the baseline";
        return Err(Problem::at(&folder.join(&place), "is a link", remedy));
    }
    let shipped = tree.subtree(&place);
    let has_skills = shipped.iter().any(|(path, _)| is_skill_file(path));
    if !has_skills
        && shipped
            .iter()
            .any(|(path, node)| node.content().is_some() && !path.starts_with('.'))
    {
        let note = "has no SKILL.md, so it is taken for the task's data, and every arm gets it";
        intake.note(&folder.join(&place), note);
        return Ok(None);
    }
    if has_skills {
        tree.remove(&place);
    }
    for source in dockerfile.into_iter().flat_map(skill_sources) {
        let inside = source.get(SKILLS.len() + 1..).unwrap_or_default();
        if has_skills && shipped.content(inside).is_some() {
            let cause = format!("copies `{source}`, which the baseline must not have");
            let remedy = "move that file out of skills/ if the task needs it, or remove the line";
            return Err(Problem::at(&folder.join(DOCKERFILE), cause, remedy));
        }
        if !tree.has(&source) && !source.contains(['*', '?', '[', '$']) {
            tree.insert(source, Node::Folder);
        }
    }
    // Only where it may be wanted, since `COPY . .` would put it among the task's files.
    if dockerfile.is_some_and(|text| has_skills || text.contains(SKILLS))
        && tree.get(SKILLS).is_none()
    {
        tree.insert(SKILLS, Node::Folder);
    }
    if !has_skills {
        return Ok(None);
    }
    read_task_skills(folder, &place, intake).map(Some)
}

/// The machine that `table`, in the file at `path`, and any Compose file in `folder` describe.
fn describe(
    table: &MachineTable,
    path: &Path,
    folder: &Path,
    image: Option<&str>,
    context: Option<Digest>,
    intake: &mut Intake,
) -> Result<Environment, Problem> {
    let workdir = table.workdir.clone().map(|workdir| workdir.0);
    if workdir
        .as_ref()
        .is_some_and(|workdir| !workdir.starts_with('/'))
    {
        return Err(Problem::at(
            path,
            "`workdir` is a relative path",
            "begin it with `/`",
        ));
    }
    if table
        .healthcheck
        .as_ref()
        .is_some_and(|check| check.command.trim().is_empty())
    {
        return Err(Problem::at(
            path,
            "`healthcheck` has no `command`",
            "give it one",
        ));
    }
    let mut env = compose::variables(folder, image, &table.env.0, intake)?;
    for name in &table.required_env {
        env.insert(
            name.0.clone(),
            Variable::Host {
                name: name.0.clone(),
                default: None,
            },
        );
    }
    env.extend(table.env.0.clone());
    let timeout_sec = table
        .build_timeout_sec
        .map_or(DEFAULT_BUILD_TIMEOUT_SEC, |limit| limit.0);
    Ok(Environment {
        build: context.map(|context| Build {
            context,
            timeout_sec,
        }),
        workdir,
        env,
        cpus: table.cpus.map(|cpus| cpus.0),
        memory_mb: size_in_mb("memory", table.memory_mb, table.memory, path)?,
        storage_mb: size_in_mb("storage", table.storage_mb, table.storage, path)?,
        health_check: table.healthcheck.as_ref().map(|check| HealthCheck {
            command: check.command.clone(),
            interval_ms: check.interval_sec.map_or(5000, |pause| pause.0),
            timeout_ms: check.timeout_sec.map_or(30, |limit| limit.0) * 1000,
            start_period_ms: check.start_period_sec.map_or(0, |pause| pause.0),
            start_interval_ms: check.start_interval_sec.map_or(5000, |pause| pause.0),
            retries: check.retries.map_or(3, Into::into),
        }),
        ..Environment::default()
    })
}

/// A size may be given as `KEY_mb`, in the older way as `KEY`, or as both if they agree.
fn size_in_mb(
    key: &str,
    new: Option<Mebibytes>,
    old: Option<Size>,
    path: &Path,
) -> Result<Option<u32>, Problem> {
    let old = old.map(|size| size.0);
    if new.is_some() && old.is_some() && new != old {
        let cause = format!("`{key}` and `{key}_mb` differ");
        return Err(Problem::at(path, cause, "keep one of them"));
    }
    Ok(new.or(old).map(|size| size.0))
}
