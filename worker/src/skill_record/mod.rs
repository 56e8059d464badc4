//! Works out whether an arm's skills were offered and used, and whether another arm's crept in.

pub(crate) mod broken;
mod usage;

use std::collections::BTreeSet;

use skilltrial_domain::{
    Fault, FaultKind, FolderRecord, Skill, SkillFolder, SkillKind, SkillRecord, Transcript,
    text::{clip, squash},
};

use crate::{
    agent::Observed,
    gateway::SeenMarks,
    job::{Depth, Installable, Job},
};

/// Agents shorten long descriptions, so only the start is looked for.
const DESCRIPTION_CHARACTERS: usize = 120;

/// Less text than this could be in a request by chance.
const DISTINCTIVE_BYTES: usize = 24;

/// Every text that the gateway should watch for.
pub(crate) fn marks(job: &Job) -> Vec<String> {
    let mut marks = Vec::new();
    for skill in job.own_skills().chain(&job.rivals) {
        marks.extend(skill.instruction_marks.iter().cloned());
        for folder in &skill.folders {
            marks.extend(offer_marks(skill, folder));
            marks.extend(folder.body_marks.iter().cloned());
        }
    }
    for ends in job.skills.iter().filter_map(ends_of_instructions) {
        marks.push(ends.first);
        marks.push(ends.last);
    }
    marks
}

/// The marks of each body whose opening answers a trigger task. The rest of such a trial would only cost.
pub(crate) fn bodies_that_decide(job: &Job) -> Vec<Vec<String>> {
    // A rehearsal has to open every skill.
    if job.task.should_trigger().is_none() || job.grading == Depth::Nothing {
        return Vec::new();
    }
    let folders = job.own_skills().flat_map(|skill| &skill.folders);
    folders.map(|folder| folder.body_marks.clone()).collect()
}

/// The first and the last line by which an arm's instructions can be recognised.
struct Ends {
    first: String,
    last: String,
}

fn ends_of_instructions(Installable { skill, files }: &Installable) -> Option<Ends> {
    if !matches!(skill.kind, SkillKind::Instructions | SkillKind::Project) {
        return None;
    }
    let text = files.content("CLAUDE.md")?.text().ok()?;
    // Agents strip comments and front matter.
    let after_front_matter = text
        .strip_prefix("---")
        .and_then(|rest| rest.split_once("\n---"));
    let body = after_front_matter.map_or(text.as_str(), |(_, body)| body);
    let mut pieces = body.split("<!--");
    let first_piece = pieces.next();
    let visible = first_piece
        .into_iter()
        .chain(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1)));
    let mut lines = visible
        .flat_map(str::lines)
        .map(squash)
        .filter(|line| line.len() >= DISTINCTIVE_BYTES);
    Some(Ends {
        first: lines.next()?,
        last: lines.last()?,
    })
}

/// Every name by which a prompt or the model may ask for a folder.
fn names_of(skill: &Skill, folder: &SkillFolder) -> Vec<String> {
    let mut names = vec![skill.qualified_name(folder), folder.name.clone()];
    if let Some(declared) = &folder.declared_name {
        names.push(declared.clone());
        if let Some(plugin) = &skill.plugin {
            names.push(format!("{plugin}:{declared}"));
        }
    }
    names
}

/// The name in a message that begins with `/NAME`.
fn command_in(message: &str) -> Option<&str> {
    message.split_whitespace().next()?.strip_prefix('/')
}

fn description_mark(folder: &SkillFolder) -> String {
    clip(&squash(&folder.description), DESCRIPTION_CHARACTERS).to_owned()
}

/// Its description, and how agents list it when that has been dropped or cut for lack of room.
fn offer_marks(skill: &Skill, folder: &SkillFolder) -> [String; 3] {
    let by_name = format!("- {} ", skill.qualified_name(folder));
    let by_file = format!("/{}/SKILL.md", folder.name);
    [description_mark(folder), by_name, by_file]
}

/// The record, and the fault if the agent did not have exactly its arm's skills.
pub(crate) fn examine(
    job: &Job,
    observed: &Observed,
    seen: &SeenMarks,
    transcript: &Transcript,
) -> (SkillRecord, Option<Fault>) {
    let skills: Vec<_> = job.own_skills().collect();
    let inspector = SkillInspector {
        job,
        observed,
        seen,
        transcript,
    };
    let unopened = Vec::from_iter(inspector.unopened_at_start());
    let mut parts = broken::hooks_and_servers(job, &observed.hooks, &observed.failed_servers);
    parts.extend(unopened.clone());
    parts.extend(inspector.broken_folders());
    let mut ends = job.skills.iter().filter_map(ends_of_instructions);
    let record = SkillRecord {
        offered: any_of(skills.iter().map(|skill| inspector.offered(skill))),
        used: any_of(
            job.skills
                .iter()
                .map(|installable| inspector.used(installable)),
        ),
        plugins: observed.plugins.clone(),
        folders: inspector
            .folders()
            .map(|(skill, folder)| inspector.folder_record(skill, folder))
            .collect(),
        instructions_offered: any_of(
            skills
                .iter()
                .map(|skill| inspector.instructions_offered(skill)),
        ),
        instructions_cut: ends.any(|ends| seen.ever(&ends.first) && !seen.ever(&ends.last)),
        calls: inspector
            .skill_calls()
            .map(|(name, _)| clip(name, 200).to_owned())
            .take(200)
            .collect(),
        fired: inspector.fired(),
        left_out: observed.left_out.clone(),
        hooks: observed.hooks.clone(),
        failed_servers: observed.failed_servers.clone(),
        rivals_seen: inspector.rivals_seen(),
        namesakes: observed.namesakes.clone(),
        server_tools: observed.server_tools.clone(),
        broken: parts,
        first_request_bytes: seen.first_request.as_ref().map(|first| first.bytes),
    };
    let fault = if skills.is_empty() {
        job.rivals
            .iter()
            .find_map(|rival| inspector.unclean_baseline_fault(rival))
    } else {
        skills
            .iter()
            .find_map(|skill| inspector.not_loaded_fault(skill))
    };
    (record, broken::refuse(&unopened, job).err().or(fault))
}

/// Whether any is true, or `None` if none is known.
fn any_of(findings: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    findings.flatten().max()
}

/// Compares an arm's skills with what the agent and the gateway saw in one trial.
struct SkillInspector<'a> {
    job: &'a Job<'a>,
    observed: &'a Observed,
    seen: &'a SeenMarks,
    transcript: &'a Transcript,
}

impl SkillInspector<'_> {
    fn folders(&self) -> impl Iterator<Item = (&Skill, &SkillFolder)> {
        self.job
            .own_skills()
            .flat_map(|skill| skill.folders.iter().map(move |folder| (skill, folder)))
    }

    fn installable(&self, skill: &Skill) -> Option<&Installable> {
        self.job
            .skills
            .iter()
            .find(|installable| installable.skill.id == skill.id)
    }

    fn instructions_offered(&self, skill: &Skill) -> Option<bool> {
        self.seen.first_request.as_ref()?;
        // Its longest lines may all lie beyond the agent's cap.
        let start = self
            .installable(skill)
            .and_then(ends_of_instructions)
            .map(|ends| ends.first);
        any_of(
            skill
                .instruction_marks
                .iter()
                .chain(&start)
                .map(|mark| Some(self.seen.ever(mark))),
        )
    }

    fn offered(&self, skill: &Skill) -> Option<bool> {
        self.seen.first_request.as_ref()?;
        let folders = skill.folders.iter().map(|folder| {
            let mut marks = offer_marks(skill, folder).into_iter();
            Some(
                marks.any(|mark| self.seen.ever(&mark))
                    || folder.body_marks.iter().any(|mark| self.seen.ever(mark)),
            )
        });
        any_of(folders.chain([self.instructions_offered(skill)]))
    }

    fn folder_record(&self, skill: &Skill, folder: &SkillFolder) -> FolderRecord {
        FolderRecord {
            name: skill.qualified_name(folder),
            loaded: self
                .observed
                .loaded_folders
                .as_ref()
                .map(|loaded| loaded.contains(&skill.qualified_name(folder))),
            described: self.seen.ever(&description_mark(folder)),
            opened: self.is_opened(skill, folder),
            manual_only: folder.manual_only,
            conditional: folder.conditional,
        }
    }

    /// Only an agent that loads skills by a rule of its own can be held to it.
    fn not_loaded_fault(&self, skill: &Skill) -> Option<Fault> {
        if self.observed.loaded_folders.is_none() && !self.observed.loads_silently {
            return None;
        }
        let cause = if self.instructions_offered(skill) == Some(false) {
            "its instructions were in no request to the model"
        } else if self.offered(skill) == Some(false)
            && (!skill.has_machinery || (self.observed.loads_silently && !skill.folders.is_empty()))
            && !skill.folders.iter().any(|folder| folder.conditional)
        {
            if skill.folders.iter().all(|folder| folder.manual_only) {
                "`disable-model-invocation` hides it from the model, and the prompt does not invoke it"
            } else {
                "none of its text reached the model, as when the agent has a skill of the same name"
            }
        } else {
            return None;
        };
        Some(Fault::new(
            FaultKind::SkillNotLoaded,
            format!("`{}` did not load: {cause}", skill.id),
        ))
    }

    /// The other arms' skills that a bare agent found in its sandbox, and read.
    fn rivals_seen(&self) -> BTreeSet<String> {
        if !self.job.skills.is_empty() {
            return BTreeSet::new();
        }
        let seen = self.job.rivals.iter().filter(|rival| {
            self.was_read_later(&rival.instruction_marks)
                || rival
                    .folders
                    .iter()
                    .any(|folder| self.was_read_later(&folder.body_marks))
        });
        seen.map(|rival| rival.id.clone()).collect()
    }

    /// Only the first request counts, so that nothing the agent writes can cause a retry.
    fn unclean_baseline_fault(&self, rival: &Skill) -> Option<Fault> {
        let has_folder = rival.folders.iter().any(|folder| {
            self.was_in_first_request(&[description_mark(folder)])
                || self.was_in_first_request(&folder.body_marks)
        });
        if !has_folder && !self.was_in_first_request(&rival.instruction_marks) {
            return None;
        }
        let message = format!(
            "the baseline is not clean: its first request held the text of `{}`",
            rival.id
        );
        Some(Fault::new(FaultKind::UncleanBaseline, message))
    }

    fn was_in_first_request(&self, marks: &[String]) -> bool {
        // One arm may have as its system prompt what another has as a skill.
        let prompt = self
            .job
            .setup
            .as_ref()
            .and_then(|setup| setup.prompt.as_deref());
        let prompt = squash(prompt.unwrap_or_default());
        are_distinctive(marks)
            && marks
                .iter()
                .all(|mark| self.seen.at_first(mark) && !prompt.contains(mark))
    }

    fn was_read_later(&self, marks: &[String]) -> bool {
        are_distinctive(marks) && marks.iter().all(|mark| self.seen.only_later(mark))
    }
}

fn are_distinctive(marks: &[String]) -> bool {
    marks.iter().map(String::len).sum::<usize>() >= DISTINCTIVE_BYTES
}
