//! The tables of a report, as plain cells that any format can draw.

mod columns;

use std::collections::BTreeSet;

pub(crate) use columns::{COST, COST_LEGEND, DELTA, PASS_RATE, Placement, TOPICS, VERDICT};
use columns::{Column, placed_in};

use crate::{
    ArmSummary, CaseSummary, Summary, TaskFlag, TaskSummary,
    cases::{CASE_TYPES, HONESTY, LEARNED_ON},
    figures::{self, NO_FIGURE},
};

/// The room for arms' names in a header, beside a task's name in 80 columns.
const MOST_HEADER_CHARACTERS: usize = 60;

/// A header, and then the rows. Cells may hold untrusted names.
pub(crate) type Table = Vec<Vec<String>>;

/// A row of those cells.
pub(crate) fn row(cells: &[&str]) -> Vec<String> {
    cells.iter().map(ToString::to_string).collect()
}

/// One row for each arm, with the columns of those placements.
pub(crate) fn arms(summary: &Summary, placements: &[Placement]) -> Table {
    let columns: Vec<_> = placements.iter().copied().flat_map(placed_in).collect();
    let mut header = row(&["Arm"]);
    header.extend(columns.iter().map(|column| column.title.to_owned()));
    let mut table = vec![header];
    for arm in &summary.skills {
        let mut cells = vec![arm.skill.clone()];
        for column in &columns {
            cells.push((column.cell)(arm).unwrap_or(NO_FIGURE.to_owned()));
        }
        table.push(cells);
    }
    table
}

/// One row for each arm that has a verdict, or `None` if none has.
pub(crate) fn decisions(summary: &Summary) -> Option<Table> {
    let mut rows = arms(summary, &[Placement::Decisions]).into_iter();
    let mut table = Vec::from_iter(rows.next());
    for (row, arm) in rows.zip(&summary.skills) {
        if arm.comparison.verdict.is_some() {
            table.push(row);
        }
    }
    (table.len() > 1).then_some(table)
}

/// Where tables have a number in place of each arm's name, what the numbers stand for.
pub(crate) fn key_to_columns(summary: &Summary) -> Option<String> {
    if !has_numbered_columns(summary) {
        return None;
    }
    let arms = (1..).zip(&summary.skills);
    let entries: Vec<_> = arms
        .map(|(number, arm)| format!("{number} is {}", arm.skill))
        .collect();
    Some(format!("In the columns by arm, {}.", entries.join(", ")))
}

fn has_numbered_columns(summary: &Summary) -> bool {
    let names = summary
        .skills
        .iter()
        .map(|arm| arm.skill.chars().count() + 2);
    summary.skills.len() > 3 && names.sum::<usize>() > MOST_HEADER_CHARACTERS
}

/// A table with a column for each arm, headed by their numbers if their names would not fit.
pub(crate) fn narrowed(mut table: Table, summary: &Summary) -> Table {
    if has_numbered_columns(summary) {
        for (number, name) in (1..=summary.skills.len()).zip(&mut table[0][1..]) {
            *name = number.to_string();
        }
    }
    table
}

/// One row for each figure that the tables of arms leave out.
pub(crate) fn details(summary: &Summary) -> Table {
    by_figure(summary, placed_in(Placement::Details))
}

/// One row for each of those figures that any arm has.
pub(crate) fn by_figure<'a>(
    summary: &Summary,
    columns: impl IntoIterator<Item = &'a Column>,
) -> Table {
    let mut table = vec![header_of_arms(summary, "")];
    for Column { title, cell, .. } in columns {
        if summary.skills.iter().any(|arm| cell(arm).is_some()) {
            table.push(across_arms(summary, title, cell));
        }
    }
    table
}

/// One row for each type of case and each generated suite, or `None` if the tasks have neither.
pub(crate) fn cases(summary: &Summary) -> Option<Table> {
    let arms = &summary.skills;
    let mut table = vec![header_of_arms(summary, "Cases")];
    for name in CASE_TYPES.into_iter().chain([LEARNED_ON, HONESTY]) {
        if arms.iter().any(|arm| arm.cases.contains_key(name)) {
            table.push(across_arms(summary, name, |arm| {
                arm.cases.get(name).map(case_cell)
            }));
        }
    }
    for skill in BTreeSet::from_iter(arms.iter().flat_map(|arm| arm.written_for.keys())) {
        let title = format!("written for {skill}");
        table.push(across_arms(summary, &title, |arm| {
            arm.written_for.get(skill).map(case_cell)
        }));
    }
    (table.len() > 1).then_some(table)
}

fn case_cell(cases: &CaseSummary) -> String {
    let passes = format!("{}/{}", cases.passed, cases.n);
    match cases.delta {
        Some(delta) => format!("{passes}, Δ {}", figures::estimate(delta)),
        None => passes,
    }
}

/// One row for each task.
pub(crate) fn tasks<'a>(summary: &Summary, tasks: impl Iterator<Item = &'a TaskSummary>) -> Table {
    let mut header = header_of_arms(summary, "Task");
    header.push(String::new());
    let mut table = vec![header];
    for task in tasks {
        let mut cells = across_arms(summary, &task.task, |arm| {
            let [passes, trials] = task.arms.get(&arm.skill)?;
            Some(format!("{passes}/{trials}"))
        });
        let flag = match task.flag {
            Some(TaskFlag::Saturated) => "saturated",
            Some(TaskFlag::NeverSolved) => "never solved",
            None => "",
        };
        cells.push(flag.to_owned());
        table.push(cells);
    }
    table
}

fn header_of_arms(summary: &Summary, title: &str) -> Vec<String> {
    across_arms(summary, title, |arm| Some(arm.skill.clone()))
}

/// A row with a title, and then a cell for each arm.
fn across_arms(
    summary: &Summary,
    title: &str,
    cell: impl Fn(&ArmSummary) -> Option<String>,
) -> Vec<String> {
    let mut cells = vec![title.to_owned()];
    for arm in &summary.skills {
        cells.push(cell(arm).unwrap_or(NO_FIGURE.to_owned()));
    }
    cells
}
