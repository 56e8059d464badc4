//! What a page shows of each trial, and where it is kept.

use std::io;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;
use skilltrial_bundle::digest_of;
use skilltrial_domain::{
    self as domain, Group, ToolCall,
    json::items,
    text::{clip, counted, one_line, printable},
};

use super::{Fact, ReportPage, data_block, document, json, one_line_each, report::Trial};
use crate::{Row, TrialView, figures};

/// The folder beside a page for evidence that is too large to be in it.
pub const EVIDENCE_FOLDER: &str = "index.files";

/// Up to this much, a report is one file that can be sent to someone.
const MAX_INLINE_BYTES: usize = 16 << 20;

/// A browser reads one part to show a trial.
const PART_BYTES: usize = 512 << 10;

/// Each thread has the evidence of this many trials in memory at once.
const TRIALS_A_THREAD: usize = 128;

/// The keys and punctuation around a step's texts.
const STEP_FRAME_BYTES: usize = 80;

const MAX_STEP_BYTES: usize = 24 << 10;
const MAX_TRANSCRIPT_BYTES: usize = 1 << 20;
const MAX_FILE_BYTES: usize = 256 << 10;

const SEE_ALL: &str = "`skilltrial show` has it all";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Evidence {
    facts: Vec<Fact>,
    error: Option<String>,
    graders: Vec<Grade>,
    failed_tests: Vec<String>,
    tampered_files: Vec<String>,
    steps: Vec<Step>,
    raw_transcript: Option<String>,
    final_message: String,
    diff: Option<String>,
    test_output: Option<String>,
    judge: Vec<Question>,
}

#[derive(Serialize)]
struct Grade {
    name: String,
    pass: bool,
    scored: bool,
    group: Group,
    evidence: String,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Step {
    User {
        text: String,
    },
    Agent {
        text: String,
    },
    Gap {
        text: String,
    },
    Tool {
        name: String,
        summary: String,
        input: String,
        output: String,
        succeeded: Option<bool>,
    },
}

#[derive(Serialize)]
struct Question {
    grader: String,
    instructions: String,
    votes: Vec<String>,
    decision: String,
}

/// The evidence of several trials, as a JSON array.
struct Part {
    name: String,
    json: String,
}

impl ReportPage {
    /// The page with each trial's evidence, which `view` reads.
    ///
    /// Evidence that is too large for it goes to `write`, as named files of [`EVIDENCE_FOLDER`].
    pub fn html_with_evidence(
        mut self,
        rows: &[Row],
        view: impl Fn(&Row) -> TrialView + Sync,
        write: impl Fn(&str, &str) -> io::Result<()> + Sync,
    ) -> io::Result<String> {
        let write_part = |Part { name, json }| {
            let script = format!("skilltrialEvidence(\"{name}\",{json});\n");
            write(&format!("{name}.js"), &script)
        };
        let mut batches = self.trials.chunks_mut(TRIALS_A_THREAD);
        let mut held = Vec::new();
        let mut total = 0;
        while total <= MAX_INLINE_BYTES
            && let Some(trials) = batches.next()
        {
            for part in into_parts(trials, rows, &view) {
                total += part.json.len();
                held.push(part);
            }
        }
        if total > MAX_INLINE_BYTES {
            self.evidence_from = "files";
            held.drain(..).try_for_each(write_part)?;
            batches
                .par_bridge()
                .flat_map_iter(|trials| into_parts(trials, rows, &view))
                .try_for_each(write_part)?;
        }
        let mut blocks = String::new();
        for part in held {
            blocks += &data_block(&format!("evidence-{}", part.name), &part.json);
        }
        Ok(document(&self, &blocks))
    }
}

/// Also tells each trial where its evidence is.
fn into_parts(trials: &mut [Trial], rows: &[Row], view: impl Fn(&Row) -> TrialView) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut start = 0;
    while start < trials.len() {
        let mut array = String::new();
        let mut end = start;
        while end < trials.len() && array.len() < PART_BYTES {
            array.push(if end == start { '[' } else { ',' });
            array += &json(&Evidence::new(&view(&rows[trials[end].row])));
            end += 1;
        }
        array.push(']');
        // By its content, so that a page which was left open can't load another run's part.
        let name = digest_of(array.as_bytes()).short().to_owned();
        for (place, trial) in trials[start..end].iter_mut().enumerate() {
            trial.evidence = (name.clone(), place);
        }
        parts.push(Part { name, json: array });
        start = end;
    }
    parts
}

/// One trial's evidence, as a live page asks for it.
pub fn evidence_part(view: &TrialView) -> String {
    json(&[Evidence::new(view)])
}

impl Evidence {
    fn new(view: &TrialView) -> Self {
        let row = &view.row;
        Self {
            facts: facts(row),
            error: row.error.as_deref().map(short),
            graders: row.graders.iter().map(Grade::new).collect(),
            failed_tests: one_line_each(&row.failed_tests),
            tampered_files: one_line_each(&row.tampered_files),
            steps: match &view.transcript {
                Some(transcript) => steps(&transcript.steps),
                None => Vec::new(),
            },
            raw_transcript: view.raw_transcript.as_deref().and_then(file),
            final_message: short(&row.final_message),
            diff: view.diff.as_deref().and_then(file),
            test_output: view.test_output.as_deref().and_then(file),
            judge: view.judge.iter().map(Question::new).collect(),
        }
    }
}

impl Grade {
    fn new(grade: &domain::Grade) -> Self {
        Self {
            name: one_line(&grade.name),
            pass: grade.pass,
            scored: grade.scored,
            group: grade.group,
            evidence: short(&grade.evidence),
        }
    }
}

fn facts(row: &Row) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Some(score) = row.score {
        facts.push(fact("Score", &figures::percent(score)));
    }
    if let Some((passed, failed)) = row.tests_passed.zip(row.tests_failed)
        && (passed > 0 || failed > 0)
    {
        facts.push(fact("Tests", &format!("{passed} passed, {failed} failed")));
    }
    if let Some(cost) = row.cost_usd {
        let label = if row.notional {
            "Notional cost"
        } else {
            "Cost"
        };
        facts.push(fact(label, &figures::dollars(cost)));
    }
    if let Some(tokens) = row.tokens() {
        facts.push(fact("Tokens", &figures::count(tokens)));
    }
    if let Some(milliseconds) = row.duration_ms {
        facts.push(fact("Time", &figures::seconds(milliseconds / 1000.0)));
    }
    if let Some(turns) = row.turns {
        facts.push(fact("Turns", &turns.to_string()));
    }
    if let Some((added, removed)) = row.lines_added.zip(row.lines_removed) {
        facts.push(fact("Lines", &format!("+{added} −{removed}")));
    }
    if let Some(used) = row.skill_used {
        facts.push(fact("Skill used", if used { "yes" } else { "no" }));
    }
    if let Some(limit) = row.limit_name() {
        facts.push(fact("Limit hit", limit));
    }
    if row.transcript_cut {
        facts.push(fact("Transcript", "cut at its size limit"));
    }
    if !row.retried_faults.is_empty() {
        facts.push(fact("Earlier attempts", &row.retried_faults.join("; ")));
    }
    if !row.refused_hosts.is_empty() {
        facts.push(fact("Refused hosts", &row.refused_hosts.join("; ")));
    }
    facts
}

/// Unlike [`Fact::new`], this keeps line breaks.
fn fact(label: &str, value: &str) -> Fact {
    Fact {
        label: label.to_owned(),
        value: printable(value),
    }
}

/// Of a long transcript, the start and the end.
fn steps(all: &[domain::Step]) -> Vec<Step> {
    let mut shown = steps_that_fit(all.iter());
    let end = steps_that_fit(all[shown.len()..].iter().rev());
    let left_out = all.len() - shown.len() - end.len();
    if left_out > 0 {
        shown.push(Step::Gap {
            text: format!("{} left out; {SEE_ALL}", counted(left_out, "step")),
        });
    }
    shown.extend(end.into_iter().rev());
    shown
}

/// As many as fit in half of a transcript's room.
fn steps_that_fit<'a>(steps: impl Iterator<Item = &'a domain::Step>) -> Vec<Step> {
    let mut kept = Vec::new();
    let mut bytes = 0;
    for step in steps.map(Step::new) {
        bytes += step.bytes();
        if bytes > MAX_TRANSCRIPT_BYTES / 2 {
            break;
        }
        kept.push(step);
    }
    kept
}

impl Step {
    fn new(step: &domain::Step) -> Self {
        match step {
            domain::Step::User(text) => Self::User { text: short(text) },
            domain::Step::Agent(text) => Self::Agent { text: short(text) },
            domain::Step::Tool(call) => Self::Tool {
                name: one_line(clip(&call.name, 200)),
                summary: one_line(clip(subject(call), 200)),
                input: short(&fields(&call.input, "\n")),
                output: short(&call.output),
                succeeded: call.succeeded,
            },
        }
    }

    /// About how much of the page it takes.
    fn bytes(&self) -> usize {
        let texts = match self {
            Self::User { text } | Self::Agent { text } | Self::Gap { text } => text.len(),
            Self::Tool {
                name,
                summary,
                input,
                output,
                ..
            } => name.len() + summary.len() + input.len() + output.len(),
        };
        texts + STEP_FRAME_BYTES
    }
}

/// The argument that best tells one call from another.
fn subject(call: &ToolCall) -> &str {
    const PREFERRED_KEYS: [&str; 7] = [
        "command",
        "file_path",
        "pattern",
        "skill",
        "path",
        "url",
        "description",
    ];
    let others = call
        .input
        .as_object()
        .into_iter()
        .flat_map(|input| input.values());
    let mut values = PREFERRED_KEYS
        .iter()
        .map(|key| &call.input[key])
        .chain(others);
    values.find_map(Value::as_str).unwrap_or_default()
}

impl Question {
    fn new(entry: &Value) -> Self {
        let instructions = &entry["question"]["instructions"];
        Self {
            grader: short(entry["grader"].as_str().unwrap_or_default()),
            instructions: short(instructions.as_str().unwrap_or_default()),
            votes: items(&entry["votes"]).map(vote).collect(),
            decision: match &entry["decision"] {
                Value::Null => "no majority".to_owned(),
                decision => vote(decision),
            },
        }
    }
}

fn vote(vote: &Value) -> String {
    short(&fields(vote, "; "))
}

/// An object's fields, with each string as it was written, since they are often code.
fn fields(value: &Value, separator: &str) -> String {
    let Some(object) = value.as_object() else {
        return unquoted(value);
    };
    let fields: Vec<_> = object
        .iter()
        .map(|(key, value)| format!("{key}: {}", unquoted(value)))
        .collect();
    fields.join(separator)
}

fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A file's text, or `None` if it is blank.
fn file(text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| abridged(text, MAX_FILE_BYTES))
}

fn short(text: &str) -> String {
    abridged(text, MAX_STEP_BYTES)
}

/// Its start and its end, where a failure usually is.
fn abridged(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return printable(text);
    }
    let start = text.floor_char_boundary(bytes / 2);
    let end = text.ceil_char_boundary(text.len() - bytes / 2);
    let gap = counted(end - start, "byte");
    printable(&format!(
        "{}\n[… {gap} left out; {SEE_ALL} …]\n{}",
        &text[..start],
        &text[end..]
    ))
}
