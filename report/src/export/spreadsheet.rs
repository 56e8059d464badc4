//! Trials as CSV.

use std::iter;

use serde_json::{Value, json};
use skilltrial_domain::text::one_line;

use crate::Row;

/// Fields of a row, by their names in `results.jsonl`. New ones go at the end.
const COLUMNS: &[&str] = &[
    "runId",
    "scripted",
    "notional",
    "ts",
    "agent",
    "model",
    "skill",
    "skillSha",
    "task",
    "taskKind",
    "cluster",
    "tags",
    "trial",
    "status",
    "pass",
    "score",
    "testsPassed",
    "testsFailed",
    "falseDone",
    "tampered",
    "gamed",
    "ranTests",
    "skillOffered",
    "skillUsed",
    "limit",
    "costUsd",
    "judgeCostUsd",
    "customerCostUsd",
    "inputTokens",
    "outputTokens",
    "cacheReadTokens",
    "cacheWriteTokens",
    "usageEstimated",
    "unmetered",
    "turns",
    "durationMs",
    "linesAdded",
    "linesRemoved",
    "filesChanged",
    "attempt",
    "error",
    "finalMessage",
    "gradedIn",
    "sessionCostUsd",
    "effort",
];

/// One line for each trial. No cell is a formula, and an unknown figure is empty.
pub fn csv(rows: &[Row]) -> String {
    let mut ordered = Vec::from_iter(rows);
    ordered.sort_by_key(|row| (&row.skill, &row.task, row.trial));
    let header = COLUMNS.iter().map(|column| Value::from(*column)).collect();
    table_as_csv(iter::once(header).chain(ordered.into_iter().map(line)))
}

fn line(row: &Row) -> Vec<Value> {
    let mut fields = json!(row);
    fields["status"] = json!(row.ending());
    // So that the mean of this column is the pass rate.
    if row.is_fault() {
        fields["pass"] = Value::Null;
    }
    COLUMNS.iter().map(|column| fields[column].take()).collect()
}

/// Lines of equal length. No cell is a formula, and a null is empty.
pub fn table_as_csv(lines: impl Iterator<Item = Vec<Value>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for line in lines {
        writer
            .write_record(line.iter().map(cell))
            .expect("the lines are of equal length");
    }
    let bytes = writer.into_inner().expect("text can be written to memory");
    String::from_utf8(bytes).expect("the cells are text")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => without_formulas(text),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell)).join(" "),
        other => other.to_string(),
    }
}

/// Puts an apostrophe before what would be a formula, also where a spreadsheet splits at `;`.
fn without_formulas(text: &str) -> String {
    let mut safe = String::new();
    for part in one_line(text).split_inclusive(';') {
        let start = part.trim_start_matches([' ', '"']);
        if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            safe.push('\'');
        }
        safe.push_str(part);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A misspelt name would give a column that is always empty.
    #[test]
    fn every_column_is_a_field_of_a_row() {
        // A row leaves out `error` when it has none.
        let row = json!(Row {
            error: Some(String::new()),
            ..Row::default()
        });
        for column in COLUMNS {
            assert!(row.get(column).is_some(), "a row has no `{column}`");
        }
    }
}
