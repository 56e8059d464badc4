//! `lint`'s findings, in the form of every other report.

use skilltrial_domain::text::counted;
use skilltrial_lint::{LintReport, Severity, SkillLint};
use skilltrial_report::{Block, Dossier, GenerationCost, Headline, Verdict};

/// The skills by rising score, each with its findings.
pub fn lint_dossier(report: &LintReport) -> Dossier {
    let mut skills: Vec<_> = report.skills.iter().collect();
    skills.sort_by(|a, b| a.score.total_cmp(&b.score));
    let rows = skills.iter().copied().map(score_row);
    let mut blocks = vec![
        Block::table("Scores", &["Skill", "Of 10", "Findings", "Tokens"], rows),
        Block::list("Not searched", report.skipped.clone()),
    ];
    blocks.extend(skills.into_iter().map(findings_block));
    Dossier {
        caveats: Vec::new(),
        title: "lint".to_owned(),
        facts: Vec::new(),
        cost: GenerationCost::default(),
        headline: headline(report),
        blocks,
    }
}

fn score_row(skill: &SkillLint) -> Vec<String> {
    vec![
        skill.path.clone(),
        format!("{:.1}", skill.score),
        skill.findings.len().to_string(),
        format!("~{}", skill.tokens),
    ]
}

fn findings_block(skill: &SkillLint) -> Block {
    let lines = skill.findings.iter().map(|finding| {
        format!(
            "Line {}, {}: {} ({}). Fix: {}",
            finding.line,
            finding.severity.name(),
            finding.message,
            finding.rule,
            finding.fix
        )
    });
    Block::list(&skill.path, lines)
}

fn headline(report: &LintReport) -> Headline {
    let errors = count_of(report, Severity::Error);
    let warnings = count_of(report, Severity::Warning);
    let notes = count_of(report, Severity::Note);
    let (tone, badge) = if report.has_errors() {
        (Verdict::Hurts, "errors")
    } else {
        (Verdict::Equivalent, "no error")
    };
    Headline {
        tone,
        badge: badge.to_owned(),
        text: format!(
            "{errors}, {warnings} and {notes} in {}.",
            counted(report.skills.len(), "skill")
        ),
        remarks: vec![
            "This judges the text alone. Only a run can show whether a skill helps.".to_owned(),
        ],
    }
}

fn count_of(report: &LintReport, severity: Severity) -> String {
    counted(report.count(severity), severity.name())
}
