//! The channel to the worker.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, ErrorKind::WouldBlock, Read, Write},
    os::fd::AsFd,
    time::Instant,
};

use crate::{
    protocol::{CHUNK, Event, ORPHAN_LIMIT, Request, body_len, frame, unframe},
    sys,
};

/// With this much unsent, we stop reading from the agent, which then waits for the worker.
const BACKLOG: usize = 4 * CHUNK;

pub struct Link {
    input: File,
    output: File,
    received: Vec<u8>,
    unsent: VecDeque<u8>,
    last_heard: Instant,
}

impl Link {
    pub fn over_stdio() -> io::Result<Self> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        sys::never_block(&input)?;
        sys::never_block(&output)?;
        Ok(Self {
            input,
            output,
            received: Vec::new(),
            unsent: VecDeque::new(),
            last_heard: Instant::now(),
        })
    }

    pub fn interests(&self, wanted: &mut Vec<sys::Interest>) {
        wanted.push(sys::readable(&self.input));
        if !self.unsent.is_empty() {
            wanted.push(sys::writable(&self.output));
        }
    }

    pub fn has_room(&self) -> bool {
        self.unsent.len() < BACKLOG
    }

    /// The requests that have arrived whole, or `None` once the worker has hung up or fallen silent.
    pub fn receive(&mut self) -> io::Result<Option<Vec<(u32, Request)>>> {
        let mut chunk = [0; CHUNK];
        match self.input.read(&mut chunk) {
            Ok(0) => return Ok(None),
            Ok(count) => {
                self.received.extend_from_slice(&chunk[..count]);
                self.last_heard = Instant::now();
            }
            Err(_) if self.last_heard.elapsed() > ORPHAN_LIMIT => return Ok(None),
            Err(error) if error.kind() == WouldBlock => {}
            Err(error) => return Err(error),
        }
        let mut requests = Vec::new();
        let mut rest = &self.received[..];
        while let Some((header, after)) = rest.split_first_chunk() {
            let Some((body, next)) = after.split_at_checked(body_len(*header)?) else {
                break;
            };
            requests.push(unframe(body)?);
            rest = next;
        }
        self.received.drain(..self.received.len() - rest.len());
        Ok(Some(requests))
    }

    pub fn send(&mut self, channel: u32, event: &Event) {
        self.unsent.extend(frame(channel, event));
    }

    /// Sends the events of a long answer, which must not pile up in the sandbox's memory.
    pub fn sender(&mut self, channel: u32) -> impl FnMut(Event) -> io::Result<()> {
        move |event| self.send_and_wait(channel, &event)
    }

    fn send_and_wait(&mut self, channel: u32, event: &Event) -> io::Result<()> {
        self.send(channel, event);
        let started = Instant::now();
        while !self.has_room() {
            if started.elapsed() > ORPHAN_LIMIT {
                return Err(io::ErrorKind::TimedOut.into());
            }
            sys::wait(&mut [sys::writable(&self.output)])?;
            self.flush()?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        write_some(&mut self.unsent, &mut self.output)
    }
}

/// Writes as much of `queue` as `sink` takes without waiting.
pub fn write_some(queue: &mut VecDeque<u8>, sink: &mut impl Write) -> io::Result<()> {
    while !queue.is_empty() {
        match sink.write(queue.as_slices().0) {
            Ok(count) => {
                queue.drain(..count);
            }
            Err(error) if error.kind() == WouldBlock => break,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
