//! Finds the files to lint, and reads them without leaving the folder that was named.

use std::{
    collections::HashSet,
    fs::{self, DirEntry},
    path::{Path, PathBuf},
};

use skilltrial_domain::Problem;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SKILLS: usize = 50_000;
const MAX_ENTRIES: usize = 2_000_000;
const MAX_DEPTH: usize = 64;

const NEVER_SEARCHED: [&str; 2] = [".git", "node_modules"];
/// In these folders of a skill, a `SKILL.md` is an example and may be broken on purpose.
const MATERIAL: [&str; 7] = [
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
        match self
            .path
            .parent()
            .filter(|parent| parent.file_name().is_some())
        {
            _ if !self.is_skill => name_of(&self.path),
            Some(parent) => name_of(parent),
            None => name_of(&self.folder),
        }
    }
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The text of an ordinary file within the real path `root`, or the end of "The file …".
pub(crate) fn read_within(path: &Path, root: &Path) -> Result<String, String> {
    let failed = |error| format!("can't be read: {error}");
    let real = path.canonicalize().map_err(failed)?;
    if !real.starts_with(root) {
        return Err("links outside the folder that was named, so it was not read".to_owned());
    }
    let metadata = real.metadata().map_err(failed)?;
    if !metadata.is_file() {
        return Err("is not an ordinary file".to_owned());
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    fs::read_to_string(real).map_err(failed)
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
    found.targets.retain(|target| {
        // `CLAUDE.md` is often a link to `AGENTS.md`, but a linked `SKILL.md` is another skill.
        let real = target.path.canonicalize().ok().filter(|_| !target.is_skill);
        seen.insert(real.unwrap_or_else(|| target.folder.join(name_of(&target.path))))
    });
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
        let is_folder = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        let is_skill = |entry: &DirEntry| {
            entry.file_name().eq_ignore_ascii_case("SKILL.md") && !is_folder(entry)
        };
        let in_skill = in_skill || entries.iter().any(is_skill);
        for entry in entries {
            let name = entry.file_name();
            let path = entry.path();
            let is_among = |names: &[&str]| names.iter().any(|known| name == *known);
            if is_among(&NEVER_SEARCHED) || (in_skill && is_among(&MATERIAL)) {
                continue;
            }
            if is_skill(&entry) {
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

fn leads_to_folder_outside(entry: &DirEntry, root: &Path) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
        && entry
            .path()
            .canonicalize()
            .is_ok_and(|real| !real.starts_with(root) && real.is_dir())
}

/// The files that agents read by name, or else the folder's one Markdown file beside a README.
fn instruction_files(entries: &[DirEntry]) -> Vec<PathBuf> {
    let lower_name = |path: &PathBuf| name_of(path).to_lowercase();
    let (known, others): (Vec<_>, Vec<_>) = entries
        .iter()
        .map(DirEntry::path)
        .filter(|path| lower_name(path).ends_with(".md") && lower_name(path) != "readme.md")
        .partition(|path| INSTRUCTION_FILES.contains(&lower_name(path).as_str()));
    if known.is_empty() && others.len() == 1 {
        others
    } else {
        known
    }
}
