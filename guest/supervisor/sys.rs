//! The few Linux calls that the standard library does not wrap.

use std::{
    collections::BTreeSet,
    ffi::{c_int, c_short, c_ulong},
    io::{self, PipeReader},
    os::{
        fd::{AsRawFd, IntoRawFd, RawFd},
        unix::process::CommandExt,
    },
    process::Command,
    sync::atomic::{AtomicI32, Ordering},
    time::Duration,
};

use crate::users::User;

const POLLIN: c_short = 1;
const POLLOUT: c_short = 4;
const F_SETFL: c_int = 4;
pub const O_NONBLOCK: c_int = 0o4000;
const SIGKILL: c_int = 9;
const SIGCHLD: c_int = 17;
const WNOHANG: c_int = 1;
const WEXITED: c_int = 4;
const WNOWAIT: c_int = 0x0100_0000;
const WALL: c_int = 0x4000_0000;
const P_ALL: c_int = 0;
const ECHILD: i32 = 10;
const PR_SET_DUMPABLE: c_int = 4;
const PR_SET_CHILD_SUBREAPER: c_int = 36;

/// One entry of `poll`'s list.
#[repr(C)]
pub struct Interest {
    fd: c_int,
    events: c_short,
    revents: c_short,
}

unsafe extern "C" {
    fn poll(fds: *mut Interest, count: c_ulong, timeout: c_int) -> c_int;
    fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
    fn prctl(option: c_int, ...) -> c_int;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    fn waitid(kind: c_int, id: u32, info: *mut [u64; 16], options: c_int) -> c_int;
    fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
    fn write(fd: c_int, bytes: *const u8, count: usize) -> isize;
    fn __errno_location() -> *mut c_int;
    fn setgroups(count: usize, groups: *const u32) -> c_int;
    safe fn setgid(group: u32) -> c_int;
    safe fn setuid(user: u32) -> c_int;
    safe fn kill(pid: c_int, number: c_int) -> c_int;
}

pub fn readable(file: &impl AsRawFd) -> Interest {
    Interest {
        fd: file.as_raw_fd(),
        events: POLLIN,
        revents: 0,
    }
}

pub fn writable(file: &impl AsRawFd) -> Interest {
    Interest {
        fd: file.as_raw_fd(),
        events: POLLOUT,
        revents: 0,
    }
}

/// Sleeps until a descriptor is ready, a signal arrives or ten seconds pass. Returns those that
/// are ready.
pub fn wait(interests: &mut [Interest]) -> io::Result<BTreeSet<RawFd>> {
    wait_at_most(interests, Duration::from_secs(10))
}

pub fn wait_at_most(interests: &mut [Interest], limit: Duration) -> io::Result<BTreeSet<RawFd>> {
    let milliseconds = limit.as_millis() as c_int;
    // SAFETY: the pointer and the count describe one live slice.
    if unsafe {
        poll(
            interests.as_mut_ptr(),
            interests.len() as c_ulong,
            milliseconds,
        )
    } < 0
    {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(interests
        .iter()
        .filter(|entry| entry.revents != 0)
        .map(|entry| entry.fd)
        .collect())
}

pub fn never_block(file: &impl AsRawFd) -> io::Result<()> {
    // SAFETY: `F_SETFL` takes an integer and touches no memory.
    match unsafe { fcntl(file.as_raw_fd(), F_SETFL, O_NONBLOCK) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Adopts every orphan below this process. The pipe becomes readable when a child ends.
pub fn watch_children() -> io::Result<PipeReader> {
    static WAKER: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn wake(_: c_int) {
        // SAFETY: `write` may be called in a handler, and the interrupted code's errno is kept.
        unsafe {
            let errno = *__errno_location();
            write(WAKER.load(Ordering::Relaxed), [0].as_ptr(), 1);
            *__errno_location() = errno;
        }
    }

    let (reader, writer) = io::pipe()?;
    never_block(&reader)?;
    never_block(&writer)?;
    WAKER.store(writer.into_raw_fd(), Ordering::Relaxed);
    // SAFETY: the handler is sound at any moment, and this `prctl` takes an integer.
    unsafe {
        signal(SIGCHLD, wake);
        prctl(PR_SET_CHILD_SUBREAPER, 1 as c_ulong);
    }
    Ok(reader)
}

/// Collects one child that has ended, with its raw status. `None` if there is none to collect.
pub fn collect_child(block: bool) -> Option<(u32, i32)> {
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    let pid = unsafe { waitpid(-1, &mut status, if block { 0 } else { WNOHANG }) };
    (pid > 0).then_some((pid as u32, status))
}

/// Whether this process has any child, ended or not. In doubt it has.
pub fn has_children() -> bool {
    let mut info = [0; 16];
    // SAFETY: the pointer is to a live buffer of the size of a `siginfo_t`.
    let result = unsafe { waitid(P_ALL, 0, &mut info, WEXITED | WNOHANG | WNOWAIT | WALL) };
    result == 0 || io::Error::last_os_error().raw_os_error() != Some(ECHILD)
}

/// Kills one process; a negative id is a process group, and −1 is everything else that we may.
pub fn kill_now(pid: i32) {
    kill(pid, SIGKILL);
}

/// Keeps even root in the sandbox from this process's memory and streams.
pub fn forbid_inspection() {
    // SAFETY: this `prctl` takes an integer.
    unsafe { prctl(PR_SET_DUMPABLE, 0 as c_ulong) };
}

/// Has `command` run as `user`, with their groups.
pub fn run_as(command: &mut Command, user: User) {
    // SAFETY: `switch_to` only makes system calls, and this process has one thread.
    unsafe { command.pre_exec(move || switch_to(&user)) };
}

fn switch_to(user: &User) -> io::Result<()> {
    // SAFETY: the pointer and the count describe one live slice.
    let joined = unsafe { setgroups(user.other_groups.len(), user.other_groups.as_ptr()) };
    if joined == 0 && setgid(user.group) == 0 && setuid(user.id) == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
