//! Bedrock's form of a Messages request, and of its stream.

use std::io;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_types::event_stream::Message;
use axum::{body::Body, response::Response};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};
use serde_json::{Map, Value, json};

use crate::gateway::endpoint::header;

/// Bedrock refuses a body with a beta that it does not know. On Bedrock, Claude Code itself sends
/// these only in the header.
const NOT_IN_BODY: [&str; 2] = ["claude-code-", "effort-"];

/// Moves the model and the choice to stream into the path, which it returns, and copies the betas into the body.
pub(super) fn rewrite(model: &str, headers: &HeaderMap, body: &mut Map<String, Value>) -> String {
    body.shift_remove("model");
    body.insert("anthropic_version".to_owned(), "bedrock-2023-05-31".into());
    let betas = header(headers, "anthropic-beta").unwrap_or_default();
    let mut betas = Vec::from_iter(betas.split(',').map(str::trim));
    betas.retain(|beta| !beta.is_empty() && !NOT_IN_BODY.iter().any(|name| beta.starts_with(name)));
    if !betas.is_empty() {
        body.insert("anthropic_beta".to_owned(), betas.into());
    }
    if body.shift_remove("stream") == Some(Value::Bool(true)) {
        format!("/model/{model}/invoke-with-response-stream")
    } else {
        format!("/model/{model}/invoke")
    }
}

/// A response in AWS's binary framing becomes server-sent events. Any other stays as it is.
pub(super) fn as_server_sent_events(response: Response) -> Response {
    let kind = header(response.headers(), "content-type").unwrap_or_default();
    if !kind.starts_with("application/vnd.amazon.eventstream") {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let events = HeaderValue::from_static("text/event-stream");
    head.headers.insert(CONTENT_TYPE, events);
    let mut frames = Frames::default();
    let chunks = body.into_data_stream();
    let chunks = chunks.map(move |chunk| frames.feed(&chunk.map_err(io::Error::other)?));
    Response::from_parts(head, Body::from_stream(chunks))
}

#[derive(Default)]
struct Frames {
    decoder: MessageFrameDecoder,
    unread: BytesMut,
}

impl Frames {
    /// The events that `chunk` completes.
    fn feed(&mut self, chunk: &[u8]) -> io::Result<Bytes> {
        self.unread.extend_from_slice(chunk);
        let mut events = String::new();
        loop {
            let frame = self.decoder.decode_frame(&mut self.unread);
            let DecodedFrame::Complete(message) = frame.map_err(io::Error::other)? else {
                return Ok(events.into());
            };
            let event = event_in(&message)?;
            if let Some(kind) = event["type"].as_str() {
                events += &format!("event: {kind}\ndata: {event}\n\n");
            }
        }
    }
}

fn event_in(message: &Message) -> io::Result<Value> {
    let payload: Value = serde_json::from_slice(message.payload()).unwrap_or_default();
    if let Some(name) = text_of(message, ":exception-type").or(text_of(message, ":error-code")) {
        // The gateway and the agent tell by Anthropic's names whether to try again.
        let kind = match &*name.to_lowercase() {
            "throttlingexception" => "rate_limit_error",
            "validationexception" => "invalid_request_error",
            _ => "api_error",
        };
        let said = payload["message"]
            .as_str()
            .or(text_of(message, ":error-message"));
        let said = format!("{name}: {}", said.unwrap_or_default());
        return Ok(json!({"type": "error", "error": {"type": kind, "message": said}}));
    }
    let Some(encoded) = payload["bytes"].as_str() else {
        return Ok(Value::Null);
    };
    let decoded = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
    Ok(serde_json::from_slice(&decoded)?)
}

fn text_of<'a>(message: &'a Message, name: &str) -> Option<&'a str> {
    let mut headers = message.headers().iter();
    let header = headers.find(|header| header.name().as_str() == name)?;
    Some(header.value().as_string().ok()?.as_str())
}

#[cfg(test)]
mod tests {
    use aws_smithy_eventstream::frame::write_message_to;
    use aws_smithy_types::event_stream::{Header, HeaderValue};

    use super::*;

    #[test]
    fn frames_give_the_same_events_wherever_the_chunks_end() {
        let chunk = json!({"bytes": BASE64_STANDARD.encode(r#"{"type":"ping"}"#), "p": "abc"});
        let throttled = HeaderValue::String("throttlingException".into());
        let mut stream = Vec::new();
        for message in [
            Message::new(chunk.to_string()),
            Message::new(r#"{"message":"wait"}"#)
                .add_header(Header::new(":exception-type", throttled)),
        ] {
            write_message_to(&message, &mut stream).unwrap();
        }
        for size in 1..=stream.len() {
            let mut frames = Frames::default();
            let events = stream
                .chunks(size)
                .flat_map(|chunk| frames.feed(chunk).unwrap());
            assert_eq!(
                String::from_utf8(events.collect()).unwrap(),
                "event: ping\ndata: {\"type\":\"ping\"}\n\nevent: error\ndata: {\"type\":\"error\",\
                 \"error\":{\"type\":\"rate_limit_error\",\"message\":\"throttlingException: wait\"}}\n\n"
            );
        }
        stream[20] ^= 1;
        assert!(Frames::default().feed(&stream).is_err());
    }
}
