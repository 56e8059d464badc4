//! What the scripted model says.

use serde::{Deserialize, Serialize};

use crate::Tokens;

/// A model made of rules. The first rule that matches a request answers it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Script {
    /// The version of this format.
    #[serde(default = "crate::format::first_version")]
    pub version: u32,
    /// The rules, in order.
    pub rules: Vec<Rule>,
}

/// The replies for one kind of conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// Text that the request must hold, all of it.
    #[serde(default)]
    pub when: Vec<String>,
    /// Text that the request must not hold, any of it.
    #[serde(default)]
    pub unless: Vec<String>,
    /// One reply for each turn of the conversation. The last one repeats.
    pub replies: Vec<Reply>,
}

/// One response of the scripted model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Reply {
    /// Text to say.
    pub say: Option<String>,
    /// A command to run with the agent's shell tool.
    pub run: Option<String>,
    /// Any other tool to call.
    pub tool: Option<String>,
    /// The input of `tool`.
    pub input: Option<serde_json::Value>,
    /// The counts to report. Unset: a token for every four bytes.
    pub usage: Option<Tokens>,
    /// An HTTP error status to answer with instead.
    pub status: Option<u16>,
    /// How long to wait before answering.
    pub delay_ms: u64,
}
