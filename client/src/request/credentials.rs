//! Where keys and addresses come from: the environment, `credentials.json`, and then `./.env`.
//!
//! Invariant: no message quotes a value, or a line that could hold one.

use std::path::{Path, PathBuf};

use skilltrial_domain::{Problem, text::squash};
use skilltrial_formats::read_text;

use crate::{
    Client,
    request::{
        cache::skillarena_config_folder,
        environment::{environment, unless_blank},
        saved_keys::{FILE_NAME, Variables, read_saved, saved_path},
        secret_names::{CLIENT_TOKEN, WORKER_TOKEN, is_secret, secret_variables},
    },
};

/// A place that may hold keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Environment,
    /// What `login` saved.
    Saved(PathBuf),
    /// What `skillarena login` saved. It is never written.
    Skillarena(PathBuf),
    /// It may be a stranger's, so it gives providers' keys and nothing else.
    DotEnv,
}

impl Source {
    /// Those that exist, the one that wins first.
    pub fn all() -> Vec<Self> {
        let mut sources = vec![Self::Environment];
        if let Some(path) = saved_path() {
            sources.push(Self::Saved(path));
        }
        if let Some(folder) = skillarena_config_folder() {
            sources.push(Self::Skillarena(folder.join(FILE_NAME)));
        }
        sources.push(Self::DotEnv);
        // `.env` is also a common name for a Python environment's folder.
        sources.retain(|source| source.path().is_none_or(Path::is_file));
        sources
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Environment => None,
            Self::Saved(path) | Self::Skillarena(path) => Some(path),
            Self::DotEnv => Some(Path::new(".env")),
        }
    }

    pub fn name(&self) -> String {
        self.path().map_or("the environment".to_owned(), |path| {
            path.display().to_string()
        })
    }

    /// Its variables that are not blank. Of the environment's, only the keys.
    pub fn read(&self) -> Result<Variables, Problem> {
        let Some(path) = self.path() else {
            return Ok(secret_variables()
                .filter_map(|name| environment(&name).map(|value| (name, value)))
                .collect());
        };
        let variables = match self {
            Self::DotEnv => keys_in_dotenv(&read_text(path)?, path)?,
            _ => read_saved(path)?,
        };
        Ok(variables
            .into_iter()
            .filter_map(|(name, value)| Some((name, unless_blank(&value)?)))
            .collect())
    }

    fn get(&self, name: &str) -> Option<String> {
        match self {
            Self::Environment => environment(name),
            // Whoever chooses a coordinator's token can use that coordinator.
            Self::DotEnv if [CLIENT_TOKEN, WORKER_TOKEN].contains(&name) => None,
            _ => self.read().ok()?.remove(name),
        }
    }
}

/// A variable from the first source that has it. A damaged file has none; [`check_files`] says why.
pub(crate) fn variable(name: &str) -> Option<String> {
    Source::all().iter().find_map(|source| source.get(name))
}

/// Which of `names` is in the source that wins. Within one source, the earlier name wins.
pub(crate) fn first_of<'a>(names: &[&'a str]) -> Option<&'a str> {
    Source::all().iter().find_map(|source| {
        let mut names = names.iter().copied();
        names.find(|name| source.get(name).is_some())
    })
}

/// Where [`variable`] finds it.
pub(crate) fn source_of(name: &str) -> Option<Source> {
    Source::all()
        .into_iter()
        .find(|source| source.get(name).is_some())
}

/// Every key of every source, by its variable. One that another source overrides is a key still.
pub(crate) fn every_key() -> Vec<(String, String)> {
    let all = Source::all()
        .into_iter()
        .flat_map(|source| source.read().unwrap_or_default());
    all.filter(|(name, _)| is_secret(name)).collect()
}

/// Refuses a file of keys that can't be read, since its keys could not be kept out of sandboxes.
pub fn check_files() -> Result<(), Problem> {
    for source in Source::all() {
        source.read()?;
    }
    Ok(())
}

/// Notes the keys that come from a file which the user may not have in mind.
pub fn note_borrowed_keys(client: &Client) {
    for source in Source::all() {
        if !matches!(source, Source::DotEnv | Source::Skillarena(_)) {
            continue;
        }
        let names: Vec<_> = secret_variables()
            .filter(|name| source_of(name).as_ref() == Some(&source))
            .collect();
        if !names.is_empty() {
            client.note(format!("{} gives {}", source.name(), names.join(", ")));
        }
    }
}

/// Only the lines that name a key are parsed: the rest are another program's, in its own dialect.
fn keys_in_dotenv(text: &str, path: &Path) -> Result<Variables, Problem> {
    let mut keys = Variables::new();
    for (line, number) in text.lines().map(squash).zip(1..) {
        let mut words = line
            .strip_prefix("export ")
            .unwrap_or(&line)
            .split(['=', ':', ' ']);
        let Some(name) = words.next().filter(|name| is_secret(name)) else {
            continue;
        };
        // The parser would expand `$NAME`, and so pass any of the user's secrets off as a key.
        let inert = line.replace('$', "\0");
        let Some(Ok((_, value))) = dotenvy::from_read_iter(inert.as_bytes()).next() else {
            let remedy = format!("write it as {name}=VALUE on one line, with any quotes closed");
            return Err(Problem::at(
                path,
                format!("line {number} cannot be read"),
                remedy,
            ));
        };
        if value.contains('\0') {
            continue;
        }
        if !value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
            let cause =
                format!("{name} on line {number} has a character that cannot be part of a key");
            return Err(Problem::at(
                path,
                cause,
                "paste the key again, with plain quotes or none",
            ));
        }
        keys.insert(name.to_owned(), value);
    }
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(text: &str) -> Result<Vec<String>, String> {
        let keys = keys_in_dotenv(text, Path::new(".env")).map_err(|problem| problem.cause)?;
        Ok(keys
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect())
    }

    #[test]
    fn a_dotenv_key_is_read_however_it_is_written() {
        for text in [
            "GROQ_API_KEY=k-1",
            "  export\tGROQ_API_KEY = 'k-1' ",
            "GROQ_API_KEY=\"k-1\"  # Ann's, $5 a day",
            "GROQ_API_KEY=old\nGROQ_API_KEY=k-1\n# GROQ_API_KEY=older",
            "TITLE=Ann's app\nnot a setting\nGROQ_API_KEY=k-1",
        ] {
            assert_eq!(keys(text).unwrap(), ["GROQ_API_KEY=k-1"], "{text}");
        }
    }

    #[test]
    fn a_dotenv_gives_no_address_and_expands_nothing() {
        let text = "OPENAI_BASE_URL=http://localhost\nGROQ_API_KEY=${PATH}\nZAI_API_KEY=\"a$PATH\"";
        assert_eq!(keys(text).unwrap(), [""; 0]);
    }

    #[test]
    fn a_damaged_dotenv_line_is_named_and_not_quoted() {
        for text in [
            "\nGROQ_API_KEY=\"k-1",
            "\nGROQ_API_KEY: k-1",
            "\nGROQ_API_KEY=k 1",
        ] {
            assert_eq!(keys(text).unwrap_err(), ".env: line 2 cannot be read");
        }
        assert_eq!(
            keys("GROQ_API_KEY=“k-1”").unwrap_err(),
            ".env: GROQ_API_KEY on line 1 has a character that cannot be part of a key"
        );
    }
}
