//! Takes one try at a request to the provider, and its response back, metering it on the way.

use std::{
    io,
    time::{Duration, SystemTime},
};

use axum::{
    body::{Body, BodyDataStream},
    response::Response,
};
use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use http::{StatusCode, header::CONTENT_TYPE, request, response};
use skilltrial_domain::{Fault, FaultKind, Protocol, Usd};
use skilltrial_llm::{ResponseMeter, error_response, scripted};
use skilltrial_telemetry::Span;
use tokio::{sync::mpsc, time::Instant};
use tokio_stream::wrappers::ReceiverStream;
use tracing::{debug, field};

use super::{
    Gateway, MAX_REQUEST_BYTES,
    endpoint::keep_headers,
    failure,
    ledger::{Settlement, Ticket},
    retry::Failure,
};

/// The provider's headers that the agent may see. The rest can identify the account.
const RETURNED: [&str; 5] = [
    "content-type",
    "retry-after",
    "x-should-retry",
    "request-id",
    "anthropic-ratelimit-",
];

const MAX_ERROR_BYTES: usize = 64 * 1024;

/// A provider that is silent this long has stalled, whoever then hangs up.
const STALL: Duration = Duration::from_secs(60);

/// A response is held back until its content begins, so that a failure before that can be retried
/// unseen. After this long it goes on regardless, or the agent might give up on it.
const LONGEST_HOLD: Duration = Duration::from_secs(20);

/// A request in flight. However it ends, it is settled once.
pub(super) struct Exchange {
    gateway: Gateway,
    protocol: Protocol,
    ticket: Option<Ticket>,
    request_bytes: u64,
    /// `None` until the provider has answered.
    status: Option<StatusCode>,
    /// `None` while nothing can have been billed.
    meter: Option<ResponseMeter>,
    scripted: bool,
    last_heard: Instant,
    span: Span,
}

/// How a try began.
pub(super) enum Opened {
    Flowing(Box<Flow>),
    /// What the agent would get. There is no failure if its own request was to blame.
    Failed(Response, Option<Failure>),
}

/// A response whose content has begun.
pub(super) struct Flow {
    exchange: Exchange,
    head: response::Parts,
    held: Bytes,
    rest: BodyDataStream,
}

impl Flow {
    /// The response for the agent, and the work that fills its body.
    pub fn relay(self) -> (Response, impl Future<Output = ()>) {
        let Self {
            mut exchange,
            head,
            held,
            rest,
        } = self;
        let (agent, chunks) = mpsc::channel(8);
        let response = Response::from_parts(head, Body::from_stream(ReceiverStream::new(chunks)));
        let relaying = async move {
            let _ = agent.send(Ok(held)).await;
            exchange.relay(rest, agent).await;
        };
        (response, relaying)
    }
}

impl Exchange {
    pub fn new(gateway: Gateway, protocol: Protocol, ticket: Ticket, request_bytes: u64) -> Self {
        let scripted = matches!(gateway.0.upstream, super::Upstream::Scripted(_));
        let span = gateway.0.span.request(format!("chat {}", ticket.model));
        span.set("gen_ai.operation.name", "chat")
            .set("gen_ai.provider.name", gateway.0.upstream.provider_name())
            .set("gen_ai.request.model", ticket.model.clone());
        Self {
            span,
            gateway,
            protocol,
            ticket: Some(ticket),
            request_bytes,
            status: None,
            meter: None,
            scripted,
            last_heard: Instant::now(),
        }
    }

    /// Sends the request, and returns when it has failed or its content has begun.
    pub async fn open(mut self, request: &request::Parts, body: Bytes) -> Opened {
        // From here on the provider may be working, and charging, even if it is never heard from.
        self.meter = Some(ResponseMeter::new(self.protocol, false));
        let (mut head, body) = match self
            .gateway
            .0
            .upstream
            .post(self.protocol, request, body)
            .await
        {
            Ok(response) => response.into_parts(),
            Err(error) => return self.unreached(&error),
        };
        self.status = Some(head.status);
        self.scripted |= head.headers.contains_key(scripted::MARK);
        let kind = head
            .headers
            .get(CONTENT_TYPE)
            .map(|kind| kind.as_bytes())
            .unwrap_or_default();
        let mut meter = ResponseMeter::new(self.protocol, kind.starts_with(b"text/event-stream"));
        meter.read_headers(&head.headers);
        head.headers = keep_headers(&head.headers, &RETURNED);
        if !head.status.is_success() {
            return self.refused(head, body).await;
        }
        self.meter = Some(meter);

        let deadline = Instant::now() + LONGEST_HOLD;
        let mut held = Vec::new();
        let mut rest = body.into_data_stream();
        let mut fault = None;
        while self.meter.as_ref().is_some_and(|meter| !meter.has_begun())
            && held.len() < MAX_REQUEST_BYTES
        {
            match tokio::time::timeout_at(deadline, rest.next()).await {
                Ok(Some(Ok(chunk))) => {
                    held.extend_from_slice(&chunk);
                    fault = self.meter_chunk(&chunk);
                }
                Ok(_) => {
                    fault = self.settle_at_end_of_response();
                    rest = Body::empty().into_data_stream();
                }
                Err(_) => break,
            }
        }
        let held = self.gateway.0.upstream.redact_chunk(held.into());
        match fault {
            Some(fault) => {
                let failure = Failure {
                    fault,
                    was_accepted: true,
                    is_final: is_final(&head),
                };
                Opened::Failed(Response::from_parts(head, held.into()), Some(failure))
            }
            None => Opened::Flowing(Box::new(Flow {
                exchange: self,
                head,
                held,
                rest,
            })),
        }
    }

    fn unreached(&mut self, error: &anyhow::Error) -> Opened {
        // A connection that broke later may have carried the whole request.
        let was_accepted = error
            .downcast_ref::<reqwest::Error>()
            .is_some_and(|error| !error.is_connect());
        if !was_accepted {
            self.meter = None;
        }
        let fault = Fault::new(
            FaultKind::Provider,
            format!("the provider cannot be reached: {error:#}"),
        );
        self.settle(Some(fault.clone()));
        let response = error_response(self.protocol, StatusCode::BAD_GATEWAY, &fault.message);
        Opened::Failed(
            response,
            Some(Failure {
                fault,
                was_accepted,
                is_final: false,
            }),
        )
    }

    async fn refused(&mut self, head: response::Parts, body: Body) -> Opened {
        self.meter = None;
        let text = axum::body::to_bytes(body, MAX_ERROR_BYTES)
            .await
            .unwrap_or_default();
        let text = self
            .gateway
            .0
            .upstream
            .redact(&String::from_utf8_lossy(&text));
        let fault = failure::of_response(&head, &text, self.has_answered(), SystemTime::now());
        if let Some(fault) = &fault
            && fault.kind == FaultKind::UsageWindow
        {
            self.gateway.end_attempt(fault.clone());
        }
        self.settle(fault.clone());
        let failure = fault.map(|fault| Failure {
            fault,
            was_accepted: false,
            is_final: is_final(&head),
        });
        Opened::Failed(Response::from_parts(head, text.into()), failure)
    }

    async fn relay(&mut self, mut chunks: BodyDataStream, agent: mpsc::Sender<io::Result<Bytes>>) {
        loop {
            let chunk = tokio::select! {
                // What has already arrived is counted even if the agent has gone.
                biased;
                chunk = chunks.next() => chunk,
                () = agent.closed().then(|()| self.gateway.wait_for_usage_if_stopped()) => return,
            };
            match chunk {
                Some(Ok(chunk)) => {
                    self.meter_chunk(&chunk);
                    let _ = agent
                        .send(Ok(self.gateway.0.upstream.redact_chunk(chunk)))
                        .await;
                }
                ending => {
                    self.settle_at_end_of_response();
                    if let Some(Err(error)) = ending {
                        let _ = agent.send(Err(io::Error::other(error))).await;
                    }
                    return;
                }
            }
        }
    }

    /// Meters a piece of the response. Returns the provider's fault, if the response ends with one.
    fn meter_chunk(&mut self, chunk: &[u8]) -> Option<Fault> {
        let meter = self.meter.as_mut()?;
        let before = meter.progress();
        meter.feed(chunk);
        if meter.progress() > before {
            self.last_heard = Instant::now();
        }
        // Before the agent sees the end, so that its next request finds this one paid.
        if meter.has_ended() {
            self.settle_at_end_of_response()
        } else {
            None
        }
    }

    fn settle_at_end_of_response(&mut self) -> Option<Fault> {
        self.ticket.as_ref()?;
        let mut settlement = self.settlement();
        let upstream = &self.gateway.0.upstream;
        if let Some(error) = &mut settlement.metered.error {
            error.message = upstream.redact(&error.message);
        }
        if !settlement.metered.complete {
            settlement.failure = failure::of_unfinished(&settlement.metered, self.has_answered());
        } else if let Some(endpoint) = upstream.endpoint() {
            endpoint.health.note_answer();
        }
        let fault = settlement.failure.clone();
        self.commit(settlement);
        fault
    }

    fn has_answered(&self) -> bool {
        self.gateway.ledger().account.usage.responses > 0
    }

    fn settle(&mut self, failure: Option<Fault>) {
        let settlement = Settlement {
            failure,
            ..self.settlement()
        };
        self.commit(settlement);
    }

    fn settlement(&mut self) -> Settlement {
        let metered = self
            .meter
            .take()
            .map(|meter| meter.finish(self.request_bytes));
        Settlement {
            metered: metered.unwrap_or_default(),
            scripted: self.scripted,
            ..Settlement::default()
        }
    }

    fn commit(&mut self, settlement: Settlement) {
        let Some(ticket) = self.ticket.take() else {
            return;
        };
        self.end_span(&settlement);
        let tokens = settlement.metered.tokens;
        let complete = settlement.metered.complete;
        // Only the kind is logged, since the message quotes the provider's body.
        let fault = settlement.failure.as_ref().map(|fault| fault.kind);
        let cost = self
            .gateway
            .ledger()
            .settle(ticket, settlement, Instant::now());
        debug!(
            status = self.status.map(|status| status.as_u16()),
            complete,
            fault = fault.map(field::debug),
            input_tokens = tokens.input,
            output_tokens = tokens.output,
            cache_read_tokens = tokens.cache_read,
            cache_write_tokens = tokens.cache_write,
            dollars = cost.map(Usd::dollars),
            "the model's answer ended"
        );
        self.gateway.report_spend();
        self.gateway.0.changed.notify_waiters();
    }

    /// By the GenAI conventions, in which the input count includes cached tokens.
    fn end_span(&self, settlement: &Settlement) {
        let tokens = &settlement.metered.tokens;
        self.span
            .set("gen_ai.usage.input_tokens", count(tokens.prompt()))
            .set("gen_ai.usage.output_tokens", count(tokens.output))
            .set(
                "gen_ai.usage.cache_read.input_tokens",
                count(tokens.cache_read),
            )
            .set(
                "gen_ai.usage.cache_creation.input_tokens",
                count(tokens.cache_write),
            )
            .set("skilltrial.usage.estimated", settlement.metered.estimated)
            .set("skilltrial.scripted", settlement.scripted);
        match &settlement.failure {
            Some(fault) => self.span.fail(format!("{:?}", fault.kind)),
            None if !settlement.metered.complete => self.span.fail("Incomplete".to_owned()),
            None => {}
        }
        self.span.end();
    }
}

/// A span's numbers are signed.
fn count(tokens: u64) -> i64 {
    i64::try_from(tokens).unwrap_or(i64::MAX)
}

fn is_final(head: &response::Parts) -> bool {
    head.headers
        .get("x-should-retry")
        .is_some_and(|advice| advice == "false")
}

/// Dropped when the agent hangs up or the gateway closes. What was used so far still counts.
impl Drop for Exchange {
    fn drop(&mut self) {
        // An agent may hang up as soon as it has read the provider's error.
        if self.meter.as_ref().is_some_and(ResponseMeter::has_failed) {
            self.settle_at_end_of_response();
        }
        // An agent that hangs up early has not been kept waiting.
        let is_stall = self.gateway.0.closed.is_cancelled() || self.last_heard.elapsed() > STALL;
        let silence = if is_stall {
            self.last_heard.elapsed()
        } else {
            Duration::ZERO
        };
        let settlement = Settlement {
            silence,
            ..self.settlement()
        };
        self.commit(settlement);
    }
}
