//! How a user's account at a provider is reached: its login, its headers and its cloud.

mod aws;
mod azure;
mod bedrock;
mod cloud;
mod signer;
mod tls;

use std::collections::BTreeMap;

pub use aws::profile_region as aws_profile_region;
pub use cloud::Cloud;
use secrecy::SecretString;
pub(super) use signer::Signer;
pub(super) use tls::extra_certificates;

/// All that an endpoint needs besides its address.
#[derive(Clone, Debug)]
pub struct ProviderAccount {
    /// How its requests prove whose they are.
    pub login: Login,
    /// Further headers of every request.
    pub headers: Vec<(String, SecretString)>,
    /// Further query parameters, such as Azure's `api-version`.
    pub query: Vec<(String, String)>,
    /// The cloud that serves Anthropic's models to it.
    pub cloud: Option<Cloud>,
    /// Its own ids for models, by Anthropic's. Only a cloud is asked by them.
    pub model_ids: BTreeMap<String, String>,
    /// Whether Claude Code must leave out the features that only Anthropic's own service has.
    pub lacks_betas: bool,
    /// Whether it is known to answer only in Responses.
    pub has_only_responses: bool,
}

/// Where a request's credential comes from.
#[derive(Clone, Debug)]
pub enum Login {
    /// An API key, sent as the provider's own SDK does. It is empty for a server that needs none.
    Key(SecretString),
    /// A token for the `Authorization` header.
    Bearer(SecretString),
    /// A Claude subscription's token.
    Subscription(SecretString),
    /// A shell command of the user's that prints a key.
    Helper(String),
    /// AWS's credential chain, for Bedrock in that region.
    Aws(String),
    /// Google's application default credentials.
    Google,
    /// Microsoft Entra ID.
    Azure,
}

impl From<Login> for ProviderAccount {
    fn from(login: Login) -> Self {
        Self {
            login,
            headers: Vec::new(),
            query: Vec::new(),
            cloud: None,
            model_ids: BTreeMap::new(),
            lacks_betas: false,
            has_only_responses: false,
        }
    }
}
