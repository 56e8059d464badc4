//! The cache of fetched commits: an archive for each, and a record for each ref that led to one.
//!
//! Each file appears whole by a rename, and an archive is checked against its name when it is
//! used. So runs and `gc` share the cache with no lock, and damage only means fetching again.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use skilltrial_bundle::{Tree, digest_of, digest_of_file, private_folder};
use skilltrial_domain::Digest;

use crate::{
    files::write_json,
    request::{
        cache::{SKILLS, entry_folder},
        sources::{address::Repository, git::Commit},
    },
};

#[derive(Serialize, Deserialize)]
struct Record {
    sha: String,
    archive: Digest,
    submodules: Vec<String>,
}

fn record_path(folder: &Path, repository: &Repository, reference: &str) -> PathBuf {
    let key = digest_of(format!("{}\n{reference}", repository.shown).as_bytes());
    folder.join(format!("{key}.json"))
}

/// The commit that `reference` was last seen at.
pub(super) fn load(repository: &Repository, reference: &str) -> Option<Commit> {
    let folder = entry_folder(SKILLS)?;
    let path = record_path(&folder, repository, reference);
    let Record {
        sha,
        archive,
        submodules,
    } = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
    let file = folder.join(format!("{archive}.tar"));
    // `gc` goes by the last use.
    for used in [&record_path(&folder, repository, &sha), &path, &file] {
        let _ = File::open(used).and_then(|used| used.set_modified(SystemTime::now()));
    }
    if digest_of_file(&file).ok()? != archive {
        return None;
    }
    Some(Commit {
        sha,
        tree: Tree::open_archive(&file).ok()?,
        submodules,
    })
}

pub(super) fn save(repository: &Repository, reference: &str, commit: &Commit) -> io::Result<()> {
    let folder = entry_folder(SKILLS).ok_or_else(|| io::Error::other("there is no home folder"))?;
    // The repository may be a private one.
    private_folder(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    commit.tree.pack(io::BufWriter::new(&mut file))?;
    let archive = digest_of_file(file.path())?;
    file.persist(folder.join(format!("{archive}.tar")))?;
    let record = Record {
        sha: commit.sha.clone(),
        archive,
        submodules: commit.submodules.clone(),
    };
    write_json(&record_path(&folder, repository, &commit.sha), &record)?;
    write_json(&record_path(&folder, repository, reference), &record)
}
