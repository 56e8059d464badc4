//! The totals that runners print last. They stand in where a command keeps a runner from naming its tests.

use std::sync::LazyLock;

use regex::Regex;

use super::{Case, Sources, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Runner {
    Pytest,
    Jest,
    Vitest,
    Mocha,
    Cargo,
}

/// Each runner, how the names of its report files start, and the line with its totals.
const RUNNERS: [(Runner, &str, &str); 5] = [
    (
        Runner::Pytest,
        "skilltrial-pytest",
        r"^=* ?\d+ (passed|failed|errors?)(, \d+ [a-z ]+)* in \d+\.\d\ds\b.*",
    ),
    (Runner::Jest, "skilltrial-jest", r"^Tests: .* total"),
    (
        Runner::Vitest,
        "skilltrial-vitest",
        r"^ +Tests  \d.*\(\d+\)",
    ),
    (
        Runner::Mocha,
        "skilltrial-mocha",
        r"^  \d+ (passing \(\d+\w+\)|failing)\r?$",
    ),
    (
        Runner::Cargo,
        "skilltrial-cargo",
        r"^test result: \w+\. \d+ passed; \d+ failed",
    ),
];

static TOTALS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    RUNNERS
        .map(|(.., line)| Regex::new(&format!("(?m){line}")).expect("the pattern is well formed"))
});

impl Runner {
    /// `None` for a report that the task's own command asked for.
    pub fn of_file(name: &str) -> Option<Self> {
        RUNNERS
            .iter()
            .find(|(_, start, _)| name.starts_with(start))
            .map(|(runner, ..)| *runner)
    }
}

/// A case for each test that a runner counted and did not name.
pub(super) fn unnamed(printed: &str, sources: &Sources) -> Vec<Case> {
    let mut cases = Vec::new();
    for ((runner, ..), totals) in RUNNERS.iter().zip(&*TOTALS) {
        let own = sources
            .iter()
            .filter(|(source, _)| *source == Some(*runner));
        let named: Vec<_> = own.flat_map(|(_, cases)| cases).collect();
        // Tests of pytest's plugins print the totals of the sessions that they start.
        if *runner == Runner::Pytest && !named.is_empty() {
            continue;
        }
        let lines: Vec<_> = totals
            .find_iter(printed)
            .map(|line| line.as_str())
            .collect();
        for status in [Status::Passed, Status::Failed] {
            let counted = lines
                .iter()
                .map(|line| count(line, status))
                .fold(0, usize::saturating_add);
            let known = named.iter().filter(|case| case.1 == status).count();
            cases.extend(super::unnamed(counted.saturating_sub(known), status));
        }
    }
    cases
}

fn count(line: &str, status: Status) -> usize {
    let labels: &[&str] = match status {
        Status::Passed => &["passed", "passing"],
        _ => &["failed", "failing", "error", "errors"],
    };
    let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric()).collect();
    let counts = words.windows(2).filter(|pair| labels.contains(&pair[1]));
    counts
        .filter_map(|pair| pair[0].parse::<u32>().ok())
        .map(|count| count as usize)
        .sum()
}
