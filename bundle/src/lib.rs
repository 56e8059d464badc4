//! File trees, their archives, and the content-addressed store that holds them.
//!
//! Skills, tasks and agents are untrusted, so this is where paths are checked.
//! Invariant: no path in a [`Tree`] leaves the tree or passes through a link.

mod archive;
mod disk;
mod folder;
mod globs;
mod scratch;
mod store;
mod tree;

pub use disk::{Ballast, FolderLock, RESERVE_BYTES, entries_of, free_bytes, private_folder, trim};
pub use folder::{FolderReader, Links, climbs_out};
pub use globs::Globs;
pub use scratch::{Scratch, remove_all};
pub use store::{BlobStore, BlobWriter, Verified, digest_of, digest_of_file};
pub use tree::{Content, Node, Tree, is_inside};

/// The most files and folders in a skill, or in one part of a task.
pub const MAX_ENTRIES: usize = 200_000;

/// The most bytes in a skill, or in one part of a task.
pub const MAX_BYTES: u64 = 2 << 30;
