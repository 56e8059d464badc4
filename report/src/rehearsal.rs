//! What a rehearsal found.

use serde::Serialize;
use skilltrial_domain::{
    Caveat, Evidence, Outcome, Skill, SkillKind, SkillRecord, format,
    text::{counted, listed, one_line, printable},
};

use crate::{SCRIPTED_NOTICE, draw};

/// How each skill loads in a real agent that talks to the scripted model.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rehearsal {
    /// The version of this document.
    pub format_version: u32,
    /// Always true: no real model takes part.
    pub scripted: bool,
    /// The agent.
    pub agent: String,
    /// Its version.
    pub agent_version: Option<String>,
    /// The model that it asked for, which decides how much room it gives to descriptions.
    pub model: Option<String>,
    /// The size of the bare agent's first request, in bytes.
    pub baseline_request_bytes: Option<u64>,
    /// What was wrong with the bare agent's trial.
    pub baseline_fault: Option<String>,
    /// The skills.
    pub skills: Vec<RehearsedSkill>,
    /// What a run of them would tell its readers.
    pub caveats: Vec<Caveat>,
}

/// How one skill loads.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RehearsedSkill {
    /// Its id.
    pub skill: String,
    /// Its kind.
    pub kind: SkillKind,
    /// Its version.
    pub version: Option<String>,
    /// Why it did not load, or cannot work.
    pub fault: Option<String>,
    /// How many bytes it adds to each request.
    pub added_bytes: Option<i64>,
    /// What became of its parts.
    #[serde(flatten)]
    pub record: SkillRecord,
}

fn fault_of(evidence: &Evidence) -> Option<String> {
    match &evidence.outcome {
        Outcome::Fault(fault) => Some(fault.to_string()),
        _ => None,
    }
}

impl Rehearsal {
    /// With the baseline's trial, and no skill yet.
    pub fn new(agent: &str, baseline: &Evidence) -> Self {
        Self {
            format_version: format::PRINTED,
            scripted: true,
            agent: agent.to_owned(),
            agent_version: baseline.agent.version.clone(),
            model: baseline.agent.model.clone(),
            baseline_request_bytes: baseline.skills.first_request_bytes,
            baseline_fault: fault_of(baseline),
            skills: Vec::new(),
            caveats: Vec::new(),
        }
    }

    /// Whether every skill loaded and can work, and the baseline was clean.
    pub fn succeeded(&self) -> bool {
        self.baseline_fault.is_none() && self.skills.iter().all(|skill| skill.fault.is_none())
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let set_up = [Some(&self.agent), self.agent_version.as_ref()]
            .into_iter()
            .flatten();
        let model = self
            .model
            .iter()
            .map(|model| format!(", asking for {model}"))
            .collect::<String>();
        let agent = one_line(&format!(
            "Agent: {}{model}",
            set_up.cloned().collect::<Vec<_>>().join(" ")
        ));
        let mut blocks = vec![SCRIPTED_NOTICE.to_owned(), agent];
        blocks.extend(
            self.baseline_fault
                .iter()
                .map(|fault| format!("Baseline: FAULT: {}", one_line(fault))),
        );
        blocks.extend(
            self.skills
                .iter()
                .map(|skill| skill.terminal(self.baseline_request_bytes)),
        );
        let notes: Vec<_> = self
            .caveats
            .iter()
            .map(|caveat| format!("Note: {}", one_line(&caveat.message)))
            .collect();
        if !notes.is_empty() {
            blocks.push(notes.join("\n"));
        }
        blocks.join("\n\n") + "\n"
    }
}

impl RehearsedSkill {
    /// Compares a skill's trial with the baseline's.
    pub fn new(skill: &Skill, evidence: &Evidence, baseline: &Evidence) -> Self {
        let sizes = evidence
            .skills
            .first_request_bytes
            .zip(baseline.skills.first_request_bytes);
        Self {
            skill: skill.id.clone(),
            kind: skill.kind,
            version: skill.version.clone(),
            fault: fault_of(evidence),
            added_bytes: sizes.map(|(with, bare)| with as i64 - bare as i64),
            record: evidence.skills.clone(),
        }
    }

    fn terminal(&self, bare_bytes: Option<u64>) -> String {
        let record = &self.record;
        let version = self
            .version
            .iter()
            .map(|version| format!(" {version}"))
            .collect::<String>();
        let state = match (&self.fault, record.offered) {
            (Some(_), _) => "FAULT".to_owned(),
            (None, _) if !record.broken.is_empty() => "loaded, with broken parts".to_owned(),
            (None, Some(false)) => "installed, but none of its text reached the model".to_owned(),
            (None, None) if record.first_request_bytes.is_none() => {
                "installed; the agent called no model".to_owned()
            }
            (None, _) => "loaded".to_owned(),
        };
        let mut lines = vec![one_line(&format!(
            "{}{version} ({}): {state}",
            self.skill,
            self.kind.name()
        ))];
        let mut facts: Vec<(&str, String)> = Vec::new();
        if let Some((added, bare)) = self.added_bytes.zip(bare_bytes) {
            let size = format!(
                "{added:+} bytes a request, about {:+} tokens, on the bare agent's {bare} bytes",
                added / 4
            );
            facts.push(("Added context", size));
        }
        facts.extend(record.instructions_offered.map(|seen| {
            (
                "Instructions",
                if seen { "in the request" } else { "MISSING" }.to_owned(),
            )
        }));
        facts.extend(
            record
                .plugins
                .iter()
                .map(|plugin| ("Plugin", plugin.clone())),
        );
        facts.extend(
            record
                .left_out
                .iter()
                .map(|part| ("LEFT OUT", format!("the {part}"))),
        );
        facts.extend(record.hooks.iter().map(|hook| match &hook.failure {
            Some(failure) => ("Hook", format!("{} FAILED, {failure}", hook.name)),
            None => ("Hook", format!("{} ran", hook.name)),
        }));
        for (server, tools) in &record.server_tools {
            let names = if tools.is_empty() {
                String::new()
            } else {
                format!(": {}", listed(tools, 8))
            };
            facts.push((
                "MCP server",
                format!("{server} has {}{names}", counted(tools.len(), "tool")),
            ));
        }
        if self.fault.is_none() {
            facts.extend(
                record
                    .broken
                    .iter()
                    .map(|part| ("BROKEN", part.to_string())),
            );
        }
        if !record.folders.is_empty() && record.first_request_bytes.is_some() {
            let loaded = record
                .folders
                .iter()
                .filter(|folder| folder.loaded != Some(false));
            let dropped = record
                .folders
                .iter()
                .filter(|folder| folder.is_description_dropped());
            let total = format!(
                "{} loaded, {} opened, {} dropped",
                loaded.count(),
                record.folders.iter().filter(|folder| folder.opened).count(),
                counted(dropped.count(), "description")
            );
            facts.push(("Skills", total));
            facts.extend(record.folders.iter().map(|folder| {
                let remark = match (folder.loaded, folder.described, folder.manual_only) {
                    (Some(false), ..) => " (NOT LOADED)",
                    (_, true, _) => "",
                    (_, false, true) => " (hidden from the model by its author)",
                    _ if folder.conditional => " (offered only for certain paths)",
                    (Some(true), ..) => " (description dropped)",
                    (None, ..) => " (not in the request)",
                };
                ("", format!("{}{remark}", folder.name))
            }));
        }
        let table: Vec<_> = facts
            .into_iter()
            .map(|(label, fact)| vec![label.to_owned(), fact])
            .collect();
        lines.extend(
            draw(&table)
                .lines()
                .filter(|line| !line.is_empty())
                .map(|line| format!("  {line}")),
        );
        if let Some(fault) = &self.fault {
            lines.extend(printable(fault).lines().map(|line| format!("  {line}")));
        }
        lines.join("\n")
    }
}
