//! What the guest does only on Kubernetes.
//!
//! A pod's first process has its output logged, so there the supervisor comes in by `exec`. The
//! first process only holds the pod open until the supervisor ends.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{self, UnixListener, UnixStream},
    },
    process, thread,
    time::{Duration, Instant},
};

use crate::{protocol::ORPHAN_LIMIT, sys};

/// What a shell reports for a process that was killed.
const KILLED: i32 = 137;

const DIAL_LIMIT: Duration = Duration::from_secs(5);

fn holder_address() -> io::Result<net::SocketAddr> {
    net::SocketAddr::from_abstract_name("skilltrial-guest")
}

/// Returns when the supervisor has ended, or has not come. It comes before any untrusted code.
pub fn hold() -> io::Result<()> {
    let listener = UnixListener::bind_addr(&holder_address()?)?;
    let opened = Instant::now();
    while sys::wait(&mut [sys::readable(&listener)])?.is_empty() {
        if opened.elapsed() > ORPHAN_LIMIT {
            return Ok(());
        }
    }
    let (mut supervisor, _) = listener.accept()?;
    drop(listener);
    match supervisor.read(&mut [0])? {
        0 => process::exit(KILLED),
        _ => Ok(()),
    }
}

/// Keeps the pod open for as long as `work` takes.
pub fn while_held(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let started = Instant::now();
    let mut holder = loop {
        match UnixStream::connect_addr(&holder_address()?) {
            Err(_) if started.elapsed() < ORPHAN_LIMIT => thread::sleep(Duration::from_millis(20)),
            connected => break connected?,
        }
    };
    let worked = work();
    holder.write_all(b".").and(worked)
}

/// Prints a port, and takes connections on it from other pods.
pub fn listen() -> io::Result<()> {
    let any = [
        SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)),
        (Ipv4Addr::UNSPECIFIED, 0).into(),
    ];
    let listener = TcpListener::bind(&any[..])?;
    println!("{}", listener.local_addr()?.port());
    loop {
        // Each connection is closed at once: being reached is all that matters.
        let _ = listener.accept();
    }
}

/// Prints whether a connection to `address` can be made.
pub fn dial(address: &str) -> io::Result<()> {
    let address = address.parse().map_err(io::Error::other)?;
    let is_reached = TcpStream::connect_timeout(&address, DIAL_LIMIT).is_ok();
    println!("{}", if is_reached { "reached" } else { "blocked" });
    Ok(())
}
