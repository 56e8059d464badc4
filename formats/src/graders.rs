//! Graders, written with the keys of `claude plugin eval`.

use std::{collections::HashSet, path::Path};

use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_bundle::{Globs, is_inside};
use skilltrial_domain::{Bounds, CallFilter, Check, Grader, Group, Pattern, Target, text::nearest};

use crate::document::{check_inside, read_text};

pub(crate) const MAX_GRADERS: usize = 200;
const MAX_PATTERN_BYTES: usize = 10_000;

const USUAL_TOOLS: [&str; 8] = [
    "Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Write",
];

/// Each type with the keys that it takes, beyond those of every grader.
pub(crate) const TYPES: [(&str, &[&str]); 9] = [
    ("tests", &[]),
    ("regex", &["pattern", "flags", "target", "match"]),
    ("tool_used", &["tool", "input_match", "min", "max"]),
    ("tool_succeeded", &["tool", "input_match", "min", "max"]),
    ("tool_order", &["before", "after"]),
    ("file_exists", &["path", "exists"]),
    ("llm", &["criteria", "focus"]),
    ("baseline", &["criteria", "baseline_file"]),
    ("regression_test", &["files", "command"]),
];
pub(crate) const COMMON_KEYS: [&str; 6] = ["type", "name", "weight", "group", "scored", "arm"];

/// Every key of every type. [`TYPES`] says which belong together.
#[derive(Deserialize)]
struct Entry {
    name: Option<String>,
    weight: Option<f64>,
    group: Option<String>,
    scored: Option<bool>,
    arm: Option<String>,
    #[serde(default)]
    flags: String,
    target: Option<Value>,
    focus: Option<Value>,
    #[serde(rename = "match")]
    matching: Option<String>,
    min: Option<u64>,
    max: Option<u64>,
    exists: Option<bool>,
    files: Option<Vec<String>>,
}

/// Reads a task's graders. `folder` holds any file that one names. The error says which is wrong.
pub(crate) fn read_graders(entries: &[Value], folder: &Path) -> Result<Vec<Grader>, String> {
    if entries.len() > MAX_GRADERS {
        return Err(format!("there are more than {MAX_GRADERS} graders"));
    }
    let mut names = HashSet::new();
    let read = |(index, fields): (usize, &Value)| {
        let label = fields["name"]
            .as_str()
            .map_or(format!("{}", index + 1), |name| format!("`{name}`"));
        let grader =
            read_grader(fields, folder).map_err(|cause| format!("grader {label}: {cause}"))?;
        match names.insert(grader.name.clone()) {
            true => Ok(grader),
            false => Err(format!("two graders are called `{}`", grader.name)),
        }
    };
    entries.iter().enumerate().map(read).collect()
}

fn read_grader(fields: &Value, folder: &Path) -> Result<Grader, String> {
    let named = text(fields, "type")?.to_lowercase().replace('-', "_");
    let (kind, own_keys) = TYPES
        .iter()
        .find(|(kind, _)| *kind == named)
        .ok_or_else(|| {
            format!(
                "`{named}` is not one of {}",
                TYPES.map(|(kind, _)| kind).join(", ")
            )
        })?;
    let allowed = [*own_keys, &COMMON_KEYS].concat();
    if let Some(key) = fields
        .as_object()
        .into_iter()
        .flat_map(|map| map.keys())
        .find(|key| !allowed.contains(&key.as_str()))
    {
        return Err(format!(
            "`{key}` is not one of its keys, which are {}",
            allowed.join(", ")
        ));
    }
    let entry = Entry::deserialize(fields).map_err(|error| {
        let is_wrong =
            |(key, value): &(&String, &Value)| Entry::deserialize(json!({*key: value})).is_err();
        let key = fields
            .as_object()
            .into_iter()
            .flatten()
            .find(is_wrong)
            .map_or("", |(key, _)| key);
        format!("`{key}`: {error}")
    })?;
    let check = read_check(kind, fields, &entry, folder)?;

    let weight = entry.weight.unwrap_or(1.0);
    if !(weight > 0.0 && weight <= 1e6) {
        return Err("`weight` must be above 0 and at most a million".to_owned());
    }
    let is_habit = check.needs_tool_calls() || matches!(check, Check::RegressionTest { .. });
    let group = match entry.group.map(|group| group.to_lowercase()).as_deref() {
        Some("process") => Group::Process,
        None if is_habit => Group::Process,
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

fn read_check(kind: &str, fields: &Value, entry: &Entry, folder: &Path) -> Result<Check, String> {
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
    let globs = |patterns: Vec<String>| {
        Globs::new(&patterns)
            .map(|_| patterns)
            .map_err(|error| error.to_string())
    };
    Ok(match kind {
        "regex" => Check::Regex {
            pattern: pattern(&text(fields, "pattern")?, &entry.flags)?,
            target: target(entry.target.as_ref())?,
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
        "tool_order" => {
            let side =
                |key| call_filter(&fields[key]).map_err(|cause| format!("in `{key}`, {cause}"));
            Check::ToolOrder {
                before: side("before")?,
                after: side("after")?,
            }
        }
        "file_exists" => Check::FileExists {
            path: globs(vec![text(fields, "path")?])?.remove(0),
            exists: entry.exists.unwrap_or(true),
        },
        "llm" => {
            let criteria = text(fields, "criteria")?;
            let focus = target(entry.focus.as_ref())?;
            crate::skill_use::check_for(&criteria).unwrap_or(Check::Llm { criteria, focus })
        }
        "baseline" => {
            let file = folder.join(text(fields, "baseline_file")?);
            let reference = check_inside(&file, folder)
                .and_then(|()| read_text(&file))
                .map_err(|problem| problem.cause)?;
            Check::Baseline {
                criteria: text(fields, "criteria")?,
                reference,
            }
        }
        "regression_test" => Check::RegressionTest {
            files: globs(
                entry
                    .files
                    .clone()
                    .filter(|files| !files.is_empty())
                    .ok_or("`files` is missing")?,
            )?,
            command: text(fields, "command")?,
        },
        _ => Check::Tests,
    })
}

fn text(fields: &Value, key: &str) -> Result<String, String> {
    match &fields[key] {
        Value::String(text) if !text.trim().is_empty() => Ok(text.clone()),
        Value::String(_) | Value::Null => Err(format!("`{key}` is missing")),
        _ => Err(format!("`{key}` must be text; put it in quotes")),
    }
}

fn pattern(source: &str, flags: &str) -> Result<Pattern, String> {
    // A YAML block ends with a line break that its author does not mean.
    let source = source.trim_end_matches('\n');
    if source.len() > MAX_PATTERN_BYTES {
        return Err(format!(
            "a pattern is longer than {MAX_PATTERN_BYTES} bytes"
        ));
    }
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
    let exactly = |count| Bounds {
        min: count,
        max: Some(count),
    };
    match matching.trim().to_lowercase().as_str() {
        "contains" => Ok(Bounds { min: 1, max: None }),
        "not_contains" => Ok(exactly(0)),
        other => other
            .strip_prefix("count:")
            .and_then(|count| count.trim().parse().ok().map(exactly))
            .ok_or_else(|| {
                format!("`match` is `{matching}`, not contains, not_contains or count:N")
            }),
    }
}

fn target(named: Option<&Value>) -> Result<Target, String> {
    let Some(named) = named else {
        return Ok(Target::LastMessage);
    };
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
fn call_filter(fields: &Value) -> Result<CallFilter, String> {
    if let Some(tool) = fields.as_str() {
        return Ok(CallFilter {
            tool: tool_name(tool)?,
            input: None,
        });
    }
    let is_known = |key: &&String| {
        ["tool", "input_match"].contains(&key.as_str()) || fields.get("type").is_some()
    };
    if let Some(key) = fields
        .as_object()
        .into_iter()
        .flat_map(|map| map.keys())
        .find(|key| !is_known(key))
    {
        return Err(format!("`{key}` is not tool or input_match"));
    }
    let input = fields
        .get("input_match")
        .map(|_| pattern(&text(fields, "input_match")?, ""));
    Ok(CallFilter {
        tool: tool_name(&text(fields, "tool")?)?,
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
