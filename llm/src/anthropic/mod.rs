//! The Anthropic Messages protocol: what a gateway must read in it, and what it must write.

mod request;
mod response;

use axum::{body::Body, response::Response};
use http::{StatusCode, header::CONTENT_TYPE};
pub use request::MessagesRequest;
pub use response::{ApiError, Metered, ResponseMeter};
use serde_json::{Value, json};

/// The path that generates a message.
pub const MESSAGES: &str = "/v1/messages";

/// The path that counts a prompt's tokens, for free.
pub const COUNT_TOKENS: &str = "/v1/messages/count_tokens";

/// The `anthropic-version` that our own requests name.
pub const VERSION: &str = "2023-06-01";

/// A JSON response.
pub fn json_response(status: StatusCode, body: &Value) -> Response {
    let mut response = Response::new(Body::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
    response
}

/// An error response, in the shape that the protocol's clients expect.
pub fn error_response(status: StatusCode, message: &str) -> Response {
    let kind = match status.as_u16() {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json_response(status, &json!({"type": "error", "error": {"type": kind, "message": message}}))
}
