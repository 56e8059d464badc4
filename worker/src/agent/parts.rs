//! Takes a skill that was written for Claude Code apart, into what other agents have places for.

use std::io;

use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{CARRIED_FOLDER, Fault, FaultKind, Skill, SkillKind};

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
        let json = |path| {
            io::Result::Ok(
                files
                    .content(path)
                    .map(|it| it.read())
                    .transpose()?
                    .and_then(|it| serde_json::from_slice::<Value>(&it).ok())
                    .unwrap_or_default(),
            )
        };
        let manifest = json(".claude-plugin/plugin.json")?;
        let is_plugin = skill.kind == SkillKind::Plugin;
        let has = |part: &str| match skill.kind {
            SkillKind::Plugin => files.has(part) || !manifest[part].is_null(),
            SkillKind::Project => files.has(&format!(".claude/{part}")),
            _ => false,
        };
        let others = [
            ("hooks", !skill.hook_events.is_empty()),
            ("commands", has("commands")),
            ("subagents", has("agents")),
            ("settings", !is_plugin && has("settings.json")),
            (
                "MCP servers",
                is_plugin && (has(".mcp.json") || has("mcpServers")),
            ),
        ];
        // What lies between the folders of a set of skills may be shared by them.
        let mut folders = if skill.kind == SkillKind::SkillsDir {
            Tree::clone(files)
        } else {
            Tree::default()
        };
        for folder in skill
            .folders
            .iter()
            .filter(|_| skill.kind != SkillKind::SkillsDir)
        {
            let own = if folder.path.is_empty() {
                Tree::clone(files)
            } else {
                files.subtree(&folder.path)
            };
            folders.overlay(&own.under(&folder.name));
        }
        let servers = json(".mcp.json")?["mcpServers"]
            .as_object()
            .filter(|_| skill.kind == SkillKind::Project)
            .cloned();
        Ok(Self {
            instructions: instructions(skill.kind, files)?,
            servers: servers.unwrap_or_default(),
            others: others
                .into_iter()
                .filter(|(_, is_there)| *is_there)
                .map(|(part, _)| part)
                .collect(),
            is_native: false,
            skill,
            files,
            folders,
        })
    }

    /// Puts its folders into `folder` of `home`, and adds its instructions to the file at `notes`.
    pub fn unpack(&self, home: &mut Tree, folder: &str, notes: &str) -> io::Result<()> {
        if !self.folders.is_empty() {
            home.overlay(&self.folders.under(folder));
        }
        if let Some(text) = &self.instructions {
            let earlier = home
                .content(notes)
                .map(|it| it.text())
                .transpose()?
                .map(|it| it + "\n\n");
            home.insert(notes, Node::file(earlier.unwrap_or_default() + text));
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

fn instructions(kind: SkillKind, files: &Tree) -> io::Result<Option<String>> {
    let is_read = |path: &str| match (kind, path.strip_prefix(".claude/")) {
        (SkillKind::Instructions, _) => true,
        (SkillKind::Project, Some(inside)) => inside == "CLAUDE.md" || inside.starts_with("rules/"),
        (SkillKind::Project, None) => path != ".mcp.json" && !path.starts_with(CARRIED_FOLDER),
        _ => false,
    };
    let mut texts = Vec::new();
    for (path, content) in files
        .iter()
        .filter(|(path, _)| is_read(path))
        .filter_map(|(path, it)| Some((path, it.content()?)))
    {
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
        let own = Installable {
            skill,
            files: Tree::from_iter(files.map(|(path, text)| (path, Node::file(text)))).into(),
        };
        let parts = Parts::of(&own).unwrap();
        assert_eq!(
            parts.instructions.unwrap(),
            "Main. @a.md\n\nContents of .claude/rules/r.md:\n\nRule.\n\nContents of a.md:\n\nImported."
        );
        assert!(parts.folders.has("s/SKILL.md") && parts.servers.contains_key("shop"));
        assert_eq!(parts.others, ["hooks", "commands"]);
    }
}
