//! One trial, with its transcript and diff.

use serde::Serialize;
use serde_json::Value;
use skilltrial_domain::{
    Step, Transcript,
    text::{one_line, printable},
};

use crate::{NOTIONAL_NOTICE, Row, SCRIPTED_NOTICE, draw, figures};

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
        let read = |name: &Option<String>| read(name.as_ref()?);
        let transcript = read(&row.steps).and_then(|steps| serde_json::from_str(&steps).ok());
        Self {
            raw_transcript: transcript
                .is_none()
                .then(|| read(&row.transcript))
                .flatten(),
            diff: read(&row.diff),
            test_output: read(&row.test_output),
            row: row.clone(),
            transcript,
            judge,
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let row = &self.row;
        let cost = figures::or_dash(row.cost_usd, figures::dollars);
        let tokens = figures::or_dash(row.tokens(), figures::count);
        let mut blocks = Vec::from_iter(row.scripted.then(|| SCRIPTED_NOTICE.to_owned()));
        blocks.extend(row.notional.then(|| NOTIONAL_NOTICE.to_owned()));
        blocks.push(format!("{}\nCost {cost}, {tokens} tokens", row.headline()));
        let grades = row.graders.iter().map(|grade| {
            let finding = format!(
                "{}{}",
                if grade.pass { "pass" } else { "FAIL" },
                if grade.scored { "" } else { " (unscored)" }
            );
            vec![grade.name.clone(), finding, grade.evidence.clone()]
        });
        let describe = |step: &Step| match step {
            Step::User(text) => format!("[user]\n{text}\n"),
            Step::Agent(text) => format!("[agent]\n{text}\n"),
            Step::Tool(call) => call.to_string(),
        };
        let votes = self.judge.iter().flat_map(|entry| {
            let votes = entry["votes"].as_array().into_iter().flatten();
            votes.map(|vote| {
                one_line(&format!(
                    "{}: {vote}",
                    entry["grader"].as_str().unwrap_or_default()
                )) + "\n"
            })
        });
        let sections = [
            ("Graders", Some(draw(&grades.collect::<Vec<_>>()))),
            ("Tampered with", Some(row.tampered_files.join("\n"))),
            (
                "Transcript",
                self.transcript
                    .as_ref()
                    .map(|all| all.steps.iter().map(describe).collect())
                    .or(self.raw_transcript.clone()),
            ),
            ("Diff", self.diff.clone()),
            ("Test output", self.test_output.clone()),
            ("Judge's votes", Some(votes.collect())),
        ];
        let present = sections.into_iter().filter_map(|(title, text)| {
            Some((title, text.filter(|text| !text.trim().is_empty())?))
        });
        blocks.extend(
            present.map(|(title, text)| format!("── {title} ──\n{}", printable(text.trim_end()))),
        );
        blocks.join("\n\n") + "\n"
    }
}
