//! Python's `unittest`, which has only its text. What a test prints may come between its name and its result.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{Case, Status, line_pattern, unnamed};

static TOTALS: LazyLock<Regex> =
    LazyLock::new(|| line_pattern(r"^Ran (\d+) tests? in [\d.]+s\s+(OK|FAILED|NO TESTS RAN)(.*)"));
static FAILURE: LazyLock<Regex> =
    LazyLock::new(|| line_pattern(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+)\)"));
static TEST_START: LazyLock<Regex> =
    LazyLock::new(|| line_pattern(r"\b(\w+) \(([\w.]+)\)(?:\r?\n.*?)? \.\.\. "));

/// A case is named `module.Class::method`. A run that did not reach its totals has none.
pub(super) fn read(output: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut start = 0;
    for totals in TOTALS.captures_iter(output) {
        let whole = totals.get_match();
        let mut own = named(&output[start..whole.start()]);
        start = whole.end();
        if &totals[2] == "FAILED" && own.iter().all(|(_, status)| *status != Status::Failed) {
            own.extend(unnamed(1, Status::Failed));
        }
        // Without `-v`, only failures are named.
        if own.iter().all(|(_, status)| *status == Status::Failed) {
            let others =
                own.len() + count(&totals[3], "skipped=") + count(&totals[3], "expected failures=");
            let ran: usize = totals[1].parse().unwrap_or(0);
            own.extend(unnamed(ran.saturating_sub(others), Status::Passed));
        }
        cases.extend(own);
    }
    cases
}

fn named(run: &str) -> Vec<Case> {
    let mut cases = BTreeMap::new();
    let starts: Vec<_> = TEST_START.captures_iter(run).collect();
    for (index, found) in starts.iter().enumerate() {
        let end = starts
            .get(index + 1)
            .map_or(run.len(), |next| next.get_match().start());
        let mut results = run[found.get_match().end()..end].lines();

        let status = if results.any(is_excused) {
            Status::Skipped
        } else {
            Status::Passed
        };
        cases.insert(name(&found[1], &found[2]), status);
    }
    for found in FAILURE.captures_iter(run) {
        cases.insert(name(&found[1], &found[2]), Status::Failed);
    }
    cases.into_iter().collect()
}

fn is_excused(line: &str) -> bool {
    line.contains("skipped '") || line.contains("skipped \"") || line.ends_with("expected failure")
}

/// From Python 3.11 on, the part in brackets ends with the method too.
fn name(method: &str, place: &str) -> String {
    format!(
        "{}::{method}",
        place.strip_suffix(&format!(".{method}")).unwrap_or(place)
    )
}

fn count(details: &str, label: &str) -> usize {
    let number = details
        .split_once(label)
        .and_then(|(_, rest)| rest.split([',', ')']).next());
    number
        .and_then(|number| number.parse::<u32>().ok())
        .unwrap_or(0) as usize
}
