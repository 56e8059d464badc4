//! The files that an eval gives the agent.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skilltrial_bundle::{FolderReader, Links, Node, Tree, is_inside};
use skilltrial_domain::{Check, as_text};

use super::{EvalsFile, entry::Request};
use crate::{
    intake::Intake,
    keys::keys_of,
    layout::{is_evals_file, may_hold_secrets},
    paths::entry_path,
};

const FIXTURE_SCRIPT: &str = "setup.sh";

/// A starting workspace.
#[derive(Default)]
pub(super) struct Inputs {
    pub files: Tree,
    /// Bash scripts that finish it, in the sandbox.
    pub scripts: Vec<String>,
    /// The paths that the eval names, as the agent finds them.
    paths: Vec<String>,
}

impl Inputs {
    pub fn read(request: &Request, file: &EvalsFile, intake: &mut Intake) -> Result<Self, String> {
        let mut inputs = Self::default();
        for item in &request.files {
            inputs.add(item, file, intake)?;
        }
        for item in &request.fixtures {
            match item.as_str().and_then(|name| file.fixture_folder(name)) {
                Some(folder) => inputs.add_workspace(&folder, file, intake)?,
                None => inputs.add(item, file, intake)?,
            }
        }
        Ok(inputs)
    }

    /// The item is a path, an object with a `path` and a `content`, or a map from paths to contents.
    fn add(&mut self, item: &Value, file: &EvalsFile, intake: &mut Intake) -> Result<(), String> {
        let path = item["path"].as_str().or(item["name"].as_str());
        let mut keys = keys_of(item);
        match (item, path) {
            (Value::String(path), _) => self.copy(path, file, intake),
            (_, Some(path)) if item["content"].is_string() => self.write(path, &item["content"]),
            (_, Some(path)) if keys.all(|key| ["path", "name", "description"].contains(&key)) => {
                self.copy(path, file, intake)
            }
            (Value::Object(contents), None) if keys.any(|key| key.contains(['.', '/'])) => contents
                .iter()
                .try_for_each(|(path, content)| self.write(path, content)),
            _ => Err(
                "each of its `files` must be a path, or have a `path` and a `content`".to_owned(),
            ),
        }
    }

    /// A fixture's files go at the top of the workspace, and its script then runs there.
    fn add_workspace(
        &mut self,
        folder: &str,
        file: &EvalsFile,
        intake: &mut Intake,
    ) -> Result<(), String> {
        let mut fixture = Self::default();
        fixture.copy(folder, file, intake)?;
        let mut files = fixture.files.subtree(&place_of(folder)?);
        if let Some(script) = files.content(FIXTURE_SCRIPT) {
            self.scripts
                .push(script.text().map_err(|error| error.to_string())?);
            files.remove(FIXTURE_SCRIPT);
        }
        self.files.overlay(&files);
        Ok(())
    }

    /// A command that names one of the skill's files tests the skill, and would fail in every arm.
    pub fn check_commands(
        &self,
        check: &Check,
        prompt: &str,
        file: &EvalsFile,
    ) -> Result<(), String> {
        for word in check.parts().iter().flat_map(Check::words_of_command) {
            let is_the_skills =
                word.contains('/') && is_inside(word) && file.skill.join(word).is_file();
            if is_the_skills && !self.files.has(word) && !prompt.contains(word) {
                return Err(format!(
                    "a command is about the skill's own `{word}`, which is not in the agent's workspace"
                ));
            }
        }
        Ok(())
    }

    /// The prompt with the paths after it, as skill-creator gives them.
    pub fn added_to(&self, prompt: &str) -> String {
        if self.paths.is_empty() {
            return prompt.to_owned();
        }
        format!("{prompt}\n\nInput files: {}", self.paths.join(", "))
    }

    fn write(&mut self, written: &str, content: &Value) -> Result<(), String> {
        let path = place_of(written)?;
        self.files.insert(&path, Node::file(as_text(content)));
        self.paths.push(path);
        Ok(())
    }

    fn copy(&mut self, written: &str, file: &EvalsFile, intake: &mut Intake) -> Result<(), String> {
        let path = place_of(written)?;
        let real = file.find(written).ok_or_else(|| {
            format!(
                "the file `{written}` is not beside the evals, or anywhere above them in {}",
                file.shown_root.display()
            )
        })?;
        let instructions = entry_path(&file.skill, "SKILL.md");
        if Some(&real) == instructions.as_ref() {
            let note = "SKILL.md is listed as an input file, and only the skill's own arm gets it";
            intake.note_once(&file.path, note);
            return Ok(());
        }
        let is_fixture = real.starts_with(file.folder());
        if real == file.real || (!is_fixture && may_hold_secrets(&real)) {
            return Err(format!(
                "the file `{written}` may hold answers or secrets, so the agent can't have it"
            ));
        }
        if instructions.is_some() && !is_fixture && real.starts_with(&file.skill) {
            let note = "an input file is a part of the skill, and the baseline gets it too";
            intake.note_once(&file.path, note);
        }

        let from_root = real
            .strip_prefix(&file.root)
            .unwrap_or(&real)
            .to_string_lossy()
            .into_owned();
        let reader = FolderReader {
            links: Links::Follow,
            only: std::slice::from_ref(&from_root),
            withheld: &|found| {
                let is_private = is_evals_file(found) || may_hold_secrets(found);
                found == file.real
                    || Some(found) == instructions.as_deref()
                    || (is_private && !found.starts_with(file.folder()))
            },
        };
        let tree = reader.read(&file.root).map_err(|problem| problem.cause)?;
        match tree.get(&from_root) {
            Some(node @ Node::File { .. }) => self.files.insert(&path, node.clone()),
            _ => self.files.overlay(&tree.subtree(&from_root).under(&path)),
        }
        self.paths.push(path);
        Ok(())
    }
}

/// A path keeps its place in the workspace, less any steps up at its start.
fn place_of(written: &str) -> Result<String, String> {
    let parts = written.trim().trim_end_matches('/').split('/');
    let path = Vec::from_iter(parts.skip_while(|part| matches!(*part, "." | ".."))).join("/");
    if !is_inside(&path) {
        return Err(format!(
            "the file `{written}` is not inside the skill's folder"
        ));
    }
    Ok(path)
}

impl EvalsFile {
    /// The folder that a fixture names, as a path that [`Self::find`] takes. One in `fixtures/`
    /// comes before the skill's own folder of that name.
    fn fixture_folder(&self, name: &str) -> Option<String> {
        let paths = [format!("fixtures/{name}"), name.to_owned()];
        let mut paths = paths.into_iter().filter(|path| place_of(path).is_ok());
        paths.find(|path| self.find(path).is_some_and(|real| real.is_dir()))
    }

    /// The real path of a file that an eval names. It never leads out of what the user named.
    pub(super) fn find(&self, written: &str) -> Option<PathBuf> {
        let own = self.folder();
        let usual = [
            self.skill.clone(),
            own.to_owned(),
            own.join("files"),
            own.join("fixtures"),
        ];
        let above = self.skill.ancestors().skip(1).map(Path::to_owned);
        let mut found = usual
            .into_iter()
            .chain(above)
            .filter_map(|base| base.join(written.trim()).canonicalize().ok());
        found.find(|real| real.starts_with(&self.root) && *real != self.root)
    }
}
