//! Stands between one attempt's agent and the model: it holds the key, meters every request and
//! enforces the attempt's limits. It forwards bytes and does not translate.

mod allowance;
mod ask;
mod endpoint;
mod exchange;
mod failure;
mod ledger;
mod probe;
mod sightings;
#[cfg(test)]
mod tests;
mod upstream;

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

pub(crate) use allowance::Allowance;
use axum::{body::Body, response::Response};
use bytes::Bytes;
pub use endpoint::Endpoint;
use exchange::Exchange;
use http::{HeaderValue, Method, Request, StatusCode, request::Parts};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
pub(crate) use ledger::Account;
use ledger::{Admission, Ledger, Ticket};
pub use probe::probe;
pub(crate) use sightings::Sightings;
use skilltrial_domain::{
    Fault, FaultKind, Grant, Limits, PriceTable, Protocol, Tokens, Usd, text::clip,
};
use skilltrial_llm::{ModelRequest, Route, error_response};
use skilltrial_telemetry::Span;
use tokio::sync::{Notify, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub(crate) use upstream::Upstream;

use crate::{guest::Tunnel, lock};

/// Anthropic's own limit on a request.
const MAX_REQUEST_BYTES: usize = 32 << 20;

const OPENCODE_SESSION: &str = "x-opencode-session-id";

/// The headers that tell a subagent's requests from its parent's: Claude Code's, Codex's, OpenCode's.
const CONVERSATION_HEADERS: [&str; 3] = ["x-claude-code-agent-id", "thread-id", OPENCODE_SESSION];

/// Why the gateway itself turns a request down.
type Refusal = (StatusCode, String);

#[derive(Clone)]
pub(crate) struct Gateway(Arc<Shared>);

struct Shared {
    /// What the agent has in place of a key. It is worth nothing once the gateway closes.
    token: String,
    upstream: Upstream,
    prices: PriceTable,
    has_dollar_cap: bool,
    allowance: Allowance,
    ledger: Mutex<Ledger>,
    sightings: Mutex<Sightings>,
    /// Wakes whoever waits on the ledger.
    changed: Notify,
    /// Cancelled when no further request could be admitted.
    exhausted: CancellationToken,
    closed: CancellationToken,
    tasks: TaskTracker,
    /// The parent of each request's span.
    span: Span,
}

impl Gateway {
    pub fn new(
        upstream: Upstream,
        prices: &PriceTable,
        limits: &Limits,
        mut allowance: Allowance,
        sightings: Sightings,
        span: Span,
    ) -> Self {
        Self(Arc::new(Shared {
            token: format!("skilltrial-{}", crate::random_hex()),
            upstream,
            prices: prices.clone(),
            has_dollar_cap: limits.budget.is_some() || allowance.current() != Grant::Unlimited,
            allowance,
            ledger: Mutex::new(Ledger::new(limits.budget, limits.turns)),
            sightings: Mutex::new(sightings),
            changed: Notify::new(),
            exhausted: CancellationToken::new(),
            closed: CancellationToken::new(),
            tasks: TaskTracker::new(),
            span,
        }))
    }

    pub fn token(&self) -> &str {
        &self.0.token
    }

    pub fn upstream(&self) -> &Upstream {
        &self.0.upstream
    }

    pub fn spent(&self) -> Usd {
        self.ledger().account.usage.priced
    }

    pub fn is_idle(&self) -> bool {
        self.ledger().is_idle()
    }

    /// Waits until a request has been refused for good.
    pub async fn exhausted(&self) {
        self.0.exhausted.cancelled().await;
    }

    /// Answers the HTTP connections of a tunnel until the gateway closes. Returns its address there.
    pub fn serve(&self, mut tunnel: Tunnel) -> String {
        let url = format!("http://127.0.0.1:{}", tunnel.port);
        let gateway = self.clone();
        self.spawn(async move {
            while let Some(connection) = tunnel.accept().await {
                let answering = gateway.clone();
                let service = service_fn(move |request| {
                    let gateway = answering.clone();
                    async move { Ok::<_, Infallible>(gateway.answer(request.map(Body::new)).await) }
                });
                gateway.spawn(async move {
                    // A connection that the agent breaks is the agent's affair.
                    let _ = http1::Builder::new()
                        .serve_connection(TokioIo::new(connection), service)
                        .await;
                });
            }
        });
        url
    }

    /// Ends every request and connection, and returns the final account.
    pub async fn close(&self) -> (Account, Sightings) {
        self.0.closed.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        let mut account = self.ledger().close(Instant::now());
        account.usage.notional = self.0.upstream.is_subscription();
        (account, lock(&self.0.sightings).clone())
    }

    async fn answer(&self, request: Request<Body>) -> Response {
        let (head, body) = request.into_parts();
        let route = Route::of(head.uri.path());
        let protocol = route.as_ref().map_or(Protocol::Messages, |route| route.protocol);
        // Codex retries a 401, 402 or 403 whatever the headers say, and never a 400.
        let needs_400 =
            protocol == Protocol::Responses && !head.headers.contains_key(OPENCODE_SESSION);
        self.try_answer(route, head, body).await.unwrap_or_else(|(status, reason)| {
            refusal(protocol, (if needs_400 { StatusCode::BAD_REQUEST } else { status }, reason))
        })
    }

    async fn try_answer(
        &self,
        route: Option<Route>,
        head: Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        if self.0.closed.is_cancelled() || !self.has_token(&head) {
            return Err((StatusCode::UNAUTHORIZED, "the token is not this trial's".to_owned()));
        }
        let Some(route) = route.filter(|_| head.method == Method::POST) else {
            return Err((
                StatusCode::NOT_FOUND,
                "only requests to a model are forwarded".to_owned(),
            ));
        };
        let body = axum::body::to_bytes(body, MAX_REQUEST_BYTES).await;
        let body = body.map_err(|error| (StatusCode::PAYLOAD_TOO_LARGE, error.to_string()))?;
        self.forward(&route, head, body).await
    }

    async fn forward(&self, route: &Route, head: Parts, body: Bytes) -> Result<Response, Refusal> {
        let request =
            ModelRequest::parse(route, &body).map_err(|error| (StatusCode::BAD_REQUEST, error))?;
        if let Some(feature) = request.server_side_feature() {
            let reason = format!("{feature} would reach beyond the sandbox, and is not allowed");
            return Err((StatusCode::FORBIDDEN, reason));
        }
        self.check_spoken(route.protocol, head.uri.path())?;
        if route.only_counts {
            return self.count_tokens(route.protocol, &head, body).await;
        }

        let size = body.len() as u64;
        lock(&self.0.sightings).inspect(&request, size);
        let mut ids = CONVERSATION_HEADERS.iter().filter_map(|name| head.headers.get(*name));
        let conversation = ids.find_map(|id| id.to_str().ok()).unwrap_or_default();
        let ticket = self.admit(&request, size, clip(conversation, 100)).await?;
        let exchange = Exchange::new(self.clone(), route.protocol, ticket, size);
        let body = request.asking_for_usage().map_or(body, Bytes::from);
        let (answer, answered) = oneshot::channel();
        self.spawn(exchange.run(head, body, answer));
        answered
            .await
            .map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "the trial has ended".to_owned()))
    }

    fn check_spoken(&self, protocol: Protocol, path: &str) -> Result<(), Refusal> {
        let reason = match &self.0.upstream {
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
        // An agent that the model has answered is set up rightly, and this is its own doing.
        let has_answered = self.ledger().account.usage.responses > 0;
        Err(if has_answered { (StatusCode::FORBIDDEN, reason) } else { self.give_up(reason) })
    }

    async fn admit(
        &self,
        request: &ModelRequest,
        size: u64,
        conversation: &str,
    ) -> Result<Ticket, Refusal> {
        let model = clip(&request.billed_model(), 200).to_owned();
        let price = self.0.prices.get(&model).cloned();
        if self.0.has_dollar_cap
            && let Err(problem) = self.0.prices.require(&model)
        {
            return Err(self.give_up(problem.with_remedy()));
        }
        // No token is shorter than a byte, and none costs more than when it is cached for an hour.
        let most = Tokens {
            cache_write: size,
            cache_write_hour: size,
            output: request.max_tokens(),
            ..Tokens::default()
        };
        let reserve = price.as_ref().map(|price| price.cost(&most)).unwrap_or_default();
        let conversation = conversation.to_owned();
        let mut ticket = Ticket { model, conversation, price, reserve, sent: Instant::now() };
        let mut allowance = self.0.allowance.clone();
        loop {
            let settled = self.0.changed.notified();
            ticket.sent = Instant::now();
            // This reads the other gateways' ledgers, so ours must not be held yet.
            let grant = allowance.current();
            let admission = self.ledger().admit(&ticket, grant);
            match admission {
                Admission::Go => return Ok(ticket),
                Admission::Wait => tokio::select! {
                    () = settled => {}
                    () = allowance.changed() => {}
                },
                Admission::AskForGrant => {
                    allowance.wants_more.notify_one();
                    allowance.changed().await;
                }
                Admission::Refuse(reason) => {
                    self.0.exhausted.cancel();
                    return Err((StatusCode::PAYMENT_REQUIRED, reason.to_owned()));
                }
            }
        }
    }

    /// Counting is free, so it is neither metered nor a turn.
    async fn count_tokens(
        &self,
        protocol: Protocol,
        head: &Parts,
        body: Bytes,
    ) -> Result<Response, Refusal> {
        match self.0.upstream.post(protocol, head, body).await {
            Ok(mut response) if response.status().is_success() => {
                *response.headers_mut() =
                    endpoint::keep_headers(response.headers(), &["content-type"]);
                Ok(response)
            }
            failed => {
                let status = failed.map_or(StatusCode::BAD_GATEWAY, |response| response.status());
                Err((status, "the provider did not count the tokens".to_owned()))
            }
        }
    }

    /// Refuses a request for a flaw in the run's own set-up.
    fn give_up(&self, reason: String) -> Refusal {
        self.end_attempt(Fault::new(FaultKind::Refused, &reason));
        (StatusCode::FORBIDDEN, reason)
    }

    fn end_attempt(&self, fault: Fault) {
        self.ledger().account.refusal = Some(fault);
        self.0.exhausted.cancel();
    }

    fn has_token(&self, head: &Parts) -> bool {
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        [header("x-api-key"), header("x-goog-api-key"), bearer].contains(&Some(self.token()))
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(self.0.closed.clone().run_until_cancelled_owned(task));
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.0.ledger)
    }
}

/// Our own "no", in a form that agents do not retry.
fn refusal(protocol: Protocol, (status, reason): Refusal) -> Response {
    let mut response = error_response(protocol, status, &format!("skilltrial: {reason}"));
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response
}
