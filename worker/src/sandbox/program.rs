//! An agent's executable, or the folder that it can't run without.

use std::{
    io,
    path::{Path, PathBuf},
};

use skilltrial_bundle::{Content, FolderReader, Links, Node, Tree, digest_of, digest_of_file};
use skilltrial_domain::Digest;

/// An agent's executable or package folder on the worker, pinned by content.
#[derive(Clone, Debug)]
pub struct AgentProgram {
    /// Where it is.
    pub path: PathBuf,
    /// Its hash.
    pub digest: Digest,
}

impl AgentProgram {
    /// Hashes the executable or the folder at `path`.
    pub fn pin(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        if !path.is_dir() {
            return Ok(Self {
                digest: digest_of_file(&path)?,
                path,
            });
        }
        let mut listing = String::new();
        for (name, _) in files_of(&path)?
            .iter()
            .filter(|(_, node)| node.content().is_some())
        {
            listing += &format!("{} {name}\0", digest_of_file(&path.join(name))?);
        }
        Ok(Self {
            digest: digest_of(listing.as_bytes()),
            path,
        })
    }
}

/// The executable or the folder at `path`, under the name `agent`.
pub(super) fn tree_of(path: &Path) -> io::Result<Tree> {
    if path.is_dir() {
        return Ok(files_of(path)?.under("agent"));
    }
    let content = Content::Disk {
        len: path.metadata()?.len(),
        path: path.into(),
        offset: 0,
    };
    Ok(executable("agent", content))
}

/// The embedded guest, under the name `guest`.
pub(super) fn guest_tree() -> Tree {
    executable(
        "guest",
        Content::Memory(skilltrial_guest::EXECUTABLE.into()),
    )
}

fn executable(name: &str, content: Content) -> Tree {
    Tree::from_iter([(
        name,
        Node::File {
            content,
            executable: true,
        },
    )])
}

/// Without what pip adds, so that one release has one hash however it was installed.
fn files_of(folder: &Path) -> io::Result<Tree> {
    FolderReader {
        links: Links::Keep,
        only: &[],
        withheld: &|path| path.ends_with("__pycache__") || path == folder.join("__init__.py"),
    }
    .read(folder)
    .map_err(io::Error::other)
}
