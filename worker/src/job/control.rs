//! What a running attempt shares with the heartbeat: its stop, its grant and its spend.

use std::{
    sync::{Arc, Mutex, Weak},
    time::SystemTime,
};

use skilltrial_domain::{Grant, Limits, RunSpec, Usd};
use skilltrial_telemetry::Span;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    gateway::{Allowance, Gateway, SeenMarks, Upstream},
    lock,
};

pub(crate) struct AttemptControl {
    /// Cancelled when the attempt should end its agent and deliver what it has.
    pub stop: CancellationToken,
    pub span: Span,
    pub started: SystemTime,
    grant: watch::Sender<Grant>,
    heartbeat_trigger: Arc<Notify>,
    gateways: Arc<Mutex<Vec<Gateway>>>,
}

impl AttemptControl {
    pub fn new(
        stop: CancellationToken,
        grant: Grant,
        heartbeat_trigger: Arc<Notify>,
        span: Span,
    ) -> Self {
        Self {
            stop,
            span,
            started: SystemTime::now(),
            grant: watch::Sender::new(grant),
            heartbeat_trigger,
            gateways: Arc::default(),
        }
    }

    /// A gateway that spends from this attempt's grant.
    pub fn gateway(
        &self,
        upstream: Upstream,
        spec: &RunSpec,
        limits: &Limits,
        seen_marks: SeenMarks,
        span: &Span,
    ) -> Gateway {
        // Each gateway holds this in turn, so a strong reference would be a cycle.
        let gateways = Arc::downgrade(&self.gateways);
        let own = lock(&self.gateways).len();
        let allowance = Allowance {
            grants: self.grant.subscribe(),
            spent_elsewhere: Arc::new(move || spent_by_others(&gateways, own)),
            heartbeat_trigger: self.heartbeat_trigger.clone(),
            needs_price: spec.max_spend.is_some(),
            outage_wait: spec.outage_wait(),
            stop: self.stop.clone(),
        };
        let gateway = Gateway::new(
            upstream,
            &spec.prices,
            limits,
            allowance,
            seen_marks,
            span.clone(),
        );
        lock(&self.gateways).push(gateway.clone());
        gateway
    }

    pub fn renew(&self, grant: Grant) {
        self.grant
            .send_if_modified(|current| std::mem::replace(current, grant) != grant);
    }

    pub fn spent(&self) -> Usd {
        lock(&self.gateways).iter().map(Gateway::spent).sum()
    }

    pub fn unpriced_tokens(&self) -> u64 {
        lock(&self.gateways)
            .iter()
            .map(Gateway::unpriced_tokens)
            .sum()
    }

    /// What its requests in flight may cost.
    pub fn at_risk(&self) -> Usd {
        lock(&self.gateways).iter().map(Gateway::at_risk).sum()
    }

    pub fn outage(&self) -> Option<String> {
        lock(&self.gateways).iter().find_map(Gateway::outage)
    }
}

/// What an attempt's gateways have spent, without the one at index `own`.
fn spent_by_others(gateways: &Weak<Mutex<Vec<Gateway>>>, own: usize) -> Usd {
    let Some(gateways) = gateways.upgrade() else {
        return Usd::default();
    };
    let gateways = lock(&gateways).clone();
    gateways
        .iter()
        .enumerate()
        .filter(|(index, _)| *index != own)
        .map(|(_, gateway)| gateway.spent())
        .sum()
}
