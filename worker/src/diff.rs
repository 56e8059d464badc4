//! An agent's changes as a unified diff, and their size in lines.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use similar::{ChangeTag, TextDiff};
use skilltrial_bundle::{BlobStore, Node, Tree};
use skilltrial_domain::{ChangeRecord, Digest, text::one_line};

/// A larger file is treated as binary: it is data, not writing.
const MAX_TEXT_BYTES: u64 = 8 << 20;

/// Past this, for all files together, the diff stays correct but may not be the shortest.
pub(crate) const SEARCH_LIMIT: Duration = Duration::from_secs(5);

/// Whether a change is more than a folder's coming or going.
pub(crate) fn concerns_a_file(old: Option<&Node>, new: &Node) -> bool {
    mode(new).or(old.and_then(mode)).is_some()
}

/// Each file that `changes` touch, with its old state and its new one. A tree of changes has one
/// entry for a folder that is gone, and this has one for each file that was in it.
pub(crate) fn changed_files(original: &Tree, changes: &Tree) -> Vec<(String, Option<Node>, Node)> {
    let mut files = Vec::new();
    for (path, node) in changes.iter() {
        if concerns_a_file(original.get(path), node) {
            files.push((path.to_owned(), original.get(path).cloned(), node.clone()));
        }
        if matches!(node, Node::Folder) {
            continue;
        }
        for (inside, old) in original
            .subtree(path)
            .iter()
            .filter(|(_, old)| mode(old).is_some())
        {
            files.push((format!("{path}/{inside}"), Some(old.clone()), Node::Removed));
        }
    }
    files
}

/// Stores the diff of each path from its old state to its new one.
pub(crate) async fn store_in_background(
    changes: Vec<(String, Option<Node>, Node)>,
    blobs: &BlobStore,
) -> io::Result<(Digest, ChangeRecord)> {
    let blobs = blobs.clone();
    tokio::task::spawn_blocking(move || store(&changes, &blobs))
        .await
        .map_err(io::Error::other)?
}

fn store(
    changes: &[(String, Option<Node>, Node)],
    store: &BlobStore,
) -> io::Result<(Digest, ChangeRecord)> {
    let mut out = store.writer()?;
    let mut churn = ChangeRecord {
        files: changes.len() as u64,
        ..ChangeRecord::default()
    };
    let deadline = Instant::now() + SEARCH_LIMIT;
    let mut in_order: Vec<_> = changes.iter().collect();
    in_order.sort_by_key(|(path, ..)| path);
    for (path, old, new) in in_order {
        let path = if path.contains(char::is_control) {
            one_line(path)
        } else {
            path.clone()
        };
        let old = old.as_ref().unwrap_or(&Node::Removed);
        writeln!(out, "diff --git a/{path} b/{path}")?;
        match (mode(old), mode(new)) {
            (None, Some(mode)) => writeln!(out, "new file mode {mode}")?,
            (Some(mode), None) => writeln!(out, "deleted file mode {mode}")?,
            (Some(old), Some(new)) if old != new => {
                writeln!(out, "old mode {old}\nnew mode {new}")?
            }
            _ => {}
        }
        let old_name = header_name(old, "a", &path);
        let new_name = header_name(new, "b", &path);
        let (Some(old), Some(new)) = (text(old)?, text(new)?) else {
            writeln!(out, "Binary files {old_name} and {new_name} differ")?;
            continue;
        };
        let diff = TextDiff::configure()
            .deadline(deadline)
            .diff_lines(&old, &new);
        for line in diff.iter_all_changes() {
            churn.lines_added += u64::from(line.tag() == ChangeTag::Insert);
            churn.lines_removed += u64::from(line.tag() == ChangeTag::Delete);
        }
        write!(out, "{}", diff.unified_diff().header(&old_name, &new_name))?;
    }
    Ok((out.finish()?, churn))
}

fn header_name(node: &Node, side: &str, path: &str) -> String {
    match mode(node) {
        Some(_) => format!("{side}/{path}"),
        None => "/dev/null".to_owned(),
    }
}

fn mode(node: &Node) -> Option<&'static str> {
    match node {
        Node::File {
            executable: true, ..
        } => Some("100755"),
        Node::File { .. } => Some("100644"),
        Node::Link(_) => Some("120000"),
        Node::Folder | Node::Removed => None,
    }
}

/// `None` for a binary file.
fn text(node: &Node) -> io::Result<Option<String>> {
    Ok(match node {
        Node::File { content, .. } if content.size() > MAX_TEXT_BYTES => None,
        Node::File { content, .. } => Some(content.text()?).filter(|text| !text.contains('\0')),
        Node::Link(target) => Some(target.clone()),
        Node::Folder | Node::Removed => Some(String::new()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_diff_is_gits_and_binary_files_have_no_lines() {
        let folder = tempfile::tempdir().unwrap();
        let blobs = BlobStore::scratch(folder.path()).unwrap();
        let changes = [
            ("b.png".to_owned(), None, Node::file("\0\n\n")),
            (
                "a.txt".to_owned(),
                Some(Node::file("one\ntwo\n")),
                Node::file("one\n2\n3\n"),
            ),
        ];
        let (diff, churn) = store(&changes, &blobs).unwrap();
        assert_eq!(
            (churn.files, churn.lines_added, churn.lines_removed),
            (2, 2, 1)
        );
        assert_eq!(
            String::from_utf8(blobs.read(&diff).unwrap()).unwrap(),
            "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,3 @@\n one\n-two\n+2\n+3\n\
             diff --git a/b.png b/b.png\nnew file mode 100644\nBinary files /dev/null and b/b.png differ\n"
        );
    }
}
