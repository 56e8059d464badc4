//! The files that a trial produced, as the judge gets them.

use std::io;

use similar::TextDiff;
use skilltrial_bundle::{Node, Tree};
use skilltrial_llm::judge::{MAX_FILES, ProducedFile};

use super::documents::text_of;
use crate::diff::{SEARCH_LIMIT, changed_files};

/// A longer file of the task is given as a diff, which keeps a small edit from being cut out.
const WHOLE_FILE_BYTES: usize = 20_000;

/// What an agent writes for itself.
const AGENT_STATE: [&str; 2] = [
    ".claude/settings.local.json",
    ".claude/scheduled_tasks.lock",
];

/// Each file that the agent added, changed or removed. Those past [`MAX_FILES`] have no text.
pub(super) async fn files(original: &Tree, changes: &Tree) -> io::Result<Vec<ProducedFile>> {
    let mut changed = changed_files(original, changes);
    changed.retain(|(path, ..)| !AGENT_STATE.contains(&path.as_str()));
    // A deliverable is seldom deep in a folder.
    changed.sort_by_key(|(path, ..)| path.matches('/').count());
    tokio::task::spawn_blocking(move || describe_all(changed))
        .await
        .map_err(io::Error::other)?
}

fn describe_all(changed: Vec<(String, Option<Node>, Node)>) -> io::Result<Vec<ProducedFile>> {
    let mut files = Vec::new();
    for (path, before, now) in changed {
        if files.len() < MAX_FILES {
            let (change, text) = describe(&path, before, &now)?;
            files.push(ProducedFile::new(path, change, &text));
        } else {
            files.push(ProducedFile::new(path, "", ""));
        }
    }
    Ok(files)
}

fn describe(path: &str, before: Option<Node>, now: &Node) -> io::Result<(&'static str, String)> {
    let text = match now {
        Node::File { content, .. } => text_of(path, content)?,
        Node::Link(target) => format!("[a link to {target}]"),
        Node::Folder | Node::Removed => return Ok(("removed", String::new())),
    };
    let Some(before) = before.as_ref().and_then(Node::content) else {
        return Ok(("added", text));
    };
    if text.len() <= WHOLE_FILE_BYTES {
        return Ok(("changed", text));
    }
    let before = text_of(path, before)?;
    let diff = TextDiff::configure()
        .timeout(SEARCH_LIMIT)
        .diff_lines(&before, &text);
    Ok((
        "changed, as this diff shows",
        diff.unified_diff().context_radius(20).to_string(),
    ))
}
