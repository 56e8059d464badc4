//! Requests to an agent's process, and answers to its own.
//!
//! The messages are the protocol crate's. Its connection is not used, since that queues without
//! bound what an untrusted agent writes.

use std::collections::VecDeque;

use agent_client_protocol::{
    Error, JsonRpcMessage, JsonRpcRequest, JsonRpcResponse,
    v1::schema::{
        PermissionOptionKind, PromptRequest, PromptResponse, RequestPermissionOutcome,
        RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome,
        SessionNotification, SessionUpdate,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_domain::text::clip;

use super::{terminals::Terminals, updates::Updates};
use crate::{
    agent::{AgentContext, ERROR_TAIL_BYTES, Tail, Turn, lines::JsonLines},
    error::AttemptError,
    guest::{Command, GuestError, Output, Process},
};

/// Why a request has no result.
pub(super) enum CallError {
    /// The agent answered with an error, or exited.
    Ended(Turn),
    Ours(AttemptError),
}

impl<E: Into<AttemptError>> From<E> for CallError {
    fn from(error: E) -> Self {
        Self::Ours(error.into())
    }
}

pub(super) struct Connection {
    process: Process,
    lines: JsonLines,
    unread: VecDeque<Value>,
    errors: Tail,
    terminals: Terminals,
    last_id: u32,
}

impl Connection {
    pub async fn start(command: Command, context: &AgentContext<'_>) -> Result<Self, GuestError> {
        Ok(Self {
            process: context.sandbox.guest.spawn_listening(command).await?,
            lines: JsonLines::default(),
            unread: VecDeque::new(),
            errors: Tail::default(),
            terminals: Terminals::default(),
            last_id: 0,
        })
    }

    /// The end of its error output.
    pub fn errors(&self) -> String {
        self.errors.text()
    }

    /// Makes a request that is no part of the conversation.
    pub async fn call<R: JsonRpcRequest + Serialize>(
        &mut self,
        request: R,
        context: &AgentContext<'_>,
    ) -> Result<R::Response, CallError> {
        let sent = self.envelope(&request);
        self.send(&sent, context).await?;
        loop {
            let message = self.receive(context).await?;
            if self.is_response(&message) {
                return result_of(&request, message);
            }
            self.answer(&message, context).await?;
        }
    }

    /// Gives the agent a message, and records all that it does until it has replied.
    pub async fn prompt(
        &mut self,
        request: PromptRequest,
        context: &mut AgentContext<'_>,
        updates: &mut Updates,
    ) -> Result<PromptResponse, CallError> {
        let sent = self.envelope(&request);
        context.recorder.record_event(&sent).await?;
        self.send(&sent, context).await?;
        loop {
            let message = self.receive(context).await?;
            if let Some(update) = update_in(&message) {
                updates.set_full(!self.lines.has_room());
                updates.read(update, &self.terminals, &mut context.transcript);
            }
            context.recorder.record_event(&message).await?;
            if self.is_response(&message) {
                return result_of(&request, message);
            }
            self.answer(&message, context).await?;
        }
    }

    fn envelope(&mut self, request: &(impl JsonRpcMessage + Serialize)) -> Value {
        self.last_id += 1;
        json!({"jsonrpc": "2.0", "id": self.last_id, "method": request.method(), "params": request})
    }

    fn is_response(&self, message: &Value) -> bool {
        message["method"].is_null() && message["id"] == self.last_id
    }

    /// If the message is a request, grants the permission or runs the command that it asks for.
    async fn answer(
        &mut self,
        message: &Value,
        context: &AgentContext<'_>,
    ) -> Result<(), CallError> {
        let id = &message["id"];
        if id.is_null() || message["method"].is_null() {
            return Ok(());
        }
        if let Some(request) = parsed::<RequestPermissionRequest>(message) {
            let response = response_to(id, permission(&request));
            return self.send(&response, context).await;
        }
        let refusal = json!({"jsonrpc": "2.0", "id": id, "error": Error::method_not_found()});
        let responses = self.terminals.answer(message, context).await?;
        for response in responses.unwrap_or(vec![refusal]) {
            self.send(&response, context).await?;
        }
        Ok(())
    }

    async fn send(&mut self, message: &Value, context: &AgentContext<'_>) -> Result<(), CallError> {
        let line = format!("{message}\n");
        let guest = &context.sandbox.guest;
        let fed = guest.feed(&mut self.process, line.as_bytes()).await;
        fed.map_err(not_started)
    }

    async fn receive(&mut self, context: &AgentContext<'_>) -> Result<Value, CallError> {
        loop {
            if let Some(message) = self.unread.pop_front() {
                return Ok(message);
            }
            let output = tokio::select! {
                output = self.process.next() => output.map_err(not_started)?,
                responses = self.terminals.advance() => {
                    for response in responses? {
                        self.send(&response, context).await?;
                    }
                    continue;
                }
            };
            match output {
                Output::Stdout(bytes) => self.unread.extend(self.lines.feed(&bytes)),
                Output::Stderr(bytes) => self.errors.push(&bytes, ERROR_TAIL_BYTES),
                Output::Exited(exit) => {
                    return Err(CallError::Ended(
                        match Turn::of_exit(exit, &self.errors()) {
                            Turn::Replied => Turn::Failed("it exited without an answer".to_owned()),
                            ending => ending,
                        },
                    ));
                }
            }
        }
    }
}

/// The guest refuses a program that it cannot find or run.
fn not_started(error: GuestError) -> CallError {
    match error {
        GuestError::Refused(cause) => CallError::Ended(Turn::Failed(cause)),
        other => other.into(),
    }
}

fn result_of<R: JsonRpcRequest>(
    request: &R,
    mut response: Value,
) -> Result<R::Response, CallError> {
    let result = match Error::deserialize(&response["error"]) {
        Ok(error) => Err(error),
        Err(_) => R::Response::from_json(request.method(), response["result"].take()),
    };
    result.map_err(|error| CallError::Ended(Turn::Failed(clip(&error.to_string(), 800).to_owned())))
}

pub(super) fn response_to(id: &Value, result: impl Serialize) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub(super) fn parsed<M: JsonRpcMessage>(message: &Value) -> Option<M> {
    M::parse_message(message["method"].as_str()?, &message["params"]).ok()
}

/// Some agents describe a call only when they ask whether they may make it.
fn update_in(message: &Value) -> Option<SessionUpdate> {
    if let Some(notification) = parsed::<SessionNotification>(message) {
        return Some(notification.update);
    }
    let request = parsed::<RequestPermissionRequest>(message)?;
    Some(SessionUpdate::ToolCallUpdate(request.tool_call))
}

/// The sandbox is the only guard, as it is for every other agent.
fn permission(request: &RequestPermissionRequest) -> RequestPermissionResponse {
    for kind in [
        PermissionOptionKind::AllowOnce,
        PermissionOptionKind::AllowAlways,
    ] {
        if let Some(option) = request.options.iter().find(|option| option.kind == kind) {
            let chosen = SelectedPermissionOutcome::new(option.option_id.clone());
            return RequestPermissionResponse::new(RequestPermissionOutcome::Selected(chosen));
        }
    }
    RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled)
}
