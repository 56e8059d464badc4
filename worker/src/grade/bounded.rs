//! Runs a library on an agent's output in a forked process, which the kernel kills at its limits.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::fd::AsRawFd,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// What the process may take besides what the worker already has.
const MORE_MEMORY_BYTES: u64 = 2 << 30;

/// Ends a process that waits for ever, and so uses no processor time.
const WALL_LIMIT_SEC: u32 = 600;

/// What `compute` returns, or `None` if it panicked or was killed. The limit is on processor time,
/// so that a busy machine changes no grade. This blocks.
#[allow(
    unsafe_code,
    reason = "the standard library cannot fork without also executing a program"
)]
pub(super) fn run(limit_sec: u32, compute: impl FnOnce() -> String) -> io::Result<Option<String>> {
    let (mut reader, mut writer) = io::pipe()?;
    let nowhere = File::create("/dev/null")?;
    let memory = address_space().map_or(libc::RLIM_INFINITY, |used| used + MORE_MEMORY_BYTES);

    // SAFETY: the child has this one thread and counts on no lock but the allocator's, which the C
    // library keeps consistent across a fork. It leaves by `_exit`, so no destructor runs twice.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::setrlimit(libc::RLIMIT_CPU, &limit(limit_sec.into()));
            libc::setrlimit(libc::RLIMIT_AS, &limit(memory));
            libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
            libc::alarm(WALL_LIMIT_SEC);
            // The inherited handlers would pass a Ctrl-C on to the parent a second time.
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::signal(libc::SIGTERM, libc::SIG_IGN);
            libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(nowhere.as_raw_fd(), libc::STDERR_FILENO);
            let Ok(text) = catch_unwind(AssertUnwindSafe(compute)) else {
                libc::_exit(1)
            };
            libc::_exit(i32::from(writer.write_all(text.as_bytes()).is_err()));
        }
        child
    };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    drop(writer);
    let mut bytes = Vec::new();
    let read = reader.read_to_end(&mut bytes);
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    read?;
    Ok((status == 0).then(|| String::from_utf8_lossy(&bytes).into_owned()))
}

fn limit(most: libc::rlim_t) -> libc::rlimit {
    libc::rlimit {
        rlim_cur: most,
        rlim_max: most,
    }
}

/// This process's size in bytes, on Linux.
fn address_space() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let size = status
        .lines()
        .find_map(|line| line.strip_prefix("VmSize:"))?;
    Some(size.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
