//! Finds what would keep a skill from loading or from being followed, with no model or network.
//!
//! ```no_run
//! let report = skilltrial_lint::lint(&["skills".into()], &Default::default())?;
//! print!("{}", report.terminal());
//! # Ok::<(), skilltrial_domain::Problem>(())
//! ```

mod checks;
mod discover;
mod document;
mod findings;
mod header;
mod layout;
mod markdown;
mod paths;
mod pattern;
mod report;
mod rules;
mod sarif;
mod score;
mod secrets;
mod substance;
mod terminal;

use std::path::PathBuf;

pub use report::{Dimension, Finding, LintReport, Prediction, Risk, Severity, SkillLint};
pub use rules::{Family, Rule, rules};
use skilltrial_domain::{
    Problem,
    text::{clip, printable},
};
pub use terminal::rules_table;

use crate::{
    discover::Target, document::Document, findings::Findings, layout::Layout, rules::Id,
    score::Scores, substance::Substance,
};

/// The most characters of a description that a report repeats.
const MAX_SHOWN_DESCRIPTION: usize = 2000;

/// How to lint.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LintOptions {
    /// The ids of the rules to switch off.
    pub disabled: Vec<String>,
}

impl LintOptions {
    /// Options that switch these rules off.
    pub fn disabling(rules: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            disabled: rules.into_iter().map(Into::into).collect(),
        }
    }
}

/// Lints each file that `paths` name, and every skill in each folder.
///
/// It fails on an unknown rule, a path with no skill, or a folder past the limits. A file that
/// can't be read is a finding.
pub fn lint(paths: &[PathBuf], options: &LintOptions) -> Result<LintReport, Problem> {
    let disabled = options.disabled.iter().map(|id| Id::named(id));
    let disabled = disabled.collect::<Result<Vec<_>, _>>()?;
    let found = discover::search(paths)?;
    let mut layout = Layout::default();
    let skills = found
        .targets
        .iter()
        .map(|target| lint_one(target, &disabled, &mut layout));
    Ok(LintReport {
        format_version: 1,
        skills: skills.collect(),
        skipped: found.skipped,
    })
}

fn lint_one(target: &Target, disabled: &[Id], layout: &mut Layout) -> SkillLint {
    let mut findings = Findings::new(disabled);
    let (document, substance) = match target.read() {
        Ok(text) => {
            let document = Document::parse(&text, target.is_skill);
            let substance = checks::run(target, &document, layout, &mut findings);
            (document, substance)
        }
        Err(cause) => {
            findings.add(Id::Unreadable, 1, format!("The file {cause}."));
            (Document::parse("", false), Substance::default())
        }
    };
    let (findings, predictions) = findings.finish(&document);
    let scores = Scores::of(&findings, &predictions, substance.share());
    let name = document
        .header
        .name
        .clone()
        .unwrap_or_else(|| target.default_name());
    SkillLint {
        path: target.path.to_string_lossy().into_owned(),
        name: findings::excerpt(&name),
        description: printable(clip(&document.header.description, MAX_SHOWN_DESCRIPTION)),
        score: scores.overall,
        quality: scores.quality,
        best_practices: scores.best_practices,
        followability: scores.followability,
        substance: scores.substance,
        tokens: document::tokens(&document.text),
        findings,
        predictions,
    }
}
