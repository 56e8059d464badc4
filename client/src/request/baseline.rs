//! Keeps every version of what is tested out of the tasks' workspaces, so that the baseline is bare.
//!
//! A task that was made from a repository has that repository's instructions as they were then.

use std::{
    collections::{BTreeSet, HashMap, HashSet, hash_map::Entry},
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;
use skilltrial_bundle::{BlobStore, Tree, entries_of};
use skilltrial_domain::{
    Caveat, CaveatCode, Problem, RunSpec, Skill, SkillFolder, SkillKind, Task,
    text::{counted, listed, squash},
};
use skilltrial_formats::front_matter::head_of;

use crate::{Client, request::sources::open_history};

/// The files in which agents look for a folder's instructions.
const INSTRUCTIONS: [&str; 8] = [
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
    ".cursorrules",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.local.md",
    "CLAUDE.md",
    "GEMINI.md",
];

/// The files by which the rest of a project's set-up is recognised.
const SET_UP: [&str; 2] = [".claude/settings.json", ".mcp.json"];

/// The folders from which agents load skills.
const SKILL_PLACES: [&str; 7] = [
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".github",
    ".opencode",
];

/// As far back as tasks are made from a repository's commits.
const HISTORY_DEPTH: u32 = 1000;

/// A shorter line, such as a heading, could be in any instructions.
const DISTINCTIVE_BYTES: usize = 24;

/// Gives each task the paths that it goes without. `sources` are the skills that lie on this machine.
pub(crate) fn clean_workspaces(
    client: &Client,
    spec: &mut RunSpec,
    bundles: &BlobStore,
    sources: &[PathBuf],
) -> Result<(), Problem> {
    let unreadable = |error| Problem::unreadable(bundles.folder(), error);
    let mut history = EarlierVersions {
        client,
        sources,
        texts: None,
    };
    let mut trees = HashMap::new();
    for task in &mut spec.tasks {
        let skills: Vec<_> = spec
            .arms
            .iter()
            .flat_map(|arm| arm.skills_for(&task.id))
            .collect();
        if skills.is_empty() {
            continue;
        }
        let Some(workspace) = &task.workspace else {
            continue;
        };
        let workspace = bundles.tree(workspace).map_err(unreadable)?;
        let mut without = BTreeSet::new();
        for skill in skills {
            let Some(bundle) = &skill.bundle else {
                continue;
            };
            let files = match trees.entry(bundle) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(bundles.tree(bundle).map_err(unreadable)?),
            };
            without.extend(skill_folders(skill, &workspace));
            without.extend(copies(skill, files, &workspace));
            if matches!(skill.kind, SkillKind::Instructions | SkillKind::Project) {
                without.extend(set_up_files(files, &workspace, &mut history)?);
            }
        }
        task.without = without.into_iter().collect();
    }
    let cleaned = spec
        .tasks
        .iter()
        .filter(|task| !task.without.is_empty())
        .count();
    if cleaned > 0 {
        let paths: BTreeSet<_> = spec.tasks.iter().flat_map(|task| &task.without).collect();
        let message = format!(
            "{} had a version of what is tested, which was taken out in every arm: {}.",
            counted(cleaned, "task"),
            listed(paths, 10)
        );
        spec.caveats
            .push(Caveat::new(CaveatCode::BaselineCleaned, message));
    }
    Ok(())
}

/// A task's files, less those that [`clean_workspaces`] has taken out of every arm.
pub(crate) fn cleaned_workspace(task: &Task, bundles: &BlobStore) -> io::Result<Tree> {
    let mut workspace = bundles.tree_or_empty(task.workspace.as_ref())?;
    for path in &task.without {
        workspace.remove(path);
    }
    Ok(workspace)
}

/// The workspace's skills that have the name of a tested one. A plugin's has a prefix, so its text must agree too.
fn skill_folders(skill: &Skill, workspace: &Tree) -> Vec<String> {
    let mut found = Vec::new();
    for place in SKILL_PLACES.iter().filter(|place| workspace.has(place)) {
        for folder in &skill.folders {
            for name in [&folder.name].into_iter().chain(&folder.declared_name) {
                let path = format!("{place}/skills/{name}");
                let text =
                    squash(&text_at(workspace, &format!("{path}/SKILL.md")).unwrap_or_default());
                let has_its_text = folder.body_marks.iter().any(|mark| text.contains(mark));
                if workspace.has(&path) && (skill.plugin.is_none() || has_its_text) {
                    found.push(path);
                }
            }
        }
    }
    found
}

/// A project's other documents stay even if a skill quotes them, since the bare agent has those.
fn is_for_agents(path: &str) -> bool {
    let is_in_agents_folder = path.split('/').any(|folder| SKILL_PLACES.contains(&folder));
    path.ends_with("/SKILL.md")
        || (is_in_agents_folder && (path.ends_with(".md") || path.ends_with(".mdc")))
}

/// The rules, commands and skills that are mostly a copy of the tested text, under whatever name.
fn copies(skill: &Skill, files: &Tree, workspace: &Tree) -> Vec<String> {
    let mut tested: Vec<_> = skill.folders.iter().map(SkillFolder::file).collect();
    if !skill.instruction_marks.is_empty() {
        tested.push("CLAUDE.md".to_owned());
    }
    let texts = tested.iter().filter_map(|path| text_at(files, path).ok());
    let own_lines: HashSet<_> = texts.flat_map(|text| distinctive_lines(&text)).collect();
    let mut found = Vec::new();
    for (path, _) in workspace.iter().filter(|(path, _)| is_for_agents(path)) {
        let lines = distinctive_lines(&text_at(workspace, path).unwrap_or_default());
        let shared = lines.intersection(&own_lines).count();
        if shared > 0 && 2 * shared >= lines.len() {
            found.push(path.strip_suffix("/SKILL.md").unwrap_or(path).to_owned());
        }
    }
    found
}

/// The workspace's instructions and settings that are a version of those in `files`.
fn set_up_files(
    files: &Tree,
    workspace: &Tree,
    history: &mut EarlierVersions,
) -> Result<Vec<String>, Problem> {
    let own_texts = files
        .iter()
        .filter(|(path, _)| path.ends_with(".md") && !path.starts_with(".claude/skills/"));
    let own_texts: Vec<_> = own_texts
        .filter_map(|(path, _)| text_at(files, path).ok())
        .collect();
    let has_instructions = files.has("CLAUDE.md") || files.has(".claude/CLAUDE.md");
    let mut folders = BTreeSet::new();
    for (path, _) in workspace.iter() {
        let Some((folder, name)) = split_known_name(path) else {
            continue;
        };
        let is_set_up = SET_UP.contains(&name);
        let is_tested = if is_set_up {
            folder.is_empty() && files.has(name)
        } else {
            has_instructions
        };
        let Ok(text) = text_at(workspace, path) else {
            continue;
        };
        if !is_tested || text.trim().is_empty() {
            continue;
        }
        let is_alike = if is_set_up {
            text_at(files, name).is_ok_and(|own| are_alike_in_json(&own, &text))
        } else {
            own_texts.iter().any(|own| are_alike(own, &text))
        };
        if is_alike || history.has(&text)? {
            folders.insert(folder);
        }
    }
    // With one file gone an agent reads the next, which says the same in most repositories.
    let mut names = if has_instructions {
        INSTRUCTIONS.to_vec()
    } else {
        Vec::new()
    };
    names.extend(
        [".claude", ".mcp.json"]
            .into_iter()
            .filter(|name| files.has(name)),
    );
    let paths = folders
        .iter()
        .flat_map(|folder| names.iter().map(move |name| format!("{folder}{name}")));
    Ok(paths.filter(|path| workspace.has(path)).collect())
}

/// The folder, empty or ending in `/`, and the name of an agent's file in it.
fn split_known_name(path: &str) -> Option<(&str, &'static str)> {
    INSTRUCTIONS.into_iter().chain(SET_UP).find_map(|name| {
        let folder = path.strip_suffix(name)?;
        (folder.is_empty() || folder.ends_with('/')).then_some((folder, name))
    })
}

fn text_at(tree: &Tree, path: &str) -> io::Result<String> {
    tree.content(path).ok_or(io::ErrorKind::NotFound)?.text()
}

/// Whether they are the same text, or share half of the shorter one's lines.
fn are_alike(one: &str, other: &str) -> bool {
    let ones = distinctive_lines(one);
    let others = distinctive_lines(other);
    let shared = ones.intersection(&others).count();
    squash(one) == squash(other) || (shared > 0 && 2 * shared >= ones.len().min(others.len()))
}

/// Whether they are the same however they are laid out, or have an MCP server's name in common.
fn are_alike_in_json(one: &str, other: &str) -> bool {
    let (Ok(ones), Ok(others)) = (
        serde_json::from_str::<Value>(one),
        serde_json::from_str::<Value>(other),
    ) else {
        return squash(one) == squash(other);
    };
    let servers = ones["mcpServers"].as_object();
    let mut names = servers.into_iter().flat_map(|servers| servers.keys());
    ones == others || names.any(|name| others["mcpServers"].get(name).is_some())
}

/// Its longer lines after any front matter, without the marks of lists and quotations.
fn distinctive_lines(text: &str) -> HashSet<String> {
    let lines = text[head_of(text).len()..].lines();
    let bare = lines.map(|line| squash(line.trim_start_matches([' ', '-', '*', '>'])));
    bare.filter(|line| line.len() >= DISTINCTIVE_BYTES)
        .collect()
}

/// What the tested instructions have ever been in their repository. Most runs never ask.
struct EarlierVersions<'a> {
    client: &'a Client,
    sources: &'a [PathBuf],
    texts: Option<HashSet<String>>,
}

impl EarlierVersions<'_> {
    fn has(&mut self, text: &str) -> Result<bool, Problem> {
        if self.texts.is_none() {
            let mut texts = HashSet::new();
            for source in self.sources {
                texts.extend(self.read(source)?.iter().map(|text| squash(text)));
            }
            self.texts = Some(texts);
        }
        Ok(self
            .texts
            .as_ref()
            .is_some_and(|texts| texts.contains(&squash(text))))
    }

    fn read(&self, source: &Path) -> Result<Vec<String>, Problem> {
        let real = source
            .canonicalize()
            .map_err(|error| Problem::unreadable(source, error))?;
        let Some(root) = real.ancestors().find(|folder| folder.join(".git").exists()) else {
            return Ok(Vec::new());
        };
        let path = real
            .strip_prefix(root)
            .unwrap_or(&real)
            .to_string_lossy()
            .into_owned();
        let folder = match split_known_name(&path) {
            Some((folder, _)) => Some(folder.to_owned()),
            None if real.is_dir() => Some(format!("{path}/").trim_start_matches('/').to_owned()),
            None => None,
        };
        let paths = match folder {
            Some(folder) => INSTRUCTIONS
                .into_iter()
                .chain(SET_UP)
                .map(|name| format!("{folder}{name}"))
                .collect(),
            None => vec![path],
        };
        match open_history(self.client, root, HISTORY_DEPTH) {
            Ok(history) => history.versions_of(&paths),
            // A repository with no commit has no earlier versions.
            Err(_) if !has_commits(root) => Ok(Vec::new()),
            Err(problem) => {
                let cause = format!(
                    "cannot tell whether the tasks hold an earlier version of the instructions: {problem}"
                );
                Err(Problem::new(
                    cause,
                    "take the instructions out of the tasks, or test a copy that is outside the repository",
                ))
            }
        }
    }
}

fn has_commits(repository: &Path) -> bool {
    let git = repository.join(".git");
    git.is_file()
        || git.join("packed-refs").exists()
        || entries_of(&git.join("refs/heads")).next().is_some()
}
