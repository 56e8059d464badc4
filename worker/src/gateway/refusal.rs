//! The gateway's own answer to a request that it turns down.

use axum::response::Response;
use http::{HeaderValue, StatusCode};
use skilltrial_domain::Protocol;
use skilltrial_llm::error_response;
use tracing::debug;

pub(super) struct Refusal {
    pub status: StatusCode,
    /// What is logged. It is fixed text, so that nothing of a request can reach the log.
    reason: &'static str,
    /// What the agent is told.
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: &'static str) -> Self {
        Self {
            status,
            reason,
            message: reason.to_owned(),
        }
    }

    /// Tells the agent this in place of the reason.
    pub fn with_message(self, message: String) -> Self {
        Self { message, ..self }
    }

    /// In a form that agents do not retry.
    pub fn into_response(self, protocol: Protocol) -> Response {
        debug!(
            status = self.status.as_u16(),
            reason = self.reason,
            "refused a model request"
        );
        let message = format!("skilltrial: {}", self.message);
        let mut response = error_response(protocol, self.status, &message);
        response
            .headers_mut()
            .insert("x-should-retry", HeaderValue::from_static("false"));
        response
    }
}
