//! Finds the scripts of tested servers and hooks in whose place a task has another file.
//!
//! A task's own files are never replaced, since that would change the task in one arm, and a later
//! version of a file may hold the task's solution.

use std::{collections::BTreeSet, io};

use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{
    CARRIED_FOLDER, Caveat, CaveatCode, Problem, RunSpec, SkillKind, text::listed,
};

use crate::request::baseline::cleaned_workspace;

/// A message names this many files at most.
const MOST_FILES: usize = 5;

/// Refuses an arm with such a script, unless the user allows it.
pub(super) fn check_shadowed_scripts(
    spec: &mut RunSpec,
    bundles: &BlobStore,
) -> Result<(), Problem> {
    let unreadable = |error| Problem::unreadable(bundles.folder(), error);
    for arm in &spec.arms {
        let mut shadowed = BTreeSet::new();
        for task in &spec.tasks {
            let mut projects = Vec::from_iter(arm.skills_for(&task.id));
            projects.retain(|skill| skill.kind == SkillKind::Project);
            if projects.is_empty() {
                continue;
            }
            let mut workspace = cleaned_workspace(task, bundles).map_err(unreadable)?;
            for skill in projects {
                let files = bundles
                    .tree_or_empty(skill.bundle.as_ref())
                    .map_err(unreadable)?;
                let paths = add_scripts(&files, &mut workspace).map_err(unreadable)?;
                let mut allowed = spec.allow_broken.iter();
                if !paths.is_empty() && !allowed.any(|name| name.eq_ignore_ascii_case(&skill.id)) {
                    let cause = format!(
                        "in the arm `{}`: task `{}`, or another part of the arm, has another version of {}, which would run in place of the tested one",
                        arm.id,
                        task.id,
                        listed(paths, MOST_FILES)
                    );
                    let remedy = format!(
                        "copy the script to a folder with a name of its own, and have its hook or server start that copy; \
                         or accept the task's version with --allow-broken {}",
                        skill.id
                    );
                    return Err(Problem::new(cause, remedy));
                }
                shadowed.extend(paths);
            }
        }
        if !shadowed.is_empty() {
            let message = format!(
                "Some tasks have their own version of {}, so the hooks and servers of {} find that one there.",
                listed(shadowed, MOST_FILES),
                arm.id
            );
            spec.caveats
                .push(Caveat::of_arm(CaveatCode::AllowedBroken, &arm.id, message));
        }
    }
    Ok(())
}

/// Adds the scripts among `files` as a worker does, and gives the paths where another file stays.
fn add_scripts(files: &Tree, workspace: &mut Tree) -> io::Result<Vec<String>> {
    let mut shadowed = Vec::new();
    for (path, node) in files.subtree(CARRIED_FOLDER).iter() {
        if !workspace.has(path) {
            workspace.insert(path, node.clone());
        } else if let (Some(tested), Some(other)) = (node.content(), workspace.content(path))
            && tested.read()? != other.read()?
        {
            shadowed.push(path.to_owned());
        }
    }
    Ok(shadowed)
}
