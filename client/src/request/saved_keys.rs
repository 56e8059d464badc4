//! Keeps keys in `credentials.json`, which only its owner can read.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use skilltrial_bundle::private_folder;
use skilltrial_domain::Problem;
use skilltrial_formats::read_text;

use crate::request::cache::{config_folder, no_home};

/// Values by their variables' names.
pub(crate) type Variables = BTreeMap<String, String>;

pub(crate) const FILE_NAME: &str = "credentials.json";
const VERSION: u64 = 1;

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

/// Changes the saved keys, and returns the file's path.
pub(crate) fn edit_saved(edit: impl FnOnce(&mut Variables)) -> Result<PathBuf, Problem> {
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
    write_saved(&folder, &path, &saved).map_err(|error| Problem::unwritable(&path, error))?;
    Ok(path)
}

fn write_saved(folder: &Path, path: &Path, saved: &Variables) -> io::Result<()> {
    // It has mode 600 from the start.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let document = json!({"formatVersion": VERSION, "variables": saved});
    file.write_all(format!("{document:#}\n").as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
