//! Finds the evals of every skill in a repository. One that can't be run is named, and left out.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use serde_json::Value;
use skilltrial_bundle::digest_of_file;
use skilltrial_domain::{
    Caveat, CaveatCode, EvalOwner, Problem, Task,
    text::{clip, listed, slug},
};

use super::{Eval, REMEDY, file::EvalsFile, leave_out_triggers, read_evals};
use crate::{
    document::{parse_yaml, read_text},
    intake::Intake,
    paths::{entry_path, name_of},
    repository_files::RepositoryFiles,
    skill::read_alone,
};

/// The skills of a repository, and the files that say how to test them.
pub(crate) struct Repository {
    shown: PathBuf,
    files: RepositoryFiles,
}

impl Repository {
    pub fn scan(path: &Path) -> Result<Self, Problem> {
        Ok(Self {
            shown: path.to_owned(),
            files: RepositoryFiles::scan(path)?,
        })
    }

    pub fn has_evals(&self) -> bool {
        !self.files.evals.is_empty()
    }

    /// Every file with prompts for one of its skills.
    pub(super) fn files_with_prompts(&self) -> impl Iterator<Item = EvalsFile> {
        let paths = self.files.evals.iter().chain(&self.files.trigger_sets);
        paths.filter_map(|real| self.file_at(real))
    }

    /// `None` if no skill is its owner.
    fn file_at(&self, real: &Path) -> Option<EvalsFile> {
        let mut holders = real
            .ancestors()
            .take_while(|folder| folder.starts_with(&self.files.root));
        let holder = holders.find(|folder| self.files.skills.iter().any(|skill| skill == folder));
        // A skill at the top holds every file, so there the name comes first.
        let skill = match holder {
            Some(holder) if holder != self.files.root => holder,
            _ => self.skill_named_by(real).or(holder)?,
        };
        Some(EvalsFile {
            path: self.shown.join(self.files.inside(real)),
            real: real.to_owned(),
            skill: skill.to_owned(),
            root: self.files.root.clone(),
            shown_root: name_of(&self.files.root).into(),
        })
    }

    /// For evals that lie apart from their skill: the one that they, or their folder, name.
    fn skill_named_by(&self, real: &Path) -> Option<&Path> {
        let text = read_text(real).unwrap_or_default();
        let document: Value = parse_yaml(&text).unwrap_or_default();
        let stated = document["skill_name"]
            .as_str()
            .or(document["skill"].as_str());
        let folder = name_of(real.parent()?);
        let named = stated
            .into_iter()
            .chain([folder.as_str()])
            .find_map(|name| {
                let namesakes = self
                    .files
                    .skills
                    .iter()
                    .filter(|skill| name_of(skill).eq_ignore_ascii_case(name));
                namesakes.min_by_key(|skill| rank(&self.files.inside(skill)))
            });
        match (named, &self.files.skills[..]) {
            (Some(skill), _) | (None, [skill]) => Some(skill),
            _ => None,
        }
    }

    /// Every eval that can be run. What is left out gets a caveat with its cause.
    pub fn read(&self, intake: &mut Intake) -> Result<Vec<Task>, Problem> {
        let mut left_out = Vec::new();
        let mut by_skill = BTreeMap::<_, Vec<_>>::new();
        for real in &self.files.evals {
            match self.file_at(real) {
                Some(file) => by_skill
                    .entry(rank(&self.files.inside(&file.skill)))
                    .or_default()
                    .push(file),
                None => left_out.push(format!(
                    "{}: it lies in no skill, and names none of them",
                    self.files.inside(real)
                )),
            }
        }

        let mut tasks = Vec::new();
        let mut triggers = Vec::new();
        let mut names = HashSet::new();
        let mut copies = HashSet::new();
        for ((_, folder), files) in by_skill {
            if !copies.insert(contents_of(&files)) {
                continue;
            }
            let mut name = name_of(&files[0].skill);
            if !names.insert(name.to_lowercase()) {
                name.clone_from(&folder);
            }
            let owner = EvalOwner { name, folder };
            for eval in self.read_skill(&owner, &files, &mut left_out, intake) {
                if eval.only_triggers() {
                    triggers.extend(eval.task);
                    continue;
                }
                match eval.task {
                    Ok(task) => tasks.push(task),
                    Err(problem) => left_out.push(self.cause_of(&problem)),
                }
            }
        }
        if tasks.is_empty() {
            tasks = std::mem::take(&mut triggers);
        }
        if tasks.is_empty() {
            let cause = format!("has no eval that can be run: {}", listed(left_out, 5));
            return Err(Problem::at(&self.shown, cause, REMEDY));
        }
        leave_out_triggers(triggers.iter().map(|task| &task.id), intake);
        intake.caveats.extend(caveats_of(left_out));
        Ok(tasks)
    }

    fn read_skill(
        &self,
        owner: &EvalOwner,
        files: &[EvalsFile],
        left_out: &mut Vec<String>,
        intake: &mut Intake,
    ) -> Vec<Eval> {
        // Its notes and caveats come when it is read for its arm.
        let mut trial = Intake::new(intake.store);
        trial.secrets.clone_from(&intake.secrets);
        if let Err(problem) = read_alone(&self.shown, owner, &mut trial) {
            left_out.push(self.cause_of(&problem));
            return Vec::new();
        }
        let mut all = Vec::new();
        for file in files {
            let mut prefix = owner.name.clone();
            if files.len() > 1 && file.folder() != file.skill.join("evals") {
                let place = file
                    .folder()
                    .strip_prefix(&file.skill)
                    .unwrap_or(file.folder());
                let parts = place.iter().rev().find(|part| *part != "evals");
                prefix += &format!("/{}", slug(&parts.unwrap_or_default().to_string_lossy()));
            }
            match read_evals(file, intake) {
                Ok(evals) => all.extend(evals.into_iter().map(|eval| eval.of(owner, &prefix))),
                Err(problem) => left_out.push(self.cause_of(&problem)),
            }
        }
        let mut taken = HashSet::new();
        for (number, eval) in (1..).zip(&mut all) {
            if !taken.insert(eval.id.to_lowercase()) {
                eval.id += &format!("-{number}");
            }
            if let Ok(task) = &mut eval.task {
                task.id.clone_from(&eval.id);
            }
        }
        all
    }

    /// Reports are published, so a cause names no folder above the repository.
    fn cause_of(&self, problem: &Problem) -> String {
        let cause = problem
            .cause
            .replace(&format!("{}/", self.files.root.display()), "");
        let shown = self.shown.join("");
        let cause = cause
            .strip_prefix(&*shown.to_string_lossy())
            .unwrap_or(&cause);
        clip(cause, 400).to_owned()
    }
}

impl Eval {
    /// A skill's evals are alike, so they count as one piece of evidence about skills like these.
    fn of(mut self, owner: &EvalOwner, prefix: &str) -> Self {
        self.id = format!("{prefix}/{}", self.id);
        if let Ok(task) = &mut self.task {
            task.cluster.clone_from(&owner.name);
            task.tags.push(owner.name.clone());
            task.eval_of = Some(owner.clone());
        }
        self
    }
}

/// One caveat for each file, with its first causes.
fn caveats_of(left_out: Vec<String>) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for of_one_file in left_out.chunk_by(|a, b| a.split(": ").next() == b.split(": ").next()) {
        let causes = of_one_file[1..]
            .iter()
            .filter_map(|cause| Some(cause.split_once(": ")?.1));
        let causes = Vec::from_iter([of_one_file[0].as_str()].into_iter().chain(causes));
        let mut message = format!("Left out: {}", causes[..causes.len().min(3)].join("; "));
        if causes.len() > 3 {
            message += &format!("; and {} more", causes.len() - 3);
        }
        caveats.push(Caveat::new(CaveatCode::TaskLeftOut, message + "."));
    }
    caveats
}

/// Of two copies of a skill, the one that is in no hidden folder comes first.
fn rank(folder: &str) -> (bool, String) {
    let is_hidden = folder.split('/').any(|part| part.starts_with('.'));
    (is_hidden, folder.to_owned())
}

/// The same for two copies of a skill and its evals, as when one is kept for each agent.
fn contents_of(files: &[EvalsFile]) -> Vec<Option<String>> {
    let instructions = entry_path(&files[0].skill, "SKILL.md");
    let paths = files.iter().map(|file| &file.real).chain(&instructions);
    paths
        .map(|path| Some(digest_of_file(path).ok()?.to_string()))
        .collect()
}
