//! The skill that a study is of, and versions of it.

use std::path::Path;

use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_client::{
    Client, RunOptions,
    internal::{read_skills, scratch},
};
use skilltrial_domain::{Arm, Caveat, Problem, Skill, SkillFolder, SkillKind};
use skilltrial_formats::revised;
use skilltrial_lint::{LintOptions, SkillLint, lint};

use super::{Document, StudyOptions};
use crate::files::contents;

/// A longer file could not be put to an agent beside its failures.
const MAX_DOCUMENT_BYTES: u64 = 256 << 10;

pub(crate) struct Subject {
    pub arm: Arm,
    /// As the user named it.
    pub source: String,
    /// How the arm differs from that source.
    pub caveats: Vec<Caveat>,
    /// The file that has the sections, or why no one file does.
    main: Result<MainFile, Problem>,
    bundles: BlobStore,
}

struct MainFile {
    /// Its skill's index in the arm.
    skill: usize,
    path: String,
    document: Document,
}

impl Subject {
    pub fn read(
        client: &Client,
        options: &RunOptions,
        how: &StudyOptions,
        bundles: &BlobStore,
    ) -> Result<Self, Problem> {
        let (mut arms, caveats) = read_skills(client, options, bundles)?;
        let arm = arms.remove(0);
        let source = options.skills[0].clone();
        if arm.skills.iter().all(|skill| skill.bundle.is_none()) {
            let cause = format!("`{source}` has no files to read");
            return Err(Problem::new(cause, "measure it with `skilltrial run`"));
        }
        let main = match MainFile::find(&arm, how, bundles) {
            Err(problem) if how.file.is_some() => return Err(problem),
            main => main,
        };
        Ok(Self {
            arm,
            source,
            caveats,
            main,
            bundles: bundles.clone(),
        })
    }

    pub fn document(&self) -> Result<&Document, Problem> {
        Ok(&self.main()?.document)
    }

    /// The path of its document in its bundle.
    pub fn path(&self) -> Result<&str, Problem> {
        Ok(&self.main()?.path)
    }

    /// Whether an agent that has opened the skill has read its document.
    pub fn is_loaded_with_skill(&self) -> bool {
        self.path().is_ok_and(|path| {
            ["SKILL.md", "CLAUDE.md"]
                .iter()
                .any(|name| Path::new(path).ends_with(name))
        })
    }

    fn main(&self) -> Result<&MainFile, Problem> {
        self.main.as_ref().map_err(Clone::clone)
    }

    /// Whether the agent decides when to read any of it.
    pub fn can_trigger(&self) -> bool {
        let skills = &self.arm.skills;
        let mut folders = skills.iter().flat_map(|skill| &skill.folders);
        skills
            .iter()
            .all(|skill| skill.kind != SkillKind::Instructions)
            && folders.any(|folder| !folder.manual_only)
    }

    /// The files of one of its skills.
    pub fn files_of(&self, skill: &Skill) -> Result<Tree, Problem> {
        files_of(skill, &self.bundles)
    }

    /// The arm `id`, which has `document` in place of its own.
    pub fn version(&self, id: &str, document: &Document) -> Result<Arm, Problem> {
        let MainFile { skill, path, .. } = self.main()?;
        let mut arm = Arm {
            id: id.to_owned(),
            ..self.arm.clone()
        };
        arm.skills[*skill] = revised(&arm.skills[*skill], path, &document.text(), &self.bundles)
            .map_err(|error| Problem::unwritable(self.bundles.folder(), error))?;
        Ok(arm)
    }

    /// Lints the user's own files where it can, since the tested copy has been mended.
    pub fn lint(&self, options: &LintOptions) -> Result<Vec<SkillLint>, Problem> {
        let path = Path::new(&self.source);
        match &self.arm.skills[..] {
            [skill] if path.is_file() || (skill.kind == SkillKind::SkillsDir && path.exists()) => {
                Ok(lint(&[path.to_owned()], options)?.skills)
            }
            _ => self.lint_copy(&self.arm, options),
        }
    }

    /// Lints all that an agent loads of a version.
    pub fn lint_copy(&self, arm: &Arm, options: &LintOptions) -> Result<Vec<SkillLint>, Problem> {
        let scratch = scratch()?;
        let mut paths = Vec::new();
        for skill in &arm.skills {
            let tree = files_of(skill, &self.bundles)?;
            let folder = scratch.path().join(&skill.id);
            tree.write_all(&folder)
                .map_err(|error| Problem::unwritable(&folder, error))?;
            paths.extend(
                loaded_files(skill, &tree)
                    .into_iter()
                    .map(|path| folder.join(path)),
            );
        }
        if paths.is_empty() {
            let cause = format!("`{}` has no SKILL.md or CLAUDE.md", self.source);
            return Err(Problem::new(cause, "measure it with `skilltrial run`"));
        }
        let mut skills = lint(&paths, options)?.skills;
        let root = format!("{}/", scratch.path().display());
        for skill in &mut skills {
            skill.path = skill.path.replace(&root, "");
        }
        Ok(skills)
    }
}

impl MainFile {
    fn find(arm: &Arm, how: &StudyOptions, bundles: &BlobStore) -> Result<Self, Problem> {
        let mut loaded = Vec::new();
        let mut matching = Vec::new();
        for (index, skill) in arm.skills.iter().enumerate() {
            let tree = files_of(skill, bundles)?;
            let own = loaded_files(skill, &tree);
            for (path, content) in contents(&tree) {
                let is_match = match &how.file {
                    Some(file) => is_named(path, file),
                    None => own.iter().any(|own| own == path),
                };
                if is_match {
                    matching.push((index, path.to_owned(), content.clone()));
                }
            }
            loaded.extend(own);
        }
        let [(skill, path, content)] = &matching[..] else {
            let cause = match &how.file {
                Some(file) => {
                    format!(
                        "`{file}` names {} Markdown files of `{}`",
                        matching.len(),
                        arm.id
                    )
                }
                None => format!("`{}` has {} files of instructions", arm.id, matching.len()),
            };
            loaded.truncate(20);
            return Err(Problem::new(
                cause,
                format!("choose one with --file: {}", loaded.join(", ")),
            ));
        };
        if content.size() > MAX_DOCUMENT_BYTES {
            let cause = format!("is larger than {} KiB", MAX_DOCUMENT_BYTES >> 10);
            return Err(Problem::at(
                Path::new(path),
                cause,
                "split it, and choose a part with --file",
            ));
        }
        let text = content
            .text()
            .map_err(|error| Problem::unreadable(Path::new(path), error))?;
        Ok(Self {
            skill: *skill,
            path: path.clone(),
            document: Document::new(&text, how.depth),
        })
    }
}

/// `file` is the end of a Markdown file's path, or of its skill's folder's.
fn is_named(path: &str, file: &str) -> bool {
    let path = path.to_lowercase();
    let path = Path::new(&path);
    let file = file.trim_start_matches("./").to_lowercase();
    path.extension().is_some_and(|extension| extension == "md")
        && (path.ends_with(&file) || path.ends_with(Path::new(&file).join("skill.md")))
}

fn files_of(skill: &Skill, bundles: &BlobStore) -> Result<Tree, Problem> {
    bundles
        .tree_or_empty(skill.bundle.as_ref())
        .map_err(|error| Problem::unreadable(bundles.folder(), error))
}

fn loaded_files(skill: &Skill, tree: &Tree) -> Vec<String> {
    let mut paths: Vec<_> = skill.folders.iter().map(SkillFolder::file).collect();
    if matches!(skill.kind, SkillKind::Instructions | SkillKind::Project) {
        paths.push("CLAUDE.md".to_owned());
        paths.push(".claude/CLAUDE.md".to_owned());
    }
    paths.retain(|path| tree.content(path).is_some());
    paths
}
