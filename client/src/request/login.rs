//! Keeps keys in `credentials.json`, which only its owner can read.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use skilltrial_bundle::private_folder;
use skilltrial_domain::{Problem, text::nearest};
use skilltrial_formats::read_text;

use crate::{
    Client,
    request::{
        cache::{config_folder, no_home},
        credentials::{Source, Variables, is_secret, source_of},
        provider::secret_variables,
    },
};

pub(crate) const FILE_NAME: &str = "credentials.json";
const VERSION: u64 = 1;

/// The variable of a Claude subscription's token.
pub const SUBSCRIPTION_VARIABLE: &str = "CLAUDE_CODE_OAUTH_TOKEN";

/// The name of a variable that holds one of skilltrial's keys or tokens.
#[derive(Clone, Debug)]
pub struct KeyName(String);

impl KeyName {
    /// Takes the variable's name or its provider's. An error does not repeat it: it may be a key.
    pub fn new(word: &str) -> Result<Self, Problem> {
        let word = word.trim().to_uppercase();
        let found = [format!("{word}_API_KEY"), word.clone()]
            .into_iter()
            .find(|it| is_secret(it));
        found.map(Self).ok_or_else(|| {
            let known: Vec<_> = secret_variables().collect();
            let remedy = match nearest(&word, known.iter().map(String::as_str)) {
                Some(meant) => format!("did you mean {meant}?"),
                None => format!("give only the name, one of {}", known.join(", ")),
            };
            Problem::new("that is not the name of a key that skilltrial uses", remedy)
        })
    }

    /// The variable.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Client {
    /// Saves a key, and returns the file's path.
    pub fn save_key(&self, KeyName(name): &KeyName, key: &str) -> Result<PathBuf, Problem> {
        let key = key.trim_start_matches('\u{feff}').trim();
        if key.is_empty() {
            return Err(Problem::new(
                format!("no {name} was given"),
                "paste it, or pipe it in",
            ));
        }
        let is_plain = key
            .chars()
            .all(|c| c.is_ascii_graphic() && !"\"'".contains(c));
        if !is_plain || key.starts_with(&format!("{name}=")) {
            let remedy = "give the key alone, with no name, quotes or spaces";
            return Err(Problem::new(format!("that cannot be a {name}"), remedy));
        }
        let path = change(|saved| _ = saved.insert(name.clone(), key.to_owned()))?;
        if source_of(name) == Some(Source::Environment) {
            self.note(format!("{name} is also in the environment, which wins"));
        }
        Ok(path)
    }

    /// Removes a saved key, and returns the file's path if the key was in it.
    pub fn remove_key(&self, KeyName(name): &KeyName) -> Result<Option<PathBuf>, Problem> {
        let saved = saved_path()
            .filter(|path| path.exists())
            .map(|path| read_saved(&path));
        let is_saved = saved
            .transpose()?
            .is_some_and(|saved| saved.contains_key(name));
        let path = is_saved
            .then(|| change(|saved| _ = saved.remove(name)))
            .transpose()?;
        if let Some(source) = source_of(name) {
            self.note(format!("{name} is still in {}", source.name()));
        }
        Ok(path)
    }
}

pub(crate) fn saved_path() -> Option<PathBuf> {
    Some(config_folder()?.join(FILE_NAME))
}

/// Reads our form of the file, or skillarena's flat map.
pub(crate) fn read_saved(path: &Path) -> Result<Variables, Problem> {
    let remedy = "correct it, or delete it and save each key again with `skilltrial login`";
    // An untyped parse can only fail on syntax, and that error quotes nothing.
    let mut document: Value = serde_json::from_str(&read_text(path)?)
        .map_err(|error| Problem::at(path, format!("is not JSON: {error}"), remedy))?;
    let variables = match document.get("formatVersion").map(Value::as_u64) {
        None => document,
        Some(Some(VERSION)) => document["variables"].take(),
        Some(_) => {
            let cause = format!("its formatVersion is not {VERSION}");
            return Err(Problem::at(
                path,
                cause,
                "upgrade skilltrial, or delete the file",
            ));
        }
    };
    serde_json::from_value(variables)
        .map_err(|_| Problem::at(path, "does not map each variable to a string", remedy))
}

fn change(edit: impl FnOnce(&mut Variables)) -> Result<PathBuf, Problem> {
    let folder = config_folder().ok_or_else(|| no_home("SKILLTRIAL_CONFIG"))?;
    let path = folder.join(FILE_NAME);
    // Of two logins at once, one would otherwise be lost.
    let lock = private_folder(&folder).and_then(|()| File::open(&folder));
    let lock = lock.map_err(|error| Problem::unwritable(&folder, error))?;
    if let Err(error) = lock.lock() {
        tracing::debug!(%error, "the config folder cannot be locked");
    }
    let mut saved = if path.exists() {
        read_saved(&path)?
    } else {
        Variables::new()
    };
    edit(&mut saved);
    let write = || -> io::Result<()> {
        // It has mode 600 from the start.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        let text = format!(
            "{:#}\n",
            json!({"formatVersion": VERSION, "variables": saved})
        );
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(|error| Problem::unwritable(&path, error))?;
    Ok(path)
}
