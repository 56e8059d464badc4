//! A report for a terminal. It has no colour or other escapes, so it reads the same in a log.

use skilltrial_domain::{Caveat, text::one_line};

use crate::{
    SCRIPTED_NOTICE, Summary,
    notice::scripted_mark,
    table::{self, Placement},
};

/// More tasks than this would scroll the verdict away; `report.md` has them all.
const MAX_TASK_ROWS: usize = 25;

/// The tables, and then the verdicts, so that those stay on the screen.
pub fn terminal(summary: &Summary) -> String {
    let mut blocks = Vec::new();
    if summary.scripted {
        blocks.push(SCRIPTED_NOTICE.to_owned());
    }
    if (1..=MAX_TASK_ROWS).contains(&summary.tasks.len()) {
        blocks.push(draw(&table::tasks(summary, summary.task_results.iter())));
    }
    if let Some(cases) = table::cases(summary) {
        blocks.push(draw(&cases));
    }
    if !summary.skills.is_empty() {
        // Two tables, so that each fits in 80 columns.
        blocks.push(draw(&table::arms(summary, &[Placement::Results])));
        let costs = draw(&table::arms(summary, &[Placement::Costs]));
        blocks.push(format!("{costs}\n{}", table::COST_LEGEND));
    }
    if let Some(notes) = notes(summary.warnings().chain(summary.remarks())) {
        blocks.push(notes);
    }
    let mark = scripted_mark(summary.scripted);
    for arm in &summary.skills {
        if let Some(sentence) = &arm.sentence {
            blocks.push(format!("{mark}{}", one_line(sentence)));
        }
    }
    blocks.join("\n\n") + "\n"
}

/// A line for each caveat, or `None` if there are none.
pub(crate) fn notes<'a>(caveats: impl Iterator<Item = &'a Caveat>) -> Option<String> {
    let lines: Vec<_> = caveats.map(|caveat| note(&caveat.message)).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

pub(crate) fn note(text: &str) -> String {
    format!("Note: {}", one_line(text))
}

/// Draws a header and rows in columns.
pub fn draw(cells: &[Vec<String>]) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    for row in cells {
        table.add_row(row.iter().map(|cell| one_line(cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
