//! The state that is shared while the skills and tasks of one run are read.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    path::{Path, PathBuf},
};

use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{Caveat, Digest, Problem};

/// What the readers share while they load one run.
#[non_exhaustive]
pub struct Intake<'a> {
    /// Where bundles go.
    pub store: &'a BlobStore,
    /// Real paths that no skill may carry into a sandbox, such as the run's tasks.
    pub private_paths: Vec<PathBuf>,
    /// Keys that no bundle may hold.
    pub secrets: Vec<&'a str>,
    /// What the user should know, though the run can go on.
    pub notes: Vec<String>,
    /// How the skills that were read differ from their sources. These name no arm yet.
    pub caveats: Vec<Caveat>,
    /// The real path of each `SKILL.md` that has become part of a skill.
    pub(crate) tested: HashSet<PathBuf>,
    /// The real paths of skills' folders that were left out on purpose, each with why.
    pub(crate) passed_over: HashMap<PathBuf, &'static str>,
    /// The bundle of each folder that a `setupDir` has named, by its real path.
    pub(crate) setup_folders: HashMap<PathBuf, Digest>,
}

impl<'a> Intake<'a> {
    /// An intake that stores bundles in `store`.
    pub fn new(store: &'a BlobStore) -> Self {
        Self {
            store,
            private_paths: Vec::new(),
            secrets: Vec::new(),
            notes: Vec::new(),
            caveats: Vec::new(),
            tested: HashSet::new(),
            passed_over: HashMap::new(),
            setup_folders: HashMap::new(),
        }
    }

    /// Stores a tree that was read from `source`.
    pub(crate) fn pin(&self, tree: &Tree, source: &Path) -> Result<Digest, Problem> {
        for secret in &self.secrets {
            for (path, node) in tree.iter() {
                let Some(content) = node.content() else {
                    continue;
                };
                let file = source.join(path);
                let holds_secret = content
                    .holds(secret.as_bytes())
                    .map_err(|error| Problem::unreadable(&file, error))?;
                if holds_secret {
                    let remedy = "take the key out of that file, which the agent could read";
                    return Err(Problem::at(
                        &file,
                        "holds your model provider's key",
                        remedy,
                    ));
                }
            }
        }
        self.store.put_tree(tree).map_err(|error| {
            let remedy = "check that it is not being edited and that the temporary folder has room";
            Problem::at(source, format!("cannot be copied: {error}"), remedy)
        })
    }

    pub(crate) fn note(&mut self, path: &Path, note: impl Display) {
        self.notes.push(format!("{}: {note}", path.display()));
    }

    /// Notes what many tasks of a suite may share, by the first of them.
    pub(crate) fn note_once(&mut self, path: &Path, note: impl Display) {
        let note = format!("{note} (noted for the first task only)");
        if !self.notes.iter().any(|earlier| earlier.ends_with(&note)) {
            self.note(path, note);
        }
    }
}
