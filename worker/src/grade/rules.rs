//! The graders that a rule decides, from the transcript and the final files.

use serde_json::json;
use skilltrial_domain::{
    Bounds, CallFilter, Pattern, SkillRecord, Target, ToolCall,
    text::{clip, counted},
};

use super::{
    Finding, Subject,
    pattern::{Search, search},
};
use crate::workspace::globs;

/// A larger file is not read as a grader's target.
pub(super) const MAX_TARGET_BYTES: u64 = 64 << 20;

/// The finding, or why the grader has none.
pub(super) type Decided = Result<Finding, String>;

/// A target's text, or the finding that the agent left none.
pub(super) fn read(subject: &Subject, target: &Target) -> Result<Result<String, Finding>, String> {
    Ok(Ok(match target {
        Target::LastMessage => subject.transcript.final_message.clone(),
        Target::Trace => subject.transcript.trace(|_| true),
        Target::Actions => subject.transcript.actions(),
        Target::Files => subject
            .created_files()
            .map(|path| format!("{path}\n"))
            .collect(),
        Target::FileList => subject.created_files().collect::<Vec<_>>().join("\n"),
        Target::RawTrace => match subject.raw_transcript {
            Some(digest) => {
                let bytes = subject
                    .job
                    .blobs
                    .local()
                    .read(digest)
                    .map_err(|error| error.to_string())?;
                String::from_utf8_lossy(&bytes).into_owned()
            }
            None => String::new(),
        },
        Target::MockCalls => return Ok(mock_calls(subject)),
        Target::File(path) => match subject.work.graded.content(path) {
            Some(content) if content.size() <= MAX_TARGET_BYTES => {
                content.text().map_err(|error| error.to_string())?
            }
            Some(_) => {
                return Ok(Err(Finding::fail(format!(
                    "{path} is over {} MiB",
                    MAX_TARGET_BYTES >> 20
                ))));
            }
            None => return Ok(Err(Finding::fail(format!("there is no file {path}")))),
        },
        _ => return Err("this worker does not know its target".to_owned()),
    }))
}

/// One line of JSON for each call, as `claude plugin eval` writes it.
fn mock_calls(subject: &Subject) -> Result<String, Finding> {
    let mut mocked = Vec::new();
    for server in subject.job.mocks() {
        for tool in &server.tools {
            mocked.push(format!("mcp__{}__{}", server.full_name(), tool.name));
        }
    }
    if mocked.is_empty() {
        return Err(Finding::fail("this arm has no mock tools"));
    }
    let lines: Vec<_> = subject
        .transcript
        .tool_calls()
        .filter(|call| mocked.contains(&call.name))
        .map(mock_call_line)
        .collect();
    Ok(lines.join("\n"))
}

fn mock_call_line(call: &ToolCall) -> String {
    let mut line = json!({"tool": call.name, "input": call.input, "output": call.output});
    if call.succeeded == Some(true) {
        line["verdict"] = "ok".into();
    } else {
        line["isError"] = true.into();
        line["verdict"] = "tool_error".into();
    }
    line.to_string()
}

pub(super) async fn regex(
    subject: &Subject<'_>,
    pattern: &Pattern,
    target: &Target,
    bounds: Bounds,
) -> Decided {
    let text = match read(subject, target)? {
        Ok(text) => text,
        Err(finding) => return Ok(finding),
    };
    let enough = bounds.max.map_or(bounds.min, |max| max.saturating_add(1));
    let found = search(pattern, vec![text], Search::Matches(enough)).await?;
    let at_least = if found == enough { "at least " } else { "" };
    Ok(Finding::new(
        bounds.allow(found),
        format!(
            "`{}` was found {at_least}{}",
            clip(&pattern.source, 100),
            counted(found, "time")
        ),
    ))
}

pub(super) async fn tool_count(
    subject: &Subject<'_>,
    filter: &CallFilter,
    bounds: Bounds,
    must_succeed: bool,
) -> Decided {
    let calls =
        calls_to(subject, filter).filter(|(_, call)| !must_succeed || call.succeeded == Some(true));
    let inputs: Vec<_> = calls.map(|(_, call)| call.input.to_string()).collect();
    let count = match &filter.input {
        Some(pattern) => search(pattern, inputs, Search::Texts).await?,
        None => inputs.len() as u64,
    };
    let kind = if must_succeed {
        "successful matching call"
    } else {
        "matching call"
    };
    Ok(Finding::new(
        bounds.allow(count),
        format!("{} of {}", counted(count, kind), filter.tool),
    ))
}

pub(super) async fn tool_order(
    subject: &Subject<'_>,
    before: &CallFilter,
    after: &CallFilter,
) -> Decided {
    let before = first_call(subject, before).await?;
    let after = first_call(subject, after).await?;
    let Some(before) = before else {
        return Ok(Finding::fail("no call matches `before`"));
    };
    let Some(after) = after else {
        return Ok(Finding::fail("no call matches `after`"));
    };
    let evidence = format!(
        "`before` is call {}, and `after` is call {}",
        before + 1,
        after + 1
    );
    Ok(Finding::new(before < after, evidence))
}

pub(super) fn file_exists(subject: &Subject, pattern: &str, wanted: bool) -> Decided {
    let pattern = globs(&[pattern.to_owned()]).map_err(|fault| fault.message)?;
    Ok(
        match subject.created_files().find(|path| pattern.matches(path)) {
            Some(path) => Finding::new(wanted, format!("the agent created {}", clip(path, 200))),
            None => Finding::new(!wanted, "the agent created no such file"),
        },
    )
}

pub(super) fn skill_used(used: Option<bool>, wanted: bool) -> Decided {
    let used = used.ok_or("the use of this kind of skill can't be seen")?;
    Ok(Finding::new(
        used == wanted,
        if used {
            "the skill was used"
        } else {
            "the skill was not used"
        },
    ))
}

/// A name that is neither the arm's nor one that the agent asked for, as in "the right skill",
/// stands for any of the arm's skills. The same name in a ban is another skill's.
pub(super) fn skill_opened(record: &SkillRecord, name: Option<&str>, wanted: bool) -> Decided {
    // Instructions are in use whenever they reach the model, and the baseline has nothing to use.
    let any_used = record.used.or(record.instructions_offered).unwrap_or(false);
    let Some(name) = name else {
        return skill_used(Some(any_used), wanted);
    };

    let folders = record
        .folders
        .iter()
        .filter(|folder| answers_to(&folder.name, name));
    let used = match folders.map(|folder| folder.opened).max() {
        Some(opened) => opened,
        None => record.calls.iter().any(|call| answers_to(call, name)) || (wanted && any_used),
    };
    skill_used(Some(used), wanted)
}

pub(super) fn skill_chosen(record: &SkillRecord, name: &str, wanted: bool) -> Decided {
    record
        .used
        .ok_or("the use of this kind of skill can't be seen")?;
    Ok(match record.fired.first() {
        Some(chosen) => Finding::new(
            (chosen == name) == wanted,
            format!("the agent chose {chosen}"),
        ),
        None => Finding::new(!wanted, "the agent chose no skill"),
    })
}

/// Whether `name` is all of a `plugin:skill`, or either part.
fn answers_to(qualified: &str, name: &str) -> bool {
    qualified
        .split(':')
        .chain([qualified])
        .any(|part| part.eq_ignore_ascii_case(name))
}

/// The calls to the filter's tool, each with its place among all calls.
fn calls_to<'a>(
    subject: &Subject<'a>,
    filter: &'a CallFilter,
) -> impl Iterator<Item = (usize, &'a ToolCall)> + use<'a> {
    subject
        .transcript
        .tool_calls()
        .enumerate()
        .filter(|(_, call)| call.name == filter.tool)
}

async fn first_call(subject: &Subject<'_>, filter: &CallFilter) -> Result<Option<usize>, String> {
    let (places, inputs): (Vec<_>, Vec<_>) = calls_to(subject, filter)
        .map(|(place, call)| (place, call.input.to_string()))
        .unzip();
    let skipped = match &filter.input {
        Some(pattern) => search(pattern, inputs, Search::TextsBeforeFirst).await?,
        None => 0,
    };
    Ok(places.get(skipped as usize).copied())
}
