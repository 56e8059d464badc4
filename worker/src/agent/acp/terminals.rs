//! Runs the commands of an agent that leaves them to its client, in the agent's own sandbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use agent_client_protocol::v1::schema::{
    CreateTerminalRequest, CreateTerminalResponse, KillTerminalRequest, ReleaseTerminalRequest,
    TerminalExitStatus, TerminalOutputRequest, TerminalOutputResponse, WaitForTerminalExitRequest,
};
use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};

use super::connection::{parsed, response_to};
use crate::{
    agent::{AgentContext, Tail},
    guest::{Command, GuestError, Output, Process},
};

const MAX_TERMINALS: usize = 64;
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const KILL_LIMIT: Duration = Duration::from_secs(30);

/// Prints its process id on a line of its own, and becomes the command.
const LAUNCHER: &str = r#"echo $$; exec "$@" 2>&1"#;

#[derive(Default)]
pub(super) struct Terminals {
    open: BTreeMap<String, Terminal>,
    created: u64,
    /// The released terminals whose commands did not exit with 0.
    failed: BTreeSet<String>,
}

struct Terminal {
    process: Process,
    /// The launcher's line, as far as it has come.
    first_line: Vec<u8>,
    output: Tail,
    output_bytes: usize,
    limit: usize,
    exit: Option<TerminalExitStatus>,
    /// The ids of the requests that wait for its exit.
    waiting: Vec<Value>,
}

impl Terminals {
    /// The responses that a request has at once, or `None` if it is no valid request about a terminal.
    pub async fn answer(
        &mut self,
        request: &Value,
        context: &AgentContext<'_>,
    ) -> Result<Option<Vec<Value>>, GuestError> {
        let id = &request["id"];
        if let Some(creation) = parsed::<CreateTerminalRequest>(request)
            && self.open.len() < MAX_TERMINALS
        {
            self.created += 1;
            let name = self.created.to_string();
            let terminal = Terminal::start(creation, context).await?;
            self.open.insert(name.clone(), terminal);
            return Ok(Some(vec![response_to(
                id,
                CreateTerminalResponse::new(name),
            )]));
        }
        let name = request["params"]["terminalId"].as_str().unwrap_or_default();
        let Some(terminal) = self.open.get_mut(name) else {
            return Ok(None);
        };
        let is_release = parsed::<ReleaseTerminalRequest>(request).is_some();
        let mut responses = Vec::new();
        if parsed::<TerminalOutputRequest>(request).is_some() {
            responses.push(response_to(id, terminal.snapshot()));
        } else if parsed::<WaitForTerminalExitRequest>(request).is_some() {
            terminal.waiting.push(id.clone());
        } else if is_release || parsed::<KillTerminalRequest>(request).is_some() {
            terminal.kill(context).await?;
            responses.push(response_to(id, json!({})));
        } else {
            return Ok(None);
        }
        responses.extend(terminal.responses_at_exit());
        if is_release {
            if terminal.has_failed() {
                self.failed.insert(name.to_owned());
            }
            self.open.remove(name);
        }
        Ok(Some(responses))
    }

    /// How many the agent has asked for.
    pub fn count(&self) -> u64 {
        self.created
    }

    /// Whether the command of that terminal has ended, and not with 0.
    pub fn has_failed(&self, name: &str) -> bool {
        self.failed.contains(name) || self.open.get(name).is_some_and(Terminal::has_failed)
    }

    /// Waits for any command's next output, and returns the responses that are then due. Safe to cancel.
    pub async fn advance(&mut self) -> Result<Vec<Value>, GuestError> {
        let mut running = FuturesUnordered::new();
        for terminal in self.open.values_mut() {
            if terminal.exit.is_none() {
                running.push(terminal.advance());
            }
        }
        match running.next().await {
            Some(responses) => responses,
            None => std::future::pending().await,
        }
    }
}

impl Terminal {
    async fn start(
        request: CreateTerminalRequest,
        context: &AgentContext<'_>,
    ) -> Result<Self, GuestError> {
        let AgentContext { job, sandbox, .. } = context;
        let folder = request.cwd.map(|folder| folder.display().to_string());
        let mut command = Command::shell(LAUNCHER, &folder.unwrap_or(job.workdir(sandbox)));
        command.argv.push("terminal".to_owned());
        // With no arguments, agents give a whole command line.
        if request.args.is_empty() {
            command.argv.extend(["sh", "-c"].map(str::to_owned));
        }
        command.argv.push(request.command);
        command.argv.extend(request.args);
        command.env = job.agent_env(sandbox);
        for variable in request.env {
            command.env.push((variable.name, variable.value));
        }
        let limit = request.output_byte_limit.unwrap_or(MAX_OUTPUT_BYTES);
        Ok(Self {
            process: sandbox.guest.spawn(command).await?,
            first_line: Vec::new(),
            output: Tail::default(),
            output_bytes: 0,
            limit: limit.min(MAX_OUTPUT_BYTES) as usize,
            exit: None,
            waiting: Vec::new(),
        })
    }

    async fn advance(&mut self) -> Result<Vec<Value>, GuestError> {
        self.read().await?;
        Ok(self.responses_at_exit())
    }

    async fn read(&mut self) -> Result<(), GuestError> {
        match self.process.next().await {
            Ok(Output::Stdout(bytes) | Output::Stderr(bytes)) => self.take_output(&bytes),
            Ok(Output::Exited(exit)) => {
                self.exit = Some(TerminalExitStatus::new().exit_code(exit.code));
            }
            // As when its folder does not exist.
            Err(GuestError::Refused(cause)) => {
                self.output.push(cause.as_bytes(), self.limit);
                self.exit = Some(TerminalExitStatus::new().exit_code(127));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn take_output(&mut self, mut bytes: &[u8]) {
        while !self.first_line.ends_with(b"\n")
            && let Some((byte, rest)) = bytes.split_first()
        {
            self.first_line.push(*byte);
            bytes = rest;
        }
        self.output_bytes += bytes.len();
        self.output.push(bytes, self.limit);
    }

    fn has_failed(&self) -> bool {
        self.exit
            .as_ref()
            .is_some_and(|exit| exit.exit_code != Some(0))
    }

    fn snapshot(&self) -> TerminalOutputResponse {
        let text = String::from_utf8_lossy(&self.output.0);
        TerminalOutputResponse::new(text, self.output_bytes > self.limit)
            .exit_status(self.exit.clone())
    }

    fn responses_at_exit(&mut self) -> Vec<Value> {
        let Some(exit) = &self.exit else {
            return Vec::new();
        };
        let waiting = self.waiting.drain(..);
        waiting.map(|id| response_to(&id, exit)).collect()
    }

    async fn kill(&mut self, context: &AgentContext<'_>) -> Result<(), GuestError> {
        while self.exit.is_none() && !self.first_line.ends_with(b"\n") {
            self.read().await?;
        }
        let id = String::from_utf8_lossy(&self.first_line)
            .trim()
            .parse::<u32>();
        if let (None, Ok(id)) = (&self.exit, id) {
            let script = format!("kill -s KILL -- -{id} || kill -s KILL {id}");
            let guest = &context.sandbox.guest;
            // Output that nobody reads would hold up the other commands.
            let killing = guest.run(Command::shell(&script, "/"), KILL_LIMIT);
            let draining = async {
                while let Ok(Output::Stdout(_) | Output::Stderr(_)) = self.process.next().await {}
            };
            let (killed, _) = tokio::join!(killing, tokio::time::timeout(KILL_LIMIT, draining));
            killed?;
            self.exit = Some(TerminalExitStatus::new().signal("SIGKILL".to_owned()));
        }
        Ok(())
    }
}
