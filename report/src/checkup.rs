//! What `doctor` found.

use serde::Serialize;
use skilltrial_domain::{Problem, format, text::counted};

use crate::{draw, table::row};

/// Whether a machine is ready for a run.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkup {
    /// The version of this document.
    pub format_version: u32,
    /// Whether no check failed.
    pub ready: bool,
    /// The checks.
    pub checks: Vec<Check>,
}

/// One thing that was checked.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// What was checked.
    pub name: &'static str,
    /// How it went.
    pub status: CheckStatus,
    /// What was found.
    pub detail: String,
    /// What to do, unless it passed.
    pub remedy: Option<String>,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    /// Nothing is amiss.
    Ok,
    /// A run can go ahead, but the user should know.
    Warning,
    /// It must be put right.
    Failed,
}

impl Check {
    /// A check that passed or failed.
    pub fn of(name: &'static str, found: Result<String, Problem>) -> Self {
        match found {
            Ok(detail) => Self::passed(name, detail),
            Err(problem) => Self::failed(name, problem),
        }
    }

    /// A check that passed.
    pub fn passed(name: &'static str, detail: String) -> Self {
        Self {
            name,
            status: CheckStatus::Ok,
            detail,
            remedy: None,
        }
    }

    /// A check that found something which does not stop a run.
    pub fn warning(name: &'static str, problem: Problem) -> Self {
        Self {
            status: CheckStatus::Warning,
            ..Self::failed(name, problem)
        }
    }

    /// A check that failed.
    pub fn failed(name: &'static str, Problem { cause, remedy, .. }: Problem) -> Self {
        Self {
            name,
            status: CheckStatus::Failed,
            detail: cause,
            remedy: Some(remedy),
        }
    }
}

impl Checkup {
    /// Sums the checks up.
    pub fn new(checks: Vec<Check>) -> Self {
        let ready = checks
            .iter()
            .all(|check| check.status != CheckStatus::Failed);
        Self {
            format_version: format::PRINTED,
            ready,
            checks,
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut table = Vec::new();
        for check in &self.checks {
            let status = match check.status {
                CheckStatus::Ok => "ok",
                CheckStatus::Warning => "warning",
                CheckStatus::Failed => "FAILED",
            };
            table.push(row(&[status, check.name, &check.detail]));
            if let Some(remedy) = &check.remedy {
                table.push(row(&["", "", &format!("hint: {remedy}")]));
            }
        }
        let failed = self
            .checks
            .iter()
            .filter(|check| check.status == CheckStatus::Failed);
        let verdict = match failed.count() {
            0 => "Ready".to_owned(),
            count => format!("{} failed", counted(count, "check")),
        };
        format!("{}\n\n{verdict}.\n", draw(&table))
    }
}
