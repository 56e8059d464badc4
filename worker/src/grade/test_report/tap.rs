//! The Test Anything Protocol, with Node's subtests.

use super::{Case, Status};

/// A subtest is named `suite > test`. A suite is itself a case only if it failed on its own.
pub(super) fn read(output: &str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    // Each open subtest's indentation and name, and how many cases there were before it.
    let mut open: Vec<(usize, &str, usize)> = Vec::new();
    let mut diagnostics_indent = None;
    let mut after_result = false;
    for line in output.lines() {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        if let Some(block) = diagnostics_indent {
            diagnostics_indent = Some(block).filter(|block| (*block, "...") != (indent, text));
        } else if std::mem::take(&mut after_result) && indent > 0 && text == "---" {
            // An error's text, which can quote anything.
            diagnostics_indent = Some(indent);
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            open.truncate(open.partition_point(|(level, ..)| *level < indent));
            open.push((indent, name, cases.len()));
        } else if let Some((name, status)) = result(text) {
            after_result = true;
            let depth = open.partition_point(|(level, ..)| *level < indent);
            let children = open
                .get(depth)
                .map_or(&[][..], |(.., first)| &cases[*first..]);
            let explained =
                status != Status::Failed || children.iter().any(|(_, child)| *child == status);
            let is_suite = !children.is_empty() && explained;
            open.truncate(depth);
            if !is_suite {
                let path: Vec<_> = open
                    .iter()
                    .map(|(_, suite, _)| *suite)
                    .chain([name])
                    .collect();
                cases.push((path.join(" > "), status));
            }
        }
    }
    cases
}

/// Beside another runner's results, a line that looks like TAP may be only something printed, such as
/// `not ok 404`. So a number must come in its turn, and only `ok - NAME` can do without one. A failure
/// also needs a plan, as TAP requires: a script that has none still fails by its exit code.
pub(super) fn read_among_others(output: &str) -> Vec<Case> {
    let has_plan = output.lines().any(is_plan_or_version);
    let mut highest = 0;
    let is_meant = |line: &&str| {
        let line = line.trim();
        let Some(rest) = line.strip_prefix("not ok").or(line.strip_prefix("ok")) else {
            return true;
        };
        if line.starts_with("not ok") && !has_plan {
            return false;
        }
        let first_word = rest.split_whitespace().next().unwrap_or_default();
        let Ok(number) = first_word.parse::<u64>() else {
            return line.starts_with("ok - ");
        };
        let is_in_turn = number <= highest + 1;
        if is_in_turn {
            highest = highest.max(number);
        }
        is_in_turn
    };
    read(
        &output
            .split_inclusive('\n')
            .filter(is_meant)
            .collect::<String>(),
    )
}

fn is_plan_or_version(line: &str) -> bool {
    let count = line
        .strip_prefix("1..")
        .and_then(|rest| rest.split_whitespace().next());
    line.starts_with("TAP version ") || count.is_some_and(|count| count.parse::<u64>().is_ok())
}

fn result(line: &str) -> Option<(&str, Status)> {
    let (rest, status) = match line.strip_prefix("not ok") {
        Some(rest) => (rest, Status::Failed),
        None => (line.strip_prefix("ok")?, Status::Passed),
    };
    // `go test` ends with `ok  <tab>package`, which is not a test.
    if !(rest.is_empty() || rest.starts_with(' ')) || rest.contains('\t') {
        return None;
    }
    let (title, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
    let excused = ["skip", "todo"]
        .iter()
        .any(|word| directive.to_lowercase().starts_with(word));
    let name = title
        .trim_start()
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .trim_start_matches([' ', '-']);
    Some((
        if name.is_empty() { title.trim() } else { name },
        if excused { Status::Skipped } else { status },
    ))
}
