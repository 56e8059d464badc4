//! Starts commands, collects them, and kills all that they left behind.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, PipeReader, PipeWriter},
    os::unix::{
        fs::fchown,
        process::{CommandExt, ExitStatusExt},
    },
    process::{self, Command, ExitStatus},
};

use crate::{protocol::Event, sys};

/// Our ends of a command's standard streams.
pub struct Pipes {
    pub input: PipeWriter,
    pub output: PipeReader,
    pub errors: PipeReader,
}

pub struct Processes {
    agent: Option<u32>,
    running: BTreeMap<u32, Running>,
    exits: Vec<(u32, Event)>,
}

struct Running {
    channel: u32,
    memory_kills_before: u64,
}

impl Processes {
    pub fn new(agent: Option<u32>) -> Self {
        Self { agent, running: BTreeMap::new(), exits: Vec::new() }
    }

    pub fn spawn(
        &mut self,
        channel: u32,
        argv: &[String],
        env: &[String],
        folder: &str,
        private_output: bool,
    ) -> io::Result<Pipes> {
        let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        let mut command = Command::new(program);
        if let Some(agent) = self.agent {
            command.uid(agent).gid(agent);
            // Only a pipe's owner can open it again, as `/dev/stdout` or through `/proc`.
            fchown(&stdin, Some(agent), None)?;
            fchown(&stderr, Some(agent), None)?;
            fchown(&stdout, Some(agent).filter(|_| !private_output), None)?;
        }
        command.args(arguments).envs(env.iter().filter_map(|entry| entry.split_once('=')));
        command.current_dir(folder).process_group(0).stdin(stdin).stdout(stdout).stderr(stderr);

        let memory_kills_before = self.memory_kills();
        let cannot_run = |error| io::Error::other(format!("cannot run {program}: {error}"));
        let pid = command.spawn().map_err(cannot_run)?.id();
        // When memory runs out the kernel should pick the command. Its size alone usually does.
        let _ = fs::write(format!("/proc/{pid}/oom_score_adj"), "1000");
        self.running.insert(pid, Running { channel, memory_kills_before });
        Ok(Pipes { input, output, errors })
    }

    /// Collects every child that has ended, orphans included.
    pub fn reap(&mut self) {
        while self.collect(false) {}
    }

    /// Returns when no process is left below this one.
    pub fn kill_all(&mut self) {
        loop {
            // With no parent in sight, we are in a namespace of our own.
            if self.agent.is_some() && std::os::unix::process::parent_id() == 0 {
                sys::kill_now(-1);
            } else {
                // A child's own children become ours when it dies, for the next round.
                children().into_iter().for_each(sys::kill_now);
            }
            if !self.collect(true) {
                return;
            }
            self.reap();
        }
    }

    /// The commands that have ended since the last call, each with its channel.
    pub fn take_exits(&mut self) -> Vec<(u32, Event)> {
        std::mem::take(&mut self.exits)
    }

    fn collect(&mut self, block: bool) -> bool {
        let Some((pid, status)) = sys::collect_child(block) else { return false };
        if let Some(command) = self.running.remove(&pid) {
            let status = ExitStatus::from_raw(status);
            let code = status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u32;
            let out_of_memory = self.memory_kills() > command.memory_kills_before;
            self.exits.push((command.channel, Event::Exited { code, out_of_memory }));
        }
        true
    }

    /// How many processes the kernel has killed for this sandbox's memory limit.
    fn memory_kills(&self) -> u64 {
        let counters = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];
        let read = |path| {
            let text = fs::read_to_string(path).ok()?;
            text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
        };
        self.agent.and_then(|_| counters.into_iter().find_map(read)).unwrap_or(0)
    }
}

fn children() -> Vec<i32> {
    let parent_line = format!("PPid:\t{}", process::id());
    let child = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read(entry.path().join("status")).ok()?;
        String::from_utf8_lossy(&status).lines().any(|line| line == parent_line).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
