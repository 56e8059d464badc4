//! The limits that Kubernetes does not keep as Docker does.
//!
//! A pod has no limit on its processes. And on cgroup v2 the kernel kills a whole container for one
//! process's memory, and with it the work that is to be graded. So the guest watches both.

use std::{
    fs, process,
    time::{Duration, Instant},
};

use crate::sys;

pub const INTERVAL: Duration = Duration::from_millis(20);

/// The part of the memory limit that is left for what a process takes between two looks.
const MARGIN: u64 = 20;

pub struct PodLimits {
    processes: u64,
    /// Set only where the kernel would kill the whole container.
    memory: Option<u64>,
    pub memory_kills: u64,
    /// The last one that was killed for memory, which takes a while to give it back.
    dying: Option<u32>,
    last_look: Instant,
}

/// A process that is not the guest's own.
struct Process {
    pid: u32,
    parent: u32,
    has_ended: bool,
    threads: u64,
    started: u64,
    pages: u64,
}

impl PodLimits {
    pub fn new(processes: u64) -> Self {
        let memory = match number_in("memory.oom.group") {
            Some(1) => number_in("memory.max"),
            _ => None,
        };
        Self {
            processes,
            memory: memory.map(|most| most - most / MARGIN),
            memory_kills: 0,
            dying: None,
            last_look: Instant::now(),
        }
    }

    pub fn enforce(&mut self) {
        if self.last_look.elapsed() < INTERVAL {
            return;
        }
        self.last_look = Instant::now();
        let count = number_in("pids.current").or_else(|| number_in("pids/pids.current"));
        if count.is_some_and(|count| count > self.processes) {
            kill_newest(self.processes);
        }
        if self.memory.is_some_and(is_memory_over) {
            self.kill_largest();
        }
    }

    fn kill_largest(&mut self) {
        if self
            .dying
            .and_then(Process::read)
            .is_some_and(|process| !process.has_ended)
        {
            return;
        }
        if let Some(largest) = processes().into_iter().max_by_key(|process| process.pages) {
            sys::kill_now(largest.pid as i32);
            self.dying = Some(largest.pid);
            self.memory_kills += 1;
        }
    }
}

fn number_in(file: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/sys/fs/cgroup/{file}")).ok()?;
    text.trim().parse().ok()
}

/// Cached files are left out, since the kernel drops those before it kills.
fn is_memory_over(limit: u64) -> bool {
    if number_in("memory.current").is_none_or(|bytes| bytes <= limit) {
        return false;
    }
    let figures = fs::read_to_string("/sys/fs/cgroup/memory.stat").unwrap_or_default();
    let mut held = 0;
    for line in figures.lines() {
        if let Some(("anon" | "shmem" | "pagetables" | "slab_unreclaimable", bytes)) =
            line.split_once(' ')
        {
            held += bytes.parse().unwrap_or(0);
        }
    }
    held > limit
}

/// Those that Docker would not have let start.
fn kill_newest(limit: u64) {
    let mut all = processes();
    // The dead come last, so that no live process is killed for them.
    all.sort_by_key(|process| (process.has_ended, process.started, process.pid));
    let mut count = 0;
    for process in all {
        count += process.threads;
        // One that has ended holds its place until its parent collects it, or ends too.
        let culprit = if process.has_ended {
            process.parent
        } else {
            process.pid
        };
        let is_just_over = process.has_ended && count <= 2 * limit;
        if count > limit && !is_just_over && !is_ours(culprit) {
            sys::kill_now(culprit as i32);
        }
    }
}

/// The pod's first process, and the supervisor. A parent outside the pod shows as 0.
fn is_ours(pid: u32) -> bool {
    pid <= 1 || pid == process::id()
}

fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let others = pids.filter(|pid| !is_ours(*pid));
    others.filter_map(Process::read).collect()
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        // Its name may hold anything. After it comes the third of the fields that proc(5) numbers.
        let fields = Vec::from_iter(line.rsplit_once(") ")?.1.split(' '));
        let threads = fields.get(20 - 3)?.parse().ok()?;
        Some(Self {
            pid,
            parent: fields[4 - 3].parse().ok()?,
            has_ended: fields[0] == "Z" && threads <= 1,
            threads,
            started: fields.get(22 - 3)?.parse().ok()?,
            pages: fields.get(24 - 3)?.parse().ok()?,
        })
    }
}
