//! Tokens and dollars, as the gateway meters them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    iter::Sum,
    ops,
};

use serde::{Deserialize, Serialize};

/// An amount of money in billionths of a dollar, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usd(pub u64);

impl Usd {
    /// The amount nearest to `dollars`.
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e9).round() as u64)
    }

    /// The amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl ops::AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Stops at zero: what is left of an overshot budget is nothing.
impl ops::Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self(0), ops::Add::add)
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dollars() {
            small if small > 0.0 && small < 0.00005 => formatter.write_str("<$0.0001"),
            small if small > 0.0 && small < 1.0 => write!(formatter, "${small:.4}"),
            dollars => write!(formatter, "${dollars:.2}"),
        }
    }
}

/// How a sum of dollars came to be known. A later one is further from a real bill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// From the provider's own counts.
    #[default]
    Metered,
    /// In part from the size of a request or reply that had no counts.
    Estimated,
    /// A subscription paid, and this is what an API key would have.
    Notional,
    /// The scripted model answered, and nobody paid.
    Scripted,
    /// A part has no price, so the dollars are only the rest.
    Unknown,
}

/// Dollars, and their basis. A sum has the weakest basis of its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    /// The part that has a price.
    pub dollars: Usd,
    /// How it is known.
    pub basis: Basis,
}

impl Spend {
    /// The whole amount, if that is known.
    pub fn known(self) -> Option<Usd> {
        (self.basis != Basis::Unknown).then_some(self.dollars)
    }
}

impl From<Option<Usd>> for Spend {
    fn from(cost: Option<Usd>) -> Self {
        match cost {
            Some(dollars) => Self {
                dollars,
                basis: Basis::Metered,
            },
            None => Self {
                dollars: Usd(0),
                basis: Basis::Unknown,
            },
        }
    }
}

impl ops::AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.dollars += other.dollars;
        self.basis = self.basis.max(other.basis);
    }
}

/// Against a cap, a million tokens that have no price count as one dollar.
pub const UNPRICED_TOKEN: Usd = Usd(1000);

/// What that many tokens with no price count as against a cap.
pub fn unpriced_cost(tokens: u64) -> Usd {
    Usd(tokens.saturating_mul(UNPRICED_TOKEN.0))
}

/// Token counts. No token is in two of the four kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Tokens {
    /// Input that was neither read from nor written to the provider's cache.
    pub input: u64,
    /// Output, thinking included.
    pub output: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache, for any lifetime.
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, and priced higher.
    pub cache_write_hour: u64,
}

impl Tokens {
    /// Every input token, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
    }

    /// Every token.
    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

impl ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cache_write_hour = self.cache_write_hour.saturating_add(other.cache_write_hour);
    }
}

/// What a gateway metered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// Tokens by the model that served them, with any option that changed their price.
    pub models: BTreeMap<String, Tokens>,
    /// The names that the replies gave for those models, which may be more exact.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub snapshots: BTreeSet<String>,
    /// The cost by model, for those that have a price.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub costs: BTreeMap<String, Usd>,
    /// The cost of the requests whose model has a price.
    pub priced: Usd,
    /// Whether any tokens went to a model with no price.
    pub unpriced: bool,
    /// How many did.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub unpriced_tokens: u64,
    /// What the answered requests would have cost in a session that began with an empty cache.
    /// Unset: it was not worked out.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub session: Option<Spend>,
    /// Model responses, subagents' included.
    pub responses: u32,
    /// Whether a response ended before its counts arrived, so that they come from its size.
    pub estimated: bool,
    /// Whether any response came from the scripted model.
    pub scripted: bool,
    /// Whether a subscription paid, so that the cost is only what an API key would have paid.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub notional: bool,
}

impl Usage {
    /// Tokens over all models.
    pub fn tokens(&self) -> Tokens {
        let mut sum = Tokens::default();
        for tokens in self.models.values() {
            sum += *tokens;
        }
        sum
    }

    /// The cost, or `None` when a model has no price: unknown is never zero.
    pub fn cost(&self) -> Option<Usd> {
        self.spend().known()
    }

    /// What was billed, and how well that is known.
    pub fn spend(&self) -> Spend {
        let basis = if self.unpriced {
            Basis::Unknown
        } else if self.scripted {
            Basis::Scripted
        } else if self.notional {
            Basis::Notional
        } else if self.estimated {
            Basis::Estimated
        } else {
            Basis::Metered
        };
        Spend {
            dollars: self.priced,
            basis,
        }
    }
}
