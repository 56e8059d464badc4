//! The error that a user can put right.

use std::{fmt::Display, io, path::Path};

/// Bad input or a missing component, with its remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Problem {
    /// What is wrong, and in which file.
    pub cause: String,
    /// What to do about it.
    pub remedy: String,
    /// The flag whose value is to blame, without its dashes. A caller may know where that came from.
    pub setting: Option<&'static str>,
}

impl Problem {
    /// A problem with its remedy.
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: remedy.into(),
            setting: None,
        }
    }

    /// The same problem, placed in a file or folder.
    #[must_use]
    pub fn within(self, path: &Path) -> Self {
        Self {
            cause: format!("{}: {}", path.display(), self.cause),
            ..self
        }
    }

    /// The same problem, blamed on the value of that flag.
    #[must_use]
    pub fn about(self, setting: &'static str) -> Self {
        Self {
            setting: Some(setting),
            ..self
        }
    }

    /// A problem in one file or folder.
    pub fn at(path: &Path, cause: impl Display, remedy: impl Into<String>) -> Self {
        Self::new(format!("{}: {cause}", path.display()), remedy)
    }

    /// The cause and then the remedy, where there is room for only one line.
    pub fn with_remedy(&self) -> String {
        format!("{}; {}", self.cause, self.remedy)
    }

    /// A file or folder that the system would not let us read.
    pub fn unreadable(path: &Path, error: io::Error) -> Self {
        let remedy = match error.kind() {
            io::ErrorKind::IsADirectory => "name a file, not a folder",
            io::ErrorKind::NotADirectory => "name a folder, not a file",
            _ => "check that it exists and that you may read it",
        };
        Self::at(path, error, remedy)
    }

    /// A file or folder that the system would not let us write.
    pub fn unwritable(path: &Path, error: impl Display) -> Self {
        Self::at(
            path,
            error,
            "check that you may write there and that the disk has room",
        )
    }
}
