//! Tells what a folder is by its files: a skill, a task of some format, or the output of a run.
//!
//! Suites use this to find their tasks, and skills to keep those tasks from the agent.

use std::path::{Path, PathBuf};

use skilltrial_bundle::entries_of;

use crate::{
    document::read_text,
    paths::{entry_path, has_entry, has_extension, name_of},
};

/// Marks the folder of a study of a skill, such as an audit.
pub const STUDY_RECORD: &str = "study.json";

/// Where a study keeps the tasks that it wrote.
pub const SCENARIOS_FOLDER: &str = "scenarios";

/// Beside those tasks: what they were written from.
pub const SCENARIOS_RECORD: &str = "scenarios.json";

pub(crate) fn is_skill_or_plugin(folder: &Path) -> bool {
    has_entry(folder, "SKILL.md") || has_entry(folder, ".claude-plugin")
}

/// The main file of a task in skillarena's format.
pub(crate) fn task_file(folder: &Path) -> Option<PathBuf> {
    entry_path(folder, "task.yaml").or_else(|| entry_path(folder, "task.yml"))
}

/// The main file of a case of `claude plugin eval`.
pub(crate) fn case_file(folder: &Path) -> Option<PathBuf> {
    entry_path(folder, "case.yaml").or_else(|| entry_path(folder, "case.yml"))
}

pub(crate) fn is_case(folder: &Path) -> bool {
    case_file(folder).is_some() || (has_entry(folder, "prompt.md") && has_entry(folder, "graders"))
}

/// `task.md` is too common a name to go by alone.
pub(crate) fn is_harbor_task(folder: &Path) -> bool {
    let parts = ["environment", "verifier", "oracle", "tests"];
    has_entry(folder, "task.toml")
        || (has_entry(folder, "task.md") && parts.iter().any(|part| has_entry(folder, part)))
}

/// Whether `folder` is a task of any format, and more than a template for one.
pub(crate) fn is_complete_task(folder: &Path) -> bool {
    is_case(folder)
        || (is_harbor_task(folder) && (has_entry(folder, "tests") || has_entry(folder, "verifier")))
        || (folder.join("repo").is_dir() && task_file(folder).is_some())
}

/// Of skill-creator or of `claude plugin eval`. Cases further down are not looked for.
pub(crate) fn is_eval_suite(folder: &Path) -> bool {
    has_entry(folder, "evals.json")
        || entries_of(folder).any(|entry| {
            is_trigger_set(&entry) || holds_case(&entry) || has_entry(&entry, "evals.json")
        })
}

pub(crate) fn is_evals_file(path: &Path) -> bool {
    let name = path.file_name();
    name.is_some_and(|name| name.eq_ignore_ascii_case("evals.json"))
}

/// Whether a file of that name is where people keep their keys.
pub(crate) fn may_hold_secrets(path: &Path) -> bool {
    let name = name_of(path);
    let is_template = [".example", ".sample", ".template"]
        .iter()
        .any(|end| name.ends_with(end));
    [".env", ".envrc", ".credentials.json"].contains(&name.as_str())
        || (name.starts_with(".env.") && !is_template)
}

fn is_trigger_set(path: &Path) -> bool {
    has_extension(path, "json")
        // A link may lead to a pipe or a terminal, which would never end.
        && path.is_file()
        && read_text(path).is_ok_and(|text| text.contains("\"should_trigger\""))
}

fn holds_case(folder: &Path) -> bool {
    is_case(folder) || entries_of(folder).any(|entry| is_case(&entry))
}

/// Whether `folder` has tasks that skilltrial wrote, with the record that describes their checks.
pub(crate) fn is_generated_suite(folder: &Path) -> bool {
    has_file(folder, "task.schema.json")
        && (has_file(folder, SCENARIOS_RECORD) || has_file(folder, "generation.json"))
}

/// Whether `folder` is that of a run or of a study.
pub(crate) fn is_run_folder(folder: &Path) -> bool {
    (has_file(folder, "results.jsonl") && has_file(folder, "meta.json"))
        || (has_file(folder, STUDY_RECORD) && has_file(folder, "study.lock"))
}

pub(crate) fn holds_only_runs(folder: &Path) -> bool {
    let mut entries = entries_of(folder).peekable();
    entries.peek().is_some() && entries.all(|entry| is_run_folder(&entry))
}

fn has_file(folder: &Path, name: &str) -> bool {
    folder.join(name).is_file()
}
