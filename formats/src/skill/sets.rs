//! A set of skills that a model may have written: skill folders, one `SKILL.md`, or flat Markdown files.

use std::path::Path;

use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{
    Problem, Skill,
    text::{clip, slug},
};

use super::{TASK_SKILLS, folders, kinds, source::Source};
use crate::{front_matter::parse_skill_file, intake::Intake};

/// The set in `folder`, or `None` if it has no skill with any text.
///
/// Models often leave the front matter out. Such a file gets one, so that its advice is what is measured.
pub fn read_skill_set(folder: &Path, intake: &mut Intake) -> Result<Option<Skill>, Problem> {
    let mut source = Source::within(folder, "", intake)?;
    let mut tree = in_folders(source.read(&[])?, &source.name());
    for (place, file) in folders::find(&tree, &|_| true) {
        let text = source.text(&tree, &file)?;
        let Err(flaw) = parse_skill_file(&text) else {
            continue;
        };
        tree.remove(&file);
        if let Some(description) = description_in(&text) {
            let name = Value::from(place.rsplit('/').next().unwrap_or_default());
            let front = format!(
                "---\nname: {name}\ndescription: {}\n---\n\n",
                Value::from(description)
            );
            tree.insert(format!("{place}/SKILL.md"), Node::file(front + &text));
            source.intake.note_once(
                &folder.join(&file),
                "got front matter in the tested copy, because an agent could otherwise skip it",
            );
        } else {
            source
                .intake
                .note(&folder.join(&file), format!("{flaw}, and no text"));
        }
    }
    if folders::find(&tree, &|_| true).is_empty() {
        return Ok(None);
    }
    // One id for every set, since an agent may see it.
    let mut skill = Skill {
        id: TASK_SKILLS.to_owned(),
        ..Skill::default()
    };
    let tree = kinds::gather(&mut skill, &mut source, tree, "")?;
    source.pin(skill, &tree).map(Some)
}

fn in_folders(tree: Tree, name: &str) -> Tree {
    if tree
        .iter()
        .any(|(path, _)| path.eq_ignore_ascii_case("SKILL.md"))
    {
        return tree.under(&slug(name));
    }
    if !folders::find(&tree, &|_| true).is_empty() {
        return tree;
    }
    let flat = tree.iter().filter_map(|(path, node)| {
        let stem = path
            .to_lowercase()
            .strip_suffix(".md")
            .filter(|stem| !stem.contains('/'))?
            .to_owned();
        Some((format!("{}/SKILL.md", slug(&stem)), node.clone()))
    });
    flat.collect()
}

/// A `description:` that lacks its fences, or else the first line of text.
fn description_in(text: &str) -> Option<&str> {
    let stated = text
        .lines()
        .take(10)
        .find_map(|line| line.strip_prefix("description:"));
    let line = stated
        .into_iter()
        .chain(text.lines())
        .find(|line| line.contains(char::is_alphanumeric) && *line != "[SKILL]")?;
    Some(clip(line.trim_matches(['#', '"', ' ', '\t']), 1024))
}

#[cfg(test)]
mod tests {
    use skilltrial_bundle::BlobStore;

    use super::*;

    fn read(files: &[(&str, &str)]) -> Vec<String> {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("poem");
        let store = BlobStore::scratch(&scratch.path().join("store")).unwrap();
        Tree::from_iter(files.iter().map(|(path, text)| (*path, Node::file(*text))))
            .write_all(&folder)
            .unwrap();
        let folders = read_skill_set(&folder, &mut Intake::new(&store))
            .unwrap()
            .into_iter()
            .flat_map(|skill| skill.folders);
        folders
            .map(|folder| format!("{}: {}", folder.name, folder.description))
            .collect()
    }

    #[test]
    fn every_form_of_a_set_becomes_skills_that_load() {
        let sound = "---\nname: a\ndescription: Sound.\n---\nBody\n";
        assert_eq!(
            read(&[("a/SKILL.md", sound), ("notes.md", "Not one.")]),
            ["a: Sound."]
        );
        assert_eq!(
            read(&[("SKILL.md", "\u{feff}# Rhyme\r\n\r\nBody")]),
            ["poem: Rhyme"]
        );
        let wrapped = format!("[SKILL]\n{sound}");
        assert_eq!(
            read(&[
                ("One.MD", &wrapped),
                ("two.md", "name: x\ndescription: Bare.\n")
            ]),
            ["one: Sound.", "two: Bare."]
        );
        assert_eq!(read(&[("a/SKILL.md", "\n"), ("data.txt", "1")]), [""; 0]);
    }
}
