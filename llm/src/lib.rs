//! Model protocols, prices and the scripted model.

pub mod anthropic;
pub mod customer;
mod error;
mod gemini;
pub mod judge;
mod meter;
pub mod openai;
mod prices;
mod request;
pub mod responses;
pub mod scripted;
mod sse;

use axum::{body::Body, response::Response};
use http::{StatusCode, header::CONTENT_TYPE};
use serde_json::Value;

pub use error::{ApiError, error_response};
pub use meter::{Metered, ResponseMeter};
pub use prices::{DefaultModels, default_models, is_listed, list_prices};
pub use request::{ModelRequest, Route, set_effort};

/// Where a response has no counts, a token is taken to be this many bytes.
pub const BYTES_PER_TOKEN: u64 = 4;

/// A reply without the reasoning that some models put before it.
fn without_thoughts(reply: &str) -> &str {
    let thought = reply
        .trim()
        .strip_prefix("<think>")
        .and_then(|rest| rest.rsplit_once("</think>"));
    thought.map_or(reply, |(_, answer)| answer).trim()
}

fn json_response(status: StatusCode, body: &Value) -> Response {
    let mut response = Response::new(Body::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        http::HeaderValue::from_static("application/json"),
    );
    response
}
