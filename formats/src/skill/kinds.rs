//! Tells what kind of skill a folder holds, and reads the kinds that are made of skill folders.

use std::path::Path;

use skilltrial_bundle::{Tree, entries_of};
use skilltrial_domain::{Problem, Skill, SkillFolder, SkillKind, text::slug};

use super::{folders, plugin::MANIFEST, settings::SERVERS_FILE, source::Source};
use crate::{
    front_matter::parse_skill_file,
    paths::{find_entry, has_entry},
};

/// Any of these makes a folder a project set-up.
pub(super) const PROJECT_PARTS: [&str; 4] = [
    ".claude/settings.json",
    ".claude/agents",
    ".claude/hooks",
    ".claude/commands",
];

/// Where a repository keeps its skills. The first that exists is taken.
const PLACES: [&str; 8] = [
    "skills",
    ".claude/skills",
    ".agents/skills",
    ".codex/skills",
    ".opencode/skills",
    ".gemini/skills",
    ".cursor/skills",
    ".github/skills",
];

/// A `SKILL.md` in such a folder of a skill belongs to that skill, and is not one beside it.
const OWN_FOLDERS: [&str; 12] = [
    "assets",
    "docs",
    "evals",
    "example",
    "examples",
    "reference",
    "references",
    "scripts",
    "template",
    "templates",
    "test",
    "tests",
];

/// The first match decides.
pub(super) fn detect(folder: &Path) -> SkillKind {
    let is_project = PROJECT_PARTS.iter().any(|part| folder.join(part).exists());
    let mut beside = entries_of(folder).filter(|entry| !is_own_folder(entry));
    if folder.join(MANIFEST).exists() {
        SkillKind::Plugin
    } else if is_skill(folder)
        || holds_skills(&folder.join("skills"))
        || beside.any(|entry| is_skill(&entry))
    {
        // It publishes skills, so any set-up or instructions are for its contributors.
        SkillKind::SkillsDir
    } else if is_project {
        SkillKind::Project
    } else if PLACES.iter().any(|place| holds_skills(&folder.join(place))) {
        SkillKind::SkillsDir
    } else if folder.join(SERVERS_FILE).is_file() {
        SkillKind::Project
    } else if instructions_in(folder).is_some() {
        if folder.join(".claude/rules").is_dir() {
            SkillKind::Project
        } else {
            SkillKind::Instructions
        }
    } else {
        SkillKind::SkillsDir
    }
}

fn is_skill(folder: &Path) -> bool {
    has_entry(folder, "SKILL.md")
}

fn is_group(folder: &Path) -> bool {
    entries_of(folder).any(|entry| is_skill(&entry))
}

/// Whether it has skill folders, or groups of them, or groups of groups.
fn holds_skills(folder: &Path) -> bool {
    is_group(folder)
        || entries_of(folder)
            .any(|entry| is_group(&entry) || entries_of(&entry).any(|inner| is_group(&inner)))
}

fn is_own_folder(folder: &Path) -> bool {
    OWN_FOLDERS.iter().any(|name| {
        folder
            .file_name()
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
    })
}

pub(super) fn instructions_in(folder: &Path) -> Option<String> {
    find_entry(folder, "CLAUDE.md").or_else(|| find_entry(folder, "AGENTS.md"))
}

/// One skill, or those in a usual place, or those that lie directly in the folder or its groups.
pub(super) fn skills_dir(skill: &mut Skill, source: &mut Source) -> Result<Tree, Problem> {
    if let Some(file) = find_entry(&source.folder, "SKILL.md") {
        return with_companions(skill, source, &file);
    }
    let direct = entry_names(&source.folder, |entry| {
        is_skill(entry) && !is_own_folder(entry)
    });
    // Skills at the top are the published ones, and those in an agent's folder the contributors'.
    let places = if direct.is_empty() {
        &PLACES[..]
    } else {
        &PLACES[..1]
    };
    if let Some(place) = places
        .iter()
        .find(|place| holds_skills(&source.folder.join(place)))
    {
        return many_folders(skill, source, place);
    }
    let holders = if direct.is_empty() || source.name() == "skills" {
        entry_names(&source.folder, |entry| is_skill(entry) || is_group(entry))
    } else {
        entry_names(&source.folder, is_skill)
    };
    if holders.is_empty() {
        let remedy = format!(
            "name a folder with {MANIFEST}, SKILL.md, .claude/, .mcp.json, CLAUDE.md, AGENTS.md or skills/"
        );
        return Err(Problem::at(&source.folder, "is not a skill", remedy));
    }
    let tree = source.read(&holders.iter().map(String::as_str).collect::<Vec<_>>())?;
    gather(skill, source, tree, "")
}

fn entry_names(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<String> {
    entries_of(folder)
        .filter(|entry| is_wanted(entry))
        .filter_map(|entry| entry.file_name()?.to_str().map(str::to_owned))
        .collect()
}

/// A skill at the top, and the skills that lie right below it or in its `skills/`.
///
/// Such suites are installed whole, with each of their skills linked in beside the top one.
fn with_companions(skill: &mut Skill, source: &mut Source, file: &str) -> Result<Tree, Problem> {
    let mut bundle = single_folder(skill, source, file)?;
    let mut tree = bundle.subtree(&skill.id);
    for (folder, file) in folders::skill_files(&tree) {
        let name = folder.strip_prefix("skills/").unwrap_or(&folder);
        let is_companion = !name.is_empty()
            && !name.contains('/')
            && !name.starts_with('.')
            && !is_own_folder(Path::new(name));
        let parsed = source
            .text(&tree, &file)
            .ok()
            .and_then(|text| parse_skill_file(&text).ok());
        let Some(parsed) = parsed.filter(|parsed| is_companion && !parsed.is_internal) else {
            continue;
        };
        let is_copy = bundle.has(name) || parsed.name == skill.folders[0].declared_name;
        if !is_copy {
            let companion = folders::describe_one(&mut tree, source, &file, name)?;
            bundle.overlay(&tree.subtree(&folder).under(name));
            skill.folders.push(SkillFolder {
                path: name.to_owned(),
                ..companion
            });
        }
    }
    // The companions reach the suite's files by its own name, whatever its clone is called.
    let has_companions = skill.folders.len() > 1;
    let top = &mut skill.folders[0];
    if let Some(name) = top.declared_name.as_deref().map(slug)
        && has_companions
        && !bundle.has(&name)
    {
        bundle.overlay(&bundle.subtree(&top.path).under(&name));
        bundle.remove(&top.path);
        top.name.clone_from(&name);
        top.path = name;
    }
    Ok(bundle)
}

pub(super) fn single_folder(
    skill: &mut Skill,
    source: &mut Source,
    file: &str,
) -> Result<Tree, Problem> {
    let mut tree = source.read(&[])?;
    let folder = folders::describe_one(&mut tree, source, file, &skill.id)?;
    skill.kind = SkillKind::SkillsDir;
    skill.folders = vec![SkillFolder {
        path: skill.id.clone(),
        ..folder
    }];
    Ok(tree.under(&skill.id))
}

/// What lies between the skills' folders in `place` comes too, since they may share it.
pub(super) fn many_folders(
    skill: &mut Skill,
    source: &mut Source,
    place: &str,
) -> Result<Tree, Problem> {
    let tree = source.read(&[place])?;
    Ok(gather(skill, source, tree, &format!("{place}/"))?.subtree(place))
}

pub(super) fn gather(
    skill: &mut Skill,
    source: &mut Source,
    mut tree: Tree,
    place: &str,
) -> Result<Tree, Problem> {
    let found = folders::describe(&mut tree, source, &|path| path.starts_with(place))?;
    if found.is_empty() {
        let remedy = "give each skill a folder with a SKILL.md that has text, saved as UTF-8";
        let folder = source.folder.join(place.trim_end_matches('/'));
        return Err(Problem::at(&folder, "holds no skills", remedy));
    }
    skill.kind = SkillKind::SkillsDir;
    skill.folders = folders::flatten(&mut tree, source, place, found)?;
    for folder in &mut skill.folders {
        folder.path.clone_from(&folder.name);
    }
    Ok(tree)
}
