//! Reads a user's folder into a [`Tree`], refusing anything that reaches outside it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use skilltrial_domain::Problem;

use crate::{Content, MAX_BYTES, MAX_ENTRIES, Node, Tree};

/// The deepest nesting of folders.
const MAX_DEPTH: usize = 64;

/// What becomes of a symbolic link that stays inside the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// It stays a link, as a repository expects.
    Keep,
    /// It becomes a copy of its target, so that any part of the tree stands alone.
    Follow,
}

/// How to read a folder.
pub struct FolderReader<'a> {
    /// What becomes of links.
    pub links: Links,
    /// The paths to read, with all below them. Empty: everything.
    pub only: &'a [String],
    /// Says which real paths must stay out, even when a link leads to them.
    pub withheld: &'a dyn Fn(&Path) -> bool,
}

impl FolderReader<'_> {
    /// Reads `source`. `.git` always stays out: history can hold a solution, and settings a token.
    pub fn read(&self, source: &Path) -> Result<Tree, Problem> {
        let root = source
            .canonicalize()
            .map_err(|error| Problem::unreadable(source, error))?;
        let mut walk = Walk {
            source,
            root: &root,
            reader: self,
            tree: Tree::default(),
            entries: 0,
            bytes: 0,
        };
        walk.folder("", &mut vec![root.clone()])?;
        Ok(walk.tree)
    }

    fn selects(&self, path: &str) -> bool {
        let path = Path::new(path);
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|only| path.starts_with(only) || Path::new(only).starts_with(path))
    }

    fn withholds(&self, real: &Path) -> bool {
        real.ends_with(".git") || real.ends_with(".DS_Store") || (self.withheld)(real)
    }
}

struct Walk<'a> {
    /// The folder as the user wrote it, for messages.
    source: &'a Path,
    root: &'a Path,
    reader: &'a FolderReader<'a>,
    tree: Tree,
    entries: usize,
    bytes: u64,
}

impl Walk<'_> {
    /// `open` holds the real path of each folder from the root to this one.
    fn folder(&mut self, prefix: &str, open: &mut Vec<PathBuf>) -> Result<(), Problem> {
        let shown = self.source.join(prefix);
        if open.len() > MAX_DEPTH {
            let cause = format!("folders are nested more than {MAX_DEPTH} deep");
            return Err(Problem::at(&shown, cause, "flatten or remove them"));
        }
        let unreadable = |error| Problem::unreadable(&shown, error);
        for entry in fs::read_dir(&open[open.len() - 1]).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = entry.file_name().into_string().map_err(|name| {
                Problem::at(
                    &shown.join(name),
                    "the name is not UTF-8",
                    "rename the file",
                )
            })?;
            let path = format!("{prefix}{name}");
            if self.reader.selects(&path) && !self.reader.withholds(&entry.path()) {
                self.entry(path, entry.path(), open)?;
            }
        }
        Ok(())
    }

    fn entry(
        &mut self,
        path: String,
        mut real: PathBuf,
        open: &mut Vec<PathBuf>,
    ) -> Result<(), Problem> {
        let shown = self.source.join(&path);
        let unreadable = |error| Problem::unreadable(&shown, error);
        if real.is_symlink() {
            let target = fs::read_link(&real).map_err(unreadable)?;
            let resolved = real.canonicalize().ok();
            let leaves = match &resolved {
                Some(resolved) => !resolved.starts_with(self.root),
                None => climbs_out(&path, &target),
            };
            if leaves {
                return Err(Problem::at(
                    &shown,
                    format!(
                        "links to {}, outside {}",
                        target.display(),
                        self.source.display()
                    ),
                    "replace the link with a copy of what it points to, or remove it",
                ));
            }
            // A link that names the host's paths would dangle in a sandbox.
            let copied = self.reader.links == Links::Follow || climbs_out(&path, &target);
            match resolved.filter(|resolved| copied && !open.contains(resolved)) {
                Some(resolved) if self.lies_in_withheld(&resolved) => return Ok(()),
                Some(resolved) => real = resolved,
                None => return self.add(path, Node::Link(target.to_string_lossy().into_owned())),
            }
        }
        let metadata = fs::metadata(&real).map_err(unreadable)?;
        if metadata.is_dir() {
            self.add(path.clone(), Node::Folder)?;
            open.push(real);
            self.folder(&format!("{path}/"), open)?;
            open.pop();
            return Ok(());
        }
        if !metadata.is_file() {
            return Err(Problem::at(
                &shown,
                "is a socket, pipe or device",
                "remove it",
            ));
        }
        fs::File::open(&real).map_err(unreadable)?;
        let content = Content::Disk {
            path: real.into(),
            offset: 0,
            len: metadata.len(),
        };
        self.add(
            path,
            Node::File {
                content,
                executable: metadata.permissions().mode() & 0o100 != 0,
            },
        )
    }

    fn lies_in_withheld(&self, real: &Path) -> bool {
        real.ancestors()
            .take_while(|step| *step != self.root)
            .any(|step| self.reader.withholds(step))
    }

    fn add(&mut self, path: String, node: Node) -> Result<(), Problem> {
        self.entries += 1;
        self.bytes += node.content().map_or(0, Content::size);
        if self.entries > MAX_ENTRIES || self.bytes > MAX_BYTES {
            return Err(Problem::at(
                self.source,
                format!(
                    "holds more than {MAX_ENTRIES} files or {} GiB",
                    MAX_BYTES >> 30
                ),
                "move build output and data out of it, or name a smaller folder",
            ));
        }
        self.tree.insert(path, node);
        Ok(())
    }
}

/// Whether the text of a link at `path` leads above the tree's root.
pub fn climbs_out(path: &str, target: &Path) -> bool {
    let depth = target
        .components()
        .try_fold(path.matches('/').count(), |depth, part| match part {
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            Component::ParentDir => depth.checked_sub(1),
            Component::RootDir | Component::Prefix(_) => None,
        });
    depth.is_none()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn read(links: Links, made: &[(&str, &str)]) -> Result<Vec<String>, Problem> {
        let scratch = tempfile::tempdir().unwrap();
        let source = scratch.path().join("source");
        fs::create_dir_all(source.join(".git")).unwrap();
        fs::create_dir_all(source.join("docs")).unwrap();
        for file in [
            "outside",
            "source/docs/a",
            "source/.git/config",
            "source/.env",
        ] {
            fs::write(scratch.path().join(file), "text").unwrap();
        }
        for (link, target) in made {
            symlink(target, source.join(link)).unwrap();
        }
        let tree = FolderReader {
            links,
            only: &[],
            withheld: &|path| path.ends_with(".env"),
        }
        .read(&source)?;
        Ok(tree
            .iter()
            .map(|(path, node)| describe(path, node))
            .collect())
    }

    fn describe(path: &str, node: &Node) -> String {
        match node {
            Node::Link(target) => format!("{path} -> {target}"),
            _ => path.to_owned(),
        }
    }

    #[test]
    fn a_link_out_of_the_source_is_refused() {
        for links in [Links::Keep, Links::Follow] {
            for target in ["../outside", "/etc", "../missing", "docs/../../outside"] {
                let problem = read(links, &[("link", target)]).unwrap_err();
                assert!(
                    problem
                        .cause
                        .contains(&format!("link: links to {target}, outside"))
                );
            }
        }
    }

    #[test]
    fn a_link_inside_is_kept_or_copied() {
        let link = [("more", "docs")];
        assert_eq!(
            read(Links::Keep, &link).unwrap(),
            ["docs", "docs/a", "more -> docs"]
        );
        assert_eq!(
            read(Links::Follow, &link).unwrap(),
            ["docs", "docs/a", "more", "more/a"]
        );
    }

    #[test]
    fn a_loop_stays_a_link() {
        let entries = read(Links::Follow, &[("docs/up", "..")]).unwrap();
        assert_eq!(entries, ["docs", "docs/a", "docs/up -> .."]);
    }

    #[test]
    fn a_link_does_not_bring_in_what_is_left_out() {
        let entries = read(Links::Follow, &[("key", ".env"), ("token", ".git/config")]).unwrap();
        assert_eq!(entries, ["docs", "docs/a"]);
    }
}
