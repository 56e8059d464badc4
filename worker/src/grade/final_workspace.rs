//! The graders of the whole final workspace, with the files that the agent left as they were.

use std::time::Duration;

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
use crate::{attempt::AttemptError, workspace::globs};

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

pub(super) async fn command(
    subject: &Subject<'_>,
    command: &str,
    timeout_sec: u64,
) -> Result<Finding, AttemptError> {
    let limit = Duration::from_secs(timeout_sec);
    let suite = Suite::run(subject.job, subject.sandbox, command, limit).await?;
    let command = clip(command, 100);
    Ok(match suite.finished.exit {
        Some(exit) => Finding::new(
            exit.code == 0,
            format!("`{command}` exited with {}", exit.code),
        ),
        None => Finding::fail(format!("`{command}` ran out of time")),
    })
}
