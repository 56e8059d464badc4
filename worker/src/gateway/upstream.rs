//! Who answers a model request: a provider, with the worker's key, or the scripted model.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;
use skilltrial_domain::{Protocol, Script};

use super::Endpoint;

/// Where one gateway sends its requests.
#[derive(Clone, Debug)]
pub(crate) enum Upstream {
    Provider(Endpoint),
    Scripted(Arc<Script>),
    /// The run has no model.
    Absent,
}

impl Upstream {
    pub(super) async fn post(
        &self,
        protocol: Protocol,
        head: &Parts,
        body: Bytes,
    ) -> anyhow::Result<Response> {
        match self {
            Self::Provider(endpoint) => {
                endpoint
                    .post(protocol, &head.uri, &head.headers, body)
                    .await
            }
            Self::Scripted(script) => {
                Ok(skilltrial_llm::scripted::respond(script, head.uri.path(), &body).await)
            }
            Self::Absent => anyhow::bail!("the run has no provider"),
        }
    }

    /// Whether an agent can ask it in that protocol.
    pub fn speaks(&self, protocol: Protocol) -> bool {
        match self {
            Self::Provider(endpoint) => endpoint.speaks(protocol),
            Self::Scripted(_) => true,
            Self::Absent => false,
        }
    }

    /// The protocol of the worker's own requests. Where a provider has both, Messages is the copy.
    pub fn own_protocol(&self) -> Protocol {
        match self {
            Self::Provider(endpoint) if endpoint.speaks(Protocol::ChatCompletions) => {
                Protocol::ChatCompletions
            }
            _ => Protocol::Messages,
        }
    }

    /// The provider's name, for traces and messages.
    pub fn provider_name(&self) -> &'static str {
        match self {
            Self::Provider(endpoint) => endpoint.provider(),
            Self::Scripted(_) => "scripted",
            Self::Absent => "none",
        }
    }

    pub fn is_subscription(&self) -> bool {
        self.endpoint().is_some_and(Endpoint::is_subscription)
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        match self {
            Self::Provider(endpoint) => Some(endpoint),
            _ => None,
        }
    }

    /// `text` without the provider's key.
    pub(super) fn redact(&self, text: &str) -> String {
        self.endpoint()
            .map_or_else(|| text.to_owned(), |endpoint| endpoint.redact(text))
    }

    /// A piece of a response without the key, which an error in mid-stream may quote.
    pub(super) fn redact_chunk(&self, chunk: Bytes) -> Bytes {
        match self.endpoint().filter(|endpoint| endpoint.leaks_in(&chunk)) {
            Some(endpoint) => endpoint.redact(&String::from_utf8_lossy(&chunk)).into(),
            None => chunk,
        }
    }
}
