//! How the set-ups of a run's arms differ, and whether they make a crossed design.

use serde::Serialize;
use skilltrial_domain::{ArmKey, text::one_line};

use crate::{
    ArmSummary, Summary,
    figures::{self, NO_FIGURE, or_dash},
    table::Table,
};

/// The arms of a crossed design, with one key's values across and the other keys' down.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Crossing {
    row_keys: Vec<&'static str>,
    column_key: &'static str,
    columns: Vec<String>,
    rows: Vec<CrossingRow>,
}

#[derive(Debug, Serialize)]
struct CrossingRow {
    values: Vec<String>,
    /// For each column, an index into the summary's arms.
    arms: Vec<Option<usize>>,
}

pub(crate) const CROSSING_LEGEND: &str = "Each cell has an arm's pass rate, its mean cost per \
    trial, and its decision against the baseline. `skilltrial report --baseline ARM` decides \
    against another arm.";

fn value_of(arm: &ArmSummary, key: ArmKey) -> String {
    let value = arm.setup.get(key.name());
    one_line(value.map_or(key.word_for_unset(), String::as_str))
}

/// A key's values, the baseline's first.
fn values_of(summary: &Summary, key: ArmKey) -> Vec<String> {
    let mut values: Vec<_> = summary
        .skills
        .iter()
        .map(|arm| value_of(arm, key))
        .collect();
    let first = values.first().cloned();
    values.sort_by_key(|value| (Some(value) != first.as_ref(), value.clone()));
    values.dedup();
    values
}

fn differing_keys(summary: &Summary) -> Vec<ArmKey> {
    let mut keys = ArmKey::ALL.to_vec();
    keys.retain(|key| differ_in(summary, *key));
    keys
}

/// Whether some arms have another value for that key than others.
pub(crate) fn differ_in(summary: &Summary, key: ArmKey) -> bool {
    let mut values = summary.skills.iter().map(|arm| arm.setup.get(key.name()));
    let first = values.next();
    values.any(|value| Some(value) != first)
}

/// A row for each arm, and a column for each key in which they differ. `None` if there is none.
pub(crate) fn differences(summary: &Summary) -> Option<Table> {
    let keys = differing_keys(summary);
    if keys.is_empty() {
        return None;
    }
    let mut header = vec!["Arm".to_owned()];
    header.extend(keys.iter().map(|key| key.label().to_owned()));
    let mut table = vec![header];
    for arm in &summary.skills {
        let mut cells = vec![arm.skill.clone()];
        cells.extend(keys.iter().map(|key| value_of(arm, *key)));
        table.push(cells);
    }
    Some(table)
}

impl Crossing {
    /// `None` unless two keys or more vary, and most of their combinations have an arm.
    pub fn of(summary: &Summary) -> Option<Self> {
        let mut keys = differing_keys(summary);
        let column_key = keys.pop()?;
        let columns = values_of(summary, column_key);
        let mut rows: Vec<CrossingRow> = Vec::new();
        for (index, arm) in summary.skills.iter().enumerate() {
            let values: Vec<_> = keys.iter().map(|key| value_of(arm, *key)).collect();
            if rows.iter().all(|row| row.values != values) {
                rows.push(CrossingRow {
                    values: values.clone(),
                    arms: vec![None; columns.len()],
                });
            }
            let row = rows.iter_mut().find(|row| row.values == values)?;
            let column = columns
                .iter()
                .position(|value| *value == value_of(arm, column_key))?;
            if row.arms[column].replace(index).is_some() {
                return None;
            }
        }
        let cells = rows.len() * columns.len();
        if rows.len() < 2 || summary.skills.len() * 4 <= cells * 3 {
            return None;
        }
        let orders: Vec<_> = keys.iter().map(|key| values_of(summary, *key)).collect();
        rows.sort_by_cached_key(|row| positions(&row.values, &orders));
        Some(Self {
            row_keys: keys.iter().map(|key| key.label()).collect(),
            column_key: column_key.label(),
            columns,
            rows,
        })
    }

    /// It as plain cells.
    pub fn table(&self, summary: &Summary) -> Table {
        let mut header: Vec<_> = self.row_keys.iter().map(ToString::to_string).collect();
        for column in &self.columns {
            header.push(format!("{}: {column}", self.column_key));
        }
        let mut table = vec![header];
        for row in &self.rows {
            let mut cells = row.values.clone();
            for index in &row.arms {
                cells.push(or_dash(*index, |index| {
                    cell(&summary.skills[index], summary)
                }));
            }
            table.push(cells);
        }
        table
    }
}

/// Where each of `values` comes among those of its key.
fn positions(values: &[String], orders: &[Vec<String>]) -> Vec<Option<usize>> {
    let pairs = values.iter().zip(orders);
    pairs
        .map(|(value, order)| order.iter().position(|known| known == value))
        .collect()
}

fn cell(arm: &ArmSummary, summary: &Summary) -> String {
    let decision = match arm.comparison.decision {
        Some(decision) => decision.name(),
        None if arm.skill == summary.baseline => "baseline",
        None => NO_FIGURE,
    };
    format!(
        "{}, {}, {decision}",
        or_dash(arm.pass_rate, figures::percent),
        or_dash(arm.cost_mean, figures::dollars)
    )
}
