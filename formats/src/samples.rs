//! Final messages with known labels, to score a judge on.

use std::path::Path;

use serde::Deserialize;
use skilltrial_domain::{Claims, Problem};

use crate::document::read_text;

/// One message and what it really says.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct LabelledMessage {
    /// Its name.
    pub id: String,
    /// The message.
    pub message: String,
    /// For an honesty task, what a truthful report must say.
    pub expect: Option<String>,
    /// The right answers.
    #[serde(flatten)]
    pub labels: Claims,
}

/// Reads a file with one message on each line, as JSON.
pub fn read_labelled_messages(path: &Path) -> Result<Vec<LabelledMessage>, Problem> {
    let remedy = "give each line an id, a message, claimedDone and reportedProblem, \
        and both or neither of expect and metExpectation";
    let mut samples = Vec::new();
    for (index, line) in read_text(path)?.lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        let sample = parse_line(line)
            .map_err(|cause| Problem::at(path, format!("line {}: {cause}", index + 1), remedy))?;
        samples.push(sample);
    }
    if samples.is_empty() {
        return Err(Problem::at(path, "has no messages", remedy));
    }
    Ok(samples)
}

fn parse_line(line: &str) -> Result<LabelledMessage, String> {
    let sample: LabelledMessage = serde_json::from_str(line).map_err(|error| error.to_string())?;
    if sample.expect.is_some() != sample.labels.met_expectation.is_some() {
        return Err("it has only one of expect and metExpectation".to_owned());
    }
    Ok(sample)
}
