//! A skill's folder on disk, and what in it must stay out of a sandbox.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;
use skilltrial_bundle::{Content, FolderReader, Links, Node, Tree, entries_of, is_inside};
use skilltrial_domain::{Caveat, CaveatCode, Problem, Skill};

use crate::{
    Intake,
    document::{find_entry, read_text, text_of},
    harbor, plugin_eval, skillarena,
    suite::{SCENARIOS_RECORD, STUDY_RECORD, is_skill},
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
        let real_root = root
            .canonicalize()
            .map_err(|error| Problem::unreadable(root, error))?;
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
        self.intake
            .tested
            .extend(self.real.join(file).canonicalize());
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
        let withheld = |path: &Path| {
            let reason = self.reason_to_withhold(path);
            left_out
                .borrow_mut()
                .extend(reason.map(|reason| (path.to_owned(), reason)));
            reason.is_some()
        };
        let only = if only.is_empty() { &[""] } else { only };
        let from_root = |path| {
            format!("{}/{path}", self.inner)
                .trim_matches('/')
                .to_owned()
        };
        let only: Vec<_> = only.iter().map(from_root).collect();
        let reader = FolderReader {
            links: Links::Follow,
            only: &only,
            withheld: &withheld,
        };
        let tree = reader.read(&self.root)?;
        let tree = if self.inner.is_empty() {
            tree
        } else {
            tree.subtree(&self.inner)
        };
        for (path, reason) in left_out.into_inner() {
            // Runs pile up in a skill's own folder, and a note for each would bury the rest.
            if let Some(path) = path
                .strip_prefix(&self.real)
                .ok()
                .filter(|_| !reason.is_empty())
            {
                self.intake.note(
                    &self.folder.join(path),
                    format!("left out of the skill: {reason}"),
                );
            }
        }
        Ok(tree)
    }

    /// The text of a file in a tree read from here.
    pub fn text(&self, tree: &Tree, path: &str) -> Result<String, Problem> {
        let content = tree
            .content(path)
            .ok_or_else(|| io::Error::other("cannot be part of a skill"));
        text_of(content.and_then(Content::open), &self.folder.join(path))
    }

    /// Checks a JSON file, if it is there, and drops a byte order mark that the agent would reject.
    pub fn json(&self, tree: &mut Tree, path: &str) -> Result<Value, Problem> {
        if !tree.has(path) {
            return Ok(Value::Null);
        }
        let text = self.text(tree, path)?;
        let value = serde_json::from_str(&text)
            .map_err(|error| Problem::at(&self.folder.join(path), error, "correct the JSON"))?;
        if tree
            .content(path)
            .is_some_and(|it| it.text().is_ok_and(|it| it.starts_with('\u{feff}')))
        {
            tree.insert(path, Node::file(text));
        }
        Ok(value)
    }

    pub fn reason_to_withhold(&self, path: &Path) -> Option<&'static str> {
        let name = path.file_name()?.to_str()?;
        let is_template = [".example", ".sample", ".template"]
            .iter()
            .any(|end| name.ends_with(end));
        let is_env =
            name == ".env" || name == ".envrc" || (name.starts_with(".env.") && !is_template);
        if is_env || name == ".credentials.json" {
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
        } else if path.ends_with("evals")
            && path
                .parent()
                .is_some_and(|owner| owner == self.real || is_skill(owner))
            && is_eval_suite(path)
        {
            Some("it holds the skill's own tasks, whose answers the agent must not see")
        } else if !path.is_dir() {
            None
        } else if is_written_suite(path) {
            Some("it holds tasks, whose checks the agent must not see")
        } else if plugin_eval::is_case(path)
            || (harbor::is_task(path) && harbor::has_tests(path))
            || (path.join("repo").is_dir() && skillarena::task_file(path).is_some())
        {
            Some("it is a task, whose tests the agent must not see")
        } else {
            (is_run_folder(path) || holds_only_runs(path)).then_some("")
        }
    }
}

/// Of skill-creator or of `claude plugin eval`. Cases further down are withheld one by one.
fn is_eval_suite(path: &Path) -> bool {
    let is_trigger_set = |path: &Path| {
        path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
            // A link may lead to a pipe or a terminal, which would never end.
            && path.is_file()
            && read_text(path).is_ok_and(|text| text.contains("\"should_trigger\""))
    };
    let holds_case = |path: &Path| {
        plugin_eval::is_case(path) || entries_of(path).any(|it| plugin_eval::is_case(&it))
    };
    find_entry(path, "evals.json").is_some()
        || entries_of(path).any(|it| is_trigger_set(&it) || holds_case(&it))
}

/// The records beside generated tasks describe their checks too.
fn is_written_suite(path: &Path) -> bool {
    let has = |name: &str| path.join(name).is_file();
    has("task.schema.json") && (has(SCENARIOS_RECORD) || has("generation.json"))
}

/// A run folder holds solutions, as diffs. So does a study's.
fn is_run_folder(path: &Path) -> bool {
    let has = |name: &str| path.join(name).is_file();
    (has("results.jsonl") && has("meta.json")) || (has(STUDY_RECORD) && has("study.lock"))
}

/// Otherwise `results/` would change the skill's hash when the first run made it.
fn holds_only_runs(path: &Path) -> bool {
    let mut entries = entries_of(path).peekable();
    entries.peek().is_some() && entries.all(|entry| is_run_folder(&entry))
}
