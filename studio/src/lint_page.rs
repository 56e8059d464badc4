//! `lint`'s findings, in the form of every other report.

use skilltrial_domain::text::counted;
use skilltrial_lint::{LintReport, Severity, SkillLint};
use skilltrial_report::{Block, Dossier, GenerationCost, Headline, Verdict};

/// The skills by rising score, each with its findings.
pub fn lint_dossier(report: &LintReport) -> Dossier {
    let mut skills = Vec::from_iter(&report.skills);
    skills.sort_by(|a, b| a.score.total_cmp(&b.score));
    let row = |it: &&SkillLint| {
        vec![
            it.path.clone(),
            format!("{:.1}", it.score),
            it.findings.len().to_string(),
            format!("~{}", it.tokens),
        ]
    };
    let findings = skills.iter().map(|skill| {
        let lines = skill.findings.iter().map(|it| {
            format!(
                "Line {}, {}: {} ({}). Fix: {}",
                it.line,
                it.severity.name(),
                it.message,
                it.rule,
                it.fix
            )
        });
        Block::list(&skill.path, lines)
    });
    let table = Block::table(
        "Scores",
        &["Skill", "Of 10", "Findings", "Tokens"],
        skills.iter().map(row),
    );
    let blocks = [table, Block::list("Not searched", report.skipped.clone())]
        .into_iter()
        .chain(findings)
        .collect();
    let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|it| counted(report.count(it), it.name()));
    let (tone, badge) = if report.has_errors() {
        (Verdict::Hurts, "errors")
    } else {
        (Verdict::Equivalent, "no error")
    };
    let headline = Headline {
        tone,
        badge: badge.to_owned(),
        text: format!(
            "{errors}, {warnings} and {notes} in {}.",
            counted(skills.len(), "skill")
        ),
        remarks: vec!["This judges the text alone. Whether a skill helps takes a run.".to_owned()],
    };
    Dossier {
        caveats: Vec::new(),
        title: "lint".to_owned(),
        facts: Vec::new(),
        cost: GenerationCost::default(),
        headline,
        blocks,
    }
}
