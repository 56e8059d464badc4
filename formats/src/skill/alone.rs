//! The skills of a repository, each read as if it were the only one.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{Value, json};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{
    Caveat, CaveatCode, EvalOwner, Problem, Skill, SkillFolder, SkillKind, text::slug,
};

use super::{
    folders, kinds,
    plugin::{MANIFEST, is_machinery, listed_name},
    source::Source,
};
use crate::{
    document::read_text,
    intake::Intake,
    paths::{find_entry, has_entry, name_of, real_path},
    repository_files::RepositoryFiles,
};

const PLUGIN_ROOT: &str = "CLAUDE_PLUGIN_ROOT";

static OUTWARD_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\.\./|CLAUDE_PLUGIN_ROOT\}?/)[\w./-]*\w").expect("the pattern is well formed")
});

/// By its folder, each of those skills that `root` has.
pub(super) fn read_each(
    root: &Path,
    owners: &BTreeSet<&EvalOwner>,
    intake: &mut Intake,
) -> Result<BTreeMap<String, Skill>, Problem> {
    let mut skills = BTreeMap::new();
    // Every one of them has evals that are left out, and that needs no saying.
    let earlier_notes = intake.notes.len();
    let mut missing = Vec::new();
    for &owner in owners {
        if has_entry(&root.join(&owner.folder), "SKILL.md") {
            skills.insert(owner.folder.clone(), read_alone(root, owner, intake)?);
        } else {
            missing.push(owner);
        }
    }
    // Another version of the repository may keep a skill elsewhere, or not have it.
    if !missing.is_empty() && !skills.is_empty() {
        let repository = RepositoryFiles::scan(root)?;
        for owner in missing {
            if let Some(moved) = repository.only_skill_named(&owner.name) {
                skills.insert(owner.folder.clone(), read_alone(root, &moved, intake)?);
            } else {
                let message = format!(
                    "It has no skill {}, so it runs that skill's evals with nothing installed.",
                    owner.name
                );
                intake
                    .caveats
                    .push(Caveat::new(CaveatCode::NotTested, message));
            }
        }
    }
    intake.notes.truncate(earlier_notes);
    Ok(skills)
}

/// Its folder alone, unless it uses files elsewhere in the repository.
pub(crate) fn read_alone(
    root: &Path,
    owner: &EvalOwner,
    intake: &mut Intake,
) -> Result<Skill, Problem> {
    let mut source = Source::within(root, &owner.folder, intake)?;
    let file = find_entry(&source.folder, "SKILL.md").unwrap_or("SKILL.md".to_owned());
    let mut skill = Skill {
        id: slug(&source.name()),
        ..Skill::default()
    };
    let tree = kinds::single_folder(&mut skill, &mut source, &file)?;

    let real_root = real_path(root)?;
    let own = source.real.clone();
    let mut holders = own
        .ancestors()
        .take_while(|folder| folder.starts_with(&real_root));
    let top = holders
        .find(|folder| folder.join(MANIFEST).is_file())
        .unwrap_or(&real_root);
    let text = read_text(&source.folder.join(&file))?;
    let shared = shared_paths(&text, &own, top);
    if shared.is_empty() && !text.contains(PLUGIN_ROOT) {
        return source.pin(skill, &tree);
    }

    // Only in a plugin do all those paths lead where they did.
    let mut top_source = Source::within(root, &relative(top, &real_root), intake)?;
    let mut plugin = Tree::default();
    if !shared.is_empty() {
        plugin = top_source.read(&Vec::from_iter(shared.iter().map(String::as_str)))?;
    }
    for other_skill in folders::skill_files(&plugin).values() {
        plugin.remove(other_skill);
    }
    let place = match relative(&own, top) {
        inside if inside.is_empty() => return top_source.pin(skill, &tree),
        inside => inside,
    };
    plugin.remove(&place);
    plugin.overlay(&tree.subtree(&skill.id).under(&place));
    let name = plugin_name(top);
    let manifest = json!({"name": name, "skills": [format!("./{place}")]});
    plugin.insert(MANIFEST, Node::file(manifest.to_string()));
    let folder = skill.folders.remove(0);
    skill.kind = SkillKind::Plugin;
    skill.plugin = Some(name);
    skill.folders = vec![SkillFolder {
        name: listed_name(folder.declared_name.as_deref().unwrap_or(&folder.name)),
        path: place,
        ..folder
    }];
    top_source.pin(skill, &plugin)
}

fn relative(path: &Path, from: &Path) -> String {
    let inside = path.strip_prefix(from).unwrap_or(path);
    inside.to_string_lossy().into_owned()
}

fn plugin_name(top: &Path) -> String {
    let manifest = read_text(&top.join(MANIFEST)).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
    // The folder's name would differ between two checkouts of one repository.
    slug(manifest["name"].as_str().unwrap_or("skills"))
}

/// What `text` names outside its own folder, as paths from `top`. A file comes with its folder,
/// since a script needs its neighbours.
fn shared_paths(text: &str, own: &Path, top: &Path) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for written in OUTWARD_PATH.find_iter(text).map(|found| found.as_str()) {
        let path = match written.split_once('/') {
            Some((start, rest)) if start.starts_with(PLUGIN_ROOT) => top.join(rest),
            _ => own.join(written),
        };
        let Ok(real) = path.canonicalize() else {
            continue;
        };
        let is_other_skill =
            name_of(&real).eq_ignore_ascii_case("SKILL.md") || has_entry(&real, "SKILL.md");
        if !real.starts_with(top)
            || real.starts_with(own)
            || own.starts_with(&real)
            || is_other_skill
        {
            continue;
        }
        let whole = match real.parent() {
            Some(folder) if real.is_file() && !own.starts_with(folder) => folder,
            _ => &real,
        };
        let inside = relative(whole, top);
        // These would act by themselves, and are no part of one skill.
        if !is_machinery(&inside) {
            paths.insert(inside);
        }
    }
    paths
}
