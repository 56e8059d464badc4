//! Opens a bundle that a task or a skill may not have.

use std::io;

use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::Digest;

/// The bundle's files, or none if there is no bundle.
pub(crate) fn tree_or_empty(bundle: Option<&Digest>, store: &BlobStore) -> io::Result<Tree> {
    match bundle {
        Some(digest) => store.tree(digest),
        None => Ok(Tree::default()),
    }
}
