//! What one session of an agent costs. The sizes are assumed: no real model's have been measured.

use skilltrial_domain::{PriceTable, Tokens};

/// What an estimate goes by when there is no past run.
pub const ASSUMED: &str = "assumed session sizes";

/// The requests of a session, and the tokens of each.
#[derive(Clone, Copy)]
pub struct SessionSize {
    requests: u32,
    cache_read: u64,
    cache_write: u64,
    output: u64,
}

impl SessionSize {
    /// Writing a task or a skill.
    pub const WRITING: Self = Self {
        requests: 50,
        cache_read: 40_000,
        cache_write: 1500,
        output: 800,
    };

    /// A trial, or reading a skill or a task.
    pub const READING_OR_SOLVING: Self = Self {
        requests: 15,
        cache_read: 25_000,
        cache_write: 2000,
        output: 500,
    };

    /// Rating one trial.
    pub const RATING: Self = Self {
        requests: 2,
        cache_read: 6000,
        cache_write: 6000,
        output: 600,
    };

    /// Three votes on each of three questions.
    pub const JUDGING: Self = Self {
        requests: 9,
        cache_read: 0,
        cache_write: 5000,
        output: 150,
    };

    /// In dollars. `None` if the model has no price.
    pub fn price(self, prices: &PriceTable, model: &str) -> Option<f64> {
        // An alias, such as `sonnet`, is priced as a recent model of its family.
        let price = prices
            .get(model)
            .or(prices.get(&format!("claude-{model}-5-5")))?;
        let request = price.cost(&Tokens {
            cache_read: self.cache_read,
            cache_write: self.cache_write,
            output: self.output,
            ..Tokens::default()
        });
        Some(f64::from(self.requests) * request.dollars())
    }
}
