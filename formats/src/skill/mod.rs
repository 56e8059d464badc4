//! Reads a skill of any kind from the place that the user named.

mod alone;
mod folders;
mod install;
mod installer;
mod instructions;
mod kinds;
mod marketplace;
mod marks;
mod needs;
mod packages;
mod plugin;
mod project;
mod removal;
mod revision;
mod sets;
mod settings;
mod source;
mod untested;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

pub(crate) use alone::read_alone;
pub use install::Install;
pub use marketplace::ListedPlugin;
use marketplace::MARKETPLACE;
pub use needs::{Need, Strength, Tool, needs_of, programs_in, simple_commands};
pub use packages::Packages;
pub use removal::{Part, parts_of, without_part};
pub use revision::revised;
pub use sets::read_skill_set;
pub use settings::{Hook, Server, hooks_of, servers_of, with_variables};
use skilltrial_domain::{BASELINE, Problem, Skill, SkillKind, Task, text::slug};
use source::Source;

use crate::{
    intake::Intake,
    paths::{find_entry, name_of},
};

/// The id of the skills that belong to one task.
const TASK_SKILLS: &str = "task-skills";

/// What a file or folder holds: one skill, or a marketplace's plugins.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// Its name in results.
    pub id: String,
    /// An instructions file's own name, for when another file of its folder has that id too.
    pub own_name: Option<String>,
    /// The skills that are here.
    pub skills: Vec<Skill>,
    /// The plugins that a marketplace lists in other repositories.
    pub elsewhere: Vec<ListedPlugin>,
    /// In place of `skills`: each one whose evals are run, by its folder.
    pub alone: BTreeMap<String, Skill>,
}

/// Reads the one skill that `argument` names: a path, or `NAME@builtin`.
pub fn read_skill(argument: &str, intake: &mut Intake) -> Result<Skill, Problem> {
    if let Some(name) = argument.strip_suffix("@builtin") {
        return Ok(builtin(name));
    }
    let path = Path::new(argument);
    let Found {
        mut skills,
        elsewhere,
        ..
    } = read_source(path, &Install::default(), None, intake)?;
    if skills.len() == 1 && elsewhere.is_empty() {
        return Ok(skills.remove(0));
    }
    Err(Problem::at(
        path,
        "is a marketplace, not one skill",
        "name one plugin's or skill's folder",
    ))
}

/// As [`read_source`]. But if the tasks are the evals of its skills, it gives each of those alone.
pub fn read_source_for(
    tasks: &[Task],
    root: &Path,
    install: &Install,
    id: Option<&str>,
    intake: &mut Intake,
) -> Result<Found, Problem> {
    let owners: BTreeSet<_> = tasks
        .iter()
        .filter_map(|task| task.eval_of.as_ref())
        .collect();
    let inner = install.path.as_deref().unwrap_or_default();
    if !owners.is_empty() && root.join(inner).is_dir() {
        let source = Source::within(root, inner, intake)?;
        let id = slug(id.unwrap_or(&source.name()));
        let alone = alone::read_each(&source.folder.clone(), &owners, intake)?;
        if !alone.is_empty() {
            return Ok(Found {
                id,
                alone,
                ..Found::default()
            });
        }
    }
    read_source(root, install, id, intake)
}

/// Reads the part of `root` that `install` chooses. No link leads it out of `root`.
///
/// Without an `id` it goes by its folder, as in skillarena.
pub fn read_source(
    root: &Path,
    install: &Install,
    id: Option<&str>,
    intake: &mut Intake,
) -> Result<Found, Problem> {
    if !root.exists() {
        let remedy = "give the path of a plugin, a SKILL.md folder, a CLAUDE.md or a project";
        return Err(Problem::new(
            format!("there is no skill `{}`", root.display()),
            remedy,
        ));
    }
    let inner = install
        .path
        .as_deref()
        .unwrap_or_default()
        .trim_matches('/');
    let path = if inner.is_empty() {
        root.to_owned()
    } else {
        root.join(inner)
    };
    let file = path.is_file().then(|| name_of(&path));
    let parent = root.parent().filter(|parent| *parent != "");
    let mut source = if file.is_none() {
        Source::within(root, inner, intake)?
    } else if inner.is_empty() {
        Source::within(parent.unwrap_or(Path::new(".")), "", intake)?
    } else {
        Source::within(root, folders::parent_of(inner), intake)?
    };
    // A bare file name has no folder to go by.
    let bare_name = if parent.is_none() {
        own_name(root)
    } else {
        None
    };
    let given = id.or(install.plugin.as_deref()).map(slug);
    let own_name = if given.is_none() {
        own_name(&path)
    } else {
        None
    };
    let id = given.or(bare_name).unwrap_or_else(|| slug(&source.name()));
    if id.eq_ignore_ascii_case(BASELINE) {
        let remedy = "rename the skill's folder";
        return Err(Problem::at(
            &path,
            format!("`{BASELINE}` is the baseline's name"),
            remedy,
        ));
    }
    let mut found = Found {
        id: id.clone(),
        own_name,
        ..Found::default()
    };
    // Another arm may have tested a skill of this source that this one leaves out.
    source.intake.tested.clear();
    let is_marketplace = file.is_none() && is_marketplace(&source.folder, install);
    if is_marketplace {
        read_marketplace(&mut source, install.plugin.as_deref(), &mut found)?;
    } else {
        found
            .skills
            .push(read_one(id, &mut source, file.as_deref(), install)?);
    }
    if file.is_none() {
        untested::account_for_rest(&mut source, &found.skills, is_marketplace);
    }
    Ok(found)
}

/// A plugin that can't be installed is left out, unless the arm would then have none.
fn read_marketplace(
    source: &mut Source,
    chosen: Option<&str>,
    found: &mut Found,
) -> Result<(), Problem> {
    let folder = source.folder.clone();
    let mut first_rejection = None;
    for listed in marketplace::list(source, chosen)? {
        if listed.repo.is_some() {
            found.elsewhere.push(listed);
        } else if let Some(rejection) = listed.leave_out_if_rejected(&folder, source.intake)? {
            first_rejection.get_or_insert(rejection);
        } else {
            found.skills.push(listed.read(&folder, source.intake)?);
        }
    }
    match first_rejection {
        Some(rejection) if found.skills.is_empty() && found.elsewhere.is_empty() => Err(rejection),
        _ => Ok(()),
    }
}

/// Most plugins ship a marketplace that lists only themselves, so a manifest comes first.
fn is_marketplace(folder: &Path, install: &Install) -> bool {
    folder.join(MARKETPLACE).exists()
        && install.kind.is_none_or(|kind| kind == SkillKind::Plugin)
        && !install.single
        && (install.plugin.is_some() || !folder.join(plugin::MANIFEST).exists())
}

fn read_one(
    id: String,
    source: &mut Source,
    file: Option<&str>,
    install: &Install,
) -> Result<Skill, Problem> {
    let mut skill = Skill {
        id,
        ..Skill::default()
    };
    let kind = match (install.kind, file) {
        (Some(kind), _) => kind,
        (None, Some(file)) if file.to_lowercase().ends_with("skill.md") => SkillKind::SkillsDir,
        (None, _) if install.single => SkillKind::SkillsDir,
        (None, Some(file)) if file.to_lowercase().ends_with(".json") => SkillKind::Project,
        (None, Some(_)) => SkillKind::Instructions,
        (None, None) => kinds::detect(&source.folder),
    };
    let usual_file = match kind {
        SkillKind::Instructions => {
            Some(kinds::instructions_in(&source.folder).unwrap_or("CLAUDE.md".to_owned()))
        }
        SkillKind::SkillsDir if install.single => {
            Some(find_entry(&source.folder, "SKILL.md").unwrap_or("SKILL.md".to_owned()))
        }
        _ => None,
    };
    let file = file.or(usual_file.as_deref());
    if let Some(path) = file
        .map(|file| source.folder.join(file))
        .filter(|path| !path.exists())
    {
        return Err(Problem::at(
            &path,
            "does not exist",
            "correct the registry's `install`",
        ));
    }
    let tree = match (kind, file) {
        (SkillKind::Instructions, Some(file)) => instructions::read(&mut skill, source, file)?,
        (SkillKind::SkillsDir, Some(file)) => kinds::single_folder(&mut skill, source, file)?,
        (SkillKind::SkillsDir, None) => kinds::skills_dir(&mut skill, source)?,
        (SkillKind::Plugin, None) => match marketplace::entry_of_own_plugin(source)? {
            Some(listed) => {
                let read = listed.read(&source.folder.clone(), source.intake)?;
                return Ok(Skill {
                    id: skill.id,
                    ..read
                });
            }
            None => plugin::read(&mut skill, source, None)?,
        },
        (SkillKind::Project, None) => project::read(&mut skill, source)?,
        (SkillKind::Project, Some(file)) => project::read_servers(&mut skill, source, file)?,
        _ => {
            let path = source.folder.join(file.unwrap_or_default());
            let cause = format!("cannot be installed as `{}`", kind.name());
            return Err(Problem::at(
                &path,
                cause,
                "correct the registry's `install`",
            ));
        }
    };
    if let Some(name) = &install.plugin
        && skill.plugin.as_ref() != Some(name)
    {
        let cause = format!("is neither the plugin `{name}` nor a marketplace");
        return Err(Problem::at(
            &source.folder,
            cause,
            "leave the plugin's name out",
        ));
    }
    source.pin(skill, &tree)
}

/// Reads the skills that a task ships, in the folder `place` of `folder`, as one.
pub(crate) fn read_task_skills(
    folder: &Path,
    place: &str,
    intake: &mut Intake,
) -> Result<Skill, Problem> {
    let mut skill = Skill {
        id: TASK_SKILLS.to_owned(),
        ..Skill::default()
    };
    let tree = kinds::many_folders(&mut skill, &mut Source::within(folder, "", intake)?, place)?;
    skill.bundle = Some(intake.pin(&tree, &folder.join(place))?);
    Ok(skill)
}

/// The id that an instructions file gets from its own name, if that is not one that all such files have.
fn own_name(file: &Path) -> Option<String> {
    let stem = file.file_stem()?.to_string_lossy();
    let is_generic = ["claude", "agents"].contains(&&*stem.to_lowercase())
        || stem.to_lowercase().ends_with("skill")
        || stem == ".mcp";
    (file.is_file() && !is_generic).then(|| slug(&stem))
}

fn builtin(name: &str) -> Skill {
    let short = name.strip_prefix("cc-plugin-").unwrap_or(name);
    Skill {
        id: slug(short),
        kind: SkillKind::Builtin,
        plugin: Some(format!("cc-plugin-{short}")),
        has_machinery: true,
        ..Skill::default()
    }
}
