//! The names of the variables that hold keys and tokens.

use skilltrial_domain::AgentKind;

use crate::request::known_providers::{KnownProvider, PROVIDERS};

pub(crate) const CLIENT_TOKEN: &str = "SKILLTRIAL_TOKEN";
pub(crate) const WORKER_TOKEN: &str = "SKILLTRIAL_WORKER_TOKEN";
pub(crate) const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";
pub(crate) const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
pub(crate) const BEDROCK_KEY: &str = "AWS_BEARER_TOKEN_BEDROCK";
pub(crate) const FOUNDRY_KEY: &str = "ANTHROPIC_FOUNDRY_API_KEY";
pub(crate) const CODEX_KEY: &str = "CODEX_API_KEY";

/// The variable of a Claude subscription's token.
pub const SUBSCRIPTION_VARIABLE: &str = "CLAUDE_CODE_OAUTH_TOKEN";

pub(crate) const OWN_SECRETS: [&str; 8] = [
    ANTHROPIC_KEY,
    ANTHROPIC_TOKEN,
    BEDROCK_KEY,
    FOUNDRY_KEY,
    SUBSCRIPTION_VARIABLE,
    CODEX_KEY,
    CLIENT_TOKEN,
    WORKER_TOKEN,
];

pub(crate) fn secret_variables() -> impl Iterator<Item = String> {
    // These are not among our own, since a worker must be able to hand each to its agent.
    let services = AgentKind::programs().filter_map(|kind| kind.descriptor().own_service);
    let of_agents = services
        .filter(|service| service.is_only_way)
        .map(|service| service.key_variable);
    let names = OWN_SECRETS.into_iter().chain(of_agents).map(str::to_owned);
    let others = PROVIDERS.iter().filter(|provider| !provider.is_anthropic());
    names.chain(others.map(KnownProvider::key_variable))
}

pub(crate) fn is_secret(name: &str) -> bool {
    secret_variables().any(|secret| secret == name)
}
