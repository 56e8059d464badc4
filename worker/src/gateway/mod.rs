//! Stands between one attempt's agent and the model: it holds the key, meters every request,
//! retries what will pass and enforces the attempt's limits. It forwards bytes and does not translate.

mod allowance;
mod ask;
mod billing;
mod bodies;
mod call;
mod endpoint;
mod exchange;
mod failure;
mod health;
mod ledger;
mod probe;
mod retry;
mod sightings;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod upstream;
mod waits;

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

pub(crate) use allowance::Allowance;
pub(crate) use ask::is_cut_off;
use axum::{body::Body, response::Response};
use billing::Billing;
use bodies::Bodies;
use bytes::Bytes;
use call::Call;
pub use endpoint::Endpoint;
use http::{HeaderValue, Method, Request, StatusCode, request::Parts};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
pub(crate) use ledger::Account;
use ledger::Ledger;
pub use probe::probe;
pub(crate) use sightings::Sightings;
use skilltrial_domain::{Fault, FaultKind, Limits, PriceTable, Protocol, Usd, text::clip};
use skilltrial_llm::{ModelRequest, Route, error_response};
use skilltrial_telemetry::Span;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub(crate) use upstream::Upstream;

use crate::{guest::Tunnel, lock};

/// Anthropic's own limit on a request.
const MAX_REQUEST_BYTES: usize = 32 << 20;

/// A sandbox may have this many connections open. A further one is closed at once.
const MAX_CONNECTIONS: usize = 256;

/// How long a run that is stopped waits for the counts of requests that it has already sent.
const LAST_WAIT: Duration = Duration::from_secs(5);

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
    /// Whether the user has set a cap in dollars.
    needs_price: bool,
    bodies: Bodies,
    /// The provider's error, for each request that is waiting out an outage.
    outages: Mutex<Vec<String>>,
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
        allowance: Allowance,
        sightings: Sightings,
        span: Span,
    ) -> Self {
        let billing = Billing {
            prices: prices.clone(),
            trusts_charge: upstream.provider_name() == "openrouter",
            is_notional: upstream.is_subscription(),
            region: upstream.endpoint().map_or("", Endpoint::region),
        };
        Self(Arc::new(Shared {
            token: format!("skilltrial-{}", crate::random_hex()),
            upstream,
            needs_price: limits.budget.is_some() || allowance.needs_price,
            bodies: Bodies::new(),
            outages: Mutex::default(),
            allowance,
            ledger: Mutex::new(Ledger::new(billing, limits.budget, limits.turns)),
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

    pub fn unpriced_tokens(&self) -> u64 {
        self.ledger().account.usage.unpriced_tokens
    }

    /// What the requests in flight may cost.
    pub fn at_risk(&self) -> Usd {
        self.ledger().reserved
    }

    /// The provider's error, if a request is waiting for it to pass.
    pub fn outage(&self) -> Option<String> {
        lock(&self.0.outages).first().cloned()
    }

    pub fn is_idle(&self) -> bool {
        let ledger = self.ledger();
        ledger.is_idle() && !ledger.waits.is_open()
    }

    /// How long the agent has waited so far on the provider's errors, or for its turn to spend.
    pub fn waited(&self) -> Duration {
        self.ledger().waits.total(Instant::now())
    }

    /// A clock that starts now, and stands still whenever the agent has to wait so.
    pub fn deadline(&self, limit: Duration) -> Deadline {
        Deadline {
            gateway: self.clone(),
            at: Instant::now() + limit,
            waited_before: self.waited(),
        }
    }

    async fn off_the_clock<T>(&self, waiting: impl Future<Output = T>) -> T {
        /// The wait also ends when the agent hangs up.
        struct Wait<'a>(&'a Gateway);
        impl Drop for Wait<'_> {
            fn drop(&mut self) {
                self.0.ledger().waits.end(Instant::now());
            }
        }
        self.ledger().waits.begin(Instant::now());
        let _wait = Wait(self);
        waiting.await
    }

    /// For a request whose agent has hung up. If that is because the run was stopped, this never
    /// returns: the provider may bill the request anyway, so [`Self::close`] waits for its counts.
    async fn hear_out_if_stopped(&self) {
        if self.0.allowance.stop.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }

    async fn all_settled(&self) {
        loop {
            let settled = self.0.changed.notified();
            if self.ledger().is_idle() {
                return;
            }
            settled.await;
        }
    }

    /// Has the coordinator store the spend now, so that a kill can't lose it.
    fn report_spend(&self) {
        if self.0.upstream.endpoint().is_some() {
            self.0.allowance.has_news.notify_one();
        }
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
            let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
            while let Some(connection) = tunnel.accept().await {
                let Ok(permit) = connections.clone().try_acquire_owned() else {
                    continue;
                };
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
                    drop(permit);
                });
            }
        });
        url
    }

    /// Ends every request and connection, and returns the final account.
    pub async fn close(&self) -> (Account, Sightings) {
        if self.0.allowance.stop.is_cancelled() && self.0.upstream.endpoint().is_some() {
            let _ = tokio::time::timeout(LAST_WAIT, self.all_settled()).await;
        }
        self.0.closed.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        let mut account = self.ledger().close();
        account.usage.notional = self.0.upstream.is_subscription();
        (account, lock(&self.0.sightings).clone())
    }

    async fn answer(&self, request: Request<Body>) -> Response {
        let (head, body) = request.into_parts();
        let route = Route::of(head.uri.path());
        let protocol = route
            .as_ref()
            .map_or(Protocol::Messages, |route| route.protocol);
        // Codex retries a 401, 402 or 403 whatever the headers say, and never a 400.
        let needs_400 =
            protocol == Protocol::Responses && !head.headers.contains_key(OPENCODE_SESSION);
        self.try_answer(route, head, body)
            .await
            .unwrap_or_else(|(status, reason)| {
                refusal(
                    protocol,
                    (
                        if needs_400 {
                            StatusCode::BAD_REQUEST
                        } else {
                            status
                        },
                        reason,
                    ),
                )
            })
    }

    async fn try_answer(
        &self,
        route: Option<Route>,
        head: Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        if self.0.closed.is_cancelled() || !self.has_token(&head) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "the token is not this trial's".to_owned(),
            ));
        }
        let Some(route) = route.filter(|_| head.method == Method::POST) else {
            return Err((
                StatusCode::NOT_FOUND,
                "only requests to a model are forwarded".to_owned(),
            ));
        };
        let received = self.0.bodies.receive(body).await?;
        let room = self.off_the_clock(self.0.bodies.room_for(&received)).await;
        self.forward(&route, head, received.load()?, room).await
    }

    async fn forward(
        &self,
        route: &Route,
        head: Parts,
        body: Bytes,
        room: Option<OwnedSemaphorePermit>,
    ) -> Result<Response, Refusal> {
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
        let mut ids = CONVERSATION_HEADERS
            .iter()
            .filter_map(|name| head.headers.get(*name));
        let conversation = ids.find_map(|id| id.to_str().ok()).unwrap_or_default();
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
        self.spawn(call.run(answer));
        answered.await.map_err(|_| {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "the trial has ended".to_owned(),
            )
        })?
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
        Err(if has_answered {
            (StatusCode::FORBIDDEN, reason)
        } else {
            self.give_up(reason)
        })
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
        self.0
            .tasks
            .spawn(self.0.closed.clone().run_until_cancelled_owned(task));
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.0.ledger)
    }
}

/// A time limit that leaves out [`Gateway::waited`].
pub(crate) struct Deadline {
    gateway: Gateway,
    at: Instant,
    waited_before: Duration,
}

impl Deadline {
    /// `None` if the time ran out first.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.passed() => None,
        }
    }

    async fn passed(&self) {
        loop {
            let now = Instant::now();
            let end = self.at + (self.gateway.waited() - self.waited_before);
            if end <= now {
                return;
            }
            tokio::time::sleep((end - now).max(Duration::from_millis(50))).await;
        }
    }
}

/// Our own "no", in a form that agents do not retry.
fn refusal(protocol: Protocol, (status, reason): Refusal) -> Response {
    let mut response = error_response(protocol, status, &format!("skilltrial: {reason}"));
    response
        .headers_mut()
        .insert("x-should-retry", HeaderValue::from_static("false"));
    response
}
