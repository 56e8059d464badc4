//! How much grading each kind of job gets.

use skilltrial_domain::JobKind;

/// How the work is graded, once the agent has ended or its stored work is in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Not at all. A part of the arm that can't work is then a finding, and no fault.
    Nothing,
    /// By the graders of files, once, since a flaky test is what it is there to find.
    FilesOnce,
    /// By every grader, with further runs wherever one can't be trusted.
    Fully,
}

impl Depth {
    pub fn of(kind: JobKind) -> Self {
        match kind {
            JobKind::Trial | JobKind::Regrade(_) => Self::Fully,
            JobKind::Validation => Self::FilesOnce,
            JobKind::Rehearsal | JobKind::Ask(_) => Self::Nothing,
        }
    }
}
