//! Accounts for what a source has and an arm does not: every `SKILL.md`, and a guide for contributors.

use std::{collections::BTreeMap, path::Path};

use ignore::WalkBuilder;
use skilltrial_bundle::MAX_ENTRIES;
use skilltrial_domain::{
    Caveat, CaveatCode, Skill, SkillKind,
    text::{counted, listed},
};

use super::{
    folders::parent_of,
    kinds::{PROJECT_PARTS, instructions_in},
    source::Source,
};

/// A caveat names this many folders, and counts the rest.
const MOST_PLACES: usize = 12;

/// A skill in one of these folders belongs to a package that the source has installed.
const NOT_THE_SOURCES: [&str; 3] = [".git", "node_modules", "site-packages"];

/// Adds a caveat for each reason why some of the source's skills are not among `tested`.
pub(super) fn account_for_rest(source: &mut Source, tested: &[Skill], is_marketplace: bool) {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for folder in untested_folders(source) {
        by_reason
            .entry(reason(&folder, source, tested, is_marketplace))
            .or_default()
            .push(folder);
    }
    for (reason, folders) in by_reason {
        let verb = if folders.len() == 1 { "is" } else { "are" };
        let message = format!(
            "{} of {} {verb} not tested: {}. {reason}",
            counted(folders.len(), "SKILL.md file"),
            source.name(),
            places(&folders)
        );
        add_caveat(source, message);
    }
    if matches!(tested, [only] if only.kind == SkillKind::SkillsDir) {
        account_for_guide(source);
        account_for_machinery(source);
    }
}

fn account_for_guide(source: &mut Source) {
    let mut parts = Vec::from_iter(instructions_in(&source.folder));
    let set_up = PROJECT_PARTS
        .iter()
        .filter(|part| source.folder.join(part).exists());
    parts.extend(set_up.map(ToString::to_string));
    if !parts.is_empty() {
        let message = format!(
            "{} has skills, so its files for contributors are not tested: {}. To test a file of \
             instructions, name that file.",
            source.name(),
            listed(parts, MOST_PLACES)
        );
        add_caveat(source, message);
    }
}

/// What only a plugin's manifest, or the source's own installer, would bring to an agent.
fn account_for_machinery(source: &mut Source) {
    let parts = [
        "commands",
        "hooks/hooks.json",
        ".mcp.json",
        "setup",
        "install.sh",
    ];
    let found: Vec<_> = parts
        .into_iter()
        .filter(|part| source.folder.join(part).exists())
        .collect();
    if !found.is_empty() {
        let message = format!(
            "{} has no plugin manifest, so only its skills are installed. These are not loaded or run: {}.",
            source.name(),
            listed(found, MOST_PLACES)
        );
        add_caveat(source, message);
    }
}

fn add_caveat(source: &mut Source, message: String) {
    let caveat = Caveat::new(CaveatCode::NotTested, message);
    source.intake.caveats.push(caveat);
}

/// The folders, from the source's own, that have a `SKILL.md` which no arm was given.
fn untested_folders(source: &Source) -> Vec<String> {
    let mut walk = WalkBuilder::new(&source.real);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| {
        !NOT_THE_SOURCES
            .iter()
            .any(|name| entry.file_name() == *name)
    });
    let mut folders = Vec::new();
    for entry in walk.build().flatten().take(MAX_ENTRIES) {
        let path = entry.path();
        if !entry.file_name().eq_ignore_ascii_case("SKILL.md") || source.is_tested(path) {
            continue;
        }
        let mut inside = path.ancestors().take_while(|folder| *folder != source.real);
        // The skills of a task, or of an earlier run, are not the source's.
        if inside.all(|part| source.reason_to_withhold(part).is_none())
            && let Some(parent) = path.parent()
            && let Ok(folder) = parent.strip_prefix(&source.real)
        {
            folders.push(folder.to_string_lossy().into_owned());
        }
    }
    folders
}

fn reason(folder: &str, source: &Source, tested: &[Skill], is_marketplace: bool) -> &'static str {
    let path = source.real.join(folder);
    let name = Path::new(folder).file_name().unwrap_or_default();
    let mut holders = path
        .ancestors()
        .skip(1)
        .take_while(|holder| *holder != source.real);
    let mut names = tested
        .iter()
        .flat_map(|skill| &skill.folders)
        .map(|own| own.name.as_str());
    if let Some(reason) = source.intake.passed_over.get(&path) {
        reason
    } else if holders.any(|holder| source.is_tested(&holder.join("SKILL.md"))) {
        "A SKILL.md inside another skill is installed as one of that skill's files."
    } else if names.any(|own| name == own) {
        "A tested skill has the same name, so this one is treated as a copy."
    } else if is_marketplace {
        "No tested plugin of the marketplace loads them. To test one, name its folder."
    } else if tested.iter().any(|skill| skill.kind == SkillKind::Plugin) {
        "Claude Code loads only a plugin's skills/NAME/ and what its manifest lists. To test another, name its folder."
    } else {
        "Skills are taken from one place in a source. To test another, name its folder."
    }
}

/// Folders that lie side by side are given as their parent's name and a count.
fn places(folders: &[String]) -> String {
    let mut by_parent = BTreeMap::<_, Vec<_>>::new();
    for folder in folders {
        by_parent.entry(parent_of(folder)).or_default().push(folder);
    }
    let mut shown = Vec::new();
    for (parent, members) in by_parent {
        if members.len() > 3 && !parent.is_empty() {
            shown.push(format!("{} in {parent}/", members.len()));
        } else {
            for folder in members {
                let name = if folder.is_empty() {
                    "the top one"
                } else {
                    folder
                };
                shown.push(name.to_owned());
            }
        }
    }
    listed(shown, MOST_PLACES)
}
