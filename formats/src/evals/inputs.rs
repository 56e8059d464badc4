//! The files that an eval gives the agent.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skilltrial_bundle::{FolderReader, Links, Node, Tree, is_inside};
use skilltrial_domain::as_text;

use super::EvalsFile;
use crate::{
    intake::Intake,
    layout::{is_evals_file, may_hold_secrets},
    paths::{entry_path, has_entry},
};

/// A starting workspace.
#[derive(Default)]
pub(super) struct Inputs {
    pub files: Tree,
    /// The paths that the eval names, as the agent finds them.
    paths: Vec<String>,
}

impl Inputs {
    /// Each item is a path, an object with a `path` and a `content`, or a map from paths to contents.
    pub fn read(items: &[Value], file: &EvalsFile, intake: &mut Intake) -> Result<Self, String> {
        let mut inputs = Self::default();
        for item in items {
            let path = item["path"].as_str().or(item["name"].as_str());
            match (item, path) {
                (Value::String(path), _) => inputs.copy(path, file, intake)?,
                (Value::Object(_), Some(path)) if item["content"].is_string() => {
                    inputs.write(path, &item["content"])?;
                }
                (Value::Object(fields), Some(path))
                    if fields
                        .keys()
                        .all(|key| ["path", "name", "description"].contains(&key.as_str())) =>
                {
                    inputs.copy(path, file, intake)?;
                }
                (Value::Object(fields), None)
                    if fields.keys().all(|key| key.contains(['.', '/'])) =>
                {
                    for (path, content) in fields {
                        inputs.write(path, content)?;
                    }
                }
                _ => {
                    return Err(
                        "each of its `files` must be a path, or have a `path` and a `content`"
                            .to_owned(),
                    );
                }
            }
        }
        Ok(inputs)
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
            let note = format!(
                "`{written}` is the skill itself, so it is installed in the skill's arm and is no input file"
            );
            intake.note_once(&file.path, note);
            return Ok(());
        }
        let is_fixture = real.starts_with(file.folder());
        if real == file.real || (!is_fixture && may_hold_secrets(&real)) {
            return Err(format!(
                "the file `{written}` may hold answers or secrets, so the agent can't have it"
            ));
        }
        if is_fixture && has_entry(&real, "setup.sh") {
            return Err(format!(
                "the fixture `{written}` has a setup.sh, which is not supported"
            ));
        }
        if instructions.is_some() && !is_fixture && real.starts_with(&file.skill) {
            let note = format!("`{written}` is a part of the skill, and the baseline gets it too");
            intake.note(&file.path, note);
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
