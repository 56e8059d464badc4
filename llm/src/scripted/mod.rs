//! A model that answers from a [`Script`], in a real provider's protocol.
//!
//! It keeps no state: the rule comes from the request's text and the reply from the number of
//! turns in it, so any number of conversations can share one script.

mod anthropic;
mod calls;
mod gemini;
mod openai;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    response::Response,
};
use calls::Call;
use http::{HeaderValue, StatusCode, Uri, header::CONTENT_TYPE};
use serde_json::{Value, json};
use skilltrial_domain::{Protocol, Reply, Rule, Script, Tokens, text::squash};

use crate::{
    BYTES_PER_TOKEN, ModelRequest, Route, error_response, json_response, openai::CHAT_COMPLETIONS,
};

/// A header on every scripted response, so that its figures are marked wherever it is served.
pub const MARK: &str = "x-skilltrial-scripted";

/// What the model says when no rule matches.
const NO_RULE: &str = "The scripted model has no reply for this request.";

/// An HTTP service that answers from `script`.
pub fn router(script: Script) -> Router {
    let script = Arc::new(script);
    Router::new()
        .fallback(async move |uri: Uri, body: Bytes| respond(&script, uri.path(), &body).await)
        .layer(DefaultBodyLimit::disable())
}

/// A reply, before it is put into a protocol.
struct Answer<'a> {
    id: String,
    model: &'a str,
    text: Option<&'a str>,
    calls: Vec<Call>,
    tokens: Tokens,
}

/// The response to one request. The path may have a prefix, as providers' own do.
pub async fn respond(script: &Script, path: &str, body: &[u8]) -> Response {
    let route = if path.ends_with("/chat/completions") {
        Route::of(CHAT_COMPLETIONS)
    } else {
        path.match_indices('/')
            .find_map(|(start, _)| Route::of(&path[start..]))
    };
    let mut response = match &route {
        Some(route) => answer(script, route, body)
            .await
            .unwrap_or_else(|(status, error)| error_response(route.protocol, status, &error)),
        None => {
            let error = "the scripted model has no such endpoint";
            error_response(Protocol::Messages, StatusCode::NOT_FOUND, error)
        }
    };
    response
        .headers_mut()
        .insert(MARK, HeaderValue::from_static("true"));
    response
}

async fn answer(
    script: &Script,
    route: &Route,
    body: &[u8],
) -> Result<Response, (StatusCode, String)> {
    let request =
        ModelRequest::parse(route, body).map_err(|error| (StatusCode::BAD_REQUEST, error))?;
    let prompt_tokens = (body.len() as u64).div_ceil(BYTES_PER_TOKEN);
    if route.only_counts {
        let name = if route.protocol == Protocol::Gemini {
            "totalTokens"
        } else {
            "input_tokens"
        };
        return Ok(json_response(StatusCode::OK, &json!({name: prompt_tokens})));
    }
    let unmatched = Reply {
        say: Some(NO_RULE.to_owned()),
        ..Reply::default()
    };
    let reply = choose(script, &request).unwrap_or(&unmatched);
    if reply.delay_ms > 0 {
        tokio::time::sleep(Duration::from_millis(reply.delay_ms)).await;
    }
    if let Some(status) = reply.status {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        return Err((status, "the script asks for this error".to_owned()));
    }
    let mut answer = Answer {
        // Agents merge messages that share an id, and a subagent's turns are numbered as its parent's.
        id: format!("{}_{prompt_tokens}", request.turns_taken()),
        model: request.model(),
        text: reply.say.as_deref(),
        calls: calls::of(reply, &request),
        tokens: Tokens {
            input: prompt_tokens,
            ..Tokens::default()
        },
    };
    let said_bytes = match route.protocol {
        Protocol::Messages => anthropic::content(&answer).to_string().len(),
        _ => {
            let inputs = answer.calls.iter().map(|call| call.input.to_string().len());
            answer.text.map_or(0, str::len) + inputs.sum::<usize>()
        }
    };
    answer.tokens.output = (said_bytes as u64).div_ceil(BYTES_PER_TOKEN);
    answer.tokens = reply.usage.unwrap_or(answer.tokens);
    Ok(write(&answer, &request))
}

fn write(answer: &Answer, request: &ModelRequest) -> Response {
    let whole = match request.protocol() {
        Protocol::ChatCompletions => openai::completion(answer),
        Protocol::Responses => openai::response(answer),
        Protocol::Gemini => gemini::response(answer),
        _ => anthropic::message(answer),
    };
    if !request.is_streamed() {
        return json_response(StatusCode::OK, &whole);
    }
    let events = match request.protocol() {
        Protocol::ChatCompletions => {
            let with_usage = request.body["stream_options"]["include_usage"] == true;
            framed(&openai::chunks(whole, with_usage)) + "data: [DONE]\n\n"
        }
        Protocol::Responses => framed(&openai::events(whole)),
        Protocol::Gemini => framed(&[whole]),
        _ => framed(&anthropic::events(whole)),
    };
    let mut response = Response::new(Body::from(events));
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response
}

fn framed(events: &[Value]) -> String {
    let mut stream = String::new();
    for event in events {
        if let Some(kind) = event["type"].as_str() {
            stream += &format!("event: {kind}\n");
        }
        stream += &format!("data: {event}\n\n");
    }
    stream
}

fn choose<'a>(script: &'a Script, request: &ModelRequest) -> Option<&'a Reply> {
    let text = request.text();
    let rule = script.rules.iter().find(|rule| applies(rule, &text))?;
    rule.replies
        .get(request.turns_taken())
        .or(rule.replies.last())
}

fn applies(rule: &Rule, text: &str) -> bool {
    rule.when
        .iter()
        .all(|phrase| text.contains(&squash(phrase)))
        && !rule
            .unless
            .iter()
            .any(|phrase| text.contains(&squash(phrase)))
}

#[cfg(test)]
mod tests {

    use super::*;

    fn say(text: &str) -> Reply {
        Reply {
            say: Some(text.to_owned()),
            ..Reply::default()
        }
    }

    fn said(script: &Script, system: &str, turns: usize) -> Option<String> {
        let messages = vec![json!({"role": "assistant"}); turns];
        let body = json!({"model": "m", "system": system, "messages": messages}).to_string();
        let route = Route::of(crate::anthropic::MESSAGES).unwrap();
        let request = ModelRequest::parse(&route, body.as_bytes()).unwrap();
        choose(script, &request)?.say.clone()
    }

    #[test]
    fn text_picks_the_rule_and_turns_pick_the_reply() {
        let rule = Rule {
            when: vec!["be\ncareful".into()],
            unless: vec!["hurry".into()],
            replies: vec![say("first"), say("last")],
        };
        let script = Script {
            version: 1,
            rules: vec![rule],
        };
        assert_eq!(said(&script, "Do be  careful.", 0).unwrap(), "first");
        assert_eq!(said(&script, "Do be careful.", 5).unwrap(), "last");
        assert_eq!(said(&script, "Do be careful, but hurry.", 0), None);
    }
}
