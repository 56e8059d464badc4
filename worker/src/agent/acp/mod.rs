//! Any agent that speaks the Agent Client Protocol. One process and one session serve every turn.

mod connection;
mod terminals;
mod updates;

use std::{io, time::Duration};

use agent_client_protocol::{
    schema::ProtocolVersion,
    v1::schema::{
        ClientCapabilities, EnvVariable, HttpHeader, InitializeRequest, McpServer, McpServerHttp,
        McpServerSse, McpServerStdio, NewSessionRequest, PromptRequest, SessionId, StopReason,
    },
};
use async_trait::async_trait;
use connection::{CallError, Connection};
use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{
    AcpAgent, Check, Fault, FaultKind, Limit, OUTSIDE_MARKER, PLACEHOLDERS, json::items, text::clip,
};
use skilltrial_llm::default_models;
use updates::Updates;

use super::{Agent, AgentContext, Observed, Placement, Servers, Turn, parts::Parts};
use crate::{
    error::AttemptError,
    guest::Command,
    job::{Depth, Job},
};

const START_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Acp {
    description: AcpAgent,
    servers: Servers,
    updates: Updates,
    observed: Observed,
    session: Option<(Connection, SessionId)>,
}

impl Acp {
    pub fn install(
        description: &AcpAgent,
        job: &Job,
        placement: &mut Placement,
    ) -> Result<Self, AttemptError> {
        let mut servers = Servers::new();
        let mut observed = Observed {
            loads_silently: true,
            ..Observed::default()
        };
        for installable in &job.skills {
            super::refuse_builtin(&installable.skill)?;
            let mut parts = Parts::of(installable)?;
            place(&parts, description, placement)?;
            observed.left_out.extend(parts.left_out(&description.name)?);
            servers.append(&mut parts.servers);
        }
        Ok(Self {
            description: description.clone(),
            servers,
            updates: Updates::default(),
            observed,
            session: None,
        })
    }

    /// A grader of calls would otherwise pass or fail work that it merely cannot see.
    fn check_calls_are_shown(&self, context: &AgentContext) -> Result<(), Fault> {
        let scores = |needs| context.job.task.scored_grader(needs).is_some();
        let name = &self.description.name;
        let message = if self.updates.hides_commands() && scores(Check::needs_tool_calls) {
            format!(
                "the task grades tool calls, and {name} does not report its commands; try `terminal: true` in its agent file"
            )
        } else if context.transcript.hides_exit_codes && scores(Check::needs_exit_codes) {
            format!(
                "the task grades whether a command succeeded, and {name} does not use the terminal for every command, so that is unknown; use another agent for this task"
            )
        } else {
            return Ok(());
        };
        Err(Fault::new(FaultKind::WrongSetup, message))
    }

    /// An agent that works in a folder of its own would fail every task.
    async fn check_folder(&self, context: &AgentContext<'_>) -> Result<(), AttemptError> {
        let AgentContext { job, sandbox, .. } = context;
        let test = Command::shell(&format!("test -e {OUTSIDE_MARKER}"), &job.workdir(sandbox));
        if !sandbox.guest.run(test, START_LIMIT).await?.succeeded() {
            return Ok(());
        }
        let message = format!(
            "{} runs its commands outside the task's folder; give it {{{{workspace}}}} in its agent file, or try `terminal: true`",
            self.description.name
        );
        Err(Fault::new(FaultKind::Sandbox, message).into())
    }

    /// Writes its settings files, and returns what starts it.
    async fn configure(&self, context: &AgentContext<'_>) -> Result<Command, AttemptError> {
        let AgentContext { job, sandbox, .. } = context;
        let mut files = Tree::default();
        for (path, text) in &self.description.files {
            files.insert(path, Node::file(fill(text, context)));
        }
        sandbox.guest.write(&job.home(sandbox), &files).await?;
        let words = self.description.command.iter();
        let mut argv = Vec::from_iter(words.map(|word| fill(word, context)));
        argv.extend(job.agent.args.iter().cloned());
        let mut env = job.agent_env(sandbox);
        for (name, value) in &self.description.env {
            env.push((name.clone(), fill(value, context)));
        }
        Ok(Command {
            argv,
            env,
            folder: job.workdir(sandbox),
            private_output: true,
            ..Command::default()
        })
    }

    async fn open_session(
        &mut self,
        connection: &mut Connection,
        context: &AgentContext<'_>,
    ) -> Result<SessionId, CallError> {
        let offer = ClientCapabilities::new().terminal(self.description.terminal);
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_capabilities(offer);
        let answer = connection.call(hello, context).await?;
        if answer.protocol_version != ProtocolVersion::V1 {
            let cause = "it does not speak version 1 of the protocol";
            return Err(CallError::Ended(Turn::Failed(cause.to_owned())));
        }
        let version = answer.agent_info.map(|info| info.version);
        self.observed.version = version.map(|version| clip(&version, 100).to_owned());
        let servers = self.servers.iter();
        let request = NewSessionRequest::new(context.job.workdir(context.sandbox))
            .mcp_servers(servers.map(|(name, entry)| server(name, entry)).collect());
        Ok(connection.call(request, context).await?.session_id)
    }
}

#[async_trait]
impl Agent for Acp {
    async fn prepare(&mut self, context: &AgentContext<'_>) -> Result<(), AttemptError> {
        self.servers
            .extend(context.mocks.configuration().into_iter().flatten());
        self.updates = Updates::new(self.servers.keys().cloned().collect());
        let command = self.configure(context).await?;
        let mut connection = Connection::start(command, context).await?;
        let opening = self.open_session(&mut connection, context);
        let cause = match tokio::time::timeout(START_LIMIT, opening).await {
            Ok(Ok(session)) => {
                self.session = Some((connection, session));
                return Ok(());
            }
            Ok(Err(CallError::Ours(error))) => return Err(error),
            Ok(Err(CallError::Ended(Turn::Failed(cause)))) => cause,
            Ok(Err(CallError::Ended(_))) => "it ran out of memory".to_owned(),
            Err(_) => format!("it did not answer in time. {}", connection.errors()),
        };
        let message = format!("{} did not start a session: {cause}", self.description.name);
        Err(Fault::new(FaultKind::Sandbox, message).into())
    }

    async fn reply(
        &mut self,
        context: &mut AgentContext<'_>,
        message: &str,
    ) -> Result<Turn, AttemptError> {
        let (connection, session) = self.session.as_mut().expect("it was prepared");
        self.updates.begin_turn(&mut context.transcript);
        let prompt = PromptRequest::new(session.clone(), vec![message.to_owned().into()]);
        let answer = connection.prompt(prompt, context, &mut self.updates).await;
        self.check_calls_are_shown(context)?;
        if context.job.grading == Depth::Nothing {
            self.check_folder(context).await?;
        }
        match answer {
            Ok(answer) => Ok(match answer.stop_reason {
                StopReason::EndTurn | StopReason::Refusal => Turn::Replied,
                StopReason::MaxTokens => Turn::HitLimit(Limit::Output),
                StopReason::MaxTurnRequests => Turn::HitLimit(Limit::Turns),
                other => Turn::Failed(format!("it stopped with the reason {other:?}")),
            }),
            Err(CallError::Ended(turn)) => Ok(turn),
            Err(CallError::Ours(error)) => Err(error),
        }
    }

    fn observed(&self) -> Observed {
        Observed {
            shows_tools: !self.updates.hides_commands(),
            ..self.observed.clone()
        }
    }
}

/// Puts a skill's folders and instructions where the agent file says.
fn place(parts: &Parts, agent: &AcpAgent, placement: &mut Placement) -> io::Result<()> {
    match agent.skills.strip_prefix("~/") {
        _ if parts.folders.is_empty() => {}
        Some(folder) => placement.home.overlay(&parts.folders.under(folder)),
        None => {
            for (path, node) in parts.folders.iter() {
                if !matches!(node, Node::Folder) {
                    placement.install(&format!("{}/{path}", agent.skills), node.clone());
                }
            }
        }
    }
    match (&parts.instructions, agent.instructions.strip_prefix("~/")) {
        (None, _) => Ok(()),
        (Some(_), Some(file)) => parts.add_instructions(&mut placement.home, file),
        (Some(text), None) => placement.append(&agent.instructions, text),
    }
}

/// `text` with each placeholder replaced.
fn fill(text: &str, context: &AgentContext) -> String {
    let home = context.job.home(context.sandbox);
    let workspace = context.job.workdir(context.sandbox);
    // Only the scripted model is ever asked with no model named.
    let model = context.job.model().unwrap_or(&default_models().agent);
    let values = [
        &context.model_url,
        context.gateway.token(),
        model,
        &home,
        &workspace,
    ];
    let mut filled = text.to_owned();
    for (name, value) in PLACEHOLDERS.into_iter().zip(values) {
        filled = filled.replace(&format!("{{{{{name}}}}}"), value);
    }
    filled
}

/// An entry of Claude Code's `.mcp.json`, as the protocol has it.
fn server(name: &str, entry: &Value) -> McpServer {
    let Some(url) = entry["url"].as_str() else {
        let args = items(&entry["args"]).filter_map(Value::as_str);
        let env = pairs(&entry["env"]).map(|(name, value)| EnvVariable::new(name, value));
        let server = McpServerStdio::new(name, entry["command"].as_str().unwrap_or_default())
            .args(args.map(str::to_owned).collect())
            .env(env.collect());
        return McpServer::Stdio(server);
    };
    let headers = pairs(&entry["headers"]).map(|(name, value)| HttpHeader::new(name, value));
    if entry["type"] == "sse" {
        McpServer::Sse(McpServerSse::new(name, url).headers(headers.collect()))
    } else {
        McpServer::Http(McpServerHttp::new(name, url).headers(headers.collect()))
    }
}

fn pairs(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}
