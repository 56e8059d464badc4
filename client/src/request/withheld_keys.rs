//! The secrets that skills and tasks are searched for.

use crate::request::{account::secrets_of_accounts, credentials::every_key};

/// A shorter key is a placeholder, such as a local server's, and may be any word.
const SHORTEST_KEY: usize = 16;

/// The keys of every source, which no skill or task may carry into a sandbox.
pub(crate) fn keys_to_withhold() -> Vec<String> {
    let keys = every_key().into_iter().map(|(_, key)| key);
    let keys = keys.chain(secrets_of_accounts());
    keys.filter(|key| key.len() >= SHORTEST_KEY).collect()
}
