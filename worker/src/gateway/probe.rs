//! One smallest request, to learn whether a provider takes its key.

use std::time::Duration;

use serde_json::{Value, json};
use skilltrial_domain::{Fault, FaultKind, Limits, PriceTable, Protocol, Usage};
use skilltrial_llm::{
    anthropic::MESSAGES,
    openai::{CHAT_COMPLETIONS, RESPONSES},
    set_effort,
};
use skilltrial_telemetry::Span;

use super::{Allowance, Endpoint, Gateway, SeenMarks, Upstream};

/// A local server may first have to load its model.
const LIMIT: Duration = Duration::from_secs(90);

/// The least that OpenAI lets a request ask for.
const OUTPUT_TOKENS: u32 = 16;

/// What Claude Code sends with a subscription's token: its betas, and its system prompt's first line.
const CLAUDE_CODE_BETAS: &str = "claude-code-20250219,oauth-2025-04-20";
const CLAUDE_CODE_SYSTEM: &str = "You are Claude Code, Anthropic's official CLI for Claude.";

/// Asks `model` once through a gateway, and returns what that used. With no `protocol` given, it
/// is asked as a judge would be.
pub async fn probe(
    endpoint: &Endpoint,
    protocol: Option<Protocol>,
    model: &str,
    effort: Option<&str>,
    prices: &PriceTable,
) -> Result<Usage, Fault> {
    let upstream = Upstream::Provider(endpoint.clone());
    let spoken = protocol.unwrap_or(upstream.own_protocol());
    let (path, mut request) = smallest_request(endpoint, spoken, model);
    if let Some(effort) = effort {
        set_effort(&mut request, spoken, effort);
    }
    let mut headers = Vec::new();
    if endpoint.is_subscription() {
        request["system"] = json!([{"type": "text", "text": CLAUDE_CODE_SYSTEM}]);
        headers.extend([("anthropic-beta", CLAUDE_CODE_BETAS), ("x-app", "cli")]);
    }
    let gateway = Gateway::new(
        upstream,
        prices,
        &Limits::default(),
        Allowance::default(),
        SeenMarks::default(),
        Span::default(),
    );
    let asking = async {
        match protocol {
            None if headers.is_empty() => gateway.ask(&request).await,
            _ => gateway.ask_once(&path, &headers, &request).await,
        }
    };
    let asked = tokio::time::timeout(LIMIT, asking).await;
    let (account, _) = gateway.close().await;
    match (account.refusal.or(account.failure), asked) {
        (Some(fault), _) => Err(fault),
        (None, Ok(Ok(_))) => Ok(account.usage),
        (None, Ok(Err(unanswered))) => Err(Fault::new(FaultKind::Provider, unanswered.message)),
        (None, Err(_)) => Err(Fault::new(FaultKind::Provider, "it did not answer in time")),
    }
}

/// Its path and its body.
fn smallest_request(endpoint: &Endpoint, protocol: Protocol, model: &str) -> (String, Value) {
    let messages = json!([{"role": "user", "content": "Say OK."}]);
    match protocol {
        Protocol::ChatCompletions => {
            let limit = match endpoint.provider() {
                "openai" => "max_completion_tokens",
                _ => "max_tokens",
            };
            let body = json!({"model": model, "messages": messages, limit: OUTPUT_TOKENS});
            (CHAT_COMPLETIONS.to_owned(), body)
        }
        Protocol::Responses => {
            let body = json!({
                "model": model,
                "input": messages,
                "store": false,
                "max_output_tokens": OUTPUT_TOKENS,
            });
            (RESPONSES.to_owned(), body)
        }
        Protocol::Gemini => {
            let body = json!({
                "contents": [{"parts": [{"text": "Say OK."}]}],
                "generationConfig": {"maxOutputTokens": OUTPUT_TOKENS},
            });
            (format!("/v1beta/models/{model}:generateContent"), body)
        }
        _ => {
            let body = json!({"model": model, "messages": messages, "max_tokens": 1});
            (MESSAGES.to_owned(), body)
        }
    }
}
