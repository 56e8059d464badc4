//! Why a change makes no task, and which of those reasons are common.

use std::{cmp::Reverse, collections::BTreeMap, fmt};

use skilltrial_domain::text::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    SolutionFails,
    InstalledCopy,
    PassesAlready,
    NotCaught,
    BreaksAll,
    Flaky,
    TooLongToQuote,
    GivesAway,
    Unreadable,
}

#[derive(Clone, Debug)]
pub(super) struct Rejection {
    reason: Reason,
    /// An error, a test's name or a path.
    detail: Option<String>,
}

impl Reason {
    pub fn with(self, detail: Option<String>) -> Rejection {
        Rejection {
            reason: self,
            detail,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::SolutionFails => "the tests fail even with the fix",
            Self::InstalledCopy => "the fix can be read in an installed copy",
            Self::PassesAlready => "the tests pass without the fix",
            Self::NotCaught => "no test catches the bug",
            Self::BreaksAll => "the bug keeps the tests from running or ending",
            Self::Flaky => "the tests give different results from run to run",
            Self::TooLongToQuote => "the change to the tests can't be quoted in a prompt",
            Self::GivesAway => "the prompt would give the fix away",
            Self::Unreadable => "the files do not make a task",
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.reason.words())?;
        match &self.detail {
            Some(detail) => write!(formatter, " ({detail})"),
            None => Ok(()),
        }
    }
}

/// A sentence for each reason that several share, with its most frequent detail. The commonest is first.
pub(super) fn common_reasons(rejections: &[Rejection]) -> Vec<String> {
    let mut by_reason = BTreeMap::<Reason, Vec<&Rejection>>::new();
    for rejection in rejections {
        by_reason
            .entry(rejection.reason)
            .or_default()
            .push(rejection);
    }
    let mut groups: Vec<_> = by_reason
        .into_values()
        .filter(|group| group.len() > 1)
        .collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    groups.iter().map(|group| sentence(group)).collect()
}

fn sentence(group: &[&Rejection]) -> String {
    let mut details = BTreeMap::<&String, usize>::new();
    for detail in group.iter().flat_map(|rejection| &rejection.detail) {
        *details.entry(detail).or_default() += 1;
    }
    let candidates = counted(group.len(), "candidate");
    let start = format!(
        "{candidates} were dropped because {}",
        group[0].reason.words()
    );
    match details.into_iter().max_by_key(|(_, count)| *count) {
        Some((detail, 1)) => format!("{start}. For one of them: {detail}"),
        Some((detail, count)) => format!("{start}. For {count} of them: {detail}"),
        None => format!("{start}."),
    }
}
