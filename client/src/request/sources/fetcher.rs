//! Pins each repository that a run names to one commit, and lays its files out to be read.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use skilltrial_bundle::Scratch;
use skilltrial_domain::{
    Caveat, CaveatCode, Origin, Problem,
    text::{clip, listed, slug},
};
use skilltrial_formats::Intake;

use crate::{
    Client,
    request::{
        assets,
        options::RunOptions,
        sources::{
            address::{Address, Repository, check_ref, is_commit},
            git::{Commit, Git},
            snapshot,
        },
    },
};

const DEFAULT_REF: &str = "HEAD";

pub(crate) struct Fetcher<'a> {
    client: &'a Client,
    refresh: bool,
    offline: bool,
    /// By repository and ref, so that a branch is one commit in every arm.
    checkouts: HashMap<(String, String), (Checkout, Scratch)>,
}

/// A commit's files. They last as long as the [`Fetcher`].
#[derive(Clone)]
pub(super) struct Checkout {
    pub origin: Origin,
    root: PathBuf,
    submodules: Vec<String>,
}

impl Checkout {
    /// Has errors and notes name the repository, and not a temporary folder.
    pub fn read<T>(
        &self,
        intake: &mut Intake,
        read: impl FnOnce(&Path, &mut Intake) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let label = format!("{}@{}", self.origin.repo, clip(&self.origin.sha, 7));
        let relabel = |text: &str| text.replace(&*self.root.to_string_lossy(), &label);
        let folder = self.origin.path.as_deref().unwrap_or_default();
        let submodules: Vec<_> = self
            .submodules
            .iter()
            .filter(|path| Path::new(path).starts_with(folder))
            .collect();
        if !submodules.is_empty() {
            let message = format!(
                "The submodules of {label} are left out: {}.",
                listed(submodules, 10)
            );
            intake
                .caveats
                .push(Caveat::new(CaveatCode::NotTested, message));
        }
        let earlier = intake.notes.len();
        let read = read(&self.root, intake);
        for note in &mut intake.notes[earlier..] {
            *note = relabel(note);
        }
        read.map_err(|problem| Problem::new(relabel(&problem.cause), relabel(&problem.remedy)))
    }
}

impl<'a> Fetcher<'a> {
    pub fn new(client: &'a Client, options: &RunOptions) -> Self {
        Self {
            client,
            refresh: options.refresh,
            offline: options.offline,
            checkouts: HashMap::new(),
        }
    }

    pub(super) fn check_out(&mut self, address: &Address) -> Result<Checkout, Problem> {
        let Address {
            repository,
            reference,
            path,
            path_has_ref,
        } = address;
        let (reference, path) = match path {
            Some(both) if *path_has_ref => self.split(repository, both)?,
            _ => (reference.as_deref().unwrap_or(DEFAULT_REF), path.as_deref()),
        };
        let reference = if is_commit(reference) {
            &reference.to_lowercase()
        } else {
            reference
        };
        let key = (repository.shown.clone(), reference.to_owned());
        if !self.checkouts.contains_key(&key) {
            self.checkouts
                .insert(key.clone(), self.get(repository, reference)?);
        }
        let mut checkout = self.checkouts[&key].0.clone();
        checkout.origin.path = path.map(str::to_owned);
        Ok(checkout)
    }

    /// Splits a GitHub URL's `REF/PATH` after the longest ref that the repository has.
    fn split<'b>(
        &self,
        repository: &Repository,
        both: &'b str,
    ) -> Result<(&'b str, Option<&'b str>), Problem> {
        let cuts = both
            .rmatch_indices('/')
            .map(|(at, _)| (&both[..at], Some(&both[at + 1..])));
        let splits: Vec<_> = [(both, None)]
            .into_iter()
            .chain(cuts)
            .filter(|(reference, _)| check_ref(reference).is_ok())
            .collect();
        let shortest = splits.last().copied().unwrap_or((DEFAULT_REF, Some(both)));
        if splits.len() == 1 || is_commit(shortest.0) || shortest.0 == DEFAULT_REF {
            return Ok(shortest);
        }
        if self.offline {
            for &(reference, path) in &splits {
                // A cached tag `a` must not hide the branch `a/b`, so the path has to be there.
                if let Some(commit) = self.cached(repository, reference)
                    && path.is_none_or(|path| commit.tree.has(path))
                {
                    return Ok((reference, path));
                }
            }
        }
        let refs = Git::new(repository, &self.client.interrupted)?.refs()?;
        Ok(splits
            .into_iter()
            .find(|(reference, _)| refs.iter().any(|own| own == reference))
            .unwrap_or(shortest))
    }

    fn cached(&self, repository: &Repository, reference: &str) -> Option<Commit> {
        if self.refresh && !is_commit(reference) {
            return None;
        }
        snapshot::load(repository, reference)
    }

    /// Whether the cache's commit is still the one that `reference` names.
    fn is_current(
        &self,
        repository: &Repository,
        reference: &str,
        commit: &Commit,
    ) -> Result<bool, Problem> {
        if is_commit(reference) || self.offline {
            return Ok(true);
        }
        let ids = Git::new(repository, &self.client.interrupted)?
            .ids_of(reference)
            .map_err(|problem| {
                let sha = clip(&commit.sha, 7);
                let remedy = format!(
                    "{}. With --offline, the run takes {sha} from the cache",
                    problem.remedy
                );
                Problem::new(problem.cause, remedy)
            })?;
        Ok(ids.contains(&commit.sha))
    }

    fn get(
        &self,
        repository: &Repository,
        reference: &str,
    ) -> Result<(Checkout, Scratch), Problem> {
        let name = format!("{}@{reference}", repository.shown);

        if let Some(commit) = self.cached(repository, reference)
            && self.is_current(repository, reference, &commit)?
            && let Ok(checkout) = write_out(repository, reference, &commit)
        {
            if !is_commit(reference) {
                self.client.note(format!(
                    "{name} is {}, from the cache",
                    clip(&commit.sha, 7)
                ));
            }
            return Ok(checkout);
        }
        self.client.note(format!("fetching {name}"));
        let git = Git::new(repository, &self.client.interrupted)?;
        let commit = git.fetch(reference)?;
        if is_commit(reference) && commit.sha != reference {
            let remedy = format!("name the commit that it leads to, {}", commit.sha);
            return Err(Problem::new(format!("{name} is not a commit"), remedy));
        }
        if let Err(error) = snapshot::save(repository, reference, &commit) {
            self.client
                .note(format!("{name} could not be cached: {error}"));
        }
        write_out(repository, reference, &commit)
    }
}

/// Writes the commit's files into a temporary folder.
fn write_out(
    repository: &Repository,
    reference: &str,
    commit: &Commit,
) -> Result<(Checkout, Scratch), Problem> {
    let scratch = assets::scratch()?;
    // A skill goes by its folder's name.
    let holder = scratch.path().join("files");
    let root = holder.join(slug(repository.name()));
    let written = fs::create_dir(&holder).and_then(|()| commit.tree.write_all(&root));
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => Problem::new(
            format!("{}@{reference}: {error}", repository.shown),
            "set TMPDIR to a case-sensitive volume, or name a local copy of the skill",
        ),
        _ => Problem::unwritable(&root, error),
    })?;
    let origin = Origin {
        repo: repository.shown.clone(),
        reference: reference.to_owned(),
        sha: commit.sha.clone(),
        path: None,
    };
    let checkout = Checkout {
        origin,
        root,
        submodules: commit.submodules.clone(),
    };
    Ok((checkout, scratch))
}
