//! What a lint returns.

use serde::Serialize;

/// The result of one lint. Serialised, it is what `--json` prints.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LintReport {
    /// Goes up when a field changes its meaning.
    pub format_version: u32,
    /// One for each file, in the order of the paths and then by name.
    pub skills: Vec<SkillLint>,
    /// The folders that were not searched, each with the reason.
    pub skipped: Vec<String>,
}

impl LintReport {
    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.count(Severity::Error) > 0
    }

    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        let findings = self.skills.iter().flat_map(|skill| &skill.findings);
        findings
            .filter(|finding| finding.severity == severity)
            .count()
    }
}

/// What was found in one skill or instructions file.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillLint {
    /// The file, by way of the path that was given.
    pub path: String,
    /// The name that it declares, or else its folder's. Instructions go by their file's name.
    pub name: String,
    /// Its description. Empty if it has none.
    pub description: String,
    /// 0 to 10: the three parts below, weighted 30, 30 and 40. An error caps it at 5.
    pub score: f64,
    /// 0 to 10: the specification, loading, content and references.
    pub quality: f64,
    /// 0 to 10: practices and safety.
    pub best_practices: f64,
    /// 0 to 100: how few failures are predicted.
    pub followability: f64,
    /// 0 to 1: how much real text it has. Each of the three parts is already multiplied by it.
    pub substance: f64,
    /// The size of the file, at four bytes a token.
    pub tokens: u64,
    /// By line.
    pub findings: Vec<Finding>,
    /// The likeliest first.
    pub predictions: Vec<Prediction>,
}

/// One place where a rule is broken.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The rule's id.
    pub rule: &'static str,
    /// The rule's severity.
    pub severity: Severity,
    /// The line of the file, from 1.
    pub line: u32,
    /// What is wrong, as one printable line.
    pub message: String,
    /// What to do about it.
    pub fix: &'static str,
    /// The side of the skill that it bears on.
    pub dimension: Dimension,
}

/// A guess at where an agent will fail to follow the skill, for a trial to test.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Prediction {
    /// The skill's own line, or its description, clipped.
    pub requirement: String,
    /// The line of the file, from 1.
    pub line: u32,
    /// `F1` to `F8`.
    pub failure_mode: &'static str,
    /// A prior that follows from `severity`. It is not a measured rate.
    pub probability: f64,
    /// How likely the failure is held to be.
    pub severity: Risk,
    /// Why it is expected.
    pub reason: String,
    /// What to do about it.
    pub recommendation: &'static str,
    /// The id of the rule that made it.
    pub check_name: &'static str,
}

/// How much a finding matters. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The skill is invalid or dangerous, or an agent will not load it.
    Error,
    /// Very likely a mistake.
    Warning,
    /// Advice, or a matter of taste.
    Note,
}

impl Severity {
    /// Its name in a terminal, JSON and SARIF.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// How likely a predicted failure is held to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Risk {
    /// A prior of 0.7.
    High,
    /// A prior of 0.4.
    Medium,
}

impl Risk {
    pub(crate) fn prior(self) -> f64 {
        match self {
            Self::High => 0.7,
            Self::Medium => 0.4,
        }
    }
}

/// A side of a skill, as skill-battlefield numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum Dimension {
    /// Activation reliability: it loads, and fires when it should.
    D1,
    /// Execution compliance: its steps are carried out.
    D2,
    /// Behavioural alignment: edge cases, ambiguity and safety.
    D3,
    /// Instruction clarity.
    D4,
    /// Architecture: scope, size and dead text.
    D5,
    /// Evolvability: it stays true as things change.
    D6,
}
