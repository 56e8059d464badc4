//! Errors, as each protocol writes them.

use axum::response::Response;
use http::StatusCode;
use serde_json::{Value, json};
use skilltrial_domain::Protocol;

use crate::json_response;

/// How providers say that a request is longer than the model's context window, in lower case.
const TOO_LONG: [&str; 16] = [
    "context_length",
    "context length",
    "context size",
    "context window",
    "context_window",
    "context limit",
    "input tokens exceed",
    "input is too long",
    "input too long",
    "maximum input length",
    "maximum prompt length",
    "reduce the length of the messages",
    "while limit is",
    "prompt is too long",
    "exceeded model token limit",
    "exceeds the maximum number of tokens",
];

/// An error that the provider reported.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiError {
    /// Its class, such as `overloaded_error` or `RESOURCE_EXHAUSTED`.
    pub kind: String,
    /// Its code, such as `insufficient_quota` or `429`.
    pub code: String,
    /// Its text.
    pub message: String,
    /// What the provider adds in fields of its own, such as a finer code or the quota that is spent.
    pub details: String,
}

impl ApiError {
    /// The error in a response's body or in one event.
    pub fn of(body: &Value) -> Option<Self> {
        // Google wraps it in a list, where the response would have been one.
        let body = body
            .as_array()
            .and_then(|chunks| chunks.last())
            .unwrap_or(body);
        let error = match &body["error"] {
            Value::String(message) if !message.is_empty() => {
                return Some(Self::with_message(message));
            }
            error @ Value::Object(_) => error,
            _ if body["type"] == "error" => body,
            _ => return None,
        };
        let details = [
            &error["details"],
            &error["metadata"]["error_type"],
            &error["metadata"]["limit_source"],
        ];
        Some(Self {
            details: details
                .iter()
                .filter(|detail| !detail.is_null())
                .map(ToString::to_string)
                .collect(),
            kind: as_text(&error["type"])
                .or(as_text(&error["status"]))
                .unwrap_or_default(),
            code: as_text(&error["code"]).unwrap_or_default(),
            message: as_text(&error["message"]).unwrap_or_default(),
        })
    }

    /// The error in the body of a failed response, which need not be JSON.
    pub fn in_body(body: &str) -> Self {
        let error = serde_json::from_str(body)
            .ok()
            .and_then(|json| Self::of(&json));
        error.unwrap_or_else(|| Self::with_message(body))
    }

    fn with_message(message: &str) -> Self {
        Self {
            message: message.to_owned(),
            ..Self::default()
        }
    }

    /// Whether its class, code or text holds any of `phrases`, which are in lower case.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let all = format!(
            "{} {} {} {}",
            self.kind, self.code, self.message, self.details
        )
        .to_lowercase();
        phrases.iter().any(|phrase| all.contains(phrase))
    }

    /// The seconds after which Google says to try again.
    pub fn retry_delay(&self) -> Option<u64> {
        let (_, rest) = self.details.split_once(r#""retryDelay":""#)?;
        Some(rest.split_once('s')?.0.parse::<f64>().ok()?.ceil() as u64)
    }

    /// Whether the request did not fit the model's context window.
    pub fn is_too_long(&self) -> bool {
        self.mentions(&TOO_LONG)
    }
}

fn as_text(field: &Value) -> Option<String> {
    match field {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// An error response, in the shape that the protocol's clients expect.
pub fn error_response(protocol: Protocol, status: StatusCode, message: &str) -> Response {
    let (kind, google_status) = match status.as_u16() {
        401 => ("authentication_error", "UNAUTHENTICATED"),
        402 => ("billing_error", "FAILED_PRECONDITION"),
        403 => ("permission_error", "PERMISSION_DENIED"),
        404 => ("not_found_error", "NOT_FOUND"),
        413 => ("request_too_large", "INVALID_ARGUMENT"),
        429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
        529 => ("overloaded_error", "UNAVAILABLE"),
        500.. => ("api_error", "INTERNAL"),
        _ => ("invalid_request_error", "INVALID_ARGUMENT"),
    };
    let body = match protocol {
        Protocol::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Protocol::Gemini => {
            json!({"error": {"code": status.as_u16(), "message": message, "status": google_status}})
        }
        _ => json!({"error": {"message": message, "type": kind, "param": null, "code": kind}}),
    };
    json_response(status, &body)
}
