//! Reads the folders of a task. Each is its own source, so that none can link to the solution.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use skilltrial_bundle::{Content, FolderReader, Links, Node, Tree};
use skilltrial_domain::{Digest, Problem};

use crate::{
    document::read_text,
    intake::Intake,
    paths::{checked_entry, entry_path, find_entry, has_entry, real_path},
};

const IGNORE_FILE: &str = ".harborignore";

/// Pins the tests or the solution, if that part of the task has its script.
pub(super) fn pin_scripts(
    task: &Path,
    part: &str,
    script: &str,
    intake: &Intake,
) -> Result<Option<Digest>, Problem> {
    let Some(folder) = checked_entry(task, part)?.filter(|folder| has_entry(folder, script)) else {
        return Ok(None);
    };
    let mut tree = read_unignored(&folder)?;
    if normalise(&mut tree, &folder, script, true)?.is_none() {
        let cause = format!("is not a file, or {IGNORE_FILE} leaves it out");
        return Err(Problem::at(
            &folder.join(script),
            cause,
            "the task needs this script",
        ));
    }
    intake.pin(&tree, &folder).map(Some)
}

/// Gives a file its usual name and Unix line endings, and returns its text if it is there.
pub(super) fn normalise(
    tree: &mut Tree,
    folder: &Path,
    name: &str,
    executable: bool,
) -> Result<Option<String>, Problem> {
    let Some(found) = find_entry(folder, name).filter(|found| tree.has(found)) else {
        return Ok(None);
    };
    let path = folder.join(&found);
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = std::fs::read(&path).map_err(|error| Problem::unreadable(&path, error))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // A shell reads bytes, so a script may hold Latin-1 or end in an archive.
    let script = if is_malformed {
        &bytes
    } else {
        text.as_bytes()
    };
    tree.remove(&found);
    tree.insert(
        name,
        Node::File {
            content: Content::Memory(with_unix_line_endings(script).into()),
            executable,
        },
    );
    Ok(Some(text.into_owned()))
}

/// Goes by the first line, since a Unix script may hold CRLF on purpose, such as in a patch.
fn with_unix_line_endings(script: &[u8]) -> Vec<u8> {
    let mut lines = script.split_inclusive(|byte| *byte == b'\n').peekable();
    if !lines.peek().is_some_and(|first| first.ends_with(b"\r\n")) {
        return script.to_vec();
    }
    let mut unix = Vec::new();
    for line in lines {
        if let Some(text) = line.strip_suffix(b"\r\n") {
            unix.extend(text);
            unix.push(b'\n');
        } else {
            unix.extend(line);
        }
    }
    unix
}

/// Reads `folder`, without what its ignore files leave out.
fn read_unignored(folder: &Path) -> Result<Tree, Problem> {
    let rules = RefCell::new(IgnoreRules {
        root: real_path(folder)?,
        by_folder: BTreeMap::new(),
    });
    let tree = FolderReader {
        links: Links::Follow,
        only: &[],
        withheld: &|path| rules.borrow_mut().ignores(path),
    }
    .read(folder);
    for parsed in rules.into_inner().by_folder.into_values() {
        parsed?;
    }
    tree
}

/// The ignore files below `root`, each read when it is first needed.
struct IgnoreRules {
    root: PathBuf,
    by_folder: BTreeMap<PathBuf, Result<Gitignore, Problem>>,
}

impl IgnoreRules {
    /// Rules apply below their own folder, and the deepest file that has a say decides, as in git.
    fn ignores(&mut self, path: &Path) -> bool {
        let is_ignore_file = path
            .file_name()
            .is_some_and(|name| name.eq_ignore_ascii_case(IGNORE_FILE));
        for folder in path.ancestors().skip(1) {
            if !folder.starts_with(&self.root) {
                break;
            }
            let rules = self
                .by_folder
                .entry(folder.to_owned())
                .or_insert_with(|| rules_in(folder));
            let Ok(rules) = rules else { continue };
            let found = rules.matched(path, path.is_dir());
            if !found.is_none() {
                return found.is_ignore() || is_ignore_file;
            }
        }
        is_ignore_file
    }
}

fn rules_in(folder: &Path) -> Result<Gitignore, Problem> {
    let Some(path) = entry_path(folder, IGNORE_FILE) else {
        return Ok(Gitignore::empty());
    };
    let malformed = |error| Problem::at(&path, error, "write its patterns as in .gitignore");
    let mut rules = GitignoreBuilder::new(folder);
    for line in read_text(&path)?.lines() {
        rules.add_line(None, line).map_err(malformed)?;
    }
    rules.build().map_err(malformed)
}
