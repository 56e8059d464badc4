//! A report for a terminal. It has no colour or other escapes, so it reads the same in a log.

use skilltrial_domain::{Caveat, text::one_line};

use crate::{
    SCRIPTED_NOTICE, Summary, by_skill,
    notice::scripted_mark,
    setups::{self, CROSSING_LEGEND, Crossing},
    table::{self, Placement},
    why::{WhySection, sections_on},
};

/// More tasks than this would scroll the verdict away; `report.md` has them all.
const MAX_TASK_ROWS: usize = 25;

/// The conclusion, the tables, and then the verdicts and gates, so that those stay on the screen.
pub fn terminal(summary: &Summary) -> String {
    let mark = scripted_mark(summary.scripted);
    let mut blocks = Vec::new();
    if summary.scripted {
        blocks.push(SCRIPTED_NOTICE.to_owned());
    }
    blocks.extend(notes(summary.warnings()));
    if let Some(conclusion) = &summary.conclusion {
        blocks.push(format!("{mark}{}", one_line(conclusion)));
    }
    blocks.extend(setups::differences(summary).map(|table| draw(&table)));
    blocks.extend(tables_by_task(summary));
    blocks.extend(tables_by_arm(summary));
    if let Some(table) = by_skill::table(summary) {
        blocks.push(format!("{}\n{}", draw(&table), by_skill::LEGEND));
    }
    blocks.extend(sections_on(summary.skill_arms()).iter().map(why));
    blocks.extend(notes(summary.remarks()));
    for sentence in summary.sentences_of(&Vec::from_iter(summary.skill_arms())) {
        blocks.push(format!("{mark}{}", one_line(sentence)));
    }
    for gate in &summary.gates {
        blocks.push(format!("{mark}{}", one_line(&gate.sentence())));
    }
    blocks.join("\n\n") + "\n"
}

fn why(WhySection { title, why }: &WhySection) -> String {
    let mut lines = vec![one_line(title)];
    for finding in &why.findings {
        lines.push(format!("- {}", one_line(&finding.text)));
        lines.push(format!("  See {}.", one_line(&finding.pair.to_string())));
    }
    for remark in &why.remarks {
        lines.push(format!("- {}", one_line(remark)));
    }
    lines.join("\n")
}

fn tables_by_task(summary: &Summary) -> Vec<String> {
    let mut tables = Vec::new();
    if (1..=MAX_TASK_ROWS).contains(&summary.tasks.len()) {
        tables.push(table::tasks(summary, summary.task_results.iter()));
    }
    tables.extend(table::cases(summary));
    let mut blocks = Vec::new();
    for table in tables {
        blocks.push(draw(&table::narrowed(table, summary)));
    }
    if !blocks.is_empty() {
        blocks.extend(table::key_to_columns(summary).as_deref().map(one_line));
    }
    blocks
}

/// Several tables, so that each fits in 80 columns beside short names.
fn tables_by_arm(summary: &Summary) -> Vec<String> {
    if summary.skills.is_empty() {
        return Vec::new();
    }
    let costs = draw(&table::arms(summary, &[Placement::Costs]));
    let mut blocks = vec![
        draw(&table::arms(summary, &[Placement::Results])),
        format!("{costs}\n{}", table::COST_LEGEND),
    ];
    if let Some(crossing) = Crossing::of(summary) {
        blocks.push(format!(
            "{}\n{CROSSING_LEGEND}",
            draw(&crossing.table(summary))
        ));
    }
    blocks.extend(table::decisions(summary).map(|table| draw(&table)));
    blocks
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
