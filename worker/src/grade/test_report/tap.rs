//! The Test Anything Protocol, with Node's subtests.

use super::{Case, Status};

/// A subtest that has begun, and has no result yet.
struct Subtest<'a> {
    indent: usize,
    name: &'a str,
    /// How many cases there were before it.
    first_case: usize,
}

/// A subtest is named `suite > test`. A suite is itself a case only if it failed on its own.
pub(super) fn read(output: &str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    let mut open: Vec<Subtest> = Vec::new();
    let mut diagnostics_indent = None;
    let mut after_result = false;
    for line in output.lines() {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        if let Some(block) = diagnostics_indent {
            if indent == block && text == "..." {
                diagnostics_indent = None;
            }
        } else if std::mem::take(&mut after_result) && indent > 0 && text == "---" {
            // An error's text, which can quote anything.
            diagnostics_indent = Some(indent);
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            open.truncate(open.partition_point(|subtest| subtest.indent < indent));
            open.push(Subtest {
                indent,
                name,
                first_case: cases.len(),
            });
        } else if let Some((name, status)) = result(text) {
            after_result = true;
            let depth = open.partition_point(|subtest| subtest.indent < indent);
            let children = open
                .get(depth)
                .map_or(&[][..], |subtest| &cases[subtest.first_case..]);
            let explained =
                status != Status::Failed || children.iter().any(|(_, child)| *child == status);
            let is_suite = !children.is_empty() && explained;
            open.truncate(depth);
            if !is_suite {
                let path: Vec<_> = open.iter().map(|suite| suite.name).chain([name]).collect();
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
    let mut kept = String::new();
    for line in output.split_inclusive('\n') {
        if is_meant(line.trim(), has_plan, &mut highest) {
            kept.push_str(line);
        }
    }
    read(&kept)
}

/// Whether a line is to be read as TAP. `highest` is the highest number of a result so far.
fn is_meant(line: &str, has_plan: bool, highest: &mut u64) -> bool {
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
    if number > *highest + 1 {
        return false;
    }
    *highest = number.max(*highest);
    true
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
