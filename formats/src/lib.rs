//! Reads skills, tasks and settings files into domain types.
//!
//! Each reader puts the files that it pins into a [`BlobStore`](skilltrial_bundle::BlobStore),
//! and refuses bad input with a [`Problem`] that names the file and the remedy.

mod case_parts;
mod document;
pub mod front_matter;
mod graders;
mod harbor;
mod mocks;
mod plugin_eval;
mod registry;
mod samples;
mod settings;
mod skill;
mod skill_creator;
mod skill_use;
mod skillarena;
mod suite;
mod swebench;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

pub use document::read_text;
pub use harbor::without_heredocs;
pub use registry::{RegistryEntry, parse_registry, read_registry};
pub use samples::{LabelledMessage, read_labelled_messages};
pub use settings::{read_prices, read_script};
pub use skill::{
    Found, Hook, Install, ListedPlugin, Need, Server, Strength, Tool, hooks_of, needs_of,
    read_skill, read_skill_set, read_source, revised, servers_of, with_variables,
};
pub use skillarena::TASK_SCHEMA;
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{Caveat, Digest, Problem};
pub use suite::{SCENARIOS_FOLDER, SCENARIOS_RECORD, STUDY_RECORD, read_suite, suite_root};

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
    tested: HashSet<PathBuf>,
    /// The real paths of skills' folders that were left out on purpose, each with why.
    passed_over: HashMap<PathBuf, &'static str>,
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
        }
    }

    /// Stores a tree that was read from `source`.
    fn pin(&self, tree: &Tree, source: &Path) -> Result<Digest, Problem> {
        for secret in &self.secrets {
            for (path, content) in tree
                .iter()
                .filter_map(|(path, node)| Some((path, node.content()?)))
            {
                let file = source.join(path);
                if content
                    .holds(secret.as_bytes())
                    .map_err(|e| Problem::unreadable(&file, e))?
                {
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

    fn note(&mut self, path: &Path, note: impl std::fmt::Display) {
        self.notes.push(format!("{}: {note}", path.display()));
    }

    /// Notes what many tasks of a suite may share, by the first of them.
    fn note_once(&mut self, path: &Path, note: impl std::fmt::Display) {
        let note = format!("{note} (noted for the first task only)");
        if !self.notes.iter().any(|earlier| earlier.ends_with(&note)) {
            self.note(path, note);
        }
    }
}
