//! The first process of a sandbox. It serves one worker, and ends when that worker hangs up.
//!
//! It has one thread and never waits on the agent, so an agent that has used up the sandbox's
//! processes, or stopped reading, can't keep it from answering.

#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "the worker uses the rest")]
#[path = "../src/protocol.rs"]
mod protocol;

mod changes;
mod files;
mod link;
mod listing;
mod pod;
mod pod_limits;
mod processes;
mod streams;
#[allow(
    unsafe_code,
    reason = "the standard library has no poll, kill, waitpid or setgroups"
)]
mod sys;
mod users;

use std::io::{self, Read};

use changes::Snapshot;
use files::Batch;
use link::Link;
use pod_limits::PodLimits;
use processes::Processes;
use protocol::{AGENT_USER, Event, Request};
use streams::Streams;
use users::User;

/// Docker leaves this file empty in a container whose network it does not manage.
const HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n\
    127.0.0.1\tsandbox\n";

struct Supervisor {
    /// Whether commands run as one of the image's own users.
    is_signed_in: bool,
    link: Link,
    streams: Streams,
    processes: Processes,
    batch: Batch,
    snapshot: Snapshot,
}

/// Runs in the mode that its arguments name.
pub fn main() -> io::Result<()> {
    sys::forbid_inspection();
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--isolated"] => supervise(Some(AGENT_USER), None),
        ["--offline"] => {
            std::fs::write("/etc/hosts", HOSTS)?;
            supervise(Some(AGENT_USER), None)
        }
        ["--hold-pod"] => pod::hold(),
        ["--in-pod", processes] => {
            let limits = PodLimits::new(processes.parse().map_err(io::Error::other)?);
            pod::while_held(|| supervise(Some(AGENT_USER), Some(limits)))
        }
        ["--listen"] => pod::listen(),
        ["--dial", address] => pod::dial(address),
        _ => supervise(None, None),
    }
}

fn supervise(agent: Option<u32>, limits: Option<PodLimits>) -> io::Result<()> {
    let mut supervisor = Supervisor {
        is_signed_in: false,
        link: Link::over_stdio()?,
        streams: Streams::default(),
        processes: Processes::new(agent.map(User::numbered), limits),
        batch: Batch::default(),
        snapshot: Snapshot::default(),
    };
    let served = supervisor.serve();
    supervisor.processes.kill_all();
    served
}

impl Supervisor {
    fn serve(&mut self) -> io::Result<()> {
        let mut child_ended = sys::watch_children()?;
        loop {
            let mut wanted = vec![sys::readable(&child_ended)];
            self.link.interests(&mut wanted);
            self.streams.interests(&mut wanted, self.link.has_room());
            let ready = match &mut self.processes.limits {
                Some(limits) => {
                    limits.enforce();
                    sys::wait_at_most(&mut wanted, pod_limits::INTERVAL)?
                }
                None => sys::wait(&mut wanted)?,
            };

            let Some(requests) = self.link.receive()? else {
                return Ok(());
            };
            for (channel, request) in requests {
                if let Err(error) = self.carry_out(channel, request) {
                    self.link.send(
                        channel,
                        &Event::Refused {
                            reason: error.to_string(),
                        },
                    );
                }
            }
            self.streams.pump(&ready, &mut self.link);
            if child_ended.read(&mut [0; 256]).is_ok() {
                self.processes.reap();
            }
            self.report_exits();
            self.link.flush()?;
        }
    }

    fn carry_out(&mut self, channel: u32, request: Request) -> io::Result<()> {
        let answer = match request {
            Request::Enter { root } => {
                self.batch = Batch::enter(
                    root.into(),
                    self.processes.agent.as_ref(),
                    self.is_signed_in,
                );
                return Ok(());
            }
            Request::Folder { .. }
            | Request::File { .. }
            | Request::Append { .. }
            | Request::Link { .. }
            | Request::Remove { .. } => {
                self.batch.write(request);
                return Ok(());
            }
            Request::Commit {} => std::mem::take(&mut self.batch)
                .commit()
                .map(|()| Event::Done {}),
            Request::Exec {
                argv,
                env,
                folder,
                private_output,
            } => {
                let pipes = self
                    .processes
                    .spawn(channel, &argv, &env, &folder, private_output)?;
                return self.streams.add_command(channel, pipes);
            }
            Request::Data { bytes } => {
                self.streams.queue(channel, bytes);
                return Ok(());
            }
            Request::Close {} => {
                self.streams.close(channel);
                return Ok(());
            }
            Request::KillAll {} => {
                self.processes.kill_all();
                self.report_exits();
                Ok(Event::Done {})
            }
            Request::Ping {} => Ok(Event::Done {}),
            Request::Listen {} => self
                .streams
                .listen(channel)
                .map(|port| Event::Listening { port }),
            Request::Drain { connection } => {
                self.streams.await_drain(channel, connection);
                return Ok(());
            }
            Request::SignIn { user } => {
                let (user, home) = users::find(&user)?;
                let outside = io::Error::other("this sandbox has no users of its own");
                *self.processes.agent.as_mut().ok_or(outside)? = user;
                self.is_signed_in = true;
                Ok(Event::SignedIn {
                    home,
                    path: std::env::var("PATH").unwrap_or_default(),
                })
            }
            Request::Release {} => {
                self.processes.release();
                Ok(processes::alive())
            }
            Request::EndCommands { with_descendants } => {
                self.processes.end_commands(with_descendants);
                self.report_exits();
                Ok(processes::alive())
            }
            Request::Remember { root, reads_files } => self.remember(root, None, reads_files),
            Request::Observe { root, skip } => self.remember(root, Some(skip), true),
            Request::Changes {
                max_entries,
                max_bytes,
            } => {
                self.snapshot.compare(
                    &[String::new()],
                    max_entries,
                    max_bytes,
                    &mut self.link.sender(channel),
                )?;
                Ok(Event::Done {})
            }
            Request::Added { max_entries } => {
                self.snapshot
                    .added(max_entries, &mut self.link.sender(channel))?;
                Ok(Event::Done {})
            }
            Request::MemoryKills {} => Ok(Event::Count {
                count: self.processes.memory_kills(),
            }),
            Request::Fetch {
                root,
                paths,
                skip,
                max_entries,
                max_bytes,
            } => {
                let nothing = Snapshot::empty(root.into(), Some(skip));
                nothing.compare(
                    &paths,
                    max_entries,
                    max_bytes,
                    &mut self.link.sender(channel),
                )?;
                Ok(Event::Done {})
            }
        };
        self.link.send(channel, &answer?);
        Ok(())
    }

    fn remember(
        &mut self,
        root: String,
        skip: Option<Vec<String>>,
        reads_files: bool,
    ) -> io::Result<Event> {
        self.snapshot = Snapshot::take(root.into(), skip, reads_files)?;
        Ok(Event::Done {})
    }

    fn report_exits(&mut self) {
        for (channel, exited) in self.processes.take_exits() {
            self.streams.finish_command(channel, &mut self.link);
            self.link.send(channel, &exited);
        }
    }
}
