//! The totals that runners print last. They stand in where a command keeps a runner from naming its tests.

use std::sync::LazyLock;

use regex::Regex;

use super::{Case, Sources, Status, line_pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Runner {
    Pytest,
    Jest,
    Vitest,
    Mocha,
    Cargo,
}

struct Format {
    runner: Runner,
    /// How the names of its report files start.
    file_prefix: &'static str,
    /// The line with its totals.
    totals: Regex,
}

static FORMATS: LazyLock<[Format; 5]> = LazyLock::new(|| {
    [
        Format {
            runner: Runner::Pytest,
            file_prefix: "skilltrial-pytest",
            totals: line_pattern(
                r"^=* ?\d+ (passed|failed|errors?)(, \d+ [a-z ]+)* in \d+\.\d\ds\b.*",
            ),
        },
        Format {
            runner: Runner::Jest,
            file_prefix: "skilltrial-jest",
            totals: line_pattern(r"^Tests: .* total"),
        },
        Format {
            runner: Runner::Vitest,
            file_prefix: "skilltrial-vitest",
            totals: line_pattern(r"^ +Tests  \d.*\(\d+\)"),
        },
        Format {
            runner: Runner::Mocha,
            file_prefix: "skilltrial-mocha",
            totals: line_pattern(r"^  \d+ (passing \(\d+\w+\)|failing)\r?$"),
        },
        Format {
            runner: Runner::Cargo,
            file_prefix: "skilltrial-cargo",
            totals: line_pattern(r"^test result: \w+\. \d+ passed; \d+ failed"),
        },
    ]
});

impl Runner {
    /// `None` for a report that the task's own command asked for.
    pub fn of_file(name: &str) -> Option<Self> {
        FORMATS
            .iter()
            .find(|format| name.starts_with(format.file_prefix))
            .map(|format| format.runner)
    }
}

/// A case for each test that a runner counted and did not name.
pub(super) fn unnamed(printed: &str, sources: &Sources) -> Vec<Case> {
    let mut cases = Vec::new();
    for Format { runner, totals, .. } in FORMATS.iter() {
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
            let known = named
                .iter()
                .filter(|(_, reported)| *reported == status)
                .count();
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
