//! The script that installs what a run's skills declare.

use std::collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry};

use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{Arm, Digest, Task};
use skilltrial_formats::Packages;

/// Node looks in every folder above a script, so packages at the root serve all.
const KEEP_NODE_PACKAGES: &str = "mkdir -p /node_modules\ncp -Rn node_modules/. /node_modules || true\n\
    export PATH=\"$PATH:/node_modules/.bin\"\n";

/// `uv run` makes each script an environment of its own, and with no network only from its cache.
const OWN_UV_CACHE: &str = "export UV_CACHE_DIR=/var/cache/uv\n";
const KEEP_UV_CACHE: &str =
    "[ ! -d \"$UV_CACHE_DIR\" ] || chown -Rh 1000:1000 \"$UV_CACHE_DIR\"\nexport UV_OFFLINE=1\n";

/// For each task, what any arm's skills declare. Every arm gets it all, so that they share an image.
pub(super) fn packages_by_task(
    arms: &[Arm],
    tasks: &[Task],
    bundles: &BlobStore,
) -> std::io::Result<Vec<Packages>> {
    let mut declared = HashMap::<&Digest, Packages>::new();
    let mut by_task = Vec::new();
    for task in tasks {
        let mut all = Packages::default();
        // Such a trial ends once a skill is opened, before any of its scripts could run.
        let arms = if task.should_trigger().is_some() {
            &[]
        } else {
            arms
        };
        for skill in arms.iter().flat_map(|arm| arm.skills_for(&task.id)) {
            let Some(bundle) = &skill.bundle else {
                continue;
            };
            let own = match declared.entry(bundle) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let files: Tree = bundles.tree(bundle)?;
                    let own = entry.insert(Packages::default());
                    own.add(skill, &files);
                    own
                }
            };
            all.python.extend(own.python.clone());
            all.of_scripts.extend(own.of_scripts.clone());
            all.node.extend(own.node.clone());
        }
        by_task.push(all);
    }
    Ok(by_task)
}

pub(super) fn install_script(packages: &Packages) -> String {
    let mut script = String::new();
    if !packages.python.is_empty() {
        let words = quoted(&packages.python);
        script += &format!("python3 -m pip install --quiet -- {words}\n");
    }
    if !packages.of_scripts.is_empty() {
        script += OWN_UV_CACHE;
        for listed in &packages.of_scripts {
            let words = quoted(listed);
            script += &format!(
                "! command -v uv || UV_NO_CACHE=0 uv pip install --quiet --target \"$(mktemp -d)\" -- {words}\n"
            );
        }
        script += KEEP_UV_CACHE;
    }
    if !packages.node.is_empty() {
        let words = quoted(&with_joint_ranges(&packages.node));
        script += &format!("npm install --prefix . --no-save --no-audit --no-fund -- {words}\n");
        script += KEEP_NODE_PACKAGES;
    }
    script
}

/// Given one package twice, npm would install one of the two. A joint range suits every arm, or fails.
fn with_joint_ranges(dependencies: &BTreeSet<String>) -> Vec<String> {
    let mut ranges = BTreeMap::<&str, Vec<&str>>::new();
    for (name, range) in dependencies.iter().filter_map(|one| one.rsplit_once('@')) {
        let range = if range == "latest" { "*" } else { range };
        ranges.entry(name).or_default().push(range);
    }
    let joint = ranges
        .iter()
        .map(|(name, ranges)| format!("{name}@{}", ranges.join(" ")));
    joint.collect()
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    shlex::try_join(words.into_iter().map(String::as_str)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_skills_get_a_version_that_suits_both() {
        let dependencies = ["@a/b@^1.2", "@a/b@^1.5", "c@latest"].map(str::to_owned);
        assert_eq!(
            with_joint_ranges(&dependencies.into()),
            ["@a/b@^1.2 ^1.5", "c@*"]
        );
    }
}
