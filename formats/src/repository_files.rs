//! Finds where a repository keeps its skills, evals and trigger sets.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use skilltrial_bundle::MAX_ENTRIES;
use skilltrial_domain::{EvalOwner, Problem};

use crate::{
    layout::{is_evals_file, is_run_folder},
    paths::{has_entry, has_extension, name_of, real_path},
};

/// What lies in these belongs to an installed package, or is material for an eval.
const NOT_THE_REPOSITORYS: [&str; 5] = [
    ".git",
    "node_modules",
    "site-packages",
    "fixtures",
    "testdata",
];

/// Real paths, in order.
pub(crate) struct RepositoryFiles {
    pub root: PathBuf,
    pub skills: Vec<PathBuf>,
    pub evals: Vec<PathBuf>,
    pub trigger_sets: Vec<PathBuf>,
}

impl RepositoryFiles {
    pub fn scan(path: &Path) -> Result<Self, Problem> {
        let mut files = Self {
            root: real_path(path)?,
            skills: Vec::new(),
            evals: Vec::new(),
            trigger_sets: Vec::new(),
        };
        let mut walk = WalkBuilder::new(&files.root);
        walk.standard_filters(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| {
            entry.depth() == 0 || !is_passed_over(entry.path(), entry.depth())
        });
        for entry in walk.build().flatten().take(MAX_ENTRIES) {
            let path = entry.path();
            if entry.depth() == 0 || !entry.file_type().is_some_and(|kind| kind.is_file()) {
                continue;
            }
            if is_evals_file(path) {
                files.evals.push(path.to_owned());
            } else if entry.file_name().eq_ignore_ascii_case("SKILL.md") {
                files.skills.extend(path.parent().map(Path::to_owned));
            } else if is_trigger_set(path) {
                files.trigger_sets.push(path.to_owned());
            }
        }
        Ok(files)
    }

    pub fn only_skill_named(&self, name: &str) -> Option<EvalOwner> {
        let namesakes = self.skills.iter().filter(|skill| name_of(skill) == name);
        let [only] = Vec::from_iter(namesakes)[..] else {
            return None;
        };
        Some(EvalOwner {
            name: name.to_owned(),
            folder: self.inside(only),
        })
    }

    /// The path from the repository's top.
    pub fn inside(&self, real: &Path) -> String {
        let inside = real.strip_prefix(&self.root).unwrap_or(real);
        inside.to_string_lossy().into_owned()
    }
}

fn is_passed_over(path: &Path, depth: usize) -> bool {
    let name = name_of(path);
    if !path.is_dir() {
        return false;
    }
    // skill-creator keeps its results and its snapshots of a skill in `NAME-workspace`.
    let parent = path.parent().unwrap_or(path);
    let is_result = depth > 1
        && name_of(parent).ends_with("-workspace")
        && name != "evals"
        && !has_entry(parent, "SKILL.md");
    let mut holders = path.ancestors().skip(1).take(depth);
    let is_mock_skill = has_entry(path, "SKILL.md")
        && holders.any(|holder| holder.ends_with("evals") && has_entry(holder, "evals.json"));
    NOT_THE_REPOSITORYS.contains(&name.as_str())
        || (name == "files" && has_entry(parent, "evals.json"))
        || is_result
        || is_mock_skill
        || is_run_folder(path)
}

fn is_trigger_set(path: &Path) -> bool {
    has_extension(path, "json") && name_of(path).to_lowercase().contains("trigger")
}
