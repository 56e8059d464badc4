//! Finds the `SKILL.md` folders in a skill, and gives them the form that every agent loads.

use std::collections::BTreeMap;

use encoding_rs::Encoding;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{CaveatCode, Problem, SkillFolder, text::counted};

use super::{marks::marks, source::Source};
use crate::front_matter::{body_and_first_line, parse_skill_file, strict_form};

/// The folder that holds `path`. The tree's own folder is the empty path.
pub(super) fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The `SKILL.md` of each folder that has one. The tree's own folder is the empty path.
pub(super) fn skill_files(tree: &Tree) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for (path, _) in tree.iter().filter(|(_, node)| node.content().is_some()) {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        if name.eq_ignore_ascii_case("SKILL.md") {
            files.entry(folder.to_owned()).or_insert(path.to_owned());
        }
    }
    files
}

/// Those of [`skill_files`] that are below the top, and whose folder `loads` accepts.
pub(super) fn find(tree: &Tree, loads: &dyn Fn(&str) -> bool) -> BTreeMap<String, String> {
    let mut files = skill_files(tree);
    files.retain(|folder, _| !folder.is_empty() && loads(folder));
    // A SKILL.md inside another skill is that skill's example or template.
    let all = files.clone();
    files.retain(|folder, _| {
        !folder
            .match_indices('/')
            .any(|(at, _)| all.contains_key(&folder[..at]))
    });
    files
}

/// Describes each folder that [`find`] gives, and takes out those that installers pass over.
pub(super) fn describe(
    tree: &mut Tree,
    source: &mut Source,
    loads: &dyn Fn(&str) -> bool,
) -> Result<Vec<SkillFolder>, Problem> {
    let mut folders = Vec::new();
    for (folder, file) in find(tree, loads) {
        let text = source.text(tree, &file).unwrap_or_default();
        if parse_skill_file(&text).is_ok_and(|parsed| parsed.is_internal) {
            source.pass_over(
                &folder,
                "Its author marks it as internal, so installers leave it out.",
            );
            tree.remove(&folder);
            continue;
        }
        let name = folder.rsplit('/').next().unwrap_or_default();
        folders.extend(describe_or_skip(tree, source, &file, name)?);
    }
    Ok(folders)
}

/// As [`describe_one`] for one skill among several. The agent too goes on without an empty one.
pub(super) fn describe_or_skip(
    tree: &mut Tree,
    source: &mut Source,
    file: &str,
    name: &str,
) -> Result<Option<SkillFolder>, Problem> {
    let folder = parent_of(file);
    match source.text(tree, file) {
        Ok(text) if text.contains(char::is_alphanumeric) => {
            return describe_one(tree, source, file, name).map(Some);
        }
        Ok(_) => source.pass_over(folder, "Such a file has no text."),
        Err(_) => source.pass_over(
            folder,
            "Such a file is too large, or is not saved as UTF-8.",
        ),
    }
    Ok(None)
}

/// Describes the folder of `file`, which is to be called `name`. A clean file keeps its bytes.
pub(super) fn describe_one(
    tree: &mut Tree,
    source: &mut Source,
    file: &str,
    name: &str,
) -> Result<SkillFolder, Problem> {
    let shown = source.folder.join(file);
    let text = source.text(tree, file)?;
    let (path, file_name) = file.rsplit_once('/').unwrap_or(("", file));
    let mut folder = SkillFolder {
        name: name.to_owned(),
        path: path.to_owned(),
        ..SkillFolder::default()
    };
    source.mark_tested(file);
    let parsed = match parse_skill_file(&text) {
        Ok(parsed) => parsed,
        // Claude Code loads it all the same, so it is tested as it is.
        Err(flaw) => {
            let (body, first_line) = body_and_first_line(&text).ok_or_else(|| {
                Problem::at(
                    &shown,
                    "has no text for the model",
                    "write the skill's instructions in it",
                )
            })?;
            source
                .intake
                .note(&shown, format!("{flaw}, so some agents will not load it"));
            source.convert_utf16(tree, file)?;
            if file_name != "SKILL.md" {
                tree.remove(file);
                tree.insert(folder.file(), Node::file(text));
            }
            return Ok(SkillFolder {
                description: first_line,
                body_marks: marks(&body),
                ..folder
            });
        }
    };
    let bytes = source.bytes(tree, file)?;
    let declared = parsed
        .name
        .clone()
        .unwrap_or_else(|| visible(name).to_owned());
    let mut flaws = Vec::new();
    if file_name != "SKILL.md" {
        flaws.push("the file's name");
    }
    if shown.is_symlink() {
        flaws.push("a link");
    }
    if Encoding::for_bom(&bytes).is_some() {
        flaws.push("a byte order mark");
    }
    if !bytes.contains(&b'\n') {
        flaws.push("old Mac line endings");
    }
    if parsed.needs_quotes {
        flaws.push("a value that needs quotes");
    }
    if parsed.name.is_none() {
        flaws.push("no `name`");
    }
    if !flaws.is_empty() {
        tree.remove(file);
        let mended = Node::file(strict_form(&text, &parsed, &declared));
        tree.insert(folder.file(), mended);
        let fact = format!(
            "is mended in the tested copy, because an agent could otherwise skip it: {}",
            flaws.join(", ")
        );
        source.caveat(CaveatCode::Mended, file, fact);
    }
    folder.declared_name = Some(declared);
    folder.description = parsed.description;
    folder.body_marks = marks(&parsed.body);
    folder.manual_only = parsed.manual_only;
    folder.model_only = parsed.model_only;
    folder.conditional = parsed.conditional;
    Ok(folder)
}

/// Moves skills that are hidden or in groups to `place` itself, where alone every agent looks.
///
/// `place` is empty or ends in `/`.
pub(super) fn flatten(
    tree: &mut Tree,
    source: &mut Source,
    place: &str,
    found: Vec<SkillFolder>,
) -> Result<Vec<SkillFolder>, Problem> {
    let original = tree.clone();
    let misplaced: Vec<_> = found
        .iter()
        .filter(|folder| folder.path != flat_path(place, folder))
        .collect();
    for folder in &misplaced {
        tree.remove(&folder.path);
    }
    if !misplaced.is_empty() {
        let count = counted(misplaced.len(), "hidden or grouped skill");
        let fact = format!("has {count}, moved up in the tested copy as installers do");
        source.caveat(CaveatCode::Mended, place, fact);
    }
    let mut folders = Vec::new();
    for folder in found {
        let path = flat_path(place, &folder);
        if folder.path != path {
            // A group may have the name of one of its skills.
            let holds_files = tree
                .subtree(&path)
                .iter()
                .any(|(_, node)| node.content().is_some());
            if holds_files || tree.content(&path).is_some() {
                let cause = format!("is not the only folder called `{}`", folder.name);
                let remedy = "rename one, or name one group's folder as the skill";
                return Err(Problem::at(
                    &source.folder.join(&folder.path),
                    cause,
                    remedy,
                ));
            }
            tree.overlay(&original.subtree(&folder.path).under(&path));
        }
        folders.push(SkillFolder {
            name: visible(&folder.name).to_owned(),
            path,
            ..folder
        });
    }
    Ok(folders)
}

fn flat_path(place: &str, folder: &SkillFolder) -> String {
    format!("{place}{}", visible(&folder.name))
}

fn visible(name: &str) -> &str {
    match name.trim_start_matches('.') {
        "" => "unnamed",
        name => name,
    }
}
