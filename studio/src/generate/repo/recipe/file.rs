//! `.skilltrial/environment.yaml`: the recipe, where its user can edit and commit it.
//!
//! Invariant: a file that its user has edited is used as it is, and is never replaced.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilltrial_client::internal::write_atomically;
use skilltrial_domain::{Digest, Problem};
use skilltrial_formats::read_yaml;

use super::{Ecosystem, Recipe};

const FOLDER: &str = ".skilltrial";
const NAME: &str = "environment.yaml";
const MANUAL: &str = "docs/guides/repositories.md";

const HEADER: &str = "\
# How skilltrial sets this repository up and runs its tests. You can edit and commit this file.
# `setup` runs once, as root and with a network, in a copy of the newest commit.
# In `test`, {files} or {folders} stands for the tests of one task.
# `checksum` shows whether you have changed anything. Once you have, skilltrial leaves the file alone.
";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    language: Ecosystem,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    setup: Option<String>,
    test: String,
    checksum: Option<String>,
}

pub(in crate::generate) struct RecipeFile {
    pub path: PathBuf,
    /// What it says, if it exists.
    pub recipe: Option<Recipe>,
    pub is_edited: bool,
}

impl RecipeFile {
    pub fn read(repository: &Path) -> Result<Self, Problem> {
        let folder = repository.join(FOLDER);
        let mut file = Self {
            path: folder.join(NAME),
            recipe: None,
            is_edited: false,
        };
        // The repository may be a stranger's.
        if let Some(link) = [&folder, &file.path]
            .into_iter()
            .find(|path| path.is_symlink())
        {
            return Err(Problem::at(
                link,
                "is a symbolic link",
                "remove it, or put a copy in its place",
            ));
        }
        if !file.path.exists() {
            return Ok(file);
        }
        let keys: Keys = read_yaml(&file.path, MANUAL)?;
        if keys.test.trim().is_empty() {
            let remedy = "give the command that runs the tests, as in `pytest {files}`";
            return Err(Problem::at(&file.path, "`test` is empty", remedy));
        }
        let recipe = Recipe {
            language: keys.language,
            image: keys.image.filter(|image| !image.trim().is_empty()),
            setup: keys.setup.filter(|setup| !setup.trim().is_empty()),
            test: keys.test,
        };
        file.is_edited = keys.checksum != Some(checksum_of(&recipe));
        file.recipe = Some(recipe);
        Ok(file)
    }

    pub(in crate::generate::repo) fn write(&self, recipe: &Recipe) -> Result<(), Problem> {
        if self.is_edited || self.recipe.as_ref() == Some(recipe) {
            return Ok(());
        }
        let keys = Keys {
            language: recipe.language,
            image: recipe.image.clone(),
            setup: recipe.setup.clone(),
            test: recipe.test.clone(),
            checksum: Some(checksum_of(recipe)),
        };
        let yaml = serde_saphyr::to_string(&keys).expect("strings are YAML");
        write_atomically(&self.path, &format!("{HEADER}{yaml}"))
            .map_err(|error| Problem::unwritable(&self.path, error))
    }
}

fn checksum_of(recipe: &Recipe) -> String {
    let setup = recipe.setup.as_deref().map(str::trim);
    let digest = Digest::of_json(&(recipe.language, &recipe.image, setup, recipe.test.trim()));
    format!("v1-{}", digest.short())
}
