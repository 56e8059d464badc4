//! Stands between one attempt's agent and the model: it holds the key, meters every request,
//! retries what will pass and enforces the attempt's limits. It does not translate between protocols.

mod account;
mod allowance;
mod ask;
mod billing;
mod bodies;
mod call;
mod endpoint;
mod exchange;
mod expected;
mod failure;
mod health;
mod ledger;
mod probe;
mod refusal;
mod retry;
mod seen_marks;
mod server;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod upstream;
mod waits;

use std::{
    sync::{Arc, Mutex, MutexGuard, atomic::AtomicU64},
    time::Duration,
};

pub use account::{Cloud, Login, ProviderAccount, aws_profile_region};
pub(crate) use allowance::Allowance;
pub(crate) use ask::is_cut_off;
use billing::Billing;
use bodies::Bodies;
pub use endpoint::Endpoint;
pub(crate) use expected::{Expected, MarkedText};
pub(crate) use ledger::Account;
use ledger::Ledger;
pub use probe::probe;
use refusal::Refusal;
pub(crate) use seen_marks::SeenMarks;
use skilltrial_domain::{Fault, FaultKind, Limits, PriceTable, Usd};
use skilltrial_telemetry::Span;
use tokio::{sync::Notify, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{Instrument, debug};
pub(crate) use upstream::Upstream;

use crate::lock;

/// Anthropic's own limit on a request.
const MAX_REQUEST_BYTES: usize = 32 << 20;

/// How long a run that is stopped waits for the counts of requests that it has already sent.
const USAGE_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Gateway(Arc<Shared>);

struct Shared {
    /// What the agent has in place of a key. It is worth nothing once the gateway closes.
    token: String,
    upstream: Upstream,
    /// Whether the user has set a cap in dollars.
    needs_price: bool,
    bodies: Bodies,
    /// Numbers the requests in the log.
    next_request: AtomicU64,
    /// The provider's error, for each request that is waiting out an outage.
    outages: Mutex<Vec<String>>,
    allowance: Allowance,
    ledger: Mutex<Ledger>,
    seen_marks: Mutex<SeenMarks>,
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
        seen_marks: SeenMarks,
        span: Span,
    ) -> Self {
        let billing = Billing {
            prices: prices.clone(),
            trusts_charge: upstream.provider_name() == "openrouter",
            is_notional: upstream.is_subscription(),
            region: upstream.endpoint().map_or("", Endpoint::region),
            own_ids: upstream
                .endpoint()
                .map(Endpoint::own_ids)
                .unwrap_or_default(),
            keeps_ids: matches!(upstream, Upstream::Scripted(_)),
        };
        Self(Arc::new(Shared {
            token: format!("skilltrial-{}", crate::random_hex()),
            upstream,
            needs_price: limits.budget.is_some() || allowance.needs_price,
            bodies: Bodies::new(),
            next_request: AtomicU64::new(1),
            outages: Mutex::default(),
            allowance,
            ledger: Mutex::new(Ledger::new(billing, limits.budget, limits.turns)),
            seen_marks: Mutex::new(seen_marks),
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

    /// Waits for something that is not the agent's doing, and adds the time to [`Self::waited`].
    async fn untimed<T>(&self, waiting: impl Future<Output = T>) -> T {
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
    async fn wait_for_usage_if_stopped(&self) {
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
            self.0.allowance.heartbeat_trigger.notify_one();
        }
    }

    /// Waits until a request has been refused for good.
    pub async fn exhausted(&self) {
        self.0.exhausted.cancelled().await;
    }

    /// Ends every request and connection, and returns the final account.
    pub async fn close(&self) -> (Account, SeenMarks) {
        if self.0.allowance.stop.is_cancelled() && self.0.upstream.endpoint().is_some() {
            let _ = tokio::time::timeout(USAGE_WAIT, self.all_settled()).await;
        }
        self.0.closed.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        let mut account = self.ledger().close();
        account.usage.notional = self.0.upstream.is_subscription();
        (account, lock(&self.0.seen_marks).clone())
    }

    /// For a request that was refused for a flaw in the run's own set-up.
    fn end_attempt_for(&self, refusal: &Refusal) {
        self.end_attempt(Fault::new(FaultKind::Refused, &refusal.message));
    }

    fn end_attempt(&self, fault: Fault) {
        debug!(fault = ?fault.kind, "the gateway ends the attempt");
        self.ledger().account.refusal = Some(fault);
        self.0.exhausted.cancel();
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.0.closed.clone().run_until_cancelled_owned(task);
        self.0.tasks.spawn(task.in_current_span());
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
