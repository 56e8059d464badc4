//! A project's set-up: its `.claude/`, its MCP servers and its instructions.

use serde_json::json;
use skilltrial_bundle::{Node, Tree, is_inside};
use skilltrial_domain::{CARRIED_FOLDER, Problem, Skill, SkillKind};

use super::{
    folders, instructions,
    kinds::instructions_in,
    marks::marks,
    settings::{PROJECT_SETTINGS, SERVERS_FILE, hook_groups, hooks_of, servers_in, servers_of},
    source::Source,
};
use crate::front_matter::parse_skill_file;

pub(super) fn read(skill: &mut Skill, source: &mut Source) -> Result<Tree, Problem> {
    let mut tree = source.read(&[".claude", SERVERS_FILE])?;
    if let Some(file) = instructions_in(&source.folder) {
        tree.overlay(&instructions::read(skill, source, &file)?);
    }
    if tree.is_empty() {
        let remedy = "name a folder with .claude/, .mcp.json or CLAUDE.md";
        return Err(Problem::at(
            &source.folder,
            "is not a project set-up",
            remedy,
        ));
    }
    if skill.instruction_marks.is_empty() && tree.has(".claude/CLAUDE.md") {
        skill.instruction_marks = marks(&source.text(&tree, ".claude/CLAUDE.md")?);
        source.convert_utf16(&mut tree, ".claude/CLAUDE.md")?;
    }
    source.json(&mut tree, PROJECT_SETTINGS)?;
    let servers = source.json(&mut tree, SERVERS_FILE)?;
    if servers.is_object() && servers["mcpServers"].is_null() {
        insert_servers(&mut tree, &servers);
    }
    describe(skill, source, tree)
}

/// A file of MCP servers, as a project that has nothing else.
pub(super) fn read_servers(
    skill: &mut Skill,
    source: &mut Source,
    file: &str,
) -> Result<Tree, Problem> {
    let mut read = source.read(&[file])?;
    let servers = source.json(&mut read, file)?;
    if servers_in(&servers).is_empty() {
        let remedy = "name the folder of the plugin or project that it belongs to, or an .mcp.json";
        return Err(Problem::at(
            &source.folder.join(file),
            "is JSON, and lists no MCP server",
            remedy,
        ));
    }
    let mut tree = Tree::default();
    insert_servers(&mut tree, &servers);
    describe(skill, source, tree)
}

/// Only in a plugin may the file go without `mcpServers`, or name the plugin's root.
fn insert_servers(tree: &mut Tree, file: &serde_json::Value) {
    let wrapped = json!({"mcpServers": servers_in(file)});
    let text = format!("{wrapped:#}\n").replace("${CLAUDE_PLUGIN_ROOT}", ".");
    tree.insert(SERVERS_FILE, Node::file(text));
}

fn describe(skill: &mut Skill, source: &mut Source, mut tree: Tree) -> Result<Tree, Problem> {
    skill.kind = SkillKind::Project;
    skill.has_machinery = true;
    skill.hook_events = hook_groups(skill.kind, &tree).keys().cloned().collect();
    let servers = servers_of(skill.kind, &tree);
    skill.callables = servers
        .iter()
        .map(|server| format!("mcp__{}__", server.name))
        .collect();
    for (path, _) in tree.iter() {
        let file = path
            .strip_prefix(".claude/agents/")
            .or(path.strip_prefix(".claude/commands/"));
        if let Some(stem) = file.and_then(|file| file.strip_suffix(".md")) {
            let parsed = parse_skill_file(&source.text(&tree, path).unwrap_or_default());
            skill.callables.push(stem.replace('/', ":"));
            skill
                .callables
                .extend(parsed.ok().and_then(|file| file.name));
        }
    }
    let place = ".claude/skills/";
    let found = folders::describe(&mut tree, source, &|path| path.starts_with(place))?;
    skill.folders = folders::flatten(&mut tree, source, place, found)?;
    carry_scripts(&mut tree, source)?;
    Ok(tree)
}

/// Adds the project's files that its hooks and servers run, each with the folder that it is in.
fn carry_scripts(tree: &mut Tree, source: &mut Source) -> Result<(), Problem> {
    let mut words = Vec::new();
    for hook in hooks_of(SkillKind::Project, tree) {
        words.extend(shlex::split(&hook.command).unwrap_or_default());
    }
    words.extend(
        servers_of(SkillKind::Project, tree)
            .into_iter()
            .flat_map(|server| server.argv),
    );
    for word in &words {
        let prefixes = ["$CLAUDE_PROJECT_DIR/", "${CLAUDE_PROJECT_DIR}/", "./"];
        let path = prefixes
            .iter()
            .find_map(|prefix| word.strip_prefix(prefix))
            .unwrap_or(word);
        if is_inside(path) && !tree.has(path) && source.folder.join(path).is_file() {
            let holder = path.rsplit_once('/').map_or(path, |(folder, _)| folder);
            tree.overlay(&source.read(&[holder])?.under(CARRIED_FOLDER));
        }
    }
    Ok(())
}
