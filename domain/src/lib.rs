//! The words of skilltrial as types: skills, tasks, runs and evidence.
//!
//! Invariant: nothing here reads a clock, a socket or a disk.
//!
//! Records gain fields between releases. Build one with `..Default::default()`.

mod acp;
mod agent;
mod arm;
mod caveat;
mod cloud_model;
mod cluster;
mod environment;
mod evidence;
mod field;
pub mod format;
mod grader;
mod growth;
mod job;
pub mod json;
mod mock;
mod money;
mod needs;
mod network;
mod part;
mod price;
mod problem;
mod progress;
mod resolution;
mod run;
mod script;
mod setup;
mod shard;
mod skill;
mod task;
pub mod text;
mod tool_errors;
mod transcript;
mod verifier;
mod workflow;

pub use acp::*;
pub use agent::*;
pub use arm::*;
pub use caveat::*;
pub use cloud_model::*;
pub use cluster::*;
pub use environment::*;
pub use evidence::*;
pub use field::*;
pub use grader::*;
pub use growth::*;
pub use job::*;
pub use mock::*;
pub use money::*;
pub use needs::*;
pub use network::*;
pub use part::*;
pub use price::*;
pub use problem::*;
pub use progress::*;
pub use resolution::*;
pub use run::*;
pub use script::*;
pub use setup::*;
pub use shard::*;
pub use skill::*;
pub use task::*;
pub use tool_errors::*;
pub use transcript::*;
pub use verifier::*;
pub use workflow::*;

use serde::{Deserialize, Serialize};

/// A field that is left out while it is unused keeps the hashes of stored documents as they were.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The BLAKE3 hash of a blob, as 64 lower-case hex digits. It is safe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    /// The digest with these raw hash bytes.
    pub fn from_hash(hash: &[u8; 32]) -> Self {
        Self(hash.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The digest of a value's JSON.
    pub fn of_json(value: &impl Serialize) -> Self {
        let json = serde_json::to_vec(value).expect("our documents have string keys");
        Self::from_hash(blake3::hash(&json).as_bytes())
    }

    /// All 64 hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first 12 digits, for names and messages.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl TryFrom<String> for Digest {
    type Error = Problem;

    fn try_from(hex: String) -> Result<Self, Problem> {
        if hex.len() == 64
            && hex
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        {
            return Ok(Self(hex));
        }
        let shown = text::clip(&hex, 80);
        Err(Problem::new(
            format!("`{shown}` is not a digest"),
            "give 64 lower-case hex digits",
        ))
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_can_never_be_a_path() {
        assert!(Digest::try_from(format!("../{}", "a".repeat(61))).is_err());
        assert!(serde_json::from_str::<Digest>("\"abc\"").is_err());
        assert_eq!(Digest::from_hash(&[0xab; 32]).short(), "abababababab");
    }
}
