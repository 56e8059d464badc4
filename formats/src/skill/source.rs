//! A skill's folder on disk, and what in it must stay out of a sandbox.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8};
use serde_json::Value;
use skilltrial_bundle::{Content, FolderReader, Links, Node, Tree, is_inside};
use skilltrial_domain::{Caveat, CaveatCode, Problem, Skill};

use crate::{
    document::text_of,
    intake::Intake,
    layout,
    paths::{has_entry, real_path},
};

pub(super) struct Source<'a, 'intake> {
    /// The folder as the user wrote it.
    pub folder: PathBuf,
    pub intake: &'a mut Intake<'intake>,
    /// The folder that links must stay in, and the way from it to this one.
    root: PathBuf,
    inner: String,
    pub real: PathBuf,
}

impl<'a, 'intake> Source<'a, 'intake> {
    /// The folder `inner` of `root`. A stranger may have written that path, and its links.
    pub fn within(
        root: &Path,
        inner: &str,
        intake: &'a mut Intake<'intake>,
    ) -> Result<Self, Problem> {
        let parts = inner.split('/').filter(|part| !matches!(*part, "" | "."));
        let inner = parts.collect::<Vec<_>>().join("/");
        let folder = if inner.is_empty() {
            root.to_owned()
        } else {
            root.join(&inner)
        };
        let real_root = real_path(root)?;
        let real = folder.canonicalize().map_err(|_| {
            Problem::at(
                &folder,
                "does not exist",
                "check the folder's name, and the branch or tag",
            )
        })?;
        if !real.starts_with(real_root) || !(inner.is_empty() || is_inside(&inner)) {
            let cause = format!("leads outside {}", root.display());
            return Err(Problem::at(&folder, cause, "name a folder inside it"));
        }
        Ok(Self {
            folder,
            intake,
            root: root.to_owned(),
            inner,
            real,
        })
    }

    /// Gives `skill` its bundle.
    pub fn pin(&self, skill: Skill, tree: &Tree) -> Result<Skill, Problem> {
        Ok(Skill {
            bundle: Some(self.intake.pin(tree, &self.folder)?),
            ..skill
        })
    }

    pub fn name(&self) -> String {
        let name = self.folder.file_name().or(self.real.file_name());
        name.unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Adds a caveat on one of its files. Reports are published, so it names no folder above this one.
    pub fn caveat(&mut self, code: CaveatCode, file: &str, fact: impl std::fmt::Display) {
        let message = format!("{}/{file} {fact}.", self.name());
        self.intake.caveats.push(Caveat::new(code, message));
    }

    /// Notes that one of its files is the `SKILL.md` of a tested skill.
    pub fn mark_tested(&mut self, file: &str) {
        if let Ok(real) = self.real.join(file).canonicalize() {
            self.intake.tested.insert(real);
        }
    }

    pub fn is_tested(&self, file: &Path) -> bool {
        file.canonicalize()
            .is_ok_and(|real| self.intake.tested.contains(&real))
    }

    /// Notes why the skill in one of its folders is not tested.
    pub fn pass_over(&mut self, folder: &str, reason: &'static str) {
        self.intake
            .passed_over
            .insert(self.real.join(folder), reason);
    }

    /// Reads those paths, or with none the whole folder, and notes what it leaves out.
    pub fn read(&mut self, only: &[&str]) -> Result<Tree, Problem> {
        let left_out = RefCell::new(BTreeSet::new());
        let only = if only.is_empty() { &[""] } else { only };
        let from_root: Vec<_> = only.iter().map(|path| self.path_from_root(path)).collect();
        let reader = FolderReader {
            links: Links::Follow,
            only: &from_root,
            withheld: &|path| {
                let Some(reason) = self.reason_to_withhold(path) else {
                    return false;
                };
                left_out.borrow_mut().insert((path.to_owned(), reason));
                true
            },
        };
        let tree = reader.read(&self.root)?;
        let tree = if self.inner.is_empty() {
            tree
        } else {
            tree.subtree(&self.inner)
        };
        for (path, reason) in left_out.into_inner() {
            // Runs pile up in a skill's own folder, and a note for each would bury the rest.
            if !reason.is_empty()
                && let Ok(path) = path.strip_prefix(&self.real)
            {
                self.intake.note(
                    &self.folder.join(path),
                    format!("left out of the skill: {reason}"),
                );
            }
        }
        Ok(tree)
    }

    fn path_from_root(&self, path: &str) -> String {
        let joined = format!("{}/{path}", self.inner);
        joined.trim_matches('/').to_owned()
    }

    /// The bytes of a file in a tree read from here. A missing file has none.
    pub fn bytes(&self, tree: &Tree, path: &str) -> Result<Vec<u8>, Problem> {
        let Some(content) = tree.content(path) else {
            return Ok(Vec::new());
        };
        content
            .read()
            .map_err(|error| Problem::unreadable(&self.folder.join(path), error))
    }

    /// The text of a file in a tree read from here.
    pub fn text(&self, tree: &Tree, path: &str) -> Result<String, Problem> {
        let content = tree
            .content(path)
            .ok_or_else(|| io::Error::other("cannot be part of a skill"));
        text_of(content.and_then(Content::open), &self.folder.join(path))
    }

    /// Agents read only UTF-8, so a file that would otherwise keep its bytes is converted from UTF-16.
    pub fn convert_utf16(&mut self, tree: &mut Tree, path: &str) -> Result<(), Problem> {
        if let Some((encoding, _)) = Encoding::for_bom(&self.bytes(tree, path)?)
            && encoding != UTF_8
        {
            let text = self.text(tree, path)?;
            tree.insert(path, Node::file(text));
            let fact = "is converted from UTF-16 to UTF-8 in the tested copy";
            self.caveat(CaveatCode::Mended, path, fact);
        }
        Ok(())
    }

    /// Checks a JSON file, if it is there, and drops a byte order mark that the agent would reject.
    pub fn json(&self, tree: &mut Tree, path: &str) -> Result<Value, Problem> {
        if !tree.has(path) {
            return Ok(Value::Null);
        }
        let text = self.text(tree, path)?;
        let value = serde_json::from_str(&text)
            .map_err(|error| Problem::at(&self.folder.join(path), error, "correct the JSON"))?;
        if Encoding::for_bom(&self.bytes(tree, path)?).is_some() {
            tree.insert(path, Node::file(text));
        }
        Ok(value)
    }

    fn holds_evals(&self, path: &Path) -> bool {
        if !path.ends_with("evals") {
            return layout::is_evals_file(path);
        }
        let mut owners = path.parent().into_iter();
        let is_skills_own =
            owners.any(|owner| owner == self.real || layout::is_skill_or_plugin(owner));
        has_entry(path, "evals.json") || (is_skills_own && layout::is_eval_suite(path))
    }

    /// Why `path` stays out of the skill, if it does. An empty reason gets no note.
    pub fn reason_to_withhold(&self, path: &Path) -> Option<&'static str> {
        if layout::may_hold_secrets(path) {
            Some("it may hold secrets")
        } else if path.ends_with(".claude/settings.local.json") {
            Some("these settings are personal")
        } else if self
            .intake
            .private_paths
            .iter()
            .any(|private| private == path)
        {
            Some("it belongs to the run, and the agent must not see it")
        } else if self.holds_evals(path) {
            Some("it holds the skill's own tasks, whose answers the agent must not see")
        } else if !path.is_dir() {
            None
        } else if layout::is_generated_suite(path) {
            Some("it holds tasks, whose checks the agent must not see")
        } else if layout::is_complete_task(path) {
            Some("it is a task, whose tests the agent must not see")
        } else if layout::is_run_folder(path) || layout::holds_only_runs(path) {
            // Runs hold solutions, as diffs. And a new `results/` must not change the skill's hash.
            Some("")
        } else {
            None
        }
    }
}
