//! Tells what kind of skill a folder holds, and reads the kinds that are made of skill folders.

use std::path::Path;

use skilltrial_bundle::{Tree, entries_of};
use skilltrial_domain::{Problem, Skill, SkillFolder, SkillKind};

use super::{folders, instructions, keys_of, marks::marks, plugin::MANIFEST, source::Source};
use crate::{document::find_entry, front_matter::parse_skill_file};

/// Any of these makes a folder a project set-up.
const PROJECT_PARTS: [&str; 4] =
    [".claude/settings.json", ".claude/agents", ".claude/hooks", ".claude/commands"];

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

/// The first match decides, in skillarena's order.
pub(super) fn detect(source: &mut Source) -> SkillKind {
    let folder = &source.folder;
    if folder.join(MANIFEST).exists() {
        SkillKind::Plugin
    } else if find_entry(folder, "SKILL.md").is_some() {
        SkillKind::SkillsDir
    } else if PROJECT_PARTS.iter().any(|part| folder.join(part).exists()) {
        SkillKind::Project
    } else if let Some(file) = instructions_in(folder) {
        let parts = PLACES.iter().chain(&[".claude/rules"]).map(|place| folder.join(place));
        for part in parts.filter(|part| part.is_dir()) {
            let note = format!(
                "left out, since {file} makes this an instructions skill; a folder of skills can \
                 be named by itself"
            );
            source.intake.note(&part, note);
        }
        SkillKind::Instructions
    } else {
        SkillKind::SkillsDir
    }
}

pub(super) fn instructions_in(folder: &Path) -> Option<String> {
    find_entry(folder, "CLAUDE.md").or_else(|| find_entry(folder, "AGENTS.md"))
}

pub(super) fn project(skill: &mut Skill, source: &mut Source) -> Result<Tree, Problem> {
    let mut tree = source.read(&[".claude", ".mcp.json"])?;
    if let Some(file) = instructions_in(&source.folder) {
        tree.overlay(&instructions::read(skill, source, &file)?);
    }
    if tree.is_empty() {
        let remedy = "name a folder with .claude/, .mcp.json or CLAUDE.md";
        return Err(Problem::at(&source.folder, "is not a project set-up", remedy));
    }
    if skill.instruction_marks.is_empty() && tree.has(".claude/CLAUDE.md") {
        skill.instruction_marks = marks(&source.text(&tree, ".claude/CLAUDE.md")?);
    }
    skill.hook_events =
        keys_of(&source.json(&mut tree, ".claude/settings.json")?["hooks"]).collect();
    let servers = source.json(&mut tree, ".mcp.json")?;
    skill.callables =
        keys_of(&servers["mcpServers"]).map(|server| format!("mcp__{server}__")).collect();
    for (path, _) in tree.iter() {
        let file = path.strip_prefix(".claude/agents/").or(path.strip_prefix(".claude/commands/"));
        if let Some(stem) = file.and_then(|file| file.strip_suffix(".md")) {
            let declared = parse_skill_file(&source.text(&tree, path).unwrap_or_default())
                .ok()
                .and_then(|file| file.name);
            skill.callables.extend([stem.replace('/', ":")].into_iter().chain(declared));
        }
    }
    skill.kind = SkillKind::Project;
    skill.has_machinery = true;
    let place = ".claude/skills/";
    let found = folders::describe(&mut tree, source, &|path| path.starts_with(place))?;
    skill.folders = folders::flatten(&mut tree, source, place, found)?;
    Ok(tree)
}

/// One skill, or those in a usual place, or those that lie directly in the folder or its groups.
pub(super) fn skills_dir(skill: &mut Skill, source: &mut Source) -> Result<Tree, Problem> {
    if let Some(file) = find_entry(&source.folder, "SKILL.md") {
        return single_folder(skill, source, &file);
    }
    if let Some(place) = PLACES.into_iter().find(|place| source.folder.join(place).is_dir()) {
        return many_folders(skill, source, place);
    }
    let is_skill = |folder: &Path| find_entry(folder, "SKILL.md").is_some();
    let holders: Vec<_> = entries_of(&source.folder)
        .filter(|entry| is_skill(entry) || entries_of(entry).any(|inner| is_skill(&inner)))
        .filter_map(|entry| entry.file_name()?.to_str().map(str::to_owned))
        .collect();
    if holders.is_empty() {
        let remedy = format!(
            "name a folder with {MANIFEST}, SKILL.md, .claude/, CLAUDE.md, AGENTS.md or skills/"
        );
        return Err(Problem::at(&source.folder, "is not a skill", remedy));
    }
    let tree = source.read(&holders.iter().map(String::as_str).collect::<Vec<_>>())?;
    gather(skill, source, tree, "")
}

pub(super) fn single_folder(
    skill: &mut Skill,
    source: &mut Source,
    file: &str,
) -> Result<Tree, Problem> {
    let mut tree = source.read(&[])?;
    let folder = folders::describe_one(&mut tree, source, file, &skill.id)?;
    skill.kind = SkillKind::SkillsDir;
    skill.folders = vec![SkillFolder { path: skill.id.clone(), ..folder }];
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
        let remedy = "give each skill a folder with a SKILL.md";
        let folder = source.folder.join(place.trim_end_matches('/'));
        return Err(Problem::at(&folder, "holds no skills", remedy));
    }
    skill.kind = SkillKind::SkillsDir;
    skill.folders = folders::flatten(&mut tree, source, place, found)?;
    skill.folders.iter_mut().for_each(|folder| folder.path.clone_from(&folder.name));
    Ok(tree)
}
