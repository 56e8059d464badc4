//! Puts each kind of skill where Claude Code's users put it, without hiding the task's own files.

use std::io;

use serde_json::Value;
use skilltrial_bundle::{Content, Node, Tree};
use skilltrial_domain::{CARRIED_FOLDER, SkillKind};

use crate::{
    agent::Placement,
    job::{Installable, Job},
};

const INSTRUCTIONS: &str = "CLAUDE.md";

/// Files that a project set-up and a task may both have, and that can be merged.
const SETTINGS: [&str; 2] = [".claude/settings.json", ".mcp.json"];

pub(super) fn skill(
    installable: &Installable,
    job: &Job,
    placement: &mut Placement,
) -> io::Result<()> {
    let Installable { skill, files } = installable;
    match skill.kind {
        SkillKind::Builtin => {}
        SkillKind::Plugin => placement.skills.overlay(&files.under(&skill.id)),
        // Such tasks' skills name their own files there, and their tests may list the working folder.
        SkillKind::SkillsDir if job.task.environment.is_some() || expects_home(installable)? => {
            placement.home.overlay(&files.under(".claude/skills"))
        }
        SkillKind::SkillsDir => install_all(&files.under(".claude/skills"), placement),
        SkillKind::Instructions => instructions(&skill.id, files, job, placement)?,
        SkillKind::Project => project(&skill.id, files, job, placement)?,
    }
    Ok(())
}

/// Where the task has the same settings or rules, the project's are added to them.
fn project(id: &str, files: &Tree, job: &Job, placement: &mut Placement) -> io::Result<()> {
    let mut set_up = files.filter(is_set_up);
    for path in SETTINGS {
        if let Some(existing) = placement.workspace.content(path)
            && let Some(added) = files.content(path)
        {
            let mut merged = serde_json::from_slice(&existing.read()?).unwrap_or(Value::Null);
            merge(&mut merged, serde_json::from_slice(&added.read()?)?);
            set_up.insert(path, Node::file(format!("{merged:#}\n")));
        }
    }
    for (path, node) in files.iter() {
        if (path == ".claude/CLAUDE.md" || path.starts_with(".claude/rules/"))
            && let Some(existing) = placement.workspace.content(path)
            && let Some(added) = node.content()
        {
            let joined = format!("{}\n\n{}", existing.text()?, added.text()?);
            set_up.insert(path, Node::file(joined));
        }
    }
    let texts = files.filter(|path| !is_set_up(path) && !path.starts_with(CARRIED_FOLDER));
    instructions(id, &texts, job, placement)?;
    install_all(&set_up, placement);
    Ok(())
}

fn is_set_up(path: &str) -> bool {
    path.split('/').next() == Some(".claude") || SETTINGS.contains(&path)
}

/// Whether its text names its own files by their place in the user's home.
fn expects_home(Installable { skill, files }: &Installable) -> io::Result<bool> {
    for folder in &skill.folders {
        let Some(content) = files.content(&folder.file()) else {
            continue;
        };
        let text = content.text()?;
        let places = [
            "~/.claude/skills/",
            "$HOME/.claude/skills/",
            "${HOME}/.claude/skills/",
        ];
        let mut paths = places.iter().flat_map(|place| text.split(place).skip(1));
        if paths.any(|path| path.split_once('/').is_some_and(|(top, _)| files.has(top))) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Takes out of a plugin the servers that the task's mocks stand in for.
pub(super) fn without_mocked_servers(
    Installable { skill, files }: &Installable,
    job: &Job,
    placement: &mut Placement,
) -> io::Result<()> {
    let mocked: Vec<_> = job
        .mocks()
        .filter(|mock| mock.plugin.is_some() && mock.plugin == skill.plugin)
        .collect();
    if mocked.is_empty() {
        return Ok(());
    }
    let mut paths = vec![
        ".claude-plugin/plugin.json".to_owned(),
        ".mcp.json".to_owned(),
    ];
    while let Some(path) = paths.pop() {
        let Some(content) = files.content(&path) else {
            continue;
        };
        let mut file: Value = serde_json::from_slice(&content.read()?)?;
        let is_manifest = path.starts_with(".claude-plugin/plugin.json");
        let servers = match file.get_mut("mcpServers") {
            Some(Value::String(other)) if is_manifest && !other.contains("plugin.json") => {
                paths.push(other.trim_start_matches("./").to_owned());
                continue;
            }
            Some(servers) => servers,
            None if is_manifest => continue,
            None => &mut file,
        };
        if let Some(servers) = servers.as_object_mut() {
            servers.retain(|name, _| mocked.iter().all(|mock| mock.name != *name));
        }
        placement.skills.insert(
            format!("{}/{path}", skill.id),
            Node::file(format!("{file:#}\n")),
        );
    }
    Ok(())
}

fn install_all(files: &Tree, placement: &mut Placement) {
    for (path, node) in files.iter() {
        placement.install(path, node.clone());
    }
}

/// Where the task has a file of the same name, the skill goes aside and is imported instead.
fn instructions(id: &str, files: &Tree, job: &Job, placement: &mut Placement) -> io::Result<()> {
    // On a task's own machine they are the user's: the working folder may be `/`, where none is
    // read, and is graded just as the agent leaves it.
    if let Some(session) = &job.session
        && !files.is_empty()
    {
        let place = ".claude/CLAUDE.md";
        let mut earlier = placement.home.content(place);
        if earlier.is_none() && session.home == session.workdir {
            earlier = job.workspace.content(place);
        }
        let earlier = earlier.map(Content::text).transpose()?.unwrap_or_default();
        placement
            .home
            .overlay(&files.under(&format!(".claude/{id}")));
        let text = format!("{earlier}\n@{id}/{INSTRUCTIONS}\n");
        placement.home.insert(place, Node::file(text));
        return Ok(());
    }
    let task = &placement.workspace;
    // Claude Code reads AGENTS.md only where there is no CLAUDE.md.
    let clashes = task.has("AGENTS.md")
        || files
            .iter()
            .any(|(path, node)| node.content().is_some() && task.has(path));
    if files.is_empty() || !clashes {
        install_all(files, placement);
        return Ok(());
    }
    let existing = match task.get(INSTRUCTIONS) {
        Some(Node::File { content, .. }) => content.text()?,
        Some(Node::Link(target)) => format!("@{target}"),
        _ if task.has("AGENTS.md") => "@AGENTS.md".to_owned(),
        _ => String::new(),
    };
    let aside = format!(".claude/{id}");
    install_all(&files.under(&aside), placement);
    placement.install(
        INSTRUCTIONS,
        Node::file(format!("{existing}\n\n@{aside}/{INSTRUCTIONS}\n")),
    );
    Ok(())
}

/// As Claude Code merges its own settings: objects by key, lists end to end.
fn merge(base: &mut Value, added: Value) {
    match (base, added) {
        (Value::Object(base), Value::Object(added)) => {
            for (key, value) in added {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(added)) => base.extend(added),
        (base, added) => *base = added,
    }
}
