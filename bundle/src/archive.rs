//! A [`Tree`] as a tar archive. Equal trees give equal bytes, and so equal digests.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use tar::{EntryType, Header};

use crate::{Content, Node, Tree, is_inside, tree::folders_above};

/// Marks a removal, as a character device does in an overlay file system.
const WHITEOUT: EntryType = EntryType::Char;

impl Tree {
    /// Writes the archive. It has no times or owners.
    pub fn pack(&self, writer: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(writer);
        for (path, node) in self.iter() {
            match node {
                Node::Folder => {
                    archive.append_data(&mut header(EntryType::Directory, true), path, io::empty())
                }
                Node::Removed => {
                    archive.append_data(&mut header(WHITEOUT, false), path, io::empty())
                }
                Node::Link(target) => {
                    archive.append_link(&mut header(EntryType::Symlink, true), path, target)
                }
                Node::File {
                    content,
                    executable,
                } => {
                    let mut header = header(EntryType::Regular, *executable);
                    header.set_size(content.size());
                    archive.append_data(&mut header, path, content.open()?)
                }
            }?;
        }
        archive.into_inner()?.flush()
    }

    /// Reads an archive's index. File content stays in the archive.
    pub fn open_archive(path: &Path) -> io::Result<Self> {
        let source: Arc<Path> = path.into();
        let mut archive = tar::Archive::new(File::open(path)?);
        let mut tree = Self::default();
        for entry in archive.entries_with_seek()? {
            let entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes())
                .trim_end_matches('/')
                .to_owned();
            if !is_inside(&name) {
                return Err(bad_entry(&name, "escapes its folder"));
            }
            if folders_above(&name).any(|folder| matches!(tree.get(folder), Some(Node::Link(_)))) {
                return Err(bad_entry(&name, "escapes its folder through a link"));
            }
            let node = match entry.header().entry_type() {
                EntryType::Directory => Node::Folder,
                WHITEOUT => Node::Removed,
                EntryType::Symlink => {
                    let target = entry.link_name_bytes().unwrap_or_default();
                    Node::Link(String::from_utf8_lossy(&target).into_owned())
                }
                EntryType::Regular => Node::File {
                    content: Content::Disk {
                        path: source.clone(),
                        offset: entry.raw_file_position(),
                        len: entry.size(),
                    },
                    executable: entry.header().mode()? & 0o100 != 0,
                },
                _ => {
                    return Err(bad_entry(
                        &name,
                        "is not a file, a folder or a symbolic link",
                    ));
                }
            };
            tree.insert(name, node);
        }
        Ok(tree)
    }
}

fn bad_entry(name: &str, why: &str) -> io::Error {
    io::Error::other(format!("archive entry `{name}` {why}"))
}

fn header(kind: EntryType, executable: bool) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(if executable { 0o755 } else { 0o644 });
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn open(bytes: &[u8]) -> (tempfile::NamedTempFile, io::Result<Tree>) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        let tree = Tree::open_archive(file.path());
        (file, tree)
    }

    fn refusal(entries: &[(&str, EntryType)]) -> String {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, kind) in entries {
            // The builder's own setters refuse these names.
            let mut header = header(*kind, false);
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
        }
        open(&archive.into_inner().unwrap())
            .1
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn entries_that_escape_are_refused() {
        for name in ["../x", "/etc/x", "a/../../x"] {
            let expected = format!("archive entry `{name}` escapes its folder");
            assert_eq!(refusal(&[(name, EntryType::Regular)]), expected);
        }
        let through_link = [("a", EntryType::Symlink), ("a/x", EntryType::Regular)];
        assert!(refusal(&through_link).ends_with("through a link"));
        assert!(refusal(&[("a", EntryType::Link)]).contains("is not a file"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_tree_survives_its_archive(
            entries in prop::collection::vec(("[abé ]{1,70}(/[ab]{1,70}){0,2}", 0..4, ".{0,600}"), 0..12)
        ) {
            let mut tree = Tree::default();
            for (path, kind, text) in entries {
                let link = Node::Link(format!("../{path}"));
                tree.insert(path, [Node::Folder, Node::Removed, link, Node::file(text)][kind as usize].clone());
            }
            let mut first = Vec::new();
            let mut second = Vec::new();
            tree.pack(&mut first).unwrap();
            let (_file, reopened) = open(&first);
            reopened.unwrap().pack(&mut second).unwrap();
            prop_assert!(first == second);
        }
    }
}
