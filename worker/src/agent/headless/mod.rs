//! The agent CLIs that take one message a process and print JSON events. Each is a [`Dialect`].

mod codex;
mod cursor;
mod gemini;
mod opencode;
#[cfg(test)]
mod tests;

use std::time::Duration;

use async_trait::async_trait;
pub(super) use codex::Codex;
pub(super) use cursor::Cursor;
pub(super) use gemini::Gemini;
pub(super) use opencode::OpenCode;
use serde_json::Value;
use skilltrial_bundle::Tree;
use skilltrial_domain::{Fault, FaultKind, Transcript, text::clip};

use super::{
    Agent, AgentContext, ERROR_TAIL_BYTES, Observed, Placement, Servers, Tail, Turn,
    lines::JsonLines, log::Log, parts::Parts,
};
use crate::{
    error::AttemptError,
    guest::{Command, Exit, GuestError, Output},
    job::Job,
    sandbox::Sandbox,
};

const SETUP_LIMIT: Duration = Duration::from_secs(120);

/// What sets one CLI apart.
pub(super) trait Dialect: Default + Send + Sync + 'static {
    /// What its image must have, for the message when it does not start.
    const NEEDS: &str;

    /// The words that start it, given the path of its executable or package.
    fn program(path: &str) -> Vec<String>;

    /// Puts the arm's skills where its users would. It takes out of `parts` what it installs.
    fn install(
        &mut self,
        parts: &mut Parts,
        folders: &Folders,
        placement: &mut Placement,
    ) -> std::io::Result<()>;

    /// Its settings files, by their paths in its home, and the arguments of any set-up commands.
    fn configure(&self, context: &AgentContext, servers: &Servers) -> (Tree, Vec<Vec<String>>);

    /// The arguments, variables and input for one message, in `session` if it is not the first.
    fn ask(
        &self,
        context: &AgentContext,
        servers: &Servers,
        message: &str,
        session: Option<&str>,
    ) -> Command;

    /// Takes in one event.
    fn read(&mut self, event: &Value, log: &mut Log, transcript: &mut Transcript);
}

/// Folders in the sandbox.
pub(super) struct Folders {
    home: String,
    skills: String,
    /// Whether the working folder is a task's own machine's, which must stay as its image has it.
    is_own_machine: bool,
}

struct Headless<D> {
    dialect: D,
    program: Vec<String>,
    servers: Servers,
    log: Log,
    lines: JsonLines,
    observed: Observed,
}

pub(super) fn install<D: Dialect>(
    job: &Job,
    sandbox: &Sandbox,
    placement: &mut Placement,
) -> Result<Box<dyn Agent>, AttemptError> {
    let name = job.agent.kind.name();
    let path = sandbox
        .agent_path
        .as_ref()
        .ok_or_else(|| Fault::new(FaultKind::Worker, format!("this worker has no {name}")))?;
    let mut dialect = D::default();
    let mut servers = Servers::new();
    let mut observed = Observed {
        shows_tools: true,
        loads_silently: true,
        ..Observed::default()
    };
    let folders = Folders {
        home: job.home(sandbox),
        skills: sandbox.skills(),
        is_own_machine: job.session.is_some(),
    };
    for installable in &job.skills {
        super::refuse_builtin(&installable.skill)?;
        let mut parts = Parts::of(installable)?;
        dialect.install(&mut parts, &folders, placement)?;
        observed.left_out.extend(parts.left_out(name)?);
        servers.append(&mut parts.servers);
        if parts.is_native
            && let Some(plugin) = &installable.skill.plugin
        {
            observed.plugins.push(plugin.clone());
        }
    }
    Ok(Box::new(Headless {
        dialect,
        program: D::program(path),
        servers,
        log: Log::default(),
        lines: JsonLines::default(),
        observed,
    }))
}

impl<D: Dialect> Headless<D> {
    /// Adds the program, the job's variables and the folder to what the dialect gave.
    fn command(&self, context: &AgentContext, partial: Command) -> Command {
        let AgentContext { job, sandbox, .. } = context;
        Command {
            argv: [self.program.clone(), partial.argv].concat(),
            env: [
                job.agent_env(sandbox),
                partial.env,
                Vec::from_iter(job.own_key()),
            ]
            .concat(),
            folder: job.workdir(sandbox),
            ..partial
        }
    }

    /// Runs it with those arguments, and returns what it printed.
    async fn set_up(
        &self,
        context: &AgentContext<'_>,
        argv: Vec<String>,
    ) -> Result<String, GuestError> {
        let env = self.dialect.ask(context, &self.servers, "", None).env;
        let command = self.command(
            context,
            Command {
                argv,
                env,
                ..Command::default()
            },
        );
        let finished = context.sandbox.guest.run(command, SETUP_LIMIT).await?;
        let printed = finished.stdout.clone();
        finished.require("it")?;
        Ok(printed)
    }
}

#[async_trait]
impl<D: Dialect> Agent for Headless<D> {
    async fn prepare(&mut self, context: &AgentContext<'_>) -> Result<(), AttemptError> {
        let name = context.job.agent.kind.name();
        let not_started = format!("{name}, which needs {}, did not start", D::NEEDS);
        self.servers
            .extend(context.mocks.configuration().into_iter().flatten());
        self.log.servers = self.servers.keys().cloned().collect();
        let (files, commands) = self.dialect.configure(context, &self.servers);
        context
            .sandbox
            .guest
            .write(&context.job.home(context.sandbox), &files)
            .await
            .map_err(|error| set_up_fault(error, FaultKind::Sandbox, &not_started))?;
        let printed = self
            .set_up(context, vec!["--version".to_owned()])
            .await
            .map_err(|error| set_up_fault(error, FaultKind::Sandbox, &not_started))?;
        let version = printed.split_whitespace().next_back();
        self.observed.version = version.map(|version| clip(version, 100).to_owned());
        let not_installed = format!("{name} did not install the plugin");
        for argv in commands {
            self.set_up(context, argv)
                .await
                .map_err(|error| set_up_fault(error, FaultKind::SkillNotLoaded, &not_installed))?;
        }
        Ok(())
    }

    async fn reply(
        &mut self,
        context: &mut AgentContext<'_>,
        message: &str,
    ) -> Result<Turn, AttemptError> {
        let partial =
            self.dialect
                .ask(context, &self.servers, message, self.log.session.as_deref());
        let command = Command {
            private_output: true,
            ..self.command(context, partial)
        };
        let mut process = context.sandbox.guest.spawn(command).await?;
        self.lines.begin_anew();
        self.log.begin_turn(&mut context.transcript);
        let mut errors = Tail::default();
        loop {
            match process.next().await? {
                Output::Stdout(bytes) => {
                    for event in self.lines.feed(&bytes) {
                        self.log.is_full = !self.lines.has_room();
                        self.dialect
                            .read(&event, &mut self.log, &mut context.transcript);
                    }
                    context.recorder.record(&bytes).await?;
                }
                Output::Stderr(bytes) => errors.push(&bytes, ERROR_TAIL_BYTES),
                Output::Exited(exit) => {
                    return Ok(ending(self.log.ending.take(), exit, &errors.text()));
                }
            }
        }
    }

    fn observed(&self) -> Observed {
        Observed {
            reported_tokens: self.log.tokens,
            ..self.observed.clone()
        }
    }
}

/// A refused step becomes a fault of that kind. A lost sandbox stays what it is.
fn set_up_fault(error: GuestError, kind: FaultKind, context: &str) -> AttemptError {
    match error {
        GuestError::Refused(cause) => Fault::new(kind, format!("{context}: {cause}")).into(),
        other => other.into(),
    }
}

/// Neither the exit code nor the last event can be trusted alone.
fn ending(reported: Option<Turn>, exit: Exit, errors: &str) -> Turn {
    match (reported, Turn::of_exit(exit, errors)) {
        (None, Turn::Replied) => Turn::Failed("it exited without finishing its reply".to_owned()),
        (None | Some(Turn::Replied), by_exit) => by_exit,
        (Some(reported), _) => reported,
    }
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
