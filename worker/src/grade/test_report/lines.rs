//! Runners that print one line for each test.

use std::collections::HashSet;

use serde_json::Value;

use super::{Case, Status};

/// `go test -v` and `go test -json`.
pub(super) fn go(output: &str) -> Vec<Case> {
    let status = |word: &str| match word {
        "PASS" | "pass" => Some(Status::Passed),
        "FAIL" | "fail" => Some(Status::Failed),
        "SKIP" | "skip" => Some(Status::Skipped),
        _ => None,
    };
    let case = |line: &str| {
        // A package that did not build has no tests to report.
        if let Some(package) = line
            .strip_prefix("FAIL\t")
            .filter(|rest| rest.ends_with(" failed]"))
        {
            return Some((package.to_owned(), Status::Failed));
        }
        // Output with no line break at its end runs into the result that follows it.
        if let Some((before, result)) = line
            .rsplit_once("--- ")
            .filter(|_| !line.starts_with("{\""))
        {
            let (word, rest) = result.split_once(": ")?;
            let (name, _) = rest
                .rsplit_once(" (")
                .filter(|(_, time)| time.ends_with("s)"))?;
            // Only a subtest's result is indented. Any other such line is one that a test logged.
            let is_logged =
                before.starts_with("    ") && !(before.trim().is_empty() && name.contains('/'));
            return Some((name.to_owned(), status(word)?)).filter(|_| !is_logged);
        }
        let event: Value = serde_json::from_str(line.starts_with('{').then_some(line)?).ok()?;
        Some((
            event["Test"].as_str()?.to_owned(),
            status(event["Action"].as_str()?)?,
        ))
    };
    output.lines().filter_map(case).collect()
}

/// `cargo test`, whose JSON needs a nightly compiler.
pub(super) fn cargo(output: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    // What a test prints can take its result's place. The list of failures then decides.
    let mut unclear = Vec::new();
    let mut listed = HashSet::new();
    for line in output.lines() {
        if line.starts_with("test result: ") {
            for name in unclear.drain(..) {
                let status = if listed.contains(name) {
                    Status::Failed
                } else {
                    Status::Passed
                };
                cases.push((name, status));
            }
            listed.clear();
        }
        listed.extend(line.strip_prefix("    "));
        let Some((name, result)) = line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ... "))
        else {
            continue;
        };
        match result.split(',').next() {
            Some("ok") => cases.push((name, Status::Passed)),
            Some("FAILED") => cases.push((name, Status::Failed)),
            Some("ignored") => cases.push((name, Status::Skipped)),
            _ if name.contains(' ') => {}
            _ => unclear.push(name),
        }
    }
    // A doctest's name has its line number, which any edit moves.
    let without_line = |name: &str| name.split(" (line ").next().unwrap_or(name).to_owned();
    cases
        .into_iter()
        .map(|(name, status)| (without_line(name), status))
        .collect()
}

/// The default reporter of `node --test`.
pub(super) fn node_spec(output: &str) -> Vec<Case> {
    // Mocha marks a slow test in the same way.
    if !output.contains("ℹ pass ") {
        return Vec::new();
    }
    let mut suites = Vec::new();
    let mut is_repeating = false;
    let mut case = |line: &str| {
        // The failures are listed a second time at the end.
        is_repeating =
            line == "✖ failing tests:" || (is_repeating && !line.starts_with(['✔', '▶']));
        if is_repeating {
            return None;
        }
        let (mark, rest) = line.trim_start().split_once(' ')?;
        let indent = line.len() - line.trim_start().len();
        if mark == "▶" {
            suites.push(indent);
        }
        let (name, timing) = rest
            .rsplit_once(" (")
            .filter(|(_, timing)| timing.contains("ms)"))?;
        let status = match mark {
            "✔" | "✖" if timing.contains(" # ") => Status::Skipped,
            "✔" => Status::Passed,
            "✖" => Status::Failed,
            "﹣" => Status::Skipped,
            _ => return None,
        };
        let closes_suite = suites.pop_if(|suite| *suite == indent).is_some();
        (!closes_suite).then(|| (name.to_owned(), status))
    };
    output.lines().filter_map(&mut case).collect()
}
