//! Remembers which suites were last used for the skill in some place, so that they outlast its edits.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use skilltrial_client::internal::{kept_folder, write_json};
use skilltrial_domain::{Digest, Problem, Skill};

/// One generation. A skill has several if its user has asked for more tasks since the first.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    /// That of the skill which it was written for.
    pub content: Digest,
    /// How many tasks it began.
    pub count: u32,
    /// How many the parts before it began.
    pub after: u32,
}

impl Part {
    /// What stands for the skill in the key of its suite.
    pub fn key(&self) -> Digest {
        match self.after {
            0 => self.content.clone(),
            after => Digest::of_json(&(&self.content, after)),
        }
    }
}

/// All the versions of one skill.
#[derive(Clone, PartialEq)]
pub(super) struct Lineage {
    file: PathBuf,
}

impl Lineage {
    /// A skill stays the same while it keeps its place and its name. `paths` are the local places.
    pub fn of(skills: &[Skill], paths: &[PathBuf]) -> Result<Self, Problem> {
        let mut places = Vec::new();
        for skill in skills {
            let remote = skill
                .origin
                .as_ref()
                .map(|origin| (&origin.repo, &origin.path));
            let names = Vec::from_iter(skill.folders.iter().map(|folder| &folder.name));
            places.push((skill.kind, remote, names));
        }
        let paths = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
        let name = format!("{}.json", Digest::of_json(&(paths, places)).short());
        Ok(Self {
            file: kept_folder("lineages")?.join(name),
        })
    }

    /// Empty for a skill that is new here.
    pub fn parts(&self) -> Vec<Part> {
        let stored = fs::read(&self.file).unwrap_or_default();
        serde_json::from_slice(&stored).unwrap_or_default()
    }

    /// Keeps the longer list, if this one is only its start.
    pub fn remember(&self, parts: &[Part]) -> Result<(), Problem> {
        if self.parts().starts_with(parts) {
            return Ok(());
        }
        let folder = self.file.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)
            .and_then(|()| write_json(&self.file, &parts))
            .map_err(|error| Problem::unwritable(&self.file, error))
    }
}
