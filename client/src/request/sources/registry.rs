//! The skills that can be named by id.

use std::path::{Path, PathBuf};

use skilltrial_domain::Problem;
use skilltrial_formats::{RegistryEntry, parse_registry, read_registry};

use crate::request::{
    options::RunOptions,
    sources::{
        address::{Address, Repository, without_credentials},
        wanted::{Place, Wanted, expand_home},
    },
};

const BUNDLED: &str = include_str!("../../../../skills/registry.yaml");

pub(crate) struct Registry {
    file: PathBuf,
    entries: Vec<RegistryEntry>,
}

/// The skills of the registry that `options` names, or of the bundled one. Nothing is fetched.
pub(crate) fn registry_entries(options: &RunOptions) -> Result<Vec<RegistryEntry>, Problem> {
    let registry = Registry::open(options)?;
    let mut shown = Vec::new();
    for entry in &registry.entries {
        // One that is not understood may have a credential anywhere.
        registry.wanted(entry)?;
        let mut entry = entry.clone();
        entry.repo = without_credentials(entry.repo.split('?').next().unwrap_or_default());
        shown.push(entry);
    }
    Ok(shown)
}

impl Registry {
    pub fn open(options: &RunOptions) -> Result<Self, Problem> {
        let file = options
            .registry
            .clone()
            .unwrap_or("skills/registry.yaml".into());
        let entries = match options.registry {
            Some(_) => read_registry(&file),
            None => parse_registry(BUNDLED, &file),
        };
        // An error quotes its line, and may cut it off inside a password.
        let entries = entries.map_err(|problem| match problem.cause.split_once("://") {
            Some((start, _)) => Problem::new(format!("{start}://…"), problem.remedy),
            None => problem,
        })?;
        Ok(Self { file, entries })
    }

    pub fn all(&self) -> Result<Vec<Wanted>, Problem> {
        if self.entries.is_empty() {
            return Err(Problem::at(
                &self.file,
                "lists no skills",
                "add one, or name a skill",
            ));
        }
        self.entries
            .iter()
            .map(|entry| self.wanted(entry))
            .collect()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.id.as_str())
    }

    pub(super) fn by_id(&self, id: &str) -> Result<Option<Wanted>, Problem> {
        let entry = self
            .entries
            .iter()
            .find(|entry| entry.id.eq_ignore_ascii_case(id));
        entry.map(|entry| self.wanted(entry)).transpose()
    }

    /// The entry for a GitHub repository, unless it has several.
    pub(super) fn by_repository(&self, repository: &Repository) -> Option<Wanted> {
        if !repository.is_on_github() {
            return None;
        }
        let all = self
            .entries
            .iter()
            .filter_map(|entry| self.wanted(entry).ok());
        let mut same = all.filter(|wanted| match &wanted.place {
            Place::Remote(address) => address.repository.is(repository),
            _ => false,
        });
        let first = same.next()?;
        same.next().is_none().then_some(first)
    }

    fn wanted(&self, entry: &RegistryEntry) -> Result<Wanted, Problem> {
        let install = entry.install.clone().unwrap_or_default();
        let place = if entry.is_builtin() {
            let name = install.plugin.as_ref().unwrap_or(&entry.id);
            Place::Builtin(name.trim_end_matches("@builtin").to_owned())
        } else if entry.repo.starts_with(['.', '/', '~']) {
            Place::Local(
                self.file
                    .parent()
                    .unwrap_or(Path::new(""))
                    .join(expand_home(&entry.repo)),
            )
        } else {
            let remedy = "write owner/repo, a git URL, or a path that begins with `.`, `/` or `~`";
            let address = Address::parse(&entry.repo)
                .and_then(|address| {
                    address.ok_or(Problem::new("its `repo` is not a repository", remedy))
                })
                .and_then(|address| address.at(entry.reference.as_deref()));
            Place::Remote(address.map_err(|problem| {
                Problem::at(
                    &self.file,
                    format!("`{}`: {problem}", entry.id),
                    problem.remedy,
                )
            })?)
        };
        Ok(Wanted {
            id: Some(entry.id.clone()),
            place,
            install,
        })
    }
}
