//! Runs a rehearsal's probes: the commands that find out whether an arm can work in this sandbox.

use std::time::Duration;

use skilltrial_domain::{Probe, ProbeOutput, text::clip};

use crate::{
    guest::{Command, GuestError, Output},
    job::Job,
    sandbox::Sandbox,
};

/// Claude Code gives an MCP server as long to start.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// A probe that prints more than this is not read to its end.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// How much of each stream the evidence keeps.
const KEPT_CHARACTERS: usize = 200_000;
const KEPT_ERROR_BYTES: usize = 2000;

/// The output of each of the task's probes, in order.
pub(crate) async fn run(job: &Job<'_>, sandbox: &Sandbox) -> Result<Vec<ProbeOutput>, GuestError> {
    let mut outputs = Vec::new();
    for probe in &job.task.probes {
        outputs.push(run_one(probe, job, sandbox).await?);
    }
    Ok(outputs)
}

async fn run_one(
    probe: &Probe,
    job: &Job<'_>,
    sandbox: &Sandbox,
) -> Result<ProbeOutput, GuestError> {
    let command = Command {
        env: job.agent_env(sandbox),
        input: probe.input.clone().into(),
        ..Command::shell(&probe.script, &job.workdir(sandbox))
    };
    // A server ends when its input does, perhaps before it has answered.
    let mut process = match probe.until {
        Some(_) => sandbox.guest.spawn_listening(command).await?,
        None => sandbox.guest.spawn(command).await?,
    };
    let deadline = tokio::time::Instant::now() + TIME_LIMIT;
    let mut output = ProbeOutput::default();
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    while output.exit_code.is_none() && stdout.len() + stderr.len() < MAX_OUTPUT_BYTES {
        let Ok(next) = tokio::time::timeout_at(deadline, process.next()).await else {
            break;
        };
        match next? {
            Output::Stdout(bytes) => {
                stdout.extend(&bytes);
                if bytes.contains(&b'\n') && awaited_line(probe, &stdout).is_some() {
                    break;
                }
            }
            Output::Stderr(bytes) => stderr.extend(bytes),
            Output::Exited(exit) => output.exit_code = Some(exit.code),
        }
    }
    let text = match probe.until {
        Some(_) => awaited_line(probe, &stdout).unwrap_or_default(),
        None => String::from_utf8_lossy(&stdout).into_owned(),
    };
    output.stdout = clip(&text, KEPT_CHARACTERS).to_owned();
    let end = &stderr[stderr.len().saturating_sub(KEPT_ERROR_BYTES)..];
    output.stderr = String::from_utf8_lossy(end).into_owned();
    Ok(output)
}

fn awaited_line(probe: &Probe, stdout: &[u8]) -> Option<String> {
    let wanted = probe.until.as_ref()?;
    let text = String::from_utf8_lossy(stdout);
    let mut lines = text.split_inclusive('\n');
    lines
        .find(|line| line.ends_with('\n') && line.contains(wanted))
        .map(str::to_owned)
}
