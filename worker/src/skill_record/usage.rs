//! Decides whether a skill was used: whether its body reached the model because it was asked for.

use skilltrial_domain::{Skill, SkillFolder, SkillKind, Step, ToolCall, text::clip};

use super::{DISTINCTIVE_BYTES, SkillInspector, command_in, names_of};
use crate::job::Installable;

/// What a plugin may have that the model can call, besides skills.
const CALLABLE_PARTS: [&str; 3] = ["commands", "agents", ".mcp.json"];

/// A record names this many of the skills that fired.
const MOST_FIRED: usize = 200;

impl SkillInspector<'_> {
    /// Instructions and hooks are in force whatever the agent does, so they have no use to record.
    pub(super) fn used(&self, Installable { skill, files }: &Installable) -> Option<bool> {
        if self.seen.first_request.is_none() && self.job.own_key().is_none() {
            return None;
        }
        if skill
            .folders
            .iter()
            .any(|folder| self.is_opened(skill, folder))
            || self.part_called(skill)
        {
            return Some(true);
        }
        let can_be_asked_for = !skill.folders.is_empty()
            || !skill.callables.is_empty()
            || skill.kind == SkillKind::Builtin
            || (skill.kind == SkillKind::Plugin
                && CALLABLE_PARTS.iter().any(|part| files.has(part)));
        can_be_asked_for.then_some(false)
    }

    /// A command in the prompt comes first, then the `Skill` tool's calls, and then plain reads.
    pub(super) fn fired(&self) -> Vec<String> {
        let opened: Vec<_> = self
            .folders()
            .filter(|(skill, folder)| self.is_opened(skill, folder))
            .map(|(skill, folder)| names_of(skill, folder))
            .collect();
        let mut asked_for = Vec::new();
        if let Some(command) = self
            .job
            .task
            .messages
            .first()
            .and_then(|message| command_in(message))
        {
            asked_for.extend(qualified(command, &opened));
        }
        for (name, call) in self.skill_calls() {
            if call.succeeded == Some(true) {
                asked_for.push(qualified(name, &opened).unwrap_or(name));
            }
        }
        asked_for.extend(opened.iter().map(|names| names[0].as_str()));

        let mut fired = Vec::new();
        for name in asked_for {
            let name = clip(name, 200).to_owned();
            if fired.len() < MOST_FIRED && !fired.contains(&name) {
                fired.push(name);
            }
        }
        fired
    }

    pub(super) fn is_opened(&self, skill: &Skill, folder: &SkillFolder) -> bool {
        let marks = &folder.body_marks;
        let mut invocations = self
            .calls_to(skill, folder)
            .filter(|call| call.succeeded == Some(true));
        if invocations.any(|call| self.delivered_body(call, skill, folder)) {
            return true;
        }
        let names = names_of(skill, folder);
        let mut commands = self
            .job
            .task
            .messages
            .iter()
            .filter_map(|message| command_in(message));
        let is_typed = commands.any(|command| names.iter().any(|name| name == command));
        if is_typed {
            return marks.is_empty() || marks.iter().any(|mark| self.seen.ever(mark));
        }
        // Every mark, since a search of the workspace can turn up one line.
        !marks.is_empty() && marks.iter().all(|mark| self.was_read_by_agent(mark))
    }

    /// The name alone proves nothing: the agent may have a skill of its own that is called so.
    fn delivered_body(&self, call: &ToolCall, skill: &Skill, folder: &SkillFolder) -> bool {
        let marks = &folder.body_marks;
        marks.is_empty()
            || self.job.own_key().is_some()
            || marks.iter().any(|mark| self.seen.ever(mark))
            || self.ends_transcript(call)
            || self.holds_part_of_body(&call.output, skill, folder)
    }

    /// A body in the first request was put there by a hook, unless the agent builds its own prompt.
    fn was_read_by_agent(&self, mark: &str) -> bool {
        self.seen.only_later(mark) || (!self.observed.shows_tools && self.seen.ever(mark))
    }

    /// Whether the trial was cut off after that call, so that no request could carry the body.
    fn ends_transcript(&self, call: &ToolCall) -> bool {
        matches!(self.transcript.steps.last(), Some(Step::Tool(last)) if std::ptr::eq(last, call))
    }

    /// Agents that open a skill by reading its file often read only its start.
    fn holds_part_of_body(&self, output: &str, skill: &Skill, folder: &SkillFolder) -> bool {
        let content = self
            .installable(skill)
            .and_then(|installable| installable.files.content(&folder.file()));
        let text = content
            .and_then(|content| content.text().ok())
            .unwrap_or_default();
        let body = text
            .split_once("\n---")
            .map_or(text.as_str(), |(_, body)| body);
        let mut lines = body.lines().map(str::trim);
        lines.any(|line| line.len() >= DISTINCTIVE_BYTES && output.contains(line))
    }

    /// A call to one of its commands or subagents, or to an MCP tool where it has no skill to open.
    fn part_called(&self, skill: &Skill) -> bool {
        let mut prefixes = Vec::new();
        if let Some(plugin) = &skill.plugin {
            prefixes.push(format!("{plugin}:"));
        }
        if skill.folders.is_empty() {
            if let Some(plugin) = &skill.plugin {
                prefixes.push(format!("mcp__plugin_{plugin}_"));
            }
            let servers = skill
                .callables
                .iter()
                .filter(|name| name.starts_with("mcp__"));
            prefixes.extend(servers.cloned());
        }
        let calls = self
            .transcript
            .tool_calls()
            .filter(|call| call.succeeded == Some(true));
        let mut names = calls.filter_map(|call| match call.name.as_str() {
            "Skill" => call.input["skill"].as_str(),
            "Agent" | "Task" => call.input["subagent_type"].as_str(),
            tool => Some(tool),
        });
        names.any(|name| {
            let is_folder = skill
                .folders
                .iter()
                .any(|folder| skill.qualified_name(folder) == name);
            let is_own = skill.callables.iter().any(|callable| callable == name)
                || prefixes.iter().any(|prefix| name.starts_with(prefix));
            is_own && !is_folder
        })
    }

    /// Each call of the `Skill` tool, with the name that it asks for.
    pub(super) fn skill_calls(&self) -> impl Iterator<Item = (&str, &ToolCall)> {
        let calls = self
            .transcript
            .tool_calls()
            .filter(|call| call.name == "Skill");
        calls.filter_map(|call| Some((call.input["skill"].as_str()?, call)))
    }

    pub(super) fn calls_to(
        &self,
        skill: &Skill,
        folder: &SkillFolder,
    ) -> impl Iterator<Item = &ToolCall> + use<'_> {
        let names = names_of(skill, folder);
        let calls = self
            .skill_calls()
            .filter(move |(asked, _)| names.iter().any(|name| name == asked));
        calls.map(|(_, call)| call)
    }
}

/// The agent's own name for the one of the `opened` folders that answers to `name`.
fn qualified<'a>(name: &str, opened: &'a [Vec<String>]) -> Option<&'a str> {
    let names = opened
        .iter()
        .find(|names| names.iter().any(|own| own == name))?;
    Some(&names[0])
}
