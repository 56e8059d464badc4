//! What every task that an agent writes has in common.

use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::internal::{read_task_folder, scratch};
use skilltrial_domain::{Task, text::clip};

use crate::batches::BatchRunner;

/// `prefix` and at most 36 characters of a title.
pub(crate) fn id_of(prefix: &str, title: &str) -> String {
    let words: Vec<_> = title
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug = words.join("-").to_lowercase();
    format!("{prefix}-{}", clip(&slug, 36))
        .trim_end_matches('-')
        .to_owned()
}

/// A `task.yaml` with those of the keys that are set.
pub(crate) fn task_yaml(mut keys: Value) -> Node {
    if let Some(keys) = keys.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
    }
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
    match read_task_folder(&quiet, &folder, &runner.bundles) {
        Ok(mut tasks) => Ok(tasks.remove(0)),
        // The folder's name is new each time, and this text goes into prompts.
        Err(problem) => Err(problem
            .with_remedy()
            .replace(&*folder.to_string_lossy(), "task")),
    }
}
