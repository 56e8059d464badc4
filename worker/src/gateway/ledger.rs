//! One attempt's account with the model: what it has used, and whether it may use more.
//!
//! Invariant: the ledger does no I/O, and time is an argument.

use std::{collections::BTreeMap, time::Duration};

use skilltrial_domain::{Fault, FaultKind, Grant, Limit, Usage, Usd, unpriced_cost};
use skilltrial_llm::Metered;
use tokio::time::Instant;

use super::{billing::Billing, waits::Waits};

/// An agent can make up names of conversations and models, so only this many are told apart.
const MAX_NAMES: usize = 10_000;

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
    /// For a request that was never finished: the longest that the provider had said nothing.
    pub silence: Duration,
    /// How long at least one request was in flight.
    pub model_time: Duration,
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
    /// Those of its options that change the price.
    pub options: String,
    /// The subagent that sent it; empty for the agent itself.
    pub conversation: String,
    /// What it is likely to cost at most.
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
    pub waits: Waits,
    pub billing: Billing,
    budget: Option<Usd>,
    turns: Option<u32>,
    in_flight: u32,
    time_in_flight: Waits,
    /// What the requests in flight may cost.
    pub reserved: Usd,
    /// The most that one request has cost so far.
    pub highest_cost: Usd,
    /// By conversation: the failure of its last request.
    failures: BTreeMap<String, Fault>,
    /// By conversation and model: the longest prompt so far, which the provider may have cached.
    longest_prompts: BTreeMap<(String, String), u64>,
}

impl Ledger {
    pub fn new(billing: Billing, budget: Option<Usd>, turns: Option<u32>) -> Self {
        Self {
            billing,
            budget,
            turns,
            ..Self::default()
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    /// Allows no turn beyond those that the agent has had.
    pub fn end_turns(&mut self) {
        self.turns = Some(0);
    }

    /// A request goes out only if the limits would hold were all in flight to cost their reserve.
    pub fn admit(&mut self, ticket: &Ticket, grant: Grant) -> Admission {
        let usage = &self.account.usage;
        let spent = usage.priced + unpriced_cost(usage.unpriced_tokens);
        if let Some(limit) = self.limit_reached(spent, usage.responses) {
            return Admission::Refuse(match self.account.limit.get_or_insert(limit) {
                Limit::Turns => "the trial's turns are used up",
                _ => "the trial's budget is spent",
            });
        }
        let at_most = spent + self.reserved;
        match grant {
            Grant::NoMore => {
                self.account.cut_by_run = true;
                Admission::Refuse("the run's budget is spent")
            }
            Grant::UpTo(granted) if usage.priced >= granted => Admission::AskForGrant,
            Grant::UpTo(granted) if usage.priced + self.reserved >= granted => Admission::Wait,
            _ if self
                .limit_reached(at_most, usage.responses + self.in_flight)
                .is_some() =>
            {
                Admission::Wait
            }
            _ => {
                self.in_flight += 1;
                self.time_in_flight.begin(ticket.sent);
                self.reserved += ticket.reserve;
                Admission::Go
            }
        }
    }

    fn limit_reached(&self, spent: Usd, responses: u32) -> Option<Limit> {
        if self.budget.is_some_and(|budget| spent >= budget) {
            Some(Limit::Budget)
        } else if self.turns.is_some_and(|turns| responses >= turns) {
            Some(Limit::Turns)
        } else {
            None
        }
    }

    /// Returns what the request cost, or `None` if any of it has no price.
    pub fn settle(&mut self, ticket: Ticket, settlement: Settlement, now: Instant) -> Option<Usd> {
        let Settlement {
            metered,
            scripted,
            failure,
            silence,
        } = settlement;
        self.in_flight -= 1;
        self.time_in_flight.end(now);
        self.account.model_time = self.time_in_flight.total(now);
        self.reserved = self.reserved - ticket.reserve;
        self.account.silence = self.account.silence.max(silence);
        self.account.usage.scripted |= scripted;
        let is_answered = metered.complete;
        let mut costs = Vec::new();
        for (model, tokens) in metered.other_models.iter().cloned() {
            let step = Metered {
                model: Some(model),
                tokens,
                options: metered.options.clone(),
                ..Metered::default()
            };
            costs.push(self.charge(&ticket, step, failure.is_none()));
        }
        if metered.tokens.total() > 0 {
            costs.push(self.charge(&ticket, metered, failure.is_none()));
        }
        if let Some(failure) = failure {
            self.account.failures += 1;
            self.account.throttled |= failure.kind == FaultKind::Throttled;
            self.waits.add(ticket.sent, now);
            if self.failures.len() < MAX_NAMES {
                self.failures.insert(ticket.conversation, failure);
            }
        } else if is_answered {
            self.account.usage.responses += 1;
            self.failures.remove(&ticket.conversation);
        }
        costs.into_iter().sum()
    }

    /// A request that the provider failed is on the bill, and is no part of what the skill costs.
    fn charge(&mut self, ticket: &Ticket, mut metered: Metered, is_agents: bool) -> Option<Usd> {
        let key = (ticket.conversation.clone(), ticket.model.clone());
        let own_cache = self.longest_prompts.get(&key).copied().unwrap_or(0);
        let usage = &mut self.account.usage;
        let seen = usage.tokens();
        // Most of a prompt is the last one again, at a tenth of the price.
        if metered.prompt_guessed && seen.prompt() > seen.input {
            metered.tokens.cache_read = metered.tokens.input.min(own_cache);
            metered.tokens.input -= metered.tokens.cache_read;
        }
        if self.longest_prompts.len() < MAX_NAMES {
            self.longest_prompts
                .insert(key, own_cache.max(metered.tokens.prompt()));
        }
        let bill = self
            .billing
            .bill(&ticket.model, &ticket.options, &metered, own_cache);
        *usage.models.entry(bill.model.clone()).or_default() += metered.tokens;
        if usage.snapshots.len() < MAX_NAMES {
            usage.snapshots.extend(metered.model.clone());
        }
        usage.estimated |= metered.estimated;
        let session = usage.session.get_or_insert_default();
        if is_agents {
            *session += bill.session_cost.into();
        }
        match bill.cost {
            Some(cost) => {
                usage.priced += cost;
                *usage.costs.entry(bill.model).or_default() += cost;
                self.highest_cost = self.highest_cost.max(cost);
            }
            None => {
                usage.unpriced = true;
                usage.unpriced_tokens =
                    usage.unpriced_tokens.saturating_add(metered.tokens.total());
            }
        }
        bill.cost
    }

    /// A rejection counts for least, since the agent may well get past it.
    pub fn close(&self) -> Account {
        let failure = self
            .failures
            .values()
            .min_by_key(|fault| fault.kind == FaultKind::Rejected);
        Account {
            failure: failure.cloned(),
            ..self.account.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::{Price, PriceTable, Tokens};

    use super::*;

    /// A dollar for each output token.
    fn ledger(budget: Option<Usd>) -> Ledger {
        let prices = PriceTable(
            [(
                "m".into(),
                Price {
                    output: 1e6,
                    ..Price::default()
                },
            )]
            .into(),
        );
        Ledger::new(
            Billing {
                prices,
                ..Billing::default()
            },
            budget,
            None,
        )
    }

    fn ticket(reserve: f64) -> Ticket {
        Ticket {
            model: "m".into(),
            options: String::new(),
            conversation: String::new(),
            reserve: Usd::from_dollars(reserve),
            sent: Instant::now(),
        }
    }

    fn subagent() -> Ticket {
        Ticket {
            conversation: "sub".into(),
            ..ticket(0.0)
        }
    }

    fn answered(output: u64) -> Settlement {
        let tokens = Tokens {
            output,
            ..Tokens::default()
        };
        Settlement {
            metered: Metered {
                tokens,
                complete: true,
                ..Metered::default()
            },
            ..Settlement::default()
        }
    }

    fn exchange(ledger: &mut Ledger, ticket: Ticket, settlement: Settlement) {
        assert_eq!(ledger.admit(&ticket, Grant::Unlimited), Admission::Go);
        ledger.settle(ticket, settlement, Instant::now());
    }

    #[test]
    fn concurrent_requests_overshoot_by_one_at_most() {
        let ten = Usd::from_dollars(10.0);
        for (budget, grant, ending) in [
            (
                Some(ten),
                Grant::Unlimited,
                Admission::Refuse("the trial's budget is spent"),
            ),
            (None, Grant::UpTo(ten), Admission::AskForGrant),
        ] {
            let mut ledger = ledger(budget);
            for expected in [Admission::Go, Admission::Go, Admission::Wait] {
                assert_eq!(ledger.admit(&ticket(6.0), grant), expected);
            }
            ledger.settle(ticket(6.0), answered(6), Instant::now());
            assert_eq!(ledger.admit(&ticket(6.0), grant), Admission::Wait);
            ledger.settle(ticket(6.0), answered(5), Instant::now());
            assert_eq!(ledger.admit(&ticket(6.0), grant), ending);
            assert_eq!(ledger.account.usage.cost(), Some(Usd::from_dollars(11.0)));
        }
    }

    #[test]
    fn a_model_with_no_price_makes_the_cost_unknown() {
        let mut ledger = Ledger::default();
        exchange(&mut ledger, ticket(0.0), answered(5));
        assert_eq!(ledger.account.usage.cost(), None);
    }

    #[test]
    fn the_agents_success_does_not_hide_its_subagents_failure() {
        let mut ledger = Ledger::default();

        let failure = Some(Fault::new(FaultKind::Provider, "529"));
        exchange(
            &mut ledger,
            subagent(),
            Settlement {
                failure: failure.clone(),
                ..Settlement::default()
            },
        );
        exchange(&mut ledger, ticket(0.0), answered(1));
        assert_eq!(ledger.close().failure, failure);
        exchange(&mut ledger, subagent(), answered(1));
        assert_eq!(ledger.close().failure, None);
    }

    #[test]
    fn an_unanswered_prompt_is_taken_to_be_cached_as_the_last_was() {
        let mut ledger = Ledger::default();
        for (tokens, prompt_guessed) in [
            (
                Tokens {
                    cache_write: 900,
                    ..Tokens::default()
                },
                false,
            ),
            (
                Tokens {
                    input: 1000,
                    ..Tokens::default()
                },
                true,
            ),
        ] {
            let metered = Metered {
                tokens,
                prompt_guessed,
                ..Metered::default()
            };
            exchange(
                &mut ledger,
                ticket(0.0),
                Settlement {
                    metered,
                    ..Settlement::default()
                },
            );
        }
        let Tokens {
            input, cache_read, ..
        } = ledger.account.usage.tokens();
        assert_eq!((input, cache_read), (100, 900));
    }
}
