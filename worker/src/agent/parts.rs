//! Takes a skill that was written for Claude Code apart, into what other agents have places for.

use std::io;

use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Fault, FaultKind, Skill, SkillKind};

use super::Servers;
use crate::job::Installable;

pub(super) struct Parts<'a> {
    pub skill: &'a Skill,
    /// All its files.
    pub files: &'a Tree,
    /// Its standing instructions as one text, since no other agent follows Claude Code's imports.
    pub instructions: Option<String>,
    /// Its `SKILL.md` folders, side by side.
    pub folders: Tree,
    /// A project's MCP servers. A plugin's are among `others`, as they count on being in a plugin.
    pub servers: Servers,
    /// The kinds of thing that it has besides, such as `hooks`.
    pub others: Vec<&'static str>,
    /// Whether the agent has taken it whole, as a plugin of its own.
    pub is_native: bool,
}

impl<'a> Parts<'a> {
    pub fn of(Installable { skill, files }: &'a Installable) -> io::Result<Self> {
        let mut servers = Servers::new();
        if skill.kind == SkillKind::Project
            && let Some(listed) = read_json(files, ".mcp.json")?["mcpServers"].as_object()
        {
            servers = listed.clone();
        }
        Ok(Self {
            skill,
            files,
            instructions: instructions(skill.kind, files)?,
            folders: folders(skill, files),
            servers,
            others: other_parts(skill, files)?,
            is_native: false,
        })
    }

    /// Its file at `path`. One that is missing or malformed is `null`.
    pub fn json(&self, path: &str) -> io::Result<Value> {
        read_json(self.files, path)
    }

    /// Puts its folders into `folder` of `home`, and adds its instructions to the file at `notes`.
    pub fn unpack(&self, home: &mut Tree, folder: &str, notes: &str) -> io::Result<()> {
        if !self.folders.is_empty() {
            home.overlay(&self.folders.under(folder));
        }
        self.add_instructions(home, notes)
    }

    /// Adds its instructions to the file at `notes` in `home`.
    pub fn add_instructions(&self, home: &mut Tree, notes: &str) -> io::Result<()> {
        if let Some(text) = &self.instructions {
            let joined = match home.content(notes) {
                Some(earlier) => format!("{}\n\n{text}", earlier.text()?),
                None => text.clone(),
            };
            home.insert(notes, Node::file(joined));
        }
        Ok(())
    }

    /// What `agent` goes without. If that is everything, the arm would be the baseline renamed.
    pub fn left_out(&self, agent: &str) -> Result<Vec<String>, Fault> {
        let id = &self.skill.id;
        let has_text = self.instructions.is_some() || !self.skill.folders.is_empty();
        if !has_text && self.servers.is_empty() && !self.is_native {
            let message = format!(
                "`{id}` has only {}, which {agent} cannot take",
                self.others.join(" and ")
            );
            return Err(Fault::new(FaultKind::SkillNotLoaded, message));
        }
        Ok(self
            .others
            .iter()
            .map(|part| format!("{part} of {id}"))
            .collect())
    }

    /// Whether it is a plugin with that file, by which another agent knows its own plugins.
    pub fn is_plugin_with(&self, manifest: &str) -> bool {
        self.skill.kind == SkillKind::Plugin && self.files.has(manifest)
    }

    /// Notes that the agent has taken it whole, and with it those of its other parts.
    pub fn take_whole(&mut self, taken: &[&str]) {
        self.is_native = true;
        self.others.retain(|part| !taken.contains(part));
    }
}

fn read_json(files: &Tree, path: &str) -> io::Result<Value> {
    let Some(content) = files.content(path) else {
        return Ok(Value::Null);
    };
    Ok(serde_json::from_slice(&content.read()?).unwrap_or_default())
}

fn folders(skill: &Skill, files: &Tree) -> Tree {
    // What lies between the folders of a set of skills may be shared by them.
    if skill.kind == SkillKind::SkillsDir {
        return files.clone();
    }
    let mut folders = Tree::default();
    for folder in &skill.folders {
        let inside = if folder.path.is_empty() {
            files.clone()
        } else {
            files.subtree(&folder.path)
        };
        folders.overlay(&inside.under(&folder.name));
    }
    folders
}

fn other_parts(skill: &Skill, files: &Tree) -> io::Result<Vec<&'static str>> {
    let manifest = read_json(files, ".claude-plugin/plugin.json")?;
    let has = |part: &str| match skill.kind {
        SkillKind::Plugin => files.has(part) || !manifest[part].is_null(),
        SkillKind::Project => files.has(&format!(".claude/{part}")),
        _ => false,
    };
    let is_plugin = skill.kind == SkillKind::Plugin;
    let mut parts = Vec::new();
    if !skill.hook_events.is_empty() {
        parts.push("hooks");
    }
    if has("commands") {
        parts.push("commands");
    }
    if has("agents") {
        parts.push("subagents");
    }
    if !is_plugin && has("settings.json") {
        parts.push("settings");
    }
    if is_plugin && (has(".mcp.json") || has("mcpServers")) {
        parts.push("MCP servers");
    }
    Ok(parts)
}

fn instructions(kind: SkillKind, files: &Tree) -> io::Result<Option<String>> {
    let mut texts = Vec::new();
    for (path, node) in files
        .iter()
        .filter(|(path, _)| kind.holds_instructions(path))
    {
        let Some(content) = node.content() else {
            continue;
        };
        match path {
            "CLAUDE.md" => texts.insert(0, content.text()?),
            _ => texts.push(format!("Contents of {path}:\n\n{}", content.text()?)),
        }
    }
    Ok((!texts.is_empty()).then(|| texts.join("\n\n")))
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::SkillFolder;

    use super::*;

    #[test]
    fn a_project_gives_its_text_folders_and_servers_and_names_the_rest() {
        let files = [
            ("CLAUDE.md", "Main. @a.md"),
            ("a.md", "Imported."),
            (".claude/rules/r.md", "Rule."),
            (".claude/commands/c.md", "Command."),
            (".claude/skills/s/SKILL.md", "Skill."),
            (".mcp.json", r#"{"mcpServers": {"shop": {"command": "x"}}}"#),
        ];
        let folder = SkillFolder {
            name: "s".into(),
            path: ".claude/skills/s".into(),
            ..Default::default()
        };
        let skill = Skill {
            kind: SkillKind::Project,
            folders: vec![folder],
            hook_events: vec!["Stop".into()],
            ..Skill::default()
        };
        let installable = Installable {
            skill,
            files: Tree::from_iter(files.map(|(path, text)| (path, Node::file(text)))).into(),
        };
        let parts = Parts::of(&installable).unwrap();
        assert_eq!(
            parts.instructions.unwrap(),
            "Main. @a.md\n\nContents of .claude/rules/r.md:\n\nRule.\n\nContents of a.md:\n\nImported."
        );
        assert!(parts.folders.has("s/SKILL.md") && parts.servers.contains_key("shop"));
        assert_eq!(parts.others, ["hooks", "commands"]);
    }
}
