//! Graders, written with the keys of `claude plugin eval`.

mod entry;

use std::{collections::HashSet, fmt::Display, path::Path};

pub(crate) use entry::{GraderEntry, TYPES};
use serde_json::Value;
use skilltrial_bundle::{Globs, is_inside};
use skilltrial_domain::{
    Bounds, CallFilter, Check, Grader, Group, Pattern, Problem, Target, text::nearest,
};

use crate::{document::read_text, keys::keys_of, paths::check_inside, skill_use};

pub(crate) const MAX_GRADERS: usize = 200;
const MAX_PATTERN_BYTES: usize = 10_000;

const USUAL_TOOLS: [&str; 8] = [
    "Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Write",
];

/// Reads a task's graders. `folder` holds any file that one names. The error says which is wrong.
pub(crate) fn read_graders(entries: &[Value], folder: &Path) -> Result<Vec<Grader>, String> {
    if entries.len() > MAX_GRADERS {
        return Err(format!("there are more than {MAX_GRADERS} graders"));
    }
    let mut names = HashSet::new();
    let mut graders = Vec::new();
    for (index, fields) in entries.iter().enumerate() {
        let label = match fields["name"].as_str() {
            Some(name) => format!("`{name}`"),
            None => (index + 1).to_string(),
        };
        let grader =
            read_grader(fields, folder).map_err(|cause| format!("grader {label}: {cause}"))?;
        if !names.insert(grader.name.clone()) {
            return Err(format!("two graders are called `{}`", grader.name));
        }
        graders.push(grader);
    }
    Ok(graders)
}

/// An error of [`read_graders`], as a problem in the file at `path`.
pub(crate) fn invalid_grader(path: &Path, cause: impl Display) -> Problem {
    Problem::at(
        path,
        cause,
        "correct it; docs/concepts/grading.md describes each grader",
    )
}

fn read_grader(fields: &Value, folder: &Path) -> Result<Grader, String> {
    let named = text(&fields["type"], "type")?
        .to_lowercase()
        .replace('-', "_");
    let Some(kind) = TYPES.iter().find(|kind| kind.name == named) else {
        let known = TYPES.map(|kind| kind.name).join(", ");
        return Err(format!("`{named}` is not one of {known}"));
    };
    let allowed = kind.keys();
    if let Some(key) = keys_of(fields).find(|key| !allowed.contains(key)) {
        let allowed = allowed.join(", ");
        return Err(format!(
            "`{key}` is not one of its keys, which are {allowed}"
        ));
    }
    let entry = GraderEntry::read(fields)?;
    let check = read_check(kind.name, fields, &entry, folder)?;

    let weight = entry.weight.unwrap_or(1.0);
    if !(weight > 0.0 && weight <= 1e6) {
        return Err("`weight` must be above 0 and at most a million".to_owned());
    }
    let is_about_process =
        check.needs_tool_calls() || matches!(check, Check::RegressionTest { .. });
    let group = match entry.group.map(|group| group.to_lowercase()).as_deref() {
        Some("process") => Group::Process,
        None if is_about_process => Group::Process,
        Some("outcome") | None => Group::Outcome,
        Some(other) => return Err(format!("`group` is `{other}`, not outcome or process")),
    };
    let skill_arms_only = match entry.arm.map(|arm| arm.to_lowercase()).as_deref() {
        Some("with-only") => true,
        Some("both") => false,
        None => watches_skill(&check) && entry.scored != Some(true),
        Some(other) => return Err(format!("`arm` is `{other}`, not with-only or both")),
    };
    if skill_arms_only && entry.scored == Some(true) {
        return Err(
            "a `with-only` grader cannot be scored, since the arms would differ".to_owned(),
        );
    }
    let scored = entry.scored.unwrap_or(!skill_arms_only);
    Ok(Grader {
        name: entry.name.unwrap_or(named),
        weight,
        group,
        scored,
        skill_arms_only,
        check,
    })
}

/// The baseline has no skill to invoke, so scoring that would hand every skill a win.
pub(crate) fn watches_skill(check: &Check) -> bool {
    match check {
        Check::ToolUsed { call, .. } | Check::ToolSucceeded { call, .. } => call.tool == "Skill",
        Check::SkillOpened { .. } => true,
        _ => false,
    }
}

fn read_check(
    kind: &str,
    fields: &Value,
    entry: &GraderEntry,
    folder: &Path,
) -> Result<Check, String> {
    let count = Bounds {
        min: entry.min.unwrap_or(1),
        max: entry.max,
    };
    if !count.allow(count.min) {
        return Err(format!(
            "it can never pass, as `max` is below `min`, which is {}",
            count.min
        ));
    }
    Ok(match kind {
        "regex" => Check::Regex {
            pattern: pattern(&text(&entry.pattern, "pattern")?, &entry.flags)?,
            target: target(&entry.target)?,
            count: matches_wanted(entry.matching.as_deref().unwrap_or("contains"))?,
        },
        "tool_used" => Check::ToolUsed {
            call: call_filter(fields)?,
            count,
        },
        "tool_succeeded" => Check::ToolSucceeded {
            call: call_filter(fields)?,
            count,
        },
        "tool_order" => Check::ToolOrder {
            before: ordered_call(&entry.before).map_err(|cause| format!("in `before`, {cause}"))?,
            after: ordered_call(&entry.after).map_err(|cause| format!("in `after`, {cause}"))?,
        },
        "file_exists" => {
            let path = text(&entry.path, "path")?;
            Globs::new(&[&path]).map_err(|error| error.to_string())?;
            Check::FileExists {
                path,
                exists: entry.exists.unwrap_or(true),
            }
        }
        "llm" => {
            let criteria = text(&entry.criteria, "criteria")?;
            let focus = target(&entry.focus)?;
            skill_use::check_for(&criteria).unwrap_or(Check::Llm { criteria, focus })
        }
        "baseline" => {
            let file = folder.join(text(&entry.baseline_file, "baseline_file")?);
            let reference = check_inside(&file, folder)
                .and_then(|()| read_text(&file))
                .map_err(|problem| problem.cause)?;
            Check::Baseline {
                criteria: text(&entry.criteria, "criteria")?,
                reference,
            }
        }
        "regression_test" => {
            let files = entry.files.clone().unwrap_or_default();
            if files.is_empty() {
                return Err("`files` is missing".to_owned());
            }
            Globs::new(&files).map_err(|error| error.to_string())?;
            Check::RegressionTest {
                files,
                command: text(&entry.command, "command")?,
            }
        }
        _ => Check::Tests,
    })
}

/// The value of `key`, which must be text that is not blank.
fn text(value: &Value, key: &str) -> Result<String, String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Ok(text.clone()),
        Value::String(_) | Value::Null => Err(format!("`{key}` is missing")),
        _ => Err(format!("`{key}` must be text; put it in quotes")),
    }
}

fn pattern(source: &str, flags: &str) -> Result<Pattern, String> {
    // A YAML block ends with a line break that its author does not mean.
    let source = source.trim_end_matches('\n');
    if source.contains('\u{8}') {
        return Err(
            "in double quotes YAML reads `\\b` as a backspace; put the pattern in single quotes"
                .to_owned(),
        );
    }
    let literal_flags = source
        .strip_prefix('/')
        .and_then(|rest| rest.rsplit_once('/'))
        .map(|(_, flags)| flags);
    if literal_flags
        .is_some_and(|flags| !flags.is_empty() && flags.chars().all(|flag| "gim".contains(flag)))
    {
        return Err(format!(
            "`{source}` would match its slashes too; leave them out and use `flags`, \
             or write the first as [/]"
        ));
    }
    checked_pattern(source, flags)
}

pub(crate) fn checked_pattern(source: &str, flags: &str) -> Result<Pattern, String> {
    if source.len() > MAX_PATTERN_BYTES {
        return Err(format!(
            "a pattern is longer than {MAX_PATTERN_BYTES} bytes"
        ));
    }
    if let Some(flag) = flags.chars().find(|flag| !"dgimsuvy".contains(*flag)) {
        return Err(format!("`{flag}` is not a JavaScript regex flag"));
    }
    regress::Regex::with_flags(source, flags)
        .map_err(|error| format!("`{source}` is not a JavaScript regex: {error}"))?;
    Ok(Pattern {
        source: source.to_owned(),
        flags: flags.to_owned(),
    })
}

fn matches_wanted(matching: &str) -> Result<Bounds, String> {
    let count = match matching.trim().to_lowercase().as_str() {
        "contains" => return Ok(Bounds::SOME),
        "not_contains" => Some(0),
        other => other
            .strip_prefix("count:")
            .and_then(|count| count.trim().parse().ok()),
    };
    let Some(count) = count else {
        return Err(format!(
            "`match` is `{matching}`, not contains, not_contains or count:N"
        ));
    };
    Ok(Bounds {
        min: count,
        max: Some(count),
    })
}

fn target(named: &Value) -> Result<Target, String> {
    if named.is_null() {
        return Ok(Target::LastMessage);
    }
    let path = named["path"]
        .as_str()
        .map(|path| path.trim_start_matches("./"))
        .filter(|path| is_inside(path));
    match (named.as_str().map(str::to_lowercase).as_deref(), path) {
        (Some("last_message"), _) => Ok(Target::LastMessage),
        (Some("trace"), _) => Ok(Target::Trace),
        (Some("files"), _) => Ok(Target::Files),
        (Some("mock_calls"), _) => Ok(Target::MockCalls),
        (None, Some(path)) if named["source"] == "file" => Ok(Target::File(path.to_owned())),
        _ => Err(format!(
            "{named} is not last_message, trace, files, mock_calls or \
             {{source: file, path: P}} with P in the workspace"
        )),
    }
}

/// A misspelt tool is never called, which would fail both arms and hide any effect.
fn tool_name(name: &str) -> Result<String, String> {
    match nearest(name, USUAL_TOOLS.into_iter()) {
        Some(usual) if usual.eq_ignore_ascii_case(name) => Ok(usual.to_owned()),
        Some(usual) => Err(format!(
            "there is no tool `{name}`; did you mean `{usual}`?"
        )),
        None => Ok(name.to_owned()),
    }
}

/// A tool's name, or a map with `tool` and perhaps `input_match`.
fn ordered_call(fields: &Value) -> Result<CallFilter, String> {
    if let Some(tool) = fields.as_str() {
        return Ok(CallFilter {
            tool: tool_name(tool)?,
            input: None,
        });
    }
    if let Some(key) = keys_of(fields).find(|key| !["tool", "input_match"].contains(key)) {
        return Err(format!("`{key}` is not tool or input_match"));
    }
    call_filter(fields)
}

/// Reads `tool` and `input_match` from a map whose keys have been checked.
fn call_filter(fields: &Value) -> Result<CallFilter, String> {
    let input = fields
        .get("input_match")
        .map(|source| pattern(&text(source, "input_match")?, ""));
    Ok(CallFilter {
        tool: tool_name(&text(&fields["tool"], "tool")?)?,
        input: input.transpose()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::parse_yaml;

    fn read(yaml: &str) -> Result<Vec<Grader>, String> {
        read_graders(&parse_yaml::<Vec<Value>>(yaml).unwrap(), Path::new("."))
    }

    #[test]
    fn groups_and_indicators_have_sensible_defaults() {
        let graders = read(
            "[{type: tool_used, tool: skill}, {type: Tool-Order, before: A, after: B}, {type: regex, pattern: x}]",
        );
        let described: Vec<_> = graders
            .unwrap()
            .iter()
            .map(|grader| (grader.scored, grader.group))
            .collect();
        assert_eq!(
            described,
            [
                (false, Group::Process),
                (true, Group::Process),
                (true, Group::Outcome)
            ]
        );
    }

    #[test]
    fn a_grader_that_would_mislead_is_refused() {
        for (yaml, cause) in [
            (
                "[{type: tool_used, tool: A, max: 0}]",
                "grader 1: it can never pass",
            ),
            (
                "[{type: regex, name: n, pattern: '('}]",
                "grader `n`: `(` is not a JavaScript regex",
            ),
            (
                "[{type: regex, pattern: a, focus: trace}]",
                "`focus` is not one of its keys",
            ),
            (
                "[{type: regex, pattern: a, target: {source: file, path: ../x}}]",
                "in the workspace",
            ),
            (
                "[{type: tool_order, before: A, after: {tool: B, input: x}}]",
                "in `after`, `input` is not",
            ),
            (
                "[{type: tool_order, before: {type: tool_used, tool: A, min: 2}, after: B}]",
                "in `before`, `type` is not",
            ),
            ("[{type: tool_used, tool: Bsh}]", "did you mean `Bash`?"),
            (r#"[{type: regex, pattern: "\bx"}]"#, "single quotes"),
            (
                "[{type: regex, pattern: /fixed/i}]",
                "would match its slashes",
            ),
            (
                "[{type: file_exists, path: a, exists: no}]",
                "`exists`: invalid type",
            ),
            (
                "[{type: llm, criteria: c, weight: 0}]",
                "`weight` must be above 0",
            ),
            (
                "[{type: baseline, criteria: c, baseline_file: ../Cargo.toml}]",
                "outside",
            ),
            (
                "[{type: tests}, {type: tests}]",
                "two graders are called `tests`",
            ),
        ] {
            let error = read(yaml).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
