//! Moves bytes between the worker and the sandbox's pipes and connections.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs::File,
    io::{self, ErrorKind::WouldBlock, Read},
    net::{Ipv4Addr, TcpListener},
    os::fd::{AsRawFd, OwnedFd, RawFd},
};

use crate::{
    link::{Link, write_some},
    processes::Pipes,
    protocol::{CHUNK, Event, FIRST_GUEST_CHANNEL},
    sys,
};

/// Connections past this many wait in the listener's queue.
const MAX_CONNECTIONS: usize = 256;

/// A reader that falls this far behind is cut off.
const MAX_UNREAD: usize = 64 * 1024 * 1024;

/// The most that an unprivileged process can make a pipe hold.
const MAX_PIPE: usize = 1024 * 1024;

#[derive(Default)]
pub struct Streams {
    listeners: Vec<(u32, TcpListener)>,
    sources: Vec<Source>,
    sinks: BTreeMap<u32, Sink>,
    connections_opened: u32,
    draining: Vec<Drain>,
}

/// A request that waits for a connection's client to catch up.
struct Drain {
    channel: u32,
    connection: u32,
}

struct Source {
    channel: u32,
    file: File,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Output,
    Errors,
    Connection,
    /// Held by what a finished command left running, which closing it would kill.
    Leftover,
}

struct Sink {
    file: File,
    unread: VecDeque<u8>,
    closing: bool,
}

impl Streams {
    pub fn add_command(&mut self, channel: u32, pipes: Pipes) -> io::Result<()> {
        self.add_sink(channel, pipes.input.into())?;
        self.add_source(channel, pipes.output, Kind::Output)?;
        self.add_source(channel, pipes.errors.into(), Kind::Errors)
    }

    /// Passes on what a command wrote before it ended.
    pub fn finish_command(&mut self, channel: u32, link: &mut Link) {
        self.sinks.remove(&channel);
        for source in self
            .sources
            .iter_mut()
            .filter(|source| source.channel == channel)
        {
            let mut drained = 0;
            while let Some(count @ 1..) = source.forward(link)
                && drained < MAX_PIPE
            {
                drained += count;
            }
            source.kind = Kind::Leftover;
        }
    }

    pub fn listen(&mut self, channel: u32) -> io::Result<u32> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        self.listeners.push((channel, listener));
        Ok(port.into())
    }

    pub fn queue(&mut self, channel: u32, bytes: Vec<u8>) {
        match self.sinks.get_mut(&channel) {
            Some(sink) if sink.unread.len() < MAX_UNREAD => sink.unread.extend(bytes),
            _ => self.close(channel),
        }
    }

    pub fn await_drain(&mut self, channel: u32, connection: u32) {
        self.draining.push(Drain {
            channel,
            connection,
        });
    }

    pub fn close(&mut self, channel: u32) {
        if let Some(sink) = self.sinks.get_mut(&channel) {
            sink.closing = true;
        }
        self.sources
            .retain(|source| source.channel != channel || source.kind != Kind::Connection);
    }

    pub fn interests(&self, wanted: &mut Vec<sys::Interest>, link_has_room: bool) {
        let waiting = self.sinks.values().filter(|sink| !sink.unread.is_empty());
        wanted.extend(waiting.map(|sink| sys::writable(&sink.file)));
        if link_has_room {
            wanted.extend(
                self.sources
                    .iter()
                    .map(|source| sys::readable(&source.file)),
            );
            if self.sinks.len() < MAX_CONNECTIONS {
                wanted.extend(
                    self.listeners
                        .iter()
                        .map(|(_, listener)| sys::readable(listener)),
                );
            }
        }
    }

    pub fn pump(&mut self, ready: &BTreeSet<RawFd>, link: &mut Link) {
        self.sources.retain_mut(|source| {
            !ready.contains(&source.file.as_raw_fd()) || source.forward(link).is_some()
        });
        self.sinks.retain(|_, sink| {
            let written = write_some(&mut sink.unread, &mut sink.file);
            written.is_ok() && !(sink.closing && sink.unread.is_empty())
        });
        self.draining.retain(|drain| {
            let is_backed_up = self
                .sinks
                .get(&drain.connection)
                .is_some_and(|sink| sink.unread.len() >= MAX_PIPE);
            if !is_backed_up {
                link.send(drain.channel, &Event::Done {});
            }
            is_backed_up
        });
        for index in 0..self.listeners.len() {
            if ready.contains(&self.listeners[index].1.as_raw_fd()) {
                // A client that can't be taken on sees its connection fail, and may try again.
                let _ = self.accept(index, link);
            }
        }
    }

    fn accept(&mut self, listener: usize, link: &mut Link) -> io::Result<()> {
        let (tunnel, listener) = &self.listeners[listener];
        let tunnel = *tunnel;
        let (connection, _) = listener.accept()?;
        connection.set_nodelay(true)?;
        let channel = FIRST_GUEST_CHANNEL | self.connections_opened;
        self.connections_opened += 1;
        self.add_sink(channel, connection.try_clone()?.into())?;
        self.add_source(channel, connection.into(), Kind::Connection)?;
        link.send(tunnel, &Event::Accepted { channel });
        Ok(())
    }

    fn add_sink(&mut self, channel: u32, fd: OwnedFd) -> io::Result<()> {
        sys::never_block(&fd)?;
        let sink = Sink {
            file: fd.into(),
            unread: VecDeque::new(),
            closing: false,
        };
        self.sinks.insert(channel, sink);
        Ok(())
    }

    fn add_source(&mut self, channel: u32, fd: OwnedFd, kind: Kind) -> io::Result<()> {
        sys::never_block(&fd)?;
        self.sources.push(Source {
            channel,
            file: fd.into(),
            kind,
        });
        Ok(())
    }
}

impl Source {
    /// Passes on one chunk and returns its size, or `None` at the end of the stream.
    fn forward(&mut self, link: &mut Link) -> Option<usize> {
        let mut chunk = [0; CHUNK];
        let bytes = match self.file.read(&mut chunk) {
            Ok(count @ 1..) => chunk[..count].to_vec(),
            Err(error) if error.kind() == WouldBlock => return Some(0),
            Ok(0) | Err(_) => {
                if self.kind == Kind::Connection {
                    link.send(self.channel, &Event::Closed {});
                }
                return None;
            }
        };
        let count = bytes.len();
        match self.kind {
            Kind::Output | Kind::Connection => link.send(self.channel, &Event::Data { bytes }),
            Kind::Errors => link.send(self.channel, &Event::ErrorData { bytes }),
            Kind::Leftover => {}
        }
        Some(count)
    }
}
