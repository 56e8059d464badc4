//! A model that answers from a [`Script`], in a real provider's protocol.
//!
//! It keeps no state: the rule comes from the request's text and the reply from the number of
//! turns in it, so any number of conversations can share one script.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    response::Response,
};
use http::{HeaderValue, StatusCode, Uri, header::CONTENT_TYPE};
use serde_json::{Value, json};
use skilltrial_domain::{Reply, SHELL_TOOL, Script, Tokens, text::squash};

use crate::{
    BYTES_PER_TOKEN,
    anthropic::{COUNT_TOKENS, MESSAGES, MessagesRequest, error_response, json_response},
    openai,
};

/// A header on every scripted response, so that its figures are marked wherever it is served.
pub const MARK: &str = "x-skilltrial-scripted";

/// What the model says when no rule matches.
const NO_RULE: &str = "The scripted model has no reply for this request.";

/// An HTTP service that answers from `script`.
pub fn router(script: Script) -> Router {
    let script = Arc::new(script);
    let answer = async move |uri: Uri, body: Bytes| respond(&script, uri.path(), &body).await;
    Router::new().fallback(answer).layer(DefaultBodyLimit::disable())
}

/// The response to one request.
pub async fn respond(script: &Script, path: &str, body: &[u8]) -> Response {
    let prompt_tokens = (body.len() as u64).div_ceil(BYTES_PER_TOKEN);
    let mut response = match (path, MessagesRequest::parse(body)) {
        (MESSAGES, Ok(request)) => answer(script, &request, prompt_tokens, false).await,
        (_, Ok(request)) if path.ends_with(openai::CHAT_COMPLETIONS) => {
            answer(script, &request, prompt_tokens, true).await
        }
        (COUNT_TOKENS, Ok(_)) => {
            json_response(StatusCode::OK, &json!({"input_tokens": prompt_tokens}))
        }
        (MESSAGES | COUNT_TOKENS, Err(error)) => error_response(StatusCode::BAD_REQUEST, &error),
        _ => error_response(StatusCode::NOT_FOUND, "the scripted model has no such endpoint"),
    };
    response.headers_mut().insert(MARK, HeaderValue::from_static("true"));
    response
}

/// As a chat completion, a reply has only its text.
async fn answer(
    script: &Script,
    request: &MessagesRequest,
    prompt_tokens: u64,
    as_chat: bool,
) -> Response {
    let unmatched = Reply { say: Some(NO_RULE.to_owned()), ..Reply::default() };
    let reply = choose(script, request).unwrap_or(&unmatched);
    if reply.delay_ms > 0 {
        tokio::time::sleep(Duration::from_millis(reply.delay_ms)).await;
    }
    if let Some(status) = reply.status {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        return error_response(status, "the script asks for this error");
    }
    if as_chat {
        let text = reply.say.as_deref().unwrap_or_default();
        let completion =
            openai::completion(request.model(), text, tokens(reply, prompt_tokens, text));
        return json_response(StatusCode::OK, &completion);
    }
    let message = message(reply, request, prompt_tokens);
    if !request.is_streamed() {
        return json_response(StatusCode::OK, &message);
    }
    let mut response = Response::new(Body::from(event_stream(message)));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response
}

fn choose<'a>(script: &'a Script, request: &MessagesRequest) -> Option<&'a Reply> {
    let text = request.text();
    let holds = |wanted: &String| text.contains(&squash(wanted));
    let mut rules = script.rules.iter();
    let rule = rules.find(|rule| rule.when.iter().all(holds) && !rule.unless.iter().any(holds))?;
    rule.replies.get(request.turns_taken()).or(rule.replies.last())
}

fn message(reply: &Reply, request: &MessagesRequest, prompt_tokens: u64) -> Value {
    // Agents merge messages that share an id, and a subagent's turns are numbered as its parent's.
    let id = format!("{}_{prompt_tokens}", request.turns_taken());
    let shell = reply.run.iter().map(|command| (SHELL_TOOL, json!({"command": command})));
    let other = reply.tool.iter().map(|name| (&**name, reply.input.clone().unwrap_or(json!({}))));
    let calls = shell.chain(other).enumerate().map(|(index, (name, input))| {
        json!({"type": "tool_use", "id": format!("toolu_{id}_{index}"), "name": name, "input": input})
    });
    let text = reply.say.iter().map(|text| json!({"type": "text", "text": text}));
    let content: Value = text.chain(calls).collect();
    let tokens = tokens(reply, prompt_tokens, &content.to_string());
    let calls_a_tool = reply.run.is_some() || reply.tool.is_some();
    json!({
        "id": format!("msg_{id}"),
        "type": "message",
        "role": "assistant",
        "model": request.model(),
        "content": content,
        "stop_reason": if calls_a_tool { "tool_use" } else { "end_turn" },
        "stop_sequence": null,
        "usage": {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": tokens.cache_write.saturating_sub(tokens.cache_write_hour),
                "ephemeral_1h_input_tokens": tokens.cache_write_hour,
            },
        },
    })
}

fn tokens(reply: &Reply, prompt_tokens: u64, said: &str) -> Tokens {
    let output = (said.len() as u64).div_ceil(BYTES_PER_TOKEN);
    reply.usage.unwrap_or(Tokens { input: prompt_tokens, output, ..Tokens::default() })
}

/// The events that would build `message`. As from a real provider, the output count comes last.
fn event_stream(mut message: Value) -> String {
    let content = std::mem::replace(&mut message["content"], json!([]));
    let output_tokens = std::mem::replace(&mut message["usage"]["output_tokens"], json!(0));
    let stop_reason = message["stop_reason"].take();
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, block) in content.as_array().into_iter().flatten().enumerate() {
        let mut empty = block.clone();
        let delta = if block["type"] == "text" {
            empty["text"] = json!("");
            json!({"type": "text_delta", "text": block["text"]})
        } else {
            empty["input"] = json!({});
            json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})
        };
        events.extend([
            json!({"type": "content_block_start", "index": index, "content_block": empty}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    events.push(json!({
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason, "stop_sequence": null},
        "usage": {"output_tokens": output_tokens},
    }));
    events.push(json!({"type": "message_stop"}));
    let framed = |event: &Value| {
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
    };
    events.iter().map(framed).collect()
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::Rule;

    use super::*;

    #[test]
    fn text_picks_the_rule_and_turns_pick_the_reply() {
        let say = |text: &str| Reply { say: Some(text.to_owned()), ..Reply::default() };
        let rule = Rule {
            when: vec!["be\ncareful".into()],
            unless: vec!["hurry".into()],
            replies: vec![say("first"), say("last")],
        };
        let script = Script { version: 1, rules: vec![rule] };
        let said = |system: &str, turns| {
            let messages = vec![json!({"role": "assistant"}); turns];
            let body = json!({"model": "m", "system": system, "messages": messages}).to_string();
            choose(&script, &MessagesRequest::parse(body.as_bytes()).unwrap())?.say.clone()
        };
        assert_eq!(said("Do be  careful.", 0).unwrap(), "first");
        assert_eq!(said("Do be careful.", 5).unwrap(), "last");
        assert_eq!(said("Do be careful, but hurry.", 0), None);
    }
}
