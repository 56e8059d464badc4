//! Trials as CSV.

use serde_json::Value;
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
];

/// One line for each trial. No cell is a formula, and an unknown figure is empty.
pub fn csv(rows: &[Row]) -> String {
    let mut ordered = Vec::from_iter(rows);
    ordered.sort_by_key(|row| (&row.skill, &row.task, row.trial));
    let line = |row: &Row| {
        let mut fields = serde_json::json!(row);
        fields["status"] = serde_json::json!(row.ending());
        // So that the mean of this column is the pass rate.
        if row.is_fault() {
            fields["pass"] = Value::Null;
        }
        COLUMNS.iter().map(|column| fields[column].take()).collect()
    };
    let header = COLUMNS.iter().map(|column| Value::from(*column)).collect();
    table_as_csv([header].into_iter().chain(ordered.into_iter().map(line)))
}

/// Lines of equal length. No cell is a formula, and a null is empty.
pub fn table_as_csv(lines: impl Iterator<Item = Vec<Value>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let write = || {
        for line in lines {
            writer.write_record(line.iter().map(cell))?;
        }
        Ok::<_, Box<dyn std::error::Error>>(String::from_utf8(writer.into_inner()?)?)
    };
    write().expect("text can be written to memory")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inert(text),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell)).join(" "),
        other => other.to_string(),
    }
}

/// Puts an apostrophe before what would be a formula, also where a spreadsheet splits at `;`.
fn inert(text: &str) -> String {
    let is_formula = |part: &str| {
        part.trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let guard = |part: &str| format!("{}{part}", if is_formula(part) { "'" } else { "" });
    one_line(text).split_inclusive(';').map(guard).collect()
}
