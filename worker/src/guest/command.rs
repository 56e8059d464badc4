//! Runs commands in a sandbox.

use std::{collections::VecDeque, time::Duration};

use skilltrial_domain::text::clip;
use skilltrial_guest::protocol::{Event, Request};
use tracing::debug;

use super::{Guest, GuestError, Inbox, mask::Mask};

/// [`Guest::run`] keeps this much of the start of a stream, and as much of its end.
const MAX_CAPTURE: usize = 8 << 20;

/// A command to run as the agent's user.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Variables to add to the image's own.
    pub env: Vec<(String, String)>,
    /// Its working folder.
    pub folder: String,
    /// All of its standard input.
    pub input: Vec<u8>,
    /// Keeps other processes in the sandbox from opening its standard output to forge lines.
    pub private_output: bool,
}

impl Command {
    /// A shell script, run in `folder`.
    pub fn shell(script: &str, folder: &str) -> Self {
        let argv = ["/bin/sh", "-c", script].map(str::to_owned).into();
        Self {
            argv,
            folder: folder.to_owned(),
            ..Self::default()
        }
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// Its exit code, or 128 plus the signal that killed it.
    pub code: u32,
    /// Whether the kernel killed anything for lack of memory while it ran.
    pub out_of_memory: bool,
}

/// The next thing that a running command did.
#[derive(Debug)]
pub enum Output {
    /// It wrote to standard output.
    Stdout(Vec<u8>),
    /// It wrote to standard error.
    Stderr(Vec<u8>),
    /// It ended. What it left running goes on.
    Exited(Exit),
}

/// A running command. Dropping this discards its output; [`Guest::kill_all`] ends it.
pub struct Process {
    inbox: Inbox,
    stdout: Mask,
    stderr: Mask,
    /// What the masks held back, and then the exit.
    ending: VecDeque<Output>,
}

impl Process {
    /// Waits for the command's next output or its end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Output, GuestError> {
        loop {
            if let Some(output) = self.ending.pop_front() {
                return Ok(output);
            }
            let event = self.inbox.event().await;
            if let Err(error) = &event {
                // A refusal's reason may quote the command, so it is not logged.
                let is_refused = matches!(error, GuestError::Refused(_));
                debug!(
                    command = self.inbox.channel,
                    is_refused, "the command ended without an exit"
                );
            }
            match event? {
                Event::Data { bytes } => return Ok(Output::Stdout(self.stdout.push(bytes))),
                Event::ErrorData { bytes } => return Ok(Output::Stderr(self.stderr.push(bytes))),
                Event::Exited {
                    code,
                    out_of_memory,
                } => {
                    debug!(
                        command = self.inbox.channel,
                        code, out_of_memory, "the command exited"
                    );
                    let stdout = self.stdout.finish();
                    if !stdout.is_empty() {
                        self.ending.push_back(Output::Stdout(stdout));
                    }
                    let stderr = self.stderr.finish();
                    if !stderr.is_empty() {
                        self.ending.push_back(Output::Stderr(stderr));
                    }
                    self.ending.push_back(Output::Exited(Exit {
                        code,
                        out_of_memory,
                    }));
                }
                _ => return Err(GuestError::Lost),
            }
        }
    }
}

/// A command that has ended or been given up on.
#[derive(Debug, Default)]
pub struct Finished {
    /// `None` if its time ran out. It is then still running.
    pub exit: Option<Exit>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// Whether it wrote more than is kept.
    pub(crate) cut: bool,
}

impl Finished {
    /// Whether it exited with 0 in time.
    pub fn succeeded(&self) -> bool {
        self.exit.is_some_and(|exit| exit.code == 0)
    }

    /// Refuses to go on after a step of the set-up, called `what`, that did not succeed.
    pub(crate) fn require(self, what: &str) -> Result<(), GuestError> {
        let ending = match self.exit {
            Some(Exit { code: 0, .. }) => return Ok(()),
            Some(Exit { code, .. }) => format!("exited with {code}"),
            None => "ran out of time".to_owned(),
        };
        let printed = if self.stderr.trim().is_empty() {
            self.stdout
        } else {
            self.stderr
        };
        let cause = format!("{what} {ending}: {}", clip(printed.trim(), 500));
        Err(GuestError::Refused(cause.trim_end_matches(": ").to_owned()))
    }

    /// All that it printed, for people.
    pub(crate) fn output(&self) -> String {
        let cut = if self.cut {
            "\n[skilltrial: the middle of this output was cut]\n"
        } else {
            ""
        };
        format!("{}{}{cut}", self.stdout, self.stderr)
    }
}

impl Guest {
    /// Starts a command. One that cannot start is refused by [`Process::next`].
    pub async fn spawn(&self, command: Command) -> Result<Process, GuestError> {
        let mut process = self.spawn_listening(command).await?;
        let closing = self.send(process.inbox.channel, &Request::Close {});
        process.inbox.during(closing).await?;
        Ok(process)
    }

    /// Starts a command whose input stays open for [`Self::feed`].
    pub(crate) async fn spawn_listening(&self, command: Command) -> Result<Process, GuestError> {
        let Command {
            argv,
            env,
            folder,
            input,
            private_output,
        } = command;
        let env = env
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        // Only the program is logged, since the arguments may hold a prompt or a key.
        let program = argv.first().cloned().unwrap_or_default();
        let mut inbox = self
            .request(&Request::Exec {
                argv,
                env,
                folder,
                private_output,
            })
            .await?;
        debug!(command = inbox.channel, ?program, "running a command");
        inbox.during(self.send_data(inbox.channel, &input)).await?;
        let mask = Mask::of(crate::lock(&self.routes.secrets).clone());
        Ok(Process {
            inbox,
            stdout: mask.clone(),
            stderr: mask,
            ending: VecDeque::new(),
        })
    }

    pub(crate) async fn feed(&self, process: &mut Process, input: &[u8]) -> Result<(), GuestError> {
        let sending = self.send_data(process.inbox.channel, input);
        process.inbox.during(sending).await
    }

    /// Runs a command for at most `limit`, and collects its output.
    pub async fn run(&self, command: Command, limit: Duration) -> Result<Finished, GuestError> {
        let mut process = self.spawn(command).await?;
        let deadline = tokio::time::Instant::now() + limit;
        let mut stdout = Capture::default();
        let mut stderr = Capture::default();
        let mut finished = Finished::default();
        // The clock is read too, since a command that floods its output never leaves us waiting.
        while finished.exit.is_none() && tokio::time::Instant::now() < deadline {
            let Ok(output) = tokio::time::timeout_at(deadline, process.next()).await else {
                break;
            };
            match output? {
                Output::Stdout(bytes) => finished.cut |= stdout.push(&bytes),
                Output::Stderr(bytes) => finished.cut |= stderr.push(&bytes),
                Output::Exited(exit) => finished.exit = Some(exit),
            }
        }
        if finished.exit.is_none() {
            debug!(
                command = process.inbox.channel,
                ?limit,
                "the command ran out of time"
            );
        }
        Ok(Finished {
            stdout: stdout.text(),
            stderr: stderr.text(),
            ..finished
        })
    }
}

/// The two ends of a stream, since a test runner's summary comes last.
#[derive(Default)]
struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Capture {
    /// Returns whether anything had to be dropped.
    fn push(&mut self, bytes: &[u8]) -> bool {
        let (first, rest) = bytes.split_at(bytes.len().min(MAX_CAPTURE - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(MAX_CAPTURE);
        self.tail.drain(..excess);
        excess > 0
    }

    fn text(mut self) -> String {
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_loses_only_its_middle() {
        let mut capture = Capture::default();
        assert!(!capture.push(b"start"));
        assert!(!capture.push(&vec![b'.'; 2 * MAX_CAPTURE - 5]));
        assert!(capture.push(b"end"));
        let text = capture.text();
        assert!(
            text.starts_with("start.") && text.ends_with(".end") && text.len() == 2 * MAX_CAPTURE
        );
    }
}
