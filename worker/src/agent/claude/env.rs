//! How Claude Code is pointed at its model.

use std::collections::BTreeMap;

use skilltrial_domain::DEFAULT_PIN;
use skilltrial_llm::anthropic::is_claude;

use crate::{gateway::Gateway, variables};

/// Every way in which Claude Code would come to ask for another model than the tested one.
const MODEL_VARIABLES: [&str; 7] = [
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_FABLE_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
];

/// The variables that point Claude Code at the gateway, and at nothing else.
pub(crate) fn claude_env(
    model_url: &str,
    gateway: &Gateway,
    model: Option<&str>,
    pins: &BTreeMap<String, String>,
) -> Vec<(String, String)> {
    let upstream = gateway.upstream();
    let api_key = if upstream.is_subscription() {
        ""
    } else {
        gateway.token()
    };
    let mut env = variables([
        ("ANTHROPIC_BASE_URL", model_url),
        ("ANTHROPIC_API_KEY", api_key),
        // The gateway holds a request for as long as it waits out an outage.
        ("API_TIMEOUT_MS", "86400000"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
        ("CLAUDE_CODE_MAX_RETRIES", "4"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("IS_SANDBOX", "1"),
    ]);
    // Under this name, it sends the headers that a subscription's token needs.
    if upstream.is_subscription() {
        env.extend(variables([("CLAUDE_CODE_OAUTH_TOKEN", gateway.token())]));
    }
    if upstream
        .endpoint()
        .is_some_and(|endpoint| endpoint.account.lacks_betas)
    {
        env.extend(variables([("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "1")]));
    }
    let families = Vec::from_iter(pins.iter().filter(|(name, _)| *name != DEFAULT_PIN));
    for (family, pinned) in &families {
        let name = format!("ANTHROPIC_DEFAULT_{}_MODEL", family.to_uppercase());
        env.push((name, (*pinned).clone()));
    }
    // Another's endpoint lacks Anthropic's models, or bills them apart.
    let is_third_party = upstream
        .endpoint()
        .is_some_and(|endpoint| endpoint.provider() != "anthropic");
    if let Some(model) = model
        && families.is_empty()
        && (is_third_party || !is_claude(model))
    {
        env.extend(variables(MODEL_VARIABLES.map(|name| (name, model))));
    }
    env
}
