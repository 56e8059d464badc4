//! One attempt's account with the model: what it has used, and whether it may use more.
//!
//! Invariant: the ledger does no I/O, and time is an argument.

use std::time::{Duration, Instant};

use skilltrial_domain::{Fault, Limit, Price, Usage, Usd};
use skilltrial_llm::anthropic::Metered;

/// What a gateway saw, once it is closed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    pub usage: Usage,
    /// The limit for which a request was refused.
    pub limit: Option<Limit>,
    /// A request that was refused for a flaw in the run's own set-up.
    pub refusal: Option<Fault>,
    /// The provider's failure, if no request has succeeded since.
    pub failure: Option<Fault>,
    /// How many requests the provider failed.
    pub failures: u32,
    /// The time from each failed request to the next request.
    pub time_lost: Duration,
}

/// Whether a request may go out.
#[derive(Debug, PartialEq)]
pub(super) enum Admission {
    Go,
    /// It depends on what the requests in flight turn out to cost.
    Wait,
    Refuse(Limit),
}

/// A request that has gone out.
pub(super) struct Ticket {
    pub model: String,
    pub price: Option<Price>,
    /// The most that it could cost.
    pub reserve: Usd,
    pub sent: Instant,
}

/// How a request ended.
#[derive(Default)]
pub(super) struct Settlement {
    pub metered: Metered,
    pub scripted: bool,
    /// Set when the provider, and not the agent, is why it did not succeed.
    pub failure: Option<Fault>,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub account: Account,
    budget: Option<Usd>,
    turns: Option<u32>,
    in_flight: u32,
    reserved: Usd,
    failing_since: Option<Instant>,
}

impl Ledger {
    pub fn new(budget: Option<Usd>, turns: Option<u32>) -> Self {
        Self { budget, turns, ..Self::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    /// A request goes out only if the limits would hold were all in flight to cost their most.
    /// So a budget is overshot by one request at worst, however many subagents there are.
    pub fn admit(&mut self, ticket: &Ticket) -> Admission {
        let usage = &self.account.usage;
        let reached = |spent: Usd, responses: u32| {
            let budget = self.budget.is_some_and(|budget| spent >= budget).then_some(Limit::Budget);
            budget.or(self.turns.is_some_and(|turns| responses >= turns).then_some(Limit::Turns))
        };
        if let Some(limit) = reached(usage.priced, usage.responses) {
            self.account.limit.get_or_insert(limit);
            return Admission::Refuse(limit);
        }
        if reached(usage.priced + self.reserved, usage.responses + self.in_flight).is_some() {
            return Admission::Wait;
        }
        self.in_flight += 1;
        self.reserved += ticket.reserve;
        self.count_time_lost(ticket.sent);
        Admission::Go
    }

    pub fn settle(&mut self, ticket: Ticket, settlement: Settlement) {
        let Settlement { metered, scripted, failure } = settlement;
        self.in_flight -= 1;
        self.reserved = self.reserved - ticket.reserve;
        let usage = &mut self.account.usage;
        usage.scripted |= scripted;
        if metered.tokens.total() > 0 {
            *usage.models.entry(ticket.model).or_default() += metered.tokens;
            usage.estimated |= metered.estimated;
            match ticket.price {
                Some(price) => usage.priced += price.cost(&metered.tokens),
                None => usage.unpriced = true,
            }
        }
        if let Some(failure) = failure {
            self.account.failure = Some(failure);
            self.account.failures += 1;
            self.failing_since.get_or_insert(ticket.sent);
        } else if metered.complete {
            usage.responses += 1;
            self.account.failure = None;
        }
    }

    pub fn count_time_lost(&mut self, now: Instant) {
        if let Some(since) = self.failing_since.take() {
            self.account.time_lost += now.saturating_duration_since(since);
        }
    }
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::Tokens;

    use super::*;

    /// A dollar for each output token.
    fn ticket(reserve: f64) -> Ticket {
        let price = Some(Price { output: 1e6, ..Price::default() });
        Ticket {
            model: "m".into(),
            price,
            reserve: Usd::from_dollars(reserve),
            sent: Instant::now(),
        }
    }

    fn answered(output: u64) -> Settlement {
        let tokens = Tokens { output, ..Tokens::default() };
        Settlement {
            metered: Metered { tokens, complete: true, ..Metered::default() },
            ..Settlement::default()
        }
    }

    #[test]
    fn concurrent_requests_overshoot_by_one_at_most() {
        let mut ledger = Ledger::new(Some(Usd::from_dollars(10.0)), None);
        let admitted = [(); 3].map(|()| ledger.admit(&ticket(6.0)));
        assert_eq!(admitted, [Admission::Go, Admission::Go, Admission::Wait]);
        ledger.settle(ticket(6.0), answered(6));
        assert_eq!(ledger.admit(&ticket(6.0)), Admission::Wait);
        ledger.settle(ticket(6.0), answered(5));
        assert_eq!(ledger.admit(&ticket(6.0)), Admission::Refuse(Limit::Budget));
        assert_eq!(ledger.account.usage.cost(), Some(Usd::from_dollars(11.0)));
    }

    #[test]
    fn a_model_with_no_price_makes_the_cost_unknown() {
        let mut ledger = Ledger::new(None, Some(1));
        ledger.admit(&ticket(0.0));
        ledger.settle(Ticket { price: None, ..ticket(0.0) }, answered(5));
        assert_eq!(ledger.account.usage.cost(), None);
        assert_eq!(ledger.admit(&ticket(0.0)), Admission::Refuse(Limit::Turns));
    }
}
