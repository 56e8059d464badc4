//! Finds the `SKILL.md` folders in a skill.

use std::collections::BTreeMap;

use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Problem, SkillFolder};

use super::{marks::marks, source::Source};
use crate::front_matter::parse_skill_file;

/// Describes each folder that has a `SKILL.md` and whose path `loads` accepts.
///
/// One broken file among good ones is only noted, as the agent too would go on without it.
pub(super) fn describe(
    tree: &mut Tree,
    source: &mut Source,
    loads: &dyn Fn(&str) -> bool,
) -> Result<Vec<SkillFolder>, Problem> {
    let mut files = BTreeMap::new();
    for (path, _) in tree.iter().filter(|(_, node)| node.content().is_some()) {
        if let Some((folder, name)) = path.rsplit_once('/')
            && name.eq_ignore_ascii_case("SKILL.md")
            && loads(folder)
        {
            files.entry(folder.to_owned()).or_insert(path.to_owned());
        }
    }
    let (mut folders, mut broken) = (Vec::new(), Vec::new());
    for (folder, file) in &files {
        // A SKILL.md inside another skill is that skill's example or template.
        if !folder.match_indices('/').any(|(slash, _)| files.contains_key(&folder[..slash])) {
            match describe_one(tree, source, file) {
                Ok(folder) => folders.push(folder),
                Err(problem) => broken.push(problem),
            }
        }
    }
    if folders.is_empty() && !broken.is_empty() {
        return Err(broken.swap_remove(0));
    }
    let notes = broken.iter().map(|problem| format!("{problem}, so the agent may not load it"));
    source.intake.notes.extend(notes);
    Ok(folders)
}

/// Describes the folder of `file`, and gives that file the one name and form that agents load.
pub(super) fn describe_one(
    tree: &mut Tree,
    source: &Source,
    file: &str,
) -> Result<SkillFolder, Problem> {
    let text = source.text(tree, file)?;
    let parsed = parse_skill_file(&text).map_err(|flaw| {
        let remedy = "begin it with a `---` line, `name:` and `description:`, and another `---`";
        Problem::at(&source.folder.join(file), flaw, remedy)
    })?;
    let path = file.rsplit_once('/').map_or("", |(folder, _)| folder);
    tree.remove(file);
    tree.insert(format!("{path}/SKILL.md").trim_start_matches('/'), Node::file(text));
    Ok(SkillFolder {
        name: path.rsplit('/').next().unwrap_or_default().to_owned(),
        declared_name: parsed.name,
        path: path.to_owned(),
        description: parsed.description,
        body_marks: marks(&parsed.body),
        manual_only: parsed.manual_only,
        model_only: parsed.model_only,
        conditional: parsed.conditional,
    })
}
