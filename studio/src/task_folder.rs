//! What every task that an agent writes has in common.

use std::{fs, io, path::Path};

use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::internal::{read_task_folder, scratch};
use skilltrial_domain::{Problem, Task, text::clip};

use crate::batches::BatchRunner;

/// An agent would take these as a skill, in every arm.
const INSTRUCTIONS: [&str; 10] = [
    "claude.md",
    "agents.md",
    "gemini.md",
    ".claude",
    ".agents",
    ".codex",
    ".cursor",
    ".gemini",
    ".opencode",
    ".mcp.json",
];

pub(crate) fn instructs_agents(path: &str) -> bool {
    path.to_lowercase()
        .split('/')
        .any(|name| INSTRUCTIONS.contains(&name))
}

/// `prefix` and at most 36 characters of a title.
pub(crate) fn id_of(prefix: &str, title: &str) -> String {
    let words = title
        .split(|it: char| !it.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty());
    let slug = Vec::from_iter(words).join("-").to_lowercase();
    format!("{prefix}-{}", clip(&slug, 36))
        .trim_end_matches('-')
        .to_owned()
}

/// A `task.yaml` with those of the keys that are set.
pub(crate) fn task_yaml(mut keys: Value) -> Node {
    keys.as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|_, value| !value.is_null()));
    Node::file(serde_saphyr::to_string(&keys).expect("JSON is YAML"))
}

/// The task in these files as a run would read it, or why it could not.
pub(crate) fn load(runner: &BatchRunner, id: &str, files: &Tree) -> Result<Task, String> {
    let scratch = scratch().map_err(|problem| problem.cause)?;
    let folder = scratch.path().join(id);
    files
        .write_all(&folder)
        .map_err(|error| error.to_string())?;
    let quiet = runner.client.with_listener(|_| {});
    let tasks = read_task_folder(&quiet, &folder, &runner.bundles);
    // The folder's name is new each time, and this text goes into prompts.
    let inside = |problem: Problem| {
        problem
            .with_remedy()
            .replace(&*folder.to_string_lossy(), "task")
    };
    Ok(tasks.map_err(inside)?.remove(0))
}

/// Writes a new folder, which is never seen half written.
pub(crate) fn appear(files: &Tree, folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let parent = folder.parent().unwrap_or(&folder);
    fs::create_dir_all(parent)?;
    let holder = tempfile::tempdir_in(parent)?;
    files.write_all(&holder.path().join("files"))?;
    fs::rename(holder.path().join("files"), &folder)
}
