//! Starts commands, collects them, and kills all that they left behind.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, PipeReader, PipeWriter},
    os::{
        fd::OwnedFd,
        unix::{
            fs::fchown,
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{self, Command, ExitStatus},
    thread,
    time::Duration,
};

use crate::{pod_limits::PodLimits, protocol::Event, sys, users::User};

/// Our ends of a command's standard streams.
pub struct Pipes {
    pub input: PipeWriter,
    pub output: OwnedFd,
    pub errors: PipeReader,
}

pub struct Processes {
    /// Who commands run as, in a sandbox of our own. Elsewhere they run as we do.
    pub agent: Option<User>,
    pub limits: Option<PodLimits>,
    running: BTreeMap<u32, Running>,
    exits: Vec<(u32, Event)>,
}

struct Running {
    channel: u32,
    memory_kills_before: u64,
}

impl Processes {
    pub fn new(agent: Option<User>, limits: Option<PodLimits>) -> Self {
        Self {
            agent,
            limits,
            running: BTreeMap::new(),
            exits: Vec::new(),
        }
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
        let (output, stdout) = output_channel(private_output)?;
        let (errors, stderr) = io::pipe()?;
        let mut command = Command::new(program);
        if let Some(agent) = &self.agent {
            sys::run_as(&mut command, agent.clone());
            fchown(&stdin, Some(agent.id), None)?;
            fchown(&stderr, Some(agent.id), None)?;
            fchown(&stdout, Some(agent.id), None)?;
        }
        command
            .args(arguments)
            .envs(env.iter().filter_map(|entry| entry.split_once('=')));
        command
            .current_dir(folder)
            .process_group(0)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr);

        let memory_kills_before = self.memory_kills();
        let pid = command
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?
            .id();
        // When memory runs out the kernel should pick the command. Its size alone usually does.
        let _ = fs::write(format!("/proc/{pid}/oom_score_adj"), "1000");
        self.running.insert(
            pid,
            Running {
                channel,
                memory_kills_before,
            },
        );
        Ok(Pipes {
            input,
            output,
            errors,
        })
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
            } else if sys::has_children() {
                // Reading all of `/proc` is slow on a busy machine, and most often none is left.
                // A child's own children become ours when it dies, for the next round.
                for (child, parent) in parents() {
                    if parent == process::id() {
                        sys::kill_now(child as i32);
                    }
                }
            }
            if !self.collect(true) {
                return;
            }
            self.reap();
        }
    }

    /// Lets the running commands go on as background processes.
    pub fn release(&mut self) {
        self.running.clear();
    }

    /// Kills the running commands. What has left its parent, as a daemon does, is spared.
    pub fn end_commands(&mut self, with_descendants: bool) {
        let mut targets: Vec<u32> = self.running.keys().copied().collect();
        let mut others = if with_descendants {
            parents()
        } else {
            BTreeMap::new()
        };
        let mut next = 0;
        while let Some(&parent) = targets.get(next) {
            targets.extend(
                others
                    .extract_if(.., |_, own_parent| *own_parent == parent)
                    .map(|(child, _)| child),
            );
            next += 1;
        }
        for pid in &targets {
            sys::kill_now(*pid as i32);
        }
        // A large process takes a moment to die, and must not be taken for a survivor.
        for _ in 0..1000 {
            let alive = parents();
            if !targets.iter().any(|pid| alive.contains_key(pid)) {
                break;
            }
            thread::sleep(Duration::from_millis(5));
        }
        self.reap();
    }

    /// The commands that have ended since the last call, each with its channel.
    pub fn take_exits(&mut self) -> Vec<(u32, Event)> {
        std::mem::take(&mut self.exits)
    }

    fn collect(&mut self, block: bool) -> bool {
        let Some((pid, status)) = sys::collect_child(block) else {
            return false;
        };
        if let Some(command) = self.running.remove(&pid) {
            let status = ExitStatus::from_raw(status);
            let code = status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u32;
            let out_of_memory = self.memory_kills() > command.memory_kills_before;
            self.exits.push((
                command.channel,
                Event::Exited {
                    code,
                    out_of_memory,
                },
            ));
        }
        true
    }

    /// How many processes have been killed for this sandbox's memory limit.
    pub fn memory_kills(&self) -> u64 {
        if self.agent.is_none() {
            return 0;
        }
        let by_kernel = read_memory_kills("/sys/fs/cgroup/memory.events")
            .or_else(|| read_memory_kills("/sys/fs/cgroup/memory/memory.oom_control"));
        by_kernel.unwrap_or(0) + self.limits.as_ref().map_or(0, |limits| limits.memory_kills)
    }
}

fn read_memory_kills(path: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines()
        .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// Our end of a command's output, and then the command's.
fn output_channel(is_private: bool) -> io::Result<(OwnedFd, OwnedFd)> {
    // Nobody can open a socket again, as `/dev/stdout` or through `/proc`. A pipe's owner can.
    if is_private {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((ours.into(), theirs.into()))
    } else {
        let (ours, theirs) = io::pipe()?;
        Ok((ours.into(), theirs.into()))
    }
}

/// Every process that is alive, this one aside.
pub fn alive() -> Event {
    let others = parents().into_keys().filter(|pid| *pid != process::id());
    Event::Alive {
        processes: others.map(|pid| pid.to_string()).collect(),
    }
}

/// The parent of each live process.
fn parents() -> BTreeMap<u32, u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(pid_and_parent).collect()
}

/// `None` for an entry of `/proc` that is not a live process.
fn pid_and_parent(entry: fs::DirEntry) -> Option<(u32, u32)> {
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let status = fs::read(entry.path().join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    // A process whose first thread has ended looks dead while its others go on.
    if field(&status, "State:\t")?.starts_with('Z') && field(&status, "Threads:\t")? == "1" {
        return None;
    }
    Some((pid, field(&status, "PPid:\t")?.parse().ok()?))
}

fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| line.strip_prefix(name))
}
