//! Takes the agent's HTTP requests, and checks each before it is sent on.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use http::{Method, Request, StatusCode, request::Parts};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use skilltrial_domain::{Fault, FaultKind, Protocol, text::clip};
use skilltrial_llm::{ModelRequest, Route};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tracing::{Instrument, debug, debug_span};

use super::{
    Gateway, Refusal, Upstream,
    call::Call,
    endpoint::{header, keep_headers},
};
use crate::{guest::Tunnel, lock};

/// A sandbox may have this many connections open. A further one is closed at once.
const MAX_CONNECTIONS: usize = 256;

pub(super) const OPENCODE_SESSION: &str = "x-opencode-session-id";

/// The headers that tell a subagent's requests from its parent's: Claude Code's, Codex's, OpenCode's.
const CONVERSATION_HEADERS: [&str; 3] = ["x-claude-code-agent-id", "thread-id", OPENCODE_SESSION];

impl Gateway {
    /// Answers the HTTP connections of a tunnel until the gateway closes. Returns its address there.
    pub fn serve(&self, tunnel: Tunnel) -> String {
        let url = format!("http://127.0.0.1:{}", tunnel.port);
        self.spawn(self.clone().accept_connections(tunnel));
        url
    }

    async fn accept_connections(self, mut tunnel: Tunnel) {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Some(connection) = tunnel.accept().await {
            let Ok(permit) = connections.clone().try_acquire_owned() else {
                debug!("refused a connection, since {MAX_CONNECTIONS} are open");
                continue;
            };
            let gateway = self.clone();
            let service = service_fn(move |request| {
                let gateway = gateway.clone();
                async move { Ok::<_, Infallible>(gateway.answer(request.map(Body::new)).await) }
            });
            self.spawn(async move {
                // A connection that the agent breaks is the agent's affair.
                let _ = http1::Builder::new()
                    .serve_connection(TokioIo::new(connection), service)
                    .await;
                drop(permit);
            });
        }
    }

    pub(super) async fn answer(&self, request: Request<Body>) -> Response {
        let (head, body) = request.into_parts();
        let route = Route::of(head.uri.path());
        let protocol = route
            .as_ref()
            .map_or(Protocol::Messages, |route| route.protocol);
        // Codex retries a 401, 402 or 403 whatever the headers say, and never a 400.
        let needs_400 =
            protocol == Protocol::Responses && !head.headers.contains_key(OPENCODE_SESSION);
        match self.try_answer(route, head, body).await {
            Ok(response) => response,
            Err(mut refusal) => {
                if needs_400 {
                    refusal.status = StatusCode::BAD_REQUEST;
                }
                refusal.into_response(protocol)
            }
        }
    }

    async fn try_answer(
        &self,
        route: Option<Route>,
        head: Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        if self.0.closed.is_cancelled() || !self.has_token(&head) {
            return Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the token is not this trial's",
            ));
        }
        let route = match route {
            Some(route) if head.method == Method::POST => route,
            _ => {
                let reason = "only requests to a model are forwarded";
                return Err(Refusal::new(StatusCode::NOT_FOUND, reason));
            }
        };
        let received = self.0.bodies.receive(body).await?;
        let room = self.untimed(self.0.bodies.room_for(&received)).await;
        self.forward(&route, head, received.load()?, room).await
    }

    pub(super) async fn forward(
        &self,
        route: &Route,
        head: Parts,
        body: Bytes,
        room: Option<OwnedSemaphorePermit>,
    ) -> Result<Response, Refusal> {
        let request = ModelRequest::parse(route, &body).map_err(|error| {
            Refusal::new(StatusCode::BAD_REQUEST, "the request is malformed").with_message(error)
        })?;
        if let Some(feature) = request.server_side_feature() {
            let refusal = Refusal::new(StatusCode::FORBIDDEN, "it would reach beyond the sandbox");
            let message = format!("{feature} would reach beyond the sandbox, and is not allowed");
            return Err(refusal.with_message(message));
        }
        self.check_protocol(route.protocol, head.uri.path())?;
        if route.only_counts {
            return self.count_tokens(route.protocol, &head, body).await;
        }

        let checked = self.check_setup(&request);
        lock(&self.0.seen_marks).inspect(&request, body.len() as u64);
        checked?;
        let has_chosen_skill = lock(&self.0.seen_marks).has_chosen_skill();
        if has_chosen_skill {
            self.ledger().end_turns();
        }
        let conversation = CONVERSATION_HEADERS
            .iter()
            .find_map(|name| header(&head.headers, name))
            .unwrap_or_default();
        let call = Call {
            gateway: self.clone(),
            protocol: route.protocol,
            body: request.asking_for_usage().map_or(body, Bytes::from),
            model: clip(request.model(), 200).to_owned(),
            options: request.price_options(),
            max_tokens: request.max_tokens(),
            conversation: clip(conversation, 100).to_owned(),
            head,
            _room: room,
        };
        drop(request);
        let (answer, answered) = oneshot::channel();
        let number = self.0.next_request.fetch_add(1, Ordering::Relaxed);
        self.spawn(call.run(answer).instrument(debug_span!("request", number)));
        answered
            .await
            .map_err(|_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the trial has ended"))?
    }

    fn check_protocol(&self, protocol: Protocol, path: &str) -> Result<(), Refusal> {
        let message = match &self.0.upstream {
            upstream if upstream.speaks(protocol) => return Ok(()),
            Upstream::Absent => "the agent called a model, and the run has no provider; set \
                ANTHROPIC_API_KEY, or give --provider"
                .to_owned(),
            upstream => format!(
                "the agent called {}, which {} does not serve; choose another --provider",
                clip(path, 100),
                upstream.provider_name()
            ),
        };
        let refusal = Refusal::new(StatusCode::FORBIDDEN, "no provider serves its protocol")
            .with_message(message);
        // An agent that the model has answered is set up rightly, and this is its own doing.
        let has_answered = self.ledger().account.usage.responses > 0;
        if !has_answered {
            self.end_attempt_for(&refusal);
        }
        Err(refusal)
    }

    /// Once the model has answered, a skill or a subagent may choose otherwise, and that is its doing.
    fn check_setup(&self, request: &ModelRequest) -> Result<(), Refusal> {
        let has_answered = self.ledger().account.usage.responses > 0;
        if has_answered {
            return Ok(());
        }
        let earlier = self.ledger().account.refusal.clone();
        let mismatch = match earlier {
            Some(fault) if fault.kind == FaultKind::WrongSetup => Some(fault.message),
            _ => lock(&self.0.seen_marks).mismatch(request),
        };
        let Some(mismatch) = mismatch else {
            return Ok(());
        };
        self.end_attempt(Fault::new(FaultKind::WrongSetup, &mismatch));
        let refusal = Refusal::new(StatusCode::FORBIDDEN, "it is not the set-up of the arm");
        Err(refusal.with_message(mismatch))
    }

    /// Counting is free, so it is neither metered nor a turn.
    async fn count_tokens(
        &self,
        protocol: Protocol,
        head: &Parts,
        body: Bytes,
    ) -> Result<Response, Refusal> {
        debug!(
            ?protocol,
            bytes = body.len(),
            "received a request to count tokens"
        );
        match self.0.upstream.post(protocol, head, body).await {
            Ok(mut response) if response.status().is_success() => {
                *response.headers_mut() = keep_headers(response.headers(), &["content-type"]);
                Ok(response)
            }
            failed => {
                let status = failed.map_or(StatusCode::BAD_GATEWAY, |response| response.status());
                Err(Refusal::new(
                    status,
                    "the provider did not count the tokens",
                ))
            }
        }
    }

    fn has_token(&self, head: &Parts) -> bool {
        let headers = &head.headers;
        let token = Some(self.token());
        let bearer =
            header(headers, "authorization").and_then(|value| value.strip_prefix("Bearer "));
        bearer == token
            || header(headers, "x-api-key") == token
            || header(headers, "x-goog-api-key") == token
    }
}
