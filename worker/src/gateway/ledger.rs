//! One attempt's account with the model: what it has used, and whether it may use more.
//!
//! Invariant: the ledger does no I/O, and time is an argument.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use skilltrial_domain::{Fault, FaultKind, Grant, Limit, Price, Usage, Usd};
use skilltrial_llm::Metered;

/// What a gateway saw, once it is closed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    pub usage: Usage,
    /// The trial's own limit for which a request was refused.
    pub limit: Option<Limit>,
    /// Whether a request was refused because the run's budget is spent.
    pub cut_by_run: bool,
    /// What would make every further request fail too.
    pub refusal: Option<Fault>,
    /// A failure of the provider that the agent, or one of its subagents, never got past.
    pub failure: Option<Fault>,
    /// How many requests the provider failed.
    pub failures: u32,
    pub throttled: bool,
    /// Time spent on failed requests, on a silent provider, and waiting for a grant.
    pub time_lost: Duration,
}

/// Whether a request may go out.
#[derive(Debug, PartialEq)]
pub(super) enum Admission {
    Go,
    /// It depends on what the requests in flight turn out to cost.
    Wait,
    /// It needs more of the run's budget.
    AskForGrant,
    Refuse(&'static str),
}

/// A request that has gone out.
pub(super) struct Ticket {
    pub model: String,
    /// The subagent that sent it; empty for the agent itself.
    pub conversation: String,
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
    /// For a request that was given up on: how long the provider had said nothing.
    pub silence: Duration,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub account: Account,
    budget: Option<Usd>,
    turns: Option<u32>,
    in_flight: u32,
    reserved: Usd,
    held_up_since: Option<Instant>,
    /// The longest, not the sum: concurrent requests wait through the same seconds.
    longest_silence: Duration,
    /// By conversation: the failure of its last request.
    failures: BTreeMap<String, Fault>,
    /// By conversation: how much of its last prompt is in the provider's cache.
    cached: BTreeMap<String, u64>,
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
    pub fn admit(&mut self, ticket: &Ticket, grant: Grant) -> Admission {
        let usage = &self.account.usage;
        let reached = |spent: Usd, responses: u32| {
            let budget = self.budget.is_some_and(|budget| spent >= budget).then_some(Limit::Budget);
            budget.or(self.turns.is_some_and(|turns| responses >= turns).then_some(Limit::Turns))
        };
        if let Some(limit) = reached(usage.priced, usage.responses) {
            return Admission::Refuse(match self.account.limit.get_or_insert(limit) {
                Limit::Turns => "the trial's turns are used up",
                _ => "the trial's budget is spent",
            });
        }
        let at_most = usage.priced + self.reserved;
        match grant {
            Grant::NoMore => {
                self.account.cut_by_run = true;
                Admission::Refuse("the run's budget is spent")
            }
            Grant::UpTo(granted) if usage.priced >= granted => {
                self.held_up_since.get_or_insert(ticket.sent);
                Admission::AskForGrant
            }
            Grant::UpTo(granted) if at_most >= granted => Admission::Wait,
            _ if reached(at_most, usage.responses + self.in_flight).is_some() => Admission::Wait,
            _ => {
                self.in_flight += 1;
                self.reserved += ticket.reserve;
                self.count_time_lost(ticket.sent);
                Admission::Go
            }
        }
    }

    pub fn settle(&mut self, ticket: Ticket, settlement: Settlement) {
        let Settlement { mut metered, scripted, failure, silence } = settlement;
        self.in_flight -= 1;
        self.reserved = self.reserved - ticket.reserve;
        self.longest_silence = self.longest_silence.max(silence);
        let usage = &mut self.account.usage;
        usage.scripted |= scripted;
        if metered.tokens.total() > 0 {
            let (tokens, cached) =
                (&mut metered.tokens, self.cached.entry(ticket.conversation.clone()).or_default());
            // Most of a prompt is the last one again, at a tenth of the price.
            if metered.prompt_guessed {
                tokens.cache_read = tokens.input.min(*cached);
                tokens.input -= tokens.cache_read;
            }
            *cached = tokens.cache_read.saturating_add(tokens.cache_write);
            *usage.models.entry(ticket.model.clone()).or_default() += *tokens;
            usage.estimated |= metered.estimated;
            match ticket.price {
                Some(price) => {
                    let cost = price.cost(tokens);
                    usage.priced += cost;
                    *usage.costs.entry(ticket.model).or_default() += cost;
                }
                None => usage.unpriced = true,
            }
        }
        if let Some(failure) = failure {
            self.account.failures += 1;
            self.account.throttled |= failure.kind == FaultKind::Throttled;
            self.held_up_since.get_or_insert(ticket.sent);
            self.failures.insert(ticket.conversation, failure);
        } else if metered.complete {
            usage.responses += 1;
            self.failures.remove(&ticket.conversation);
        }
    }

    pub fn close(&mut self, now: Instant) -> Account {
        self.count_time_lost(now);
        Account {
            time_lost: self.account.time_lost + self.longest_silence,
            failure: self.failures.values().next().cloned(),
            ..self.account.clone()
        }
    }

    fn count_time_lost(&mut self, now: Instant) {
        if let Some(since) = self.held_up_since.take() {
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
        let (price, reserve) =
            (Some(Price { output: 1e6, ..Price::default() }), Usd::from_dollars(reserve));
        Ticket {
            model: "m".into(),
            conversation: String::new(),
            price,
            reserve,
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

    fn exchange(ledger: &mut Ledger, ticket: Ticket, settlement: Settlement) {
        assert_eq!(ledger.admit(&ticket, Grant::Unlimited), Admission::Go);
        ledger.settle(ticket, settlement);
    }

    #[test]
    fn concurrent_requests_overshoot_by_one_at_most() {
        let ten = Usd::from_dollars(10.0);
        for (budget, grant, ending) in [
            (Some(ten), Grant::Unlimited, Admission::Refuse("the trial's budget is spent")),
            (None, Grant::UpTo(ten), Admission::AskForGrant),
        ] {
            let mut ledger = Ledger::new(budget, None);
            let admitted = [(); 3].map(|()| ledger.admit(&ticket(6.0), grant));
            assert_eq!(admitted, [Admission::Go, Admission::Go, Admission::Wait]);
            ledger.settle(ticket(6.0), answered(6));
            assert_eq!(ledger.admit(&ticket(6.0), grant), Admission::Wait);
            ledger.settle(ticket(6.0), answered(5));
            assert_eq!(ledger.admit(&ticket(6.0), grant), ending);
            assert_eq!(ledger.account.usage.cost(), Some(Usd::from_dollars(11.0)));
        }
    }

    #[test]
    fn a_model_with_no_price_makes_the_cost_unknown() {
        let mut ledger = Ledger::default();
        exchange(&mut ledger, Ticket { price: None, ..ticket(0.0) }, answered(5));
        assert_eq!(ledger.account.usage.cost(), None);
    }

    #[test]
    fn the_agents_success_does_not_hide_its_subagents_failure() {
        let mut ledger = Ledger::default();
        let subagent = || Ticket { conversation: "sub".into(), ..ticket(0.0) };
        let failure = Some(Fault::new(FaultKind::Provider, "529"));
        exchange(
            &mut ledger,
            subagent(),
            Settlement { failure: failure.clone(), ..Settlement::default() },
        );
        exchange(&mut ledger, ticket(0.0), answered(1));
        assert_eq!(ledger.close(Instant::now()).failure, failure);
        exchange(&mut ledger, subagent(), answered(1));
        assert_eq!(ledger.close(Instant::now()).failure, None);
    }

    #[test]
    fn an_unanswered_prompt_is_taken_to_be_cached_as_the_last_was() {
        let mut ledger = Ledger::default();
        for (tokens, prompt_guessed) in [
            (Tokens { cache_write: 900, ..Tokens::default() }, false),
            (Tokens { input: 1000, ..Tokens::default() }, true),
        ] {
            let metered = Metered { tokens, prompt_guessed, ..Metered::default() };
            exchange(&mut ledger, ticket(0.0), Settlement { metered, ..Settlement::default() });
        }
        let Tokens { input, cache_read, .. } = ledger.account.usage.tokens();
        assert_eq!((input, cache_read), (100, 900));
    }
}
