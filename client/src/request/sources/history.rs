//! The recent commits of a repository on this machine.
//!
//! They are fetched into an empty repository first, so that none of its own settings can run a program.

use std::{collections::BTreeSet, path::Path};

use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::Problem;

use crate::{
    Client,
    request::sources::{address::Repository, git::Git},
};

/// A repository's last commits.
pub struct History<'a> {
    git: Git<'a>,
    head: String,
}

/// One file that a commit changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// Its path.
    pub path: String,
    /// Lines added and removed. A binary file has none.
    pub lines: u64,
    /// Whether the file is gone.
    pub is_removal: bool,
}

/// Up to `depth` commits that lead to the repository's `HEAD`.
pub fn open_history<'a>(
    client: &'a Client,
    repository: &Path,
    depth: u32,
) -> Result<History<'a>, Problem> {
    let path = repository
        .canonicalize()
        .map_err(|error| Problem::unreadable(repository, error))?;
    if [".git", "HEAD"]
        .iter()
        .all(|name| !path.join(name).exists())
    {
        let remedy = "name the top folder of a clone";
        return Err(Problem::at(repository, "is not a git repository", remedy));
    }
    let url = path.display().to_string();
    let git = Git::new(
        &Repository {
            shown: url.clone(),
            url,
        },
        &client.interrupted,
    )?;
    let head = git.fetch_history("HEAD", depth).map_err(|problem| {
        Problem::new(
            problem.cause,
            "check that it has a commit, and that `git clone` works on it",
        )
    })?;
    Ok(History { git, head })
}

impl History<'_> {
    /// The id of the newest commit.
    pub fn head(&self) -> &str {
        &self.head
    }

    /// The id of each commit that has one parent, and the parent's. The newest is first.
    pub fn commits(&self) -> Result<Vec<(String, String)>, Problem> {
        let listing = self
            .git
            .text(&["rev-list", "--no-merges", "--parents", &self.head])?;
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs
            .map(|(commit, parent)| (commit.to_owned(), parent.to_owned()))
            .collect())
    }

    /// What differs between two of [`Self::commits`].
    pub fn changes(&self, parent: &str, commit: &str) -> Result<Vec<FileChange>, Problem> {
        let flags = [
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--numstat",
            "--no-renames",
            "--end-of-options",
        ];
        let listing = self.git.text(&[&flags[..], &[parent, commit]].concat())?;
        let mut removed = BTreeSet::new();
        let mut entries = listing.split('\0').peekable();
        // First comes each file's status and then its path, and after those its lines.
        while let Some(status) = entries.next_if(|entry| entry.starts_with(':')) {
            let path = entries.next();
            if status.ends_with('D') {
                removed.extend(path);
            }
        }
        Ok(entries
            .filter_map(|entry| parse_change(entry, &removed))
            .collect())
    }

    /// When the newest commit was made, as in RFC 3339.
    pub fn date(&self) -> Result<String, Problem> {
        let date = self
            .git
            .text(&["show", "--no-patch", "--format=%cI", &self.head])?;
        Ok(date.trim().to_owned())
    }

    /// The text of one file in a commit, or nothing if it has no such file.
    pub fn text_at(&self, commit: &str, path: &str) -> Result<String, Problem> {
        let listing = ["--literal-pathspecs", "ls-tree", commit, "--", path];
        match self
            .git
            .text(&listing)?
            .split_whitespace()
            .collect::<Vec<_>>()[..]
        {
            [_, "blob", id, ..] => self.git.text(&["cat-file", "blob", id]),
            _ => Ok(String::new()),
        }
    }

    /// Every text that those files have had.
    pub(crate) fn versions_of(&self, paths: &[String]) -> Result<Vec<String>, Problem> {
        let mut arguments = vec![
            "--literal-pathspecs",
            "log",
            "--full-history",
            "-m",
            "--format=",
            "--raw",
            "--no-abbrev",
            "--no-renames",
            &self.head,
            "--",
        ];
        arguments.extend(paths.iter().map(String::as_str));
        let listing = self.git.text(&arguments)?;
        // Each line has the modes before and after, and then the two ids.
        let ids = listing.lines().filter_map(|line| line.split(' ').nth(3));
        let ids: BTreeSet<_> = ids
            .filter(|id| id.bytes().any(|digit| digit != b'0'))
            .collect();
        ids.into_iter()
            .map(|id| self.git.text(&["cat-file", "blob", id]))
            .collect()
    }

    /// A commit's message.
    pub fn message(&self, commit: &str) -> Result<String, Problem> {
        let object = self
            .git
            .text(&["cat-file", "--end-of-options", "commit", commit])?;
        Ok(object
            .split_once("\n\n")
            .unwrap_or_default()
            .1
            .trim()
            .to_owned())
    }

    /// A commit's files, which are kept in `store`.
    pub fn files(&self, commit: &str, store: &BlobStore) -> Result<Tree, Problem> {
        let tree = self.git.commit(commit.to_owned())?.tree;
        let stored = store.put_tree(&tree).and_then(|digest| store.tree(&digest));
        stored.map_err(|error| Problem::unwritable(store.folder(), error))
    }
}

/// One entry of `--numstat`.
fn parse_change(entry: &str, gone: &BTreeSet<&str>) -> Option<FileChange> {
    let (added, rest) = entry.split_once('\t')?;
    let (removed, path) = rest.split_once('\t')?;
    let added: u64 = added.parse().unwrap_or(0);
    let removed: u64 = removed.parse().unwrap_or(0);
    Some(FileChange {
        path: path.to_owned(),
        lines: added + removed,
        is_removal: gone.contains(path),
    })
}
