//! Finds the skills, hooks and servers of an arm that could not work in a trial.

use skilltrial_domain::{
    BrokenPart, Fault, FaultKind, HookRecord, PartKind, Skill, SkillFolder, line_on_missing_tool,
    text::{clip, one_line},
};

use super::{SkillInspector, names_of};
use crate::job::{Depth, Job};

/// How Claude Code reports a skill whose `` !`command` `` failed.
const SHELL_FAILURE: &str = "Shell command failed";

/// The fault for the first part that the user has not allowed. A rehearsal goes on, to find them all.
pub(crate) fn refuse(parts: &[BrokenPart], job: &Job) -> Result<(), Fault> {
    match parts
        .iter()
        .find(|part| !part.is_among(&job.spec.allow_broken))
    {
        Some(part) if job.grading != Depth::Nothing => {
            let message = format!("`{}` did not load: {part}", part.source);
            Err(Fault::new(FaultKind::SkillNotLoaded, message))
        }
        _ => Ok(()),
    }
}

/// Of the hooks and servers that the agent reports, those that are the arm's and not the task's.
pub(crate) fn hooks_and_servers(
    job: &Job,
    hooks: &[HookRecord],
    failed_servers: &[String],
) -> Vec<BrokenPart> {
    let mut parts = Vec::new();
    for hook in hooks.iter().filter(|hook| hook.could_not_run) {
        // A SKILL.md can declare hooks too, which only show once it has been opened.
        let task_has_none = !job.workspace.has(".claude/settings.json");
        let mut owner = job.own_skills().find(|skill| skill.owns_hook(&hook.name));
        if owner.is_none() && task_has_none {
            owner = job.own_skills().next();
        }
        if let Some(skill) = owner {
            let event = hook.name.split(':').next().unwrap_or_default();
            let cause = format!(
                "cannot run: {}",
                hook.failure.as_deref().unwrap_or_default()
            );
            parts.push(part(PartKind::Hook, event, skill, &cause));
        }
    }
    for server in failed_servers {
        for skill in job.own_skills() {
            if let Some(name) = skill.own_server(server) {
                parts.push(part(PartKind::Server, name, skill, "does not start"));
            }
        }
    }
    parts.dedup_by(|a, b| (a.kind, &a.name, &a.source) == (b.kind, &b.name, &b.source));
    parts
}

fn part(kind: PartKind, name: &str, skill: &Skill, cause: &str) -> BrokenPart {
    BrokenPart {
        kind,
        name: clip(name, 200).to_owned(),
        source: skill.id.clone(),
        cause: one_line(clip(cause, 400)),
    }
}

impl SkillInspector<'_> {
    /// The skill or command that the first message invokes, if the agent could not open it.
    pub(super) fn unopened_at_start(&self) -> Option<BrokenPart> {
        let error = self.observed.command_error.as_deref()?;
        // With no request, the model had no part in this, and nothing was spent.
        if self.seen.first_request.is_some() {
            return None;
        }
        let command = super::command_in(self.job.task.messages.first()?)?;
        let cause = format!("cannot be opened: {error}");
        let mut folders = self.folders();
        match folders
            .find(|(skill, folder)| names_of(skill, folder).iter().any(|name| name == command))
        {
            Some((skill, folder)) => Some(part(PartKind::Skill, &folder.name, skill, &cause)),
            None => {
                let owner = self.job.skills.iter().find(|own| own.skill.has_machinery)?;
                Some(part(PartKind::Skill, command, &owner.skill, &cause))
            }
        }
    }

    /// The skills that failed while the agent used them.
    pub(super) fn broken_folders(&self) -> Vec<BrokenPart> {
        let mut parts = Vec::new();
        for (skill, folder) in self.folders() {
            let cause = self
                .failure_to_open(skill, folder)
                .or_else(|| self.missing_tool(folder));
            if let Some(cause) = cause {
                parts.push(part(PartKind::Skill, &folder.name, skill, &cause));
            }
        }
        parts
    }

    fn failure_to_open(&self, skill: &Skill, folder: &SkillFolder) -> Option<String> {
        let last = self.calls_to(skill, folder).last()?;
        // In a trial, a call may fail because the model got it wrong.
        let is_skills_doing =
            self.job.grading == Depth::Nothing || last.output.contains(SHELL_FAILURE);
        if last.succeeded != Some(false) || !is_skills_doing {
            return None;
        }
        let said = last
            .output
            .replace("<tool_use_error>", "")
            .replace("</tool_use_error>", "");
        Some(format!("cannot be opened: {said}"))
    }

    /// The last command counts, since the agent may have installed what was missing.
    fn missing_tool(&self, folder: &SkillFolder) -> Option<String> {
        if self.job.has_skills_of_task || self.job.task.should_trigger().is_some() {
            return None;
        }
        let place = format!("skills/{}/", folder.name);
        let commands = self.transcript.tool_calls().filter(|call| {
            let command = call.input["command"].as_str();
            command.is_some_and(|command| command.contains(&place) || call.output.contains(&place))
        });
        let last = commands
            .last()
            .filter(|call| call.succeeded == Some(false))?;
        Some(format!(
            "lacks something in the image: {}",
            line_on_missing_tool(&last.output)?
        ))
    }
}
