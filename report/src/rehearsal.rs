//! What a rehearsal found.

use serde::Serialize;
use skilltrial_domain::{
    Caveat, Evidence, FolderRecord, Outcome, Skill, SkillKind, SkillRecord, format,
    text::{counted, listed, one_line, printable},
};

use crate::{
    SCRIPTED_NOTICE, draw,
    table::{Table, row},
    terminal::notes,
};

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
        let mut agent = format!("Agent: {}", self.agent);
        if let Some(version) = &self.agent_version {
            agent += &format!(" {version}");
        }
        if let Some(model) = &self.model {
            agent += &format!(", asking for {model}");
        }
        let mut blocks = vec![SCRIPTED_NOTICE.to_owned(), one_line(&agent)];
        if let Some(fault) = &self.baseline_fault {
            blocks.push(format!("Baseline: FAULT: {}", one_line(fault)));
        }
        for skill in &self.skills {
            blocks.push(skill.terminal(self.baseline_request_bytes));
        }
        if let Some(notes) = notes(self.caveats.iter()) {
            blocks.push(notes);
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
        let mut heading = self.skill.clone();
        if let Some(version) = &self.version {
            heading += &format!(" {version}");
        }
        heading += &format!(" ({}): {}", self.kind.name(), self.state());
        let mut lines = vec![one_line(&heading)];
        for line in draw(&self.facts(bare_bytes)).lines() {
            if !line.is_empty() {
                lines.push(format!("  {line}"));
            }
        }
        if let Some(fault) = &self.fault {
            lines.extend(printable(fault).lines().map(|line| format!("  {line}")));
        }
        lines.join("\n")
    }

    fn state(&self) -> &'static str {
        let record = &self.record;
        if self.fault.is_some() {
            "FAULT"
        } else if !record.broken.is_empty() {
            "loaded, with broken parts"
        } else if record.offered == Some(false) {
            "installed, but none of its text reached the model"
        } else if record.offered.is_none() && record.first_request_bytes.is_none() {
            "installed; the agent called no model"
        } else {
            "loaded"
        }
    }

    /// A label and a finding for each part.
    fn facts(&self, bare_bytes: Option<u64>) -> Table {
        let record = &self.record;
        let mut facts = Table::new();
        if let Some((added, bare)) = self.added_bytes.zip(bare_bytes) {
            let size = format!(
                "{added:+} bytes a request (about {:+} tokens), on top of the bare agent's \
                 {bare} bytes",
                added / 4
            );
            facts.push(row(&["Added context", &size]));
        }
        if let Some(offered) = record.instructions_offered {
            let finding = if offered { "in the request" } else { "MISSING" };
            facts.push(row(&["Instructions", finding]));
        }
        for plugin in &record.plugins {
            facts.push(row(&["Plugin", plugin]));
        }
        for part in &record.left_out {
            facts.push(row(&["LEFT OUT", &format!("the {part}")]));
        }
        for hook in &record.hooks {
            let finding = match &hook.failure {
                Some(failure) => format!("{} FAILED, {failure}", hook.name),
                None => format!("{} ran", hook.name),
            };
            facts.push(row(&["Hook", &finding]));
        }
        for (server, tools) in &record.server_tools {
            let mut finding = format!("{server} has {}", counted(tools.len(), "tool"));
            if !tools.is_empty() {
                finding += &format!(": {}", listed(tools, 8));
            }
            facts.push(row(&["MCP server", &finding]));
        }
        if self.fault.is_none() {
            for part in &record.broken {
                facts.push(row(&["BROKEN", &part.to_string()]));
            }
        }
        if !record.folders.is_empty() && record.first_request_bytes.is_some() {
            facts.push(row(&["Skills", &folder_totals(&record.folders)]));
            for folder in &record.folders {
                let finding = format!("{}{}", folder.name, folder_remark(folder));
                facts.push(row(&["", &finding]));
            }
        }
        facts
    }
}

fn folder_totals(folders: &[FolderRecord]) -> String {
    let loaded = folders.iter().filter(|folder| folder.loaded != Some(false));
    let opened = folders.iter().filter(|folder| folder.opened);
    let dropped = folders
        .iter()
        .filter(|folder| folder.is_description_dropped());
    format!(
        "{} loaded, {} opened, {} dropped",
        loaded.count(),
        opened.count(),
        counted(dropped.count(), "description")
    )
}

fn folder_remark(folder: &FolderRecord) -> &'static str {
    if folder.loaded == Some(false) {
        " (NOT LOADED)"
    } else if folder.described {
        ""
    } else if folder.manual_only {
        " (hidden from the model by its author)"
    } else if folder.conditional {
        " (offered only for certain paths)"
    } else if folder.loaded == Some(true) {
        " (description dropped)"
    } else {
        " (not in the request)"
    }
}
