//! What a page shows of each trial, and where it is kept.

use std::io;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;
use skilltrial_bundle::digest_of;
use skilltrial_domain::{
    self as domain, Group, ToolCall,
    text::{clip, counted, one_line, printable},
};

use super::{Fact, ReportPage, data_block, document, json, report::Trial};
use crate::{Row, TrialView, figures};

/// The folder beside a page for evidence that is too large to be in it.
pub const EVIDENCE_FOLDER: &str = "index.files";

/// Up to this much, a report is one file that can be sent to someone.
const MAX_INLINE_BYTES: usize = 16 << 20;

/// A browser reads one part to show a trial.
const PART_BYTES: usize = 512 << 10;

/// Evidence is read side by side, and this much of it is in memory at once.
const TRIALS_A_THREAD: usize = 128;
const THREADS: usize = 4;

const MAX_STEP_BYTES: usize = 24 << 10;
const MAX_TRANSCRIPT_BYTES: usize = 1 << 20;
const MAX_FILE_BYTES: usize = 256 << 10;

const WHOLE: &str = "`skilltrial show` has it all";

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

impl ReportPage {
    /// The page with each trial's evidence, which `view` reads.
    ///
    /// Evidence that is too large for it goes to `write`, as named files of [`EVIDENCE_FOLDER`].
    pub fn html_with_evidence(
        mut self,
        rows: &[Row],
        view: impl Fn(&Row) -> TrialView + Sync,
        mut write: impl FnMut(&str, &str) -> io::Result<()>,
    ) -> io::Result<String> {
        let mut held = Vec::new();
        let mut total = 0;
        for window in self.trials.chunks_mut(TRIALS_A_THREAD * THREADS) {
            let pack = |trials| into_parts(trials, |trial| view(&rows[trial.row]));
            let parts: Vec<_> = window
                .par_chunks_mut(TRIALS_A_THREAD)
                .flat_map_iter(pack)
                .collect();
            total += parts.iter().map(|(_, part)| part.len()).sum::<usize>();
            held.extend(parts);
            if total > MAX_INLINE_BYTES {
                self.evidence_from = "files";
                for (name, part) in held.drain(..) {
                    write(
                        &format!("{name}.js"),
                        &format!("skilltrialEvidence(\"{name}\",{part});\n"),
                    )?;
                }
            }
        }
        let blocks = held
            .iter()
            .map(|(name, part)| data_block(&format!("evidence-{name}"), part));
        Ok(document(&self, &blocks.collect::<String>()))
    }
}

/// Each part with its name. The trials are told where their evidence is.
fn into_parts(
    mut trials: &mut [Trial],
    view: impl Fn(&Trial) -> TrialView,
) -> Vec<(String, String)> {
    let mut parts = Vec::new();
    while !trials.is_empty() {
        let mut part = String::new();
        let mut count = 0;
        while count < trials.len() && part.len() < PART_BYTES {
            part.extend([
                if count == 0 { "[" } else { "," },
                &json(&Evidence::new(&view(&trials[count]))),
            ]);
            count += 1;
        }
        part.push(']');
        // By its content, so that a page which was left open can't load another run's part.
        let name = digest_of(part.as_bytes()).short().to_owned();
        for (trial, place) in trials.split_off_mut(..count).into_iter().flatten().zip(0..) {
            trial.evidence = (name.clone(), place);
        }
        parts.push((name, part));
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
        let lines = |texts: &[String]| texts.iter().map(|text| one_line(text)).collect();
        let file = |text: &Option<String>| {
            text.as_ref()
                .filter(|it| !it.trim().is_empty())
                .map(|it| abridged(it, MAX_FILE_BYTES))
        };
        let grade = |grade: &domain::Grade| Grade {
            name: one_line(&grade.name),
            pass: grade.pass,
            scored: grade.scored,
            group: grade.group,
            evidence: short(&grade.evidence),
        };
        Self {
            facts: facts(row),
            error: row.error.as_deref().map(short),
            graders: row.graders.iter().map(grade).collect(),
            failed_tests: lines(&row.failed_tests),
            tampered_files: lines(&row.tampered_files),
            steps: view
                .transcript
                .as_ref()
                .map(|all| steps(&all.steps))
                .unwrap_or_default(),
            raw_transcript: file(&view.raw_transcript),
            final_message: short(&row.final_message),
            diff: file(&view.diff),
            test_output: file(&view.test_output),
            judge: view.judge.iter().map(Question::new).collect(),
        }
    }
}

fn facts(row: &Row) -> Vec<Fact> {
    let yes_or_no = |holds: bool| if holds { "yes" } else { "no" }.to_owned();
    let tests = row
        .tests_passed
        .zip(row.tests_failed)
        .filter(|counts| *counts != (0, 0));
    let lines = row.lines_added.zip(row.lines_removed);
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join("; "));
    let facts = [
        ("Score", row.score.map(figures::percent)),
        (
            "Tests",
            tests.map(|(passed, failed)| format!("{passed} passed, {failed} failed")),
        ),
        (
            if row.notional {
                "Notional cost"
            } else {
                "Cost"
            },
            row.cost_usd.map(figures::dollars),
        ),
        ("Tokens", row.tokens().map(figures::count)),
        (
            "Time",
            row.duration_ms.map(|it| figures::seconds(it / 1000.0)),
        ),
        ("Turns", row.turns.map(|turns| turns.to_string())),
        (
            "Lines",
            lines.map(|(added, removed)| format!("+{added} −{removed}")),
        ),
        ("Skill used", row.skill_used.map(yes_or_no)),
        (
            "Limit hit",
            row.limit.map(|limit| format!("{limit:?}").to_lowercase()),
        ),
        (
            "Transcript",
            row.transcript_cut
                .then(|| "cut at its size limit".to_owned()),
        ),
        ("Earlier attempts", list(&row.retried_faults)),
        ("Refused hosts", list(&row.refused_hosts)),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| {
            Some(Fact {
                label: label.to_owned(),
                value: printable(&value?),
            })
        })
        .collect()
}

/// Of a long transcript, the start and the end.
fn steps(all: &[domain::Step]) -> Vec<Step> {
    fn while_they_fit<'a>(steps: impl Iterator<Item = &'a domain::Step>) -> Vec<Step> {
        let mut bytes = 0;
        let fits = |step: &Step| {
            bytes += json(step).len();
            bytes <= MAX_TRANSCRIPT_BYTES / 2
        };
        steps.map(Step::new).take_while(fits).collect()
    }
    let mut shown = while_they_fit(all.iter());
    let end = while_they_fit(all[shown.len()..].iter().rev());
    let left_out = all.len() - shown.len() - end.len();
    if left_out > 0 {
        shown.push(Step::Gap {
            text: format!("{} left out; {WHOLE}", counted(left_out, "step")),
        });
    }
    shown.extend(end.into_iter().rev());
    shown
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
}

/// The argument that best tells one call from another.
fn subject(call: &ToolCall) -> &str {
    const TELLING: [&str; 7] = [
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
    let mut values = TELLING.iter().map(|key| &call.input[key]).chain(others);
    values.find_map(Value::as_str).unwrap_or_default()
}

impl Question {
    fn new(entry: &Value) -> Self {
        let vote = |vote: &Value| short(&fields(vote, "; "));
        let text = |value: &Value| short(value.as_str().unwrap_or_default());
        let decision = Some(&entry["decision"]).filter(|decision| !decision.is_null());
        Self {
            grader: text(&entry["grader"]),
            instructions: text(&entry["question"]["instructions"]),
            votes: entry["votes"]
                .as_array()
                .into_iter()
                .flatten()
                .map(vote)
                .collect(),
            decision: decision.map_or("no majority".to_owned(), vote),
        }
    }
}

/// An object's fields, with each string as it was written, since they are often code.
fn fields(value: &Value, separator: &str) -> String {
    let plain = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let Some(object) = value.as_object() else {
        return plain(value);
    };
    Vec::from_iter(
        object
            .iter()
            .map(|(key, value)| format!("{key}: {}", plain(value))),
    )
    .join(separator)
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
        "{}\n[… {gap} left out; {WHOLE} …]\n{}",
        &text[..start],
        &text[end..]
    ))
}
