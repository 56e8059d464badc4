//! Writes the worker's files into the sandbox.
//!
//! We may be root in a folder that the agent has changed, so no link is ever followed.

use std::{
    ffi::OsStr,
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind::NotFound, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, fchown, lchown, symlink},
    },
    path::{Component, Path, PathBuf},
};

use crate::{protocol::Request, sys, users::User};

/// A run of writes below one root. After its first error it skips the rest.
#[derive(Default)]
pub struct Batch {
    root: PathBuf,
    /// Who is given what is written. `None` leaves it ours.
    user: Option<u32>,
    group: Option<u32>,
    /// The last folder found to be a real one, with all above it.
    checked: PathBuf,
    file: Option<File>,
    error: Option<io::Error>,
}

impl Batch {
    /// With `keeps_owner`, a root that exists is not given to `owner`.
    pub fn enter(root: PathBuf, owner: Option<&User>, keeps_owner: bool) -> Self {
        let user = owner.map(|owner| owner.id);
        let group = owner.map(|owner| owner.group);
        let made = if keeps_owner && root.is_dir() {
            Ok(())
        } else {
            fs::create_dir_all(&root).and_then(|()| lchown(&root, user, group))
        };
        Self {
            error: made.err().map(|error| with_path(&root, error)),
            root,
            user,
            group,
            ..Self::default()
        }
    }

    pub fn write(&mut self, request: Request) {
        if self.error.is_none() {
            self.error = self.try_write(request).err();
        }
    }

    pub fn commit(self) -> io::Result<()> {
        match self.error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    fn try_write(&mut self, request: Request) -> io::Result<()> {
        match request {
            Request::Folder { path } => self.make_folders(relative(&path)?),
            Request::File { path, executable } => {
                let mut options = OpenOptions::new();
                options
                    .write(true)
                    .create_new(true)
                    .mode(if executable { 0o755 } else { 0o644 });
                let path = self.clear(relative(&path)?)?;
                let file = options
                    .open(&path)
                    .map_err(|error| with_path(&path, error))?;
                fchown(self.file.insert(file), self.user, self.group)
            }
            Request::Append { bytes } => self.file.as_mut().ok_or(NotFound)?.write_all(&bytes),
            Request::Link { path, target } => {
                let path = self.clear(relative(&path)?)?;
                symlink(target, &path).map_err(|error| with_path(&path, error))?;
                lchown(&path, self.user, self.group)
            }
            Request::Remove { path } if path.is_empty() => {
                self.checked.clear();
                for entry in fs::read_dir(&self.root)? {
                    remove(&entry?.path())?;
                }
                Ok(())
            }
            Request::Remove { path } => self.remove_below_root(relative(&path)?),
            _ => Err(io::ErrorKind::InvalidInput.into()),
        }
    }

    /// Makes room for a new entry, and returns its full path.
    fn clear(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.make_folders(path.parent().unwrap_or(Path::new("")))?;
        let full = self.root.join(path);
        remove(&full)?;
        Ok(full)
    }

    fn make_folders(&mut self, path: &Path) -> io::Result<()> {
        if self.checked != path {
            let mut full = self.root.clone();
            for part in path {
                full.push(part);
                if !is_folder(&full) {
                    remove(&full)?;
                    fs::create_dir(&full).map_err(|error| with_path(&full, error))?;
                    lchown(&full, self.user, self.group)?;
                }
            }
            path.clone_into(&mut self.checked);
        }
        Ok(())
    }

    fn remove_below_root(&mut self, path: &Path) -> io::Result<()> {
        self.checked.clear();
        let reachable = path
            .ancestors()
            .skip(1)
            .all(|folder| is_folder(&self.root.join(folder)));
        if reachable {
            remove(&self.root.join(path))
        } else {
            Ok(())
        }
    }
}

/// Adds the path, which the standard library's errors leave out.
pub fn with_path(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A process that is still running may have put a pipe where the file was.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .custom_flags(sys::O_NONBLOCK)
        .open(path)
}

pub fn relative(path: &[u8]) -> io::Result<&Path> {
    let path = Path::new(OsStr::from_bytes(path));
    let stays_inside = path
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    if !stays_inside {
        return Err(io::Error::other(format!(
            "{} escapes its folder",
            path.display()
        )));
    }
    Ok(path)
}

fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

fn remove(path: &Path) -> io::Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == NotFound => Ok(()),
        Err(error) => Err(error),
    };
    removed.map_err(|error| with_path(path, error))
}
