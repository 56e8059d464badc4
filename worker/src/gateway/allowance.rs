//! What a gateway's run allows it: a part of the budget, and time to wait for the provider.

use std::{sync::Arc, time::Duration};

use skilltrial_domain::{Grant, Usd};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub(crate) struct Allowance {
    /// The attempt's grant, as heartbeats renew it.
    pub grants: watch::Receiver<Grant>,
    /// What the attempt's other gateways have spent of it.
    pub spent_elsewhere: Arc<dyn Fn() -> Usd + Send + Sync>,
    /// Brings the next heartbeat forward.
    pub heartbeat_trigger: Arc<Notify>,
    /// Whether the user set the run's cap, which can't hold for a model with no price.
    pub needs_price: bool,
    /// How long a request may wait for a provider that is down. With none, nothing is tried again.
    pub outage_wait: Duration,
    /// Ends such a wait.
    pub stop: CancellationToken,
}

impl Allowance {
    /// The current grant, less what the other gateways have spent.
    pub(super) fn current(&mut self) -> Grant {
        let grant = *self.grants.borrow_and_update();
        match grant {
            Grant::UpTo(granted) => Grant::UpTo(granted - (self.spent_elsewhere)()),
            other => other,
        }
    }

    /// Waits until the grant differs from the last [`Self::current`] one.
    pub(super) async fn changed(&mut self) {
        if self.grants.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self {
            grants: watch::channel(Grant::Unlimited).1,
            spent_elsewhere: Arc::new(Usd::default),
            heartbeat_trigger: Arc::default(),
            needs_price: false,
            outage_wait: Duration::ZERO,
            stop: CancellationToken::new(),
        }
    }
}
