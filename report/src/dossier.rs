//! The findings of a study of several runs, laid out once for a terminal, Markdown and a page.

use serde::Serialize;
use skilltrial_domain::{
    Caveat, Gravity,
    text::{one_line, printable},
};

use crate::{
    Estimate, GenerationCost, NOTIONAL_NOTICE, SCRIPTED_NOTICE, Verdict, draw,
    markdown::{table_lines, text},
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
    /// The doubts about it.
    pub caveats: Vec<Caveat>,
    /// All that bears it out. Those with nothing in them are left out.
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

/// One part of a [`Dossier`].
#[derive(Clone, Debug)]
pub struct Block {
    pub(crate) title: String,
    pub(crate) legend: String,
    pub(crate) body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Table(Vec<Vec<String>>),
    Effects(f64, Vec<Effect>),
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
        let header = header.iter().map(ToString::to_string).collect();
        Self::new(
            title,
            Body::Table([header].into_iter().chain(rows).collect()),
        )
    }

    /// A forest plot, which only the page has.
    pub fn effects(title: &str, margin: f64, effects: impl Iterator<Item = Effect>) -> Self {
        Self::new(title, Body::Effects(margin, effects.collect()))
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

    pub(crate) fn is_empty(&self) -> bool {
        match &self.body {
            Body::Table(rows) => rows.len() < 2,
            Body::Effects(_, effects) => effects.is_empty(),
            Body::List(items) | Body::Links(items) => items.is_empty(),
            Body::Diff(diff) => diff.is_empty(),
        }
    }
}

impl Dossier {
    /// Puts the caveats where a reader meets them. A grave one takes the finding's place.
    #[must_use]
    pub fn with_caveats(mut self, caveats: Vec<Caveat>) -> Self {
        let (slight, mut weighty): (Vec<_>, Vec<_>) = caveats
            .iter()
            .partition(|caveat| caveat.code.gravity() == Gravity::Informs);
        // One that concerns a single arm of a run leaves the other arms' findings standing.
        if let Some(place) = weighty
            .iter()
            .position(|caveat| caveat.voids && caveat.arm.is_none())
        {
            let grave = weighty.remove(place);
            let tone = if grave.code.invalidates() {
                Verdict::Invalid
            } else {
                Verdict::Inconclusive
            };
            let badge = "no verdict".to_owned();
            self.headline = Headline {
                tone,
                badge,
                text: grave.message.clone(),
                remarks: Vec::new(),
            };
        }
        self.headline
            .remarks
            .splice(..0, weighty.iter().map(|caveat| caveat.message.clone()));
        self.blocks.push(Block::list(
            "Notes",
            slight.iter().map(|caveat| caveat.message.clone()),
        ));
        Self { caveats, ..self }
    }

    pub(crate) fn notices(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let scripted = self.cost.scripted.then_some(("scripted", SCRIPTED_NOTICE));
        scripted
            .into_iter()
            .chain(self.cost.notional.then_some(("notional", NOTIONAL_NOTICE)))
    }

    pub(crate) fn filled_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !block.is_empty())
    }

    fn finding(&self) -> String {
        let mark = if self.cost.scripted {
            "[scripted] "
        } else {
            ""
        };
        format!("{mark}{}", self.headline.text)
    }

    /// The blocks, and last the finding, where the eye comes to rest.
    pub fn terminal(&self) -> String {
        let mut parts = Vec::from_iter(self.notices().map(|(_, notice)| notice.to_owned()));
        for Block {
            title,
            legend,
            body,
        } in self.filled_blocks()
        {
            let body = match body {
                Body::Table(rows) => draw(rows),
                Body::List(items) => lines(items, |item| format!("- {}", one_line(item))),
                _ => continue,
            };
            parts.push(format!("{}\n{body}\n{}", one_line(title), one_line(legend)));
        }
        parts.push(lines(&self.headline.remarks, |remark| {
            format!("Note: {}", one_line(remark))
        }));
        parts.push(one_line(&self.finding()));
        paragraphs(&parts)
    }

    /// For a file.
    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("# skilltrial: {}", text(&self.title))];
        parts.extend(self.notices().map(|(_, notice)| format!("> {notice}")));
        parts.extend([
            text(&self.facts.join(" · ")),
            format!("**{}**", text(&self.finding())),
        ]);
        parts.extend(self.headline.remarks.iter().map(|remark| text(remark)));
        for Block {
            title,
            legend,
            body,
        } in self.filled_blocks()
        {
            let body = match body {
                Body::Table(rows) => Vec::from_iter(table_lines(rows)).join("\n"),
                Body::List(items) => lines(items, |item| format!("- {}", text(item))),
                // Indented, since a diff may hold any fence.
                Body::Diff(diff) => diff.lines().map(|line| format!("    {line}\n")).collect(),
                _ => continue,
            };
            parts.extend([format!("## {}", text(title)), text(legend), body]);
        }
        paragraphs(&parts)
    }
}

fn lines(items: &[String], write: impl Fn(&String) -> String) -> String {
    Vec::from_iter(items.iter().map(write)).join("\n")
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

    #[test]
    fn a_skills_text_stays_text_and_a_script_is_named_in_every_form() {
        let hostile = || "</script><img src=x>\u{1b}[2J @you\n```\n# Loud".to_owned();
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
