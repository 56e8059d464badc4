//! The findings of a study of several runs, laid out once for a terminal, Markdown and a page.

use serde::Serialize;
use skilltrial_domain::{
    Caveat, Gravity,
    text::{one_line, printable},
};

use crate::{
    Estimate, GenerationCost, Verdict, draw,
    markdown::{table_lines, text},
    notice::{notices, scripted_mark},
    table::{self, Table},
    terminal::note,
};

/// A study's findings. Every text in it may be untrusted.
#[derive(Clone, Debug)]
pub struct Dossier {
    /// What it is of.
    pub title: String,
    /// Short facts, such as the agent and the number of trials.
    pub facts: Vec<String>,
    /// What it cost, and whether a script or a subscription had a part in it.
    pub cost: GenerationCost,
    /// The finding.
    pub headline: Headline,
    /// The caveats on it.
    pub caveats: Vec<Caveat>,
    /// The evidence for it. Empty blocks are left out.
    pub blocks: Vec<Block>,
}

/// A study's finding in a sentence.
#[derive(Clone, Debug, Serialize)]
pub struct Headline {
    /// The verdict whose colour it takes.
    pub tone: Verdict,
    /// A word or two.
    pub badge: String,
    /// The sentence.
    pub text: String,
    /// What limits it.
    pub remarks: Vec<String>,
}

impl Headline {
    fn voided_by(caveat: &Caveat) -> Self {
        let tone = if caveat.code.invalidates() {
            Verdict::Invalid
        } else {
            Verdict::Inconclusive
        };
        Self {
            tone,
            badge: "no verdict".to_owned(),
            text: caveat.message.clone(),
            remarks: Vec::new(),
        }
    }
}

/// One difference in a plot.
#[derive(Clone, Debug)]
pub struct Effect {
    /// What it is of.
    pub label: String,
    /// A word for it.
    pub badge: String,
    /// The verdict whose colour it takes.
    pub tone: Verdict,
    /// The difference.
    pub estimate: Estimate,
}

/// Counts of what was expected against what happened. A row and a column of one index agree.
#[derive(Clone, Debug, Serialize)]
pub struct Matrix {
    /// The names of what was expected.
    pub rows: Vec<String>,
    /// The names of what happened.
    pub columns: Vec<String>,
    /// The row, the column and the count of each cell that is not zero.
    pub cells: Vec<[usize; 3]>,
}

/// One part of a [`Dossier`].
#[derive(Clone, Debug)]
pub struct Block {
    pub(crate) title: String,
    pub(crate) legend: String,
    pub(crate) body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Table(Table),
    Effects { margin: f64, effects: Vec<Effect> },
    Matrix(Matrix),
    List(Vec<String>),
    Diff(String),
    Links(Vec<String>),
}

impl Block {
    fn new(title: &str, body: Body) -> Self {
        Self {
            title: title.to_owned(),
            legend: String::new(),
            body,
        }
    }

    /// A table, whose first column names its rows.
    pub fn table(title: &str, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let mut table = vec![table::row(header)];
        table.extend(rows);
        Self::new(title, Body::Table(table))
    }

    /// A forest plot, which only the page has.
    pub fn effects(title: &str, margin: f64, effects: impl Iterator<Item = Effect>) -> Self {
        let effects = effects.collect();
        Self::new(title, Body::Effects { margin, effects })
    }

    /// A confusion matrix, which only the page has.
    pub fn matrix(title: &str, matrix: Matrix) -> Self {
        Self::new(title, Body::Matrix(matrix))
    }

    /// Sentences.
    pub fn list(title: &str, items: impl IntoIterator<Item = String>) -> Self {
        Self::new(title, Body::List(items.into_iter().collect()))
    }

    /// A unified diff, which a terminal goes without.
    pub fn diff(title: &str, diff: &str) -> Self {
        Self::new(title, Body::Diff(printable(diff)))
    }

    /// Links to the reports in these folders below the dossier's own, which only the page has.
    pub fn runs(title: &str, folders: impl IntoIterator<Item = String>) -> Self {
        Self::new(title, Body::Links(folders.into_iter().collect()))
    }

    /// The same, with a line on how to read it.
    #[must_use]
    pub fn explained(self, legend: impl Into<String>) -> Self {
        Self {
            legend: legend.into(),
            ..self
        }
    }

    fn is_empty(&self) -> bool {
        match &self.body {
            Body::Table(rows) => rows.len() < 2,
            Body::Effects { effects, .. } => effects.is_empty(),
            Body::Matrix(matrix) => matrix.cells.is_empty(),
            Body::List(items) | Body::Links(items) => items.is_empty(),
            Body::Diff(diff) => diff.is_empty(),
        }
    }
}

impl Dossier {
    /// Puts the caveats where a reader meets them. One that voids the study replaces the finding.
    #[must_use]
    pub fn with_caveats(mut self, caveats: Vec<Caveat>) -> Self {
        let mut remarks = Vec::new();
        let mut notes = Vec::new();
        let mut is_voided = false;
        for caveat in &caveats {
            if caveat.code.gravity() == Gravity::Informs {
                notes.push(caveat.message.clone());
            } else if caveat.voids && caveat.arm.is_none() && !is_voided {
                // One that concerns a single arm leaves the other arms' findings standing.
                self.headline = Headline::voided_by(caveat);
                is_voided = true;
            } else {
                remarks.push(caveat.message.clone());
            }
        }
        remarks.append(&mut self.headline.remarks);
        self.headline.remarks = remarks;
        self.blocks.push(Block::list("Notes", notes));
        self.caveats = caveats;
        self
    }

    pub(crate) fn filled_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !block.is_empty())
    }

    fn finding(&self) -> String {
        let mark = scripted_mark(self.cost.scripted);
        format!("{mark}{}", self.headline.text)
    }

    /// The blocks, and then the finding, so that it stays on the screen.
    pub fn terminal(&self) -> String {
        let mut parts = notices(self.cost.scripted, self.cost.notional);
        for block in self.filled_blocks() {
            let body = match &block.body {
                Body::Table(rows) => draw(rows),
                Body::List(items) => lines(items, |item| format!("- {}", one_line(item))),
                Body::Diff(_) | Body::Effects { .. } | Body::Matrix(_) | Body::Links(_) => continue,
            };
            let title = one_line(&block.title);
            parts.push(format!("{title}\n{body}\n{}", one_line(&block.legend)));
        }
        parts.push(lines(&self.headline.remarks, note));
        parts.push(one_line(&self.finding()));
        paragraphs(&parts)
    }

    /// For a file.
    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("# skilltrial: {}", text(&self.title))];
        for notice in notices(self.cost.scripted, self.cost.notional) {
            parts.push(format!("> {notice}"));
        }
        parts.push(text(&self.facts.join(" · ")));
        parts.push(format!("**{}**", text(&self.finding())));
        parts.extend(self.headline.remarks.iter().map(|remark| text(remark)));
        for block in self.filled_blocks() {
            let body = match &block.body {
                Body::Table(rows) => Vec::from_iter(table_lines(rows)).join("\n"),
                Body::List(items) => lines(items, |item| format!("- {}", text(item))),
                // Indented, since a diff may hold any fence.
                Body::Diff(diff) => diff.lines().map(|line| format!("    {line}\n")).collect(),
                Body::Effects { .. } | Body::Matrix(_) | Body::Links(_) => continue,
            };
            parts.push(format!("## {}", text(&block.title)));
            parts.push(text(&block.legend));
            parts.push(body);
        }
        paragraphs(&parts)
    }
}

fn lines(items: &[String], write: impl Fn(&str) -> String) -> String {
    Vec::from_iter(items.iter().map(|item| write(item))).join("\n")
}

fn paragraphs(parts: &[String]) -> String {
    let filled = parts
        .iter()
        .map(|part| part.trim_end())
        .filter(|part| !part.is_empty());
    Vec::from_iter(filled).join("\n\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hostile() -> String {
        "</script><img src=x>\u{1b}[2J @you\n```\n# Loud".to_owned()
    }

    #[test]
    fn a_skills_text_stays_text_and_a_script_is_named_in_every_form() {
        let headline = Headline {
            tone: Verdict::Helps,
            badge: hostile(),
            text: hostile(),
            remarks: vec![hostile()],
        };
        let blocks = vec![
            Block::table(&hostile(), &["A"], [vec![hostile()]].into_iter()).explained(hostile()),
            Block::list("List", [hostile()]),
            Block::list("Nothing", []),
        ];
        let cost = GenerationCost {
            scripted: true,
            ..GenerationCost::default()
        };
        let mut dossier = Dossier {
            title: hostile(),
            facts: vec![hostile()],
            cost,
            headline,
            caveats: Vec::new(),
            blocks,
        };
        assert!(
            !dossier.markdown().contains("<img src=x>") && !dossier.markdown().contains("@you")
        );
        dossier.blocks.push(Block::diff("Diff", &hostile()));
        for output in [dossier.terminal(), dossier.markdown(), dossier.html()] {
            assert!(output.contains("SCRIPTED MODEL") && !output.contains("\"Nothing\""));
            assert!(!output.contains('\u{1b}') && !output.contains("\n# Loud"));
        }
        assert!(!dossier.html().contains("<img src=x>"));
    }
}
