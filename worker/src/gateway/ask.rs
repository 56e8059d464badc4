//! The worker's own model calls. They pass through the gateway like an agent's.

use std::time::Duration;

use axum::body::Body;
use http::Request;
use serde_json::Value;
use skilltrial_domain::text::clip;
use skilltrial_llm::anthropic::{MESSAGES, VERSION};

use super::{Gateway, MAX_REQUEST_BYTES};

/// The pauses between tries, when the provider is busy or failing.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

impl Gateway {
    /// Sends a request that is not streamed, and returns the response or what went wrong.
    pub async fn ask(&self, request: &Value) -> Result<Value, String> {
        let mut pauses = PAUSES.iter();
        loop {
            let message = Request::post(MESSAGES)
                .header("x-api-key", self.token())
                .header("anthropic-version", VERSION)
                .header("content-type", "application/json")
                .body(Body::from(request.to_string()));
            let (head, body) =
                self.answer(message.map_err(|error| error.to_string())?).await.into_parts();
            let body = axum::body::to_bytes(body, MAX_REQUEST_BYTES).await.unwrap_or_default();
            if let Some(response) =
                serde_json::from_slice(&body).ok().filter(|_| head.status.is_success())
            {
                return Ok(response);
            }
            let may_pass = !head.status.is_client_error() || head.status == 429;
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => tokio::time::sleep(*pause).await,
                None => {
                    return Err(format!(
                        "{}: {}",
                        head.status,
                        clip(&String::from_utf8_lossy(&body), 300)
                    ));
                }
            }
        }
    }
}
