//! Runs the user's own programs, such as `docker` and `pip`, without our keys.

use std::{collections::VecDeque, io, os::fd::OwnedFd, process::Stdio, time::Duration};

use anyhow::{Context, anyhow};
use skilltrial_domain::text::clip;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
    process::Command,
};

use crate::{Client, Event, request::secret_names::secret_variables};

/// How much of a failed command's output is shown.
const LAST_LINES: usize = 15;

const MAX_LINE_BYTES: u64 = 4096;

/// Runs the command, and tells of each step of a build as it begins.
pub(crate) async fn run_to_completion(
    client: &Client,
    mut command: Command,
    limit: Duration,
) -> anyhow::Result<()> {
    let (reader, writer) = io::pipe()?;
    let program = command
        .as_std()
        .get_program()
        .to_string_lossy()
        .into_owned();
    let child = command.stdout(writer.try_clone()?).stderr(writer).spawn();
    let mut child = child.with_context(|| format!("the `{program}` command cannot be run"))?;
    drop(command);
    let mut output = BufReader::new(pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?);
    let mut last_lines = VecDeque::new();
    let follow = async {
        let mut bytes = Vec::new();
        while (&mut output)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes)
            .await?
            > 0
        {
            let line = String::from_utf8_lossy(&std::mem::take(&mut bytes))
                .trim()
                .to_owned();
            if is_a_step(&line) {
                client.tell(Event::Building(clip(&line, 100)));
            }
            if !line.is_empty() {
                last_lines.push_back(format!("\n  | {}", clip(&line, 200)));
            }
            last_lines.drain(..last_lines.len().saturating_sub(LAST_LINES));
        }
        child.wait().await
    };
    let ending = match tokio::time::timeout(limit, follow).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(status) => format!("{program} ended with {}", status?),
        Err(_) => format!("it took longer than its {} s", limit.as_secs()),
    };
    Err(anyhow!("{ending}{}", String::from_iter(last_lines)))
}

/// A command that has none of our keys, as it may handle a stranger's files.
pub(crate) fn keyless(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .process_group(0);
    for name in secret_variables() {
        command.env_remove(name);
    }
    command
}

/// `Step 2/5 : RUN …` from the classic builder, or `#6 [2/5] RUN …` from BuildKit.
fn is_a_step(line: &str) -> bool {
    match line.split_once(' ') {
        Some(("Step", _)) => true,
        Some((number, rest)) => {
            number.starts_with('#') && rest.strip_prefix('[').is_some_and(begins_with_step_count)
        }
        None => false,
    }
}

/// As in `2/5] RUN …`.
fn begins_with_step_count(text: &str) -> bool {
    let count = text.split(']').next().unwrap_or_default();
    count.contains('/') && !count.starts_with("internal")
}
