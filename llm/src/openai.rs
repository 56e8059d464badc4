//! OpenAI's Chat Completions protocol, as far as a judge needs it: whole responses only.

use serde_json::{Value, json};
use skilltrial_domain::Tokens;

/// The path that generates a message, below a base URL that ends in the version.
pub const CHAT_COMPLETIONS: &str = "/chat/completions";

/// The counts in a response's `usage`, in Anthropic's terms. Here the prompt includes its cached part.
pub(crate) fn as_anthropic_usage(usage: &Value) -> Value {
    let prompt = usage["prompt_tokens"].as_u64();
    let cached = usage["prompt_tokens_details"]["cached_tokens"]
        .as_u64()
        .unwrap_or(0)
        .min(prompt.unwrap_or(0));
    json!({
        "input_tokens": prompt.map(|prompt| prompt - cached),
        "cache_read_input_tokens": cached,
        "output_tokens": usage["completion_tokens"],
    })
}

/// A response that says `text`.
pub(crate) fn completion(model: &str, text: &str, tokens: Tokens) -> Value {
    json!({
        "object": "chat.completion",
        "model": model,
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": tokens.prompt(),
            "completion_tokens": tokens.output,
            "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        },
    })
}
