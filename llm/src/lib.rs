//! Model protocols, prices and the scripted model.

pub mod anthropic;
pub mod judge;
pub mod openai;
mod prices;
pub mod scripted;
mod sse;

pub use prices::list_prices;

/// Where a response has no counts, a token is taken to be this many bytes.
pub const BYTES_PER_TOKEN: u64 = 4;
