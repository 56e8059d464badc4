//! Finds what changed in the workspace, without git, whose state is the agent's to rewrite.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, Metadata},
    hash::{BuildHasher, Hasher, RandomState},
    io::{self, Read},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    files::{open_without_waiting, relative, with_path},
    listing::list_all,
    protocol::{CHUNK, Entry, Event},
};

/// Some file systems keep whole seconds, so a file this young could change and keep its stamp.
const YOUNG_SECONDS: i64 = 2;

/// The state of every path below a root.
#[derive(Default)]
pub struct Snapshot {
    root: PathBuf,
    /// For a folder that is in use: the names to pass over.
    skip: Option<Vec<String>>,
    /// Keyed at random, so that the agent can't make a changed file hash as the original.
    hasher: RandomState,
    states: HashMap<PathBuf, State>,
}

struct State {
    entry: Entry,
    size: u64,
    /// `None` for a file that is too young for its stamp to be trusted.
    stamp: Option<Stamp>,
    /// `None` for a file that was not read.
    hash: Option<u64>,
}

/// The kernel changes this with every change to a file, and no process in a sandbox can set it.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    seconds: i64,
    nanoseconds: i64,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            seconds: metadata.ctime(),
            nanoseconds: metadata.ctime_nsec(),
        }
    }
}

type Visit<'a> = dyn FnMut(&Path, Entry, u64, Stamp) -> io::Result<()> + 'a;

impl Snapshot {
    /// Of a root in which everything counts as new.
    pub fn empty(root: PathBuf, skip: Option<Vec<String>>) -> Self {
        Self {
            root,
            skip,
            ..Self::default()
        }
    }

    /// Without `reads_files`, a file that is only touched will count as changed.
    pub fn take(root: PathBuf, skip: Option<Vec<String>>, reads_files: bool) -> io::Result<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let young_since = now.as_secs() as i64 - YOUNG_SECONDS;
        let mut snapshot = Self::empty(root, skip);
        let mut states = HashMap::new();
        snapshot.walk(Path::new(""), &mut |path, entry, size, stamp| {
            let is_young = stamp.seconds >= young_since;
            let mut hash = None;
            if reads_files || is_young || size == 0 {
                hash = Some(snapshot.hash(path, size)?);
            }
            let state = State {
                entry,
                size,
                stamp: (!is_young).then_some(stamp),
                hash,
            };
            states.insert(path.to_owned(), state);
            Ok(())
        })?;
        snapshot.states = states;
        Ok(snapshot)
    }

    /// Sends every difference at or below `paths`: removals first, then the rest with folders
    /// before their content.
    pub fn compare(
        &self,
        paths: &[String],
        max_entries: u64,
        max_bytes: u64,
        send: &mut dyn FnMut(Event) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut unseen: HashMap<_, _> = self
            .states
            .iter()
            .map(|(path, state)| (path.as_path(), state))
            .collect();
        let mut changed = Vec::new();
        let mut bytes = 0u64;
        self.walk_paths(paths, &mut |path, entry, size, stamp| {
            if let Some(before) = unseen.remove(path)
                && before.entry == entry
                && before.size == size
                && self.has_same_content(path, before, stamp)?
            {
                return Ok(());
            }
            bytes = bytes.saturating_add(size);
            changed.push((path.to_owned(), entry, size));
            if changed.len() as u64 > max_entries || bytes > max_bytes {
                let limit = format!("{max_entries} files or {} MiB", max_bytes >> 20);
                return Err(io::Error::other(format!(
                    "the changes come to more than {limit}"
                )));
            }
            Ok(())
        })?;
        let removed = BTreeSet::from_iter(unseen.into_keys())
            .into_iter()
            .map(|path| (path.to_owned(), Entry::Absent {}, 0));
        for (path, now, size) in removed.chain(changed) {
            send(Event::Changed {
                path: path.as_os_str().as_bytes().to_vec(),
                now,
            })?;
            self.read(&path, size, &mut |bytes| {
                send(Event::Data {
                    bytes: bytes.to_vec(),
                })
            })?;
        }
        Ok(())
    }

    /// Sends each path that is new, with folders before their content. No file is read.
    pub fn added(
        &self,
        max_entries: u64,
        send: &mut dyn FnMut(Event) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut count = 0;
        self.walk(Path::new(""), &mut |path, now, _, _| {
            if self.states.contains_key(path) {
                return Ok(());
            }
            count += 1;
            if count > max_entries {
                return Err(io::Error::other(format!(
                    "more than {max_entries} files were added"
                )));
            }
            send(Event::Changed {
                path: path.as_os_str().as_bytes().to_vec(),
                now,
            })
        })
    }

    fn has_same_content(&self, path: &Path, before: &State, stamp: Stamp) -> io::Result<bool> {
        if before.stamp == Some(stamp) {
            return Ok(true);
        }
        match before.hash {
            Some(hash) => Ok(hash == self.hash(path, before.size)?),
            None => Ok(false),
        }
    }

    /// Visits those of `paths` that exist, and all below them. The empty path is the root.
    fn walk_paths(&self, paths: &[String], visit: &mut Visit<'_>) -> io::Result<()> {
        for path in paths {
            let path = relative(path.as_bytes())?;
            if path == Path::new("") {
                self.walk(path, visit)?;
            } else if let Ok(metadata) = fs::symlink_metadata(self.root.join(path)) {
                self.visit_one(path, &metadata, visit)?;
                if metadata.is_dir() {
                    self.walk(path, visit)?;
                }
            }
        }
        Ok(())
    }

    fn walk(&self, folder: &Path, visit: &mut Visit<'_>) -> io::Result<()> {
        let skip = self.skip.as_deref().unwrap_or_default();
        for (path, metadata) in list_all(&self.root, folder, skip)? {
            self.visit_one(&path, &metadata, visit)?;
        }
        Ok(())
    }

    fn visit_one(&self, path: &Path, metadata: &Metadata, visit: &mut Visit<'_>) -> io::Result<()> {
        let stamp = Stamp::of(metadata);
        if metadata.is_dir() {
            visit(path, Entry::Folder {}, 0, stamp)
        } else if metadata.is_file() {
            let executable = metadata.permissions().mode() & 0o100 != 0;
            visit(path, Entry::File { executable }, metadata.len(), stamp)
        } else if metadata.is_symlink() {
            let target = fs::read_link(self.root.join(path))?
                .to_string_lossy()
                .into_owned();
            visit(path, Entry::Link { target }, 0, stamp)
        } else if self.skip.is_none() {
            // A pipe or socket can't be evidence, so it must not be there for grading either.
            fs::remove_file(self.root.join(path))
        } else {
            Ok(())
        }
    }

    fn hash(&self, path: &Path, size: u64) -> io::Result<u64> {
        let mut hasher = self.hasher.build_hasher();
        self.read(path, size, &mut |bytes| {
            hasher.write(bytes);
            Ok(())
        })?;
        Ok(hasher.finish())
    }

    fn read(
        &self,
        path: &Path,
        size: u64,
        take: &mut dyn FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if size == 0 {
            return Ok(());
        }
        let full = self.root.join(path);
        let mut file = open_without_waiting(&full)
            .map_err(|error| with_path(&full, error))?
            .take(size);
        let mut chunk = Vec::with_capacity(CHUNK);
        while file.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)? > 0 {
            take(&chunk)?;
            chunk.clear();
        }
        Ok(())
    }
}
