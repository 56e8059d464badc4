//! Runners that print one line for each test.

use std::collections::HashSet;

use serde_json::Value;

use super::{Case, Status};

/// `go test -v` and `go test -json`.
pub(super) fn go(output: &str) -> Vec<Case> {
    output.lines().filter_map(go_case).collect()
}

fn go_case(line: &str) -> Option<Case> {
    // A package that did not build has no tests to report.
    if let Some(package) = line.strip_prefix("FAIL\t")
        && package.ends_with(" failed]")
    {
        return Some((package.to_owned(), Status::Failed));
    }
    // Output with no line break at its end runs into the result that follows it.
    if !line.starts_with("{\"")
        && let Some((before, result)) = line.rsplit_once("--- ")
    {
        let (word, rest) = result.split_once(": ")?;
        let (name, time) = rest.rsplit_once(" (")?;
        // Only a subtest's result is indented. Any other such line is one that a test logged.
        let is_logged =
            before.starts_with("    ") && !(before.trim().is_empty() && name.contains('/'));
        if is_logged || !time.ends_with("s)") {
            return None;
        }
        return Some((name.to_owned(), go_status(word)?));
    }
    if !line.starts_with('{') {
        return None;
    }
    let event: Value = serde_json::from_str(line).ok()?;
    let name = event["Test"].as_str()?;
    Some((name.to_owned(), go_status(event["Action"].as_str()?)?))
}

fn go_status(word: &str) -> Option<Status> {
    match word {
        "PASS" | "pass" => Some(Status::Passed),
        "FAIL" | "fail" => Some(Status::Failed),
        "SKIP" | "skip" => Some(Status::Skipped),
        _ => None,
    }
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
    cases
        .into_iter()
        .map(|(name, status)| (without_line_number(name), status))
        .collect()
}

/// A doctest's name has its line number, which any edit moves.
fn without_line_number(name: &str) -> String {
    name.split(" (line ").next().unwrap_or(name).to_owned()
}

/// The default reporter of `node --test`.
pub(super) fn node_spec(output: &str) -> Vec<Case> {
    // Mocha marks a slow test in the same way.
    if !output.contains("ℹ pass ") {
        return Vec::new();
    }
    let mut cases = Vec::new();
    // The indentation of each open suite.
    let mut suites = Vec::new();
    let mut is_repeating = false;
    for line in output.lines() {
        // The failures are listed a second time at the end.
        is_repeating =
            line == "✖ failing tests:" || (is_repeating && !line.starts_with(['✔', '▶']));
        if is_repeating {
            continue;
        }
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if text.starts_with("▶ ") {
            suites.push(indent);
        } else if let Some(case) = node_case(text) {
            let closes_suite = suites.pop_if(|suite| *suite == indent).is_some();
            if !closes_suite {
                cases.push(case);
            }
        }
    }
    cases
}

fn node_case(line: &str) -> Option<Case> {
    let (mark, rest) = line.split_once(' ')?;
    let (name, timing) = rest.rsplit_once(" (")?;
    if !timing.contains("ms)") {
        return None;
    }
    let status = match mark {
        "✔" | "✖" if timing.contains(" # ") => Status::Skipped,
        "✔" => Status::Passed,
        "✖" => Status::Failed,
        "﹣" => Status::Skipped,
        _ => return None,
    };
    Some((name.to_owned(), status))
}
