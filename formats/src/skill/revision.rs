//! A skill with one of its files changed.

use std::io;

use skilltrial_bundle::{BlobStore, Node, Tree};
use skilltrial_domain::Skill;

use super::marks::marks;
use crate::front_matter::{body_and_first_line, parse_skill_file};

/// `skill` with `text` at `path` of its bundle. An agent knows it by the same names.
pub fn revised(skill: &Skill, path: &str, text: &str, store: &BlobStore) -> io::Result<Skill> {
    let mut skill = skill.clone();
    let mut tree = match &skill.bundle {
        Some(digest) => store.tree(digest)?,
        None => Tree::default(),
    };
    // Lines of this file are what shows that it was loaded, and they may be gone.
    let earlier = tree
        .content(path)
        .map(|content| content.text())
        .transpose()?;
    let earlier = marks(&earlier.unwrap_or_default());
    if !earlier.is_empty() && earlier == skill.instruction_marks {
        skill.instruction_marks = marks(text);
    }
    let folder = path
        .strip_suffix("SKILL.md")
        .map(|folder| folder.trim_end_matches('/'));
    for own in skill
        .folders
        .iter_mut()
        .filter(|own| Some(&*own.path) == folder)
    {
        let (body, description) = match parse_skill_file(text) {
            Ok(file) => (file.body, file.description),
            Err(_) if own.declared_name.is_none() => body_and_first_line(text).unwrap_or_default(),
            Err(flaw) => return Err(io::Error::other(flaw.to_string())),
        };
        own.description = description;
        own.body_marks = marks(&body);
    }
    tree.insert(path, Node::file(text));
    Ok(Skill {
        bundle: Some(store.put_tree(&tree)?),
        ..skill
    })
}
