//! A backend for tests. Its guest speaks the protocol over a pipe in memory, runs nothing, and
//! answers as a [`Script`] says.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use skilltrial_domain::HIDDEN_FOLDER;
use skilltrial_guest::protocol::{CHUNK, Entry, Event, Request, body_len, frame, unframe};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio_util::sync::CancellationToken;

use super::{Backend, Death, Handle, Sandbox, SandboxSpec};
use crate::{guest::Guest, lock};

/// The guest knows the agent and the tests by these arguments. Any other command is set-up.
pub(crate) const AGENT_COMMAND: &str = "the-agent";
pub(crate) const TEST_COMMAND: &str = "the-tests";

/// What a command does.
#[derive(Clone)]
pub(crate) enum Action {
    Exit {
        after_sec: u64,
        code: u32,
        stdout: &'static str,
    },
    Hang,
    /// The whole sandbox dies while it runs.
    LoseSandbox {
        out_of_memory: bool,
    },
}

pub(crate) struct Script {
    pub can_start: bool,
    pub can_listen: bool,
    pub set_up: Action,
    pub agent: Action,
    /// One for each run of the tests, in whichever sandbox. The last one repeats.
    pub tests: Vec<Action>,
}

/// Something that happened in a sandbox.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    RunAgent,
    KillAll,
    WriteHiddenTests,
    RunTests,
    Destroy,
}

#[derive(Clone)]
pub(crate) struct FakeBackend {
    script: Arc<Script>,
    /// The steps of each sandbox, in the order in which they were started.
    steps: Arc<Mutex<Vec<Vec<Step>>>>,
}

impl FakeBackend {
    pub fn new(script: Script) -> Self {
        Self {
            script: Arc::new(script),
            steps: Arc::default(),
        }
    }

    pub fn steps(&self) -> Vec<Vec<Step>> {
        lock(&self.steps).clone()
    }

    fn next_test_run(&self) -> Action {
        let steps = self.steps().concat();
        let runs = steps.iter().filter(|step| **step == Step::RunTests).count();
        let tests = &self.script.tests;
        tests[runs.min(tests.len() - 1)].clone()
    }
}

#[async_trait]
impl Backend for FakeBackend {
    async fn start(&self, _: &SandboxSpec) -> anyhow::Result<Sandbox> {
        anyhow::ensure!(self.script.can_start, "there is no such image");
        let mut steps = lock(&self.steps);
        let fake = Arc::new(FakeSandbox {
            backend: self.clone(),
            index: steps.len(),
            death: Mutex::default(),
            ended: CancellationToken::new(),
        });
        steps.push(Vec::new());
        let (ours, theirs) = tokio::io::duplex(CHUNK);
        let serving = fake.clone().serve(theirs);
        tokio::spawn(fake.ended.clone().run_until_cancelled_owned(serving));
        let (output, input) = tokio::io::split(ours);
        Ok(Sandbox {
            guest: Guest::connect(input, output),
            root: String::new(),
            agent_path: None,
            handle: fake,
        })
    }
}

struct FakeSandbox {
    backend: FakeBackend,
    index: usize,
    death: Mutex<Death>,
    /// Ends the guest, and so closes its pipe.
    ended: CancellationToken,
}

impl FakeSandbox {
    fn record(&self, step: Step) {
        lock(&self.backend.steps)[self.index].push(step);
    }

    async fn serve(self: Arc<Self>, mut pipe: DuplexStream) -> io::Result<()> {
        loop {
            let mut body = vec![0; body_len(pipe.read_u32().await?.to_be_bytes())?];
            pipe.read_exact(&mut body).await?;
            let (channel, request) = unframe(&body)?;
            for event in self.answer(request).await {
                pipe.write_all(&frame(channel, &event)).await?;
            }
        }
    }

    async fn answer(&self, request: Request) -> Vec<Event> {
        match request {
            Request::Exec { argv, .. } => self.run(&argv).await,
            Request::KillAll {} => {
                self.record(Step::KillAll);
                vec![Event::Done {}]
            }
            Request::File { path, .. } if path.starts_with(HIDDEN_FOLDER.as_bytes()) => {
                self.record(Step::WriteHiddenTests);
                Vec::new()
            }
            // The work is always one new, empty file.
            Request::Added { .. } | Request::Changes { .. } => {
                let path = b"answer".to_vec();
                let now = Entry::File { executable: false };
                vec![Event::Changed { path, now }, Event::Done {}]
            }
            Request::Listen {} if !self.backend.script.can_listen => vec![Event::Refused {
                reason: "no port is free".to_owned(),
            }],
            Request::Listen {} => vec![Event::Listening { port: 1 }],
            Request::MemoryKills {} => vec![Event::Count { count: 0 }],
            Request::Commit {}
            | Request::Remember { .. }
            | Request::Fetch { .. }
            | Request::Ping {} => vec![Event::Done {}],
            // The rest of what a workspace task sends has no answer.
            _ => Vec::new(),
        }
    }

    async fn run(&self, argv: &[String]) -> Vec<Event> {
        let script = &self.backend.script;
        let action = if argv.iter().any(|word| word == AGENT_COMMAND) {
            self.record(Step::RunAgent);
            script.agent.clone()
        } else if argv.iter().any(|word| word == TEST_COMMAND) {
            let action = self.backend.next_test_run();
            self.record(Step::RunTests);
            action
        } else {
            script.set_up.clone()
        };
        match action {
            Action::Exit {
                after_sec,
                code,
                stdout,
            } => {
                tokio::time::sleep(Duration::from_secs(after_sec)).await;
                let bytes = stdout.into();
                let exited = Event::Exited {
                    code,
                    out_of_memory: false,
                };
                vec![Event::Data { bytes }, exited]
            }
            Action::Hang => Vec::new(),
            Action::LoseSandbox { out_of_memory } => {
                *lock(&self.death) = Death {
                    out_of_memory,
                    description: "it was killed".to_owned(),
                    ..Death::default()
                };
                self.ended.cancel();
                std::future::pending().await
            }
        }
    }
}

#[async_trait]
impl Handle for FakeSandbox {
    async fn cause_of_death(&self) -> Death {
        lock(&self.death).clone()
    }

    async fn destroy(&self) -> anyhow::Result<()> {
        self.record(Step::Destroy);
        self.ended.cancel();
        Ok(())
    }
}
