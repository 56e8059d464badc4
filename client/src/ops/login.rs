//! Saves and removes keys.

use std::path::PathBuf;

use skilltrial_domain::{Problem, text::nearest};

use crate::{
    Client,
    request::{
        credentials::{Source, source_of},
        saved_keys::{edit_saved, read_saved, saved_path},
        secret_names::{is_secret, secret_variables},
    },
};

/// The name of a variable that holds one of skilltrial's keys or tokens.
#[derive(Clone, Debug)]
pub struct KeyName(String);

impl KeyName {
    /// Takes the variable's name or its provider's. An error does not repeat it: it may be a key.
    pub fn new(word: &str) -> Result<Self, Problem> {
        let word = word.trim().to_uppercase();
        let found = [format!("{word}_API_KEY"), word.clone()]
            .into_iter()
            .find(|name| is_secret(name));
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
                "paste the key, or pipe it to stdin",
            ));
        }
        let is_plain = key
            .chars()
            .all(|c| c.is_ascii_graphic() && !"\"'".contains(c));
        if !is_plain || key.starts_with(&format!("{name}=")) {
            let remedy = "give the key alone, with no name, quotes or spaces";
            return Err(Problem::new(format!("that cannot be a {name}"), remedy));
        }
        let path = edit_saved(|saved| {
            saved.insert(name.clone(), key.to_owned());
        })?;
        if source_of(name) == Some(Source::Environment) {
            self.note(format!(
                "{name} is also in the environment, and that value overrides the saved key"
            ));
        }
        Ok(path)
    }

    /// Removes a saved key, and returns the file's path if the key was in it.
    pub fn remove_key(&self, KeyName(name): &KeyName) -> Result<Option<PathBuf>, Problem> {
        let is_saved = match saved_path() {
            Some(path) if path.exists() => read_saved(&path)?.contains_key(name),
            _ => false,
        };
        let mut path = None;
        if is_saved {
            path = Some(edit_saved(|saved| {
                saved.remove(name);
            })?);
        }
        if let Some(source) = source_of(name) {
            self.note(format!("{name} is still in {}", source.name()));
        }
        Ok(path)
    }
}
