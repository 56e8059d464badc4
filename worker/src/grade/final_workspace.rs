//! The graders of the whole final workspace, with the files that the agent left as they were.

use std::time::Duration;

use skilltrial_bundle::Node;
use skilltrial_domain::{
    Bounds, Pattern,
    text::{clip, counted},
};

use super::{
    Finding, Subject,
    pattern::{Search, search},
    rules::{Decided, MAX_TARGET_BYTES},
    suite::Suite,
};
use crate::{error::AttemptError, workspace::globs};

pub(super) async fn files(
    subject: &Subject<'_>,
    path: &str,
    pattern: Option<&Pattern>,
    bounds: Bounds,
) -> Decided {
    let glob = globs(&[path.to_owned()]).map_err(|fault| fault.message)?;
    let matching = subject.work.graded.filter(|path| glob.matches(path));
    let contents: Vec<_> = matching
        .iter()
        .filter_map(|(_, node)| node.content())
        .collect();
    let path = clip(path, 200);
    let Some(pattern) = pattern else {
        let count = contents.len() as u64;
        let evidence = format!("{} at {path}", counted(count, "file"));
        return Ok(Finding::new(bounds.allow(count), evidence));
    };

    if contents.iter().map(|content| content.size()).sum::<u64>() > MAX_TARGET_BYTES {
        let limit = MAX_TARGET_BYTES >> 20;
        return Ok(Finding::fail(format!("{path} is over {limit} MiB")));
    }
    let mut texts = Vec::new();
    for content in &contents {
        texts.push(content.text().map_err(|error| error.to_string())?);
    }
    let count = search(pattern, texts, Search::Texts).await?;
    let evidence = format!(
        "`{}` is in {count} of {} at {path}",
        clip(&pattern.source, 100),
        counted(contents.len(), "file")
    );
    Ok(Finding::new(bounds.allow(count), evidence))
}

pub(super) fn folder(subject: &Subject<'_>, path: &str, is_wanted: bool) -> Decided {
    let itself = globs(&[path.to_owned()]).map_err(|fault| fault.message)?;
    let below = globs(&[format!("{path}/**")]).map_err(|fault| fault.message)?;
    let exists = subject.work.graded.iter().any(|(path, node)| {
        below.matches(path) || (matches!(node, Node::Folder) && itself.matches(path))
    });
    let article = if exists { "a" } else { "no" };
    let evidence = format!("there is {article} folder {}", clip(path, 200));
    Ok(Finding::new(exists == is_wanted, evidence))
}

pub(super) async fn command(
    subject: &Subject<'_>,
    command: &str,
    timeout_sec: u64,
) -> Result<Finding, AttemptError> {
    let limit = Duration::from_secs(timeout_sec);
    // Authors write for Bash, which not every image has.
    let quoted = command.replace('\'', r"'\''");
    let script = format!("exec \"$(command -v bash || echo sh)\" -c '{quoted}'");
    let suite = Suite::run(subject.job, subject.sandbox, &script, limit).await?;
    let command = clip(command, 100);
    Ok(match suite.finished.exit {
        Some(exit) => Finding::new(
            exit.code == 0,
            format!("`{command}` exited with {}", exit.code),
        ),
        None => Finding::fail(format!("`{command}` ran out of time")),
    })
}
