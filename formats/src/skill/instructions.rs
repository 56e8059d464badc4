//! An instructions file, with the files that it imports.

use skilltrial_bundle::{Node, Tree, is_inside};
use skilltrial_domain::{Problem, Skill, SkillKind};

use super::{marks::marks, source::Source};

/// Claude Code follows `@path` imports this deep.
const MAX_IMPORT_DEPTH: usize = 5;

/// Reads `file` as `CLAUDE.md`, and its imports under their own names.
pub(super) fn read(skill: &mut Skill, source: &mut Source, file: &str) -> Result<Tree, Problem> {
    let read = source.read(&[file])?;
    let text = source.text(&read, file)?;
    let mut found_marks = marks(&text);
    let mut tree = Tree::default();
    let mut pending = imports(&text, file);
    for _ in 0..MAX_IMPORT_DEPTH {
        for path in std::mem::take(&mut pending) {
            if tree.has(&path) || !source.folder.join(&path).is_file() {
                continue;
            }
            let mut imported = source.read(&[&path])?;
            if let Ok(text) = source.text(&imported, &path) {
                source.convert_utf16(&mut imported, &path)?;
                pending.extend(imports(&text, &path));
                if found_marks.is_empty() {
                    found_marks = marks(&text);
                }
            }
            tree.overlay(&imported);
        }
    }
    if found_marks.is_empty() && tree.is_empty() {
        let remedy = "write the instructions to be tested in it";
        return Err(Problem::at(
            &source.folder.join(file),
            "has no text for the model",
            remedy,
        ));
    }
    tree.insert("CLAUDE.md", Node::file(text));
    skill.kind = SkillKind::Instructions;
    skill.instruction_marks = found_marks;
    Ok(tree)
}

/// The `@path` words of the file at `from`, as paths in the skill. Others can't be carried along.
fn imports(text: &str, from: &str) -> Vec<String> {
    let words = text
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('@'));
    words
        .filter_map(|word| resolve(word.trim_end_matches(['.', ',', ';', ':', ')']), from))
        .collect()
}

fn resolve(import: &str, from: &str) -> Option<String> {
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in import.split('/') {
        if part == ".." {
            parts.pop()?;
        } else if part != "." {
            parts.push(part);
        }
    }
    let path = parts.join("/");
    is_inside(&path).then_some(path)
}
