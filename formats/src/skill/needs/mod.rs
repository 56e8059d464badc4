//! Reads off a skill's scripts and text which programs and libraries it needs.
//!
//! Nothing is run here. A rehearsal then looks for each in the run's image.

mod code;
mod shell;
mod text;

use std::collections::{BTreeMap, BTreeSet};

pub use shell::{programs_in, simple_commands};
use skilltrial_bundle::Tree;
use skilltrial_domain::{CARRIED_FOLDER, PartKind, Skill, SkillFolder, SkillKind};

use super::settings::{hooks_of, language_servers};

/// A larger file is data or a built program, and is not read.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Something that must be installed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    /// A program on the `PATH`.
    Program(String),
    /// A Python module, by the name that is imported.
    PythonModule(String),
    /// A Python package, by the name that is installed.
    PythonPackage(String),
    /// A Node package.
    NodePackage(String),
}

impl std::fmt::Display for Tool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Program(name) => write!(formatter, "the program `{name}`"),
            Self::PythonModule(name) => write!(formatter, "the Python module `{name}`"),
            Self::PythonPackage(name) => write!(formatter, "the Python package `{name}`"),
            Self::NodePackage(name) => write!(formatter, "the Node package `{name}`"),
        }
    }
}

/// How sure it is that a part can't work without a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// It is used only under some condition, or after a check that it is there.
    Optional,
    /// The text tells the agent to use it, perhaps as one way among several.
    Shown,
    /// A script can't start without it, or the skill declares it.
    Required,
}

/// A tool, and the skill or hook that uses it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Need {
    /// The kind of part.
    pub kind: PartKind,
    /// A skill's folder, or a hook's event.
    pub name: String,
    /// What it uses.
    pub tool: Tool,
    /// How much it depends on that.
    pub strength: Strength,
}

/// What one part uses, each with its strongest use.
#[derive(Default)]
struct Uses(BTreeMap<Tool, Strength>);

impl Uses {
    fn add(&mut self, tool: Tool, strength: Strength) {
        let (Tool::Program(name)
        | Tool::PythonModule(name)
        | Tool::PythonPackage(name)
        | Tool::NodePackage(name)) = &tool;
        if name.is_empty()
            || name.len() > 100
            || name.starts_with(['-', '.', '/'])
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.+@/".contains(c))
        {
            return;
        }
        let strongest = self.0.entry(tool).or_insert(strength);
        *strongest = strength.max(*strongest);
    }
}

/// A skill's files, and the names by which its code may refer to them.
struct Files<'a> {
    tree: &'a Tree,
    /// The name of each file and folder, with and without its extension.
    names: BTreeSet<&'a str>,
}

impl<'a> Files<'a> {
    fn new(tree: &'a Tree) -> Self {
        let parts = tree.iter().flat_map(|(path, _)| path.split('/'));
        let names = parts.flat_map(|name| [name, name.split('.').next().unwrap_or(name)]);
        Self {
            tree,
            names: names.collect(),
        }
    }

    fn text(&self, path: &str) -> Option<String> {
        let content = self
            .tree
            .content(path)
            .filter(|content| content.size() <= MAX_SCRIPT_BYTES)?;
        content.text().ok()
    }

    /// Whether the skill itself has a module or a package of that name.
    fn provides(&self, tool: &Tool) -> bool {
        match tool {
            Tool::PythonModule(name) => self.names.contains(name.as_str()) && self.has_module(name),
            Tool::NodePackage(name) => {
                let folder = format!("node_modules/{name}/");
                self.names.contains("node_modules")
                    && self.tree.iter().any(|(path, _)| path.contains(&folder))
            }
            Tool::Program(name) => self.tree.has(&format!("bin/{name}")),
            Tool::PythonPackage(_) => false,
        }
    }

    /// A skill called `docx` is not the module `docx`, though its folder has Python in it.
    fn has_module(&self, name: &str) -> bool {
        let file = format!("/{name}.py");
        let package = format!("/{name}/");
        let mut python = self
            .tree
            .iter()
            .map(|(path, _)| format!("/{path}"))
            .filter(|path| path.ends_with(".py"));
        python.any(|path| {
            let in_package = path.match_indices(&package).any(|(at, _)| {
                !self
                    .tree
                    .has(&format!("{}SKILL.md", &path[1..at + package.len()]))
            });
            path.ends_with(&file) || in_package
        })
    }
}

/// What each skill and hook in the bundle `tree` uses.
pub fn needs_of(skill: &Skill, tree: &Tree) -> Vec<Need> {
    let files = Files::new(tree);
    let mut parts = BTreeMap::<_, Uses>::new();
    for folder in &skill.folders {
        let uses = parts
            .entry((PartKind::Skill, folder.name.clone()))
            .or_default();
        of_folder(folder, &files, uses);
    }
    // Standing instructions and commands cover all the work in a project, and a task is only a little of it.
    let commands = if skill.kind == SkillKind::Plugin {
        "commands/"
    } else {
        ".claude/commands/"
    };
    for (path, _) in tree.iter() {
        let is_instructions = path == "CLAUDE.md" && !skill.instruction_marks.is_empty();
        if is_instructions || (path.starts_with(commands) && path.ends_with(".md")) {
            let mut shown = Uses::default();
            text::scan(&files.text(path).unwrap_or_default(), &mut shown);
            let uses = parts
                .entry((PartKind::Skill, skill.id.clone()))
                .or_default();
            for tool in shown.0.into_keys() {
                uses.add(tool, Strength::Optional);
            }
        }
    }
    for hook in hooks_of(skill.kind, tree) {
        let uses = parts.entry((PartKind::Hook, hook.event)).or_default();
        shell::scan_script(&hook.command, uses);
        code::scan_scripts(scripts_in(&hook.command, "", &files), &files, uses);
    }
    for program in language_servers(skill.kind, tree) {
        let uses = parts
            .entry((PartKind::Skill, skill.id.clone()))
            .or_default();
        uses.add(Tool::Program(program), Strength::Required);
    }
    let mut needs = Vec::new();
    for ((kind, name), uses) in parts {
        for (tool, strength) in uses.0.into_iter().filter(|(tool, _)| !files.provides(tool)) {
            needs.push(Need {
                kind,
                name: name.clone(),
                tool,
                strength,
            });
        }
    }
    needs
}

fn of_folder(folder: &SkillFolder, files: &Files, uses: &mut Uses) {
    let Some(markdown) = files.text(&folder.file()) else {
        return;
    };
    text::scan(&markdown, uses);
    code::scan_scripts(scripts_in(&markdown, &folder.path, files), files, uses);
}

/// The files below `folder` that `text` names by their path from it, or as a script by their own name.
fn scripts_in(text: &str, folder: &str, files: &Files) -> Vec<String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c))
        .map(|word| word.trim_end_matches('.'));
    let paths: BTreeSet<_> = words.filter(|word| word.contains(['/', '.'])).collect();
    paths
        .into_iter()
        .filter_map(|path| find_script(path, folder, files))
        .collect()
}

/// The text may begin the path with a variable, or with the place where the skill is installed.
fn find_script(written: &str, folder: &str, files: &Files) -> Option<String> {
    let mut tail = written;
    loop {
        for place in ["", "scripts", CARRIED_FOLDER] {
            let joined = format!("{folder}/{place}/{tail}").replace("//", "/");
            let path = joined.trim_start_matches('/');
            if files.tree.content(path).is_some() {
                return Some(path.to_owned());
            }
        }
        let (_, rest) = tail.split_once('/')?;
        tail = rest;
    }
}
