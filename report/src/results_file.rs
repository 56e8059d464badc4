//! Reads results: our own, skillarena's, or those of `claude plugin eval`.

use std::collections::{HashMap, hash_map::Entry};

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_domain::{Caveat, CaveatCode, Problem, format, text::counted};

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
        // One document over many lines is not a list of rows, and no line of it should be removed.
        parsed
            if text
                .trim_start()
                .lines()
                .next()
                .is_some_and(|first| ["{", "["].contains(&first.trim())) =>
        {
            let cause = parsed.map_or_else(
                |error| format!("is damaged: {error}"),
                |_| "is not a results file".to_owned(),
            );
            return Err(Problem::new(
                cause,
                "name a run folder, a results.jsonl or a whole aggregate-result.json",
            ));
        }
        _ => read_lines(text)?,
    };
    match results.rows.is_empty() {
        true => Err(Problem::new(
            "holds no finished trial",
            "name the results of a run that got further",
        )),
        false => Ok(results),
    }
}

fn read_lines(text: &str) -> Result<Results, Problem> {
    let mut results = Results::default();
    let mut repeats = 0;
    let lines = Vec::from_iter(
        (1..)
            .zip(text.lines())
            .filter(|(_, line)| !line.trim().is_empty()),
    );
    // Files that were joined end to end may each have begun with a byte order mark.
    let read_one = |(_, line): &(usize, &str)| read_line(line.trim_start_matches('\u{feff}'));
    let read = lines
        .chunks(LINES_AT_ONCE)
        .flat_map(|some| some.par_iter().map(read_one).collect::<Vec<_>>());
    let mut first_seen = HashMap::with_capacity(lines.len());
    results.rows.reserve(lines.len());
    for (&(number, _), row) in lines.iter().zip(read) {
        let row = match row {
            Ok(row) => row,
            Err(Flaw {
                is_cut_short: true, ..
            }) if number == lines[lines.len() - 1].0 => {
                let message = format!("Line {number}, the last, is cut short and was left out.");
                results
                    .caveats
                    .push(Caveat::new(CaveatCode::LinesLeftOut, message));
                results.partial = true;
                break;
            }
            Err(Flaw { cause, .. }) => {
                let remedy = "each line is one JSON object with skill, task, trial and pass; mend or remove it";
                return Err(Problem::new(format!("line {number}: {cause}"), remedy));
            }
        };
        match first_seen.entry((row.skill.clone(), row.task.clone(), row.trial)) {
            Entry::Vacant(place) => {
                place.insert((number, results.rows.len()));
                results.rows.push(row);
            }
            Entry::Occupied(first) if results.rows[first.get().1] == row => repeats += 1,
            Entry::Occupied(first) => {
                return Err(Problem::new(
                    format!(
                        "lines {} and {number} are both trial {} of `{}` on `{}`, and they differ",
                        first.get().0,
                        row.trial,
                        row.skill,
                        row.task
                    ),
                    "remove the one that should not count; if they come from two runs, report \
                     each by itself",
                ));
            }
        }
    }
    if repeats > 0 {
        let message = format!(
            "Left out {} of an earlier line.",
            counted(repeats, "exact duplicate")
        );
        results
            .caveats
            .push(Caveat::new(CaveatCode::LinesLeftOut, message));
    }
    Ok(results)
}

struct Flaw {
    cause: String,
    is_cut_short: bool,
}

fn read_line(line: &str) -> Result<Row, Flaw> {
    // Our own rows are read at once. Only others need to be looked at field by field.
    let is_ours = |row: &Row| {
        let is_named = !row.skill.is_empty() && !row.task.is_empty() && row.trial > 0;
        row.format_version == format::ROW && row.status.is_some() && is_named
    };
    let row = match serde_json::from_str(line).ok().filter(is_ours) {
        Some(row) => Ok(row),
        None => read_fields(serde_json::from_str(line).map_err(|error| Flaw {
            cause: error.to_string().replace(" at line 1 ", " at "),
            is_cut_short: error.is_eof(),
        })?),
    };
    row.and_then(checked).map_err(|cause| Flaw {
        cause,
        is_cut_short: false,
    })
}

fn read_fields(mut fields: Value) -> Result<Row, String> {
    let object = fields.as_object_mut().ok_or("it is not a JSON object")?;
    object.retain(|_, value| !value.is_null());
    if let Some(missing) = ["skill", "task", "trial", "pass"]
        .iter()
        .find(|key| !object.contains_key(**key))
    {
        return Err(format!("`{missing}` is missing"));
    }
    if object
        .get("formatVersion")
        .and_then(Value::as_u64)
        .is_some_and(|version| version > format::ROW.into())
    {
        return Err("it was written by a later release of skilltrial".to_owned());
    }
    Row::deserialize(&fields).map_err(|error| {
        let is_wrong =
            |(key, value): &(&String, &Value)| Row::deserialize(json!({*key: value})).is_err();
        format!(
            "`{}`: {error}",
            fields
                .as_object()
                .into_iter()
                .flatten()
                .find(is_wrong)
                .map_or("", |(key, _)| key)
        )
    })
}

fn checked(row: Row) -> Result<Row, String> {
    let amounts = [
        row.cost_usd,
        row.judge_cost_usd,
        row.customer_cost_usd,
        row.duration_ms,
        row.score,
        row.margin,
    ];
    if row
        .status
        .is_some_and(|status| (status == Status::Passed) != row.pass)
    {
        Err("`status` and `pass` disagree".to_owned())
    } else if amounts
        .into_iter()
        .flatten()
        .any(|amount| !(0.0..1e15).contains(&amount))
        || row.score > Some(1.0)
    {
        Err("a cost, time or score is out of range".to_owned())
    } else if row
        .until_decided
        .is_some_and(|rule| !(1..=skilltrial_domain::MAX_LOOKS).contains(&rule.max_trials))
    {
        Err("`untilDecided` is out of range".to_owned())
    } else {
        Ok(row)
    }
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
