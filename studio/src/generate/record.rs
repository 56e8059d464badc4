//! `generation.json`: how a suite came to be, and why each task was kept or dropped.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilltrial_domain::text::{counted, one_line};
use skilltrial_report::{GenerationCost, NOTIONAL_NOTICE, SCRIPTED_NOTICE};

use super::Domain;

/// A generated suite.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Generation {
    /// The version of this document.
    pub format_version: u32,
    /// The skill, or the repository whose history it comes from.
    pub source: String,
    /// The skill's domain.
    pub domain: Option<Domain>,
    /// The agent and model that wrote it.
    pub generator: String,
    /// The agent and model that it was calibrated with.
    pub calibrated_with: Option<String>,
    /// The skill's files that were not in its analyst's prompt, being too many or not text.
    pub not_in_prompt: Vec<String>,
    /// Why no task was even begun.
    pub obstacle: Option<String>,
    /// For a repository: what runs its tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_command: Option<String>,
    /// For a repository: a sentence on each reason for which several candidates were dropped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub common_reasons: Vec<String>,
    /// Every task that was begun.
    pub tasks: Vec<TaskRecord>,
    /// What it cost.
    pub cost: GenerationCost,
    /// Where the tasks are, if any was kept. The stored record goes without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
}

/// What became of one task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct TaskRecord {
    /// Its id.
    pub id: String,
    /// Whether it is in the suite.
    pub kept: bool,
    /// The bare agent's passes and trials on it as it ended up.
    pub bare_passes: Option<[u32; 2]>,
    /// All that happened to it, in order. If it was dropped, the last says why.
    pub history: Vec<Finding>,
}

/// What one stage found or did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The stage.
    pub stage: Stage,
    /// For people.
    pub text: String,
}

/// A stage that a task goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// An author writes it.
    Write,
    /// Its fixture must fail and its solution pass.
    Validate,
    /// Another agent looks for unfair checks.
    Review,
    /// An author mends those.
    Repair,
    /// The bare agent tries it.
    Calibrate,
    /// An author makes it harder.
    Harden,
}

impl Generation {
    /// The tasks of the suite.
    pub fn kept(&self) -> impl Iterator<Item = &TaskRecord> {
        self.tasks.iter().filter(|task| task.kept)
    }

    /// For a suite with no task: why, in one line.
    pub(crate) fn why_empty(&self) -> String {
        let mut dropped = Vec::new();
        for task in &self.tasks {
            if let Some(last) = task.history.last() {
                dropped.push(format!("{} ({})", task.id, last.text));
            }
        }
        let cause = match &self.obstacle {
            Some(obstacle) => obstacle.clone(),
            None if !self.common_reasons.is_empty() => self.common_reasons.join(" "),
            None => format!("each was dropped: {}", dropped.join("; ")),
        };
        format!("no task was generated for {}, as {cause}", self.source)
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut lines = Vec::new();
        if self.cost.scripted {
            lines.push(SCRIPTED_NOTICE.to_owned());
        }
        if self.cost.notional {
            lines.push(NOTIONAL_NOTICE.to_owned());
        }
        for task in &self.tasks {
            let outcome = if task.kept { "kept" } else { "DROPPED" };
            lines.push(one_line(&format!("{}: {outcome}", task.id)));
            for finding in &task.history {
                lines.push(format!("  {}", one_line(&finding.text)));
            }
        }
        lines.extend(self.common_reasons.iter().map(|reason| one_line(reason)));
        if let Some(first) = self.not_in_prompt.first() {
            let count = counted(self.not_in_prompt.len(), "file");
            lines.push(one_line(&format!(
                "The analyst's prompt left out {count} of the skill, such as {first}."
            )));
        }
        if let Some(obstacle) = &self.obstacle {
            lines.push(one_line(&format!("No task was begun, as {obstacle}.")));
        }
        let calibration = match &self.calibrated_with {
            Some(agent) => format!("calibrated with {agent}"),
            None => "not calibrated".to_owned(),
        };
        lines.push(one_line(&format!(
            "Kept {} of {} for {}, written by {} and {calibration}. It cost {}.",
            self.kept().count(),
            counted(self.tasks.len(), "task"),
            self.source,
            self.generator,
            self.cost,
        )));
        if let Some(folder) = &self.folder {
            lines.push(one_line(&format!("The tasks are in {}", folder.display())));
        }
        lines.join("\n") + "\n"
    }
}
