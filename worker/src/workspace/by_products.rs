//! Tells what an agent's tools left behind from what the agent made: packages, caches and ignored
//! build output.

use std::{collections::BTreeSet, io};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde_json::Value;
use skilltrial_bundle::{Globs, Node, Tree, is_inside};
use skilltrial_domain::{Check, Target, Task};
use tempfile::NamedTempFile;

use super::{file_name, git::tracked_files, globs, lies_in, steps_to, text_of_files};
use crate::{
    error::AttemptError,
    guest::{Change, MAX_CHANGED_BYTES},
    job::Job,
    sandbox::Sandbox,
};

const CACHES: [&str; 10] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".coverage",
    ".nyc_output",
    ".DS_Store",
];

/// How the names end of what tools make, and projects seldom think to ignore.
const USUAL_OUTPUT: [&str; 2] = [".egg-info", "htmlcov"];

/// What an agent adds to `.gitignore` before it makes a worktree.
const WORKTREE_LINES: [&str; 3] = [".worktrees", "worktrees", ".claude/worktrees"];

const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", ".venv"];

/// A new folder with this file is a Python environment, whatever it is called.
const ENVIRONMENT_MARK: &str = "/pyvenv.cfg";

/// Cargo and many other tools put this file in a folder that they can make again.
const CACHE_MARK: &str = "/CACHEDIR.TAG";

/// Where a project declares its packages.
const MANIFESTS: [&str; 3] = ["package.json", "requirements.txt", "pyproject.toml"];

pub(super) fn is_in_packages(path: &str) -> bool {
    lies_in(path, &PACKAGE_FOLDERS)
}

/// Whether its name alone shows that `path` is a by-product.
pub(super) fn is_well_known(path: &str) -> bool {
    is_in_packages(path) || lies_in(path, &CACHES)
}

/// The by-products of one task. Only the task's own files decide, so every arm has the same.
pub(crate) struct ByProducts<'a> {
    original: &'a Tree,
    /// The task's own `.gitignore` files, each with its folder. The agent's edits to them don't count.
    ignored: Vec<(&'a str, Gitignore)>,
    asked_for: AskedFor<'a>,
    /// The new folders that have a mark.
    marked: BTreeSet<String>,
    /// The ignored paths that the agent added to git all the same, with their folders.
    forced: BTreeSet<String>,
    /// The folders of packages that stay for the tests.
    needed_packages: BTreeSet<String>,
}

/// What a task asks for is work, even where git ignores it.
struct AskedFor<'a> {
    solution: &'a Tree,
    /// The paths and globs in its graders and outputs.
    patterns: Vec<String>,
    globs: Globs,
    /// For a task with no solution: its prompt, criteria and tests.
    words: String,
}

impl<'a> ByProducts<'a> {
    /// `original` is the working folder as the task has it.
    pub fn new(job: &'a Job, original: &'a Tree) -> Result<Self, AttemptError> {
        Ok(Self {
            original,
            ignored: ignore_rules(original)?,
            asked_for: AskedFor::new(job)?,
            marked: BTreeSet::new(),
            forced: BTreeSet::new(),
            needed_packages: BTreeSet::new(),
        })
    }

    /// Whether a change to `path` is a by-product.
    pub fn has(&self, path: &str, node: &Node) -> bool {
        self.holder(path, node)
            .is_some_and(|holder| !self.needed_packages.contains(holder))
            || (path == ".gitignore" && self.only_ignores_worktrees(node).unwrap_or(false))
    }

    fn only_ignores_worktrees(&self, gitignore: &Node) -> io::Result<bool> {
        let path = ".gitignore";
        let is_asked_for = self.asked_for.has(path, false) || self.asked_for.mentions(path, false);
        let content = match gitignore.content() {
            Some(content) if !is_asked_for => content,
            _ => return Ok(false),
        };
        let now = content.text()?;
        let before = text_of_files(self.original, |file| file == path)?;
        let (dropped, rest): (Vec<_>, Vec<_>) = now
            .lines()
            .filter(|line| !line.is_empty())
            .partition(|line| WORKTREE_LINES.contains(&line.trim_matches('/')));
        Ok(!dropped.is_empty() && before.lines().filter(|line| !line.is_empty()).eq(rest))
    }

    pub(super) fn is_needed_package(&self, path: &str) -> bool {
        steps_to(path).any(|step| self.needed_packages.contains(step))
    }

    /// Notes which of these new paths mark their folder as a by-product.
    pub fn note_marks<'p>(&mut self, paths: impl Iterator<Item = &'p str>) {
        for path in paths {
            let folder = path
                .strip_suffix(ENVIRONMENT_MARK)
                .or(path.strip_suffix(CACHE_MARK));
            if let Some(folder) = folder
                && !self.original.has(folder)
            {
                self.marked.insert(folder.to_owned());
            }
        }
    }

    /// Removes the new ones from the sandbox unread, so that their size can't fail a trial.
    pub async fn remove_new(
        &mut self,
        job: &Job<'_>,
        sandbox: &Sandbox,
        spool: &mut NamedTempFile,
    ) -> Result<(), AttemptError> {
        let added = sandbox.guest.added(spool).await?;
        self.note_marks(added.iter().map(|change| &*change.path));
        if added
            .iter()
            .any(|change| self.ignores(&change.path, matches!(change.node, Node::Folder)))
        {
            let tracked = tracked_files(job, sandbox).await?;
            let new = tracked.iter().filter(|path| !self.original.has(path));
            self.forced = new
                .flat_map(|path| steps_to(path))
                .map(str::to_owned)
                .collect();
        }
        let mut checks = job
            .task
            .graders
            .iter()
            .flat_map(|grader| grader.check.parts());
        if job.task.tests.is_some() || checks.any(|check| matches!(check, Check::Command { .. })) {
            self.note_needed_packages(job, sandbox, &added, spool)
                .await?;
        }
        let mut removed: Vec<&Change> = Vec::new();
        for change in &added {
            let is_inside_last = removed.last().is_some_and(|last| {
                change
                    .path
                    .strip_prefix(&last.path)
                    .is_some_and(|rest| rest.starts_with('/'))
            });
            if !is_inside_last && self.has(&change.path, &change.node) {
                removed.push(change);
            }
        }
        if !removed.is_empty() {
            let paths: Vec<_> = removed.iter().map(|change| &*change.raw_path).collect();
            sandbox
                .guest
                .rewrite(&job.workdir(sandbox), &paths, &Tree::default())
                .await?;
        }
        Ok(())
    }

    /// Tests may need the packages that the agent declared. With no solution to show otherwise,
    /// they may need any that it installed.
    async fn note_needed_packages(
        &mut self,
        job: &Job<'_>,
        sandbox: &Sandbox,
        added: &[Change],
        spool: &mut NamedTempFile,
    ) -> Result<(), AttemptError> {
        let mut folders = BTreeSet::new();
        for change in added {
            let mut steps = steps_to(&change.path);
            if let Some(folder) = steps.find(|step| PACKAGE_FOLDERS.contains(&file_name(step))) {
                folders.insert(folder);
            }
        }
        for folder in folders {
            let beside = &folder[..folder.len() - file_name(folder).len()];
            let paths = MANIFESTS.map(|name| format!("{beside}{name}"));
            let paths = paths.each_ref().map(String::as_str);
            let workdir = job.workdir(sandbox);
            let now = sandbox
                .guest
                .fetch(&workdir, &paths, &[], MAX_CHANGED_BYTES, spool)
                .await?;
            let mut is_needed = job.task.solution.is_none();
            for path in paths {
                is_needed |= declared(&now, path)? != declared(self.original, path)?;
            }
            if is_needed && self.holder(folder, &Node::Folder) == Some(folder) {
                self.needed_packages.insert(folder.to_owned());
            }
        }
        Ok(())
    }

    /// The by-product that is `path`, or that holds it.
    fn holder<'p>(&self, path: &'p str, node: &Node) -> Option<&'p str> {
        let is_new = !self.original.has(path);
        for step in steps_to(path) {
            let name = file_name(step);
            let is_folder = step != path || matches!(node, Node::Folder);
            if CACHES.contains(&name) && !self.asked_for.names(step, is_folder) {
                return Some(step);
            }
            let is_packages = PACKAGE_FOLDERS.contains(&name);
            let is_usual = name == ".cache" || USUAL_OUTPUT.iter().any(|end| name.ends_with(end));
            let is_ignored =
                is_usual || (self.ignores(step, is_folder) && !self.forced.contains(step));
            let is_output = self.marked.contains(step) || (is_new && is_ignored);
            if is_packages || is_output {
                let is_work = self.asked_for.has(step, is_folder)
                    || (!is_packages && self.asked_for.mentions(name, is_folder));
                return (!is_work).then_some(step);
            }
        }
        None
    }

    fn ignores(&self, path: &str, is_folder: bool) -> bool {
        // The nearest file that speaks of a path decides.
        for (folder, rules) in self.ignored.iter().rev() {
            let Some(inside) = path.strip_prefix(folder) else {
                continue;
            };
            let found = rules.matched(inside, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        false
    }
}

impl<'a> AskedFor<'a> {
    fn new(job: &'a Job) -> Result<Self, AttemptError> {
        let patterns = patterns_of(&job.task);
        let mut words = String::new();
        if job.task.solution.is_none() {
            words = text_of_files(&job.hidden, |_| true)? + &job.task.messages.join("\n");
            if let Some(tests) = &job.task.tests {
                words.extend(["\n", &tests.command]);
            }
            for grader in &job.task.graders {
                if let Check::Llm { criteria, .. } = &grader.check {
                    words.extend(["\n", criteria]);
                }
            }
        }
        Ok(Self {
            solution: &job.solution,
            globs: globs(&patterns)?,
            patterns,
            words,
        })
    }

    fn has(&self, path: &str, is_folder: bool) -> bool {
        self.solution.has(path)
            || self.names(path, is_folder)
            || (!is_folder && self.globs.matches(path))
    }

    /// A wildcard that happens to reach into a folder does not ask for it.
    fn names(&self, path: &str, is_folder: bool) -> bool {
        let name = file_name(path);
        self.patterns.iter().any(|pattern| {
            if is_folder {
                lies_in(pattern, &[name])
            } else {
                file_name(pattern) == name
            }
        })
    }

    fn mentions(&self, name: &str, is_folder: bool) -> bool {
        if !is_folder {
            let kind = name.rsplit_once('.').map(|(_, kind)| kind.to_uppercase());
            let mut words = self.words.split(|c: char| !c.is_alphanumeric());
            // As in "write it as a PDF".
            let has_kind =
                kind.is_some_and(|kind| kind.len() > 2 && words.any(|word| word == kind));
            return has_kind || self.words.contains(name);
        }
        let forms = [
            format!("{name}/"),
            format!("\"{name}\""),
            format!("'{name}'"),
            format!("`{name}`"),
            format!(" {name} folder"),
            format!(" {name} directory"),
        ];
        forms.iter().any(|form| self.words.contains(form))
    }
}

/// The paths and globs that a task names in its graders and outputs, less any catch-all.
pub(super) fn patterns_of(task: &Task) -> Vec<String> {
    let mut patterns = task.outputs.clone();
    for check in task.graders.iter().flat_map(|grader| grader.check.parts()) {
        match check {
            Check::FileExists { path, .. }
            | Check::Files { path, .. }
            | Check::Folder { path, .. } => patterns.push(path.clone()),
            Check::Command { .. } => {
                let paths = check.words_of_command().filter(|word| is_inside(word));
                patterns.extend(paths.map(Globs::escape));
            }
            Check::Regex {
                target: Target::File(path),
                ..
            }
            | Check::Llm {
                focus: Target::File(path),
                ..
            } => patterns.push(Globs::escape(path)),
            _ => {}
        }
    }
    patterns.retain(|pattern| pattern.contains(|c| c != '*' && c != '/'));
    patterns
}

/// The part of a manifest that says which packages a project needs.
fn declared(tree: &Tree, manifest: &str) -> io::Result<String> {
    let text = text_of_files(tree, |path| path == manifest)?;
    if !manifest.ends_with(".json") {
        return Ok(text);
    }
    let package: Value = serde_json::from_str(&text).unwrap_or_default();
    Ok(format!(
        "{}{}",
        package["dependencies"], package["devDependencies"]
    ))
}

/// The outer files come first.
fn ignore_rules(workspace: &Tree) -> io::Result<Vec<(&str, Gitignore)>> {
    let mut rules = Vec::new();
    for (path, node) in workspace
        .iter()
        .filter(|(path, _)| file_name(path) == ".gitignore")
    {
        let Some(content) = node.content() else {
            continue;
        };
        let mut builder = GitignoreBuilder::new(".");
        for line in content.text()?.lines() {
            // As git does, pass over a line that is not a pattern.
            let _ = builder.add_line(None, line);
        }
        if let Ok(built) = builder.build() {
            rules.push((path.trim_end_matches(".gitignore"), built));
        }
    }
    rules.sort_by_key(|(folder, _)| folder.len());
    Ok(rules)
}
