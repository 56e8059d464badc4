//! Puts each kind of skill where Claude Code's users put it, without hiding the task's own files.

use std::io;

use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{CARRIED_FOLDER, SkillKind};

use crate::{
    agent::Placement,
    job::{Installable, Job},
};

const INSTRUCTIONS: &str = "CLAUDE.md";

/// Files that a project set-up and a task may both have, and that can be merged.
const SETTINGS: [&str; 2] = [".claude/settings.json", ".mcp.json"];

pub(super) fn skill(own: &Installable, job: &Job, placement: &mut Placement) -> io::Result<()> {
    let Installable { skill, files } = own;
    match skill.kind {
        SkillKind::Builtin => {}
        SkillKind::Plugin => placement.skills.overlay(&files.under(&skill.id)),
        // Such tasks' skills name their own files there, and their tests may list the working folder.
        SkillKind::SkillsDir if job.task.environment.is_some() || expects_home(own)? => {
            placement.home.overlay(&files.under(".claude/skills"))
        }
        SkillKind::SkillsDir => install_all(&files.under(".claude/skills"), placement),
        SkillKind::Instructions => instructions(&skill.id, files, job, placement)?,
        SkillKind::Project => {
            let is_set_up =
                |path: &str| path.split('/').next() == Some(".claude") || SETTINGS.contains(&path);
            let mut set_up = files.filter(is_set_up);
            for path in SETTINGS {
                if let (Some(own), Some(added)) =
                    (placement.workspace.content(path), files.content(path))
                {
                    let mut merged = serde_json::from_slice(&own.read()?).unwrap_or(Value::Null);
                    merge(&mut merged, serde_json::from_slice(&added.read()?)?);
                    set_up.insert(path, Node::file(format!("{merged:#}\n")));
                }
            }
            for (path, added) in files.iter().filter(|(path, _)| {
                *path == ".claude/CLAUDE.md" || path.starts_with(".claude/rules/")
            }) {
                if let Some((own, added)) = placement.workspace.content(path).zip(added.content()) {
                    set_up.insert(
                        path,
                        Node::file(format!("{}\n\n{}", own.text()?, added.text()?)),
                    );
                }
            }
            let texts = files.filter(|path| !is_set_up(path) && !path.starts_with(CARRIED_FOLDER));
            instructions(&skill.id, &texts, job, placement)?;
            install_all(&set_up, placement);
        }
    }
    Ok(())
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
        let is_own = |path: &str| path.split_once('/').is_some_and(|(top, _)| files.has(top));
        if paths.any(is_own) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Takes out of a plugin the servers that the task's mocks stand in for.
pub(super) fn without_mocked_servers(
    own: &Installable,
    job: &Job,
    placement: &mut Placement,
) -> io::Result<()> {
    let mocked: Vec<_> = job
        .mocks()
        .filter(|it| it.plugin.is_some() && it.plugin == own.skill.plugin)
        .collect();
    let mut paths = vec![
        ".claude-plugin/plugin.json".to_owned(),
        ".mcp.json".to_owned(),
    ];
    while let Some(path) = paths.pop().filter(|_| !mocked.is_empty()) {
        let Some(content) = own.files.content(&path) else {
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
            format!("{}/{path}", own.skill.id),
            Node::file(format!("{file:#}\n")),
        );
    }
    Ok(())
}

fn install_all(files: &Tree, placement: &mut Placement) {
    files
        .iter()
        .for_each(|(path, node)| placement.install(path, node.clone()));
}

/// Where the task has a file of the same name, the skill goes aside and is imported instead.
fn instructions(id: &str, files: &Tree, job: &Job, placement: &mut Placement) -> io::Result<()> {
    // On a task's own machine they are the user's: the working folder may be `/`, where none is
    // read, and is graded just as the agent leaves it.
    if let Some(session) = job.session.as_ref().filter(|_| !files.is_empty()) {
        let place = ".claude/CLAUDE.md";
        let own = job
            .workspace
            .content(place)
            .filter(|_| session.home == session.workdir);
        let earlier = placement
            .home
            .content(place)
            .or(own)
            .map(|it| it.text())
            .transpose()?;
        placement
            .home
            .overlay(&files.under(&format!(".claude/{id}")));
        placement.home.insert(
            place,
            Node::file(format!(
                "{}\n@{id}/{INSTRUCTIONS}\n",
                earlier.unwrap_or_default()
            )),
        );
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
    let own = match task.get(INSTRUCTIONS) {
        Some(Node::File { content, .. }) => content.text()?,
        Some(Node::Link(target)) => format!("@{target}"),
        _ if task.has("AGENTS.md") => "@AGENTS.md".to_owned(),
        _ => String::new(),
    };
    let aside = format!(".claude/{id}");
    install_all(&files.under(&aside), placement);
    placement.install(
        INSTRUCTIONS,
        Node::file(format!("{own}\n\n@{aside}/{INSTRUCTIONS}\n")),
    );
    Ok(())
}

/// As Claude Code merges its own settings: objects by key, lists end to end.
fn merge(base: &mut Value, added: Value) {
    match (base, added) {
        (Value::Object(base), Value::Object(added)) => {
            added
                .into_iter()
                .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(added)) => base.extend(added),
        (base, added) => *base = added,
    }
}
