//! Reads results: our own, skillarena's, or those of `claude plugin eval`.

use std::collections::{HashMap, hash_map::Entry};

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_domain::{Caveat, CaveatCode, MAX_LOOKS, Problem, format, text::counted};

use crate::{Row, Status, plugin_eval};

/// Parsed side by side. Rows are large, so only this many are ever held twice.
const LINES_AT_ONCE: usize = 2048;

/// The rows of a results file, and what its reader must be told about them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Results {
    /// One for each trial.
    pub rows: Vec<Row>,
    /// What was left out, and why.
    pub caveats: Vec<Caveat>,
    /// Whether trials are known to be missing.
    pub partial: bool,
}

/// Reads the text of a `results.jsonl` or an `aggregate-result.json`. The error names the line.
pub fn read_results(text: &str) -> Result<Results, Problem> {
    let text = text.trim_start_matches('\u{feff}');
    let results = match serde_json::from_str::<Value>(text) {
        Ok(document) if document["cases"].is_array() => plugin_eval::read(&document)?,
        parsed if is_one_document(text) => {
            let cause = match parsed {
                Ok(_) => "is not a results file".to_owned(),
                Err(error) => format!("is damaged: {error}"),
            };
            return Err(Problem::new(
                cause,
                "name a run folder, a results.jsonl or a whole aggregate-result.json",
            ));
        }
        _ => read_lines(text)?,
    };
    if results.rows.is_empty() {
        return Err(Problem::new(
            "holds no finished trial",
            "name the results of a run that got further",
        ));
    }
    Ok(results)
}

/// One document over many lines is not a list of rows, and no line of it should be removed.
fn is_one_document(text: &str) -> bool {
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    matches!(first_line.trim(), "{" | "[")
}

struct Line<'a> {
    number: usize,
    text: &'a str,
}

/// Where a trial was first read.
struct FirstSeen {
    line: usize,
    row_index: usize,
}

fn read_lines(text: &str) -> Result<Results, Problem> {
    let mut lines = Vec::new();
    for (number, text) in (1..).zip(text.lines()) {
        if !text.trim().is_empty() {
            lines.push(Line { number, text });
        }
    }
    let last_number = lines.last().map(|line| line.number);
    let parsed = lines.chunks(LINES_AT_ONCE).flat_map(read_side_by_side);

    let mut results = Results::default();
    results.rows.reserve(lines.len());
    let mut first_seen = HashMap::with_capacity(lines.len());
    let mut duplicates = 0;
    for (&Line { number, .. }, row) in lines.iter().zip(parsed) {
        let row = match row {
            Ok(row) => row,
            Err(error) if error.is_cut_short && Some(number) == last_number => {
                let message = format!("Line {number}, the last, is cut short and was left out.");
                results
                    .caveats
                    .push(Caveat::new(CaveatCode::LinesLeftOut, message));
                results.partial = true;
                break;
            }
            Err(error) => {
                return Err(Problem::new(
                    format!("line {number}: {}", error.cause),
                    "each line is one JSON object with skill, task, trial and pass; mend or \
                     remove it",
                ));
            }
        };
        match first_seen.entry((row.skill.clone(), row.task.clone(), row.trial)) {
            Entry::Vacant(place) => {
                place.insert(FirstSeen {
                    line: number,
                    row_index: results.rows.len(),
                });
                results.rows.push(row);
            }
            Entry::Occupied(first) if results.rows[first.get().row_index] == row => duplicates += 1,
            Entry::Occupied(first) => return Err(contradiction(&row, first.get().line, number)),
        }
    }
    if duplicates > 0 {
        let duplicates = counted(duplicates, "exact duplicate");
        let message = format!("Left out {duplicates} of an earlier line.");
        results
            .caveats
            .push(Caveat::new(CaveatCode::LinesLeftOut, message));
    }
    Ok(results)
}

fn contradiction(row: &Row, first_line: usize, second_line: usize) -> Problem {
    Problem::new(
        format!(
            "lines {first_line} and {second_line} are both trial {} of `{}` on `{}`, and they differ",
            row.trial, row.skill, row.task
        ),
        "remove the one that should not count; if they come from two runs, report each by itself",
    )
}

struct LineError {
    cause: String,
    is_cut_short: bool,
}

impl From<String> for LineError {
    fn from(cause: String) -> Self {
        Self {
            cause,
            is_cut_short: false,
        }
    }
}

fn read_side_by_side(lines: &[Line]) -> Vec<Result<Row, LineError>> {
    lines.par_iter().map(|line| read_line(line.text)).collect()
}

fn read_line(line: &str) -> Result<Row, LineError> {
    // Files that were joined end to end may each have begun with a byte order mark.
    let line = line.trim_start_matches('\u{feff}');
    // Our own rows are read at once. Only others need to be looked at field by field.
    let row = match serde_json::from_str(line) {
        Ok(row) if is_ours(&row) => row,
        _ => {
            let fields = serde_json::from_str(line).map_err(|error| LineError {
                cause: error.to_string().replace(" at line 1 ", " at "),
                is_cut_short: error.is_eof(),
            })?;
            read_fields(fields)?
        }
    };
    check(&row)?;
    Ok(row)
}

fn is_ours(row: &Row) -> bool {
    let is_named = !row.skill.is_empty() && !row.task.is_empty() && row.trial > 0;
    row.format_version == format::ROW && row.status.is_some() && is_named
}

fn read_fields(mut fields: Value) -> Result<Row, String> {
    let object = fields.as_object_mut().ok_or("it is not a JSON object")?;
    object.retain(|_, value| !value.is_null());
    for key in ["skill", "task", "trial", "pass"] {
        if !object.contains_key(key) {
            return Err(format!("`{key}` is missing"));
        }
    }
    if let Some(version) = fields["formatVersion"].as_u64()
        && version > format::ROW.into()
    {
        return Err("it was written by a later release of skilltrial".to_owned());
    }
    Row::deserialize(&fields).map_err(|error| {
        let key = first_wrong_field(&fields).unwrap_or_default();
        format!("`{key}`: {error}")
    })
}

/// serde's error does not name the field.
fn first_wrong_field(fields: &Value) -> Option<&str> {
    for (key, value) in fields.as_object()? {
        if Row::deserialize(json!({key: value})).is_err() {
            return Some(key);
        }
    }
    None
}

pub(crate) fn check(row: &Row) -> Result<(), String> {
    if let Some(status) = row.status
        && (status == Status::Passed) != row.pass
    {
        return Err("`status` and `pass` disagree".to_owned());
    }
    let amounts = [
        row.cost_usd,
        row.judge_cost_usd,
        row.customer_cost_usd,
        row.duration_ms,
        row.score,
        row.margin,
    ];
    let are_in_range = amounts
        .iter()
        .flatten()
        .all(|amount| (0.0..1e15).contains(amount));
    if !are_in_range || row.score > Some(1.0) {
        return Err("a cost, time or score is out of range".to_owned());
    }
    if let Some(rule) = row.until_decided
        && !(1..=MAX_LOOKS).contains(&rule.max_trials)
    {
        return Err("`untilDecided` is out of range".to_owned());
    }
    let most_rounds = row.until_decided.map_or(u32::MAX, |_| MAX_LOOKS);
    let mut looks = row.earlier_looks().iter();
    if looks.any(|size| size.tasks == 0 || !(1..=most_rounds).contains(&size.trials)) {
        return Err("`history.looks` is out of range".to_owned());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const FIRST: &str =
        r#"{"skill":"none","task":"t","trial":1,"pass":true,"hooks":null,"unknown":1}"#;
    const SECOND: &str = r#"{"skill":"s","task":"té","trial":1,"pass":false,"error":"no result event","costUsd":1.5e-3}"#;

    #[test]
    fn a_file_as_windows_saves_it_reads_the_same() {
        let clean = read_results(&format!("{FIRST}\n{SECOND}\n")).unwrap();
        assert_eq!(
            read_results(&format!("\u{feff}{FIRST}\r\n\r\n{SECOND}"))
                .unwrap()
                .rows,
            clean.rows
        );
        assert_eq!(
            clean.rows.iter().map(Row::is_fault).collect::<Vec<_>>(),
            [false, true]
        );
    }

    #[test]
    fn a_copy_counts_once_and_a_contradiction_is_refused() {
        let copied = read_results(&format!("{FIRST}\n{FIRST}")).unwrap();
        assert_eq!(
            (copied.rows.len(), &*copied.caveats[0].message),
            (1, "Left out 1 exact duplicate of an earlier line.")
        );
        let problem =
            read_results(&format!("{FIRST}\n{}", FIRST.replace("true", "false"))).unwrap_err();
        assert!(
            problem
                .cause
                .starts_with("lines 1 and 2 are both trial 1 of `none` on `t`")
        );
    }

    #[test]
    fn damage_is_named_by_line() {
        for (text, cause) in [
            (format!("{}\n{SECOND}", &FIRST[..20]), "line 1: EOF"),
            (
                FIRST.replace(r#""pass":true,"#, ""),
                "line 1: `pass` is missing",
            ),
            (
                FIRST.replace("true", r#""true""#),
                "line 1: `pass`: invalid type",
            ),
            ("{\n \"cases\": [".to_owned(), "is damaged: EOF"),
            (SECOND.replace("1.5", "-1.5"), "line 1: a cost"),
            ("\n".to_owned(), "holds no finished trial"),
        ] {
            let problem = read_results(&text).unwrap_err();
            assert!(problem.cause.starts_with(cause), "{problem}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_last_line_cut_anywhere_is_left_out_with_a_note(end in 1..SECOND.len()) {
            let results = read_results(&format!("{FIRST}\n{}", String::from_utf8_lossy(&SECOND.as_bytes()[..end]))).unwrap();
            prop_assert_eq!((results.rows.len(), results.caveats.len()), (1, 1));
        }
    }
}
