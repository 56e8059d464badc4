//! One request of the agent's, sent as often as it takes. The agent sees only its last try.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::Response;
use bytes::Bytes;
use http::{StatusCode, request::Parts};
use skilltrial_domain::{Fault, FaultKind, Protocol, Tokens, Usd, text::counted};
use skilltrial_llm::BYTES_PER_TOKEN;
use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    time::Instant,
};
use tracing::debug;

use super::{
    Gateway, Refusal,
    exchange::{Exchange, Opened},
    ledger::{Admission, Ticket},
    retry::{Next, Tries},
};
use crate::lock;

/// Agents allow a reply ten times this many tokens, and few replies need even these.
const LONG_REPLY_TOKENS: u64 = 8192;

pub(super) struct Call {
    pub gateway: Gateway,
    pub protocol: Protocol,
    pub head: Parts,
    pub body: Bytes,
    pub model: String,
    /// Those of its options that change the price.
    pub options: String,
    pub max_tokens: u64,
    /// The subagent that sent it; empty for the agent itself.
    pub conversation: String,
    /// Its share of the gateway's memory.
    pub _room: Option<OwnedSemaphorePermit>,
}

impl Call {
    /// Runs until the response has been passed on, or the agent has hung up.
    pub async fn run(self, mut answer: oneshot::Sender<Result<Response, Refusal>>) {
        debug!(
            model = ?self.model,
            protocol = ?self.protocol,
            bytes = self.body.len(),
            "received a model request"
        );
        let is_sent = AtomicBool::new(false);
        let given_up = async {
            answer.closed().await;
            if is_sent.load(Ordering::Relaxed) {
                self.gateway.wait_for_usage_if_stopped().await;
            }
        };
        let opened = tokio::select! {
            biased;
            opened = self.open(&is_sent) => opened,
            () = given_up => return,
        };
        match opened {
            Ok(Opened::Flowing(flow)) => {
                let (response, relaying) = flow.relay();
                let _ = answer.send(Ok(response));
                relaying.await;
            }
            Ok(Opened::Failed(response, _)) => {
                let _ = answer.send(Ok(response));
            }
            Err(refusal) => {
                let _ = answer.send(Err(refusal));
            }
        }
    }

    async fn open(&self, is_sent: &AtomicBool) -> Result<Opened, Refusal> {
        let shared = &self.gateway.0;
        let mut tries = Tries::new(shared.allowance.outage_wait);
        let mut outage = None;
        loop {
            let exchange = Exchange::new(
                self.gateway.clone(),
                self.protocol,
                self.admit().await?,
                self.body.len() as u64,
            );
            is_sent.store(true, Ordering::Relaxed);
            let opened = exchange.open(&self.head, self.body.clone()).await;
            is_sent.store(false, Ordering::Relaxed);
            let Opened::Failed(_, Some(failure)) = &opened else {
                return Ok(opened);
            };
            let Some(endpoint) = shared.upstream.endpoint() else {
                return Ok(opened);
            };
            let pause = match tries.after(failure, endpoint.health.last_answer(), Instant::now()) {
                Next::RetryAfter(pause) => pause,
                Next::GiveUp => {
                    debug!("the request is not retried, and the agent gets the error");
                    return Ok(opened);
                }
                Next::EndRun => {
                    let minutes = counted(
                        shared.allowance.outage_wait.as_secs().div_ceil(60),
                        "minute",
                    );
                    let message = format!(
                        "the provider was down for {minutes}, which is all of --outage-wait; last, {}",
                        failure.fault
                    );
                    self.gateway
                        .end_attempt(Fault::new(FaultKind::Refused, message));
                    return Ok(opened);
                }
            };
            if tries.is_outage() || pause.as_secs() >= 10 {
                outage.get_or_insert_with(|| Outage::begin(&self.gateway, &failure.fault));
            }
            // So that the trials which failed together do not all come back together.
            let pause = pause.mul_f64(rand::random_range(1.0..1.2));
            debug!(?pause, "retrying the request after a pause");
            let pausing = shared
                .allowance
                .stop
                .run_until_cancelled(tokio::time::sleep(pause));
            if self.gateway.untimed(pausing).await.is_none() {
                return Ok(opened);
            }
        }
    }

    async fn admit(&self) -> Result<Ticket, Refusal> {
        let gateway = &self.gateway;
        let mut ticket = Ticket {
            model: self.model.clone(),
            options: self.options.clone(),
            conversation: self.conversation.clone(),
            reserve: self.reserve()?,
            sent: Instant::now(),
        };
        let mut allowance = gateway.0.allowance.clone();
        loop {
            let settled = gateway.0.changed.notified();
            ticket.sent = Instant::now();
            // This reads the other gateways' ledgers, so ours must not be held yet.
            let grant = allowance.current();
            let admission = gateway.ledger().admit(&ticket, grant);
            let changed = async {
                tokio::select! {
                    () = settled => {}
                    () = allowance.changed() => {}
                }
            };
            match admission {
                Admission::Go => {
                    gateway.report_spend();
                    return Ok(ticket);
                }
                Admission::Wait => gateway.untimed(changed).await,
                Admission::AskForGrant => {
                    gateway.0.allowance.heartbeat_trigger.notify_one();
                    gateway.untimed(changed).await;
                }
                Admission::Refuse(reason) => {
                    gateway.0.exhausted.cancel();
                    return Err(Refusal::new(StatusCode::PAYMENT_REQUIRED, reason));
                }
            }
        }
    }

    /// What it is likely to cost at most.
    fn reserve(&self) -> Result<Usd, Refusal> {
        let ledger = self.gateway.ledger();
        let most = Tokens {
            cache_write: (self.body.len() as u64).div_ceil(BYTES_PER_TOKEN),
            output: self.max_tokens.min(LONG_REPLY_TOKENS),
            ..Tokens::default()
        };
        let usage = &ledger.account.usage;
        // Until a priced model has answered, this is the tested one, under the name that its replies
        // give. A later one is a subagent's, and its tokens count instead.
        let is_tested_model = usage.costs.is_empty();
        let asked = format!("{}{}", self.model, self.options);
        let served = if is_tested_model {
            usage.models.keys().next()
        } else {
            None
        };
        let price = ledger.billing.prices.require(served.unwrap_or(&asked));
        let reserve = price.map(|price| price.cost(&most).max(ledger.highest_cost));
        drop(ledger);
        match reserve {
            Err(problem) if self.gateway.0.needs_price && is_tested_model => {
                let refusal = Refusal::new(StatusCode::FORBIDDEN, "the model has no price")
                    .with_message(problem.with_remedy());
                self.gateway.end_attempt_for(&refusal);
                Err(refusal)
            }
            reserve => Ok(reserve.unwrap_or_default()),
        }
    }
}

/// Tells the run's watchers that a request is waiting, for as long as it lives.
struct Outage(Gateway);

impl Outage {
    fn begin(gateway: &Gateway, fault: &Fault) -> Self {
        lock(&gateway.0.outages).push(fault.message.clone());
        gateway.0.allowance.heartbeat_trigger.notify_one();
        Self(gateway.clone())
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        lock(&self.0.0.outages).pop();
    }
}
