//! The report and the rules, for people.

use std::collections::HashSet;

use skilltrial_domain::text::{counted, one_line};

use crate::{LintReport, Severity, SkillLint, rules};

impl LintReport {
    /// Each skill's score and findings, and then the totals. Nothing in it acts on a terminal.
    pub fn terminal(&self) -> String {
        let mut text: String = self.skills.iter().map(describe).collect();
        for skipped in &self.skipped {
            text += &format!("Skipped {}\n", one_line(skipped));
        }
        let totals = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| counted(self.count(severity), severity.name()));
        text + &format!(
            "{}: {}\n",
            counted(self.skills.len(), "file"),
            totals.join(", ")
        )
    }
}

fn describe(skill: &SkillLint) -> String {
    let path = one_line(&skill.path);
    let tokens = counted(skill.tokens, "token");
    let mut text = format!("{path}: {:.1} of 10, about {tokens}\n", skill.score);
    let mut explained = HashSet::new();
    for finding in &skill.findings {
        let line = finding.line;
        let severity = finding.severity.name();
        text += &format!(
            "{line:>6}  {severity:<7}  {}: {}\n",
            finding.rule, finding.message
        );
        if explained.insert(finding.rule) {
            text += &format!("{:17}fix: {}\n", "", finding.fix);
        }
    }
    text + "\n"
}

/// Every rule's id, severity and summary, in columns under the name of its family.
pub fn rules_table() -> String {
    let width = rules()
        .iter()
        .map(|rule| rule.id.len())
        .max()
        .unwrap_or_default();
    let mut tables = Vec::new();
    for family in rules().chunk_by(|one, next| one.family == next.family) {
        let mut table = format!("{:?}\n", family[0].family);
        for rule in family {
            let severity = rule.severity.name();
            table += &format!("  {:width$}  {severity:<7}  {}\n", rule.id, rule.summary);
        }
        tables.push(table);
    }
    tables.join("\n")
}
