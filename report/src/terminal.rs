//! A report for a terminal. It has no colour or other escapes, so it reads the same in a log.

use skilltrial_domain::text::one_line;

use crate::{SCRIPTED_NOTICE, Summary, table};

/// More tasks than this would scroll the verdict away; `report.md` has them all.
const MAX_TASK_ROWS: usize = 25;

/// The tables, and last the verdicts, where the eye comes to rest.
pub fn terminal(summary: &Summary) -> String {
    let mut blocks = Vec::from_iter(summary.scripted.then(|| SCRIPTED_NOTICE.to_owned()));
    if (1..=MAX_TASK_ROWS).contains(&summary.tasks.len()) {
        blocks.push(draw(&table::tasks(summary, summary.task_results.iter())));
    }
    blocks.extend(table::cases(summary).map(|cases| draw(&cases)));
    if !summary.skills.is_empty() {
        // Two tables, so that each fits in 80 columns.
        blocks.push(draw(&table::arms(summary, table::RESULTS)));
        blocks.push(format!(
            "{}\n{}",
            draw(&table::arms(summary, table::COSTS)),
            table::LEGEND
        ));
    }
    let caveats = summary.warnings().chain(summary.remarks());
    let notes: Vec<_> = caveats
        .map(|caveat| format!("Note: {}", one_line(&caveat.message)))
        .collect();
    blocks.extend((!notes.is_empty()).then(|| notes.join("\n")));
    let mark = if summary.scripted { "[scripted] " } else { "" };
    let sentences = summary
        .skills
        .iter()
        .filter_map(|arm| arm.sentence.as_deref());
    blocks.extend(sentences.map(|sentence| format!("{mark}{}", one_line(sentence))));
    blocks.join("\n\n") + "\n"
}

/// Draws a header and rows in columns.
pub fn draw(cells: &[Vec<String>]) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.add_rows(
        cells
            .iter()
            .map(|row| row.iter().map(|cell| one_line(cell))),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
