//! `report.md`.

use skilltrial_domain::text::one_line;

use crate::{SCRIPTED_NOTICE, Summary, table};

/// The whole report, the verdict first.
pub fn markdown(summary: &Summary) -> String {
    let mut blocks =
        vec![format!("# skilltrial: {}", text(summary.run_id.as_deref().unwrap_or("report")))];
    blocks.extend(summary.scripted.then(|| format!("> **{SCRIPTED_NOTICE}**")));
    blocks.extend(summary.skills.iter().filter_map(|arm| Some(text(arm.sentence.as_ref()?))));
    blocks.extend([
        draw(&table::arms(summary, &[table::RESULTS, table::COSTS].concat())),
        table::LEGEND.to_owned(),
    ]);
    blocks.extend(table::cases(summary).map(|cases| draw(&cases)));
    let set_up = [("Agent", &summary.agent), ("Model", &summary.model)];
    let facts =
        set_up.iter().filter_map(|(label, value)| Some(format!("{label}: {}.", value.as_ref()?)));
    let bullets: Vec<_> = facts
        .chain(summary.notes.iter().cloned())
        .map(|note| format!("- {}", text(&note)))
        .collect();
    blocks.extend((!bullets.is_empty()).then(|| bullets.join("\n")));
    blocks.extend(["## Details".to_owned(), draw(&table::details(summary))]);
    blocks.extend(["## Passes by task".to_owned(), draw(&table::tasks(summary))]);
    blocks.join("\n\n") + "\n"
}

fn draw(table: &table::Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines: Vec<_> =
        table.iter().map(|row| line(row.iter().map(|cell| text(cell)).collect())).collect();
    lines.insert(1, line(vec!["---".to_owned(); table[0].len()]));
    lines.join("\n")
}

/// Keeps a name or an error from becoming markup, a link or a mention.
fn text(raw: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(raw).chars() {
        if "\\`*_~<>|#&$!".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        if character == '@' {
            escaped.push('\u{2060}');
        }
    }
    escaped.replace("](", "]\\(").replace("]:", "]\\:").replace("://", "\\://")
}
