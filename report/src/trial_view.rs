//! One trial, with its transcript and diff.

use serde::Serialize;
use serde_json::Value;
use skilltrial_domain::{
    Step, Transcript,
    json::items,
    text::{one_line, printable},
};

use crate::{Row, draw, figures, notice::notices};

/// A trial's row, and the files that it names.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrialView {
    /// Its row.
    pub row: Row,
    /// Its transcript, where the run kept an agent-neutral one.
    pub transcript: Option<Transcript>,
    /// Otherwise, the agent's output as it wrote it.
    pub raw_transcript: Option<String>,
    /// The agent's changes.
    pub diff: Option<String>,
    /// What the tests printed.
    pub test_output: Option<String>,
    /// Each question to the judge, with its votes.
    pub judge: Vec<Value>,
}

impl TrialView {
    /// `read` gives the text of each file that the row names.
    pub fn of(row: &Row, judge: Vec<Value>, read: impl Fn(&str) -> Option<String>) -> Self {
        let steps = row.steps.as_deref().and_then(&read);
        let transcript = steps.and_then(|steps| serde_json::from_str(&steps).ok());
        let raw_transcript = match transcript {
            Some(_) => None,
            None => row.transcript.as_deref().and_then(&read),
        };
        Self {
            row: row.clone(),
            transcript,
            raw_transcript,
            diff: row.diff.as_deref().and_then(&read),
            test_output: row.test_output.as_deref().and_then(&read),
            judge,
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let row = &self.row;
        let cost = figures::or_dash(row.cost_usd, figures::dollars);
        let tokens = figures::or_dash(row.tokens(), figures::count);
        let mut blocks = notices(row.scripted, row.notional);
        blocks.push(format!("{}\nCost {cost}, {tokens} tokens", row.headline()));
        let sections = [
            ("Graders", self.grades()),
            ("Tampered with", row.tampered_files.join("\n")),
            ("Transcript", self.transcript_text()),
            ("Diff", self.diff.clone().unwrap_or_default()),
            ("Test output", self.test_output.clone().unwrap_or_default()),
            ("Judge's votes", self.votes()),
        ];
        for (title, text) in sections {
            let text = text.trim_end();
            if !text.is_empty() {
                blocks.push(format!("── {title} ──\n{}", printable(text)));
            }
        }
        blocks.join("\n\n") + "\n"
    }

    fn grades(&self) -> String {
        let mut table = Vec::new();
        for grade in &self.row.graders {
            let mut finding = if grade.pass { "pass" } else { "FAIL" }.to_owned();
            if !grade.scored {
                finding += " (unscored)";
            }
            table.push(vec![grade.name.clone(), finding, grade.evidence.clone()]);
        }
        draw(&table)
    }

    fn transcript_text(&self) -> String {
        match &self.transcript {
            Some(transcript) => transcript.steps.iter().map(step_text).collect(),
            None => self.raw_transcript.clone().unwrap_or_default(),
        }
    }

    fn votes(&self) -> String {
        let mut lines = Vec::new();
        for entry in &self.judge {
            let grader = entry["grader"].as_str().unwrap_or_default();
            for vote in items(&entry["votes"]) {
                lines.push(one_line(&format!("{grader}: {vote}")));
            }
        }
        lines.join("\n")
    }
}

fn step_text(step: &Step) -> String {
    match step {
        Step::User(text) => format!("[user]\n{text}\n"),
        Step::Agent(text) => format!("[agent]\n{text}\n"),
        Step::Tool(call) => call.to_string(),
    }
}
