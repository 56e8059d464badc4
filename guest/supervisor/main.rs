//! The first process of a sandbox. It serves one worker, and ends when that worker hangs up.
//!
//! It has one thread and never waits on the agent, so an agent that has used up the sandbox's
//! processes, or stopped reading, can't keep it from answering.

#[allow(dead_code, reason = "the worker uses the rest")]
#[path = "../src/protocol.rs"]
mod protocol;

mod changes;
mod files;
mod link;
mod pod;
mod processes;
mod streams;
#[allow(unsafe_code, reason = "the standard library has no poll, kill or waitpid")]
mod sys;

use std::io::{self, Read};

use changes::Snapshot;
use files::Batch;
use link::Link;
use processes::Processes;
use protocol::{AGENT_USER, Event, Request};
use streams::Streams;

struct Supervisor {
    /// The user to run commands as, in a sandbox of our own. Elsewhere they run as we do.
    agent: Option<u32>,
    link: Link,
    streams: Streams,
    processes: Processes,
    batch: Batch,
    snapshot: Snapshot,
}

fn main() -> io::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--isolated"] => supervise(Some(AGENT_USER)),
        ["--hold-pod"] => pod::hold(),
        ["--in-pod"] => pod::while_held(|| supervise(Some(AGENT_USER))),
        ["--listen"] => pod::listen(),
        ["--dial", address] => pod::dial(address),
        _ => supervise(None),
    }
}

fn supervise(agent: Option<u32>) -> io::Result<()> {
    let mut supervisor = Supervisor {
        agent,
        link: Link::over_stdio()?,
        streams: Streams::default(),
        processes: Processes::new(agent),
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
            let ready = sys::wait(&mut wanted)?;

            let Some(requests) = self.link.receive()? else { return Ok(()) };
            for (channel, request) in requests {
                if let Err(error) = self.carry_out(channel, request) {
                    self.link.send(channel, &Event::Refused { reason: error.to_string() });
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
                self.batch = Batch::enter(root.into(), self.agent);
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
            Request::Commit {} => std::mem::take(&mut self.batch).commit().map(|()| Event::Done {}),
            Request::Exec { argv, env, folder, private_output } => {
                let pipes = self.processes.spawn(channel, &argv, &env, &folder, private_output)?;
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
            Request::Listen {} => {
                self.streams.listen(channel).map(|port| Event::Listening { port })
            }
            Request::Remember { root } => {
                self.snapshot = Snapshot::take(root.into())?;
                Ok(Event::Done {})
            }
            Request::Changes { max_entries, max_bytes } => {
                let link = &mut self.link;
                let mut send = |event| link.send_and_wait(channel, &event);
                self.snapshot.compare(max_entries, max_bytes, &mut send).map(|()| Event::Done {})
            }
        };
        self.link.send(channel, &answer?);
        Ok(())
    }

    fn report_exits(&mut self) {
        for (channel, exited) in self.processes.take_exits() {
            self.streams.finish_command(channel, &mut self.link);
            self.link.send(channel, &exited);
        }
    }
}
