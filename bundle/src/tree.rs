//! A set of files whose content stays on disk until it is needed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::Arc,
};

/// The bytes of a file.
#[derive(Clone, Debug)]
pub enum Content {
    /// Held in memory.
    Memory(Arc<[u8]>),
    /// A stretch of a file on disk.
    Disk {
        /// The file.
        path: Arc<Path>,
        /// Where the stretch starts.
        offset: u64,
        /// Its length.
        len: u64,
    },
}

impl Content {
    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk { len, .. } => *len,
        }
    }

    /// A reader over it.
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        match self {
            Self::Memory(bytes) => Ok(Box::new(io::Cursor::new(bytes.clone()))),
            Self::Disk { path, offset, len } => {
                let mut file = File::open(path)?;
                if file.metadata()?.len() < offset + len {
                    return Err(io::Error::other(format!(
                        "{} was cut short",
                        path.display()
                    )));
                }
                file.seek(SeekFrom::Start(*offset))?;
                Ok(Box::new(file.take(*len)))
            }
        }
    }

    /// All of it, in memory.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// All of it as text, with `�` for whatever is not UTF-8.
    pub fn text(&self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read()?).into_owned())
    }

    /// Whether the two have the same bytes. Memory use does not grow with their size.
    pub fn equals(&self, other: &Self) -> io::Result<bool> {
        Ok(self.size() == other.size() && self.hash()? == other.hash()?)
    }

    fn hash(&self) -> io::Result<blake3::Hash> {
        Ok(blake3::Hasher::new()
            .update_reader(self.open()?)?
            .finalize())
    }

    /// Whether it holds `needle`. Memory use does not grow with its size.
    pub fn holds(&self, needle: &[u8]) -> io::Result<bool> {
        let mut reader = self.open()?;
        let mut window = Vec::new();
        while reader.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
            if memchr::memmem::find(&window, needle).is_some() {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(needle.len()));
        }
        Ok(false)
    }
}

/// One entry of a [`Tree`].
#[derive(Clone, Debug)]
pub enum Node {
    /// A folder. Folders that hold something need no entry.
    Folder,
    /// A regular file.
    File {
        /// Its bytes.
        content: Content,
        /// Whether it may be run. No other permission is kept.
        executable: bool,
    },
    /// A symbolic link, with its target.
    Link(String),
    /// In a tree of changes: whatever was here is gone.
    Removed,
}

impl Node {
    /// A plain file with these bytes.
    pub fn file(bytes: impl Into<Vec<u8>>) -> Self {
        Self::File {
            content: Content::Memory(bytes.into().into()),
            executable: false,
        }
    }

    /// Its bytes, if it is a regular file.
    pub fn content(&self) -> Option<&Content> {
        match self {
            Self::File { content, .. } => Some(content),
            Self::Folder | Self::Link(_) | Self::Removed => None,
        }
    }
}

/// Whether `path` is relative, `/`-separated and free of `.` and `..`.
pub fn is_inside(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// The folders that `path` lies in, outermost first.
pub(crate) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

/// Files by relative path, in order, so that a folder comes before what it holds.
#[derive(Clone, Debug, Default)]
pub struct Tree(BTreeMap<String, Node>);

impl<P: Into<String>> FromIterator<(P, Node)> for Tree {
    fn from_iter<I: IntoIterator<Item = (P, Node)>>(entries: I) -> Self {
        let mut tree = Self::default();
        for (path, node) in entries {
            tree.insert(path, node);
        }
        tree
    }
}

impl Tree {
    /// Puts `node` at `path`, in place of whatever is in its way.
    ///
    /// # Panics
    /// If `path` is not [inside](is_inside) the tree. Check untrusted paths first.
    pub fn insert(&mut self, path: impl Into<String>, node: Node) {
        let path = path.into();
        assert!(is_inside(&path), "`{path}` leaves its tree");
        for folder in folders_above(&path) {
            match self.0.get_mut(folder) {
                None | Some(Node::Folder) => {}
                // Nothing is below a file, a link or a removal, so there is nothing to remove.
                Some(_) if matches!(node, Node::Removed) => return,
                Some(parent) => *parent = Node::Folder,
            }
        }
        if !matches!(node, Node::Folder) {
            self.remove(&path);
        }
        self.0.insert(path, node);
    }

    /// Removes `path` and all below it. Returns whether there was anything.
    pub fn remove(&mut self, path: &str) -> bool {
        let below: Vec<_> = self.below(path).map(|(path, _)| path.clone()).collect();
        for path in &below {
            self.0.remove(path);
        }
        self.0.remove(path).is_some() || !below.is_empty()
    }

    /// The entry at `path`.
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.0.get(path)
    }

    /// The bytes of the regular file at `path`.
    pub fn content(&self, path: &str) -> Option<&Content> {
        self.get(path)?.content()
    }

    /// Whether anything is at or below `path`.
    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path) || self.below(path).next().is_some()
    }

    /// Every entry, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.0.iter().map(|(path, node)| (path.as_str(), node))
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What is below `folder`, as a tree of its own.
    pub fn subtree(&self, folder: &str) -> Self {
        let entries = self
            .below(folder)
            .map(|(path, node)| (path[folder.len() + 1..].to_owned(), node.clone()));
        Self(entries.collect())
    }

    /// This tree, moved into `folder`.
    pub fn under(&self, folder: &str) -> Self {
        self.iter()
            .map(|(path, node)| (format!("{folder}/{path}"), node.clone()))
            .collect()
    }

    /// The entries whose path `wanted` accepts.
    pub fn filter(&self, wanted: impl Fn(&str) -> bool) -> Self {
        let kept = self.0.iter().filter(|(path, _)| wanted(path));
        Self(
            kept.map(|(path, node)| (path.clone(), node.clone()))
                .collect(),
        )
    }

    /// Lays `other` over this tree, carrying out its removals.
    pub fn overlay(&mut self, other: &Self) {
        for (path, node) in other.iter() {
            if matches!(node, Node::Removed) {
                self.remove(path);
            } else {
                self.insert(path, node.clone());
            }
        }
    }

    /// Writes the regular files into `folder`, and never a link, which could point anywhere.
    pub fn write_files(&self, folder: &Path) -> io::Result<()> {
        for (path, node) in self.iter() {
            let Node::File {
                content,
                executable,
            } = node
            else {
                continue;
            };
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            io::copy(&mut content.open()?, &mut File::create(&path)?)?;
            if *executable {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
            }
        }
        Ok(())
    }

    /// Makes the new `folder` hold this whole tree.
    ///
    /// Every entry is made anew, after its folder. So where the file system takes `a` and `A` for
    /// one name, that is an error: no file replaces another, and no link is written through.
    pub fn write_all(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)?;
        self.write_into(folder)
    }

    fn write_into(&self, folder: &Path) -> io::Result<()> {
        let mut made = BTreeSet::new();
        for (path, node) in self.iter() {
            if matches!(node, Node::Removed) {
                continue;
            }
            let parents = folders_above(path).map(|parent| (parent, &Node::Folder));
            for (path, node) in parents.chain([(path, node)]) {
                if made.insert(path) {
                    create(&folder.join(path), node).map_err(|error| explain_clash(path, error))?;
                }
            }
        }
        Ok(())
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = (&String, &Node)> + use<'_> {
        // `0` is the character after `/`.
        self.0.range(format!("{folder}/")..format!("{folder}0"))
    }
}

fn explain_clash(path: &str, error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::AlreadyExists {
        return error;
    }
    let message = format!("this file system takes `{path}` and another path for one name");
    io::Error::new(error.kind(), message)
}

fn create(path: &Path, node: &Node) -> io::Result<()> {
    let mode = match node {
        Node::Removed => return Ok(()),
        Node::Link(target) => return std::os::unix::fs::symlink(target, path),
        Node::Folder => {
            fs::create_dir(path)?;
            0o755
        }
        Node::File {
            content,
            executable,
        } => {
            io::copy(&mut content.open()?, &mut File::create_new(path)?)?;
            if *executable { 0o755 } else { 0o644 }
        }
    };
    // The user's umask must not decide who can read a file in an image.
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(paths: &[&str]) -> Tree {
        paths
            .iter()
            .map(|path| (*path, Node::file(*path)))
            .collect()
    }

    fn paths(tree: &Tree) -> Vec<&str> {
        tree.iter().map(|(path, _)| path).collect()
    }

    #[test]
    fn a_removal_takes_a_folder_and_spares_its_neighbours() {
        let mut base = tree(&["a/x", "a/y/z", "a.txt", "a0"]);
        let mut changes = Tree::default();
        changes.insert("a", Node::Removed);
        base.overlay(&changes);
        assert_eq!(paths(&base), ["a.txt", "a0"]);
    }

    #[test]
    fn no_path_passes_through_a_link() {
        let mut tree = Tree::default();
        tree.insert("a", Node::Link("/etc".into()));
        tree.insert("a/passwd", Node::file("x"));
        assert!(matches!(tree.get("a"), Some(Node::Folder)));
        tree.insert("a", Node::Link("/etc".into()));
        assert_eq!(paths(&tree), ["a"]);
    }

    /// What is there already stands for the same name in another letter case.
    #[test]
    fn a_name_that_is_taken_is_neither_replaced_nor_followed() {
        let folder = tempfile::tempdir().unwrap();
        let outside = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "first").unwrap();
        std::os::unix::fs::symlink(outside.path(), folder.path().join("link")).unwrap();
        for (path, node) in [
            ("file", Node::file("second")),
            ("link/x", Node::Link("y".into())),
        ] {
            let error = Tree::from_iter([(path, node)])
                .write_into(folder.path())
                .unwrap_err();
            assert!(
                error.to_string().ends_with("another path for one name"),
                "{error}"
            );
        }
        assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"first");
        assert_eq!(outside.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_search_sees_across_its_windows() {
        let mut bytes = vec![b'.'; (1 << 20) - 3];
        bytes.extend(b"secret");
        let content = Content::Memory(bytes.into());
        assert!(content.holds(b"secret").unwrap());
        assert!(!content.holds(b"secrets").unwrap());
    }
}
