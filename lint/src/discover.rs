//! Finds the files to lint.

use std::{
    collections::HashSet,
    fs::{self, DirEntry},
    path::{Path, PathBuf},
};

use skilltrial_domain::Problem;

use crate::paths::{name_of, read_within};

const MAX_SKILLS: usize = 50_000;
const MAX_ENTRIES: usize = 2_000_000;
const MAX_DEPTH: usize = 64;

const NEVER_SEARCHED: [&str; 2] = [".git", "node_modules"];
/// In these folders of a skill, a `SKILL.md` is an example and may be broken on purpose.
const EXAMPLE_FOLDERS: [&str; 7] = [
    "assets",
    "evals",
    "examples",
    "fixtures",
    "references",
    "templates",
    "tests",
];
const INSTRUCTION_FILES: [&str; 3] = ["claude.md", "agents.md", "gemini.md"];

/// A file to lint.
pub(crate) struct Target {
    /// By way of the path that the user gave.
    pub path: PathBuf,
    /// The real path of its folder.
    pub folder: PathBuf,
    /// The real path that a link must stay within.
    root: PathBuf,
    /// A `SKILL.md`, and not plain instructions.
    pub is_skill: bool,
}

impl Target {
    fn new(path: PathBuf, root: &Path) -> Result<Self, Problem> {
        let parent = path
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty());
        let folder = real_path(parent.unwrap_or(Path::new(".")))?;
        let is_skill = name_of(&path).to_lowercase().ends_with("skill.md");
        Ok(Self {
            path,
            folder,
            root: root.to_owned(),
            is_skill,
        })
    }

    pub fn read(&self) -> Result<String, String> {
        read_within(&self.path, &self.root)
    }

    /// What it is called if it declares no name. A linked folder goes by the link's name.
    pub fn default_name(&self) -> String {
        if !self.is_skill {
            return name_of(&self.path);
        }
        match self.path.parent() {
            Some(parent) if parent.file_name().is_some() => name_of(parent),
            _ => name_of(&self.folder),
        }
    }

    /// The same for two targets that should be linted only once.
    fn identity(&self) -> PathBuf {
        // `CLAUDE.md` is often a link to `AGENTS.md`, but a linked `SKILL.md` is another skill.
        if !self.is_skill
            && let Ok(real) = self.path.canonicalize()
        {
            return real;
        }
        self.folder.join(name_of(&self.path))
    }
}

fn real_path(path: &Path) -> Result<PathBuf, Problem> {
    path.canonicalize()
        .map_err(|error| Problem::unreadable(path, error))
}

#[derive(Default)]
pub(crate) struct Found {
    pub targets: Vec<Target>,
    pub skipped: Vec<String>,
    entries: usize,
}

/// The files that `paths` stand for, each once.
pub(crate) fn search(paths: &[PathBuf]) -> Result<Found, Problem> {
    if paths.is_empty() {
        return Err(Problem::new(
            "there is nothing to lint",
            "name a skill's file or folder",
        ));
    }
    let mut found = Found::default();
    for path in paths {
        let root = real_path(path)?;
        if root.is_dir() {
            found.named_folder(path, &root)?;
        } else if root.is_file() {
            found.targets.push(Target::new(path.clone(), &root)?);
        } else {
            return Err(Problem::at(
                path,
                "is a socket, pipe or device",
                "name a file or folder",
            ));
        }
    }
    let mut seen = HashSet::new();
    found
        .targets
        .retain(|target| seen.insert(target.identity()));
    Ok(found)
}

impl Found {
    fn named_folder(&mut self, path: &Path, root: &Path) -> Result<(), Problem> {
        let targets_before = self.targets.len();
        let skipped_before = self.skipped.len();
        let entries = self.list(path)?;
        let instructions = instruction_files(&entries);
        self.walk(entries, root, 0, false)?;
        if self.targets.len() > targets_before {
            return Ok(());
        }
        if instructions.is_empty() {
            let skipped = self
                .skipped
                .get(skipped_before)
                .map(|first| format!(" ({first})"));
            let cause = "holds no SKILL.md, CLAUDE.md or AGENTS.md".to_owned();
            let remedy = "name a skill's folder, a folder of skills or a Markdown file";
            return Err(Problem::at(
                path,
                cause + &skipped.unwrap_or_default(),
                remedy,
            ));
        }
        for file in instructions {
            self.targets.push(Target::new(file, root)?);
        }
        Ok(())
    }

    fn list(&mut self, folder: &Path) -> Result<Vec<DirEntry>, Problem> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.map_err(|error| Problem::unreadable(folder, error))?;
        entries.sort_by_cached_key(DirEntry::file_name);
        self.entries += entries.len();
        Ok(entries)
    }

    fn walk(
        &mut self,
        entries: Vec<DirEntry>,
        root: &Path,
        depth: usize,
        in_skill: bool,
    ) -> Result<(), Problem> {
        let in_skill = in_skill || entries.iter().any(is_skill_file);
        for entry in entries {
            let path = entry.path();
            if is_among(&entry, &NEVER_SEARCHED) || (in_skill && is_among(&entry, &EXAMPLE_FOLDERS))
            {
                continue;
            }
            if is_skill_file(&entry) {
                self.targets.push(Target::new(path, root)?);
            } else if is_folder(&entry) {
                if depth == MAX_DEPTH {
                    let cause = format!("folders are nested more than {MAX_DEPTH} deep");
                    return Err(Problem::at(
                        &path,
                        cause,
                        "flatten them, or name another folder",
                    ));
                }
                match self.list(&path) {
                    Ok(entries) => self.walk(entries, root, depth + 1, in_skill)?,
                    Err(problem) => self.skipped.push(problem.cause),
                }
            } else if leads_to_folder_outside(&entry, root) {
                // A link that stays inside needs no following: the walk reaches its target anyway.
                let cause = "links to a folder outside; name it to have it linted";
                self.skipped.push(format!("{}: {cause}", path.display()));
            }
            if self.targets.len() > MAX_SKILLS || self.entries > MAX_ENTRIES {
                let cause = format!("holds more than {MAX_SKILLS} skills or {MAX_ENTRIES} files");
                return Err(Problem::at(root, cause, "name a smaller folder"));
            }
        }
        Ok(())
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

fn is_skill_file(entry: &DirEntry) -> bool {
    entry.file_name().eq_ignore_ascii_case("SKILL.md") && !is_folder(entry)
}

fn is_among(entry: &DirEntry, names: &[&str]) -> bool {
    let name = entry.file_name();
    names.iter().any(|known| name == *known)
}

fn leads_to_folder_outside(entry: &DirEntry, root: &Path) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
        && entry
            .path()
            .canonicalize()
            .is_ok_and(|real| !real.starts_with(root) && real.is_dir())
}

/// The files that agents read by name, or else the folder's one Markdown file beside a README.
fn instruction_files(entries: &[DirEntry]) -> Vec<PathBuf> {
    let mut known = Vec::new();
    let mut others = Vec::new();
    for path in entries.iter().map(DirEntry::path) {
        let name = name_of(&path).to_lowercase();
        if INSTRUCTION_FILES.contains(&name.as_str()) {
            known.push(path);
        } else if name.ends_with(".md") && name != "readme.md" {
            others.push(path);
        }
    }
    if known.is_empty() && others.len() == 1 {
        others
    } else {
        known
    }
}
