//! One source of an arm: where it is, and how its skills are read from there.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use skilltrial_bundle::is_inside;
use skilltrial_domain::{
    Digest, Origin, Problem, Skill, Task,
    text::{clip, slug},
};
use skilltrial_formats::{Found, Install, Intake, ListedPlugin, read_skill, read_source_for};

use crate::request::sources::{address::Address, fetcher::Fetcher};

/// One source of an arm, not yet read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wanted {
    /// Its id in a registry.
    pub id: Option<String>,
    pub place: Place,
    pub install: Install,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Builtin(String),
    Local(PathBuf),
    Remote(Address),
}

/// One source of an arm, read.
pub(crate) struct Member {
    pub id: String,
    /// What to call it if another has its id, from the plainest to the surest.
    pub longer_ids: [String; 5],
    pub skills: Vec<Skill>,
    /// The skills that are installed only for their own evals, by folder.
    pub alone: BTreeMap<String, Skill>,
}

impl Wanted {
    /// The whole of what is there, under no registry's id.
    pub(super) fn at(place: Place) -> Self {
        Self {
            id: None,
            place,
            install: Install::default(),
        }
    }

    /// What `read` makes of its folder. `None` if it is a file, or one plugin of a marketplace.
    pub fn read_folder<T>(
        &self,
        fetcher: &mut Fetcher,
        intake: &mut Intake,
        read: impl FnOnce(&Path, &mut Intake) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        let read_below = |root: &Path, inner: Option<&str>, intake: &mut Intake| {
            let folder = match inner.map(|inner| inner.trim_matches('/')) {
                Some(inner) if is_inside(inner) => root.join(inner),
                Some(_) => return Ok(None),
                None => root.to_owned(),
            };
            let real = folder.canonicalize().unwrap_or_default();
            let is_own =
                real.is_dir() && root.canonicalize().is_ok_and(|root| real.starts_with(root));
            is_own.then(|| read(&folder, intake)).transpose()
        };
        match &self.place {
            _ if self.install.plugin.is_some() => Ok(None),
            Place::Builtin(_) => Ok(None),
            Place::Local(path) => read_below(path, self.install.path.as_deref(), intake),
            Place::Remote(address) => {
                let checkout = fetcher.check_out(address)?;
                let inner = below(&checkout.origin, self.install.path.as_deref());
                checkout.read(intake, |root, intake| {
                    read_below(root, inner.as_deref(), intake)
                })
            }
        }
    }

    pub fn read(
        &self,
        tasks: &[Task],
        fetcher: &mut Fetcher,
        intake: &mut Intake,
    ) -> Result<Member, Problem> {
        let id = self.id.as_deref();
        let mut own = None;
        let (mut found, version, owner) = match &self.place {
            Place::Builtin(name) => {
                let skill = read_skill(&format!("{name}@builtin"), intake)?;
                let mut found = Found::default();
                found.id = id.unwrap_or(&skill.id).to_owned();
                found.skills.push(skill);
                (found, "builtin".to_owned(), "builtin".to_owned())
            }
            Place::Local(path) => {
                let found = read_source_for(tasks, path, &self.install, id, intake)?;
                (found, "local".to_owned(), holder_of(path))
            }
            Place::Remote(address) => {
                let checkout = fetcher.check_out(address)?;
                let path = below(&checkout.origin, self.install.path.as_deref());
                let origin = Origin {
                    path: path.clone(),
                    ..checkout.origin.clone()
                };
                let install = Install {
                    path,
                    ..self.install.clone()
                };
                let mut found = checkout.read(intake, |root, intake| {
                    read_source_for(tasks, root, &install, id, intake)
                })?;
                for skill in found.skills.iter_mut().chain(found.alone.values_mut()) {
                    skill.origin = Some(origin.clone());
                }
                let is_commit = origin.reference == origin.sha;
                let version = clip(&origin.reference, if is_commit { 7 } else { 48 }).to_owned();
                own = Some((&address.repository, checkout));
                (found, version, address.repository.owner().to_owned())
            }
        };
        for listed in &found.elsewhere {
            let address = address_of(listed)?;
            let names_ref = address.reference.is_some() || address.path_has_ref;
            let checkout = match &own {
                // A plugin that its own marketplace lists by address is wanted at this commit.
                Some((repository, own)) if repository.is(&address.repository) && !names_ref => {
                    let mut here = own.clone();
                    here.origin.path = address.path;
                    here
                }
                _ => fetcher.check_out(&address)?,
            };
            let path = below(&checkout.origin, Some(&listed.path));
            let mut listed = listed.clone();
            listed.path = path.clone().unwrap_or_default();
            let skill = checkout.read(intake, |root, intake| listed.read(root, intake))?;
            found.skills.push(Skill {
                origin: Some(Origin {
                    path,
                    ..checkout.origin
                }),
                ..skill
            });
        }
        let bundle = found.skills.iter().find_map(|skill| skill.bundle.as_ref());
        let hash = match bundle {
            Some(bundle) => bundle.to_string(),
            None if found.alone.is_empty() => String::new(),
            None => Digest::of_json(&found.alone).to_string(),
        };
        let longer_ids = [
            found.own_name.clone().unwrap_or(found.id.clone()),
            id_with(&found.id, &version),
            id_with(&found.id, &owner),
            id_with(&found.id, &format!("{owner}-{version}")),
            id_with(&found.id, clip(&hash, 7)),
        ];
        // Two instruction files of one folder can share an arm.
        if let (Some(name), [skill]) = (&found.own_name, &mut found.skills[..]) {
            skill.id.clone_from(name);
        }
        Ok(Member {
            id: found.id,
            longer_ids,
            skills: found.skills,
            alone: found.alone,
        })
    }
}

fn id_with(id: &str, suffix: &str) -> String {
    format!("{id}@{}", slug(suffix))
}

/// The path in the repository, where both an address and its entry in a list may give a part.
fn below(origin: &Origin, inner: Option<&str>) -> Option<String> {
    let parts = origin
        .path
        .as_deref()
        .into_iter()
        .chain(inner)
        .filter(|part| !part.is_empty());
    Some(parts.collect::<Vec<_>>().join("/")).filter(|path| !path.is_empty())
}

/// A marketplace is a stranger's, so it can't name a repository on this machine or in plain text.
fn address_of(listed: &ListedPlugin) -> Result<Address, Problem> {
    let address = match Address::parse(listed.repo.as_deref().unwrap_or_default()) {
        Ok(Some(address)) => address.at(listed.reference.as_deref()).map(Some),
        other => other,
    };
    let why = match address {
        Ok(Some(address)) if address.repository.is_secure() => return Ok(address),
        Ok(_) => "is not at an https or ssh address".to_owned(),
        Err(problem) => format!("cannot be fetched: {problem}"),
    };
    Err(Problem::new(
        format!("the marketplace's plugin `{}` {why}", listed.name),
        "choose another by adding `:NAME` to the skill, or name it directly",
    ))
}

/// The name of the folder that holds a skill's folder.
fn holder_of(path: &Path) -> String {
    let real = std::path::absolute(path).unwrap_or_default();
    let holder = real.ancestors().nth(if real.is_file() { 2 } else { 1 });
    holder
        .and_then(Path::file_name)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A shell leaves `~` alone in quotes, and after `+` or a comma.
pub(crate) fn expand_home(path: &str) -> PathBuf {
    let rest = path.strip_prefix("~/").or((path == "~").then_some(""));
    rest.and_then(|rest| Some(std::env::home_dir()?.join(rest)))
        .unwrap_or(path.into())
}
