//! Reads the folders of a task. Each is its own source, so that none can link to the solution.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use skilltrial_bundle::{Content, FolderReader, Links, Node, Tree};
use skilltrial_domain::{Digest, Problem};

use super::{entry, own_entry};
use crate::{
    Intake,
    document::{find_entry, read_text},
};

const IGNORE_FILE: &str = ".harborignore";

/// Pins the tests or the solution, if that part of the task has its script.
pub(super) fn pin_scripts(
    task: &Path,
    part: &str,
    script: &str,
    intake: &Intake,
) -> Result<Option<Digest>, Problem> {
    let Some(folder) = own_entry(task, part)?.filter(|it| entry(it, script).is_some()) else {
        return Ok(None);
    };
    let mut tree = read_unignored(&folder)?;
    if tidy(&mut tree, &folder, script, true)?.is_none() {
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
pub(super) fn tidy(
    tree: &mut Tree,
    folder: &Path,
    name: &str,
    executable: bool,
) -> Result<Option<String>, Problem> {
    let Some(found) = find_entry(folder, name).filter(|it| tree.has(it)) else {
        return Ok(None);
    };
    let path = folder.join(&found);
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = std::fs::read(&path).map_err(|error| Problem::unreadable(&path, error))?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    // A Unix script may hold CRLF on purpose, in a patch for one.
    let is_from_windows = lines().next().is_some_and(|line| line.ends_with(b"\r\n"));
    let unix = lines().flat_map(|line| match line.strip_suffix(b"\r\n") {
        Some(text) if is_from_windows => [text, b"\n"],
        _ => [line, b""],
    });
    let bytes: Vec<u8> = unix.flatten().copied().collect();
    let text = String::from_utf8_lossy(&bytes).into_owned();
    tree.remove(&found);
    tree.insert(
        name,
        Node::File {
            content: Content::Memory(bytes.into()),
            executable,
        },
    );
    Ok(Some(text))
}

/// Rules apply below their own folder, and the deepest file that has a say decides, as in git.
fn read_unignored(folder: &Path) -> Result<Tree, Problem> {
    let root = folder
        .canonicalize()
        .map_err(|error| Problem::unreadable(folder, error))?;
    let known = RefCell::new(BTreeMap::<PathBuf, Result<Gitignore, Problem>>::new());
    let withheld = |path: &Path| {
        let mut known = known.borrow_mut();
        let verdict = |above: &Path| {
            let rules = known
                .entry(above.to_owned())
                .or_insert_with(|| rules_in(above));
            let found = rules.as_ref().ok()?.matched(path, path.is_dir());
            (!found.is_none()).then(|| found.is_ignore())
        };
        let mut above = path
            .ancestors()
            .skip(1)
            .take_while(|above| above.starts_with(&root));
        above.find_map(verdict).unwrap_or(false)
            || path
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case(IGNORE_FILE))
    };
    let tree = FolderReader {
        links: Links::Follow,
        only: &[],
        withheld: &withheld,
    }
    .read(folder);
    known
        .into_inner()
        .into_values()
        .find_map(Result::err)
        .map_or(tree, Err)
}

fn rules_in(folder: &Path) -> Result<Gitignore, Problem> {
    let Some(path) = entry(folder, IGNORE_FILE) else {
        return Ok(Gitignore::empty());
    };
    let malformed = |error| Problem::at(&path, error, "write its patterns as in .gitignore");
    let mut rules = GitignoreBuilder::new(folder);
    for line in read_text(&path)?.lines() {
        rules.add_line(None, line).map_err(malformed)?;
    }
    rules.build().map_err(malformed)
}
