//! Runners that print one line for each test.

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
        // Output with no line break at its end runs into the result that follows it.
        if let Some((before, result)) =
            line.rsplit_once("--- ").filter(|_| !line.starts_with("{\""))
        {
            let (word, rest) = result.split_once(": ")?;
            let (name, _) = rest.rsplit_once(" (").filter(|(_, time)| time.ends_with("s)"))?;
            // Only a subtest's result is indented. Any other such line is one that a test logged.
            let is_logged =
                before.starts_with("    ") && !(before.trim().is_empty() && name.contains('/'));
            return Some((name.to_owned(), status(word)?)).filter(|_| !is_logged);
        }
        let event: Value = serde_json::from_str(line.starts_with('{').then_some(line)?).ok()?;
        Some((event["Test"].as_str()?.to_owned(), status(event["Action"].as_str()?)?))
    };
    output.lines().filter_map(case).collect()
}

/// `cargo test`.
pub(super) fn cargo(output: &str) -> Vec<Case> {
    let case = |line: &str| {
        let (name, result) = line.strip_prefix("test ")?.rsplit_once(" ... ")?;
        let status = match result.split([',', ' ']).next()? {
            "ok" => Status::Passed,
            "FAILED" => Status::Failed,
            "ignored" => Status::Skipped,
            _ => return None,
        };
        // A doctest's name has its line number, which any edit moves.
        Some((name.split(" (line ").next()?.to_owned(), status))
    };
    output.lines().filter_map(case).collect()
}

/// The default reporter of `node --test`.
pub(super) fn node_spec(output: &str) -> Vec<Case> {
    let mut suites = Vec::new();
    let mut case = |line: &str| {
        let (mark, rest) = line.trim_start().split_once(' ')?;
        let indent = line.len() - line.trim_start().len();
        if mark == "▶" {
            suites.push(indent);
        }
        let (name, timing) = rest.rsplit_once(" (").filter(|(_, timing)| timing.contains("ms)"))?;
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
    // The failures are listed a second time at the end.
    output.lines().take_while(|line| *line != "✖ failing tests:").filter_map(&mut case).collect()
}
